#include "rerun.h"

#include "process.h"
#include "runner/report/findings.h"
#include "trial.h"

#include <stdlib.h>

#define FINDINGS_RERUN 20
/* In seconds, beyond one --timeout: for one finding, and for a trial that repeats a case. No
 * finding is begun later than the first of these. */
#define SECONDS_FOR_A_FINDING 120
#define SECONDS_FOR_REPEATS 5
#define FEW_REPEATS 100
#define MANY_REPEATS 100000
/* Each trial of a case's history goes so many times further back. */
#define HISTORY_GROWTH 8

typedef struct search {
    results *results;
    record failure;
    double deadline;
    bool ran; /* The last trial came as far as the case. */
} search;

static bool is_the_failure(const record *r, void *context)
{
    search *s = context;
    s->ran |= r->name == s->failure.name;
    return r->name == s->failure.name && is_own_failure(r);
}

/* Takes the command. If it fails each time, it becomes the case's own. */
static bool fails_under(search *s, char *command, int times, double deadline)
{
    bool fails = true;
    for (int i = 0; fails && i < times; i++) {
        s->ran = false;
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
    run_options o = *s->results->options;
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
static bool fails_when_repeated(search *s, int repeat)
{
    const double limit = seconds_now() + SECONDS_FOR_REPEATS +
                         (s->failure.status == STATUS_TIMEOUT ? s->results->options->timeout : 0);
    if (!fails_under(s, command_for(s, repeat), 1, limit < s->deadline ? limit : s->deadline))
        return false;
    char *command = command_for(s, 10 * repeat);
    s->failure.repeat = intern(command);
    free(command);
    conclude(s, format_text("it passes, but fails when it is repeated, so it is intermittent or "
                            "depends on earlier calls"));
    return true;
}

/* Twice, since an intermittent failure might come back once by chance. */
static bool fails_after_others(search *s)
{
    const record *own = results_find(s->results, s->failure.name), *first = own;
    for (int wanted = 1; first > s->results->records && first[-1].ranks == own->ranks;
         wanted *= HISTORY_GROWTH) {
        while (own - first < wanted && first > s->results->records &&
               first[-1].ranks == own->ranks && !is_closing(first - 1))
            first--;
        if (first < own &&
            fails_under(s, range_command(s->results->options, first->name, own->name), 2,
                        s->deadline)) {
            conclude(s, own - first == 1 ? format_text("it passes, but fails after the case before "
                                                       "it, so it depends on earlier calls")
                                         : format_text("it passes, but fails after the %d cases "
                                                       "before it, so it depends on earlier calls",
                                                       (int)(own - first)));
            return true;
        }
        if (own - first < wanted)
            break;
    }
    return false;
}

static void give_history(results *all, record r)
{
    char *command = range_command(all->options, NULL, r.name);
    r.repeat = intern(command);
    free(command);
    results_put(all, &r);
}

/* Returns whether any of the finding's commands changed. */
static bool rerun(results *all, const finding *f)
{
    search s = {all, *f->example, seconds_now() + SECONDS_FOR_A_FINDING + all->options->timeout,
                false};
    if (fails_under(&s, command_for(&s, 1), 1, s.deadline)) {
        s.failure.repeat = f->example->repeat;
        conclude(&s, format_text("it fails too"));
        results_put(all, &s.failure);
        return false;
    }
    if (!s.ran)
        return false;
    for (int i = 0; i < f->count; i++)
        if (!f->records[i]->calls)
            give_history(all, *f->records[i]);
    if (fails_when_repeated(&s, FEW_REPEATS) || fails_after_others(&s) ||
        fails_when_repeated(&s, MANY_REPEATS)) {
        results_put(all, &s.failure);
        return true;
    }
    conclude(&s,
             format_text(
                 "it passes, and no trial made it fail again, so it is intermittent or depends on "
                 "earlier calls; this command makes the same calls as the run did"));
    give_history(all, s.failure);
    return true;
}

void rerun_findings(report *r)
{
    const double deadline = seconds_now() + SECONDS_FOR_A_FINDING;
    finding_list list = find_causes(&r->results, TALLY_FAILED);
    bool changed = false;
    for (int i = 0; i < list.count && i < FINDINGS_RERUN && seconds_now() < deadline; i++)
        if (is_own_failure(list.findings[i].example))
            changed |= rerun(&r->results, &list.findings[i]);
    finding_list_free(&list);
    if (changed)
        journal_rewrite(&r->journal, &r->results);
}
