/* What the parts of pmpi-faults.so share. pmpi-faults.c says how to use it. */
#ifndef TESTS_CLUSTER_PMPI_FAULTS_H
#define TESTS_CLUSTER_PMPI_FAULTS_H

#include "cluster/random.h"

#include <mpi.h>
#include <stdbool.h>

/* These names must not take the place of a program's own. */
#pragma GCC visibility push(hidden)

enum { MOST_FAULTS = 16, HOST_BYTES = 72 };

typedef enum {
    FLIP_SEND,
    FLIP_RECV,
    SLOW,
    DROP,
    HANG,
    STOP,
    CRASH,
    HANG_INIT,
    CRASH_LAST,
    SHARE_CORE
} fault_kind;
typedef enum { ALL_CALLS, P2P, MOVES, REDUCTIONS } call_class;

typedef struct {
    fault_kind kind;
    call_class calls;
    const char *host, *peer; /* null for any */
    size_t every, least;
    double after, rate, delay;
    int signal;
    bool parent;
} fault;

/* The faults of this rank's host. There are none until MPI_Init. */
extern fault faults[MOST_FAULTS];
extern int fault_count;

bool is_on_host(MPI_Group group, int rank, const char *host);
double seconds_since_init(void);

typedef enum {
    NOBODY,
    ONE_RANK,
    ALL_RANKS, /* one block, which concerns them all */
    EACH_RANK, /* a block for each rank */
    NO_TRAFFIC /* an operand of MPI_Reduce_local */
} partners;

/* What a call sends, or what it receives. */
typedef struct {
    partners with;
    const void *data;
    int count; /* in one block */
    MPI_Datatype type;
    int rank; /* for ONE_RANK */
} payload;

typedef struct {
    call_class class;
    MPI_Comm comm;
    MPI_Request *request; /* null if the call blocks */
    payload out, in;
    bool in_place; /* `out` lies in the receive buffer. */
    /* Set by begin_call: */
    MPI_Group group;
    void *copy; /* holds `out`, if that has a flipped bit */
} call;

/* Commits the faults that come before a call, and may change `out`. Returns false if the call is a
 * dropped collective, which must not be made. */
bool begin_call(call *c);
/* Commits the rest, now or when the request ends. Only a blocking receive has a status. */
int end_call(call *c, int error, const MPI_Status *status);

bool may_flip_received(void);
void flip_received(call *c, const MPI_Status *status);
void prepare_effects(void);
_Noreturn void hang(void);
void *allocate(size_t bytes);

#pragma GCC visibility pop

#endif
