/* Offloaded: a port's own collectives, at whatever cost the port has.
 *
 * The ranks have agreed, and know all shapes, before the port sees a request. A chunk is a tensor.
 * One that is strided or misaligned passes through a whole dense copy on the device. The two
 * tensors of a call in place share that copy, so that ranks whose strides differ still make the
 * same request, as a port on MPI needs. */
#include "algorithms.h"

static const int64_t *counts_of(const tensor_call *call, const tensor_blocks *blocks, int side)
{
    const tensor_comm *comm = tensor_call_comm(call);
    for (int rank = 0; rank < comm->size; rank++)
        comm->counts[side][rank] =
            tensor_elements(call->only.dtype, tensor_block(blocks, rank).bytes);
    return comm->counts[side];
}

static void describe(tensor_call *call, int64_t index)
{
    const tensor_signature *signature = &call->signature;
    tensor_port_collective *request = &call->offloaded.request;
    *request = (tensor_port_collective){
        .size = sizeof *request,
        .op = signature->op == TENSOR_OP_FUSED ? TENSOR_PORT_ALLREDUCE : signature->op,
        .reduction = signature->reduction,
        .root = signature->root,
        .prescale = signature->prescale,
        .postscale = signature->postscale,
        .destination = -1,
        .source = -1};
    if (!call->part_count)
        return;

    const tensor_part *part = &call->parts[index];
    const tensor_operand *in = &part->in, *out = &part->out;
    request->in_place =
        (part->in_place || part->same_handle) && in->packed.storage == out->packed.storage;
    if (signature->op == TENSOR_PORT_BROADCAST) {
        in = out = tensor_operand_exists(in) ? in : out;
        request->in_place = 1;
    }
    const tensor_device *device = tensor_call_comm(call)->options.device;
    request->dtype = call->op->reduces ? part->dtype : tensor_device_moves_as(device, part->dtype);
    request->input = tensor_operand_buffer(in);
    request->output = tensor_operand_buffer(out);
    request->input_count = tensor_elements(part->dtype, in->bytes);
    request->output_count = tensor_elements(part->dtype, out->bytes);
    if (call->op->scatters && tensor_operand_exists(in))
        request->input_counts = counts_of(call, &call->in_blocks, 0);
    if (call->op->gathers && tensor_operand_exists(out))
        request->output_counts = counts_of(call, &call->out_blocks, 1);
}

/* Gives the smaller tensor of a call in place its rows of the larger one's copy, if they are
 * aligned. */
static void share_copy(const tensor_call *call, const tensor_operand *whole, tensor_operand *own)
{
    tensor_t rows = whole->packed;
    if (call->op->scatters != call->op->gathers) {
        const tensor_blocks *blocks = call->op->scatters ? &call->in_blocks : &call->out_blocks;
        const int rank = tensor_call_comm(call)->rank;
        rows = tensor_narrow(&rows, 0, tensor_first_row(blocks, rank), tensor_rows(blocks, rank));
    }
    if (tensor_is_aligned(&rows)) {
        own->packed = rows;
        tensor_storage_retain(rows.storage);
    }
}

static tensor_status pack(tensor_call *call, int64_t index)
{
    tensor_part *part = &call->parts[index];
    tensor_operand *whole = call->op->scatters ? &part->in : &part->out;
    tensor_operand *own = call->op->scatters ? &part->out : &part->in;
    describe(call, index);
    tensor_status status = tensor_operand_reserve(whole, false);
    /* A port that refuses to work in place gets two copies. */
    if (part->in_place && whole->packed.storage &&
        !tensor_offload_check(tensor_call_comm(call), &call->offloaded.request))
        share_copy(call, whole, own);
    if (!status && !own->packed.storage)
        status = tensor_operand_reserve(own, false);
    return status ? status : tensor_operand_pack(&part->in);
}

/* Packs the inputs, and asks the port about every request. */
static tensor_status prepare(tensor_call *call)
{
    tensor_status status = TENSOR_OK;
    call->chunks += call->signature.op == TENSOR_PORT_BARRIER;
    for (int64_t index = 0; index < call->part_count && !status; index++)
        status = pack(call, index);
    for (int64_t index = 0; index < call->chunks && !status; index++) {
        describe(call, index);
        status = tensor_offload_check(tensor_call_comm(call), &call->offloaded.request);
    }
    return status;
}

static tensor_status start(tensor_channel *channel)
{
    return tensor_offload_start(channel->comm, &channel->call->offloaded);
}

static tensor_status poll(tensor_channel *channel, bool *done)
{
    const tensor_status status = tensor_offload_poll(channel->comm, &channel->call->offloaded);
    *done = !status && !channel->call->offloaded.running;
    return status;
}

static const tensor_wire wire = {.start = start, .poll = poll};

static void begin(tensor_call *call, tensor_channel *channel)
{
    describe(call, channel->chunk);
    channel->wire = &wire;
}

static bool next(tensor_call *call, tensor_channel *channel)
{
    if (call->part_count)
        tensor_call_note(call, tensor_operand_unpack(&call->parts[channel->chunk].out));
    return false;
}

const tensor_coll_algorithm tensor_offload = {.begin = begin, .next = next, .prepare = prepare};
