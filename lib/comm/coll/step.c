/* Pieces on their way between a call's tensors and a wire. Dense host tensors are used where they
 * lie. All others pass through the channel's buffers, which are pinned for a staged device. */
#include "algorithm.h"

#include <string.h>

enum { OUTGOING, INCOMING };

tensor_part *tensor_first_part(const tensor_call *call, tensor_range range)
{
    int low = 0, high = call->part_count - 1;
    while (low < high) {
        const int middle = low + (high - low + 1) / 2;
        if (call->parts[middle].extent.start <= range.start)
            low = middle;
        else
            high = middle - 1;
    }
    return &call->parts[low];
}

void tensor_step_begin(tensor_channel *channel, const tensor_wire *wire, bool multicast,
                       int64_t piece_bytes)
{
    channel->wire = wire;
    channel->multicast = multicast;
    channel->one_way = channel->is_control = false;
    channel->piece_bytes = piece_bytes;
    channel->loaded = NULL;
    channel->condense = NULL;
    for (int peer = 0; peer < channel->comm->size; peer++)
        channel->out[peer].range.bytes = channel->in[peer].range.bytes = 0;
}

static char *buffer_of(const tensor_call *call, const tensor_channel *channel, int direction,
                       int peer)
{
    const int64_t first = (int64_t)(2 * channel->index + direction) * channel->comm->size;
    return call->buffers + (first + peer) * call->piece_bytes;
}

char *tensor_step_receive_buffer(const tensor_call *call, const tensor_channel *channel, int peer)
{
    return buffer_of(call, channel, INCOMING, peer);
}

char *tensor_step_send_buffer(const tensor_call *call, const tensor_channel *channel, int peer)
{
    if (channel->wire->send_buffer && !call->staged)
        return channel->wire->send_buffer(channel, peer);
    return buffer_of(call, channel, OUTGOING, channel->multicast ? 0 : peer);
}

char *tensor_input_address(const tensor_call *call, tensor_range range)
{
    const tensor_part *part = tensor_first_part(call, range);
    return tensor_part_address(part, part->in.host, range);
}

char *tensor_output_address(const tensor_call *call, tensor_range range)
{
    const tensor_part *part = tensor_first_part(call, range);
    return tensor_part_address(part, part->out.host, range);
}

char *tensor_input_load(tensor_call *call, tensor_range range, char *to)
{
    tensor_storage *work = tensor_call_comm(call)->stage.work;
    for (const tensor_part *part = tensor_first_part(call, range);
         tensor_part_is_in(call, part, range); part++) {
        const tensor_range own = tensor_part_range(part, range);
        char *place = to + (part->extent.start + own.start - range.start);
        if (own.bytes)
            tensor_call_note(call, tensor_operand_load(&part->in, own, place, work));
    }
    return to;
}

void tensor_step_give(tensor_call *call, tensor_channel *channel, int peer, tensor_range range)
{
    if (!range.bytes)
        return;
    const tensor_part *part = tensor_first_part(call, range);
    const bool own = peer == channel->comm->rank;
    const bool by_mpi = !own && channel->wire->zero_copy;
    char *data = tensor_part_address(part, by_mpi ? part->in.mpi_address : part->in.host, range);
    if (!data && channel->multicast) {
        if (!channel->loaded)
            channel->loaded =
                tensor_input_load(call, range, tensor_step_send_buffer(call, channel, peer));
        data = channel->loaded;
    } else if (!data) {
        /* A rank's own piece stays clear of the space in which the next step is built. */
        data = tensor_input_load(call, range,
                                 own ? tensor_step_receive_buffer(call, channel, peer)
                                     : tensor_step_send_buffer(call, channel, peer));
    }
    channel->out[peer] = (tensor_piece){data, range};
}

void tensor_step_expect(const tensor_call *call, tensor_channel *channel, int peer,
                        tensor_range range, bool final)
{
    tensor_piece *piece = &channel->in[peer];
    piece->range = range;
    if (!range.bytes || !channel->wire->zero_copy)
        return;
    const tensor_part *part = tensor_first_part(call, range);
    char *data = final ? tensor_part_address(part, part->out.mpi_address, range) : NULL;
    piece->data = data ? data : tensor_step_receive_buffer(call, channel, peer);
}

void tensor_step_collect(const tensor_call *call, tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    channel->in[comm->rank].data = channel->out[comm->rank].data;
    if (!call->staged || channel->wire->zero_copy)
        return;
    /* A device reads later, when the wire's memory may hold something else. */
    for (int peer = 0; peer < comm->size; peer++) {
        tensor_piece *piece = &channel->in[peer];
        if (peer != comm->rank && piece->range.bytes)
            piece->data = memcpy(tensor_step_receive_buffer(call, channel, peer), piece->data,
                                 (size_t)piece->range.bytes);
    }
}

void tensor_output_store(tensor_call *call, tensor_range range, const char *data)
{
    tensor_storage *work = tensor_call_comm(call)->stage.work;
    for (const tensor_part *part = tensor_first_part(call, range);
         tensor_part_is_in(call, part, range); part++) {
        const tensor_range own = tensor_part_range(part, range);
        const char *from = data + (part->extent.start + own.start - range.start);
        if (!own.bytes || (part->out.mpi_address && from == part->out.mpi_address + own.start))
            continue;
        if (part->out.host)
            memcpy(part->out.host + own.start, from, (size_t)own.bytes);
        else
            tensor_call_note(call, tensor_operand_store(&part->out, own, from, work));
    }
}

void tensor_step_store(tensor_call *call, const tensor_channel *channel)
{
    for (int peer = 0; peer < channel->comm->size; peer++)
        if (channel->in[peer].range.bytes)
            tensor_output_store(call, channel->in[peer].range, channel->in[peer].data);
}
