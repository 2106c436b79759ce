#include "faults.h"

#include "base/util.h"

#include <string.h>

#define FAULT_ROW(id, name, traits, description) {name, traits, description},
const known_fault known_faults[FAULT_COUNT] = {
    {"none", BY_ORDER, "the terms are combined in another order"}, FAULT_LIST(FAULT_ROW)};

const variant variants[] = {
    {"none", {0}, "libtensor's own order and bits"},
    {"ascending", {.order = ORDER_ASCENDING}, "terms add from first to last"},
    {"descending", {.order = ORDER_DESCENDING}, "terms add from last to first"},
    {"lanes", {.order = ORDER_LANES}, "four partial sums are kept"},
    {"halving", {.order = ORDER_HALVING}, "the upper half of the terms joins the lower"},
    {"ring", {.order = ORDER_RING}, "each element's sum starts at another term"},
    {"reciprocal", {.reciprocal = true}, "an average multiplies by the reciprocal"},
    {"divide-first",
     {.order = ORDER_FOLDED, .reciprocal = true, .divides_first = true},
     "an average scales each term"},
    {"fused", {.order = ORDER_ASCENDING, .fuses = true}, "the prescale is fused with the sum"},
    {"other-bits",
     {.first_zero = true, .other_nan = true},
     "min and max give the first zero, and a NaN has another payload"},
    {"coarse-pow", {.coarse_pow = true}, "pow() is 15 units in the last place out"},
    {"flush-to-zero", {.flushes = true}, "subnormals are flushed, as declared"},
    {"narrow-accumulator",
     {.order = ORDER_ASCENDING, .narrow = true},
     "f16 and bf16 accumulate in their own type, as declared"},
    {"wide-accumulator", {.wide = true}, "every float accumulates in f64, as declared"},
    {"rescale-f32", {.rescales = RESCALES_IN_F32}, "a rescale uses an f32 multiplier"},
    {"rescale-q31", {.rescales = RESCALES_IN_Q31}, "a rescale uses a 31-bit multiplier"},
    {"rescale-cells", {.rescales = RESCALES_EACH_CELL}, "a rescale is applied to each 8-bit cell"},
    {0},
};

void describe_fault(const behaviour *m, char *text, size_t size)
{
    const known_fault *f = &known_faults[m->fault];
    if (f->traits & OF_RANK)
        snprintf(text, size, "rank %d%s", m->rank, f->description + strlen("rank N"));
    else
        snprintf(text, size, "%s", f->description);
}

int fault_named(const char *name)
{
    for (int i = 0; i < FAULT_COUNT; i++)
        if (strcmp(name, known_faults[i].name) == 0)
            return i;
    return -1;
}

int fault_described(const char *text)
{
    const char *number = strncmp(text, "rank ", strlen("rank ")) ? "" : text + strlen("rank ");
    for (int i = 0; i < FAULT_COUNT; i++) {
        const char *words = known_faults[i].description;
        if (known_faults[i].traits & OF_RANK
                ? strcmp(number + strspn(number, "0123456789"), words + strlen("rank N")) == 0
                : strcmp(text, words) == 0)
            return i;
    }
    return -1;
}

void list_faults(void)
{
    static const char *const areas[] = {"tensor", "pool", "coll"};
    for (const known_fault *f = known_faults + 1; f < known_faults + FAULT_COUNT; f++) {
        char where[48] = "";
        for (int i = 0; i < COUNT(areas); i++)
            if (f->traits & IN_TENSOR << i)
                append(where, sizeof where, "%s%s", *where ? "," : "", areas[i]);
        append(where, sizeof where, "%s", f->traits & OF_PORT ? ",port" : "");
        append(where, sizeof where, "%s", f->traits & RARE ? ",standard" : "");
        printf("fault\t%s\t%s\t%s\n", f->name, where, f->description);
    }
    for (const variant *v = variants; v->name; v++)
        printf("variant\t%s\ttensor,pool,coll\t%s\n", v->name, v->description);
}
