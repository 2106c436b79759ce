/* The checks that a rank can make alone, and the signature that it brings to the vote. */
#include "call.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The parts of a fused call start at multiples of this, which suits every type. */
enum { PART_ALIGNMENT = 8 };

static tensor_status check_exact(const tensor_call *call, tensor_dtype dtype)
{
    const tensor_signature *signature = &call->signature;
    if (!tensor_dtype_is_float(dtype))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "type %s is not a float type",
                           tensor_dtype_name(dtype));
    if (!tensor_reduction_applies(call->op, signature->reduction, dtype))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "reduction %s is neither sum nor avg",
                           tensor_reduction_name(signature->reduction));
    if (signature->prescale != 1 || signature->postscale != 1)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "a scale does not apply to an exact reduction");
    return TENSOR_OK;
}

static tensor_status check_arithmetic(const tensor_call *call, tensor_dtype dtype)
{
    const tensor_reduction reduction = call->signature.reduction;
    const bool reduces = call->op->reduces, is_float = tensor_dtype_is_float(dtype);
    if (reduces && !tensor_reduction_applies(call->op, reduction, dtype))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "reduction %s does not apply to type %s",
                           tensor_reduction_name(reduction), tensor_dtype_name(dtype));
    if ((call->signature.prescale != 1 || call->signature.postscale != 1) &&
        !(reduces && is_float && (reduction == TENSOR_SUM || reduction == TENSOR_AVG)))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "a scale applies only to the sum or average of floats");
    return TENSOR_OK;
}

/* Tensors on plain devices mix freely. Otherwise they share one device. */
static tensor_status check_device(tensor_call *call, const tensor_t *tensor, bool first)
{
    const tensor_comm *comm = tensor_call_comm(call);
    tensor_device *device = tensor->storage->device;
    if (device == comm->host && !comm->offloaded && !call->staged)
        return TENSOR_OK;
    const tensor_status status = tensor_comm_check_device(comm, tensor);
    if (status)
        return status;
    call->fallible |= device->table != comm->host->table;
    tensor_device *staged = tensor_device_is_plain(device) ? NULL : device;
    if (!first && staged != call->staged)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensors are on different devices");
    call->staged = staged;
    return TENSOR_OK;
}

static tensor_status add_part(tensor_call *call, tensor_t *output, const tensor_t *input)
{
    const int rank = tensor_call_comm(call)->rank;
    const bool gives = tensor_gives(call, rank), gets = tensor_gets(call, rank);
    if ((gives && !input) || (gets && !output))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the %s is null",
                           gives && !input ? "input" : "output");

    const bool first = call->part_count == 0;
    tensor_part *part = &call->parts[call->part_count++];
    const bool cuda_aware = tensor_call_comm(call)->cuda_aware;
    tensor_operand_begin(&part->in, gives ? input : NULL, cuda_aware);
    tensor_operand_begin(&part->out, gets ? output : NULL, cuda_aware);
    part->out.target = output;
    part->dtype = gives ? input->dtype : output->dtype;
    part->extent = (tensor_range){0, INT64_MAX};
    part->in_place = false;
    part->same_handle = gives && gets && input == output;

    if (gets && output->dtype != part->dtype)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the output has type %s, the input has %s",
                           tensor_dtype_name(output->dtype), tensor_dtype_name(part->dtype));
    tensor_status status =
        call->op->is_exact ? check_exact(call, part->dtype) : check_arithmetic(call, part->dtype);
    if (!status && gives)
        status = check_device(call, input, first);
    if (!status && gets)
        status = check_device(call, output, first && !gives);
    return status;
}

static tensor_status add_fused_part(tensor_call *call, tensor_t *output, const tensor_t *input)
{
    const tensor_status status = add_part(call, output, input);
    if (status)
        return status;
    tensor_part *part = &call->parts[call->part_count - 1];
    part->extent = (tensor_range){tensor_round_up(call->total, PART_ALIGNMENT), part->in.bytes};
    if (part->in.bytes > INT64_MAX / 2 - part->extent.start)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the group's byte size overflows");
    call->total = part->extent.start + part->extent.bytes;
    call->signature.types = tensor_mix(call->signature.types + 1, part->dtype);
    call->signature.shapes = tensor_hash(call->signature.shapes, input->ndim, input->shape);
    return TENSOR_OK;
}

static tensor_status check_fused(tensor_call *call, const tensor_arguments *arguments)
{
    const int count = call->signature.count = arguments->count;
    if (count < 0)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "count %d is negative", count);
    if (count == 0)
        return TENSOR_OK;
    if (!arguments->outputs)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the list of outputs is null");
    call->allocated = malloc((size_t)count * (sizeof *call->parts + 2 * sizeof(tensor_footprint)));
    if (!call->allocated)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a group of %d tensors", count);
    call->parts = call->allocated;
    for (int i = 0; i < count; i++) {
        const tensor_status status =
            add_fused_part(call, arguments->outputs[i], arguments->inputs[i]);
        if (status)
            return tensor_fail(status, "tensor %d: %s", i, tensor_last_error());
    }
    return TENSOR_OK;
}

static tensor_status check_splits(tensor_call *call, const int64_t *splits)
{
    const int ranks = tensor_call_comm(call)->size;
    int64_t rows = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (splits[rank] < 0 || __builtin_add_overflow(rows, splits[rank], &rows))
            return tensor_fail(TENSOR_ERR_ARGUMENT, "splits[%d] is %" PRId64 ", out of range", rank,
                               splits[rank]);
    const tensor_operand *input = &call->only.in;
    if (tensor_operand_exists(input) && rows != input->view.shape[0])
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the splits add up to %" PRId64 " rows, the input has %" PRId64, rows,
                           input->view.shape[0]);

    /* A list that spells out the default is the default. */
    bool usual = tensor_operand_exists(input);
    for (int rank = 0; rank < ranks && usual; rank++)
        usual = splits[rank] == rows / ranks + (rank < rows % ranks);
    if (usual)
        return TENSOR_OK;
    if (call->op->reduces)
        call->signature.splits = tensor_hash(0, ranks, splits);
    call->splits = splits;
    if (tensor_request_blocks(&call->request))
        return TENSOR_OK;
    call->allocated = malloc((size_t)ranks * sizeof *splits);
    if (!call->allocated)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a copy of the splits");
    call->splits = memcpy(call->allocated, splits, (size_t)ranks * sizeof *splits);
    return TENSOR_OK;
}

static tensor_status check_single(tensor_call *call, const tensor_arguments *arguments,
                                  const int64_t *splits)
{
    const tensor_op *op = call->op;
    const tensor_t *input = &call->only.in.view;
    const tensor_status status = add_part(call, arguments->outputs[0], arguments->inputs[0]);
    if (status)
        return status;
    call->signature.dtype = call->only.dtype;
    call->total = call->only.in.bytes;
    if (input->storage && input->ndim == 0 && (op->scatters || op->gathers || op->is_exact))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the input has shape [], and so no rows");
    if (op->is_exact && splits)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "splits do not apply to an exact reduction");
    if (!tensor_op_is_from_root(op)) {
        call->signature.ndim = input->ndim;
        for (int dim = 0; dim < input->ndim; dim++)
            call->signature.shape[dim] = input->shape[dim];
    }
    return op->scatters && splits ? check_splits(call, splits) : TENSOR_OK;
}

static tensor_status check_choices(const tensor_call *call)
{
    const int ranks = tensor_call_comm(call)->size, root = call->signature.root;
    if (root < 0 || root >= ranks)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "root %d is outside 0 to %d", root, ranks - 1);
    if (!tensor_reduction_is_valid(call->signature.reduction))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "unknown reduction %d", call->signature.reduction);
    if (!tensor_op_takes(call->op, call->signature.reduction))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "reduction avg does not apply to a scan");
    return TENSOR_OK;
}

tensor_status tensor_check_call(tensor_call *call, const tensor_arguments *arguments)
{
    tensor_coll_options options = {.size = sizeof options, .prescale = 1, .postscale = 1};
    tensor_status status = TENSOR_OK;
    if (arguments->options)
        status = tensor_options_read(&options, sizeof options, arguments->options);

    tensor_signature *signature = &call->signature;
    signature->op = arguments->op;
    signature->reduction = arguments->reduction;
    signature->root = arguments->root;
    signature->prescale = options.prescale;
    signature->postscale = options.postscale;
    signature->dtype = signature->count = signature->ndim = 0;
    signature->splits = signature->types = signature->shapes = 0;
    call->parts = &call->only;
    call->part_count = 0;
    call->splits = call->allocated = NULL;
    call->received = options.received;
    call->staged = NULL;
    call->fallible = false;
    call->total = 0;

    if (!status)
        status = check_choices(call);
    if (status || call->op->flow == TENSOR_FLOW_NONE)
        return status;
    return arguments->op == TENSOR_OP_FUSED ? check_fused(call, arguments)
                                            : check_single(call, arguments, options.splits);
}
