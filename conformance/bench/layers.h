/* The benchmark's pooling layers, as problems that the suite can judge. */
#ifndef CONFORM_BENCH_LAYERS_H
#define CONFORM_BENCH_LAYERS_H

#include "kernels/pool/pool.h"

/* Every axis has the same window. A kernel of 0 is global, or adaptive if there is an `output`. */
typedef struct layer {
    const char *prefix, *name;
    pool_mode mode;
    bool has_indices;
    int64_t batch, channels, extents[TENSOR_MAX_SPATIAL]; /* Those past the rank are 0. */
    int64_t kernel, stride, pad, output;
} layer;

/* Ended by a null name. */
extern const layer layers[];

/* With random data and the reference's answer. `batch` takes the place of the layer's own.
 * The answer to an integer average keeps its unrounded values. */
pool_problem layer_problem(const layer *l, tensor_dtype dtype, tensor_layout layout, int64_t batch);

#endif
