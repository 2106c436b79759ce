/* Allocating and releasing a communicator. Neither involves another rank. */
#ifndef TENSOR_COMM_SETUP_MEMORY_H
#define TENSOR_COMM_SETUP_MEMORY_H

#include "comm/communicator.h"

/* Sets `*made` only on success. The communicator's context is allocated but not yet open. */
tensor_status tensor_comm_allocate(tensor_comm **made, int own_rank, int size,
                                   const tensor_comm_options *options);
/* Frees what MPI cannot be using, and the rest too unless the communicator has failed. */
void tensor_comm_release(tensor_comm *comm);

#endif
