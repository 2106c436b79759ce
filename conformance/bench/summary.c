#include "bench.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In bytes read and written. */
#define TINY (8 << 10)
#define LARGE (64 << 10)
/* A row this close to its floor has little left to gain, whatever a peer does. */
#define NEAR_FLOOR 1.3

typedef struct group {
    const char *name;
    bool forward; /* Pooling without indices. Otherwise indices, gradients, unpool and copies. */
    int64_t least_bytes, most_bytes;
    double least_over_floor;
    /* The rows beyond these are counted. 0: that comparison is left out. */
    double least_speed_up, most_over_floor;
} group;

static const group groups[] = {
    {"forward", true, 0, INT64_MAX, 0, 0.95, 8},
    {"forward, 64 KiB or more", true, LARGE, INT64_MAX, 0, 0, 8},
    {"forward, 8 KiB or less", true, 0, TINY, 0, 2, 0},
    {"other", false, 0, INT64_MAX, 0, 0.9, 8},
    {"other, above 1.3 times the floor", false, 0, INT64_MAX, NEAR_FLOOR, 0.9, 0},
};

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool holds(const group *g, const json_t *row)
{
    const int64_t bytes = member_integer(row, "floor_bytes");
    return (strcmp(member_text(row, "pass"), "forward") == 0) == g->forward &&
           bytes >= g->least_bytes && bytes <= g->most_bytes &&
           number(row, "us") > g->least_over_floor * number(row, "floor_us");
}

/* `ratios` has an object for each thing compared with, and in it a ratio for each row. */
static void add_ratio(json_t *ratios, const char *against, const json_t *row, double ratio)
{
    if (!json_object_get(ratios, against))
        json_object_set_new(ratios, against, json_object());
    json_object_set_new(json_object_get(ratios, against), member_text(row, "name"),
                        json_real(ratio));
}

static void add_speed_ups(json_t *ratios, const json_t *row)
{
    const char *name;
    const json_t *peer;
    json_object_foreach (json_object_get(row, "peers"), name, peer) {
        const char *grade = member_text(peer, "grade");
        char *against = format_text("%s%s%s", name, *grade ? ", " : "", grade);
        add_ratio(ratios, against, row, number(peer, "us") / number(row, "us"));
        free(against);
    }
}

static json_t *figure_of(const group *g, const char *against, json_t *ratios)
{
    const bool of_floor = strcmp(against, "floor") == 0;
    const double limit = of_floor ? g->most_over_floor : g->least_speed_up,
                 sign = of_floor ? -1 : 1;
    double *values = allocate(json_object_size(ratios) * sizeof *values), logs = 0, worst = 0;
    int count = 0, beyond = 0;
    const char *name, *worst_row = NULL;
    const json_t *member;
    json_object_foreach (ratios, name, member) {
        const double ratio = values[count++] = json_real_value(member);
        logs += log(ratio);
        beyond += sign * ratio < sign * limit;
        if (!worst_row || sign * ratio < sign * worst) {
            worst = ratio;
            worst_row = name;
        }
    }
    sort_doubles(values, count);
    const double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    free(values);
    return json_pack("{ss ss si sf sf sf ss sf si}", "group", g->name, "against", against, "rows",
                     count, "median", median, "geometric_mean", exp(logs / count), "worst", worst,
                     "worst_row", worst_row, "limit", limit, "beyond_limit", beyond);
}

static void add_figures(json_t *figures, const group *g, const json_t *rows)
{
    json_t *ratios = json_object(), *overall = json_object(), *member;
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row) {
        if (!holds(g, row))
            continue;
        if (g->least_speed_up > 0 && number(row, "peer_us") > 0) {
            add_speed_ups(ratios, row);
            if (!json_object_get(row, "dropped")) /* That one might have been the fastest. */
                add_ratio(overall, "fastest peer", row, number(row, "peer_us") / number(row, "us"));
        }
        if (g->most_over_floor > 0)
            add_ratio(overall, "floor", row, number(row, "us") / number(row, "floor_us"));
    }
    if (json_object_size(ratios) > 1 && json_object_get(overall, "fastest peer"))
        json_object_set(ratios, "fastest peer", json_object_get(overall, "fastest peer"));
    if (json_object_get(overall, "floor"))
        json_object_set(ratios, "floor", json_object_get(overall, "floor"));
    const char *against;
    json_object_foreach (ratios, against, member)
        json_array_append_new(figures, figure_of(g, against, member));
    json_decref(ratios);
    json_decref(overall);
}

json_t *summarise_rows(const json_t *rows)
{
    json_t *figures = json_array();
    for (int i = 0; i < COUNT(groups); i++)
        add_figures(figures, &groups[i], rows);
    return figures;
}

void print_figures(const json_t *figures)
{
    const char *last = "";
    size_t i;
    const json_t *f;
    json_array_foreach (figures, i, f) {
        const char *against = member_text(f, "against");
        const bool of_floor = strcmp(against, "floor") == 0;
        if (strcmp(member_text(f, "group"), last) != 0)
            printf("\n%-34s %5s %7s %8s %14s %7s\n", last = member_text(f, "group"), "rows",
                   "median", "geomean", "beyond limit", "worst");
        printf("  %-13s %-18s %5d %7.2f %8.2f %7d %c %-4g %7.2f  %s\n",
               of_floor ? "time over" : "speed-up over", against, (int)member_integer(f, "rows"),
               number(f, "median"), number(f, "geometric_mean"),
               (int)member_integer(f, "beyond_limit"), of_floor ? '>' : '<', number(f, "limit"),
               number(f, "worst"), member_text(f, "worst_row"));
    }
}
