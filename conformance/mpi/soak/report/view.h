/* A soak's records, arranged for the reports that people read. A link is one direction between two
 * hosts, or the path between two ranks of one host. */
#ifndef CONFORM_SOAK_VIEW_H
#define CONFORM_SOAK_VIEW_H

#include "base/json.h"

typedef enum measure { BANDWIDTH, LATENCY, ERRORS, MEASURE_COUNT } measure;
typedef enum soak_verdict { SOAK_PASS, SOAK_FAIL, SOAK_INCOMPLETE, SOAK_VERDICTS } soak_verdict;

extern const char *const measure_names[MEASURE_COUNT], *const measure_units[MEASURE_COUNT];
extern const char *const soak_verdict_names[SOAK_VERDICTS];

typedef struct viewed_host {
    const json_t *entry;
    const char *name;
    char *label; /* Short enough for the edge of a matrix, and unlike any other. */
    int ranks;
    double errors; /* Of all sorts. */
    bool is_suspect;
} viewed_host;

typedef struct soak_view {
    const json_t *header, *summary, *suspects;
    json_t *errors, *collectives;
    soak_verdict verdict;
    double floor; /* Of bandwidth, or 0. */
    int count;
    viewed_host *hosts;
    double *values[MEASURE_COUNT]; /* By sender, then receiver. NaN where nothing was measured. */
} soak_view;

/* It points into the records. */
soak_view view_open(const json_t *records);
void view_close(soak_view *v);
soak_verdict soak_verdict_of(const json_t *records);

static inline double link_value(const soak_view *v, measure m, int from, int to)
{
    return v->values[m][(size_t)from * v->count + to];
}

static inline bool link_exists(const soak_view *v, int from, int to)
{
    return from != to || v->hosts[from].ranks > 1;
}

static inline bool is_worse(measure m, double a, double b)
{
    return m == BANDWIDTH ? a < b : a > b;
}

/* NaN unless the member is a number. */
double member_number(const json_t *object, const char *key);

/* ---- Statistics of the measured links ---- */

typedef struct link_set {
    bool is_within; /* Those within hosts, and not those between them. */
    int from, to;   /* Each is a host, or ANY_HOST. */
} link_set;

enum { ANY_HOST = -1 };
#define BETWEEN_HOSTS ((link_set){false, ANY_HOST, ANY_HOST})
#define WITHIN_HOSTS ((link_set){true, ANY_HOST, ANY_HOST})

/* Of the set's values from the worst (0) to the best (1), the one at `place`. NaN if it has none.
 */
double link_quantile(const soak_view *v, measure m, link_set set, double place);

typedef struct ranked {
    int from, to;
    double value;
} ranked;

/* Puts `next` in a list of at most `most`, the worst first, and returns the new length. */
int rank_among(ranked *list, int count, int most, measure m, ranked next);
/* The worst links between hosts. Returns how many there are. */
int worst_links(const soak_view *v, measure m, ranked *list, int most);

#endif
