/* The port table: devices, memory and transfers. A memory handle is the device address. */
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
    DeviceState device = {{index, true}, PTHREAD_MUTEX_INITIALIZER, 0, {}};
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
    DeviceState &device = static_cast<DeviceState &>(device_of(call));
    while (device.idle_count)
        run(call, "cudaEventDestroy", cudaEventDestroy, device.idle_events[--device.idle_count]);
    pthread_mutex_destroy(&device.lock);
    free(&device);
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
    const tensor_status status = obtain(call, bytes, false, memory);
    const bool may_fit_now = status == TENSOR_ERR_MEMORY && call->stream && shed_scratch(call);
    return may_fit_now ? obtain(call, bytes, false, memory) : status;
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
    return on_stream(call, [&] {
        return check(call, cudaMemcpyAsync(to, from, bytes, kind, stream_of(call).native),
                     "cudaMemcpyAsync");
    });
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
    return on_stream(call, [&] {
        const cudaError_t error = cudaMemcpyPeerAsync(address_of(to), target, address_of(from),
                                                      source, bytes, stream_of(call).native);
        return check(call, error, "cudaMemcpyPeerAsync");
    });
}

/* ---- Computing ---- */

/* The host rounds scales and reciprocals for the kernels, so its floating-point mode matters. */
template <class Request, tensor_status (*queue)(Call, const Request &)>
tensor_status compute(Call call, const Request *request)
{
    const tensor_float_mode mode = tensor_float_mode_enter();
    const tensor_status status = on_stream(call, [&] { return queue(call, *request); });
    tensor_float_mode_leave(mode);
    return status;
}

tensor_status look_at_indices(Call call, const tensor_port_pool *request, int32_t *found)
{
    return on_stream(call, [&] { return find_bad_index(call, *request, found); });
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
    port.side_stream_create = side_stream_create;
    port.wait_check = wait_check;
    port.scratch_allocate = scratch_allocate;
    port.scratch_release = scratch_release;
    port.find_bad_index = look_at_indices;
    return port;
}

} // namespace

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
