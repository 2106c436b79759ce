/* Checking that ranks agree, and finding the cause when a vote fails.
 *
 * A vote carries only a hash of the signature. If the hashes differ, rank 0 sends its signature to
 * all, and each rank that differs from it fails. The lowest rank that has failed then sends its
 * error to all. */
#include "call.h"

#include <string.h>

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint64_t tensor_hash_signature(const tensor_call *call)
{
    const tensor_signature *signature = call->terms;
    const tensor_op *op = &tensor_ops[signature->op];
    uint64_t hash =
        tensor_hash_choices(signature->op, signature->dtype, signature->reduction, signature->root);
    if (!tensor_op_is_from_root(op))
        hash = tensor_hash_shape(hash, op, signature->ndim, signature->shape);
    if (signature->prescale != 1 || signature->postscale != 1)
        hash = tensor_mix(tensor_mix(hash, bits_of(signature->prescale)),
                          bits_of(signature->postscale));
    if (op->is_exact)
        return tensor_mix(hash, (uint64_t)signature->count);
    if (signature->splits || signature->count)
        hash = tensor_mix(tensor_mix(tensor_mix(hash, signature->splits), signature->types),
                          signature->shapes);
    return hash;
}

static tensor_status differ(int rank, const char *what, const char *mine, const char *first)
{
    return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d has %s %s, rank 0 has %s", rank, what, mine,
                       first);
}

static tensor_status differ_in_number(int rank, const char *what, double mine, double first)
{
    return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d has %s %.17g, rank 0 has %.17g", rank, what,
                       mine, first);
}

static tensor_status differ_in_list(int rank, const char *what)
{
    return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d has other %s than rank 0", rank, what);
}

static bool same_shape(const tensor_signature *a, const tensor_signature *b)
{
    bool same = a->ndim == b->ndim;
    for (int dim = tensor_first_shared_dim(&tensor_ops[a->op]); dim < a->ndim && same; dim++)
        same = a->shape[dim] == b->shape[dim];
    return same;
}

static tensor_status compare(int rank, const tensor_signature *mine, const tensor_signature *first)
{
    if (mine->op != first->op)
        return differ(rank, "operation", tensor_ops[mine->op].name, tensor_ops[first->op].name);
    if (mine->dtype != first->dtype)
        return differ(rank, "type", tensor_dtype_name(mine->dtype),
                      tensor_dtype_name(first->dtype));
    if (mine->reduction != first->reduction)
        return differ(rank, "reduction", tensor_reduction_name(mine->reduction),
                      tensor_reduction_name(first->reduction));
    if (bits_of(mine->prescale) != bits_of(first->prescale))
        return differ_in_number(rank, "prescale", mine->prescale, first->prescale);
    if (bits_of(mine->postscale) != bits_of(first->postscale))
        return differ_in_number(rank, "postscale", mine->postscale, first->postscale);
    if (mine->root != first->root)
        return differ_in_number(rank, "root", mine->root, first->root);
    if (!same_shape(mine, first))
        return differ(rank, "shape", tensor_format_shape(mine->ndim, mine->shape).text,
                      tensor_format_shape(first->ndim, first->shape).text);
    if (mine->splits != first->splits)
        return differ_in_list(rank, "splits");
    if (mine->count != first->count && tensor_ops[mine->op].is_exact)
        return differ_in_list(rank, "results from an allreduce of i64");
    if (mine->count != first->count)
        return differ_in_number(rank, "tensor count", mine->count, first->count);
    if (mine->types != first->types)
        return differ_in_list(rank, "types in its group");
    return mine->shapes != first->shapes ? differ_in_list(rank, "shapes in its group") : TENSOR_OK;
}

/* A step in which one rank sends a control message to all. */
static void announce(tensor_call *call, tensor_channel *channel, int speaker, void *data,
                     size_t bytes, tensor_continuation *then)
{
    const tensor_comm *comm = channel->comm;
    tensor_vote_begin(call, channel, true);
    channel->in[speaker].range.bytes = (int64_t)bytes;
    for (int peer = 0; peer < comm->size && speaker == comm->rank; peer++)
        channel->out[peer] = (tensor_piece){data, {0, (int64_t)bytes}};
    tensor_step_run(call, channel, then);
}

/* A rank at fault keeps its own status and cause. */
static void error_received(tensor_call *call, tensor_channel *channel)
{
    tensor_request *request = &call->request;
    const tensor_status own = request->status;
    const bool at_fault =
        own && (own != TENSOR_ERR_MISMATCH || call->failed_rank == channel->comm->rank);
    if (!at_fault)
        memcpy(&call->error, channel->in[call->failed_rank].data, sizeof call->error);
    const tensor_status heard =
        tensor_peer_error_read(&call->error, at_fault ? channel->comm->rank : call->failed_rank);
    request->status = TENSOR_OK;
    tensor_request_keep(request, at_fault ? own : heard);
}

static void share_error(tensor_call *call, tensor_channel *channel)
{
    const tensor_request *request = &call->request;
    call->failed_rank = channel->vote.failed;
    if (call->failed_rank < 0 || call->failed_rank >= channel->comm->size ||
        (call->failed_rank == channel->comm->rank && !request->status)) {
        call->damage = tensor_damaged(TENSOR_NOBODY, "a vote");
        return;
    }
    tensor_peer_error_write(&call->error, request->status, request->status ? request->message : "");
    announce(call, channel, call->failed_rank, &call->error, sizeof call->error, error_received);
}

static bool is_possible(const tensor_signature *signature)
{
    return signature->op >= 0 && signature->op < TENSOR_OP_COUNT &&
           tensor_dtype_name(signature->dtype) && tensor_reduction_name(signature->reduction) &&
           signature->ndim >= 0 && signature->ndim <= TENSOR_MAX_DIMS;
}

static void signature_received(tensor_call *call, tensor_channel *channel)
{
    if (channel->comm->rank != 0) {
        tensor_signature first;
        memcpy(&first, channel->in[0].data, sizeof first);
        if (!is_possible(&first)) {
            call->damage = tensor_damaged(0, "the terms of a call");
            return;
        }
        tensor_call_note(call, compare(channel->comm->rank, call->terms, &first));
    }
    tensor_vote_begin(call, channel, true);
    tensor_step_run(call, channel, share_error);
}

void tensor_diagnose(tensor_call *call, tensor_channel *channel)
{
    if (channel->vote.failed != TENSOR_NOBODY)
        share_error(call, channel);
    else
        announce(call, channel, 0, (void *)call->terms, sizeof *call->terms, signature_received);
}
