/* What the double adds to the CUDA stand-in. The stand-in's own jobs cannot wait for another
 * process, so the linker sends here the calls that must wait for a kernel of the double. */
#include "double.h"

#include "ports/nccl/adapter.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

cudaError_t __real_cudaStreamSynchronize(cudaStream_t stream);
cudaError_t __real_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
cudaError_t __wrap_cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t __wrap_cudaEventQuery(cudaEvent_t event);
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream);
cudaError_t __wrap_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);

/* An event that was recorded behind a kernel. */
typedef struct marker {
    cudaEvent_t event;
    long kernel;
    struct marker *next;
} marker;

static marker *markers;

void *obtain(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    if (!memory)
        abort();
    return memory;
}

/* Forgets the kernels that have ended, and with `again` the event's. Returns whether it has one. */
static bool is_held(cudaEvent_t event, bool again)
{
    bool held = false;
    for (marker **link = &markers, *m; (m = *link);) {
        if (kernel_has_ended(m->kernel) || (again && m->event == event)) {
            *link = m->next;
            free(m);
        } else {
            held |= m->event == event;
            link = &m->next;
        }
    }
    return held;
}

cudaError_t __wrap_cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    enter();
    is_held(event, true);
    marker *m = obtain(sizeof *m);
    *m = (marker){event, last_kernel_on(stream), markers};
    markers = m;
    leave();
    return __real_cudaEventRecord(event, stream);
}

cudaError_t __wrap_cudaEventQuery(cudaEvent_t event)
{
    enter();
    run_kernels();
    const bool held = is_held(event, false);
    leave();
    return held ? cudaErrorNotReady : __real_cudaEventQuery(event);
}

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream)
{
    for (;; sched_yield()) {
        enter();
        run_kernels();
        const bool waits = last_kernel_on(stream);
        leave();
        if (!waits)
            return __real_cudaStreamSynchronize(stream);
    }
}

cudaError_t copy_now(int gpu, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    int previous;
    cudaStream_t stream;
    if (cudaGetDevice(&previous) || cudaSetDevice(gpu) || cudaStreamCreate(&stream))
        abort();
    const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, stream);
    if (__real_cudaStreamSynchronize(stream) || cudaStreamDestroy(stream) ||
        cudaSetDevice(previous))
        abort();
    return error;
}

/* As sm_90, on which NCCL reduces 8-bit floats. */
cudaError_t __wrap_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    const cudaError_t error = __real_cudaGetDeviceProperties(properties, device);
    properties->major = 9;
    return error;
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    snprintf(pciBusId, len, "0000:%02x:00.0", device);
    return cudaSuccess;
}

void *doubleStreamOf(const tensor_port_call *port_call)
{
    return tensor_cuda_call_stream(port_call);
}
