/* Compares the CUDA kernels with the CPU port. */
#ifndef UNIT_AGAINST_CPU_H
#define UNIT_AGAINST_CPU_H

#include "unit/library/cuda_support.h"
#include "unit/library/pool_problem.h"

enum { FIRST = TENSOR_CHANNELS_FIRST, LAST = TENSOR_CHANNELS_LAST };

/* A kernel of 0 is global, or adaptive if there is an `output`. An axis of one cell is not pooled.
 */
typedef struct layer {
    int layout;
    int64_t shape[5], kernel, stride, pad, output;
} layer;

problem problem_from(const layer *l, uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype);

/* Frees both arrays. Unless the operation `rounds`, they must be equal. */
void assert_agree(const problem *p, double *actual, double *expected, int64_t count, bool rounds);

/* Every pass that the problem has: forward, with indices, unpooling and the gradient. The data is
 * small integers, which sum exactly, so only divisions and powers may differ. */
void compare_passes(const problem *p, setting gpu);

#endif
