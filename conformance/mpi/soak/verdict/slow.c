/* Links that are slow beside their peers, or below the user's floor. */
#include "suspects.h"

#include <math.h>
#include <stdlib.h>

/* A link is slow below these shares of what its peers show. Latency differs more on a healthy
 * network, since it grows with each switch on the way. */
#define SHARE_OF_BANDWIDTH 0.6
#define SHARE_OF_QUICKNESS 0.25
#define SPARE_LATENCY 5e-6
/* The shares are lower by these factors for a link that is not always slow, and beside the few
 * fastest links if most are slow. */
#define BANDWIDTH_AT_TIMES 0.5
#define QUICKNESS_AT_TIMES 0.1
#define BESIDE_THE_FASTEST 0.35
/* Readings that scatter lower those shares, by up to this factor. */
#define MOST_SCATTER 0.4
#define STEADY 0.8
/* Crowded cores explain a latency if, without them, it may be so many times within its limit. */
#define EXCUSING 2
/* It takes so many readings to show a link's scatter, or that it is slow. */
#define LEAST_READINGS 3
/* A slow reading counts 1, and 1 more for each halving below the limit. A host's readings share
 * their noise, so it takes more of them. */
#define EVIDENCE_FOR_A_LINK 6
#define EVIDENCE_FOR_A_HOST 12

typedef struct standard {
    double peers[SPEED_KINDS], limit[SPEED_KINDS][ASPECTS]; /* 0 if there are no peers. */
    double floor;
} standard;

static int descending(const void *a, const void *b)
{
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

/* Sorts the values, and gives about their upper quartile, or a higher one among few hosts, where
 * one has half of all the links. `leniency` is for the few fastest, which count if they are far
 * ahead. */
static double among_the_best(float *values, int count, double leniency)
{
    qsort(values, count, sizeof *values, descending);
    if (count <= 2)
        return count ? values[0] : 0;
    const double quartile = values[1 + larger(count - 12, 0) / 4], fastest = values[1 + count / 50];
    return fastest * BESIDE_THE_FASTEST > quartile ? fastest * leniency : quartile;
}

/* How far an ordinary spell is below the best. With too few spells, it is that `among_links`. */
static float scatter_of(const gauge *g, double among_links)
{
    const double own = gauge_standard(g, MOSTLY) / g->best;
    return (float)fmin(own, g->spells > LEAST_READINGS ? 1 : among_links);
}

/* The median. A link that became slow scatters too, and must not excuse itself. */
static double margin_for_scatter(const gauge **gauges, float *values, int count, double among_links)
{
    for (int i = 0; i < count; i++)
        values[i] = scatter_of(gauges[i], among_links);
    qsort(values, count, sizeof *values, descending);
    return count ? fmax(values[(count - 1) / 2], MOST_SCATTER) : 1;
}

static double limit_beside(double peers, speed_kind kind, aspect a)
{
    if (kind == BANDWIDTH || peers <= 0)
        return peers * SHARE_OF_BANDWIDTH * (a == ALWAYS ? 1 : BANDWIDTH_AT_TIMES);
    const double share = SHARE_OF_QUICKNESS * (a == ALWAYS ? 1 : QUICKNESS_AT_TIMES);
    return 1 / (1 / (share * peers) + SPARE_LATENCY);
}

static standard standard_of(const ledger *l, double floor)
{
    const int hosts = l->layout->host_count;
    const gauge **gauges = allocate(sizeof *gauges * hosts * hosts);
    float *values = allocate(sizeof *values * hosts * hosts);
    standard s = {.floor = floor};
    for (int kind = 0; kind < SPEED_KINDS; kind++) {
        int count = 0;
        for (int i = 0; i < hosts * hosts; i++)
            if (l->links[i].speeds[kind].readings && i / hosts != i % hosts) {
                gauges[count] = &l->links[i].speeds[kind];
                values[count++] = (float)gauge_lowest(&l->links[i].speeds[kind]);
            }
        s.peers[kind] = among_the_best(values, count, 1);
        const double among_links = count ? values[count / 2] / s.peers[kind] : 1;
        const double margin = margin_for_scatter(gauges, values, count, among_links);
        for (int a = 0; a < ASPECTS; a++) {
            for (int i = 0; i < count; i++)
                values[i] = (float)(gauge_standard(gauges[i], a) * margin);
            s.limit[kind][a] =
                limit_beside(among_the_best(values, count, BESIDE_THE_FASTEST), kind, a);
        }
    }
    free(gauges);
    free(values);
    return s;
}

/* The slow directions among some links. */
typedef struct spread {
    int links, slow, readings;
    double low, high, evidence;
    bool is_beside_peers, is_at_times;
    bool is_excused; /* It looks slow because its ranks waited for a core. */
} spread;

/* In the aspect with the most evidence. Memory within a host has no peers among the links, but the
 * floor holds for it if there are no links. */
static spread slowness(const ledger *l, const standard *s, int from, int to, speed_kind kind)
{
    const link_account *link = link_of(l, from, to);
    spread found = {.links = link->speeds[kind].readings > 0};
    for (int a = 0; a < ASPECTS && (from != to || l->layout->host_count == 1); a++) {
        const reading r = gauge_read(&link->speeds[kind], a);
        const double limit = fmax(s->limit[kind][a], kind == BANDWIDTH ? s->floor : 0);
        if (!r.meetings || r.speed >= limit)
            continue;
        if (kind == QUICKNESS && gauge_read(&link->own_quickness, a).speed > EXCUSING * limit) {
            found.is_excused |= r.meetings >= LEAST_READINGS;
            continue;
        }
        const double evidence = r.meetings * (1 + log2(limit / r.speed));
        if (evidence > found.evidence)
            found = (spread){.links = 1,
                             .slow = 1,
                             .readings = r.meetings,
                             .low = r.speed,
                             .high = r.speed,
                             .evidence = evidence,
                             .is_beside_peers = r.speed < s->limit[kind][a],
                             .is_at_times = a != ALWAYS && (!found.slow || found.is_at_times)};
    }
    return found;
}

static void add_direction(spread *sum, const ledger *l, const standard *s, int from, int to)
{
    for (int kind = 0; kind < SPEED_KINDS; kind++, sum++) {
        const spread one = slowness(l, s, from, to, kind);
        sum->links += one.links;
        if (!one.slow)
            continue;
        sum->low = sum->slow++ ? fmin(sum->low, one.low) : one.low;
        sum->high = fmax(sum->high, one.high);
        sum->readings += one.readings;
        sum->evidence += one.evidence;
        sum->is_beside_peers |= one.is_beside_peers;
        sum->is_at_times |= one.is_at_times;
    }
}

static void describe(json_t *evidence, const standard *s, const char *way, const spread *found,
                     speed_kind kind)
{
    const bool is_rate = kind == BANDWIDTH;
    const double low = is_rate ? found->low / 1e9 : 1e6 / found->high;
    const double high = is_rate ? found->high / 1e9 : 1e6 / found->low;
    const char *unit = is_rate ? "GB/s" : "us";
    char text[512] = "";
    append(text, sizeof text, "%s, the %s was %.3g", way, is_rate ? "bandwidth" : "latency", low);
    if (found->slow > 1)
        append(text, sizeof text, " to %.3g", high);
    append(text, sizeof text, " %s", unit);
    if (found->links > 1)
        append(text, sizeof text, " on %d of %d links", found->slow, found->links);
    append(text, sizeof text, ", in %d meeting%s.", found->readings,
           found->readings == 1 ? "" : "s");
    if (found->is_at_times)
        append(text, sizeof text, " At other times it was better.");
    if (found->is_beside_peers)
        append(text, sizeof text, " Its peers have %.3g %s.",
               is_rate ? s->peers[kind] / 1e9 : 1e6 / s->peers[kind], unit);
    if (is_rate && found->low < s->floor)
        append(text, sizeof text, " The floor is %g GB/s.", s->floor / 1e9);
    say(evidence, "%s", text);
}

static bool is_proven(const spread *found, int needed)
{
    return found->readings >= LEAST_READINGS && found->evidence >= needed;
}

/* A few readings that are a little low mean nothing where all of them scatter, as those of latency
 * do whenever a rank must wait for its core. */
static bool raises_doubt(const standard *s, const spread *found, speed_kind kind)
{
    const bool is_steady = s->limit[kind][ALWAYS] > STEADY * SHARE_OF_BANDWIDTH * s->peers[kind];
    return found->slow && (found->evidence >= 2 * found->readings ||
                           (kind == BANDWIDTH && (is_steady || found->low < s->floor)));
}

/* Names a host, or its link with `other`. */
static void accuse_of_slowness(inquiry *q, const standard *s, int host, int other)
{
    const ledger *l = q->ledger;
    const struct layout_host *all = l->layout->hosts;
    const int first = other == NOBODY ? 0 : other;
    const int end = other == NOBODY ? l->layout->host_count : other + 1;
    spread ways[2][SPEED_KINDS] = {{{0}}};
    for (int partner = first; partner < end; partner++)
        if (partner != host || l->layout->host_count == 1) {
            add_direction(ways[0], l, s, host, partner);
            if (partner != host)
                add_direction(ways[1], l, s, partner, host);
        }
    const int needed = end - first > 1 ? EVIDENCE_FOR_A_HOST : EVIDENCE_FOR_A_LINK;
    bool is_slow[SPEED_KINDS] = {false}, is_in_doubt = false;
    for (int way = 0; way < 2; way++)
        for (int kind = 0; kind < SPEED_KINDS; kind++) {
            is_slow[kind] |= is_proven(&ways[way][kind], needed);
            is_in_doubt |= raises_doubt(s, &ways[way][kind], kind);
        }
    if (!is_slow[BANDWIDTH] && !is_slow[QUICKNESS]) {
        q->is_open |= is_in_doubt;
        return;
    }
    json_t *evidence = accuse(q, host, other, "slow", is_slow[BANDWIDTH] ? "bandwidth" : "latency");
    for (int way = 0; evidence && way < 2; way++) {
        char *words = other == NOBODY ? format_text("When it %s", way ? "received" : "sent")
                                      : format_text("From %s to %s", all[way ? other : host].name,
                                                    all[way ? host : other].name);
        for (int each = 0; each < SPEED_KINDS; each++)
            if (ways[way][each].slow)
                describe(evidence, s, words, &ways[way][each], each);
        free(words);
    }
}

static void note_crowded_links(inquiry *q, const standard *s)
{
    const ledger *l = q->ledger;
    const struct layout_host *all = l->layout->hosts;
    int count = 0, first[2] = {0};
    for (int from = 0; from < l->layout->host_count; from++)
        for (int to = 0; to < l->layout->host_count; to++) {
            const spread seen = slowness(l, s, from, to, QUICKNESS);
            if (seen.is_excused && !seen.slow && !count++) {
                first[0] = from;
                first[1] = to;
            }
        }
    if (count)
        say(q->notes,
            "The latency is high in %d direction%s, such as from %s to %s, but the ranks spent "
            "that time waiting for a core. To time the links alone, give each rank an idle core.",
            count, count == 1 ? "" : "s", all[first[0]].name, all[first[1]].name);
}

void find_slow(inquiry *q, double floor)
{
    const ledger *l = q->ledger;
    const standard s = standard_of(l, floor);
    graph g = graph_new(l->layout->host_count);
    for (int a = 0; a < g.hosts; a++)
        for (int b = 0; b < g.hosts; b++)
            add_weight(&g, a, b,
                       slowness(l, &s, a, b, BANDWIDTH).evidence +
                           slowness(l, &s, a, b, QUICKNESS).evidence);
    /* Every link is measured, so a host that is fast with half of the others is not slow. */
    name_hosts(&g, 0.5);
    for (int host = 0; host < g.hosts; host++)
        if (g.named[host])
            accuse_of_slowness(q, &s, host, NOBODY);
    for (int a = 0; a < g.hosts; a++)
        for (int b = a + 1; b < g.hosts; b++)
            if (is_left(&g, a, b))
                accuse_of_slowness(q, &s, a, b);
    note_crowded_links(q, &s);
    if (s.peers[BANDWIDTH] > 0 && s.peers[BANDWIDTH] < floor)
        say(q->notes, "Most links are below the floor, so look first at what the hosts share, such "
                      "as the transport that MPI chose.");
    if (q->is_open)
        say(q->notes, "Some links look slow, but have met too seldom to tell. Run for longer.");
    graph_free(&g);
}
