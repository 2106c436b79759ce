/* A template, for the constant kind `k`: folds along rows of one channel.
 * It builds on fold_runs_tmpl.h. */
#define join OWN(join)
#define term_at OWN(term_at)
#define take_spaced OWN(take_spaced)
#define take_far OWN(take_far)
#define take_strided OWN(take_strided)
#define take_evens OWN(take_evens)
#define evens_with OWN(evens_with)
#define fold_evens OWN(fold_evens)
#define across_row OWN(across_row)
#define fold_across OWN(fold_across)

INLINE vec join(vec a, vec b)
{
    return merge(a, b, k);
}

INLINE vec term_at(const char *from)
{
    return load_term(from, k);
}

/* Adds the whole vectors that start before `end` to `v`, three at a time. */
INLINE vec take_spaced(vec v, const char *from, const char *end, int64_t step)
{
    for (; end - from > 2 * step; from += 3 * step) {
        v = join(v, join(join(term_at(from), term_at(from + step)), term_at(from + 2 * step)));
        look_ahead((uintptr_t)from, 3 * LANES(k) * FROM_SIZE(k));
    }
    for (; from < end; from += step)
        v = join(v, term_at(from));
    return v;
}

/* The same for any number of them. */
SEPARATE vec take_far(const char *from, int64_t count, int64_t step)
{
    if (!IS_LONG(k, CHAIN_OF(count)))
        return take_spaced(identity(k), from, from + (count - 1) * step + 1, step);
    const int64_t half = count / 2;
    const vec first = take_far(from, half, step);
    return join(first, take_far(from + half * step, count - half, step));
}

/* From a tile, which has room for a whole vector to be read at each tap. */
INLINE vec take_strided(const char *from, int64_t taps, int64_t step)
{
    if (IS_LONG(k, taps))
        return take_far(from, taps, step);
    vec v = load(from);
#pragma GCC unroll 4
    for (int64_t t = 1; t < taps; t++)
        v = join(v, load(from + t * step));
    return v;
}

/* Adjacent taps go two at a time, since they are the even and the odd lanes of the same loads. */
INLINE vec take_evens(const char *from, int64_t taps, int64_t step)
{
    if (step != k.partial || IS_LONG(k, taps))
        return evens(take_strided(from, taps, step), take_strided(from + VECTOR_BYTES, taps, step),
                     k.partial);
    vec v = {0};
#pragma GCC unroll 2
    for (int64_t t = 0; t < taps; t += 2) {
        const vec low = load(from + t * step), high = load(from + t * step + VECTOR_BYTES);
        const vec even = unzip(low, high, k.partial, false);
        v = t ? join(v, even) : even;
        if (t + 1 < taps)
            v = join(v, unzip(low, high, k.partial, true));
    }
    return in_order(v);
}

INLINE void evens_with(const tensor_cpu_fold *job, int64_t taps, int64_t step)
{
    const int64_t bytes = job->length * k.partial;
    run r = {.ahead = job->ahead};
    start_turn(&r, job, 0);
    for (int64_t i = job->inner.count; i > 0; i--, next_run(&r, job))
        for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) {
            store(r.to + at, take_evens(r.from + 2 * at, taps, step));
            fetch_ahead(&r, job, 1);
        }
}

static inline void fold_evens(const tensor_cpu_fold *given)
{
    const tensor_cpu_fold job = *given;
    switch (job.taps[2].step == k.partial ? job.taps[2].count : 0) {
    case 1: evens_with(&job, 1, k.partial); break;
    case 2: evens_with(&job, 2, k.partial); break;
    case 3: evens_with(&job, 3, k.partial); break;
    case 4: evens_with(&job, 4, k.partial); break;
    default: evens_with(&job, job.taps[2].count, job.taps[2].step); break;
    }
}

/* One window. `fresh` marks the lanes of its last vector that no other vector covers. */
INLINE vec across_row(const tensor_cpu_fold *job, const char *from, vec fresh, bool is_long)
{
    const int64_t step = LANES(k) * FROM_SIZE(k);
    const char *const end =
        from + (job->length > LANES(k) ? job->length - LANES(k) : 0) * FROM_SIZE(k);
    char copy[2 * VECTOR_BYTES];
    const vec last = term_at(readable(job, end, copy));
    const vec v = k.is_max ? pick(fresh, last, identity(k)) : last & fresh;
    return is_long && end > from ? join(v, take_far(from, (job->length - 1) / LANES(k), step))
                                 : take_spaced(v, from, end, step);
}

static inline void fold_across(const tensor_cpu_fold *given)
{
    const tensor_cpu_fold job = *given;
    const int tail = ((job.length - 1) % LANES(k) + 1) * k.partial;
    const vec fresh = job.length < LANES(k) ? first_bytes(tail) : ~first_bytes(VECTOR_BYTES - tail);
    const bool is_long = IS_LONG(k, CHAIN_OF(job.length / LANES(k)));
    run r = {0};
    for (int64_t turn = 0; turn < job.outer.count; turn++) {
        start_turn(&r, &job, turn);
        if (is_long)
            for (int64_t i = job.inner.count; i > 0; i--, next_run(&r, &job))
                store(r.to, across_row(&job, r.from, fresh, true));
        else
            for (int64_t i = job.inner.count; i > 0; i--, next_run(&r, &job))
                store(r.to, across_row(&job, r.from, fresh, false));
    }
}
