/* Chooses the fold and the kernel for a forward pass. */
#include "forward_direct.h"
#include "forward_global.h"
#include "forward_small.h"
#include "forward_tile.h"

namespace gpu
{
namespace
{

/* If this many windows share each cell, the caches cannot keep up with the direct kernel. */
constexpr int64_t TILE_OVERLAP = 4;
/* A global window this small is cheap enough for one thread of a tile. */
constexpr int64_t TILE_GLOBAL_CELLS = 128;

/* A slice of 64 bytes leaves room for more rows than a whole line, and 32 still fill a sector. */
bool plan_sliced_tiles(const Pooling &job, int lanes, Tiling *tiling)
{
    const int64_t vectors = job.inner / lanes, width = vectors % 4 == 0 ? 4 : 2;
    return job.overlap() >= TILE_OVERLAP && vectors % width == 0 &&
           plan_tiles(job, width, VECTOR_BYTES, vectors / width, tiling);
}

/* A block takes at least one output, so this keeps the grid within its limit. */
bool suits_teams(const Pooling &job)
{
    return job.is_global() && job.outer * job.inner <= MAX_GRID;
}

bool teams_load_vectors(const Pooling &job, int lanes)
{
    return job.has_vectors(lanes) ||
           (job.inner == 1 && job.input_cells % lanes == 0 && is_vector_aligned(job.input));
}

/* Whether run<F>() would put a cell through more additions than the rules allow. */
template <class F> bool is_too_long(const Pooling &job)
{
    const int lanes = F::EFFORT == FULL && teams_load_vectors(job, F::VECTOR) ? F::VECTOR : 1;
    const bool by_teams = suits_teams(job) && job.input_cells > TILE_GLOBAL_CELLS;
    return job.spent + (by_teams ? chain_of(plan_teams(job, lanes), lanes) : job.widest()) >
           LONGEST_CHAIN;
}

template <class F> tensor_status run(Call call, const Pooling &job)
{
    constexpr int N = F::VECTOR;
    const bool global = suits_teams(job), vectors = job.has_vectors(N);
    Tiling tiling;
    if constexpr (F::EFFORT == FULL) {
        if (global && teams_load_vectors(job, N))
            return run_global<F, N>(call, job);
        if (vectors && plan_sliced_tiles(job, N, &tiling))
            return run_tiles<F, N>(call, job, tiling);
        if (const int side = vectors ? small_side(job, N) : 0)
            return run_small<F, N>(call, job, side);
    }
    if (global && (job.input_cells > TILE_GLOBAL_CELLS || F::EFFORT == MINIMAL))
        return run_global<F, 1>(call, job);
    if constexpr (F::EFFORT != MINIMAL) {
        if (vectors)
            return run_direct<F, N>(call, job);
        if (plan_tiles(job, job.inner, sizeof(typename F::In), 1, &tiling))
            return run_tiles<F, 1>(call, job, tiling);
    }
    return run_direct<F, 1>(call, job);
}

template <class T> tensor_status run_float(Call call, const Pooling &job)
{
    if (job.mode != TENSOR_POOL_LP)
        return is_too_long<FloatSum<T>>(job) ? run<CarriedSum<T>>(call, job)
                                             : run<FloatSum<T>>(call, job);
    if (needs_largest(job))
        return run<ScaledLp<T, false>>(call, job);
    return job.p == 2 ? run<Euclidean<T>>(call, job) : run<Largest<T, T>>(call, job);
}

template <class T> tensor_status run_mode(Call call, const Pooling &job)
{
    switch (job.mode) {
    case TENSOR_POOL_MAX:
        return job.indices ? run<IndexedMax<T>>(call, job) : run<Max<T>>(call, job);
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM:
    case TENSOR_POOL_LP: break;
    }
    if constexpr (!IS_INTEGER<T>)
        return run_float<T>(call, job);
    else if constexpr (sizeof(T) == 1)
        return job.widest() <= BYTE_SUM_CELLS && job.averaging.rescale == 1
                   ? run<ByteSum<T>>(call, job)
                   : run<LongSum<T>>(call, job);
    else
        return run<LongSum<T>>(call, job);
}

} // namespace

tensor_status pool_forward(Call call, const Pooling &job)
{
    return with_poolable(job.dtype, [&](auto type) { return run_mode<decltype(type)>(call, job); });
}

bool needs_largest(const Pooling &job)
{
    return job.p == 2 ? is_too_long<Euclidean<float>>(job) : job.p < INFINITY;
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
