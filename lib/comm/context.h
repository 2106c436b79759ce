/* The two MPI communicators behind one of ours, which outlive it until no message can reach them.
 *
 * MPI reuses a freed communicator's identity, and would deliver a late message to its successor. So
 * they are freed only when every rank has closed its context and every message has been received.
 * Ranks find that out in the background, by adding up their counts of messages. */
#ifndef TENSOR_COMM_CONTEXT_H
#define TENSOR_COMM_CONTEXT_H

#include <tensor/comm.h>

#include <sys/queue.h>

typedef struct tensor_context {
    MPI_Comm mpi, headers;
    int64_t in_flight; /* The messages that this rank has sent, less those that it has received. */
    double timeout;    /* For MPI_Finalize(), which waits for all ranks to close. */

    /* The rest is context.c's. */
    enum { TENSOR_CONTEXT_OPEN, TENSOR_CONTEXT_CLOSING, TENSOR_CONTEXT_KEPT } state;
    MPI_Request request;
    int64_t tally[2]; /* Messages in flight, and ranks that must keep the context. */
    int tallies;
    TAILQ_ENTRY(tensor_context) link;
} tensor_context;

bool tensor_mpi_is_running(void);
/* TENSOR_OK, or TENSOR_ERR_COMM with MPI's message. */
tensor_status tensor_mpi_status(int code);

/* Takes over a context from malloc(), once every rank is sure to do the same. */
void tensor_context_open(tensor_context *context);
/* Never waits. With `keep`, MPI may still be using the context, and no rank ever frees it. */
void tensor_context_close(tensor_context *context, bool keep);
/* Frees the contexts that no message can reach any more. Returns how many are left. */
int64_t tensor_contexts_sweep(void);

/* Every message goes through these, to be counted. They return MPI's code. */
int tensor_send_bytes(tensor_context *context, MPI_Comm mpi, const void *data, int64_t bytes,
                      int to, int tag, bool synchronous, MPI_Request *request);
int tensor_receive_bytes(tensor_context *context, MPI_Comm mpi, void *data, int64_t bytes, int from,
                         int tag, MPI_Request *request);
/* Receives and drops one message, if there is one. Returns its sender, or -1. */
int tensor_drop_message(tensor_context *context, MPI_Comm mpi, int tag);

#endif
