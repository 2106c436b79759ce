#include "arithmetic.h"

#include <math.h>

#define LANES 4
/* With its own rounding, a coarse pow() stays within the 16 units that the bounds allow. */
#define COARSE_UNITS 15

tensor_dtype declared_accumulator(const behaviour *m, tensor_dtype dtype)
{
    if (is_f8(dtype)) /* A port has no place to declare another. */
        return dtype_table[dtype].accumulator;
    return m->wide ? TENSOR_F64 : m->narrow ? dtype : dtype_table[dtype].accumulator;
}

void keep_accumulator(numerics *n, const char *name)
{
    if (n->m->keeps.accumulator_count && is_float(n->dtype))
        n->accumulator = accumulator_for(&n->m->keeps, name, n->dtype, n->accumulator);
}

numerics numerics_of(const behaviour *m, tensor_dtype dtype)
{
    numerics n = {m,
                  dtype,
                  TENSOR_F64,
                  m->flushes || m->fault == FAULT_FLUSHES || m->keeps.of[SUBNORMALS],
                  m->fault == FAULT_NAN_DROPPED,
                  saturates_floats(&m->keeps, dtype)};
    if (is_float(dtype))
        n.accumulator = m->fault == FAULT_HALF_ACCUMULATOR && !is_f8(dtype) ? dtype
                        : m->fault == FAULT_F64_AS_F32                      ? TENSOR_F32
                                                       : declared_accumulator(m, dtype);
    return n;
}

static double flushed(const numerics *n, tensor_dtype dtype, double x)
{
    return n->flushes && fabs(x) < format_of(dtype)->smallest_normal ? copysign(0, x) : x;
}

long double as_type(tensor_dtype dtype, long double value)
{
    return value_of(dtype, bits_of(dtype, value));
}

/* ---- Elements ---- */

/* f8e4m3 as IEEE would have it: the top exponent is for infinity and NaN, from 248 on. */
enum { F8_SIGN = 0x80, IEEE_E4M3_INFINITY = 0x78, IEEE_E4M3_NAN = 0x7c, IEEE_E4M3_OVERFLOW = 248 };

static tensor_dtype other_f8(tensor_dtype dtype)
{
    return dtype == TENSOR_F8E4M3 ? TENSOR_F8E5M2 : TENSOR_F8E4M3;
}

static long double read_f8(const numerics *n, uint64_t bits)
{
    const long double x = value_of(n->dtype, bits), sign = bits & F8_SIGN ? -1 : 1;
    const bool is_top = n->dtype == TENSOR_F8E4M3 && (bits & ~F8_SIGN) >= IEEE_E4M3_INFINITY;
    switch (n->m->fault) {
    case FAULT_F8_FNUZ_BIAS: return x / 2;
    case FAULT_F8_SWAPPED: return value_of(other_f8(n->dtype), bits);
    case FAULT_F8_NAN_IS_480: return is_top && isnan(x) ? sign * 480 : x;
    case FAULT_F8_IEEE_E4M3:
        return !is_top ? x : (bits & ~F8_SIGN) == IEEE_E4M3_INFINITY ? sign * INFINITY : NAN;
    default: return x;
    }
}

static uint64_t f8_bits(const numerics *n, long double x)
{
    const long double largest = format_of(n->dtype)->largest;
    if (fabsl(x) > largest && (n->saturates || n->m->fault == FAULT_F8_SATURATES))
        x = copysignl(largest, x);
    switch (n->m->fault) {
    case FAULT_F8_OVERFLOWS_EARLY: x *= fabsl(x) > largest ? 2 : 1; break;
    case FAULT_F8_FNUZ_BIAS: x *= 2; break;
    case FAULT_F8_TIES_AWAY: x = nextafterl(x, 2 * x); break;
    case FAULT_F8_THROUGH_F16: x = as_type(TENSOR_F16, x); break;
    case FAULT_F8_THROUGH_BF16: x = as_type(TENSOR_BF16, x); break;
    case FAULT_F8_SWAPPED: return bits_of(other_f8(n->dtype), x);
    case FAULT_F8_IEEE_E4M3:
        if (n->dtype == TENSOR_F8E4M3 && !(fabsl(x) < IEEE_E4M3_OVERFLOW))
            return isnan(x) ? IEEE_E4M3_NAN : IEEE_E4M3_INFINITY | (x < 0 ? F8_SIGN : 0);
        break;
    default: break;
    }
    return bits_of(n->dtype, x);
}

double read_real(const numerics *n, uint64_t bits)
{
    if (!is_float(n->dtype))
        return (double)read_integer(n, bits);
    const double x = flushed(
        n, n->dtype, (double)(is_f8(n->dtype) ? read_f8(n, bits) : value_of(n->dtype, bits)));
    return n->m->fault == FAULT_F64_AS_F32 ? (float)x : x;
}

whole read_integer(const numerics *n, uint64_t bits)
{
    if (n->dtype == TENSOR_BOOL)
        return n->m->fault == FAULT_BOOL_AS_U8 || n->m->fault == FAULT_BOOL_BITWISE ||
                       n->m->keeps.of[BOOL_BYTES]
                   ? bits
                   : bits != 0;
    const int width = 8 * (int)tensor_dtype_size(n->dtype);
    const bool has_sign = is_signed(n->dtype)
                              ? n->m->fault != FAULT_I16_AS_UNSIGNED || n->dtype != TENSOR_I16
                              : n->m->fault == FAULT_UNSIGNED_AS_SIGNED;
    const whole x = has_sign && bits >> (width - 1) ? bits - ((whole)1 << width) : bits;
    if (n->m->fault == FAULT_INTEGERS_AS_FLOATS)
        return width == 64 ? (whole)(double)x : (whole)(float)x;
    return x;
}

uint64_t write_real(const numerics *n, long double value)
{
    if (isnan(value) && n->m->other_nan)
        return wrapped(n->dtype, -1);
    if (n->flushes && fabsl(value) < format_of(n->dtype)->smallest_normal)
        value = copysignl(0, value);
    const uint64_t bits = is_f8(n->dtype) ? f8_bits(n, value) : bits_of(n->dtype, value);
    return bits -
           (n->m->fault == FAULT_TRUNCATES && fabsl(value_of(n->dtype, bits)) > fabsl(value));
}

/* ---- Operations ---- */

double rounded(const numerics *n, long double value)
{
    const tensor_dtype to = n->accumulator;
    return flushed(n, to,
                   to == TENSOR_F64   ? (double)value
                   : to == TENSOR_F32 ? (float)value
                                      : (double)as_type(to, value));
}

double quotient(const numerics *n, double dividend, int64_t divisor)
{
    const double by = rounded(n, divisor);
    if (isinf(by)) /* An f16 accumulator cannot hold the count of a long window. */
        return rounded(n, dividend / (double)divisor);
    return rounded(n, n->m->reciprocal ? dividend * rounded(n, 1 / by) : dividend / by);
}

double power(const numerics *n, double base, double exponent)
{
    const double result = pow(base, rounded(n, exponent));
    if (!n->m->coarse_pow || !isnormal(result))
        return rounded(n, result);
    const int unit = ilogb(result) + 1 - format_of(n->accumulator)->precision;
    return rounded(n, result - ldexp(COARSE_UNITS, unit));
}

static number partial_result(const numerics *n, double x)
{
    switch (is_f8(n->dtype) ? n->m->fault : NO_FAULT) {
    case FAULT_F8_IN_F8: return (number){.real = (double)as_type(n->dtype, x)};
    case FAULT_F8_IN_F16: return (number){.real = (double)as_type(TENSOR_F16, x)};
    case FAULT_F8_IN_BF16: return (number){.real = (double)as_type(TENSOR_BF16, x)};
    default: return (number){.real = rounded(n, x)};
    }
}

number add_reals(const numerics *n, number left, number right)
{
    return partial_result(n, left.real + right.real);
}

number multiply_reals(const numerics *n, number left, number right)
{
    return partial_result(n, left.real * right.real);
}

bool supersedes(const numerics *n, double x, double best, int sign)
{
    if (isnan(x) || isnan(best))
        return n->drops_nan ? !isnan(x) : !isnan(best);
    /* As integers, two negative floats compare the other way round. */
    if (n->m->fault == FAULT_COMPARED_AS_BITS && is_float(n->dtype) && x < 0 && best < 0)
        sign = -sign;
    if (x == best && !n->m->first_zero)
        return sign * copysign(1, x) > sign * copysign(1, best);
    return sign * x > sign * best;
}

/* ---- Orders ---- */

static int64_t power_of_two_below(int64_t count)
{
    int64_t half = 1;
    while (2 * half < count)
        half *= 2;
    return half;
}

static number tree(const numerics *n, combiner *combine, const number *terms, int64_t count)
{
    if (count == 1)
        return *terms;
    const int64_t left = power_of_two_below(count);
    return combine(n, tree(n, combine, terms, left), tree(n, combine, terms + left, count - left));
}

/* From `start`, in steps of 1 or -1, round to the term before it. */
static number chain(const numerics *n, combiner *combine, const number *terms, int64_t count,
                    int64_t start, int step)
{
    number total = terms[start];
    for (int64_t i = 1; i < count; i++)
        total = combine(n, total, terms[(start + count + i * step) % count]);
    return total;
}

/* Leaves a power of two of terms, and returns it. */
static int64_t pair_up(const numerics *n, combiner *combine, number *terms, int64_t count)
{
    const int64_t kept = power_of_two_below(count + 1), pairs = count - kept;
    for (int64_t i = 0; i < kept; i++)
        terms[i] = i < pairs ? combine(n, terms[2 * i], terms[2 * i + 1]) : terms[i + pairs];
    return kept;
}

number fold(const numerics *n, combiner *combine, number *terms, int64_t count, int64_t element)
{
    if (count == 0)
        return (number){.integer = 0};
    switch (n->m->order) {
    case ORDER_ASCENDING: return chain(n, combine, terms, count, 0, 1);
    case ORDER_DESCENDING: return chain(n, combine, terms, count, count - 1, -1);
    case ORDER_RING: return chain(n, combine, terms, count, (element + n->m->turn) % count, 1);
    case ORDER_LANES:
        for (int64_t i = LANES; i < count; i++)
            terms[i % LANES] = combine(n, terms[i % LANES], terms[i]);
        return tree(n, combine, terms, count < LANES ? count : LANES);
    case ORDER_FOLDED: return tree(n, combine, terms, pair_up(n, combine, terms, count));
    case ORDER_HALVING:
        for (int64_t half = pair_up(n, combine, terms, count) / 2; half; half /= 2)
            for (int64_t i = 0; i < half; i++)
                terms[i] = combine(n, terms[i], terms[half + i]);
        return *terms;
    default: return tree(n, combine, terms, count);
    }
}

/* ---- Integers and bits ---- */

uint64_t wrapped(tensor_dtype dtype, whole value)
{
    return (uint64_t)(value & (((whole)1 << 8 * tensor_dtype_size(dtype)) - 1));
}

whole saturated(tensor_dtype dtype, whole value)
{
    const whole span = (whole)1 << 8 * tensor_dtype_size(dtype);
    const whole least = is_signed(dtype) ? -span / 2 : 0, most = least + span - 1;
    return value < least ? least : value > most ? most : value;
}

whole integer_quotient(const behaviour *m, whole dividend, whole divisor)
{
    const bool below = dividend % divisor && (dividend < 0) != (divisor < 0);
    return dividend / divisor - (below && m->fault == FAULT_DIVISION_FLOORS);
}

uint64_t moved_bits(const numerics *n, uint64_t bits)
{
    const bool spoils = n->m->fault == FAULT_MOVE_CHANGES_NAN && is_float(n->dtype) &&
                        isnan(value_of(n->dtype, bits));
    return spoils ? bits_of(n->dtype, NAN) : bits;
}
