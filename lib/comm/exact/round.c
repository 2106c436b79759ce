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

/* ---- The short ways, for two columns at a time. A lane that is not 0 in `doubt` takes the long.
 * ---- */

static tensor_words load(const int64_t *limbs)
{
    tensor_words pair;
    memcpy(&pair, limbs, sizeof pair);
    return pair;
}

/* Exact, for integers of up to 51 bits. */
static tensor_reals to_reals(tensor_words integers, tensor_words *doubt)
{
    const tensor_words biased = integers + (UINT64_C(1) << 51);
    *doubt |= biased >> 52;
    return (tensor_reals)(biased | tensor_bits_of(0x1p52)) - 0x1.8p52;
}

/* (sum + error) / divisor, unless that is too near a halfway point to tell. */
static tensor_reals divide_closely(tensor_reals sum, tensor_reals error, double divisor,
                                   tensor_words *doubt)
{
    const tensor_reals quotient = sum / divisor;
    const tensor_reals upper = (tensor_reals)((tensor_words)quotient & -(UINT64_C(1) << 27));
    const tensor_reals remainder = sum - upper * divisor - (quotient - upper) * divisor;
    const tensor_reals correction = (remainder + error) * (1 / divisor);
    const tensor_reals result = quotient + correction * (1 + 0x1p-30);
    *doubt |= (tensor_words)result ^ (tensor_words)(quotient + correction * (1 - 0x1p-30));
    return result;
}

/* A halfway point of any narrower type ends in 28 zeros. */
static tensor_words is_near_halfway(tensor_reals values)
{
    return ((((tensor_words)values + 4) & ((UINT64_C(1) << 28) - 1)) - 9) >> 63;
}

/* The quotient of an exact sum is rounded once. It falls on a halfway point of a narrower type only
 * if it is that point, since the point times the divisor is an f64 too. */
TENSOR_SPECIALISED void round_pairs(const rounding *r, double *results, int count)
{
    const int64_t *limbs = r->limbs, columns = r->columns;
    const int width = r->width;
    const double unit = tensor_unit_at(r->low), next_unit = tensor_unit_at(r->low + width);
    const double divisor = (double)r->divisor, reciprocal = 1 / divisor;
    const bool is_power = !(r->divisor & (r->divisor - 1)), is_final = r->is_final;
    for (int64_t i = 0; i + 2 <= columns; i += 2) {
        tensor_words doubt = {0}, lower = load(limbs + i);
        tensor_reals sum, error = {0};
        if (count == 1) {
            sum = to_reals(lower, &doubt) * unit;
        } else {
            const tensor_words carries =
                ((lower ^ TENSOR_SIGN_BIT) >> width) - (TENSOR_SIGN_BIT >> width);
            const tensor_reals high =
                to_reals(load(limbs + columns + i) + carries, &doubt) * next_unit;
            const tensor_reals low = to_reals(lower & ((UINT64_C(1) << width) - 1), &doubt) * unit;
            /* `high` is 0 or the larger, so `error` is exactly what the sum lacks. */
            sum = high + low;
            error = low - (sum - high);
        }
        const tensor_reals result = is_power ? sum * reciprocal
                                    : count == 2 && is_final
                                        ? divide_closely(sum, error, divisor, &doubt)
                                        : sum / divisor;
        if (count == 2 && !is_final)
            doubt |= is_near_halfway(result) & (tensor_words)(error != 0);
        memcpy(results + i, &result, sizeof result);
        for (int lane = 0; (doubt[0] | doubt[1]) && lane < 2; lane++)
            if (lane ? doubt[1] : doubt[0])
                results[i + lane] = round_any(r, i + lane);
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
                          r.divisor <= MOST_SHORT_DIVISOR && (r.count == 1 || r.count == 2);
    if (is_short && r.count == 1)
        round_pairs(&r, results, 1);
    else if (is_short)
        round_pairs(&r, results, 2);
    for (int64_t i = is_short ? r.columns & -2 : 0; i < r.columns; i++)
        results[i] = round_any(&r, i);
    if (layout->marks)
        tensor_apply_marks(sums, words + TENSOR_HEADER_WORDS, results);
}
