/* Through the leaders: each rank hands its packets to its host's leader in shared memory, the
 * leaders relay them, and each leader publishes those that are for its host.
 *
 * A step costs ceil(log2 H) messages each way on each of H hosts, and a piece for all reaches each
 * host once. It is one step of the slots' protocol: a leader publishes only when it has seen all
 * its ranks, so seeing the leader is as good as seeing them all. */
#include "slot.h"
#include "wire.h"

#include <string.h>

/* A slot holds the length of its packets, and then the packets. */
static tensor_packets packets_in(tensor_slot *slot)
{
    char *start = (char *)slot + offsetof(tensor_slot, head);
    return (tensor_packets){start + sizeof(int64_t), 0, TENSOR_SLOT_BYTES};
}

static void publish(const tensor_channel *channel, tensor_slot *slot, const tensor_packets *list)
{
    memcpy(slot->head, &list->used, sizeof list->used);
    tensor_slot_publish(slot, &channel->vote, channel->steps);
}

/* Takes the vote and the packets of the rank at a place. Sets `list->data` only if it has come. */
static tensor_status read_slot(tensor_channel *channel, int place, tensor_packets *list)
{
    const tensor_comm *comm = channel->comm;
    tensor_slot *slot = tensor_slot_of(channel, place, channel->steps);
    if (!tensor_slot_shows(slot, channel->steps))
        return TENSOR_OK;
    *list = packets_in(slot);
    memcpy(&list->used, slot->head, sizeof list->used);
    tensor_vote_merge(&channel->vote, &slot->vote);
    return tensor_packets_are_valid(list, comm->size)
               ? TENSOR_OK
               : tensor_damaged(comm->topology.locals[place], "a slot");
}

static tensor_status start(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    channel->steps++;
    channel->gathered = 1;
    channel->relaying = false;
    if (!comm->topology.place) {
        tensor_relay_open(comm->relay);
        return TENSOR_OK;
    }
    tensor_slot *mine = tensor_slot_of(channel, comm->topology.place, channel->steps);
    tensor_packets list = packets_in(mine);
    tensor_packets_write(&list, channel);
    publish(channel, mine, &list);
    return TENSOR_OK;
}

/* ---- A leader's part ---- */

/* Starts the relay once all of the host's ranks have come. */
static tensor_status gather(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    tensor_packets *inbox = &comm->relay->inbox;
    bool whole = true;
    for (; channel->gathered < comm->topology.local_count; channel->gathered++) {
        tensor_packets list = {0};
        const tensor_status status = read_slot(channel, channel->gathered, &list);
        if (status || !list.data)
            return status;
        tensor_packet *item = tensor_packet_after(&list, NULL);
        tensor_piece *piece = &channel->in[comm->topology.locals[channel->gathered]];
        piece->data = item && item->bytes == piece->range.bytes ? (char *)(item + 1) : NULL;
        for (; item && !channel->condense; item = tensor_packet_after(&list, item))
            tensor_packets_add(inbox, item, item + 1);
    }
    for (int place = 1; place < comm->topology.local_count; place++)
        whole = whole && channel->in[comm->topology.locals[place]].data;
    /* If a piece is missing, the ranks have described different steps, and the vote will fail. */
    if (channel->condense && whole)
        channel->condense(channel->call, channel);
    tensor_packets_write(inbox, channel);
    channel->relaying = true;
    return tensor_relay_start(channel, true);
}

static bool is_for_my_ranks(const tensor_comm *comm, int destination)
{
    if (destination < 0)
        return destination == TENSOR_EVERYONE;
    return destination != comm->rank && comm->topology.host_of[destination] == comm->topology.host;
}

static void hand_out(const tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    tensor_slot *mine = tensor_slot_of(channel, 0, channel->steps);
    tensor_packets list = packets_in(mine);
    for (const tensor_packet *item = NULL; (item = tensor_packet_after(&comm->relay->inbox, item));)
        if (is_for_my_ranks(comm, item->destination))
            tensor_packets_add(&list, item, item + 1);
    publish(channel, mine, &list);
}

static tensor_status lead(tensor_channel *channel, bool *done)
{
    tensor_status status = channel->relaying ? TENSOR_OK : gather(channel);
    if (channel->relaying && !status)
        status = tensor_relay_poll(channel, done);
    if (!*done)
        return status;
    if (channel->comm->segment)
        hand_out(channel);
    channel->absent = tensor_packets_deliver(&channel->comm->relay->inbox, channel);
    return TENSOR_OK;
}

static tensor_status poll(tensor_channel *channel, bool *done)
{
    if (!channel->comm->topology.place)
        return lead(channel, done);
    tensor_packets list = {0};
    const tensor_status status = read_slot(channel, 0, &list);
    *done = list.data && !status;
    if (*done)
        channel->absent = tensor_packets_deliver(&list, channel);
    return status;
}

/* The communicator has one relay, so only one channel can use it. */
const tensor_wire tensor_wire_leaders = {.start = start, .poll = poll};
