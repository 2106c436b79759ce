/* The shell command that runs one case again. */
#include "report.h"

#include "runner/hosts/relaunch.h"
#include "runner/random/recipe.h"
#include "runner/rank/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put_option(FILE *out, const char *name, const char *value)
{
    if (!value)
        return;
    fprintf(out, " --%s ", name);
    put_word(out, value);
}

/* A pattern for just this name. A control character cannot be shown, so any character stands in. */
static void put_pattern(FILE *out, const char *name)
{
    char pattern[2 * NAME_SIZE] = "";
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            append(pattern, sizeof pattern, "?");
        else
            append(pattern, sizeof pattern, "%s%c",
                   strchr("*?[\\", *c) || (c == name && *c == '-') ? "\\" : "", *c);
    put_word(out, pattern);
}

static void put_port(FILE *out, const run_options *o)
{
    if (strcmp(o->port.name, "cpu") != 0)
        put_option(out, "port", o->port.name);
    for (int i = 0; i < o->port.option_count; i++) {
        char *pair = format_text("%s=%s", o->port.options[i].key, o->port.options[i].value);
        put_option(out, "port-option", pair);
        free(pair);
    }
    put_option(out, "python", o->port.python);
    put_option(out, "profile", o->port.profile);
    if (o->port.device >= 0)
        fprintf(out, " --device %d", o->port.device);
}

/* A case that needs no MPI gets all the ranks that its host had, since each has its own device. */
static int ranks_beside(const record *r)
{
    layout team = layout_of(r->where.hosts);
    const int host = started_by_launcher() ? layout_find(&team, r->where.host) : -1;
    const int count = host < 0 ? (int)larger(r->ranks, 1) : team.hosts[host].count;
    layout_free(&team);
    return count;
}

run_options placed_as(const run_options *o, const record *r)
{
    run_options placed = *o;
    const bool is_elsewhere = *r->where.hosts || (started_by_launcher() && !is_on_launchers_host());
    placed.placement = NULL;
    if (r->ranks && *r->where.hosts) {
        placed.placement = r->where.hosts;
    } else if (is_elsewhere && *r->where.host) {
        char *name = host_list(&r->where.host, 1);
        char *list = format_text("%s:%d", name, ranks_beside(r));
        placed.placement = intern(list);
        free(list);
        free(name);
    }
    return placed;
}

/* Opens a stream for the command, and writes as far as "run". */
static FILE *begin(const run_options *o, char **text, size_t *size)
{
    static const char *const variables[] = {
        "TENSOR_ISA",        "TENSOR_THREADS", "TENSOR_TRANSPORT", "TENSOR_PROGRESS",
        "TENSOR_CUDA_AWARE", "TENSOR_GOLDENS", "CUDA_HOST_SEED"};
    FILE *out = open_memstream(text, size);
    if (!out)
        die("out of memory for a command");
    const char *before = "";
    if (o->placement && started_by_launcher()) {
        put_launcher(out, started_by_srun(), o->placement);
        before = "env "; /* Not every launcher passes variables on. */
    }
    for (int i = 0; i < COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value) {
            fprintf(out, "%s%s=", before, variables[i]);
            before = "";
            put_word(out, value);
            putc(' ', out);
        }
    }
    put_word(out, o->argv[0]);
    fputs(" run", out);
    return out;
}

static void finish(FILE *out, const run_options *o, bool requires)
{
    put_port(out, o);
    put_option(out, "launcher", o->launcher);
    put_option(out, "placement", o->placement);
    put_option(out, "require", requires ? "*" : NULL);
    if (o->exact)
        fputs(" --exact", out);
    if (o->repeat > 1)
        fprintf(out, " --repeat %d", o->repeat);
    if (o->timeout != DEFAULT_TIMEOUT)
        fprintf(out, " --timeout %g", o->timeout);
    fclose(out);
}

static void put_source(FILE *out, const selection *s)
{
    put_option(out, "cases", s->cases);
    if (s->edition != NEWEST_EDITION)
        put_option(out, "edition", edition_names[s->edition]);
}

char *repeat_command(const run_options *o, const test_case *c)
{
    char *text;
    size_t size;
    FILE *out = begin(o, &text, &size);
    if (c->name) {
        putc(' ', out);
        put_pattern(out, c->name);
    }
    if (c->name && o->selection.random)
        fprintf(out, " --random 1 --seed %" PRIu64, seed_in_name(c->name));
    put_source(out, &o->selection);
    put_option(out, "tier", c->tier == TIER_FULL ? tier_names[TIER_FULL] : NULL);
    if (c->ranks)
        fprintf(out, " --ranks %d", c->ranks);
    finish(out, o, c->name && matches_any(&o->required, c->name));
    return text;
}

char *range_command(const run_options *o, const char *first, const char *last)
{
    const selection *s = &o->selection;
    char *text;
    size_t size;
    FILE *out = begin(o, &text, &size);
    for (int i = 0; i < s->patterns.count; i++) {
        fputs(*s->patterns.words[i] == '-' ? " '\\'" : " ", out);
        put_word(out, s->patterns.words[i]);
    }
    if (s->random)
        fprintf(out, " --random %d --seed %" PRIu64, s->random, s->seed);
    put_source(out, s);
    put_option(out, "tier", s->tier == TIER_STANDARD ? NULL : tier_names[s->tier]);
    for (int i = 0; i < s->rank_count; i++)
        fprintf(out, "%s%d", i ? "," : " --ranks ", s->ranks[i]);
    if (s->shards > 1)
        fprintf(out, " --shard %d/%d", s->shard, s->shards);
    if (s->shuffle)
        fprintf(out, " --shuffle %" PRIu64, s->shuffle_seed);
    for (int i = 0; i < s->excluded.count; i++)
        put_option(out, "exclude", s->excluded.words[i]);
    if (s->max_bytes)
        fprintf(out, " --max-bytes %" PRId64, s->max_bytes);
    put_option(out, "first", first ? first : s->first);
    put_option(out, "last", last);
    finish(out, o, false);
    return text;
}
