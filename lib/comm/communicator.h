/* The communicator, and the services that all its calls share. */
#ifndef TENSOR_COMM_COMMUNICATOR_H
#define TENSOR_COMM_COMMUNICATOR_H

#include "channel.h"
#include "comm/operand/stage.h"
#include "context.h"
#include "topology.h"

#include <pthread.h>

/* The most sends, each too long to go with its header, that a communicator can have in flight. */
#define TENSOR_LARGE_SENDS 8192

TAILQ_HEAD(tensor_queue, tensor_request);

/* What this rank has heard from another in roll calls. */
typedef struct tensor_attendance {
    uint32_t answers;
    bool timed_out;
} tensor_attendance;

struct tensor_comm {
    tensor_context *context; /* Owns the next two. */
    MPI_Comm mpi;
    MPI_Comm headers; /* The headers of point-to-point calls, under the caller's tags. */
    int rank, size;
    int rounds; /* The ceiling of log2(size). */
    tensor_topology topology;
    tensor_comm_options options;
    tensor_device *host;
    void *group; /* The port's, if `offloaded`. */
    bool offloaded;
    bool cuda_aware; /* MPI is given CUDA addresses. */

    /* The unfinished requests, oldest first. progress.c gives the rules for the lock. */
    pthread_mutex_t lock;
    struct tensor_queue collectives, p2p_calls;
    int64_t queued;
    bool threaded; /* The progress thread serves it. */
    bool is_busy;  /* On the list of those that have non-blocking requests. */
    TAILQ_ENTRY(tensor_comm) link;
    _Atomic(const void *) owner; /* The thread that made the latest of those. */
    atomic_int caller;           /* Whether a public call is using it. */
    double left_at;              /* When a non-blocking call or a test last returned. */

    /* Collectives run one at a time, and share what follows. */
    tensor_channel channels[TENSOR_CHANNELS];
    char *segment;           /* The memory that this host's ranks share, or null. */
    int64_t fast_path_bytes; /* The longest piece that takes the fast path, or 0. */
    struct tensor_relay *relay;
    struct tensor_grid *grid; /* The current call's, if it takes that algorithm. */
    /* The algorithms to choose from, best first, and the one for the option `native` or null. */
    const struct tensor_coll_algorithm *const *algorithms, *native;
    int64_t max_piece;           /* The longest piece of any step. */
    char *buffers;               /* A piece buffer for each channel, direction and rank. */
    int64_t buffer_bytes;        /* Of them all. */
    char *partials;              /* A stack of partial results. */
    int64_t partial_bytes;       /* Of one entry of that stack. */
    char **vectors;              /* An address for each rank. */
    char *control;               /* A control message for each rank. */
    tensor_port_buffer *sources; /* One for each rank. */
    int64_t *cuts[2];            /* For inputs and outputs: the first row of each rank's block. */
    int64_t *counts[2];          /* Likewise, the elements in each block, for a port. */
    tensor_stage stage;          /* In place of `buffers`, for a staged device. */
    struct tensor_exact_scratch *exact;

    tensor_request *blocking; /* Memory for the blocking call. */
    tensor_request *spare;    /* For a call that cannot allocate its request. */
    int64_t outstanding;      /* Non-blocking calls not yet waited for. */
    uint64_t progress;        /* Rises whenever a request gets further. */
    bool tested_mpi;          /* Set when a step tests an MPI request. */
    /* The most bytes that a request has left to move, once its peers have arrived. */
    int64_t backlog;
    uint64_t numbers[TENSOR_LARGE_SENDS / 64]; /* A bit for each large send's number in use. */
    const void **receiving; /* By source: the latest receive that was accepted for a port. */

    tensor_attendance *roll; /* One for each rank. */
    uint32_t roll_calls;
    double called_at;

    _Atomic tensor_status failure;
    char cause[TENSOR_MESSAGE_SIZE];
    struct tensor_queue abandoned; /* By the failure. MPI may still use them. */
    tensor_comm *next_failed;
};

/* Whether all ranks share one segment. */
static inline bool tensor_on_one_host(const tensor_comm *comm)
{
    return comm->segment && comm->topology.hosts == 1;
}

/* Whether there are several hosts, and some have several ranks. */
static inline bool tensor_is_clustered(const tensor_comm *comm)
{
    return comm->topology.hosts > 1 && comm->topology.most > 1;
}

/* communicator.c */

/* Whether the communicator can work on this tensor. */
tensor_status tensor_comm_check_device(const tensor_comm *comm, const tensor_t *tensor);

/* backoff.c */

double tensor_now(void);
/* Returns the seconds since `*last`, and sets it to now. A wait reads the clock often, so a long
 * gap means that the process was suspended. The result is therefore capped. */
double tensor_lap(double *last);
void tensor_sleep(double seconds);
/* Spins, yields or sleeps, according to how many seconds the wait has been `idle`. */
void tensor_backoff(double idle, bool may_sleep);
/* Notes that this machine has more ranks than cores. That then holds for all communicators, since a
 * small one sees only some of the ranks. */
void tensor_note_oversubscribed(void);
bool tensor_is_oversubscribed(void);

/* roll_call.c */

/* Lets MPI move the program's messages. During a collective, it also answers roll calls. */
void tensor_listen(tensor_comm *comm);
/* Starts a roll call if a wait that has been `idle` for so many seconds is about to time out. */
void tensor_foresee_timeout(tensor_comm *comm, double idle);
/* Names the ranks that hold up the communicator's current collective. */
void tensor_name_missing(tensor_comm *comm, char *text, size_t size);

/* damage.c */

/* Continues a checksum over a multiple of 8 bytes. */
uint64_t tensor_checksum(uint64_t sum, const void *data, int64_t bytes);
/* Sets the message, and returns the communicator's failure. `sender` may be TENSOR_NOBODY. */
tensor_status tensor_damaged(int sender, const char *what);

/* peer_error.c */

/* What the other ranks learn of a rank's failure. */
typedef struct tensor_peer_error {
    int64_t status;
    char message[TENSOR_MESSAGE_SIZE];
} tensor_peer_error;

void tensor_peer_error_write(tensor_peer_error *error, tensor_status status, const char *message);
/* Sets the message, and returns the status for a rank that was not at fault. */
tensor_status tensor_peer_error_read(const tensor_peer_error *error, int rank);

/* options.c */

/* Gives options that are complete, and usable even when it fails. */
tensor_status tensor_comm_options_read(tensor_comm_options *options,
                                       const tensor_comm_options *given);
/* Settles the option `cuda_aware`. */
bool tensor_is_cuda_aware(const tensor_comm_options *options);
/* The options that all ranks must share, as a list, and this rank's against rank 0's list. */
#define TENSOR_SHARED_OPTIONS 5
void tensor_comm_options_list(const tensor_comm_options *options, int64_t *list);
tensor_status tensor_comm_options_compare(const tensor_comm *comm, const int64_t *first);

/* port_collective.c */

/* One operation of a port's own collectives. */
typedef struct tensor_offloaded {
    tensor_port_collective request;
    void *operation;
    bool running;
} tensor_offloaded;

tensor_status tensor_offload_check(const tensor_comm *comm, const tensor_port_collective *request);
tensor_status tensor_offload_start(const tensor_comm *comm, tensor_offloaded *offloaded);
tensor_status tensor_offload_poll(const tensor_comm *comm, tensor_offloaded *offloaded);
/* Does nothing unless it is running. */
void tensor_offload_abort(const tensor_comm *comm, const tensor_offloaded *offloaded);

#endif
