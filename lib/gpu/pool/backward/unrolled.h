/* The gradients along a strip, for the windows of most networks. */
#ifndef TENSOR_GPU_POOL_BACKWARD_UNROLLED_H
#define TENSOR_GPU_POOL_BACKWARD_UNROLLED_H

#include "strips.h"

namespace gpu
{

/* Square windows of the shape S. Each step reads one row of the holders, finishes the rows of the
 * input that no later window reaches, and carries the rest. A thread of a tile takes two columns.
 */
template <class T, int N, bool MAX, class S> struct UnrolledHolders {
    using Element = T;
    using Sum = Gradients<T, N>;
    using Address = typename Place<N>::Address;
    static constexpr int SIDE = S::SIDE, STRIDE = SIDE - S::CARRY, WIDTH = N == 1 ? 2 : 1;
    static constexpr int HOLDERS = STRIDE == 1 ? SIDE + WIDTH - 1 : 1 + S::CARRY;
    static constexpr int PARTS = MAX ? SIDE : 1; /* The rows of a window that get different sums. */
    static constexpr Gait GAIT = {
        true, MAX, N, WIDTH, S::CLIPPED ? 1 : STRIDE, N == 1 && !S::CLIPPED, 1, S::CLIPPED ? 8 : 2,
        true};

    /* A window's divisor is the product of this for H and for W. */
    static DEVICE int32_t counted(const Strips &plan, int which, int32_t index)
    {
        const SmallAxis &axis = plan.axes[which];
        const Averaging &how = plan.averaging;
        const SmallSpan span = axis.adjacent_cells(index * STRIDE - axis.pad_begin, SIDE);
        if (how.always)
            return which == W ? int32_t(how.usual.by) : 1;
        return how.include_pad ? span.padded : span.count;
    }

    /* Whether the jth column of holders reaches the strip's mth. Of two columns at a stride of 2,
     * one has two holders and the other has one. */
    static constexpr ANYWHERE bool holds(int j, int m)
    {
        return WIDTH == 1 || (STRIDE == 1 ? j + m >= 1 && j + m <= SIDE : j == 0 || m == 0);
    }

    /* The columns of the holders. One that the strip lacks reads where another does. */
    struct Columns {
        int32_t first;                            /* That of the first holder. */
        int32_t given[HOLDERS], indices[HOLDERS]; /* In bytes from the first. */
        bool wanted[HOLDERS];
        int32_t widths[HOLDERS];
        int32_t own[WIDTH]; /* The strip's columns. One past the last stands for the last. */

        DEVICE Columns(const Strips &plan, const Strip &strip, const Place<N> *places)
        {
            const SmallAxis &w = plan.axes[W];
            const uint32_t x = strip.column + (S::CLIPPED ? w.pad_begin : 0);
            /* The column that has two holders comes first. */
            const int32_t swapped = WIDTH > 1 && S::CARRY == 1 ? x % 2 : 0;
            const int32_t nearest = STRIDE == 1 ? x + WIDTH - 1 : x / STRIDE;
            first = S::CLIPPED ? least(nearest, w.output - 1) : nearest;
#pragma unroll
            for (int m = 0; m < WIDTH; m++) {
                own[m] = strip.column + (m ^ swapped);
                own[m] = WIDTH > 1 && S::CLIPPED ? least(own[m], w.input - 1) : own[m];
            }
#pragma unroll
            for (int j = 0; j < HOLDERS; j++) {
                const uint32_t holder = swapped ? nearest + j : nearest - j;
                wanted[j] = !S::CLIPPED || ((holder < uint32_t(w.output)) &
                                            (WIDTH > 1 || x - holder * STRIDE < SIDE));
                const int32_t away = j && wanted[j] ? int32_t(holder) - first : 0;
                given[j] = j ? kept(away * int32_t(places[SMALL].pitch[W])) : 0;
                indices[j] = j && MAX ? kept(away * int32_t(places[BESIDE].pitch[W])) : 0;
                widths[j] = S::CLIPPED && !MAX ? kept(counted(plan, W, first + away)) : 0;
            }
        }
    };

    /* Where a run of rows is in the first column of the holders, and what it needs of each. */
    struct Reader {
        Address given, indices;
        Mask wanted[HOLDERS];
        /* The strip's in the window's first row, or else one that no index has. */
        uint32_t cell[HOLDERS];
        Share<Wide<T>> share[HOLDERS];
    };

    /* What one row of the holders gives to the rows of its windows. */
    static DEVICE void gather(Sum (*parts)[WIDTH], const Columns &columns, const Reader &reader,
                              const uint32_t (*cells)[WIDTH])
    {
        bool begun[WIDTH] = {};
#pragma unroll
        for (int j = 0; j < HOLDERS; j++) {
            const Sum given =
                Sum::read(reader.given + columns.given[j], MAX ? Mask(true) : reader.wanted[j]);
            Cells<int64_t, N> chosen = {};
            if constexpr (MAX)
                chosen = chosen.read(reader.indices + columns.indices[j]);
#pragma unroll
            for (int m = 0; m < WIDTH; m++) {
                if (!holds(j, m))
                    continue;
#pragma unroll
                for (int i = 0; i < PARTS; i++) {
                    const Sum part = MAX ? given.sent_to(reader.cell[j], cells[i][m], chosen)
                                         : given.shared_by(reader.share[j]);
                    parts[i][m] = begun[m] ? parts[i][m] + part : part;
                }
                begun[m] = true;
            }
        }
    }

    /* Rows are walked in runs that are clipped alike. */
    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<N> *places)
    {
        const SmallAxis &h = plan.axes[H];
        const Place<N> &to = places[LARGE], &from = places[SMALL], &chosen = places[BESIDE];
        const Columns columns(plan, strip, places);
        const int32_t pad = S::CLIPPED ? h.pad_begin : 0;
        const int32_t across = columns.own[WIDTH - 1] - columns.own[0];
        const uint32_t beside = across * to.pitch[W];
        uint32_t cells[PARTS][WIDTH]; /* A window's, counted from the first. */
#pragma unroll
        for (int i = 0; i < PARTS * WIDTH; i++) {
            const uint32_t cell = i / WIDTH * plan.row_cells + i % WIDTH * across;
            cells[i / WIDTH][i % WIDTH] = MAX && S::CLIPPED && i ? kept(cell) : cell;
        }
        int32_t volume = strip.slab;
        const int32_t cell = plan.axes[D].by_input.take(volume) * plan.slab_cells + columns.own[0];
        const Address output = to.at(strip.slab, columns.own[0], strip.channel);
        const Address given = from.at(strip.slab, columns.first, strip.channel);
        const Address indices = chosen.at(strip.slab, columns.first, strip.channel);
        const int32_t end = uint32_t(strip.end + pad + STRIDE - 1) / STRIDE;
        const int32_t inner_end = MAX ? h.output : uint32_t(h.input + pad - S::CARRY) / STRIDE;
        const uint32_t rows = kept(strip.end - strip.row), down = strip.step * STRIDE;
        const uint32_t cells_down = kept(down * plan.row_cells);
        const uint32_t bytes_down = kept(down * to.pitch[H]);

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
            Reader reader = {
                given + read * from.pitch[H], indices + read * chosen.pitch[H], {}, {}, {}};
#pragma unroll
            for (int j = 0; j < HOLDERS; j++) {
                const Mask wanted = columns.wanted[j] & has_row;
                const int32_t count = counted(plan, H, read) * columns.widths[j];
                reader.wanted[j] = S::CLIPPED && !MAX ? wanted.for_loop() : wanted;
                reader.cell[j] = wanted.bits ? uint32_t(cell + top * plan.row_cells) : 1U << 31;
                reader.share[j] = {plan.averaging, count,
                                   S::CLIPPED && !MAX ? plan.averaging.tabled(count)
                                                      : plan.averaging.usual};
            }
            Address first =
                output + std::conditional_t<N == 1, uint32_t, int64_t>(top) * to.pitch[H];
            int32_t y = top - strip.row;
            const int32_t last = kept(y + (stop - row) * STRIDE);
            row = stop;
#pragma unroll 1
            do {
                Sum parts[PARTS][WIDTH] = {};
                gather(parts, columns, reader, cells);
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
                    if (i >= STRIDE || (S::CLIPPED && uint32_t(y + i) >= rows))
                        continue;
                    /* If the two columns are one, the first has its sum. */
                    const Address at = first + i * to.pitch[H];
                    if constexpr (WIDTH > 1)
                        sums[1].write(at + beside);
                    sums[0].write(at);
                }
                reader.given += strip.step * from.pitch[H];
                reader.indices += strip.step * chosen.pitch[H];
#pragma unroll
                for (uint32_t &origin : reader.cell)
                    origin += cells_down;
                first += bytes_down;
            } while ((y += int32_t(down)) < last);
        } while (S::CLIPPED && row < end);
    }
};

} // namespace gpu

#endif
