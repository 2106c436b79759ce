/* Chooses the kernel for a gradient. In each, a thread gathers all that its own cells receive, in a
 * fixed order, so there are no floating-point atomics and results repeat. */
#include "direct.h"
#include "scatter.h"
#include "spread.h"
#include "stencil.h"
#include "strips.h"
#include "unrolled.h"

namespace gpu
{
namespace
{

/* f64 has only the general kernels. */
template <class T> constexpr bool IS_COMMON = !std::is_same_v<T, double>;

bool is_dilated(const Pooling &job)
{
    return job.axes[D].dilation > 1 || job.axes[H].dilation > 1 || job.axes[W].dilation > 1;
}

/* Null if the request is no stencil. */
template <class T, int N, bool MAX, bool TILED> Runner stencil_runner(const Pooling &job)
{
    using Tap = std::conditional_t<MAX, MaxTap<T, N, TILED>, AverageTap<T, N, TILED>>;
    if (!suits_stencil(job, true))
        return nullptr;
    return has_one_window_to_a_place(job) ? run_walker<StencilHolder<T, N, MAX, TILED>>
                                          : run_walker<StencilHolders<Tap>>;
}

/* Null if it fits no shape. */
template <class T, int N, bool MAX> Runner unrolled_runner(const Pooling &job)
{
    if (Square2::fits(job) && job.axes[H].is_partitioned() && job.axes[W].is_partitioned())
        return run_walker<UnrolledHolders<T, N, MAX, Square2>>;
    if (Square3Stride2::fits(job))
        return run_walker<UnrolledHolders<T, N, MAX, Square3Stride2>>;
    if (Square3Stride1::fits(job))
        return run_walker<UnrolledHolders<T, N, MAX, Square3Stride1>>;
    return nullptr;
}

template <class T, int N, bool MAX> tensor_status walk(Call call, const Pooling &job)
{
    if constexpr (IS_COMMON<T>) {
        if (const Runner runner = unrolled_runner<T, N, MAX>(job))
            return runner(call, job);
        if (const Runner runner = stencil_runner<T, N, MAX, N == 1>(job))
            return runner(call, job);
    }
    if (OneHolder<T, N, MAX>::fits(job))
        return run_walker<OneHolder<T, N, MAX>>(call, job);
    return run_walker<AnyHolders<T, N, MAX>>(call, job);
}

bool spreads_lp(const Pooling &job)
{
    return job.is_global() && suits_spreading(job) && is_vector_aligned(job.input);
}

template <class T, tensor_pool_mode MODE> tensor_status run(Call call, const Pooling &job)
{
    /* A strip adds up each row of a cell's holders apart. */
    const double columns = double(job.axes[W].most_holders());
    const double rows = double(job.axes[D].most_holders()) * double(job.axes[H].most_holders());
    if constexpr (MODE == TENSOR_POOL_LP) {
        if constexpr (IS_COMMON<T>)
            if (job.factors)
                return spreads_lp(job) ? spread<T>(call, job, LpShares<T>(job))
                                       : run_walker<StencilHolders<LpTap<T>>>(call, job);
    } else {
        constexpr bool MAX = MODE == TENSOR_POOL_MAX;
        constexpr int N = MAX ? least(LANES<T>, INDEXED_LANES) : LANES<T>;
        if (!MAX && suits_spreading(job))
            return spread<T>(call, job, EqualShares<T>(job));
        if (MAX && job.is_global() && job.input_cells > MOST_TAPS)
            return scatter<T>(call, job);
        const bool is_short = rows + columns <= LONGEST_CHAIN;
        if (is_short && suits_strips(job, N))
            return walk<T, N, MAX>(call, job);
        const bool has_tiles = is_short && suits_tiles(job, true);
        /* An unrolled average shares its sums between rows, which pays even in a small tile. */
        if (!MAX && has_tiles && (Square3Stride2::fits(job) || Square3Stride1::fits(job)))
            return walk<T, 1, MAX>(call, job);
        /* A tile of one place could be too large for either of these. */
        if constexpr (IS_COMMON<T>)
            if ((has_long_pixels(job) || is_dilated(job)) && suits_strips(job, 1))
                if (const Runner runner = stencil_runner<T, 1, MAX, false>(job))
                    return runner(call, job);
        if (has_tiles)
            return walk<T, 1, MAX>(call, job);
    }
    return rows * columns > LONGEST_CHAIN
               ? run_direct_gradient<T, MODE, Carried<Wide<T>>>(call, job)
               : run_direct_gradient<T, MODE, Wide<T>>(call, job);
}

} // namespace

bool takes_lp_factors(const Pooling &job)
{
    return job.has_factors() &&
           (spreads_lp(job) ||
            (suits_stencil(job, false) && suits_stencil(job, true) && suits_strips(job, 1)));
}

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
