/* Counted blocks of device memory, which tensors and their views share. */
#include "core.h"

#include <stdlib.h>

#define CACHE_LINE 64
#define LEAST_BORROWED 4096

static bool is_pinned(const tensor_storage *storage)
{
    return storage->pinned_for && storage->pinned_for->port.pinned_allocate;
}

/* The device whose queued work may use the storage. */
static tensor_device *user_of(const tensor_storage *storage)
{
    return storage->pinned_for ? storage->pinned_for : storage->device;
}

static tensor_status allocate(tensor_storage *storage)
{
    const tensor_device *device = is_pinned(storage) ? storage->pinned_for : storage->device;
    const tensor_port_call call = tensor_device_call(device);
    const size_t bytes = storage->bytes;
    if (is_pinned(storage))
        return tensor_port_result(device,
                                  device->port.pinned_allocate(&call, bytes, &storage->memory));
    if (storage->kind == TENSOR_STORAGE_SCRATCH) {
        storage->stream = call.stream;
        return tensor_port_result(device,
                                  device->port.scratch_allocate(&call, bytes, &storage->memory));
    }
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

/* ---- Freeing ---- */

static void give_back(const tensor_storage *storage)
{
    const tensor_device *device = user_of(storage);
    tensor_port_call call = tensor_device_call(device);
    if (storage->wrapped) {
        if (!tensor_device_has(device, TENSOR_PORT_HOST_MEMORY) && device->port.unwrap)
            device->port.unwrap(&call, storage->memory);
    } else if (is_pinned(storage)) {
        device->port.pinned_release(&call, storage->memory);
    } else if (storage->kind == TENSOR_STORAGE_SCRATCH) {
        call.stream = storage->stream;
        device->port.scratch_release(&call, storage->memory);
    } else if (storage->device->port.release) {
        device->port.release(&call, storage->memory);
    } else {
        free(storage->memory);
    }
}

static void destroy(tensor_storage *storage)
{
    if (storage->bytes)
        give_back(storage);
    if (storage->release)
        storage->release(storage->release_context);
    free(storage);
}

/* A device's memory that was only wrapped goes back to nobody: its owner orders its own work. */
static bool must_wait(const tensor_storage *storage)
{
    const tensor_device *device = user_of(storage);
    if (!storage->bytes || !device->port.synchronize || storage->kind == TENSOR_STORAGE_SCRATCH)
        return false;
    return !storage->wrapped || storage->release || device->port.unwrap ||
           tensor_device_has(device, TENSOR_PORT_HOST_MEMORY);
}

static void keep(tensor_storage *_Atomic *list, tensor_storage *storage)
{
    tensor_device *device = user_of(storage);
    pthread_mutex_lock(&device->lock);
    storage->next = *list;
    *list = storage;
    pthread_mutex_unlock(&device->lock);
}

/* Frees the memory even if synchronising fails. The next synchronisation reports the failure. */
static void destroy_all(tensor_device *device, tensor_storage *_Atomic *list)
{
    pthread_mutex_lock(&device->lock);
    tensor_storage *next = atomic_exchange(list, NULL);
    pthread_mutex_unlock(&device->lock);
    if (next)
        tensor_device_drain(device);
    for (tensor_storage *storage; (storage = next);) {
        next = storage->next;
        destroy(storage);
    }
}

void tensor_storage_collect(tensor_device *device, bool closing)
{
    if (device->deferred && !tensor_device_is_aside(device) && !tensor_device_is_captured(device))
        destroy_all(device, &device->deferred);
    if (closing) {
        destroy_all(device, &device->idle);
        destroy_all(device, &device->captured);
    }
}

void tensor_storage_release(tensor_storage *storage)
{
    if (!storage || --storage->references)
        return;
    tensor_device *device = storage->device, *pinned_for = storage->pinned_for;
    tensor_device *user = user_of(storage);
    if (storage->kind == TENSOR_STORAGE_BORROWED) {
        keep(&user->idle, storage);
    } else if (!must_wait(storage)) {
        destroy(storage);
    } else if (tensor_device_is_aside(user)) {
        keep(&user->deferred, storage);
    } else if (tensor_device_is_captured(user)) {
        keep(&user->captured, storage);
    } else {
        tensor_device_drain(user);
        destroy(storage);
        tensor_storage_collect(user, false);
    }
    tensor_device_close(pinned_for);
    tensor_device_close(device);
}

/* ---- Making ---- */

static tensor_status hand_out(tensor_storage **storage, tensor_storage *made)
{
    made->references = 1;
    tensor_device_retain(made->device);
    tensor_device_retain(made->pinned_for);
    *storage = made;
    return TENSOR_OK;
}

/* Wraps `address` if the plan says so, and otherwise allocates. */
static tensor_status make(tensor_storage **storage, const tensor_storage *plan, void *address)
{
    tensor_storage *made = malloc(sizeof *made);
    if (!made)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a tensor's storage");
    *made = *plan;
    const tensor_status status = made->bytes == 0 ? TENSOR_OK
                                 : made->wrapped  ? adopt(made, address)
                                                  : allocate(made);
    if (!status)
        return hand_out(storage, made);
    free(made);
    return status;
}

tensor_status tensor_storage_new(tensor_storage **storage, tensor_device *device,
                                 tensor_device *pinned_for, size_t bytes)
{
    const tensor_storage plan = {.device = device, .pinned_for = pinned_for, .bytes = bytes};
    tensor_storage_collect(user_of(&plan), false);
    return make(storage, &plan, NULL);
}

tensor_status tensor_storage_wrap(tensor_storage **storage, tensor_device *device, void *address,
                                  size_t bytes)
{
    return make(storage, &(tensor_storage){.device = device, .bytes = bytes, .wrapped = true},
                address);
}

tensor_status tensor_storage_scratch(tensor_storage **storage, tensor_device *device, size_t bytes)
{
    const tensor_storage_kind kind =
        device->port.scratch_allocate ? TENSOR_STORAGE_SCRATCH : TENSOR_STORAGE_OWN;
    return make(storage, &(tensor_storage){.device = device, .bytes = bytes, .kind = kind}, NULL);
}

static tensor_storage *take_idle(tensor_device *device, const tensor_storage *like)
{
    pthread_mutex_lock(&device->lock);
    tensor_storage *before = NULL, *found = device->idle;
    for (; found && (found->bytes != like->bytes || found->pinned_for != like->pinned_for);
         found = found->next)
        before = found;
    if (found && before)
        before->next = found->next;
    else if (found)
        device->idle = found->next;
    pthread_mutex_unlock(&device->lock);
    return found;
}

/* Sizes are powers of two, so that there are few, and nothing need be freed to make room. */
tensor_status tensor_storage_borrow(tensor_storage **storage, tensor_device *device, bool pinned,
                                    size_t bytes)
{
    tensor_storage plan = {.device = pinned ? NULL : device,
                           .pinned_for = pinned ? device : NULL,
                           .bytes = LEAST_BORROWED,
                           .kind = TENSOR_STORAGE_BORROWED};
    while (plan.bytes < bytes)
        plan.bytes *= 2;
    tensor_storage *idle = take_idle(device, &plan);
    if (idle)
        return hand_out(storage, idle);
    const tensor_status status = tensor_device_resolve(&plan.device);
    return status ? status : make(storage, &plan, NULL);
}

/* ---- Sharing ---- */

void tensor_storage_retain(tensor_storage *storage)
{
    storage->references++;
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
