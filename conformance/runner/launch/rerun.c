#include "rerun.h"

#include "process.h"
#include "runner/report/findings.h"
#include "trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In seconds, beyond one --timeout: for one case, and for a trial that repeats it. */
#define SECONDS_FOR_A_CASE 120
#define SECONDS_FOR_REPEATS 5
/* Without --rerun-for, no case is begun after the first of these. Cases other than examples get as
 * long as the run took, but at least the second. */
#define MOST_SECONDS 120
#define LEAST_SECONDS 2
/* A prime, so that steps of this length spread over a finding's cases and meet each once. */
#define STRIDE INT64_C(2147483647)
#define FEW_REPEATS 100
#define MANY_REPEATS 100000
/* Each trial of a case's history goes so many times further back. */
#define HISTORY_GROWTH 8

typedef struct search {
    results *results;
    record failure;
    double deadline;
    record last;  /* The case in the last trial. It has no name if that ended before. */
    bool any_way; /* The case passes alone, so whatever fails it is the failure. */
} search;

static bool fail_alike(const record *a, const record *b)
{
    return a->status == b->status && a->symptom == b->symptom && a->call == b->call &&
           memcmp(a->coordinate, b->coordinate, sizeof a->coordinate) == 0;
}

static bool is_the_failure(const record *r, void *context)
{
    search *s = context;
    if (r->name != s->failure.name)
        return false;
    s->last = *r;
    return is_own_failure(r) && (s->any_way || fail_alike(r, &s->failure));
}

/* Takes the command. If it fails each time, it becomes the case's own. */
static bool fails_under(search *s, char *command, int times, double deadline)
{
    bool fails = true;
    for (int i = 0; fails && i < times; i++) {
        s->last = (record){0};
        fails = !interruption() && seconds_now() < deadline &&
                run_trial(command, deadline, is_the_failure, s);
    }
    if (fails)
        s->failure.repeat = intern(command);
    free(command);
    return fails;
}

/* A stored report's own command is not trusted. */
static char *command_for(const search *s, int repeat)
{
    run_options o = placed_as(s->results->options, &s->failure);
    o.repeat = (int)larger(o.repeat, repeat);
    return repeat_command(
        &o, &(test_case){s->failure.name, .ranks = s->failure.ranks, .tier = o.selection.tier});
}

static void conclude(search *s, char *words)
{
    s->failure.alone = intern(words);
    free(words);
}

/* A run stops repeating at a failure, so the command that is given can have repeats to spare. */
static void give_repeats(search *s, int repeat)
{
    char *command = command_for(s, repeat);
    s->failure.repeat = intern(command);
    free(command);
}

static bool fails_when_repeated(search *s, int repeat)
{
    const double limit = seconds_now() + SECONDS_FOR_REPEATS +
                         (s->failure.status == STATUS_TIMEOUT ? s->results->options->timeout : 0);
    if (!fails_under(s, command_for(s, repeat), 1, limit < s->deadline ? limit : s->deadline))
        return false;
    give_repeats(s, 10 * repeat);
    conclude(s,
             format_text(PASSES_ALONE ", but fails when it is repeated, so it is intermittent or "
                                      "depends on earlier calls"));
    return true;
}

/* How many cases came before this one in its launch's list. */
static int history_of(const results *all, const record *own)
{
    const record *first = own;
    while (first > all->records && first[-1].ranks == own->ranks && !is_closing(first - 1))
        first--;
    return (int)(own - first);
}

/* Twice, since an intermittent failure might come back once by chance. */
static bool fails_after_others(search *s)
{
    const record *own = results_find(s->results, s->failure.name);
    const run_options placed = placed_as(s->results->options, own);
    for (int64_t back = 0, history = history_of(s->results, own); back < history;) {
        back = smaller(back ? back * HISTORY_GROWTH : 1, history);
        if (!fails_under(s, range_command(&placed, own[-back].name, own->name), 2, s->deadline))
            continue;
        char before[40] = "the case";
        if (back > 1)
            snprintf(before, sizeof before, "the %d cases", (int)back);
        conclude(s, format_text("%s after %s before it, so it depends on earlier calls",
                                s->any_way ? PASSES_ALONE ", but fails"
                                           : FAILS_ALONE ", but in this way only",
                                before));
        return true;
    }
    return false;
}

/* If the case fails alone in one other way, a second fault may hide the one that the run met. */
static void explain_other_failure(search *s)
{
    const record first = s->last;
    fails_under(s, command_for(s, 1), 1, s->deadline);
    if (fail_alike(&first, &s->last) && fails_after_others(s))
        return;
    give_repeats(s, FEW_REPEATS);
    conclude(s, format_text(FAILS_ALONE ", but not in the same way, so the failure is intermittent "
                                        "or depends on earlier calls"));
}

static void give_history(const run_options *o, record *r)
{
    const run_options placed = placed_as(o, r);
    char *command = range_command(&placed, NULL, r->name);
    r->repeat = intern(command);
    free(command);
}

/* Once one case has passed alone, the bare commands of those not yet tried are in doubt. */
static void doubt_the_rest(results *all, const finding *f)
{
    for (int i = 0; i < f->count; i++) {
        record r = *f->records[i];
        if (!*r.alone && !r.calls && is_own_failure(&r)) {
            give_history(all->options, &r);
            results_put(all, &r);
        }
    }
}

static void rerun(results *all, const finding *f, const record *failure)
{
    if (*failure->alone || !is_own_failure(failure))
        return;
    search s = {all, *failure, seconds_now() + SECONDS_FOR_A_CASE + all->options->timeout,
                .any_way = false};
    if (fails_under(&s, command_for(&s, 1), 1, s.deadline)) {
        conclude(&s, format_text(FAILS_ALONE));
    } else if (!s.last.name) {
        conclude(&s, format_text("not known, since the new run ended before the case did"));
    } else if (is_own_failure(&s.last)) {
        explain_other_failure(&s);
    } else {
        s.any_way = true;
        doubt_the_rest(all, f);
        if (!fails_when_repeated(&s, FEW_REPEATS) && !fails_after_others(&s) &&
            !fails_when_repeated(&s, MANY_REPEATS)) {
            give_history(all->options, &s.failure);
            conclude(&s, format_text(PASSES_ALONE
                                     ", and no trial made it fail again, so it is "
                                     "intermittent or depends on earlier calls; this command makes "
                                     "the same calls as the run did"));
        }
    }
    if (!interruption())
        results_put(all, &s.failure);
}

static bool has_time(double deadline)
{
    return !interruption() && seconds_now() < deadline;
}

void rerun_failures(report *r, double seconds_run)
{
    results *all = &r->results;
    const double given = all->options->rerun_for;
    double deadline = seconds_now() + (given ? given : MOST_SECONDS);
    finding_list list = find_causes(all, TALLY_FAILED);
    int most = 0;
    for (const finding *f = list.findings; f < list.findings + list.count; f++) {
        most = (int)larger(most, f->count);
        if (has_time(deadline))
            rerun(all, f, f->example);
    }
    if (!given)
        deadline = fmin(deadline, seconds_now() + fmax(seconds_run, LEAST_SECONDS));
    for (int turn = 0; turn < most && has_time(deadline); turn++)
        for (const finding *f = list.findings; f < list.findings + list.count; f++)
            if (turn < f->count && has_time(deadline))
                rerun(all, f, f->records[turn * STRIDE % f->count]);
    if (list.count)
        journal_rewrite(&r->journal, all);
    finding_list_free(&list);
}
