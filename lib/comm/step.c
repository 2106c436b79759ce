/* Pieces on their way between a call's tensors and a wire. Dense host tensors are used where they
 * lie; all else passes through the track's lanes, which are pinned for a staged device. */
#include "call.h"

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

void tensor_step_begin(tensor_track *track, const tensor_wire *wire, bool shared, int64_t lane)
{
    track->wire = wire;
    track->shared = shared;
    track->one_way = track->steers = false;
    track->lane = lane;
    track->loaded = NULL;
    for (int peer = 0; peer < track->comm->size; peer++)
        track->out[peer].range.bytes = track->in[peer].range.bytes = 0;
}

static char *lane_of(const tensor_call *call, const tensor_track *track, int direction, int peer)
{
    const int64_t first = (int64_t)(2 * track->index + direction) * track->comm->size;
    return call->lanes + (first + peer) * call->lane;
}

char *tensor_step_landing(const tensor_call *call, const tensor_track *track, int peer)
{
    return lane_of(call, track, INCOMING, peer);
}

char *tensor_step_space(const tensor_call *call, const tensor_track *track, int peer)
{
    if (track->wire == &tensor_wire_window && !call->staged)
        return tensor_window_space(track, peer);
    return lane_of(call, track, OUTGOING, track->shared ? 0 : peer);
}

static char *load(tensor_call *call, tensor_range range, char *to)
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

void tensor_step_give(tensor_call *call, tensor_track *track, int peer, tensor_range range)
{
    if (!range.bytes)
        return;
    const tensor_part *part = tensor_first_part(call, range);
    const bool own = peer == track->comm->rank;
    const bool by_mpi = !own && track->wire == &tensor_wire_direct;
    char *data = tensor_part_address(part, by_mpi ? part->in.reach : part->in.host, range);
    if (!data && track->shared) {
        if (!track->loaded)
            track->loaded = load(call, range, tensor_step_space(call, track, peer));
        data = track->loaded;
    } else if (!data) {
        /* A rank's own piece stays clear of the space in which the next step is built. */
        data = load(call, range,
                    own ? tensor_step_landing(call, track, peer)
                        : tensor_step_space(call, track, peer));
    }
    track->out[peer] = (tensor_piece){data, range};
}

void tensor_step_expect(const tensor_call *call, tensor_track *track, int peer, tensor_range range,
                        bool final)
{
    tensor_piece *piece = &track->in[peer];
    piece->range = range;
    if (!range.bytes || track->wire != &tensor_wire_direct)
        return;
    const tensor_part *part = tensor_first_part(call, range);
    char *data = final ? tensor_part_address(part, part->out.reach, range) : NULL;
    piece->data = data ? data : tensor_step_landing(call, track, peer);
}

void tensor_step_collect(const tensor_call *call, tensor_track *track)
{
    const tensor_comm *comm = track->comm;
    track->in[comm->rank].data = track->out[comm->rank].data;
    if (!call->staged || track->wire == &tensor_wire_direct)
        return;
    /* A device reads later, when the wire's memory may hold something else. */
    for (int peer = 0; peer < comm->size; peer++) {
        tensor_piece *piece = &track->in[peer];
        if (peer != comm->rank && piece->range.bytes)
            piece->data = memcpy(tensor_step_landing(call, track, peer), piece->data,
                                 (size_t)piece->range.bytes);
    }
}

static void store(tensor_call *call, const tensor_piece *piece)
{
    const tensor_range range = piece->range;
    tensor_storage *work = tensor_call_comm(call)->stage.work;
    for (const tensor_part *part = tensor_first_part(call, range);
         tensor_part_is_in(call, part, range); part++) {
        const tensor_range own = tensor_part_range(part, range);
        const char *from = piece->data + (part->extent.start + own.start - range.start);
        if (!own.bytes || (part->out.reach && from == part->out.reach + own.start))
            continue;
        if (part->out.host)
            memcpy(part->out.host + own.start, from, (size_t)own.bytes);
        else
            tensor_call_note(call, tensor_operand_store(&part->out, own, from, work));
    }
}

void tensor_step_store(tensor_call *call, const tensor_track *track)
{
    for (int peer = 0; peer < track->comm->size; peer++)
        if (track->in[peer].range.bytes)
            store(call, &track->in[peer]);
}
