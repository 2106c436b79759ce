#include "sample.h"

#include "util.h"

#include <string.h>

sample sample_new(tensor_dtype dtype, int ndim, const int64_t *shape, const void *values,
                  int64_t period)
{
    sample s = {.present = true, .dtype = dtype, .ndim = ndim, .run_count = 1};
    for (int i = 0; i < ndim; i++)
        s.shape[i] = shape[i];
    s.runs = scratch(sizeof *s.runs);
    *s.runs = (run){.count = sample_numel(&s), .period = period, .values = values};
    return s;
}

void *sample_allocate(sample *s)
{
    return sample_allocate_period(s, 0);
}

void *sample_allocate_period(sample *s, int64_t period)
{
    s->runs->period = period ? smaller(period, sample_numel(s)) : sample_numel(s);
    void *values = scratch(s->runs->period * tensor_dtype_size(s->dtype) + 1);
    s->runs->values = values;
    return values;
}

int64_t sample_row_size(const sample *s)
{
    int64_t size = 1;
    for (int i = 1; i < s->ndim; i++)
        size *= s->shape[i];
    return size;
}

int64_t sample_numel(const sample *s)
{
    return s->ndim ? s->shape[0] * sample_row_size(s) : 1;
}

int64_t sample_bytes(const sample *s)
{
    return s->present ? sample_numel(s) * (int64_t)tensor_dtype_size(s->dtype) : 0;
}

void sample_rotate(sample *s, int64_t by)
{
    if (!s->present)
        return;
    s->runs = scratch_copy(s->runs, s->run_count * sizeof *s->runs);
    for (run *r = s->runs; r < s->runs + s->run_count; r++)
        r->phase = (r->phase + by) % r->period;
}

/* Whether every slice along a dimension, of `inner` elements, equals the one before it. */
static bool repeats_along(const sample *s, int64_t extent, int64_t inner)
{
    if (s->run_count == 1 && inner % s->runs->period == 0)
        return true;
    for (int64_t i = inner, numel = sample_numel(s); i < numel; i++)
        if (i / inner % extent && sample_bits(s, i) != sample_bits(s, i - inner))
            return false;
    return true;
}

sample sample_without_repeats(const sample *s)
{
    sample kept = *s;
    for (int dim = 0; dim < s->ndim && sample_numel(s); dim++) {
        const sample whole = kept;
        int64_t inner = 1;
        for (int i = dim + 1; i < s->ndim; i++)
            inner *= s->shape[i];
        if (s->shape[dim] == 1 || !repeats_along(&whole, s->shape[dim], inner))
            continue;
        kept.shape[dim] = 1;
        kept = sample_new(s->dtype, s->ndim, kept.shape, NULL, 0);
        void *values = sample_allocate(&kept);
        for (int64_t i = 0; i < kept.runs->count; i++)
            store_bits(s->dtype, values, i,
                       sample_bits(&whole, i / inner * inner * s->shape[dim] + i % inner));
    }
    return kept;
}

sample sample_rows(const sample *s, int64_t first, int64_t count)
{
    sample part = *s;
    part.shape[0] = count;
    part.runs = scratch(sizeof *part.runs);
    *part.runs = *s->runs;
    part.runs->count = sample_numel(&part);
    if (part.runs->count)
        part.runs->phase = (s->runs->phase + first * sample_row_size(s)) % s->runs->period;
    return part;
}

sample sample_join(const sample *parts, int count)
{
    sample whole = parts[0];
    whole.shape[0] = 0;
    whole.run_count = count;
    whole.runs = scratch(count * sizeof *whole.runs);
    for (int i = 0; i < count; i++) {
        whole.shape[0] += parts[i].shape[0];
        whole.runs[i] = *parts[i].runs;
    }
    return whole;
}

uint64_t sample_bits(const sample *s, int64_t index)
{
    const run *r = s->runs;
    for (; index >= r->count; r++)
        index -= r->count;
    index += r->phase;
    return load_bits(s->dtype, r->values, index < r->period ? index : index % r->period);
}

long double sample_value(const sample *s, int64_t index)
{
    return value_of(s->dtype, sample_bits(s, index));
}

/* Writes one period, and then doubles what is written. */
static void expand_run(const run *r, int64_t size, char *to)
{
    const int64_t head = smaller(r->count, r->period - r->phase);
    int64_t done = smaller(r->count, r->period);
    memcpy(to, (const char *)r->values + r->phase * size, head * size);
    memcpy(to + head * size, r->values, (done - head) * size);
    for (; done < r->count; done *= 2)
        memcpy(to + done * size, to, smaller(done, r->count - done) * size);
}

void sample_expand(const sample *s, void *dense)
{
    const int64_t size = tensor_dtype_size(s->dtype);
    char *to = dense;
    for (const run *r = s->runs; r < s->runs + s->run_count; to += r++->count * size)
        if (r->count)
            expand_run(r, size, to);
}
