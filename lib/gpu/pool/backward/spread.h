/* Gradients of windows that are runs of memory, as a global window is. Each cell's result comes of
 * one number for its window and channel, so a thread only has to write vectors. */
#ifndef TENSOR_GPU_POOL_BACKWARD_SPREAD_H
#define TENSOR_GPU_POOL_BACKWARD_SPREAD_H

#include "gpu/pool/cells.h"
#include "lp.h"

#include <numeric>

namespace gpu
{

/* An average or a sum. */
template <class T> struct EqualShares {
    using Factor = T;
    static constexpr int N = LANES<T>;
    const T *given;
    Averaging averaging;

    explicit EqualShares(const Pooling &job)
        : given(static_cast<const T *>(job.grad_output)), averaging(job.averaging)
    {
    }

    DEVICE T factor(T gradient, uint32_t) const
    {
        return narrow<T>(Share<Wide<T>>(averaging, 0, averaging.usual).of(widen(gradient)));
    }

    DEVICE T result(T factor, uint32_t) const
    {
        return factor;
    }

    DEVICE Cells<T, N> results(const Pack<T, N> &factors, uint32_t) const
    {
        return Cells<T, N>::of(factors);
    }
};

/* Lp with a whole p, after lp_factors(). */
template <class T> struct LpShares {
    using Factor = double;
    static constexpr int N = LANES<T>;
    const T *given, *input;
    const double *factors;
    double p;

    explicit LpShares(const Pooling &job)
        : given(static_cast<const T *>(job.grad_output)), input(static_cast<const T *>(job.input)),
          factors(job.factors), p(job.p)
    {
    }

    DEVICE double factor(T gradient, uint32_t output) const
    {
        return double(widen(gradient)) * factors[output];
    }

    DEVICE T result(double factor, uint32_t at) const
    {
        return whole_lp_gradient(factor, input[at], p);
    }

    DEVICE Cells<T, N> results(const Pack<double, N> &by, uint32_t at) const
    {
        const auto cells = Cells<T, N>::read(input + at);
        Pack<T, N> shares;
#pragma unroll
        for (int i = 0; i < N; i++)
            shares.lane[i] = whole_lp_gradient(by.lane[i], cells[i], p);
        return Cells<T, N>::of(shares);
    }
};

/* Writes the part of the vector at `at` that lies from `first` up to `end`. */
template <class T, class Shares>
DEVICE void write_shares(T *to, const Shares &shares,
                         const Pack<typename Shares::Factor, LANES<T>> &factors, uint32_t at,
                         uint32_t first, uint32_t end)
{
    if (at >= first && at + LANES<T> <= end)
        return shares.results(factors, at).write(to + at);
#pragma unroll
    for (int i = 0; i < LANES<T>; i++)
        if (at + i >= first && at + i < end)
            to[at + i] = shares.result(factors.lane[i], at + i);
}

/* One channel. A vector lies in one window or in two. */
template <class T, class Shares>
KERNEL spread_kernel(T *to, CONSTANT Shares shares, CONSTANT SmallDivider by_cells, int32_t count)
{
    constexpr int N = LANES<T>;
#pragma unroll 1
    for (int32_t at = int32_t(first_item()) * N; at < count; at += int32_t(item_step()) * N) {
        int32_t window = at;
        const int32_t left = by_cells.divisor - by_cells.take(window);
        const int32_t next = window + (left < N && at + left < count);
        const auto first = shares.factor(shares.given[window], window);
        const auto second = shares.factor(shares.given[next], next);
        Pack<typename Shares::Factor, N> factors;
#pragma unroll
        for (int i = 0; i < N; i++)
            factors.lane[i] = i < left ? first : second;
        write_shares(to, shares, factors, at, 0, count);
    }
}

/* Several channels. Their pattern in a window's vectors repeats, so a thread writes every few of
 * the vectors that start with one channel. `by_slots` counts the threads of a window. */
template <class T, class Shares>
KERNEL spread_channels_kernel(T *to, CONSTANT Shares shares, CONSTANT SmallDivider by_inner,
                              CONSTANT SmallDivider by_slots, uint32_t elements, int32_t items)
{
    constexpr int N = LANES<T>;
    int32_t window = int32_t(first_item());
    if (window >= items)
        return;
    const uint32_t slot = by_slots.take(window), inner = by_inner.divisor;
    const uint32_t first = window * elements, end = first + elements, output = window * inner;
    uint32_t at = (first / N + slot) * N;
    int32_t past = at - first + (at < first ? elements : 0);
    uint32_t channel = by_inner.take(past);
    Pack<typename Shares::Factor, N> factors;
    if (is_whole<N>(shares.given + output + channel, inner - channel)) {
        const auto given = Cells<T, N>::read(shares.given + output + channel);
#pragma unroll
        for (int i = 0; i < N; i++)
            factors.lane[i] = shares.factor(given[i], output + channel + i);
    } else {
#pragma unroll
        for (int i = 0; i < N; i++, channel = channel + 1 < inner ? channel + 1 : 0)
            factors.lane[i] = shares.factor(shares.given[output + channel], output + channel);
    }
#pragma unroll 1
    for (; at < end; at += by_slots.divisor * N)
        write_shares(to, shares, factors, at, first, end);
}

inline bool suits_spreading(const Pooling &job)
{
    const int lanes = VECTOR_BYTES / tensor_dtype_size(job.dtype);
    /* Channels that fill no whole vectors take longer to read, and repeat less often. */
    const int64_t fewest = job.inner == 1 ? lanes : job.inner % lanes ? 2 * lanes : 1;
    return job.axes[D].is_unchanged() && job.axes[H].is_unchanged() &&
           job.axes[W].is_partitioned() && job.axes[W].kernel >= fewest &&
           job.outer * job.input_cells * job.inner <= INT32_MAX / 2 &&
           is_vector_aligned(job.grad_input);
}

template <class T, class Shares>
tensor_status spread(Call call, const Pooling &job, const Shares &shares)
{
    constexpr int64_t N = LANES<T>, THREAD_VECTORS = 8;
    T *const to = static_cast<T *>(job.grad_input);
    const int32_t count = int32_t(job.outer * job.input_cells), cells = int32_t(job.axes[W].kernel);
    if (job.inner == 1)
        return launch_items(call, spread_kernel<T, Shares>, ceil_div(count, 2 * N), to, shares,
                            SmallDivider(cells), count);
    const int64_t elements = cells * job.inner, period = job.inner / std::gcd(job.inner, N);
    const int32_t slots = int32_t(period * ceil_div(elements, period * N * THREAD_VECTORS));
    const int32_t items = count / cells * slots;
    return launch_blocks(call, spread_channels_kernel<T, Shares>, ceil_div(items, BLOCK), 0, to,
                         shares, SmallDivider(int32_t(job.inner)), SmallDivider(slots),
                         uint32_t(elements), items);
}

} // namespace gpu

#endif
