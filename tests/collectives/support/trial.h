/* One call of any operation, on data that differs by rank and index, checked against a model. */
#ifndef PROGRAMS_TRIAL_H
#define PROGRAMS_TRIAL_H

#include "harness.h"

/* The operations are those of tensor_port_collective_op, where sendrecv is a shift around a ring,
 * and this. */
enum { FUSED = TENSOR_PORT_BARRIER + 1, OPERATIONS };
enum { FUSED_COUNT = 3, MOST_RANKS = 128 };

typedef enum layout {
    DENSE,
    OFFSET,  /* Aligned to its element only. */
    STRIDED, /* Transposed, with gaps. */
    GROWING, /* An output starts empty. */
    LAYOUTS
} layout;

typedef enum spread { EVEN, UNEVEN, ALL_ON_ONE, SPREADS } spread;

/* Ranks give the same plan, but for the layout and the device. */
typedef struct plan {
    int op;
    int64_t rows, width; /* Of a tensor, or of a typical block. */
    spread spread;
    int root;
    bool in_place;
    bool any_order; /* The data gives one sum in any order. */
    uint64_t seed;
    layout layout;
    tensor_device *device;
} plan;

typedef struct trial {
    plan plan;
    tensor_comm *comm;
    int rank, ranks, count;
    tensor_t *inputs[FUSED_COUNT], *outputs[FUSED_COUNT];
    int64_t splits[MOST_RANKS], received[MOST_RANKS];
    tensor_envelope envelope;
} trial;

/* Whether the operation's data is a block of rows for each rank, or from each. */
static inline bool has_blocks(int op)
{
    return op == TENSOR_PORT_GATHER || op == TENSOR_PORT_ALLGATHER || op == TENSOR_PORT_SCATTER ||
           op == TENSOR_PORT_REDUCE_SCATTER || op == TENSOR_PORT_ALLTOALL;
}

/* Of a trial's tensors, or of the first of a fused call's: f32, or an 8-bit float. */
extern tensor_dtype trial_type;

/* For an operation up to alltoall. */
const char *trial_name(int op);
uint64_t scramble(uint64_t value);

void trial_prepare(trial *t, tensor_comm *comm, const plan *given);
tensor_status trial_call(trial *t, tensor_request **request);
/* Each checks the tensors, as they must be after a success or after a refusal, and frees them. */
void trial_verify(trial *t);
void trial_verify_unchanged(trial *t);
void trial_discard(trial *t);
/* All of it, blocking. */
void trial_run(tensor_comm *comm, const plan *given);
/* Every operation, placement, spread and layout, at each of these row counts. */
void trial_sweep(tensor_comm *comm, tensor_device *device, const int64_t *rows, int count);

#endif
