/* NCCL's collectives, as a port's own. NCCL needs a GPU for each rank, and has no scans. */
#include "cuda_adapter.h"

#include <nccl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_WITH_F8 NCCL_VERSION(2, 24, 0)

typedef struct group {
    int rank, ranks;
    ncclComm_t comm; /* Null if ranks share a GPU, or after an abort. */
    void *token;     /* Device memory that a barrier reduces. */
    bool has_f8;     /* Every rank can reduce 8-bit floats. */
} group;

static tensor_status check(const tensor_port_call *call, ncclResult_t result, const char *what)
{
    return result ? adapter_fail(call, TENSOR_ERR_DEVICE, what, ncclGetErrorString(result))
                  : TENSOR_OK;
}

/* NCCL rounds each partial result to the data's type as it passes between ranks. */
static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    int version = 0;
    tensor_status status = check(call, ncclGetVersion(&version), "ncclGetVersion");
    if (!status)
        status = tensor_port_cuda()->open(call, index, options, option_count, info, device);
    adapter_describe(info, "NCCL", version);
    info->accumulators[TENSOR_F16] = TENSOR_F16;
    info->accumulators[TENSOR_BF16] = TENSOR_BF16;
    return status;
}

/* ---- Groups ---- */

typedef struct card {
    tensor_status status;
    cudaUUID_t gpu;
    bool has_f8;
    ncclUniqueId id; /* Rank 0's is used. */
} card;

static tensor_status fill_card(const tensor_port_call *call, group *g, card *mine)
{
    struct cudaDeviceProp properties;
    const int index = tensor_cuda_call_index(call);
    int version = 0;
    tensor_status status;
    if ((status = adapter_enter(call)) ||
        (status = check(call, ncclGetVersion(&version), "ncclGetVersion")) ||
        (status = adapter_check(call, cudaGetDeviceProperties(&properties, index), "the GPU")) ||
        (status = tensor_port_cuda()->allocate(call, 1, &g->token)))
        return status;
    mine->gpu = properties.uuid;
    mine->has_f8 =
        NCCL_VERSION_CODE >= FIRST_WITH_F8 && version >= FIRST_WITH_F8 && properties.major >= 9;
    return g->rank ? TENSOR_OK : check(call, ncclGetUniqueId(&mine->id), "ncclGetUniqueId");
}

/* Every rank sees the same cards, so all of them enter NCCL or none does. */
static tensor_status join(const tensor_port_call *call, group *g, const card *cards)
{
    bool shared = false;
    for (int r = 0; r < g->ranks; r++) {
        if (cards[r].status)
            return adapter_fail(call, TENSOR_ERR_DEVICE, "creating a group", "another rank failed");
        g->has_f8 &= cards[r].has_f8;
        for (int other = 0; other < r; other++)
            shared |= memcmp(&cards[r].gpu, &cards[other].gpu, sizeof cards[r].gpu) == 0;
    }
    return shared ? TENSOR_OK
                  : check(call, ncclCommInitRank(&g->comm, g->ranks, cards[0].id, g->rank),
                          "ncclCommInitRank");
}

/* Aborting, unlike destroying, never waits for another rank. No operation is pending. */
static void group_destroy(const tensor_port_call *call, void *opaque)
{
    group *g = opaque;
    if (g->comm)
        check(call, ncclCommAbort(g->comm), "ncclCommAbort");
    if (g->token)
        tensor_port_cuda()->release(call, g->token);
    free(g);
}

static tensor_status group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                  void **made)
{
    group *g = malloc(sizeof *g);
    card *cards = calloc(setup->ranks, sizeof *cards), mine = {0};
    if (!g || !cards) {
        free(g);
        free(cards);
        return adapter_fail(call, TENSOR_ERR_MEMORY, "creating a group", "out of host memory");
    }
    *g = (group){setup->rank, setup->ranks, NULL, NULL, true};
    mine.status = fill_card(call, g, &mine);
    tensor_status status = setup->allgather(setup->context, &mine, cards, sizeof mine);
    if (!status)
        status = mine.status ? mine.status : join(call, g, cards);
    free(cards);
    if (status)
        group_destroy(call, g);
    else
        *made = g;
    return status;
}

/* ---- What NCCL can express ---- */

static bool reduces(const tensor_port_collective *r)
{
    return r->op == TENSOR_PORT_REDUCE || r->op == TENSOR_PORT_ALLREDUCE ||
           r->op == TENSOR_PORT_REDUCE_SCATTER;
}

/* ncclNumTypes if there is none. */
static ncclDataType_t type_of(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return ncclFloat16;
    case TENSOR_BF16: return ncclBfloat16;
    case TENSOR_F32: return ncclFloat32;
    case TENSOR_F64: return ncclFloat64;
    case TENSOR_I8: return ncclInt8;
    case TENSOR_U8: return ncclUint8;
    case TENSOR_I32: return ncclInt32;
    case TENSOR_U32: return ncclUint32;
    case TENSOR_I64: return ncclInt64;
    case TENSOR_U64: return ncclUint64;
#if NCCL_VERSION_CODE >= FIRST_WITH_F8
    case TENSOR_F8E4M3: return ncclFloat8e4m3;
    case TENSOR_F8E5M2: return ncclFloat8e5m2;
#else
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
#endif
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_BOOL: break;
    }
    return ncclNumTypes;
}

static bool is_integer(ncclDataType_t type)
{
    return type == ncclInt8 || type == ncclUint8 || type == ncclInt32 || type == ncclUint32 ||
           type == ncclInt64 || type == ncclUint64;
}

static const char *lack(const group *g, const tensor_port_collective *r)
{
    if (r->op == TENSOR_PORT_SCAN || r->op == TENSOR_PORT_EXSCAN)
        return "scans";
    if (r->in_place && (r->op == TENSOR_PORT_ALLTOALL || r->op == TENSOR_PORT_SENDRECV))
        return "an exchange in place";
    if (!reduces(r))
        return NULL;
    if ((r->dtype == TENSOR_F8E4M3 || r->dtype == TENSOR_F8E5M2) && !g->has_f8)
        return "reductions of 8-bit floats before NCCL 2.24 or sm_90";
    if (type_of(r->dtype) == ncclNumTypes || r->reduction == TENSOR_AND ||
        r->reduction == TENSOR_OR || r->reduction == TENSOR_XOR)
        return "bitwise reductions, and those of bool and 16-bit integers";
    if (r->reduction == TENSOR_AVG && is_integer(type_of(r->dtype)))
        return "an integer average whose sum does not wrap";
    return r->prescale != 1 || r->postscale != 1 ? "scales" : NULL;
}

static tensor_status collective_check(const tensor_port_call *call, void *opaque,
                                      const tensor_port_collective *request)
{
    const group *g = opaque;
    const char *what = g->comm ? lack(g, request) : "ranks that share a GPU";
    return what ? adapter_refuse(call, what) : TENSOR_OK;
}

/* ---- Operations. Those that only move data move it as bytes. ---- */

typedef struct work {
    const tensor_port_collective *r;
    const group *g;
    cudaStream_t stream;
    char *in, *out;
    size_t size; /* Of an element. */
    ncclDataType_t type;
    ncclRedOp_t op;
} work;

static bool all_equal(const int64_t *counts, int ranks)
{
    return memcmp(counts, counts + 1, (ranks - 1) * sizeof *counts) == 0;
}

/* Sends and receives `sent` and `received` elements, of which either may be 0. */
static ncclResult_t trade(const work *w, int to, const char *from_data, int64_t sent, int from,
                          char *to_data, int64_t received)
{
    const ncclResult_t result =
        sent ? ncclSend(from_data, sent * w->size, ncclUint8, to, w->g->comm, w->stream)
             : ncclSuccess;
    return result || !received
               ? result
               : ncclRecv(to_data, received * w->size, ncclUint8, from, w->g->comm, w->stream);
}

/* The part of an operation that concerns one rank's block, which is at `in` or `out`. */
static ncclResult_t for_block(const work *w, int peer, const char *in, int64_t dealt, char *out,
                              int64_t joined)
{
    const tensor_port_collective *r = w->r;
    const bool stays = r->in_place && peer == w->g->rank && peer == r->root;
    switch (r->op) {
    case TENSOR_PORT_ALLGATHER:
        return joined ? ncclBroadcast(peer == w->g->rank ? w->in : out, out, joined * w->size,
                                      ncclUint8, peer, w->g->comm, w->stream)
                      : ncclSuccess;
    case TENSOR_PORT_REDUCE_SCATTER:
        return dealt ? ncclReduce(in, peer == w->g->rank ? w->out : NULL, dealt, w->type, w->op,
                                  peer, w->g->comm, w->stream)
                     : ncclSuccess;
    case TENSOR_PORT_GATHER:
        return stays
                   ? ncclSuccess
                   : trade(w, peer, w->in, peer == r->root ? r->input_count : 0, peer, out, joined);
    case TENSOR_PORT_SCATTER:
        return stays
                   ? ncclSuccess
                   : trade(w, peer, in, dealt, peer, w->out, peer == r->root ? r->output_count : 0);
    default: return trade(w, peer, in, dealt, peer, out, joined);
    }
}

static ncclResult_t for_each_block(const work *w)
{
    const tensor_port_collective *r = w->r;
    ncclResult_t result = ncclSuccess;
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

static ncclResult_t issue(const work *w)
{
    const tensor_port_collective *r = w->r;
    const group *g = w->g;
    switch (r->op) {
    case TENSOR_PORT_BARRIER:
        return ncclAllReduce(g->token, g->token, 1, ncclUint8, ncclMax, g->comm, w->stream);
    case TENSOR_PORT_BROADCAST:
        return ncclBroadcast(w->in, w->out, r->input_count * w->size, ncclUint8, r->root, g->comm,
                             w->stream);
    case TENSOR_PORT_REDUCE:
        return ncclReduce(w->in, w->out, r->input_count, w->type, w->op, r->root, g->comm,
                          w->stream);
    case TENSOR_PORT_ALLREDUCE:
        return ncclAllReduce(w->in, w->out, r->input_count, w->type, w->op, g->comm, w->stream);
    case TENSOR_PORT_SENDRECV:
        return trade(w, r->destination, w->in, r->input_count, r->source, w->out, r->output_count);
    case TENSOR_PORT_ALLGATHER:
        if (r->input_count && all_equal(r->output_counts, g->ranks))
            return ncclAllGather(w->in, w->out, r->input_count * w->size, ncclUint8, g->comm,
                                 w->stream);
        return for_each_block(w);
    case TENSOR_PORT_REDUCE_SCATTER:
        if (r->output_count && all_equal(r->input_counts, g->ranks))
            return ncclReduceScatter(w->in, w->out, r->output_count, w->type, w->op, g->comm,
                                     w->stream);
        return for_each_block(w);
    default: return for_each_block(w);
    }
}

static char *address_of(tensor_port_buffer buffer)
{
    return buffer.memory ? tensor_port_pointer(buffer) : NULL;
}

/* An operation is the event that follows it on the stream. */
static tensor_status collective_start(const tensor_port_call *call, void *opaque,
                                      const tensor_port_collective *request, void **operation)
{
    static const ncclRedOp_t ops[] = {ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
    const work w = {request,
                    opaque,
                    tensor_cuda_call_stream(call),
                    address_of(request->input),
                    address_of(request->output),
                    tensor_dtype_size(request->dtype),
                    type_of(request->dtype),
                    reduces(request) ? ops[request->reduction] : ncclSum};
    tensor_status status;
    if ((status = adapter_enter(call)) ||
        (status = check(call, ncclGroupStart(), "ncclGroupStart")))
        return status;
    const ncclResult_t issued = issue(&w), ended = ncclGroupEnd();
    status = check(call, issued ? issued : ended, "starting a collective");
    return status ? status : tensor_port_cuda()->event_record(call, operation);
}

static void collective_abort(const tensor_port_call *call, void *opaque, void *operation)
{
    group *g = opaque;
    if (g->comm)
        (void)ncclCommAbort(g->comm); /* The failure that led here is the one to report. */
    g->comm = NULL;
    tensor_port_cuda()->event_destroy(call, operation);
}

static tensor_status collective_poll(const tensor_port_call *call, void *opaque, void *operation,
                                     int32_t *done)
{
    const group *g = opaque;
    ncclResult_t late = ncclSuccess;
    tensor_status status;
    if ((status = check(call, ncclCommGetAsyncError(g->comm, &late), "ncclCommGetAsyncError")) ||
        (status = check(call, late, "a collective")) ||
        (status = tensor_port_cuda()->event_poll(call, operation, done)))
        collective_abort(call, opaque, operation);
    else if (*done)
        tensor_port_cuda()->event_destroy(call, operation);
    return status;
}

const tensor_port *tensor_port_entry(void)
{
    static tensor_port table;
    table = adapter_table("nccl");
    table.open = open_device;
    table.group_create = group_create;
    table.group_destroy = group_destroy;
    table.collective_check = collective_check;
    table.collective_start = collective_start;
    table.collective_poll = collective_poll;
    table.collective_abort = collective_abort;
    return &table;
}
