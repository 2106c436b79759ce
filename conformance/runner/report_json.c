/* The JSON Lines report, written as the run goes so that it can be resumed. */
#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES ((size_t)1 << 30)

static FILE *journal;

static _Noreturn void die_of_file(void)
{
    die("cannot write %s: %s", options.json, strerror(errno));
}

/* A pipe or a terminal has no length to set, and a new file needs none. */
void journal_cut(size_t length)
{
    if (options.json && truncate(options.json, (off_t)length) && errno != EINVAL && errno != ENOENT)
        die_of_file();
}

void journal_write(const json_t *line)
{
    if (!options.json)
        return;
    /* Appending, since a supervisor may add the case that ends a run. */
    if (!journal && !(journal = fopen(options.json, "ae")))
        die_of_file();
    if (json_dumpf(line, journal, JSON_COMPACT) || putc('\n', journal) == EOF || fflush(journal))
        die_of_file();
}

/* Release 1.0 recorded no checksums, so its reports have none to compare. */
static void check_same_file(json_t *old, const json_t *now, const char *key, const char *what,
                            const char *name)
{
    json_t *sum = json_object_get(now, key);
    if (sum && !json_object_get(old, key))
        json_object_set(old, key, sum);
    if (sum && !json_equal(json_object_get(old, key), sum))
        die("%s cannot be resumed: %s %s has changed since that run began", options.json, what,
            name);
}

static void check_same_member(const json_t *old, const json_t *now, const char *key)
{
    if (!json_equal(json_object_get(old, key), json_object_get(now, key)))
        die("%s is another run: its \"%s\" differs, so it cannot be resumed", options.json, key);
}

static void check_same_run(json_t *old, json_t *now)
{
    if (strcmp(member_text(old, "type"), "header") != 0)
        die("%s:1: not the header of a report, so there is no run to resume", options.json);
    check_same_member(old, now, "selection");
    check_same_file(old, now, "cases_sha256", "the case file", options.cases);
    check_same_file(old, now, "expect_sha256", "the expectation file", options.expect);
    json_t *old_port = json_object_get(old, "port"), *port = json_object_get(now, "port");
    if (json_is_object(old_port) &&
        strcmp(member_text(old_port, "name"), member_text(port, "name")) == 0) {
        check_same_file(old_port, port, "sha256", "the file of port", options.port);
        check_same_file(old_port, port, "libraries_sha256", "a library of port", options.port);
    }
    if (!json_object_get(old, "repeat")) /* Release 1.0 did not record it. */
        json_object_set(old, "repeat", json_object_get(now, "repeat"));
    const char *key;
    json_t *value;
    json_object_foreach (now, key, value)
        check_same_member(old, now, key);
}

/* A supervisor may add a crash to a case that rank 0 has reported. The first failure counts. */
static bool outweighs(const json_t *record, const json_t *earlier)
{
    return !earlier || (tally_of(record) == TALLY_FAILED && tally_of(earlier) != TALLY_FAILED);
}

/* Returns the length of what is kept: not a summary, and not a last line that was cut short. */
static size_t read_back(results *r)
{
    size_t size, kept = 0;
    char *text = read_file(options.json, MAX_FILE_BYTES, &size);
    const char *end;
    for (int number = 1; (end = memchr(text + kept, '\n', size - kept)); number++) {
        json_t *line = json_loadb(text + kept, end - text - kept, 0, NULL);
        const bool is_summary = strcmp(member_text(line, "type"), "summary") == 0;
        const char *name = member_text(line, "name");
        if (number == 1)
            check_same_run(line, r->header);
        else if (is_summary && member_flag(line, "finished"))
            die("%s is a finished run, whose verdict was %s, so there is nothing to resume; "
                "remove it, or leave out --resume, to run the cases again",
                options.json, member_text(line, "verdict"));
        else if (!is_summary && (!*name || record_status(line) == STATUS_COUNT))
            die("%s:%d: not the record of a case", options.json, number);
        else if (!is_summary && outweighs(line, json_object_get(r->records, name)))
            json_object_set(r->records, name, line);
        json_decref(line);
        if (is_summary)
            break;
        kept = end + 1 - text;
    }
    if (kept == 0 && size)
        check_same_run(NULL, r->header);
    free(text);
    return kept;
}

bool journal_is_resumed(void)
{
    return options.json && options.resume && access(options.json, F_OK) == 0;
}

void journal_open(results *r)
{
    if (!options.json)
        return;
    const size_t kept = journal_is_resumed() ? read_back(r) : 0;
    journal_cut(kept);
    if (kept == 0)
        journal_write(r->header);
}
