/* Relayed messages, in Bruck's pattern: in round k each rank sends one message, to the rank 2^k
 * above it, with its vote so far and the parcels that must pass that way.
 *
 * A step costs ceil(log2 P) messages each way. A piece for one rank travels up to that many times,
 * and a piece for all reaches each rank once. The pattern does not depend on the pieces. */
#include "communicator.h"

#include <string.h>

enum { EVERYONE = -1 };
enum { RECEIVE, FIRST_HALF, SECOND_HALF }; /* The track's requests. */

/* A message is a heading and then parcels. */
typedef struct heading {
    tensor_vote vote;
    uint32_t steers;   /* As in the sender's track. */
    uint32_t checksum; /* Of the rest of the message, less the parcels' bytes unless they steer. */
} heading;

/* Followed by its bytes, padded to a multiple of 8. */
typedef struct parcel {
    int32_t source, destination;
    int64_t bytes;
} parcel;

/* A message that reaches this length continues in a second one. Two that MPI sends at once arrive
 * sooner than one for which it first asks the receiver. */
#define FIRST_HALF_BYTES (TENSOR_RELAY_CUT_BYTES + TENSOR_LINE_BYTES)

static int64_t parcel_size(const parcel *item)
{
    return (int64_t)sizeof *item + tensor_round_up(item->bytes, 8);
}

int64_t tensor_relay_size(tensor_relay *relay, int ranks, int rounds)
{
    /* With two ranks no piece travels twice, so they relay more. */
    const int64_t share = ranks == 2 ? TENSOR_RELAY_BYTES : TENSOR_RELAY_BYTES / ranks;
    const int64_t lane = tensor_max(share, TENSOR_RELAY_PIECE_BYTES);
    relay->lane = tensor_min(lane, TENSOR_RELAY_LIMIT_BYTES / ranks) & -TENSOR_LINE_BYTES;
    relay->lane = tensor_max(relay->lane, TENSOR_NOTE_BYTES);
    relay->message_bytes =
        (int64_t)sizeof(heading) + ranks * ((int64_t)sizeof(parcel) + relay->lane);
    return (rounds + 2) * relay->message_bytes;
}

static char *bag(const tensor_relay *relay)
{
    return relay->memory + relay->message_bytes;
}

/* A parcel for one rank covers the lowest bit of the way that it has left. */
static bool leaves_now(const tensor_comm *comm, const parcel *item)
{
    const int64_t size = comm->size, distance = comm->relay.distance;
    if (item->destination == EVERYONE)
        return (comm->rank - item->source + size) % size + distance < size;
    const int64_t left = (item->destination - comm->rank + size) % size;
    return (left & -left) == distance;
}

/* Adds a parcel to the outgoing message. Only damaged ones can be too many for it. */
static bool append(const tensor_relay *relay, int64_t *used, const parcel *item, const void *data)
{
    if (parcel_size(item) > relay->message_bytes - *used)
        return false;
    memcpy(relay->memory + *used, item, sizeof *item);
    memcpy(relay->memory + *used + sizeof *item, data, (size_t)item->bytes);
    *used += parcel_size(item);
    return true;
}

/* Returns false if the message is not a heading and whole parcels between this communicator's
 * ranks.
 */
static bool find_checksum(const tensor_comm *comm, const heading *head, int64_t length,
                          uint32_t *checksum)
{
    if (length < (int64_t)sizeof *head)
        return false;
    uint64_t sum = tensor_checksum(head->steers, &head->vote, sizeof head->vote);
    for (int64_t at = sizeof *head; at < length;) {
        const parcel *item = (const parcel *)((const char *)head + at);
        const int64_t room = length - at - (int64_t)sizeof *item;
        if (room < 0 || item->bytes < 0 || item->bytes > (room & -8) || item->source < 0 ||
            item->source >= comm->size || item->destination < EVERYONE ||
            item->destination >= comm->size)
            return false;
        sum = tensor_checksum(sum, item, head->steers ? parcel_size(item) : (int64_t)sizeof *item);
        at += parcel_size(item);
    }
    *checksum = (uint32_t)sum;
    return true;
}

static int count_destinations(const tensor_track *track)
{
    int count = 0;
    for (int peer = 0; peer < track->comm->size; peer++)
        count += peer != track->comm->rank && track->out[peer].range.bytes;
    return count;
}

/* Returns the length of the round's message, or 0 if it does not fit. */
static int64_t write_message(const tensor_track *track)
{
    const tensor_comm *comm = track->comm;
    const tensor_relay *relay = &comm->relay;
    const bool for_everyone = track->shared && count_destinations(track) > 1;
    heading *head = (heading *)relay->memory;
    int64_t length = sizeof *head;
    bool fits = true;
    *head = (heading){track->vote, track->steers, 0};
    for (int peer = 0; peer < comm->size; peer++) {
        const tensor_piece *piece = &track->out[peer];
        const parcel own = {comm->rank, for_everyone ? EVERYONE : peer, piece->range.bytes};
        if (peer == comm->rank || !own.bytes || !leaves_now(comm, &own))
            continue;
        fits &= append(relay, &length, &own, piece->data);
        if (for_everyone)
            break;
    }
    for (int64_t at = 0; at < relay->used;) {
        const parcel *item = (const parcel *)(bag(relay) + at);
        if (leaves_now(comm, item))
            fits &= append(relay, &length, item, item + 1);
        at += parcel_size(item);
    }
    return fits && find_checksum(comm, head, length, &head->checksum) ? length : 0;
}

static int sender(const tensor_comm *comm)
{
    return (int)((comm->rank - comm->relay.distance + comm->size) % comm->size);
}

/* The incoming message lands at the end of the bag. */
static int receive(tensor_track *track)
{
    const tensor_comm *comm = track->comm;
    const tensor_relay *relay = &comm->relay;
    return tensor_receive_bytes(comm->context, comm->mpi, bag(relay) + relay->used + relay->arrived,
                                relay->message_bytes - relay->arrived, sender(comm),
                                TENSOR_TAG_RELAY, &track->requests[RECEIVE]);
}

static tensor_status start_round(tensor_track *track)
{
    tensor_comm *comm = track->comm;
    tensor_relay *relay = &comm->relay;
    if (relay->distance >= comm->size)
        return TENSOR_OK;
    const int to = (int)((comm->rank + relay->distance) % comm->size);
    const int64_t length = write_message(track), first = tensor_min(length, FIRST_HALF_BYTES);
    if (!length)
        return tensor_damaged(TENSOR_NOBODY, "a relayed message");
    relay->arrived = 0;
    relay->complete = false;
    track->cursor = FIRST_HALF;
    track->posted = 1 + (first == FIRST_HALF_BYTES ? SECOND_HALF : FIRST_HALF);
    int code = receive(track);
    for (int half = FIRST_HALF; half < track->posted && !code; half++)
        code = tensor_send_bytes(comm->context, comm->mpi,
                                 relay->memory + (half == FIRST_HALF ? 0 : first),
                                 half == FIRST_HALF ? first : length - first, to, TENSOR_TAG_RELAY,
                                 false, &track->requests[half]);
    return tensor_mpi_status(code);
}

static int await_message(tensor_track *track)
{
    tensor_relay *relay = &track->comm->relay;
    int received = 0, length = 0;
    MPI_Status envelope;
    const int code = MPI_Test(&track->requests[RECEIVE], &received, &envelope);
    if (code || !received)
        return code;
    MPI_Get_count(&envelope, MPI_BYTE, &length);
    relay->complete = relay->arrived || length < FIRST_HALF_BYTES;
    relay->arrived += length;
    return relay->complete ? MPI_SUCCESS : receive(track);
}

static tensor_status open_message(tensor_track *track)
{
    tensor_comm *comm = track->comm;
    tensor_relay *relay = &comm->relay;
    const int64_t end = relay->used + relay->arrived;
    char *const start = bag(relay) + relay->used;
    heading head;
    uint32_t checksum;
    memcpy(&head, start, sizeof head);
    if (!find_checksum(comm, (const heading *)start, relay->arrived, &checksum) ||
        checksum != head.checksum)
        return tensor_damaged(sender(comm), "a message");
    tensor_vote_merge(&track->vote, &head.vote);
    /* The heading's place becomes a parcel that has arrived, and that nobody reads. */
    memcpy(start, &(parcel){comm->rank, comm->rank, sizeof head - sizeof(parcel)}, sizeof(parcel));

    for (relay->used += sizeof head; relay->used < end;) {
        parcel *item = (parcel *)(bag(relay) + relay->used);
        tensor_piece *expected = &track->in[item->source];
        if ((item->destination == EVERYONE || item->destination == comm->rank) &&
            item->bytes == expected->range.bytes)
            expected->data = (char *)(item + 1);
        relay->used += parcel_size(item);
    }
    return TENSOR_OK;
}

static tensor_status start(tensor_track *track)
{
    track->comm->relay.distance = 1;
    track->comm->relay.used = 0;
    for (int peer = 0; peer < track->comm->size; peer++)
        track->in[peer].data = NULL;
    return start_round(track);
}

static tensor_status poll(tensor_track *track, bool *done)
{
    tensor_comm *comm = track->comm;
    tensor_status status = TENSOR_OK;
    while (comm->relay.distance < comm->size && !status) {
        bool sent = false;
        if (!comm->relay.complete)
            status = tensor_mpi_status(await_message(track));
        if (!status && comm->relay.complete)
            status = tensor_track_test(track, &sent);
        if (!sent || (status = open_message(track)))
            return status;
        comm->relay.distance *= 2;
        status = start_round(track);
    }
    for (int peer = 0; peer < comm->size; peer++)
        if (peer != comm->rank && track->in[peer].range.bytes && !track->in[peer].data)
            track->absent = peer;
    *done = !status;
    return status;
}

const tensor_wire tensor_wire_relay = {start, poll};
