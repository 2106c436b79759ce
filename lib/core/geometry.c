/* Shapes and strides: their limits, and what follows from them. */
#include "core.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool multiply_within_limit(int64_t a, int64_t b, int64_t *product)
{
    return !__builtin_mul_overflow(a, b, product) && *product <= TENSOR_MAX_BYTES &&
           *product >= -TENSOR_MAX_BYTES;
}

/* Empty tensors are held to the limit too, so that no later arithmetic on them overflows. */
static bool strides_within_limit(const tensor_t *tensor)
{
    int64_t span = 0;
    for (int i = 0; i < tensor->ndim; i++) {
        int64_t step, reach;
        if (!multiply_within_limit(tensor->strides[i], tensor_dtype_size(tensor->dtype), &step) ||
            !multiply_within_limit(llabs(step), tensor->shape[i] - 1, &reach))
            return false;
        span += reach > 0 ? reach : 0;
        if (span > TENSOR_MAX_BYTES)
            return false;
    }
    return true;
}

tensor_status tensor_set_geometry(tensor_t *tensor, tensor_dtype dtype, int ndim,
                                  const int64_t *shape, const int64_t *strides)
{
    const int64_t size = tensor_dtype_size(dtype);
    if (size == 0)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "%d is not a data type", (int)dtype);
    if (ndim < 0 || ndim > TENSOR_MAX_DIMS)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "a tensor has 0 to %d dimensions, not %d",
                           TENSOR_MAX_DIMS, ndim);
    if (ndim && !shape)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the shape of %d dimensions is null", ndim);

    tensor_t made = {tensor->storage, tensor->offset, dtype, ndim, 1, {0}, {0}, tensor->resizable};
    int64_t dense_bytes = size;
    for (int i = ndim - 1; i >= 0; i--) {
        if (shape[i] < 0)
            return tensor_fail(TENSOR_ERR_ARGUMENT, "dimension %d has the negative extent %" PRId64,
                               i, shape[i]);
        made.shape[i] = shape[i];
        made.strides[i] = strides ? strides[i] : dense_bytes / size;
        if (!multiply_within_limit(dense_bytes, shape[i] ? shape[i] : 1, &dense_bytes))
            return tensor_fail(TENSOR_ERR_ARGUMENT,
                               "the byte size of shape %s in %s overflows: the limit is 2^61",
                               tensor_format_shape(ndim, shape).text, tensor_dtype_name(dtype));
        made.numel *= shape[i];
    }
    if (strides && !strides_within_limit(&made))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the span of strides %s on shape %s overflows: the limit is 2^61 bytes",
                           tensor_format_shape(ndim, strides).text,
                           tensor_format_shape(ndim, shape).text);
    *tensor = made;
    return TENSOR_OK;
}

void tensor_span(const tensor_t *tensor, int64_t *low, int64_t *high)
{
    const int64_t size = tensor_dtype_size(tensor->dtype);
    *low = *high = 0;
    if (tensor->numel == 0)
        return;
    *high = size;
    for (int i = 0; i < tensor->ndim; i++) {
        const int64_t reach = tensor->strides[i] * size * (tensor->shape[i] - 1);
        *(reach < 0 ? low : high) += reach;
    }
}

bool tensor_is_contiguous(const tensor_t *tensor)
{
    int64_t dense = 1;
    for (int i = tensor->ndim - 1; i >= 0; i--) {
        if (tensor->shape[i] != 1 && tensor->strides[i] != dense)
            return tensor->numel == 0;
        dense *= tensor->shape[i];
    }
    return true;
}

tensor_t tensor_narrow(const tensor_t *tensor, int dim, int64_t start, int64_t count)
{
    tensor_t part = *tensor;
    part.resizable = false;
    part.shape[dim] = count;
    part.numel = tensor->numel ? tensor->numel / tensor->shape[dim] * count : 0;
    if (part.numel)
        part.offset += start * tensor->strides[dim] * (int64_t)tensor_dtype_size(tensor->dtype);
    return part;
}

tensor_port_array tensor_array(const tensor_t *tensor)
{
    tensor_port_array array = {tensor_buffer(tensor), tensor->dtype, tensor->ndim, {0}, {0}};
    memcpy(array.shape, tensor->shape, sizeof array.shape);
    memcpy(array.strides, tensor->strides, sizeof array.strides);
    return array;
}
