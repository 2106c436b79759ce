/* Any window, straight from device memory. A thread folds one window of N adjacent channels, so
 * with channels last a warp reads whole lines of 16-byte vectors. */
#ifndef TENSOR_GPU_FORWARD_DIRECT_H
#define TENSOR_GPU_FORWARD_DIRECT_H

#include "folds.h"

namespace gpu
{

/* Steps through the cells of one window in row-major order. */
struct Cursor {
    int64_t cell;
    int64_t columns, rows, column = 0, row = 0;
    int64_t next_column;               /* What takes `cell` there. */
    int64_t to_next_row, to_next_slab; /* What each adds to the one before. */

    DEVICE Cursor(const Axis *axes, tensor_port_span d, tensor_port_span h, tensor_port_span w)
        : cell((d.first * axes[H].input + h.first) * axes[W].input + w.first), columns(w.count),
          rows(h.count), next_column(axes[W].step)
    {
        const int64_t down = axes[H].step * axes[W].input;
        to_next_row = down - columns * next_column;
        to_next_slab = axes[D].step * axes[H].input * axes[W].input - rows * down;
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

template <class F, int N>
DEVICE Folds<F, N> fold_window(const Pooling &job, const typename F::In *plane, Cursor cursor,
                               int64_t cells, int64_t output)
{
    Folds<F, N> folds;
    folds.begin(job, output);
#pragma unroll 1
    for (int64_t left = cells; left > 0; left -= IN_FLIGHT) {
        Pack<typename F::In, N> packs[IN_FLIGHT];
        int64_t places[IN_FLIGHT];
        /* Past the window's end, its last cell is loaded again. */
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            places[i] = cursor.cell;
            packs[i] = load<N>(plane + cursor.cell * job.inner);
            cursor.advance(i + 1 < left);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            folds.add_if(i < left, job, packs[i], places[i]);
    }
    return folds;
}

template <class F, int N>
KERNEL direct_kernel(CONSTANT Pooling job, CONSTANT Divider by_vectors, int64_t items)
{
    for (int64_t item = first_item(); item < items; item += item_step()) {
        int64_t rest = item;
        const int64_t channel = by_vectors.take(rest) * N;
        const tensor_port_span w = job.axes[W].window(job.axes[W].by_output.take(rest));
        const tensor_port_span h = job.axes[H].window(job.axes[H].by_output.take(rest));
        const tensor_port_span d = job.axes[D].window(job.axes[D].by_output.take(rest));
        const auto *plane = static_cast<const typename F::In *>(job.input) +
                            rest * job.input_cells * job.inner + channel;
        const int64_t cells = d.count * h.count * w.count;
        const int64_t padded = d.padded * h.padded * w.padded;
        fold_window<F, N>(job, plane, Cursor(job.axes, d, h, w), cells, item * N)
            .emit(job, item * N, cells, padded);
    }
}

template <class F, int N> tensor_status run_direct(Call call, const Pooling &job)
{
    const int64_t vectors = job.inner / N, items = job.outer * job.output_cells * vectors;
    return launch_items(call, direct_kernel<F, N>, items, job, Divider(vectors), items);
}

} // namespace gpu

#endif
