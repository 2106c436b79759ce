/* The forward pass along a strip, for the windows of most networks. */
#ifndef TENSOR_GPU_POOL_FORWARD_UNROLLED_H
#define TENSOR_GPU_POOL_FORWARD_UNROLLED_H

#include "gpu/pool/walkers.h"
#include "lanes.h"

namespace gpu
{

/* The cells that WIDTH adjacent windows of the shape S take from one row of the input. One that
 * they lack repeats a neighbour, or for a sum of several windows is whatever lies beside the row.
 */
template <class F, int N, class S, int WIDTH, class Array> struct Taps {
    using Partial = Folds<F, N>;
    using Address = typename Array::Address;
    static constexpr int COUNT = S::SIDE + WIDTH - 1;
    static constexpr bool ADJACENT = WIDTH > 1 && !F::IDEMPOTENT;

    Address first; /* In row 0. */
    uint32_t offset[COUNT], slab_pitch;
    int32_t cell[COUNT];
    bool wanted[COUNT];

    DEVICE Taps(const Strips &plan, const Strip &strip, const Array &from)
    {
        const SmallAxis &w = plan.axes[W];
        const int32_t start =
            S::CLIPPED ? strip.column * w.stride - w.pad_begin : strip.column * S::SIDE;
        const int32_t last = least(start + w.kernel + WIDTH - 1, w.input) - 1;
        const int32_t left = S::CLIPPED && !ADJACENT ? most(start, 0) : start;
        int32_t volume = strip.slab;
        const int32_t slab_cell = plan.axes[D].by_input.take(volume) * plan.slab_cells;
        first = from.at(strip.slab * S::SLABS, left, strip.channel);
        slab_pitch = from.pitch[D];
#pragma unroll
        for (int t = 0; t < COUNT; t++) {
            const int32_t x = S::CLIPPED ? least(most(start + t, 0), last) : start + t;
            wanted[t] = x == start + t;
            cell[t] = slab_cell + x;
            offset[t] = t ? (x - left) * from.pitch[W] : 0;
        }
    }

    /* Which taps count, in a row that the input has or lacks. */
    DEVICE void find_masks(Mask *masks, bool has_row) const
    {
#pragma unroll
        for (int t = 0; t < COUNT; t++) {
            masks[t] = has_row & wanted[t];
            masks[t] = S::CLIPPED && !F::IDEMPOTENT ? masks[t].for_loop() : masks[t];
        }
    }

    /* Each window's part of the row. Neighbouring windows share their middle two taps. */
    DEVICE void fold(Partial *parts, const Strips &plan, Address row, int32_t row_cell,
                     const Mask *masks) const
    {
        const typename F::In *adjacent = nullptr;
        if constexpr (ADJACENT)
            adjacent = pointer_to<typename F::In>(row);
        const auto read = [&](int t, int slab) {
            if constexpr (ADJACENT)
                return Partial::In::read(adjacent + t);
            else
                return Partial::In::read(row + (offset[t] + slab * slab_pitch));
        };
        const auto tap = [&](int t) {
            return Partial::of(plan, read(t, 0), row_cell + cell[t], masks[t]);
        };
        if constexpr (S::ZIPPED) {
            const auto both = Cells<typename F::In, 2 * N>::read(row);
            parts[0] = Partial::of(plan, both.alternate(0), 0);
            parts[0].add(plan, both.alternate(1), 0);
        } else if constexpr (WIDTH == 1) {
            parts[0] = tap(0);
#pragma unroll
            for (int i = 1; i < S::SLABS * COUNT; i++)
                parts[0].add(plan, read(i % COUNT, i / COUNT), row_cell + cell[i % COUNT],
                             masks[i % COUNT]);
        } else {
            Partial taps[COUNT];
#pragma unroll
            for (int t = 0; t < COUNT; t++)
                taps[t] = tap(t);
#pragma unroll
            for (int m = 0; m < WIDTH; m += 2) {
                const Partial middle = taps[m + 1].then(taps[m + 2]);
                parts[m] = taps[m].then(middle);
                parts[m + 1] = middle.then(taps[m + 3]);
            }
        }
    }
};

/* A step reads the rows that a row of outputs does not share with the one before. At a stride of 1,
 * a thread of a tile takes a word's worth of columns, unless it has indices to write. */
template <class F, int N, class S, bool TILED = N == 1> struct UnrolledWindows {
    using Element = typename F::In;
    using Partial = Folds<F, N>;
    using Array = PlaceIn<TILED>;
    using Address = typename Array::Address;
    static constexpr int SIZE = sizeof(Element), NEW_ROWS = S::SIDE - S::CARRY;
    static constexpr int WIDTH = TILED && S::CARRY == 2 && !F::INDEXED ? MOST_COLUMNS / SIZE : 1;
    static constexpr int TAPS = Taps<F, N, S, WIDTH, Array>::COUNT;
    /* Past the last row, a max reads that row again. A sum is walked in runs of rows that are
     * clipped alike, so that the inner loop tests nothing. */
    static constexpr bool REPEATS_ROW = S::CLIPPED && F::IDEMPOTENT;
    static constexpr bool HAS_RUNS = S::CLIPPED && !F::IDEMPOTENT;
    static constexpr int UNROLL = WIDTH > 2 || (N == 1 && !TILED) ? 2 : 1;
    /* Short strips keep the GPU's accesses close together, and long ones save instructions. */
    static constexpr int LENGTH = S::CARRY == 2               ? (N == 1          ? 32
                                                                 : F::SUMS_BYTES ? 12
                                                                                 : 4)
                                  : S::CARRY || N * SIZE == 4 ? 2
                                                              : 1;
    static constexpr Gait GAIT = {false,  F::INDEXED,    N, WIDTH, 1, TILED && !S::CLIPPED, 1,
                                  LENGTH, S::SLABS == 1, 1, TILED};

    static DEVICE typename F::Window window_of(const Averaging &averaging, SmallSpan h, SmallSpan w)
    {
        if (!S::CLIPPED)
            return {averaging, S::SLABS * S::SIDE * S::SIDE, averaging.usual};
        return small_window<F>(averaging, h, w);
    }

    /* Takes one column's new rows, and returns its whole window. `open` has the windows that have
     * begun, the oldest first. */
    static DEVICE Partial complete(Partial (*open)[WIDTH], const Partial (*rows)[WIDTH], int m)
    {
        Partial total = S::CARRY ? open[0][m].then(rows[0][m]) : rows[0][m];
#pragma unroll
        for (int i = 1; i < NEW_ROWS; i++)
            total = total.then(rows[i][m]);
        if constexpr (S::CARRY == 2)
            open[0][m] = open[1][m].then(rows[0][m]);
        if constexpr (S::CARRY > 0)
            open[S::CARRY - 1][m] = rows[NEW_ROWS - 1][m];
        return total;
    }

    static DEVICE void walk(const Strips &plan, const Strip &strip, const Array *places)
    {
        const SmallAxis &h = plan.axes[H], &w = plan.axes[W];
        const Array &from = places[LARGE], &to = places[SMALL], &chosen = places[BESIDE];
        const Taps<F, N, S, WIDTH, Array> taps(plan, strip, from);
        const int32_t last = h.input - 1;
        SmallSpan columns[WIDTH];
        uint32_t beside[WIDTH];
#pragma unroll
        for (int m = 0; m < WIDTH; m++) {
            const int32_t along = m ? kept(least(m, w.output - 1 - strip.column)) : 0;
            beside[m] = along * SIZE;
            columns[m] =
                w.adjacent_cells((strip.column + along) * w.stride - w.pad_begin, w.kernel);
            if constexpr (HAS_RUNS)
                columns[m] = {0, kept(columns[m].count), kept(columns[m].padded)};
        }

        Partial open[most(S::CARRY, 1)][WIDTH] = {};
#pragma unroll
        for (int i = 0; i < S::CARRY; i++) {
            const int32_t y = strip.row * NEW_ROWS - h.pad_begin + i, row = least(most(y, 0), last);
            Mask masks[TAPS];
            taps.find_masks(masks, row == y);
            taps.fold(open[i], plan, taps.first + row * from.pitch[H], row * plan.row_cells, masks);
        }
        if constexpr (S::CARRY == 2) {
#pragma unroll
            for (int m = 0; m < WIDTH; m++)
                open[0][m] = open[0][m].then(open[1][m]);
        }

        Address output = to.at(strip.slab, strip.column, strip.channel) + strip.row * to.pitch[H];
        Address indices =
            chosen.at(strip.slab, strip.column, strip.channel) + strip.row * chosen.pitch[H];
        const Address last_row = taps.first + last * from.pitch[H];
        int32_t row = strip.row;
#pragma unroll 1
        do {
            const int32_t top = row * NEW_ROWS - (S::CARRY ? h.pad_begin : 0);
            const SmallSpan rows =
                S::CLIPPED ? h.adjacent_cells(top, S::SIDE) : SmallSpan{top, 1, 1};
            const int32_t inner_end = uint32_t(h.input + h.pad_begin - S::CARRY) / NEW_ROWS;
            const int32_t stop = !HAS_RUNS              ? strip.end
                                 : rows.count < S::SIDE ? row + 1
                                                        : least(strip.end, inner_end);
            Address inputs[NEW_ROWS];
            int32_t cells[NEW_ROWS];
            Mask masks[NEW_ROWS][TAPS];
#pragma unroll
            for (int i = 0; i < NEW_ROWS; i++) {
                const int32_t y = top + S::CARRY + i, read = S::CLIPPED ? least(y, last) : y;
                taps.find_masks(masks[i], read == y);
                inputs[i] = taps.first + read * from.pitch[H];
                cells[i] = read * plan.row_cells;
            }
            typename F::Window windows[WIDTH];
#pragma unroll
            for (int m = 0; m < WIDTH; m++)
                windows[m] = window_of(plan.averaging, rows, columns[m]);
#pragma unroll UNROLL
            for (; row < stop; row += strip.step) {
                Partial parts[NEW_ROWS][WIDTH];
#pragma unroll
                for (int i = 0; i < NEW_ROWS; i++) {
                    taps.fold(parts[i], plan, inputs[i], cells[i], masks[i]);
                    inputs[i] += strip.step * NEW_ROWS * from.pitch[H];
                    cells[i] += strip.step * NEW_ROWS * plan.row_cells;
                    if constexpr (REPEATS_ROW) {
                        inputs[i] = least(inputs[i], last_row);
                        cells[i] = least(cells[i], last * plan.row_cells);
                    }
                }
                /* A column past the last is written in its place, before the last itself is. */
#pragma unroll
                for (int m = WIDTH - 1; m >= 0; m--)
                    complete(open, parts, m).emit(plan, windows[m], output + beside[m], indices);
                output += strip.step * to.pitch[H];
                indices += strip.step * chosen.pitch[H];
            }
        } while (HAS_RUNS && row < strip.end);
    }
};

} // namespace gpu

#endif
