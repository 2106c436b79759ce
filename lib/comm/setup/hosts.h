/* Finding which ranks of a new communicator share a host. */
#ifndef TENSOR_COMM_SETUP_HOSTS_H
#define TENSOR_COMM_SETUP_HOSTS_H

#include "handshake.h"

/* Collective. Sets the communicator's topology, and maps its host's segment. */
tensor_status tensor_find_hosts(tensor_comm *comm, tensor_handshake *handshake, MPI_Comm mpi);

#endif
