/* What every format says about a run, a finding and a failure, as labelled lines of text. */
#include "formats.h"

#include "reference/faults.h"
#include "runner/hosts/telling.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define LINE_WIDTH 84
#define VARIANTS_SHOWN 8

static PRINTF_LIKE(3) void say(fact_sink *sink, const char *label, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (*text)
        sink->put(sink->file, label, text);
}

void run_facts(fact_sink *sink, const results *r, const summary *s)
{
    const selection *chosen = &r->options->selection;
    const json_t *sums = json_object_get(r->port, "accumulators");
    const char *about = member_text(r->port, "description");
    say(sink, "suite", "tensor-conform %s", r->suite_version);
    say(sink, "date", "%s", r->date ? r->date : "");
    say(sink, "edition", "%s", edition_names[chosen->edition]);
    say(sink, "port", "%s%s%s", member_text(r->port, "name"), *about ? ": " : "", about);
    say(sink, "profile", "%s", member_text(r->port, "profile"));
    if (sums)
        say(sink, "numerics", "f16, bf16, f32, f64 accumulate in %s, %s, %s, %s; subnormals are %s",
            member_text(sums, "f16"), member_text(sums, "bf16"), member_text(sums, "f32"),
            member_text(sums, "f64"),
            member_flag(r->port, "flushes_subnormals") ? "flushed" : "kept");
    say(sink, "MPI", "%s", r->mpi ? r->mpi : "none");
    say(sink, "goldens", "%s", r->goldens);

    const char *exact = r->options->exact ? ", with --exact" : "";
    if (chosen->cases)
        say(sink, "cases", "%d from %s, not a tier%s", r->planned, chosen->cases, exact);
    else if (chosen->random)
        say(sink, "cases", "%d drawn from seed %llu, not a tier%s", r->planned,
            (unsigned long long)chosen->seed, exact);
    else
        say(sink, "cases", "%d: %s of the %s tier%s", r->planned,
            (s ? s->whole_tier : r->whole_tier) ? "all" : "part", tier_names[chosen->tier], exact);
}

static void say_left_out(fact_sink *sink, const results *r)
{
    const selection *chosen = &r->options->selection;
    if (r->left_out.too_large)
        say(sink, "left out",
            "%d cases with a tensor of more than %" PRId64 " bytes, by --max-bytes",
            r->left_out.too_large, chosen->max_bytes);
    if (!chosen->excluded.count)
        return;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        die("out of memory for a report");
    fprintf(out, "%d case%s, by --exclude", r->left_out.excluded,
            r->left_out.excluded == 1 ? "" : "s");
    for (int i = 0; i < chosen->excluded.count; i++)
        fprintf(out, " '%s'", chosen->excluded.words[i]);
    fclose(out);
    sink->put(sink->file, "left out", text);
    free(text);
}

/* The length of a deviation's own words, if it is a convention of the profile. Otherwise 0. */
static int convention_length(const json_t *deviation, const char *profile)
{
    static const char by[] = ", by profile ";
    const char *text = json_string_value(deviation), *end = text ? strstr(text, by) : NULL;
    return end && strcmp(end + strlen(by), profile) == 0 ? (int)(end - text) : 0;
}

static void say_declared(fact_sink *sink, const json_t *port)
{
    const json_t *declared = json_object_get(port, "deviations"), *item;
    const char *profile = member_text(port, "profile");
    int left = 0;
    size_t i;
    json_array_foreach (declared, i, item)
        if (convention_length(item, profile) && !sink->is_for_programs)
            left++;
        else if (json_is_string(item))
            say(sink, "deviation", "%s, so the port is not fully conformant",
                json_string_value(item));
    if (left)
        say(sink, "deviation",
            "profile %s has %d convention%s, so the port is not fully conformant:", profile, left,
            left == 1 ? "" : "s");
    char line[400] = "";
    json_array_foreach (declared, i, item) {
        const int length = left ? convention_length(item, profile) : 0;
        if (length && strlen(line) + length > LINE_WIDTH) {
            say(sink, "", "%s", line);
            *line = '\0';
        }
        if (length)
            append(line, sizeof line, "%s%.*s%s", *line ? " " : "", length, json_string_value(item),
                   --left ? ";" : "");
    }
    say(sink, "", "%s", line);
}

bool suspect_facts(fact_sink *sink, const results *r)
{
    census hosts = take_census(r);
    const bool has_suspect = tell_suspects(&hosts, sink->file, sink->put);
    census_free(&hosts);
    return has_suspect;
}

void circumstance_facts(fact_sink *sink, const results *r, const summary *s)
{
    const long whole = (long)fmin(s->seconds, INT_MAX);
    if (whole >= 60)
        say(sink, "duration", "%ld min %ld s", whole / 60, whole % 60);
    else if (s->seconds >= 0)
        say(sink, "duration", "%.1f s", s->seconds);
    census hosts = take_census(r);
    tell_hosts(&hosts, sink->file, sink->put);
    census_free(&hosts);
    if (s->most_ranks == 1)
        say(sink, "untested", "no case ran on more than one rank, so no data passed between ranks");
}

void verdict_facts(fact_sink *sink, const results *r, const summary *s)
{
    if (s->library_only)
        say(sink, "library",
            "%d of the passes never reached the port, but for moving data, and are the library's",
            s->library_only);
    if (s->used_host)
        say(sink, "host work",
            "in %d cases the host packed, converted or reduced in the port's place", s->used_host);
    say_declared(sink, r->port);
    for (int i = 0; i < RULE_COUNT; i++)
        if (s->deviations[i].cases)
            say(sink, "deviation",
                "%s is not kept in %d of the passes, so the port is not fully conformant; the "
                "first is %s",
                rule_names[i], s->deviations[i].cases, s->deviations[i].example);
    for (const shrunk_case *c = r->shrunk; c < r->shrunk + r->shrunk_count; c++) {
        say(sink, "case file", "%s, from %s", c->file ? c->file : c->error, c->name);
        if (c->file)
            say(sink, "repeat", "%s", c->repeat);
    }
    say_left_out(sink, r);
    if (r->missing)
        say(sink, "missing", "%s", r->missing);
    if (r->stopped)
        say(sink, "ended by", "%s", r->stopped);
    if (!s->finished && (r->stopped || !r->missing))
        say(sink, "stopped", "after %d of %d cases", r->count, r->planned);
    if (unrun_reason(r, s))
        say(sink, "not run", "%s", unrun_reason(r, s));
    if (s->verdict == VERDICT_NOTHING_RAN)
        say(sink, "no verdict", "no case both reached the port and passed");
}

static void say_reruns(fact_sink *sink, const finding *f)
{
    int failed = 0, passed = 0;
    const char *first = NULL;
    for (int i = 0; i < f->count; i++) {
        const record *r = f->records[i];
        failed += strncmp(r->alone, FAILS_ALONE, strlen(FAILS_ALONE)) == 0;
        if (strncmp(r->alone, PASSES_ALONE, strlen(PASSES_ALONE)) == 0 && passed++ == 0)
            first = r->name;
    }
    if (f->count > 1 && failed + passed)
        say(sink, "run alone", "%d of the %d cases: %d failed, %d passed%s%s", failed + passed,
            f->count, failed, passed, first ? ", such as " : "", first ? first : "");
}

void finding_facts(fact_sink *sink, const finding *f)
{
    if (*f->example->matches || fault_named(f->id) >= 0)
        say(sink, "fault", "%s", f->id);
    say(sink, "operations", "%s", f->operations);
    say(sink, "types", "%s", f->types);
    say(sink, "ranks", "%s", f->ranks);
    say(sink, "all have", "%s", f->common);
    if (f->count > 1 && !*f->example->matches)
        say(sink, "shapes", "%s", f->shapes);
    say_reruns(sink, f);
}

static void say_element(fact_sink *sink, const record *r)
{
    char place[200] = "";
    for (int i = 0; i < r->ndim; i++)
        append(place, sizeof place, "%s%" PRId64, i ? ", " : "", r->coordinate[i]);
    say(sink, "coordinate", "[%s], the first of %" PRId64 " wrong in %" PRId64, place, r->wrong,
        r->elements);
    say(sink, "inputs", "%s", r->inputs);
    say(sink, "expected", "%s (%s)", r->expected, r->expected_bits);
    say(sink, "actual", "%s (%s)", r->actual, r->actual_bits);
    say(sink, "bound", r->bound > 0 ? "%.3g, before rounding to the type" : "%g (exact)", r->bound);
}

void failure_facts(fact_sink *sink, const record *r)
{
    say(sink, "cause", "%s", r->message);
    for (const char *line = r->traceback, *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, "\n");
        say(sink, line == r->traceback ? "traceback" : "", "%.*s", (int)(end - line), line);
    }
    if (*r->matches)
        say(sink, "diagnosis", "matches: %s", r->matches);
    else
        say(sink, "shape", "%s", r->shape);
    say(sink, "listed as", "%s", r->reason);
    say(sink, "rule", "%s", rule_names[r->rule]);
    if (r->team_rank >= 0 && r->ranks)
        say(sink, "rank", "%d, as rank %d of the case", r->rank, r->team_rank);
    else if (r->rank >= 0)
        say(sink, "rank", "%d", r->rank);
    if (*r->where.hosts)
        say(sink, "seen on", "%s", r->where.host);
    if (r->call)
        say(sink, "call", "%d of %d, %s", r->call, r->calls, r->call_name);
    else
        say(sink, "call", "%s", r->call_name);
    if (r->wrong)
        say_element(sink, r);
    say(sink, "alone", "%s", *r->alone || !*r->repeat ? r->alone : "not tried");
    say(sink, "repeat", "%s", r->repeat);
}

const char *skip_reason(const record *r)
{
    static char text[1024];
    const bool expected = r->status == STATUS_EXPECTED_FAIL;
    snprintf(text, sizeof text, "%s: %s", expected ? "expected to fail" : "unsupported",
             expected ? r->reason : r->message);
    return text;
}

/* Of a word or a number, or else of one character. */
static int token_length(const char *text)
{
    int length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] & 0x80 ||
           (text[length] && strchr(".-", text[length]) && isdigit((unsigned char)text[length + 1])))
        length++;
    return length ? length : *text != '\0';
}

static bool is_mark(const char *token)
{
    return token_length(token) == 1 && !isalnum((unsigned char)*token);
}

/* Adds each token to the set for its place. Returns false if the text has another form. */
static bool add_variants(json_t *places, const char *model, const char *text)
{
    const char *a = model, *b = text;
    for (; *a && *b; a += token_length(a), b += token_length(b))
        if (*a != *b && (is_mark(a) || is_mark(b)))
            return false;
    if (*a || *b)
        return false;
    for (size_t place = 0; *text; text += token_length(text), place++) {
        if (place == json_array_size(places))
            json_array_append_new(places, json_object());
        char *token = format_text("%.*s", token_length(text), text);
        json_object_set_new(json_array_get(places, place), token, json_null());
        free(token);
    }
    return true;
}

const char *skip_title(const finding *f)
{
    const char *model = f->records[0]->message;
    if (f->example->status == STATUS_EXPECTED_FAIL)
        return intern(skip_reason(f->example));
    json_t *places = json_array(), *tokens, *unused;
    bool is_all = true;
    for (int i = 0; i < f->count; i++)
        if (i == 0 || f->records[i]->message != f->records[i - 1]->message)
            is_all &= add_variants(places, model, f->records[i]->message);
    char text[2048] = "unsupported: ";
    size_t place;
    json_array_foreach (places, place, tokens) {
        const bool varies = json_object_size(tokens) > 1;
        const char *token;
        int shown = 0;
        json_object_foreach (tokens, token, unused) {
            if (shown <= VARIANTS_SHOWN)
                append(text, sizeof text, "%s%s",
                       shown    ? ", "
                       : varies ? "{"
                                : "",
                       shown < VARIANTS_SHOWN ? token : "...");
            shown++;
        }
        append(text, sizeof text, "%s", varies ? "}" : "");
    }
    append(text, sizeof text, "%s", is_all ? "" : " (or the like)");
    json_decref(places);
    return intern(text);
}
