/* Owners: a reduce-scatter and then an allgather. Each chunk is cut into one piece for every rank,
 * its owner. In the first step, the owner collects its piece from all ranks that have some of it,
 * and reduces or assembles it. In the second, it sends the result to all that want it.
 *
 * Cost: two steps for each chunk. Every rank sends and receives at most 2n bytes, and reduces n,
 * whatever P is and however unevenly the rows are divided. */
#include "algorithms.h"
#include "comm/wire/wire.h"

#include <string.h>

static const tensor_range NOTHING = {0, 0};

static bool suits(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_op *op = call->op;
    const tensor_algorithm asked = comm->options.algorithm;
    /* Other moves send each byte to one rank only, so owners would save nothing. */
    const bool replicates = !op->scatters && op->flow != TENSOR_FLOW_TO_ROOT;
    if (asked == TENSOR_ALGORITHM_LATENCY || !(op->reduces || replicates))
        return false;
    /* Blocks of about one size spread the work as well as owners would. */
    if ((op->scatters || op->gathers) && call->largest / 2 <= call->total / comm->size)
        return false;
    if (asked == TENSOR_ALGORITHM_BANDWIDTH)
        return true;
    /* Two ranks send as much either way, but owners receive half of it straight into the output. */
    if (comm->size <= 2)
        return !tensor_on_one_host(comm) && op->reduces && op->flow == TENSOR_FLOW_ALL &&
               call->largest > TENSOR_PAIR_WHOLE_BYTES;
    if (op->reduces)
        return call->largest > TENSOR_WHOLE_BYTES / comm->size;
    /* On the other wires, one copy serves many readers. */
    return tensor_plan_wire(call, false) == &tensor_wire_direct;
}

static tensor_range piece_of(const tensor_call *call, const tensor_channel *channel, int owner)
{
    return tensor_cut((tensor_range){0, call->total}, channel->chunk * channel->comm->size + owner,
                      call->piece_bytes);
}

/* The part of the whole that a rank's input covers, and that its output covers. */
static tensor_range has(const tensor_call *call, int rank)
{
    if (!tensor_gives(call, rank))
        return NOTHING;
    return call->op->gathers ? tensor_block(&call->out_blocks, rank)
                             : (tensor_range){0, call->total};
}

static tensor_range wants(const tensor_call *call, int rank)
{
    if (!tensor_gets(call, rank))
        return NOTHING;
    return call->op->scatters ? tensor_block(&call->in_blocks, rank)
                              : (tensor_range){0, call->total};
}

/* The overlap of a piece with a tensor, counted from the tensor's own start. */
static tensor_range within(tensor_range tensor, tensor_range piece)
{
    piece = tensor_intersect(tensor, piece);
    return (tensor_range){piece.start - tensor.start, piece.bytes};
}

static void begin(tensor_call *call, tensor_channel *channel)
{
    const int rank = channel->comm->rank;
    const tensor_range input = has(call, rank), own = piece_of(call, channel, rank);
    tensor_step_begin(channel, call->wire, false, call->piece_bytes);
    for (int peer = 0; peer < channel->comm->size; peer++) {
        tensor_step_give(call, channel, peer, within(input, piece_of(call, channel, peer)));
        tensor_step_expect(call, channel, peer, tensor_intersect(has(call, peer), own), false);
    }
}

static void assemble(const tensor_call *call, const tensor_channel *channel, tensor_range own,
                     char *to)
{
    for (int peer = 0; peer < channel->comm->size; peer++) {
        const tensor_range range = tensor_intersect(has(call, peer), own);
        if (range.bytes)
            memcpy(to + (range.start - own.start), channel->in[peer].data, (size_t)range.bytes);
    }
}

/* A result that the owner wants too is best made in its output, if MPI can send it from there. */
static char *place_for(const tensor_call *call, const tensor_channel *channel, int peer,
                       tensor_range range)
{
    const bool stays = call->op->reduces && channel->multicast && channel->wire->zero_copy;
    char *home = stays ? tensor_output_address(call, range) : NULL;
    return home ? home : tensor_step_send_buffer(call, channel, peer);
}

static void hand_out(tensor_call *call, tensor_channel *channel, tensor_range own)
{
    const int ranks = channel->comm->size;
    char *result = NULL;
    for (int peer = 0; peer < ranks; peer++) {
        const tensor_range range = tensor_intersect(wants(call, peer), own);
        if (!range.bytes)
            continue;
        if (!result || !channel->multicast) {
            result = place_for(call, channel, peer, range);
            if (call->op->reduces)
                tensor_combine(call, channel, ranks, range.start - own.start, range, result);
            else
                assemble(call, channel, own, result);
        }
        channel->out[peer] = (tensor_piece){result, range};
    }
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    tensor_step_collect(call, channel);
    if (channel->phase++) {
        tensor_step_store(call, channel);
        return false;
    }
    const int rank = channel->comm->rank;
    const tensor_range output = wants(call, rank), own = piece_of(call, channel, rank);
    const bool scans = tensor_op_is_scan(call->op);
    tensor_step_begin(channel, call->wire, !scans && !call->op->scatters, call->piece_bytes);
    if (scans && own.bytes)
        tensor_combine_prefixes(call, channel, own);
    else
        hand_out(call, channel, own);
    for (int peer = 0; peer < channel->comm->size; peer++)
        tensor_step_expect(call, channel, peer, within(output, piece_of(call, channel, peer)),
                           true);
    return true;
}

const tensor_coll_algorithm tensor_owners = {
    .suits = suits,
    .begin = begin,
    .next = next,
    .partitions = true,
};
