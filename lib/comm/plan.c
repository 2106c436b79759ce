/* The choice of algorithm, wire and piece size. It rests only on what all ranks agree on, so they
 * all choose alike, whatever their strides and devices. */
#include "call.h"

static bool use_owners(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_op *op = call->op;
    const tensor_algorithm asked = comm->options.algorithm;
    /* Other moves give each byte to one rank only, and cannot do with fewer. */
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
        return !comm->segment && op->reduces && op->flow == TENSOR_FLOW_ALL &&
               call->largest > TENSOR_PAIR_WHOLE_BYTES;
    if (op->reduces)
        return call->largest > TENSOR_WHOLE_BYTES / comm->size;
    /* In the window, one copy serves every reader. */
    return !comm->segment && call->largest > comm->relay.max_piece;
}

static const tensor_wire *choose_wire(const tensor_comm *comm, int64_t bytes)
{
    if (comm->segment)
        return &tensor_wire_shm;
    const bool relay = comm->options.algorithm == TENSOR_ALGORITHM_AUTO
                           ? bytes <= comm->relay.max_piece
                           : comm->options.algorithm == TENSOR_ALGORITHM_LATENCY;
    return relay ? &tensor_wire_relay : &tensor_wire_direct;
}

static int64_t longest_piece(const tensor_call *call, bool owners)
{
    const tensor_comm *comm = tensor_call_comm(call);
    int64_t bytes = comm->max_piece;
    /* Where ranks both write and read, half a slot keeps a step within a core's own cache. */
    const int shares =
        owners || call->op->scatters ? comm->size : 1 + (call->op->flow == TENSOR_FLOW_ALL);
    if (call->wire->max_piece)
        bytes = tensor_min(bytes, call->wire->max_piece(comm, shares));
    if (owners && tensor_op_is_scan(call->op))
        bytes = tensor_min(bytes, TENSOR_SCAN_BYTES);
    return bytes & -TENSOR_LINE_BYTES;
}

static void choose_steps(tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const bool owners = use_owners(call);
    int64_t bytes = owners ? tensor_ceil_div(call->total, comm->size) : call->largest;
    call->algorithm = owners ? &tensor_owners : &tensor_pairwise;
    call->wire = choose_wire(comm, bytes);
    call->chunks = 1;
    const int64_t longest = longest_piece(call, owners);
    if (bytes > longest) {
        call->chunks = tensor_ceil_div(bytes, longest);
        bytes = tensor_ceil_div(bytes, call->chunks);
    }
    call->piece_bytes = tensor_piece_bytes_for(bytes);
}

static tensor_status reserve(tensor_call *call)
{
    tensor_comm *comm = tensor_call_comm(call);
    tensor_status status = TENSOR_OK;
    for (int i = 0; i < call->part_count && call->op->reduces && !status; i++)
        status = tensor_choose_reducer(call, &call->parts[i]);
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

/* A second track pays where something can go on while a chunk travels. Without a device, the window
 * keeps both cores busy as it is, and two ranks' messages would only queue on one connection. */
int tensor_plan_channels(const tensor_call *call, bool staging)
{
    const tensor_wire *wire = call->wire;
    const bool overlaps = wire && ((staging && wire->overlaps_staging) ||
                                   (tensor_call_comm(call)->size > 2 && wire->overlaps_peers));
    return overlaps ? TENSOR_CHANNELS : 1;
}

int64_t tensor_plan_fast_path(const tensor_comm *comm)
{
    const tensor_comm_options *options = &comm->options;
    const bool usual = comm->segment && !comm->offloaded && options->agree && !options->native &&
                       options->algorithm == TENSOR_ALGORITHM_AUTO;
    return usual ? tensor_min(TENSOR_WHOLE_BYTES / comm->size, comm->max_piece) : 0;
}

tensor_status tensor_plan(tensor_call *call, bool native)
{
    call->wire = NULL;
    call->chunks = call->part_count;
    if (call->signature.op == TENSOR_OP_SPLIT)
        return TENSOR_OK;
    if (tensor_call_comm(call)->offloaded) {
        call->algorithm = &tensor_offload;
        call->chunks += call->signature.op == TENSOR_PORT_BARRIER;
        return tensor_offload_prepare(call);
    }
    if (!call->part_count)
        return TENSOR_OK;
    if (native) {
        call->algorithm = &tensor_native;
        return TENSOR_OK;
    }
    choose_steps(call);
    return reserve(call);
}
