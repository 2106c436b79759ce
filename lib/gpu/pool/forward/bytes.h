/* The 3x3 average of bytes at a stride of 1, on one channel of a tile. An output is only two bytes
 * of traffic, which cannot pay for loading its cells one by one. So a thread takes four columns,
 * loads words, and adds up each row of a window in one instruction. */
#ifndef TENSOR_GPU_POOL_FORWARD_BYTES_H
#define TENSOR_GPU_POOL_FORWARD_BYTES_H

#include "folds.h"
#include "gpu/pool/walkers.h"

namespace gpu
{

template <class F> struct ByteWindows {
    using Element = typename F::In;
    static constexpr int WIDTH = MOST_COLUMNS, SIDE = Square3Stride1::SIDE;
    static constexpr Gait GAIT = {false, false, 1, WIDTH, 1, false, 1, 0, true, 32};

    /* Of the six cells that the windows have in a row, the first four and the last four. */
    struct Row {
        uint32_t word[2];

        /* At any address. This reads up to 3 bytes before it, and 11 after. */
        static DEVICE Row read(Shared at)
        {
            const auto words = *pointer_to<Pack<uint32_t, 3>>(at & ~3U);
            const uint32_t first = __funnelshift_r(words.lane[0], words.lane[1], 8 * at);
            const uint32_t rest = __funnelshift_r(words.lane[1], words.lane[2], 8 * at);
            return {{first, __funnelshift_r(first, rest, 16)}};
        }
    };

    struct Column {
        uint32_t chosen; /* The bytes of its word that are in the window and in the input. */
        uint32_t beside; /* One past the last is written in the last's place, before that is. */
        SmallSpan span;
    };

    /* Writes one row of outputs, or two, which share their middle rows. It then moves the last
     * two rows that it read to the front of `rows`. */
    template <int COUNT>
    static DEVICE void emit(const Strips &plan, Row *rows, const Column *columns,
                            const typename F::Window *windows, Shared output, uint32_t pitch)
    {
#pragma unroll
        for (int m = WIDTH - 1; m >= 0; m--) {
            const auto plus = [&](int32_t sum, int row) {
                return add_bytes<Element>(sum, rows[row].word[m / 2], columns[m].chosen);
            };
            const int32_t middle = plus(plus(windows[m].bias, 1), 2);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                *pointer_to<Element>(output + i * pitch + columns[m].beside) =
                    Element(F::finish_biased(plan, plus(middle, i * SIDE), windows[m]));
        }
        rows[0] = rows[COUNT];
        rows[1] = rows[COUNT + 1];
    }

    /* Rows are walked in runs that are clipped alike. */
    static DEVICE void walk(const Strips &plan, const Strip &strip, const Place<1> *places)
    {
        const SmallAxis &h = plan.axes[H], &w = plan.axes[W];
        const Place<1> &from = places[LARGE], &to = places[SMALL];
        Column columns[WIDTH];
#pragma unroll
        for (int m = 0; m < WIDTH; m++) {
            const int32_t along = m ? least(m, w.output - 1 - strip.column) : 0;
            const SmallSpan span = w.adjacent_cells(strip.column + along - w.pad_begin, SIDE);
            const int32_t skipped = m % 2 + span.first - (strip.column + along - w.pad_begin);
            columns[m] = {kept(EVERY_BYTE >> (32 - 8 * span.count) << 8 * skipped),
                          m ? kept(uint32_t(along)) : 0,
                          {0, kept(span.count), kept(span.padded)}};
        }

        const Shared first = from.at(strip.slab, strip.column - w.pad_begin, 0);
        const auto row_or_zeros = [&](int32_t y) {
            return uint32_t(y) < uint32_t(h.input) ? Row::read(first + y * from.pitch[H]) : Row{};
        };
        int32_t top = strip.row - h.pad_begin;
        const int32_t end = strip.end - h.pad_begin;
        Row rows[SIDE + 1] = {row_or_zeros(top), row_or_zeros(top + 1)};
        Shared output = to.at(strip.slab, strip.column, 0) + strip.row * to.pitch[H];
#pragma unroll 1
        do {
            const SmallSpan span = h.adjacent_cells(top, SIDE);
            typename F::Window windows[WIDTH];
#pragma unroll
            for (int m = 0; m < WIDTH; m++)
                windows[m] = small_window<F>(plan.averaging, span, columns[m].span);
            const int32_t stop = span.count < SIDE ? top + 1 : least(end, h.input - SIDE + 1);
            if ((stop - top) % 2) {
                rows[2] = row_or_zeros(top + 2);
                emit<1>(plan, rows, columns, windows, output, to.pitch[H]);
                output += to.pitch[H];
                top++;
            }
#pragma unroll 1
            for (Shared input = first + (top + 2) * from.pitch[H]; top < stop; top += 2) {
                rows[2] = Row::read(input);
                rows[3] = Row::read(input + from.pitch[H]);
                emit<2>(plan, rows, columns, windows, output, to.pitch[H]);
                input += 2 * from.pitch[H];
                output += 2 * to.pitch[H];
            }
        } while (top < end);
    }
};

} // namespace gpu

#endif
