/* A soak is a series of rounds. Each rank has a supervisor. That of rank 0, the leader, gives out
 * the order for a round, and the next when every rank has given its result:
 *
 *              orders, over UDP                 orders, through a pipe
 *     leader  ------------------>  supervisor  ------------------------>  rank
 *             <------------------              <------------------------
 *              statuses                         its board, in shared memory
 *
 * Only test data crosses MPI or the port, so the supervisors can still talk when that has failed.
 */
#ifndef CONFORM_SOAK_ROUND_H
#define CONFORM_SOAK_ROUND_H

#include "meetings.h"

typedef enum operation {
    OP_ALLREDUCE,
    OP_BROADCAST,
    OP_ALLTOALL,
    OP_REDUCE_SCATTER,
    OP_ALLGATHER,
    COLLECTIVES,
    OP_SEND = COLLECTIVES, /* In a pair, from the root to the other. */
    OP_LOCAL_SUM,          /* Adds the inputs of two ranks, with no message. */
    OPERATIONS
} operation;

extern const char *const operation_names[OPERATIONS];

static inline bool is_sum(operation op)
{
    return op == OP_ALLREDUCE || op == OP_REDUCE_SCATTER || op == OP_LOCAL_SUM;
}

/* A round of the world climbs these sizes, from 16 B to 32 MiB. */
#define RUNGS 8
#define BYTES_AT(rung) (INT64_C(16) << 3 * (rung))
#define MOST_BYTES BYTES_AT(RUNGS - 1)

/* The size of a call that was meant to have `bytes`: each rank's block has whole words. */
int64_t fitted_bytes(operation op, int64_t bytes, int ranks);

typedef enum round_kind {
    ROUND_OPEN,    /* Opens the port. */
    ROUND_WARM_UP, /* Pairs only measure, to choose the first sizes. */
    ROUND_PAIRS,
    ROUND_WORLD,
    ROUND_CLOSE, /* Closes the port, and leaves MPI. */
    ROUND_END    /* The report is written. */
} round_kind;

typedef struct order {
    int64_t round; /* From 1. */
    round_kind kind;
    int exit_status; /* Of the last kind. */
    int64_t turn;    /* Among the rounds of its kind. */
    double time;     /* Since the soak began, in seconds. */
    int64_t timed_bytes, most_bytes;
    /* A call that went wrong in the world, for a meeting to repeat unless its size is 0. */
    operation repeated;
    int64_t repeated_bytes;
    bool blocks; /* Some calls of the meeting take their blocking form. */
    /* Rises after a round in which a call failed, since its communicator may be in any state. */
    int epoch;
    bool gives_up; /* Said later in the round: what the rank waits for will not come. */
} order;

static inline bool is_meeting(const order *o)
{
    return o->kind == ROUND_WARM_UP || o->kind == ROUND_PAIRS;
}

static inline bool is_last(const order *o)
{
    return o->kind == ROUND_END;
}

static inline operation operation_of(const order *o)
{
    return (operation)(o->turn % COLLECTIVES);
}

bool takes_part(const layout *r, int rank, const order *o);

/* What was wrong with some messages. */
typedef struct damage {
    int64_t moves, sums, failed_calls;
    int64_t lost; /* Those of the failed calls that waited in vain. */
    int64_t elements, bits_set, bits_cleared;
    uint64_t mask; /* The bits of a 64-bit word that ever differed. */
    char first[160];
} damage;

static inline int64_t errors_in(const damage *d)
{
    return d ? d->moves + d->sums + d->failed_calls : 0;
}

void add_lost_call(damage *d);
void add_damage(damage *sum, const damage *more);

enum { SEVERAL_HOSTS = -2 };

/* What one rank found in one round. */
typedef struct result {
    int64_t messages, bytes, largest; /* That it received and checked. */
    int64_t sums;                     /* Of those messages. */
    damage received, local;
    /* In a meeting: of what it sent, in bytes a second and in seconds. 0: not measured. */
    double bandwidth, latency;
    double overlooked; /* The part of the latency that may be due to ranks that could not look. */
    /* In the world */
    int origin; /* The host that the wrong data started on, NOBODY or SEVERAL_HOSTS. */
    struct {
        int calls;
        float seconds;
        int64_t wrong;
    } rungs[RUNGS];
} result;

/* What a supervisor says about its rank. */
typedef struct status {
    order order; /* The latest that it has. */
    bool done;
    result result;
    unsigned calls;    /* A count that rises while the rank makes progress. */
    float still_for;   /* Seconds since the rank last gave a sign of life. */
    bool is_blocked;   /* The rank is in a call that may wait with no sign of life. */
    float unasked_for; /* The longest time between two of the leader's questions. */
    float dead_for;    /* Seconds since it ended, if `death` says how. */
    char death[120];   /* Such as "ended by signal 9 (Killed)". */
    bool gave_up;      /* It ended with one of the suite's own errors. */
    int signal;        /* That told the supervisor to stop, or 0. */
    bool calling_roll; /* If so, a bit for each host that has answered its roll call: */
    uint8_t hears[MOST_HOSTS / 8];
} status;

static inline bool hears(const status *s, int host)
{
    return s->hears[host / 8] >> host % 8 & 1;
}

#endif
