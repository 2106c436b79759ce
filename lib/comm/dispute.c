/* What ranks must agree on, and how they find the cause when a vote fails.
 *
 * A vote carries only a hash of the terms. If the hashes differ, rank 0 shows its terms, and each
 * rank that differs from them fails. The lowest rank that has failed then tells its message. */
#include "call.h"

#include <string.h>

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint64_t tensor_hash_terms(const tensor_call *call)
{
    const tensor_terms *terms = &call->terms;
    uint64_t hash = tensor_hash_choices(terms->op, terms->dtype, terms->reduction, terms->root);
    if (!tensor_op_spreads_from_root(call->op))
        hash = tensor_hash_shape(hash, call->op, terms->ndim, terms->shape);
    if (terms->prescale != 1 || terms->postscale != 1)
        hash = tensor_mix(tensor_mix(hash, bits_of(terms->prescale)), bits_of(terms->postscale));
    if (terms->splits || terms->count)
        hash = tensor_mix(tensor_mix(tensor_mix(hash, terms->splits), terms->types), terms->shapes);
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

static bool same_shape(const tensor_terms *a, const tensor_terms *b)
{
    bool same = a->ndim == b->ndim;
    for (int dim = tensor_ops[a->op].joins; dim < a->ndim && same; dim++)
        same = a->shape[dim] == b->shape[dim];
    return same;
}

static tensor_status compare(int rank, const tensor_terms *mine, const tensor_terms *first)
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
    if (mine->count != first->count)
        return differ_in_number(rank, "tensor count", mine->count, first->count);
    if (mine->types != first->types)
        return differ_in_list(rank, "types in its group");
    return mine->shapes != first->shapes ? differ_in_list(rank, "shapes in its group") : TENSOR_OK;
}

/* A step in which one rank speaks to all. */
static void announce(tensor_call *call, tensor_track *track, int speaker, void *data, size_t bytes,
                     tensor_sequel *then)
{
    const tensor_comm *comm = track->comm;
    tensor_vote_begin(call, track, true);
    track->in[speaker].range.bytes = (int64_t)bytes;
    for (int peer = 0; peer < comm->size && speaker == comm->rank; peer++)
        track->out[peer] = (tensor_piece){data, {0, (int64_t)bytes}};
    tensor_step_run(call, track, then);
}

/* A rank at fault keeps its own status and cause. */
static void blamed(tensor_call *call, tensor_track *track)
{
    tensor_request *request = &call->request;
    const tensor_status own = request->status;
    const bool at_fault = own && (own != TENSOR_ERR_MISMATCH || call->culprit == track->comm->rank);
    if (!at_fault)
        memcpy(&call->blame, track->in[call->culprit].data, sizeof call->blame);
    const tensor_status heard =
        tensor_blame_read(&call->blame, at_fault ? track->comm->rank : call->culprit);
    request->status = TENSOR_OK;
    tensor_request_keep(request, at_fault ? own : heard);
}

static void blame(tensor_call *call, tensor_track *track)
{
    const tensor_request *request = &call->request;
    call->culprit = track->vote.failed;
    if (call->culprit < 0 || call->culprit >= track->comm->size ||
        (call->culprit == track->comm->rank && !request->status)) {
        call->damage = tensor_damaged(TENSOR_NOBODY, "a vote");
        return;
    }
    tensor_blame_write(&call->blame, request->status, request->status ? request->message : "");
    announce(call, track, call->culprit, &call->blame, sizeof call->blame, blamed);
}

static bool are_possible(const tensor_terms *terms)
{
    return terms->op >= 0 && terms->op < TENSOR_OP_COUNT && tensor_dtype_name(terms->dtype) &&
           tensor_reduction_name(terms->reduction) && terms->ndim >= 0 &&
           terms->ndim <= TENSOR_MAX_DIMS;
}

static void terms_shown(tensor_call *call, tensor_track *track)
{
    if (track->comm->rank != 0) {
        tensor_terms first;
        memcpy(&first, track->in[0].data, sizeof first);
        if (!are_possible(&first)) {
            call->damage = tensor_damaged(0, "the terms of a call");
            return;
        }
        tensor_call_note(call, compare(track->comm->rank, &call->terms, &first));
    }
    tensor_vote_begin(call, track, true);
    tensor_step_run(call, track, blame);
}

void tensor_dispute(tensor_call *call, tensor_track *track)
{
    if (track->vote.failed != TENSOR_NOBODY)
        blame(call, track);
    else
        announce(call, track, 0, &call->terms, sizeof call->terms, terms_shown);
}
