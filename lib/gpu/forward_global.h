/* Global pooling. A team of threads shares a few adjacent columns of one image, where a column is
 * N channels. Each thread folds some of the cells, and the team then merges by shuffles, and
 * through shared memory if it is more than a warp. The order depends on the shape alone. */
#ifndef TENSOR_GPU_FORWARD_GLOBAL_H
#define TENSOR_GPU_FORWARD_GLOBAL_H

#include "folds.h"

namespace gpu
{

struct Teams {
    int64_t cells, width;  /* An image, as rows of columns. */
    bool one_channel;      /* The lanes of a column are adjacent cells of one plane. */
    int32_t columns, ways; /* Powers of two. A team has their product of threads. */
    int32_t column_bits, team_bits;
    Divider by_slices; /* Teams in an image. */
    int64_t count;
};

/* A team reads up to a 128-byte line of each cell, and a thread folds at least two batches. */
inline Teams plan_teams(const Pooling &job, int lanes)
{
    Teams teams = {};
    teams.one_channel = job.inner == 1;
    teams.cells = job.input_cells / (teams.one_channel ? lanes : 1);
    teams.width = teams.one_channel ? 1 : job.inner / lanes;
    while (1 << teams.column_bits < least<int64_t>(teams.width, lanes == 1 ? WARP : 8))
        teams.column_bits++;
    teams.columns = 1 << teams.column_bits;
    teams.ways = 1;
    teams.team_bits = teams.column_bits;
    /* Two threads to a plane at least, so that no 32-byte sector is half used. */
    while (1 << teams.team_bits < BLOCK &&
           (teams.ways * 4 * IN_FLIGHT <= teams.cells || teams.team_bits == 0)) {
        teams.ways *= 2;
        teams.team_bits++;
    }
    teams.by_slices = Divider(ceil_div(teams.width, teams.columns));
    teams.count = job.outer * teams.by_slices.divisor;
    return teams;
}

inline int64_t blocks_of(const Teams &teams)
{
    return ceil_div(teams.count, BLOCK >> teams.team_bits);
}

/* The most additions that a cell passes through: in its thread, then across lanes, warp and
 * team. */
inline int64_t chain_of(const Teams &teams, int lanes)
{
    return ceil_div(teams.cells, teams.ways) + lanes + 5 + BLOCK / WARP;
}

template <class State> DEVICE State shuffle(State state, int distance)
{
    uint32_t words[sizeof state / 4];
    memcpy(words, &state, sizeof state);
#pragma unroll
    for (uint32_t &word : words)
        word = __shfl_xor_sync(0xffffffff, word, distance);
    memcpy(static_cast<void *>(&state), words, sizeof state);
    return state;
}

template <class F, int N>
DEVICE void fold_cells(Folds<F, N> &folds, const Pooling &job, const Teams &teams,
                       const typename F::In *column, int way)
{
#pragma unroll 1
    for (int64_t first = way; first < teams.cells; first += IN_FLIGHT * teams.ways) {
        Pack<typename F::In, N> packs[IN_FLIGHT];
        int64_t places[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            places[i] = first + i * teams.ways < teams.cells ? first + i * teams.ways : first;
            packs[i] = load<N>(column + places[i] * teams.width * N);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            folds.add_if(i == 0 || places[i] != first, job, packs[i], places[i]);
    }
}

/* Leaves the result with the threads of way 0. Every thread of the block must come here. */
template <class F, int N> DEVICE void merge_team(Folds<F, N> &folds, const Teams &teams)
{
    const int size = 1 << teams.team_bits, thread = threadIdx.x;
#pragma unroll 1
    for (int distance = teams.columns; distance < least(size, WARP); distance *= 2)
#pragma unroll
        for (int i = 0; i < N; i++)
            folds.lane[i] = F::merge(folds.lane[i], shuffle(folds.lane[i], distance));
    if (size <= WARP)
        return;
    auto *mine = reinterpret_cast<Folds<F, N> *>(shared_memory) + thread / WARP * teams.columns +
                 thread % teams.columns;
    if (thread % WARP < teams.columns)
        *mine = folds;
    __syncthreads();
    if (thread % size >= teams.columns)
        return;
#pragma unroll 1
    for (int warp = 1; warp < size / WARP; warp++)
#pragma unroll
        for (int i = 0; i < N; i++)
            folds.lane[i] = F::merge(folds.lane[i], mine[warp * teams.columns].lane[i]);
}

template <class F, int N> KERNEL global_kernel(CONSTANT Pooling job, CONSTANT Teams teams)
{
    const int member = threadIdx.x & ((1 << teams.team_bits) - 1),
              way = member >> teams.column_bits;
    int64_t image = first_item() >> teams.team_bits;
    const bool has_team = image < teams.count;
    const int64_t column =
        teams.by_slices.take(image) * teams.columns + (member & (teams.columns - 1));
    const bool active = has_team && column < teams.width;

    Folds<F, N> folds;
    if (active) {
        folds.begin(job, image * job.inner + column * N);
        fold_cells(folds, job, teams,
                   static_cast<const typename F::In *>(job.input) +
                       image * job.input_cells * job.inner + column * N,
                   way);
    }
    const bool writes = active && way == 0;
    if (N > 1 && teams.one_channel) {
        Folds<F, 1> plane;
#pragma unroll
        for (int i = 0; i < N; i++)
            plane.lane[0] = F::merge(plane.lane[0], folds.lane[i]);
        merge_team(plane, teams);
        if (writes)
            plane.emit(job, image, job.input_cells, job.input_cells);
    } else {
        merge_team(folds, teams);
        if (writes)
            folds.emit(job, image * job.inner + column * N, job.input_cells, job.input_cells);
    }
}

template <class F, int N> tensor_status run_global(Call call, const Pooling &job)
{
    static_assert(N == 1 || !F::INDEXED, "the lanes of one channel would share an index");
    const Teams teams = plan_teams(job, N);
    return launch_blocks(call, global_kernel<F, N>, blocks_of(teams),
                         BLOCK / WARP * teams.columns * sizeof(Folds<F, N>), job, teams);
}

} // namespace gpu

#endif
