/* Bounds on sums and products, and so on the collectives. */
#include "bound.h"

#include <math.h>

/* A factor is rounded, and so is its product. */
#define SCALE_ROUNDINGS 2

/* The additions that pool.accuracy allows a term, besides those of a balanced tree. */
#define LONGEST_CHAIN 256

const tensor_port_info numerics_of_the_rules = {
    .accumulators = {TENSOR_F32, TENSOR_F32, TENSOR_F32, TENSOR_F64}};

bool is_bounded(const problem *p)
{
    if (!is_float(p->dtype))
        return false;
    if (p->op == OP_POOL)
        return p->pass == TENSOR_PORT_BACKWARD ||
               (p->pool.mode != TENSOR_POOL_MAX &&
                !(p->pool.mode == TENSOR_POOL_LP && isinf(p->pool.p)));
    return reduces(p->op) && p->reduction != TENSOR_MIN && p->reduction != TENSOR_MAX;
}

arithmetic arithmetic_of(tensor_dtype dtype, const tensor_port_info *info)
{
    const float_format *data = format_of(dtype), *sums = format_of(info->accumulators[dtype]);
    arithmetic a = {
        .unit = 1.0L / (long double)(INT64_C(1) << sums->precision),
        .largest = sums->largest,
        .conversions = sums->precision < data->precision || sums->largest < data->largest,
        .flushes = info->flags & TENSOR_PORT_FLUSHES_SUBNORMALS,
        .any_order = true,
    };
    a.underflow = a.flushes ? fmaxl(data->smallest_normal, sums->smallest_normal)
                            : sums->smallest_normal * a.unit;
    return a;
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

static bound product_bound(const arithmetic *a, const problem *p, int count, int64_t index)
{
    long double product = 1, largest = 1, smallest = 1; /* Of any subset of the finite factors. */
    bool infinite = false;
    for (int r = 0; r < count; r++) {
        const long double x = sample_value(&p->inputs[r], index);
        product *= x;
        infinite |= isinf(x) != 0;
        if (isfinite(x) && x != 0)
            *(fabsl(x) > 1 ? &largest : &smallest) *= fabsl(x);
    }
    const int roundings = count - 1 + count * a->conversions;
    const long double growth = compounded(a, roundings);
    const bool may_vanish = smallest <= 2 * a->underflow * count * (1 + growth);
    return (bound){
        .judged = largest * (1 + growth) <= a->largest && !(infinite && may_vanish),
        .value = product,
        .radius = growth * fabsl(product) +
                  (roundings + count * a->flushes) * a->underflow * largest * (1 + growth),
    };
}

bound collective_bound(const problem *p, int rank, int64_t index, const tensor_port_info *info)
{
    const arithmetic a = arithmetic_of(p->dtype, info);
    const int count = ranks_reduced(p, rank);
    if (p->op == OP_REDUCE_SCATTER)
        index += split_start(p, rank, rank) * sample_row_size(&p->inputs[rank]);
    if (p->reduction == TENSOR_PROD)
        return product_bound(&a, p, count, index);

    terms t = {0};
    for (int r = 0; r < count; r++)
        add_term(&t, sample_value(&p->inputs[r], index) * p->prescale);
    const bool averages = p->reduction == TENSOR_AVG;
    const int extra =
        DIVIDE_ROUNDINGS * averages + SCALE_ROUNDINGS * ((p->prescale != 1) + (p->postscale != 1));
    bound b = sum_bound(&a, &t, extra, (long double)p->postscale / (averages ? count : 1));
    /* The rules round the scales to f32, and a wider accumulator may hold them with or without
     * that. For any other, SCALE_ROUNDINGS has counted it. */
    if (p->dtype != TENSOR_F64 && info->accumulators[p->dtype] == TENSOR_F64 && p->prescale != 0)
        b.radius += fabsl(t.sum / (averages ? count : 1)) *
                    fabsl((long double)(float)p->prescale / p->prescale * (float)p->postscale -
                          p->postscale);
    /* The scales magnify what an earlier step lost near zero. */
    if (p->prescale != 1 || p->postscale != 1)
        b.radius += count * (1 + a.conversions) * a.underflow * fmaxl(1, fabsl(p->prescale)) *
                    fmaxl(1, fabsl(p->postscale));
    return b;
}
