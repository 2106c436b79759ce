/* The wires, and the choice among them. comm/channel.h has the table that each fills in. */
#ifndef TENSOR_COMM_WIRE_H
#define TENSOR_COMM_WIRE_H

#include "comm/communicator.h"
#include "relay.h"

extern const tensor_wire tensor_wire_shm, tensor_wire_relay, tensor_wire_direct;

static inline const tensor_wire *tensor_wire_for_votes(const tensor_comm *comm)
{
    return comm->segment ? &tensor_wire_shm : &tensor_wire_relay;
}

/* For pieces of up to `bytes`. The opening vote may travel with them, and all ranks must vote on
 * one wire. So the only wire with `carries_vote` that this may give is tensor_wire_for_votes(). */
static inline const tensor_wire *tensor_wire_for_pieces(const tensor_comm *comm, int64_t bytes)
{
    if (comm->segment)
        return &tensor_wire_shm;
    const bool relay = comm->options.algorithm == TENSOR_ALGORITHM_AUTO
                           ? bytes <= comm->relay->max_piece
                           : comm->options.algorithm == TENSOR_ALGORITHM_LATENCY;
    return relay ? &tensor_wire_relay : &tensor_wire_direct;
}

/* A `poll` for any wire that has posted MPI requests on the channel. */
tensor_status tensor_channel_test(tensor_channel *channel, bool *done);

#endif
