/* A collective call, from its arguments to its last step.
 *
 *  collectives.c  the public calls, and the table of operations
 *  fast_path.h    small blocking calls in shared memory, which skip all the rest
 *  check.c        one rank's arguments, and the signature that all ranks must share
 *  shapes.c       the output's shape: guessed, or learnt from the other ranks
 *  plan.c         the algorithm, the wire and the size of the pieces
 *  call.c         the order of events: the opening vote, the chunks, the closing vote
 *  agree.c        the signature's hash, and what went wrong when a vote fails
 *  step.c         pieces, between tensors and wires
 *  combine.c      the arithmetic
 *  partials.c     the arithmetic in two stages, for ranks on several hosts
 *
 * A move is a collective that does not reduce, such as a broadcast or a gather. */
#ifndef TENSOR_COMM_COLL_CALL_H
#define TENSOR_COMM_COLL_CALL_H

#include "comm/request.h"
#include "op.h"

typedef struct tensor_arguments {
    int op;
    int count;
    tensor_t *const *outputs;
    const tensor_t *const *inputs;
    tensor_reduction reduction;
    int root;
    const tensor_coll_options *options;
} tensor_arguments;

/* What ranks must agree on. What does not apply is 0. */
typedef struct tensor_signature {
    int32_t op, dtype, reduction, root;
    int32_t count; /* A fused call's tensors, or the words in an exact reduction's inner call. */
    int32_t ndim;
    double prescale, postscale;
    uint64_t splits, types, shapes; /* Hashes. The last two are for a fused call. */
    int64_t shape[TENSOR_MAX_DIMS];
} tensor_signature;

/* One input and its output. A fused call, which is tensor_allreduce_group(), has several parts.
 * They lie end to end, as if they were one tensor. */
typedef struct tensor_part {
    tensor_operand in, out;
    tensor_dtype dtype;
    tensor_range extent;
    bool same_handle; /* Input and output are one handle: in place, even if it is empty. */
    bool in_place;
    tensor_device *reducer;
} tensor_part;

/* How rows are divided among ranks. */
typedef struct tensor_blocks {
    const int64_t *cuts; /* The first row of each block, and then the row count; or null. */
    int64_t each, extra; /* Without cuts: `each` rows, and one more for the first `extra` ranks. */
    int64_t row_bytes;
} tensor_blocks;

typedef struct tensor_coll_algorithm tensor_coll_algorithm;

struct tensor_call {
    tensor_request request;
    const tensor_op *op;
    tensor_signature signature;
    /* What it votes with: `signature`, or that of the exact reduction of which it is a part. */
    const tensor_signature *terms;
    bool started;
    bool running; /* Between the opening vote and the last chunk. */

    tensor_part *parts;
    int part_count;
    const int64_t *splits; /* Null for the default. */
    int64_t *received;
    void *allocated;       /* The parts of a fused call, or a copy of the splits. */
    tensor_device *staged; /* The tensors' device, unless they are all on plain ones. */
    void *fence;   /* Before the start, the caller's work. Before the end, the call's own. */
    bool fallible; /* A device may fail: this rank's, or after the opening vote any. */

    bool ready; /* The outputs fit and there is a plan. */
    bool told;  /* Ranks have exchanged their shapes. */
    tensor_blocks in_blocks, out_blocks;
    int64_t own_largest; /* This rank's contribution to `largest`. */
    int64_t largest;     /* The most bytes that any rank has for any other. */
    int64_t total;       /* The bytes of the reduction, or of the output that all ranks get. */

    const tensor_coll_algorithm *algorithm;
    const tensor_wire *wire; /* Null if the algorithm brings its own. */
    const tensor_coll_algorithm
        *native;         /* Replaces `algorithm` if all ranks vote for it; or null. */
    bool all_in_place;   /* One rank gives MPI a tensor in place, so all ranks must. */
    bool odd_float_mode; /* A non-blocking call was made outside the default float mode. */
    int64_t piece_bytes, chunks;
    int channels;
    char *buffers;

    tensor_offloaded offloaded;
    tensor_status damage; /* A step received damaged data, which ends the communicator. */
    int failed_rank;
    tensor_peer_error error;
    tensor_part only;
};

static inline tensor_comm *tensor_call_comm(const tensor_call *call)
{
    return call->request.comm;
}

static inline void tensor_call_note(tensor_call *call, tensor_status status)
{
    tensor_request_note(&call->request, status);
}

static inline bool tensor_flows(const tensor_call *call, int from, int to)
{
    return tensor_op_flows(call->op, call->signature.root, from, to);
}

static inline bool tensor_gets(const tensor_call *call, int rank)
{
    return tensor_op_gets(call->op, call->signature.root, rank);
}

static inline bool tensor_gives(const tensor_call *call, int rank)
{
    return tensor_op_gives(call->op, call->signature.root, rank);
}

static inline int64_t tensor_first_row(const tensor_blocks *blocks, int rank)
{
    return blocks->cuts ? blocks->cuts[rank]
                        : rank * blocks->each + tensor_min(rank, blocks->extra);
}

static inline int64_t tensor_rows(const tensor_blocks *blocks, int rank)
{
    return tensor_first_row(blocks, rank + 1) - tensor_first_row(blocks, rank);
}

static inline tensor_range tensor_block(const tensor_blocks *blocks, int rank)
{
    return (tensor_range){tensor_first_row(blocks, rank) * blocks->row_bytes,
                          tensor_rows(blocks, rank) * blocks->row_bytes};
}

/* check.c */

/* Fills in the signature and the parts. Whatever it returns, `part_count` parts have been begun. */
tensor_status tensor_check_call(tensor_call *call, const tensor_arguments *arguments);

/* fused_overlap.c */

/* Where a tensor lies. A fused call allocates two of these for each part, after the parts. */
typedef struct tensor_footprint {
    uintptr_t space, start; /* The lowest byte. */
    uintptr_t low, high;    /* The span, or what is left of it modulo some stride. */
    const tensor_t *view;
    int part;
    bool written;
} tensor_footprint;

/* Refuses an output that overlaps another part's tensors. */
tensor_status tensor_check_fused_overlap(const tensor_call *call);

/* shapes.c */

/* Readies the output if its shape is known, or if it already has the shape that it would need were
 * all ranks' tensors like this rank's. Returns a value on which all ranks must agree for that guess
 * to be right. */
uint64_t tensor_guess_shapes(tensor_call *call);
/* Describes the step in which ranks tell their shapes, and readies the output after it. */
void tensor_tell_shapes(tensor_call *call, tensor_channel *channel);
/* Returns an error only for a damaged message. Other errors are noted in the call. */
tensor_status tensor_learn_shapes(tensor_call *call, const tensor_channel *channel);

/* plan.c */

/* Chooses the algorithm, and reserves all that it needs. */
tensor_status tensor_plan(tensor_call *call);
/* Changes the plan to the native algorithm, once all ranks have voted for it. */
void tensor_plan_native(tensor_call *call);
/* `staging` says whether any rank may have a device to stage. */
int tensor_plan_channels(const tensor_call *call, bool staging);

/* The longest piece that may take the fast path, or 0. The plan for any such piece is one pairwise
 * step in shared memory. */
int64_t tensor_plan_fast_path(const tensor_comm *comm);

/* call.c */

extern const tensor_request_kind tensor_collective_kind;

/* Readies a call whose arguments have been checked. */
void tensor_call_ready(tensor_call *call);
/* Begins to describe a step that carries a vote and control messages. A message may be up to
 * TENSOR_CONTROL_BYTES long, or longer if it is the only one in the step and is multicast. */
void tensor_vote_begin(tensor_call *call, tensor_channel *channel, bool multicast);
/* Starts a step that has been described. */
void tensor_step_run(tensor_call *call, tensor_channel *channel, tensor_continuation *then);

/* agree.c */

uint64_t tensor_hash_signature(const tensor_call *call);
/* Follows a vote that found a mismatch or a failure, and leaves every rank with an error. */
void tensor_diagnose(tensor_call *call, tensor_channel *channel);

/* collectives.c */

/* A barrier for tensor_comm_split(), which fails on every rank if `status` is a failure on any. */
tensor_status tensor_split_barrier(tensor_comm *comm, tensor_status status);

#endif
