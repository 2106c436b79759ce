#include "suspects.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

inquiry inquiry_open(const ledger *l)
{
    return (inquiry){.ledger = l,
                     .suspects = json_array(),
                     .notes = json_array(),
                     .is_corrupt = allocate(l->layout->host_count)};
}

void inquiry_close(inquiry *q)
{
    json_decref(q->suspects);
    json_decref(q->notes);
    free(q->is_corrupt);
}

json_t *accuse(inquiry *q, int host, int other, const char *kind, const char *cause)
{
    const struct layout_host *all = q->ledger->layout->hosts;
    json_t *hosts = json_pack("[oo*]", json_text(all[host].name),
                              other == NOBODY ? NULL : json_text(all[other].name));
    json_t *suspect = NULL;
    const bool may_recur = strcmp(kind, "silent") == 0;
    for (size_t i = 0; may_recur && !suspect && i < json_array_size(q->suspects); i++) {
        json_t *known = json_array_get(q->suspects, i);
        if (json_equal(json_object_get(known, "hosts"), hosts) &&
            strcmp(member_text(known, "kind"), kind) == 0)
            suspect = known;
    }
    q->accusations++;
    if (!suspect && q->suspect_count++ < MOST_LISTED) {
        suspect = json_pack("{sO ss sn s[]}", "hosts", hosts, "kind", kind, "cause", "evidence");
        json_array_append_new(q->suspects, suspect);
    }
    json_decref(hosts);
    json_object_set_new(suspect, "cause", json_string(cause));
    return json_object_get(suspect, "evidence");
}

void say(json_t *list, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(list, json_text(text));
}

graph graph_new(int hosts)
{
    return (graph){hosts, allocate((size_t)hosts * hosts * sizeof(float)), allocate(hosts)};
}

void graph_free(graph *g)
{
    free(g->weights);
    free(g->named);
}

static float *weight_of(const graph *g, int a, int b)
{
    return &g->weights[smaller(a, b) * g->hosts + larger(a, b)];
}

void add_weight(graph *g, int a, int b, double weight)
{
    *weight_of(g, a, b) += (float)weight;
}

bool is_left(const graph *g, int a, int b)
{
    return a<b && * weight_of(g, a, b)> 0 && !g->named[a] && !g->named[b];
}

/* The pairs of one host that no named host explains. */
typedef struct burden {
    int pairs;
    double weight;
} burden;

static void count_pairs_of(const graph *g, burden *burdens, int host, int sign)
{
    for (int other = 0; other < g->hosts; other++) {
        const float weight = other == host ? 0 : *weight_of(g, host, other);
        burdens[other].pairs += sign * (weight > 0);
        burdens[other].weight += sign * (double)weight;
    }
}

static int most_burdened(const graph *g, const burden *b)
{
    int most = NOBODY;
    for (int host = 0; host < g->hosts; host++)
        if (!g->named[host] &&
            (most == NOBODY || b[host].pairs > b[most].pairs ||
             (b[host].pairs == b[most].pairs && b[host].weight > b[most].weight)))
            most = host;
    return most;
}

/* The greedy cover. The least one is hard to find in general, but a bad host is wrong with nearly
 * every other, and a healthy one only with the bad. */
void name_hosts(graph *g, double share)
{
    burden *burdens = allocate(g->hosts * sizeof *burdens);
    int unnamed = 0;
    for (int host = 0; host < g->hosts; host++) {
        g->named[host] |= *weight_of(g, host, host) > 0;
        if (!g->named[host]) {
            count_pairs_of(g, burdens, host, 1);
            unnamed++;
        }
    }
    for (int host; (host = most_burdened(g, burdens)) != NOBODY; unnamed--) {
        if (burdens[host].pairs < 2 || burdens[host].pairs <= share * (unnamed - 1))
            break;
        g->named[host] = true;
        count_pairs_of(g, burdens, host, -1);
    }
    free(burdens);
}
