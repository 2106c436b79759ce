/* Bounds on reductions. */
#include "collective.h"

#include "runner/judge/bound.h"

#include <math.h>

/* A factor is rounded, and so is its product. */
#define SCALE_ROUNDINGS 2

static bound product_bound(const arithmetic *a, const coll_problem *p, int count, int64_t index)
{
    long double product = 1, largest = 1, smallest = 1; /* Of any subset of the finite factors. */
    bool infinite = false;
    for (int r = 0; r < count; r++) {
        const long double x = sample_value(&p->base.inputs[r], index);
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

bound coll_bound(const problem *base, int rank, int64_t index, const criteria *by, bool any_order)
{
    (void)any_order;
    const coll_problem *p = as_collective(base);
    const arithmetic a = arithmetic_of(p->base.dtype, by->info);
    const int count = ranks_reduced(p, rank);
    if (p->op == OP_REDUCE_SCATTER)
        index += split_start(p, rank, rank) * sample_row_size(&p->base.inputs[rank]);
    if (p->reduction == TENSOR_PROD)
        return product_bound(&a, p, count, index);

    terms t = {0};
    for (int r = 0; r < count; r++)
        add_term(&t, sample_value(&p->base.inputs[r], index) * p->prescale);
    const bool averages = p->reduction == TENSOR_AVG;
    const int extra =
        DIVIDE_ROUNDINGS * averages + SCALE_ROUNDINGS * ((p->prescale != 1) + (p->postscale != 1));
    bound b = sum_bound(&a, &t, extra, (long double)p->postscale / (averages ? count : 1));
    /* The rules round the scales to f32, and a wider accumulator may hold them with or without
     * that. For any other, SCALE_ROUNDINGS has counted it. */
    if (p->base.dtype != TENSOR_F64 && accumulator_of(by->info, base->dtype) == TENSOR_F64 &&
        p->prescale != 0)
        b.radius += fabsl(t.sum / (averages ? count : 1)) *
                    fabsl((long double)(float)p->prescale / p->prescale * (float)p->postscale -
                          p->postscale);
    /* The scales magnify what an earlier step lost near zero. */
    if (p->prescale != 1 || p->postscale != 1)
        b.radius += count * (1 + a.conversions) * a.underflow * fmaxl(1, fabsl(p->prescale)) *
                    fmaxl(1, fabsl(p->postscale));
    return b;
}
