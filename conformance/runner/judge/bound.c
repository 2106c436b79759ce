#include "bound.h"

#include "base/util.h"

#include <math.h>

/* The additions that pool.accuracy allows a term, besides those of a balanced tree. */
#define LONGEST_CHAIN 256

const tensor_port_info numerics_of_the_rules = {
    .accumulators = {TENSOR_F32, TENSOR_F32, TENSOR_F32, TENSOR_F64}};

arithmetic arithmetic_of(tensor_dtype dtype, const tensor_port_info *info)
{
    const float_format *data = format_of(dtype), *sums = format_of(accumulator_of(info, dtype));
    arithmetic a = {
        .unit = 1.0L / (long double)(INT64_C(1) << sums->precision),
        .largest = sums->largest,
        .conversions = sums->precision < data->precision || sums->largest < data->largest,
        .flushes = info->flags & TENSOR_PORT_FLUSHES_SUBNORMALS,
        .any_order = true,
    };
    a.underflow = sums->smallest_normal * (a.flushes ? 1 : a.unit);
    if (a.flushes && is_f8(dtype))
        a.vanishes_below = data->smallest_normal;
    else if (a.flushes)
        a.underflow = fmaxl(a.underflow, data->smallest_normal);
    return a;
}

long double vanishing(const arithmetic *a, long double input)
{
    return fabsl(input) < a->vanishes_below ? fabsl(input) : 0;
}

tensor_port_info with_narrow_accumulators(const tensor_port_info *info)
{
    tensor_port_info narrow = *info;
    for (int i = 0; i < COUNT(declared_dtypes); i++)
        narrow.accumulators[i] = declared_dtypes[i];
    return narrow;
}

long double compounded(const arithmetic *a, long double roundings)
{
    const long double first_order = roundings * a->unit;
    /* Up to 2^-10 the simpler form is within a thousandth, from above. */
    return first_order < 0x1p-10L ? first_order / (1 - first_order)
                                  : expm1l(roundings * log1pl(a->unit));
}

int64_t additions_in(const arithmetic *a, int64_t count)
{
    if (count < 2)
        return 0;
    const int64_t allowed = LONGEST_CHAIN + 64 - __builtin_clzll(count - 1);
    return a->any_order || count - 1 < allowed ? count - 1 : allowed;
}

/* Kahan's summation, since a long chain drifts in extended precision too. */
void add_term(terms *t, long double term)
{
    const long double owed = term - t->excess, sum = t->sum + owed;
    t->excess = isfinite(sum) ? sum - t->sum - owed : 0;
    t->sum = sum;
    t->count++;
    if (isfinite(term))
        *(term < 0 ? &t->negative : &t->positive) += fabsl(term);
}

long double grain_of(long double x)
{
    if (x == 0 || !isfinite(x))
        return INFINITY;
    int exponent;
    const uint64_t digits = (uint64_t)ldexpl(frexpl(fabsl(x), &exponent), 64);
    return ldexpl(1, exponent - 64 + __builtin_ctzll(digits));
}

bool adds_exactly(const arithmetic *a, const terms *t, long double grain, long double divisor)
{
    return fmaxl(t->positive, t->negative) * a->unit <= grain && grain_of(divisor) == divisor;
}

bound sum_bound(const arithmetic *a, const terms *t, int extra, long double factor)
{
    const long double growth = compounded(a, additions_in(a, t->count) + extra + a->conversions);
    const long double gain = fmaxl(1, fabsl(factor));
    /* An addition near zero is exact, unless the port flushes its operands or its result. */
    const int64_t underflows = t->count * (extra + a->conversions + 2 * a->flushes);
    return (bound){
        .judged = fmaxl(t->positive, t->negative) * gain * (1 + growth) <= a->largest,
        .value = t->sum * factor,
        .radius = growth * (t->positive + t->negative) * fabsl(factor) +
                  underflows * a->underflow * gain * (1 + growth),
    };
}
