#include "worker.h"

#include "message.h"
#include "reproduce.h"
#include "run_case.h"
#include "runner/cases/expectations.h"
#include "runner/ending/ending.h"
#include "runner/judge/diagnosis.h"
#include "runner/rank/isolation.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The time allowed for starting MPI and opening the port, or for closing them. */
static double setup_seconds(const run_options *o)
{
    return o->timeout + 60;
}

static bool has_threaded_cases(const run_options *o)
{
    return o->selection.edition >= EDITION_1_1;
}

/* So that a costly case is tried for them, whichever cases came before it. */
static void suspect_expected_faults(const run_options *o, const catalogue *cases)
{
    if (!o->expect || access(o->expect, R_OK))
        return;
    expectations_load(o->expect, cases->file);
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        if (is_expected_fault(fault))
            always_try(fault);
}

/* Reading a case file, and listing cases, are the suite's own work. */
static catalogue open_catalogue(const run_options *o, int world)
{
    own_time_begin();
    const catalogue cases = catalogue_open(&o->selection, world);
    suspect_expected_faults(o, &cases);
    own_time_end();
    return cases;
}

static case_list list_cases(const catalogue *cases, int ranks)
{
    own_time_begin();
    const case_list list = select_cases(cases, ranks);
    own_time_end();
    return list;
}

/* Rank 0 has reported its last case before any rank closes, and gives no verdict until all have. */
static void close_after_cases(const run_options *o)
{
    watch_case(0, AFTER_CASES, setup_seconds(o));
    world_barrier();
    release_families();
    port_close();
    world_barrier();
}

/* After a timeout MPI may never finalize, and a failed device may never close. The others wait
 * until rank 0 has had its say. */
static _Noreturn void abandon(int status)
{
    world_barrier();
    watch_finish(status);
    exit_now(status);
}

static whereabouts this_launch(const char *damaged)
{
    return interned((whereabouts){
        .damaged = damaged, .launch_hosts = world_hosts(), .launch_transport = world_transport()});
}

/* ---- Launched by the driver ---- */

/* On standard error, where it cannot split one of rank 0's lines. */
static void tell_casualty(const casualty *c, void *unused)
{
    (void)unused;
    if (!c) {
        send_message(STDERR_FILENO, json_pack("{sb}", "trouble", true));
        return;
    }
    const outcome result = casualty_outcome(c);
    json_t *message = outcome_message(c->index, &result, "fault", true);
    json_object_set_new(message, "words", json_text(casualty_words(c)));
    send_message(STDERR_FILENO, message);
}

static void tell_start(int channel)
{
    const whereabouts launch = this_launch(world_sound());
    if (world_rank() != 0)
        return;
    json_t *message = json_pack("{sb}", "started", true);
    put_whereabouts(message, &launch);
    send_message(channel, message);
}

static void run_ranges(const run_options *o, int channel, const case_list *list, const char *ranges)
{
    for (char *rest = (char *)ranges; *rest;) {
        const long first = strtol(rest + 1, &rest, 10);
        const long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : -1;
        if (first < 0 || last < first || last >= list->count)
            die("a worker found other cases than the runner: did a file change during the run?");
        for (int index = (int)first; index <= last; index++) {
            const outcome result = run_case(o, list, index);
            if (world_rank() == 0)
                send_message(channel, outcome_message(index, &result, "stranded", result.stranded));
            if (result.stranded)
                abandon(EXIT_FAILURES);
        }
    }
}

int work_share(run_options *o)
{
    answer_roll_call(NOT_STARTING);
    watch_late_start(answer_roll_call);
    watch_start(setup_seconds(o), tell_casualty, NULL);
    isolate_output(&o->reports);
    const int channel = fileno(output());

    char *ranges;
    const int ranks = (int)strtol(o->worker, &ranges, 10);
    if (ranks)
        world_join(true, has_threaded_cases(o));
    if (ranks && ranks != world_size())
        die("the launcher started a world of %d ranks, not %d: is it the launcher of %s?",
            world_size(), ranks, mpi_version());
    watch_case(0, NO_CASE, setup_seconds(o));
    port_open(o, world_local_rank());
    if (ranges == o->worker) {
        send_message(channel, json_pack("{so so}", "port", port_description(o->reports.json),
                                        "host", json_text(world_host(0))));
    } else {
        catalogue cases = open_catalogue(o, 0);
        case_list list = list_cases(&cases, ranks);
        tell_start(channel);
        run_ranges(o, channel, &list, ranges);
        case_list_free(&list);
        catalogue_close(&cases);
    }
    const bool speaks = world_rank() == 0;
    close_after_cases(o);
    world_leave();
    watch_finish(0);
    if (speaks)
        send_message(channel, json_pack("{sb}", "done", true));
    return 0;
}

/* ---- In a given world ---- */

/* Only rank 0 exits with the verdict: a launcher may end it as soon as another rank fails. */
static int end_report(report *r, int on_other_ranks)
{
    if (world_rank() != 0)
        return on_other_ranks;
    own_time_begin();
    write_reproducers(&r->results);
    const int status = report_end(r);
    own_time_end();
    return status;
}

/* Returns false if the run should stop. */
static bool run_list(const run_options *o, report *r, const catalogue *cases, int ranks)
{
    const bool leads = world_rank() == 0;
    case_list list = list_cases(cases, ranks);
    bool *done = allocate(list.count), going = true;
    for (int i = 0; leads && i < list.count; i++)
        done[i] = report_has(r, list.cases[i].name);
    world_broadcast(done, list.count, 0);

    for (int i = 0; going && i < list.count; i++) {
        if (done[i])
            continue;
        ending_in_case(&list.cases[i]);
        const outcome result = run_case(o, &list, i);
        ending_in_case(NULL);
        own_time_begin();
        if (leads)
            going = report_case(r, &list.cases[i], record_of(&result));
        own_time_end();
        if (result.stranded && r->results.count < r->results.planned)
            r->results.stopped =
                result.status == STATUS_FAIL && tensor_device_synchronize(port.device)
                    ? "a failure of the device, which only a new process can use again"
                    : "a collective that timed out, after which MPI cannot go on";
        if (result.stranded)
            abandon(end_report(r, EXIT_FAILURES));
        if (o->fail_fast)
            world_broadcast(&going, sizeof going, 0);
    }
    release_families();
    free(done);
    case_list_free(&list);
    return going;
}

static void note_launch(report *r, const char *damaged)
{
    if (world_rank() != 0)
        return;
    report_launch(r, this_launch(damaged));
    if (!r->results.options->in_process)
        share_launch(r);
}

static bool needs_mpi(const catalogue *cases)
{
    case_list list = select_cases(cases, 1);
    const bool any = list.count > 0;
    case_list_free(&list);
    return any;
}

int work_in_world(run_options *o)
{
    if (o->in_process)
        watch_exit(o->port.name);
    else
        supervise_report(o, setup_seconds(o));
    isolate_output(&o->reports);
    if (started_by_launcher())
        world_join(!o->in_process, has_threaded_cases(o));
    /* The edition may have come from a report that only rank 0 can read. */
    world_broadcast(&o->selection.edition, sizeof o->selection.edition, 0);
    catalogue cases = open_catalogue(o, world_size());
    if (!started_by_launcher() && needs_mpi(&cases))
        world_join(false, has_threaded_cases(o));
    watch_case(0, NO_CASE, setup_seconds(o));

    static report r; /* Only rank 0 uses it. */
    own_time_begin();
    if (world_rank() == 0)
        report_prepare(&r, o, &cases);
    own_time_end();
    if (o->in_process)
        guard_report();
    else
        share_report(&r);
    world_barrier();
    port_open(o, world_local_rank());
    own_time_begin();
    if (world_rank() == 0)
        report_begin(&r, port_description(o->reports.json), world_host(0));
    own_time_end();
    note_launch(&r, ""); /* Also beforehand, since a bad host may not survive the sounding. */
    note_launch(&r, world_sound());
    bool going = true;
    for (int i = 0; going && i < cases.count; i++) {
        watch_case(0, NO_CASE, setup_seconds(o));
        going = run_list(o, &r, &cases, cases.rank_counts[i]);
    }
    catalogue_close(&cases);
    ending_in_case(closing_case(0));
    close_after_cases(o);
    ending_in_case(NULL);
    watch_case(0, NO_CASE, setup_seconds(o));
    const int status = end_report(&r, 0);
    world_leave();
    watch_finish(status);
    return status;
}
