/* Views: other geometries over a tensor's storage. */
#include "core.h"

#include <inttypes.h>

static tensor_status publish_view(tensor_t **view, tensor_t *value)
{
    value->resizable = false;
    tensor_storage_retain(value->storage);
    return tensor_publish(view, value);
}

static tensor_status check_base(const tensor_t *base)
{
    return base ? TENSOR_OK : tensor_fail(TENSOR_ERR_ARGUMENT, "the base of the view is null");
}

static tensor_status check_dim(const tensor_t *base, int dim)
{
    if (base && (dim < 0 || dim >= base->ndim))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "shape %s has no dimension %d",
                           tensor_format_shape(base->ndim, base->shape).text, dim);
    return check_base(base);
}

tensor_status tensor_slice(tensor_t **view, const tensor_t *base, int dim, int64_t start,
                           int64_t stop, int64_t step)
{
    const tensor_status status = check_dim(base, dim);
    if (status)
        return status;
    const int64_t extent = base->shape[dim];
    const bool inside = step > 0 ? 0 <= start && start <= stop && stop <= extent
                                 : -1 <= stop && stop <= start && start < extent;
    if (step == 0 || !inside)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "dimension %d, of extent %" PRId64 ", has no slice from %" PRId64
                           " to %" PRId64 " in steps of %" PRId64,
                           dim, extent, start, stop, step);

    const int64_t last = step > 0 ? stop - 1 : stop + 1;
    const int64_t count = start == stop ? 0 : (last - start) / step + 1;
    tensor_t made = tensor_narrow(base, dim, start, count);
    if (count > 1)
        made.strides[dim] *= step;
    return publish_view(view, &made);
}

tensor_status tensor_transpose(tensor_t **view, const tensor_t *base, int dim0, int dim1)
{
    tensor_status status;
    if ((status = check_dim(base, dim0)) || (status = check_dim(base, dim1)))
        return status;
    tensor_t made = *base;
    made.shape[dim0] = base->shape[dim1];
    made.shape[dim1] = base->shape[dim0];
    made.strides[dim0] = base->strides[dim1];
    made.strides[dim1] = base->strides[dim0];
    return publish_view(view, &made);
}

/* Splits the base's evenly spaced runs among the new dimensions, innermost first. */
static bool restride(tensor_t *made, const tensor_t *base)
{
    int from = base->ndim;
    int64_t left = 1,
            /* The current run's entries that no dimension has taken yet, and their spacing. */
        stride = 1;
    for (int i = made->ndim - 1; i >= 0; i--) {
        if (made->shape[i] == 1)
            continue;
        while (left % made->shape[i]) {
            from--;
            if (left == 1)
                stride = base->strides[from];
            else if (base->shape[from] != 1 && base->strides[from] != stride * left)
                return false;
            left *= base->shape[from];
        }
        made->strides[i] = stride;
        stride *= made->shape[i];
        left /= made->shape[i];
    }
    return true;
}

tensor_status tensor_reshape(tensor_t **view, const tensor_t *base, int ndim, const int64_t *shape)
{
    tensor_status status = check_base(base);
    if (status)
        return status;
    tensor_t made = *base;
    if ((status = tensor_set_geometry(&made, base->dtype, ndim, shape, NULL)))
        return status;
    if (made.numel != base->numel)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "shape %s has %" PRId64 " elements, and the base has %" PRId64,
                           tensor_format_shape(ndim, shape).text, made.numel, base->numel);
    if (made.numel && !restride(&made, base))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "shape %s with strides %s needs a copy to become %s",
                           tensor_format_shape(base->ndim, base->shape).text,
                           tensor_format_shape(base->ndim, base->strides).text,
                           tensor_format_shape(ndim, shape).text);
    return publish_view(view, &made);
}

tensor_status tensor_view(tensor_t **view, const tensor_t *base, int64_t byte_offset,
                          tensor_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *strides)
{
    tensor_status status = check_base(base);
    if (status)
        return status;
    tensor_t made = *base;
    if ((status = tensor_set_geometry(&made, dtype, ndim, shape, strides)))
        return status;
    int64_t low, high;
    tensor_span(&made, &low, &high);
    const int64_t bytes = base->storage->bytes;
    if (byte_offset < -low - base->offset || byte_offset > bytes - high - base->offset)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "a view of %" PRId64 " bytes at offset %" PRId64
                           " leaves its storage of %" PRId64 " bytes",
                           high - low, byte_offset, bytes);
    made.offset += byte_offset;
    const uintptr_t address = (uintptr_t)tensor_storage_address(base->storage) + made.offset;
    if (address & (tensor_dtype_size(dtype) - 1))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "offset %" PRId64 " is not aligned for %s",
                           byte_offset, tensor_dtype_name(dtype));
    return publish_view(view, &made);
}
