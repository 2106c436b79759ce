#include "conduct.h"

#include "process.h"
#include "report.h"
#include "watch.h"
#include "worker.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

/* Keeps a share within the length of one argument. What is left over goes in the next launch. */
#define SHARE_SIZE 16384

/* What one launch has told. */
typedef struct account {
    const case_list *list;
    json_t *port;
    bool started, done, trouble;
    bool explained;         /* It is ending early, and the case at fault has been charged. */
    bool stop;              /* The report wants no more cases. */
    json_int_t last_failed; /* The index of a case, or NO_CASE. */
    char setup_fault[256];
} account;

/* Returns false if the group has such a record already: launching it again could go on for ever. */
static bool charge_to_closing(account *a, json_t *record)
{
    const test_case *closing = closing_case(a->list->ranks);
    if (report_has(closing->name))
        return false;
    a->stop |= !report_case(closing, json_incref(record));
    return true;
}

static void take_result(account *a, const json_t *message)
{
    const json_int_t index = member_integer(message, "index");
    json_t *record = json_object_get(message, "record");
    const bool is_fault = json_object_get(message, "fault");
    /* One rank's end may take others with it. The first is the cause. */
    if (is_fault && a->explained)
        return;
    a->explained |= is_fault || member_flag(message, "stranded");
    if (is_fault && (a->stop || interruption()))
        return;
    if (index == AFTER_CASES && a->list && charge_to_closing(a, record))
        return;
    if (index < 0 || !a->list || index >= a->list->count) {
        snprintf(a->setup_fault, sizeof a->setup_fault, "rank %d %s",
                 (int)member_integer(record, "rank"), member_text(record, "message"));
    } else if (!a->stop && !report_has(a->list->cases[index].name)) {
        a->last_failed = record_status(record) > STATUS_UNSUPPORTED ? index : a->last_failed;
        a->stop = !report_case(&a->list->cases[index], json_incref(record));
    } else if (is_fault && index != a->last_failed) {
        charge_to_closing(a, record); /* A rank ended after rank 0 had reported its case. */
    }
}

static launch_news on_line(char *line, void *context)
{
    account *a = context;
    const char *mark = strstr(line, WORKER_MARK);
    json_t *message =
        mark ? json_loads(mark + strlen(WORKER_MARK), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!message) {
        /* Once the cause is known, the rest is the launcher's account of it. */
        if (*line && !a->explained && !a->trouble && !a->stop && !interruption())
            report_output(line);
        return LAUNCH_GOES_ON;
    }
    if (json_object_get(message, "record"))
        take_result(a, message);
    if (json_object_get(message, "port") && !a->port)
        a->port = json_incref(json_object_get(message, "port"));
    a->started |= json_object_get(message, "started") != NULL;
    a->done |= json_object_get(message, "done") != NULL;
    a->trouble |= json_object_get(message, "trouble") != NULL;
    json_decref(message);
    return a->stop                      ? LAUNCH_MUST_END
           : a->explained || a->trouble ? LAUNCH_IS_ENDING
                                        : LAUNCH_GOES_ON;
}

static int run_launch(account *a, int ranks, const char *share)
{
    /* Longer than any supervisor waits, since this is only for a launcher that hangs. */
    const double patience = (30 * options.timeout + 10) * options.repeat + 120;
    const int status = launch(&(launch_request){ranks, share, patience, on_line, a});
    if (a->trouble)
        exit_now(EXIT_TROUBLE);
    if (*a->setup_fault && !interruption())
        die("outside any case, with port %s, %s", options.port, a->setup_fault);
    return status;
}

static _Noreturn void die_of_launch(int ranks, int status)
{
    die("a launch of %d ranks by \"%s\" ended with status %d", ranks ? ranks : 1,
        options.launcher ? options.launcher
        : ranks          ? MPIEXEC
                         : program_path(),
        status);
}

/* The port is opened in a worker: it may crash, and its device may be on another host. */
static json_t *probe_port(void)
{
    account a = {0};
    const int status = run_launch(&a, 0, "probe");
    if (interruption())
        exit_now(128 + interruption());
    if (!a.port)
        die_of_launch(0, status);
    return a.port;
}

static int next_pending(const case_list *list, int index, bool pending)
{
    while (index < list->count && report_has(list->cases[index].name) == pending)
        index++;
    return index;
}

static void write_share(char *share, const case_list *list)
{
    snprintf(share, SHARE_SIZE, "%d", list->ranks);
    char separator = ':';
    for (int first = next_pending(list, 0, true), end;
         first < list->count && strlen(share) < SHARE_SIZE - 32;
         first = next_pending(list, end, true)) {
        end = next_pending(list, first, false);
        append(share, SHARE_SIZE, "%c%d-%d", separator, first, end - 1);
        separator = ',';
    }
}

/* Returns false if the run should stop. */
static bool launch_group(const case_list *list)
{
    while (next_pending(list, 0, true) < list->count) {
        char share[SHARE_SIZE];
        write_share(share, list);
        account a = {.list = list, .last_failed = NO_CASE};
        const int status = run_launch(&a, list->ranks, share);
        if (a.stop || interruption())
            return false;
        if (a.explained || (a.done && status == 0))
            continue;

        /* The whole job went at once, as when a port calls MPI_Abort. */
        const int index = next_pending(list, 0, true);
        const test_case *charged =
            a.done || index == list->count ? closing_case(list->ranks) : &list->cases[index];
        if (!a.started || report_has(charged->name))
            die_of_launch(list->ranks, status);
        outcome o = {.status = STATUS_CRASH, .rank = -1};
        snprintf(o.message, sizeof o.message, "the launch ended with status %d", status);
        if (!report_case(charged, outcome_record(&o)))
            return false;
    }
    return true;
}

static bool skip_group(const case_list *list)
{
    const outcome o = unsupported(no_collectives_reason());
    for (const test_case *c = list->cases; c < list->cases + list->count; c++)
        if (!report_has(c->name) && !report_case(c, outcome_record(&o)))
            return false;
    return true;
}

int conduct_run(void)
{
    int count, *groups = select_groups(0, &count);
    report_prepare(groups, count);
    report_withdraw_earlier();
    json_t *described = probe_port();
    const bool collectives =
        mpi_version() && strcmp(member_text(described, "collectives"), "none") != 0;
    report_begin(described);

    bool going = true;
    for (int i = 0; going && i < count; i++) {
        case_list list = select_cases(groups[i]);
        going = groups[i] && !collectives ? skip_group(&list) : launch_group(&list);
        case_list_free(&list);
    }
    free(groups);
    const int verdict = report_end(going);
    return interruption() ? 128 + interruption() : verdict;
}
