/* What one tap of a stencil gives to its cell, in the gradient of each mode. A tap that the run
 * lacks stays on memory that is safe to read, and gives 0. So no load waits for a test. */
#ifndef TENSOR_GPU_POOL_BACKWARD_TAPS_H
#define TENSOR_GPU_POOL_BACKWARD_TAPS_H

#include "lp.h"
#include "strips.h"

namespace gpu
{

/* Where a tap's window is in the gradient, and in the array beside that. An offset from a place to
 * a window may be negative. */
template <class T, bool TILED> struct TapWindow {
    Shared first[ARRAYS];
    uint32_t step[ARRAYS];

    TapWindow() = default;

    DEVICE TapWindow(const Strips &plan, const Run<true> &run, int t, bool has_beside)
    {
        const bool held = run.clip.has(Clip::HELD, t);
#pragma unroll
        for (int i = SMALL; i < (has_beside ? ARRAYS : BESIDE); i++) {
            const Shared own = (i == SMALL ? run.small : run.beside) + plan.stencil.offset[i][t];
            first[i] = held ? own : zeros_of_tile();
            step[i] = kept(held ? plan.stencil.step[i] : 0);
        }
    }

    DEVICE Shared in(const Strips &, int array, uint32_t leaps) const
    {
        return after_leaps(first[array], leaps, step[array]);
    }
};

/* In device memory both arrays are dense, so one offset serves for both. */
template <class T> struct TapWindow<T, false> {
    uint32_t first, step;

    TapWindow() = default;

    DEVICE TapWindow(const Strips &plan, const Run<false> &run, int t, bool)
    {
        const bool held = run.clip.has(Clip::HELD, t);
        const uint32_t place = uint32_t(run.small - plan.arrays[SMALL].data);
        first = kept(held ? place + plan.stencil.offset[SMALL][t] : 0);
        step = kept(held ? plan.stencil.step[SMALL] : 0);
    }

    DEVICE char *in(const Strips &plan, int array, uint32_t leaps) const
    {
        const uint64_t scale = array == SMALL ? 1 : sizeof(int64_t) / sizeof(T);
        return plan.arrays[array].data + (first + leaps * step) * scale;
    }
};

/* Of a mode whose gradient is just the sum. */
template <class T, int N> struct PlainTap {
    using Element = T;
    using Sum = Gradients<T, N>;
    static constexpr bool READS_INPUT = false;

    static DEVICE Cells<T, N> gradient(const Strips &, Sum sum, uint32_t, Mask)
    {
        return sum.narrowed();
    }
};

template <class T, int N, bool TILED> struct AverageTap : PlainTap<T, N> {
    static constexpr Gait GAIT = stencil_gait(true, false, N, TILED);
    TapWindow<T, TILED> window;
    Share<Wide<T>> share;
    Mask wanted;

    AverageTap() = default;

    DEVICE AverageTap(const Strips &plan, const Run<TILED> &run, int t)
        : window(plan, run, t, false), share(plan.averaging, 0, run.divisor(plan, t)),
          wanted(TILED ? Mask(true) : Mask(run.clip.has(Clip::HELD, t)).for_loop())
    {
    }

    DEVICE Gradients<T, N> part(const Strips &plan, uint32_t leaps, uint32_t) const
    {
        return Gradients<T, N>::read(window.in(plan, SMALL, leaps), wanted).shared_by(share);
    }
};

template <class T, int N, bool TILED> struct MaxTap : PlainTap<T, N> {
    static constexpr Gait GAIT = stencil_gait(true, true, N, TILED);
    TapWindow<T, TILED> window;
    uint32_t cell; /* From the place's first, or else so far that no index has it. */

    MaxTap() = default;

    DEVICE MaxTap(const Strips &plan, const Run<TILED> &run, int t)
        : window(plan, run, t, true),
          cell(kept(run.clip.has(Clip::HELD, t) ? plan.stencil.cell[t] : 1U << 31))
    {
    }

    DEVICE Gradients<T, N> part(const Strips &plan, uint32_t leaps, uint32_t origin) const
    {
        return Gradients<T, N>::read(window.in(plan, SMALL, leaps))
            .sent_to(origin, cell, Cells<int64_t, N>::read(window.in(plan, BESIDE, leaps)));
    }
};

/* With a whole p. It is in device memory, since a tile has no room for the input. */
template <class T> struct LpTap {
    using Element = T;
    using Sum = double;
    static constexpr bool READS_INPUT = true;
    static constexpr Gait GAIT = stencil_gait(true, true, 1, false);
    TapWindow<T, false> window;
    Mask wanted;

    LpTap() = default;

    DEVICE LpTap(const Strips &plan, const Run<false> &run, int t)
        : window(plan, run, t, true), wanted(Mask(run.clip.has(Clip::HELD, t)).for_loop())
    {
    }

    DEVICE double part(const Strips &plan, uint32_t leaps, uint32_t) const
    {
        const double product =
            double(Gradients<T, 1>::read(window.in(plan, SMALL, leaps)).lane[0]) *
            Cells<double, 1>::read(window.in(plan, BESIDE, leaps))[0];
        return Cells<double, 1>{product}.only_if(wanted)[0];
    }

    /* A cell in no window gets 0, even if it is a NaN. */
    static DEVICE Cells<T, 1> gradient(const Strips &plan, Sum sum, uint32_t offset, Mask in_window)
    {
        const T cell = Cells<T, 1>::read(plan.input + offset).only_if(in_window)[0];
        return {whole_lp_gradient(sum, cell, plan.p)};
    }
};

} // namespace gpu

#endif
