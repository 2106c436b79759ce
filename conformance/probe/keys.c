/* Finds which choices of a convention a port fits. A row's data goes through the judge under each
 * choice, so nothing here knows what a choice means. */
#include "assay.h"
#include "experiment.h"

#include "base/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct key_row {
    convention key;
    const char *operation;
    const char *types; /* Each is an experiment. "f32>i8" converts. */
    /* Each element is one of these, by hash. A number may end in a unit: "t" is an eighth of the
     * type's smallest normal value, and "m" is its largest value. Those that an integer type cannot
     * hold are left out. Ordinary values among them keep a fault from passing as a loose choice. */
    const char *values;
    double argument;
    tensor_reduction reduction;
    bool indices;
} key_row;

#define FLOATS "f16 bf16 f32 f64"
#define POOLED FLOATS " i8 u8 i32"
#define INTEGERS "i8 u8 i16 u16 i32 u32 i64 u64"
#define TO_INTEGERS "f16>i8 bf16>i16 f32>i8 f32>u8 f32>i32 f32>u32 f32>i64 f64>i32 f64>i64 f64>u64"
#define TINY "0 1t 2t -1t 3t 16t"
#define WITH_NAN "nan nan 1 2 3 5 -1 -2 -3 -5 -7"
#define NEAR_LIMIT "1m 1m -1m 0.5m 0 -0.25m"
#define BYTES "0 0 1 2 128 255"

/* In the order of the keys. A row may rely on the choice that was found for an earlier key. */
static const key_row rows[] = {
    {SUBNORMALS, "tensor.copy", "f16>f32 bf16>f32 f32>f64 f32>bf16", .values = TINY},
    {SUBNORMALS, "tensor.scale", FLOATS, TINY, .argument = 2},
    {SUBNORMALS, "tensor.divide", FLOATS, TINY, .argument = 2},
    {SUBNORMALS, "pool.max", FLOATS, .values = "0 1t 2t -1t 3t -16t"},
    /* These results are exact, since flushing would also excuse a bad rounding. */
    {SUBNORMALS, "pool.avg", FLOATS, .values = "1t"},
    {SUBNORMALS, "pool.sum", FLOATS, .values = "1t"},
    {SUBNORMALS, "coll.allreduce", FLOATS, TINY, .reduction = TENSOR_SUM},
    {BOOL_BYTES, "tensor.copy", "bool bool>u8 bool>i32 bool>f32", .values = BYTES},
    {BOOL_BYTES, "coll.allreduce", "bool", BYTES, .reduction = TENSOR_AND},
    {BOOL_BYTES, "coll.allreduce", "bool", BYTES, .reduction = TENSOR_OR},
    {BOOL_BYTES, "coll.allreduce", "bool", BYTES, .reduction = TENSOR_XOR},
    {BOOL_BYTES, "coll.scan", "bool", BYTES, .reduction = TENSOR_OR},
    {TO_INTEGER_ROUNDING, "tensor.copy", TO_INTEGERS, .values = "0.5 1.5 2.5 2.75 3.25 7 -0.25"},
    {TO_INTEGER_ROUNDING, "tensor.copy", "f32>i8 f32>i32 f64>i64",
     .values = "-0.5 -1.5 -2.5 -2.75 -3.25 7"},
    {TO_INTEGER_OVERFLOW, "tensor.copy", TO_INTEGERS,
     .values = "1 7 -3 128 300 -200 40000 3e9 5e9 -3e9 2e19 -2e19 inf -inf"},
    {TO_INTEGER_NAN, "tensor.copy", TO_INTEGERS, .values = "nan -nan 1 7"},
    {TO_FLOAT, "tensor.copy", "f64>f16", .values = "0x1.0020000001p0 -0x1.005fffffffp3 0.1"},
    {TO_FLOAT, "tensor.copy", "f64>bf16", .values = "0x1.0100000001p0 -0x1.02ffffffffp3 0.1"},
    {TO_FLOAT, "tensor.copy", "i32>bf16 u32>bf16 i64>bf16 u64>bf16",
     .values = "0x40400001 0x40bfffff -0x40400001 7"},
    {DIVISION, "tensor.divide", FLOATS, "3 5 7 9 10 11 13 -17 0.1 0.3", .argument = 3},
    {DIVISION, "tensor.divide", FLOATS, "49 5 7 9 10 11 13 -17 0.1 0.3", .argument = 49},
    {MAX_NAN, "pool.max", FLOATS, .values = WITH_NAN},
    {MAX_NAN, "pool.max", FLOATS, .values = "nan nan nan nan nan 1 -2"},
    {MAX_NAN, "pool.max", FLOATS, WITH_NAN, .indices = true},
    {INDEX_NAN, "pool.max", FLOATS, "nan nan nan nan 1 -2", .indices = true},
    {INDEX_TIE, "pool.max", POOLED, "1 2 3 3 -1 -2", .indices = true},
    {INDEX_TIE, "pool.max", FLOATS, "0 -0 -1", .indices = true},
    {AVERAGE_ROUNDING, "pool.avg", "i8 u8 i32", .values = "0 1 2 3 6 9 20 -1 -2 -3 -6 -9 -20"},
    {LP_SIGN, "pool.lp", FLOATS, "1 2 3 4 0.5 -1 -2", .argument = 1},
    {LP_SIGN, "pool.lp", FLOATS, "1 2 3 4 0.5 -1 -2", .argument = 3},
    {LP_POWERS, "pool.lp", FLOATS, "0.01m 0.02m 0.005m", .argument = 2},
    {LP_POWERS, "pool.lp", FLOATS, "0.01m 0.02m 0.005m", .argument = 3},
    {LP_POWERS, "pool.lp", FLOATS, "64t 80t 128t", .argument = 2},
    {LP_TIES, "pool.lp_backward", FLOATS, "1 2 3 3 -3", .argument = INFINITY},
    {UNPOOL_DUPLICATES, "pool.unpool", POOLED, .values = "1 2 3 5 8 13 21 34 55 -4"},
    {MIN_MAX_NAN, "coll.allreduce", FLOATS, WITH_NAN, .reduction = TENSOR_MAX},
    {MIN_MAX_NAN, "coll.allreduce", FLOATS, WITH_NAN, .reduction = TENSOR_MIN},
    {MIN_MAX_NAN, "coll.reduce_scatter", FLOATS, WITH_NAN, .reduction = TENSOR_MAX},
    {INTEGER_OVERFLOW, "coll.allreduce", INTEGERS, "1m -1m 0 1 2 -3", .reduction = TENSOR_SUM},
    {INTEGER_OVERFLOW, "coll.allreduce", INTEGERS, "1m 1 1 2 -3", .reduction = TENSOR_PROD},
    {E4M3_OVERFLOW, "tensor.copy", "f32>f8e4m3 bf16>f8e4m3", .values = "1 -3 448 480 -512 inf"},
    {E4M3_OVERFLOW, "tensor.scale", "f8e4m3", NEAR_LIMIT, .argument = 2},
    {E4M3_OVERFLOW, "pool.sum", "f8e4m3", .values = NEAR_LIMIT},
    {E4M3_OVERFLOW, "coll.allreduce", "f8e4m3", NEAR_LIMIT, .reduction = TENSOR_SUM},
    {E5M2_OVERFLOW, "tensor.copy", "f32>f8e5m2 bf16>f8e5m2", .values = "1 -3 57344 65536 -1e6 inf"},
    {E5M2_OVERFLOW, "tensor.scale", "f8e5m2", NEAR_LIMIT " inf", .argument = 2},
    {E5M2_OVERFLOW, "pool.sum", "f8e5m2", .values = NEAR_LIMIT " inf"},
    {E5M2_OVERFLOW, "coll.allreduce", "f8e5m2", NEAR_LIMIT " inf", .reduction = TENSOR_SUM},
    {RESCALE_ROUNDING, "pool.avg", "i8 u8 i16", "0 1 2 3 6 9 20 -1 -2 -3 -6 -9 -20",
     .argument = 0.9},
    /* Where 1/P is exact, only a product that underflows shows it. */
    {RANK_AVERAGE, "coll.allreduce", "f16", "0x1p-24 0x5p-24 1 5 7 -11", .reduction = TENSOR_AVG},
    {RANK_AVERAGE, "coll.allreduce", "f8e4m3", "9t 13t 9t 13t 1 5 -11", .reduction = TENSOR_AVG},
};

/* ---- Data ---- */

typedef struct value_set {
    long double values[32];
    int count;
} value_set;

static value_set values_of(const char *text, tensor_dtype dtype)
{
    const long double most =
        is_float(dtype) ? format_of(dtype)->largest : all_bits(dtype) >> is_signed(dtype);
    value_set set = {0};
    for (char *end; *text && set.count < COUNT(set.values); text = end + strcspn(end, " ")) {
        long double x = strtold(text, &end);
        x *= *end == 't' ? format_of(dtype)->smallest_normal / 8 : *end == 'm' ? most : 1;
        if (is_float(dtype) || (x <= most && x >= (is_signed(dtype) ? -most : 0)))
            set.values[set.count++] = x;
    }
    return set;
}

static long double one_of_set(const assay *t, const term *at)
{
    const value_set *set = t->data;
    return set->values[at->hash % set->count];
}

/* Data that no convention is about. It varies, so that reading the wrong cells shows. */
static long double plain_value(const assay *t, const term *at)
{
    if (t->dtype == TENSOR_BOOL)
        return at->hash % 2;
    const bool has_sign = is_float(t->dtype) || is_signed(t->dtype);
    const long double size = 1 + at->hash % (t->ranks ? 2 : 13);
    return has_sign && (is_float(t->to) || is_signed(t->to)) ? -size : size;
}

/* ---- An experiment ---- */

/* A key that is still to be probed must not be the reason for a failure. */
static conventions supposing(const knowledge *known, convention key, int place)
{
    conventions c = conventions_so_far(known);
    for (int later = (int)key + 1; later < CONVENTION_COUNT; later++)
        for (const convention_choice *choice = convention_table[later].choices; *choice; choice++)
            if (!fixes_result(*choice))
                c.of[later] = *choice;
    c.of[key] = place ? convention_table[key].choices[place] : BY_THE_RULES;
    return c;
}

/* Whether the form fails on plain data too, under every choice. It then says nothing of the key. */
static bool is_broken(assay t, int form, const knowledge *known, convention key, json_t *fact)
{
    t.value = plain_value;
    assay_result r = {0};
    for (int place = 0; convention_table[key].choices[place]; place++) {
        const conventions c = supposing(known, key, place);
        r = run_form(&t, form, &c);
        if (!*r.failure)
            return false;
    }
    json_object_set_new(fact, "fault", json_text(r.failure));
    return true;
}

/* Returns a form that it found to be broken, and then concludes nothing; or else -1. */
static int try_choices(const assay *t, const knowledge *known, convention key, json_t *fact)
{
    json_t *because = json_array();
    int ruled_out = 0, calls = 0;
    json_object_set_new(fact, "because", because);
    for (int place = 0; convention_table[key].choices[place]; place++) {
        /* What the rules allow, a looser choice allows too. */
        if (place && !(ruled_out & 1) && !fixes_result(convention_table[key].choices[place])) {
            json_array_append_new(because, json_string(""));
            continue;
        }
        const conventions c = supposing(known, key, place);
        const assay_result r = run_assay(t, &c);
        if (!*r.failure && (!r.passed || r.only_library)) {
            json_object_set_new(
                fact, "unsupported",
                json_text(r.passed ? "the library does this for the port" : r.unsupported));
            return -1;
        }
        if (*r.failure && (!place || ruled_out & 1) && is_broken(*t, r.form, known, key, fact))
            return r.form;
        json_array_append_new(because, json_text(r.failure));
        ruled_out |= (*r.failure != '\0') << place;
        calls = (int)larger(calls, r.passed + (*r.failure != '\0'));
    }
    json_object_set_new(fact, "ruled_out", json_integer(ruled_out));
    json_object_set_new(fact, "calls", json_integer(calls));
    return -1;
}

/* A bug in one kind of window must not hide a convention that all the others show. */
static void try_sound_forms(assay t, const knowledge *known, convention key, json_t *fact)
{
    const int most_broken = is_pooling(&t) ? form_count(&t) / 5 : 0;
    for (int broken = 0, form; broken <= most_broken; broken++) {
        if ((form = try_choices(&t, known, key, fact)) < 0)
            return;
        t.left_out |= 1u << form;
    }
}

static void probe_row(const experiment *e, const knowledge *known)
{
    const key_row *row = &rows[e->row];
    const value_set set = values_of(row->values, e->dtype);
    const assay t = {row->operation,    e->dtype,      e->to,
                     row->reduction,    row->argument, row->indices,
                     .ranks = e->ranks, one_of_set,    &set};
    json_t *fact = json_pack("{ss ss ss}", "about", "key", "key", convention_table[row->key].key,
                             "operation", row->operation);
    /* An error of rounding could show in just the elements that a loose choice leaves open. */
    if (!e->ranks && fits_no_accumulator(known, row->operation, e->dtype))
        json_object_set_new(fact, "fault", json_string("its sums fit no accumulator"));
    else
        try_sound_forms(t, known, row->key, fact);
    tell(fact);
}

void add_key_experiments(experiment_list *list)
{
    for (const key_row *row = rows; row < rows + COUNT(rows); row++) {
        if (is_collective(row->operation) ? list->ranks < 2 : list->ranks > 0)
            continue;
        char *types = format_text("%s", row->types), *rest = types;
        for (char *to; (to = strsep(&rest, " "));) {
            const char *from = strsep(&to, ">");
            experiment *e = add_experiment(list, (experiment){.operation = row->operation,
                                                              .run = probe_row,
                                                              .row = (int)(row - rows),
                                                              .dtype = find_dtype(from),
                                                              .to = find_dtype(to ? to : from)});
            append(e->title, sizeof e->title, "%s in %s of %s%s%s", convention_table[row->key].key,
                   row->operation, from, to ? " to " : "", to ? to : "");
        }
        free(types);
    }
}

bool needs_ranks(convention key)
{
    for (const key_row *row = rows; row < rows + COUNT(rows); row++)
        if (row->key == key && is_collective(row->operation))
            return true;
    return false;
}
