/* The shape of the output, and whether the call is in place.
 *
 * A reduction knows its shapes. A move's output depends on other ranks' shapes, but usually these
 * are like this rank's and the output fits already. So a move guesses that, and the opening vote
 * tests the guess while the data travels. A wrong guess costs one step to exchange the shapes, and
 * a second vote on whether the outputs could be resized. */
#include "call.h"

#include <inttypes.h>
#include <string.h>

enum { INPUTS, OUTPUTS };

typedef struct shape_message {
    int64_t rows;    /* That the receiver will get. */
    uint64_t splits; /* The rest comes only from a root. */
    int64_t ndim, shape[TENSOR_MAX_DIMS];
} shape_message;

_Static_assert(sizeof(shape_message) <= TENSOR_CONTROL_BYTES,
               "a shape message must fit every wire");

/* ---- Blocks ---- */

/* The bytes in a row. Where that overflows, the tensor has no rows and the value is never used. */
static int64_t row_bytes(const tensor_t *tensor)
{
    uint64_t bytes = tensor_dtype_size(tensor->dtype);
    for (int dim = 1; dim < tensor->ndim; dim++)
        bytes *= (uint64_t)tensor->shape[dim];
    return (int64_t)bytes;
}

/* Divides the input's rows, and returns the most that one rank gets. */
static int64_t divide_input(tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_t *input = &call->only.in.view;
    tensor_blocks *blocks = &call->in_blocks;
    *blocks = (tensor_blocks){NULL, input->shape[0] / comm->size, input->shape[0] % comm->size,
                              row_bytes(input)};
    if (!call->splits)
        return blocks->each + (blocks->extra != 0);
    int64_t *cuts = comm->cuts[INPUTS], most = 0;
    cuts[0] = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        cuts[rank + 1] = cuts[rank] + call->splits[rank];
        most = tensor_max(most, call->splits[rank]);
    }
    blocks->cuts = cuts;
    return most;
}

/* The input's shape with another row count. */
static void with_rows(int64_t *shape, const tensor_t *like, int64_t rows)
{
    memcpy(shape, like->shape, sizeof like->shape);
    shape[0] = rows;
}

/* ---- Fitting ---- */

/* Whether the smaller tensor is this rank's rows of the larger, or the two are the same. */
static bool is_in_place(const tensor_call *call, const tensor_part *part)
{
    const tensor_t *in = &part->in.view, *out = &part->out.view;
    if (call->op->scatters == call->op->gathers)
        return tensor_same_view(in, out);
    const int rank = tensor_call_comm(call)->rank;
    const tensor_blocks *blocks = call->op->scatters ? &call->in_blocks : &call->out_blocks;
    const tensor_t own = tensor_narrow(call->op->scatters ? in : out, 0,
                                       tensor_first_row(blocks, rank), tensor_rows(blocks, rank));
    return tensor_same_view(&own, call->op->scatters ? out : in);
}

static bool overlaps(const tensor_part *part)
{
    const tensor_operand *in = &part->in, *out = &part->out;
    if (in->host && out->host)
        return (uintptr_t)in->host < (uintptr_t)out->host + (uintptr_t)out->bytes &&
               (uintptr_t)out->host < (uintptr_t)in->host + (uintptr_t)in->bytes;
    return in->bytes && tensor_overlap(&in->view, &out->view);
}

static tensor_status fit(const tensor_call *call, tensor_part *part, int ndim, const int64_t *shape)
{
    if (!tensor_operand_exists(&part->out))
        return TENSOR_OK;
    const bool resized = !tensor_has_shape(&part->out.view, ndim, shape);
    if (resized && (part->same_handle || overlaps(part)))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the output overlaps the input, and has shape %s where %s is needed",
                           tensor_format_shape(part->out.view.ndim, part->out.view.shape).text,
                           tensor_format_shape(ndim, shape).text);
    if (resized || !part->out.dense || part->out.view.storage->read_only) {
        const tensor_status status = tensor_operand_fit(&part->out, &part->in, ndim, shape);
        if (status)
            return status;
    }
    part->in_place = overlaps(part);
    if (part->in_place && (resized || !is_in_place(call, part)))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the output overlaps the input, but the call is not in place");
    return TENSOR_OK;
}

static tensor_status fit_reduction(tensor_call *call)
{
    call->largest = call->total;
    if (call->op->scatters) {
        const tensor_t *input = &call->only.in.view;
        const int64_t most = divide_input(call);
        int64_t shape[TENSOR_MAX_DIMS];
        call->largest = most * call->in_blocks.row_bytes;
        with_rows(shape, input, tensor_rows(&call->in_blocks, tensor_call_comm(call)->rank));
        return fit(call, &call->only, input->ndim, shape);
    }
    const bool fused = call->signature.op == TENSOR_OP_FUSED;
    for (int i = 0; i < call->part_count; i++) {
        tensor_part *part = &call->parts[i];
        const tensor_status status = fit(call, part, part->in.view.ndim, part->in.view.shape);
        if (status)
            return fused ? tensor_fail(status, "tensor %d: %s", i, tensor_last_error()) : status;
    }
    return call->part_count > 1 ? tensor_check_fused_overlap(call) : TENSOR_OK;
}

/* ---- Guessing ---- */

/* For a gather or an alltoall: every block has as many rows as this rank's. */
static bool guess_gathered(tensor_call *call, uint64_t *basis)
{
    tensor_part *part = &call->only;
    const tensor_t *input = &part->in.view;
    const int64_t rows = call->op->scatters ? call->in_blocks.each : input->shape[0];
    int64_t shape[TENSOR_MAX_DIMS];
    call->out_blocks = (tensor_blocks){NULL, rows, 0, row_bytes(input)};
    call->largest = rows * call->out_blocks.row_bytes;
    *basis = tensor_guess_basis(call->op, rows, input);
    if (!tensor_operand_exists(&part->out))
        return true;
    with_rows(shape, input, 0);
    return !__builtin_mul_overflow(rows, tensor_call_comm(call)->size, &shape[0]) &&
           tensor_has_shape(&part->out.view, input->ndim, shape) &&
           !fit(call, part, input->ndim, shape);
}

/* For a broadcast or a scatter: every output has the right shape already. */
static bool guess_from_root(tensor_call *call, uint64_t *basis)
{
    tensor_part *part = &call->only;
    const tensor_operand *block = tensor_operand_exists(&part->out) ? &part->out : &part->in;
    const tensor_t *view = &block->view;
    call->largest = block->bytes;
    *basis = tensor_guess_basis(call->op, view->shape[0], view);
    if (call->op->scatters && tensor_operand_exists(&part->in)) {
        int64_t shape[TENSOR_MAX_DIMS];
        with_rows(shape, &part->in.view, call->in_blocks.each);
        if (!tensor_has_shape(view, part->in.view.ndim, shape))
            return false;
    }
    return !fit(call, part, view->ndim, view->shape);
}

/* The size of a move's output, for a move whose output is the same on all ranks that have one. */
static void count_output(tensor_call *call)
{
    call->total = call->op->gathers ? call->only.out.bytes : call->largest;
}

uint64_t tensor_guess_shapes(tensor_call *call)
{
    const tensor_op *op = call->op;
    uint64_t basis = 0;
    if (op->reduces || op->flow == TENSOR_FLOW_NONE) {
        tensor_call_note(call, fit_reduction(call));
        call->ready = true;
        return basis;
    }
    bool even = !call->splits;
    if (op->scatters && tensor_operand_exists(&call->only.in)) {
        divide_input(call);
        even = even && !call->in_blocks.extra;
    }
    /* Never guess for a port, which would have to check and reserve for a wrong request. */
    if (even && !tensor_call_comm(call)->offloaded) {
        call->ready = op->gathers ? guess_gathered(call, &basis) : guess_from_root(call, &basis);
        count_output(call);
    }
    return basis;
}

/* ---- Telling and learning ---- */

static uint64_t hash_splits(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    if (call->splits)
        return tensor_hash(0, comm->size, call->splits);
    for (int rank = 0; rank < comm->size; rank++)
        comm->counts[INPUTS][rank] = tensor_rows(&call->in_blocks, rank);
    return tensor_hash(0, comm->size, comm->counts[INPUTS]);
}

void tensor_tell_shapes(tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_operand *input = &call->only.in;
    const tensor_op *op = call->op;
    const int64_t bytes = op->gathers ? sizeof(int64_t) : sizeof(shape_message);
    tensor_vote_begin(call, channel, !op->scatters);
    for (int peer = 0; peer < comm->size; peer++)
        channel->in[peer].range.bytes = tensor_flows(call, peer, comm->rank) ? bytes : 0;
    call->told = true;
    call->own_largest = 0;
    if (!tensor_operand_exists(input))
        return;

    shape_message told = {.ndim = input->view.ndim};
    memcpy(told.shape, input->view.shape, (size_t)told.ndim * sizeof *told.shape);
    told.rows = told.shape[0];
    told.splits = op->scatters && !op->gathers ? hash_splits(call) : 0;
    call->own_largest =
        op->scatters ? divide_input(call) * call->in_blocks.row_bytes : input->bytes;
    channel->vote.value = (uint64_t)call->own_largest;
    for (int peer = 0; peer < comm->size; peer++) {
        if (!tensor_flows(call, comm->rank, peer))
            continue;
        if (op->scatters)
            told.rows = tensor_rows(&call->in_blocks, peer);
        char *data = memcpy(comm->control + peer * TENSOR_CONTROL_BYTES, &told, (size_t)bytes);
        channel->out[peer] = (tensor_piece){data, {0, bytes}};
    }
}

static const char *message_from(const tensor_channel *channel, int peer)
{
    return peer == channel->comm->rank ? channel->out[peer].data : channel->in[peer].data;
}

static tensor_status check_equal_counts(const tensor_call *call)
{
    for (int peer = 0; peer < tensor_call_comm(call)->size; peer++) {
        const int64_t sent = tensor_rows(&call->in_blocks, peer);
        const int64_t received = tensor_rows(&call->out_blocks, peer);
        if (sent != received)
            return tensor_fail(TENSOR_ERR_ARGUMENT,
                               "in place, the splits must be equal both ways, but rank %d is sent "
                               "%" PRId64 " rows and sends %" PRId64,
                               peer, sent, received);
    }
    return TENSOR_OK;
}

static tensor_status learn_gathered(tensor_call *call, const tensor_channel *channel)
{
    const tensor_comm *comm = tensor_call_comm(call);
    tensor_part *part = &call->only;
    int64_t *cuts = comm->cuts[OUTPUTS], shape[TENSOR_MAX_DIMS];
    cuts[0] = 0;
    for (int peer = 0; peer < comm->size; peer++) {
        int64_t rows;
        memcpy(&rows, message_from(channel, peer), sizeof rows);
        if (__builtin_add_overflow(cuts[peer], rows, &cuts[peer + 1]))
            return tensor_fail(TENSOR_ERR_ARGUMENT, "the output's row count overflows");
    }
    call->out_blocks = (tensor_blocks){cuts, 0, 0, row_bytes(&part->in.view)};
    if (call->op->scatters && (part->same_handle || overlaps(part)) && is_in_place(call, part)) {
        const tensor_status status = check_equal_counts(call);
        if (status)
            return status;
    }
    with_rows(shape, &part->in.view, cuts[comm->size]);
    return fit(call, part, part->in.view.ndim, shape);
}

static tensor_status learn_from_root(tensor_call *call, const tensor_channel *channel)
{
    const int root = call->signature.root;
    shape_message told;
    memcpy(&told, message_from(channel, root), sizeof told);
    if (call->op->scatters)
        told.shape[0] = told.rows;
    if (call->splits && hash_splits(call) != told.splits)
        return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d has other splits than rank %d, the root",
                           channel->comm->rank, root);
    return fit(call, &call->only, (int)told.ndim, told.shape);
}

/* Whether a rank's message describes a block that it could have. */
static bool is_possible(const tensor_call *call, const tensor_channel *channel, int peer)
{
    const tensor_t *like = call->op->gathers ? &call->only.in.view : &call->only.out.view;
    shape_message told = {.ndim = like->ndim};
    memcpy(told.shape, like->shape, sizeof told.shape);
    memcpy(&told, message_from(channel, peer), (size_t)channel->in[peer].range.bytes);
    const bool has_rows = call->op->scatters || call->op->gathers;
    if (has_rows)
        told.shape[0] = told.rows;
    tensor_t block = *like;
    if (told.ndim < has_rows || told.ndim > TENSOR_MAX_DIMS ||
        tensor_set_geometry(&block, like->dtype, (int)told.ndim, told.shape, NULL))
        return false;
    const int64_t bytes = (int64_t)tensor_nbytes(&block);
    return has_rows ? bytes <= call->largest : bytes == call->largest;
}

tensor_status tensor_learn_shapes(tensor_call *call, const tensor_channel *channel)
{
    const bool is_only_giver =
        tensor_op_is_from_root(call->op) && tensor_operand_exists(&call->only.in);
    if (channel->vote.value > (uint64_t)(is_only_giver ? call->own_largest : TENSOR_MAX_BYTES))
        return tensor_damaged(TENSOR_NOBODY, "a vote");
    call->largest = (int64_t)channel->vote.value;
    for (int peer = 0; peer < channel->comm->size; peer++)
        if (channel->in[peer].range.bytes && !is_possible(call, channel, peer))
            return tensor_damaged(peer, "a shape");
    if (tensor_operand_exists(&call->only.out))
        tensor_call_note(call, call->op->gathers ? learn_gathered(call, channel)
                                                 : learn_from_root(call, channel));
    count_output(call);
    call->ready = true;
    return TENSOR_OK;
}
