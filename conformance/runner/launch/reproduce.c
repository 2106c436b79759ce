/* Candidates are written to a file, and another run of this program finds the first that fails in
 * the same way. So a crash shrinks as well. */
#include "reproduce.h"

#include "process.h"
#include "runner/cases/case_writer.h"
#include "runner/random/shrink.h"
#include "runner/random/simplify.h"
#include "runner/report/causes.h"
#include "runner/report/findings.h"
#include "runner/report/report.h"
#include "trial.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_WRITTEN_RANKS 1024
/* This matters when each candidate has to wait out a hang. */
#define SECONDS_FOR_A_CASE 60

typedef struct search {
    const run_options *options;
    const record *original;
    char *path; /* Of the candidates' file. */
    double deadline;
    int failed;
} search;

static json_t *entry_of(const recipe *r, const char *name)
{
    json_t *entry = case_entry(recipe_problem(r, -1), name);
    scratch_reset();
    return entry;
}

/* The command that runs a case file as this run was run. */
static char *command_for(const run_options *o, const char *path)
{
    run_options from_file = *o;
    from_file.selection.cases = path;
    from_file.selection.random = 0;
    return repeat_command(&from_file, &(test_case){0});
}

/* Cases are named by number. */
static bool is_alike(const record *r, void *context)
{
    search *s = context;
    s->failed = (int)strtol(r->name, NULL, 10);
    return is_own_failure(r) && has_same_symptom(s->original, r);
}

static int first_failure(recipe *const *recipes, int count, void *context)
{
    search *s = context;
    if (interruption() || seconds_now() > s->deadline)
        return SHRINKING_MUST_END;
    json_t *cases = json_array();
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        json_array_append_new(cases, entry_of(recipes[i], name));
    }
    char *command = command_for(s->options, s->path);
    const bool found = write_cases(fopen(s->path, "w"), cases) &&
                       run_trial(command, s->deadline + s->options->timeout, is_alike, s);
    free(command);
    return found ? s->failed : NONE_FAILS;
}

/* Unless `r` is known to fail, that is tried first. Returns whether it does. */
static bool shrink_by_runs(const run_options *o, const record *original, recipe *r, bool fails)
{
    search s = {o, original, temporary_file(), seconds_now() + SECONDS_FOR_A_CASE, 0};
    if (!s.path)
        return fails;
    fails = fails || first_failure(&r, 1, &s) == 0;
    if (fails)
        shrink(r, first_failure, &s);
    unlink(s.path);
    free(s.path);
    return fails;
}

/* ---- The files ---- */

/* In the working directory, under a name that is free. */
static FILE *create_file(uint64_t seed, char *path, size_t size)
{
    for (int copy = 1;; copy++) {
        snprintf(path, size, "shrunk-%" PRIu64, seed);
        if (copy > 1)
            append(path, size, "-%d", copy);
        append(path, size, ".json");
        FILE *file = fopen(path, "wx");
        if (file || errno != EEXIST)
            return file;
    }
}

static shrunk_case write_to_file(const run_options *o, const record *failure, const recipe *r)
{
    char path[64];
    json_t *entry = entry_of(r, "shrunk");
    json_object_set_new(entry, "note", json_sprintf("From %s", failure->name));
    const bool written =
        write_cases(create_file(r->seed, path, sizeof path), json_pack("[o]", entry));
    char *text =
        written ? command_for(o, path) : format_text("cannot write %s: %s", path, strerror(errno));
    const shrunk_case c = written ? (shrunk_case){failure->name, intern(path), intern(text), NULL}
                                  : (shrunk_case){failure->name, NULL, NULL, intern(text)};
    free(text);
    return c;
}

/* A case file holds single calls, and every one of their elements. So a sequence or a large case
 * has a file only if one small call of it fails too. */
static shrunk_case shrink_to_file(const results *all, const record *failure)
{
    const run_options *o = all->options;
    recipe *drawn = recipe_draw(seed_in_name(failure->name), failure->ranks, o->selection.edition);
    recipe *r = recipe_of_call(drawn, (int)larger(failure->call - 1, 0));
    bool fails = !drawn->sequence.rounds && recipe_elements(r) <= WRITABLE_ELEMENTS;
    if (all->will_rerun && r->ranks <= MAX_WRITTEN_RANKS && crop_to(r, WRITABLE_ELEMENTS))
        fails = shrink_by_runs(o, failure, r, fails);
    const shrunk_case c =
        fails ? write_to_file(o, failure, r)
              : (shrunk_case){failure->name,
                              .error = "none, since no single small call is known to fail"};
    free(r);
    free(drawn);
    scratch_reset();
    return c;
}

void write_reproducers(results *all)
{
    if (!all->options->selection.random || all->options->no_rerun)
        return;
    finding_list list = find_causes(all, TALLY_FAILED);
    for (int i = 0; i < list.count && all->shrunk_count < CAUSES_SHRUNK && !interruption(); i++)
        if (is_own_failure(list.findings[i].example))
            all->shrunk[all->shrunk_count++] = shrink_to_file(all, list.findings[i].example);
    finding_list_free(&list);
}
