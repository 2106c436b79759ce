/* The forward pass along a strip, for any windows. */
#ifndef TENSOR_GPU_POOL_FORWARD_STRIPS_H
#define TENSOR_GPU_POOL_FORWARD_STRIPS_H

#include "gpu/pool/walkers.h"
#include "lanes.h"

namespace gpu
{

/* Several rows of the strip at once, which share the loops and keep their loads in flight. Each row
 * of a window is folded apart, so a cell passes through few additions. If no window has more than
 * COLUMNS columns, those are unrolled instead, and rows go one at a time. */
template <class F, int N, int COLUMNS = 0> struct AnyWindows {
    using Element = typename F::In;
    using Partial = Folds<F, N>;
    static constexpr int BATCH = COLUMNS ? 1 : N == 1 ? 4 : sizeof(Partial) <= 64 ? 2 : 1;
    static constexpr int UNROLL = N > 1 && F::EFFORT == FULL && sizeof(Partial) <= 32 && !F::INDEXED
                                      ? IN_FLIGHT
                                      : 1;
    using Address = typename Place<N>::Address;
    static constexpr Gait GAIT = {false, F::INDEXED, N, 1, 1, N == 1, BATCH, 2 * BATCH, false};

    /* One row of each window. */
    static DEVICE void fold_rows(Partial *parts, const Strips &plan, const Address *rows,
                                 const int32_t *cells, int32_t columns, uint32_t pitch)
    {
#pragma unroll
        for (int r = 0; r < BATCH; r++)
            parts[r] = Partial::of(plan, Partial::In::read(rows[r]), cells[r]);
        const uint32_t step = plan.axes[W].step();
#pragma unroll
        for (int i = 1; i < COLUMNS; i++) {
            const int32_t x = least(i, columns - 1);
            parts[0].add(plan, Partial::In::read(rows[0] + x * pitch), cells[0] + x * step,
                         i < columns);
        }
        uint32_t at = 0;
#pragma unroll UNROLL
        for (int32_t x = 1; !COLUMNS && x < columns; x++) {
            at += pitch;
#pragma unroll
            for (int r = 0; r < BATCH; r++)
                parts[r].add(plan, Partial::In::read(rows[r] + at), cells[r] + x * step);
        }
    }

    /* One slab of each window. A window that has no more rows takes its last again. */
    static DEVICE void fold_slab(Partial *totals, const Strips &plan, const Place<N> &from,
                                 Address corner, int32_t cell, const SmallSpan *h, int32_t columns)
    {
        const int32_t step = plan.axes[H].step();
        const uint32_t pitch = plan.axes[W].step() * from.pitch[W];
        Address rows[BATCH];
        int32_t cells[BATCH], tallest = 0;
#pragma unroll
        for (int r = 0; r < BATCH; r++) {
            rows[r] = corner + h[r].first * from.pitch[H];
            cells[r] = cell + h[r].first * plan.row_cells;
            tallest = most(tallest, h[r].count);
        }
        int32_t i = 0;
#pragma unroll 1
        do {
            Partial parts[BATCH];
            fold_rows(parts, plan, rows, cells, columns, pitch);
#pragma unroll
            for (int r = 0; r < BATCH; r++) {
                totals[r] = totals[r].merge(parts[r].only_if(BATCH == 1 || i < h[r].count));
                const int32_t down = BATCH == 1 || i + 1 < h[r].count ? step : 0;
                rows[r] += down * from.pitch[H];
                cells[r] += down * plan.row_cells;
            }
        } while (++i < tallest);
    }

    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<N> *places)
    {
        const SmallAxis *axes = plan.axes;
        const Place<N> &from = places[LARGE], &to = places[SMALL], &chosen = places[BESIDE];
        int32_t volume = strip.slab;
        const SmallSpan d = axes[D].window(axes[D].by_output.take(volume));
        const SmallSpan w = axes[W].window(strip.column);
        const Address corner = from.at(volume * axes[D].input, w.first, strip.channel);
        const Address output = to.at(strip.slab, strip.column, strip.channel);
        const Address indices = chosen.at(strip.slab, strip.column, strip.channel);
#pragma unroll 1
        for (int32_t row = strip.row; row < strip.end; row += BATCH * strip.step) {
            SmallSpan h[BATCH];
            Partial totals[BATCH];
#pragma unroll
            for (int r = 0; r < BATCH; r++) {
                h[r] = axes[H].window(least(row + r * strip.step, strip.end - 1));
                totals[r] = Partial::start();
            }
#pragma unroll 1
            for (int32_t left = d.count, z = d.first; left; left--, z += axes[D].step())
                fold_slab(totals, plan, from, corner + z * from.pitch[D],
                          z * plan.slab_cells + w.first, h, w.count);
#pragma unroll
            for (int r = 0; r < BATCH; r++) {
                const int32_t y = row + r * strip.step, cells = d.count * w.count * h[r].count;
                if (r == 0 || y < strip.end)
                    totals[r].emit(
                        plan,
                        {plan.averaging, cells,
                         plan.averaging.divisor(cells, d.padded * w.padded * h[r].padded)},
                        output + y * to.pitch[H], indices + y * chosen.pitch[H]);
            }
        }
    }
};

} // namespace gpu

#endif
