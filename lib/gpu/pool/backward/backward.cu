/* Chooses the kernel for a gradient. In each, a thread gathers all that its own cells receive, in a
 * fixed order, so there are no floating-point atomics and results repeat. */
#include "direct.h"
#include "spread.h"
#include "stencil.h"
#include "strips.h"
#include "unrolled.h"

namespace gpu
{
namespace
{

template <class T, int N, bool MAX> tensor_status walk(Call call, const Pooling &job)
{
    if constexpr (!std::is_same_v<T, double>) {
        if (Square2::fits(job) && job.axes[H].is_partitioned() && job.axes[W].is_partitioned())
            return run_walker<UnrolledHolders<T, N, MAX, Square2>>(call, job);
        if (suits_stencil(job, true))
            return run_walker<StencilHolders<T, N, MAX, N == 1>>(call, job);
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
    if constexpr (MODE == TENSOR_POOL_LP) {
        if constexpr (!std::is_same_v<T, double>)
            if (!job.largest)
                return spread<T>(call, job, LpShares<T>(job));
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
        if constexpr (!std::is_same_v<T, double>)
            if (has_wide_cells(job) && suits_stencil(job, true) && suits_strips(job, 1))
                return run_walker<StencilHolders<T, 1, MAX, false>>(call, job);
        if (is_short && suits_tiles(job, true))
            return walk<T, 1, MAX>(call, job);
    }
    return rows * columns > LONGEST_CHAIN
               ? run_direct_gradient<T, MODE, Carried<Wide<T>>>(call, job)
               : run_direct_gradient<T, MODE, Wide<T>>(call, job);
}

} // namespace

bool spreads_lp(const Pooling &job)
{
    return job.has_whole_p() && job.is_global() && suits_spreading(job) &&
           is_vector_aligned(job.input);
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
