/* The MPI library's own collectives as a port. It calls them directly and corrects nothing; what
 * MPI has no call for is unsupported. docs/findings.md has what the suite makes of them.
 *
 * Option: calls=nonblocking (the default) or calls=blocking. Barriers and sendrecv never block,
 * since cases hold a rank back from those. */
#include "mpi_group.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct operation {
    MPI_Request requests[2];
    const tensor_port_collective *r;
    MPI_Comm comm;
    bool blocks;
    MPI_Datatype type;
    void *input, *output;
    void *spare;            /* Takes a result that MPI cannot put where it belongs. */
    struct operation *next; /* Once abandoned. */
    /* A count and an offset for each rank's block of the input, and then of the output. */
    int *input_counts, *input_offsets, *output_counts, *output_offsets, lists[];
} operation;

/* A device is one of these two, by whether its calls block. */
static bool devices[2] = {false, true};

static tensor_status refuse(const tensor_port_call *call, tensor_status status, const char *cause)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s", cause);
    return status;
}

static tensor_status status_of(const tensor_port_call *call, int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (error == MPI_SUCCESS)
        return TENSOR_OK;
    MPI_Error_string(error, text, &length);
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%.*s", TENSOR_MESSAGE_SIZE - 1, text);
    return TENSOR_ERR_COMM;
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    (void)index;
    bool blocks = false;
    for (const tensor_option *o = options; o < options + option_count; o++) {
        blocks = strcmp(o->value, "blocking") == 0;
        if (strcmp(o->key, "calls") != 0 || (!blocks && strcmp(o->value, "nonblocking") != 0))
            return refuse(call, TENSOR_ERR_ARGUMENT,
                          "the only option is calls=nonblocking or calls=blocking");
    }
    info->flags = TENSOR_PORT_HOST_MEMORY;
    snprintf(info->description, sizeof info->description, "the MPI library's own %s collectives",
             blocks ? "blocking" : "non-blocking");
    *device = &devices[blocks];
    return TENSOR_OK;
}

static tensor_status group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                  void **group)
{
    MPI_Comm comm, *kept = malloc(sizeof(MPI_Comm));
    const tensor_status result = mpi_group_join(call, setup, &comm);
    if (result || !kept) {
        free(kept);
        return result ? result : refuse(call, TENSOR_ERR_MEMORY, "out of memory for a group");
    }
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    *kept = comm;
    *group = kept;
    return TENSOR_OK;
}

static void group_destroy(const tensor_port_call *call, void *group)
{
    (void)call;
    if (*(MPI_Comm *)group != MPI_COMM_NULL)
        MPI_Comm_free(group);
    free(group);
}

/* ---- MPI's names for things ---- */

typedef enum op_kind { UNKNOWN, MOVE, REDUCTION } op_kind;

static op_kind kind_of(tensor_port_collective_op op)
{
    switch (op) {
    case TENSOR_PORT_REDUCE:
    case TENSOR_PORT_ALLREDUCE:
    case TENSOR_PORT_SCAN:
    case TENSOR_PORT_EXSCAN:
    case TENSOR_PORT_REDUCE_SCATTER: return REDUCTION;
    case TENSOR_PORT_BROADCAST:
    case TENSOR_PORT_GATHER:
    case TENSOR_PORT_ALLGATHER:
    case TENSOR_PORT_SCATTER:
    case TENSOR_PORT_ALLTOALL:
    case TENSOR_PORT_SENDRECV:
    case TENSOR_PORT_BARRIER: return MOVE;
    }
    return UNKNOWN;
}

static bool reduces(tensor_port_collective_op op)
{
    return kind_of(op) == REDUCTION;
}

/* Whether MPI can compute on the type, and not just move it. */
static bool is_computable(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2: break;
    case TENSOR_F32:
    case TENSOR_F64:
    case TENSOR_I8:
    case TENSOR_U8:
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_I32:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: return true;
    }
    return false;
}

/* C's own types, as frameworks use them. MPI has no 8-bit or 16-bit floats, so they can only be
 * moved. MPI_DATATYPE_NULL for a type that is newer than this port. */
static MPI_Datatype type_of(tensor_dtype dtype)
{
    const bool wide = sizeof(long) == sizeof(int64_t);
    switch (dtype) {
    case TENSOR_F32: return MPI_FLOAT;
    case TENSOR_F64: return MPI_DOUBLE;
    case TENSOR_I8: return MPI_SIGNED_CHAR;
    case TENSOR_U8:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_BOOL: return MPI_UNSIGNED_CHAR;
    case TENSOR_I16: return MPI_SHORT;
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_U16: return MPI_UNSIGNED_SHORT;
    case TENSOR_I32: return MPI_INT;
    case TENSOR_U32: return MPI_UNSIGNED;
    case TENSOR_I64: return wide ? MPI_LONG : MPI_LONG_LONG;
    case TENSOR_U64: return wide ? MPI_UNSIGNED_LONG : MPI_UNSIGNED_LONG_LONG;
    }
    return MPI_DATATYPE_NULL;
}

static MPI_Op op_of(const tensor_port_collective *r)
{
    const bool logical = r->dtype == TENSOR_BOOL;
    switch (r->reduction) {
    case TENSOR_PROD: return MPI_PROD;
    case TENSOR_MIN: return MPI_MIN;
    case TENSOR_MAX: return MPI_MAX;
    case TENSOR_AND: return logical ? MPI_LAND : MPI_BAND;
    case TENSOR_OR: return logical ? MPI_LOR : MPI_BOR;
    case TENSOR_XOR: return logical ? MPI_LXOR : MPI_BXOR;
    default: return MPI_SUM;
    }
}

static tensor_status check(const tensor_port_call *call, void *group,
                           const tensor_port_collective *r)
{
    (void)group;
    if (type_of(r->dtype) == MPI_DATATYPE_NULL)
        return refuse(call, TENSOR_ERR_UNSUPPORTED, "this port does not know the type");
    if (kind_of(r->op) == UNKNOWN)
        return refuse(call, TENSOR_ERR_UNSUPPORTED, "this port does not know the operation");
    const char *no_type =
        tensor_dtype_size(r->dtype) == 1 ? "MPI has no 8-bit floats" : "MPI has no 16-bit floats";
    const char *lack = r->input_count > INT_MAX || r->output_count > INT_MAX ? "MPI-3 counts in int"
                       : !reduces(r->op)                                     ? NULL
                       : !is_computable(r->dtype)                            ? no_type
                       : r->reduction == TENSOR_AVG                          ? "MPI has no average"
                       : r->prescale != 1 || r->postscale != 1               ? "MPI has no scales"
                                                                             : NULL;
    return lack ? refuse(call, TENSOR_ERR_UNSUPPORTED, lack) : TENSOR_OK;
}

/* ---- The calls ---- */

#define CALL(x, blocking, nonblocking, ...)                                                        \
    ((x)->blocks ? blocking(__VA_ARGS__) : nonblocking(__VA_ARGS__, (x)->requests))

/* Returns whether the blocks are all of one size. */
static bool lay_out(const int64_t *given, int ranks, int *counts, int *offsets)
{
    bool even = true;
    for (int i = 0; given && i < ranks; i++) {
        counts[i] = (int)given[i];
        offsets[i] = i ? offsets[i - 1] + counts[i - 1] : 0;
        even &= counts[i] == counts[0];
    }
    return even;
}

static int start_reduction(operation *x, int rank, bool even)
{
    const tensor_port_collective *r = x->r;
    const int count = (int)r->input_count;
    MPI_Op op = op_of(r);
    const bool in_place =
        r->in_place && !x->spare && (r->op != TENSOR_PORT_REDUCE || rank == r->root);
    const void *from = in_place ? MPI_IN_PLACE : x->input;
    void *to = x->spare ? x->spare : x->output;
    switch (r->op) {
    case TENSOR_PORT_REDUCE:
        return CALL(x, MPI_Reduce, MPI_Ireduce, from, to, count, x->type, op, r->root, x->comm);
    case TENSOR_PORT_ALLREDUCE:
        return CALL(x, MPI_Allreduce, MPI_Iallreduce, from, to, count, x->type, op, x->comm);
    case TENSOR_PORT_SCAN:
        return CALL(x, MPI_Scan, MPI_Iscan, from, to, count, x->type, op, x->comm);
    case TENSOR_PORT_EXSCAN:
        return CALL(x, MPI_Exscan, MPI_Iexscan, from, to, count, x->type, op, x->comm);
    default:
        return even ? CALL(x, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, from, to,
                           *x->input_counts, x->type, op, x->comm)
                    : CALL(x, MPI_Reduce_scatter, MPI_Ireduce_scatter, from, to, x->input_counts,
                           x->type, op, x->comm);
    }
}

static int start_sendrecv(operation *x)
{
    const tensor_port_collective *r = x->r;
    const int error = r->source < 0
                          ? MPI_SUCCESS
                          : MPI_Irecv(x->spare ? x->spare : x->output, (int)r->output_count,
                                      x->type, r->source, r->recv_tag, x->comm, x->requests);
    if (error != MPI_SUCCESS || r->destination < 0)
        return error;
    return MPI_Isend(x->input, (int)r->input_count, x->type, r->destination, r->send_tag, x->comm,
                     x->requests + 1);
}

/* Only in an allgather does every rank know whether the blocks are even. */
static int start_move(operation *x, int rank, bool even)
{
    const tensor_port_collective *r = x->r;
    const int given = (int)r->input_count, wanted = (int)r->output_count;
    const bool rooted = r->op == TENSOR_PORT_GATHER || r->op == TENSOR_PORT_SCATTER;
    const bool in_place = r->in_place && (!rooted || rank == r->root);
    const void *from = in_place ? MPI_IN_PLACE : x->input;
    switch (r->op) {
    case TENSOR_PORT_BROADCAST:
        return CALL(x, MPI_Bcast, MPI_Ibcast, x->output, wanted, x->type, r->root, x->comm);
    case TENSOR_PORT_GATHER:
        return CALL(x, MPI_Gatherv, MPI_Igatherv, from, given, x->type, x->output, x->output_counts,
                    x->output_offsets, x->type, r->root, x->comm);
    case TENSOR_PORT_ALLGATHER:
        return even ? CALL(x, MPI_Allgather, MPI_Iallgather, from, given, x->type, x->output, given,
                           x->type, x->comm)
                    : CALL(x, MPI_Allgatherv, MPI_Iallgatherv, from, given, x->type, x->output,
                           x->output_counts, x->output_offsets, x->type, x->comm);
    case TENSOR_PORT_SCATTER:
        return CALL(x, MPI_Scatterv, MPI_Iscatterv, x->input, x->input_counts, x->input_offsets,
                    x->type, in_place ? MPI_IN_PLACE : x->output, wanted, x->type, r->root,
                    x->comm);
    case TENSOR_PORT_ALLTOALL:
        return CALL(x, MPI_Alltoallv, MPI_Ialltoallv, from, x->input_counts, x->input_offsets,
                    x->type, x->output, x->output_counts, x->output_offsets, x->type, x->comm);
    case TENSOR_PORT_BARRIER: return MPI_Ibarrier(x->comm, x->requests);
    default: return start_sendrecv(x);
    }
}

/* In place, MPI would put a scattered reduction at the start of the input, and it has no
 * non-blocking sendrecv. An empty output may lie at the input's address, which MPI forbids.
 * And rank 0 of an exscan has no output, though MPI may write one. */
static bool needs_spare(const tensor_port_collective *r, int rank)
{
    if (r->op == TENSOR_PORT_REDUCE_SCATTER || r->op == TENSOR_PORT_SENDRECV)
        return r->in_place || r->output_count == 0;
    return r->op == TENSOR_PORT_EXSCAN && rank == 0;
}

static void release(operation *x)
{
    free(x->spare);
    free(x);
}

static tensor_status start(const tensor_port_call *call, void *group,
                           const tensor_port_collective *r, void **handle)
{
    const tensor_status supported = check(call, group, r);
    if (supported)
        return supported;
    int rank, ranks;
    MPI_Comm comm = *(MPI_Comm *)group;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    operation *x = calloc(1, sizeof *x + 4 * ranks * sizeof *x->lists);
    const int64_t longer = r->input_count > r->output_count ? r->input_count : r->output_count;
    void *spare = needs_spare(r, rank) ? malloc(longer * tensor_dtype_size(r->dtype) + 1) : NULL;
    if (!x || (!spare && needs_spare(r, rank))) {
        free(x);
        free(spare);
        return refuse(call, TENSOR_ERR_MEMORY, "out of memory for a collective");
    }
    *x = (operation){.requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL},
                     .r = r,
                     .comm = comm,
                     .blocks = *(bool *)call->device,
                     .type = type_of(r->dtype),
                     .input = r->input.memory ? tensor_port_pointer(r->input) : NULL,
                     .output = r->output.memory ? tensor_port_pointer(r->output) : NULL,
                     .spare = spare,
                     .input_counts = x->lists,
                     .input_offsets = x->lists + ranks,
                     .output_counts = x->lists + 2 * ranks,
                     .output_offsets = x->lists + 3 * ranks};
    const bool even_input = lay_out(r->input_counts, ranks, x->input_counts, x->input_offsets);
    const bool even_output = lay_out(r->output_counts, ranks, x->output_counts, x->output_offsets);
    const int error =
        reduces(r->op) ? start_reduction(x, rank, even_input) : start_move(x, rank, even_output);
    if (error == MPI_SUCCESS)
        *handle = x;
    else
        release(x);
    return status_of(call, error);
}

static tensor_status poll(const tensor_port_call *call, void *group, void *handle, int32_t *done)
{
    (void)group;
    operation *x = handle;
    MPI_Status statuses[2];
    int complete = 0;
    const int error = MPI_Testall(2, x->requests, &complete, statuses);
    *done = complete;
    if (complete && x->spare && x->r->op != TENSOR_PORT_EXSCAN && x->r->output_count)
        memcpy(x->output, x->spare, x->r->output_count * tensor_dtype_size(x->r->dtype));
    if (complete || error != MPI_SUCCESS)
        release(x);
    return status_of(call, error);
}

/* MPI cannot cancel a collective, so its memory and its communicator stay for good. */
static void abandon(const tensor_port_call *call, void *group, void *handle)
{
    static operation *volatile abandoned;
    (void)call;
    *(MPI_Comm *)group = MPI_COMM_NULL;
    ((operation *)handle)->next = abandoned;
    abandoned = handle;
}

const tensor_port *tensor_port_entry(void)
{
    static const tensor_port table = {
        .size = sizeof table,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "mpi",
        .open = open_device,
        .group_create = group_create,
        .group_destroy = group_destroy,
        .collective_check = check,
        .collective_start = start,
        .collective_poll = poll,
        .collective_abort = abandon,
    };
    return &table;
}
