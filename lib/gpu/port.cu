/* The port table: devices, memory, streams and events. A memory handle is the device address. */
#include "core/float_mode.h"
#include "stream.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/cuda.h>

namespace gpu
{

tensor_status fail(Call call, tensor_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, TENSOR_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return status;
}

tensor_status check(Call call, cudaError_t error, const char *what)
{
    if (error == cudaSuccess)
        return TENSOR_OK;
    /* Clear the runtime's copy of the error, which the application would mistake for its own. */
    (void)cudaGetLastError();
    return fail(call, error == cudaErrorMemoryAllocation ? TENSOR_ERR_MEMORY : TENSOR_ERR_DEVICE,
                "%s: %s (%s)", what, cudaGetErrorString(error), cudaGetErrorName(error));
}

namespace
{

constexpr int DLPACK_CUDA = 2;

template <class Work> tensor_status on_device(Call call, int index, Work work)
{
    int previous = 0;
    tensor_status status = check(call, cudaGetDevice(&previous), "cudaGetDevice");
    if (status)
        return status;
    if (previous == index)
        return work();
    if ((status = check(call, cudaSetDevice(index), "cudaSetDevice")))
        return status;
    status = work();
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

/* ---- Devices ---- */

tensor_status device_count(Call call, int32_t *count)
{
    return check(call, cudaGetDeviceCount(count), "no usable GPU");
}

tensor_status read_option(Call call, const tensor_option &option, Device *device)
{
    if (strcmp(option.key, "cublas") != 0)
        return fail(call, TENSOR_ERR_ARGUMENT, "unknown option \"%s\": the only one is cublas",
                    option.key);
    device->use_cublas = strcmp(option.value, "on") == 0;
    if (!device->use_cublas && strcmp(option.value, "off") != 0)
        return fail(call, TENSOR_ERR_ARGUMENT, "cublas is on or off, not \"%s\"", option.value);
    return TENSOR_OK;
}

tensor_status describe(Call call, int index, tensor_port_info *info)
{
    cudaDeviceProp properties;
    const tensor_status status =
        check(call, cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
    if (status)
        return status;
    info->flags = TENSOR_PORT_LIBRARY_COLLECTIVES;
    info->dlpack_type = DLPACK_CUDA;
    snprintf(info->description, sizeof info->description, "%.90s, sm_%d%d", properties.name,
             properties.major, properties.minor);
    return on_device(call, index, [&] { return check_kernels_load(call); });
}

tensor_status open_device(Call call, int32_t index, const tensor_option *options,
                          int32_t option_count, tensor_port_info *info, void **state)
{
    Device device = {index, true};
    tensor_status status = TENSOR_OK;
    for (int i = 0; !status && i < option_count; i++)
        status = read_option(call, options[i], &device);
    if (status || (status = describe(call, index, info)))
        return status;
    if (!(*state = malloc(sizeof device)))
        return fail(call, TENSOR_ERR_MEMORY, "out of host memory for a device");
    memcpy(*state, &device, sizeof device);
    return TENSOR_OK;
}

void close_device(Call call)
{
    free(call->device);
}

/* ---- Memory. A release has no status to return, so its failure only sets the message. ---- */

void release(Call call, void *memory)
{
    run(call, "cudaFree", cudaFree, memory);
}

void pinned_release(Call call, void *address)
{
    run(call, "cudaFreeHost", cudaFreeHost, address);
}

tensor_status obtain(Call call, size_t bytes, bool pinned, void **address)
{
    char what[64];
    snprintf(what, sizeof what, "allocating %zu bytes of %s memory", bytes,
             pinned ? "pinned" : "device");
    void *made = nullptr;
    const tensor_status status = on_device(call, [&] {
        const cudaError_t error =
            pinned ? cudaHostAlloc(&made, bytes, cudaHostAllocPortable) : cudaMalloc(&made, bytes);
        return check(call, error, what);
    });
    if (!status)
        *address = made;
    else if (made)
        (pinned ? pinned_release : release)(call, made);
    return status;
}

tensor_status allocate(Call call, size_t bytes, void **memory)
{
    return obtain(call, bytes, false, memory);
}

tensor_status pinned_allocate(Call call, size_t bytes, void **address)
{
    return obtain(call, bytes, true, address);
}

tensor_status check_owner(Call call, const void *address)
{
    cudaPointerAttributes found = {};
    const tensor_status status = on_device(call, [&] {
        return check(call, cudaPointerGetAttributes(&found, address), "cudaPointerGetAttributes");
    });
    if (status || found.type == cudaMemoryTypeManaged)
        return status;
    if (found.type != cudaMemoryTypeDevice)
        return fail(call, TENSOR_ERR_ARGUMENT, "%p is not in device memory", address);
    if (found.device != device_of(call).index)
        return fail(call, TENSOR_ERR_ARGUMENT, "%p is on device %d, not on device %d", address,
                    found.device, device_of(call).index);
    return TENSOR_OK;
}

/* A bad address is refused here, because in a kernel it would ruin the whole CUDA context. */
tensor_status wrap(Call call, void *address, size_t bytes, void **memory)
{
    *memory = address;
    const tensor_status status = check_owner(call, address);
    return status ? status : check_owner(call, static_cast<char *>(address) + bytes - 1);
}

void *address_of_handle(Call, void *memory)
{
    return memory;
}

tensor_status move(Call call, void *to, const void *from, size_t bytes, cudaMemcpyKind kind)
{
    return run(call, "cudaMemcpyAsync", cudaMemcpyAsync, to, from, bytes, kind,
               stream_of(call).native);
}

tensor_status upload(Call call, tensor_port_buffer to, const void *from, size_t bytes)
{
    return move(call, address_of(to), from, bytes, cudaMemcpyHostToDevice);
}

tensor_status download(Call call, void *to, tensor_port_buffer from, size_t bytes)
{
    return move(call, to, address_of(from), bytes, cudaMemcpyDeviceToHost);
}

tensor_status copy(Call call, tensor_port_buffer to, void *from_device, tensor_port_buffer from,
                   size_t bytes)
{
    const int target = device_of(call).index, source = static_cast<Device *>(from_device)->index;
    if (target == source)
        return move(call, address_of(to), address_of(from), bytes, cudaMemcpyDeviceToDevice);
    return run(call, "cudaMemcpyPeerAsync", cudaMemcpyPeerAsync, address_of(to), target,
               address_of(from), source, bytes, stream_of(call).native);
}

/* ---- Streams and events ---- */

tensor_status synchronize(Call call)
{
    return run(call, "cudaStreamSynchronize", cudaStreamSynchronize, stream_of(call).native);
}

void stream_destroy(Call call)
{
    StreamState &stream = state_of(call);
    if (stream.native)
        synchronize(call);
    on_device(call, [&] { return blas_close(call); });
    if (stream.scratch)
        release(call, stream.scratch);
    if (stream.owned && stream.native)
        run(call, "cudaStreamDestroy", cudaStreamDestroy, stream.native);
    pthread_mutex_destroy(&stream.lock);
    free(&stream);
}

/* A new stream is of the kind that waits for the legacy default stream, so that memory which the
 * application filled there can be wrapped and used at once. */
tensor_status stream_create(Call call, void *native, void **made)
{
    StreamState *stream = static_cast<StreamState *>(malloc(sizeof *stream));
    if (!stream)
        return fail(call, TENSOR_ERR_MEMORY, "out of host memory for a stream");
    *stream = {{static_cast<cudaStream_t>(native)}, !native, PTHREAD_MUTEX_INITIALIZER, {}, {}, 0};
    const tensor_status status =
        native ? TENSOR_OK : run(call, "cudaStreamCreate", cudaStreamCreate, &stream->native);
    if (status) {
        char ignored[TENSOR_MESSAGE_SIZE];
        const tensor_port_call undo = {call->device, stream, ignored};
        stream_destroy(&undo);
        return status;
    }
    *made = stream;
    return TENSOR_OK;
}

void event_destroy(Call call, void *event)
{
    run(call, "cudaEventDestroy", cudaEventDestroy, static_cast<cudaEvent_t>(event));
}

tensor_status event_record(Call call, void **made)
{
    cudaEvent_t event = nullptr;
    tensor_status status = run(call, "cudaEventCreateWithFlags", cudaEventCreateWithFlags, &event,
                               cudaEventDisableTiming);
    if (!status)
        status = run(call, "cudaEventRecord", cudaEventRecord, event, stream_of(call).native);
    if (!status)
        *made = event;
    else if (event)
        event_destroy(call, event);
    return status;
}

/* An event may be queried whichever device is current. */
tensor_status event_poll(Call call, void *event, int32_t *done)
{
    const cudaError_t error = cudaEventQuery(static_cast<cudaEvent_t>(event));
    *done = error == cudaSuccess;
    return error == cudaErrorNotReady ? TENSOR_OK : check(call, error, "cudaEventQuery");
}

/* The host rounds scales and reciprocals for the kernels, so its floating-point mode matters. */
template <class Request, tensor_status (*queue)(Call, const Request &)>
tensor_status compute(Call call, const Request *request)
{
    pthread_mutex_lock(&state_of(call).lock);
    const tensor_float_mode mode = tensor_float_mode_enter();
    const tensor_status status = on_device(call, [&] { return queue(call, *request); });
    tensor_float_mode_leave(mode);
    pthread_mutex_unlock(&state_of(call).lock);
    return status;
}

constexpr tensor_port make_table()
{
    tensor_port port = {};
    port.size = sizeof port;
    port.major = TENSOR_PORT_MAJOR;
    port.minor = TENSOR_PORT_MINOR;
    port.name = "cuda";
    port.device_count = device_count;
    port.open = open_device;
    port.close = close_device;
    port.allocate = allocate;
    port.release = release;
    port.upload = upload;
    port.download = download;
    port.copy = copy;
    port.wrap = wrap;
    port.address = address_of_handle;
    port.pinned_allocate = pinned_allocate;
    port.pinned_release = pinned_release;
    port.stream_create = stream_create;
    port.stream_destroy = stream_destroy;
    port.synchronize = synchronize;
    port.event_record = event_record;
    port.event_poll = event_poll;
    port.event_destroy = event_destroy;
    port.elementwise = compute<tensor_port_elementwise, elementwise>;
    port.pool = compute<tensor_port_pool, pool>;
    port.reduce = compute<tensor_port_reduce, reduce>;
    return port;
}

} // namespace

tensor_status reserve_scratch(Call call, size_t bytes, void **memory)
{
    StreamState &stream = state_of(call);
    tensor_status status = TENSOR_OK;
    if (stream.scratch && bytes > stream.scratch_bytes) {
        if ((status = synchronize(call)))
            return status;
        status = check(call, cudaFree(stream.scratch), "cudaFree");
        stream.scratch = nullptr;
    }
    if (!status && !stream.scratch) {
        status = allocate(call, bytes, &stream.scratch);
        stream.scratch_bytes = bytes;
    }
    *memory = stream.scratch;
    return status;
}

} // namespace gpu

const tensor_port *tensor_port_cuda(void)
{
    static constexpr tensor_port table = gpu::make_table();
    return &table;
}

int tensor_cuda_call_index(const tensor_port_call *call)
{
    return gpu::device_of(call).index;
}

void *tensor_cuda_call_stream(const tensor_port_call *call)
{
    return call->stream ? gpu::stream_of(call).native : nullptr;
}
