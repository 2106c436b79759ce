/* One rank's error, in the form in which it is sent to the others. */
#include "communicator.h"

#include <stdio.h>

void tensor_peer_error_write(tensor_peer_error *error, tensor_status status, const char *message)
{
    error->status = status;
    snprintf(error->message, sizeof error->message, "%s", message);
}

tensor_status tensor_peer_error_read(const tensor_peer_error *error, int rank)
{
    const int most = sizeof error->message - 1;
    /* A mismatch has named its ranks already. */
    if (error->status == TENSOR_ERR_MISMATCH)
        return tensor_fail(TENSOR_ERR_MISMATCH, "%.*s", most, error->message);
    tensor_set_error("rank %d: %.*s", rank, most, error->message);
    return error->status == TENSOR_ERR_UNSUPPORTED ? TENSOR_ERR_UNSUPPORTED : TENSOR_ERR_MISMATCH;
}
