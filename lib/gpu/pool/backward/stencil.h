/* The gradient of a stencil. A thread reads one window's gradient, and writes every cell of its
 * place. */
#ifndef TENSOR_GPU_POOL_BACKWARD_STENCIL_H
#define TENSOR_GPU_POOL_BACKWARD_STENCIL_H

#include "strips.h"

namespace gpu
{

template <class T, int N, bool MAX, bool TILED> struct StencilHolders {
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
            const uint32_t offset = plan.stencil.offset[t];
            offsets[t] = t ? kept(run.clip.has(Clip::PRESENT, t) ? offset : 0) : 0;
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
                const auto corner = run.tap_at(0) + leaps * step;
#pragma unroll
                for (int t = COUNT - 1; t >= 0; t--)
                    if (TILED || t == 0 || offsets[t])
                        (MAX ? given.sent_to(cell, cells[t], chosen).narrowed()
                             : given.narrowed().only_if(held[t]))
                            .write(corner + offsets[t]);
            });
    }
};

} // namespace gpu

#endif
