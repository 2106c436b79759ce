/* The choice of algorithm, wire and piece size. It depends only on what all ranks agree on, so they
 * all choose alike, whatever their strides and devices. */
#include "algorithm.h"
#include "comm/wire/wire.h"

static int64_t longest_piece(const tensor_call *call, bool partitions)
{
    const tensor_comm *comm = tensor_call_comm(call);
    int64_t bytes = comm->max_piece;
    /* Where ranks both write and read, half a slot keeps a step within a core's own cache. */
    const int shares =
        partitions || call->op->scatters ? comm->size : 1 + (call->op->flow == TENSOR_FLOW_ALL);
    if (call->wire->max_piece)
        bytes = tensor_min(bytes, call->wire->max_piece(comm, shares));
    if (partitions && tensor_op_is_scan(call->op)) {
        const int64_t room = comm->partial_bytes / tensor_partial_ratio(call, &call->only);
        bytes = tensor_min(bytes, tensor_min(room, TENSOR_SCAN_BYTES));
    }
    return bytes & (bytes > TENSOR_LINE_BYTES ? -TENSOR_LINE_BYTES : -8);
}

static int64_t whole_piece(const tensor_call *call, bool partitions)
{
    return partitions ? tensor_ceil_div(call->total, tensor_call_comm(call)->size) : call->largest;
}

const tensor_wire *tensor_plan_wire(const tensor_call *call, bool partitions)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_op *op = call->op;
    int64_t pieces = comm->size;
    if (partitions || (op->scatters && op->flow == TENSOR_FLOW_ALL))
        pieces = tensor_pieces_of_alltoall(comm);
    else if (op->flow == TENSOR_FLOW_ROOT_TO_OTHERS)
        /* There is only one, but the root's host sends it in every round. */
        pieces = 32 - __builtin_clz(2 * (unsigned)comm->topology.hosts - 1);
    return tensor_wire_for_pieces(comm, pieces,
                                  tensor_piece_bytes_for(whole_piece(call, partitions)));
}

static void choose_steps(tensor_call *call)
{
    const bool partitions = call->algorithm->partitions;
    int64_t bytes = whole_piece(call, partitions);
    call->wire = tensor_plan_wire(call, partitions);
    call->chunks = 1;
    const int64_t longest = longest_piece(call, partitions);
    if (bytes > longest) {
        call->chunks = tensor_ceil_div(bytes, longest);
        bytes = tensor_ceil_div(bytes, call->chunks);
    }
    call->piece_bytes = tensor_piece_bytes_for(bytes);
}

static tensor_status reserve(tensor_call *call)
{
    tensor_comm *comm = tensor_call_comm(call);
    tensor_status status = tensor_choose_reducers(call);
    call->buffers = comm->buffers;
    if (status || !call->staged || !call->piece_bytes)
        return status;
    status = tensor_stage_reserve(&comm->stage, call->staged,
                                  2 * TENSOR_CHANNELS * call->piece_bytes * comm->size,
                                  tensor_work_bytes(call));
    if (!status)
        call->buffers = comm->stage.host->memory;
    return status;
}

/* A second channel pays only if other work can go on while a chunk travels. */
int tensor_plan_channels(const tensor_call *call, bool staging)
{
    const tensor_wire *wire = call->wire;
    const bool overlaps = wire && ((staging && wire->overlaps_staging) ||
                                   (tensor_call_comm(call)->size > 2 && wire->overlaps_peers));
    return overlaps ? TENSOR_CHANNELS : 1;
}

const tensor_wire *tensor_plan_shapes_wire(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const bool is_alltoall = call->op->scatters && call->op->gathers;
    const bool fits = is_alltoall
                          ? tensor_leaders_can_carry(comm, tensor_pieces_of_alltoall(comm), 8)
                          : tensor_leaders_can_carry(comm, comm->size, TENSOR_CONTROL_BYTES);
    return fits || tensor_on_one_host(comm) ? tensor_wire_for_votes(comm) : &tensor_wire_relay;
}

int64_t tensor_plan_fast_path(const tensor_comm *comm)
{
    const tensor_comm_options *options = &comm->options;
    const bool usual = tensor_on_one_host(comm) && !comm->offloaded && options->agree &&
                       !options->native && options->algorithm == TENSOR_ALGORITHM_AUTO;
    return usual ? tensor_min(TENSOR_WHOLE_BYTES / comm->size, comm->max_piece) : 0;
}

tensor_status tensor_plan(tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    call->wire = NULL;
    call->chunks = call->part_count;
    /* With no tensors the vote is the whole call, unless a port runs the barrier. */
    if (call->signature.op == TENSOR_OP_SPLIT || (!call->part_count && !comm->offloaded))
        return TENSOR_OK;

    const tensor_coll_algorithm *const *choice = comm->algorithms;
    while ((*choice)->suits && !(*choice)->suits(call))
        choice++;
    call->algorithm = *choice;
    if (call->algorithm->prepare)
        return call->algorithm->prepare(call);
    choose_steps(call);
    return reserve(call);
}

void tensor_plan_native(tensor_call *call)
{
    call->algorithm = call->native;
    call->wire = NULL;
    call->chunks = call->part_count;
}
