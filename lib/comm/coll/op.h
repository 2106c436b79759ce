/* The operations, and the rules that the full path and the fast path both follow. */
#ifndef TENSOR_COMM_COLL_OP_H
#define TENSOR_COMM_COLL_OP_H

#include "comm/communicator.h"
#include "comm/hash.h"

/* The operations are those of tensor_port_collective_op, and these. */
enum {
    TENSOR_OP_FUSED = TENSOR_PORT_BARRIER + 1,
    TENSOR_OP_SPLIT,
    TENSOR_OP_EXACT,
    TENSOR_OP_COUNT
};

/* Which ranks' inputs reach which ranks' outputs. */
typedef enum tensor_flow {
    TENSOR_FLOW_NONE,
    TENSOR_FLOW_ALL,
    TENSOR_FLOW_TO_ROOT,
    TENSOR_FLOW_FROM_ROOT,
    TENSOR_FLOW_ROOT_TO_OTHERS,
    TENSOR_FLOW_UPWARDS,
    TENSOR_FLOW_STRICTLY_UPWARDS
} tensor_flow;

typedef struct tensor_op {
    const char *name;
    tensor_flow flow;
    bool reduces;
    bool scatters; /* The input is a block of rows for each rank. */
    bool gathers;  /* The output is a block of rows from each rank. */
    bool is_exact; /* It reduces the rows too, and rounds once. */
} tensor_op;

extern const tensor_op tensor_ops[TENSOR_OP_COUNT];

static inline bool tensor_op_flows(const tensor_op *op, int root, int from, int to)
{
    switch (op->flow) {
    case TENSOR_FLOW_TO_ROOT: return to == root;
    case TENSOR_FLOW_FROM_ROOT: return from == root;
    case TENSOR_FLOW_ROOT_TO_OTHERS: return from == root && to != from;
    case TENSOR_FLOW_UPWARDS: return from <= to;
    case TENSOR_FLOW_STRICTLY_UPWARDS: return from < to;
    case TENSOR_FLOW_ALL: return true;
    case TENSOR_FLOW_NONE: break;
    }
    return false;
}

static inline bool tensor_op_is_scan(const tensor_op *op)
{
    return op->flow == TENSOR_FLOW_UPWARDS || op->flow == TENSOR_FLOW_STRICTLY_UPWARDS;
}

static inline bool tensor_op_is_from_root(const tensor_op *op)
{
    return op->flow == TENSOR_FLOW_FROM_ROOT || op->flow == TENSOR_FLOW_ROOT_TO_OTHERS;
}

/* Whether a rank has an output, and whether it has an input. */
static inline bool tensor_op_gets(const tensor_op *op, int root, int rank)
{
    return tensor_op_flows(op, root, tensor_op_is_from_root(op) ? root : 0, rank);
}

static inline bool tensor_op_gives(const tensor_op *op, int root, int rank)
{
    return !tensor_op_is_from_root(op) || rank == root;
}

/* ---- Reductions ---- */

/* A scan has no average. */
static inline bool tensor_op_takes(const tensor_op *op, tensor_reduction reduction)
{
    return reduction != TENSOR_AVG || !tensor_op_is_scan(op);
}

static inline bool tensor_reduction_applies(const tensor_op *op, tensor_reduction reduction,
                                            tensor_dtype dtype)
{
    if (op->is_exact)
        return tensor_dtype_is_float(dtype) && (reduction == TENSOR_SUM || reduction == TENSOR_AVG);
    return tensor_reduction_is_legal(reduction, dtype) && tensor_op_takes(op, reduction);
}

/* For so many bytes from every rank, with no scales and as yet no output. */
static inline tensor_port_reduce tensor_reduce_request(const tensor_comm *comm, tensor_dtype dtype,
                                                       tensor_reduction reduction, int64_t bytes)
{
    return (tensor_port_reduce){.size = sizeof(tensor_port_reduce),
                                .dtype = dtype,
                                .reduction = reduction,
                                .count = tensor_elements(dtype, bytes),
                                .source_count = comm->size,
                                .sources = comm->sources,
                                .widen = 1,
                                .finish = 1,
                                .ranks = comm->size,
                                .prescale = 1,
                                .postscale = 1};
}

/* The size of the buffer for a piece of so many bytes. */
static inline int64_t tensor_piece_bytes_for(int64_t bytes)
{
    return tensor_round_up(bytes, bytes > TENSOR_LINE_BYTES ? TENSOR_LINE_BYTES : 8);
}

/* ---- What a vote carries ---- */

static inline uint64_t tensor_hash_choices(int op, int dtype, int reduction, int root)
{
    return tensor_mix((uint64_t)root << 32,
                      (uint32_t)op | (uint32_t)dtype << 8 | (uint32_t)reduction << 16);
}

/* The first dimension that ranks must agree on. Rows that are gathered or reduced may differ. */
static inline int tensor_first_shared_dim(const tensor_op *op)
{
    return op->gathers || op->is_exact;
}

static inline uint64_t tensor_hash_shape(uint64_t hash, const tensor_op *op, int ndim,
                                         const int64_t *shape)
{
    const int first = tensor_first_shared_dim(op);
    return tensor_hash(hash, ndim - first, shape + first);
}

/* What a move guesses: that every block has the shape of `like`, with so many rows. For gathered
 * blocks, the rest of the shape is in the signature already. */
static inline uint64_t tensor_guess_basis(const tensor_op *op, int64_t rows, const tensor_t *like)
{
    if (op->gathers)
        return (uint64_t)rows;
    return like->ndim ? tensor_hash(tensor_mix(1, (uint64_t)rows), like->ndim - 1, like->shape + 1)
                      : 0;
}

#endif
