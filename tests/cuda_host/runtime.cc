/* The stand-in's errors and devices, and its controls. */
#include "machine.h"

#include <cuda_host.h>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace cuda_host
{
namespace
{

std::mutex lock;
int device_count = 2;
std::map<std::string_view, long> calls;
long objects, calls_until_failure;
const char *failed_call, *fault_reason;
cudaError_t fault_error;

thread_local int thread_device;
thread_local cudaError_t last_error;
thread_local const char *last_reason = "";

cudaError_t check_device(int device)
{
    return device >= 0 && device < device_count ? cudaSuccess
                                                : refuse(cudaErrorInvalidDevice, "no such device");
}

} // namespace

cudaError_t api(const char *function, const std::function<cudaError_t()> &body,
                cudaError_t injected)
{
    const std::lock_guard<std::mutex> held(lock);
    calls[function]++;
    if (calls_until_failure && --calls_until_failure == 0) {
        failed_call = function;
        drain_streams();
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

bool has_faulted()
{
    return fault_error != cudaSuccess;
}

int current_device()
{
    return thread_device;
}

void count_objects(int change)
{
    objects += change;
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
    case cudaErrorIllegalState: return "cudaErrorIllegalState";
    case cudaErrorStreamCaptureUnsupported: return "cudaErrorStreamCaptureUnsupported";
    case cudaErrorStreamCaptureInvalidated: return "cudaErrorStreamCaptureInvalidated";
    case cudaErrorStreamCaptureIsolation: return "cudaErrorStreamCaptureIsolation";
    case cudaErrorStreamCaptureImplicit: return "cudaErrorStreamCaptureImplicit";
    case cudaErrorCapturedEvent: return "cudaErrorCapturedEvent";
    case cudaErrorStreamCaptureWrongThread: return "cudaErrorStreamCaptureWrongThread";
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
    return pending_jobs(stream);
}

void cuda_host_set_machine(int devices, size_t bytes)
{
    const std::lock_guard<std::mutex> held(lock);
    device_count = devices;
    set_capacity(bytes);
}
