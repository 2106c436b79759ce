/* The gradient of a global max, which gives 0 to every cell but one. */
#ifndef TENSOR_GPU_POOL_BACKWARD_SCATTER_H
#define TENSOR_GPU_POOL_BACKWARD_SCATTER_H

#include "gpu/pooling.h"

namespace gpu
{

template <class T>
KERNEL scatter_kernel(T *to, const T *given, const int64_t *indices, CONSTANT Divider by_inner,
                      int64_t cells, int64_t count)
{
#pragma unroll 1
    for (int64_t at = first_item(); at < count; at += item_step()) {
        int64_t image = at;
        const int64_t channel = by_inner.take(image);
        to[(image * cells + indices[at]) * by_inner.divisor + channel] = given[at];
    }
}

template <class T> tensor_status scatter(Call call, const Pooling &job)
{
    const int64_t count = job.outer * job.inner;
    const T zero = {};
    const tensor_status status =
        fill(call, job.grad_input, count * job.input_cells, &zero, sizeof zero);
    return status ? status
                  : launch_items(call, scatter_kernel<T>, count, static_cast<T *>(job.grad_input),
                                 static_cast<const T *>(job.grad_output),
                                 static_cast<const int64_t *>(job.indices), Divider(job.inner),
                                 job.input_cells, count);
}

} // namespace gpu

#endif
