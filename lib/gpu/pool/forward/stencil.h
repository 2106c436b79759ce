/* The forward pass of a stencil. */
#ifndef TENSOR_GPU_POOL_FORWARD_STENCIL_H
#define TENSOR_GPU_POOL_FORWARD_STENCIL_H

#include "gpu/pool/walkers.h"
#include "lanes.h"

namespace gpu
{

/* One channel at a time. */
template <class F, bool TILED> struct StencilWindows {
    using Element = typename F::In;
    using Partial = Folds<F, 1>;
    /* The factors of Lp go in the array beside the outputs. */
    static constexpr bool IS_WIDE = sizeof(typename F::Out) > sizeof(Element);
    static constexpr Gait GAIT = stencil_gait(false, F::INDEXED || IS_WIDE, 1, TILED);

    /* One that the window lacks repeats the first that it has. A sum must then clear it, except in
     * a tile, where it can stay on a zero instead. */
    struct Tap {
        typename Run<TILED>::Address at;
        uint32_t step, cell = 0;
        Mask wanted = true;

        Tap() = default;

        DEVICE Tap(const Stencil &stencil, const Run<TILED> &run, int t) : step(stencil.step[LARGE])
        {
            const bool held = run.clip.has(Clip::HELD, t);
            const auto own_or_first = [&](const uint32_t *table) {
                const uint32_t own = table[t], first = table[run.clip.first_held()];
                return held ? own : first;
            };
            if constexpr (TILED && !F::IDEMPOTENT) {
                const Shared own = run.tap_at(stencil.offset[LARGE][t]);
                at = held ? own : zeros_of_tile();
                step = held ? step : 0;
            } else {
                at = run.tap_at(own_or_first(stencil.offset[LARGE]));
                wanted = F::IDEMPOTENT ? wanted : Mask(held).for_loop();
            }
            step = kept(step);
            if constexpr (F::INDEXED)
                cell = kept(own_or_first(stencil.cell));
        }

        DEVICE typename Partial::In read(uint32_t leaps) const
        {
            return Partial::In::read(after_leaps(at, leaps, step));
        }
    };

    template <int COUNT> static DEVICE void walk(const Strips &plan, const Run<TILED> &run)
    {
        Tap taps[COUNT];
#pragma unroll
        for (int t = 0; t < COUNT; t++)
            taps[t] = Tap(plan.stencil, run, t);
        const typename F::Window window(plan.averaging, run.clip.count(Clip::HELD),
                                        run.divisor(plan.averaging));
        run.template for_places<GAIT.indexed>(plan.stencil, [&](uint32_t leaps, auto output,
                                                                auto indices, uint32_t cell) {
            Partial total = Partial::of(plan, taps[0].read(leaps), taps[0].cell, taps[0].wanted);
#pragma unroll
            for (int t = 1; t < COUNT; t++)
                total.add(plan, taps[t].read(leaps), taps[t].cell, taps[t].wanted);
            if constexpr (F::INDEXED)
                total.lane[0].index += cell;
            total.emit(plan, window, IS_WIDE ? indices : output, indices);
        });
    }
};

} // namespace gpu

#endif
