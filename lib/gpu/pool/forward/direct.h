/* The forward pass for any request, in 64-bit arithmetic: a thread folds one window of one channel,
 * straight from device memory. */
#ifndef TENSOR_GPU_POOL_FORWARD_DIRECT_H
#define TENSOR_GPU_POOL_FORWARD_DIRECT_H

#include "lanes.h"

namespace gpu
{

/* Steps through the cells of one window in row-major order. */
struct Cursor {
    int64_t cell;
    int64_t columns, rows, column = 0, row = 0;
    int64_t next_column;               /* What takes `cell` there. */
    int64_t to_next_row, to_next_slab; /* What each adds to the one before. */

    DEVICE Cursor(const Axis *axes, Span d, Span h, Span w)
        : cell((d.first * axes[H].input + h.first) * axes[W].input + w.first), columns(w.count),
          rows(h.count), next_column(axes[W].step())
    {
        const int64_t down = axes[H].step() * axes[W].input;
        to_next_row = down - columns * next_column;
        to_next_slab = axes[D].step() * axes[H].input * axes[W].input - rows * down;
    }

    /* Without `more`, the cell stays. This is arithmetic, as branches would hold up the loads. */
    DEVICE void advance(bool more)
    {
        const int64_t row_ends = -int64_t(++column == columns);
        row -= row_ends;
        const int64_t slab_ends = -int64_t(row == rows);
        cell +=
            (next_column + (row_ends & to_next_row) + (slab_ends & to_next_slab)) & -int64_t(more);
        column &= ~row_ends;
        row &= ~slab_ends;
    }
};

template <class F>
DEVICE Folds<F, 1> fold_window(const Pooling &job, const typename F::In *plane, Cursor cursor,
                               int64_t cells, int64_t output)
{
    auto folds = Folds<F, 1>::begin(job, output, cursor.cell);
#pragma unroll 1
    for (int64_t left = cells; left > 0; left -= IN_FLIGHT) {
        typename F::In loaded[IN_FLIGHT];
        int64_t places[IN_FLIGHT];
        /* Past the window's end, its last cell is loaded again. */
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            places[i] = cursor.cell;
            loaded[i] = plane[cursor.cell * job.inner];
            cursor.advance(i + 1 < left);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            folds.add(job, {loaded[i]}, places[i], i < left);
    }
    return folds;
}

template <class F>
KERNEL direct_kernel(CONSTANT Pooling job, CONSTANT Divider by_inner, int64_t items)
{
    for (int64_t item = first_item(); item < items; item += item_step()) {
        int64_t rest = item;
        const int64_t channel = by_inner.take(rest);
        const Span w = job.axes[W].window(job.axes[W].by_output.take(rest));
        const Span h = job.axes[H].window(job.axes[H].by_output.take(rest));
        const Span d = job.axes[D].window(job.axes[D].by_output.take(rest));
        const auto *plane = static_cast<const typename F::In *>(job.input) +
                            rest * job.input_cells * job.inner + channel;
        const int64_t cells = d.count * h.count * w.count;
        emit_at(fold_window<F>(job, plane, Cursor(job.axes, d, h, w), cells, item), job, item,
                cells, d.padded * h.padded * w.padded);
    }
}

template <class F> tensor_status run_direct(Call call, const Pooling &job)
{
    const int64_t items = job.outer * job.output_cells * job.inner;
    return launch_items(call, direct_kernel<F>, items, job, Divider(job.inner), items);
}

} // namespace gpu

#endif
