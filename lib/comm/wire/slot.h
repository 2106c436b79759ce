/* The slots of the shared-memory segment, and the protocol on them.
 *
 * A rank writes its vote and pieces into a slot of its own, publishes the step's number, and reads
 * the others' slots once they show that number too. Two slots in turn are enough: a rank publishes
 * step s only when it has finished reading step s - 1, so whoever has seen every rank's step s may
 * write step s + 1 over step s - 1. The release and acquire on the number order both the reads and
 * the writes. Ranks are given by their places on the host. */
#ifndef TENSOR_COMM_WIRE_SLOT_H
#define TENSOR_COMM_WIRE_SLOT_H

#include "comm/communicator.h"

typedef struct tensor_slot {
    _Alignas(2 * TENSOR_LINE_BYTES) _Atomic uint64_t step;
    tensor_vote vote;
    char head[TENSOR_SLOT_HEAD_BYTES];
    char body[TENSOR_SLOT_BYTES];
} tensor_slot;

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics between processes must be lock-free");
_Static_assert(offsetof(tensor_slot, body) == TENSOR_LINE_BYTES, "the body starts a cache line");

/* One rank's part of the segment. */
#define TENSOR_SEGMENT_SHARE sizeof(tensor_slot[TENSOR_CHANNELS][2])

static inline tensor_slot *tensor_slot_of(const tensor_channel *channel, int place, uint64_t step)
{
    return (tensor_slot *)channel->comm->segment + (place * TENSOR_CHANNELS + channel->index) * 2 +
           step % 2;
}

static inline void tensor_slot_publish(tensor_slot *slot, const tensor_vote *vote, uint64_t step)
{
    slot->vote = *vote;
    atomic_store_explicit(&slot->step, step, memory_order_release);
}

static inline bool tensor_slot_shows(const tensor_slot *slot, uint64_t step)
{
    return atomic_load_explicit(&slot->step, memory_order_acquire) == step;
}

/* The address of the piece from one rank to another, in the step that the channel describes.
 *
 * A short piece shares a cache line with its vote. A longer piece with a single reader alternates
 * between the writer's slot and the reader's. In an exchange, each rank then writes to the lines
 * that it has just read, which its core already holds. Ranks that describe different steps may
 * overwrite each other's pieces, but then their vote fails and no piece is read. */
static inline char *tensor_slot_piece(const tensor_channel *channel, uint64_t step, int source,
                                      int destination)
{
    const int ranks = channel->comm->topology.local_count;
    const bool is_short = channel->piece_bytes <= TENSOR_SLOT_HEAD_BYTES;
    const bool turned = step & 2 && !is_short && (!channel->multicast || ranks == 2);
    if (channel->multicast)
        destination = source + 1 < ranks ? source + 1 : 0;
    const int above = turned ? source - destination - 1 : destination - source - 1;
    char *slot = (char *)tensor_slot_of(channel, turned ? destination : source, step);
    return slot + (is_short ? offsetof(tensor_slot, head) : offsetof(tensor_slot, body)) +
           channel->piece_bytes * (above < 0 ? above + ranks : above);
}

#endif
