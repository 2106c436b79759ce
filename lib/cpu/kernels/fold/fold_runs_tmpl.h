/* A template, for the constant kind `k`: folds taps into runs of adjacent elements. A run that is
 * not a whole number of vectors ends with one that overlaps the one before. */
#define no_taps OWN(no_taps)
#define add_tap OWN(add_tap)
#define add_partial OWN(add_partial)
#define readable OWN(readable)
#define first_run OWN(first_run)
#define start_turn OWN(start_turn)
#define next_run OWN(next_run)
#define result OWN(result)
#define store_result OWN(store_result)
#define store_last OWN(store_last)
#define take_block OWN(take_block)
#define take_groups OWN(take_groups)
#define take_halves OWN(take_halves)
#define fold_many OWN(fold_many)
#define take_listed OWN(take_listed)
#define fold_listed OWN(fold_listed)
#define fold_1 OWN(fold_1)
#define fold_2 OWN(fold_2)
#define fold_3 OWN(fold_3)
#define fold_4 OWN(fold_4)
#define fold_9 OWN(fold_9)
#define fold_four OWN(fold_four)
#define fold_some OWN(fold_some)
#define take_gated OWN(take_gated)
#define gated_with OWN(gated_with)
#define fold_gated OWN(fold_gated)
#define fold_runs OWN(fold_runs)

/* The arithmetic for this kind alone. The loops below would otherwise each inline every kind's. */
INLINE state no_taps(void)
{
    return empty_state(k);
}

INLINE state add_tap(const state *s, const char *from)
{
    return take_tap(s, from, k);
}

INLINE state add_partial(state s, vec v)
{
    return take(s, v, k);
}

/* A tap of a short run may be too near the end of its memory for a whole vector to be read. */
INLINE const char *readable(const tensor_cpu_fold *job, const char *from, char *copy)
{
    if (job->length >= LANES(k) || (uintptr_t)from + LANES(k) * FROM_SIZE(k) <= job->readable_end)
        return from;
    return copy_short(copy, from, job->length * FROM_SIZE(k));
}

INLINE run first_run(const tensor_cpu_fold *job)
{
    run r = {.ahead = job->ahead, .weight.addend = splat(job->addend, k.partial)};
#pragma GCC unroll 4
    for (int i = 0; i < weight_words(k); i++)
        r.weight.word[i] = splat(job->weight.word[i], k.partial);
    r.weight.rescale = job->rescale;
    r.weight.shifts = job->shifts;
    return r;
}

/* Moves to the first run of a turn of the outer loop. */
INLINE void start_turn(run *r, const tensor_cpu_fold *job, int64_t turn)
{
    r->from = job->from + turn * job->outer.step[TENSOR_CPU_FROM];
    r->to = job->to + turn * job->outer.step[TENSOR_CPU_TO];
    if (TAKES_TABLE(k) && job->weights)
        r->weights = job->weights + turn * job->outer.step[TENSOR_CPU_WEIGHTS];
}

INLINE void next_run(run *r, const tensor_cpu_fold *job)
{
    r->from += job->inner.step[TENSOR_CPU_FROM];
    r->to += job->inner.step[TENSOR_CPU_TO];
    if (TAKES_TABLE(k) && r->weights)
        r->weights += job->inner.step[TENSOR_CPU_WEIGHTS];
}

INLINE vec result(const tensor_cpu_fold *job, const run *r, state s, int64_t at)
{
    weight w = r->weight;
    if (TAKES_TABLE(k) && r->weights) {
#pragma GCC unroll 4
        for (int i = 0; i < weight_words(k); i++)
            if (k.partial != 2 || i != TENSOR_CPU_SHIFT || w.shifts)
                w.word[i] = load(r->weights + at * k.partial + i * job->weights_gap);
    }
    return finish(s, &w, k);
}

INLINE void store_result(const tensor_cpu_fold *job, const run *r, state s, int64_t at)
{
    store_low(r->to + at * TO_SIZE(k), result(job, r, s, at), LANES(k) * TO_SIZE(k));
}

/* The same for a vector that may be all of a short run. */
INLINE void store_last(const tensor_cpu_fold *job, const run *r, state s, int64_t at)
{
    const vec v = result(job, r, s, at);
    if (job->length >= LANES(k))
        store_low(r->to + at * TO_SIZE(k), v, LANES(k) * TO_SIZE(k));
    else
        store_part(r->to, v, job->length * TO_SIZE(k));
}

/* ---- Any number of taps ---- */

/* Adds the taps to the states of `before` + 1 vectors, at most the constant `widest`. The last
 * vector starts `last` elements after `slab`. */
INLINE void take_block(const tensor_cpu_fold *job, const char *slab, const tensor_cpu_taps *taps,
                       int widest, int before, int64_t last, bool may_be_short, bool starts,
                       vec *states)
{
    const int bytes = LANES(k) * FROM_SIZE(k);
    char copy[2 * VECTOR_BYTES];
    state s[2 * BLOCK];
#pragma GCC unroll 8
    for (int v = 0; v < widest; v++)
        s[v] = starts || v > before ? no_taps()
                                    : load_state(states + (v ? v - 1 : before) * MEMBERS(k), k);
    const int64_t step = taps[2].step;
    /* Far taps are streams that share a set of the cache, which holds little of each. */
    const int64_t further = step >= LOOK_AHEAD ? -LOOK_AHEAD * 3 / 4 : LOOK_AHEAD;
    for (int64_t d = taps[0].count; d > 0; d--, slab += taps[0].step) {
        const char *row = slab;
        for (int64_t h = taps[1].count; h > 0; h--, row += taps[1].step) {
            const char *tap = row;
            for (int64_t w = taps[2].count; w > 0; w--, tap += step) {
#pragma GCC unroll 8
                for (int v = 1; v < widest; v++)
                    if (v <= before)
                        s[v] = add_tap(&s[v], tap + (v - 1) * bytes);
                const char *const end = tap + last * FROM_SIZE(k);
                s[0] = add_tap(&s[0], may_be_short ? readable(job, end, copy) : end);
                if (k.reads_data)
                    look_ahead((uintptr_t)tap + further, widest * bytes);
            }
        }
    }
#pragma GCC unroll 8
    for (int v = 0; v < widest; v++)
        if (v <= before)
            store_state(states + (v ? v - 1 : before) * MEMBERS(k), s[v], k);
}

/* Adds the taps to the states of `length` elements. A group of taps goes along all of them before
 * the next starts, so that memory is read nearly in order. */
SEPARATE void take_groups(const tensor_cpu_fold *restrict job, const char *from,
                          const tensor_cpu_taps *restrict taps, int64_t length, bool starts,
                          vec *restrict states)
{
    const int64_t block = BLOCK * LANES(k), count = taps_in(taps);
    if (length > WIDEST(k) * LANES(k) && count > GROUP_TAPS &&
        count > GROUP_BYTES / (length * FROM_SIZE(k))) {
        tap_box parts[2];
        halve_taps(parts, from, taps);
        take_groups(job, parts[0].from, parts[0].taps, length, starts, states);
        take_groups(job, parts[1].from, parts[1].taps, length, false, states);
        return;
    }
    for (; length == block || length > WIDEST(k) * LANES(k);
         length -= block, from += block * FROM_SIZE(k)) {
        take_block(job, from, taps, BLOCK, BLOCK - 1, block - LANES(k), false, starts, states);
        states += BLOCK * MEMBERS(k);
    }
    const int before = (length - 1) / LANES(k);
    if (job->length < LANES(k))
        take_block(job, from, taps, BLOCK, 0, 0, true, starts, states);
    else if (WIDEST(k) > BLOCK && length > block)
        take_block(job, from, taps, WIDEST(k), before, length - LANES(k), false, starts, states);
    else if (length)
        take_block(job, from, taps, BLOCK, before, length - LANES(k), false, starts, states);
}

/* Sets the states, adding in pairs where one chain of additions would be too long. */
SEPARATE void take_halves(const tensor_cpu_fold *restrict job, const char *from,
                          const tensor_cpu_taps *restrict taps, int64_t length,
                          vec *restrict states)
{
    if (!IS_LONG(k, taps_in(taps))) {
        take_groups(job, from, taps, length, true, states);
        return;
    }
    tap_box parts[2];
    vec second[STATE_VECTORS];
    halve_taps(parts, from, taps);
    take_halves(job, parts[0].from, parts[0].taps, length, states);
    take_halves(job, parts[1].from, parts[1].taps, length, second);
    for (int64_t v = 0; v < (length + LANES(k) - 1) / LANES(k) * MEMBERS(k); v++)
        states[v] = merge(states[v], second[v], k);
}

SEPARATE void fold_many(const tensor_cpu_fold *restrict job)
{
    const int64_t most = STATE_VECTORS / MEMBERS(k) / BLOCK * BLOCK * LANES(k);
    const int64_t last = job->length > LANES(k) ? job->length - LANES(k) : 0;
    vec states[STATE_VECTORS];
    run r = first_run(job);
    for (int64_t turn = 0; turn < job->outer.count; turn++) {
        start_turn(&r, job, turn);
        for (int64_t i = job->inner.count; i > 0; i--, next_run(&r, job))
            for (int64_t at = 0; at < job->length;) {
                const int64_t end = job->length - at < most ? job->length : at + most;
                take_halves(job, r.from + at * FROM_SIZE(k), job->taps, end - at, states);
                for (const vec *s = states; at < end; at += LANES(k), s += MEMBERS(k)) {
                    store_last(job, &r, load_state(s, k), at < last ? at : last);
                    fetch_ahead(&r, job, FETCHES(k));
                }
            }
    }
}

/* ---- A few taps, unrolled ---- */

INLINE state take_listed(const char *from, const int64_t *offsets, int taps)
{
    state s = add_tap(NULL, from);
#pragma GCC unroll 9
    for (int t = 1; t < taps; t++)
        s = add_tap(&s, from + offsets[t]);
    return s;
}

INLINE void fold_listed(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets,
                        int taps)
{
    run r = first_run(job);
    const int64_t last = job->length > LANES(k) ? job->length - LANES(k) : 0;
    for (int64_t turn = 0; turn < job->outer.count; turn++) {
        start_turn(&r, job, turn);
        for (int64_t i = job->inner.count; i > 0; i--, next_run(&r, job)) {
            for (int64_t at = 0; at < last; at += LANES(k)) {
                store_result(job, &r, take_listed(r.from + at * FROM_SIZE(k), offsets, taps), at);
                fetch_ahead(&r, job, FETCHES(k));
            }
            store_last(job, &r, take_listed(r.from + last * FROM_SIZE(k), offsets, taps), last);
            fetch_ahead(&r, job, FETCHES(k));
        }
    }
}

SEPARATE void fold_1(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets)
{
    fold_listed(job, offsets, 1);
}

SEPARATE void fold_2(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets)
{
    fold_listed(job, offsets, 2);
}

SEPARATE void fold_3(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets)
{
    fold_listed(job, offsets, 3);
}

SEPARATE void fold_4(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets)
{
    fold_listed(job, offsets, 4);
}

SEPARATE void fold_9(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets)
{
    fold_listed(job, offsets, 9);
}

INLINE void fold_four(const tensor_cpu_fold *job, run *r, const int64_t *offsets, int taps,
                      int64_t at)
{
    const int64_t bytes = LANES(k) * FROM_SIZE(k);
    const char *const from = r->from + at * FROM_SIZE(k);
    state s[BLOCK];
#pragma GCC unroll 4
    for (int v = 0; v < BLOCK; v++)
        s[v] = add_tap(NULL, from + v * bytes);
    for (int t = 1; t < taps; t++) {
#pragma GCC unroll 4
        for (int v = 0; v < BLOCK; v++)
            s[v] = add_tap(&s[v], from + offsets[t] + v * bytes);
    }
#pragma GCC unroll 4
    for (int v = 0; v < BLOCK; v++) {
        store_result(job, r, s[v], at + v * LANES(k));
        fetch_ahead(r, job, FETCHES(k));
    }
}

/* Any listed taps: a block of vectors at a time while they last, and then one. */
SEPARATE void fold_some(const tensor_cpu_fold *restrict job, const int64_t *restrict offsets,
                        int taps)
{
    run r = first_run(job);
    const int64_t last = job->length > LANES(k) ? job->length - LANES(k) : 0;
    for (int64_t turn = 0; turn < job->outer.count; turn++) {
        start_turn(&r, job, turn);
        for (int64_t i = job->inner.count; i > 0; i--, next_run(&r, job)) {
            int64_t next = 0;
            for (; OWN(unrolls) > LISTS && next + BLOCK * LANES(k) <= job->length;
                 next += BLOCK * LANES(k))
                fold_four(job, &r, offsets, taps, next);
            for (; next < job->length; next += LANES(k)) {
                const int64_t at = next < last ? next : last;
                const char *const from = r.from + at * FROM_SIZE(k);
                state s = add_tap(NULL, from);
#pragma GCC unroll 2
                for (int t = 1; t < taps; t++)
                    s = add_tap(&s, from + offsets[t]);
                store_last(job, &r, s, at);
                fetch_ahead(&r, job, FETCHES(k));
            }
        }
    }
}

static inline void fold_runs(const tensor_cpu_fold *job)
{
    int64_t offsets[MOST_LISTED];
    const int taps = OWN(unrolls) != 0 ? list_taps(job, offsets, LANES(k), FROM_SIZE(k)) : 0;
    if (OWN(unrolls) >= UNROLLS_EVEN && taps == 1)
        fold_1(job, offsets);
    else if (OWN(unrolls) >= UNROLLS_EVEN && taps == 2)
        fold_2(job, offsets);
    else if (UNROLLS_THREE(OWN(unrolls), k) && taps == 3)
        fold_3(job, offsets);
    else if (OWN(unrolls) >= UNROLLS_EVEN && taps == 4)
        fold_4(job, offsets);
    else if (OWN(unrolls) == UNROLLS_ALL && taps == 9)
        fold_9(job, offsets);
    else if (taps)
        fold_some(job, offsets, taps);
    else
        fold_many(job);
}

/* ---- Sliding over rows laid end to end ---- */

/* A gate masks out the taps that fall in a neighbouring row. */
INLINE state take_gated(const tensor_cpu_fold *job, const run *r, int64_t at, int taps)
{
    const char *const from = r->from + at * k.partial, *const gates = job->gates + at * k.partial;
    state s = no_taps();
#pragma GCC unroll 3
    for (int t = 0; t < taps; t++) {
        vec v = load(from + t * job->taps[2].step);
        if (2 * t + 1 != taps) {
            const vec gate = load(gates + t * job->weights_gap);
            v = k.is_max ? extreme(v, gate, k.partial, HAS_SIGN(k), false) : v & gate;
        }
        s = t ? add_partial(s, v) : first_state(v);
    }
    return s;
}

INLINE void gated_with(const tensor_cpu_fold *restrict job, int taps)
{
    run r = first_run(job);
    const int64_t last = job->length > LANES(k) ? job->length - LANES(k) : 0;
    for (int64_t turn = 0; turn < job->outer.count; turn++) {
        start_turn(&r, job, turn);
        for (int64_t i = job->inner.count; i > 0; i--, next_run(&r, job))
            for (int64_t next = 0; next < job->length; next += LANES(k)) {
                const int64_t at = next < last ? next : last;
                store_last(job, &r, take_gated(job, &r, at, taps), at);
                fetch_ahead(&r, job, 1);
            }
    }
}

static inline void fold_gated(const tensor_cpu_fold *job)
{
    if (job->taps[2].count == 3)
        gated_with(job, 3);
    else
        gated_with(job, job->taps[2].count);
}
