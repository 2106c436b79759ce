/* Times the sides of a row in alternation.
 *
 * A sample is one loop of calls between two readings of the clock, which costs as much as a tiny
 * call. Each call follows a rewriting of its inputs. The same loop is then timed without the calls,
 * and that time is taken off. So a call is charged for making the next rewriting slower, as it does
 * by leaving the inputs in another core's cache. */
#ifndef CONFORM_BENCH_TIMING_H
#define CONFORM_BENCH_TIMING_H

#include "runner/options.h"

/* The sides of any further peers come after these. */
enum { OURS, PEER, FLOOR, SIDES };
enum { MOST_SIDES = SIDES + MOST_PEERS - 1 };

typedef struct bench_side {
    void (*call)(void *context);    /* Null where the peer has no tuned implementation. */
    void (*rewrite)(void *context); /* Null if the inputs stay as they are. */
} bench_side;

typedef struct bench_row {
    const char *name;
    bench_side sides[MOST_SIDES];
    void *context;
    void *contexts[MOST_SIDES]; /* Where not null, a side's own. */
    bool on_all_ranks;          /* Every rank measures it, and a time is the slowest rank's. */
    int64_t bytes;              /* The size of such a row. */
} bench_row;

/* The medians for one call. */
typedef struct bench_cost {
    double us;
    double link_bytes; /* With --link: in the busier direction of the busiest host. */
} bench_cost;

/* Gives a cost for each side, up to the floor or the last peer. */
void time_row(const run_options *o, const bench_row *row, bench_cost *costs);

#endif
