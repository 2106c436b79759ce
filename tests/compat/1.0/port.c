/* A port as a vendor wrote it for release 1.0, against the port.h beside it. Never edit either.
 * Its memory is its own, and it has only max pooling of i32. */
#include "port.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    (void)call, (void)index, (void)options, (void)option_count, (void)device;
    info->flags = TENSOR_PORT_STRIDES | TENSOR_PORT_LIBRARY_COLLECTIVES;
    snprintf(info->description, sizeof info->description, "built for 1.0");
    return TENSOR_OK;
}

static tensor_status allocate(const tensor_port_call *call, size_t bytes, void **memory)
{
    (void)call;
    return (*memory = malloc(bytes)) ? TENSOR_OK : TENSOR_ERR_MEMORY;
}

static void release(const tensor_port_call *call, void *memory)
{
    (void)call;
    free(memory);
}

static tensor_status upload(const tensor_port_call *call, tensor_port_buffer to, const void *from,
                            size_t bytes)
{
    (void)call;
    memcpy(tensor_port_pointer(to), from, bytes);
    return TENSOR_OK;
}

static tensor_status download(const tensor_port_call *call, void *to, tensor_port_buffer from,
                              size_t bytes)
{
    (void)call;
    memcpy(to, tensor_port_pointer(from), bytes);
    return TENSOR_OK;
}

static tensor_status pool_check(const tensor_port_call *call, const tensor_port_pool *r)
{
    if (r->pass == TENSOR_PORT_FORWARD && r->mode == TENSOR_POOL_MAX && r->dtype == TENSOR_I32 &&
        !r->has_indices)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "only max of i32, without indices");
    return TENSOR_ERR_UNSUPPORTED;
}

static int32_t *element(const tensor_port_array *array, const int64_t *at)
{
    int32_t *address = tensor_port_pointer(array->data);
    for (int i = 0; i < 5; i++)
        address += at[i] * array->strides[i];
    return address;
}

static int32_t largest_from(const tensor_port_pool *r, const int64_t *out, int64_t *in, int axis)
{
    if (axis == TENSOR_MAX_SPATIAL)
        return *element(&r->input, in);
    const tensor_port_span span = tensor_port_window(&r->axes[axis], out[2 + axis]);
    int32_t best = INT32_MIN;
    for (int64_t i = 0; i < span.count; i++) {
        in[2 + axis] = span.first + i * r->axes[axis].dilation;
        const int32_t value = largest_from(r, out, in, axis + 1);
        best = value > best ? value : best;
    }
    return best;
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *r)
{
    (void)call;
    for (int64_t out[5] = {0}; out[0] < r->batch;) {
        int64_t in[5] = {out[0], out[1]};
        *element(&r->output, out) = largest_from(r, out, in, 0);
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
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
        .pool_check = pool_check,
        .pool = pool,
    };
    return &table;
}
