/* The collective family. Every build can read and draw its problems. Running them, and the
 * built-in cases of rows.h, need MPI. */
#ifndef CONFORM_MPI_COLLECTIVE_H
#define CONFORM_MPI_COLLECTIVE_H

#include "reference/reference.h"
#include "runner/cases/case_list.h"
#include "runner/random/recipe.h"

extern const family collective_family;
extern struct golden_file collective_goldens, exact_goldens, f8_collective_goldens,
    f8_exact_goldens;

/* Cases are chosen by hashes of these values, so a new one goes at the end. */
typedef enum coll_op {
    OP_REDUCE,
    OP_ALLREDUCE,
    OP_SCAN,
    OP_EXSCAN,
    OP_REDUCE_SCATTER,
    OP_BROADCAST,
    OP_GATHER,
    OP_ALLGATHER,
    OP_SCATTER,
    OP_ALLTOALL,
    OP_SENDRECV,
    OP_SEND, /* With the matching recv. */
    OP_BARRIER,
    OP_ALLREDUCE_EXACT,
    OP_COUNT
} coll_op;

extern const char *const op_names[];

typedef enum op_trait {
    REDUCES = 1 << 0,
    HAS_ROOT = 1 << 1,
    SPLITS_ROWS = 1 << 2, /* An input is cut into a block of rows for each rank. */
    JOINS_ROWS = 1 << 3,  /* An output is the ranks' whole inputs, one after another. */
    POINT_TO_POINT = 1 << 4
} op_trait;

typedef struct op_row {
    tensor_port_collective_op port_op;
    unsigned traits;
} op_row;

extern const op_row op_table[];

static inline bool reduces(coll_op op)
{
    return op_table[op].traits & REDUCES;
}

static inline bool has_root(coll_op op)
{
    return op_table[op].traits & HAS_ROOT;
}

static inline bool splits_rows(coll_op op)
{
    return op_table[op].traits & SPLITS_ROWS;
}

static inline bool joins_rows(coll_op op)
{
    return op_table[op].traits & JOINS_ROWS;
}

static inline bool is_point_to_point(coll_op op)
{
    return op_table[op].traits & POINT_TO_POINT;
}

/* A choice of communicator options. */
typedef enum route {
    ROUTE_AUTO,
    ROUTE_MESSAGES,
    ROUTE_LATENCY,
    ROUTE_MESSAGES_LATENCY,
    ROUTE_BANDWIDTH,
    ROUTE_MESSAGES_BANDWIDTH,
    ROUTE_CHUNKED,
    ROUTE_MESSAGES_CHUNKED,
    ROUTE_UNCHECKED, /* Without the agreement check. */
    ROUTE_MESSAGES_UNCHECKED,
    ROUTE_BACKGROUND, /* The library's progress thread advances non-blocking calls. */
    ROUTE_COUNT
} route;

extern const char *const route_names[];

/* For tables and for parsing. is_legal() fails to compile if port.h has more. */
#define REDUCTION_COUNT (TENSOR_XOR + 1)

/* Whether the rules allow the call. An operation that does not reduce goes with TENSOR_SUM. */
bool is_legal(coll_op op, tensor_reduction reduction, tensor_dtype dtype);

/* The operations that have data. */
static const coll_op ops_1_0[] = {OP_REDUCE,         OP_ALLREDUCE, OP_SCAN,     OP_EXSCAN,
                                  OP_REDUCE_SCATTER, OP_BROADCAST, OP_GATHER,   OP_ALLGATHER,
                                  OP_SCATTER,        OP_ALLTOALL,  OP_SENDRECV, OP_SEND};
static const tensor_reduction reductions_1_0[] = {TENSOR_SUM, TENSOR_PROD, TENSOR_MIN, TENSOR_MAX,
                                                  TENSOR_AVG, TENSOR_AND,  TENSOR_OR,  TENSOR_XOR};
/* In pairs, of which the second is the first over messages. */
static const route routes_1_0[] = {
    ROUTE_AUTO,      ROUTE_MESSAGES,           ROUTE_LATENCY, ROUTE_MESSAGES_LATENCY,
    ROUTE_BANDWIDTH, ROUTE_MESSAGES_BANDWIDTH, ROUTE_CHUNKED, ROUTE_MESSAGES_CHUNKED,
    ROUTE_UNCHECKED, ROUTE_MESSAGES_UNCHECKED};

typedef struct coll_problem {
    problem base;
    coll_op op;
    tensor_reduction reduction;
    int root, tag;
    bool in_place, nonblocking;
    double prescale, postscale;
    const int64_t **splits;  /* Null, or a list for each rank. */
    const int *destinations; /* Point to point: for each rank a peer, or -1. */
    route route;
    bool own_communicator; /* One is made for this call, and freed after it. */
    int expect_rank;       /* 0, or 1 + a rank that the expected error names. */
} coll_problem;

/* The shape's rows are those of one block. */
typedef struct coll_recipe {
    recipe base;
    coll_problem call; /* Without its tensors, lists and rank count. */
    bool uneven;       /* Blocks differ in size. */
    int extra_rows;    /* For the default split to deal out, modulo the rank count. */
    int shift;         /* Point to point: how many ranks on the destination is. */
    uint64_t dropped;  /* Ranks that shrinking has taken out. The others keep their data. */
} coll_recipe;

/* Only this many of the ranks first drawn can be dropped one at a time. */
enum { DROPPABLE_RANKS = 64, COLL_STEPS = DROPPABLE_RANKS + TENSOR_MAX_DIMS + 8 };

static inline const coll_problem *as_collective(const problem *base)
{
    return (const coll_problem *)base;
}

/* ---- problem.c ---- */

coll_problem coll_problem_new(coll_op op, tensor_dtype dtype, int ranks);
/* How many ranks' inputs go into this rank's result of a reduction. */
int ranks_reduced(const coll_problem *p, int rank);
/* Whether a collective reads an input on this rank, and whether it writes an output there. */
bool rank_gives(const coll_problem *p, int rank);
bool rank_gets(const coll_problem *p, int rank);
/* Point to point: the rank that sends to this one, or -1. */
int source_of(const coll_problem *p, int rank);
/* The rows of rank `from`'s input that go to rank `to`, and where they start. */
int64_t split_count(const coll_problem *p, int from, int to);
int64_t split_start(const coll_problem *p, int from, int to);

/* ---- model.c ---- */

/* Fills a sample that has only its shape with the reference's result on `rank`. If `period` is
 * above 0, every input repeats after so many elements. */
void answer_collective(const coll_problem *p, int rank, int64_t period, sample *result);

/* ---- The entries of the family's table ---- */

void coll_offer(case_list *list);
void coll_name(const problem *base, char *name, size_t size);
rule coll_rule(const problem *base);
rule_set coll_rules(const problem *base);
convention_set coll_conventions(const problem *base, const sample *expected);
bool coll_leaves_open(const struct comparison *c, const struct difference *d);
result_kind coll_result_kind(const problem *base);
problem *coll_read(struct reader *r, int op);
void coll_write(struct json_t *entry, const problem *base);
void coll_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o);
void coll_start(void *call, outcome *o);
void coll_finish(void *call, outcome *o);
struct bound coll_bound(const problem *base, int rank, int64_t index, const criteria *by,
                        bool any_order);
struct predictor coll_predictor(const problem *base, int rank, const sample *expected);
void coll_draw(recipe *base, uint64_t *hash);
problem *coll_outline(const recipe *base);
void coll_complete(const recipe *base, problem *outline, int rank);
void coll_name_drawn(const recipe *r, const problem *base, char *name, size_t size);
bool coll_simplify(recipe *base, int step);
bool coll_restate(recipe *base, struct source *kept, const problem *given);
void coll_aim(recipe *base, int rank, const int64_t *coordinate);
void coll_leap(recipe *base, uint64_t *hash);
void coll_widen(recipe *base, uint64_t *hash, bool is_large);
int64_t coll_largest_tensor(const recipe *base, const problem *outline);
void coll_release(void);

#endif
