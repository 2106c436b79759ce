/* Finding the ranks that a collective has timed out on.
 *
 * On one host, shared memory shows who has not arrived. Otherwise a rank knows only whom it awaits,
 * and that rank may be waiting too. So a rank that is about to time out makes a roll call: it sends
 * an empty message to every rank, and each rank that is inside a collective answers. A rank is
 * present if it has answered every roll call so far. A rank that times out tells the others, so
 * that they do not take it for the cause. */
#include "communicator.h"

#include <stdio.h>

enum { MOST_NAMES = 16 };

static void tell(tensor_comm *comm, int peer, int tag)
{
    MPI_Request request;
    if (!tensor_send_bytes(comm->context, comm->mpi, NULL, 0, peer, tag, false, &request))
        MPI_Request_free(&request);
}

static void tell_all(tensor_comm *comm, int tag)
{
    for (int peer = 0; peer < comm->size; peer++)
        if (peer != comm->rank)
            tell(comm, peer, tag);
}

static int hear(tensor_comm *comm, int tag)
{
    return tensor_drop_message(comm->context, comm->mpi, tag);
}

/* The last probe finds nothing, and such a probe makes MPI advance all its messages. */
void tensor_listen(tensor_comm *comm)
{
    const int tag = TAILQ_EMPTY(&comm->collectives) ? TENSOR_TAG_UNUSED : TENSOR_TAG_ROLL_CALL;
    for (int peer; (peer = hear(comm, tag)) >= 0;)
        tell(comm, peer, TENSOR_TAG_PRESENT);
}

static void take_answers(tensor_comm *comm)
{
    for (int peer; (peer = hear(comm, TENSOR_TAG_PRESENT)) >= 0;)
        comm->roll[peer].answers++;
    for (int peer; (peer = hear(comm, TENSOR_TAG_TIMED_OUT)) >= 0;)
        comm->roll[peer].timed_out = true;
}

/* Does nothing if this wait has made a roll call recently. */
static void call_roll(tensor_comm *comm, double idle)
{
    const double now = tensor_now(), age = now - comm->called_at;
    if (comm->roll_calls && age <= idle && age <= 2 * TENSOR_ROLL_CALL_SECONDS)
        return;
    take_answers(comm);
    comm->roll_calls++;
    comm->called_at = now;
    tell_all(comm, TENSOR_TAG_ROLL_CALL);
}

/* A waiting channel whose wire can tell which ranks have arrived, or null. */
static const tensor_channel *channel_with_arrivals(const tensor_comm *comm)
{
    if (!tensor_on_one_host(comm))
        return NULL;
    for (const tensor_channel *channel = comm->channels; channel < comm->channels + TENSOR_CHANNELS;
         channel++)
        if (channel->state == TENSOR_CHANNEL_MOVING && channel->wire->has_arrived)
            return channel;
    return NULL;
}

void tensor_foresee_timeout(tensor_comm *comm, double idle)
{
    const double timeout = comm->options.timeout;
    if (idle >= timeout / 2 && idle >= timeout - TENSOR_ROLL_CALL_SECONDS &&
        !TAILQ_EMPTY(&comm->collectives) && !channel_with_arrivals(comm))
        call_roll(comm, idle);
}

/* This overruns a timeout that is too short for the answers to arrive. */
static void await_answers(tensor_comm *comm)
{
    call_roll(comm, comm->options.timeout);
    while (tensor_now() - comm->called_at < TENSOR_ROLL_CALL_SECONDS) {
        tensor_listen(comm);
        tensor_backoff(TENSOR_SLEEP_SECONDS, true);
    }
    tensor_listen(comm);
    take_answers(comm);
}

static bool is_missing(const tensor_comm *comm, int rank)
{
    const tensor_channel *channel = channel_with_arrivals(comm);
    if (channel)
        return !channel->wire->has_arrived(channel, rank);
    return comm->roll[rank].answers != comm->roll_calls && !comm->roll[rank].timed_out;
}

static bool has_timed_out(const tensor_comm *comm, int rank)
{
    return comm->roll[rank].timed_out;
}

/* Returns whether it named any. */
static bool name(const tensor_comm *comm, bool (*holds)(const tensor_comm *comm, int rank),
                 const char *remark, char *text, size_t size)
{
    int count = 0, length = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank && holds(comm, rank) && count++ < MOST_NAMES)
            length += snprintf(text + length, size - length, "%srank %d", length ? ", " : "", rank);
    if (count > MOST_NAMES)
        length += snprintf(text + length, size - length, " and %d more", count - MOST_NAMES);
    snprintf(text + length, size - length, "%s", remark);
    return count;
}

void tensor_name_missing(tensor_comm *comm, char *text, size_t size)
{
    if (!channel_with_arrivals(comm))
        await_answers(comm);
    if (!name(comm, is_missing, "", text, size) &&
        !name(comm, has_timed_out, ", which timed out earlier", text, size))
        snprintf(text, size, "the data, though every rank answers");
    tell_all(comm, TENSOR_TAG_TIMED_OUT);
}
