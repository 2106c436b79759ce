/* The latency and the bandwidth of one direction of a link. */
#ifndef CONFORM_SOAK_SPEED_H
#define CONFORM_SOAK_SPEED_H

#include "carrier.h"

/* Both ranks of the pair call it. The figures go on the sender's board, unless a call fails. */
void measure_link(group *g, int64_t bytes, int sender);

#endif
