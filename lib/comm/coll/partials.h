/* Reducing in two stages: each host condenses its ranks' inputs to a partial result for each of its
 * subtrees, and one rank finishes the reduction from all hosts' partial results.
 *
 * Both work on host memory, and are complete when they return. The partial results for a range of
 * the tensor, its cell, lie one after another, a stride apart. */
#ifndef TENSOR_COMM_COLL_PARTIALS_H
#define TENSOR_COMM_COLL_PARTIALS_H

#include "algorithm.h"

typedef struct tensor_partials {
    const tensor_forest *forest;
    int64_t ratio; /* A partial result is at most this many times as wide as its data. */
} tensor_partials;

/* For a move, each host has one "partial result", which is the data. */
tensor_partials tensor_partials_of(const tensor_call *call);

static inline int64_t tensor_partial_stride(tensor_partials partials, int64_t cell_bytes)
{
    return partials.ratio * tensor_round_up(cell_bytes, 8);
}

/* Sets the call's `piece_bytes`, and reserves what its device needs for cells up to this long. */
tensor_status tensor_partials_reserve(tensor_call *call, tensor_partials partials,
                                      int64_t cell_bytes);

/* Condenses a range within a cell. `comm->vectors` has the address of that range of each local
 * rank's input, by place. `to` is the start of the cell's partial results. */
void tensor_condense(tensor_call *call, tensor_partials partials, tensor_range cell,
                     tensor_range range, char *to);
/* Finishes a range within a cell. `comm->vectors` has the start of the cell's partial results from
 * each host. `to` is the address for that range. */
void tensor_finish(tensor_call *call, tensor_partials partials, tensor_range cell,
                   tensor_range range, char *to);

#endif
