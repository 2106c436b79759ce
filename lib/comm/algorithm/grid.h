/* The plan of the grid algorithm.
 *
 * A chunk is a grid of cells. Each row is a rail, which one rank of every host serves: the rank
 * whose place is the rail's number, wrapping around on a host with fewer. Each column is the share
 * that one host owns. A rank's slice is the cells of its rails, laid end to end.
 *
 *               share 0   share 1   share 2
 *     rail 0   [ cell  ] [ cell  ] [ cell  ]    served by place 0 of each host
 *     rail 1   [ cell  ] [ cell  ] [ cell  ]    served by place 1
 *
 * In a reduce_scatter or an allgather, a cell is the next part of one rank's block, so that the
 * cell's owner is the rank that wants it or has it. Otherwise the cells cut the tensor in order. */
#ifndef TENSOR_COMM_ALGORITHM_GRID_H
#define TENSOR_COMM_ALGORITHM_GRID_H

#include "comm/coll/partials.h"

typedef struct tensor_grid {
    tensor_partials partials;
    int rails, shares;
    int64_t cell_bytes, chunks;
    const tensor_wire *wire; /* Between hosts. */
    int root_host;           /* In a call that has a root; or else TENSOR_NOBODY. */
    int skipped_host;        /* The host that owns no share, or TENSOR_NOBODY. */

    /* This host's. */
    int servers, turns;  /* The ranks that serve rails, and the most rails that one serves. */
    int64_t slice_bytes; /* The longest slice. */
    /* How much of each slice one step through shared memory carries, on the way in and out. */
    int64_t in_bytes, out_bytes;
    int64_t in_steps, out_steps;
} tensor_grid;

/* Fills in the plan, and returns whether the algorithm suits the call. */
bool tensor_grid_plan(tensor_grid *grid, const tensor_call *call);

static inline bool tensor_grid_has_blocks(const tensor_call *call)
{
    return call->op->scatters || call->op->gathers;
}

#endif
