/* Lp and its gradient, with a lane for each window. Cells are divided by their window's largest
 * magnitude, so the powers lie in [0, 1] and their sum is at least 1, whatever p is. The gradient
 * first tries without that, since it can then use powers that were worked out once for each cell.
 */
#ifndef TENSOR_CPU_LP_H
#define TENSOR_CPU_LP_H

#include "lanes.h"
#include "power.h"

#include <float.h>

/* The windows of one vector. */
typedef struct lp_windows {
    char *at[TENSOR_CPU_CELL];
    int64_t step[TENSOR_CPU_CELL]; /* From lane to lane. */
    int count;
    vec largest, sum;
    vec least; /* The bits of the least nonzero magnitude, minus 1. */
} lp_windows;

typedef enum lp_stage {
    FIND_LARGEST,
    ADD_POWERS,
    SHARE_OUT,
    ADD_UNSCALED,
    SHARE_UNSCALED
} lp_stage;

INLINE vec load_reals(const char *from, int64_t step, int count, format f)
{
    return widen_float(gather(from, step, count, tensor_cpu_size(f.dtype), LANES(f)), f.dtype);
}

INLINE vec is_finite(vec v, int size)
{
    return greater(real_splat(INFINITY, size), v & ~sign_bits(size), size);
}

/* Any NaN becomes one that every narrower type can hold. */
INLINE vec plain_nans(vec v, int size)
{
    return pick(real_differs(v, v, size), real_splat(NAN, size), v);
}

/* One step of a compensated sum, by Knuth's two-sum. See tensor_cpu_needs_carry(). */
INLINE vec add_carried(vec sum, vec *carry, vec term, int size)
{
    const vec sign = sign_bits(size);
    const vec rough = real_add(sum, term, size), taken = real_add(rough, sum ^ sign, size);
    const vec kept = real_add(rough, taken ^ sign, size);
    const vec error =
        real_add(real_add(sum, kept ^ sign, size), real_add(term, taken ^ sign, size), size);
    const vec rest = real_add(error, *carry, size), total = real_add(rough, rest, size);
    const vec finite = is_finite(total, size);
    *carry = real_add(rest, real_add(rough, total ^ sign, size), size) & finite;
    return pick(finite, total, rough);
}

/* (abs(x) / largest) ^ exponent */
INLINE vec relative_power(vec x, vec largest, double exponent, int size)
{
    if (exponent < INFINITY)
        return power(real_divide(x, largest, size), exponent, size);
    return (real_splat(1, size) & ~real_differs(x & ~sign_bits(size), largest, size)) |
           real_differs(largest, largest, size);
}

/* factor * (abs(x) / largest) ^ exponent in the `faint` lanes, worked out in a wider type. */
static vec mend_faint(vec share, vec faint, vec x, vec largest, vec factor, double exponent,
                      int size)
{
    vf32 narrow = (vf32)share;
    vf64 wide = (vf64)share;
    for (int i = 0; i < VECTOR_BYTES / size; i++)
        if (size == 4 && ((vi32)faint)[i])
            narrow[i] = (float)(((vf32)factor)[i] *
                                pow(fabs((double)((vf32)x)[i] / ((vf32)largest)[i]), exponent));
        else if (size == 8 && ((vi64)faint)[i])
            wide[i] =
                (double)(((vf64)factor)[i] *
                         powl(fabsl((long double)((vf64)x)[i] / ((vf64)largest)[i]), exponent));
    return size == 4 ? (vec)narrow : (vec)wide;
}

/* Marks the cells whose share may be a normal number although an intermediate value underflows. An
 * exponent below 1 can bring back a tiny quotient, and a large factor can bring back a tiny
 * power. */
INLINE vec is_faint(vec x, vec largest, vec part, vec factor, int size)
{
    const vec magnitude = ~sign_bits(size), least = real_splat(size == 4 ? FLT_MIN : DBL_MIN, size);
    const vec magnifies = greater(factor & magnitude, real_splat(1, size), size);
    return real_differs(x, (vec){0}, size) &
           (greater(least, real_divide(x, largest, size) & magnitude, size) |
            (greater(least, part & magnitude, size) & magnifies));
}

/* factor * (abs(x) / largest) ^ (p - 1) */
INLINE vec scaled_share(double p, vec x, vec largest, vec factor, int size)
{
    const vec part = relative_power(x, largest, p - 1, size) | real_differs(x, x, size);
    const vec faint = is_faint(x, largest, part, factor, size);
    vec share = real_multiply(factor, part, size);
    if (p == INFINITY) /* As with max, the other cells get nothing, even of a NaN. */
        share &= real_differs(part, (vec){0}, size);
    else if (any_bit(faint))
        share = mend_faint(share, faint, x, largest, factor, p - 1, size);
    return plain_nans(share, size);
}

/* Adds sign(x) * share to the sums. */
INLINE void add_share(const tensor_cpu_windows *job, const lp_windows *v, char *cell, vec x,
                      vec share, format f)
{
    const int size = f.lane_size, count = v->count;
    const int64_t step = v->step[TENSOR_CPU_SUMS];
    share = (share ^ (x & sign_bits(size))) & real_differs(x, (vec){0}, size);
    vec sum = gather(cell, step, count, size, LANES(f));
    if (__builtin_expect(job->carry_gap, 0)) {
        vec carry = gather(cell + job->carry_gap, step, count, size, LANES(f));
        sum = add_carried(sum, &carry, share, size);
        scatter(cell + job->carry_gap, carry, step, count, size, LANES(f));
    } else {
        sum = real_add(sum, share, size);
    }
    scatter(cell, sum, step, count, size, LANES(f));
}

/* Goes through the windows once. Powers add up in short chains, which join a compensated sum. */
INLINE void sweep(const tensor_cpu_windows *job, lp_windows *v, lp_stage stage, vec factor,
                  format f)
{
    const tensor_cpu_loop *taps = job->taps;
    const int size = f.lane_size;
    const int64_t step = v->step[TENSOR_CPU_INPUT];
    const bool adds = stage == ADD_POWERS || stage == ADD_UNSCALED;
    vec total = {0}, carry = {0}, chain = {0};
    int terms = 0;
    for (int64_t d = 0; d < taps[2].count; d++) {
        const char *row = v->at[TENSOR_CPU_INPUT] + d * taps[2].step[TENSOR_CPU_INPUT];
        char *sums = v->at[TENSOR_CPU_SUMS] + d * taps[2].step[TENSOR_CPU_SUMS];
        for (int64_t h = 0; h < taps[1].count; h++)
            for (int64_t w = 0; w < taps[0].count; w++) {
#define TAP(start, array) ((start) + h * taps[1].step[array] + w * taps[0].step[array])
                const vec x = load_reals(TAP(row, TENSOR_CPU_INPUT), step, v->count, f);
                const vec magnitude = x & ~sign_bits(size);
                vec part = magnitude;
                if (stage >= ADD_UNSCALED && job->power_gap)
                    part =
                        load_reals(TAP(row, TENSOR_CPU_INPUT) + job->power_gap, step, v->count, f);
                if (stage == FIND_LARGEST) { /* As integers, NaNs are above infinity. */
                    v->largest = extreme(v->largest, magnitude, size, true, true);
                } else if (stage == ADD_POWERS) {
                    chain = real_add(chain, relative_power(x, v->largest, job->p, size), size);
                } else if (stage == ADD_UNSCALED) {
                    chain = real_add(chain, real_multiply(magnitude, part, size), size);
                    v->least = extreme(v->least, subtract(magnitude, splat(1, size), size), size,
                                       false, false);
                } else {
                    add_share(job, v, TAP(sums, TENSOR_CPU_SUMS), x,
                              stage == SHARE_OUT ? scaled_share(job->p, x, v->largest, factor, size)
                                                 : real_multiply(factor, part, size),
                              f);
                }
                if (adds && __builtin_expect(++terms == TENSOR_CPU_LONGEST_CHAIN, 0)) {
                    total = add_carried(total, &carry, chain, size);
                    chain = (vec){0};
                    terms = 0;
                }
#undef TAP
            }
    }
    if (adds)
        v->sum = real_add(total, chain, size);
}

/* Where the largest magnitude is 0, infinite or NaN, it is itself the norm, so the sum is set to
 * 1. */
INLINE void add_powers(const tensor_cpu_windows *job, lp_windows *v, format f)
{
    sweep(job, v, ADD_POWERS, (vec){0}, f);
    v->sum = pick(real_differs(v->sum, v->sum, f.lane_size), real_splat(1, f.lane_size), v->sum);
}

/* Writes the norms, except where the output holds a finite one of at least `job->trusted`. */
INLINE void write_norms(const tensor_cpu_windows *job, lp_windows *v, format f)
{
    const int64_t step = v->step[TENSOR_CPU_VALUES];
    vec norm = {0}, keeps = {0};
    if (job->trusted < INFINITY) {
        norm = load_reals(v->at[TENSOR_CPU_VALUES], step, v->count, f);
        keeps = is_finite(norm, f.lane_size) &
                ~greater(real_splat(job->trusted, f.lane_size), norm, f.lane_size);
        if (!any_bit(~keeps & first_bytes(v->count * f.lane_size)))
            return;
    }
    sweep(job, v, FIND_LARGEST, (vec){0}, f);
    vec scaled = v->largest;
    if (job->p < INFINITY) {
        add_powers(job, v, f);
        scaled = real_multiply(scaled, power(v->sum, 1 / job->p, f.lane_size), f.lane_size);
    }
    scatter(v->at[TENSOR_CPU_VALUES],
            narrow_float(pick(keeps, norm, plain_nans(scaled, f.lane_size)), f.dtype), step,
            v->count, tensor_cpu_size(f.dtype), LANES(f));
}

/* A cell gets abs(x) ^ (p - 1) times a factor, g / sum ^ root. Adds nothing and returns
 * false if a power or a factor is beyond the range of normal numbers. */
INLINE bool pass_back_unscaled(const tensor_cpu_windows *job, lp_windows *v, double root, format f)
{
    const int size = f.lane_size;
    const vec gradient =
        load_reals(v->at[TENSOR_CPU_VALUES], v->step[TENSOR_CPU_VALUES], v->count, f);
    const vec least = v->least = subtract(real_splat(job->trusted, size), splat(1, size), size);
    sweep(job, v, ADD_UNSCALED, (vec){0}, f);
    const vec sum = pick(real_differs(v->sum, (vec){0}, size), v->sum, real_splat(1, size));
    const vec factor = real_divide(gradient, power(sum, root, size), size);
    const vec faint =
        greater(real_splat(size == 4 ? FLT_MIN : DBL_MIN, size), factor & ~sign_bits(size), size) &
        real_differs(gradient, (vec){0}, size);
    if (any_bit(((v->least ^ least) | faint | ~(is_finite(sum, size) & is_finite(factor, size))) &
                first_bytes(v->count * size)))
        return false;
    sweep(job, v, SHARE_UNSCALED, factor, f);
    return true;
}

/* With y = largest * sum ^ (1 / p), the part of (abs(x) / y) ^ (p - 1) that a window's cells have
 * in common is 1 / sum ^ root. */
INLINE void pass_back(const tensor_cpu_windows *job, lp_windows *v, double root, format f)
{
    const vec gradient =
        load_reals(v->at[TENSOR_CPU_VALUES], v->step[TENSOR_CPU_VALUES], v->count, f);
    sweep(job, v, FIND_LARGEST, (vec){0}, f);
    add_powers(job, v, f);
    sweep(job, v, SHARE_OUT, real_divide(gradient, power(v->sum, root, f.lane_size), f.lane_size),
          f);
}

/* The windows of the vector that starts at `lane`. If they are `dense`, they fill it too. */
INLINE lp_windows windows_at(const tensor_cpu_windows *job, int64_t turn, int64_t lane, bool dense,
                             format f)
{
    const int64_t left = job->lanes.count - lane;
    lp_windows v = {.count = left < LANES(f) && !dense ? left : LANES(f)};
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_CPU_CELL; a++) {
        v.at[a] = job->at[a] + offset_of(job, a, turn, lane);
        v.step[a] = dense ? f.lane_size : job->lanes.step[a];
    }
    return v;
}

INLINE void lp(const tensor_cpu_windows *given, format f)
{
    const tensor_cpu_windows job = *given;
    for (int64_t turn = 0; turn < job.repeat.count; turn++)
        for (int64_t lane = 0; lane < job.lanes.count; lane += LANES(f)) {
            lp_windows v = windows_at(&job, turn, lane, false, f);
            write_norms(&job, &v, f);
        }
}

INLINE void lp_gradient(const tensor_cpu_windows *restrict job, format f)
{
    const double root = 1 - 1 / job->p;
    const bool may_be_unscaled = job->trusted < INFINITY;
    bool dense = may_be_unscaled;
    for (int a = 0; a < TENSOR_CPU_CELL; a++)
        dense &= job->lanes.step[a] == f.lane_size;
    for (int64_t turn = 0; turn < job->repeat.count; turn++)
        for (int64_t lane = 0; lane < job->lanes.count; lane += LANES(f)) {
            const bool fills = dense && lane + LANES(f) <= job->lanes.count;
            lp_windows whole = windows_at(job, turn, lane, true, f);
            if (fills && pass_back_unscaled(job, &whole, root, f))
                continue;
            lp_windows v = windows_at(job, turn, lane, false, f);
            if (fills || !may_be_unscaled || !pass_back_unscaled(job, &v, root, f))
                pass_back(job, &v, root, f);
        }
}

#endif
