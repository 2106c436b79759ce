/* The ranks of this launch. Verdicts travel here, over MPI itself and never over the port. Without
 * world_join(), or without MPI, the world is this process alone. */
#ifndef CONFORM_WORLD_H
#define CONFORM_WORLD_H

#include "launcher.h"
#include "runner/outcome.h"

/* The MPI library's name and version, or null. */
const char *mpi_version(void);

/* Why collective cases cannot run, if the build or the port has no collectives. */
static inline const char *no_collectives_reason(void)
{
    return mpi_version() ? "the port has no collectives" : "the suite was built without MPI";
}

/* `watched`: the rank has a supervisor. `threaded`: some cases make MPI calls from several threads.
 */
void world_join(bool watched, bool threaded);
/* Whether they can, on every rank. */
bool world_has_threads(void);
void world_leave(void);
int world_rank(void);
int world_size(void);
int world_local_rank(void);
/* The name of a rank's host. Before world_join(), only this rank's is known. */
const char *world_host(int rank);
/* What MPI uses between this rank and the others, such as "ob1 over tcp and vader". "none" in a
 * world of one, and "unknown" if MPI does not tell. Not collective. Valid until the next call. */
const char *world_transport(void);

/* Collective. Makes the first `ranks` ranks the team, and returns whether this rank is in it. */
bool world_form_team(int ranks);
/* Collective over the world, or over the team. All calls below give the right bytes although a host
 * flips bits in every message, and die if the damage is beyond repair. */
void world_allgather(const void *mine, void *all, size_t length);
void world_broadcast(void *bytes, size_t length, int root);
void team_broadcast(void *bytes, size_t length, int root);
void team_barrier(void);
/* Collective. Gives every rank the outcome of the case: the gravest, from the lowest rank. */
void world_merge(outcome *o);
/* Collective. */
double world_max(double value);

static inline void world_barrier(void)
{
    world_max(0);
}

/* Put these around the suite's own work, such as judging, diagnosing and reporting. Its time is not
 * charged to the case, on this rank or on those that wait for it. It must make no call of MPI or of
 * the port. */
void own_time_begin(void);
void own_time_end(void);

#ifdef HAVE_MPI
#include <mpi.h>
MPI_Comm team_comm(void);
#endif

#endif
