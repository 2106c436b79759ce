/* What the tests of the CUDA port share. They run it on the stand-in, which is linked in. */
#ifndef UNIT_CUDA_SUPPORT_H
#define UNIT_CUDA_SUPPORT_H

#include "cuda_host/include/cuda_host.h"
#include "unit/support.h"

#include <math.h>
#include <tensor/cuda.h>

#define assert_cuda(call) cr_assert_eq(call, cudaSuccess, "%s", cudaGetErrorString(cudaSuccess))

static inline tensor_status try_cuda(tensor_device **device, int index, cudaStream_t stream,
                                     const tensor_option *option)
{
    tensor_device_options options;
    tensor_device_options_init(&options, sizeof options);
    options.index = index;
    options.stream = stream;
    options.options = option;
    options.option_count = option != NULL;
    return tensor_device_open(device, tensor_port_cuda(), &options);
}

static inline tensor_device *open_cuda(int index, cudaStream_t stream)
{
    tensor_device *device = NULL;
    assert_ok(try_cuda(&device, index, stream, NULL));
    return device;
}

static inline tensor_t *filled_with(double value, tensor_device *device, tensor_dtype dtype,
                                    int ndim, const int64_t *shape)
{
    tensor_t *tensor = NULL;
    assert_ok(tensor_new(&tensor, device, dtype, ndim, shape));
    assert_ok(tensor_fill(tensor, value));
    return tensor;
}

/* The value that every element holds. Two NaNs count as the same. */
static inline double value_of(const tensor_t *tensor)
{
    tensor_t *host = filled_with(-1, NULL, TENSOR_F64, tensor_ndim(tensor), tensor_shape(tensor));
    assert_ok(tensor_copy(host, tensor));
    const double *values = tensor_data(host), first = values[0];
    for (int64_t i = 0, count = tensor_numel(host); i < count; i++)
        if (values[i] != first && !(isnan(first) && isnan(values[i])))
            cr_assert_fail("element %ld is %g, and the first is %g", (long)i, values[i], first);
    tensor_free(host);
    return first;
}

static inline int current_device(void)
{
    int index = -1;
    assert_cuda(cudaGetDevice(&index));
    return index;
}

#endif
