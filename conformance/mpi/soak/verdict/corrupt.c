/* Wrong or lost data. An error in a meeting lies with one of two hosts or between them, so those
 * name the suspects. In the world, data passes through other hosts, and errors there count only
 * alone. */
#include "suspects.h"

#include <inttypes.h>
#include <math.h>

/* Sums are a small share of a meeting's messages, so a bad path would not hit so many and no move.
 */
#define SUMS_FOR_ARITHMETIC 4
#define ROUNDS_FOR_THE_WORLD 3
#define ERRORS_FOR_A_DIRECTION 6

static const char *cause_of(const damage *d, int64_t local_errors)
{
    if (d->moves)
        return "path";
    if (local_errors || d->sums >= SUMS_FOR_ARITHMETIC)
        return "arithmetic";
    return d->sums ? "unclear" : d->failed_calls > d->lost ? "errors" : "stall";
}

static const char *kind_of(const damage *d)
{
    return errors_in(d) > d->lost ? "corrupt" : "silent";
}

static void describe(json_t *evidence, const damage *d, int64_t local_errors)
{
    if (d->moves)
        say(evidence, "Data that was only moved arrived wrong, so the path is bad.");
    else if (local_errors || d->sums >= SUMS_FOR_ARITHMETIC)
        say(evidence, "Only sums were wrong, and data that was only moved arrived intact.");
    else if (d->sums)
        say(evidence, "Only sums were wrong, but too few to tell arithmetic from the path.");
    if (d->failed_calls > d->lost)
        say(evidence, "Calls that returned an error: %" PRId64 ".", d->failed_calls - d->lost);
    if (d->lost)
        say(evidence, "Calls that never ended, although both ranks ran: %" PRId64 ".", d->lost);
    if (d->mask && !(d->mask & (d->mask - 1)))
        say(evidence,
            "It was always bit %d of a 64-bit word: %" PRId64 " set, %" PRId64 " cleared.",
            __builtin_ctzll(d->mask), d->bits_set, d->bits_cleared);
    else if (d->mask)
        say(evidence,
            "%" PRId64 " bits were set and %" PRId64 " cleared, under the mask 0x%016" PRIx64 ".",
            d->bits_set, d->bits_cleared, d->mask);
    if (errors_in(d) > d->lost)
        say(evidence, "For example, %s.", d->first);
}

/* Some directions of links, added up. */
typedef struct traffic {
    int64_t messages;
    int links, wrong_links;
    damage damage;
} traffic;

static void add_link(traffic *t, const link_account *link)
{
    t->messages += link->messages;
    t->links += link->messages > 0 || link->damage;
    t->wrong_links += link->damage != NULL;
    if (link->damage)
        add_damage(&t->damage, link->damage);
}

/* Its links with other suspects say nothing about it, unless it has no others. */
static void accuse_host(inquiry *q, const graph *g, int host)
{
    const ledger *l = q->ledger;
    const damage *local = &l->hosts[host].local;
    traffic ways[3] = {{0}};
    static const char *const words[] = {"that it sent", "that it received",
                                        "between its own ranks"};
    for (int other = 0; other < g->hosts; other++)
        if (!g->named[other]) {
            add_link(&ways[0], link_of(l, host, other));
            add_link(&ways[1], link_of(l, other, host));
        }
    add_link(&ways[2], link_of(l, host, host));
    damage all = {0};
    for (int way = 0; way < COUNT(ways); way++)
        add_damage(&all, &ways[way].damage);
    add_damage(&all, local);

    json_t *evidence = accuse(q, host, NOBODY, kind_of(&all), cause_of(&all, errors_in(local)));
    for (int way = 0; way < COUNT(ways); way++) {
        char links[64] = "";
        if (ways[way].links > 1 && ways[way].wrong_links)
            append(links, sizeof links, ", on %d of %d links", ways[way].wrong_links,
                   ways[way].links);
        if (ways[way].links)
            say(evidence, "%" PRId64 " of %" PRId64 " messages %s were wrong or lost%s.",
                errors_in(&ways[way].damage), ways[way].messages, words[way], links);
    }
    if (errors_in(local))
        say(evidence, "%" PRId64 " sums that it made alone, with no message, were wrong.",
            errors_in(local));
    describe(evidence, &all, errors_in(local));
    q->is_corrupt[host] = true;
}

static void accuse_link(inquiry *q, const graph *g, int a, int b)
{
    const ledger *l = q->ledger;
    const struct layout_host *all = l->layout->hosts;
    traffic both = {0};
    add_link(&both, link_of(l, a, b));
    add_link(&both, link_of(l, b, a));
    json_t *evidence = accuse(q, a, b, kind_of(&both.damage), cause_of(&both.damage, 0));
    for (int way = 0; way < 2; way++) {
        const int from = way ? b : a, to = way ? a : b;
        say(evidence, "%" PRId64 " of %" PRId64 " messages from %s to %s were wrong or lost.",
            errors_in(link_of(l, from, to)->damage), link_of(l, from, to)->messages, all[from].name,
            all[to].name);
    }
    /* The chance that a bad host's errors all fall on this link. */
    int64_t with_all[2] = {0};
    for (int other = 0; evidence && other < l->layout->host_count; other++) {
        if (g->named[other])
            continue;
        with_all[0] += link_of(l, a, other)->messages + link_of(l, other, a)->messages;
        with_all[1] += link_of(l, b, other)->messages + link_of(l, other, b)->messages;
    }
    const double share =
        (double)both.messages / (double)larger(smaller(with_all[0], with_all[1]), 1);
    if (pow(share, (double)errors_in(&both.damage) - 1) < 0.01)
        say(evidence, "Each of the two hosts was right with its other healthy partners.");
    else
        say(evidence, "The fault may be in either host: %s.",
            share == 1 ? "it takes another healthy host to tell" : "a longer run would tell");
    describe(evidence, &both.damage, 0);
    q->is_corrupt[a] = q->is_corrupt[b] = true;
}

static int64_t errors_between(const ledger *l, int host, int other, bool as_sender)
{
    return errors_in((as_sender ? link_of(l, host, other) : link_of(l, other, host))->damage);
}

/* Whether the host is wrong with a named one as it is with `other`, in a direction in which `other`
 * is right with that one. Then the named host does not explain that, and this one does. */
static bool is_wrong_twice(const ledger *l, const graph *g, int host, int other)
{
    for (int as_sender = 0; as_sender < 2; as_sender++)
        for (int named = 0; errors_between(l, host, other, as_sender) && named < g->hosts; named++)
            if (g->named[named] &&
                errors_between(l, host, named, as_sender) >= ERRORS_FOR_A_DIRECTION &&
                !errors_between(l, other, named, as_sender))
                return true;
    return false;
}

/* A fault that only the world's algorithms meet. */
static void search_world(inquiry *q)
{
    const ledger *l = q->ledger;
    int found[2] = {NOBODY, NOBODY}, count = 0;
    damage all = {0};
    for (int host = 0; host < l->layout->host_count; host++) {
        add_damage(&all, &l->hosts[host].in_world);
        if (l->hosts[host].implicated == l->wrong_results && count < COUNT(found))
            found[count++] = host;
    }
    if (!count || l->wrong_rounds < ROUNDS_FOR_THE_WORLD) {
        say(q->notes,
            "%" PRId64 " collectives of the whole world went wrong, and no call in a pair did. No "
            "host stands out: a longer run may place it, or it may be in the software. For "
            "example, %s.",
            errors_in(&all), all.first);
        return;
    }
    json_t *evidence = accuse(q, found[0], found[1], kind_of(&all), cause_of(&all, 0));
    say(evidence,
        "%" PRId64 " collectives of the whole world went wrong, and each time the data started or "
        "ended here. No call in a pair went wrong.",
        errors_in(&all));
    describe(evidence, &all, 0);
}

void find_corrupt(inquiry *q)
{
    const ledger *l = q->ledger;
    const int64_t before = q->suspect_count;
    if (!l->errors)
        return;
    graph g = graph_new(l->layout->host_count);
    for (int a = 0; a < g.hosts; a++) {
        g.named[a] = errors_in(&l->hosts[a].local);
        for (int b = 0; b < g.hosts; b++)
            add_weight(&g, a, b, (double)errors_in(link_of(l, a, b)->damage));
    }
    name_hosts(&g, 0);
    for (int a = 0; a < g.hosts; a++)
        for (int b = 0; b < g.hosts; b++)
            g.named[a] |= (is_left(&g, a, b) || is_left(&g, b, a)) && is_wrong_twice(l, &g, a, b);
    int named = 0;
    for (int host = 0; host < g.hosts; host++)
        if (g.named[host]) {
            accuse_host(q, &g, host);
            named++;
        }
    for (int a = 0; a < g.hosts; a++)
        for (int b = a + 1; b < g.hosts; b++)
            if (is_left(&g, a, b))
                accuse_link(q, &g, a, b);
    if (named > 1 && named >= g.hosts - 2)
        say(q->notes, "Errors are on most links, so look first at what the hosts share: a switch, "
                      "the MPI library or the port.");
    if (q->suspect_count == before)
        search_world(q);
    graph_free(&g);
}
