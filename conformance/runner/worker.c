#include "worker.h"

#include "catalogue.h"
#include "isolation.h"
#include "memory_limit.h"
#include "port_under_test.h"
#include "report.h"
#include "watch.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run_problem(const problem *p, outcome *o)
{
    o->rules = problem_rules(p);
    if (p->op == OP_POOL)
        run_pool_problem(p, o);
    else if (!is_collective(p->op))
        run_tensor_problem(p, o);
#ifdef HAVE_MPI
    else
        run_collective_problem(p, o);
#endif
    /* A refusal is the library's, even if it fetched something from the port to decide. */
    o->reached_port &= !p->expect_error;
}

static void release_communicators(void)
{
#ifdef HAVE_MPI
    forget_communicators();
#endif
}

static const char *obstacle(const test_case *c)
{
    if (c->ranks && (!mpi_version() || !port_has_collectives()))
        return no_collectives_reason();
    if (c->ranks > world_size())
        return "the case needs more ranks than this world has";
    if (c->huge && world_max(c->huge > memory_limit("")) > 0)
        return "the case needs more memory than this machine has, or lets this job use";
    return NULL;
}

/* A case that needs no MPI still runs on every rank, each with its own device. */
static outcome run_once(const test_case *c)
{
    outcome o = {0};
    const char *reason = obstacle(c);
    const bool takes_part =
        !reason && (c->ranks ? world_form_team(c->ranks) : !c->huge || world_rank() == 0);
    own_time_begin();
    const problem p = takes_part && !c->run ? c->build(c, world_rank()) : (problem){0};
    own_time_end();
    /* The library's timeout must not run while another rank is still building or reporting. */
    if (c->ranks)
        world_barrier();
    if (reason)
        o = unsupported(reason);
    else if (takes_part && c->run)
        c->run(c, &o);
    else if (takes_part)
        run_problem(&p, &o);
    scratch_reset();
    world_merge(&o);
    return o;
}

static outcome run_case(const case_list *list, int index)
{
    const test_case *c = &list->cases[index];
    outcome o = {0};
    for (int i = 0; i < options.repeat && o.status == STATUS_PASS; i++) {
        watch_case(list->ranks, index, case_seconds(c));
        const rule deviation = o.deviation;
        o = run_once(c);
        o.deviation = o.deviation ? o.deviation : deviation;
    }
    /* A failure may have left a communicator in any state. */
    if (o.status == STATUS_FAIL && !o.stranded)
        release_communicators();
    return o;
}

static case_list list_group(int ranks)
{
    own_time_begin();
    const case_list list = select_cases(ranks);
    own_time_end();
    return list;
}

/* Rank 0 has reported its last case before any rank closes, and gives no verdict until all have. */
static void close_after_cases(void)
{
    watch_case(0, AFTER_CASES, SETUP_SECONDS);
    world_barrier();
    release_communicators();
    port_close();
    world_barrier();
}

/* After a timeout MPI may never finalize. The others wait until rank 0 has had its say. */
static _Noreturn void abandon(int status)
{
    world_barrier();
    watch_finish(status);
    exit_now(status);
}

static json_t *fault_record(const fault *f)
{
    outcome o = {.status = f->status, .rank = f->rank};
    snprintf(o.message, sizeof o.message, "%s%s", f->message,
             f->index == AFTER_CASES ? " as the port or MPI was closed"
             : f->index == NO_CASE   ? " as the port or MPI was opened"
                                     : "");
    return outcome_record(&o);
}

/* ---- Launched by the runner ---- */

static void tell(int descriptor, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    char *line =
        format_text("%s" WORKER_MARK "%s\n", descriptor == STDERR_FILENO ? "\n" : "", text);
    own_time_begin(); /* The runner may be suspended, or waiting for its own reader. */
    if (write(descriptor, line, strlen(line)) < 0)
        exit_now(EXIT_TROUBLE);
    own_time_end();
    free(line);
    free(text);
    json_decref(message);
}

/* On standard error, where it cannot split one of rank 0's lines. */
static void tell_fault(const fault *f)
{
    tell(STDERR_FILENO,
         f ? json_pack("{si so sb}", "index", f->index, "record", fault_record(f), "fault", true)
           : json_pack("{sb}", "trouble", true));
}

static void run_ranges(int channel, const case_list *list, const char *ranges)
{
    for (char *rest = (char *)ranges; *rest;) {
        const long first = strtol(rest + 1, &rest, 10);
        const long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : -1;
        if (first < 0 || last < first || last >= list->count)
            die("a worker found other cases than the runner: did a file change during the run?");
        for (int index = (int)first; index <= last; index++) {
            const outcome o = run_case(list, index);
            if (world_rank() == 0)
                tell(channel, json_pack("{si so sb}", "index", index, "record", outcome_record(&o),
                                        "stranded", o.stranded));
            if (o.stranded)
                abandon(EXIT_FAILURES);
        }
    }
}

int work_share(void)
{
    watch_start(tell_fault);
    isolate_output();
    const int channel = fileno(output());

    char *ranges;
    const int ranks = (int)strtol(options.worker, &ranges, 10);
    if (ranks)
        world_join(true);
    if (ranks && ranks != world_size())
        die("the launcher started a world of %d ranks, not %d: is it the launcher of %s?",
            world_size(), ranks, mpi_version());
    watch_case(0, NO_CASE, SETUP_SECONDS);
    port_open(world_local_rank());
    if (ranges == options.worker) {
        tell(channel, json_pack("{so}", "port", port_description()));
    } else {
        case_list list = list_group(ranks);
        if (world_rank() == 0)
            tell(channel, json_pack("{sb}", "started", true));
        run_ranges(channel, &list, ranges);
        case_list_free(&list);
    }
    const bool speaks = world_rank() == 0;
    close_after_cases();
    world_leave();
    watch_finish(0);
    if (speaks)
        tell(channel, json_pack("{sb}", "done", true));
    return 0;
}

/* ---- In a given world ---- */

static void report_fault(const fault *f)
{
    if (!f)
        return;
    if (f->index == NO_CASE)
        die("rank %d %s, outside any case", f->rank, f->message);
    if (f->index == AFTER_CASES) {
        report_alone(closing_case(0), fault_record(f));
        return;
    }
    const case_list list = select_cases(f->group);
    report_alone(&list.cases[f->index], fault_record(f));
}

/* Only rank 0 exits with the verdict: a launcher may end it as soon as another rank fails. */
static int end_report(bool finished, int on_other_ranks)
{
    own_time_begin();
    const int status = world_rank() == 0 ? report_end(finished) : on_other_ranks;
    own_time_end();
    return status;
}

/* Returns false if the run should stop. */
static bool run_group(int ranks)
{
    const bool leads = world_rank() == 0;
    case_list list = list_group(ranks);
    bool *done = allocate(list.count), going = true;
    for (int i = 0; leads && i < list.count; i++)
        done[i] = report_has(list.cases[i].name);
    world_broadcast(done, list.count, 0);

    for (int i = 0; going && i < list.count; i++) {
        if (done[i])
            continue;
        const outcome o = run_case(&list, i);
        own_time_begin();
        if (leads)
            going = report_case(&list.cases[i], outcome_record(&o));
        own_time_end();
        if (o.stranded)
            abandon(end_report(false, EXIT_FAILURES));
        if (options.fail_fast)
            world_broadcast(&going, sizeof going, 0);
    }
    release_communicators();
    free(done);
    case_list_free(&list);
    return going;
}

static bool needs_mpi(void)
{
    case_list list = select_cases(1);
    const bool any = list.count > 0;
    case_list_free(&list);
    return any;
}

int work_in_world(void)
{
    if (options.in_process)
        watch_exit();
    else
        watch_start(report_fault);
    isolate_output();
    if (started_by_launcher() || needs_mpi())
        world_join(!options.in_process);
    watch_case(0, NO_CASE, SETUP_SECONDS);

    own_time_begin();
    int count, *groups = select_groups(world_size(), &count);
    if (world_rank() == 0) {
        report_prepare(groups, count);
        report_withdraw_earlier();
    }
    own_time_end();
    world_barrier();
    port_open(world_local_rank());
    own_time_begin();
    if (world_rank() == 0)
        report_begin(port_description());
    own_time_end();
    bool going = true;
    for (int i = 0; going && i < count; i++) {
        watch_case(0, NO_CASE, SETUP_SECONDS);
        going = run_group(groups[i]);
    }
    free(groups);
    close_after_cases();
    watch_case(0, NO_CASE, SETUP_SECONDS);
    const int verdict = end_report(going, 0);
    world_leave();
    watch_finish(verdict);
    return verdict;
}
