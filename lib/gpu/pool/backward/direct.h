/* The gradient for any request, in 64-bit arithmetic, straight from device memory. */
#ifndef TENSOR_GPU_POOL_BACKWARD_DIRECT_H
#define TENSOR_GPU_POOL_BACKWARD_DIRECT_H

#include "lp.h"

namespace gpu
{

/* The elements of a thread, which share the work of finding windows: the same place in successive
 * images or planes. */
constexpr int APART = 4;

struct Apart {
    int64_t outer, channel;

    template <class T>
    DEVICE Pack<T, APART> read(const Pooling &job, const void *array, int64_t cells,
                               int64_t cell) const
    {
        const T *from =
            static_cast<const T *>(array) + (outer * cells + cell) * job.inner + channel;
        return load_apart<APART>(from, cells * job.inner, job.outer - outer);
    }

    template <class T>
    DEVICE void write_gradient(const Pooling &job, int64_t cell, const Pack<T, APART> &pack) const
    {
        T *to = static_cast<T *>(job.grad_input) + (outer * job.input_cells + cell) * job.inner +
                channel;
        store_apart(to, job.input_cells * job.inner, job.outer - outer, pack);
    }
};

/* Adds what the window at output (d, h, w) passes to `cell`. */
template <class T, tensor_pool_mode MODE, class Sum>
DEVICE void receive(Pack<Sum, APART> &sums, const Pooling &job, const Apart &lanes, int64_t cell,
                    int64_t d, int64_t h, int64_t w)
{
    const Axis *axes = job.axes;
    const int64_t place = (d * axes[H].output + h) * axes[W].output + w;
    const auto given = lanes.read<T>(job, job.grad_output, job.output_cells, place);
    if constexpr (MODE == TENSOR_POOL_MAX) {
        const auto chosen = lanes.read<int64_t>(job, job.indices, job.output_cells, place);
#pragma unroll
        for (int i = 0; i < APART; i++)
            sums.lane[i] = sums.lane[i] + (chosen.lane[i] == cell ? widen(given.lane[i]) : 0);
    } else if constexpr (MODE == TENSOR_POOL_LP) {
        const auto x = lanes.read<T>(job, job.input, job.input_cells, cell);
        const auto by = lanes.read<Wide<T>>(job, job.output, job.output_cells, place);
        const auto largest = lanes.read<Wide<T>>(job, job.largest, job.output_cells, place);
#pragma unroll
        for (int i = 0; i < APART; i++)
            sums.lane[i] = sums.lane[i] + lp_share(widen(given.lane[i]) / by.lane[i],
                                                   widen(x.lane[i]), largest.lane[i], job.p);
    } else {
        const Span a = axes[D].window(d), b = axes[H].window(h), c = axes[W].window(w);
        const int64_t cells = a.count * b.count * c.count, padded = a.padded * b.padded * c.padded;
        const Share<Wide<T>> share(job.averaging, cells, job.averaging.divisor(cells, padded));
#pragma unroll
        for (int i = 0; i < APART; i++)
            sums.lane[i] = sums.lane[i] + share.of(widen(given.lane[i]));
    }
}

template <class T, tensor_pool_mode MODE, class Sum>
KERNEL direct_gradient_kernel(CONSTANT Pooling job, CONSTANT Divider by_inner, int64_t items)
{
    const Axis *axes = job.axes;
    for (int64_t item = first_item(); item < items; item += item_step()) {
        int64_t rest = item;
        const int64_t channel = by_inner.take(rest), x = axes[W].by_input.take(rest);
        const int64_t y = axes[H].by_input.take(rest), z = axes[D].by_input.take(rest);
        const Apart lanes = {rest * APART, channel};
        const int64_t cell = (z * axes[H].input + y) * axes[W].input + x;
        const auto slabs = axes[D].holders_of(z, z + 1), rows = axes[H].holders_of(y, y + 1);
        const auto columns = axes[W].holders_of(x, x + 1);

        Pack<Sum, APART> sums = {};
#pragma unroll 1
        for (int64_t d = slabs.first; d < slabs.end; d++)
#pragma unroll 1
            for (int64_t h = rows.first; h < rows.end; h++)
#pragma unroll 1
                for (int64_t w = columns.first; w < columns.end; w++)
                    if (!axes[D].skips(d, z) && !axes[H].skips(h, y) && !axes[W].skips(w, x))
                        receive<T, MODE>(sums, job, lanes, cell, d, h, w);

        Pack<T, APART> result;
#pragma unroll
        for (int i = 0; i < APART; i++)
            result.lane[i] = narrow<T>(Wide<T>(sums.lane[i]));
        lanes.write_gradient(job, cell, result);
    }
}

template <class T, tensor_pool_mode MODE, class Sum>
tensor_status run_direct_gradient(Call call, const Pooling &job)
{
    const int64_t items = ceil_div(job.outer, APART) * job.input_cells * job.inner;
    return launch_items(call, direct_gradient_kernel<T, MODE, Sum>, items, job, Divider(job.inner),
                        items);
}

} // namespace gpu

#endif
