/* Offloaded: a port's own collectives, at whatever cost the port has.
 *
 * The ranks have agreed, and know all shapes, before the port sees a request. A chunk is a tensor.
 * One that is strided or misaligned passes through a whole dense copy on the device. */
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
        (part->in_place || part->same_handle) && !in->packed.storage && !out->packed.storage;
    if (signature->op == TENSOR_PORT_BROADCAST) {
        in = out = tensor_operand_exists(in) ? in : out;
        request->in_place = 1;
    }
    request->dtype = part->dtype;
    request->input = tensor_operand_buffer(in);
    request->output = tensor_operand_buffer(out);
    request->input_count = tensor_elements(part->dtype, in->bytes);
    request->output_count = tensor_elements(part->dtype, out->bytes);
    if (call->op->scatters && tensor_operand_exists(in))
        request->input_counts = counts_of(call, &call->in_blocks, 0);
    if (call->op->gathers && tensor_operand_exists(out))
        request->output_counts = counts_of(call, &call->out_blocks, 1);
}

/* Packs the inputs, and asks the port about every request. */
static tensor_status prepare(tensor_call *call)
{
    tensor_status status = TENSOR_OK;
    call->chunks += call->signature.op == TENSOR_PORT_BARRIER;
    for (tensor_part *part = call->parts; part < call->parts + call->part_count && !status;
         part++) {
        status = tensor_operand_reserve(&part->in, false);
        if (!status)
            status = tensor_operand_reserve(&part->out, false);
        if (!status)
            status = tensor_operand_pack(&part->in);
    }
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
