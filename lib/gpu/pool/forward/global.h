/* Global pooling. Each thread of a team folds some of the cells, and the team then merges by
 * shuffles, and through shared memory if it is more than a warp. If there are pieces, a second
 * kernel merges them. The order depends on the shape and alignment. */
#ifndef TENSOR_GPU_POOL_FORWARD_GLOBAL_H
#define TENSOR_GPU_POOL_FORWARD_GLOBAL_H

#include "teams.h"

namespace gpu
{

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

/* Stands in for Folds where the N lanes are bytes of one sum, so that a word is added at once. */
template <class T, int N> struct ByteTotal {
    int32_t sum;

    static DEVICE ByteTotal start()
    {
        return {0};
    }

    static DEVICE ByteTotal begin(const Pooling &, int64_t, int64_t)
    {
        return start();
    }

    DEVICE void add(const Arithmetic &, Cells<T, N> cells, int64_t, Mask wanted = true)
    {
#pragma unroll
        for (const uint32_t word : cells.word)
            sum = add_bytes<T>(sum, word, wanted.bits & EVERY_BYTE);
    }

    DEVICE int32_t state(const Arithmetic &, int i) const
    {
        return i ? 0 : sum;
    }
};

/* One way's share of `count` cells that lie `pitch` elements apart, for output `at`. */
template <class F, int N, class Partial = Folds<F, N>, class Int>
DEVICE Partial fold_cells(const Pooling &job, const typename F::In *from, Int count, Int pitch,
                          int way, int ways, int64_t at)
{
    auto folds = Partial::start();
    if (way < count || F::SCALED)
        folds = Partial::begin(job, at, way);
    Int first = way;
    if constexpr (N == 1 && HAS_LONG_BATCHES<F>) {
        const auto *next = from + first * pitch;
#pragma unroll 1
        for (; first + (LONG_BATCH - 1) * ways < count; first += LONG_BATCH * ways) {
#pragma unroll
            for (int i = 0; i < LONG_BATCH; i++, next += ways * pitch)
                folds.add(job, {*next}, 0);
        }
    }
#pragma unroll 1
    for (; first < count; first += IN_FLIGHT * ways) {
        Cells<typename F::In, N> loaded[IN_FLIGHT];
        Int places[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            places[i] = first + i * ways < count ? first + i * ways : first;
            loaded[i] = loaded[i].read(from + int64_t(places[i]) * pitch);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            folds.add(job, loaded[i], places[i], i == 0 || first + i * ways < count);
    }
    return folds;
}

/* The bytes of a vector from `first` up to `end`, and `filler` in place of the rest. */
template <class T, int N>
DEVICE Cells<T, N> cut_out(Cells<T, N> cells, int32_t first, int32_t end, Cells<T, N> filler)
{
#pragma unroll
    for (int i = 0; i < cells.WORDS; i++) {
        const auto below = [&](int32_t byte) {
            return __funnelshift_lc(UINT32_MAX, 0, most(8 * byte - 32 * i, 0));
        };
        const uint32_t inside = below(end) & ~below(first);
        cells.word[i] = (cells.word[i] & inside) | (filler.word[i] & ~inside);
    }
    return cells;
}

/* One way's share of a plane of more than a vector. Its aligned vectors come first. Then come the
 * two that it shares with its neighbours, or at the ends of the array and for indices, their cells.
 */
template <class F, int N>
DEVICE Folds<F, 1> fold_plane(const Pooling &job, const typename F::In *plane, bool has_neighbours,
                              int way, int ways)
{
    using T = typename F::In;
    const int32_t cells = int32_t(job.input_cells);
    const int32_t head = -reinterpret_cast<uintptr_t>(plane) % VECTOR_BYTES / sizeof(T);
    const int32_t vectors = uint32_t(cells - head) / N;
    int32_t loose = cells - vectors * N;
    using Partial = std::conditional_t<F::SUMS_BYTES, ByteTotal<T, N>, Folds<F, N>>;
    auto folds = fold_cells<F, N, Partial>(job, plane + head, vectors, N, way, ways, 0);
    if (!F::INDEXED && has_neighbours && loose) {
        if (way == 0) {
            const auto before = Cells<T, N>::read(plane + head - N);
            const auto after = Cells<T, N>::read(plane + head + vectors * N);
            Pack<T, N> filler;
#pragma unroll
            for (T &lane : filler.lane)
                lane = F::IDEMPOTENT ? *plane : T();
            const auto rest = Cells<T, N>::of(filler);
            folds.add(job, cut_out(before, (N - head) * sizeof(T), VECTOR_BYTES, rest), 0);
            folds.add(job, cut_out(after, 0, (loose - head) * sizeof(T), rest), 0);
        }
        loose = 0;
    }
    auto total = Folds<F, 1>::start();
    if (!F::INDEXED || way < vectors) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            Folds<F, 1> lane = {{folds.state(job, i)}};
            if constexpr (F::INDEXED)
                lane.lane[0].index = head + lane.lane[0].index * N + i;
            total = i ? total.merge(lane) : lane;
        }
    }
#pragma unroll 1
    for (int32_t i = way; i < loose; i += ways) {
        const int32_t cell = i < head ? i : i + vectors * N;
        total = total.merge(total.of(job, {plane[cell]}, cell));
    }
    return total;
}

/* Leaves the result with the threads of way 0. Every thread of the block must come here. */
template <class F, int N> DEVICE void merge_team(Folds<F, N> &folds, const Teams &teams)
{
    const int size = 1 << teams.team_bits, thread = threadIdx.x;
#pragma unroll 1
    for (int distance = teams.columns; distance < least(size, WARP); distance *= 2)
        folds = folds.merge(shuffle(folds, distance));
    if (size <= WARP)
        return;
    auto *mine = reinterpret_cast<Folds<F, N> *>(shared_memory) + thread / WARP * teams.columns +
                 (thread & (teams.columns - 1));
    if (thread % WARP < teams.columns)
        *mine = folds;
    __syncthreads();
    if ((thread & (size - 1)) >= teams.columns)
        return;
#pragma unroll 1
    for (int warp = 1; warp < size / WARP; warp++)
        folds = folds.merge(mine[warp * teams.columns]);
}

/* Writes a team's results from output `at` on, or its pieces of them. */
template <class F, int N>
DEVICE void leave(const Folds<F, N> &folds, const Pooling &job, const Teams &teams, int64_t at,
                  int piece)
{
    if (!HAS_PIECES<F> || !teams.pieces)
        return emit_at(folds, job, at, job.input_cells, job.input_cells);
    auto *state = static_cast<typename F::State *>(teams.pieces) + (at << teams.piece_bits) + piece;
#pragma unroll
    for (int i = 0; i < N; i++)
        state[i << teams.piece_bits] = folds.state(job, i);
}

/* A warp merges the pieces of one output. */
template <class F>
KERNEL pieces_kernel(CONSTANT Pooling job, const typename F::State *states, int pieces)
{
    const int64_t at = first_item() / WARP;
    if (at >= job.outer * job.inner)
        return;
    auto total = Folds<F, 1>::start();
#pragma unroll 1
    for (int piece = threadIdx.x % WARP; piece < pieces; piece += WARP)
        total = total.merge({{states[at * pieces + piece]}});
#pragma unroll 1
    for (int distance = 1; distance < WARP; distance *= 2)
        total = total.merge(shuffle(total, distance));
    if (threadIdx.x % WARP == 0)
        emit_at(total, job, at, job.input_cells, job.input_cells);
}

template <class F, int N> KERNEL global_kernel(CONSTANT Pooling job, CONSTANT Teams teams)
{
    using Int = std::conditional_t<N == 1, int64_t, int32_t>;
    const int member = threadIdx.x & ((1 << teams.team_bits) - 1);
    const int piece = blockIdx.x & ((1 << teams.piece_bits) - 1);
    const int way = (member >> teams.column_bits) + piece * teams.ways;
    const int ways = teams.ways << teams.piece_bits;
    int64_t image = first_item() >> teams.team_bits;
    const bool has_team = image < teams.count;
    image >>= teams.piece_bits;
    const int64_t column =
        teams.by_slices.take(image) * teams.columns + (member & (teams.columns - 1));
    const bool active = has_team && column < teams.width;
    const int64_t at = image * job.inner + column * N;
    const auto *from = static_cast<const typename F::In *>(job.input) +
                       (active ? image * job.input_cells * job.inner + column * N : 0);
    const auto finish = [&](auto folds) {
        merge_team(folds, teams);
        if (active && member < teams.columns)
            leave(folds, job, teams, at, piece);
    };
    if constexpr (N > 1)
        if (teams.one_channel)
            return finish(
                active ? fold_plane<F, N>(job, from, image > 0 && image < job.outer - 1, way, ways)
                       : Folds<F, 1>::start());
    finish(active ? fold_cells<F, N>(job, from, Int(teams.cells), Int(job.inner), way, ways, at)
                  : Folds<F, N>::start());
}

template <class F, int N> tensor_status run_global(Call call, const Pooling &job)
{
    using State = typename F::State;
    Teams teams = plan_teams<F>(job, N);
    const int64_t outputs = job.outer * job.inner;
    tensor_status status = TENSOR_OK;
    if (teams.piece_bits)
        status =
            reserve_scratch(call, (outputs << teams.piece_bits) * sizeof(State), &teams.pieces);
    if (!status)
        status = launch_blocks(call, global_kernel<F, N>, blocks_of(teams),
                               BLOCK / WARP * teams.columns * sizeof(Folds<F, N>), job, teams);
    if constexpr (HAS_PIECES<F>)
        if (!status && teams.pieces)
            return launch_blocks(call, pieces_kernel<F>, ceil_div(outputs, BLOCK / WARP), 0, job,
                                 static_cast<const State *>(teams.pieces), 1 << teams.piece_bits);
    return status;
}

} // namespace gpu

#endif
