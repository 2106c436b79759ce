/* Shared memory: pieces pass through the slots of a segment that a host's ranks have mapped.
 * A step involves those ranks alone.
 *
 * A step costs the latency of one cache miss, and one copy of each piece, however many ranks read
 * it. */
#include "slot.h"
#include "wire.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Copies to the start of a cache line, with non-temporal stores where they pay. With ordinary
 * stores, a rank that only writes must take each line back from its readers, which is slow if they
 * share no cache. The cores of an Intel socket do share one, so there ordinary stores are
 * faster. */
static void stream(char *to, const char *from, int64_t bytes)
{
    int64_t done = 0;
#ifdef __SSE2__
    const int64_t around = __builtin_cpu_is("intel") ? 0 : bytes;
    for (; done + TENSOR_LINE_BYTES <= around; done += TENSOR_LINE_BYTES)
#pragma GCC unroll 4
        for (int64_t at = done; at < done + TENSOR_LINE_BYTES; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    /* A release does not order these stores. */
    _mm_sfence();
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

static char *send_buffer(const tensor_channel *channel, int peer)
{
    const tensor_topology *topology = &channel->comm->topology;
    return tensor_slot_piece(channel, channel->steps + 1, topology->place,
                             topology->place_of[peer]);
}

static tensor_status start(tensor_channel *channel)
{
    const tensor_topology *topology = &channel->comm->topology;
    tensor_slot *mine = tensor_slot_of(channel, topology->place, ++channel->steps);
    channel->cursor = 0;
    /* The fast path may have published this step already, before it gave up. */
    if (tensor_slot_shows(mine, channel->steps))
        return TENSOR_OK;
    for (int place = 0; place < topology->local_count; place++) {
        const tensor_piece *piece = &channel->out[topology->locals[place]];
        if (place == topology->place || !piece->range.bytes)
            continue;
        char *to = tensor_slot_piece(channel, channel->steps, topology->place, place);
        if (to != piece->data && channel->one_way && piece->range.bytes >= TENSOR_STREAM_BYTES)
            stream(to, piece->data, piece->range.bytes);
        else if (to != piece->data)
            memcpy(to, piece->data, (size_t)piece->range.bytes);
        if (channel->multicast)
            break;
    }
    tensor_slot_publish(mine, &channel->vote, channel->steps);
    return TENSOR_OK;
}

static tensor_status poll(tensor_channel *channel, bool *done)
{
    const tensor_topology *topology = &channel->comm->topology;
    for (; channel->cursor < topology->local_count; channel->cursor++) {
        const int place = channel->cursor;
        tensor_slot *theirs = tensor_slot_of(channel, place, channel->steps);
        if (place == topology->place)
            continue;
        if (!tensor_slot_shows(theirs, channel->steps))
            return TENSOR_OK;
        tensor_vote_merge(&channel->vote, &theirs->vote);
        channel->in[topology->locals[place]].data =
            tensor_slot_piece(channel, channel->steps, place, topology->place);
    }
    *done = true;
    return TENSOR_OK;
}

static int64_t longest_piece(const tensor_comm *comm, int shares)
{
    (void)comm;
    return TENSOR_SLOT_BYTES / shares;
}

static bool has_arrived(const tensor_channel *channel, int rank)
{
    return tensor_slot_shows(tensor_slot_of(channel, rank, channel->steps), channel->steps);
}

const tensor_wire tensor_wire_shm = {
    .start = start,
    .poll = poll,
    .max_piece = longest_piece,
    .send_buffer = send_buffer,
    .has_arrived = has_arrived,
    /* Without a device, one channel already keeps every core busy. */
    .overlaps_staging = true,
};
