/* Subtrees: a small reduction on several hosts. Each leader condenses its host's inputs, and sends
 * the partial results to every rank that wants the reduction, which finishes it.
 *
 * Cost: one step through the leaders, which carries the vote too. A host receives n bytes for each
 * subtree on the other hosts. */
#include "algorithms.h"
#include "comm/coll/partials.h"
#include "comm/wire/wire.h"

static bool suits(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    if (!tensor_is_clustered(comm) || !call->op->reduces || tensor_op_is_scan(call->op) ||
        comm->options.algorithm == TENSOR_ALGORITHM_BANDWIDTH || !call->total ||
        call->total > tensor_min(comm->options.chunk_bytes, TENSOR_SLOT_BYTES))
        return false;
    const tensor_partials partials = tensor_partials_of(call);
    const int hosts = comm->topology.hosts;
    const int64_t bytes = tensor_partial_stride(partials, call->total) * partials.forest->most;
    const int64_t width = partials.forest->most * partials.ratio;
    if (width > comm->topology.most || !tensor_leaders_can_carry(comm, hosts, bytes))
        return false;
    const int64_t in_grid = (bytes + call->total) * (hosts - 1) / hosts;
    const int64_t excess = bytes * (hosts - 1) - (call->op->scatters ? 0 : in_grid);
    /* These calls have another way of one or two steps, so they gain less. */
    const bool has_rival = call->op->scatters || width == comm->topology.most;
    return comm->options.algorithm == TENSOR_ALGORITHM_LATENCY ||
           excess < TENSOR_SUBTREES_BYTES / (has_rival ? 4 : 1);
}

static tensor_status prepare(tensor_call *call)
{
    call->wire = &tensor_wire_leaders;
    call->chunks = 1;
    return tensor_partials_reserve(call, tensor_partials_of(call), call->total);
}

/* The communicator's buffers hold the input or the result, and then a leader's partial results. */
static char *own_partials(const tensor_comm *comm)
{
    return comm->buffers + TENSOR_SLOT_BYTES;
}

static void expect_partials(const tensor_call *call, tensor_channel *channel)
{
    const tensor_topology *topology = &channel->comm->topology;
    const tensor_partials partials = tensor_partials_of(call);
    const int64_t stride = tensor_partial_stride(partials, call->total);
    for (int host = 0; host < topology->hosts && tensor_gets(call, channel->comm->rank); host++)
        channel->in[tensor_rank_at(topology, host, 0)].range.bytes =
            partials.forest->counts[host] * stride;
}

static void condense(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const tensor_topology *topology = &comm->topology;
    const tensor_partials partials = tensor_partials_of(call);
    const tensor_range all = {0, call->total};
    channel->in[comm->rank].data = channel->out[comm->rank].data;
    for (int place = 0; place < topology->local_count; place++)
        comm->vectors[place] = channel->in[topology->locals[place]].data;
    tensor_condense(call, partials, all, all, own_partials(comm));

    const int64_t bytes =
        partials.forest->counts[topology->host] * tensor_partial_stride(partials, call->total);
    tensor_step_begin(channel, call->wire, true, call->piece_bytes);
    for (int peer = 0; peer < comm->size; peer++)
        if (tensor_gets(call, peer))
            channel->out[peer] = (tensor_piece){own_partials(comm), {0, bytes}};
    expect_partials(call, channel);
}

static void begin(tensor_call *call, tensor_channel *channel)
{
    const tensor_topology *topology = &channel->comm->topology;
    const tensor_range all = {0, call->total};
    char *input = tensor_input_address(call, all);
    tensor_step_begin(channel, call->wire, true, call->piece_bytes);
    channel->out[topology->locals[0]] =
        (tensor_piece){input ? input : tensor_input_load(call, all, channel->comm->buffers), all};
    if (topology->place) {
        expect_partials(call, channel);
        return;
    }
    for (int place = 1; place < topology->local_count; place++)
        channel->in[topology->locals[place]].range = all;
    channel->condense = condense;
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    if (!tensor_gets(call, comm->rank))
        return false;
    channel->in[comm->rank].data = own_partials(comm);
    for (int host = 0; host < comm->topology.hosts; host++)
        comm->vectors[host] = channel->in[tensor_rank_at(&comm->topology, host, 0)].data;

    const tensor_range all = {0, call->total};
    const tensor_range wanted =
        call->op->scatters ? tensor_block(&call->in_blocks, comm->rank) : all;
    const tensor_range output = {0, wanted.bytes};
    char *home = tensor_output_address(call, output);
    tensor_finish(call, tensor_partials_of(call), all, wanted, home ? home : comm->buffers);
    if (!home)
        tensor_output_store(call, output, comm->buffers);
    return false;
}

const tensor_coll_algorithm tensor_subtrees = {
    .suits = suits,
    .begin = begin,
    .next = next,
    .prepare = prepare,
    .condenses = true,
};
