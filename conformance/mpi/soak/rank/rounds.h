/* A rank's part in a soak. */
#ifndef CONFORM_SOAK_ROUNDS_H
#define CONFORM_SOAK_ROUNDS_H

#include "mpi/soak/plan/round.h"
#include "runner/options.h"

/* Reads orders from a socket, and answers each with a byte once its result is on the board. Returns
 * after the order to close. `seed` is the same on every rank. */
void obey_orders(const run_options *o, const layout *r, uint64_t seed, int socket);

#endif
