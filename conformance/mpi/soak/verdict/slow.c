/* Links that are slow beside their peers, or below the user's floor. */
#include "suspects.h"

#include <math.h>
#include <stdlib.h>

/* A link is slow below these shares of what its peers show. Latency differs more on a healthy
 * network, since it grows with each switch on the way. */
#define SHARE_OF_BANDWIDTH 0.6
#define SHARE_OF_QUICKNESS 0.25
#define SPARE_LATENCY 5e-6
/* Readings that scatter lower those shares, by up to this factor. */
#define MOST_SCATTER 0.5
/* A suspect needs so many slow readings. */
#define LEAST_READINGS 4

typedef struct standard {
    double peers[SPEED_KINDS], limit[SPEED_KINDS]; /* 0 if there are no peers. */
    double floor;
} standard;

static int descending(const void *a, const void *b)
{
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

/* About the upper quartile. Among few hosts it is higher, since one has half of all the links. */
static double among_the_best(float *values, int count)
{
    qsort(values, count, sizeof *values, descending);
    return count ? values[count <= 2 ? 0 : 1 + larger(count - 12, 0) / 4] : 0;
}

/* What a link shows in an ordinary meeting, less a margin for how far that is below its best. */
static float dependable(const gauge *g)
{
    const float usual = expf(g->mean_log);
    return fminf(usual * fmaxf(usual / g->best, MOST_SCATTER), g->sustained);
}

static standard standard_of(const ledger *l, double floor)
{
    const int hosts = l->roster->hosts;
    float *sustained = allocate(2 * sizeof(float) * hosts * hosts);
    float *usual = sustained + hosts * hosts;
    standard s = {.floor = floor};
    for (int kind = 0; kind < SPEED_KINDS; kind++) {
        int count = 0;
        for (int i = 0; i < hosts * hosts; i++) {
            const gauge *g = &l->links[i].speeds[kind];
            if (g->readings && i / hosts != i % hosts) {
                sustained[count] = g->sustained;
                usual[count++] = dependable(g);
            }
        }
        s.peers[kind] = among_the_best(sustained, count);
        s.limit[kind] = among_the_best(usual, count);
    }
    free(sustained);
    s.limit[BANDWIDTH] *= SHARE_OF_BANDWIDTH;
    if (s.limit[QUICKNESS] > 0)
        s.limit[QUICKNESS] = 1 / (1 / (SHARE_OF_QUICKNESS * s.limit[QUICKNESS]) + SPARE_LATENCY);
    return s;
}

/* Memory within a host has no peers among the links. The floor holds for it if there are none. */
static bool is_slow(const ledger *l, const standard *s, int from, int to, speed_kind kind)
{
    const gauge *g = &link_of(l, from, to)->speeds[kind];
    if (!g->readings || (from == to && l->roster->hosts > 1))
        return false;
    return g->sustained < s->limit[kind] || (kind == BANDWIDTH && g->sustained < s->floor);
}

/* The slow directions among some links. */
typedef struct spread {
    int links, slow, readings;
    double low, high;
} spread;

static void add_direction(spread *sum, const ledger *l, const standard *s, int from, int to)
{
    for (int kind = 0; kind < SPEED_KINDS; kind++, sum++) {
        const gauge *g = &link_of(l, from, to)->speeds[kind];
        sum->links += g->readings > 0;
        if (!is_slow(l, s, from, to, kind))
            continue;
        sum->low = sum->slow++ ? fmin(sum->low, g->sustained) : g->sustained;
        sum->high = fmax(sum->high, g->sustained);
        sum->readings += g->readings;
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
    append(text, sizeof text, ", in %d meetings.", found->readings);
    if (found->low < s->limit[kind])
        append(text, sizeof text, " Its peers have %.3g %s.",
               is_rate ? s->peers[kind] / 1e9 : 1e6 / s->peers[kind], unit);
    if (is_rate && found->low < s->floor)
        append(text, sizeof text, " The floor is %g GB/s.", s->floor / 1e9);
    say(evidence, "%s", text);
}

/* Names a host, or its link with `other`. */
static void accuse_of_slowness(inquiry *q, const standard *s, int host, int other)
{
    const ledger *l = q->ledger;
    const char *const *names = l->roster->names;
    const int first = other == NOBODY ? 0 : other;
    const int end = other == NOBODY ? l->roster->hosts : other + 1;
    spread ways[2][SPEED_KINDS] = {{{0}}};
    for (int partner = first; partner < end; partner++)
        if (partner != host || l->roster->hosts == 1) {
            add_direction(ways[0], l, s, host, partner);
            if (partner != host)
                add_direction(ways[1], l, s, partner, host);
        }
    const speed_kind kind = ways[0][BANDWIDTH].slow + ways[1][BANDWIDTH].slow ? BANDWIDTH : QUICKNESS;
    if (larger(ways[0][kind].readings, ways[1][kind].readings) < LEAST_READINGS) {
        q->is_open = true;
        return;
    }
    json_t *evidence = accuse(q, host, other, "slow", kind == BANDWIDTH ? "bandwidth" : "latency");
    for (int way = 0; evidence && way < 2; way++) {
        char *words = other == NOBODY ? format_text("When it %s", way ? "received" : "sent")
                                      : format_text("From %s to %s", names[way ? other : host],
                                                    names[way ? host : other]);
        for (int each = 0; each < SPEED_KINDS; each++)
            if (ways[way][each].slow)
                describe(evidence, s, words, &ways[way][each], each);
        free(words);
    }
}

void find_slow(inquiry *q, double floor)
{
    const ledger *l = q->ledger;
    const standard s = standard_of(l, floor);
    graph g = graph_new(l->roster->hosts);
    for (int a = 0; a < g.hosts; a++)
        for (int b = 0; b < g.hosts; b++)
            add_weight(&g, a, b, is_slow(l, &s, a, b, BANDWIDTH) + is_slow(l, &s, a, b, QUICKNESS));
    /* Every link is measured, so a host that is fast with half of the others is not slow. */
    name_hosts(&g, 0.5);
    for (int host = 0; host < g.hosts; host++)
        if (g.named[host])
            accuse_of_slowness(q, &s, host, NOBODY);
    for (int a = 0; a < g.hosts; a++)
        for (int b = a + 1; b < g.hosts; b++)
            if (is_left(&g, a, b))
                accuse_of_slowness(q, &s, a, b);
    if (s.peers[BANDWIDTH] > 0 && s.peers[BANDWIDTH] < floor)
        say(q->notes, "Most links are below the floor, so look first at what the hosts share, such "
                      "as the transport that MPI chose.");
    if (q->is_open)
        say(q->notes, "Some links look slow, but have met too seldom to tell. Run for longer.");
    graph_free(&g);
}
