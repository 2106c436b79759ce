/* Chooses the ranks that run a case. On one host they are the first. On several, a team spans as
 * many hosts as it can, every host gets its turns, and the hosts keep changing places. So a bug
 * that follows a rank's number moves from host to host, while a host's fault stays where it is. */
#ifndef CONFORM_TEAMS_H
#define CONFORM_TEAMS_H

#include "case_list.h"
#include "runner/hosts/names.h"

/* A case that needs no MPI runs on every rank, each with its own device, unless it is huge. */
static inline int team_size_of(const test_case *c, int world)
{
    return c->ranks ? c->ranks : c->huge ? 1 : world;
}

/* The world's ranks for a case that fits in it, in the team's order. The caller frees them.
 * `placement` is the host list of --placement, or null. */
int *choose_team(const layout *world, const case_list *list, int index, const char *placement);
/* Adds to an outcome where the case ran, and where its `rank` is. Valid until the next call. */
void locate_outcome(outcome *o, const layout *world, const int *team, int size);

#endif
