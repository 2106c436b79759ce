/* Changing a tensor's shape: on request, or to fit it as an output. */
#include "core.h"

#include <inttypes.h>

/* Gives `fit->view` a new geometry, and says how large its storage must be. */
static tensor_status plan(tensor_fit *fit, tensor_t *target, const char *name, int ndim,
                          const int64_t *shape, const int64_t *strides, size_t *needed)
{
    tensor_storage *storage = target->storage;
    fit->view = *target;
    tensor_status status = tensor_set_geometry(&fit->view, target->dtype, ndim, shape, strides);
    if (status)
        return status;
    if (storage->holds)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "%s cannot be resized while its storage is in flight or exported", name);
    int64_t low, high;
    tensor_span(&fit->view, &low, &high);
    if (low < 0)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "a resize cannot take the negative strides %s",
                           tensor_format_shape(ndim, strides).text);
    *needed = target->offset + high;
    if (*needed > storage->bytes && storage->wrapped)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "wrapped memory of %zu bytes cannot grow to %zu for shape %s",
                           storage->bytes, *needed, tensor_format_shape(ndim, shape).text);
    return TENSOR_OK;
}

/* Gives `fit->view` fresh storage of the same kind. */
static tensor_status renew(tensor_fit *fit, size_t bytes)
{
    const tensor_storage *old = fit->view.storage;
    return tensor_storage_new(&fit->view.storage, old->device, old->pinned_for, bytes);
}

tensor_status tensor_fit_begin(tensor_fit *fit, tensor_t *output, const char *name, int ndim,
                               const int64_t *shape)
{
    fit->target = NULL;
    if (tensor_has_shape(output, ndim, shape)) {
        fit->view = *output;
        return tensor_check_writable(output, name);
    }
    if (!output->resizable)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "%s has shape %s and needs %s; views and wrapped memory are not resized",
                           name, tensor_format_shape(output->ndim, output->shape).text,
                           tensor_format_shape(ndim, shape).text);
    size_t needed;
    tensor_status status = plan(fit, output, name, ndim, shape, NULL, &needed);
    if (!status && needed > output->storage->bytes)
        status = renew(fit, needed);
    fit->target = status ? NULL : output;
    return status;
}

void tensor_fit_end(tensor_fit *fit, bool commit)
{
    if (!fit->target)
        return;
    tensor_storage *kept = fit->target->storage, *fresh = fit->view.storage;
    if (commit) {
        *fit->target = fit->view;
        fit->target->storage = kept;
    }
    if (fresh != kept) {
        if (commit)
            tensor_storage_swap(kept, fresh);
        tensor_storage_release(fresh);
    }
    fit->target = NULL;
}

static tensor_status keep_contents(tensor_storage *to, tensor_storage *from)
{
    const int64_t bytes = from->bytes;
    const tensor_t source = {from, 0, TENSOR_U8, 1, bytes, {bytes}, {1}, false};
    tensor_t target = source;
    target.storage = to;
    return tensor_transfer(&target, &source);
}

/* Storage that must move grows by half if memory allows, so that it seldom moves again. */
static tensor_status grow(tensor_fit *fit, size_t needed)
{
    tensor_storage *old = fit->view.storage;
    const size_t ample = old->bytes + old->bytes / 2;
    tensor_status status = TENSOR_OK;
    if (needed > old->bytes + old->spare) {
        /* In a capture, the contents would move only when the graph ran, and then each time. */
        if ((status = tensor_device_may_wait(old->device)))
            return status;
        status = renew(fit, ample > needed ? ample : needed);
        if (status == TENSOR_ERR_MEMORY && ample > needed)
            status = renew(fit, needed);
        if (!status)
            status = keep_contents(fit->view.storage, old);
    }
    if (!status) {
        tensor_storage *grown = fit->view.storage;
        grown->spare = grown->bytes + grown->spare - needed;
        grown->bytes = needed;
    }
    return status;
}

tensor_status tensor_resize(tensor_t *tensor, int ndim, const int64_t *shape,
                            const int64_t *strides)
{
    if (!tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensor to resize is null");
    tensor_fit fit = {.target = tensor};
    size_t needed;
    tensor_status status = plan(&fit, tensor, "the tensor", ndim, shape, strides, &needed);
    if (!status && needed > tensor->storage->bytes)
        status = grow(&fit, needed);
    tensor_fit_end(&fit, !status);
    return status;
}
