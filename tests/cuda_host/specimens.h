/* Small kernels, right and wrong, with which the stand-in itself is tested. */
#ifndef CUDA_HOST_SPECIMENS_H
#define CUDA_HOST_SPECIMENS_H

#include "include/cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each works on an int for every thread, in blocks along x. */
typedef enum specimen {
    SPECIMEN_NUMBER,     /* Writes each thread's place in a grid of any shape. */
    SPECIMEN_WARP_SUM,   /* Each gets its warp's sum. */
    SPECIMEN_REVERSE,    /* Reverses each block through shared memory. */
    SPECIMEN_NO_BARRIER, /* Likewise, without the barrier. */
    SPECIMEN_EARLY_READ, /* Reads an asynchronous copy before the wait. */
    SPECIMEN_DIVERGE,    /* One thread skips a barrier. */
    SPECIMEN_VECTOR      /* Copies the 16-byte vector at `data` to the next. */
} specimen;

typedef struct launch_shape {
    unsigned grid[3], block[3];
    size_t shared_bytes;
} launch_shape;

cudaError_t launch_specimen(specimen which, launch_shape shape, cudaStream_t stream, int *data);

#ifdef __cplusplus
}
#endif

#endif
