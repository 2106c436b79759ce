#include "roster.h"

#include "base/json.h"
#include "base/util.h"

#include <stdlib.h>

roster roster_of(int ranks, const char *const *names)
{
    roster r = {.ranks = ranks,
                .host_of = allocate(ranks * sizeof(int)),
                .names = allocate(ranks * sizeof(char *)),
                .members = allocate(ranks * sizeof(int)),
                .start = allocate((ranks + 2) * sizeof(int))};
    json_t *numbers = json_object();
    for (int rank = 0; rank < ranks; rank++) {
        if (!json_object_get(numbers, names[rank])) {
            r.names[r.hosts] = names[rank];
            json_object_set_new_nocheck(numbers, names[rank], json_integer(r.hosts++));
        }
        r.host_of[rank] = (int)member_integer(numbers, names[rank]);
        r.most_on_a_host = (int)larger(r.most_on_a_host, ++r.start[r.host_of[rank] + 2]);
    }
    json_decref(numbers);
    if (r.hosts > MOST_HOSTS)
        die("soak takes up to %d hosts, and was given %d", MOST_HOSTS, r.hosts);
    /* A counting sort, which moves each start down one place as it fills in the members. */
    for (int host = 0; host < r.hosts; host++)
        r.start[host + 2] += r.start[host + 1];
    for (int rank = 0; rank < ranks; rank++)
        r.members[r.start[r.host_of[rank] + 1]++] = rank;
    return r;
}

void roster_free(roster *r)
{
    free(r->host_of);
    free(r->names);
    free(r->members);
    free(r->start);
}

static int turns_between_hosts(const roster *r)
{
    return r->hosts == 1 ? 0 : (r->hosts - 1) | 1;
}

int turns_in_cycle(const roster *r)
{
    return turns_between_hosts(r) + (r->most_on_a_host > 1);
}

/* The circle method. With an odd number of hosts, the one at the centre does not exist. */
static int opponent(const roster *r, int host, int turn)
{
    const int centre = turns_between_hosts(r);
    if (host == centre)
        return turn;
    const int other = (2 * turn - host + centre) % centre;
    return other != host ? other : centre < r->hosts ? centre : NOBODY;
}

static int member(const roster *r, int host, int64_t number)
{
    return r->members[r->start[host] + number % ranks_on(r, host)];
}

static int partner_on_host(const roster *r, int rank, int64_t cycle)
{
    const int host = r->host_of[rank], count = ranks_on(r, host);
    if (count == 1)
        return NOBODY;
    const int a = member(r, host, cycle), b = member(r, host, cycle + 1 + cycle / count % (count - 1));
    return rank == a ? b : rank == b ? a : NOBODY;
}

int partner_of(const roster *r, int rank, int64_t turn)
{
    const int64_t cycle = turn / turns_in_cycle(r);
    const int place = (int)(turn % turns_in_cycle(r)), host = r->host_of[rank];
    if (place == turns_between_hosts(r))
        return partner_on_host(r, rank, cycle);
    const int other = opponent(r, host, place);
    return other != NOBODY && rank == member(r, host, cycle + place)
               ? member(r, other, cycle + place)
               : NOBODY;
}
