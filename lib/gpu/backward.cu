/* Gradients and unpooling. A thread gathers all that its own cells receive, in a fixed order, so
 * there are no floating-point atomics and results repeat. */
#include "pooling.h"

#include <float.h>

namespace gpu
{
namespace
{

/* The outputs along one axis whose windows reach over a cell. Dilation may still skip it. */
struct Holders {
    int64_t first, end;
};

DEVICE Holders holders_of(const Axis &axis, int64_t x)
{
    if (axis.kernel == 0)
        return {axis.by_input.quotient(x * axis.output),
                axis.by_input.quotient((x + 1) * axis.output + axis.input - 1)};
    const int64_t latest = x + axis.pad_begin;
    const int64_t earliest = latest - (axis.kernel - 1) * axis.dilation;
    return {earliest <= 0 ? 0 : axis.by_stride.quotient(earliest - 1) + 1,
            least(axis.by_stride.quotient(latest) + 1, axis.output)};
}

DEVICE bool skips(const Axis &axis, int64_t output, int64_t x)
{
    int64_t along = x + axis.pad_begin - output * axis.stride;
    return axis.dilation > 1 && axis.by_dilation.take(along) != 0;
}

/* The N elements of a thread, which share the work of finding windows. They are adjacent channels
 * if PACKED, and otherwise the same place in successive images or planes. */
template <int N, bool PACKED> struct Lanes {
    int64_t outer, channel;

    template <class T>
    DEVICE Pack<T, N> read(const Pooling &job, const void *array, int64_t cells, int64_t cell) const
    {
        const T *from =
            static_cast<const T *>(array) + (outer * cells + cell) * job.inner + channel;
        if constexpr (PACKED)
            return load<N>(from);
        else
            return load_apart<N>(from, cells * job.inner, job.outer - outer);
    }

    template <class T>
    DEVICE void write_gradient(const Pooling &job, int64_t cell, const Pack<T, N> &pack) const
    {
        T *to = static_cast<T *>(job.grad_input) + (outer * job.input_cells + cell) * job.inner +
                channel;
        if constexpr (PACKED)
            store(to, pack);
        else
            store_apart(to, job.input_cells * job.inner, job.outer - outer, pack);
    }
};

/* factor * (size / largest) ^ exponent, for when the quotient or its power underflows. It works
 * from the power's fourth root, which is in range if the result is. With an exponent of 3 or more
 * it can divide first, since a quotient that underflows then gives 0 anyway. */
template <class T>
static __device__ __noinline__ T faint_share(T factor, T size, T largest, T exponent)
{
    const T root = exponent < 3 ? power(size, exponent / 4) / power(largest, exponent / 4)
                                : power(size / largest, exponent / 4);
    return factor * root * root * root * root;
}

/* `factor` is the gradient over the window's entry of lp_divisors(). */
template <class T> DEVICE T lp_share(T factor, T x, T largest, double p)
{
    const T part = relative_power(x, largest, T(p - 1));
    if (x == 0 || (p == INFINITY && part == 0))
        return 0;
    const T least = sizeof(T) == 4 ? FLT_MIN : DBL_MIN;
    const bool faint = fabs(x) / largest < least || (part < least && fabs(factor) > 1);
    const T share =
        faint && p < INFINITY ? faint_share(factor, fabs(x), largest, T(p - 1)) : factor * part;
    return x < 0 ? -share : is_nan(x) ? x : share;
}

/* Adds what the window at output (d, h, w) passes to `cell`. */
template <class T, tensor_pool_mode MODE, class Sum, int N, bool PACKED>
DEVICE void receive(Pack<Sum, N> &sums, const Pooling &job, const Lanes<N, PACKED> &lanes,
                    int64_t cell, int64_t d, int64_t h, int64_t w)
{
    const Axis *axes = job.axes;
    const int64_t place = (d * axes[H].output + h) * axes[W].output + w;
    const auto given = lanes.template read<T>(job, job.grad_output, job.output_cells, place);
    if constexpr (MODE == TENSOR_POOL_MAX) {
        const auto chosen = lanes.template read<int64_t>(job, job.indices, job.output_cells, place);
#pragma unroll
        for (int i = 0; i < N; i++)
            sums.lane[i] = sums.lane[i] + (chosen.lane[i] == cell ? widen(given.lane[i]) : 0);
    } else if constexpr (MODE == TENSOR_POOL_LP) {
        const auto x = lanes.template read<T>(job, job.input, job.input_cells, cell);
        const auto by = lanes.template read<Wide<T>>(job, job.output, job.output_cells, place);
        const auto largest =
            lanes.template read<Wide<T>>(job, job.largest, job.output_cells, place);
#pragma unroll
        for (int i = 0; i < N; i++)
            sums.lane[i] = sums.lane[i] + lp_share(widen(given.lane[i]) / by.lane[i],
                                                   widen(x.lane[i]), largest.lane[i], job.p);
    } else {
        const tensor_port_span a = axes[D].window(d), b = axes[H].window(h), c = axes[W].window(w);
        const Share<Wide<T>> share(job.averaging, a.count * b.count * c.count,
                                   a.padded * b.padded * c.padded);
#pragma unroll
        for (int i = 0; i < N; i++)
            sums.lane[i] = sums.lane[i] + share.of(widen(given.lane[i]));
    }
}

template <class T, tensor_pool_mode MODE, class Sum, int N, bool PACKED>
KERNEL backward_kernel(CONSTANT Pooling job, CONSTANT Divider by_units, int64_t items)
{
    const Axis *axes = job.axes;
    for (int64_t item = first_item(); item < items; item += item_step()) {
        int64_t rest = item;
        const int64_t unit = by_units.take(rest), x = axes[W].by_input.take(rest);
        const int64_t y = axes[H].by_input.take(rest), z = axes[D].by_input.take(rest);
        const Lanes<N, PACKED> lanes = {PACKED ? rest : rest * N, PACKED ? unit * N : unit};
        const int64_t cell = (z * axes[H].input + y) * axes[W].input + x;
        const Holders slabs = holders_of(axes[D], z), rows = holders_of(axes[H], y);
        const Holders columns = holders_of(axes[W], x);

        Pack<Sum, N> sums = {};
#pragma unroll 1
        for (int64_t d = slabs.first; d < slabs.end; d++)
#pragma unroll 1
            for (int64_t h = rows.first; h < rows.end; h++)
#pragma unroll 1
                for (int64_t w = columns.first; w < columns.end; w++)
                    if (!skips(axes[D], d, z) && !skips(axes[H], h, y) && !skips(axes[W], w, x))
                        receive<T, MODE>(sums, job, lanes, cell, d, h, w);

        Pack<T, N> result;
#pragma unroll
        for (int i = 0; i < N; i++)
            result.lane[i] = narrow<T>(Wide<T>(sums.lane[i]));
        lanes.write_gradient(job, cell, result);
    }
}

template <class T, tensor_pool_mode MODE> tensor_status run_backward(Call call, const Pooling &job)
{
    constexpr int APART = 4;
    const bool carries = double(job.axes[D].most_holders()) * job.axes[H].most_holders() *
                             job.axes[W].most_holders() >
                         LONGEST_CHAIN;
    const bool packed = !carries && job.has_vectors(LANES<T>);
    const int64_t units = packed ? job.inner / LANES<T> : job.inner;
    const int64_t items =
        (packed ? job.outer : ceil_div(job.outer, APART)) * job.input_cells * units;
    return launch_items(call,
                        packed    ? backward_kernel<T, MODE, Wide<T>, LANES<T>, true>
                        : carries ? backward_kernel<T, MODE, Carried<Wide<T>>, APART, false>
                                  : backward_kernel<T, MODE, Wide<T>, APART, false>,
                        items, job, Divider(units), items);
}

/* ---- Unpooling. Each value claims its cell with its own position plus 1, and the greatest claim
 * wins, which is the last in row-major order whatever order the threads run in. ---- */

KERNEL claim_kernel(CONSTANT Pooling job, unsigned long long *owners, CONSTANT Divider by_inner,
                    CONSTANT Divider by_cells, int64_t items)
{
    for (int64_t item = first_item(); item < items; item += item_step()) {
        int64_t rest = item;
        const int64_t channel = by_inner.take(rest);
        const int64_t cell = by_cells.quotient(rest) * job.output_cells + job.indices[item];
        atomicMax(owners + cell * job.inner + channel, static_cast<unsigned long long>(item + 1));
    }
}

template <class T>
KERNEL collect_kernel(T *to, const T *values, const unsigned long long *owners, int64_t count)
{
    for (int64_t at = first_item(); at < count; at += item_step())
        to[at] = owners[at] ? values[owners[at] - 1] : 0;
}

} // namespace

tensor_status pool_backward(Call call, const Pooling &job)
{
    return with_differentiable(job.dtype, [&](auto type) {
        using T = decltype(type);
        switch (job.mode) {
        case TENSOR_POOL_MAX: return run_backward<T, TENSOR_POOL_MAX>(call, job);
        case TENSOR_POOL_LP: return run_backward<T, TENSOR_POOL_LP>(call, job);
        case TENSOR_POOL_AVG:
        case TENSOR_POOL_SUM: break;
        }
        return run_backward<T, TENSOR_POOL_AVG>(call, job);
    });
}

tensor_status unpool(Call call, const Pooling &job, unsigned long long *owners)
{
    const int64_t values = job.outer * job.input_cells * job.inner;
    const int64_t count = job.outer * job.output_cells * job.inner;
    const unsigned long long nobody = 0;
    tensor_status status;
    if ((status = fill(call, owners, count, &nobody, sizeof nobody)) ||
        (status = launch_items(call, claim_kernel, values, job, owners, Divider(job.inner),
                               Divider(job.input_cells), values)))
        return status;
    return with_size(tensor_dtype_size(job.dtype), [&](auto word) {
        using T = decltype(word);
        return launch_items(call, collect_kernel<T>, count, static_cast<T *>(job.output),
                            static_cast<const T *>(job.input), owners, count);
    });
}

} // namespace gpu
