/* What carries MPI's messages. */
#ifndef CONFORM_TRANSPORT_H
#define CONFORM_TRANSPORT_H

#include <stdbool.h>

/* Call it while MPI is running. `spans_hosts` and `shares_host` tell which kinds of path the world
 * has. Gives "unknown" rather than a guess. Valid until the next call. */
const char *mpi_transport(bool spans_hosts, bool shares_host);

#endif
