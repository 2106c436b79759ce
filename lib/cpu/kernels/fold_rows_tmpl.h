/* A template, for the constant kind `k`: folds along rows whose pixels are narrower than a vector.
 * It builds on fold_runs_tmpl.h. */
#define join OWN(join)
#define term_at OWN(term_at)
#define take_spaced OWN(take_spaced)
#define take_far OWN(take_far)
#define take_strided OWN(take_strided)
#define take_evens OWN(take_evens)
#define evens_with OWN(evens_with)
#define fold_evens OWN(fold_evens)
#define pixels_with OWN(pixels_with)
#define pixels_along OWN(pixels_along)
#define pixels_by_rows OWN(pixels_by_rows)
#define pixels_by_columns OWN(pixels_by_columns)
#define fold_pixels OWN(fold_pixels)
#define across_row OWN(across_row)
#define across_rows OWN(across_rows)
#define across_halves OWN(across_halves)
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
    for (; end - from > 2 * step; from += 3 * step)
        v = join(v, join(join(term_at(from), term_at(from + step)), term_at(from + 2 * step)));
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
INLINE vec take_strided(const char *from, int64_t taps, int64_t step, int bytes)
{
    if (IS_LONG(k, taps))
        return take_far(from, taps, step);
    vec v = load_low(from, bytes);
#pragma GCC unroll 4
    for (int64_t t = 1; t < taps; t++)
        v = join(v, load_low(from + t * step, bytes));
    return v;
}

/* Adjacent taps go two at a time, since they are the even and the odd lanes of the same loads. */
INLINE vec take_evens(const char *from, int64_t taps, int64_t step)
{
    if (step != k.partial || IS_LONG(k, taps))
        return evens(take_strided(from, taps, step, VECTOR_BYTES),
                     take_strided(from + VECTOR_BYTES, taps, step, VECTOR_BYTES), k.partial);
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

/* A loop of windows, each of `taps` pixels. */
INLINE void pixels_with(char *to, const char *from, tensor_cpu_loop windows, int64_t taps,
                        int64_t step, int bytes)
{
    for (int64_t i = windows.count; i > 0; i--) {
        store_low(to, taps ? take_strided(from, taps, step, bytes) : identity(k), bytes);
        from += windows.step[TENSOR_CPU_FROM];
        to += windows.step[TENSOR_CPU_TO];
    }
}

INLINE void pixels_along(char *to, const char *from, tensor_cpu_loop windows, int64_t taps,
                         int64_t step, int bytes)
{
    switch (taps) {
    case 1: pixels_with(to, from, windows, 1, step, bytes); break;
    case 2: pixels_with(to, from, windows, 2, step, bytes); break;
    case 3: pixels_with(to, from, windows, 3, step, bytes); break;
    case 4: pixels_with(to, from, windows, 4, step, bytes); break;
    case 5: pixels_with(to, from, windows, 5, step, bytes); break;
    default: pixels_with(to, from, windows, taps, step, bytes); break;
    }
}

/* Storing a pixel of several elements overwrites the start of the next, so they go in order. */
INLINE void pixels_by_rows(const tensor_cpu_fold *job, int bytes)
{
    const int64_t pixel = job->length * k.partial, next = job->inner.step[TENSOR_CPU_TO];
    run r = {0};
    for (int64_t turn = 0; turn < job->outer.count; turn++) {
        start_turn(&r, job, turn);
        for (const tensor_cpu_stretch *s = job->stretches; s < job->stretches + job->stretch_count;
             s++) {
            const char *const from = r.from + s->first * pixel;
            char *const to = r.to + s->start * pixel;
            /* One cell may fill a whole stretch, as in a global window's gradient. */
            if (s->advance == 0 && next == k.partial && s->count == 1) {
                const vec v = splat(load_low(from, k.partial)[0], k.partial);
                for (int64_t at = 0; at < s->outputs * k.partial; at += VECTOR_BYTES)
                    store(to + at, v);
            } else {
                pixels_along(to, from, (tensor_cpu_loop){s->outputs, {s->advance * pixel, next}},
                             s->count, job->taps[2].step, bytes);
            }
        }
    }
}

/* Pixels of one element are stored exactly, so short stretches can loop down the rows. */
INLINE void pixels_by_columns(const tensor_cpu_fold *job)
{
    for (const tensor_cpu_stretch *s = job->stretches; s < job->stretches + job->stretch_count; s++)
        for (int64_t i = 0; i < s->outputs; i++)
            pixels_along(job->to + s->start * k.partial + i * job->inner.step[TENSOR_CPU_TO],
                         job->from + (s->first + i * s->advance) * k.partial, job->outer, s->count,
                         job->taps[2].step, k.partial);
}

static inline void fold_pixels(const tensor_cpu_fold *given)
{
    const tensor_cpu_fold job = *given;
    if (job.length > 1)
        pixels_by_rows(&job, TENSOR_CPU_PIXEL_BYTES);
    else if (job.outer.step[TENSOR_CPU_TO] < SHORT_STRETCH * job.stretch_count * k.partial)
        pixels_by_columns(&job);
    else
        pixels_by_rows(&job, k.partial);
}

/* One row of a window. `fresh` marks the lanes of its last vector that no other vector covers. */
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

INLINE vec across_rows(const tensor_cpu_fold *job, const char *from, const tensor_cpu_taps *taps,
                       vec fresh, bool is_long)
{
    vec v = identity(k);
    for (int64_t d = 0; d < taps[0].count; d++)
        for (int64_t h = 0; h < taps[1].count; h++)
            v = join(v,
                     across_row(job, from + d * taps[0].step + h * taps[1].step, fresh, is_long));
    return v;
}

SEPARATE vec across_halves(const tensor_cpu_fold *job, const char *from,
                           const tensor_cpu_taps *taps, vec fresh)
{
    if (!IS_LONG(k, taps[0].count * taps[1].count))
        return across_rows(job, from, taps, fresh, true);
    tap_box parts[2];
    halve_taps(parts, from, taps);
    const vec first = across_halves(job, parts[0].from, parts[0].taps, fresh);
    return join(first, across_halves(job, parts[1].from, parts[1].taps, fresh));
}

static inline void fold_across(const tensor_cpu_fold *given)
{
    const tensor_cpu_fold job = *given;
    const int tail = ((job.length - 1) % LANES(k) + 1) * k.partial;
    const vec fresh = job.length < LANES(k) ? first_bytes(tail) : ~first_bytes(VECTOR_BYTES - tail);
    const int64_t rows = job.taps[0].count * job.taps[1].count;
    const bool is_long = IS_LONG(k, rows) || IS_LONG(k, CHAIN_OF(job.length / LANES(k)));
    run r = {0};
    for (int64_t turn = 0; turn < job.outer.count; turn++) {
        start_turn(&r, &job, turn);
        if (is_long)
            for (int64_t i = job.inner.count; i > 0; i--, next_run(&r, &job))
                store(r.to, across_halves(given, r.from, given->taps, fresh));
        else if (rows == 1)
            for (int64_t i = job.inner.count; i > 0; i--, next_run(&r, &job))
                store(r.to, across_row(&job, r.from, fresh, false));
        else
            for (int64_t i = job.inner.count; i > 0; i--, next_run(&r, &job))
                store(r.to, across_rows(&job, r.from, job.taps, fresh, false));
    }
}
