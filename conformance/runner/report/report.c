#include "report.h"

#include "formats.h"
#include "runner/cases/expectations.h"
#include "runner/cases/goldens.h"
#include "runner/rank/port_log.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static report *current; /* The one that is open. */
static pthread_mutex_t changing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* ---- Before the first case ---- */

static bool is_same_file(const struct stat *file, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

void check_report_path(const run_options *o, const char *path)
{
    if (!path)
        return;
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    const char *const inputs[] = {o->selection.cases, o->expect, o->port.name, o->port.profile};
    for (int i = 0; exists && i < COUNT(inputs); i++)
        if (is_same_file(&file, inputs[i]))
            die("cannot write %s: the run reads that file", path);
    for (int i = 0; exists && o->command == COMMAND_REPORT && i < o->selection.patterns.count; i++)
        if (is_same_file(&file, o->selection.patterns.words[i]))
            die("cannot write %s: the command reads that file", path);
    if (exists && S_ISFIFO(file.st_mode))
        return;
    const int descriptor = open(path, O_WRONLY | O_CREAT, 0666);
    if (descriptor < 0)
        die("cannot write %s: %s", path, strerror(errno));
    close(descriptor);
    if (!exists)
        unlink(path);
}

static bool is_whole_tier(const run_options *o)
{
    return !o->selection.patterns.count && !o->selection.rank_count && !o->selection.cases &&
           !o->selection.random && o->selection.shards == 1 && !o->selection.first &&
           !o->selection.last && mpi_version() && !started_by_launcher() && !o->in_process;
}

/* Neither need exist yet. */
static bool is_same_path(const char *a, const char *b)
{
    struct stat file;
    const bool exists = stat(a, &file) == 0;
    if (strcmp(a, b) == 0 || !is_file(a))
        return strcmp(a, b) == 0;
    if (!exists)
        close(open(a, O_WRONLY | O_CREAT, 0666));
    const bool same = stat(a, &file) == 0 && is_same_file(&file, b);
    if (!exists)
        unlink(a);
    return same;
}

void check_report_paths(const run_options *o)
{
    const char *const reports[] = {o->reports.json, o->reports.junit, o->reports.html};
    for (int i = 0; i < COUNT(reports); i++) {
        check_report_path(o, reports[i]);
        const char *next = reports[(i + 1) % COUNT(reports)];
        if (reports[i] && next && is_same_path(reports[i], next))
            die("cannot write two reports to %s", next);
    }
}

/* If the run is killed, these must not be left with an earlier run's pass. */
static void write_as_unfinished(const results *r)
{
    const report_paths *paths = &r->options->reports;
    const summary s = summarize(r, false);
    if (is_file(paths->junit))
        write_junit(r, &s, paths->junit);
    if (is_file(paths->html))
        write_html(r, &s, paths->html);
}

void discard_old_reports(const run_options *o)
{
    if (!port_is_present(o->port.name) || journal_is_resumed(o))
        return;
    check_report_paths(o);
    const char *const reports[] = {o->reports.json, o->reports.junit, o->reports.html};
    for (int i = 0; i < COUNT(reports); i++)
        if (is_file(reports[i]))
            journal_cut(&(journal){.path = reports[i]}, 0);
}

static const char *date_now(void)
{
    char text[32];
    const time_t now = time(NULL);
    strftime(text, sizeof text, DATE_FORMAT, gmtime_r(&now, &(struct tm){0}));
    return intern(text);
}

void report_prepare(report *r, const run_options *o, const catalogue *cases)
{
    *r = (report){.results = {.options = o,
                              .suite_version = PACKAGE_VERSION,
                              .mpi = mpi_version(),
                              .goldens = goldens_verify(o->selection.edition),
                              .date = date_now(),
                              .began = seconds_now(),
                              .lacks_mpi = o->selection.rank_count && !mpi_version(),
                              .whole_tier = is_whole_tier(o)},
                  .journal = {.path = o->reports.json}};
    if (o->expect)
        expectations_load(o->expect, cases->file);
    for (int i = 0; i < cases->count; i++) {
        case_list list = select_cases(cases, cases->rank_counts[i]);
        r->results.planned += list.count;
        add_omissions(&r->results.left_out, list.left_out);
        case_list_free(&list);
    }
    r->results.whole_tier &= !omitted(r->results.left_out);
    if (r->results.planned == 0)
        die_of_no_case(r->results.left_out);
    check_report_paths(o);
    r->header = journal_header(&r->results, cases->rank_counts, cases->count);

    if (!port_is_present(o->port.name) || journal_is_resumed(o))
        return;
    if (is_file(o->reports.json))
        journal_cut(&r->journal, 0);
    write_as_unfinished(&r->results);
}

static void make_current(report *r)
{
    current = r;
    last_words = report_abandon;
}

void report_begin(report *r, json_t *port_description, const char *host)
{
    pthread_mutex_lock(&changing);
    r->results.host = intern(host);
    r->results.port = port_description;
    journal_open(&r->journal, r->header, &r->results);
    r->header = NULL;
    text_header(&r->results, r->results.count);
    write_as_unfinished(&r->results);
    make_current(r);
    pthread_mutex_unlock(&changing);
}

void report_recover(report *r, const run_options *o, const char *copy_path)
{
    *r = (report){.results.options = o, .journal.path = o->reports.json};
    journal_recover(&r->journal, copy_path, &r->results);
    make_current(r);
}

/* ---- Cases ---- */

const test_case *closing_case(int ranks)
{
    static char name[32];
    static test_case c = {.name = name, .kind = CLOSING};
    snprintf(name, sizeof name, ranks ? CLOSING ".r%d" : CLOSING, ranks);
    c.ranks = ranks;
    return &c;
}

void report_launch(report *r, whereabouts launch)
{
    r->results.launch = launch;
}

bool report_has(const report *r, const char *name)
{
    return results_find(&r->results, name);
}

void report_output(const char *line)
{
    text_clear_progress();
    fflush(output());
    print_text(stderr, line);
    fputc('\n', stderr);
}

/* Applies --require and --expect. */
static void apply_demands(const run_options *o, record *r)
{
    if (r->status == STATUS_UNSUPPORTED && matches_any(&o->required, r->name)) {
        r->status = STATUS_FAIL;
        set_symptom(r, SYMPTOM_REQUIRED, r->message);
    }
    bool sometimes = false;
    const char *reason = expected_failure(r->name, r->matches, r->fits, &sometimes);
    const tally as = tally_of(r);
    if (!reason || as == TALLY_SKIPPED || (as == TALLY_PASSED && sometimes))
        return;
    r->reason = intern(reason);
    r->status = as == TALLY_FAILED ? STATUS_EXPECTED_FAIL : STATUS_UNEXPECTED_PASS;
    if (as == TALLY_PASSED)
        set_symptom(r, SYMPTOM_UNEXPECTED_PASS, "");
}

static record completed(const run_options *o, const test_case *c, record r)
{
    name_record(&r, c->name, c->kind ? c->kind : c->name, c->ranks);
    apply_demands(o, &r);
    if (tally_of(&r) == TALLY_FAILED && !is_closing(&r)) {
        const run_options placed = placed_as(o, &r);
        char *command = repeat_command(&placed, c);
        r.repeat = intern(command);
        free(command);
    }
    return r;
}

static void add_launch(report *r, whereabouts *w)
{
    if (!r->results.launch.launch_hosts)
        return;
    w->launch_hosts = r->results.launch.launch_hosts;
    w->launch_transport = r->results.launch.launch_transport;
    w->offered = r->results.launch.offered;
    char *both = format_text("%s%s%s", r->results.launch.damaged,
                             *r->results.launch.damaged && *w->damaged ? "," : "", w->damaged);
    w->damaged = intern(both);
    free(both);
    r->results.launch = (whereabouts){0};
}

/* Returns false if the run should stop. */
static bool add_record(report *r, const test_case *c, record of_outcome)
{
    results *all = &r->results;
    const record whole = completed(all->options, c, of_outcome);
    all->planned += is_closing(&whole) && !report_has(r, whole.name);
    results_put_gravest(all, &whole);
    journal_write(&r->journal, record_to_json(&whole));
    text_progress(all, &whole);
    return !all->options->fail_fast || tally_of(&whole) != TALLY_FAILED;
}

/* The damage was repaired and no case is to blame, but such a cluster must not pass. */
static bool add_damage(report *r)
{
    const outcome o = {.status = STATUS_FAIL,
                       .rank = NO_RANK,
                       .message = "messages of the suite's own arrived damaged, so a host, a link "
                                  "or MPI corrupts data"};
    return add_record(r, &(test_case){.name = DAMAGE}, record_of(&o));
}

bool report_case(report *r, const test_case *c, record of_outcome)
{
    results *all = &r->results;
    pthread_mutex_lock(&changing);
    add_launch(r, &of_outcome.where);
    bool goes_on = add_record(r, c, of_outcome);
    if (*of_outcome.where.damaged && !report_has(r, DAMAGE))
        goes_on &= add_damage(r);
    if (!goes_on && all->count < all->planned)
        all->stopped = "--fail-fast";
    pthread_mutex_unlock(&changing);
    return goes_on;
}

void report_alone(const run_options *o, const test_case *c, record of_outcome)
{
    const record whole = completed(o, c, of_outcome);
    journal j = {.path = o->reports.json};
    if (!journal_has_ended(&j))
        journal_write(&j, record_to_json(&whole));
    text_failure(&whole);
}

/* ---- The end ---- */

/* The files come first, since no one may be reading the text any more. */
enum { STEP_JOURNAL, STEP_JUNIT, STEP_HTML, STEP_TEXT, STEP_COUNT };

int report_end(report *r)
{
    pthread_mutex_lock(&changing);
    const results *all = &r->results;
    const report_paths *paths = &all->options->reports;
    const summary *s = &r->summary;
    make_current(r);
    if (r->steps_done == 0)
        r->summary = summarize(all, !all->stopped && !all->missing && all->count >= all->planned);
    while (r->steps_done < STEP_COUNT) {
        const int step = r->steps_done++;
        if (step == STEP_JOURNAL)
            journal_close(&r->journal, all, s);
        if (step == STEP_JUNIT && paths->junit)
            write_junit(all, s, paths->junit);
        if (step == STEP_HTML && paths->html)
            write_html(all, s, paths->html);
        if (step == STEP_TEXT)
            text_summary(all, s);
    }
    if (r->journal.copy) /* An empty copy says that no report is owed. */
        r->journal.copy = freopen(NULL, "w", r->journal.copy);
    current = NULL;
    pthread_mutex_unlock(&changing);
    if (s->verdict == VERDICT_PASS || s->verdict == VERDICT_DEVIATIONS)
        return 0;
    return s->verdict == VERDICT_FAIL ? EXIT_FAILURES : EXIT_TROUBLE;
}

report *report_seize(void)
{
    pthread_mutex_lock(&changing);
    return current;
}

void report_abandon(const char *reason)
{
    report *r = report_seize();
    if (!r)
        return;
    if (r->steps_done == 0)
        r->results.stopped = intern(reason);
    report_end(r);
    log_end(r->results.options);
}
