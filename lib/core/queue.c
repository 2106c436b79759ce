/* A device's queue: transfers, fences and synchronisation. */
#include "core.h"

#include <string.h>

tensor_status tensor_device_settle(tensor_device *device, tensor_status status)
{
    const tensor_status earlier =
        device->unreported ? atomic_exchange(&device->unreported, TENSOR_OK) : TENSOR_OK;
    if (status || !earlier)
        return status;
    return tensor_fail(earlier == TENSOR_ERR_MEMORY ? earlier : TENSOR_ERR_DEVICE,
                       "port %s: work that was queued earlier %s", device->port.name,
                       earlier == TENSOR_ERR_MEMORY ? "ran out of memory" : "failed");
}

static tensor_status ask_to_wait(const tensor_device *device)
{
    if (!device->port.wait_check)
        return TENSOR_OK;
    const tensor_port_call call = tensor_device_call(device);
    return device->port.wait_check(&call);
}

tensor_status tensor_device_may_wait(const tensor_device *device)
{
    const tensor_status status = ask_to_wait(device);
    return status ? tensor_port_answer(device, status) : TENSOR_OK;
}

bool tensor_device_is_captured(const tensor_device *device)
{
    return ask_to_wait(device) == TENSOR_ERR_UNSUPPORTED;
}

void tensor_device_drain(tensor_device *device)
{
    if (!device->port.synchronize)
        return;
    const tensor_port_call call = tensor_device_call(device);
    const tensor_status status = device->port.synchronize(&call);
    if (status)
        device->unreported = status;
}

tensor_status tensor_device_synchronize(tensor_device *device)
{
    if (!device || !device->port.synchronize)
        return TENSOR_OK;
    const tensor_status status = tensor_device_may_wait(device);
    if (status)
        return status;
    tensor_storage_collect(device, false);
    const tensor_port_call call = tensor_device_call(device);
    return tensor_device_settle(device,
                                tensor_port_result(device, device->port.synchronize(&call)));
}

static tensor_status copy_now(tensor_device *device, void *to, const void *from, size_t bytes)
{
    const tensor_status status = tensor_device_synchronize(device);
    if (!status)
        memcpy(to, from, bytes);
    return status;
}

tensor_status tensor_device_upload(tensor_device *device, tensor_port_buffer to, const void *from,
                                   size_t bytes)
{
    if (bytes == 0)
        return TENSOR_OK;
    if (tensor_device_has(device, TENSOR_PORT_HOST_MEMORY))
        return copy_now(device, tensor_port_pointer(to), from, bytes);
    const tensor_port_call call = tensor_device_call(device);
    return tensor_port_result(device, device->port.upload(&call, to, from, bytes));
}

tensor_status tensor_device_download(tensor_device *device, void *to, tensor_port_buffer from,
                                     size_t bytes)
{
    if (bytes == 0)
        return TENSOR_OK;
    if (tensor_device_has(device, TENSOR_PORT_HOST_MEMORY))
        return copy_now(device, to, tensor_port_pointer(from), bytes);
    const tensor_port_call call = tensor_device_call(device);
    return tensor_port_result(device, device->port.download(&call, to, from, bytes));
}

/* Its caller is about to reuse memory. The fence's own failure is the one to report. */
static tensor_status wait_if_failed(const tensor_device *device, tensor_status status)
{
    if (status) {
        const tensor_port_call call = tensor_device_call(device);
        (void)device->port.synchronize(&call);
    }
    return status;
}

tensor_status tensor_fence_record(tensor_device *device, void **fence)
{
    *fence = NULL;
    if (!device->port.event_record)
        return tensor_device_synchronize(device);
    const tensor_port_call call = tensor_device_call(device);
    return wait_if_failed(device,
                          tensor_port_result(device, device->port.event_record(&call, fence)));
}

void tensor_fence_drop(tensor_device *device, void *fence)
{
    if (!fence || !device->port.event_destroy)
        return;
    const tensor_port_call call = tensor_device_call(device);
    device->port.event_destroy(&call, fence);
}

tensor_status tensor_fence_poll(tensor_device *device, void **fence)
{
    if (!*fence)
        return TENSOR_OK;
    int32_t done = 0;
    const tensor_port_call call = tensor_device_call(device);
    const tensor_status status =
        tensor_port_result(device, device->port.event_poll(&call, *fence, &done));
    if (status || done) {
        tensor_fence_drop(device, *fence);
        *fence = NULL;
    }
    return wait_if_failed(device, status);
}
