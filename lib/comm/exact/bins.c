/* A long column, by way of one integer bin for each sign and exponent. A value's significand is
 * added to its bin with no shift, whatever the spread of the exponents.
 *
 * Even and odd rows have bins of their own. Otherwise a run of equal exponents would make each
 * addition wait for the last one's store. */
#include "sums.h"

__extension__ typedef unsigned __int128 uint128;

enum {
    NOT_FINITE = 0x7ff,
    NEGATIVE = 0x800,
    RUN = 2048, /* So many significands cannot wrap around an empty bin. */
    GROUP = 8   /* Bins that are emptied together. */
};

static __attribute__((noinline, cold)) void overflow(const tensor_sums *sums, unsigned bin)
{
    tensor_deposit(sums, sums->binned, 1, tensor_position_of(bin & NOT_FINITE) + 64,
                   bin & NEGATIVE);
}

static inline void drop(const tensor_sums *sums, uint64_t (*bins)[2], int side, double value)
{
    const uint64_t bits = tensor_bits_of(value);
    uint64_t *bin = &bins[bits >> 52][side];
    if (__builtin_add_overflow(*bin, tensor_significand_of(bits), bin))
        overflow(sums, (unsigned)(bits >> 52));
}

static void drop_run(const tensor_sums *sums, const double *values, int64_t rows)
{
    uint64_t(*bins)[2] = sums->comm->exact->bins;
    const int64_t stride = sums->columns;
    int64_t row = 0;
#pragma GCC unroll 2
    for (; row + 2 <= rows; row += 2) {
        drop(sums, bins, 0, values[row * stride]);
        drop(sums, bins, 1, values[(row + 1) * stride]);
    }
    if (row < rows)
        drop(sums, bins, 0, values[row * stride]);
}

void tensor_empty_bins(const tensor_sums *sums)
{
    uint64_t(*bins)[2] = sums->comm->exact->bins;
    for (unsigned first = 0; first < TENSOR_EXACT_BINS; first += GROUP) {
        tensor_words any = {0}, pair;
#pragma GCC unroll 8
        for (unsigned i = 0; i < GROUP; i++) {
            memcpy(&pair, bins[first + i], sizeof pair);
            any |= pair;
        }
        if (!(any[0] | any[1]))
            continue;
        const int position = tensor_position_of(first & NOT_FINITE);
        uint128 sum = 0;
        for (unsigned bin = first; bin < first + GROUP; bin++)
            sum += ((uint128)bins[bin][0] + bins[bin][1]) *
                   (1u << (tensor_position_of(bin & NOT_FINITE) - position));
        memset(bins[first], 0, sizeof bins[first] * GROUP);
        tensor_deposit(sums, sums->binned, (uint64_t)sum, position, first & NEGATIVE);
        tensor_deposit(sums, sums->binned, (uint64_t)(sum >> 64), position + 64, first & NEGATIVE);
    }
}

void tensor_bin_column(tensor_sums *sums, int64_t column, const double *values, int64_t rows)
{
    tensor_exact_scratch *scratch = sums->comm->exact;
    uint64_t *plus = scratch->bins[NOT_FINITE], *minus = scratch->bins[NEGATIVE | NOT_FINITE];
    const int64_t stride = sums->columns;
    if (sums->binned < 0)
        memset(scratch->bins, 0, sizeof scratch->bins);
    else if (sums->binned != column)
        tensor_empty_bins(sums);
    sums->binned = column;

    unsigned marks = scratch->marks[column];
    for (int64_t row = 0; row < rows && !marks; row++)
        marks = tensor_bits_of(values[row * stride]) != TENSOR_SIGN_BIT ? TENSOR_MARK_NOT_MINUS_ZERO
                                                                        : 0;
    for (int64_t first = 0; first < rows; first += RUN) {
        const int64_t end = tensor_min(first + RUN, rows);
        drop_run(sums, values + first * stride, end - first);
        if (!(plus[0] | plus[1] | minus[0] | minus[1]))
            continue;
        plus[0] = plus[1] = minus[0] = minus[1] = 0;
        for (int64_t row = first; row < end; row++)
            marks |= tensor_marks_of(tensor_bits_of(values[row * stride]));
    }
    scratch->marks[column] = (uint8_t)marks;
}
