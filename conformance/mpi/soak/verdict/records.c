#include "records.h"

#include "runner/hosts/relaunch.h"
#include "runner/rank/world.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Four digits are more than any of these measurements has. */
static json_t *figure(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.4g", value);
    return json_real(strtod(text, NULL));
}

static char *repeat_soak(const run_options *o, const layout *r)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        die("out of memory for a command");
    if (!o->worker && r->size) {
        const char **names = allocate(r->size * sizeof *names);
        for (int rank = 0; rank < r->size; rank++)
            names[rank] = layout_name(r, rank);
        char *placement = host_list(names, r->size);
        put_launcher(out, started_by_srun(), placement);
        free(placement);
        free(names);
    }
    /* A worker has the driver's arguments, with its --worker option after the command. */
    for (int i = 0; i < o->argc; i += o->worker && i == 1 ? 3 : 1) {
        fputs(i ? " " : "", out);
        put_word(out, o->argv[i]);
    }
    fclose(out);
    return text;
}

static json_t *header_record(const soak_state *s)
{
    const run_options *o = s->options;
    const layout *r = s->ledger->layout;
    json_t *hosts = json_array(), *rank_hosts = json_array();
    for (int host = 0; host < r->host_count; host++)
        json_array_append_new(hosts, json_text(r->hosts[host].name));
    for (int rank = 0; rank < r->size; rank++)
        json_array_append_new(rank_hosts, json_integer(r->host_of[rank]));
    char date[32], *repeat = repeat_soak(o, r);
    strftime(date, sizeof date, "%FT%TZ", gmtime(&s->began));
    json_t *header = json_pack(
        "{ss si ss ss so so so ss sf so so so so}", "type", "header", "format_version", 1,
        "command", "soak", "suite_version", PACKAGE_VERSION, "mpi", json_text(mpi_version()),
        "transport", json_text(*s->transport ? s->transport : "unknown"), "port",
        json_text(o->port.name), "date", date, "planned_seconds", o->duration, "min_bandwidth",
        o->min_bandwidth > 0 ? json_real(o->min_bandwidth) : json_null(), "repeat",
        json_text(repeat), "hosts", hosts, "rank_hosts", rank_hosts);
    free(repeat);
    return header;
}

static json_t *host_record(const ledger *l, int host)
{
    const host_account *h = &l->hosts[host];
    json_t *meetings = json_array(), *bandwidth = json_array(), *latency = json_array();
    json_t *errors = json_array();
    json_int_t sent = 0, received = 0;
    for (int other = 0; other < l->layout->host_count; other++) {
        const link_account *link = link_of(l, host, other);
        const int readings = link->speeds[BANDWIDTH].readings;
        json_array_append_new(meetings, json_integer(readings));
        json_array_append_new(bandwidth, readings
                                             ? figure(gauge_lowest(&link->speeds[BANDWIDTH]) / 1e9)
                                             : json_null());
        json_array_append_new(
            latency, readings ? figure(1e6 / gauge_lowest(&link->speeds[QUICKNESS])) : json_null());
        json_array_append_new(errors, json_integer(errors_in(link->damage)));
        sent += errors_in(link->damage);
        received += errors_in(link_of(l, other, host)->damage);
    }
    return json_pack("{ss so sI sI sI sI sI sI so so so so}", "type", "host", "name",
                     json_text(l->layout->hosts[host].name), "messages", (json_int_t)h->messages,
                     "bytes", (json_int_t)h->bytes, "errors_sent", sent, "errors_received",
                     received, "errors_local", (json_int_t)errors_in(&h->local), "errors_in_world",
                     (json_int_t)errors_in(&h->in_world), "meetings", meetings, "bandwidth",
                     bandwidth, "latency", latency, "errors", errors);
}

static int worst_first(const void *a, const void *b)
{
    const link_account *x = *(link_account *const *)a, *y = *(link_account *const *)b;
    const int64_t more = errors_in(y->damage) - errors_in(x->damage);
    return more ? (more > 0) - (more < 0) : (x > y) - (x < y);
}

static void add_errors(json_t *records, const ledger *l)
{
    const int hosts = l->layout->host_count;
    const link_account **wrong = allocate(sizeof *wrong * hosts * hosts);
    int count = 0;
    for (int i = 0; i < hosts * hosts; i++)
        if (l->links[i].damage)
            wrong[count++] = &l->links[i];
    qsort(wrong, count, sizeof *wrong, worst_first);
    for (int i = 0; i < count && i < MOST_LISTED; i++) {
        const damage *d = wrong[i]->damage;
        const int64_t place = wrong[i] - l->links;
        json_array_append_new(
            records,
            json_pack("{ss so so sI sI sI sI sI sI so so}", "type", "errors", "from",
                      json_text(l->layout->hosts[place / hosts].name), "to",
                      json_text(l->layout->hosts[place % hosts].name), "messages",
                      (json_int_t)wrong[i]->messages, "moves", (json_int_t)d->moves, "reductions",
                      (json_int_t)d->sums, "failed_calls", (json_int_t)d->failed_calls, "bits_set",
                      (json_int_t)d->bits_set, "bits_cleared", (json_int_t)d->bits_cleared, "mask",
                      json_sprintf("0x%016" PRIx64, d->mask), "first", json_text(d->first)));
    }
    free(wrong);
}

/* The share of the size that each rank must send, as nccl-tests has it. */
static double bus_factor(operation op, int ranks)
{
    return op == OP_BROADCAST ? 1 : (op == OP_ALLREDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

/* Null if the collective never ran at that size. */
static json_t *collective_record(const ledger *l, operation op, int rung)
{
    const layout *r = l->layout;
    const table_row *row = &l->table[op][rung];
    int slowest = NOBODY;
    double seconds = 0;
    for (int rank = 0; rank < r->size; rank++)
        if (row->by_rank[rank].seconds > seconds * (double)row->by_rank[rank].calls) {
            seconds = row->by_rank[rank].seconds / (double)row->by_rank[rank].calls;
            slowest = rank;
        }
    if (slowest == NOBODY)
        return NULL;
    const int64_t bytes = fitted_bytes(op, BYTES_AT(rung), r->size);
    const double bandwidth = (double)bytes / seconds / 1e9;
    return json_pack(
        "{ss ss sI sI so so so si so sI}", "type", "collective", "operation", operation_names[op],
        "bytes", (json_int_t)bytes, "calls", (json_int_t)row->by_rank[slowest].calls, "us",
        figure(1e6 * seconds), "algorithm_bandwidth", figure(bandwidth), "bus_bandwidth",
        figure(bandwidth * bus_factor(op, r->size)), "slowest_rank", slowest, "slowest_host",
        json_text(r->hosts[r->host_of[slowest]].name), "wrong", (json_int_t)row->wrong);
}

/* ---- The verdict ---- */

typedef struct reach {
    json_int_t pairs, tested;
    int collectives;
} reach;

/* A lone host has one pair, with itself. */
static void count_pairs(reach *x, const ledger *l)
{
    const int hosts = l->layout->host_count;
    for (int a = 0; a < hosts; a++)
        for (int b = a + (hosts > 1); b < hosts; b++, x->pairs++)
            x->tested += link_of(l, a, b)->speeds[BANDWIDTH].readings &&
                         link_of(l, b, a)->speeds[BANDWIDTH].readings;
}

/* Says what the soak did not test. Returns false if that rules out a pass. */
static bool note_gaps(json_t *notes, const soak_state *s, const reach *x)
{
    const ledger *l = s->ledger;
    if (l->layout->host_count == 1)
        say(notes, "Only one host took part, so no link between hosts was tested.");
    if (l->layout->host_count == 2)
        say(notes, "Only two hosts took part, so their link has no peers to be compared with.");
    if (s->options->selection.max_bytes && s->options->selection.max_bytes < 1 << 20)
        say(notes, "With messages this small, the bandwidths are not those of the links.");
    if (!s->finished)
        return false;
    if (x->tested < x->pairs)
        say(notes, "Only %lld of %lld pairs were tested. Run for longer.", x->tested, x->pairs);
    if (x->collectives < COLLECTIVES)
        say(notes,
            "%d of %d collectives ran on the whole world: the time was too short for the others, "
            "or "
            "the port lacks them.",
            x->collectives, COLLECTIVES);
    if (!l->sums)
        say(notes, "No sum was checked, so arithmetic was not tested.");
    return x->tested == x->pairs && x->collectives;
}

static json_t *summary_record(const soak_state *s, reach x)
{
    const ledger *l = s->ledger;
    inquiry q = inquiry_open(l);
    find_corrupt(&q);
    find_pauses(&q, long_pause(s->options));
    find_slow(&q, s->options->min_bandwidth * 1e9);
    bool is_fault = false;
    char *why = s->roll_call ? find_silent(&q, s->roll_call, &is_fault) : NULL;
    const char *stopped = why ? why : s->stopped;
    count_pairs(&x, l);
    const bool is_complete = note_gaps(q.notes, s, &x) && !q.is_open;
    const char *judgement = is_fault || l->errors || q.suspect_count ? "fail"
                            : is_complete                            ? "pass"
                                                                     : "incomplete";
    json_t *made =
        json_pack("{ss ss sb sb so so sI sI sI sI sI sI sI sO sI sO}", "type", "summary", "verdict",
                  judgement, "final", s->finished || stopped, "finished", s->finished, "stopped",
                  stopped ? json_text(stopped) : json_null(), "seconds",
                  json_real(round(s->seconds * 10) / 10), "rounds", (json_int_t)s->rounds, "pairs",
                  x.pairs, "pairs_tested", x.tested, "messages", (json_int_t)l->messages, "bytes",
                  (json_int_t)l->bytes, "errors", (json_int_t)l->errors, "largest_bytes",
                  (json_int_t)l->largest, "notes", q.notes, "suspect_count",
                  (json_int_t)q.suspect_count, "suspects", q.suspects);
    free(why);
    inquiry_close(&q);
    return made;
}

json_t *soak_records(const soak_state *s)
{
    const ledger *l = s->ledger;
    json_t *records = json_pack("[o]", header_record(s));
    for (int host = 0; host < l->layout->host_count; host++)
        json_array_append_new(records, host_record(l, host));
    add_errors(records, l);
    reach x = {0};
    for (int op = 0; op < COLLECTIVES; op++) {
        const size_t before = json_array_size(records);
        for (int rung = 0; rung < RUNGS; rung++)
            json_array_append_new(records, collective_record(l, op, rung));
        x.collectives += json_array_size(records) > before;
    }
    json_array_append_new(records, summary_record(s, x));
    return records;
}

json_t *records_before_start(const run_options *o, const char *stopped, const char *culprit)
{
    layout nobody = layout_of_names(NULL, 0);
    ledger l = ledger_open(&nobody);
    json_t *records = soak_records(&(soak_state){
        .options = o, .ledger = &l, .transport = "", .began = time(NULL), .stopped = stopped});
    ledger_close(&l);
    layout_free(&nobody);
    if (culprit)
        json_object_update_new(
            summary_in(records),
            json_pack("{ss si s[{s[o] ss ss s[o]}]}", "verdict", "fail", "suspect_count", 1,
                      "suspects", "hosts", json_text(culprit), "kind", "silent", "cause", "hang",
                      "evidence", json_text("MPI did not start on it, while the others waited.")));
    return records;
}
