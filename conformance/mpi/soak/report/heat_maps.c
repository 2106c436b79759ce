/* The page's host-by-host maps. Colours have fixed steps from the typical link, so a healthy
 * cluster is one colour. Where hosts are many, a cell shows the worst link between two blocks of
 * them. */
#include "content.h"

#include <math.h>
#include <stdlib.h>

#define MOST_BLOCKS 48
/* Up to so many hosts, the cells have figures. */
#define HOSTS_WITH_FIGURES 12
#define LEAST_PEERS 3
/* Not the median: of three hosts, one that is slow spoils four links in six. */
#define TYPICAL_PLACE 0.75

enum { LEVELS = 5 };
/* Where the levels above the first begin: times slower than the typical link, or errors. */
static const double slowdowns[LEVELS - 1] = {1.5, 2, 4, 8};
static const double error_counts[LEVELS - 1] = {1, 10, 100, 1000};

typedef struct scale {
    measure measure;
    double between, within; /* The typical links. Those within a host are far faster. */
} scale;

/* The hosts along both edges of a map. */
typedef struct axis {
    int *hosts, count;
    int block; /* Hosts to a cell. */
} axis;

typedef struct cell {
    ranked worst;
    double badness; /* Of that link. Negative if none was measured. */
    int links, untested;
    bool is_below_floor;
} cell;

static double badness_of(const scale *s, ranked link)
{
    const double typical = link.from == link.to ? s->within : s->between;
    if (s->measure == ERRORS)
        return link.value;
    if (link.value == typical)
        return 1;
    return s->measure == BANDWIDTH ? typical / link.value : link.value / typical;
}

/* Even one error is far from none, so errors skip the palest colour. */
static int colour_of(measure m, double badness)
{
    int level = 0;
    while (level < LEVELS - 1 && badness >= (m == ERRORS ? error_counts : slowdowns)[level])
        level++;
    return level + (m == ERRORS && level);
}

static int block_end(const axis *a, int first)
{
    return (int)smaller(first + a->block, a->count);
}

static cell cell_at(const soak_view *v, const scale *s, const axis *a, int row, int column)
{
    cell c = {.worst = {a->hosts[row], a->hosts[column], NAN}, .badness = -1};
    for (int i = row; i < block_end(a, row); i++)
        for (int k = column; k < block_end(a, column); k++) {
            const int from = a->hosts[i], to = a->hosts[k];
            const ranked link = {from, to, link_value(v, s->measure, from, to)};
            if (isnan(link.value) && !link_exists(v, from, to))
                continue;
            c.links++;
            c.untested += isnan(link.value) != 0;
            c.is_below_floor |= s->measure == BANDWIDTH && from != to && link.value < v->floor;
            if (!isnan(link.value) && badness_of(s, link) > c.badness) {
                c.worst = link;
                c.badness = badness_of(s, link);
            }
        }
    return c;
}

static void put_cell(FILE *file, const soak_view *v, measure m, const axis *a, cell c)
{
    if (!c.links) {
        fputs("<td>", file);
        return;
    }
    const bool is_measured = c.untested < c.links;
    fputs("<td class=\"", file);
    if (is_measured)
        fprintf(file, "c%d", colour_of(m, c.badness));
    fprintf(file, "%s%s\" title=\"", c.untested ? " untested" : "", c.is_below_floor ? " low" : "");
    if (is_measured || a->block == 1)
        markup(file, "@ to @: @ @", v->hosts[c.worst.from].label, v->hosts[c.worst.to].label,
               is_measured ? value_words(m, c.worst.value).text : "not",
               is_measured ? measure_units[m] : "tested");
    if (c.untested && a->block > 1)
        fprintf(file, "%s%d of %d links not tested", is_measured ? "; " : "", c.untested, c.links);
    fputs("\">", file);
    if (a->count <= HOSTS_WITH_FIGURES)
        fputs(is_measured ? value_words(m, c.worst.value).text : "?", file);
}

/* A block with a suspect goes by that host's name, so that no healthy host is marked. */
static void put_label(FILE *file, const soak_view *v, const axis *a, int first, bool is_row)
{
    const int last = block_end(a, first) - 1;
    int named = first, suspects = 0;
    for (int i = last; i >= first; i--)
        if (v->hosts[a->hosts[i]].is_suspect) {
            named = i;
            suspects++;
        }
    markup(file, "<th@><span>@@", suspects ? " class=suspect" : "",
           suspects && last > first ? "with " : "", v->hosts[a->hosts[named]].label);
    if (suspects > 1)
        fprintf(file, " +%d", suspects - 1);
    if (!suspects && is_row && last > first)
        markup(file, " &ndash; @", v->hosts[a->hosts[last]].label);
    fputs("</span>", file);
}

static bool has_short_labels(const soak_view *v, const axis *a)
{
    for (int i = 0; i < a->count; i++)
        if (strlen(v->hosts[a->hosts[i]].label) > 5)
            return false;
    return a->count <= HOSTS_WITH_FIGURES;
}

static void put_grid(FILE *file, const soak_view *v, const scale *s, const axis *a)
{
    fprintf(file, "<div class=scroll><table class=\"map %s%s\"><thead><tr><td>from \\ to",
            a->count <= HOSTS_WITH_FIGURES ? "figures" : "dense",
            has_short_labels(v, a) ? "" : " turned");
    for (int column = 0; column < a->count; column += a->block)
        put_label(file, v, a, column, false);
    fputs("<tbody>", file);
    for (int row = 0; row < a->count; row += a->block) {
        fputs("\n<tr>", file);
        put_label(file, v, a, row, true);
        for (int column = 0; column < a->count; column += a->block)
            put_cell(file, v, s->measure, a, cell_at(v, s, a, row, column));
    }
    fputs("</table></div>\n", file);
}

/* ---- Legends ---- */

static void put_key(FILE *file, int colour)
{
    fprintf(file, "<li><i class=c%d></i>", colour);
}

static void put_error_keys(FILE *file)
{
    put_key(file, 0);
    fputs("none", file);
    for (int i = 0; i < LEVELS - 1; i++) {
        put_key(file, colour_of(ERRORS, error_counts[i]));
        fprintf(file, "%g or more", error_counts[i]);
    }
}

static void put_speed_keys(FILE *file, const scale *s)
{
    const measure m = s->measure;
    const double typical = isnan(s->between) ? s->within : s->between;
    if (isnan(typical))
        return;
    put_key(file, 0);
    fprintf(file, "typical: %s %s", figure(typical).text, measure_units[m]);
    for (int i = 0; i < LEVELS - 1; i++) {
        put_key(file, colour_of(m, slowdowns[i]));
        fprintf(file, "%g&times; slower: &%s;%s", slowdowns[i], m == BANDWIDTH ? "le" : "ge",
                figure(m == BANDWIDTH ? typical / slowdowns[i] : typical * slowdowns[i]).text);
    }
}

static void put_legend(FILE *file, const soak_view *v, const scale *s)
{
    fputs("<ul class=legend>", file);
    if (s->measure == ERRORS)
        put_error_keys(file);
    else
        put_speed_keys(file, s);
    if (s->measure == BANDWIDTH && v->floor > 0)
        fprintf(file, "<li><i class=low></i>below the floor of %g GB/s", v->floor);
    fputs("<li><i class=untested></i>not tested</ul>\n", file);
}

/* ---- The maps ---- */

static void put_maps(FILE *file, const soak_view *v, const scale *scales, const axis *a)
{
    static const char *const titles[MEASURE_COUNT] = {"Bandwidth, GB/s", "Latency, us", "Errors"};
    for (measure m = 0; m < MEASURE_COUNT; m++) {
        fprintf(file, "<figure class=%s><h3>%s</h3>\n", measure_names[m], titles[m]);
        put_grid(file, v, &scales[m], a);
        put_legend(file, v, &scales[m]);
        fputs("</figure>\n", file);
    }
    fputs("</div>\n", file);
}

static void add_host(axis *a, int host, int most)
{
    for (int i = 0; i < a->count; i++)
        if (a->hosts[i] == host)
            return;
    if (a->count < most)
        a->hosts[a->count++] = host;
}

/* The first suspects' hosts, then peers from all over the cluster. */
static void choose_close_up(axis *a, const soak_view *v)
{
    size_t i, k;
    const json_t *suspect, *name;
    json_array_foreach (v->suspects, i, suspect)
        json_array_foreach (json_object_get(suspect, "hosts"), k, name)
            for (int host = 0; host < v->count; host++)
                if (strcmp(v->hosts[host].name, json_string_value(name)) == 0)
                    add_host(a, host, HOSTS_WITH_FIGURES - LEAST_PEERS);
    const int most = a->count + LEAST_PEERS;
    for (int peer = 0; peer < LEAST_PEERS; peer++) {
        const int before = a->count;
        for (int host = v->count * peer / LEAST_PEERS; host < v->count && a->count == before;
             host++)
            if (!v->hosts[host].is_suspect)
                add_host(a, host, most);
    }
}

static void put_guide(FILE *file, const soak_view *v, const axis *a)
{
    fputs(
        "<p class=note>Each row's host sends to each column's. A bad host shows as a stripe along "
        "its row or column, and a bad link as a cell or two. A typical link is one that a "
        "quarter of the links beat. The diagonal is between ranks of one host, and has its own "
        "typical link.",
        file);
    if (a->block > 1)
        fprintf(file,
                " Here a cell is the worst link between two blocks of %d hosts, and is hatched if "
                "any of their links was not tested.",
                a->block);
    if (json_array_size(v->suspects))
        fputs(" <span class=suspect>Suspects</span> are marked on the edges.", file);
    if (a->count > HOSTS_WITH_FIGURES)
        fputs(" Point at a cell for its hosts and its figure.", file);
    fputs("</p>\n", file);
}

void put_heat_maps(FILE *file, const soak_view *v)
{
    if (!v->count)
        return;
    scale scales[MEASURE_COUNT] = {[ERRORS] = {.measure = ERRORS}};
    for (measure m = BANDWIDTH; m <= LATENCY; m++)
        scales[m] = (scale){m, link_quantile(v, m, BETWEEN_HOSTS, TYPICAL_PLACE),
                            link_quantile(v, m, WITHIN_HOSTS, TYPICAL_PLACE)};
    axis a = {allocate(v->count * sizeof *a.hosts), 0, 1};
    if (v->count > HOSTS_WITH_FIGURES && json_array_size(v->suspects)) {
        choose_close_up(&a, v);
        fputs("<h2>The suspects beside a few other hosts</h2>\n<div class=maps id=close>\n", file);
        put_maps(file, v, scales, &a);
    }
    for (a.count = 0; a.count < v->count; a.count++)
        a.hosts[a.count] = a.count;
    a.block = (v->count + MOST_BLOCKS - 1) / MOST_BLOCKS;
    fputs("<h2>Host by host</h2>\n", file);
    put_guide(file, v, &a);
    fputs("<div class=maps id=all>\n", file);
    put_maps(file, v, scales, &a);
    free(a.hosts);
}
