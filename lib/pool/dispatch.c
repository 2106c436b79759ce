/* Hands a checked request to its port, packing the arrays that the port cannot take as they are. */
#include "pool.h"

#include <math.h>

tensor_port_array tensor_pool_array(const tensor_port_pool *request, const tensor_t *tensor)
{
    const bool first = request->layout == TENSOR_CHANNELS_FIRST;
    const int rank = request->spatial_rank, channel = first ? 1 : rank + 1;
    tensor_port_array array = {tensor_buffer(tensor),
                               tensor->dtype,
                               2 + TENSOR_MAX_SPATIAL,
                               {tensor->shape[0], tensor->shape[channel]},
                               {tensor->strides[0], tensor->strides[channel]}};
    for (int a = TENSOR_MAX_SPATIAL - 1; a >= 0; a--) {
        const int i = a - (TENSOR_MAX_SPATIAL - rank);
        array.shape[2 + a] = i < 0 ? 1 : tensor->shape[1 + first + i];
        array.strides[2 + a] =
            i < 0 ? array.shape[3 + a] * array.strides[3 + a] : tensor->strides[1 + first + i];
    }
    return array;
}

static bool is_written(const tensor_port_pool *request, int role)
{
    return role == TENSOR_ROLE_OUTPUT || role == TENSOR_ROLE_GRAD_INPUT ||
           (role == TENSOR_ROLE_INDICES && request->pass == TENSOR_PORT_FORWARD);
}

/* An axis of extent 1 may have any stride in a dense tensor. A port that takes no strides gets the
 * one that it would work out itself. */
static tensor_port_array dense_array(const tensor_port_pool *request, const tensor_t *tensor)
{
    tensor_t dense = *tensor;
    int64_t step = 1;
    for (int dim = dense.ndim - 1; dim >= 0; step *= dense.shape[dim--])
        dense.strides[dim] = step;
    return tensor_pool_array(request, &dense);
}

/* Points the request at each tensor, or at a packed stand-in for it. */
static tensor_status describe(tensor_port_pool *request, const tensor_t *const *tensors,
                              tensor_t *packed)
{
    tensor_port_array *const arrays[TENSOR_ROLE_COUNT] = {&request->input, &request->output,
                                                          &request->indices, &request->grad_output,
                                                          &request->grad_input};
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++) {
        const tensor_t *tensor = tensors[role];
        if (!tensor)
            continue;
        if (!tensor_suits_port(tensor)) {
            const tensor_status status = tensor_temporary(
                &packed[role], tensor->storage->device, tensor->dtype, tensor->ndim, tensor->shape);
            if (status)
                return status;
            tensor = &packed[role];
        }
        *arrays[role] = tensor_device_has(tensor->storage->device, TENSOR_PORT_STRIDES)
                            ? tensor_pool_array(request, tensor)
                            : dense_array(request, tensor);
    }
    request->has_indices = tensors[TENSOR_ROLE_INDICES] != NULL;
    return TENSOR_OK;
}

static tensor_status run(tensor_device *device, const tensor_port_pool *request,
                         const tensor_t *const *tensors, const tensor_t *packed)
{
    const tensor_port_call call = tensor_device_call(device);
    tensor_status status = TENSOR_OK;
    if (device->port.pool_check)
        status = tensor_port_answer(device, device->port.pool_check(&call, request));
    for (int role = 0; !status && role < TENSOR_ROLE_COUNT; role++)
        if (packed[role].storage && !is_written(request, role))
            status = tensor_transfer(&packed[role], tensors[role]);
    if (status)
        return status;

    tensor_device_count_work(device, false);
    status = tensor_port_result(device, device->port.pool(&call, request));
    for (int role = 0; !status && role < TENSOR_ROLE_COUNT; role++)
        if (packed[role].storage && is_written(request, role))
            status = tensor_transfer(tensors[role], &packed[role]);
    return status;
}

tensor_status tensor_pool_dispatch(tensor_port_pool *request,
                                   const tensor_t *const tensors[TENSOR_ROLE_COUNT])
{
    const bool backward = request->pass == TENSOR_PORT_BACKWARD;
    const tensor_t *result = tensors[backward ? TENSOR_ROLE_GRAD_INPUT : TENSOR_ROLE_OUTPUT];
    tensor_device *device = result->storage->device;
    if (result->numel == 0)
        return TENSOR_OK;
    if (!device->port.pool)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s has no pooling", device->port.name);
    if (isinf(request->p) && device->port.minor < 1)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                           "port %s was built for libtensor 1.0, which has no infinite p",
                           device->port.name);

    tensor_t packed[TENSOR_ROLE_COUNT];
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++)
        packed[role].storage = NULL;
    tensor_status status = describe(request, tensors, packed);
    if (!status)
        status = run(device, request, tensors, packed);
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++)
        tensor_storage_release(packed[role].storage);
    return tensor_device_settle(device, status);
}
