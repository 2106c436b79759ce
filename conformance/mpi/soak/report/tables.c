/* The tables of a soak, as cells of text that either format can lay out. */
#include "content.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void add_row(table *t, bool is_bad)
{
    json_array_append_new(t->rows, json_array());
    json_array_append_new(t->is_bad, json_boolean(is_bad));
}

static void add_text(table *t, const char *text)
{
    json_array_append_new(json_array_get(t->rows, json_array_size(t->rows) - 1), json_text(text));
}

static void add_figure(table *t, double value)
{
    add_text(t, figure(value).text);
}

static void add_count(table *t, json_int_t count)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", count);
    add_text(t, text);
}

/* Text and integer members, up to a null key. */
static __attribute__((sentinel)) void add_members(table *t, const json_t *entry, ...)
{
    va_list keys;
    va_start(keys, entry);
    for (const char *key; (key = va_arg(keys, const char *));)
        if (json_is_integer(json_object_get(entry, key)))
            add_count(t, member_integer(entry, key));
        else
            add_text(t, *member_text(entry, key) ? member_text(entry, key) : "-");
    va_end(keys);
}

/* The headings have a '|' between them. */
static table table_of(const char *title, const char *alignment, const char *headings)
{
    table t = {title, alignment, json_array(), json_array(), 0};
    add_row(&t, false);
    char *copy = format_text("%s", headings);
    for (char *rest = copy; rest;)
        add_text(&t, strsep(&rest, "|"));
    free(copy);
    return t;
}

void table_free(table *t)
{
    json_decref(t->rows);
    json_decref(t->is_bad);
}

/* ---- Speed ---- */

table collective_table(const soak_view *v)
{
    table t = table_of("Collectives", "lrrrrrrlr",
                       "operation|size|calls|time (us)|algbw (GB/s)|busbw (GB/s)|slowest rank|on|"
                       "wrong");
    size_t i;
    const json_t *c;
    json_array_foreach (v->collectives, i, c) {
        add_row(&t, member_integer(c, "wrong") > 0);
        add_members(&t, c, "operation", NULL);
        add_text(&t, size_words(member_number(c, "bytes")).text);
        add_members(&t, c, "calls", NULL);
        add_figure(&t, member_number(c, "us"));
        add_figure(&t, member_number(c, "algorithm_bandwidth"));
        add_figure(&t, member_number(c, "bus_bandwidth"));
        add_members(&t, c, "slowest_rank", "slowest_host", "wrong", NULL);
    }
    return t;
}

table matrix_table(const soak_view *v, measure m)
{
    table t = table_of(m == BANDWIDTH ? "Bandwidth in GB/s, from each row's host to each column's"
                                      : "Latency in us, from each row's host to each column's",
                       "lr", "");
    for (int to = 0; to < v->count; to++)
        add_text(&t, v->hosts[to].label);
    for (int from = 0; from < v->count; from++) {
        add_row(&t, false);
        add_text(&t, v->hosts[from].label);
        for (int to = 0; to < v->count; to++)
            if (isnan(link_value(v, m, from, to)) && link_exists(v, from, to))
                add_text(&t, "untested");
            else
                add_figure(&t, link_value(v, m, from, to));
    }
    return t;
}

table spread_table(const soak_view *v)
{
    static const double places[] = {0, 0.01, 0.25, 0.5, 0.75, 1};
    static const char *const names[2][2] = {{"GB/s between hosts", "GB/s within a host"},
                                            {"us between hosts", "us within a host"}};
    table t = table_of("Bandwidth and latency of all links", "lr", "|worst|1%|25%|median|75%|best");
    for (measure m = BANDWIDTH; m <= LATENCY; m++)
        for (int within = 0; within < 2; within++) {
            const link_set set = within ? WITHIN_HOSTS : BETWEEN_HOSTS;
            if (isnan(link_quantile(v, m, set, 0)))
                continue;
            add_row(&t, false);
            add_text(&t, names[m][within]);
            for (int i = 0; i < COUNT(places); i++)
                add_figure(&t, link_quantile(v, m, set, places[i]));
        }
    return t;
}

/* The two measures go side by side, each in its own order. */
static void add_rankings(table *t, const soak_view *v, int most,
                         int (*find_worst)(const soak_view *, measure, ranked *, int))
{
    ranked *lists = allocate(2 * sizeof *lists * most);
    const int found[] = {find_worst(v, BANDWIDTH, lists, most),
                         find_worst(v, LATENCY, lists + most, most)};
    for (int i = 0; i < larger(found[BANDWIDTH], found[LATENCY]); i++) {
        add_row(t, false);
        for (measure m = BANDWIDTH; m <= LATENCY; m++) {
            const ranked r = i < found[m] ? lists[m * most + i] : (ranked){0, 0, NAN};
            add_figure(t, r.value);
            add_text(t, i >= found[m] ? "" : r.from == ANY_HOST ? "all" : v->hosts[r.from].name);
            add_text(t, i >= found[m] ? "" : r.to == ANY_HOST ? "all" : v->hosts[r.to].name);
        }
    }
    free(lists);
}

table slowest_link_table(const soak_view *v, int most)
{
    table t = table_of("The slowest links", "rllrll", "GB/s|from|to|latency (us)|from|to");
    add_rankings(&t, v, most, worst_links);
    return t;
}

static ranked median_of(const soak_view *v, measure m, int from, int to)
{
    return (ranked){from, to, link_quantile(v, m, (link_set){false, from, to}, 0.5)};
}

static int worst_hosts(const soak_view *v, measure m, ranked *list, int most)
{
    int count = 0;
    for (int i = 0; i < v->count; i++) {
        const ranked sent = median_of(v, m, i, ANY_HOST), received = median_of(v, m, ANY_HOST, i);
        const bool is_receiving = isnan(sent.value) || is_worse(m, received.value, sent.value);
        count = rank_among(list, count, most, m, is_receiving ? received : sent);
    }
    return count;
}

table slowest_host_table(const soak_view *v, int most)
{
    table t = table_of("The slowest hosts, by the median of their links", "rllrll",
                       "GB/s|from|to|latency (us)|from|to");
    add_rankings(&t, v, most, worst_hosts);
    return t;
}

/* ---- Errors ---- */

table host_error_table(const soak_view *v, int most)
{
    table t = table_of("Errors by host", "lr", "host|sent|received|local|in collectives|messages");
    ranked *list = allocate(most * sizeof *list);
    int count = 0;
    for (int i = 0; i < v->count; i++)
        if (v->hosts[i].errors > 0) {
            count = rank_among(list, count, most, ERRORS, (ranked){i, i, v->hosts[i].errors});
            t.left_out++;
        }
    t.left_out -= count;
    for (const ranked *r = list; r < list + count; r++) {
        add_row(&t, v->hosts[r->from].is_suspect);
        add_members(&t, v->hosts[r->from].entry, "name", "errors_sent", "errors_received",
                    "errors_local", "errors_in_world", "messages", NULL);
    }
    free(list);
    return t;
}

/* The matrix has them all, and the records only the worst. */
static json_int_t links_with_errors(const soak_view *v)
{
    json_int_t count = 0;
    for (size_t i = 0; i < (size_t)v->count * v->count; i++)
        count += v->values[ERRORS][i] > 0;
    return larger(count, (int64_t)json_array_size(v->errors));
}

table link_error_table(const soak_view *v, int most)
{
    table t = table_of("Errors by link and direction", "llrrrrrrl",
                       "from|to|messages|bad moves|bad reductions|failed calls|bits 0>1|bits 1>0|"
                       "bits that differed");
    const int count = (int)smaller(most, (int64_t)json_array_size(v->errors));
    for (int i = 0; i < count; i++) {
        add_row(&t, false);
        add_members(&t, json_array_get(v->errors, i), "from", "to", "messages", "moves",
                    "reductions", "failed_calls", "bits_set", "bits_cleared", "mask", NULL);
    }
    t.left_out = links_with_errors(v) - count;
    return t;
}

table first_error_table(const soak_view *v, int most)
{
    table t = table_of("The first error on the worst links", "l", "from|to|what was wrong");
    for (int i = 0; i < smaller(most, (int64_t)json_array_size(v->errors)); i++) {
        add_row(&t, false);
        add_members(&t, json_array_get(v->errors, i), "from", "to", "first", NULL);
    }
    return t;
}

/* ---- Every host ---- */

/* Such as "0-3, 8". The caller frees it. */
static char *ranks_of(const soak_view *v, int host)
{
    const json_t *places = json_object_get(v->header, "rank_hosts");
    char *text = format_text("%s", "");
    for (size_t rank = 0, count = json_array_size(places); rank < count; rank++) {
        if (json_integer_value(json_array_get(places, rank)) != host)
            continue;
        const size_t first = rank;
        while (rank + 1 < count && json_integer_value(json_array_get(places, rank + 1)) == host)
            rank++;
        char *longer = rank > first
                           ? format_text("%s%s%zu-%zu", text, *text ? ", " : "", first, rank)
                           : format_text("%s%s%zu", text, *text ? ", " : "", rank);
        free(text);
        text = longer;
    }
    return text;
}

table host_table(const soak_view *v)
{
    table t = table_of("Hosts, with the medians of their links", "rllr",
                       "#|host|ranks|messages|data|GB/s out|GB/s in|latency (us)|errors");
    for (int i = 0; i < v->count; i++) {
        const json_t *entry = v->hosts[i].entry;
        char *ranks = ranks_of(v, i);
        add_row(&t, v->hosts[i].is_suspect);
        add_count(&t, i + 1);
        add_text(&t, v->hosts[i].name);
        add_text(&t, ranks);
        add_members(&t, entry, "messages", NULL);
        add_text(&t, size_words(member_number(entry, "bytes")).text);
        add_figure(&t, median_of(v, BANDWIDTH, i, ANY_HOST).value);
        add_figure(&t, median_of(v, BANDWIDTH, ANY_HOST, i).value);
        add_figure(&t, median_of(v, LATENCY, i, ANY_HOST).value);
        add_text(&t, value_words(ERRORS, v->hosts[i].errors).text);
        free(ranks);
    }
    return t;
}
