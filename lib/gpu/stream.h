/* A stream's state, which no kernel needs. */
#ifndef TENSOR_GPU_STREAM_H
#define TENSOR_GPU_STREAM_H

#include "gpu.h"

#include <pthread.h>

struct cublasContext;

namespace gpu
{

struct StreamState : Stream {
    bool owned;
    pthread_mutex_t lock; /* Held while a request is queued, for the members below. */
    cublasContext *blas;  /* Made on first use, since that takes time and memory. */
    void *scratch;
    size_t scratch_bytes;
};

inline StreamState &state_of(Call call)
{
    return static_cast<StreamState &>(stream_of(call));
}

} // namespace gpu

#endif
