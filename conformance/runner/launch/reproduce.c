/* Candidates are written to a file, and another run of this program finds the first that fails. So
 * a crash shrinks as well. */
#include "reproduce.h"

#include "process.h"
#include "runner/cases/case_writer.h"
#include "runner/random/shrink.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WRITTEN_RANKS 1024

/* The temporary files of one search. */
typedef struct trial_files {
    const run_options *options;
    char *cases, *results;
} trial_files;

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

static void run_quietly(const trial_files *t)
{
    char *plain = command_for(t->options, t->cases);
    char *command = format_text("exec env %s --fail-fast --json \"$0\" >/dev/null 2>&1", plain);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl("/bin/sh", "sh", "-c", command, t->results, (char *)NULL);
        _exit(EXIT_TROUBLE);
    }
    for (bool told = false; child > 0 && waitpid(child, NULL, WNOHANG) == 0; usleep(2000))
        told = told || (interruption() && kill(child, SIGTERM) == 0);
    free(command);
    free(plain);
}

static bool is_own_failure(const record *r)
{
    return (r->status == STATUS_FAIL || r->status == STATUS_CRASH || r->status == STATUS_TIMEOUT) &&
           !is_closing(r) && r->symptom != SYMPTOM_REQUIRED;
}

/* Cases are named by number. */
static int first_failure(recipe *const *recipes, int count, void *files)
{
    const trial_files *t = files;
    if (interruption())
        return -1;
    json_t *cases = json_array();
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        json_array_append_new(cases, entry_of(recipes[i], name));
    }
    unlink(t->results);
    if (write_cases(fopen(t->cases, "w"), cases))
        run_quietly(t);

    int failed = -1;
    FILE *file = fopen(t->results, "r");
    for (json_t *line; file && (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));) {
        record r;
        if (record_from_json(line, &r) && is_own_failure(&r))
            failed = (int)strtol(r.name, NULL, 10);
        json_decref(line);
    }
    if (file)
        fclose(file);
    return failed;
}

static void shrink_by_runs(const run_options *o, recipe *r)
{
    const char *temporary = getenv("TMPDIR");
    char *directory =
        format_text("%s/tensor-conform-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (mkdtemp(directory)) {
        trial_files t = {o, format_text("%s/cases.json", directory),
                         format_text("%s/results.jsonl", directory)};
        shrink(r, first_failure, &t);
        unlink(t.cases);
        unlink(t.results);
        rmdir(directory);
        free(t.cases);
        free(t.results);
    }
    free(directory);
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

static shrunk_case shrink_to_file(const run_options *o, const record *failure)
{
    recipe *r = recipe_draw(seed_in_name(failure->name), failure->ranks);
    /* Inside someone else's launch, or a debugger, no other run can be started. */
    if (!started_by_launcher() && !o->in_process && r->ranks <= MAX_WRITTEN_RANKS)
        shrink_by_runs(o, r);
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
    free(r);
    return c;
}

/* One failure is shrunk for each family and status, and within those for each known fault. */
static bool is_covered(const record *failure, const record *chosen)
{
    return strncmp(failure->name, chosen->name, strcspn(chosen->name, ".") + 1) == 0 &&
           failure->status == chosen->status &&
           (!*failure->matches || failure->matches == chosen->matches);
}

void write_reproducers(results *r)
{
    if (!r->options->selection.random)
        return;
    for (int i = 0; i < r->count && r->shrunk_count < CAUSES_SHRUNK && !interruption(); i++) {
        bool wanted = is_own_failure(&r->records[i]);
        for (int done = 0; wanted && done < r->shrunk_count; done++)
            wanted = !is_covered(&r->records[i], results_find(r, r->shrunk[done].name));
        if (wanted)
            r->shrunk[r->shrunk_count++] = shrink_to_file(r->options, &r->records[i]);
    }
}
