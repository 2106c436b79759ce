/* Counted blocks of device memory, which tensors and their views share. */
#include "core.h"

#include <stdlib.h>

#define CACHE_LINE 64

static bool is_pinned(const tensor_storage *storage)
{
    return storage->pinned_for && storage->pinned_for->port.pinned_allocate;
}

static tensor_status allocate(tensor_storage *storage)
{
    const tensor_device *device = is_pinned(storage) ? storage->pinned_for : storage->device;
    const tensor_port_call call = tensor_device_call(device);
    const size_t bytes = storage->bytes;
    if (is_pinned(storage))
        return tensor_port_result(device,
                                  device->port.pinned_allocate(&call, bytes, &storage->memory));
    if (device->port.allocate)
        return tensor_port_result(device, device->port.allocate(&call, bytes, &storage->memory));

    const size_t alignment =
        device->info.alignment > CACHE_LINE ? device->info.alignment : CACHE_LINE;
    storage->memory = aligned_alloc(alignment, (bytes + alignment - 1) & ~(alignment - 1));
    return storage->memory ? TENSOR_OK
                           : tensor_fail(TENSOR_ERR_MEMORY, "out of memory for %zu bytes", bytes);
}

static tensor_status adopt(tensor_storage *storage, void *address)
{
    const tensor_device *device = storage->device;
    if (tensor_device_has(device, TENSOR_PORT_HOST_MEMORY)) {
        storage->memory = address;
        return TENSOR_OK;
    }
    if (!device->port.wrap)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s cannot wrap memory", device->port.name);
    const tensor_port_call call = tensor_device_call(device);
    return tensor_port_result(device,
                              device->port.wrap(&call, address, storage->bytes, &storage->memory));
}

/* Frees the memory even if synchronising fails. The next synchronisation reports the failure. */
static void give_back(const tensor_storage *storage)
{
    tensor_device *device = storage->pinned_for ? storage->pinned_for : storage->device;
    const tensor_port_call call = tensor_device_call(device);
    const tensor_status status =
        device->port.synchronize ? device->port.synchronize(&call) : TENSOR_OK;
    if (status)
        device->unreported = status;

    if (storage->wrapped) {
        if (!tensor_device_has(device, TENSOR_PORT_HOST_MEMORY) && device->port.unwrap)
            device->port.unwrap(&call, storage->memory);
    } else if (is_pinned(storage)) {
        device->port.pinned_release(&call, storage->memory);
    } else if (storage->device->port.release) {
        device->port.release(&call, storage->memory);
    } else {
        free(storage->memory);
    }
}

/* Wraps `address` if there is one, and otherwise allocates. */
static tensor_status make(tensor_storage **storage, tensor_device *device,
                          tensor_device *pinned_for, bool wrapped, void *address, size_t bytes)
{
    tensor_storage *made = malloc(sizeof *made);
    if (!made)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a tensor's storage");
    *made = (tensor_storage){.device = device,
                             .pinned_for = pinned_for,
                             .bytes = bytes,
                             .wrapped = wrapped,
                             .references = 1};
    const tensor_status status = bytes == 0 ? TENSOR_OK
                                 : wrapped  ? adopt(made, address)
                                            : allocate(made);
    if (status) {
        free(made);
        return status;
    }
    tensor_device_retain(device);
    tensor_device_retain(pinned_for);
    *storage = made;
    return TENSOR_OK;
}

tensor_status tensor_storage_new(tensor_storage **storage, tensor_device *device,
                                 tensor_device *pinned_for, size_t bytes)
{
    return make(storage, device, pinned_for, false, NULL, bytes);
}

tensor_status tensor_storage_wrap(tensor_storage **storage, tensor_device *device, void *address,
                                  size_t bytes)
{
    return make(storage, device, NULL, true, address, bytes);
}

void tensor_storage_retain(tensor_storage *storage)
{
    storage->references++;
}

void tensor_storage_release(tensor_storage *storage)
{
    if (!storage || --storage->references)
        return;
    if (storage->bytes)
        give_back(storage);
    if (storage->release)
        storage->release(storage->release_context);
    tensor_device_close(storage->pinned_for);
    tensor_device_close(storage->device);
    free(storage);
}

void tensor_storage_hold(tensor_storage *storage)
{
    tensor_storage_retain(storage);
    storage->holds++;
}

void tensor_storage_unhold(tensor_storage *storage)
{
    storage->holds--;
    tensor_storage_release(storage);
}

void tensor_storage_swap(tensor_storage *a, tensor_storage *b)
{
    void *const memory = a->memory;
    const size_t bytes = a->bytes, spare = a->spare;
    a->memory = b->memory;
    a->bytes = b->bytes;
    a->spare = b->spare;
    b->memory = memory;
    b->bytes = bytes;
    b->spare = spare;
}

char *tensor_storage_address(const tensor_storage *storage)
{
    const tensor_device *device = storage->device;
    if (tensor_device_has(device, TENSOR_PORT_HOST_MEMORY))
        return storage->memory;
    if (!storage->bytes || !device->port.address)
        return NULL;
    const tensor_port_call call = tensor_device_call(device);
    return device->port.address(&call, storage->memory);
}
