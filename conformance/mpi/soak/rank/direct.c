/* MPI's own calls. The port `mpi` would make them too, but libtensor would add messages of its own,
 * whose damage no receiver could place. */
#include "board.h"
#include "carrier.h"
#include "waiting.h"

#include "base/util.h"

#define NOTE_TAG 1

static int last_error = MPI_SUCCESS;

const char *take_mpi_error(void)
{
    static char text[MPI_MAX_ERROR_STRING];
    if (last_error == MPI_SUCCESS)
        return NULL;
    int length;
    MPI_Error_string(last_error, text, &length);
    last_error = MPI_SUCCESS;
    return text;
}

/* Takes what the call that made the request returned. */
static tensor_status finish(int error, MPI_Request *request)
{
    const double since = seconds_now();
    int done = *request == MPI_REQUEST_NULL;
    while (error == MPI_SUCCESS && !done) {
        error = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (!done && !wait_a_little(since))
            return TENSOR_ERR_TIMEOUT;
    }
    if (error == MPI_SUCCESS)
        return TENSOR_OK;
    last_error = error;
    return TENSOR_ERR_COMM;
}

tensor_status line_up(const group *g)
{
    MPI_Request request = MPI_REQUEST_NULL;
    return finish(MPI_Ibarrier(g->mpi, &request), &request);
}

tensor_status hand_over(const group *g, void *note, int bytes, int receiver)
{
    MPI_Request request = MPI_REQUEST_NULL;
    return finish(g->rank == receiver
                      ? MPI_Irecv(note, bytes, MPI_BYTE, !receiver, NOTE_TAG, g->mpi, &request)
                      : MPI_Isend(note, bytes, MPI_BYTE, receiver, NOTE_TAG, g->mpi, &request),
                  &request);
}

#define CALL(blocking_form, other_form, ...)                                                       \
    (c->blocking ? blocking_form(__VA_ARGS__, g->mpi) : other_form(__VA_ARGS__, g->mpi, request))

static int start(const group *g, const soak_call *c, MPI_Request *request)
{
    MPI_Datatype type = c->dtype == TENSOR_U8    ? MPI_BYTE
                        : c->dtype == TENSOR_F32 ? MPI_FLOAT
                        : c->dtype == TENSOR_F64 ? MPI_DOUBLE
                                                 : MPI_INT;
    const int n = (int)c->block, other = 1 - c->rank;
    void *in = g->input, *out = g->output;
    switch (c->op) {
    case OP_ALLREDUCE: return CALL(MPI_Allreduce, MPI_Iallreduce, in, out, n, type, MPI_SUM);
    case OP_REDUCE_SCATTER:
        return CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, n, type, MPI_SUM);
    case OP_ALLTOALL: return CALL(MPI_Alltoall, MPI_Ialltoall, in, n, type, out, n, type);
    case OP_ALLGATHER: return CALL(MPI_Allgather, MPI_Iallgather, in, n, type, out, n, type);
    case OP_BROADCAST:
        return CALL(MPI_Bcast, MPI_Ibcast, c->rank == c->root ? in : out, n, type, c->root);
    case OP_LOCAL_SUM: return MPI_Reduce_local(in, out, n, type, MPI_SUM);
    default:
        if (c->rank == c->root)
            return CALL(MPI_Send, MPI_Isend, in, n, type, other, 0);
        return c->blocking ? MPI_Recv(out, n, type, other, 0, g->mpi, MPI_STATUS_IGNORE)
                           : MPI_Irecv(out, n, type, other, 0, g->mpi, request);
    }
}

static tensor_status perform(const group *g, const soak_call *c)
{
    MPI_Request request = MPI_REQUEST_NULL;
    set_blocked(c->blocking);
    const int error = start(g, c, &request);
    set_blocked(false);
    return finish(error, &request);
}

const carrier direct_carrier = {.perform = perform};
