/* Makes tensors of any batch and channel count from a few planes whose results are known. */
#ifndef CONFORM_PLANES_H
#define CONFORM_PLANES_H

#include "base/sample.h"

typedef struct extents {
    int rank;
    int64_t sizes[TENSOR_MAX_SPATIAL], cells;
} extents;

/* A tensor to be filled from `planes` planes. */
typedef struct replication {
    tensor_layout layout;
    int64_t batch, channels, planes;
    /* Batch n, channel c gets plane (first + n image_step + c channel_step) mod planes. */
    int64_t first, image_step, channel_step;
} replication;

static inline replication replication_new(tensor_layout layout, int64_t batch, int64_t channels,
                                          int64_t planes)
{
    return (replication){layout, batch, channels, planes, 0, 2, 1};
}

/* The size of a tensor of such planes. */
static inline int64_t replicated_bytes(const replication *to, tensor_dtype dtype, int64_t cells)
{
    return to->batch * to->channels * cells * dtype_table[dtype].size;
}

/* Of the output of a request whose windows have been resolved. */
extents pooled_extents(const tensor_port_pool *r);

sample shape_only(const replication *to, tensor_dtype dtype, const extents *plane);
/* The shape of `count` planes one after another: one image, channels first. */
sample bare_planes(int64_t count, tensor_dtype dtype, const extents *plane);
/* `stored` has the planes one after another. If it is absent, so is the result. */
sample replicate(const replication *to, const sample *stored, const extents *plane);
/* The same from unrounded results in f64, which the sample keeps. */
sample replicate_exact(const replication *to, const sample *exact, tensor_dtype dtype,
                       const extents *plane);

/* An i16 for an i8. The ends of the range give its ends, and both bytes vary. */
static inline int64_t widened_i8(int64_t x)
{
    return 257 * x + 128;
}

/* Fills a sample that has only its shape with stored planes, repeated and moved to its type. */
void derive_values(sample *s, const sample *stored);

#endif
