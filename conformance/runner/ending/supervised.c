/* Rank 0's supervisor, the leader, ends the report from the journal. A launcher ends the job as
 * soon as one process exits, so the other supervisors tell it why they are ending, and wait for it.
 * One that cannot reach it can only print its case, and add it to the --json file. */
#include "ending.h"

#include "remote.h"
#include "runner/cases/expectations.h"
#include "runner/cases/teams.h"
#include "runner/rank/world.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECONDS_FOR_THE_LEADER 30
#define MICROSECONDS_BETWEEN_LOOKS 10000

/* Why a rank ends: by a signal, as a casualty, or else by an error that it has printed. */
typedef struct note {
    int signal;
    bool is_casualty;
    casualty casualty;
} note;

/* Where a supervisor takes notes: a file in memory, whose name tells it from any other host's. */
typedef struct address {
    pid_t pid;
    char path[48], name[160];
    remote_address remote;
} address;

static const run_options *options;
static address own;
static int inbox, copy, launch; /* The second is the journal's. The third has a JSON object. */
/* What a rank leaves for its supervisor. */
static struct {
    bool leads, is_near;
    address leader;
} * known;

outcome casualty_outcome(const casualty *c)
{
    outcome o = {.status = c->status, .rank = UNKNOWN_RANK};
    if (!c->was_waiting) {
        o.rank = c->rank;
        o.where.host = c->host;
    }
    snprintf(o.message, sizeof o.message, "%s%s", c->message,
             c->index == AFTER_CASES ? " as the port or MPI was closed"
             : c->index == NO_CASE   ? " as the port or MPI was opened"
                                     : "");
    return o;
}

void locate_casualty(record *r, const run_options *o, const char *hosts, const case_list *list,
                     int index)
{
    layout world = layout_of(hosts);
    const int size = team_size_of(&list->cases[index], world.size);
    if (world.size && size <= world.size) {
        int *team = choose_team(&world, list, index, o->placement);
        outcome located = {.status = r->status, .rank = r->rank};
        locate_outcome(&located, &world, team, size);
        const record found = record_of(&located);
        r->where.hosts = found.where.hosts;
        r->team_rank = found.team_rank;
        free(team);
    }
    layout_free(&world);
}

static bool is_there(const address *a)
{
    char target[2 * sizeof a->name] = "";
    return readlink(a->path, target, sizeof target - 1) > 0 && strstr(target, a->name);
}

/* Gives the case too. `hosts` are those of the launch, or "". */
static record record_of_casualty(const casualty *c, const char *hosts, const test_case **charged)
{
    const catalogue cases = catalogue_open(&options->selection, c->world_size);
    if (options->expect)
        expectations_load(options->expect, cases.file);
    const outcome result = casualty_outcome(c);
    record r = record_of(&result);
    *charged = closing_case(0);
    if (c->index != AFTER_CASES) {
        const case_list list = select_cases(&cases, c->ranks);
        *charged = &list.cases[c->index];
        locate_casualty(&r, options, hosts, &list, c->index);
    }
    return r;
}

static void die_if_outside_cases(const note *n)
{
    if (n->is_casualty && n->casualty.index == NO_CASE)
        die("%s, outside any case", casualty_words(&n->casualty));
}

/* Returns whether any has come. */
static bool take_remote_notes(void)
{
    bool any = false;
    for (note n; known->leads && remote_receive(&known->leader.remote, &n, sizeof n);)
        any |= write(inbox, &n, sizeof n) > 0;
    return any;
}

static void on_tick(void)
{
    if (take_remote_notes())
        raise(SIGTERM);
}

/* One rank's end may take others with it, so the first note that is not a signal has the cause. */
static note first_cause(note last)
{
    note n;
    for (off_t at = 0; pread(inbox, &n, sizeof n, at) == sizeof n; at += sizeof n)
        if (!n.signal)
            return n;
        else if (last.signal)
            last = n;
    return last;
}

/* Returns the hosts of the launch. */
static const char *recover(report *r)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    report_recover(r, options, path);
    snprintf(path, sizeof path, "/proc/self/fd/%d", launch);
    const json_t *told = json_load_file(path, 0, NULL);
    r->results.began = json_number_value(json_object_get(told, "began"));
    const whereabouts where = whereabouts_in(told);
    const int first = (int)member_integer(told, "records");
    for (int i = first + 1; i < r->results.count; i++)
        results_set_launch(&r->results, i, whereabouts_in(NULL));
    results_set_launch(&r->results, first, where);
    return where.launch_hosts;
}

static _Noreturn void lead(note n)
{
    static report r;
    struct stat info;
    const bool is_owed = fstat(copy, &info) == 0 && info.st_size > 0;
    take_remote_notes();
    const char *hosts = is_owed ? recover(&r) : "";
    n = first_cause(n);
    die_if_outside_cases(&n);
    if (!n.is_casualty) {
        report_abandon(n.signal ? signal_words(n.signal) : "an error: a rank could not go on");
        exit_now(n.signal ? 128 + n.signal : EXIT_TROUBLE);
    }
    const test_case *c;
    const record lost = record_of_casualty(&n.casualty, hosts, &c);
    if (is_owed)
        report_case(&r, c, lost);
    else
        report_alone(options, c, lost);
    char reason[1024] = "the loss of a rank";
    if (lost.rank >= 0)
        snprintf(reason, sizeof reason, "the loss of rank %d", lost.rank);
    if (lost.rank >= 0 && *lost.where.hosts)
        append(reason, sizeof reason, " on %s", lost.where.host);
    append(reason, sizeof reason, " (%s); %s", lost.message,
           options->reports.json ? "the same command with --resume goes on after this case"
                                 : "with --json FILE, --resume could go on after this case");
    report_abandon(reason);
    exit_now(EXIT_FAILURES);
}

static void tell_leader(const note *n)
{
    const address *leader = &known->leader;
    const int descriptor = is_there(leader) ? open(leader->path, O_WRONLY | O_APPEND) : -1;
    if (descriptor < 0 || write(descriptor, n, sizeof *n) < 0 || kill(leader->pid, SIGTERM))
        return;
    for (const double end = seconds_now() + SECONDS_FOR_THE_LEADER;
         is_there(leader) && seconds_now() < end;)
        usleep(MICROSECONDS_BETWEEN_LOOKS);
}

static void end_with(const note *n)
{
    if (known->leads)
        lead(*n);
    if (known->is_near)
        tell_leader(n);
    const bool is_told =
        known->is_near || remote_send(&known->leader.remote, n, sizeof *n, SECONDS_FOR_THE_LEADER);
    die_if_outside_cases(n);
    if (n->is_casualty && !is_told) {
        const test_case *c;
        const record lost = record_of_casualty(&n->casualty, "", &c);
        report_alone(options, c, lost);
    }
}

static void on_casualty(const casualty *c, void *unused)
{
    (void)unused;
    end_with(c ? &(note){.is_casualty = true, .casualty = *c} : &(note){0});
}

static void on_signal(int number)
{
    end_with(&(note){.signal = number});
}

void supervise_report(const run_options *o, double seconds)
{
    char host[65] = "";
    gethostname(host, sizeof host - 1);
    options = o;
    own.pid = getpid();
    snprintf(own.name, sizeof own.name, "tensor-conform %s %d %f", host, own.pid, seconds_now());
    inbox = memfd_create(own.name, MFD_CLOEXEC);
    copy = memfd_create("journal", MFD_CLOEXEC);
    launch = memfd_create("launch", MFD_CLOEXEC);
    known = mmap(NULL, sizeof *known, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (inbox < 0 || copy < 0 || launch < 0 || fcntl(inbox, F_SETFL, O_APPEND) ||
        known == MAP_FAILED)
        die("cannot share memory with a supervisor: %s", strerror(errno));
    snprintf(own.path, sizeof own.path, "/proc/%d/fd/%d", own.pid, inbox);
    remote_prepare();
    watch_signals(on_signal);
    watch_ticks(on_tick);
    watch_start(seconds, on_casualty, NULL);
}

void share_report(report *r)
{
    known->leader = own;
    world_broadcast(&known->leader, sizeof own, 0);
    known->is_near = is_there(&known->leader);
    const bool has_far_ranks = world_max(!known->is_near) > 0 && world_layout()->host_count > 1;
    remote_listen(world_rank() == 0 && has_far_ranks ? &known->leader.remote : NULL);
    world_broadcast(&known->leader.remote, sizeof own.remote, 0);
    known->leads = world_rank() == 0;
    if (known->leads)
        r->journal.copy = fdopen(copy, "a");
}

void share_launch(const report *r)
{
    json_t *told = json_pack("{si sf}", "records", r->results.count, "began",
                             r->results.began - r->results.seconds);
    put_whereabouts(told, &r->results.launch);
    if (ftruncate(launch, 0) == 0 && lseek(launch, 0, SEEK_SET) == 0)
        json_dumpfd(told, launch, JSON_COMPACT);
    json_decref(told);
}
