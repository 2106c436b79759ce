/* Tensor handles: creation, freeing and accessors. */
#include "core.h"

#include <stdlib.h>

tensor_status tensor_publish(tensor_t **handle, const tensor_t *value)
{
    tensor_t *made = handle ? malloc(sizeof *made) : NULL;
    if (!made) {
        tensor_storage_release(value->storage);
        return handle ? tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a tensor")
                      : tensor_fail(TENSOR_ERR_ARGUMENT, "there is nowhere to put the tensor");
    }
    *made = *value;
    *handle = made;
    return TENSOR_OK;
}

static tensor_status lay_out(tensor_t *tensor, tensor_device **device, tensor_dtype dtype, int ndim,
                             const int64_t *shape)
{
    *tensor = (tensor_t){.resizable = true};
    const tensor_status status = tensor_device_resolve(device);
    return status ? status : tensor_set_geometry(tensor, dtype, ndim, shape, NULL);
}

tensor_status tensor_temporary(tensor_t *tensor, tensor_device *device, tensor_dtype dtype,
                               int ndim, const int64_t *shape)
{
    const tensor_status status = lay_out(tensor, &device, dtype, ndim, shape);
    return status ? status
                  : tensor_storage_scratch(&tensor->storage, device, tensor_nbytes(tensor));
}

static tensor_status make_dense(tensor_t **tensor, tensor_device *device, tensor_device *pinned_for,
                                tensor_dtype dtype, int ndim, const int64_t *shape)
{
    tensor_t made;
    tensor_status status = lay_out(&made, &device, dtype, ndim, shape);
    if (!status)
        status = tensor_storage_new(&made.storage, device, pinned_for, tensor_nbytes(&made));
    return status ? status : tensor_publish(tensor, &made);
}

tensor_status tensor_new(tensor_t **tensor, tensor_device *device, tensor_dtype dtype, int ndim,
                         const int64_t *shape)
{
    return make_dense(tensor, device, NULL, dtype, ndim, shape);
}

tensor_status tensor_new_pinned(tensor_t **tensor, tensor_device *device, tensor_dtype dtype,
                                int ndim, const int64_t *shape)
{
    return make_dense(tensor, NULL, device, dtype, ndim, shape);
}

tensor_status tensor_wrap(tensor_t **tensor, tensor_device *device, void *data, tensor_dtype dtype,
                          int ndim, const int64_t *shape, const int64_t *strides)
{
    tensor_t made = {0};
    tensor_status status;
    if ((status = tensor_device_resolve(&device)) ||
        (status = tensor_set_geometry(&made, dtype, ndim, shape, strides)))
        return status;
    if (!data && made.numel)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the memory to wrap is null");
    if ((uintptr_t)data & (tensor_dtype_size(dtype) - 1))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "address %p is not aligned for %s", data,
                           tensor_dtype_name(dtype));
    int64_t low, high;
    tensor_span(&made, &low, &high);
    made.offset = -low;
    status =
        tensor_storage_wrap(&made.storage, device, low ? (char *)data + low : data, high - low);
    return status ? status : tensor_publish(tensor, &made);
}

void tensor_free(tensor_t *tensor)
{
    if (!tensor)
        return;
    tensor_storage_release(tensor->storage);
    free(tensor);
}

int tensor_ndim(const tensor_t *tensor)
{
    return tensor->ndim;
}

const int64_t *tensor_shape(const tensor_t *tensor)
{
    return tensor->shape;
}

const int64_t *tensor_strides(const tensor_t *tensor)
{
    return tensor->strides;
}

int64_t tensor_numel(const tensor_t *tensor)
{
    return tensor->numel;
}

size_t tensor_nbytes(const tensor_t *tensor)
{
    return (size_t)tensor->numel * tensor_dtype_size(tensor->dtype);
}

tensor_dtype tensor_get_dtype(const tensor_t *tensor)
{
    return tensor->dtype;
}

tensor_device *tensor_get_device(const tensor_t *tensor)
{
    return tensor->storage->device->is_host ? NULL : tensor->storage->device;
}

void *tensor_data(const tensor_t *tensor)
{
    char *start = tensor_storage_address(tensor->storage);
    return start ? start + tensor->offset : NULL;
}
