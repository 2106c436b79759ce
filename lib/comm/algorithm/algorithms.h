/* The algorithms. comm/coll/algorithm.h has the table that each fills in. */
#ifndef TENSOR_COMM_ALGORITHM_ALGORITHMS_H
#define TENSOR_COMM_ALGORITHM_ALGORITHMS_H

#include "comm/coll/algorithm.h"

extern const tensor_coll_algorithm tensor_pairwise, tensor_subtrees, tensor_grid_algorithm,
    tensor_owners, tensor_native, tensor_offload;

/* Sets the communicator's `algorithms` and `native`, from its options and its port. */
void tensor_algorithms_install(tensor_comm *comm);

#endif
