/* The exact reduction, and the ways in which a library gets it nearly right. */
#include "reference.h"
#include "tally.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

/* tally_take() gives so many bits, which is enough to round to any type. */
enum { ENOUGH_BITS = 63 };

static long double as_type(tensor_dtype dtype, long double value)
{
    return value_of(dtype, bits_of(dtype, value));
}

static void add_rank(tally *total, const sample *input, exact_fault fault, int64_t column)
{
    for (int64_t row = 0; row < input->shape[0]; row++) {
        const double x = (double)sample_value(input, row * sample_row_size(input) + column);
        const bool is_dropped =
            fault == EXACT_FLUSHES && fabs(x) < format_of(input->dtype)->smallest_normal;
        tally_add(total, is_dropped ? 0 * x : x, 1);
    }
}

uint64_t reference_exact(const sample *inputs, int ranks, tensor_reduction reduction,
                         exact_fault fault, int64_t column)
{
    const tensor_dtype dtype = inputs->dtype;
    tally *total = allocate(2 * sizeof *total), *own = total + 1;
    int64_t rows = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const int64_t count = inputs[rank].shape[0];
        add_rank(fault == EXACT_ROUNDS_EACH_RANK ? own : total, &inputs[rank], fault, column);
        if (own->terms)
            tally_add(total, (double)as_type(dtype, tally_take(own, 1, ENOUGH_BITS)), 1);
        tally_add(total, 0,
                  fault == EXACT_STARTS_AT_ZERO || (fault == EXACT_IDLE_RANK_ADDS_ZERO && !count));
        rows += fault == EXACT_ASSUMES_EVEN_ROWS ? inputs->shape[0] : count;
    }

    const int64_t divisor = reduction == TENSOR_AVG ? rows : 1;
    long double result = fault == EXACT_DIVIDES_ROUNDED_SUM
                             ? as_type(dtype, tally_take(total, 1, ENOUGH_BITS)) / divisor
                             : tally_take(total, divisor, ENOUGH_BITS);
    if (fault == EXACT_ROUNDS_THROUGH_F64)
        result = (double)result;
    free(total);
    return bits_of(dtype, result);
}
