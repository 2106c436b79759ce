/* What the parts of the stand-in share. Everything here needs the lock that api() takes. */
#ifndef CUDA_HOST_MACHINE_H
#define CUDA_HOST_MACHINE_H

#include <cuda_runtime.h>
#include <memory>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#define CUDA_HOST_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CUDA_HOST_ASAN 1
#endif
#endif

namespace cuda_host
{

/* Fresh memory is a NaN in every float type, and -1 in the signed integers. */
constexpr int POISON = 0xff;

/* Runs the body of a call, unless it is the one to fail, or a kernel has faulted. */
cudaError_t api(const char *function, const std::function<cudaError_t()> &body,
                cudaError_t injected = cudaErrorUnknown);
/* Returns `error`, with a reason for cudaGetErrorString(). */
cudaError_t refuse(cudaError_t error, const char *reason);
/* A failure in queued work. As on a GPU, it is for good. */
void fault(cudaError_t error, const char *reason);
bool has_faulted();

int current_device();
void count_objects(int change);

/* ---- Streams ---- */

/* The stream must be the current device's. If it is being captured, the job joins the graph. */
cudaError_t enqueue(cudaStream_t stream, std::function<void()> job);
void drain_streams();
size_t pending_jobs(cudaStream_t stream);
/* For a call that allocates, frees, waits or polls. A capture that forbids it is ruined. */
cudaError_t check_unsafe_call();
/* What the graph that the stream is captured into has allocated. Null if there is none. */
std::vector<std::shared_ptr<void>> *graph_memory(cudaStream_t stream);

/* ---- Memory ---- */

/* Pages that allow no access. Null if there is no room. */
char *reserve_pages(size_t bytes);
/* The device whose one allocation holds all these bytes, or -1. */
int owner_of(const void *address, size_t bytes);
/* Runs `work` while the memory of the device can be reached. */
void with_memory_of(int device, const std::function<void()> &work);
void set_capacity(size_t bytes);

} // namespace cuda_host

#endif
