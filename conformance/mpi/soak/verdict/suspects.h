/* Names the fewest hosts and links that explain what a soak has seen. */
#ifndef CONFORM_SOAK_SUSPECTS_H
#define CONFORM_SOAK_SUSPECTS_H

#include "base/json.h"
#include "base/util.h"
#include "ledger.h"

/* A report lists so many suspects, and as many links with errors. */
#define MOST_LISTED 1000

typedef struct inquiry {
    const ledger *ledger;
    json_t *suspects, *notes;
    int64_t suspect_count, accusations;
    bool *is_corrupt; /* By host: it has been named as such, alone or as the end of a link. */
    bool is_unexplained;
    bool is_open; /* Something looks slow, but has been measured too seldom to tell. */
} inquiry;

inquiry inquiry_open(const ledger *l);
void inquiry_close(inquiry *q);
/* Names a host, or the link to `other` unless that is NOBODY. Returns its list of evidence, which
 * is null past MOST_LISTED. A suspect that is named again has one entry, with the later cause. */
json_t *accuse(inquiry *q, int host, int other, const char *kind, const char *cause);
/* Adds a sentence to a list, which may be null. */
void say(json_t *list, const char *format, ...) PRINTF_LIKE(2);

/* Pairs of hosts between which something is wrong. */
typedef struct graph {
    int hosts;
    float *weights; /* Above 0 for such a pair: the more, the worse. */
    bool *named;    /* By host. */
} graph;

graph graph_new(int hosts);
void graph_free(graph *g);
void add_weight(graph *g, int a, int b, double weight);
/* Names hosts, the one that explains most first, while one explains at least two pairs and more
 * than `share` of those that it could. A host that is wrong with itself is always named. */
void name_hosts(graph *g, double share);
/* Whether a pair is left, to be named as a link. True only for a < b. */
bool is_left(const graph *g, int a, int b);

/* ---- corrupt.c, slow.c and silent.c. Call these in this order. ---- */

void find_corrupt(inquiry *q);
/* Names the hosts that were away for so many seconds, and came back. */
void find_pauses(inquiry *q, double seconds);
/* `floor` is in bytes a second, or 0. */
void find_slow(inquiry *q, double floor);

/* What a supervisor knows of another when a soak cannot go on. */
typedef struct sighting {
    status latest;
    bool ever_heard;
    double heard_at;
    bool asked, answered; /* In the roll call. */
} sighting;

typedef struct roll_call {
    const sighting *of; /* By rank. */
    int caller;         /* Its rank. */
    order order;        /* The latest round. */
    double seconds;     /* Of silence, after which a round counts as stuck. */
    int signal;         /* That is ending the caller, so that there was no time to hear everyone. */
} roll_call;

/* Whether any host has heard this one in the roll call. */
bool is_heard(const layout *r, const roll_call *call, int host);
/* Whether the rank has yet to finish its part in the round. */
bool is_stuck(const layout *r, const roll_call *call, int rank);
/* Whether every rank runs and answers, so that a message must have been lost. */
bool is_unexplained(const ledger *l, const roll_call *call);
/* Returns why the soak stopped, which the caller frees. Sets `is_fault` unless it was the user's
 * wish or mistake. */
char *find_silent(inquiry *q, const roll_call *call, bool *is_fault);

#endif
