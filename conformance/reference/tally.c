/* Schoolbook arithmetic in base 2. */
#include "tally.h"

#include <math.h>

void tally_add(tally *t, double value, int64_t times)
{
    t->terms += times;
    t->minus_zeros += value == 0 && signbit(value) ? times : 0;
    if (!times || value == 0)
        return;
    if (!isfinite(value)) {
        t->not_finite += value;
        return;
    }
    int exponent;
    const int64_t whole = (int64_t)ldexp(frexp(value, &exponent), 53);
    const int place = exponent - 53 - TALLY_LEAST_POWER;
    t->counts[place] += __extension__(__int128) whole * times;
    t->first = t->end && t->first < place ? t->first : place;
    t->end = t->end > place ? t->end : place + 1;
}

/* Multiplies by `sign`, and carries until each count is 0 or 1. The last is -1 instead, and the
 * result is true, if the sum is then negative. */
static bool carry(tally *t, int sign)
{
    for (int place = t->first; place < t->end; place++)
        t->counts[place] *= sign;
    for (int place = t->first; place < t->end; place++) {
        if (place == t->end - 1 && t->counts[place] >= -1 && t->counts[place] <= 1)
            return t->counts[place] < 0;
        const int bit = (int)(t->counts[place] & 1);
        t->counts[place + 1] += (t->counts[place] - bit) / 2;
        t->counts[place] = bit;
        t->end += place == t->end - 1;
    }
    return false;
}

static long double divide(const tally *t, uint64_t divisor, int bits)
{
    uint64_t quotient = 0, rest = 0;
    int place = t->end;
    while (!(quotient >> (bits - 1)) && (rest || place > t->first)) {
        place--;
        rest = 2 * rest + (place >= t->first && t->counts[place]);
        quotient = 2 * quotient + (rest >= divisor);
        rest -= rest >= divisor ? divisor : 0;
    }
    bool dropped = rest != 0;
    for (int lower = t->first; lower < place; lower++)
        dropped |= t->counts[lower] != 0;
    return ldexpl(quotient | dropped, place + TALLY_LEAST_POWER);
}

long double tally_take(tally *t, int64_t divisor, int bits)
{
    const bool negative = carry(t, 1);
    if (negative)
        carry(t, -1);
    long double result = divisor ? divide(t, divisor, bits) : NAN;
    if (negative || (t->terms && t->minus_zeros == t->terms))
        result = -result;
    if (t->not_finite != 0)
        result = t->not_finite;
    while (t->end > t->first)
        t->counts[--t->end] = 0;
    t->first = t->end = 0;
    t->terms = t->minus_zeros = 0;
    t->not_finite = 0;
    return result;
}
