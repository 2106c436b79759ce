/* Chooses the fold and the kernel for a forward pass. */
#include "forward/bytes.h"
#include "forward/direct.h"
#include "forward/global.h"
#include "forward/strips.h"
#include "forward/unrolled.h"

namespace gpu
{
namespace
{

/* A global window of so few cells is cheap enough for one thread of a tile. So is a plane of so few
 * bytes, which would fill hardly any vectors. */
constexpr int64_t FEW_CELLS = 128, FEW_BYTES = 32;

/* The types of most networks, which have unrolled windows. */
template <class T> constexpr bool IS_COMMON = std::is_same_v<T, float> || FITS_HALVES<T>;

/* A block takes at least one output, so this keeps the grid within its limit. */
bool suits_teams(const Pooling &job)
{
    return job.is_global() && job.outer * job.inner <= MAX_GRID;
}

template <class F> bool teams_load_vectors(const Pooling &job)
{
    constexpr int N = LANES<typename F::In>;
    const int64_t bytes = job.input_cells * sizeof(typename F::In);
    return F::EFFORT == FULL && suits_teams(job) && job.input_cells * job.inner <= INT32_MAX / 2 &&
           (job.inner == 1 ? bytes > FEW_BYTES : job.has_vectors(N));
}

enum Route { DIRECT, TEAMS, VECTOR_TEAMS, TILES, VECTOR_STRIPS };

template <class F> Route route_of(const Pooling &job)
{
    if (teams_load_vectors<F>(job))
        return VECTOR_TEAMS;
    if (suits_teams(job) && (job.input_cells > FEW_CELLS || F::EFFORT == MINIMAL))
        return TEAMS;
    if (F::EFFORT == MINIMAL)
        return DIRECT;
    return suits_strips(job, false, F::VECTOR) ? VECTOR_STRIPS
           : suits_strips(job, false, 1)       ? TILES
                                               : DIRECT;
}

/* Whether run<F>() would put a cell through more additions than the rules allow. */
template <class F> bool is_too_long(const Pooling &job)
{
    const Route route = route_of<F>(job);
    const int lanes = route == VECTOR_TEAMS ? LANES<typename F::In> : 1;
    const int64_t columns = job.axes[W].widest();
    const int64_t chain = route == DIRECT ? job.widest()
                          : route == TEAMS || route == VECTOR_TEAMS
                              ? chain_of(plan_teams(job, lanes), lanes)
                              : columns + job.widest() / columns;
    return job.spent + chain > LONGEST_CHAIN;
}

bool can_zip(const Pooling &job, int lanes)
{
    return job.inner == 1 && job.axes[W].input % (2 * lanes) == 0 && job.has_vectors(1);
}

template <class F, int N> tensor_status run_zipped(Call call, Pooling job)
{
    const int64_t columns = job.axes[W].input / N;
    job.inner = N;
    job.set_axis(W, {columns, columns / 2, 2, 2, 1, 0, 0});
    return run_walker<UnrolledWindows<F, N, ZippedSquare2>>(call, job);
}

template <class F, class S> tensor_status run_shape(Call call, const Pooling &job, Route route)
{
    if constexpr (S::ON_VECTORS)
        if (route == VECTOR_STRIPS)
            return run_walker<UnrolledWindows<F, F::VECTOR, S>>(call, job);
    /* The commonest window is also walked in device memory on adjacent outputs of one channel, and
     * on four elements where a vector does not fit. That saves the delay of a tile. */
    if constexpr (std::is_same_v<S, Square2> && !F::INDEXED) {
        constexpr int FOUR = 4;
        if (job.has_vectors(FOUR))
            return run_walker<UnrolledWindows<F, FOUR, S>>(call, job);
        if (can_zip(job, F::VECTOR))
            return run_zipped<F, F::VECTOR>(call, job);
        if (can_zip(job, FOUR))
            return run_zipped<F, FOUR>(call, job);
    }
    if constexpr (F::SUMS_BYTES && std::is_same_v<S, Square3Stride1>)
        return run_walker<ByteWindows<F>>(call, job);
    else
        return run_walker<UnrolledWindows<F, 1, S>>(call, job);
}

template <class S> bool takes(const Pooling &job, Route route)
{
    return (route == VECTOR_STRIPS ? S::ON_VECTORS
                                   : route == TILES && (S::CARRY < 2 || job.inner == 1)) &&
           S::fits(job);
}

/* The first of the shapes that takes the request is unrolled, with the fold U if there is one. */
template <class F, class U = void, class... Shapes> tensor_status run(Call call, const Pooling &job)
{
    const Route route = route_of<F>(job);
    tensor_status status = TENSOR_OK;
    if constexpr (IS_COMMON<typename F::In> && !std::is_void_v<U>)
        if (U::suits(job) && ((takes<Shapes>(job, route) &&
                               (status = run_shape<U, Shapes>(call, job, route), true)) ||
                              ...))
            return status;
    if constexpr (F::EFFORT == FULL)
        if (route == VECTOR_TEAMS)
            return run_global<F, LANES<typename F::In>>(call, job);
    if constexpr (F::EFFORT != MINIMAL) {
        if (route == VECTOR_STRIPS)
            return run_walker<AnyWindows<F, F::VECTOR>>(call, job);
        if constexpr (IS_COMMON<typename F::In> && F::EFFORT == FULL && !F::INDEXED)
            if (route == TILES && job.axes[W].widest() <= ShortLine::COLUMNS &&
                job.axes[W].widest() > 3)
                return run_walker<AnyWindows<F, 1, ShortLine::COLUMNS>>(call, job);
        if (route == TILES)
            return run_walker<AnyWindows<F, 1>>(call, job);
    }
    using General = typename F::General;
    using Last = std::conditional_t<std::is_void_v<General>, F, General>;
    return route == TEAMS ? run_global<Last, 1>(call, job) : run_direct<Last>(call, job);
}

template <class F, class U = F> tensor_status run_plain(Call call, const Pooling &job)
{
    return run<F, U, Square2, ClippedSquare2, Square3Stride3, Square3Stride2, Square3Stride1, Cube2,
               ShortLine>(call, job);
}

template <class T> tensor_status run_float(Call call, const Pooling &job)
{
    if (job.mode != TENSOR_POOL_LP)
        return is_too_long<FloatSum<T>>(job) ? run<CarriedSum<T>>(call, job)
                                             : run_plain<FloatSum<T>>(call, job);
    if (needs_largest(job))
        return run<ScaledLp<T, false>>(call, job);
    return job.p == 2 ? run<Euclidean<T>, Euclidean<T>, Square2>(call, job)
                      : run<Largest<T, T>>(call, job);
}

template <class T> tensor_status run_mode(Call call, const Pooling &job)
{
    using Indexed = IndexedMax<T, int32_t>;
    switch (job.mode) {
    case TENSOR_POOL_MAX:
        return job.indices ? run<Indexed, Indexed, Square2, Square3Stride2>(call, job)
                           : run_plain<Max<T>>(call, job);
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM:
    case TENSOR_POOL_LP: break;
    }
    if constexpr (!IS_INTEGER<T>)
        return run_float<T>(call, job);
    else if constexpr (sizeof(T) == 1)
        return job.widest() <= BYTE_SUM_CELLS && job.averaging.rescale == 1
                   ? run_plain<ByteSum<T>, ByteMean<T>>(call, job)
                   : run<LongSum<T>>(call, job);
    else
        return run<LongSum<T>>(call, job);
}

} // namespace

tensor_status pool_forward(Call call, const Pooling &job)
{
    return with_poolable(job.dtype, [&](auto type) { return run_mode<decltype(type)>(call, job); });
}

/* Its scratch memory is sliced, and every slice must give the same answer. So this asks what the
 * slowest route would need. */
bool needs_largest(const Pooling &job)
{
    return job.p == 2 ? is_too_long<ScaledLp<float, false>>(job) : job.p < INFINITY;
}

tensor_status find_largest(Call call, const Pooling &job)
{
    Pooling first = job;
    first.output = job.largest;
    return with_float(job.dtype, [&](auto type) {
        using T = decltype(type);
        return run<Largest<T, Wide<T>>>(call, first);
    });
}

tensor_status lp_divisors(Call call, const Pooling &job)
{
    return with_differentiable(
        job.dtype, [&](auto type) { return run<ScaledLp<decltype(type), true>>(call, job); });
}

} // namespace gpu
