/* A port to start from: f32 max and average pooling, in host memory.
 *
 *     cc -shared -fPIC -I PREFIX/include mine.c -o mine.so
 *     tensor-conform run --port ./mine.so --tier smoke
 *
 * docs/porting.md goes on from here to device memory, queues and collectives. */
#include <math.h>
#include <stdio.h>
#include <tensor/port.h>

/* Every error goes with its cause. */
static tensor_status refuse(const tensor_port_call *call, tensor_status status, const char *cause)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s", cause);
    return status;
}

/* `options` are the runner's --port-option pairs. What you store in *device comes back as
 * call->device. */
static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    (void)index, (void)options;
    if (option_count > 0)
        return refuse(call, TENSOR_ERR_ARGUMENT, "this port takes no options");
    /* With host memory, the library allocates and copies for you. */
    info->flags = TENSOR_PORT_HOST_MEMORY;
    snprintf(info->description, sizeof info->description, "plain C loops");
    *device = NULL;
    return TENSOR_OK;
}

/* What you refuse here is reported as unsupported. What you accept must be right. */
static tensor_status check_pool(const tensor_port_call *call, const tensor_port_pool *r)
{
    if (r->dtype != TENSOR_F32)
        return refuse(call, TENSOR_ERR_UNSUPPORTED, "only f32");
    if (r->pass != TENSOR_PORT_FORWARD || r->has_indices)
        return refuse(call, TENSOR_ERR_UNSUPPORTED, "no indices, gradients or unpool");
    if (r->mode != TENSOR_POOL_MAX && r->mode != TENSOR_POOL_AVG)
        return refuse(call, TENSOR_ERR_UNSUPPORTED, "only max and average");
    return TENSOR_OK;
}

/* Arrays are indexed [N, C, D, H, W], whatever their layout and spatial rank. */
static float *element(const tensor_port_array *a, int64_t n, int64_t c, int64_t d, int64_t h,
                      int64_t w)
{
    const int64_t *s = a->strides;
    return (float *)tensor_port_pointer(a->data) + n * s[0] + c * s[1] + d * s[2] + h * s[3] +
           w * s[4];
}

static float pool_window(const tensor_port_pool *r, int64_t n, int64_t c, int64_t od, int64_t oh,
                         int64_t ow)
{
    /* The window's input cells along each axis, with the padding clipped off. */
    const tensor_port_span d = tensor_port_window(&r->axes[0], od);
    const tensor_port_span h = tensor_port_window(&r->axes[1], oh);
    const tensor_port_span w = tensor_port_window(&r->axes[2], ow);

    float largest = -INFINITY;
    double sum = 0; /* A long chain of f32 additions would drift. */
    for (int64_t i = 0; i < d.count; i++)
        for (int64_t j = 0; j < h.count; j++)
            for (int64_t k = 0; k < w.count; k++) {
                const float x =
                    *element(&r->input, n, c, d.first + i * r->axes[0].dilation,
                             h.first + j * r->axes[1].dilation, w.first + k * r->axes[2].dilation);
                if (x > largest || isnan(x))
                    largest = x;
                sum += x;
            }
    if (r->mode == TENSOR_POOL_MAX)
        return largest;
    const int64_t cells =
        r->include_pad ? d.padded * h.padded * w.padded : d.count * h.count * w.count;
    return (float)(sum / (double)(r->divisor ? r->divisor : cells));
}

/* The request has been checked, and its padding and output shape worked out. */
static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *r)
{
    (void)call;
    for (int64_t n = 0; n < r->batch; n++)
        for (int64_t c = 0; c < r->channels; c++)
            for (int64_t d = 0; d < r->axes[0].output; d++)
                for (int64_t h = 0; h < r->axes[1].output; h++)
                    for (int64_t w = 0; w < r->axes[2].output; w++)
                        *element(&r->output, n, c, d, h, w) = pool_window(r, n, c, d, h, w);
    return TENSOR_OK;
}

/* An entry that is left out is unsupported. */
static const tensor_port table = {
    .size = sizeof(tensor_port),
    .major = TENSOR_PORT_MAJOR,
    .minor = TENSOR_PORT_MINOR,
    .name = "template",
    .open = open_device,
    .pool_check = check_pool,
    .pool = pool,
};

const tensor_port *tensor_port_entry(void)
{
    return &table;
}
