/* Copy, fill, divide and scale cases, from the goldens. */
#include "tensor_ops.h"

#include "runner/cases/goldens.h"

#include <inttypes.h>
#include <string.h>

/* Each is longer than a golden's period, and ends in a part of a vector. */
static const struct {
    int ndim;
    int64_t extents[TENSOR_MAX_DIMS];
} shapes[] = {
    {1, {263}}, {2, {5, 67}}, {3, {3, 7, 33}}, {8, {2, 1, 3, 2, 2, 1, 3, 5}}, {1, {4099}}};

/* Every so many of a conversion's values is also filled with. */
#define FILL_SPACING 23

typedef struct tensor_row {
    const json_t *entry;
    int shape;
    memory_kind memory;
    copy_path path;
    bool nonblocking;
    int fill; /* 0, or 1 + the index of the value to fill with. */
    bool huge;
} tensor_row;

static sample shaped(const tensor_row *row, const sample *stored)
{
    const int64_t length = (INT64_C(1) << 31) + 77;
    return sample_new(stored->dtype, row->huge ? 1 : shapes[row->shape].ndim,
                      row->huge ? &length : shapes[row->shape].extents, stored->runs->values,
                      stored->runs->period);
}

static tensor_problem problem_of(const tensor_row *row)
{
    reader r = golden_reader(&tensor_goldens, row->entry);
    const int op = take_word(&r, "op", tensor_op_names, COUNT(tensor_op_names), -1);
    tensor_problem p = tensor_problem_new(op, take_dtype(&r, "dtype", -1));
    p.to = take_dtype(&r, "to", (int)p.base.dtype);
    p.divisor = take_integer(&r, "divisor", TENSOR_I64, 1);
    p.factor = take_real(&r, "factor", 1);
    p.base.memory = row->memory;
    p.path = row->path;
    p.nonblocking = row->nonblocking;
    sample input = golden_sample(&tensor_goldens, row->entry, "input", p.base.dtype);
    sample expect = golden_sample(&tensor_goldens, row->entry, "expect", p.to);
    if (!input.present || !expect.present || input.runs->period != expect.runs->period)
        reject(&r, "expect", "it does not go with the input");

    if (row->fill) {
        p.op = TENSOR_PORT_FILL;
        p.base.dtype = p.to;
        p.fill = sample_rows(&input, row->fill - 1, 1);
        const char *values = expect.runs->values;
        expect = sample_new(p.to, 0, NULL, values + (row->fill - 1) * tensor_dtype_size(p.to), 1);
        input = sample_poison(&expect);
    }
    *p.base.inputs = shaped(row, &input);
    *p.base.expect = shaped(row, &expect);
    return p;
}

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const tensor_problem p = problem_of(c->row);
    return scratch_copy(&p, sizeof p);
}

static void name_row(const tensor_row *row, char *name, size_t size)
{
    const tensor_problem p = problem_of(row);
    tensor_op_name(&p.base, name, size);
    append(name, size, ".");
    append_extents(name, size, p.base.inputs->ndim, p.base.inputs->shape);
    if (p.op == TENSOR_PORT_COPY) {
        append(name, size, ".to_%s.%s%s", tensor_dtype_name(p.to), copy_path_names[p.path],
               p.nonblocking ? ".async" : "");
    } else if (p.op == TENSOR_PORT_FILL) {
        append(name, size, ".%s_0x%" PRIx64, tensor_dtype_name(p.fill.dtype),
               sample_bits(&p.fill, 0));
    } else if (p.op == TENSOR_PORT_DIVIDE) {
        append(name, size, ".by%" PRId64, p.divisor);
    } else {
        append(name, size, ".by%g", p.factor);
    }
    append(name, size, ".%s", memory_names[p.base.memory]);
}

static void offer(case_list *list, const tensor_row *row, tier t)
{
    char name[NAME_SIZE];
    name_row(row, name, sizeof name);
    const int64_t huge = row->huge ? INT64_C(6) << 30 : 0;
    offer_case(list, (test_case){.name = name, .tier = t, .huge = huge, .build = build, .row = row},
               sizeof *row);
}

/* Picks the shape and the memory by the row's name. About one row in `rarity` is in the smoke tier.
 */
static void offer_varied(case_list *list, tensor_row row, int rarity)
{
    char name[NAME_SIZE];
    name_row(&row, name, sizeof name);
    uint64_t hash = hash_text(name);
    row.shape = pick(&hash, COUNT(shapes));
    row.memory = ONE_OF(&hash, memories_1_0);
    offer(list, &row, pick(&hash, rarity) ? TIER_STANDARD : TIER_SMOKE);
}

static void offer_entry(case_list *list, const json_t *entry)
{
    reader r = golden_reader(&tensor_goldens, entry);
    if (take_edition(&r, "edition") != list->edition)
        return;
    const tensor_row plain = {.entry = entry};
    const tensor_problem p = problem_of(&plain);
    const bool common =
        p.base.dtype == TENSOR_F32 || p.to == TENSOR_F32 || p.base.dtype == TENSOR_I32;
    offer(list, &plain, common ? TIER_SMOKE : TIER_STANDARD);
    offer(list, &(tensor_row){.entry = entry, .memory = MEMORY_PAGE_END}, TIER_STANDARD);
    offer_varied(list, plain, 8);
    if (p.base.dtype == TENSOR_U8 &&
        (p.op == TENSOR_PORT_COPY ? p.to == TENSOR_I8 : p.divisor == 3))
        offer(list, &(tensor_row){.entry = entry, .huge = true}, TIER_FULL);
    if (p.op != TENSOR_PORT_COPY)
        return;

    for (int i = 1; i < 2 * COUNT(copy_paths_1_0); i++) {
        const tensor_row row = {
            .entry = entry, .path = copy_paths_1_0[i / 2], .nonblocking = i % 2};
        if (p.base.dtype == p.to)
            offer(list, &row, common ? TIER_SMOKE : TIER_STANDARD);
        offer_varied(list, row, 64);
    }
    if (p.base.dtype == TENSOR_F64 || p.base.dtype == TENSOR_I64)
        for (int i = 0; i < p.base.inputs->runs->period; i += FILL_SPACING)
            offer_varied(list, (tensor_row){.entry = entry, .fill = 1 + i}, 16);
}

void tensor_op_offer(case_list *list)
{
    const json_t *problems = golden_problems(&tensor_goldens);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        offer_entry(list, json_array_get(problems, i));
        scratch_reset();
    }
    if (list->edition == EDITION_1_0)
        offer_tensor_scenarios(list);
}
