/* What NCCL can express, and the calls that a request becomes. */
#include "adapter.h"

#include <stdio.h>
#include <string.h>

tensor_status nccl_check(const tensor_port_call *call, nccl_result result, const char *what)
{
    if (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS)
        return TENSOR_OK;
    const char *detail = nccl.GetLastError(NULL);
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s: %s%s%s", what, nccl.GetErrorString(result),
             *detail ? ": " : "", detail);
    return TENSOR_ERR_DEVICE;
}

/* ---- What NCCL can express ---- */

static bool reduces(const tensor_port_collective *r)
{
    return r->op == TENSOR_PORT_REDUCE || r->op == TENSOR_PORT_ALLREDUCE ||
           r->op == TENSOR_PORT_REDUCE_SCATTER;
}

/* NCCL_NO_TYPE if there is none. */
static nccl_type type_of(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return NCCL_F16;
    case TENSOR_BF16: return NCCL_BF16;
    case TENSOR_F32: return NCCL_F32;
    case TENSOR_F64: return NCCL_F64;
    case TENSOR_I8: return NCCL_I8;
    case TENSOR_U8: return NCCL_U8;
    case TENSOR_I32: return NCCL_I32;
    case TENSOR_U32: return NCCL_U32;
    case TENSOR_I64: return NCCL_I64;
    case TENSOR_U64: return NCCL_U64;
    case TENSOR_F8E4M3: return NCCL_F8E4M3;
    case TENSOR_F8E5M2: return NCCL_F8E5M2;
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_BOOL: break;
    }
    return NCCL_NO_TYPE;
}

static bool is_integer(nccl_type type)
{
    return type == NCCL_I8 || type == NCCL_U8 || type == NCCL_I32 || type == NCCL_U32 ||
           type == NCCL_I64 || type == NCCL_U64;
}

const char *nccl_lack(const nccl_group *g, const tensor_port_collective *r)
{
    if (g->lack)
        return g->lack;
    if (r->op == TENSOR_PORT_SCAN || r->op == TENSOR_PORT_EXSCAN)
        return "scans";
    if (r->in_place && (r->op == TENSOR_PORT_ALLTOALL || r->op == TENSOR_PORT_SENDRECV))
        return "an exchange in place";
    if (!reduces(r))
        return NULL;
    if ((r->dtype == TENSOR_F8E4M3 || r->dtype == TENSOR_F8E5M2) && !g->has_f8)
        return "reductions of 8-bit floats before NCCL 2.24 or sm_90";
    if (type_of(r->dtype) == NCCL_NO_TYPE || r->reduction == TENSOR_AND ||
        r->reduction == TENSOR_OR || r->reduction == TENSOR_XOR)
        return "bitwise reductions, and those of bool and 16-bit integers";
    if (r->reduction == TENSOR_AVG && is_integer(type_of(r->dtype)))
        return "an integer average whose sum does not wrap";
    return r->prescale != 1 || r->postscale != 1 ? "scales" : NULL;
}

/* ---- Operations. Those that only move data move it as bytes. ---- */

typedef struct work {
    const tensor_port_collective *r;
    const nccl_group *g;
    cudaStream_t stream;
    char *in, *out;
    size_t size; /* Of an element. */
    nccl_type type;
    nccl_op op;
} work;

static bool all_equal(const int64_t *counts, int ranks)
{
    return memcmp(counts, counts + 1, (ranks - 1) * sizeof *counts) == 0;
}

/* Sends and receives `sent` and `received` elements, of which either may be 0. */
static nccl_result trade(const work *w, int to, const char *from_data, int64_t sent, int from,
                         char *to_data, int64_t received)
{
    const nccl_result result =
        sent ? nccl.Send(from_data, sent * w->size, NCCL_U8, to, w->g->comm, w->stream)
             : NCCL_SUCCESS;
    return result || !received
               ? result
               : nccl.Recv(to_data, received * w->size, NCCL_U8, from, w->g->comm, w->stream);
}

/* The part of an operation that concerns one rank's block, which is at `in` or `out`. */
static nccl_result for_block(const work *w, int peer, const char *in, int64_t dealt, char *out,
                             int64_t joined)
{
    const tensor_port_collective *r = w->r;
    const bool stays = r->in_place && peer == w->g->rank && peer == r->root;
    switch (r->op) {
    case TENSOR_PORT_ALLGATHER:
        return joined ? nccl.Broadcast(peer == w->g->rank ? w->in : out, out, joined * w->size,
                                       NCCL_U8, peer, w->g->comm, w->stream)
                      : NCCL_SUCCESS;
    case TENSOR_PORT_REDUCE_SCATTER:
        return dealt ? nccl.Reduce(in, peer == w->g->rank ? w->out : NULL, dealt, w->type, w->op,
                                   peer, w->g->comm, w->stream)
                     : NCCL_SUCCESS;
    case TENSOR_PORT_GATHER:
        return stays
                   ? NCCL_SUCCESS
                   : trade(w, peer, w->in, peer == r->root ? r->input_count : 0, peer, out, joined);
    case TENSOR_PORT_SCATTER:
        return stays
                   ? NCCL_SUCCESS
                   : trade(w, peer, in, dealt, peer, w->out, peer == r->root ? r->output_count : 0);
    default: return trade(w, peer, in, dealt, peer, out, joined);
    }
}

static nccl_result for_each_block(const work *w)
{
    const tensor_port_collective *r = w->r;
    nccl_result result = NCCL_SUCCESS;
    size_t in = 0, out = 0;
    for (int peer = 0; !result && peer < w->g->ranks; peer++) {
        const int64_t dealt = r->input_counts ? r->input_counts[peer] : 0;
        const int64_t joined = r->output_counts ? r->output_counts[peer] : 0;
        result = for_block(w, peer, dealt ? w->in + in : NULL, dealt, joined ? w->out + out : NULL,
                           joined);
        in += dealt * w->size;
        out += joined * w->size;
    }
    return result;
}

static nccl_result issue(const work *w)
{
    const tensor_port_collective *r = w->r;
    const nccl_group *g = w->g;
    switch (r->op) {
    case TENSOR_PORT_BARRIER:
        return nccl.AllReduce(g->token, g->token, 1, NCCL_U8, NCCL_MAX, g->comm, w->stream);
    case TENSOR_PORT_BROADCAST:
        return nccl.Broadcast(w->in, w->out, r->input_count * w->size, NCCL_U8, r->root, g->comm,
                              w->stream);
    case TENSOR_PORT_REDUCE:
        return nccl.Reduce(w->in, w->out, r->input_count, w->type, w->op, r->root, g->comm,
                           w->stream);
    case TENSOR_PORT_ALLREDUCE:
        return nccl.AllReduce(w->in, w->out, r->input_count, w->type, w->op, g->comm, w->stream);
    case TENSOR_PORT_ALLGATHER:
        if (r->input_count && all_equal(r->output_counts, g->ranks))
            return nccl.AllGather(w->in, w->out, r->input_count * w->size, NCCL_U8, g->comm,
                                  w->stream);
        return for_each_block(w);
    case TENSOR_PORT_REDUCE_SCATTER:
        if (r->output_count && all_equal(r->input_counts, g->ranks))
            return nccl.ReduceScatter(w->in, w->out, r->output_count, w->type, w->op, g->comm,
                                      w->stream);
        return for_each_block(w);
    default: return for_each_block(w);
    }
}

static char *address_of(tensor_port_buffer buffer)
{
    return buffer.memory ? tensor_port_pointer(buffer) : NULL;
}

nccl_result nccl_issue(const nccl_group *g, nccl_role role, const tensor_port_collective *r)
{
    static const nccl_op ops[] = {[TENSOR_SUM] = NCCL_SUM,
                                  [TENSOR_PROD] = NCCL_PROD,
                                  [TENSOR_MIN] = NCCL_MIN,
                                  [TENSOR_MAX] = NCCL_MAX,
                                  [TENSOR_AVG] = NCCL_AVG};
    const work w = {r,
                    g,
                    g->stream,
                    address_of(r->input),
                    address_of(r->output),
                    tensor_dtype_size(r->dtype),
                    type_of(r->dtype),
                    reduces(r) ? ops[r->reduction] : NCCL_SUM};
    if (role == ROLE_COLLECTIVE)
        return issue(&w);
    return trade(&w, r->destination, w.in, role == ROLE_SEND ? r->input_count : 0, r->source, w.out,
                 role == ROLE_RECEIVE ? r->output_count : 0);
}
