/* A team keeps its communicators for a stint of cases. A round has enough stints for each host to
 * take part in one, and each round draws a new order of the hosts. */
#include "teams.h"

#include "base/hash.h"

#include <stdlib.h>

#define LONGEST_STINT 16
/* Unless a list has fewer cases. It takes a dozen or so to tell a host's fault from a port's. */
#define FEWEST_STINTS 64
/* More hosts are only rotated, so that their list stays short. */
#define MOST_SHUFFLED 16

static int *order_of_hosts(int count, uint64_t hash)
{
    int *order = allocate(count * sizeof *order);
    const int first = pick(&hash, count);
    for (int i = 0; i < count; i++)
        order[i] = (first + i) % count;
    for (int i = count - 1; count <= MOST_SHUFFLED && i > 0; i--) {
        const int other = pick(&hash, i + 1), kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
    return order;
}

/* Deals the team's places to the hosts from `start` on. A host's members stay side by side. */
static void deal(const layout *world, const int *order, int start, int size, int *members)
{
    const int hosts = world->host_count;
    int *taken = allocate(hosts * sizeof *taken);
    for (int at = start, left = size; left; at = (at + 1) % hosts)
        if (taken[at] < world->hosts[order[at]].count) {
            taken[at]++;
            left--;
        }
    for (int i = 0; i < hosts; i++)
        for (int at = (start + i) % hosts, j = 0; j < taken[at]; j++)
            *members++ = world->hosts[order[at]].ranks[j];
    free(taken);
}

/* Returns false if the placement is for another rank count. */
static bool place_as_told(const layout *world, const char *placement, int size, int *members)
{
    layout wanted = layout_of(placement);
    if (!wanted.size)
        die("--placement: \"%s\" is not a list of hosts, such as n3:2,n1 or n[1-4]", placement);
    const bool applies = wanted.size == size;
    for (int i = 0; applies && i < wanted.host_count; i++) {
        const struct layout_host *host = &wanted.hosts[i];
        const int found = layout_find(world, host->name);
        const int count = found < 0 ? 0 : world->hosts[found].count;
        if (count < host->count)
            die("--placement needs %d rank%s on %s, and the launcher started %d there", host->count,
                host->count == 1 ? "" : "s", host->name, count);
        for (int j = 0; j < host->count; j++)
            members[host->ranks[j]] = world->hosts[found].ranks[j];
    }
    layout_free(&wanted);
    return applies;
}

int *choose_team(const layout *world, const case_list *list, int index, const char *placement)
{
    const int size = team_size_of(&list->cases[index], world->size), hosts = world->host_count;
    int *members = allocate(size * sizeof *members);
    if (placement && list->ranks && place_as_told(world, placement, size, members))
        return members;

    const int stints = (hosts + size - 1) / size;
    const int stint =
        (int)larger(1, smaller(list->count / larger(FEWEST_STINTS, stints), LONGEST_STINT));
    const int in_round = index % (stints * stint);
    int *order = order_of_hosts(hosts, hash_text(list->cases[index - in_round].name));
    deal(world, order, in_round / stint * size, size, members);
    free(order);
    return members;
}

void locate_outcome(outcome *o, const layout *world, const int *team, int size)
{
    static char *hosts;
    const bool has_failed = o->status != STATUS_PASS && o->status != STATUS_UNSUPPORTED;
    if (has_failed && o->rank >= 0 && o->rank < world->size)
        o->where.host = layout_name(world, o->rank);
    bool *has_member = allocate(world->host_count);
    int spanned = 0;
    for (int i = 0; i < size; i++) {
        spanned += !has_member[world->host_of[team[i]]];
        has_member[world->host_of[team[i]]] = true;
    }
    free(has_member);
    if (world->host_count == 1 || (!has_failed && spanned == world->host_count))
        return;
    const char **names = allocate(size * sizeof *names);
    for (int i = 0; i < size; i++) {
        names[i] = layout_name(world, team[i]);
        if (has_failed && team[i] == o->rank)
            o->team_rank = 1 + i;
    }
    free(hosts);
    o->where.hosts = hosts = host_list(names, size);
    free(names);
}
