/* Shrinks a failing random case. Each round writes many simpler cases to a file, simplest first,
 * and has another run of this program find the first that fails. So a crash shrinks as well. */
#include "process.h"
#include "recipe.h"
#include "report.h"
#include "world.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CAUSES_SHRUNK 3
/* No round starts later than this, which matters when each has to wait out a hang. */
#define SECONDS_FOR_A_CASE 60
/* Besides the single steps, a round tries this many random walks of up to 2^WALK_OCTAVES steps. */
#define WALKS 300
#define WALK_OCTAVES 6
#define ELEMENTS_IN_A_FILE 200000
#define MAX_WRITTEN_RANKS 1024

typedef struct candidate {
    recipe recipe;
    int64_t elements;
    int steps, number;
} candidate;

typedef struct workshop {
    char *directory, *cases, *results;
} workshop;

static json_t *entry_of(const recipe *r, const char *name)
{
    const problem p = recipe_problem(r, -1);
    json_t *entry = case_entry(&p, name);
    scratch_reset();
    return entry;
}

/* The command that runs a case file as this run was run. */
static char *command_for(const char *path)
{
    const run_options given = options;
    options.cases = path;
    options.random = 0;
    char *command = repeat_command(&(test_case){0});
    options = given;
    return command;
}

static void run_quietly(const workshop *w)
{
    char *plain = command_for(w->cases);
    char *command = format_text("exec env %s --fail-fast --json \"$0\" >/dev/null 2>&1", plain);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl("/bin/sh", "sh", "-c", command, w->results, (char *)NULL);
        _exit(EXIT_TROUBLE);
    }
    for (bool told = false; child > 0 && waitpid(child, NULL, WNOHANG) == 0; usleep(2000))
        told = told || (interruption() && kill(child, SIGTERM) == 0);
    free(command);
    free(plain);
}

static bool is_own_failure(const json_t *record)
{
    const case_status status = record_status(record);
    return status >= STATUS_TIMEOUT && status <= STATUS_CRASH && !is_closing(record) &&
           !strstr(member_text(record, "message"), "required, but unsupported");
}

/* Cases are named by number. Returns that of the one that failed, or -1. */
static int first_failure(const workshop *w, json_t *cases)
{
    int failed = -1;
    unlink(w->results);
    if (write_cases(fopen(w->cases, "w"), cases))
        run_quietly(w);
    FILE *journal = fopen(w->results, "r");
    for (json_t *line; journal && (line = json_loadf(journal, JSON_DISABLE_EOF_CHECK, NULL));) {
        if (is_own_failure(line))
            failed = (int)strtol(member_text(line, "name"), NULL, 10);
        json_decref(line);
    }
    if (journal)
        fclose(journal);
    return failed;
}

/* ---- A round ---- */

static int simplest_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->recipe.p.ranks != b->recipe.p.ranks)
        return a->recipe.p.ranks - b->recipe.p.ranks;
    if (a->elements != b->elements)
        return a->elements < b->elements ? -1 : 1;
    return a->steps != b->steps ? b->steps - a->steps : a->number - b->number;
}

static void walk(candidate *c, uint64_t *hash)
{
    const int length = 2 << pick(hash, WALK_OCTAVES);
    /* Each walk leaves some steps alone, since one of them may be the step that loses the fault. */
    const uint64_t taste = hash_mix(*hash);
    for (int tries = 0; c->steps < length && tries < length * step_count; tries++) {
        const int step = pick(hash, step_count);
        c->steps += hash_mix(taste + step) % 3 == 0 && simplify(&c->recipe, step);
    }
}

static int gather_candidates(const recipe *r, candidate *list, uint64_t *hash)
{
    int count = 0;
    for (int i = 0; i < step_count + WALKS; i++) {
        candidate c = {.recipe = *r, .number = i};
        if (i < step_count)
            c.steps = simplify(&c.recipe, i);
        else
            walk(&c, hash);
        const problem p = recipe_outline(&c.recipe);
        for (int rank = 0; rank < p.ranks; rank++)
            c.elements += sample_numel(&p.inputs[rank]) * (joins_rows(p.op) ? p.ranks : 1);
        if (c.steps)
            list[count++] = c;
        scratch_reset();
    }
    qsort(list, count, sizeof *list, simplest_first);
    return count;
}

/* Returns whether it found a simpler case that fails. */
static bool shrink_once(const workshop *w, recipe *r, uint64_t *hash)
{
    candidate *list = allocate((step_count + WALKS) * sizeof *list);
    const int count = gather_candidates(r, list, hash);
    int failed = -1;
    for (int next = 0; failed < 0 && next < count && !interruption();) {
        json_t *cases = json_array();
        for (int64_t elements = 0; next < count && elements < ELEMENTS_IN_A_FILE; next++) {
            char name[16];
            snprintf(name, sizeof name, "%d", next);
            json_array_append_new(cases, entry_of(&list[next].recipe, name));
            elements += list[next].elements;
        }
        failed = first_failure(w, cases);
    }
    if (failed >= 0)
        *r = list[failed].recipe;
    free(list);
    return failed >= 0;
}

static void shrink(recipe *r)
{
    const char *temporary = getenv("TMPDIR");
    workshop w = {.directory = format_text("%s/tensor-conform-XXXXXX",
                                           temporary && *temporary ? temporary : "/tmp")};
    if (mkdtemp(w.directory)) {
        w.cases = format_text("%s/cases.json", w.directory);
        w.results = format_text("%s/results.jsonl", w.directory);
        const double deadline = seconds_now() + SECONDS_FOR_A_CASE;
        for (uint64_t hash = r->seed; seconds_now() < deadline && shrink_once(&w, r, &hash);)
            continue;
        unlink(w.cases);
        unlink(w.results);
        rmdir(w.directory);
    }
    free(w.directory);
    free(w.cases);
    free(w.results);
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

static json_t *shrink_to_file(const json_t *record)
{
    const char *name = member_text(record, "name");
    recipe r =
        recipe_draw(seed_in_name(name), (int)json_integer_value(json_object_get(record, "ranks")));
    /* Inside someone else's launch, or a debugger, no other run can be started. */
    if (!started_by_launcher() && !options.in_process && r.p.ranks <= MAX_WRITTEN_RANKS)
        shrink(&r);
    char path[64];
    json_t *entry = entry_of(&r, "shrunk");
    json_object_set_new(entry, "note", json_sprintf("From %s", name));
    if (!write_cases(create_file(r.seed, path, sizeof path), json_pack("[o]", entry)))
        return json_pack("{ss so}", "name", name, "error",
                         json_sprintf("cannot write %s: %s", path, strerror(errno)));
    char *command = command_for(path);
    json_t *result =
        json_pack("{ss ss so}", "name", name, "file", path, "repeat", json_text(command));
    free(command);
    return result;
}

json_t *shrink_failures(const json_t *records)
{
    json_t *shrunk = json_array(), *causes = json_object(), *record;
    const char *name;
    json_object_foreach ((json_t *)records, name, record) {
        if (!is_own_failure(record) || json_array_size(shrunk) == CAUSES_SHRUNK || interruption())
            continue;
        /* One for each area and status, and within those for each known fault. */
        char cause[NAME_SIZE];
        const int length =
            snprintf(cause, sizeof cause, "%.4s %s", name, member_text(record, "status"));
        const bool area_seen = json_object_get(causes, cause);
        json_object_set_new(causes, cause, json_null());
        append(cause, sizeof cause, "%s", member_text(record, "matches"));
        if (area_seen && (!cause[length] || json_object_get(causes, cause)))
            continue;
        json_object_set_new(causes, cause, json_null());
        json_array_append_new(shrunk, shrink_to_file(record));
    }
    json_decref(causes);
    return shrunk;
}
