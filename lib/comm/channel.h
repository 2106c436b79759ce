/* Steps, the channels that run them, and the table that a wire fills in.
 *
 * A collective is cut into chunks, and each chunk takes one or more steps. In one step, every rank
 * sends at most one piece to each rank. An algorithm describes the step on a channel, and a wire
 * carries it.
 *
 *    call -> chunks 0, 2, ... -> channel 0 -> step: out[peer], in[peer], vote -> wire
 *            chunks 1, 3, ... -> channel 1 -> likewise, where a second channel pays */
#ifndef TENSOR_COMM_CHANNEL_H
#define TENSOR_COMM_CHANNEL_H

#include "comm/operand/range.h"
#include "tuning.h"

#include <tensor/comm.h>

/* Chunks alternate between two channels, so that one is staged while the other travels. */
#define TENSOR_CHANNELS 2
/* The longest control message. Every wire that carries votes takes one, whatever chunk_bytes is. */
#define TENSOR_CONTROL_BYTES 128
#define TENSOR_NOBODY INT32_MAX

enum {
    TENSOR_TAG_UNUSED,
    TENSOR_TAG_ROLL_CALL,
    TENSOR_TAG_PRESENT,
    TENSOR_TAG_TIMED_OUT,
    TENSOR_TAG_RELAY,
    TENSOR_TAG_DIRECT,                                   /* One for each channel. */
    TENSOR_TAG_P2P = TENSOR_TAG_DIRECT + TENSOR_CHANNELS /* From here on: point to point. */
};

enum {
    TENSOR_VOTE_MISMATCH = 1,   /* The signatures differ. */
    TENSOR_VOTE_UNSURE = 2,     /* The values differ, or a rank needs the others' shapes. */
    TENSOR_VOTE_FALLIBLE = 4,   /* A device may fail later, so the call also ends with a vote. */
    TENSOR_VOTE_NOT_NATIVE = 8, /* A rank's tensors cannot be given to MPI's reduction. */
    TENSOR_VOTE_LARGEST = 16,   /* Some rank confirms the size of the largest block. */
    TENSOR_VOTE_IN_PLACE = 32   /* A rank would give MPI's allreduce a tensor in place. */
};

typedef struct tensor_vote {
    uint64_t signature; /* A hash of all that ranks must agree on. */
    uint64_t value;     /* The largest wins. */
    int32_t failed;     /* The lowest rank that has failed, or TENSOR_NOBODY. */
    uint32_t flags;
} tensor_vote;

/* Votes may be merged in any order, and more than once. */
static inline void tensor_vote_merge(tensor_vote *vote, const tensor_vote *other)
{
    vote->flags |= other->flags | (other->signature != vote->signature ? TENSOR_VOTE_MISMATCH : 0) |
                   (other->value != vote->value ? TENSOR_VOTE_UNSURE : 0);
    vote->value = other->value > vote->value ? other->value : vote->value;
    vote->failed = other->failed < vote->failed ? other->failed : vote->failed;
}

typedef struct tensor_piece {
    char *data;
    tensor_range range; /* Empty if there is no piece. Wires use only its length. */
} tensor_piece;

typedef struct tensor_wire tensor_wire;
typedef struct tensor_call tensor_call;
typedef struct tensor_channel tensor_channel;
typedef void tensor_continuation(tensor_call *call, tensor_channel *channel);

struct tensor_channel {
    tensor_comm *comm;
    int index;

    /* The step. Wires ignore a rank's piece for itself. */
    const tensor_wire *wire;
    tensor_vote vote;    /* This rank's, and after the step everyone's. */
    bool multicast;      /* Each rank sends the same bytes to all its destinations. */
    bool one_way;        /* No two ranks send pieces to each other. */
    bool is_control;     /* The pieces are control messages, not a tensor's bytes. */
    int64_t piece_bytes; /* No piece is longer. A multiple of 8. */
    tensor_piece *out;   /* By destination. */
    tensor_piece *in;    /* By source. The data lasts until the channel's next step starts. */
    /* If set, a host's leader calls it once it has its own host's pieces, to describe what it sends
     * on in their place. Only for tensor_wire_leaders. */
    tensor_continuation *condense;

    /* The wire's state. */
    MPI_Request *requests;
    int posted, cursor;
    int receives;   /* How many of the first requests each receive a piece of `in`. */
    int absent;     /* A rank whose piece did not come as expected, or TENSOR_NOBODY. */
    uint64_t steps; /* How many it has made in shared memory. */
    int gathered;   /* On a leader: how many of its host's ranks have come. */
    bool relaying;

    /* The call's state. */
    tensor_call *call;
    enum { TENSOR_CHANNEL_IDLE, TENSOR_CHANNEL_STAGING, TENSOR_CHANNEL_MOVING } state;
    tensor_continuation *then; /* Runs when the step is complete. */
    void *fence;               /* The step starts once the device has got this far. */
    int64_t chunk, phase;
    char *loaded; /* The piece of a multicast step, once it is in host memory. */
};

/* A way to carry steps. `start` begins the channel's step, and `poll` is called until it sets
 * `*done`. Neither waits. An error from either ends the communicator. */
struct tensor_wire {
    tensor_status (*start)(tensor_channel *channel);
    tensor_status (*poll)(tensor_channel *channel, bool *done);

    /* The rest may be null or false. */

    /* The longest piece that it can carry, if its memory for a step is cut into `shares`. */
    int64_t (*max_piece)(const tensor_comm *comm, int shares);
    /* Where the channel's next step will keep its piece for `peer`. A piece that is built there
     * needs no copy. */
    char *(*send_buffer)(const tensor_channel *channel, int peer);
    /* On one host, whether a rank has reached the current step. Without this,
     * a timeout needs a roll call. */
    bool (*has_arrived)(const tensor_channel *channel, int rank);
    /* MPI reads and writes each piece at its `data`, which may be on a device. Other wires copy
     * from host memory, and point `in[].data` at memory of their own. */
    bool zero_copy;
    /* Whether a second channel pays when a device is staged, and when there are several peers. */
    bool overlaps_staging, overlaps_peers;
};

#endif
