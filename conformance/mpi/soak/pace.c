#include "pace.h"

#include "base/util.h"

#include <math.h>

/* Two turns let every host meet another, also if their number is odd. */
#define WARM_UP_TURNS 2
#define WARM_UP_BYTES (256 << 10)
#define TIMED_BYTES (4 << 20)
#define LEAST_TIMED_BYTES (16 << 10)
/* About the longest that a timed call should take, and any other call of a pair. */
#define TIMED_SECONDS 0.05
#define PAIR_SECONDS 0.3

static int64_t most_allowed(const run_options *o)
{
    return o->selection.max_bytes ? smaller(o->selection.max_bytes, MOST_BYTES) : MOST_BYTES;
}

/* In seconds, if the network keeps the speed that it has shown. */
static double longest_call(const run_options *o)
{
    return fmin(o->timeout / 10, o->duration / 30);
}

static int most_on_a_host(const layout *r)
{
    int most = 1;
    for (int host = 0; host < r->host_count; host++)
        most = (int)larger(most, r->hosts[host].count);
    return most;
}

static int64_t within(double bytes, int64_t least, int64_t most)
{
    return smaller((int64_t)fmax(fmin(bytes, (double)most), (double)least), most);
}

static void size_meetings(pace *p, const run_options *o, const ledger *l)
{
    const layout *r = l->layout;
    for (int rank = 0; rank < r->size; rank++) {
        const int partner = partner_of(r, rank, p->order.turn), host = r->host_of[rank];
        if (partner == NOBODY)
            continue;
        const double bandwidth = expected_bandwidth(l, host, r->host_of[partner]);
        p->timed_bytes[host] = within(bandwidth > 0 ? bandwidth * TIMED_SECONDS : WARM_UP_BYTES,
                                      LEAST_TIMED_BYTES, smaller(TIMED_BYTES, most_allowed(o)));
        p->most_bytes[host] = within(bandwidth * fmin(PAIR_SECONDS, longest_call(o)),
                                     p->timed_bytes[host], most_allowed(o));
    }
}

/* Pairs place a fault and the world only shows it, so the world gets a third of the time. */
static round_kind next_kind(const pace *p)
{
    if (!p->order.round)
        return ROUND_OPEN;
    if (p->turns[ROUND_WARM_UP] < WARM_UP_TURNS)
        return ROUND_WARM_UP;
    const bool is_due = p->turns[ROUND_PAIRS] >= p->pairs_until &&
                        2 * p->seconds[ROUND_WORLD] < p->seconds[ROUND_PAIRS];
    return p->order.kind == ROUND_PAIRS && is_due ? ROUND_WORLD : ROUND_PAIRS;
}

void next_round(pace *p, const run_options *o, const ledger *l, double now)
{
    const layout *r = l->layout;
    if (!p->timed_bytes) {
        p->timed_bytes = allocate(r->host_count * sizeof *p->timed_bytes);
        p->most_bytes = allocate(r->host_count * sizeof *p->most_bytes);
    }
    p->seconds[p->order.kind] += now - p->began;
    p->seconds_blocking += p->order.blocks ? now - p->began : 0;
    p->began = now;
    /* A fault that makes calls fail could stall the world, before the pairs have placed it. */
    const int epoch = (int)l->failed_calls;
    if (epoch != p->order.epoch)
        p->pairs_until = p->turns[ROUND_PAIRS] + turns_in_cycle(r);
    const round_kind kind = next_kind(p);
    p->order = (order){.round = p->order.round + 1,
                       .kind = kind,
                       .epoch = epoch,
                       .time = now,
                       .repeated = l->wrong_operation,
                       .repeated_bytes = l->wrong_bytes,
                       .turn = p->turns[kind]++ + (kind == ROUND_PAIRS ? WARM_UP_TURNS : 0),
                       .most_bytes = most_allowed(o)};
    /* A blocking call may spin, which is very slow on a crowded host. */
    p->order.blocks = kind == ROUND_PAIRS && 4 * p->seconds_blocking < p->seconds[ROUND_PAIRS];
    if (is_meeting(&p->order))
        size_meetings(p, o, l);
    if (kind == ROUND_WORLD) { /* A host's ranks share its link. */
        const double bandwidth = lowest_bandwidth(l) / (r->host_count > 1 ? most_on_a_host(r) : 1);
        p->order.most_bytes = within(bandwidth * longest_call(o), WARM_UP_BYTES, most_allowed(o));
    }
}

order order_for(const pace *p, int host)
{
    order o = p->order;
    if (is_meeting(&o)) {
        o.timed_bytes = p->timed_bytes[host];
        o.most_bytes = p->most_bytes[host];
    }
    return o;
}
