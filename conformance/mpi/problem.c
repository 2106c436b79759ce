/* What a collective is called, what each rank gives and gets, and which rules it tests. */
#include "collective.h"

const char *const op_names[] = {"reduce",         "allreduce",      "scan",     "exscan",
                                "reduce_scatter", "broadcast",      "gather",   "allgather",
                                "scatter",        "alltoall",       "sendrecv", "send",
                                "barrier",        "allreduce_exact"};
ASSERT_COMPLETE(op_names, OP_COUNT);

const op_row op_table[] = {
    [OP_REDUCE] = {TENSOR_PORT_REDUCE, REDUCES | HAS_ROOT},
    [OP_ALLREDUCE] = {TENSOR_PORT_ALLREDUCE, REDUCES},
    [OP_SCAN] = {TENSOR_PORT_SCAN, REDUCES},
    [OP_EXSCAN] = {TENSOR_PORT_EXSCAN, REDUCES},
    [OP_REDUCE_SCATTER] = {TENSOR_PORT_REDUCE_SCATTER, REDUCES | SPLITS_ROWS},
    [OP_BROADCAST] = {TENSOR_PORT_BROADCAST, HAS_ROOT},
    [OP_GATHER] = {TENSOR_PORT_GATHER, HAS_ROOT | JOINS_ROWS},
    [OP_ALLGATHER] = {TENSOR_PORT_ALLGATHER, JOINS_ROWS},
    [OP_SCATTER] = {TENSOR_PORT_SCATTER, HAS_ROOT | SPLITS_ROWS},
    [OP_ALLTOALL] = {TENSOR_PORT_ALLTOALL, SPLITS_ROWS},
    [OP_SENDRECV] = {TENSOR_PORT_SENDRECV, POINT_TO_POINT},
    [OP_SEND] = {TENSOR_PORT_SENDRECV, POINT_TO_POINT},
    [OP_BARRIER] = {TENSOR_PORT_BARRIER, 0},
    [OP_ALLREDUCE_EXACT] = {TENSOR_PORT_ALLREDUCE, REDUCES}, /* A port sees allreduces of i64. */
};
ASSERT_COMPLETE(op_table, OP_COUNT);

const char *const route_names[] = {
    "auto",      "messages",           "latency",   "messages_latency",
    "bandwidth", "messages_bandwidth", "chunk256",  "messages_chunk256",
    "unchecked", "messages_unchecked", "background"};
ASSERT_COMPLETE(route_names, ROUTE_COUNT);

bool is_legal(coll_op op, tensor_reduction reduction, tensor_dtype dtype)
{
    if (!reduces(op))
        return reduction == TENSOR_SUM;
    if (op == OP_ALLREDUCE_EXACT)
        return is_float(dtype) && (reduction == TENSOR_SUM || reduction == TENSOR_AVG);
    switch (reduction) {
    case TENSOR_SUM:
    case TENSOR_PROD:
    case TENSOR_MIN:
    case TENSOR_MAX: return dtype != TENSOR_BOOL;
    case TENSOR_AVG: return dtype != TENSOR_BOOL && op != OP_SCAN && op != OP_EXSCAN;
    case TENSOR_AND:
    case TENSOR_OR:
    case TENSOR_XOR: return !is_float(dtype);
    }
    return false;
}

coll_problem coll_problem_new(coll_op op, tensor_dtype dtype, int ranks)
{
    coll_problem p = {.base = problem_new(&collective_family, dtype, ranks),
                      .op = op,
                      .prescale = 1,
                      .postscale = 1};
    /* No declaration of a port's can change that operation's bits. */
    p.base.exact = op == OP_ALLREDUCE_EXACT;
    return p;
}

void coll_name(const problem *base, char *name, size_t size)
{
    const coll_problem *p = as_collective(base);
    snprintf(name, size, "coll.%s.%s.%s.%s.r%d", op_names[p->op],
             reduces(p->op) ? tensor_reduction_name(p->reduction) : "move",
             tensor_dtype_name(base->dtype), p->in_place ? "in_place" : "out_of_place",
             base->ranks);
}

/* ---- Each rank's part ---- */

int ranks_reduced(const coll_problem *p, int rank)
{
    return p->op == OP_SCAN ? rank + 1 : p->op == OP_EXSCAN ? rank : p->base.ranks;
}

int source_of(const coll_problem *p, int rank)
{
    for (int r = 0; r < p->base.ranks; r++)
        if (p->destinations[r] == rank)
            return r;
    return -1;
}

bool rank_gives(const coll_problem *p, int rank)
{
    switch (p->op) {
    case OP_BROADCAST:
    case OP_SCATTER: return rank == p->root;
    case OP_SEND:
    case OP_SENDRECV: return p->destinations[rank] >= 0;
    default: return p->op != OP_BARRIER;
    }
}

bool rank_gets(const coll_problem *p, int rank)
{
    switch (p->op) {
    case OP_REDUCE:
    case OP_GATHER: return rank == p->root;
    case OP_EXSCAN: return rank > 0;
    case OP_SEND:
    case OP_SENDRECV: return source_of(p, rank) >= 0;
    default: return p->op != OP_BARRIER;
    }
}

int64_t split_count(const coll_problem *p, int from, int to)
{
    if (p->splits)
        return p->splits[from][to];
    const int64_t rows = p->base.inputs[from].shape[0];
    return rows / p->base.ranks + (to < rows % p->base.ranks);
}

int64_t split_start(const coll_problem *p, int from, int to)
{
    int64_t start = 0;
    for (int r = 0; r < to; r++)
        start += split_count(p, from, r);
    return start;
}

/* ---- Rules ---- */

result_kind coll_result_kind(const problem *base)
{
    const coll_problem *p = as_collective(base);
    if (!reduces(p->op))
        return RESULT_MOVED;
    if (p->op == OP_ALLREDUCE_EXACT)
        return RESULT_EXACT;
    const bool only_compares = p->reduction == TENSOR_MIN || p->reduction == TENSOR_MAX;
    return is_float(base->dtype) && !only_compares ? RESULT_BOUNDED : RESULT_EXACT;
}

rule coll_rule(const problem *base)
{
    const coll_problem *p = as_collective(base);
    if (p->base.expect_error)
        return RULE_COLL_AGREE;
    if (!reduces(p->op))
        return RULE_COLL_RESULT;
    if (p->op == OP_ALLREDUCE_EXACT)
        return RULE_COLL_EXACT;
    if (p->prescale != 1 || p->postscale != 1)
        return RULE_COLL_SCALE;
    switch (p->reduction) {
    case TENSOR_SUM:
    case TENSOR_PROD: return is_float(p->base.dtype) ? RULE_COLL_ORDER : RULE_COLL_WRAP;
    case TENSOR_MIN:
    case TENSOR_MAX: return RULE_COLL_MIN_MAX;
    case TENSOR_AVG: return RULE_COLL_AVERAGE;
    default: return RULE_COLL_REDUCTIONS;
    }
}

rule_set coll_rules(const problem *base)
{
    const coll_problem *p = as_collective(base);
    const bool rounds = coll_result_kind(base) == RESULT_BOUNDED;
    const bool strided = !is_dense(p->base.memory) || p->base.inputs->strides;
    return CITE(COLL_RESULT) | cite_if(reduces(p->op), CITE(COLL_REDUCTIONS)) |
           cite_if(rounds, CITE(COLL_ORDER)) |
           cite_if(rounds && is_narrow_float(p->base.dtype), CITE(COLL_ACCUMULATE)) |
           cite_if(p->op == OP_ALLREDUCE, CITE(COLL_IDENTICAL)) |
           cite_if(splits_rows(p->op), CITE(COLL_SPLIT)) |
           cite_if(p->nonblocking, CITE(COLL_PROGRESS)) | cite_if(strided, CITE(COLL_STRIDES)) |
           cite_if(sample_numel(p->base.inputs) == 0, CITE(COLL_EMPTY));
}
