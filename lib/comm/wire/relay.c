/* Relayed messages, in Bruck's pattern: in round k each station sends one message, to the station
 * 2^k above it. The message has the station's vote so far, and the packets whose route passes that
 * way.
 *
 * Among N stations, a step costs ceil(log2 N) messages each way. A piece for one rank travels up to
 * that many times, and a piece for all reaches each station once. The pattern does not depend on
 * the pieces. */
#include "wire.h"

#include <string.h>

enum { RECEIVE, FIRST_SEND, SECOND_SEND }; /* The channel's requests. */

/* A message is a header and then packets. */
typedef struct relay_header {
    tensor_vote vote;
    uint32_t is_control; /* As in the sender's channel. */
    uint32_t checksum;   /* Of the rest of the message, except for a tensor's bytes. */
} relay_header;

/* How much of a message goes in the first send. Two sends that MPI makes eagerly arrive sooner than
 * one that needs its rendezvous protocol. They are halves, since a tiny second send can stall for
 * milliseconds under TCP's BBR. A whole message is a multiple of 8 bytes, and a first half is not.
 */
static int64_t first_send(int64_t length)
{
    return length > TENSOR_RELAY_CUT_BYTES + 2 * TENSOR_LINE_BYTES ? (length / 2 & -8) + 4 : length;
}

int64_t tensor_relay_size(tensor_relay *relay, int ranks, int rounds)
{
    /* With two ranks no piece travels twice, so they relay more. */
    const int64_t share = ranks == 2 ? TENSOR_RELAY_BYTES : TENSOR_RELAY_BYTES / ranks;
    const int64_t max_piece = tensor_max(share, TENSOR_RELAY_PIECE_BYTES);
    relay->max_piece = tensor_min(max_piece, TENSOR_RELAY_LIMIT_BYTES / ranks) & -TENSOR_LINE_BYTES;
    relay->max_piece = tensor_max(relay->max_piece, TENSOR_CONTROL_BYTES);
    relay->message_bytes =
        (int64_t)sizeof(relay_header) +
        tensor_max(ranks * tensor_packet_size(relay->max_piece), TENSOR_SLOT_BYTES);
    return (rounds + 2) * relay->message_bytes;
}

static int station_of(const tensor_comm *comm, int rank)
{
    return comm->relay->by_leaders ? comm->topology.host_of[rank] : rank;
}

/* The rank of the station that is so far above this one. */
static int partner(const tensor_comm *comm, int64_t distance)
{
    const tensor_relay *relay = comm->relay;
    const int station = (int)((relay->station + distance + relay->stations) % relay->stations);
    return relay->by_leaders ? tensor_rank_at(&comm->topology, station, 0) : station;
}

/* Each hop of a packet for one rank covers the lowest set bit of its remaining distance. */
static bool leaves_now(const tensor_comm *comm, const tensor_packet *item)
{
    const tensor_relay *relay = comm->relay;
    const int64_t count = relay->stations;
    if (item->destination == TENSOR_NO_ONE)
        return false;
    if (item->destination == TENSOR_EVERYONE)
        return (relay->station - station_of(comm, item->source) + count) % count + relay->distance <
               count;
    const int64_t left = (station_of(comm, item->destination) - relay->station + count) % count;
    return (left & -left) == relay->distance;
}

static uint32_t checksum_of(const relay_header *head, const tensor_packets *list)
{
    uint64_t sum = tensor_checksum(head->is_control, &head->vote, sizeof head->vote);
    for (const tensor_packet *item = NULL; (item = tensor_packet_after(list, item));)
        sum = tensor_checksum(sum, item, tensor_packet_size(head->is_control ? item->bytes : 0));
    return (uint32_t)sum;
}

static tensor_packets packets_of(const tensor_relay *relay, char *message, int64_t length)
{
    const int64_t head = sizeof(relay_header);
    return (tensor_packets){message + head, length - head, relay->message_bytes - head};
}

/* Returns the length of the round's message. */
static int64_t write_message(const tensor_channel *channel)
{
    const tensor_relay *relay = channel->comm->relay;
    relay_header *head = (relay_header *)relay->memory;
    tensor_packets list = packets_of(relay, relay->memory, sizeof *head);
    for (const tensor_packet *item = NULL; (item = tensor_packet_after(&relay->inbox, item));)
        if (leaves_now(channel->comm, item))
            tensor_packets_add(&list, item, item + 1);
    *head = (relay_header){channel->vote, channel->is_control, 0};
    head->checksum = checksum_of(head, &list);
    return (int64_t)sizeof *head + list.used;
}

/* The incoming message lands at the end of the inbox. */
static int receive(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const tensor_relay *relay = comm->relay;
    return tensor_receive_bytes(
        comm->context, comm->mpi, relay->inbox.data + relay->inbox.used + relay->arrived,
        relay->message_bytes - relay->arrived, partner(comm, -relay->distance), TENSOR_TAG_RELAY,
        &channel->requests[RECEIVE]);
}

static tensor_status start_round(tensor_channel *channel)
{
    tensor_comm *comm = channel->comm;
    tensor_relay *relay = comm->relay;
    if (relay->distance >= relay->stations)
        return TENSOR_OK;
    const int to = partner(comm, relay->distance);
    const int64_t length = write_message(channel), first = first_send(length);
    relay->arrived = 0;
    relay->complete = false;
    channel->cursor = FIRST_SEND;
    channel->posted = 1 + (first < length ? SECOND_SEND : FIRST_SEND);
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
    channel->comm->tested_mpi = true;
    const int code = MPI_Test(&channel->requests[RECEIVE], &received, &envelope);
    if (code || !received)
        return code;
    MPI_Get_count(&envelope, MPI_BYTE, &length);
    relay->complete = relay->arrived || length % 8 != 4 || length < TENSOR_RELAY_CUT_BYTES / 2;
    relay->arrived += length;
    return relay->complete ? MPI_SUCCESS : receive(channel);
}

static tensor_status open_message(tensor_channel *channel)
{
    tensor_comm *comm = channel->comm;
    tensor_relay *relay = comm->relay;
    char *const start = relay->inbox.data + relay->inbox.used;
    const tensor_packets list = packets_of(relay, start, relay->arrived);
    relay_header head;
    memcpy(&head, start, sizeof head);
    if (!tensor_packets_are_valid(&list, comm->size) || checksum_of(&head, &list) != head.checksum)
        return tensor_damaged(partner(comm, -relay->distance), "a message");
    tensor_vote_merge(&channel->vote, &head.vote);
    /* The header gives way to a packet, so that the inbox holds nothing else. */
    const tensor_packet filler = {0, TENSOR_NO_ONE, sizeof head - sizeof filler};
    memcpy(start, &filler, sizeof filler);
    relay->inbox.used += relay->arrived;
    return TENSOR_OK;
}

tensor_packets *tensor_relay_open(tensor_relay *relay)
{
    /* Beyond this capacity, there is room for a message in each round. */
    relay->inbox = (tensor_packets){relay->memory + relay->message_bytes, 0, relay->message_bytes};
    return &relay->inbox;
}

tensor_status tensor_relay_start(tensor_channel *channel, bool by_leaders)
{
    const tensor_comm *comm = channel->comm;
    tensor_relay *relay = comm->relay;
    relay->by_leaders = by_leaders;
    relay->stations = by_leaders ? comm->topology.hosts : comm->size;
    relay->station = station_of(comm, comm->rank);
    relay->distance = 1;
    return start_round(channel);
}

tensor_status tensor_relay_poll(tensor_channel *channel, bool *done)
{
    tensor_relay *relay = channel->comm->relay;
    tensor_status status = TENSOR_OK;
    while (relay->distance < relay->stations && !status) {
        bool sent = false;
        if (!relay->complete)
            status = tensor_mpi_status(await_message(channel));
        if (!status && relay->complete)
            status = tensor_channel_test(channel, &sent);
        if (!sent || (status = open_message(channel)))
            return status;
        relay->distance *= 2;
        status = start_round(channel);
    }
    *done = !status;
    return status;
}

/* ---- The wire on which every rank is a station ---- */

static tensor_status start(tensor_channel *channel)
{
    tensor_packets_write(tensor_relay_open(channel->comm->relay), channel);
    return tensor_relay_start(channel, false);
}

static tensor_status poll(tensor_channel *channel, bool *done)
{
    const tensor_status status = tensor_relay_poll(channel, done);
    if (*done)
        channel->absent = tensor_packets_deliver(&channel->comm->relay->inbox, channel);
    return status;
}

static int64_t longest_piece(const tensor_comm *comm, int shares)
{
    (void)shares;
    return comm->relay->max_piece;
}

/* The communicator has one relay, so only one channel can use it. */
const tensor_wire tensor_wire_relay = {.start = start, .poll = poll, .max_piece = longest_piece};
