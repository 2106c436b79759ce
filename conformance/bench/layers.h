/* A pooling layer: read from a row's name, and made into a problem that the suite can judge. */
#ifndef CONFORM_BENCH_LAYERS_H
#define CONFORM_BENCH_LAYERS_H

#include "kernels/pool/pool.h"
#include "name.h"

/* The layer of a gradient or of unpool is that of its forward pass. */
typedef struct layer {
    pool_mode mode;
    bool has_indices;
    tensor_dtype dtype;
    int64_t batch, channels;
    extents input, pooled;
    tensor_pool_options options;
    tensor_port_pool resolved; /* Its windows. */
} layer;

/* Reads "MODE.TYPE.LAYOUT.SHAPE.WINDOW", or dies. False if the library refuses such a layer, with
 * the cause in tensor_last_error(). */
bool layer_read(layer *l, name_reader *r);
/* How many cells the windows of one plane hold in all, at most. */
double layer_plane_work(const layer *l);
/* What sets its speed, such as "global" or "small planes". */
const char *layer_kind(const layer *l);

/* The first few images, with random data and the reference's answer. The rest of the batch repeats
 * them. The answer to an integer average keeps its unrounded values. */
pool_problem layer_problem(const layer *l);

#endif
