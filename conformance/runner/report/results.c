#include "results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const verdict_names[] = {"pass", "pass_with_deviations", "fail", "incomplete",
                                     "nothing_ran"};
ASSERT_COMPLETE(verdict_names, VERDICT_COUNT);

const record *results_find(const results *r, const char *name)
{
    const json_t *place = json_object_get(r->places, name);
    return place ? &r->records[json_integer_value(place)] : NULL;
}

void results_put(results *r, const record *added)
{
    if (!r->places)
        r->places = json_object();
    if (!r->records || !json_object_get(r->places, added->name)) {
        if (!r->records || (r->count & (r->count - 1)) == 0)
            r->records = reallocate(r->records, (2 * r->count + 1) * sizeof *r->records);
        json_object_set_new(r->places, added->name, json_integer(r->count++));
    }
    r->records[member_integer(r->places, added->name)] = *added;
}

void results_put_gravest(results *r, const record *added)
{
    const record *earlier = results_find(r, added->name);
    if (!earlier || (tally_of(added) == TALLY_FAILED && tally_of(earlier) != TALLY_FAILED))
        results_put(r, added);
}

void results_free(results *r)
{
    free(r->records);
    json_decref(r->places);
}

void results_set_launch(results *r, int place, whereabouts launch)
{
    if (place >= r->count) {
        r->launch = launch;
        return;
    }
    whereabouts *w = &r->records[place].where;
    w->launch_hosts = launch.launch_hosts;
    w->launch_transport = launch.launch_transport;
    w->offered = launch.offered;
}

/* Takes the list. */
static whereabouts launch_on(char *hosts, const char *transport, int offered)
{
    const whereabouts w = interned(
        (whereabouts){.launch_hosts = hosts, .launch_transport = transport, .offered = offered});
    free(hosts);
    return w;
}

static void restore_launch(results *r, const json_t *launch)
{
    const json_t *hosts = json_object_get(launch, "hosts");
    const record *first = results_find(r, member_text(launch, "first"));
    const char **names = allocate(json_array_size(hosts) * sizeof *names);
    int count = 0;
    while ((size_t)count < json_array_size(hosts) &&
           (names[count] = json_string_value(json_array_get(hosts, count))))
        count++;
    results_set_launch(r, first ? (int)(first - r->records) : r->count,
                       launch_on(host_list(names, count), member_text(launch, "transport"),
                                 (int)member_integer(launch, "offered")));
    free(names);
}

void results_restore_launches(results *r, const json_t *summary_line)
{
    const json_t *launches = json_object_get(summary_line, "launches");
    for (size_t i = 0; i < json_array_size(launches); i++)
        restore_launch(r, json_array_get(launches, i));
    for (int i = 0, ranks = -1; !summary_line && r->host && i < r->count; i++) {
        const record *next = &r->records[i];
        if (*next->where.launch_hosts)
            return;
        if (next->ranks == ranks || next->status == STATUS_UNSUPPORTED || is_closing(next))
            continue;
        ranks = next->ranks;
        char *name = host_list(&r->host, 1);
        results_set_launch(
            r, i, launch_on(format_text("%s:%d", name, (int)larger(ranks, 1)), "unknown", 0));
        free(name);
    }
}

census take_census(const results *r)
{
    census c = {0};
    for (const record *next = r->records; next < r->records + r->count; next++)
        census_add(&c, next->name, &next->where, next->ranks > 1,
                   next->status != STATUS_UNSUPPORTED && next->symptom != SYMPTOM_REQUIRED &&
                       strcmp(next->operation, DAMAGE) != 0,
                   is_own_failure(next));
    if (r->launch.launch_hosts)
        census_add(&c, NULL, &r->launch, false, false, false);
    return c;
}

void count_record(counts *c, const record *r)
{
    ++*(is_library_pass(r) ? &c->library : &c->by_tally[tally_of(r)]);
}

operation_counts *count_operations(const results *r, bool by_ranks, int *row_count)
{
    operation_counts *rows = NULL;
    int count = 0;
    for (int i = 0; i < r->count; i++) {
        const record *next = &r->records[i];
        const int ranks = by_ranks ? next->ranks : 0;
        int at = count - 1; /* Records of one rank count come together, so its rows are the last. */
        while (at >= 0 && (rows[at].operation != next->operation || rows[at].ranks != ranks))
            at--;
        if (at < 0) {
            rows = reallocate(rows, (count + 1) * sizeof *rows);
            rows[at = count++] = (operation_counts){.operation = next->operation, .ranks = ranks};
        }
        count_record(&rows[at].all, next);
        if (next->dtype != NO_DTYPE)
            count_record(&rows[at].by_dtype[next->dtype], next);
    }
    *row_count = count;
    return rows;
}

const char *unrun_reason(const results *r, const summary *s)
{
    static char text[160];
    if (r->lacks_mpi)
        return "--ranks asks for ranks, but the suite was built without MPI";
    snprintf(text, sizeof text,
             "%d of the cases that were asked for need %d ranks or more, and the launcher started "
             "fewer",
             s->unrun, s->unrun_ranks);
    return s->unrun ? text : NULL;
}

static void count_ranks(summary *s, const record *r)
{
    if (r->status != STATUS_UNSUPPORTED)
        s->most_ranks = (int)larger(s->most_ranks, r->ranks);
    else if (strcmp(r->message, TOO_FEW_RANKS) == 0)
        s->unrun_ranks = s->unrun++ ? (int)smaller(s->unrun_ranks, r->ranks) : r->ranks;
}

/* With the default port the library itself is under test, so any pass counts. */
static verdict verdict_of(const results *r, const summary *s, bool deviates)
{
    if (s->failed)
        return VERDICT_FAIL;
    if (!s->finished)
        return VERDICT_INCOMPLETE;
    if (!(strcmp(r->options->port.name, "cpu") == 0 ? s->passed : s->reached_port))
        return VERDICT_NOTHING_RAN;
    if (unrun_reason(r, s))
        return VERDICT_INCOMPLETE;
    return deviates ? VERDICT_DEVIATIONS : VERDICT_PASS;
}

summary summarize(const results *r, bool finished)
{
    summary s = {.finished = finished, .whole_tier = finished && r->whole_tier};
    s.seconds =
        r->began ? round(1000 * (r->seconds + seconds_now() - r->began)) / 1000 : r->seconds;
    counts totals = {0};
    bool deviates = json_array_size(json_object_get(r->port, "deviations")) > 0;
    for (int i = 0; i < r->count; i++) {
        const record *next = &r->records[i];
        count_record(&totals, next);
        count_ranks(&s, next);
        s.used_host += next->used_host;
        deviates |= next->deviation != NO_RULE;
        if (next->deviation && s.deviations[next->deviation].cases++ == 0)
            s.deviations[next->deviation].example = next->name;
    }
    s.reached_port = totals.by_tally[TALLY_PASSED];
    s.library_only = totals.library;
    s.passed = s.reached_port + s.library_only;
    s.failed = totals.by_tally[TALLY_FAILED];
    s.skipped = totals.by_tally[TALLY_SKIPPED];
    s.verdict = verdict_of(r, &s, deviates);
    return s;
}
