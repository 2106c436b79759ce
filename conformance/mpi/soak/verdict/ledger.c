#include "ledger.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_LATENCY 1e-6

ledger ledger_open(const layout *r)
{
    ledger l = {.layout = r,
                .links = allocate((size_t)r->host_count * r->host_count * sizeof *l.links),
                .hosts = allocate(r->host_count * sizeof *l.hosts)};
    for (int op = 0; op < COLLECTIVES; op++)
        for (table_row *row = l.table[op]; row < l.table[op] + RUNGS; row++)
            row->by_rank = allocate(r->size * sizeof *row->by_rank);
    return l;
}

void ledger_close(ledger *l)
{
    for (int i = 0; i < l->layout->host_count * l->layout->host_count; i++)
        free(l->links[i].damage);
    for (int op = 0; op < COLLECTIVES; op++)
        for (int rung = 0; rung < RUNGS; rung++)
            free(l->table[op][rung].by_rank);
    free(l->links);
    free(l->hosts);
}

static void add_meeting(ledger *l, int host, int other, const order *o, const result *r)
{
    link_account *in = link_of(l, other, host), *out = link_of(l, host, other);
    in->messages += r->messages;
    in->bytes += r->bytes;
    if (errors_in(&r->received)) {
        in->damage = in->damage ? in->damage : allocate(sizeof *in->damage);
        add_damage(in->damage, &r->received);
    }
    if (r->bandwidth <= 0)
        return;
    l->hosts[host].sends = fmax(l->hosts[host].sends, r->bandwidth);
    l->hosts[other].receives = fmax(l->hosts[other].receives, r->bandwidth);
    if (o->kind == ROUND_PAIRS) {
        gauge_add(&out->speeds[BANDWIDTH], r->bandwidth, o->time);
        gauge_add(&out->speeds[QUICKNESS], 1 / r->latency, o->time);
        gauge_add(&out->own_quickness, 1 / fmax(r->latency - r->overlooked, LEAST_LATENCY),
                  o->time);
    }
}

static void add_world_round(ledger *l, int rank, const order *o, const result *r)
{
    const int host = l->layout->host_of[rank];
    for (int rung = 0; rung < RUNGS; rung++) {
        table_row *row = &l->table[operation_of(o)][rung];
        row->wrong += r->rungs[rung].wrong;
        if (r->rungs[rung].wrong) {
            l->wrong_operation = operation_of(o);
            l->wrong_bytes = BYTES_AT(rung);
        }
        row->by_rank[rank].calls += r->rungs[rung].calls;
        row->by_rank[rank].seconds += r->rungs[rung].seconds;
    }
    if (!errors_in(&r->received))
        return;
    add_damage(&l->hosts[host].in_world, &r->received);
    l->wrong_results++;
    l->wrong_rounds += o->round > l->last_wrong_round;
    l->last_wrong_round = larger(l->last_wrong_round, o->round);
    l->hosts[host].implicated++;
    if (r->origin >= 0 && r->origin != host)
        l->hosts[r->origin].implicated++;
}

void ledger_add(ledger *l, int rank, const order *o, const result *r)
{
    const layout *all = l->layout;
    if (!takes_part(all, rank, o))
        return;
    host_account *host = &l->hosts[all->host_of[rank]];
    add_damage(&host->local, &r->local);
    host->messages += r->messages;
    host->bytes += r->bytes;
    l->messages += r->messages;
    l->bytes += r->bytes;
    l->sums += r->sums;
    l->errors += errors_in(&r->received) + errors_in(&r->local);
    l->failed_calls += r->received.failed_calls;
    l->largest = larger(l->largest, r->largest);
    if (is_meeting(o))
        add_meeting(l, all->host_of[rank], all->host_of[partner_of(all, rank, o->turn)], o, r);
    else if (o->kind == ROUND_WORLD)
        add_world_round(l, rank, o, r);
}

static double expected_one_way(const ledger *l, int from, int to)
{
    const gauge *g = &link_of(l, from, to)->speeds[BANDWIDTH];
    return g->readings ? g->recent[0] : fmin(l->hosts[from].sends, l->hosts[to].receives);
}

double expected_bandwidth(const ledger *l, int a, int b)
{
    return fmin(expected_one_way(l, a, b), expected_one_way(l, b, a));
}

double lowest_bandwidth(const ledger *l)
{
    double lowest = INFINITY;
    for (int from = 0; from < l->layout->host_count; from++)
        for (int to = 0; to < l->layout->host_count; to++)
            lowest = fmin(lowest, expected_one_way(l, from, to));
    return lowest;
}
