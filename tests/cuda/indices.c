/* The GPU refuses just the indices that the host refuses, in the same words, and downloads none
 * that are good. */
#include "harness.h"

#include <stdio.h>

#define VAST (INT64_C(1) << 32)

/* A kernel of 0 is adaptive, with `stride` outputs. */
typedef struct axis {
    int64_t input, kernel, stride, pad, dilation;
} axis;

static const struct layer {
    int64_t batch, channels;
    int spatial_rank;
    axis axes[TENSOR_MAX_SPATIAL];
} layers[] = {
    {1, 1, 1, {{3, 2, 2, 0, 1}}}, /* One index, and so no pair. */
    {2, 3, 1, {{11, 3, 2, 1, 1}}},
    {3, 7, 2, {{21, 3, 2, 1, 1}, {25, 3, 2, 1, 1}}}, /* Several blocks. */
    {1, 32, 2, {{5, 3, 2, 1, 1}, {7, 2, 2, 0, 1}}},  /* A thread keeps to one pixel. */
    {9, 48, 1, {{31, 3, 2, 1, 1}}},
    {1, 4, 2, {{9, 2, 3, 1, 2}, {14, 3, 2, 0, 3}}},
    {2, 3, 2, {{7, 0, 3, 0, 1}, {4, 0, 9, 0, 1}}},
    {1, 3, 3, {{5, 3, 2, 1, 1}, {4, 2, 2, 0, 1}, {7, 2, 1, 0, 1}}},
    {1, 2, 3, {{7, 2, 1, 0, 3}, {1, 1, 1, 0, 1}, {5, 2, 2, 1, 2}}},
    {1, 2, 3, {{1, 3, 1, 2, 1}, {3, 2, 1, 0, 1}, {3, 2, 1, 0, 1}}}, /* One slab, pooled thrice. */
    {2, 3, 2, {{6, 2, VAST, 0, 2}, {5, 2, 1, 0, 1}}},               /* These need 64 bits. */
    {1, 3, 1, {{5, VAST + 2, VAST, VAST, 1}}},
};

static tensor_pool_options options_of(const struct layer *layer, tensor_layout layout)
{
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.layout = layout;
    o.window = layer->axes->kernel ? TENSOR_WINDOW_FIXED : TENSOR_WINDOW_ADAPTIVE;
    o.padding = layer->axes->kernel ? TENSOR_PAD_EXPLICIT : o.padding;
    for (int a = 0; a < layer->spatial_rank; a++) {
        const axis *given = &layer->axes[a];
        if (!given->kernel) {
            o.output_size[a] = given->stride;
            continue;
        }
        o.kernel[a] = given->kernel;
        o.stride[a] = given->stride;
        o.dilation[a] = given->dilation;
        o.pad_begin[a] = o.pad_end[a] = given->pad;
    }
    return o;
}

/* A copy on the GPU: aligned to a pair of indices, between two pairs, or strided. */
static tensor_t *place_like(const tensor_t *model, tensor_device *device, int placing)
{
    if (placing == 2)
        return strided(-1, device, TENSOR_I64, tensor_ndim(model), tensor_shape(model));
    tensor_t *view, *all = filled(-1, device, TENSOR_I64, 1, SHAPE(tensor_numel(model) + 2));
    OK(tensor_view(&view, all, 8 * placing, TENSOR_I64, tensor_ndim(model), tensor_shape(model),
                   NULL));
    return own(view);
}

static int64_t draw(int64_t limit)
{
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(state >> 33) % limit;
}

static int outcomes[2];

static void run_layer(const struct layer *layer, tensor_device *device, tensor_layout layout,
                      int placing)
{
    const tensor_pool_options max = options_of(layer, layout);
    const int ndim = layer->spatial_rank + 2, first = layout == TENSOR_CHANNELS_FIRST;
    tensor_pool_options unpool;
    tensor_pool_options_init(&unpool, sizeof unpool);
    unpool.layout = layout;
    int64_t shape[5] = {layer->batch}, cells = 1;
    shape[first ? 1 : ndim - 1] = layer->channels;
    for (int a = 0; a < layer->spatial_rank; a++)
        cells *= shape[1 + first + a] = unpool.output_size[a] = layer->axes[a].input;

    tensor_t *x = filled(1, NULL, TENSOR_F32, ndim, shape),
             *y = filled(1, NULL, TENSOR_F32, 0, NULL);
    tensor_t *places = filled(0, NULL, TENSOR_I64, 0, NULL);
    OK(tensor_pool(y, places, x, &max));
    tensor_t *gpu_x = filled(1, device, TENSOR_F32, ndim, shape);
    tensor_t *gpu_y = filled(1, device, TENSOR_F32, ndim, tensor_shape(y));
    tensor_t *gpu_places = place_like(places, device, placing);

    /* One index at a time is moved a little along an axis, or gains a high bit. */
    const int64_t count = tensor_numel(places), width = layer->axes[layer->spatial_rank - 1].input;
    const int64_t steps[] = {1, width, cells / layer->axes->input, 1, cells, VAST, VAST / 2};
    for (int trial = 0; trial < 2 * COUNT(steps); trial++) {
        int64_t *const index =
            (int64_t *)tensor_data(places) + (trial < 4 ? trial % 2 * (count - 1) : draw(count));
        const int64_t good = *index;
        const bool unpools = draw(5) == 0;
        *index += steps[draw(COUNT(steps))] * (draw(7) - 3);
        const tensor_status expected = unpools ? tensor_unpool(x, y, places, &unpool)
                                               : tensor_pool_backward(x, y, NULL, places, &max);
        char message[TENSOR_MESSAGE_SIZE];
        snprintf(message, sizeof message, "%s", tensor_last_error());

        OK(tensor_copy(gpu_places, places));
        OK(tensor_fill(gpu_x, 7));
        reset_tally();
        ASSERT(expected == (unpools ? tensor_unpool(gpu_x, gpu_y, gpu_places, &unpool)
                                    : tensor_pool_backward(gpu_x, gpu_y, NULL, gpu_places, &max)));
        ASSERT(expected ? strcmp(message, tensor_last_error()) == 0
                        : counted.downloaded_bytes == 0);
        ASSERT(is_all(gpu_x, 7) == (expected == TENSOR_ERR_ARGUMENT));
        outcomes[expected != TENSOR_OK]++;
        *index = good;
    }
    free_owned();
}

void indices(void)
{
    tensor_device *device = open_gpu(NULL);
    for (int i = 0; i < COUNT(layers) * 6; i++)
        run_layer(&layers[i / 6], device, i % 2, i % 3);
    ASSERT(outcomes[0] > 100 && outcomes[1] > 100);
    tensor_device_close(device);
}
