/* Direct messages: each piece goes straight from its source to its destination.
 *
 * A step costs one latency and up to P - 1 messages each way, and no byte is copied or sent twice.
 * It carries no vote, so ranks must have agreed on the step. */
#include "wire.h"

/* One chunk in so many is sent synchronously, or a rank that only sends would pile them up inside
 * MPI. No more are, since the acknowledgement queues behind the data that travels the other way.
 * The number is odd, so that the channels take turns. */
enum { EAGER_CHUNKS = 5 };

tensor_status tensor_channel_test(tensor_channel *channel, bool *done)
{
    for (; channel->cursor < channel->posted; channel->cursor++, channel->comm->progress++) {
        int complete = 0, length = 0;
        MPI_Status envelope;
        channel->comm->tested_mpi = true;
        const int code = MPI_Test(&channel->requests[channel->cursor], &complete, &envelope);
        if (code || !complete)
            return tensor_mpi_status(code);
        if (channel->cursor >= channel->receives)
            continue;
        MPI_Get_count(&envelope, MPI_BYTE, &length);
        if (length != channel->in[envelope.MPI_SOURCE].range.bytes)
            channel->absent = envelope.MPI_SOURCE;
    }
    *done = true;
    return TENSOR_OK;
}

static tensor_status start(tensor_channel *channel)
{
    const tensor_comm *comm = channel->comm;
    const int tag = TENSOR_TAG_DIRECT + channel->index;
    int code = MPI_SUCCESS;
    channel->posted = channel->cursor = 0;
    for (int distance = 1; distance < comm->size && !code; distance++) {
        const int peer = (comm->rank - distance + comm->size) % comm->size;
        const tensor_piece *piece = &channel->in[peer];
        if (piece->range.bytes)
            code = tensor_receive_bytes(comm->context, comm->mpi, piece->data, piece->range.bytes,
                                        peer, tag, &channel->requests[channel->posted++]);
    }
    channel->receives = channel->posted;
    for (int distance = 1; distance < comm->size && !code; distance++) {
        const int peer = (comm->rank + distance) % comm->size;
        const tensor_piece *piece = &channel->out[peer];
        if (piece->range.bytes)
            code = tensor_send_bytes(comm->context, comm->mpi, piece->data, piece->range.bytes,
                                     peer, tag, (channel->chunk + 1) % EAGER_CHUNKS == 0,
                                     &channel->requests[channel->posted++]);
    }
    return tensor_mpi_status(code);
}

const tensor_wire tensor_wire_direct = {
    .start = start,
    .poll = tensor_channel_test,
    .zero_copy = true,
    .overlaps_staging = true,
    /* With two ranks, a second channel would only queue on the same connection. */
    .overlaps_peers = true,
};
