#include "planes.h"

#include "base/util.h"

#include <math.h>
#include <string.h>

extents pooled_extents(const tensor_port_pool *r)
{
    extents e = {r->spatial_rank, {0}, 1};
    for (int a = 0; a < e.rank; a++)
        e.cells *= e.sizes[a] = r->axes[TENSOR_MAX_SPATIAL - e.rank + a].output;
    return e;
}

sample shape_only(const replication *to, tensor_dtype dtype, const extents *plane)
{
    const bool first = to->layout == TENSOR_CHANNELS_FIRST;
    int64_t shape[TENSOR_MAX_DIMS] = {to->batch};
    shape[first ? 1 : plane->rank + 1] = to->channels;
    memcpy(shape + 1 + first, plane->sizes, plane->rank * sizeof *shape);
    return sample_new(dtype, plane->rank + 2, shape, NULL, 0);
}

sample bare_planes(int64_t count, tensor_dtype dtype, const extents *plane)
{
    const replication to = replication_new(TENSOR_CHANNELS_FIRST, 1, count, count);
    return shape_only(&to, dtype, plane);
}

/* The images repeat after as many as there are planes. */
sample replicate(const replication *to, const sample *stored, const extents *plane)
{
    if (!stored->present)
        return *stored;
    const int64_t planes = to->planes;
    const int64_t images = to->batch < planes ? to->batch : planes, cells = plane->cells;
    const bool first = to->layout == TENSOR_CHANNELS_FIRST;
    sample s = shape_only(to, stored->dtype, plane);
    if (planes == 1 && s.runs->count == stored->runs->count && s.runs->count == cells) {
        s.runs = stored->runs;
        return s;
    }
    s.runs->period = images * to->channels * cells;
    void *values = scratch(s.runs->period * tensor_dtype_size(s.dtype));
    uint32_t *source = scratch(s.runs->period * sizeof *source);

    const int64_t period = stored->runs->period, step = first ? 1 : to->channels;
    for (int64_t n = 0; n < images; n++)
        for (int64_t c = 0; c < to->channels; c++) {
            int64_t from =
                (to->first + n * to->image_step + c * to->channel_step) % planes * cells % period;
            int64_t at = n * to->channels * cells + c * (first ? cells : 1);
            for (int64_t i = 0; i < cells;
                 i++, at += step, from = from + 1 < period ? from + 1 : 0) {
                store_bits(s.dtype, values, at, load_bits(s.dtype, stored->runs->values, from));
                source[at] = (uint32_t)from;
            }
        }
    s.runs->values = values;
    s.runs->source = source;
    s.runs->exact = stored->runs->exact;
    s.runs->exact_count = period;
    return s;
}

sample replicate_exact(const replication *to, const sample *exact, tensor_dtype dtype,
                       const extents *plane)
{
    const int64_t count = exact->runs->period;
    void *values = scratch(count * tensor_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        store_bits(dtype, values, i, bits_of(dtype, sample_value(exact, i)));
    const sample rounded = sample_new(dtype, 1, &count, values, count);
    rounded.runs->exact = exact->runs->values;
    rounded.runs->exact_count = count;
    return replicate(to, &rounded, plane);
}

/* Subnormals stay subnormal, and the ends of the range stay its ends. */
static long double narrowed(long double x, const float_format *from, const float_format *to)
{
    if (fabsl(x) < from->smallest_normal)
        return x / from->smallest_normal * to->smallest_normal;
    return fabsl(x) > to->largest && (isfinite(x) || to->lacks_infinity) ? copysignl(to->largest, x)
                                                                         : x;
}

void derive_values(sample *s, const sample *stored)
{
    void *values = sample_allocate(s);
    for (int64_t i = 0; i < s->runs->count; i++) {
        long double x = sample_value(stored, i % stored->runs->period);
        if (is_float(s->dtype))
            x = narrowed(x, format_of(stored->dtype), format_of(s->dtype));
        else if (s->dtype != stored->dtype)
            x = widened_i8((int64_t)x);
        store_bits(s->dtype, values, i, bits_of(s->dtype, x));
    }
}
