/* A thread's way through the places of a stencil, in runs that are clipped alike. */
#ifndef TENSOR_GPU_POOL_RUNS_H
#define TENSOR_GPU_POOL_RUNS_H

#include "strips.h"

namespace gpu
{

constexpr Gait stencil_gait(bool backward, bool indexed, int lanes, bool tiled)
{
    return {backward, indexed, lanes, 1, 1, true, 1, 0, true, 1, tiled, true};
}

/* Calls `work` with a constant: the taps that a kernel unrolls, of which the stencil may lack the
 * last. */
template <class Work> DEVICE void with_taps(const Stencil &stencil, Work work)
{
    if (stencil.taps <= 2)
        work(std::integral_constant<int, 2>());
    else if (stencil.taps == 3)
        work(std::integral_constant<int, 3>());
    else if (stencil.taps == 4)
        work(std::integral_constant<int, 4>());
    else if (stencil.taps <= 6)
        work(std::integral_constant<int, 6>());
    else
        work(std::integral_constant<int, MOST_TAPS>());
}

/* For a gradient, the place that has a cell. On D, both count through all volumes. */
DEVICE int32_t place_of(const Strips &plan, int axis, int32_t cell)
{
    int32_t volume = axis == D ? cell : 0;
    if (axis == D)
        cell = plan.axes[D].by_input.take(volume);
    return volume * plan.stencil.by_depth.divisor + plan.axes[axis].by_stride.quotient(cell);
}

DEVICE Shared after_leaps(Shared first, uint32_t leaps, uint32_t step)
{
    return first + leaps * step;
}

/* The compiler would widen `step` before the loop, and then multiply in 64 bits. */
DEVICE char *after_leaps(char *first, uint32_t leaps, uint32_t step)
{
#ifdef __CUDA_ARCH__
    uint64_t bytes;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(bytes) : "r"(leaps), "r"(step));
    return first + bytes;
#else
    return first + uint64_t(leaps) * step;
#endif
}

/* Where a run starts. Each later place is one leap on. */
template <bool TILED> struct Run {
    using Address = typename PlaceIn<TILED>::Address;
    Clip clip;
    uint32_t edges[AXES]; /* Which of each axis's clips it has. */
    Address large;        /* The array's origin. */
    uint32_t corner, cell;
    Address small, beside;
    uint32_t places;

    DEVICE Address tap_at(uint32_t offset) const
    {
        return large + (corner + offset);
    }

    /* Calls visit(leaps, small, beside, cell) for each place. */
    template <bool INDEXED, class Visit>
    DEVICE void for_places(const Stencil &stencil, Visit visit) const
    {
        const uint32_t step = kept(stencil.step[SMALL]);
        const uint32_t beside_step = INDEXED ? kept(stencil.step[BESIDE]) : 0;
        const uint32_t cell_step = INDEXED ? kept(stencil.cell_step) : 0;
        uint32_t leaps = 0;
#pragma unroll 1
        do
            visit(leaps, after_leaps(small, leaps, step), after_leaps(beside, leaps, beside_step),
                  cell + leaps * cell_step);
        while ((leaps = kept(leaps + 1)) < places);
    }

    DEVICE Divisor divisor(const Averaging &averaging) const
    {
        if (averaging.always)
            return averaging.usual;
        return averaging.tabled(averaging.include_pad ? clip.count(Clip::PADDED)
                                                      : clip.count(Clip::HELD));
    }

    /* For a gradient, that of one tap's window. */
    DEVICE Divisor divisor(const Strips &plan, int tap) const
    {
        if (plan.averaging.always)
            return plan.averaging.usual;
        int32_t by = 1;
#pragma unroll
        for (int a = 0; a < AXES; a++)
            by *= plan.stencil.edges[a].counted[edges[a]][tap];
        return plan.averaging.tabled(by);
    }
};

/* Gives the walker each run of one thread, in the box from `first` up to `end`. The places at the
 * leading edge come last, so that the threads of a warp take their long runs together. */
template <class Walker, bool TILED>
DEVICE void walk_runs(const Strips &plan, int32_t item, const int32_t *first, const int32_t *end,
                      const PlaceIn<TILED> *arrays)
{
    const Stencil &stencil = plan.stencil;
    const uint32_t channel = plan.by_channels.take(item) * Walker::GAIT.lanes;
    int32_t at[AXES];
    at[W] = first[W] + plan.by_columns.take(item);
    at[H] = first[H] + plan.by_strips.take(item);
    at[D] = first[D] + item;
    if ((at[D] >= end[D]) | (at[H] >= end[H]) | (at[W] >= end[W]))
        return;
    const int32_t axis = kept(stencil.along);
    const auto along = [&](const int32_t *of) {
        const int32_t slab = of[D], row = of[H], column = of[W];
        return axis == W ? column : axis == H ? row : slab;
    };
    const int32_t limit = kept(along(end)), count = limit - along(first);
    const int32_t shift = least(most(stencil.alike.first - along(first), 0), count);
    const int32_t stop = least(stencil.alike.end, limit);
    int32_t turn = along(at) + shift;
#pragma unroll 1
    do {
        Run<TILED> run;
        const int32_t place = turn < limit ? turn : turn - count;
        run.places = kept(stencil.by_leap.quotient(most(stop - 1 - turn, 0)) + 1);
        turn += run.places * stencil.by_leap.divisor;
#pragma unroll
        for (int a = 0; a < AXES; a++)
            at[a] = a == axis ? place : at[a];
        int32_t volume = at[D];
        const int32_t within[] = {stencil.by_depth.take(volume), at[H], at[W]};
        const int32_t slab =
            Walker::GAIT.backward ? volume * plan.axes[D].output + within[D] : at[D];
        run.clip.bits = UINT32_MAX;
        run.corner = volume * stencil.volume_pitch + channel * arrays[LARGE].size;
        run.cell = 0;
#pragma unroll
        for (int a = 0; a < AXES; a++) {
            run.edges[a] = stencil.edges[a].which(within[a]);
            run.clip.bits &= stencil.edges[a].clips[run.edges[a]];
            run.corner += within[a] * stencil.corner_pitch[a];
            run.cell += within[a] * stencil.cell_pitch[a];
        }
        run.large = arrays[LARGE].origin;
        run.small = arrays[SMALL].at(slab, at[W], channel, at[H]);
        run.beside = arrays[BESIDE].at(slab, at[W], channel, at[H]);
        with_taps(stencil, [&](auto taps) { Walker::template walk<taps.value>(plan, run); });
    } while (turn < limit + shift);
}

} // namespace gpu

#endif
