/* Agreement among ranks that have no communicator of ours yet, on MPI's non-blocking collectives.
 */
#ifndef TENSOR_COMM_SETUP_HANDSHAKE_H
#define TENSOR_COMM_SETUP_HANDSHAKE_H

#include "comm/request.h"

/* What rank 0 tells the others when a communicator is made. */
typedef struct tensor_settings {
    int64_t present; /* Rank 0 has not failed, so the rest is valid. */
    int64_t offloaded;
    int64_t options[TENSOR_SHARED_OPTIONS];
} tensor_settings;

/* MPI may write this long after a timeout, so it is then never freed or used again. */
typedef struct tensor_handshake {
    double timeout;
    bool settled; /* MPI has no call of ours under way. */
    bool heard;   /* The latest failure was another rank's. */
    MPI_Request request;
    int least;
    tensor_peer_error error;
    tensor_settings settings;
    struct tensor_handshake *next_lost;
} tensor_handshake;

/* Gives a handshake even if memory has run out, so that the other ranks can be told. */
tensor_status tensor_handshake_begin(tensor_handshake **handshake, double timeout);
void tensor_handshake_end(tensor_handshake *handshake);

/* Waits for the handshake's request, whose start returned `code`. */
tensor_status tensor_handshake_wait(tensor_handshake *handshake, int code);
/* Collective. Succeeds only when every rank is here and will succeed too, so that a blocking call
 * of MPI's may follow. */
tensor_status tensor_handshake_barrier(tensor_handshake *handshake, MPI_Comm mpi);
/* Collective. Fails on every rank if `status` is a failure on any, and keeps the message of a rank
 * that was at fault. */
tensor_status tensor_handshake_agree(tensor_handshake *handshake, MPI_Comm mpi,
                                     tensor_status status);

#endif
