/* The gradient of a stencil. A thread writes every cell of its place. */
#ifndef TENSOR_GPU_POOL_BACKWARD_STENCIL_H
#define TENSOR_GPU_POOL_BACKWARD_STENCIL_H

#include "taps.h"

namespace gpu
{

/* With one window to a place, which is read once. */
template <class T, int N, bool MAX, bool TILED> struct StencilHolder {
    using Element = T;
    using Sum = Gradients<T, N>;
    static constexpr Gait GAIT = stencil_gait(true, MAX, N, TILED);

    template <int COUNT> static DEVICE void walk(const Strips &plan, const Run<TILED> &run)
    {
        uint32_t offsets[COUNT], cells[COUNT];
        Mask held[COUNT];
#pragma unroll
        for (int t = 0; t < COUNT; t++) {
            /* In a tile, one that the place lacks is written over the first, before that is. */
            const uint32_t offset = plan.stencil.offset[LARGE][t];
            offsets[t] = t ? kept(run.clip.has(Clip::WRITTEN, t) ? offset : 0) : 0;
            cells[t] = t && MAX ? kept(plan.stencil.cell[t]) : 0;
            held[t] = t && !MAX ? Mask(run.clip.has(Clip::HELD, t)).for_loop() : Mask(true);
        }
        const bool has_window = run.clip.has(Clip::HELD, 0);
        const Share<Wide<T>> share(plan.averaging, 0, run.divisor(plan.averaging));
        const uint32_t step = kept(plan.stencil.step[LARGE]);
        run.template for_places<MAX>(
            plan.stencil, [&](uint32_t leaps, auto from, auto indices, uint32_t cell) {
                Sum given = {};
                Cells<int64_t, N> chosen = {};
                if (has_window) {
                    given = Sum::read(from);
                    if constexpr (MAX)
                        chosen = chosen.read(indices);
                    else
                        given = given.shared_by(share);
                }
                const auto corner = after_leaps(run.tap_at(0), leaps, step);
#pragma unroll
                for (int t = COUNT - 1; t >= 0; t--)
                    if (TILED || t == 0 || offsets[t])
                        (MAX ? given.sent_to(cell, cells[t], chosen).narrowed()
                             : given.narrowed().only_if(held[t]))
                            .write(corner + offsets[t]);
            });
    }
};

/* With any windows. A cell adds up what its taps give it. */
template <class Tap> struct StencilHolders {
    using Element = typename Tap::Element;
    static constexpr Gait GAIT = Tap::GAIT;
    static constexpr uint32_t NO_CELL = UINT32_MAX;

    template <int COUNT> static DEVICE void walk(const Strips &plan, const Run<GAIT.tiled> &run)
    {
        Tap taps[COUNT];
        uint32_t offsets[COUNT]; /* To the cell, if this tap is its last. */
        Mask in_window[COUNT];
        bool is_held = false;
#pragma unroll
        for (int t = 0; t < COUNT; t++) {
            const bool is_last = run.clip.has(Clip::WRITTEN, t);
            taps[t] = Tap(plan, run, t);
            offsets[t] = kept(is_last ? plan.stencil.offset[LARGE][t] : NO_CELL);
            is_held |= run.clip.has(Clip::HELD, t);
            in_window[t] = Tap::READS_INPUT ? Mask(is_held).for_loop() : Mask(true);
            is_held &= !is_last;
        }
        const uint32_t step = kept(plan.stencil.step[LARGE]);
        run.template for_places<GAIT.indexed>(
            plan.stencil, [&](uint32_t leaps, auto, auto, uint32_t cell) {
                /* All loads come before the first store, so that they are in flight together. */
                typename Tap::Sum parts[COUNT], sum = {};
#pragma unroll
                for (int t = 0; t < COUNT; t++)
                    parts[t] = taps[t].part(plan, leaps, cell);
#pragma unroll
                for (int t = 0; t < COUNT; t++) {
                    sum = t ? sum + parts[t] : parts[t];
                    if (offsets[t] == NO_CELL)
                        continue;
                    const uint32_t offset = leaps * step + offsets[t];
                    Tap::gradient(plan, sum, run.corner + offset, in_window[t])
                        .write(run.tap_at(offset));
                    sum = {};
                }
            });
    }
};

} // namespace gpu

#endif
