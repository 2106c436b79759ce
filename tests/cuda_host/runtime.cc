/* The stand-in's errors, devices, streams and events, and its controls. */
#include "machine.h"

#include <cuda_host.h>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include <string_view>
#include <utility>

struct CUstream_st {
    int device;
    std::deque<std::function<void()>> jobs;
};

struct CUevent_st {
    int device;
    cudaStream_t stream;
    std::shared_ptr<bool> done; /* Shared with the job that sets it, which may outlive the event. */
};

namespace cuda_host
{
namespace
{

std::mutex lock;
int device_count = 2;
/* Never destroyed: as with CUDA, what a program leaves at exit is not a leak. */
auto &streams = *new std::set<cudaStream_t>;
auto &events = *new std::set<cudaEvent_t>;
std::map<std::string_view, long> calls;
long objects, calls_until_failure;
const char *failed_call, *fault_reason;
cudaError_t fault_error;

thread_local int thread_device;
thread_local cudaError_t last_error;
thread_local const char *last_reason = "";

void run_next(cudaStream_t stream)
{
    if (!fault_error)
        stream->jobs.front()();
    stream->jobs.pop_front();
}

void drain(cudaStream_t stream)
{
    while (!stream->jobs.empty())
        run_next(stream);
}

cudaError_t check_device(int device)
{
    return device >= 0 && device < device_count ? cudaSuccess
                                                : refuse(cudaErrorInvalidDevice, "no such device");
}

cudaError_t check_stream(cudaStream_t stream)
{
    return streams.count(stream) ? cudaSuccess
                                 : refuse(cudaErrorInvalidResourceHandle, "no such stream");
}

cudaError_t check_event(cudaEvent_t event)
{
    return events.count(event) ? cudaSuccess
                               : refuse(cudaErrorInvalidResourceHandle, "no such event");
}

} // namespace

cudaError_t api(const char *function, const std::function<cudaError_t()> &body,
                cudaError_t injected)
{
    const std::lock_guard<std::mutex> held(lock);
    calls[function]++;
    if (calls_until_failure && --calls_until_failure == 0) {
        failed_call = function;
        for (cudaStream_t stream : streams)
            drain(stream);
        return refuse(injected, "failing as asked");
    }
    const cudaError_t error = fault_error ? fault_error : body();
    return fault_error ? refuse(fault_error, fault_reason) : error;
}

cudaError_t refuse(cudaError_t error, const char *reason)
{
    last_reason = reason;
    return last_error = error;
}

void fault(cudaError_t error, const char *reason)
{
    if (fault_error)
        return;
    fault_error = error;
    fault_reason = reason;
}

int current_device()
{
    return thread_device;
}

void count_objects(int change)
{
    objects += change;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> job)
{
    if (const cudaError_t error = check_stream(stream))
        return error;
    if (stream->device != thread_device)
        return refuse(cudaErrorInvalidResourceHandle, "the stream is not the current device's");
    stream->jobs.push_back(std::move(job));
    return cudaSuccess;
}

} // namespace cuda_host

using namespace cuda_host;

/* ---- Errors and devices ---- */

cudaError_t cudaGetLastError()
{
    return std::exchange(last_error, cudaSuccess);
}

const char *cudaGetErrorName(cudaError_t error)
{
    switch (error) {
    case cudaSuccess: return "cudaSuccess";
    case cudaErrorInvalidValue: return "cudaErrorInvalidValue";
    case cudaErrorMemoryAllocation: return "cudaErrorMemoryAllocation";
    case cudaErrorInvalidConfiguration: return "cudaErrorInvalidConfiguration";
    case cudaErrorNoDevice: return "cudaErrorNoDevice";
    case cudaErrorInvalidDevice: return "cudaErrorInvalidDevice";
    case cudaErrorInvalidResourceHandle: return "cudaErrorInvalidResourceHandle";
    case cudaErrorNotReady: return "cudaErrorNotReady";
    case cudaErrorIllegalAddress: return "cudaErrorIllegalAddress";
    case cudaErrorMisalignedAddress: return "cudaErrorMisalignedAddress";
    case cudaErrorLaunchFailure: return "cudaErrorLaunchFailure";
    default: return "cudaErrorUnknown";
    }
}

/* The reason for this thread's latest error, which says more than CUDA's fixed text would. */
const char *cudaGetErrorString(cudaError_t)
{
    return last_reason;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return api(__func__, [&] {
        *count = device_count;
        return *count ? cudaSuccess : refuse(cudaErrorNoDevice, "there is no device");
    });
}

cudaError_t cudaGetDevice(int *device)
{
    return api(__func__, [&] {
        *device = thread_device;
        return cudaSuccess;
    });
}

cudaError_t cudaSetDevice(int device)
{
    return api(__func__, [&] {
        const cudaError_t error = check_device(device);
        if (!error)
            thread_device = device;
        return error;
    });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    return api(__func__, [&] {
        *properties = {"stand-in", 0, 0};
        return check_device(device);
    });
}

/* ---- Streams and events ---- */

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return api(__func__, [&] {
        streams.insert(*stream = new CUstream_st{thread_device, {}});
        count_objects(1);
        return cudaSuccess;
    });
}

/* Work that nobody waited for is never done. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return api(__func__, [&] {
        if (const cudaError_t error = check_stream(stream))
            return error;
        streams.erase(stream);
        delete stream;
        count_objects(-1);
        return cudaSuccess;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return api(__func__, [&] {
        const cudaError_t error = check_stream(stream);
        if (!error)
            drain(stream);
        return error;
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    return api(__func__, [&] {
        events.insert(*event =
                          new CUevent_st{thread_device, nullptr, std::make_shared<bool>(true)});
        count_objects(1);
        return cudaSuccess;
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return api(__func__, [&] {
        if (const cudaError_t error = check_event(event))
            return error;
        events.erase(event);
        delete event;
        count_objects(-1);
        return cudaSuccess;
    });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return api(__func__, [&] {
        if (const cudaError_t error = check_event(event))
            return error;
        if (event->device != thread_device)
            return refuse(cudaErrorInvalidResourceHandle, "the event is not the current device's");
        *event = {event->device, stream, std::make_shared<bool>(false)};
        return enqueue(stream, [done = event->done] { *done = true; });
    });
}

/* Each query runs one job, so the first finds earlier work unfinished. */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return api(__func__, [&] {
        cudaError_t error = check_event(event);
        if (error || *event->done || (error = check_stream(event->stream)))
            return error;
        run_next(event->stream);
        return *event->done ? cudaSuccess : cudaErrorNotReady;
    });
}

/* ---- Controls ---- */

void cuda_host_fail_call(long nth)
{
    const std::lock_guard<std::mutex> held(lock);
    calls_until_failure = nth;
    failed_call = nullptr;
}

const char *cuda_host_failed_call()
{
    const std::lock_guard<std::mutex> held(lock);
    return failed_call;
}

long cuda_host_calls(const char *function)
{
    const std::lock_guard<std::mutex> held(lock);
    const auto found = calls.find(function);
    return found == calls.end() ? 0 : found->second;
}

long cuda_host_objects()
{
    const std::lock_guard<std::mutex> held(lock);
    return objects;
}

size_t cuda_host_pending(cudaStream_t stream)
{
    const std::lock_guard<std::mutex> held(lock);
    return stream->jobs.size();
}

void cuda_host_set_machine(int devices, size_t bytes)
{
    const std::lock_guard<std::mutex> held(lock);
    device_count = devices;
    set_capacity(bytes);
}
