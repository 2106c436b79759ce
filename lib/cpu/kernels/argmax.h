/* Max with indices, and its gradient. */
#ifndef TENSOR_CPU_ARGMAX_H
#define TENSOR_CPU_ARGMAX_H

#include "ahead.h"
#include "lanes.h"

enum { MOST_LISTED = 256 };

/* How a full vector's elements lie in memory. */
typedef enum spacing { ADJACENT, ALTERNATE, ANYWHERE } spacing;

INLINE int64_t tap_count(const tensor_cpu_windows *job)
{
    return job->taps[0].count * job->taps[1].count * job->taps[2].count;
}

/* Some of a window's taps, in reverse order. */
typedef struct tap_list {
    int count;
    int64_t offsets[MOST_LISTED], cells[MOST_LISTED];
} tap_list;

/* Lists the taps before number `end`, as many as fit. */
static void list_taps(tap_list *list, const tensor_cpu_loop *taps, int64_t end)
{
    const int64_t row = (end - 1) / taps[2].count;
    int64_t at[] = {row / taps[1].count, row % taps[1].count, (end - 1) % taps[2].count};
    list->count = end < MOST_LISTED ? end : MOST_LISTED;
    for (int t = 0; t < list->count; t++) {
        list->offsets[t] = list->cells[t] = 0;
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
            list->offsets[t] += at[a] * taps[a].step[TENSOR_CPU_INPUT];
            list->cells[t] += at[a] * taps[a].step[TENSOR_CPU_CELL];
        }
        for (int a = 2; a >= 0 && at[a]-- == 0; a--)
            at[a] = taps[a].count - 1;
    }
}

/* ---- Order keys: signed integers, in which both zeros are equal, as are all NaNs ---- */

/* A float's bits are extended as a signed integer's would be. */
INLINE vec extend_bits(vec v, format f)
{
    return extend_to(v, tensor_cpu_size(f.dtype), f.lane_size, !tensor_dtype_is_unsigned(f.dtype));
}

INLINE uint64_t negative_zero(format f)
{
    return UINT64_MAX << (8 * tensor_cpu_size(f.dtype) - 1);
}

INLINE vec order_of(vec x, format f)
{
    if (!tensor_dtype_is_float(f.dtype))
        return x;
    const uint64_t infinity = infinity_bits(f.dtype);
    return blend_greater(x, splat(negative_zero(f) | infinity, f.lane_size),
                         extreme(x, splat(infinity + 1, f.lane_size), f.lane_size, false, false),
                         subtract(splat(negative_zero(f), f.lane_size), x, f.lane_size),
                         f.lane_size);
}

typedef struct leader {
    vec order, cell;
    vec signs; /* A float max is negative only if every cell is. */
} leader;

INLINE vec value_of(leader best, format f)
{
    if (!tensor_dtype_is_float(f.dtype))
        return best.order;
    const vec size = blend_negative(best.order, subtract((vec){0}, best.order, f.lane_size),
                                    best.order, f.lane_size);
    return size | (best.signs & splat(negative_zero(f), f.lane_size)) |
           greater(best.order, splat(infinity_bits(f.dtype), f.lane_size), f.lane_size);
}

/* ---- Forward ---- */

/* Cells come last to first, so that the first of equals wins. */
INLINE leader challenge(leader best, vec x, int64_t index, format f)
{
    const vec order = order_of(x, f);
    return (leader){
        extreme(best.order, order, f.lane_size, true, true),
        blend_greater(best.order, order, best.cell, splat(index, f.lane_size), f.lane_size),
        best.signs & x};
}

/* With ALTERNATE spacing the lanes come out shuffled, and the caller applies in_order(). */
INLINE vec load_cells(const char *from, int64_t step, int count, spacing spaced, format f)
{
    const int size = tensor_cpu_size(f.dtype), bytes = LANES(f) * size;
    if (spaced == ANYWHERE)
        return extend_bits(gather(from, step, count, size, LANES(f)), f);
    look_ahead((uintptr_t)from, spaced == ADJACENT ? bytes : 2 * bytes);
    const vec low = extend_bits(load_low(from, bytes), f);
    if (spaced == ADJACENT)
        return low;
    /* The second load starts one element early, so that it ends at the last one wanted. */
    const vec high = extend_bits(load_low(from + bytes - size, bytes), f);
    return unzip(low, (vec)((vu64)high >> (f.lane_size == 2 ? 16 : 32)), f.lane_size, false);
}

/* `list` holds the last taps. Only ANYWHERE takes a window that has more. */
INLINE leader find_leader(const tensor_cpu_windows *job, const tap_list *list, const char *from,
                          int count, spacing spaced, format f)
{
    const int64_t step = job->lanes.step[TENSOR_CPU_INPUT];
    leader best = {sign_bits(f.lane_size), {0}, ~(vec){0}};
    tap_list more;
    for (int64_t left = tap_count(job);; list = &more) {
        for (int t = 0; t < list->count; t++)
            best = challenge(best, load_cells(from + list->offsets[t], step, count, spaced, f),
                             list->cells[t], f);
        if (spaced != ANYWHERE || (left -= list->count) == 0)
            break;
        list_taps(&more, job->taps, left);
    }
    return best;
}

/* Stores a vector of cells of 4 or 8 bytes. */
INLINE void store_indices(char *to, vec cells, int64_t step, int count, int lane_size)
{
    const int wide = VECTOR_BYTES / 8;
    scatter(to, extend_to(cells, lane_size, 8, false), step, count, 8, wide);
    if (lane_size == 4 && count > wide)
        scatter(to + wide * step, extend(high_half(cells), 4, false), step, count - wide, 8, wide);
}

/* A lane of 2 bytes is too narrow for an index into the plane. It counts from its window's first
 * cell, and is widened to 4 bytes before that cell's index is added. Unless the spacing is
 * ANYWHERE, the values and the indices are dense along the lanes. */
INLINE void argmax_spaced(const tensor_cpu_windows *restrict job, const tap_list *restrict list,
                          spacing spaced, format f)
{
    const int size = tensor_cpu_size(f.dtype), wide = f.lane_size == 2 ? 4 : f.lane_size,
              part = VECTOR_BYTES / wide;
    const int count =
        spaced == ANYWHERE && job->lanes.count < LANES(f) ? job->lanes.count : LANES(f);
    const int64_t last = job->lanes.count - count, *step = job->lanes.step;
    const int64_t value_step = spaced == ANYWHERE ? step[TENSOR_CPU_VALUES] : size;
    const int64_t index_step = spaced == ANYWHERE ? step[TENSOR_CPU_INDICES] : 8;
    vec ramp = {0};
    for (int i = 1; step[TENSOR_CPU_CELL] && i < part; i++)
        ramp = add(ramp, splat(step[TENSOR_CPU_CELL], wide) & ~first_bytes(i * wide), wide);
    for (int64_t turn = 0; turn < job->repeat.count; turn++) {
        char *at[TENSOR_CPU_CELL];
#pragma GCC unroll 3
        for (int a = 0; a < TENSOR_CPU_CELL; a++)
            at[a] = job->at[a] + offset_of(job, a, turn, 0);
        for (int64_t next = 0; next < job->lanes.count; next += LANES(f)) {
            const int64_t lane = next < last ? next : last;
            const leader best = find_leader(
                job, list, at[TENSOR_CPU_INPUT] + lane * step[TENSOR_CPU_INPUT], count, spaced, f);
            const vec value = spaced == ALTERNATE ? in_order(value_of(best, f)) : value_of(best, f);
            vec cells = spaced == ALTERNATE ? in_order(best.cell) : best.cell;
            char *const values = at[TENSOR_CPU_VALUES] + lane * value_step;
            char *const indices = at[TENSOR_CPU_INDICES] + lane * index_step;
            look_ahead((uintptr_t)values, 1);
            look_ahead((uintptr_t)indices, 8 * LANES(f));
            scatter(values, truncate_to(value, f.lane_size, size), value_step, count, size,
                    LANES(f));
#pragma GCC unroll 2
            for (int i = 0; i < LANES(f); i += part, cells = high_half(cells)) {
                const vec first =
                    splat(job->cell + offset_of(job, TENSOR_CPU_CELL, turn, lane + i), wide);
                store_indices(
                    indices + i * index_step,
                    add(extend_to(cells, f.lane_size, wide, false), add(ramp, first, wide), wide),
                    index_step, count - i, wide);
            }
        }
    }
}

/* Does the job and returns true if it suits whole vectors of this format. */
INLINE bool argmax_densely(const tensor_cpu_windows *job, const tap_list *list, format f)
{
    const int size = tensor_cpu_size(f.dtype);
    const int64_t *step = job->lanes.step;
    if (job->lanes.count < LANES(f) || tap_count(job) > MOST_LISTED ||
        step[TENSOR_CPU_VALUES] != size || step[TENSOR_CPU_INDICES] != 8)
        return false;
    if (step[TENSOR_CPU_INPUT] == size)
        argmax_spaced(job, list, ADJACENT, f);
    else if (step[TENSOR_CPU_INPUT] == 2 * size)
        argmax_spaced(job, list, ALTERNATE, f);
    else
        return false;
    return true;
}

INLINE void argmax(const tensor_cpu_windows *job, format f)
{
    tap_list list;
    list_taps(&list, job->taps, tap_count(job));
    if (f.lane_size == 4 && tensor_cpu_size(f.dtype) <= 2 && list.cells[0] <= UINT16_MAX &&
        argmax_densely(job, &list, (format){f.dtype, 2}))
        return;
    if (f.lane_size != 4 || !argmax_densely(job, &list, f))
        argmax_spaced(job, &list, ANYWHERE, f);
}

/* ---- Backward ---- */

/* For `count` channels, adds the gradient to the tap that the index names, and 0 to the others. */
INLINE void offer_gradient(const tap_list *list, char *sums, const char *values,
                           const char *indices, vec first, int count, format f)
{
    const int size = tensor_cpu_size(f.dtype), half = LANES(f) / 2;
    const vec gradient = widen_float(gather(values, size, count, size, LANES(f)), f.dtype);
    const vec low = gather(indices, 8, count < half ? count : half, 8, half);
    const vec high = count > half ? gather(indices + 8 * half, 8, count - half, 8, half) : low;
    const vi32 chosen = (vi32)subtract(evens(low, high, 4), first, 4);
    look_ahead((uintptr_t)values, 1);
    look_ahead((uintptr_t)indices, 8 * LANES(f));
    for (int t = 0; t < list->count; t++) {
        char *const cell = sums + list->offsets[t];
        const vec share = gradient & (vec)(chosen == (int32_t)list->cells[t]);
        const vec sum = real_add(gather(cell, 4, count, 4, LANES(f)), share, 4);
        if (count == LANES(f))
            store(cell, sum);
        else
            store_part(cell, sum, 4 * count);
    }
}

INLINE void max_gradient(const tensor_cpu_windows *restrict job, format f)
{
    const int size = tensor_cpu_size(f.dtype), tail = job->lanes.count % LANES(f);
    tensor_cpu_ahead ahead = *job->ahead;
    tap_list list;
    list_taps(&list, job->taps, tap_count(job));
    for (int64_t turn = 0; turn < job->repeat.count; turn++) {
        char *sums = job->at[TENSOR_CPU_INPUT] + offset_of(job, TENSOR_CPU_INPUT, turn, 0);
        const char *values =
            job->at[TENSOR_CPU_VALUES] + offset_of(job, TENSOR_CPU_VALUES, turn, 0);
        const char *indices =
            job->at[TENSOR_CPU_INDICES] + offset_of(job, TENSOR_CPU_INDICES, turn, 0);
        const vec first = splat(job->cell + offset_of(job, TENSOR_CPU_CELL, turn, 0), 4);
        for (int64_t i = job->lanes.count / LANES(f); i > 0; i--) {
            offer_gradient(&list, sums, values, indices, first, LANES(f), f);
            sums += VECTOR_BYTES;
            values += LANES(f) * size;
            indices += LANES(f) * 8;
#pragma GCC unroll 4
            for (int done = 0; done < LANES(f); done += 4, ahead.at += 4 * ahead.step)
                tensor_cpu_prefetch(ahead.at, 2);
        }
        if (tail)
            offer_gradient(&list, sums, values, indices, first, tail, f);
    }
    *job->ahead = ahead;
}

#endif
