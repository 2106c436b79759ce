/* The gradients of max, average and sum along a strip of the input. A window that reaches over a
 * cell is one of its holders. */
#ifndef TENSOR_GPU_POOL_BACKWARD_STRIPS_H
#define TENSOR_GPU_POOL_BACKWARD_STRIPS_H

#include "tiles.h"

namespace gpu
{

/* The gradients of N adjacent channels. */
template <class T, int N> struct Gradients {
    Wide<T> lane[N];

    template <class Address> static DEVICE Gradients read(Address from, Mask wanted = true)
    {
        const auto cells = Cells<T, N>::read(from).only_if(wanted);
        Gradients given;
#pragma unroll
        for (int i = 0; i < N; i++)
            given.lane[i] = widen(cells[i]);
        return given;
    }

    template <class Address> DEVICE void write(Address to) const
    {
        Pack<T, N> results;
#pragma unroll
        for (int i = 0; i < N; i++)
            results.lane[i] = narrow<T>(lane[i]);
        Cells<T, N>::of(results).write(to);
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
        auto given = start_in(places[SMALL]), indices = start_in(places[INDICES]);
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
            indices += places[INDICES].pitch[W];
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

/* Square windows of the shape S. Each step reads one row of the holders, finishes the rows of the
 * input that no later window reaches, and carries the rest. A thread of a tile takes two columns.
 */
template <class T, int N, bool MAX, class S> struct UnrolledHolders {
    using Element = T;
    using Sum = Gradients<T, N>;
    using Address = typename Place<N>::Address;
    static constexpr int SIDE = S::ROWS, STRIDE = SIDE - S::CARRY, WIDTH = N == 1 ? 2 : 1;
    static constexpr int HOLDERS = STRIDE == 1 ? SIDE + WIDTH - 1 : 1 + S::CARRY;
    static constexpr int PARTS = MAX ? SIDE : 1; /* The rows of a window that get different sums. */
    static constexpr Gait GAIT = {
        true, MAX, N, WIDTH, S::CLIPPED ? 1 : STRIDE, N == 1 && !S::CLIPPED, 1, S::CLIPPED ? 8 : 2,
        true};

    /* What a window adds to its divisor along one axis. */
    static DEVICE int32_t counted(const Strips &plan, int which, int32_t index)
    {
        const SmallAxis &axis = plan.axes[which];
        const int32_t start = index * STRIDE - axis.pad_begin;
        const int32_t padded = plan.averaging.include_pad;
        return least(start + SIDE, axis.input + padded * axis.pad_end) -
               most(start, -padded * axis.pad_begin);
    }

    /* The columns of the holders. One that the strip lacks reads where another does. */
    struct Columns {
        Address given[HOLDERS], indices[HOLDERS]; /* In row 0. */
        bool wanted[HOLDERS], holds[HOLDERS][WIDTH];
        int32_t widths[HOLDERS];

        DEVICE Columns(const Strips &plan, const Strip &strip, const Place<N> *places)
        {
            const SmallAxis &w = plan.axes[W];
            const uint32_t x = strip.column + (S::CLIPPED ? w.pad_begin : 0);
            const int32_t latest = (x + WIDTH - 1) / STRIDE;
#pragma unroll
            for (int j = 0; j < HOLDERS; j++) {
                const uint32_t holder = latest - j;
#pragma unroll
                for (int m = 0; m < WIDTH; m++)
                    holds[j][m] = !S::CLIPPED || x + m - holder * STRIDE < SIDE;
                wanted[j] = !S::CLIPPED ||
                            ((holder < uint32_t(w.output)) & (holds[j][0] | holds[j][WIDTH - 1]));
                const int32_t column = wanted[j] ? holder : least(latest, w.output - 1);
                given[j] = places[SMALL].at(strip.slab, column, strip.channel);
                indices[j] = places[INDICES].at(strip.slab, column, strip.channel);
                widths[j] = S::CLIPPED && !MAX ? kept(counted(plan, W, column)) : 0;
            }
        }
    };

    /* Where a run of rows is in each column of the holders. */
    struct Reader {
        Address given, indices;
        Mask wanted;
        uint32_t cell; /* The strip's in the window's first row, or else one that no index has. */
        Share<Wide<T>> share;
    };

    /* What one row of the holders gives to the rows of its windows. Moves on by `step` rows. */
    static DEVICE void gather(Sum (*parts)[WIDTH], const Strips &plan, const Place<N> *places,
                              const Columns &columns, Reader *readers, int32_t step)
    {
        bool begun[WIDTH] = {};
#pragma unroll
        for (int j = 0; j < HOLDERS; j++) {
            Reader &reader = readers[j];
            const Sum given = Sum::read(reader.given, MAX ? Mask(true) : reader.wanted);
            Cells<int64_t, N> chosen = {};
            if constexpr (MAX)
                chosen = chosen.read(reader.indices);
#pragma unroll
            for (int m = 0; m < WIDTH; m++) {
                if (STRIDE == 1 && !columns.holds[j][m])
                    continue;
#pragma unroll
                for (int i = 0; i < PARTS; i++) {
                    const Sum part =
                        MAX ? given.sent_to(reader.cell, i * plan.row_cells + m, chosen)
                        : WIDTH == 1 || columns.holds[j][m] ? given.shared_by(reader.share)
                                                            : Sum{};
                    parts[i][m] = begun[m] ? parts[i][m] + part : part;
                }
                begun[m] = true;
            }
            reader.given += step * places[SMALL].pitch[H];
            reader.indices += step * places[INDICES].pitch[H];
            reader.cell += step * STRIDE * plan.row_cells;
        }
    }

    /* Rows are walked in runs that are clipped alike. */
    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<N> *places)
    {
        const SmallAxis &h = plan.axes[H];
        const Place<N> &to = places[LARGE];
        const Columns columns(plan, strip, places);
        const int32_t pad = S::CLIPPED ? h.pad_begin : 0;
        const uint32_t beside =
            !S::CLIPPED || strip.column + 1 < plan.axes[W].input ? to.pitch[W] : 0;
        int32_t volume = strip.slab;
        const int32_t cell = plan.axes[D].by_input.take(volume) * plan.slab_cells + strip.column;
        const Address output = to.at(strip.slab, strip.column, strip.channel);
        const int32_t end = uint32_t(strip.end + pad + STRIDE - 1) / STRIDE;
        const int32_t inner_end = MAX ? h.output : uint32_t(h.input + pad - S::CARRY) / STRIDE;

        const uint32_t rows = kept(strip.end - strip.row);

        Sum carried[SIDE][WIDTH] = {};
        int32_t row = uint32_t(most(strip.row + pad - S::CARRY, 0)) / STRIDE;
#pragma unroll 1
        do {
            const bool has_row = !S::CLIPPED || row < h.output;
            const int32_t stop = !S::CLIPPED ? end
                                 : row >= inner_end || (!MAX && row * STRIDE < pad)
                                     ? row + 1
                                     : least(end, inner_end);
            const int32_t read = has_row ? row : h.output - 1, top = row * STRIDE - pad;
            Reader readers[HOLDERS];
#pragma unroll
            for (int j = 0; j < HOLDERS; j++) {
                const Mask wanted = columns.wanted[j] & has_row;
                const int32_t cells = counted(plan, H, read) * columns.widths[j];
                readers[j] = {columns.given[j] + read * places[SMALL].pitch[H],
                              columns.indices[j] + read * places[INDICES].pitch[H],
                              S::CLIPPED && !MAX ? wanted.for_loop() : wanted,
                              wanted.bits ? uint32_t(cell + top * plan.row_cells) : 1U << 31,
                              {plan.averaging, cells,
                               S::CLIPPED && !MAX ? plan.averaging.small_divisor(cells, cells)
                                                  : plan.averaging.usual}};
            }
            Address first =
                output + std::conditional_t<N == 1, uint32_t, int64_t>(top) * to.pitch[H];
            uint32_t y = top - strip.row, left = stop - row;
            row = stop;
#pragma unroll 1
            do {
                Sum parts[PARTS][WIDTH] = {};
                gather(parts, plan, places, columns, readers, strip.step);
#pragma unroll
                for (int i = 0; i < SIDE; i++) {
                    Sum sums[WIDTH];
#pragma unroll
                    for (int m = 0; m < WIDTH; m++) {
                        const Sum &part = parts[i % PARTS][m];
                        sums[m] = i < S::CARRY ? carried[i][m] + part : part;
                        if (i >= STRIDE)
                            carried[i - STRIDE][m] = sums[m];
                    }
                    if (i >= STRIDE || (S::CLIPPED && y + i >= rows))
                        continue;
                    /* A column past the last is written in its place, before the last itself is. */
                    if constexpr (WIDTH > 1)
                        sums[1].write(first + (i * to.pitch[H] + beside));
                    sums[0].write(first + i * to.pitch[H]);
                }
                first += strip.step * STRIDE * to.pitch[H];
                y += STRIDE;
            } while (int32_t(left -= strip.step) > 0);
        } while (S::CLIPPED && row < end);
    }
};

} // namespace gpu

#endif
