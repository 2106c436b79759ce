/* The stand-in for asynchronous copies to shared memory. Nothing arrives before the wait. */
#ifndef CUDA_HOST_PIPELINE_PRIMITIVES_H
#define CUDA_HOST_PIPELINE_PRIMITIVES_H

#include <stddef.h>

void __pipeline_memcpy_async(void *shared, const void *global, size_t size_and_alignment);
void __pipeline_commit();
void __pipeline_wait_prior(size_t batches_left);

#endif
