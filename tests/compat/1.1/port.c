/* A port as a vendor wrote it for release 1.1, against the port.h beside it. Never edit either.
 * It has only averages of i16, which may requantise. */
#include "port.h"

#include <math.h>
#include <stdio.h>

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    (void)call, (void)index, (void)options, (void)option_count, (void)device;
    info->flags = TENSOR_PORT_HOST_MEMORY | TENSOR_PORT_STRIDES | TENSOR_PORT_LIBRARY_COLLECTIVES;
    snprintf(info->description, sizeof info->description, "built for 1.1");
    return TENSOR_OK;
}

static tensor_status wait_check(const tensor_port_call *call)
{
    (void)call;
    return TENSOR_OK;
}

static tensor_status pool_check(const tensor_port_call *call, const tensor_port_pool *r)
{
    if (r->pass == TENSOR_PORT_FORWARD && r->mode == TENSOR_POOL_AVG && r->dtype == TENSOR_I16)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "only averages of i16");
    return TENSOR_ERR_UNSUPPORTED;
}

static int16_t *element(const tensor_port_array *array, const int64_t *at)
{
    int16_t *address = tensor_port_pointer(array->data);
    for (int i = 0; i < 5; i++)
        address += at[i] * array->strides[i];
    return address;
}

static int64_t sum_from(const tensor_port_pool *r, const int64_t *out, int64_t *in, int axis)
{
    if (axis == TENSOR_MAX_SPATIAL)
        return *element(&r->input, in) - r->zero_point;
    const tensor_port_span span = tensor_port_window(&r->axes[axis], out[2 + axis]);
    int64_t sum = 0;
    for (int64_t i = 0; i < span.count; i++) {
        in[2 + axis] = span.first + i * r->axes[axis].dilation;
        sum += sum_from(r, out, in, axis + 1);
    }
    return sum;
}

static int16_t average(const tensor_port_pool *r, const int64_t *out)
{
    int64_t in[5] = {out[0], out[1]};
    double cells = 1;
    for (int axis = 0; axis < TENSOR_MAX_SPATIAL; axis++) {
        const tensor_port_span span = tensor_port_window(&r->axes[axis], out[2 + axis]);
        cells *= (double)(r->include_pad ? span.padded : span.count);
    }
    const int requantises = tensor_port_requantises(r);
    const double sum = (double)sum_from(r, out, in, 0) * (requantises ? r->rescale : 1);
    const double result = rint(sum / (r->divisor ? (double)r->divisor : cells)) +
                          (requantises ? r->output_zero_point : r->zero_point);
    return (int16_t)fmin(fmax(result, INT16_MIN), INT16_MAX);
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *r)
{
    (void)call;
    for (int64_t out[5] = {0}; out[0] < r->batch;) {
        *element(&r->output, out) = average(r, out);
        for (int i = 4; ++out[i] == r->output.shape[i] && i > 0; i--)
            out[i] = 0;
    }
    return TENSOR_OK;
}

const tensor_port *tensor_port_entry(void)
{
    static const tensor_port table = {
        .size = sizeof table,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "frozen",
        .open = open_device,
        .pool_check = pool_check,
        .pool = pool,
        .wait_check = wait_check,
    };
    return &table;
}
