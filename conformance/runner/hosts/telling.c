#include "telling.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TALLIES_SHOWN 6
#define LAUNCHES_SHOWN 20
#define LONGEST_LIST 300

typedef struct teller {
    FILE *file;
    line_writer *put;
} teller;

static PRINTF_LIKE(3) void tell(teller t, const char *label, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    t.put(t.file, label, text);
}

/* Valid until the next call. */
static const char *shortened(const char *list)
{
    static char text[LONGEST_LIST + 64];
    if (strlen(list) <= LONGEST_LIST)
        return list;
    const char *end = memrchr(list, ',', LONGEST_LIST);
    snprintf(text, sizeof text, "%.*s and more, which the JSON report has",
             end ? (int)(end - list) : 0, list);
    return text;
}

/* ---- Suspects ---- */

static void describe_tally(char *text, size_t size, const census *c, const host_tally *h)
{
    snprintf(text, size, "%d of its %d cases failed, and %d of the failures point to it", h->failed,
             h->cases, h->pointed_at);
    if (c->damaged)
        append(text, size, "; %d of %d damaged messages were from it or to it", h->damaged,
               c->damaged);
}

static int by_evidence(const void *left, const void *right)
{
    const host_tally *a = left, *b = right;
    const int more = b->pointed_at + b->damaged - a->pointed_at - a->damaged;
    return more                     ? more
           : a->failed != b->failed ? b->failed - a->failed
                                    : strverscmp(a->name, b->name);
}

static void tell_tallies(const census *c, teller t)
{
    host_tally *sorted = allocate(c->host_count * sizeof *sorted);
    memcpy(sorted, c->hosts, c->host_count * sizeof *sorted);
    qsort(sorted, c->host_count, sizeof *sorted, by_evidence);
    for (int i = 0; i < c->host_count && i < TALLIES_SHOWN; i++) {
        char text[256];
        describe_tally(text, sizeof text, c, &sorted[i]);
        tell(t, "by host", "%s: %s", sorted[i].name, text);
    }
    if (c->host_count > TALLIES_SHOWN)
        tell(t, "by host", "the JSON report has the other %d", c->host_count - TALLIES_SHOWN);
    free(sorted);
}

bool tell_suspects(const census *c, FILE *file, line_writer *put)
{
    const teller t = {file, put};
    const blame b = census_blame(c);
    if (b.count == 1)
        tell(t, "suspect", "the failures cluster on host %s; check it before the port",
             b.hosts[0]->name);
    if (b.count == 2)
        tell(t, "suspect",
             "the failures cluster on %s and %s together: one of them or their link is at fault, "
             "and `tensor-conform soak` can tell which",
             b.hosts[0]->name, b.hosts[1]->name);
    if (b.count)
        tell_tallies(c, t);
    return b.count > 0;
}

/* ---- Hosts ---- */

static bool took_part(const host_tally *h)
{
    return h->cases > 0;
}

static bool met_no_other(const host_tally *h)
{
    return h->across == 0;
}

static int count_hosts(const census *c, bool (*test)(const host_tally *))
{
    int count = 0;
    for (int i = 0; i < c->host_count; i++)
        count += test(&c->hosts[i]);
    return count;
}

static void tell_set(const census *c, teller t, bool (*test)(const host_tally *), const char *label,
                     const char *words)
{
    const char **names = allocate(c->host_count * sizeof *names);
    int count = 0;
    for (int i = 0; i < c->host_count; i++)
        if (test(&c->hosts[i]))
            names[count++] = c->hosts[i].name;
    char *set = host_set(names, count);
    tell(t, label, "%d %s: %s", count, words, shortened(set));
    free(set);
    free(names);
}

static void tell_participants(const census *c, teller t)
{
    const int count = count_hosts(c, took_part), apart = count_hosts(c, met_no_other);
    for (int i = 0; count == 1 && i < c->host_count; i++)
        if (took_part(&c->hosts[i]))
            tell(t, "hosts", "only one host took part, %s, so no network was tested",
                 c->hosts[i].name);
    if (count > 1)
        tell_set(c, t, took_part, "hosts", "took part");
    if (c->host_count > 1 && apart)
        tell_set(c, t, met_no_other, "untested", "ran no collective with another host");
    if (c->offered > c->host_count)
        tell(t, "untested",
             "%d of the %d hosts on offer got no rank; a larger --ranks reaches them",
             c->offered - c->host_count, c->offered);
}

static void tell_launches(const census *c, teller t)
{
    json_t *seen = json_object();
    for (const census_launch *l = c->launches; l < c->launches + c->launch_count; l++)
        if (count_up(seen, l->hosts) == 1 && json_object_size(seen) <= LAUNCHES_SHOWN)
            tell(t, "launch", "%d rank%s on %s", l->layout.size, l->layout.size == 1 ? "" : "s",
                 shortened(l->hosts));
    if (json_object_size(seen) > LAUNCHES_SHOWN)
        tell(t, "launch", "the JSON report has the others");
    json_decref(seen);
}

/* As keys. A launch of one rank has none. */
static json_t *mpi_transports(const census *c)
{
    json_t *set = json_object();
    for (const census_launch *l = c->launches; l < c->launches + c->launch_count; l++)
        if (l->layout.size > 1)
            json_object_set_new(set, l->transport, json_null());
    return set;
}

static const char *joined(char *text, size_t size, json_t *set)
{
    *text = '\0';
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at)) {
        const char *word = json_object_iter_key(at);
        append(text, size, "%s%s", *text ? ", " : "",
               strcmp(word, "window") == 0 ? "shared memory" : word);
    }
    return *text ? text : "none";
}

void tell_hosts(const census *c, FILE *file, line_writer *put)
{
    const teller t = {file, put};
    if (!c->launch_count)
        return;
    tell_participants(c, t);
    if (c->host_count > 1)
        tell_launches(c, t);
    char mpi[400], library[200];
    json_t *set = mpi_transports(c);
    tell(t, "transport", "MPI: %s; the library: %s", joined(mpi, sizeof mpi, set),
         joined(library, sizeof library, c->transports));
    json_decref(set);
    if (c->host_count > 1 && c->failures + c->damaged && !census_blame(c).count) {
        tell(t, "no suspect",
             "the failures single out no host; `tensor-conform soak` tests hosts and links");
        tell_tallies(c, t);
    }
}

/* ---- JSON ---- */

static json_t *describe_suspects(const census *c)
{
    const blame b = census_blame(c);
    if (!b.count)
        return json_array();
    char text[256];
    describe_tally(text, sizeof text, c, b.hosts[0]);
    return json_pack("[{s[oo*] ss}]", "hosts", json_text(b.hosts[0]->name),
                     b.count == 2 ? json_text(b.hosts[1]->name) : NULL, "evidence", text);
}

static json_t *describe_launches(const census *c)
{
    json_t *launches = json_array();
    for (const census_launch *l = c->launches; l < c->launches + c->launch_count; l++) {
        json_t *names = json_array();
        for (int rank = 0; rank < l->layout.size; rank++)
            json_array_append_new(names, json_text(layout_name(&l->layout, rank)));
        json_array_append_new(launches,
                              json_pack("{si so ss ss* so*}", "ranks", l->layout.size, "hosts",
                                        names, "transport", l->transport, "first", l->first,
                                        "offered", l->offered ? json_integer(l->offered) : NULL));
    }
    return launches;
}

static json_t *keys_of(json_t *set)
{
    json_t *keys = json_array();
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at))
        json_array_append_new(keys, json_string(json_object_iter_key(at)));
    return keys;
}

json_t *census_to_json(const census *c)
{
    if (!c->launch_count)
        return json_object();
    json_t *hosts = json_array(), *mpi = mpi_transports(c);
    for (const host_tally *h = c->hosts; h < c->hosts + c->host_count; h++)
        json_array_append_new(hosts,
                              json_pack("{so si si si si si}", "name", json_text(h->name), "cases",
                                        h->cases, "across", h->across, "failed", h->failed,
                                        "pointed_at", h->pointed_at, "damaged", h->damaged));
    json_t *members =
        json_pack("{so sb so so s{so so}}", "suspects", describe_suspects(c), "one_host",
                  count_hosts(c, took_part) < 2, "hosts", hosts, "launches", describe_launches(c),
                  "transport", "mpi", keys_of(mpi), "library", keys_of(c->transports));
    json_decref(mpi);
    return members;
}
