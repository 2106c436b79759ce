/* Fill, divide and scale, and the way every elementwise request reaches a port. */
#include "core.h"

/* Drops dimensions of extent 1, and joins neighbours that are evenly spaced in both arrays. */
static void merge_dims(tensor_port_array *a, tensor_port_array *b)
{
    int kept = 0;
    for (int i = 0; i < a->ndim; i++) {
        const int64_t extent = a->shape[i];
        if (extent == 1)
            continue;
        if (kept && a->strides[kept - 1] == a->strides[i] * extent &&
            b->strides[kept - 1] == b->strides[i] * extent)
            a->shape[kept - 1] *= extent;
        else
            a->shape[kept++] = extent;
        b->shape[kept - 1] = a->shape[kept - 1];
        a->strides[kept - 1] = a->strides[i];
        b->strides[kept - 1] = b->strides[i];
    }
    if (kept == 0) {
        a->shape[0] = b->shape[0] = a->strides[0] = b->strides[0] = 1;
        kept = 1;
    }
    a->ndim = b->ndim = kept;
}

/* A port that is older than a type can still fill it, or copy it unchanged, as bits. */
static tensor_status suit_types(tensor_port_elementwise *request, const tensor_device *device)
{
    tensor_dtype *const to = &request->output.dtype, *const from = &request->input.dtype;
    const bool copies = request->op == TENSOR_PORT_COPY;
    if (copies && *to == *from)
        *to = *from = tensor_device_moves_as(device, *to);
    else if (request->op == TENSOR_PORT_FILL)
        *to = tensor_device_moves_as(device, *to);
    const tensor_dtype newest = copies && tensor_device_knows(device, *to) ? *from : *to;
    return tensor_device_knows(device, newest)
               ? TENSOR_OK
               : tensor_device_predates(device, tensor_dtype_name(newest));
}

tensor_status tensor_run_elementwise(tensor_port_elementwise *request, const tensor_t *output,
                                     const tensor_t *input)
{
    tensor_device *device = output->storage->device;
    if (!device->port.elementwise)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s has no tensor operations",
                           device->port.name);
    request->size = sizeof *request;
    request->output = tensor_array(output);
    tensor_port_array source = tensor_array(input ? input : output);
    merge_dims(&request->output, &source);
    if (input)
        request->input = source;
    const tensor_status status = suit_types(request, device);
    if (status)
        return status;

    const tensor_port_call call = tensor_device_call(device);
    const tensor_status answer =
        device->port.elementwise_check ? device->port.elementwise_check(&call, request) : TENSOR_OK;
    if (answer)
        return tensor_port_answer(device, answer);
    tensor_device_count_work(device, false);
    return tensor_port_result(device, device->port.elementwise(&call, request));
}

/* Runs a request on one tensor, through a packed copy if the port cannot take it as it is. */
static tensor_status update(tensor_t *tensor, tensor_port_elementwise *request)
{
    tensor_status status = tensor_check_writable(tensor, "the tensor");
    if (status || tensor->numel == 0)
        return status;
    if (tensor_suits_port(tensor))
        return tensor_run_elementwise(request, tensor, NULL);

    tensor_t packed;
    status = tensor_temporary(&packed, tensor->storage->device, tensor->dtype, tensor->ndim,
                              tensor->shape);
    if (!status && request->op != TENSOR_PORT_FILL)
        status = tensor_transfer(&packed, tensor);
    if (!status)
        status = tensor_run_elementwise(request, &packed, NULL);
    if (!status)
        status = tensor_transfer(tensor, &packed);
    tensor_storage_release(packed.storage);
    return tensor_device_settle(tensor->storage->device, status);
}

static tensor_status fill(tensor_t *tensor, tensor_dtype dtype, void *value)
{
    if (!tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensor to fill is null");
    tensor_device *host = NULL;
    tensor_status status = tensor_device_resolve(&host);
    if (status)
        return status;

    tensor_port_elementwise request = {.op = TENSOR_PORT_FILL};
    tensor_storage given = {.device = host, .memory = value};
    tensor_storage converted = {.device = host, .memory = request.value};
    const tensor_t from = {.storage = &given, .dtype = dtype, .numel = 1};
    const tensor_t to = {.storage = &converted, .dtype = tensor->dtype, .numel = 1};
    status = tensor_transfer(&to, &from);
    return status ? status : update(tensor, &request);
}

tensor_status tensor_fill(tensor_t *tensor, double value)
{
    return fill(tensor, TENSOR_F64, &value);
}

tensor_status tensor_fill_int(tensor_t *tensor, int64_t value)
{
    return fill(tensor, TENSOR_I64, &value);
}

tensor_status tensor_divide(tensor_t *tensor, int64_t divisor)
{
    if (!tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensor to divide is null");
    if (tensor->dtype == TENSOR_BOOL)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "a bool tensor cannot be divided");
    if (divisor == 0)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the divisor is 0");
    return update(tensor, &(tensor_port_elementwise){.op = TENSOR_PORT_DIVIDE, .divisor = divisor});
}

tensor_status tensor_scale(tensor_t *tensor, double factor)
{
    if (!tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensor to scale is null");
    if (!tensor_dtype_is_float(tensor->dtype))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "only floats can be scaled, not %s",
                           tensor_dtype_name(tensor->dtype));
    return update(tensor, &(tensor_port_elementwise){.op = TENSOR_PORT_SCALE, .factor = factor});
}
