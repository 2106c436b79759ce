#include "rows.h"

#include "runner/cases/goldens.h"

#include <string.h>

static golden_file *file_for(tensor_dtype dtype)
{
    return is_f8(dtype) ? &f8_collective_goldens : &collective_goldens;
}

static const json_t *find_golden(tensor_dtype dtype, tensor_reduction reduction, data_kind data)
{
    static const char *const kinds[] = {"exact", "random", "special", "random"};
    static const json_t *found[DTYPE_COUNT][REDUCTION_COUNT][COUNT(kinds)];
    const json_t **slot = &found[dtype][reduction][data],
                 *problems = golden_problems(file_for(dtype));
    for (size_t i = 0; !*slot && i < json_array_size(problems); i++) {
        const json_t *entry = json_array_get(problems, i);
        const bool scaled =
            json_object_get(entry, "prescale") || json_object_get(entry, "postscale");
        if (strcmp(member_text(entry, "dtype"), tensor_dtype_name(dtype)) == 0 &&
            strcmp(member_text(entry, "reduce"), tensor_reduction_name(reduction)) == 0 &&
            strcmp(member_text(entry, "data"), kinds[data]) == 0 && scaled == (data == DATA_SCALED))
            *slot = entry;
    }
    if (!*slot)
        die("%s: it has no %s %s of %s data", golden_path(file_for(dtype)),
            tensor_dtype_name(dtype), tensor_reduction_name(reduction), kinds[data]);
    return *slot;
}

static rank_table golden_table(tensor_dtype dtype, tensor_reduction reduction, data_kind data)
{
    const json_t *entry = find_golden(dtype, reduction, data);
    reader r = golden_reader(file_for(dtype), entry);
    const sample input = golden_sample(file_for(dtype), entry, "input", dtype);
    const sample expect = golden_sample(file_for(dtype), entry, "expect", dtype);
    const sample exact = golden_sample(file_for(dtype), entry, "exact", TENSOR_F64);
    if (input.ndim != 2 || input.shape[0] != GOLDEN_RANKS ||
        sample_numel(&expect) != sample_numel(&input) ||
        (exact.present && sample_numel(&exact) != sample_numel(&input)))
        reject(&r, "input", "the tensors do not all have a row for each of %d ranks", GOLDEN_RANKS);
    return (rank_table){input.shape[1],
                        input.runs->values,
                        expect.runs->values,
                        exact.present ? exact.runs->values : NULL,
                        take_real(&r, "prescale", 1),
                        take_real(&r, "postscale", 1)};
}

/* ---- Tables for any world. Values are small whole numbers, so every order gives the same. ---- */

/* Element i hinges on rank i. In sums and products, the rank after it plays a smaller part. */
static int64_t spotlight(tensor_dtype dtype, tensor_reduction reduction, int rank, int64_t i,
                         int ranks)
{
    const bool leads = i == rank, follows = (i + 1) % ranks == rank && !leads;
    if (dtype == TENSOR_BOOL)
        return leads != (reduction == TENSOR_AND);
    switch (reduction) {
    case TENSOR_PROD: return leads ? 3 + i % 11 : follows ? 2 : 1;
    case TENSOR_MIN: return leads ? i % 41 : 50 + rank % 53;
    case TENSOR_MAX: return leads ? 60 + i % 41 : rank % 53;
    case TENSOR_AND: return leads ? i % 101 : 127;
    case TENSOR_OR:
    case TENSOR_XOR: return leads ? 1 + i % 101 : 0;
    case TENSOR_AVG:
        /* An integer average only just reaches its whole number, and so needs every rank. */
        if (!is_float(dtype))
            return 1 + i % 101;
        break;
    default: break;
    }
    return leads ? 2 + i % 101 : follows;
}

static int64_t combine(tensor_reduction reduction, int64_t a, int64_t b)
{
    switch (reduction) {
    case TENSOR_PROD: return a * b;
    case TENSOR_MIN: return a < b ? a : b;
    case TENSOR_MAX: return a > b ? a : b;
    case TENSOR_AND: return a & b;
    case TENSOR_OR: return a | b;
    case TENSOR_XOR: return a ^ b;
    default: return a + b;
    }
}

static uint64_t finished(tensor_dtype dtype, int64_t total, int divisor)
{
    if (!is_float(dtype))
        return bits_of(dtype,
                       (long double)(total / divisor)); /* NOLINT(bugprone-integer-division) */
    return bits_of(dtype,
                   dtype == TENSOR_F64 ? (double)total / divisor : (float)total / (float)divisor);
}

static rank_table computed_table(tensor_dtype dtype, tensor_reduction reduction, data_kind data,
                                 int ranks)
{
    const int64_t period = data == DATA_RANK_NUMBERS ? 1 : (ranks + 1) | 1,
                  size = tensor_dtype_size(dtype);
    char *input = scratch(ranks * period * size), *expect = scratch(ranks * period * size);
    double *exact = scratch(ranks * period * sizeof *exact);
    int64_t *totals = scratch(period * sizeof *totals);
    for (int rank = 0; rank < ranks; rank++)
        for (int64_t i = 0, at = rank * period; i < period; i++, at++) {
            int64_t value =
                data == DATA_RANK_NUMBERS ? rank : spotlight(dtype, reduction, rank, i, ranks);
            if (is_f8(dtype))
                value = (int64_t)value_of(dtype, bits_of(dtype, value));
            const int divisor = reduction == TENSOR_AVG ? rank + 1 : 1;
            totals[i] = rank ? combine(reduction, totals[i], value) : value;
            store_bits(dtype, input, at, bits_of(dtype, value));
            store_bits(dtype, expect, at, finished(dtype, totals[i], divisor));
            exact[at] = (double)totals[i] / divisor;
        }
    return (rank_table){period, input, expect, exact, 1, 1};
}

rank_table reduction_table(tensor_dtype dtype, tensor_reduction reduction, data_kind data,
                           int ranks)
{
    return data == DATA_SPOTLIGHT || data == DATA_RANK_NUMBERS
               ? computed_table(dtype, reduction, data, ranks)
               : golden_table(dtype, reduction, data);
}

rank_table move_table(tensor_dtype dtype, data_kind data, int ranks)
{
    if (data != DATA_SPOTLIGHT)
        return reduction_table(dtype, dtype == TENSOR_BOOL ? TENSOR_XOR : TENSOR_SUM, data, ranks);
    const int64_t period = 67;
    char *input = scratch(ranks * period * tensor_dtype_size(dtype));
    for (int64_t at = 0; at < ranks * period; at++)
        store_bits(dtype, input, at, dtype == TENSOR_BOOL ? hash_mix(at) & 1 : hash_mix(at));
    return (rank_table){.period = period, .input = input, .prescale = 1, .postscale = 1};
}
