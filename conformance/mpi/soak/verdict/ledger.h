/* The sums of all rounds' results. Their size depends on the hosts, and not on the time. */
#ifndef CONFORM_SOAK_LEDGER_H
#define CONFORM_SOAK_LEDGER_H

#include "gauge.h"
#include "mpi/soak/plan/round.h"

typedef enum speed_kind {
    BANDWIDTH,
    QUICKNESS /* One over the latency. */,
    SPEED_KINDS
} speed_kind;

/* One direction. From a host to itself, it joins two of its ranks. */
typedef struct link_account {
    int64_t messages, bytes;
    damage *damage; /* Null if there was none. */
    gauge speeds[SPEED_KINDS];
    gauge own_quickness; /* Without the time that may be due to crowded cores. */
} link_account;

typedef struct host_account {
    damage local, in_world;
    int64_t messages, bytes; /* Received. */
    int64_t implicated;      /* Those of `wrong_results` that it received, or was the origin of. */
    double sends, receives;  /* The best bandwidth that it has shown. */
    /* The longest that the leader was out of touch with it, and that one of its ranks stood still,
     * in seconds. */
    double unheard, still;
} host_account;

/* One collective of the world at one size. */
typedef struct table_row {
    int64_t wrong;
    struct {
        int64_t calls;
        double seconds;
    } * by_rank;
} table_row;

typedef struct ledger {
    const layout *layout;
    link_account *links;
    host_account *hosts;
    table_row table[COLLECTIVES][RUNGS];
    int64_t messages, bytes, sums, errors, failed_calls, largest;
    /* In the world: the ranks' results that had an error, and the rounds that had such a result. */
    int64_t wrong_results, wrong_rounds, last_wrong_round;
    operation wrong_operation; /* The latest that had wrong elements, and its size, or 0. */
    int64_t wrong_bytes;
} ledger;

ledger ledger_open(const layout *r);
void ledger_close(ledger *l);
void ledger_add(ledger *l, int rank, const order *o, const result *r);

static inline link_account *link_of(const ledger *l, int from, int to)
{
    return &l->links[(int64_t)from * l->layout->host_count + to];
}

/* What to expect between two hosts, or between any, in bytes a second. 0 if nothing is known. */
double expected_bandwidth(const ledger *l, int a, int b);
double lowest_bandwidth(const ledger *l);

#endif
