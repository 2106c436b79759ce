/* Steps, and the wires that carry them.
 *
 * In one step every rank gives at most one piece to each rank. The algorithms describe steps, and
 * any wire can carry them: the window, messages relayed in log P rounds, or direct messages. The
 * first two also merge a vote from every rank, and are safe when ranks describe different steps. */
#ifndef TENSOR_COMM_CHANNEL_H
#define TENSOR_COMM_CHANNEL_H

#include "comm/operand/range.h"
#include "tuning.h"

#include <tensor/comm.h>

/* A call's chunks take turns on two tracks, so that one chunk is staged while another travels. */
#define TENSOR_CHANNELS 2
/* Any rank may give each other this much in a step with a vote, whatever chunk_bytes is. */
#define TENSOR_CONTROL_BYTES 128
#define TENSOR_NOBODY INT32_MAX

enum {
    TENSOR_TAG_UNUSED,
    TENSOR_TAG_ROLL_CALL,
    TENSOR_TAG_PRESENT,
    TENSOR_TAG_TIMED_OUT,
    TENSOR_TAG_RELAY,
    TENSOR_TAG_DIRECT,                                   /* One for each track. */
    TENSOR_TAG_P2P = TENSOR_TAG_DIRECT + TENSOR_CHANNELS /* From here on: point to point. */
};

enum {
    TENSOR_VOTE_MISMATCH = 1, /* The terms differ. */
    TENSOR_VOTE_UNSURE = 2,   /* The values differ, or a rank's output awaits the true shapes. */
    TENSOR_VOTE_FALLIBLE = 4, /* A rank's device may yet fail, so the call ends with a vote too. */
    TENSOR_VOTE_NOT_NATIVE = 8,
    TENSOR_VOTE_LARGEST = 16 /* A rank has a block as large as all were told that the largest is. */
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

    /* The step. Wires pass over a rank's piece for itself. */
    const tensor_wire *wire;
    tensor_vote vote;    /* This rank's, and after the step everyone's. */
    bool multicast;      /* Each rank gives the same bytes to all the ranks that it gives to. */
    bool one_way;        /* No two ranks give pieces to each other. */
    bool is_control;     /* The pieces are not a tensor's bytes, and decide what ranks do next. */
    int64_t piece_bytes; /* No piece is longer. A multiple of 8. */
    tensor_piece *out;   /* By destination. */
    tensor_piece *in;    /* By source. Direct messages land at `data`; other wires point it at their
                            own memory, which lasts until the track's next step starts. */

    /* The wire's state. */
    MPI_Request *requests;
    int posted, cursor;
    int receives;   /* How many of the requests, from the first, bring a piece of `in` each. */
    int absent;     /* A rank whose piece did not come as expected, or TENSOR_NOBODY. */
    uint64_t steps; /* Made in the window. */

    /* The call's state. */
    tensor_call *call;
    enum { TENSOR_CHANNEL_IDLE, TENSOR_CHANNEL_STAGING, TENSOR_CHANNEL_MOVING } state;
    tensor_continuation *then; /* Runs when the step is complete. */
    void *fence;               /* The step starts once the device has got this far. */
    int64_t chunk, phase;
    char *loaded; /* The piece of a shared step, once it is in host memory. */
};

/* An error from a wire is the end of the communicator. */
struct tensor_wire {
    tensor_status (*start)(tensor_channel *channel);
    tensor_status (*poll)(tensor_channel *channel, bool *done);

    /* The rest may be null or false. */

    /* The longest piece that it can carry, if its memory for a step is cut into `shares`. */
    int64_t (*max_piece)(const tensor_comm *comm, int shares);
    /* Where the channel's next step will keep its piece for `peer`. A piece that is built there
     * needs no copy. */
    char *(*send_buffer)(const tensor_channel *channel, int peer);
    /* Whether a rank has reached the current step. Without this, a timeout needs a roll call. */
    bool (*has_arrived)(const tensor_channel *channel, int rank);
    /* It merges every rank's vote, and is safe even if ranks describe different steps. */
    bool carries_vote;
    /* MPI reads and writes each piece at its `data`, which may be on a device. Other wires copy
     * from host memory, and point `in[].data` at memory of their own. */
    bool zero_copy;
    /* Whether a second channel pays when a device is staged, and when there are several peers. */
    bool overlaps_staging, overlaps_peers;
};

#endif
