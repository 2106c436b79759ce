/* Packets: pieces with their source and destination, laid end to end, for wires that forward. */
#ifndef TENSOR_COMM_WIRE_PACKET_H
#define TENSOR_COMM_WIRE_PACKET_H

#include "comm/communicator.h"

/* A packet for no one only takes up room. */
enum { TENSOR_EVERYONE = -1, TENSOR_NO_ONE = -2 };

/* Followed by its bytes, padded to a multiple of 8. */
typedef struct tensor_packet {
    int32_t source, destination;
    int64_t bytes;
} tensor_packet;

typedef struct tensor_packets {
    char *data;
    int64_t used, capacity;
} tensor_packets;

static inline int64_t tensor_packet_size(int64_t bytes)
{
    return (int64_t)sizeof(tensor_packet) + tensor_round_up(bytes, 8);
}

/* The packet after `item`, or with null the first. Null at the end. */
static inline tensor_packet *tensor_packet_after(const tensor_packets *list,
                                                 const tensor_packet *item)
{
    char *next = item ? (char *)item + tensor_packet_size(item->bytes) : list->data;
    return next < list->data + list->used ? (tensor_packet *)next : NULL;
}

/* Drops a packet that does not fit. Only ranks that describe different steps can cause that, and
 * their vote fails; or else damage, and then the packet is missed at its destination. */
void tensor_packets_add(tensor_packets *list, const tensor_packet *item, const void *data);
/* Adds the pieces that this rank sends in the channel's step. */
void tensor_packets_write(tensor_packets *list, const tensor_channel *channel);
/* Whether a list from another rank is whole packets, between ranks that exist. */
bool tensor_packets_are_valid(const tensor_packets *list, int ranks);
/* Points the channel's `in` at the packets that it expects. Returns a rank whose piece is not among
 * them, or TENSOR_NOBODY. */
int tensor_packets_deliver(const tensor_packets *list, tensor_channel *channel);

#endif
