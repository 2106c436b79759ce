/* Lp and its gradient, with a lane for each window. Cells are divided by their window's largest
 * magnitude, so the powers lie in [0, 1] and their sum is at least 1, whatever p is. */
#ifndef TENSOR_CPU_LP_H
#define TENSOR_CPU_LP_H

#include "argmax.h"
#include "power.h"

#include <float.h>

/* The windows of one vector. */
typedef struct lp_windows {
    char *at[TENSOR_CPU_CELL];
    int count;
    vec largest, sum;
} lp_windows;

typedef enum lp_stage { FIND_LARGEST, ADD_POWERS, SHARE_OUT } lp_stage;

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

/* Adds factor * sign(x) * (abs(x) / largest) ^ (p - 1) to the cells where x is not 0. */
INLINE void share_out(const tensor_cpu_windows *job, const lp_windows *v, char *cell, vec x,
                      vec factor, format f)
{
    const int size = f.lane_size;
    const int64_t step = job->lanes.step[TENSOR_CPU_SUMS];
    const vec part = relative_power(x, v->largest, job->p - 1, size) | real_differs(x, x, size);
    const vec faint = is_faint(x, v->largest, part, factor, size);
    vec share = real_multiply(factor, part, size);
    if (job->p < INFINITY && any_bit(faint))
        share = mend_faint(share, faint, x, v->largest, factor, job->p - 1, size);
    share = plain_nans(share ^ (x & sign_bits(size)), size) & real_differs(x, (vec){0}, size);
    if (job->p == INFINITY) /* As with max, the other cells get nothing, even of a NaN. */
        share &= real_differs(part, (vec){0}, size);
    vec sum = gather(cell, step, v->count, size, LANES(f));
    if (job->carry_gap) {
        vec carry = gather(cell + job->carry_gap, step, v->count, size, LANES(f));
        sum = add_carried(sum, &carry, share, size);
        scatter(cell + job->carry_gap, carry, step, v->count, size, LANES(f));
    } else {
        sum = real_add(sum, share, size);
    }
    scatter(cell, sum, step, v->count, size, LANES(f));
}

/* Goes through the windows once. */
INLINE void sweep(const tensor_cpu_windows *job, lp_windows *v, lp_stage stage, vec factor,
                  format f)
{
    const tensor_cpu_loop *taps = job->taps;
    const bool carries = tensor_cpu_needs_carry(tap_count(job));
    vec carry = {0};
    for (int64_t d = 0; d < taps[0].count; d++)
        for (int64_t h = 0; h < taps[1].count; h++)
            for (int64_t w = 0; w < taps[2].count; w++) {
#define TAP(array)                                                                                 \
    (v->at[array] + d * taps[0].step[array] + h * taps[1].step[array] + w * taps[2].step[array])
                const vec x = load_reals(TAP(TENSOR_CPU_INPUT), job->lanes.step[TENSOR_CPU_INPUT],
                                         v->count, f);
                if (stage == FIND_LARGEST) { /* As integers, NaNs are above infinity. */
                    v->largest =
                        extreme(v->largest, x & ~sign_bits(f.lane_size), f.lane_size, true, true);
                } else if (stage == ADD_POWERS) {
                    const vec term = relative_power(x, v->largest, job->p, f.lane_size);
                    v->sum = carries ? add_carried(v->sum, &carry, term, f.lane_size)
                                     : real_add(v->sum, term, f.lane_size);
                } else {
                    share_out(job, v, TAP(TENSOR_CPU_SUMS), x, factor, f);
                }
#undef TAP
            }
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
    const int64_t step = job->lanes.step[TENSOR_CPU_VALUES];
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

/* With y = largest * sum ^ (1 / p), the part of (abs(x) / y) ^ (p - 1) that a window's cells have
 * in common is 1 / sum ^ (1 - 1 / p). */
INLINE void pass_back(const tensor_cpu_windows *job, lp_windows *v, format f)
{
    const vec gradient =
        load_reals(v->at[TENSOR_CPU_VALUES], job->lanes.step[TENSOR_CPU_VALUES], v->count, f);
    sweep(job, v, FIND_LARGEST, (vec){0}, f);
    add_powers(job, v, f);
    sweep(job, v, SHARE_OUT,
          real_divide(gradient, power(v->sum, 1 - 1 / job->p, f.lane_size), f.lane_size), f);
}

INLINE void lp_vectors(const tensor_cpu_windows *given, bool backward, format f)
{
    const tensor_cpu_windows job = *given;
    for (int64_t turn = 0; turn < job.repeat.count; turn++)
        for (int64_t lane = 0; lane < job.lanes.count; lane += LANES(f)) {
            const int64_t left = job.lanes.count - lane;
            lp_windows v = {.count = left < LANES(f) ? left : LANES(f)};
            for (int a = 0; a < TENSOR_CPU_CELL; a++)
                v.at[a] = job.at[a] + offset_of(&job, a, turn, lane);
            if (backward)
                pass_back(&job, &v, f);
            else
                write_norms(&job, &v, f);
        }
}

INLINE void lp(const tensor_cpu_windows *job, format f)
{
    lp_vectors(job, false, f);
}

INLINE void lp_gradient(const tensor_cpu_windows *job, format f)
{
    lp_vectors(job, true, f);
}

#endif
