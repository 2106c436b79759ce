/* From limbs to results, with one rounding.
 *
 * Integer arithmetic can round any total. Totals of one or two limbs try f64 arithmetic first, and
 * keep its result where that is certain to be the same. */
#include "sums.h"

#include <math.h>

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

/* Between these positions, no step of the short ways overflows or underflows. */
enum { LOWEST_SHORT = 200, HIGHEST_SHORT = 1900 };
/* Times a half of an f64, or a halfway point of a narrower type, such a divisor is exact. */
#define MOST_SHORT_DIVISOR (INT64_C(1) << 26)

typedef struct rounding {
    const int64_t *limbs;
    int64_t columns, divisor;
    int low, width, count;
    bool is_final; /* The type is f64. */
} rounding;

/* Rounds `value` units of a position, with `inexact` for a little more, to the bits of an f64.
 * Unless that is final it rounds to odd, which a later rounding to fewer bits does not notice. */
static uint64_t round_bits(uint128 value, int position, bool inexact, bool is_final)
{
    const uint64_t top = (uint64_t)(value >> 64);
    const int length = top ? 128 - __builtin_clzll(top) : 64 - __builtin_clzll((uint64_t)value);
    const int unit = (int)tensor_max(position + length - 53, 0);
    const int dropped = (int)tensor_min(unit - position, 127);
    const uint128 rest = value << (128 - dropped) | inexact, half = (uint128)1 << 127;
    uint64_t kept = (uint64_t)(value >> dropped);
    if (is_final)
        kept += (rest | (kept & 1)) > half;
    else
        kept |= rest != 0;
    /* The leading bit adds one to the exponent, as does a carry out of the significand. */
    return unit >= 0x7fe ? TENSOR_INFINITY_BITS : ((uint64_t)unit << 52) + kept;
}

/* Writes limbs, times `sign`, as digits of `width` bits. Returns what is carried out of the last.
 */
static int64_t to_digits(uint64_t *digits, const int64_t *limbs, int count, const rounding *r,
                         int sign)
{
    int128 carry = 0;
    for (int i = 0; i < count; i++) {
        carry += (int128)limbs[i * r->columns] * sign;
        digits[i] = (uint64_t)carry & ((UINT64_C(1) << r->width) - 1);
        carry >>= r->width;
    }
    return (int64_t)carry;
}

static double round_any(const rounding *r, int64_t column)
{
    const int64_t *limbs = r->limbs + column;
    int first = 0, end = r->count;
    while (end > 0 && !limbs[(end - 1) * r->columns])
        end--;
    while (first < end && !limbs[first * r->columns])
        first++;

    uint64_t digits[TENSOR_EXACT_MOST_LIMBS + 1];
    int count = end - first;
    limbs += first * r->columns;
    int64_t carry = to_digits(digits, limbs, count, r, 1);
    const bool negative = carry < 0;
    if (negative)
        carry = to_digits(digits, limbs, count, r, -1);
    digits[count++] = (uint64_t)carry;
    while (count > 0 && !digits[count - 1])
        count--;
    if (!count)
        return 0;

    /* Long division, on into the fraction, until the quotient has bits to spare. */
    uint128 quotient = 0;
    uint64_t rest = 0;
    while (!(quotient >> 55)) {
        const uint128 dividend = (uint128)rest << r->width | (--count >= 0 ? digits[count] : 0);
        const uint128 digit = r->divisor == 1 ? dividend : dividend / (uint64_t)r->divisor;
        rest = (uint64_t)(dividend - digit * (uint64_t)r->divisor);
        quotient = quotient << r->width | digit;
    }
    for (int i = 0; i < count; i++)
        rest |= digits[i];
    return tensor_real_of(
        round_bits(quotient, r->low + (first + count) * r->width, rest != 0, r->is_final) |
        (negative ? TENSOR_SIGN_BIT : 0));
}

static bool fits_f64(int64_t value)
{
    return (uint64_t)value + (UINT64_C(1) << 53) < UINT64_C(1) << 54;
}

/* The quotient of an exact f64 is rounded once. It falls on a halfway point of a narrower type only
 * if it is that point, since the point times the divisor is an f64 too. */
static void round_single_limbs(const rounding *r, double *results)
{
    const double unit = tensor_unit_at(r->low), divisor = (double)r->divisor;
    const int64_t *limbs = r->limbs, columns = r->columns;
    if (r->divisor & (r->divisor - 1)) {
        for (int64_t i = 0; i < columns; i++)
            results[i] = fits_f64(limbs[i]) ? (double)limbs[i] * unit / divisor : round_any(r, i);
    } else {
        const double factor = unit / divisor;
        for (int64_t i = 0; i < columns; i++)
            results[i] = fits_f64(limbs[i]) ? (double)limbs[i] * factor : round_any(r, i);
    }
}

/* Sets `*result` to (sum + error) / divisor, unless that is too near a halfway point to tell. */
static inline bool divide_closely(double sum, double error, double divisor, double *result)
{
    const double quotient = sum / divisor;
    const double upper = tensor_real_of(tensor_bits_of(quotient) & -(UINT64_C(1) << 27));
    const double remainder = sum - upper * divisor - (quotient - upper) * divisor;
    const double correction = (remainder + error) / divisor;
    *result = quotient + correction * (1 + 0x1p-30);
    return *result == quotient + correction * (1 - 0x1p-30);
}

/* A halfway point of any narrower type ends in 28 zeros. */
static inline bool is_near_halfway(double value)
{
    return ((tensor_bits_of(value) + 4) & ((UINT64_C(1) << 28) - 1)) <= 8;
}

static void round_double_limbs(const rounding *r, double *results)
{
    const double unit = tensor_unit_at(r->low), next_unit = tensor_unit_at(r->low + r->width);
    const double divisor = (double)r->divisor, reciprocal = 1 / divisor;
    const bool is_power = !(r->divisor & (r->divisor - 1)), is_final = r->is_final;
    const int64_t *limbs = r->limbs, columns = r->columns, mask = (INT64_C(1) << r->width) - 1;
    const int width = r->width;
    for (int64_t i = 0; i < columns; i++) {
        const int64_t upper =
            (int64_t)((uint64_t)limbs[columns + i] + (uint64_t)(limbs[i] >> width));
        /* `high` is 0 or the larger, so `error` is exactly what the sum lacks. */
        const double high = (double)upper * next_unit, low = (double)(limbs[i] & mask) * unit;
        const double sum = high + low, error = low - (sum - high);
        double result = is_power ? sum * reciprocal : sum / divisor;
        bool sure = fits_f64(upper);
        if (!is_final)
            sure &= (error == 0) | !is_near_halfway(result);
        else if (!is_power)
            sure &= divide_closely(sum, error, divisor, &result);
        results[i] = sure ? result : round_any(r, i);
    }
}

void tensor_sums_round(const tensor_sums *sums, const int64_t *words, tensor_dtype dtype,
                       tensor_reduction reduction)
{
    const tensor_limb_layout *layout = &sums->layout;
    const int64_t rows = words[TENSOR_WORD_ROWS];
    double *results = sums->comm->exact->values;
    if (rows <= 0) {
        for (int64_t i = 0; i < sums->columns; i++)
            results[i] = reduction == TENSOR_AVG ? NAN : 0;
        return;
    }
    const rounding r = {words + TENSOR_HEADER_WORDS + sums->mark_words,
                        sums->columns,
                        reduction == TENSOR_AVG ? rows : 1,
                        layout->low,
                        layout->width,
                        layout->limbs,
                        dtype == TENSOR_F64};
    const bool is_short = layout->low >= LOWEST_SHORT && layout->high <= HIGHEST_SHORT &&
                          r.divisor <= MOST_SHORT_DIVISOR;
    if (is_short && r.count == 1)
        round_single_limbs(&r, results);
    else if (is_short && r.count == 2)
        round_double_limbs(&r, results);
    else
        for (int64_t i = 0; i < r.columns; i++)
            results[i] = round_any(&r, i);
    if (layout->marks)
        tensor_apply_marks(sums, words + TENSOR_HEADER_WORDS, results);
}
