/* A slow, plain implementation of docs/spec.md, as pure functions. It shares no code with the
 * library. Any element can be computed alone, so that diagnosis need not compute a whole tensor. */
#ifndef REFERENCE_REFERENCE_H
#define REFERENCE_REFERENCE_H

#include "base/sample.h"
#include "faults.h"

/* One element of a result. */
typedef struct answer {
    uint64_t bits;
    int64_t index; /* For max pooling. */
    bool skipped;  /* A fault leaves the element unwritten. */
} answer;

/* ---- elementwise.c ---- */

/* Uses only the types of the request's arrays. `bits` is the element of a copy's input, or else of
 * the output as it was. */
answer reference_elementwise(const tensor_port_elementwise *r, const behaviour *m, uint64_t bits);

/* ---- pool.c and window.c ---- */

/* The request's own arrays are unused. These are dense in its layout. The gradient of max works
 * from `input` where it has no indices. */
typedef struct pool_task {
    tensor_port_pool r;
    sample input, grad_output, indices;
} pool_task;

/* Cells in one plane of the input, of the output, and of whichever the request's pass writes. */
int64_t input_cells(const tensor_port_pool *r);
int64_t output_cells(const tensor_port_pool *r);
int64_t result_cells(const tensor_port_pool *r);
/* Where a cell lies in a dense tensor with planes of `cells`. Planes count channels first. */
int64_t place_in_layout(const tensor_port_pool *r, int64_t cells, int64_t plane, int64_t cell);
/* Works out axes[].output, and SAME's padding. Returns whether the geometry is legal. */
bool resolve_windows(tensor_port_pool *r);
/* Whether x to the power of Lp's `p` depends on the sign of x. */
bool sign_matters(double p);
/* `count` cells of one plane of the result, from `first`. */
void reference_pool(const pool_task *task, const behaviour *m, int64_t plane, int64_t first,
                    int64_t count, answer *answers);

/* ---- collective.c ---- */

/* A call as one rank would see it if it had every rank's input. Counts are in elements. */
typedef struct collective_task {
    tensor_port_collective r; /* Its buffers and lists are unused. */
    int rank, ranks;
    const sample *inputs;         /* By rank. Absent where a rank has none. */
    const int64_t *const *blocks; /* How each rank splits its input, where the operation does. */
} collective_task;

/* How many ranks' inputs go into this rank's result. */
int ranks_in_result(const collective_task *task, fault_id fault);
answer reference_collective(const collective_task *task, const behaviour *m, int64_t index);

/* ---- exact.c ---- */

/* A port never computes an exact reduction, so these are not among a port's faults. */
typedef enum exact_fault {
    EXACT_NO_FAULT,
    EXACT_ROUNDS_EACH_RANK,    /* Each rank's own sum is rounded before the ranks' are added. */
    EXACT_DIVIDES_ROUNDED_SUM, /* An average is rounded twice. */
    EXACT_ROUNDS_THROUGH_F64,  /* So is a result of a narrower type. */
    EXACT_ASSUMES_EVEN_ROWS,   /* An average takes every rank to have rank 0's row count. */
    EXACT_STARTS_AT_ZERO,      /* So no sum is -0. */
    EXACT_IDLE_RANK_ADDS_ZERO, /* Likewise, but only if some rank has no rows. */
    EXACT_FLUSHES,             /* Subnormal inputs count as zeros. */
    EXACT_FAULT_COUNT
} exact_fault;

/* The bits of one element of the result, from every rank's input. */
uint64_t reference_exact(const sample *inputs, int ranks, tensor_reduction reduction,
                         exact_fault fault, int64_t column);

/* ---- port.c ---- */

/* Options: fault=NAME, variant=NAME, profile=NAME for conventions to keep without declaring them,
 * and rank=N for a fault that is about one rank. */
const tensor_port *reference_port(void);

#endif
