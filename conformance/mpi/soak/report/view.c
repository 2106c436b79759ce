#include "view.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_BYTES 20
#define TAIL_BYTES 12

const char *const measure_names[MEASURE_COUNT] = {"bandwidth", "latency", "errors"};
const char *const measure_units[MEASURE_COUNT] = {"GB/s", "us", "errors"};
const char *const soak_verdict_names[SOAK_VERDICTS] = {"pass", "fail", "incomplete"};

static double number_of(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double member_number(const json_t *object, const char *key)
{
    return number_of(json_object_get(object, key));
}

static const json_t *summary_of(const json_t *records)
{
    return json_array_get(records, json_array_size(records) - 1);
}

soak_verdict soak_verdict_of(const json_t *records)
{
    const json_t *summary = summary_of(records);
    const int found = find_word(member_text(summary, "verdict"), soak_verdict_names, SOAK_VERDICTS);
    if (found == SOAK_PASS && member_flag(summary, "final"))
        return SOAK_PASS;
    return found == SOAK_FAIL ? SOAK_FAIL : SOAK_INCOMPLETE;
}

static const char *domain_of(const char *name)
{
    return name + strcspn(name, ".");
}

/* A long name loses the domain that all hosts share. If that is not enough, it keeps its end,
 * where names mostly differ, and gains the host's number. */
static char *label_of(const char *name, int number, bool one_domain)
{
    if (strlen(name) <= LABEL_BYTES)
        return format_text("%s", name);
    const char *end = domain_of(name), *start = name;
    if (one_domain && end > name && end - name <= LABEL_BYTES)
        return format_text("%.*s", (int)(end - name), name);
    if (end - name > TAIL_BYTES)
        start = end - TAIL_BYTES;
    while ((*start & 0xc0) == 0x80)
        start++;
    return format_text("#%d %s%.*s", number, start > name ? "~" : "", (int)(end - start), start);
}

static double errors_of(const json_t *host)
{
    static const char *const keys[] = {"errors_sent", "errors_received", "errors_local",
                                       "errors_in_world"};
    double sum = 0;
    for (int i = 0; i < COUNT(keys); i++)
        sum += (double)member_integer(host, keys[i]);
    return sum;
}

static void describe_hosts(soak_view *v)
{
    json_t *named = json_object(), *suspect, *item;
    size_t i, k;
    json_array_foreach (v->suspects, i, suspect)
        json_array_foreach (json_object_get(suspect, "hosts"), k, item)
            json_object_set_new(named, json_string_value(item), json_true());
    bool one_domain = true;
    for (viewed_host *h = v->hosts; h < v->hosts + v->count; h++) {
        h->name = member_text(h->entry, "name");
        h->errors = errors_of(h->entry);
        h->is_suspect = member_flag(named, h->name);
        one_domain &= strcmp(domain_of(h->name), domain_of(v->hosts->name)) == 0;
    }
    for (int at = 0; at < v->count; at++)
        v->hosts[at].label = label_of(v->hosts[at].name, at + 1, one_domain);
    json_array_foreach (json_object_get(v->header, "rank_hosts"), i, item)
        v->hosts[json_integer_value(item)].ranks++;
    json_decref(named);
}

/* No errors between hosts that never met is no measurement. */
static double *read_matrix(const soak_view *v, measure m)
{
    double *values = allocate((size_t)v->count * v->count * sizeof *values), *next = values;
    for (int from = 0; from < v->count; from++) {
        const json_t *row = json_object_get(v->hosts[from].entry, measure_names[m]);
        const json_t *meetings = json_object_get(v->hosts[from].entry, "meetings");
        for (int to = 0; to < v->count; to++, next++) {
            *next = number_of(json_array_get(row, to));
            if (m == ERRORS && *next == 0 && !json_integer_value(json_array_get(meetings, to)))
                *next = NAN;
        }
    }
    return values;
}

soak_view view_open(const json_t *records)
{
    soak_view v = {.header = json_array_get(records, 0),
                   .summary = summary_of(records),
                   .suspects = json_object_get(summary_of(records), "suspects"),
                   .errors = json_array(),
                   .collectives = json_array(),
                   .verdict = soak_verdict_of(records),
                   .hosts = allocate(json_array_size(records) * sizeof *v.hosts)};
    v.floor = json_number_value(json_object_get(v.header, "min_bandwidth"));
    size_t i;
    json_t *entry;
    json_array_foreach (records, i, entry) {
        const char *type = member_text(entry, "type");
        if (strcmp(type, "host") == 0)
            v.hosts[v.count++].entry = entry;
        else if (strcmp(type, "errors") == 0)
            json_array_append(v.errors, entry);
        else if (strcmp(type, "collective") == 0)
            json_array_append(v.collectives, entry);
    }
    describe_hosts(&v);
    for (measure m = 0; m < MEASURE_COUNT; m++)
        v.values[m] = read_matrix(&v, m);
    return v;
}

void view_close(soak_view *v)
{
    for (int i = 0; i < v->count; i++)
        free(v->hosts[i].label);
    for (measure m = 0; m < MEASURE_COUNT; m++)
        free(v->values[m]);
    free(v->hosts);
    json_decref(v->errors);
    json_decref(v->collectives);
}

/* ---- Statistics ---- */

/* Hoare's selection, since sorting a million links for each figure would take seconds. */
static double nth_smallest(double *values, int64_t count, int64_t n)
{
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = values[low + (high - low) / 2];
        int64_t i = low, k = high;
        while (i <= k) {
            while (values[i] < pivot)
                i++;
            while (values[k] > pivot)
                k--;
            if (i <= k) {
                const double kept = values[i];
                values[i++] = values[k];
                values[k--] = kept;
            }
        }
        low = k < n ? i : low;
        high = n < i ? k : high;
    }
    return values[n];
}

double link_quantile(const soak_view *v, measure m, link_set set, double place)
{
    const int senders = set.from == ANY_HOST ? v->count : 1, first_from = (int)larger(set.from, 0);
    const int receivers = set.to == ANY_HOST ? v->count : 1, first_to = (int)larger(set.to, 0);
    const double sign = m == BANDWIDTH ? 1 : -1;
    double *values = allocate((size_t)senders * receivers * sizeof *values);
    int64_t count = 0;
    for (int from = first_from; from < first_from + senders; from++)
        for (int to = first_to; to < first_to + receivers; to++)
            if ((from == to) == set.is_within && !isnan(link_value(v, m, from, to)))
                values[count++] = sign * link_value(v, m, from, to);
    const int64_t n = llround(place * (double)(count - 1));
    const double value = count ? sign * nth_smallest(values, count, n) : NAN;
    free(values);
    return value;
}

int rank_among(ranked *list, int count, int most, measure m, ranked next)
{
    if (isnan(next.value))
        return count;
    int at = count;
    for (; at > 0 && is_worse(m, next.value, list[at - 1].value); at--)
        if (at < most)
            list[at] = list[at - 1];
    if (at < most)
        list[at] = next;
    return count + (count < most);
}

int worst_links(const soak_view *v, measure m, ranked *list, int most)
{
    int count = 0;
    for (int from = 0; from < v->count; from++)
        for (int to = 0; to < v->count; to++)
            if (from != to)
                count = rank_among(list, count, most, m,
                                   (ranked){from, to, link_value(v, m, from, to)});
    return count;
}
