#include "packet.h"

#include <string.h>

void tensor_packets_add(tensor_packets *list, const tensor_packet *item, const void *data)
{
    if (tensor_packet_size(item->bytes) > list->capacity - list->used)
        return;
    memcpy(list->data + list->used, item, sizeof *item);
    memcpy(list->data + list->used + sizeof *item, data, (size_t)item->bytes);
    list->used += tensor_packet_size(item->bytes);
}

static bool is_for_everyone(const tensor_channel *channel)
{
    int destinations = 0;
    for (int peer = 0; peer < channel->comm->size && channel->multicast && destinations < 2; peer++)
        destinations += peer != channel->comm->rank && channel->out[peer].range.bytes;
    return destinations > 1;
}

void tensor_packets_write(tensor_packets *list, const tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const bool for_everyone = is_for_everyone(channel);
    for (int peer = 0; peer < comm->size; peer++) {
        const tensor_piece *piece = &channel->out[peer];
        if (peer == comm->rank || !piece->range.bytes)
            continue;
        const tensor_packet item = {comm->rank, for_everyone ? TENSOR_EVERYONE : peer,
                                    piece->range.bytes};
        tensor_packets_add(list, &item, piece->data);
        if (for_everyone)
            break;
    }
}

bool tensor_packets_are_valid(const tensor_packets *list, int ranks)
{
    if (list->used < 0 || list->used > list->capacity)
        return false;
    for (const tensor_packet *item = NULL; (item = tensor_packet_after(list, item));) {
        const int64_t room = list->data + list->used - (const char *)(item + 1);
        if (room < 0 || item->bytes < 0 || item->bytes > (room & -8) || item->source < 0 ||
            item->source >= ranks || item->destination < TENSOR_EVERYONE ||
            item->destination >= ranks)
            return false;
    }
    return true;
}

int tensor_packets_deliver(const tensor_packets *list, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    for (int peer = 0; peer < comm->size; peer++)
        channel->in[peer].data = NULL;
    for (tensor_packet *item = NULL; (item = tensor_packet_after(list, item));) {
        tensor_piece *expected = &channel->in[item->source];
        if ((item->destination == TENSOR_EVERYONE || item->destination == comm->rank) &&
            item->bytes == expected->range.bytes)
            expected->data = (char *)(item + 1);
    }
    for (int peer = 0; peer < comm->size; peer++)
        if (peer != comm->rank && channel->in[peer].range.bytes && !channel->in[peer].data)
            return peer;
    return TENSOR_NOBODY;
}
