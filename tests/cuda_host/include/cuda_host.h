/* A strict stand-in for the CUDA runtime and cuBLAS, on which lib/gpu runs without a GPU. It is a
 * test double, and says nothing of speed. Wherever CUDA may forgive a mistake, this does not:
 *
 * - Work on a stream waits for a synchronise, or for polls of a later event. Nothing synchronises
 *   implicitly, but that the legacy stream and the blocking streams wait for each other. Each
 *   thread has its own cudaStreamPerThread.
 * - Whatever CUDA's documents forbid during a capture is refused, and ruins the capture.
 * - Device memory faults unless that device's work is running, except for more than 64 KiB from
 *   cudaMallocAsync(). New memory holds a pattern.
 * - A launch beyond CUDA's limits, or on another device's stream, is refused.
 * - A misaligned vector, or a barrier or shuffle that not every thread reaches, fails the kernel
 *   and every later call.
 *
 * These are its controls.
 */
#ifndef CUDA_HOST_H
#define CUDA_HOST_H

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the nth call from now fail, counting from 1; 0 for none. Queued work completes first. */
void cuda_host_fail_call(long nth);
/* The function that then failed, or null if none has yet. */
const char *cuda_host_failed_call(void);
/* How often a function has been called. Every launch counts as "cudaLaunchKernel". */
long cuda_host_calls(const char *function);
/* Allocations, streams, events, graphs and handles that exist. */
long cuda_host_objects(void);
/* Jobs that wait on a stream. */
size_t cuda_host_pending(cudaStream_t stream);
/* The default is 2 devices, with 64 GiB between them. */
void cuda_host_set_machine(int devices, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
