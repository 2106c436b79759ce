/* Hands a checked request to its port, packing the arrays that the port cannot take as they are. */
#include "pool.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Compilers clear a struct of this size with an instruction that is slow to start. */
static void clear_array(tensor_port_array *array)
{
    memset(array, 0, offsetof(tensor_port_array, shape));
    memset(array->shape, 0, sizeof array->shape);
    memset(array->strides, 0, sizeof array->strides);
}

/* Fills in an array that has been cleared. */
static inline void set_array(tensor_port_array *restrict array, const tensor_port_pool *request,
                             const tensor_t *tensor, const int64_t *strides)
{
    const bool first = request->layout == TENSOR_CHANNELS_FIRST;
    const int rank = request->spatial_rank, channel = first ? 1 : rank + 1;
    array->data = tensor_buffer(tensor);
    array->dtype = tensor->dtype;
    array->ndim = 2 + TENSOR_MAX_SPATIAL;
    array->shape[0] = tensor->shape[0];
    array->shape[1] = tensor->shape[channel];
    array->strides[0] = strides[0];
    array->strides[1] = strides[channel];
#pragma GCC unroll 3
    for (int a = TENSOR_MAX_SPATIAL - 1; a >= 0; a--) {
        const int i = a - (TENSOR_MAX_SPATIAL - rank);
        array->shape[2 + a] = i < 0 ? 1 : tensor->shape[1 + first + i];
        array->strides[2 + a] =
            i < 0 ? array->shape[3 + a] * array->strides[3 + a] : strides[1 + first + i];
    }
}

tensor_port_array tensor_pool_array(const tensor_port_pool *request, const tensor_t *tensor)
{
    tensor_port_array array;
    clear_array(&array);
    set_array(&array, request, tensor, tensor->strides);
    return array;
}

static bool is_written(const tensor_port_pool *request, int role)
{
    return role == TENSOR_ROLE_OUTPUT || role == TENSOR_ROLE_GRAD_INPUT ||
           (role == TENSOR_ROLE_INDICES && request->pass == TENSOR_PORT_FORWARD);
}

/* An axis of extent 1 may have any stride in a dense tensor. A port that takes no strides gets the
 * one that it would work out itself. */
static const int64_t *strides_for_port(const tensor_t *tensor, int64_t *dense)
{
    if (tensor_device_has(tensor->storage->device, TENSOR_PORT_STRIDES))
        return tensor->strides;
    int64_t step = 1;
    for (int dim = tensor->ndim - 1; dim >= 0; step *= tensor->shape[dim--])
        dense[dim] = step;
    return dense;
}

/* Stand-ins for the tensors that the port cannot take as they are. */
typedef struct packing {
    int count;
    int roles[TENSOR_ROLE_COUNT];
    tensor_t tensors[TENSOR_ROLE_COUNT];
} packing;

/* Points an array of the request at a tensor, or at a packed stand-in for it. */
static tensor_status describe_role(tensor_port_array *array, const tensor_port_pool *request,
                                   const tensor_t *tensor, int role, packing *packed)
{
    if (!tensor_suits_port(tensor)) {
        tensor_t *const stand_in = &packed->tensors[packed->count];
        const tensor_status status = tensor_temporary(stand_in, tensor->storage->device,
                                                      tensor->dtype, tensor->ndim, tensor->shape);
        if (status)
            return status;
        packed->roles[packed->count++] = role;
        tensor = stand_in;
    }
    int64_t dense[TENSOR_MAX_DIMS] = {0};
    set_array(array, request, tensor, strides_for_port(tensor, dense));
    return TENSOR_OK;
}

static tensor_status describe(tensor_port_pool *request, const tensor_t *const *tensors,
                              packing *packed)
{
    tensor_port_array *const arrays[TENSOR_ROLE_COUNT] = {&request->input, &request->output,
                                                          &request->indices, &request->grad_output,
                                                          &request->grad_input};
    tensor_status status = TENSOR_OK;
#pragma GCC unroll 5
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++) {
        clear_array(arrays[role]);
        if (tensors[role] && !status)
            status = describe_role(arrays[role], request, tensors[role], role, packed);
    }
    request->has_indices = tensors[TENSOR_ROLE_INDICES] != NULL;
    return status;
}

static bool reads_indices(const tensor_port_pool *request, const tensor_t *const *tensors)
{
    return request->pass != TENSOR_PORT_FORWARD && tensors[TENSOR_ROLE_INDICES];
}

/* The port only says whether there is a bad index. The host then names the first. */
static tensor_status check_on_device(tensor_device *device, const tensor_port_pool *request,
                                     const tensor_t *indices)
{
    tensor_storage *flag;
    tensor_status status = tensor_storage_borrow(&flag, device, true, sizeof(int32_t));
    if (status)
        return status;
    int32_t *const found = flag->memory;
    *found = 0;
    const tensor_port_call call = tensor_device_call(device);
    status = tensor_port_result(device, device->port.find_bad_index(&call, request, found));
    if (status || (status = tensor_device_synchronize(device)))
        tensor_device_drain(device);
    else if (*found && !(status = tensor_pool_check_indices(request, indices)))
        status = tensor_fail(TENSOR_ERR_DEVICE, "port %s found a bad index, and there is none",
                             device->port.name);
    tensor_storage_release(flag);
    return status;
}

static tensor_status run(tensor_device *device, const tensor_port_pool *request,
                         const tensor_t *const *tensors, const packing *packed)
{
    const tensor_port_call call = tensor_device_call(device);
    tensor_status status = TENSOR_OK;
    if (device->port.pool_check)
        status = tensor_port_answer(device, device->port.pool_check(&call, request));
    for (int i = 0; !status && i < packed->count; i++)
        if (!is_written(request, packed->roles[i]))
            status = tensor_transfer(&packed->tensors[i], tensors[packed->roles[i]]);
    if (!status && device->port.find_bad_index && reads_indices(request, tensors))
        status = check_on_device(device, request, tensors[TENSOR_ROLE_INDICES]);
    if (status)
        return status;

    tensor_device_count_work(device, false);
    status = tensor_port_result(device, device->port.pool(&call, request));
    for (int i = 0; !status && i < packed->count; i++)
        if (is_written(request, packed->roles[i]))
            status = tensor_transfer(tensors[packed->roles[i]], &packed->tensors[i]);
    return status;
}

/* Refuses what the port is too old to know, and ends the request where its version's does. */
static tensor_status suit_version(tensor_port_pool *request, const tensor_device *device)
{
    if (device->port.minor < tensor_dtypes[request->dtype].pooled_since) {
        char feature[32];
        snprintf(feature, sizeof feature, "pooling of %s", tensor_dtype_name(request->dtype));
        return tensor_device_predates(device, feature);
    }
    if (device->port.minor >= 1)
        return TENSOR_OK;
    if (isinf(request->p))
        return tensor_device_predates(device, "infinite p");
    if (tensor_port_requantises(request))
        return tensor_device_predates(device, "rescale or output zero point");
    request->size = offsetof(tensor_port_pool, rescale);
    return TENSOR_OK;
}

tensor_status tensor_pool_dispatch(tensor_port_pool *request,
                                   const tensor_t *const tensors[TENSOR_ROLE_COUNT])
{
    const bool backward = request->pass == TENSOR_PORT_BACKWARD;
    const tensor_t *result = tensors[backward ? TENSOR_ROLE_GRAD_INPUT : TENSOR_ROLE_OUTPUT];
    tensor_device *device = result->storage->device;
    tensor_status status = TENSOR_OK;
    if (reads_indices(request, tensors) && !(status = tensor_device_may_wait(device)) &&
        !device->port.find_bad_index)
        status = tensor_pool_check_indices(request, tensors[TENSOR_ROLE_INDICES]);
    if (status || result->numel == 0)
        return status;
    if (!device->port.pool)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s has no pooling", device->port.name);
    if ((status = suit_version(request, device)))
        return status;

    packing packed;
    packed.count = 0;
    status = describe(request, tensors, &packed);
    if (!status)
        status = run(device, request, tensors, &packed);
    for (int i = 0; i < packed.count; i++)
        tensor_storage_release(packed.tensors[i].storage);
    return tensor_device_settle(device, status);
}
