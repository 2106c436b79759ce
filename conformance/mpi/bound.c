/* What one element of a reduction may be: its bound, and what conventions leave open. */
#include "collective.h"

#include "runner/judge/bound.h"
#include "runner/judge/compare.h"

#include <float.h>
#include <math.h>

/* A factor is rounded, and so is its product. */
#define SCALE_ROUNDINGS 2

static bound product_bound(const arithmetic *a, const coll_problem *p, int count, int64_t index)
{
    long double product = 1, largest = 1, smallest = 1; /* Of any subset of the finite factors. */
    bool infinite = false, has_flushed = false;
    for (int r = 0; r < count; r++) {
        const long double x = sample_value(&p->base.inputs[r], index);
        product *= x;
        infinite |= isinf(x) != 0;
        has_flushed |= vanishing(a, x) > 0;
        if (isfinite(x) && x != 0)
            *(fabsl(x) > 1 ? &largest : &smallest) *= fabsl(x);
    }
    const int roundings = count - 1 + count * a->conversions;
    const long double growth = compounded(a, roundings);
    const bool may_vanish = has_flushed || smallest <= 2 * a->underflow * count * (1 + growth);
    return (bound){
        .judged = largest * (1 + growth) <= a->largest && !(infinite && may_vanish),
        .value = product,
        .radius = growth * fabsl(product) +
                  (roundings + count * a->flushes) * a->underflow * largest * (1 + growth),
        /* If the whole product's digits fit, so do those of any part of it. */
        .is_exact = is_f8(p->base.dtype) && smallest >= FLT_MIN &&
                    fabsl(product) * a->unit < grain_of(product),
        .may_be_zero = has_flushed,
    };
}

/* The element of the inputs at which this rank's result starts. */
static int64_t first_reduced(const coll_problem *p, int rank)
{
    return p->op == OP_REDUCE_SCATTER
               ? split_start(p, rank, rank) * sample_row_size(&p->base.inputs[rank])
               : 0;
}

static long double rounded_to(tensor_dtype dtype, long double x)
{
    return value_of(dtype, bits_of(dtype, x));
}

/* How far a premultiplied term is from its share of an average. A fused multiply-add may leave the
 * product unrounded. */
static long double share_error(tensor_dtype dtype, long double x, int ranks)
{
    const long double product = x * rounded_to(dtype, 1.0L / ranks);
    return isfinite(x)
               ? fmaxl(fabsl(product - x / ranks), fabsl(rounded_to(dtype, product) - x / ranks))
               : 0;
}

bound coll_bound(const problem *base, int rank, int64_t index, const criteria *by, bool any_order)
{
    (void)any_order;
    const coll_problem *p = as_collective(base);
    const arithmetic a = arithmetic_of(p->base.dtype, by->info);
    const int count = ranks_reduced(p, rank);
    index += first_reduced(p, rank);
    if (p->reduction == TENSOR_PROD)
        return product_bound(&a, p, count, index);

    terms t = {0};
    const bool averages = p->reduction == TENSOR_AVG;
    const bool premultiplies = averages && by->conventions.of[RANK_AVERAGE];
    long double lost = 0, shifted = 0, grain = INFINITY;
    for (int r = 0; r < count; r++) {
        const long double x = sample_value(&p->base.inputs[r], index);
        add_term(&t, x * p->prescale);
        lost += vanishing(&a, x);
        shifted += premultiplies ? share_error(base->dtype, x * p->prescale, count) : 0;
        grain = is_f8(base->dtype) ? fminl(grain, grain_of(x)) : 0;
    }
    const int extra =
        DIVIDE_ROUNDINGS * averages + SCALE_ROUNDINGS * ((p->prescale != 1) + (p->postscale != 1));
    bound b = sum_bound(&a, &t, extra, (long double)p->postscale / (averages ? count : 1));
    b.radius += lost * fabsl((long double)p->prescale * p->postscale) / (averages ? count : 1);
    b.radius += shifted * fabsl(p->postscale) * (1 + compounded(&a, count + extra));
    b.is_exact = is_f8(base->dtype) && lost == 0 && shifted == 0 && p->prescale == 1 &&
                 p->postscale == 1 && adds_exactly(&a, &t, grain, averages ? count : 1);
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

/* ---- Conventions ---- */

convention_set coll_conventions(const problem *base, const sample *expected)
{
    const coll_problem *p = as_collective(base);
    const tensor_reduction reduction = p->reduction;
    if (expected->dtype == TENSOR_BOOL)
        return BEARS(BOOL_BYTES);
    if (!reduces(p->op))
        return 0;
    if (is_float(expected->dtype))
        return (reduction == TENSOR_MIN || reduction == TENSOR_MAX ? BEARS(MIN_MAX_NAN) : 0) |
               (p->op == OP_ALLREDUCE_EXACT ? 0 : overflow_convention(expected->dtype));
    return reduction == TENSOR_SUM || reduction == TENSOR_PROD ? BEARS(INTEGER_OVERFLOW) : 0;
}

/* The terms of one element of a result. */
typedef struct column {
    const coll_problem *p;
    int count;
    int64_t index;
} column;

/* C and C++ leave arithmetic on such a bool undefined. */
static bool has_odd_byte(const column *c)
{
    bool is_odd = false;
    for (int r = 0; r < c->count; r++)
        is_odd |= sample_bits(&c->p->base.inputs[r], c->index) > 1;
    return is_odd;
}

static bool is_a_term_beside_nan(const column *c, long double actual)
{
    bool has_nan = false, is_term = false;
    for (int r = 0; r < c->count; r++) {
        const long double x = sample_value(&c->p->base.inputs[r], c->index);
        has_nan |= isnan(x) != 0;
        is_term |= x == actual;
    }
    return has_nan && is_term;
}

/* Whether some order of the terms leaves the type's range. A factor of 0 mends any overflow. */
static bool may_overflow(const column *c)
{
    const tensor_dtype dtype = c->p->base.dtype;
    const long double most = all_bits(dtype) >> is_signed(dtype);
    terms t = {0};
    long double product = 1;
    for (int r = 0; r < c->count; r++) {
        const long double x = sample_value(&c->p->base.inputs[r], c->index);
        add_term(&t, x);
        product = fminl(product * fabsl(x), 2 * most);
    }
    return c->count > 1 &&
           (c->p->reduction == TENSOR_PROD ? product > most
                                           : t.positive > most || t.negative > most + 1);
}

bool coll_leaves_open(const comparison *c, const difference *d)
{
    const coll_problem *p = as_collective(c->p);
    const tensor_dtype dtype = p->base.dtype;
    if (!reduces(p->op))
        return d->expected > 1 && d->actual == 1;
    const column terms_of = {p, ranks_reduced(p, c->rank), first_reduced(p, c->rank) + d->index};
    if (dtype == TENSOR_BOOL)
        return has_odd_byte(&terms_of);
    return is_float(dtype) ? is_a_term_beside_nan(&terms_of, value_of(dtype, d->actual))
                           : may_overflow(&terms_of);
}
