/* Max with indices, and its gradient. Each lane has its own window, unless the windows are long and
 * do not lie side by side. Then the lanes share out the cells of one window. */
#ifndef TENSOR_CPU_ARGMAX_H
#define TENSOR_CPU_ARGMAX_H

#include "ahead.h"
#include "lanes.h"

#include <stddef.h>

/* A longer list of taps would read more streams at once than a processor prefetches. */
enum { MOST_LISTED = 32, LONG_WINDOW = 64, MOST_TOGETHER = 4 };

/* How a vector's elements lie in memory. */
typedef enum spacing { ADJACENT, ALTERNATE, ANYWHERE } spacing;

/* Some consecutive taps of a window. Their cells count from `cell`, and are repeated to fill
 * 8 bytes. The list starts zeroed. */
typedef struct tap_list {
    int count;
    bool resumes; /* The outputs hold the result of the taps before these. */
    int64_t cell, next[TENSOR_MAX_SPATIAL];
    int64_t offsets[MOST_LISTED];
    uint64_t cells[MOST_LISTED];
} tap_list;

/* Lists the next taps, for as long as their cells fit a lane. Returns false if there are none. */
static bool list_taps(tap_list *restrict list, const tensor_cpu_loop *taps, int lane_size)
{
    const int64_t most = lane_size == 2 ? INT16_MAX : INT32_MAX;
    const uint64_t repeat = lane_size == 2 ? 0x1000100010001 : lane_size == 4 ? 0x100000001 : 1;
    int64_t *const at = list->next;
    list->resumes = list->count > 0;
    for (list->count = 0; at[2] < taps[2].count; at[0] = 0) {
        int64_t offset = 0, cell = 0;
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
            offset += at[a] * taps[a].step[TENSOR_CPU_INPUT];
            cell += at[a] * taps[a].step[TENSOR_CPU_CELL];
        }
        list->cell = list->count ? list->cell : cell;
        for (cell -= list->cell; at[0] < taps[0].count; at[0]++) {
            if (list->count == MOST_LISTED || cell > most)
                return true;
            list->offsets[list->count] = offset;
            list->cells[list->count++] = cell * repeat;
            offset += taps[0].step[TENSOR_CPU_INPUT];
            cell += taps[0].step[TENSOR_CPU_CELL];
        }
        at[1] = at[1] + 1 < taps[1].count ? at[1] + 1 : 0;
        at[2] += at[1] == 0;
    }
    return list->count > 0;
}

/* ---- Leaders ---- */

/* The first greatest of some cells. Its order is a signed integer, in which both zeros are equal,
 * as are all NaNs.
 *
 * A `rough` leader, which f32 alone has, takes half the instructions. Its order is the value
 * itself, and it has no signs. It is right unless the cells add up to a NaN, or the value is -0. */
typedef struct leader {
    vec order, cell;
    vec signs; /* A float max is negative only if every cell is. */
} leader;

/* A float's bits are extended as a signed integer's would be. */
INLINE vec extend_bits(vec v, format f)
{
    return extend_to(v, tensor_cpu_size(f.dtype), f.lane_size, !tensor_dtype_is_unsigned(f.dtype));
}

INLINE uint64_t negative_zero(format f)
{
    return UINT64_MAX << (8 * tensor_cpu_size(f.dtype) - 1);
}

INLINE leader leader_of(vec x, vec cell, bool rough, format f)
{
    if (rough || !tensor_dtype_is_float(f.dtype))
        return (leader){x, cell, x};
    const int size = f.lane_size;
    return (leader){blend_greater(x, splat(negative_zero(f) | f.infinity, size),
                                  extreme(x, splat(f.infinity + 1, size), size, false, false),
                                  subtract(splat(negative_zero(f), size), x, size), size),
                    cell, x};
}

INLINE leader join(leader early, leader late, bool rough, format f)
{
    if (rough)
        return (leader){greater_of_f32(late.order, early.order),
                        blend_greater_f32(late.order, early.order, late.cell, early.cell),
                        early.signs};
    return (leader){extreme(late.order, early.order, f.lane_size, true, true),
                    blend_greater(late.order, early.order, late.cell, early.cell, f.lane_size),
                    early.signs & late.signs};
}

INLINE vec value_of(leader best, format f)
{
    if (!tensor_dtype_is_float(f.dtype))
        return best.order;
    const vec size = blend_negative(best.order, subtract((vec){0}, best.order, f.lane_size),
                                    best.order, f.lane_size);
    return size | (best.signs & splat(negative_zero(f), f.lane_size)) |
           greater(best.order, splat(f.infinity, f.lane_size), f.lane_size);
}

/* With ALTERNATE spacing the lanes come out shuffled, and the caller applies in_order(). */
INLINE vec load_cells(const char *from, int64_t step, int count, spacing spaced, format f)
{
    const int size = tensor_cpu_size(f.dtype), bytes = LANES(f) * size;
    if (spaced == ANYWHERE)
        return extend_bits(gather(from, step, count, size, LANES(f)), f);
    if (spaced == ADJACENT)
        return extend_bits(count < LANES(f) ? load_some(from, count, size) : load_low(from, bytes),
                           f);
    /* The second load starts one element early, so that it ends at the last one wanted. */
    const vec low = extend_bits(load_low(from, bytes), f);
    const vec high = extend_bits(load_low(from + bytes - size, bytes), f);
    return unzip(low, (vec)((vu64)high >> (f.lane_size == 2 ? 16 : 32)), f.lane_size, false);
}

/* ---- A window in each lane ---- */

/* Stores `first` plus the cells, but leaves the index of a negative cell as it is. `first` covers
 * one vector of indices, and grows by `advance` for the next. */
INLINE void store_indices(char *to, int64_t step, int count, vec cells, vec first, vec advance,
                          bool resumes, int lane_size)
{
    const int lanes = VECTOR_BYTES / 8, parts = 8 / lane_size;
#pragma GCC unroll 4
    for (int i = 0; i < parts; i++, to += lanes * step, count -= lanes) {
        vec part = lane_size == 2 ? extend(i < 2 ? cells : high_half(cells), 2, true) : cells;
        part = lane_size == 8 ? part : extend(i % 2 ? high_half(part) : part, 4, true);
        if (count <= 0)
            return;
        vec index = add(first, part, 8);
        if (resumes)
            index = blend_negative(part, gather(to, step, count, 8, lanes), index, 8);
        scatter(to, index, step, count, 8, lanes);
        first = add(first, advance, 8);
    }
}

/* Some vectors of windows. Unless the spacing is ANYWHERE, the values and the indices are dense. */
typedef struct batch {
    char *at[TENSOR_CPU_CELL];
    int64_t step[TENSOR_CPU_CELL];  /* From lane to lane. */
    int64_t gap[TENSOR_CPU_ARRAYS]; /* From vector to vector. */
    vec first, advance;             /* As for store_indices(). */
    int count;                      /* Lanes in each vector. */
    int room; /* Lanes that may be stored, since those past the count will be stored again. */
} batch;

INLINE void store_leader(const batch *b, int vector, leader best, vec first, bool resumes,
                         spacing spaced, bool rough, format f)
{
    const int size = tensor_cpu_size(f.dtype);
    const int64_t value_step = b->step[TENSOR_CPU_VALUES], index_step = b->step[TENSOR_CPU_INDICES];
    char *const values = b->at[TENSOR_CPU_VALUES] + vector * b->gap[TENSOR_CPU_VALUES];
    vec value = rough ? best.order : value_of(best, f), cell = best.cell;
    if (spaced == ALTERNATE) {
        value = in_order(value);
        cell = in_order(cell);
    }
    if (__builtin_expect(resumes, false)) {
        const vec before = extend_bits(gather(values, value_step, b->count, size, LANES(f)), f);
        best = join(leader_of(before, ~(vec){0}, false, f), leader_of(value, cell, false, f), false,
                    f);
        value = value_of(best, f);
        cell = best.cell;
    }
    scatter(values, truncate_to(value, f.lane_size, size), value_step, b->room, size, LANES(f));
    store_indices(b->at[TENSOR_CPU_INDICES] + vector * b->gap[TENSOR_CPU_INDICES], index_step,
                  b->room, cell, first, b->advance, resumes, f.lane_size);
}

/* Loads one tap of one of the batch's vectors, and asks for what lies ahead of it. */
INLINE vec load_ahead(const batch *b, const char *tap, int vector, bool apart, spacing spaced,
                      format f)
{
    const char *const from = tap + vector * b->gap[TENSOR_CPU_INPUT];
    const int64_t step = b->step[TENSOR_CPU_INPUT];
    if (spaced == ANYWHERE || apart || vector * LANES(f) * step % TENSOR_CPU_LINE == 0)
        look_ahead((uintptr_t)from, spaced == ANYWHERE ? 1 : LANES(f) * step);
    return load_cells(from, step, b->count, spaced, f);
}

/* Does `together` vectors at once, which shares the cost of going through the list. They are
 * `apart` if they do not follow each other. Stores nothing and returns false if a rough leader may
 * be wrong. */
INLINE bool argmax_batch(const batch *b, const tap_list *restrict list, int together, bool apart,
                         spacing spaced, bool rough, format f)
{
    const int runs = apart ? together : 1, lanes = together / runs * LANES(f);
    const int size = tensor_cpu_size(f.dtype);
    leader best[MOST_TOGETHER];
    vec sum = {0}; /* For rough leaders. */
#pragma GCC unroll 4
    for (int i = 0; i < together; i++) {
        const vec x =
            load_ahead(b, b->at[TENSOR_CPU_INPUT] + list->offsets[0], i, apart, spaced, f);
        best[i] = leader_of(x, (vec){0}, rough, f);
        sum = i ? real_add(sum, x, 4) : x;
    }
    for (int64_t t = 1; t < list->count; t++) {
        const vec cell = splat(list->cells[t], 8);
        vec own = {0};
#pragma GCC unroll 4
        for (int i = 0; i < together; i++) {
            const vec x =
                load_ahead(b, b->at[TENSOR_CPU_INPUT] + list->offsets[t], i, apart, spaced, f);
            best[i] = join(best[i], leader_of(x, cell, rough, f), rough, f);
            own = i ? real_add(own, x, 4) : x;
        }
        sum = real_add(sum, own, 4);
    }
    if (rough) {
        vec least = best->order;
#pragma GCC unroll 4
        for (int i = 1; i < together; i++)
            least = extreme(least, best[i].order, 4, true, false);
        /* As an integer, -0 is the least, and the only negative one that wraps around. */
        if (any_negative_32(real_differs(sum, sum, 4) | (least & ~subtract(least, splat(1, 4), 4))))
            return false;
    }
#pragma GCC unroll 4
    for (int i = 0; i < runs; i++) {
        look_ahead((uintptr_t)b->at[TENSOR_CPU_VALUES] + i * b->gap[TENSOR_CPU_VALUES],
                   lanes * size);
        look_ahead((uintptr_t)b->at[TENSOR_CPU_INDICES] + i * b->gap[TENSOR_CPU_INDICES],
                   lanes * 8);
    }
    const bool resumes = list->resumes;
    vec first = b->first;
#pragma GCC unroll 4
    for (int i = 0; i < together; i++) {
        store_leader(b, i, best[i], first, resumes, spaced, rough, f);
        first = add(first, splat(b->gap[TENSOR_CPU_CELL], 8), 8);
    }
    return true;
}

INLINE void aim_batch(batch *b, const tensor_cpu_windows *job, vec ramp, int64_t turn, int64_t lane)
{
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_CPU_CELL; a++)
        b->at[a] = job->at[a] + turn * job->repeat.step[a] + lane * b->step[a];
    b->first = add(ramp, splat(offset_of(job, TENSOR_CPU_CELL, turn, lane), 8), 8);
}

/* Does the lanes from `lane` up to `end` in batches of `together` vectors, which follow each other
 * or else come from consecutive turns. Returns where it stopped, which is early if a rough leader
 * may be wrong. */
INLINE int64_t argmax_together(const tensor_cpu_windows *restrict job,
                               const tap_list *restrict list, batch *b, vec ramp, int64_t turn,
                               int64_t lane, int64_t end, int together, bool by_turns, format f)
{
    const int64_t width = by_turns ? LANES(f) : together * LANES(f);
#pragma GCC unroll 4
    for (int a = 0; a < TENSOR_CPU_ARRAYS; a++)
        b->gap[a] = by_turns ? job->repeat.step[a]
                             : LANES(f) * (a < TENSOR_CPU_CELL ? b->step[a] : job->lanes.step[a]);
    b->room = b->count = LANES(f);
    for (; lane < end; lane += width) {
        aim_batch(b, job, ramp, turn, lane < end - width ? lane : end - width);
        if (!argmax_batch(b, list, together, by_turns, ADJACENT, f.dtype == TENSOR_F32, f))
            break;
    }
    return lane;
}

/* A turn's lanes go in whole batches while they last. The rest, its tail, go with the tails of the
 * next turns, or else a vector at a time. The last vector overlaps the one before it. */
INLINE void argmax_listed(const tensor_cpu_windows *restrict job, const tap_list *restrict list,
                          spacing spaced, format f)
{
    const int size = tensor_cpu_size(f.dtype);
    const bool rough = f.dtype == TENSOR_F32 && spaced != ANYWHERE;
    const bool may_be_short = spaced == ANYWHERE || (spaced == ADJACENT && HAS_MASKS(size));
    const int64_t lanes = job->lanes.count, *step = job->lanes.step;
    const int together = rough || !tensor_dtype_is_float(f.dtype) ? MOST_TOGETHER : 2;
    const int64_t tail = lanes - lanes % (together * LANES(f));
    const int count = may_be_short && lanes < LANES(f) ? lanes : LANES(f);
    const bool packed = spaced == ADJACENT && !list->resumes &&
                        job->repeat.step[TENSOR_CPU_VALUES] == lanes * size &&
                        job->repeat.step[TENSOR_CPU_INDICES] == lanes * 8;
    batch b; /* Clearing all of it would slow a small job. */
    b.step[TENSOR_CPU_INPUT] = (1 + spaced) * size;
    b.step[TENSOR_CPU_VALUES] = size;
    b.step[TENSOR_CPU_INDICES] = 8;
    memset(b.gap, 0, sizeof b.gap);
    b.advance = splat(step[TENSOR_CPU_CELL] * (uint64_t)(VECTOR_BYTES / 8), 8);
    if (spaced == ANYWHERE)
        memcpy(b.step, step, sizeof b.step);
    vec ramp = splat(job->cell + list->cell, 8);
    for (int i = 1; step[TENSOR_CPU_CELL] && i < VECTOR_BYTES / 8; i++)
        ramp = add(ramp, splat(step[TENSOR_CPU_CELL], 8) & ~first_bytes(i * 8), 8);
    for (int64_t turn = 0, tails_done = 0; turn < job->repeat.count; turn++) {
        int64_t next = 0;
        if (spaced == ADJACENT && lanes >= LANES(f)) {
            next = argmax_together(job, list, &b, ramp, turn, 0, tail, together, false, f);
            if (turn >= tails_done && turn + together <= job->repeat.count &&
                argmax_together(job, list, &b, ramp, turn, tail, lanes, together, true, f) >= lanes)
                tails_done = turn + together;
        }
        if (tail == 0 && turn < tails_done) {
            turn = tails_done - 1;
            continue;
        }
        b.count = count;
        b.room = packed && (job->repeat.count - turn) * lanes >= LANES(f) ? LANES(f) : count;
        for (; next < (turn < tails_done ? tail : lanes); next += LANES(f)) {
            aim_batch(&b, job, ramp, turn, next < lanes - count ? next : lanes - count);
            if (!rough || !argmax_batch(&b, list, 1, false, spaced, true, f))
                argmax_batch(&b, list, 1, false, spaced, false, f);
        }
    }
}

INLINE void argmax_spaced(const tensor_cpu_windows *job, spacing spaced, format f)
{
    tap_list list;
    memset(&list, 0, offsetof(tap_list, offsets));
    while (list_taps(&list, job->taps, f.lane_size))
        argmax_listed(job, &list, spaced, f);
}

/* ---- One window across the lanes ---- */

/* Here a cell is the number of the tap in its vector's first lane. A row's last vector overlaps the
 * one before it. */
INLINE leader find_leaders(const tensor_cpu_loop *taps, const char *from, format f)
{
    const int64_t step = taps[0].step[TENSOR_CPU_INPUT], last = taps[0].count - LANES(f);
    leader best = {sign_bits(f.lane_size), {0}, ~(vec){0}};
    for (int64_t d = 0, tap = 0; d < taps[2].count; d++)
        for (int64_t h = 0; h < taps[1].count; h++, tap += taps[0].count) {
            const char *const row =
                from + d * taps[2].step[TENSOR_CPU_INPUT] + h * taps[1].step[TENSOR_CPU_INPUT];
            for (int64_t next = 0; next < taps[0].count; next += LANES(f)) {
                const int64_t w = next < last ? next : last;
                look_ahead((uintptr_t)row + w * step, 1);
                const vec x = load_cells(row + w * step, step, LANES(f), ANYWHERE, f);
                best = join(best, leader_of(x, splat(tap + w, f.lane_size), false, f), false, f);
            }
        }
    return best;
}

/* Writes the value of the first greatest of the lanes' leaders, and returns its tap. */
INLINE uint32_t settle(char *value, leader best, format f)
{
#define LANE(v, i) (f.lane_size == 4 ? ((vi32)(v))[i] : ((vi64)(v))[i])
    int64_t order = INT64_MIN, signs = -1;
    uint32_t tap = UINT32_MAX;
    for (int i = 0; i < LANES(f); i++) {
        order = LANE(best.order, i) > order ? LANE(best.order, i) : order;
        signs &= LANE(best.signs, i);
    }
    for (int i = 0; i < LANES(f); i++) {
        const uint32_t own = (LANE(best.cell, i) + i) | -(LANE(best.order, i) != order);
        tap = own < tap ? own : tap;
    }
    const vec v = value_of((leader){splat(order, f.lane_size), {0}, splat(signs, f.lane_size)}, f);
    memcpy(value, &v, tensor_cpu_size(f.dtype));
    return tap;
#undef LANE
}

INLINE void argmax_singly(const tensor_cpu_windows *restrict job, format f)
{
    for (int64_t turn = 0; turn < job->repeat.count; turn++)
        for (int64_t lane = 0; lane < job->lanes.count; lane++) {
#define AT(array) (job->at[array] + offset_of(job, array, turn, lane))
            uint32_t tap =
                settle(AT(TENSOR_CPU_VALUES), find_leaders(job->taps, AT(TENSOR_CPU_INPUT), f), f);
            int64_t index = job->cell + offset_of(job, TENSOR_CPU_CELL, turn, lane);
            for (const tensor_cpu_loop *taps = job->taps; tap; tap /= (uint32_t)taps++->count)
                index += tap % (uint32_t)taps->count * taps->step[TENSOR_CPU_CELL];
            memcpy(AT(TENSOR_CPU_INDICES), &index, sizeof index);
#undef AT
        }
}

/* Narrow types that are dense take lanes of 2 bytes. */
INLINE void argmax(const tensor_cpu_windows *job, format f)
{
    const int size = tensor_cpu_size(f.dtype);
    const format dense = {f.dtype, size <= 2 ? 2 : size, f.infinity};
    const int64_t *step = job->lanes.step, taps = tap_count(job);
    const bool writes_densely =
        size < 8 && step[TENSOR_CPU_VALUES] == size && step[TENSOR_CPU_INDICES] == 8;
    const bool fills = job->lanes.count >= LANES(dense), adjacent = step[TENSOR_CPU_INPUT] == size;
    if (writes_densely && adjacent && (fills || HAS_MASKS(size)))
        argmax_spaced(job, ADJACENT, dense);
    else if (writes_densely && step[TENSOR_CPU_INPUT] == 2 * size && fills)
        argmax_spaced(job, ALTERNATE, dense);
    else if (job->taps[0].count >= LANES(f) && taps <= INT32_MAX &&
             (job->lanes.count < LANES(f) || (taps >= LONG_WINDOW && !adjacent)))
        argmax_singly(job, f);
    else
        argmax_spaced(job, ANYWHERE, f);
}

/* ---- The gradient, where windows do not overlap ---- */

/* The low bytes of a vector's worth of indices. */
INLINE vec load_indices(const char *from, format f)
{
    look_ahead((uintptr_t)from, 8 * LANES(f));
    const vec low = evens(load(from), load(from + VECTOR_BYTES), 4);
    if (f.lane_size == 4)
        return low;
    return evens(low, evens(load(from + 2 * VECTOR_BYTES), load(from + 3 * VECTOR_BYTES), 4), 2);
}

/* Writes the gradient to the tap that the index names, and 0 to the others. */
INLINE void spread_vectors(const tap_list *restrict list, char *const *at, int64_t lane, vec first,
                           int together, format f)
{
    vec chosen[2], gradient[2];
#pragma GCC unroll 2
    for (int i = 0; i < together; i++) {
        const int64_t own = lane + i * LANES(f);
        chosen[i] = subtract(load_indices(at[TENSOR_CPU_INDICES] + own * 8, f), first, f.lane_size);
        gradient[i] = load(at[TENSOR_CPU_VALUES] + own * f.lane_size);
    }
    look_ahead((uintptr_t)at[TENSOR_CPU_VALUES] + lane * f.lane_size, together * VECTOR_BYTES);
    char *const cells = at[TENSOR_CPU_INPUT] + lane * f.lane_size;
    for (int64_t t = 0, count = list->count; t < count; t++) {
        char *const to = cells + list->offsets[t];
        const vec cell = splat(list->cells[t], 8);
        look_ahead((uintptr_t)to, together * VECTOR_BYTES);
#pragma GCC unroll 2
        for (int i = 0; i < together; i++)
            store(to + i * VECTOR_BYTES,
                  gradient[i] & (f.lane_size == 2 ? (vec)((vi16)chosen[i] == (vi16)cell)
                                                  : (vec)((vi32)chosen[i] == (vi32)cell)));
    }
}

INLINE void spread(const tensor_cpu_windows *restrict job, format f)
{
    const int64_t lanes = job->lanes.count;
    const tensor_cpu_loop repeat = job->repeat;
    tap_list list;
    memset(&list, 0, offsetof(tap_list, offsets));
    while (list_taps(&list, job->taps, f.lane_size)) {
        char *at[] = {job->at[0], job->at[1], job->at[2]};
        vec first = splat(job->cell + list.cell, f.lane_size);
        for (int64_t turn = 0; turn < repeat.count; turn++) {
            int64_t lane = 0;
            for (; lane + 2 * LANES(f) <= lanes; lane += 2 * LANES(f))
                spread_vectors(&list, at, lane, first, 2, f);
            for (; lane < lanes; lane += LANES(f))
                spread_vectors(&list, at, lane < lanes - LANES(f) ? lane : lanes - LANES(f), first,
                               1, f);
#pragma GCC unroll 3
            for (int a = 0; a < TENSOR_CPU_CELL; a++)
                at[a] += repeat.step[a];
            first = add(first, splat(repeat.step[TENSOR_CPU_CELL], f.lane_size), f.lane_size);
        }
    }
}

#endif
