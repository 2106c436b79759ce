/* The pooling entry: picks a driver. */
#include "pool.h"

tensor_cpu_view tensor_cpu_view_of(const tensor_port_array *array)
{
    int64_t steps[2 + TENSOR_MAX_SPATIAL];
    for (int i = 0; i < 2 + TENSOR_MAX_SPATIAL; i++)
        steps[i] = array->shape[i] > 1 ? array->strides[i] * tensor_cpu_size(array->dtype) : 0;
    return (tensor_cpu_view){
        tensor_port_pointer(array->data), steps[0], steps[1], {steps[2], steps[3], steps[4]}};
}

bool tensor_cpu_channels_are_inner(const tensor_port_array *array)
{
    return array->shape[1] > 1 && array->strides[1] == 1;
}

tensor_status tensor_cpu_pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    if (request->pass == TENSOR_PORT_UNPOOL)
        return tensor_cpu_scatter(call, request);
    const bool backward = request->pass == TENSOR_PORT_BACKWARD;
    switch (request->mode) {
    case TENSOR_POOL_MAX:
        if (backward)
            return tensor_cpu_scatter(call, request);
        if (request->has_indices)
            return tensor_cpu_argmax(call, request);
        break;
    case TENSOR_POOL_LP:
        return backward ? tensor_cpu_scatter(call, request) : tensor_cpu_lp(call, request);
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM: break;
    }
    return tensor_cpu_pool_by_passes(call, request, NULL);
}
