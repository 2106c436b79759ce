/* Reads the JSON report of this release or an earlier one. */
#include "run.h"

#include "base/files.h"
#include "runner/report/journal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int count_at(const json_t *array, size_t index)
{
    const json_int_t value = json_integer_value(json_array_get(array, index));
    return value > 0 && value <= INT_MAX ? (int)value : 0;
}

/* Returns false if the header has no selection that makes sense. */
static bool read_selection(run_options *o, const json_t *header)
{
    const json_t *chosen = json_object_get(header, "selection"), *item;
    const json_t *shard = json_object_get(chosen, "shard");
    const json_t *random = json_object_get(chosen, "random");
    const int size = find_word(member_text(chosen, "tier"), tier_names, TIER_COUNT);
    o->exact = member_flag(chosen, "exact");
    o->selection = (selection){.tier = size < 0 ? TIER_SMOKE : size,
                               .cases = json_string_value(json_object_get(chosen, "cases")),
                               .shard = count_at(shard, 0),
                               .shards = count_at(shard, 1),
                               .random = count_at(random, 0),
                               .seed = json_integer_value(json_array_get(random, 1)),
                               .max_bytes = member_integer(chosen, "max_bytes")};
    size_t i;
    json_array_foreach (json_object_get(chosen, "exclude"), i, item)
        if (json_is_string(item))
            add_pattern(&o->selection.excluded, json_string_value(item));
    return size >= 0;
}

static bool read_shards(stored_run *run)
{
    const selection *s = &run->options.selection;
    json_t *merged = json_object_get(run->header, "shards");
    run->shards = merged ? json_copy(merged) : json_pack("[i]", s->shard);
    for (size_t i = 0; i < json_array_size(run->shards); i++)
        if (!count_at(run->shards, i) || count_at(run->shards, i) > s->shards)
            return false;
    return json_array_size(run->shards) > 0;
}

static stored_run *begin_run(const text_file *file, json_t *header)
{
    stored_run *run = allocate(sizeof *run);
    *run = (stored_run){file->path, json_incref(header), .results.options = &run->options};
    read_header(&run->results, header);
    const int found = json_object_get(header, "edition")
                          ? find_word(member_text(header, "edition"), edition_names, EDITION_COUNT)
                          : EDITION_1_0;
    if (member_integer(header, "format_version") > FORMAT_VERSION || found < 0)
        die("%s:%d: a later release, %s, has written this, and only that can read it", file->path,
            file->line, run->results.suite_version);
    if (strcmp(member_text(header, "type"), "header") != 0 ||
        !read_selection(&run->options, header) || !read_shards(run) ||
        !json_is_object(run->results.port) || run->results.planned < 1)
        die("%s:%d: not the header of a run, as `run --json` writes it", file->path, file->line);
    run->options.selection.edition = found;
    /* Only the verdict asks for this name: the library's own port earns the library's passes. */
    run->options.port.name = strcmp(member_text(run->results.port, "name"), "cpu") ? "" : "cpu";
    return run;
}

static void add_record(stored_run *run, const text_file *file, const json_t *line)
{
    record r;
    if (!record_from_json(line, &r) || !*r.name)
        die("%s:%d: not the record of a case", file->path, file->line);
    r.alone = *member_text(line, "alone") ? intern(member_text(line, "alone")) : r.alone;
    run->results.planned += is_closing(&r) && !results_find(&run->results, r.name);
    results_put_gravest(&run->results, &r);
}

static const char *text_or_null(const json_t *object, const char *key)
{
    return *member_text(object, key) ? intern(member_text(object, key)) : NULL;
}

static void read_shrunk(results *r, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list) && r->shrunk_count < CAUSES_SHRUNK; i++) {
        const json_t *c = json_array_get(list, i);
        const shrunk_case read = {text_or_null(c, "name"), text_or_null(c, "file"),
                                  text_or_null(c, "repeat"), text_or_null(c, "error")};
        if (read.name && (read.file ? read.repeat : read.error))
            r->shrunk[r->shrunk_count++] = read;
    }
}

static bool agrees(const results *r, const json_t *stored)
{
    const summary s = summarize(r, member_flag(stored, "finished"));
    return r->count == r->planned && s.passed == member_integer(stored, "passed") &&
           s.failed == member_integer(stored, "failed") &&
           s.skipped == member_integer(stored, "skipped") &&
           (strcmp(verdict_names[s.verdict], member_text(stored, "verdict")) == 0 ||
            (s.unrun && s.verdict == VERDICT_INCOMPLETE)); /* Release 1.0 let that pass. */
}

/* Takes the summary, which may be null. `cut` is the number of a last line that is not whole. */
static void end_run(stored_run *run, json_t *stored, int cut)
{
    results *r = &run->results;
    const json_t *seconds = json_object_get(stored, "seconds");
    r->seconds = json_is_number(seconds) ? json_number_value(seconds) : -1;
    results_restore_launches(r, stored);
    read_shrunk(r, json_object_get(stored, "shrunk"));
    if (strcmp(member_text(stored, "verdict"), verdict_names[VERDICT_NOTHING_RAN]) == 0 &&
        member_integer(stored, "passed"))
        run->options.port.name = ""; /* Another port has taken the name. */
    char *reason = NULL;
    if (cut)
        reason = format_text("a damaged file: %s is cut short in line %d", run->path, cut);
    else if (!stored)
        reason = format_text("a kill, unless it is still running: %s has no summary", run->path);
    else if (*member_text(stored, "stopped"))
        reason = format_text("%s", member_text(stored, "stopped"));
    else if (!member_flag(stored, "finished") && !*member_text(stored, "missing"))
        reason = format_text("a cause that %s does not give", run->path);
    else if (!agrees(r, stored))
        reason = format_text("a damaged file: in %s, the summary does not agree with the records",
                             run->path);
    r->stopped = reason ? intern(reason) : NULL;
    free(reason);
    json_decref(stored);
}

stored_run *read_runs(const char *path)
{
    size_t size;
    char *text = read_file(path, MAX_JOURNAL_BYTES, &size);
    if (strncmp(text, "\x1f\x8b", 2) == 0 || strncmp(text, "PK\3\4", 4) == 0)
        die("%s is compressed; unpack it first", path);
    text_file file = text_file_of(path, text, size);
    stored_run *first = NULL, *run = NULL;
    json_t *stored = NULL; /* The summary of `run`. */
    int cut = 0;
    for (const char *words; !cut && (words = next_line(&file));) {
        json_error_t error;
        json_t *line = json_loads(words + byte_order_mark(words, strlen(words)), 0, &error);
        const char *type = member_text(line, "type");
        if (!line && run && !stored && (!file.rest || !file.rest[strspn(file.rest, " \t\r\n")])) {
            cut = file.line;
        } else if (!line) {
            die("%s:%d: not JSON with one object to a line: %s", path, file.line, error.text);
        } else if (!run) {
            first = run = begin_run(&file, line);
        } else if (strcmp(type, "header") == 0) {
            end_run(run, stored, 0);
            stored = NULL;
            run = run->next = begin_run(&file, line);
        } else if (member_flag(stored, "finished")) {
            die("%s:%d: it follows the summary of a finished run", path, file.line);
        } else if (strcmp(type, "summary") == 0) {
            json_decref(stored);
            stored = json_incref(line);
        } else {
            add_record(run, &file, line);
        }
        json_decref(line);
    }
    if (!run)
        die("%s is empty: a run leaves it so if it ends before its port has opened", path);
    end_run(run, stored, cut);
    free(text);
    return first;
}

void stored_run_free(stored_run *run)
{
    results_free(&run->results);
    clear_patterns(&run->options.selection.excluded);
    json_decref(run->shards);
    json_decref(run->header);
    free(run);
}
