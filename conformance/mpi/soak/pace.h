/* The leader's choice of rounds. Their sizes follow the speeds that have been measured, so that a
 * fast network gets large messages, and a slow link does not hold up the others for long. */
#ifndef CONFORM_SOAK_PACE_H
#define CONFORM_SOAK_PACE_H

#include "runner/options.h"
#include "verdict/ledger.h"

typedef struct pace {
    order order; /* The current one. In a meeting, each host has sizes of its own: */
    int64_t *timed_bytes, *most_bytes;
    int64_t turns[ROUND_WORLD + 1]; /* How many rounds of each kind there have been. */
    int64_t pairs_until;            /* The turn before which the world has no round. */
    double seconds[ROUND_WORLD + 1], seconds_blocking, began;
} pace;

/* Starts the round that follows, `now` seconds after the soak began. The first call takes a zeroed
 * pace. */
void next_round(pace *p, const run_options *o, const ledger *l, double now);
order order_for(const pace *p, int host);

#endif
