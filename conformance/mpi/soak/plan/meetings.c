#include "meetings.h"

static int turns_between_hosts(const layout *r)
{
    return r->host_count == 1 ? 0 : (r->host_count - 1) | 1;
}

int turns_in_cycle(const layout *r)
{
    return turns_between_hosts(r) + (r->size > r->host_count);
}

/* The circle method. With an odd number of hosts, the one at the centre does not exist. */
static int opponent(const layout *r, int host, int turn)
{
    const int centre = turns_between_hosts(r);
    if (host == centre)
        return turn;
    const int other = (2 * turn - host + centre) % centre;
    return other != host ? other : centre < r->host_count ? centre : NOBODY;
}

static int member(const layout *r, int host, int64_t number)
{
    return r->hosts[host].ranks[number % r->hosts[host].count];
}

static int partner_on_host(const layout *r, int rank, int64_t cycle)
{
    const int host = r->host_of[rank], count = r->hosts[host].count;
    if (count == 1)
        return NOBODY;
    const int a = member(r, host, cycle),
              b = member(r, host, cycle + 1 + cycle / count % (count - 1));
    return rank == a ? b : rank == b ? a : NOBODY;
}

int partner_of(const layout *r, int rank, int64_t turn)
{
    const int turns = turns_in_cycle(r);
    if (!turns)
        return NOBODY;
    const int64_t cycle = turn / turns;
    const int place = (int)(turn % turns), host = r->host_of[rank];
    if (place == turns_between_hosts(r))
        return partner_on_host(r, rank, cycle);
    const int other = opponent(r, host, place);
    return other != NOBODY && rank == member(r, host, cycle + place)
               ? member(r, other, cycle + place)
               : NOBODY;
}
