/* The host's side of devices and streams, which no kernel needs. */
#ifndef TENSOR_GPU_STREAM_H
#define TENSOR_GPU_STREAM_H

#include "gpu.h"

#include <pthread.h>

struct cublasContext;

namespace gpu
{

constexpr int IDLE_EVENTS = 256;

struct DeviceState : Device {
    pthread_mutex_t lock; /* For the events that wait to be used again. */
    int idle_count;
    cudaEvent_t idle_events[IDLE_EVENTS];
};

struct StreamState : Stream {
    bool owned;
    pthread_mutex_t lock; /* Held while work is queued, for the members below. */
    bool capturing;
    cudaEvent_t latest;   /* For cudaStreamPerThread: follows the latest work of any thread. */
    cublasContext *blas;  /* Made on first use, since that takes time and memory. */
    struct Block *blocks; /* Scratch memory. */
    void *reserved;       /* The scratch memory of the request that is being queued. */
};

inline StreamState &state_of(Call call)
{
    return static_cast<StreamState &>(stream_of(call));
}

/* In its default mode, CUDA ends any capture in the process when a thread allocates, waits or
 * polls. The port does none of these to a stream that is being captured. */
template <class Work> tensor_status relaxed(Call call, Work work)
{
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    const auto exchange = [&] {
        return check(call, cudaThreadExchangeStreamCaptureMode(&mode), "setting the capture mode");
    };
    tensor_status status = exchange();
    if (status)
        return status;
    status = work();
    const tensor_status restored = exchange();
    return restored ? restored : status;
}

template <class Work> tensor_status on_device(Call call, int index, Work work)
{
    int previous = 0;
    tensor_status status = check(call, cudaGetDevice(&previous), "cudaGetDevice");
    if (status)
        return status;
    if (previous == index)
        return relaxed(call, work);
    if ((status = check(call, cudaSetDevice(index), "cudaSetDevice")))
        return status;
    status = relaxed(call, work);
    const tensor_status restored = check(call, cudaSetDevice(previous), "restoring the device");
    return restored ? restored : status;
}

template <class Work> tensor_status on_device(Call call, Work work)
{
    return on_device(call, device_of(call).index, work);
}

/* Makes one call to the runtime on the port's device. */
template <class... Parameters, class... Arguments>
tensor_status run(Call call, const char *what, cudaError_t (*function)(Parameters...),
                  Arguments... arguments)
{
    return on_device(call, [&] { return check(call, function(arguments...), what); });
}

tensor_status begin_work(Call call);
/* Returns `status` if it is a failure. */
tensor_status end_work(Call call, tensor_status status);

/* All that is queued on a stream goes through here. */
template <class Work> tensor_status on_stream(Call call, Work work)
{
    pthread_mutex_lock(&state_of(call).lock);
    const tensor_status status = on_device(call, [&] {
        const tensor_status begun = begin_work(call);
        return begun ? begun : end_work(call, work());
    });
    pthread_mutex_unlock(&state_of(call).lock);
    return status;
}

/* Gives the stream's idle scratch memory back to the GPU. False if there was none. */
bool shed_scratch(Call call);

/* ---- Entries of the table ---- */

tensor_status stream_create(Call call, void *native, void **made);
tensor_status side_stream_create(Call call, void **made);
void stream_destroy(Call call);
tensor_status wait_check(Call call);
tensor_status synchronize(Call call);
tensor_status event_record(Call call, void **made);
tensor_status event_poll(Call call, void *event, int32_t *done);
void event_destroy(Call call, void *event);
tensor_status scratch_allocate(Call call, size_t bytes, void **memory);
void scratch_release(Call call, void *memory);

} // namespace gpu

#endif
