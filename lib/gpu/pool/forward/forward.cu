/* Chooses the fold and the kernel for a forward pass. */
#include "bytes.h"
#include "direct.h"
#include "global.h"
#include "integers.h"
#include "lp.h"
#include "stencil.h"
#include "strips.h"
#include "unrolled.h"

namespace gpu
{
namespace
{

/* A global window of so few cells is cheap enough for one thread of a tile. So is a plane of so few
 * bytes, which would fill hardly any vectors. */
constexpr int64_t FEW_CELLS = 128, FEW_BYTES = 32;

/* The types of most networks, which have unrolled windows. */
template <class T>
constexpr bool IS_COMMON = sizeof(T) == 1 ? IS_INTEGER<T> : !IS_INTEGER<T> && sizeof(T) <= 4;
/* To limit the build time, the two rarest types have no stencils. */
template <class T>
constexpr bool HAS_STENCILS = !std::is_same_v<T, double> && !std::is_same_v<T, int32_t>;
/* In a tile of common types, rows of up to this many cells are unrolled for any window. */
constexpr int SHORT_ROW = 5;
/* Where planes have so few rows of outputs, a stencil is cheaper than short strips. */
constexpr int64_t SHORT_STRIP = 4;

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

/* The shapes that a fold is compiled for. */
template <class... Shapes> struct Unrolled {
};
using Squares = Unrolled<Square2, Square3Stride2, Square3Stride1>;
using AllShapes = Unrolled<Square2, Square3Stride2, Square3Stride1, Cube2>;

enum Route { DIRECT, TEAMS, VECTOR_TEAMS, TILES, VECTOR_STRIPS };

template <class F> Route route_of(const Pooling &job)
{
    if (teams_load_vectors<F>(job))
        return VECTOR_TEAMS;
    if (suits_teams(job) && (job.input_cells > FEW_CELLS || F::EFFORT == MINIMAL))
        return TEAMS;
    if (F::EFFORT == MINIMAL)
        return DIRECT;
    return suits_strips(job, F::VECTOR) ? VECTOR_STRIPS : suits_tiles(job, false) ? TILES : DIRECT;
}

/* Whether run<F>() would put a cell through more additions than the rules allow. */
template <class F> bool is_too_long(const Pooling &job)
{
    const Route route = route_of<F>(job);
    const int lanes = route == VECTOR_TEAMS ? LANES<typename F::In> : 1;
    const int64_t columns = job.axes[W].widest();
    const int64_t chain = route == DIRECT ? job.widest()
                          : route == TEAMS || route == VECTOR_TEAMS
                              ? chain_of(plan_teams<F>(job, lanes), lanes)
                              : columns + job.widest() / columns;
    return chain > LONGEST_CHAIN;
}

bool can_zip(const Pooling &job, int lanes)
{
    return job.inner == 1 && job.axes[W].input % (2 * lanes) == 0 && job.has_vectors(1);
}

template <class F, int N> tensor_status run_zipped(Call call, const Pooling &given)
{
    Pooling job = given;
    const int64_t columns = job.axes[W].input / N;
    job.inner = N;
    job.set_axis(W, {columns, columns / 2, 2, 2, 1, 0, 0});
    return run_walker<UnrolledWindows<F, N, ZippedSquare2>>(call, job);
}

/* The walker of the shape S for a request that it fits, or null if there is none. */
template <class F, class S> Runner unrolled_runner(const Pooling &job, Route route)
{
    if (route == VECTOR_STRIPS)
        return run_walker<UnrolledWindows<F, F::VECTOR, S>>;
    /* The commonest window is also walked in device memory on adjacent outputs of one channel, and
     * on four elements where a vector does not fit. That saves the delay of a tile. */
    if constexpr (std::is_same_v<S, Square2> && !F::INDEXED) {
        constexpr int FOUR = 4;
        if (job.has_vectors(FOUR))
            return run_walker<UnrolledWindows<F, FOUR, S>>;
        if (can_zip(job, F::VECTOR))
            return run_zipped<F, F::VECTOR>;
        if (can_zip(job, FOUR))
            return run_zipped<F, FOUR>;
    }
    /* At a stride of 1, a tile's threads take adjacent columns as adjacent elements. */
    if constexpr (S::CARRY == 2 && !F::INDEXED)
        if (job.inner > 1)
            return run_walker<UnrolledWindows<F, 1, S, false>>;
    if (route != TILES || (S::CARRY == 1 && job.axes[H].output <= SHORT_STRIP))
        return nullptr;
    if constexpr (S::SLABS > 1)
        return nullptr;
    else if constexpr (std::is_same_v<F, ByteMean<typename F::In>> && S::CARRY == 2)
        return run_walker<ByteWindows<F>>;
    else
        return run_walker<UnrolledWindows<F, 1, S>>;
}

/* The same for a window of a few cells: by the shape that it fits, or else as a stencil. */
template <class F, class... Shapes>
Runner small_runner(const Pooling &job, Route route, Unrolled<Shapes...>)
{
    if (route == TEAMS || route == VECTOR_TEAMS || !suits_strips(job, 1))
        return nullptr;
    Runner runner = nullptr;
    if constexpr (IS_COMMON<typename F::In>)
        ((runner = Shapes::fits(job) ? unrolled_runner<F, Shapes>(job, route) : runner), ...);
    if constexpr (F::EFFORT == FULL && HAS_STENCILS<typename F::In>)
        if (!runner && route != VECTOR_STRIPS && suits_stencil(job, false))
            return route == TILES && !has_long_pixels(job) ? run_walker<StencilWindows<F, true>>
                                                           : run_walker<StencilWindows<F, false>>;
    return runner;
}

template <class F, class... Shapes>
tensor_status run(Call call, const Pooling &job, Unrolled<Shapes...> shapes = {})
{
    const Route route = route_of<F>(job);
    if (const Runner runner = small_runner<F>(job, route, shapes))
        return runner(call, job);
    if constexpr (F::EFFORT == FULL)
        if (route == VECTOR_TEAMS)
            return run_global<F, LANES<typename F::In>>(call, job);
    if constexpr (F::EFFORT != MINIMAL) {
        if (route == VECTOR_STRIPS)
            return run_walker<AnyWindows<F, F::VECTOR>>(call, job);
        if constexpr (IS_COMMON<typename F::In> && F::EFFORT == FULL && !F::INDEXED &&
                      sizeof(typename F::State) <= 4)
            if (route == TILES && job.axes[W].widest() <= SHORT_ROW && job.axes[W].widest() > 3)
                return run_walker<AnyWindows<F, 1, SHORT_ROW>>(call, job);
        if (route == TILES)
            return run_walker<AnyWindows<F, 1>>(call, job);
    }
    using General = typename F::General;
    using Last = std::conditional_t<std::is_void_v<General>, F, General>;
    return route == TEAMS ? run_global<Last, 1>(call, job) : run_direct<Last>(call, job);
}

template <class T> tensor_status run_float(Call call, const Pooling &job)
{
    if (job.mode != TENSOR_POOL_LP)
        return is_too_long<FloatSum<T>>(job) ? run<CarriedSum<T>>(call, job)
                                             : run<FloatSum<T>>(call, job, AllShapes());
    if (needs_largest(job))
        return run<ScaledLp<T, false>>(call, job);
    if (job.p == INFINITY)
        return run<Largest<T, T>>(call, job);
    if constexpr (std::is_same_v<T, double>)
        return run<Euclidean>(call, job);
    else
        return run<WholeLp<T>>(call, job, Unrolled<Square2>());
}

template <class T> tensor_status run_integer(Call call, const Pooling &job)
{
    if constexpr (sizeof(T) == 1) {
        using Mean = ByteMean<T>;
        if (Mean::suits(job))
            if (const Runner runner = small_runner<Mean>(job, route_of<Mean>(job), AllShapes()))
                return runner(call, job);
        if (WordSum<T, float>::suits(job))
            return run<WordSum<T, float>>(call, job);
    }
    if constexpr (sizeof(T) < 4)
        if (WordSum<T, double>::suits(job))
            return run<WordSum<T, double>>(call, job, Unrolled<Square3Stride1>());
    return run<LongSum<T>>(call, job);
}

template <class T> tensor_status run_mode(Call call, const Pooling &job)
{
    switch (job.mode) {
    case TENSOR_POOL_MAX:
        return job.indices ? run<IndexedMax<T, int32_t>>(call, job, Squares())
                           : run<Max<T>>(call, job, AllShapes());
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM:
    case TENSOR_POOL_LP: break;
    }
    if constexpr (IS_INTEGER<T>)
        return run_integer<T>(call, job);
    else
        return run_float<T>(call, job);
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
    if (job.has_whole_p())
        return false;
    return job.p == 2 ? is_too_long<ScaledLp<double, false>>(job) : job.p < INFINITY;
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

tensor_status lp_factors(Call call, const Pooling &job)
{
    Pooling first = job;
    first.output = job.factors;
    return with_differentiable(job.dtype, [&](auto type) {
        using T = decltype(type);
        if constexpr (std::is_same_v<T, double>)
            return TENSOR_ERR_UNSUPPORTED;
        else if (!suits_teams(job))
            return run_walker<StencilWindows<WholeLp<T, true>, false>>(call, job);
        else
            return teams_load_vectors<WholeLp<T>>(job)
                       ? run_global<WholeLp<T, true>, LANES<T>>(call, first)
                       : run_global<WholeLp<T, true>, 1>(call, first);
    });
}

tensor_status lp_divisors(Call call, const Pooling &job)
{
    return with_differentiable(
        job.dtype, [&](auto type) { return run<ScaledLp<decltype(type), true>>(call, job); });
}

} // namespace gpu
