/* NCCL's collectives, as a port's own. docs/nccl.md describes it.
 *
 *   port.c      options, groups and the table      calls.c     a request as NCCL's calls
 *   steps.c     when each call is made             partners.c  the messages that decide that
 *   api.c       loading the library
 */
#ifndef PORTS_NCCL_ADAPTER_H
#define PORTS_NCCL_ADAPTER_H

#include "api.h"
#include "ports/cuda_adapter.h"

#include <mpi.h>

#ifndef CUDART_VERSION /* The stand-in's header lacks it. */
cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device);
#endif

/* The one library of this process. */
extern nccl_api nccl;

typedef struct nccl_group {
    int rank, ranks;
    bool has_f8;      /* Every rank can reduce 8-bit floats. */
    const char *lack; /* Why NCCL cannot serve these ranks at all, or null. */
    nccl_id id;
    nccl_comm *comm; /* Null until the ranks have joined, and after an abort. */
    MPI_Comm mpi;
    cudaStream_t stream; /* Its own, so that the caller's never waits for another rank. */
    void *token;         /* Device memory that a barrier reduces. */

    /* Any thread may advance the group's steps, so it keeps its first failure for its own calls. */
    tensor_port_call call;
    tensor_status failure;
    char message[TENSOR_MESSAGE_SIZE];
} nccl_group;

/* What a step does. The two halves of a sendrecv are steps of their own. */
typedef enum nccl_role { ROLE_JOIN, ROLE_COLLECTIVE, ROLE_SEND, ROLE_RECEIVE } nccl_role;

/* ---- calls.c ---- */

/* ncclInProgress is no failure. */
tensor_status nccl_check(const tensor_port_call *call, nccl_result result, const char *what);
/* What the request needs and NCCL lacks, or null. */
const char *nccl_lack(const nccl_group *g, const tensor_port_collective *r);
/* Call it inside an NCCL group. */
nccl_result nccl_issue(const nccl_group *g, nccl_role role, const tensor_port_collective *r);

/* ---- partners.c: the ranks of a step each tell the others a number. These return MPI's codes. */

typedef struct nccl_partners {
    const nccl_group *group;
    nccl_role role;
    int peer, count;
    int64_t *numbers; /* Theirs, and then this rank's. */
    MPI_Request *requests;
} nccl_partners;

/* False if memory ran out. */
bool partners_init(nccl_partners *p, const nccl_group *g, nccl_role role, int peer);
int partners_tell(nccl_partners *p, int64_t number);
/* Sets `largest` to -1 until every number has come. */
int partners_poll(nccl_partners *p, int64_t *largest);
/* Never waits. */
void partners_release(nccl_partners *p);
void announce_failure(const nccl_group *g);
/* A rank that has announced one, or -1. */
int failed_rank(const nccl_group *g);

/* ---- steps.c ---- */

typedef struct nccl_operation nccl_operation;

/* With no request, the operation makes the group's communicator. */
tensor_status operation_start(const tensor_port_call *call, nccl_group *g,
                              const tensor_port_collective *request, nccl_operation **made);
/* Advances every operation of the process. Done, or an error, ends this one. */
tensor_status operation_poll(const tensor_port_call *call, nccl_operation *operation,
                             int32_t *done);
/* Ends the group's communicator too. */
void operation_abort(nccl_operation *operation);
/* For a group that has no operation. Aborting, unlike destroying, never waits for another rank. */
void communicator_end(nccl_group *g);

#endif
