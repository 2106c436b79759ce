/* The fast path: a small blocking call on dense host tensors, made as one step in shared memory
 * with no request, plan or queue.
 *
 * It makes the same step that the full path would, so ranks may differ in which path they take. It
 * never reports an error and never waits for long: if anything is unusual, it leaves the call to
 * the full path with no tensor changed. It is inlined into each public call, where the operation is
 * a constant. */
#ifndef TENSOR_COMM_COLL_FAST_PATH_H
#define TENSOR_COMM_COLL_FAST_PATH_H

#include "call.h"
#include "comm/wire/slot.h"

#include <string.h>

#ifdef __OPTIMIZE__
#define TENSOR_INLINE static inline __attribute__((always_inline))
#else
#define TENSOR_INLINE static inline
#endif

typedef struct fast_call {
    tensor_comm *comm;
    const tensor_op *op;
    int root;
    const tensor_t *model; /* The input, or the output on a rank that has none. */
    char *in, *out;        /* Null on a rank that has none. */
    int64_t rows, bytes;   /* Of what one rank gives another. */
} fast_call;

/* The first byte of a tensor that is dense, has elements and is on the CPU port; or else null. */
TENSOR_INLINE char *fast_path_address(const tensor_comm *comm, const tensor_t *tensor)
{
    if (!tensor || !tensor->numel || tensor->storage->device->table != comm->host->table)
        return NULL;
    int64_t dense = 1;
    for (int dim = tensor->ndim - 1; dim >= 0; dense *= tensor->shape[dim--])
        if (tensor->strides[dim] != dense)
            return NULL;
    return tensor_port_pointer(tensor_buffer(tensor));
}

/* Whether the output has the shape that even blocks would give it, and is apart or in place. */
TENSOR_INLINE bool fast_path_fits(const fast_call *s, const tensor_t *output)
{
    const int64_t ranks = s->comm->size, own = s->comm->rank * s->bytes;
    const int64_t ins = s->op->scatters ? ranks : 1, outs = s->op->gathers ? ranks : 1;
    if (output->dtype != s->model->dtype || output->ndim != s->model->ndim)
        return false;
    for (int dim = 0; dim < output->ndim; dim++)
        if (output->shape[dim] != (dim ? s->model->shape[dim] : s->rows * outs))
            return false;
    const int64_t apart = (int64_t)((uintptr_t)s->out - (uintptr_t)s->in);
    return apart >= ins * s->bytes || -apart >= outs * s->bytes ||
           apart == (s->op->scatters ? own : 0) - (s->op->gathers ? own : 0);
}

TENSOR_INLINE bool fast_path_admits(fast_call *s, tensor_t *output, const tensor_t *input)
{
    const tensor_comm *comm = s->comm;
    const bool gives = tensor_op_gives(s->op, s->root, comm->rank);
    const bool gets = tensor_op_gets(s->op, s->root, comm->rank);
    s->in = gives ? fast_path_address(comm, input) : NULL;
    s->out = gets && output && !output->storage->read_only ? fast_path_address(comm, output) : NULL;
    s->model = gives ? input : output;
    if ((gives && !s->in) || (gets && !s->out) || (unsigned)s->root >= (unsigned)comm->size ||
        (!s->model->ndim && (s->op->scatters || s->op->gathers)))
        return false;
    s->rows = s->model->shape[0];
    s->bytes = s->model->numel * (int64_t)tensor_dtype_size(s->model->dtype);
    if (s->op->scatters && gives) {
        if (s->rows % comm->size)
            return false;
        s->rows /= comm->size;
        s->bytes /= comm->size;
    }
    return s->bytes <= comm->fast_path_bytes && (!gives || !gets || fast_path_fits(s, output));
}

TENSOR_INLINE tensor_vote fast_path_vote(const fast_call *s, int op, tensor_reduction reduction)
{
    const tensor_t *model = s->model;
    tensor_vote vote = {tensor_hash_choices(op, model->dtype, reduction, s->root), 0, TENSOR_NOBODY,
                        0};
    if (!tensor_op_is_from_root(s->op))
        vote.signature = tensor_hash_shape(vote.signature, s->op, model->ndim, model->shape);
    if (!s->op->reduces)
        vote.value = tensor_guess_basis(s->op, s->rows, model);
    return vote;
}

/* Returns whether every rank has come, with the same vote. */
TENSOR_INLINE bool fast_path_exchange(const fast_call *s, tensor_vote vote, uint64_t step)
{
    const int rank = s->comm->rank, ranks = s->comm->size;
    tensor_channel *channel = s->comm->channels;
    tensor_slot *mine = tensor_slot_of(channel, rank, step);
    channel->multicast = !s->op->scatters;
    channel->piece_bytes = tensor_piece_bytes_for(s->bytes);
    for (int peer = 0; peer < ranks; peer++) {
        if (peer == rank || !tensor_op_flows(s->op, s->root, rank, peer))
            continue;
        memcpy(tensor_slot_piece(channel, step, rank, peer),
               s->in + (s->op->scatters ? peer * s->bytes : 0), (size_t)s->bytes);
        if (!s->op->scatters)
            break;
    }
    tensor_slot_publish(mine, &vote, step);

    for (int peer = 0, spins = 0; peer < ranks; peer++) {
        const tensor_slot *theirs = tensor_slot_of(channel, peer, step);
        if (peer == rank)
            continue;
        while (!tensor_slot_shows(theirs, step))
            if (++spins > TENSOR_FAST_PATH_SPINS)
                return false;
        if (memcmp(&theirs->vote, &vote, sizeof vote) != 0)
            return false;
    }
    return true;
}

TENSOR_INLINE void fast_path_deliver(const fast_call *s, tensor_reduction reduction, uint64_t step)
{
    const tensor_comm *comm = s->comm;
    const int rank = comm->rank, ranks = comm->size;
    int count = 0;
    for (int peer = 0; peer < ranks; peer++) {
        if (!tensor_op_flows(s->op, s->root, peer, rank))
            continue;
        char *from = peer == rank && s->in ? s->in + (s->op->scatters ? rank * s->bytes : 0)
                                           : tensor_slot_piece(comm->channels, step, peer, rank);
        char *to = s->out + (s->op->gathers ? peer * s->bytes : 0);
        if (s->op->reduces)
            comm->sources[count++] = (tensor_port_buffer){from, 0};
        else if (to != from)
            memcpy(to, from, (size_t)s->bytes);
    }
    if (!s->op->reduces)
        return;
    tensor_device *device = s->model->storage->device;
    tensor_port_reduce request = tensor_reduce_request(comm, s->model->dtype, reduction, s->bytes);
    request.source_count = count;
    request.output = (tensor_port_buffer){s->out, 0};
    /* The CPU port's reduce has no way to fail. */
    (void)device->port.reduce(&(tensor_port_call){device->state, NULL, NULL}, &request);
    if (!device->is_host)
        tensor_device_count_work(device, false);
}

TENSOR_INLINE bool fast_path_is_default(const tensor_coll_options *options)
{
    return !options || (options->size == sizeof *options && options->prescale == 1 &&
                        options->postscale == 1 && !options->splits && !options->received);
}

TENSOR_INLINE bool fast_path_is_open(const tensor_comm *comm, const tensor_coll_options *options)
{
    return comm && !comm->outstanding && comm->fast_path_bytes && fast_path_is_default(options);
}

TENSOR_INLINE bool fast_path_run(const fast_call *s, tensor_vote vote, tensor_reduction reduction)
{
    const uint64_t step = s->comm->channels->steps + 1;
    if (!fast_path_exchange(s, vote, step))
        return false;
    s->comm->channels->steps = step;
    if (s->out)
        fast_path_deliver(s, reduction, step);
    return true;
}

/* Returns whether the call has been made. */
TENSOR_INLINE bool tensor_try_fast_path(tensor_comm *comm, int op, tensor_t *output,
                                        const tensor_t *input, tensor_reduction reduction, int root,
                                        const tensor_coll_options *options)
{
    fast_call s = {.comm = comm, .op = &tensor_ops[op], .root = root};
    if (!fast_path_is_open(comm, options) || !fast_path_admits(&s, output, input))
        return false;
    if (s.op->reduces && !tensor_reduction_applies(s.op, reduction, s.model->dtype))
        return false;
    return fast_path_run(&s, fast_path_vote(&s, op, reduction), reduction);
}

/* The same for the sum of words inside an exact reduction, whose hash is `terms`. The fast path
 * must be open. */
TENSOR_INLINE bool tensor_try_fast_sum(tensor_comm *comm, int64_t *to, int64_t *from, int64_t count,
                                       uint64_t terms)
{
    tensor_storage storage;
    tensor_t model;
    storage.device = comm->host;
    model.storage = &storage;
    model.dtype = TENSOR_I64;
    const fast_call s = {
        comm,  &tensor_ops[TENSOR_PORT_ALLREDUCE], 0, &model, (char *)from, (char *)to,
        count, count * (int64_t)sizeof *from};
    return s.bytes <= comm->fast_path_bytes &&
           fast_path_run(&s, (tensor_vote){tensor_mix(terms, (uint64_t)count), 0, TENSOR_NOBODY, 0},
                         TENSOR_SUM);
}

#endif
