/* Relayed messages, in Bruck's pattern: in round k each rank sends one message, to the rank 2^k
 * above it. The message has the rank's vote so far, and the packets whose route passes that way. A
 * packet is a piece with its source and destination.
 *
 * A step costs ceil(log2 P) messages each way. A piece for one rank travels up to that many times,
 * and a piece for all reaches each rank once. The pattern does not depend on the pieces. */
#include "wire.h"

#include <string.h>

enum { EVERYONE = -1 };
enum { RECEIVE, FIRST_SEND, SECOND_SEND }; /* The channel's requests. */

/* A message is a header and then packets. */
typedef struct relay_header {
    tensor_vote vote;
    uint32_t is_control; /* As in the sender's channel. */
    uint32_t checksum;   /* Of the rest of the message, except for a tensor's bytes. */
} relay_header;

/* Followed by its bytes, padded to a multiple of 8. */
typedef struct packet {
    int32_t source, destination;
    int64_t bytes;
} packet;

/* A message that reaches this length continues in a second one. Two messages that MPI sends eagerly
 * arrive sooner than one that needs its rendezvous protocol. */
#define FIRST_SEND_BYTES (TENSOR_RELAY_CUT_BYTES + TENSOR_LINE_BYTES)

static int64_t packet_size(const packet *item)
{
    return (int64_t)sizeof *item + tensor_round_up(item->bytes, 8);
}

int64_t tensor_relay_size(tensor_relay *relay, int ranks, int rounds)
{
    /* With two ranks no piece travels twice, so they relay more. */
    const int64_t share = ranks == 2 ? TENSOR_RELAY_BYTES : TENSOR_RELAY_BYTES / ranks;
    const int64_t max_piece = tensor_max(share, TENSOR_RELAY_PIECE_BYTES);
    relay->max_piece = tensor_min(max_piece, TENSOR_RELAY_LIMIT_BYTES / ranks) & -TENSOR_LINE_BYTES;
    relay->max_piece = tensor_max(relay->max_piece, TENSOR_CONTROL_BYTES);
    relay->message_bytes =
        (int64_t)sizeof(relay_header) + ranks * ((int64_t)sizeof(packet) + relay->max_piece);
    return (rounds + 2) * relay->message_bytes;
}

static char *inbox(const tensor_relay *relay)
{
    return relay->memory + relay->message_bytes;
}

/* Each hop of a packet for one rank covers the lowest set bit of its remaining distance. */
static bool leaves_now(const tensor_comm *comm, const packet *item)
{
    const int64_t size = comm->size, distance = comm->relay->distance;
    if (item->destination == EVERYONE)
        return (comm->rank - item->source + size) % size + distance < size;
    const int64_t left = (item->destination - comm->rank + size) % size;
    return (left & -left) == distance;
}

/* Adds a packet to the outgoing message. Returns false if it does not fit, which only damage can
 * cause. */
static bool append(const tensor_relay *relay, int64_t *used, const packet *item, const void *data)
{
    if (packet_size(item) > relay->message_bytes - *used)
        return false;
    memcpy(relay->memory + *used, item, sizeof *item);
    memcpy(relay->memory + *used + sizeof *item, data, (size_t)item->bytes);
    *used += packet_size(item);
    return true;
}

/* Returns false unless the message is a header and whole packets, between ranks that exist. */
static bool find_checksum(const tensor_comm *comm, const relay_header *head, int64_t length,
                          uint32_t *checksum)
{
    if (length < (int64_t)sizeof *head)
        return false;
    uint64_t sum = tensor_checksum(head->is_control, &head->vote, sizeof head->vote);
    for (int64_t at = sizeof *head; at < length;) {
        const packet *item = (const packet *)((const char *)head + at);
        const int64_t room = length - at - (int64_t)sizeof *item;
        if (room < 0 || item->bytes < 0 || item->bytes > (room & -8) || item->source < 0 ||
            item->source >= comm->size || item->destination < EVERYONE ||
            item->destination >= comm->size)
            return false;
        sum = tensor_checksum(sum, item,
                              head->is_control ? packet_size(item) : (int64_t)sizeof *item);
        at += packet_size(item);
    }
    *checksum = (uint32_t)sum;
    return true;
}

static int count_destinations(const tensor_channel *channel)
{
    int count = 0;
    for (int peer = 0; peer < channel->comm->size; peer++)
        count += peer != channel->comm->rank && channel->out[peer].range.bytes;
    return count;
}

/* Returns the length of the round's message, or 0 if it does not fit. */
static int64_t write_message(const tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const tensor_relay *relay = comm->relay;
    const bool for_everyone = channel->multicast && count_destinations(channel) > 1;
    relay_header *head = (relay_header *)relay->memory;
    int64_t length = sizeof *head;
    bool fits = true;
    *head = (relay_header){channel->vote, channel->is_control, 0};
    for (int peer = 0; peer < comm->size; peer++) {
        const tensor_piece *piece = &channel->out[peer];
        const packet own = {comm->rank, for_everyone ? EVERYONE : peer, piece->range.bytes};
        if (peer == comm->rank || !own.bytes || !leaves_now(comm, &own))
            continue;
        fits &= append(relay, &length, &own, piece->data);
        if (for_everyone)
            break;
    }
    for (int64_t at = 0; at < relay->used;) {
        const packet *item = (const packet *)(inbox(relay) + at);
        if (leaves_now(comm, item))
            fits &= append(relay, &length, item, item + 1);
        at += packet_size(item);
    }
    return fits && find_checksum(comm, head, length, &head->checksum) ? length : 0;
}

static int sender(const tensor_comm *comm)
{
    return (int)((comm->rank - comm->relay->distance + comm->size) % comm->size);
}

/* The incoming message lands at the end of the inbox. */
static int receive(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const tensor_relay *relay = comm->relay;
    return tensor_receive_bytes(comm->context, comm->mpi,
                                inbox(relay) + relay->used + relay->arrived,
                                relay->message_bytes - relay->arrived, sender(comm),
                                TENSOR_TAG_RELAY, &channel->requests[RECEIVE]);
}

static tensor_status start_round(tensor_channel *channel)
{
    tensor_comm *comm = channel->comm;
    tensor_relay *relay = comm->relay;
    if (relay->distance >= comm->size)
        return TENSOR_OK;
    const int to = (int)((comm->rank + relay->distance) % comm->size);
    const int64_t length = write_message(channel), first = tensor_min(length, FIRST_SEND_BYTES);
    if (!length)
        return tensor_damaged(TENSOR_NOBODY, "a relayed message");
    relay->arrived = 0;
    relay->complete = false;
    channel->cursor = FIRST_SEND;
    channel->posted = 1 + (first == FIRST_SEND_BYTES ? SECOND_SEND : FIRST_SEND);
    int code = receive(channel);
    for (int send = FIRST_SEND; send < channel->posted && !code; send++)
        code = tensor_send_bytes(comm->context, comm->mpi,
                                 relay->memory + (send == FIRST_SEND ? 0 : first),
                                 send == FIRST_SEND ? first : length - first, to, TENSOR_TAG_RELAY,
                                 false, &channel->requests[send]);
    return tensor_mpi_status(code);
}

static int await_message(tensor_channel *channel)
{
    tensor_relay *relay = channel->comm->relay;
    int received = 0, length = 0;
    MPI_Status envelope;
    const int code = MPI_Test(&channel->requests[RECEIVE], &received, &envelope);
    if (code || !received)
        return code;
    MPI_Get_count(&envelope, MPI_BYTE, &length);
    relay->complete = relay->arrived || length < FIRST_SEND_BYTES;
    relay->arrived += length;
    return relay->complete ? MPI_SUCCESS : receive(channel);
}

static tensor_status open_message(tensor_channel *channel)
{
    tensor_comm *comm = channel->comm;
    tensor_relay *relay = comm->relay;
    const int64_t end = relay->used + relay->arrived;
    char *const start = inbox(relay) + relay->used;
    relay_header head;
    uint32_t checksum;
    memcpy(&head, start, sizeof head);
    if (!find_checksum(comm, (const relay_header *)start, relay->arrived, &checksum) ||
        checksum != head.checksum)
        return tensor_damaged(sender(comm), "a message");
    tensor_vote_merge(&channel->vote, &head.vote);
    /* Overwrite the header with a dummy packet for this rank, so that the inbox holds only
     * packets. */
    memcpy(start, &(packet){comm->rank, comm->rank, sizeof head - sizeof(packet)}, sizeof(packet));

    for (relay->used += sizeof head; relay->used < end;) {
        packet *item = (packet *)(inbox(relay) + relay->used);
        tensor_piece *expected = &channel->in[item->source];
        if ((item->destination == EVERYONE || item->destination == comm->rank) &&
            item->bytes == expected->range.bytes)
            expected->data = (char *)(item + 1);
        relay->used += packet_size(item);
    }
    return TENSOR_OK;
}

static tensor_status start(tensor_channel *channel)
{
    channel->comm->relay->distance = 1;
    channel->comm->relay->used = 0;
    for (int peer = 0; peer < channel->comm->size; peer++)
        channel->in[peer].data = NULL;
    return start_round(channel);
}

static tensor_status poll(tensor_channel *channel, bool *done)
{
    tensor_comm *comm = channel->comm;
    tensor_status status = TENSOR_OK;
    while (comm->relay->distance < comm->size && !status) {
        bool sent = false;
        if (!comm->relay->complete)
            status = tensor_mpi_status(await_message(channel));
        if (!status && comm->relay->complete)
            status = tensor_channel_test(channel, &sent);
        if (!sent || (status = open_message(channel)))
            return status;
        comm->relay->distance *= 2;
        status = start_round(channel);
    }
    for (int peer = 0; peer < comm->size; peer++)
        if (peer != comm->rank && channel->in[peer].range.bytes && !channel->in[peer].data)
            channel->absent = peer;
    *done = !status;
    return status;
}

static int64_t longest_piece(const tensor_comm *comm, int shares)
{
    (void)shares;
    return comm->relay->max_piece;
}

/* The communicator has one relay, so only one channel can use it. */
const tensor_wire tensor_wire_relay = {
    .start = start,
    .poll = poll,
    .max_piece = longest_piece,
    .carries_vote = true,
};
