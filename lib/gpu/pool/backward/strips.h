/* The gradients of max, average and sum along a strip of the input. A window that reaches over a
 * cell is one of its holders. */
#ifndef TENSOR_GPU_POOL_BACKWARD_STRIPS_H
#define TENSOR_GPU_POOL_BACKWARD_STRIPS_H

#include "gpu/pool/walkers.h"

namespace gpu
{

/* The gradients of N adjacent channels. */
template <class T, int N> struct Gradients {
    Wide<T> lane[N];

    template <class Address> static DEVICE Gradients read(Address from, Mask wanted = true)
    {
        const auto cells = Cells<T, N>::read(from);
        Gradients given;
#pragma unroll
        for (int i = 0; i < N; i++)
            /* One multiplication both widens a bf16 and clears it. */
            if constexpr (N == 1 && std::is_same_v<T, BF16>)
                given.lane[i] = __uint_as_float(cells[i].bits * (wanted.bits & 1 << 16));
            else
                given.lane[i] = widen(cells.only_if(wanted)[i]);
        return given;
    }

    DEVICE Cells<T, N> narrowed() const
    {
        Pack<T, N> results;
#pragma unroll
        for (int i = 0; i < N; i++)
            results.lane[i] = narrow<T>(lane[i]);
        return Cells<T, N>::of(results);
    }

    template <class Address> DEVICE void write(Address to) const
    {
        narrowed().write(to);
    }

    DEVICE Gradients operator+(Gradients other) const
    {
#pragma unroll
        for (int i = 0; i < N; i++)
            other.lane[i] += lane[i];
        return other;
    }

    DEVICE Gradients shared_by(Share<Wide<T>> share) const
    {
        Gradients parts;
#pragma unroll
        for (int i = 0; i < N; i++)
            parts.lane[i] = share.of(lane[i]);
        return parts;
    }

    /* Those whose index is `cell` after `origin`. The indices have been checked, so their low words
     * are enough. */
    DEVICE Gradients sent_to(uint32_t origin, uint32_t cell, const Cells<int64_t, N> &indices) const
    {
        Gradients parts;
#pragma unroll
        for (int i = 0; i < N; i++)
            parts.lane[i] = uint32_t(indices[i]) - origin == cell ? lane[i] : 0;
        return parts;
    }
};

template <class T, int N, bool MAX> struct AnyHolders {
    using Element = T;
    using Sum = Gradients<T, N>;
    static constexpr Gait GAIT = {true, MAX, N, 1, 1, N == 1, 1, 4, false};

    /* What the holders in one row of one slab give to a cell. Their windows have `above` on those
     * two axes. */
    static DEVICE Sum gather(const Strips &plan, const Strip &strip, const Place<N> *places,
                             int32_t slab, int32_t row, Range columns, SmallSpan above,
                             int32_t cell)
    {
        const SmallAxis &axis = plan.axes[W];
        const auto start_in = [&](const Place<N> &place) {
            return place.at(slab, columns.first, strip.channel) + row * place.pitch[H];
        };
        auto given = start_in(places[SMALL]), indices = start_in(places[BESIDE]);
        Sum sum = {};
#pragma unroll 1
        for (int32_t w = columns.first; w < columns.end; w++) {
            const Sum part = Sum::read(given, !axis.skips(w, strip.column));
            if constexpr (MAX) {
                sum = sum + part.sent_to(0, cell, Cells<int64_t, N>::read(indices));
            } else {
                Divisor divisor = plan.averaging.usual;
                if (!plan.averaging.always) {
                    const SmallSpan span = axis.window(w);
                    divisor = plan.averaging.divisor(above.count * span.count,
                                                     above.padded * span.padded);
                }
                sum = sum + part.shared_by({plan.averaging, 0, divisor});
            }
            given += places[SMALL].pitch[W];
            indices += places[BESIDE].pitch[W];
        }
        return sum;
    }

    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<N> *places)
    {
        const SmallAxis *axes = plan.axes;
        int32_t volume = strip.slab;
        const int32_t z = axes[D].by_input.take(volume), x = strip.column;
        const Range slabs = axes[D].holders_of(z, z + 1), columns = axes[W].holders_of(x, x + 1);
        const auto to = places[LARGE].at(strip.slab, x, strip.channel);
#pragma unroll 1
        for (int32_t y = strip.row; y < strip.end; y += strip.step) {
            const Range rows = axes[H].holders_of(y, y + 1);
            Sum sum = {};
#pragma unroll 1
            for (int32_t d = slabs.first; d < slabs.end; d++)
#pragma unroll 1
                for (int32_t h = rows.first; h < rows.end; h++) {
                    if (axes[D].skips(d, z) || axes[H].skips(h, y))
                        continue;
                    SmallSpan above = {};
                    if (!MAX && !plan.averaging.always) {
                        const SmallSpan a = axes[D].window(d), b = axes[H].window(h);
                        above = {0, a.count * b.count, a.padded * b.padded};
                    }
                    sum = sum + gather(plan, strip, places, volume * axes[D].output + d, h, columns,
                                       above, z * plan.slab_cells + y * plan.row_cells + x);
                }
            sum.write(to + y * places[LARGE].pitch[H]);
        }
    }
};

/* Windows of any size that do not overlap. A holder is read once, for all of its rows. */
template <class T, int N, bool MAX> struct OneHolder {
    using Element = T;
    using Sum = Gradients<T, N>;
    static constexpr Gait GAIT = {true, MAX, N, 1, 1, false, 1, 4, false};

    static bool fits(const Pooling &job)
    {
        for (const Axis &axis : job.axes)
            if (!axis.has_disjoint_runs())
                return false;
        return true;
    }

    /* The last window to start at or before a cell, and how far before. It may not exist. */
    struct Holder {
        int32_t index, along;

        DEVICE Holder(const SmallAxis &axis, int32_t cell) : index(cell + axis.pad_begin)
        {
            along = axis.by_stride.take(index);
        }

        DEVICE bool holds(const SmallAxis &axis) const
        {
            return (index < axis.output) & (along < axis.kernel);
        }

        DEVICE SmallSpan span(const SmallAxis &axis) const
        {
            return axis.adjacent_cells(index * axis.stride - axis.pad_begin, axis.kernel);
        }
    };

    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<N> *places)
    {
        const SmallAxis *axes = plan.axes;
        const Place<N> &to = places[LARGE], &from = places[SMALL], &chosen = places[BESIDE];
        int32_t volume = strip.slab;
        const int32_t z = axes[D].by_input.take(volume);
        const Holder d(axes[D], z), w(axes[W], strip.column);
        Holder h(axes[H], strip.row);
        const int32_t slab = volume * axes[D].output + d.index;
        const bool is_held = d.holds(axes[D]) & w.holds(axes[W]);
        const auto given = from.at(slab, w.index, strip.channel);
        const auto indices = chosen.at(slab, w.index, strip.channel);
        auto output = to.at(strip.slab, strip.column, strip.channel) + strip.row * to.pitch[H];
        uint32_t cell = z * plan.slab_cells + strip.row * plan.row_cells + strip.column;
        int32_t left = strip.end - strip.row;
#pragma unroll 1
        do {
            Sum part = {};
            Cells<int64_t, N> targets = {};
            if (is_held & h.holds(axes[H])) {
                part = Sum::read(given + h.index * from.pitch[H]);
                if constexpr (MAX) {
                    targets = targets.read(indices + h.index * chosen.pitch[H]);
                } else {
                    Divisor divisor = plan.averaging.usual;
                    if (!plan.averaging.always) {
                        const SmallSpan a = d.span(axes[D]), b = h.span(axes[H]),
                                        c = w.span(axes[W]);
                        divisor = plan.averaging.divisor(a.count * b.count * c.count,
                                                         a.padded * b.padded * c.padded);
                    }
                    part = part.shared_by({plan.averaging, 0, divisor});
                }
            }
            /* Up to the end of the window, or of the gap after it. */
            const int32_t limit = h.along < axes[H].kernel ? axes[H].kernel : axes[H].stride;
            const int32_t rest = left - least(limit - h.along, left);
            h.index += limit == axes[H].stride;
            h.along = limit == axes[H].stride ? 0 : limit;
#pragma unroll 1
            do {
                (MAX ? part.sent_to(0, cell, targets) : part).write(output);
                output += to.pitch[H];
                cell += plan.row_cells;
            } while (--left > rest);
        } while (left);
    }
};

} // namespace gpu

#endif
