/* Plans global pooling. A team of threads shares a few adjacent columns of one image, where a
 * column is N channels.
 *
 * A team does not span blocks. So a long image is shared among several teams, which each leave a
 * piece of every result in scratch memory. */
#ifndef TENSOR_GPU_POOL_FORWARD_TEAMS_H
#define TENSOR_GPU_POOL_FORWARD_TEAMS_H

#include "lanes.h"

namespace gpu
{

struct Teams {
    int64_t cells, width;  /* An image, as rows of columns. */
    bool one_channel;      /* The lanes of a column are adjacent cells of one plane. */
    int32_t columns, ways; /* Powers of two. A team has their product of threads. */
    int32_t column_bits, team_bits;
    int32_t piece_bits;
    Divider by_slices; /* Teams in an image, for each piece. */
    int64_t count;
    void *pieces; /* The states of each output, one after another. */
};

/* The passes of scaled Lp, and of its gradient, have the scratch memory already. So does any other
 * fold whose request has a `largest`. */
template <class F>
constexpr bool HAS_PIECES = !F::SCALED && std::is_same_v<typename F::In, typename F::Out>;

/* Narrow elements that are loaded singly cannot pay for testing each against the end. All but the
 * last few go in whole batches of this many. */
constexpr int LONG_BATCH = 2 * IN_FLIGHT;
template <class F>
constexpr bool HAS_LONG_BATCHES = sizeof(typename F::In) < 4 && F::EFFORT == FULL && !F::INDEXED;

inline int64_t blocks_of(const Teams &teams)
{
    return ceil_div(teams.count, BLOCK >> teams.team_bits);
}

/* A thread's batches wait for memory one after another, and MANY_BATCHES take longer than a second
 * launch. Pieces also keep a sum's chain of additions short. */
inline void cut_pieces(Teams &teams, int batch)
{
    constexpr int FEW_BATCHES = 4, MANY_BATCHES = 16, MOST_CELLS = 128;
    constexpr int ENOUGH_BLOCKS = 256, MOST_BITS = 10;
    int64_t cells = ceil_div(teams.cells, teams.ways);
    if (cells < MANY_BATCHES * batch)
        return;
    while (
        teams.piece_bits < MOST_BITS &&
        (cells > MOST_CELLS || (cells >= 2 * FEW_BATCHES * batch && teams.count < ENOUGH_BLOCKS))) {
        cells = ceil_div(cells, 2);
        teams.piece_bits++;
        teams.count *= 2;
    }
}

/* A team reads up to a 128-byte line of each cell, and a thread folds at least two batches. */
template <class F> Teams plan_teams(const Pooling &job, int lanes)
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
    /* Two threads to a plane unless it is tiny, so that they use whole 32-byte sectors. */
    while (1 << teams.team_bits < BLOCK && (teams.ways * 4 * IN_FLIGHT <= teams.cells ||
                                            (teams.team_bits == 0 && teams.cells > IN_FLIGHT))) {
        teams.ways *= 2;
        teams.team_bits++;
    }
    teams.by_slices = Divider(ceil_div(teams.width, teams.columns));
    teams.count = job.outer * teams.by_slices.divisor;
    if (HAS_PIECES<F> && !job.largest)
        cut_pieces(teams, lanes == 1 && HAS_LONG_BATCHES<F> ? LONG_BATCH : IN_FLIGHT);
    return teams;
}

/* The most additions that a cell passes through: in its thread, then across lanes, warp, team and
 * pieces. */
inline int64_t chain_of(const Teams &teams, int lanes)
{
    const int64_t pieces = 1 << teams.piece_bits;
    return ceil_div(teams.cells, teams.ways * pieces) + 3 * lanes + 5 + BLOCK / WARP +
           (pieces > 1 ? ceil_div(pieces, WARP) + 5 : 0);
}

} // namespace gpu

#endif
