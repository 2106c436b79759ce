/* One spatial axis of a pooling request, in 64-bit or in 32-bit arithmetic. */
#ifndef TENSOR_GPU_AXIS_H
#define TENSOR_GPU_AXIS_H

#include "kernel.h"

namespace gpu
{

enum { D, H, W, AXES };

template <class Int> struct SpanOf {
    Int first, count, padded;
};

template <class Int> struct RangeOf {
    Int first, end;
};

template <class Int> struct AxisOf {
    Int input, output, kernel, stride, dilation, pad_begin, pad_end;
    DividerOf<Int> by_input, by_output, by_stride, by_dilation;

    AxisOf() = default;

    template <class Other>
    explicit AxisOf(const Other &axis)
        : input(axis.input), output(axis.output), kernel(axis.kernel), stride(axis.stride),
          dilation(axis.dilation), pad_begin(axis.pad_begin), pad_end(axis.pad_end),
          by_input(input), by_output(output), by_stride(stride), by_dilation(dilation)
    {
    }

    ANYWHERE Int reach() const
    {
        return (kernel - 1) * dilation + 1;
    }

    /* The dilation, cut to the input's extent so that offsets cannot overflow. */
    ANYWHERE Int step() const
    {
        return least(dilation, input);
    }

    /* As tensor_port_window(), without its divisions. */
    DEVICE SpanOf<Int> window(Int index) const
    {
        if (kernel == 0) {
            const RangeOf<Int> cells = cells_under(index, index + 1);
            return {cells.first, cells.end - cells.first, cells.end - cells.first};
        }
        const Int start = index * stride - pad_begin;
        if (dilation == 1)
            return adjacent_cells(start, kernel);
        const Int before = taps_below(0, start);
        return {start + before * dilation, taps_below(input, start) - before,
                taps_below(input + pad_end, start)};
    }

    /* A window with no dilation, which may start in the padding. */
    DEVICE SpanOf<Int> adjacent_cells(Int start, Int length) const
    {
        const Int first = most<Int>(start, 0);
        return {first, least(start + length, input) - first,
                least(length, input + pad_end - start)};
    }

    DEVICE Int taps_below(Int limit, Int start) const
    {
        return limit <= start ? 0 : least(kernel, by_dilation.quotient(limit - 1 - start) + 1);
    }

    /* The cells that the windows of some outputs reach over. */
    DEVICE RangeOf<Int> cells_under(Int first, Int end) const
    {
        if (kernel == 0)
            return {by_output.quotient(first * input),
                    by_output.quotient(end * input + output - 1)};
        return {most<Int>(first * stride - pad_begin, 0),
                least((end - 1) * stride - pad_begin + reach(), input)};
    }

    /* The outputs whose windows reach over some cells. There may be none. */
    DEVICE RangeOf<Int> holders_of(Int first, Int end) const
    {
        if (kernel == 0)
            return {by_input.quotient(first * output), by_input.quotient(end * output + input - 1)};
        const Int passed = first + pad_begin - reach();
        return {passed < 0 ? 0 : by_stride.quotient(passed) + 1,
                least(by_stride.quotient(end - 1 + pad_begin) + 1, output)};
    }

    /* Whether dilation steps over a cell that the window reaches over. */
    DEVICE bool skips(Int index, Int cell) const
    {
        Int along = cell + pad_begin - index * stride;
        return dilation > 1 && by_dilation.take(along) != 0;
    }

    /* No window has more input cells than this. */
    int64_t widest() const
    {
        return least<int64_t>(input, kernel ? kernel : ceil_div(input, output) + 1);
    }

    /* No cell is in more windows than this. */
    int64_t most_holders() const
    {
        return least<int64_t>(output, kernel ? least(kernel, (reach() - 1) / stride + 1)
                                             : ceil_div(output, input) + 1);
    }

    /* About how many windows share a cell. */
    int64_t overlap() const
    {
        return kernel ? least<int64_t>(output, most<int64_t>(widest() / stride, 1)) : 1;
    }

    /* Whether some window has padding or overhang, or may differ in size from the others. */
    bool is_clipped() const
    {
        return !kernel || pad_begin || (output - 1) * stride + reach() > input;
    }

    /* Whether the windows are alike, and each cell is in exactly one. */
    bool is_partitioned() const
    {
        return !is_clipped() && dilation == 1 && stride == kernel && output * kernel == input;
    }

    /* Whether the windows are runs of cells that do not overlap. */
    bool has_disjoint_runs() const
    {
        return kernel && dilation == 1 && stride >= kernel;
    }

    bool is_unchanged() const
    {
        return is_partitioned() && kernel == 1;
    }

    /* Whether all sums and products of its numbers fit in 32 bits. */
    bool is_small() const
    {
        return kernel ? most(most(input + pad_begin + pad_end, reach()), stride) <= 1 << 29
                      : (input + 1) * (output + 1) <= INT32_MAX;
    }
};

using Axis = AxisOf<int64_t>;
using SmallAxis = AxisOf<int32_t>;
using Span = SpanOf<int64_t>;
using SmallSpan = SpanOf<int32_t>;
using Range = RangeOf<int32_t>;

} // namespace gpu

#endif
