/* Each value claims its cell with its own position plus 1, and the greatest claim wins, which is
 * the last in row-major order whatever order the threads run in. Each cell then takes its owner's
 * value.
 */
#include "cells.h"
#include "gpu/pooling.h"

namespace gpu
{
namespace
{

/* An unsigned type that atomicMax() takes. */
template <class Int>
using Owner = std::conditional_t<sizeof(Int) == 4, unsigned, unsigned long long>;

template <class Int>
KERNEL claim_kernel(Owner<Int> *owners, const int64_t *indices, CONSTANT DividerOf<Int> by_inner,
                    CONSTANT DividerOf<Int> by_cells, Int output_cells, Int count)
{
#pragma unroll 1
    for (Int at = Int(first_item()); at < count; at += Int(item_step())) {
        Int rest = at;
        const Int channel = by_inner.take(rest);
        const Int cell = by_cells.quotient(rest) * output_cells + Int(indices[at]);
        atomicMax(owners + (cell * by_inner.divisor + channel), Owner<Int>(at + 1));
    }
}

template <class T, class Int>
KERNEL collect_kernel(T *to, const T *values, const Owner<Int> *owners, Int count)
{
    constexpr int N = LANES<T>;
#pragma unroll 1
    for (Int at = Int(first_item()) * N; at < count; at += Int(item_step()) * N) {
        if (!is_whole<N>(to + at, count - at)) {
            for (Int i = at; i < least<Int>(at + N, count); i++)
                to[i] = owners[i] ? values[owners[i] - 1] : 0;
            continue;
        }
        const auto owner = Cells<Owner<Int>, N>::read(owners + at);
        Pack<T, N> results;
#pragma unroll
        for (int i = 0; i < N; i++)
            results.lane[i] = owner[i] ? (values - 1)[owner[i]] : 0;
        Cells<T, N>::of(results).write(to + at);
    }
}

template <class Int> tensor_status run(Call call, const Pooling &job, Owner<Int> *owners)
{
    const Int values = Int(job.outer * job.input_cells * job.inner);
    const Int count = Int(job.outer * job.output_cells * job.inner);
    const Owner<Int> nobody = 0;
    tensor_status status;
    if ((status = fill(call, owners, count, &nobody, sizeof nobody)) ||
        (status = launch_items(call, claim_kernel<Int>, ceil_div(values, 2), owners,
                               static_cast<const int64_t *>(job.indices), DividerOf<Int>(job.inner),
                               DividerOf<Int>(job.input_cells), Int(job.output_cells), values)))
        return status;
    return with_size(tensor_dtype_size(job.dtype), [&](auto word) {
        using T = decltype(word);
        return launch_items(call, collect_kernel<T, Int>, ceil_div(count, LANES<T>),
                            static_cast<T *>(job.output), static_cast<const T *>(job.input),
                            static_cast<const Owner<Int> *>(owners), count);
    });
}

} // namespace

int owner_bytes(const Pooling &job)
{
    return job.outer * most(job.input_cells, job.output_cells) * job.inner <= INT32_MAX / 2 ? 4 : 8;
}

tensor_status unpool(Call call, const Pooling &job, void *owners)
{
    return owner_bytes(job) == 4 ? run<int32_t>(call, job, static_cast<Owner<int32_t> *>(owners))
                                 : run<int64_t>(call, job, static_cast<Owner<int64_t> *>(owners));
}

} // namespace gpu
