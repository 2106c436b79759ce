/* The ranks of this launch. Verdicts travel here, over MPI itself and never over the port. Without
 * world_join(), or without MPI, the world is this process alone. */
#ifndef CONFORM_WORLD_H
#define CONFORM_WORLD_H

#include "launcher.h"
#include "runner/hosts/names.h"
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
/* Those of all ranks, as a host list and taken apart. */
const char *world_hosts(void);
const layout *world_layout(void);
/* What MPI uses between this rank and the others, such as "ob1 over tcp and vader". "none" in a
 * world of one, and "unknown" if MPI does not tell. Not collective. Valid until the next call. */
const char *world_transport(void);

/* Collective. Makes these ranks of the world the team, in this order, and returns whether this rank
 * is in it. Only a team that `communicates` has a team_comm(). */
bool team_form(const int *ranks, int count, bool communicates);
/* Likewise for the first few. */
bool world_form_team(int ranks);
bool team_is(const int *ranks, int count);
/* This rank's place in the team, or the team's size if it has none. */
int team_rank(void);
/* Notes what tensor_comm_transport() has said, for the next world_merge(). */
void team_uses(const char *transport);

/* Collective over the world, or over the team. All calls below give the right bytes although a host
 * flips bits in every message, and die if the damage is beyond repair. */
void world_allgather(const void *mine, void *all, size_t length);
void world_broadcast(void *bytes, size_t length, int root);
void team_broadcast(void *bytes, size_t length, int root);
void team_barrier(void);
bool team_agrees(uint64_t value);
/* Collective. Gives every rank the outcome of the case: the gravest, from the team's first rank
 * that has it. */
void world_merge(outcome *o);
/* Collective. */
double world_max(double value);
/* Collective. Sends a few messages between the hosts, and gives the `damaged` of `whereabouts`. */
const char *world_sound(void);
/* Whether that or a merge has met a damaged message in this launch. All ranks agree. */
bool world_has_damage(void);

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
MPI_Comm world_comm(void);
MPI_Comm team_comm(void);
#endif

#endif
