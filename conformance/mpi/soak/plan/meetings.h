/* Who meets whom. */
#ifndef CONFORM_SOAK_MEETINGS_H
#define CONFORM_SOAK_MEETINGS_H

#include "runner/hosts/names.h"

#include <stdint.h>

#define MOST_HOSTS 4096
#define NOBODY (-1)

static inline int first_rank_on(const layout *r, int host)
{
    return r->hosts[host].ranks[0];
}

/* Hosts meet as in a round-robin tournament, and in one more turn each meets itself. This many
 * turns make a cycle, in which every pair meets once. */
int turns_in_cycle(const layout *r);
/* The rank that `rank` meets in this turn, or NOBODY. A host's ranks take turns to stand for it. */
int partner_of(const layout *r, int rank, int64_t turn);

#endif
