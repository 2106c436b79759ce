/* The gradient of a stencil. A thread writes every cell of its place. */
#ifndef TENSOR_GPU_POOL_BACKWARD_STENCIL_H
#define TENSOR_GPU_POOL_BACKWARD_STENCIL_H

#include "lp.h"
#include "strips.h"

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

/* With any windows, for max or for Lp with a whole p. A cell adds up what its taps give it. */
template <class T, bool MAX, bool TILED> struct StencilHolders {
    using Element = T;
    using Sum = std::conditional_t<MAX, float, double>;
    static constexpr Gait GAIT = stencil_gait(true, true, 1, TILED);
    static_assert(MAX || !TILED, "A tile has no room for the input");

    /* An offset to a window may be negative. */
    template <class Address>
    static DEVICE Sum part(const Stencil &stencil, int t, Address from, Address indices,
                           uint32_t cell)
    {
        const auto given = Gradients<T, 1>::read(from + int32_t(stencil.offset[SMALL][t]));
        const Address beside = indices + int32_t(stencil.offset[INDICES][t]);
        if constexpr (MAX)
            return given.sent_to(cell, stencil.cell[t], Cells<int64_t, 1>::read(beside)).lane[0];
        else
            return double(given.lane[0]) * Cells<double, 1>::read(beside)[0];
    }

    template <int COUNT> static DEVICE void walk(const Strips &plan, const Run<TILED> &run)
    {
        const Stencil &stencil = plan.stencil;
        run.template for_places<true>(
            stencil, [&](uint32_t leaps, auto from, auto indices, uint32_t cell) {
                Sum sum = 0;
                bool is_held = false; /* Lp gives 0 to a cell in no window, even a NaN. */
#pragma unroll
                for (int t = 0; t < COUNT; t++) {
                    if (run.clip.has(Clip::HELD, t)) {
                        sum += part(stencil, t, from, indices, cell);
                        is_held = true;
                    }
                    if (!run.clip.has(Clip::WRITTEN, t))
                        continue;
                    const uint32_t offset = leaps * stencil.step[LARGE] + stencil.offset[LARGE][t];
                    if constexpr (MAX)
                        Gradients<T, 1>{{sum}}.write(run.tap_at(offset));
                    else
                        *reinterpret_cast<T *>(run.tap_at(offset)) =
                            !is_held
                                ? T()
                                : whole_lp_gradient(
                                      sum, Cells<T, 1>::read(plan.input + (run.corner + offset))[0],
                                      plan.p);
                    sum = 0;
                    is_held = false;
                }
            });
    }
};

} // namespace gpu

#endif
