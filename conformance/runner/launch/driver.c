#include "driver.h"

#include "base/files.h"
#include "message.h"
#include "process.h"
#include "reproduce.h"
#include "rerun.h"
#include "runner/ending/ending.h"
#include "runner/hosts/roll_call.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"

#include <stdlib.h>
#include <string.h>

/* Keeps a share within the length of one argument. What is left over goes in the next launch. */
#define SHARE_SIZE 16384

/* What one launch has told. */
typedef struct launch_state {
    report *report;
    const case_list *list;
    json_t *port; /* The message with its description. */
    bool started, done, trouble;
    bool explained;         /* It is ending early, and the case at fault has been charged. */
    bool stop;              /* The report wants no more cases. */
    json_int_t last_failed; /* The index of a case, or NO_CASE. */
    char setup_fault[512];
    json_t *answers;   /* To the roll call. */
    const char *hosts; /* Of its ranks, once it has started. */
    /* The message that explains its end, and whether a rank on another host has ended too. */
    json_t *fault;
    bool is_widespread;
} launch_state;

/* Returns false if the rank count has such a record already: launching it again could go on for
 * ever. */
static bool charge_to_closing(launch_state *a, const record *r)
{
    const test_case *closing = closing_case(a->list->ranks);
    if (report_has(a->report, closing->name))
        return false;
    a->stop |= !report_case(a->report, closing, *r);
    return true;
}

static void take_result(launch_state *a, const json_t *message, const record *r)
{
    const json_int_t index = member_integer(message, "index");
    const bool is_fault = json_object_get(message, "fault");
    if (is_fault && a->stop)
        return;
    if (index == AFTER_CASES && a->list && charge_to_closing(a, r))
        return;
    if (index < 0 || !a->list || index >= a->list->count) {
        snprintf(a->setup_fault, sizeof a->setup_fault, "%s", member_text(message, "words"));
    } else if (!a->stop && !report_has(a->report, a->list->cases[index].name)) {
        a->last_failed = tally_of(r) == TALLY_FAILED ? index : a->last_failed;
        a->stop = !report_case(a->report, &a->list->cases[index], *r);
    } else if (is_fault && index != a->last_failed) {
        charge_to_closing(a, r); /* A rank ended after rank 0 had reported its case. */
    }
}

/* One rank's end may take others with it. The first is the cause, but it points to its host only if
 * the rest of the launch shows that no other host had the same. */
static void hold_fault(launch_state *a, json_t *message, const record *r)
{
    const json_t *first = json_object_get(a->fault, "record");
    a->is_widespread |= first && strcmp(member_text(first, "host"), r->where.host) != 0;
    if (!a->explained && !interruption())
        a->fault = json_incref(message);
    a->explained = true;
}

static void take_fault(launch_state *a)
{
    record r;
    if (!record_in_message(a->fault, &r))
        return;
    const json_int_t index = member_integer(a->fault, "index");
    if (a->list && a->hosts && index >= 0 && index < a->list->count)
        locate_casualty(&r, a->report->results.options, a->hosts, a->list, (int)index);
    if (*r.where.hosts && *r.where.host && !a->is_widespread) {
        char *list = host_list(&r.where.host, 1);
        r.where.points_to = intern(list);
        free(list);
    }
    take_result(a, a->fault, &r);
}

static void take_start(launch_state *a, const json_t *message)
{
    a->started = true;
    whereabouts where = whereabouts_in(message);
    where.offered = hosts_on_offer(a->report->results.options->launcher);
    a->hosts = where.launch_hosts;
    report_launch(a->report, where);
}

static launch_news on_line(char *line, void *context)
{
    launch_state *a = context;
    json_t *message = message_in_line(line);
    if (!message) {
        /* Once the cause is known, the rest is the launcher's account of it. */
        if (*line && !a->explained && !a->trouble && !a->stop && !interruption())
            report_output(line);
        return LAUNCH_GOES_ON;
    }
    record r;
    hear_answer(a->answers, message);
    if (json_object_get(message, "started"))
        take_start(a, message);
    const bool has_record = record_in_message(message, &r);
    if (has_record && json_object_get(message, "fault")) {
        hold_fault(a, message, &r);
    } else if (has_record) {
        a->explained |= member_flag(message, "stranded");
        take_result(a, message, &r);
    }
    if (json_object_get(message, "port") && !a->port)
        a->port = json_incref(message);
    a->done |= json_object_get(message, "done") != NULL;
    a->trouble |= json_object_get(message, "trouble") != NULL;
    json_decref(message);
    return a->stop                      ? LAUNCH_MUST_END
           : a->explained || a->trouble ? LAUNCH_IS_ENDING
                                        : LAUNCH_GOES_ON;
}

static int run_launch(launch_state *a, int ranks, const char *share)
{
    const run_options *o = a->report->results.options;
    /* Longer than any supervisor waits, since this is only for a launcher that hangs. */
    const double patience = (30 * o->timeout + 10) * o->repeat + 120;
    a->answers = json_object();
    const int status = launch(o, &(launch_request){ranks, share, patience, on_line, a});
    take_fault(a);
    const bool is_charged = *member_text(json_object_get(a->fault, "record"), "host");
    char *late = is_charged ? NULL : roll_call_result(a->answers, ranks);
    if (late)
        snprintf(a->setup_fault, sizeof a->setup_fault, "MPI did not start in time: %s", late);
    free(late);
    json_decref(a->answers);
    json_decref(a->fault);
    if (a->trouble) {
        report_abandon("an error: a worker could not go on");
        exit_now(EXIT_TROUBLE);
    }
    if (*a->setup_fault && !interruption())
        die("outside any case, with port %s, %s", o->port.name, a->setup_fault);
    return status;
}

static _Noreturn void die_of_launch(const run_options *o, int ranks, int status)
{
    die("a launch of %d ranks by \"%s\" ended with status %d", ranks ? ranks : 1,
        o->launcher ? o->launcher
        : ranks     ? MPIEXEC
                    : program_path(),
        status);
}

/* The port is opened in a worker: it may crash, and its device may be on another host. */
static json_t *probe_port(report *r)
{
    launch_state a = {.report = r};
    const int status = run_launch(&a, 0, "probe");
    if (interruption())
        exit_now(128 + interruption());
    if (!a.port)
        die_of_launch(r->results.options, 0, status);
    return a.port;
}

static int next_pending(const report *r, const case_list *list, int index, bool pending)
{
    while (index < list->count && report_has(r, list->cases[index].name) == pending)
        index++;
    return index;
}

static void write_share(char *share, const report *r, const case_list *list)
{
    snprintf(share, SHARE_SIZE, "%d", list->ranks);
    char separator = ':';
    for (int first = next_pending(r, list, 0, true), end;
         first < list->count && strlen(share) < SHARE_SIZE - 32;
         first = next_pending(r, list, end, true)) {
        end = next_pending(r, list, first, false);
        append(share, SHARE_SIZE, "%c%d-%d", separator, first, end - 1);
        separator = ',';
    }
}

/* A network that corrupts data makes case after case hang or crash, each at the cost of a launch.
 * So the first ends its list. Returns whether to try the next, whose hosts may yield a suspect. */
static bool give_up_list(report *r, const case_list *list)
{
    census c = take_census(&r->results);
    const bool has_suspect = census_blame(&c).count > 0;
    census_free(&c);
    if (has_suspect ? r->results.count < r->results.planned
                    : next_pending(r, list, 0, true) < list->count)
        r->results.stopped = "damaged messages, after which a case hung or crashed";
    return !has_suspect;
}

/* Returns false if the run should stop. */
static bool launch_list(report *r, const case_list *list)
{
    while (next_pending(r, list, 0, true) < list->count) {
        char share[SHARE_SIZE];
        write_share(share, r, list);
        launch_state a = {.report = r, .list = list, .last_failed = NO_CASE};
        const int status = run_launch(&a, list->ranks, share);
        if (a.stop || interruption())
            return false;
        if (a.explained && report_has(r, DAMAGE))
            return give_up_list(r, list);
        if (a.explained || (a.done && status == 0))
            continue;

        /* The whole job went at once, as when a port calls MPI_Abort. */
        const int index = next_pending(r, list, 0, true);
        const test_case *charged =
            a.done || index == list->count ? closing_case(list->ranks) : &list->cases[index];
        if (!a.started || report_has(r, charged->name))
            die_of_launch(r->results.options, list->ranks, status);
        outcome o = {.status = STATUS_CRASH, .rank = UNKNOWN_RANK};
        snprintf(o.message, sizeof o.message, "the launch ended with status %d", status);
        record lost = record_of(&o);
        if (charged == &list->cases[index])
            locate_casualty(&lost, r->results.options, a.hosts, list, index);
        if (!report_case(r, charged, lost))
            return false;
        if (report_has(r, DAMAGE))
            return give_up_list(r, list);
    }
    return true;
}

static bool skip_list(report *r, const case_list *list)
{
    const outcome o = unsupported(no_collectives_reason());
    for (const test_case *c = list->cases; c < list->cases + list->count; c++)
        if (!report_has(r, c->name) && !report_case(r, c, record_of(&o)))
            return false;
    return true;
}

int drive_run(const run_options *o)
{
    static report r; /* It lasts until the program ends. */
    catalogue cases = catalogue_open(&o->selection, 0);
    report_prepare(&r, o, &cases);
    r.results.will_rerun = !o->no_rerun;
    json_t *probed = probe_port(&r), *described = json_incref(json_object_get(probed, "port"));
    const bool collectives =
        mpi_version() && strcmp(member_text(described, "collectives"), "none") != 0;
    report_begin(&r, described, member_text(probed, "host"));
    json_decref(probed);

    const double began = seconds_now();
    bool going = true;
    for (int i = 0; going && i < cases.count; i++) {
        case_list list = select_cases(&cases, cases.rank_counts[i]);
        going = list.ranks && !collectives ? skip_list(&r, &list) : launch_list(&r, &list);
        case_list_free(&list);
    }
    catalogue_close(&cases);
    if (!going && interruption())
        r.results.stopped = intern(signal_words(interruption()));
    /* Over a network that corrupts data, a second run says nothing about the case. */
    r.results.will_rerun &= o->rerun_for > 0 || !report_has(&r, DAMAGE);
    if (r.results.will_rerun)
        rerun_failures(&r, seconds_now() - began);
    write_reproducers(&r.results);
    const int status = report_end(&r);
    return interruption() ? 128 + interruption() : status;
}
