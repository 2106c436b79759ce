/* An exact sum of floats, kept as a count of each power of two. It needs nothing else of the
 * suite's. */
#ifndef REFERENCE_TALLY_H
#define REFERENCE_TALLY_H

#include <stdbool.h>
#include <stdint.h>

/* From below the last bit of the least f64, to above the sum of 2^63 of the largest. */
enum { TALLY_LEAST_POWER = -1130, TALLY_POWERS = 2240 };

/* Zeroed, it is the sum of nothing. */
typedef struct tally {
    __extension__ __int128 counts[TALLY_POWERS];
    int first, end; /* The counts in use. */
    int64_t terms, minus_zeros;
    double not_finite; /* The sum of such terms. */
} tally;

void tally_add(tally *t, double value, int64_t times);
/* Returns the sum over the divisor, and zeroes the tally. The result has at most so many
 * significant bits, up to 63, and the last is set if any were dropped. So rounding it to two bits
 * fewer, or less, is the same as rounding the exact quotient. */
long double tally_take(tally *t, int64_t divisor, int bits);

#endif
