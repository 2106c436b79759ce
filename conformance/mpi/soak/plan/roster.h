/* Which rank is on which host, and who meets whom. */
#ifndef CONFORM_SOAK_ROSTER_H
#define CONFORM_SOAK_ROSTER_H

#include <stdbool.h>
#include <stdint.h>

#define MOST_HOSTS 4096
#define NOBODY (-1)

/* Hosts are numbered in the order of their first ranks, so rank 0 is on host 0. */
typedef struct roster {
    int ranks, hosts;
    int most_on_a_host;
    int *host_of;         /* By rank. */
    const char **names;   /* By host. */
    int *members, *start; /* Host h has the ranks members[start[h]] up to members[start[h + 1]]. */
} roster;

/* Takes each rank's host name, and keeps pointers to them. Dies above MOST_HOSTS. */
roster roster_of(int ranks, const char *const *names);
void roster_free(roster *r);

static inline int ranks_on(const roster *r, int host)
{
    return r->start[host + 1] - r->start[host];
}

static inline int first_rank_on(const roster *r, int host)
{
    return r->members[r->start[host]];
}

/* Hosts meet as in a round-robin tournament, and in one more turn each meets itself. This many
 * turns make a cycle, in which every pair meets once. */
int turns_in_cycle(const roster *r);
/* The rank that `rank` meets in this turn, or NOBODY. A host's ranks take turns to stand for it. */
int partner_of(const roster *r, int rank, int64_t turn);

#endif
