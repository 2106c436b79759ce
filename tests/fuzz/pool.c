/* Any pooling request is refused, or has the shape that was promised and cells in every window. */
#include "core/dtype.h"
#include "fuzz.h"

#include <math.h>
#include <string.h>
#include <tensor/pool.h>

#define MOST_ELEMENTS 4096

static tensor_pool_options choose_options(choices *c, int rank)
{
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = choose(c, 4);
    o.layout = choose(c, 2);
    o.window = choose(c, 3);
    o.padding = o.window == TENSOR_WINDOW_FIXED ? choose(c, 4) : TENSOR_PAD_VALID;
    o.ceil_mode = choose(c, 2);
    o.include_pad = choose(c, 2);
    o.divisor = choose(c, 4) ? TENSOR_AUTO : choose_extent(c, 9);
    o.zero_point = choose(c, 8) ? 0 : (int32_t)choose_extent(c, 200);
    o.output_zero_point = choose(c, 8) ? TENSOR_AUTO : choose_extent(c, 200);
    o.rescale = choose(c, 8) ? 1 : ldexp(1 + choose(c, 7) / 7.0, 2 * (int)choose(c, 160) - 160);
    o.p = 1 + choose(c, 8) / 2.0;
    for (int i = 0; i < rank; i++) {
        if (o.window == TENSOR_WINDOW_ADAPTIVE)
            o.output_size[i] = choose_extent(c, 12);
        if (o.window != TENSOR_WINDOW_FIXED)
            continue;
        o.kernel[i] = choose_extent(c, 15);
        o.stride[i] = choose_extent(c, 5);
        o.dilation[i] = choose(c, 2) ? choose_extent(c, 9) : 1;
        o.pad_begin[i] = o.padding == TENSOR_PAD_EXPLICIT ? choose_extent(c, 8) : TENSOR_AUTO;
        o.pad_end[i] = o.padding == TENSOR_PAD_EXPLICIT ? choose_extent(c, 8) : TENSOR_AUTO;
    }
    return o;
}

static bool is_small(int ndim, const int64_t *shape)
{
    double count = 1;
    for (int i = 0; i < ndim; i++)
        count *= shape[i] ? (double)shape[i] : 1;
    return count <= MOST_ELEMENTS;
}

static void pool_ones(const tensor_pool_options *o, tensor_dtype dtype, int ndim,
                      const int64_t *shape, const int64_t *promised, bool with_indices)
{
    tensor_t *input, *output, *gradient, *indices = NULL, *wide;
    require(!tensor_new(&input, NULL, dtype, ndim, shape) && !tensor_fill(input, 1));
    require(!tensor_new(&output, NULL, dtype, 0, NULL) &&
            !tensor_new(&gradient, NULL, dtype, 0, NULL));
    require(!with_indices || !tensor_new(&indices, NULL, TENSOR_I64, 0, NULL));
    if (tensor_pool(output, indices, input, o) == TENSOR_OK) {
        require(memcmp(tensor_shape(output), promised, ndim * sizeof *promised) == 0);
        require(!tensor_new(&wide, NULL, TENSOR_F64, ndim, promised) && !tensor_copy(wide, output));
        const double *values = tensor_data(wide);
        for (int64_t i = 0; o->mode != TENSOR_POOL_AVG && i < tensor_numel(wide); i++)
            require(o->mode == TENSOR_POOL_MAX
                        ? values[i] == 1
                        : values[i] > 0.99 || (dtype == TENSOR_F8E4M3 && isnan(values[i])));
        tensor_free(wide);
        require(!tensor_dtype_is_float(dtype) || tensor_dtype_size(dtype) == 1 ||
                (o->mode == TENSOR_POOL_MAX && !indices) ||
                !tensor_pool_backward(gradient, output, input, indices, o));
    } else {
        require(tensor_ndim(output) == 0);
    }
    tensor_free(input);
    tensor_free(output);
    tensor_free(gradient);
    tensor_free(indices);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choices c = {data, size};
    const int rank = 1 + choose(&c, 3), ndim = rank + 2;
    const tensor_dtype dtype = choose(&c, TENSOR_DTYPE_COUNT);
    const tensor_pool_options o = choose_options(&c, rank);
    int64_t shape[5], promised[5];
    for (int i = 0; i < ndim; i++)
        shape[i] = choose_extent(&c, i ? 80 : 4);
    if (tensor_pool_shape(promised, ndim, shape, &o) == TENSOR_OK && is_small(ndim, shape) &&
        is_small(ndim, promised))
        pool_ones(&o, dtype, ndim, shape, promised, o.mode == TENSOR_POOL_MAX && choose(&c, 2));
    return 0;
}
