#include "journal.h"

#include "base/files.h"
#include "findings.h"
#include "runner/hosts/telling.h"
#include "runner/rank/world.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool is_file(const char *path)
{
    struct stat file;
    return path && (strncmp(path, "/dev/", 5) != 0 || strncmp(path, "/dev/shm/", 9) == 0) &&
           (stat(path, &file) != 0 || S_ISREG(file.st_mode));
}

/* The other reports are still written, and this one is not tried again. */
static _Noreturn void die_of_file(journal *j)
{
    const char *path = j->path;
    j->path = NULL;
    die("cannot write %s: %s", path, strerror(errno));
}

/* A pipe or a terminal has no length to set, and a new file needs none. */
void journal_cut(journal *j, size_t length)
{
    if (j->path && truncate(j->path, (off_t)length) && errno != EINVAL && errno != ENOENT)
        die_of_file(j);
}

static bool put_line(FILE *file, const json_t *line)
{
    return json_dumpf(line, file, JSON_COMPACT) == 0 && putc('\n', file) != EOF &&
           fflush(file) == 0;
}

void journal_write(journal *j, json_t *line)
{
    /* Appending, since a supervisor may add the case that ends a run. */
    if (j->path && !j->file && !(j->file = fopen(j->path, "ae")))
        die_of_file(j);
    if (j->path && !put_line(j->file, line))
        die_of_file(j);
    if (j->copy)
        put_line(j->copy, line);
    json_decref(line);
}

/* ---- The first line and the last ---- */

static json_t *word_array(const pattern_list *list)
{
    json_t *array = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->words[i]));
    return array;
}

/* Everything that decides which cases run and how they are judged. */
static json_t *describe_selection(const run_options *o, const int *rank_counts, int count)
{
    json_t *ranks = json_array(), *port_options = json_array();
    for (int i = 1; i < count; i++)
        json_array_append_new(ranks, json_integer(rank_counts[i]));
    for (int i = 0; i < o->port.option_count; i++)
        json_array_append_new(port_options, json_pack("[oo]", json_text(o->port.options[i].key),
                                                      json_text(o->port.options[i].value)));
    json_t *chosen =
        json_pack("{ss so so so s[ii] sb so so so}", "tier", tier_names[o->selection.tier],
                  "patterns", word_array(&o->selection.patterns), "ranks", ranks, "cases",
                  o->selection.cases ? json_text(o->selection.cases) : json_null(), "shard",
                  o->selection.shard, o->selection.shards, "exact", o->exact, "require",
                  word_array(&o->required), "expect",
                  o->expect ? json_text(o->expect) : json_null(), "port_options", port_options);
    if (o->selection.random)
        json_object_set_new(chosen, "random",
                            json_pack("[iI]", o->selection.random, (json_int_t)o->selection.seed));
    if (o->selection.max_bytes)
        json_object_set_new(chosen, "max_bytes", json_integer(o->selection.max_bytes));
    if (o->selection.excluded.count)
        json_object_set_new(chosen, "exclude", word_array(&o->selection.excluded));
    if (o->selection.first)
        json_object_set_new(chosen, "first", json_text(o->selection.first));
    if (o->selection.last)
        json_object_set_new(chosen, "last", json_text(o->selection.last));
    return chosen;
}

static json_t *checksum_or_null(const char *path)
{
    return path ? json_string(checksum_of_file(path).hex) : NULL;
}

json_t *journal_header(const results *r, const int *rank_counts, int count)
{
    const run_options *o = r->options;
    json_t *header = json_pack(
        "{ss si ss ss ss so so si sb si so* so*}", "type", "header", "format_version",
        FORMAT_VERSION, "suite_version", PACKAGE_VERSION, "edition",
        edition_names[o->selection.edition], "goldens_sha256", r->goldens, "mpi",
        mpi_version() ? json_text(mpi_version()) : json_null(), "selection",
        describe_selection(o, rank_counts, count), "repeat", o->repeat, "whole_tier", r->whole_tier,
        "planned", r->planned, "cases_sha256", checksum_or_null(o->selection.cases),
        "expect_sha256", checksum_or_null(o->expect));
    json_object_update_new(header, json_pack("{ss sn}", "date", r->date, "host"));
    if (r->lacks_mpi)
        json_object_set_new(header, "lacks_mpi", json_true());
    if (omitted(r->left_out))
        json_object_update_new(header, json_pack("{si si}", "left_out", omitted(r->left_out),
                                                 "excluded", r->left_out.excluded));
    return header;
}

void read_header(results *r, const json_t *header)
{
    const int excluded = (int)member_integer(header, "excluded");
    r->suite_version = member_text(header, "suite_version");
    r->mpi = json_string_value(json_object_get(header, "mpi"));
    r->goldens = member_text(header, "goldens_sha256");
    r->port = json_object_get(header, "port");
    r->date = json_string_value(json_object_get(header, "date"));
    r->host = json_string_value(json_object_get(header, "host"));
    r->lacks_mpi = member_flag(header, "lacks_mpi");
    r->planned = (int)member_integer(header, "planned");
    r->left_out = (omissions){excluded, (int)member_integer(header, "left_out") - excluded};
    r->whole_tier = member_flag(header, "whole_tier");
}

static json_t *describe_findings(const results *r)
{
    finding_list list = find_causes(r, TALLY_FAILED);
    json_t *findings = json_array();
    for (const finding *f = list.findings; f < list.findings + list.count; f++) {
        json_t *cases = json_array();
        for (int i = 0; i < f->count; i++)
            json_array_append_new(cases, json_string(f->records[i]->name));
        const record *example = f->example;
        json_array_append_new(findings,
                              json_pack("{ss ss ss ss* ss* so}", "id", f->id, "title", f->title,
                                        "example", example->name, "alone",
                                        *example->alone ? example->alone : NULL, "repeat",
                                        *example->repeat ? example->repeat : NULL, "cases", cases));
    }
    finding_list_free(&list);
    return findings;
}

/* The new file takes the place of the old in one step, so a run that is killed loses no record. If
 * it cannot be made, the old one stays. */
void journal_rewrite(journal *j, const results *r)
{
    struct stat info;
    char *path = is_file(j->path) && stat(j->path, &info) == 0 ? realpath(j->path, NULL) : NULL;
    if (!path)
        return;
    size_t size;
    char *text = read_file(path, MAX_JOURNAL_BYTES, &size), *next = format_text("%s.XXXXXX", path);
    const int descriptor = mkostemp(next, O_APPEND | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "a");
    bool written = file && fchmod(descriptor, info.st_mode) == 0 &&
                   fprintf(file, "%.*s\n", (int)strcspn(text, "\n"), text) > 0;
    for (int i = 0; written && i < r->count; i++) {
        json_t *line = record_to_json(&r->records[i]);
        written = put_line(file, line);
        json_decref(line);
    }
    if (written && rename(next, path) == 0) {
        FILE *old = j->file;
        j->file = file;
        file = old;
    } else if (descriptor >= 0) {
        unlink(next);
    }
    if (file)
        fclose(file);
    free(next);
    free(text);
    free(path);
}

void journal_close(journal *j, const results *r, const summary *s)
{
    json_t *deviations = json_array(), *shrunk = r->options->selection.random ? json_array() : NULL;
    for (int i = 0; i < RULE_COUNT; i++)
        if (s->deviations[i].cases)
            json_array_append_new(deviations, json_pack("{ss si ss}", "rule", rule_names[i],
                                                        "cases", s->deviations[i].cases, "example",
                                                        s->deviations[i].example));
    for (const shrunk_case *c = r->shrunk; c < r->shrunk + r->shrunk_count; c++)
        json_array_append_new(shrunk, json_pack("{ss ss* ss* ss*}", "name", c->name, "file",
                                                c->file, "repeat", c->repeat, "error", c->error));
    json_t *line = json_pack(
        "{ss ss si si si si si si sb sb si si so so so* ss* ss*}", "type", "summary", "verdict",
        verdict_names[s->verdict], "passed", s->passed, "failed", s->failed, "skipped", s->skipped,
        "reached_port", s->reached_port, "library_only", s->library_only, "used_host", s->used_host,
        "finished", s->finished, "whole_tier", s->whole_tier, "left_out", omitted(r->left_out),
        "excluded", r->left_out.excluded, "deviations", deviations, "findings",
        describe_findings(r), "shrunk", shrunk, "stopped", r->stopped, "missing", r->missing);
    json_object_update_new(line,
                           json_pack("{ss* ss* so*}", "unrun", unrun_reason(r, s), "date", r->date,
                                     "seconds", s->seconds < 0 ? NULL : json_real(s->seconds)));
    census hosts = take_census(r);
    json_object_update_new(line, census_to_json(&hosts));
    census_free(&hosts);
    journal_write(j, line);
}

/* ---- Resuming ---- */

/* Release 1.0 recorded no checksums, so its reports have none to compare. */
static void check_same_file(const run_options *o, json_t *old, const json_t *now, const char *key,
                            const char *what, const char *name)
{
    json_t *sum = json_object_get(now, key);
    if (sum && !json_object_get(old, key))
        json_object_set(old, key, sum);
    if (sum && !json_equal(json_object_get(old, key), sum))
        die("%s cannot be resumed: %s %s has changed since that run began", o->reports.json, what,
            name);
}

static void check_same_member(const run_options *o, const json_t *old, const json_t *now,
                              const char *key)
{
    if (!json_equal(json_object_get(old, key), json_object_get(now, key)))
        die("%s is another run: its \"%s\" differs, so it cannot be resumed", o->reports.json, key);
}

static void check_same_run(const run_options *o, json_t *old, json_t *now)
{
    if (strcmp(member_text(old, "type"), "header") != 0)
        die("%s:1: not the header of a report, so there is no run to resume", o->reports.json);
    check_same_member(o, old, now, "selection");
    check_same_file(o, old, now, "cases_sha256", "the case file", o->selection.cases);
    check_same_file(o, old, now, "expect_sha256", "the expectation file", o->expect);
    json_t *old_port = json_object_get(old, "port"), *port = json_object_get(now, "port");
    if (json_is_object(old_port) &&
        strcmp(member_text(old_port, "name"), member_text(port, "name")) == 0) {
        check_same_file(o, old_port, port, "sha256", "the file of port", o->port.name);
        check_same_file(o, old_port, port, "libraries_sha256", "a library of port", o->port.name);
    }
    /* The edition and the goldens fix the cases, so an earlier release's run can go on. */
    const char *release = member_text(old, "suite_version");
    if (strverscmp(release, PACKAGE_VERSION) > 0)
        die("%s cannot be resumed: it is from a later release, %s", o->reports.json, release);
    json_object_set(old, "suite_version", json_object_get(now, "suite_version"));
    /* Release 1.0 recorded neither of these. */
    if (!json_object_get(old, "repeat"))
        json_object_set(old, "repeat", json_object_get(now, "repeat"));
    if (!json_object_get(old, "edition"))
        json_object_set_new(old, "edition", json_string(edition_names[EDITION_1_0]));
    const char *key;
    json_t *value;
    json_object_foreach (now, key, value)
        if (strcmp(key, "date") != 0 && strcmp(key, "host") != 0)
            check_same_member(o, old, now, key);
}

/* A run that was killed has no summary to say how long it took, but its file has a last write. */
static void take_beginning(results *r, const json_t *header, const char *path)
{
    struct tm date = {0};
    struct stat file;
    if (!strptime(member_text(header, "date"), DATE_FORMAT, &date) || stat(path, &file))
        return;
    r->date = intern(member_text(header, "date"));
    r->host = intern(member_text(header, "host"));
    r->seconds = (double)larger(file.st_mtime - timegm(&date), 0);
}

/* Returns the length of what is kept: not a summary, and not a last line that was cut short. The
 * file must be of an unfinished run with the given header. Without one, its own is taken. */
static size_t read_back(const char *path, json_t *header, results *r)
{
    const run_options *o = r->options;
    size_t size, kept = 0;
    char *text = read_file(path, MAX_JOURNAL_BYTES, &size);
    const char *end;
    for (int number = 1; (end = memchr(text + kept, '\n', size - kept)); number++) {
        json_t *line = json_loadb(text + kept, end - text - kept, 0, NULL);
        const bool is_summary = strcmp(member_text(line, "type"), "summary") == 0;
        record read;
        if (number == 1 && header)
            take_beginning(r, line, path);
        if (is_summary && header && json_object_get(line, "seconds"))
            r->seconds = json_number_value(json_object_get(line, "seconds"));
        if (number == 1 && header)
            check_same_run(o, line, header);
        else if (number == 1)
            read_header(r, json_incref(line));
        else if (is_summary && header && member_flag(line, "finished"))
            die("%s is a finished run, whose verdict was %s, so there is nothing to resume; "
                "remove it, or leave out --resume, to run the cases again",
                path, member_text(line, "verdict"));
        else if (!is_summary && (!record_from_json(line, &read) || !*read.name))
            die("%s:%d: not the record of a case", path, number);
        else if (!is_summary)
            results_put_gravest(r, &read);
        if (is_summary)
            results_restore_launches(r, line);
        json_decref(line);
        if (is_summary)
            break;
        kept = end + 1 - text;
    }
    results_restore_launches(r, NULL);
    if (kept == 0 && size && header)
        check_same_run(o, NULL, header);
    for (int i = 0; i < r->count; i++)
        r->planned += is_closing(&r->records[i]);
    free(text);
    return kept;
}

/* The file has more than the copy: a resumed run's records, and crashes on other hosts. */
void journal_recover(journal *j, const char *copy_path, results *r)
{
    if (is_file(j->path))
        journal_cut(j, read_back(j->path, NULL, r));
    else
        read_back(copy_path, NULL, r);
}

bool journal_has_ended(const journal *j)
{
    if (!is_file(j->path) || access(j->path, R_OK))
        return false;
    size_t size;
    char *text = read_file(j->path, MAX_JOURNAL_BYTES, &size);
    const bool has_summary = strstr(text, "\n{\"type\":\"summary\"");
    free(text);
    return has_summary;
}

bool journal_is_resumed(const run_options *o)
{
    return o->reports.json && o->resume && access(o->reports.json, F_OK) == 0;
}

/* What is wrong with the file is left for read_back() to say. */
edition edition_to_run(const run_options *o)
{
    struct stat info;
    if (o->selection.pinned || !journal_is_resumed(o) || stat(o->reports.json, &info) ||
        !S_ISREG(info.st_mode))
        return o->selection.edition;
    FILE *file = fopen(o->reports.json, "re");
    json_t *header = file ? json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    const int found = !header ? -1
                      : !json_object_get(header, "edition")
                          ? EDITION_1_0
                          : find_word(member_text(header, "edition"), edition_names, EDITION_COUNT);
    json_decref(header);
    if (file)
        fclose(file);
    return found < 0 ? o->selection.edition : (edition)found;
}

void journal_open(journal *j, json_t *header, results *r)
{
    json_object_set_new(header, "host", json_text(r->host));
    json_object_set(header, "port", r->port);
    const size_t kept = journal_is_resumed(r->options) ? read_back(j->path, header, r) : 0;
    journal_cut(j, kept);
    if (kept == 0)
        journal_write(j, json_incref(header));
    else if (j->copy)
        put_line(j->copy, header);
    json_decref(header);
}
