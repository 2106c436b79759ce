/* Direct messages: each piece goes straight from its source to its destination.
 *
 * A step costs one latency and up to P - 1 messages each way, and no byte is copied or sent twice.
 * It carries no vote, so ranks must have agreed on the step. */
#include "communicator.h"

/* Later chunks are sent synchronously, or a rank that only sends would pile them up inside MPI. */
enum { EAGER_CHUNKS = 4 };

tensor_status tensor_mpi_status(int code)
{
    if (code == MPI_SUCCESS)
        return TENSOR_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return tensor_fail(TENSOR_ERR_COMM, "MPI failed: %s", text);
}

tensor_status tensor_track_test(tensor_track *track, bool *done)
{
    for (; track->cursor < track->posted; track->cursor++, track->comm->progress++) {
        int complete = 0, length = 0;
        MPI_Status envelope;
        const int code = MPI_Test(&track->requests[track->cursor], &complete, &envelope);
        if (code || !complete)
            return tensor_mpi_status(code);
        if (track->cursor >= track->receives)
            continue;
        MPI_Get_count(&envelope, MPI_BYTE, &length);
        if (length != track->in[envelope.MPI_SOURCE].range.bytes)
            track->absent = envelope.MPI_SOURCE;
    }
    *done = true;
    return TENSOR_OK;
}

static tensor_status start(tensor_track *track)
{
    const tensor_comm *comm = track->comm;
    const int tag = TENSOR_TAG_DIRECT + track->index;
    int code = MPI_SUCCESS;
    track->posted = track->cursor = 0;
    for (int distance = 1; distance < comm->size && !code; distance++) {
        const int peer = (comm->rank - distance + comm->size) % comm->size;
        const tensor_piece *piece = &track->in[peer];
        if (piece->range.bytes)
            code = tensor_receive_bytes(comm->context, comm->mpi, piece->data, piece->range.bytes,
                                        peer, tag, &track->requests[track->posted++]);
    }
    track->receives = track->posted;
    for (int distance = 1; distance < comm->size && !code; distance++) {
        const int peer = (comm->rank + distance) % comm->size;
        const tensor_piece *piece = &track->out[peer];
        if (piece->range.bytes)
            code = tensor_send_bytes(comm->context, comm->mpi, piece->data, piece->range.bytes,
                                     peer, tag, track->chunk >= EAGER_CHUNKS,
                                     &track->requests[track->posted++]);
    }
    return tensor_mpi_status(code);
}

const tensor_wire tensor_wire_direct = {start, tensor_track_test};
