/* What a running thread may ask of launch.cc. Kernels compiled for the host and kernels translated
 * from PTX both come down to these. */
#ifndef CUDA_HOST_LAUNCH_H
#define CUDA_HOST_LAUNCH_H

#include "machine.h"

/* The block's shared memory. */
extern uint4 (*cuda_host_shared_memory)[];

void __pipeline_commit();
void __pipeline_wait_prior(size_t batches_left);

namespace cuda_host
{

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

/* This thread's place in its block, with x varying fastest. */
unsigned thread_number();
/* How many blocks have started in this process. */
uint64_t blocks_started();

/* Waits for the whole block, and returns how many of its threads voted true. */
unsigned barrier(bool vote);
/* Waits for the lanes of the mask, and returns what each lane of the warp offered. The others have
 * poison. It is valid until this thread's next exchange. */
const uint64_t *exchange(unsigned mask, uint64_t offer);
/* The lanes of this warp that exist. */
unsigned warp_lanes();
/* Queues a copy to shared memory. What is not read becomes zeros. */
void copy_async(void *shared, const void *global, size_t bytes, size_t bytes_read);

} // namespace cuda_host

#endif
