/* The wires, and the choice among them. comm/channel.h has the table that each fills in.
 *
 * All but the direct wire merge the votes of the ranks that they join, and are safe even if those
 * describe different steps. */
#ifndef TENSOR_COMM_WIRE_H
#define TENSOR_COMM_WIRE_H

#include "comm/communicator.h"
#include "relay.h"

extern const tensor_wire tensor_wire_shm, tensor_wire_leaders, tensor_wire_relay,
    tensor_wire_direct;

/* The wire of every opening vote, whatever the call. Pieces that take it too may travel with it. */
static inline const tensor_wire *tensor_wire_for_votes(const tensor_comm *comm)
{
    if (tensor_on_one_host(comm))
        return &tensor_wire_shm;
    return tensor_is_clustered(comm) ? &tensor_wire_leaders : &tensor_wire_relay;
}

/* Whether a step can go through the leaders, if none has more than so many pieces at a time. */
static inline bool tensor_leaders_can_carry(const tensor_comm *comm, int64_t pieces, int64_t bytes)
{
    return tensor_is_clustered(comm) && tensor_packet_size(bytes) <= TENSOR_SLOT_BYTES / pieces;
}

/* That number of pieces, if every rank has a different one for every other. */
static inline int64_t tensor_pieces_of_alltoall(const tensor_comm *comm)
{
    /* Those of one host's ranks, or those in a message, which may be for half of the hosts. */
    const int64_t most = comm->topology.most;
    return most * tensor_max(comm->size - 1, comm->topology.hosts / 2 * most);
}

/* For pieces of up to `bytes`, of which a leader would have `pieces`. */
static inline const tensor_wire *tensor_wire_for_pieces(const tensor_comm *comm, int64_t pieces,
                                                        int64_t bytes)
{
    const tensor_algorithm asked = comm->options.algorithm;
    if (tensor_on_one_host(comm))
        return &tensor_wire_shm;
    if (asked == TENSOR_ALGORITHM_BANDWIDTH)
        return &tensor_wire_direct;
    if (tensor_leaders_can_carry(comm, pieces, bytes))
        return &tensor_wire_leaders;
    return asked == TENSOR_ALGORITHM_LATENCY || bytes <= comm->relay->max_piece
               ? &tensor_wire_relay
               : &tensor_wire_direct;
}

/* A `poll` for any wire that has posted MPI requests on the channel. */
tensor_status tensor_channel_test(tensor_channel *channel, bool *done);

#endif
