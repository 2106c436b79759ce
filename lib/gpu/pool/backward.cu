/* Chooses the kernel for a gradient. In each, a thread gathers all that its own cells receive, in a
 * fixed order, so there are no floating-point atomics and results repeat. */
#include "backward/direct.h"
#include "backward/strips.h"
#include "backward/unrolled.h"

namespace gpu
{
namespace
{

/* An average or a sum whose windows are runs of memory, each at least a vector long. A thread
 * writes vectors, which lie in one window or in two. */
template <class T>
KERNEL spread_kernel(T *to, const T *given, CONSTANT Averaging averaging,
                     CONSTANT SmallDivider by_cells, int32_t count)
{
    constexpr int N = LANES<T>;
    const Share<Wide<T>> share(averaging, 0, averaging.usual);
#pragma unroll 1
    for (int32_t at = int32_t(first_item()) * N; at < count; at += int32_t(item_step()) * N) {
        int32_t window = at;
        const int32_t left = by_cells.divisor - by_cells.take(window);
        const T first = narrow<T>(share.of(widen(given[window])));
        const T second =
            narrow<T>(share.of(widen(given[window + (left < N && at + left < count)])));
        Pack<T, N> results;
#pragma unroll
        for (int i = 0; i < N; i++)
            results.lane[i] = i < left ? first : second;
        if (at + N <= count)
            store(to + at, results);
        else
            store_apart(to + at, 1, count - at, results);
    }
}

/* The same where cells are vectors of channels. A thread writes every few cells of one window. */
template <class T>
KERNEL spread_vectors_kernel(T *to, const T *given, CONSTANT Averaging averaging,
                             CONSTANT SmallDivider by_vectors, CONSTANT SmallDivider by_ways,
                             int32_t cells, int32_t items)
{
    constexpr int N = LANES<T>;
    int32_t window = int32_t(first_item());
    if (window >= items)
        return;
    const int32_t inner = by_vectors.divisor * N, channel = by_vectors.take(window) * N;
    const int32_t way = by_ways.take(window), step = by_ways.divisor * inner;
    const auto shares = Gradients<T, N>::read(given + (window * inner + channel))
                            .shared_by({averaging, 0, averaging.usual});
#pragma unroll 1
    for (int32_t at = (window * cells + way) * inner + channel; at < (window + 1) * cells * inner;
         at += step)
        shares.write(to + at);
}

template <class T> bool suits_spreading(const Pooling &job)
{
    return job.axes[D].is_unchanged() && job.axes[H].is_unchanged() &&
           job.axes[W].is_partitioned() &&
           job.outer * job.input_cells * job.inner <= INT32_MAX / 2 &&
           (job.inner == 1 ? job.axes[W].kernel >= LANES<T> && is_vector_aligned(job.grad_input)
                           : job.has_vectors(LANES<T>));
}

template <class T> tensor_status spread(Call call, const Pooling &job)
{
    constexpr int64_t THREAD_CELLS = 8;
    T *const to = static_cast<T *>(job.grad_input);
    const T *const given = static_cast<const T *>(job.grad_output);
    const int32_t count = int32_t(job.outer * job.input_cells), cells = int32_t(job.axes[W].kernel);
    if (job.inner == 1)
        return launch_items(call, spread_kernel<T>, ceil_div(count, 2 * LANES<T>), to, given,
                            job.averaging, SmallDivider(cells), count);
    const int32_t vectors = int32_t(job.inner / LANES<T>), ways = ceil_div(cells, THREAD_CELLS);
    const int32_t items = count / cells * ways * vectors;
    return launch_blocks(call, spread_vectors_kernel<T>, ceil_div(items, BLOCK), 0, to, given,
                         job.averaging, SmallDivider(vectors), SmallDivider(ways), cells, items);
}

template <class T, int N, bool MAX> tensor_status walk(Call call, const Pooling &job)
{
    if constexpr (!std::is_same_v<T, double>) {
        if (Square2::fits(job) && job.axes[H].is_partitioned() && job.axes[W].is_partitioned())
            return run_walker<UnrolledHolders<T, N, MAX, Square2>>(call, job);
        if (Square3Stride2::fits(job))
            return run_walker<UnrolledHolders<T, N, MAX, Square3Stride2>>(call, job);
        if (Square3Stride1::fits(job))
            return run_walker<UnrolledHolders<T, N, MAX, Square3Stride1>>(call, job);
    }
    if (OneHolder<T, N, MAX>::fits(job))
        return run_walker<OneHolder<T, N, MAX>>(call, job);
    return run_walker<AnyHolders<T, N, MAX>>(call, job);
}

template <class T, tensor_pool_mode MODE> tensor_status run(Call call, const Pooling &job)
{
    /* A strip adds up each row of a cell's holders apart. */
    const double columns = double(job.axes[W].most_holders());
    const double rows = double(job.axes[D].most_holders()) * double(job.axes[H].most_holders());
    if constexpr (MODE != TENSOR_POOL_LP) {
        constexpr bool MAX = MODE == TENSOR_POOL_MAX;
        constexpr int N = MAX ? least(LANES<T>, INDEXED_LANES) : LANES<T>;
        if (!MAX && suits_spreading<T>(job))
            return spread<T>(call, job);
        const bool is_short = rows + columns <= LONGEST_CHAIN;
        if (is_short && suits_strips(job, true, N))
            return walk<T, N, MAX>(call, job);
        if (is_short && suits_strips(job, true, 1))
            return walk<T, 1, MAX>(call, job);
    }
    return rows * columns > LONGEST_CHAIN
               ? run_direct_gradient<T, MODE, Carried<Wide<T>>>(call, job)
               : run_direct_gradient<T, MODE, Wide<T>>(call, job);
}

} // namespace

tensor_status pool_backward(Call call, const Pooling &job)
{
    return with_differentiable(job.dtype, [&](auto type) {
        using T = decltype(type);
        switch (job.mode) {
        case TENSOR_POOL_MAX: return run<T, TENSOR_POOL_MAX>(call, job);
        case TENSOR_POOL_LP: return run<T, TENSOR_POOL_LP>(call, job);
        case TENSOR_POOL_AVG:
        case TENSOR_POOL_SUM: break;
        }
        return run<T, TENSOR_POOL_AVG>(call, job);
    });
}

} // namespace gpu
