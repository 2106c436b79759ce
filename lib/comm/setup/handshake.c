#include "handshake.h"

#include <stdlib.h>

static _Thread_local tensor_handshake spare;
/* Keeps in reach the memory that MPI may use until the process exits. */
static _Atomic(tensor_handshake *) lost;

tensor_status tensor_handshake_begin(tensor_handshake **handshake, double timeout)
{
    tensor_handshake *made = malloc(sizeof *made);
    *handshake = made ? made : &spare;
    **handshake = (tensor_handshake){.timeout = timeout, .settled = true};
    return made ? TENSOR_OK : tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a handshake");
}

void tensor_handshake_end(tensor_handshake *handshake)
{
    if (handshake == &spare)
        return;
    if (handshake->settled)
        free(handshake);
    else
        handshake->next_lost = atomic_exchange(&lost, handshake);
}

tensor_status tensor_handshake_wait(tensor_handshake *handshake, int code)
{
    double last = tensor_now(), idle = 0;
    handshake->settled = false;
    for (int complete = 0; !code; tensor_progress_others(NULL)) {
        code = MPI_Test(&handshake->request, &complete, MPI_STATUS_IGNORE);
        if (complete)
            break;
        idle += tensor_lap(&last);
        if (idle >= handshake->timeout)
            return tensor_fail(TENSOR_ERR_TIMEOUT, "timed out after %g s waiting for other ranks",
                               handshake->timeout);
        tensor_backoff(idle, true);
    }
    handshake->settled = !code;
    return tensor_mpi_status(code);
}

static tensor_status find_least(tensor_handshake *handshake, MPI_Comm mpi, int value)
{
    handshake->least = value;
    return tensor_handshake_wait(handshake,
                                 MPI_Iallreduce(MPI_IN_PLACE, &handshake->least, 1, MPI_INT,
                                                MPI_MIN, mpi, &handshake->request));
}

/* A round can complete with the contribution of a rank that has since timed out and left. So ranks
 * repeat it until each has seen an earlier round complete within this call. That also lets them try
 * again after a timeout. */
tensor_status tensor_handshake_barrier(tensor_handshake *handshake, MPI_Comm mpi)
{
    tensor_status status = find_least(handshake, mpi, false);
    for (bool met = false; !status && !met; met = handshake->least)
        status = find_least(handshake, mpi, true);
    return status;
}

tensor_status tensor_handshake_agree(tensor_handshake *handshake, MPI_Comm mpi,
                                     tensor_status status)
{
    tensor_peer_error own;
    int rank, size;
    MPI_Comm_rank(mpi, &rank);
    MPI_Comm_size(mpi, &size);
    tensor_peer_error_write(&own, status, tensor_last_error());
    handshake->error = own;

    tensor_status outcome = find_least(handshake, mpi, status ? rank : TENSOR_NOBODY);
    const int failed = handshake->least;
    if (outcome || (failed == TENSOR_NOBODY && !status))
        return outcome;
    if (failed < 0 || failed >= size) {
        handshake->settled = false;
        return tensor_damaged(TENSOR_NOBODY, "a handshake");
    }
    outcome =
        tensor_handshake_wait(handshake, MPI_Ibcast(&handshake->error, sizeof handshake->error,
                                                    MPI_BYTE, failed, mpi, &handshake->request));
    handshake->heard = !outcome && !status;
    if (outcome)
        return outcome;
    return status ? tensor_fail(status, "%s", own.message)
                  : tensor_peer_error_read(&handshake->error, failed);
}
