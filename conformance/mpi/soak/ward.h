/* A supervisor's own rank, which is its child. */
#ifndef CONFORM_SOAK_WARD_H
#define CONFORM_SOAK_WARD_H

#include "plan/round.h"
#include "runner/options.h"

typedef struct ward {
    int rank;
    layout layout;
    status status;
    int udp, socket, signals; /* What to wait on. */
} ward;

/* The time for starting MPI, for opening the port, or for closing them. */
static inline double setup_seconds(const run_options *o)
{
    return 3 * o->timeout;
}

/* Forks the rank, and returns in the parent once that has joined the world. */
ward *ward_start(const run_options *o);
/* Passes on an order, unless the rank has had it. */
void ward_give(ward *w, const order *o);
/* Brings the status up to date. Returns whether it has news: the rank is done or dead, or a signal
 * has come. */
bool ward_look(ward *w);
/* The status, with the result so far. */
const status *ward_status(ward *w);
const char *ward_transport(void);
/* Ends the rank if it is still there, and exits. */
_Noreturn void ward_end(int exit_status);

#endif
