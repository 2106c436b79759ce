/* Pairwise: every rank sends each rank what that rank needs of its input, and the receiver stores
 * or reduces it.
 *
 * Cost: one step for each chunk. A rank receives O(n) bytes for a move or an even reduce_scatter,
 * and O(nP) for any other reduction. So those reductions come here only when they are small or have
 * two ranks. */
#include "algorithms.h"

static tensor_range given(const tensor_call *call, int peer)
{
    return call->op->scatters
               ? tensor_block(&call->in_blocks, peer)
               : (tensor_range){0, call->op->gathers ? call->only.in.bytes : call->total};
}

static tensor_range expected(const tensor_call *call, int peer)
{
    return call->op->gathers
               ? tensor_block(&call->out_blocks, peer)
               : (tensor_range){0, call->op->scatters ? call->only.out.bytes : call->total};
}

static void begin(tensor_call *call, tensor_channel *channel)
{
    const tensor_op *op = call->op;
    const int rank = channel->comm->rank;
    const bool moves_in_place = !op->reduces && call->only.in_place;
    /* An alltoall in place receives each piece over the one that it is sending. */
    const bool final = !op->reduces && !(moves_in_place && op->scatters);
    tensor_step_begin(channel, call->wire, !op->scatters, call->piece_bytes);
    channel->one_way = op->flow != TENSOR_FLOW_ALL;
    for (int peer = 0; peer < channel->comm->size; peer++) {
        if (peer == rank && moves_in_place)
            continue;
        if (tensor_flows(call, rank, peer))
            tensor_step_give(call, channel, peer,
                             tensor_cut(given(call, peer), channel->chunk, call->piece_bytes));
        if (tensor_flows(call, peer, rank))
            tensor_step_expect(call, channel, peer,
                               tensor_cut(expected(call, peer), channel->chunk, call->piece_bytes),
                               final);
    }
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    tensor_step_collect(call, channel);
    if (!call->op->reduces) {
        tensor_step_store(call, channel);
    } else if (channel->in[0].range.bytes) {
        const int count = tensor_op_is_scan(call->op)
                              ? comm->rank + tensor_flows(call, comm->rank, comm->rank)
                              : comm->size;
        tensor_combine(call, channel, count, 0, channel->in[0].range, NULL);
    }
    return false;
}

const tensor_coll_algorithm tensor_pairwise = {.begin = begin, .next = next};
