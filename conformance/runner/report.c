#include "report.h"

#include "checksum.h"
#include "expectations.h"
#include "goldens.h"
#include "port_under_test.h"
#include "recipe.h"
#include "world.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define CLOSING "run.close"

static results current;

tally tally_of(const json_t *record)
{
    switch (record_status(record)) {
    case STATUS_PASS: return TALLY_PASSED;
    case STATUS_UNSUPPORTED:
    case STATUS_EXPECTED_FAIL: return TALLY_SKIPPED;
    default: return TALLY_FAILED;
    }
}

const test_case *closing_case(int ranks)
{
    static char name[32];
    static test_case c = {.name = name, .kind = CLOSING ".none.none"};
    snprintf(name, sizeof name, ranks ? CLOSING ".r%d" : CLOSING, ranks);
    c.ranks = ranks;
    return &c;
}

bool is_closing(const json_t *record)
{
    return strcmp(member_text(record, "operation"), CLOSING) == 0;
}

bool is_library_pass(const json_t *record)
{
    return tally_of(record) == TALLY_PASSED && !member_flag(record, "reached_port");
}

static json_t *word_array(const pattern_list *list)
{
    json_t *array = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->words[i]));
    return array;
}

/* Everything that decides which cases run and how they are judged. */
static json_t *describe_selection(const int *groups, int count)
{
    json_t *ranks = json_array(), *port_options = json_array();
    for (int i = 1; i < count; i++)
        json_array_append_new(ranks, json_integer(groups[i]));
    for (int i = 0; i < options.port_option_count; i++)
        json_array_append_new(port_options,
                              json_pack("[oo]", json_text(options.port_options[i].key),
                                        json_text(options.port_options[i].value)));
    json_t *selection = json_pack(
        "{ss so so so s[ii] sb so so so}", "tier", tier_names[options.tier], "patterns",
        word_array(&options.patterns), "ranks", ranks, "cases",
        options.cases ? json_text(options.cases) : json_null(), "shard", options.shard,
        options.shards, "exact", options.exact, "require", word_array(&options.required), "expect",
        options.expect ? json_text(options.expect) : json_null(), "port_options", port_options);
    if (options.random)
        json_object_set_new(selection, "random",
                            json_pack("[iI]", options.random, (json_int_t)options.seed));
    return selection;
}

static bool is_whole_tier(void)
{
    return !options.patterns.count && !options.rank_count && !options.cases && !options.random &&
           options.shards == 1 && mpi_version() && !started_by_launcher() && !options.in_process;
}

static bool is_same_file(const struct stat *file, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

void check_report_path(const char *path)
{
    if (!path)
        return;
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    if (exists && (is_same_file(&file, options.cases) || is_same_file(&file, options.expect) ||
                   is_same_file(&file, options.port)))
        die("cannot write %s: the run reads that file", path);
    if (exists && S_ISFIFO(file.st_mode))
        return;
    const int descriptor = open(path, O_WRONLY | O_CREAT, 0666);
    if (descriptor < 0)
        die("cannot write %s: %s", path, strerror(errno));
    close(descriptor);
    if (!exists)
        unlink(path);
}

static void record_checksum(const char *key, const char *path)
{
    if (path)
        json_object_set_new(current.header, key, json_string(checksum_of_file(path).hex));
}

void report_prepare(const int *groups, int count)
{
    const char *goldens = goldens_verify();
    if (options.expect)
        expectations_load(options.expect);
    for (int i = 0; i < count; i++) {
        case_list list = select_cases(groups[i]);
        current.planned += list.count;
        case_list_free(&list);
    }
    if (current.planned == 0)
        die("no case matches; `tensor-conform list` shows the names, by --tier and --ranks");
    const char *const reports[] = {options.json, options.junit, options.html};
    for (int i = 0; i < COUNT(reports); i++) {
        check_report_path(reports[i]);
        const char *next = reports[(i + 1) % COUNT(reports)];
        if (reports[i] && next && strcmp(reports[i], next) == 0)
            die("cannot write two reports to %s", next);
    }
    current.records = json_object();
    current.header =
        json_pack("{ss si ss ss so so si sb si}", "type", "header", "format_version",
                  FORMAT_VERSION, "suite_version", PACKAGE_VERSION, "goldens_sha256", goldens,
                  "mpi", mpi_version() ? json_text(mpi_version()) : json_null(), "selection",
                  describe_selection(groups, count), "repeat", options.repeat, "whole_tier",
                  is_whole_tier(), "planned", current.planned);
    record_checksum("cases_sha256", options.cases);
    record_checksum("expect_sha256", options.expect);
}

bool report_has(const char *name)
{
    return json_object_get(current.records, name);
}

void report_output(const char *line)
{
    text_clear_progress();
    fflush(output());
    print_text(stderr, line);
    fputc('\n', stderr);
}

/* Field `index` of a dotted name, and `count` - 1 fields after it. */
static json_t *name_fields(const char *name, int index, int count)
{
    for (; index; index--)
        name += strcspn(name, ".") + 1;
    size_t length = strcspn(name, ".");
    for (; count > 1; count--)
        length += 1 + strcspn(name + length + 1, ".");
    return json_stringn(name, length);
}

static void set_status(json_t *record, case_status s)
{
    json_object_set_new(record, "status", json_string(status_names[s]));
}

static void apply_demands(const char *name, json_t *record)
{
    if (record_status(record) == STATUS_UNSUPPORTED && matches_any(&options.required, name)) {
        set_status(record, STATUS_FAIL);
        json_object_set_new(
            record, "message",
            json_sprintf("required, but unsupported: %s", member_text(record, "message")));
    }
    bool sometimes = false;
    const char *reason = expected_failure(name, &sometimes);
    const tally as = tally_of(record);
    if (!reason || as == TALLY_SKIPPED || (as == TALLY_PASSED && sometimes))
        return;
    json_object_set_new(record, "reason", json_text(reason));
    set_status(record, as == TALLY_FAILED ? STATUS_EXPECTED_FAIL : STATUS_UNEXPECTED_PASS);
    if (as == TALLY_PASSED)
        json_object_set_new(record, "message", json_string("it passed, and is listed as failing"));
}

static json_t *complete_record(const test_case *c, json_t *outcome_part)
{
    const char *kind = c->kind ? c->kind : c->name;
    json_t *record = json_pack("{ss so so so so si}", "type", "case", "name", json_text(c->name),
                               "status", json_null(), "operation", name_fields(kind, 0, 2), "dtype",
                               name_fields(kind, c->ranks ? 3 : 2, 1), "ranks", c->ranks);
    json_object_update(record, outcome_part);
    json_decref(outcome_part);
    apply_demands(c->name, record);
    if (tally_of(record) == TALLY_FAILED && !is_closing(record)) {
        char *command = repeat_command(c);
        json_object_set_new(record, "repeat", json_text(command));
        free(command);
    }
    return record;
}

bool report_case(const test_case *c, json_t *outcome_part)
{
    json_t *record = complete_record(c, outcome_part);
    json_object_set_new(current.records, c->name, record);
    current.planned += is_closing(record);
    journal_write(record);
    text_progress(&current, record);
    return !options.fail_fast || tally_of(record) != TALLY_FAILED;
}

void report_alone(const test_case *c, json_t *outcome_part)
{
    if (options.expect)
        expectations_load(options.expect);
    json_t *record = complete_record(c, outcome_part);
    journal_write(record);
    text_failure(record);
    puts(options.json
             ? "The run ends here. The same command with --resume goes on after this case."
             : "The run ends here. With --json FILE, --resume could go on after this case.");
    json_decref(record);
}

/* The rules that passing cases did not keep: for each, how many cases, and the first. */
static json_t *found_deviations(void)
{
    json_t *by_rule = json_object(), *list = json_array(), *record;
    const char *name;
    json_object_foreach (current.records, name, record) {
        const char *broken = member_text(record, "deviation");
        if (!*broken)
            continue;
        if (!json_object_get(by_rule, broken)) {
            json_t *entry = json_pack("{ss si sO}", "rule", broken, "cases", 0, "example",
                                      json_object_get(record, "name"));
            json_object_set(by_rule, broken, entry);
            json_array_append_new(list, entry);
        }
        json_t *cases = json_object_get(json_object_get(by_rule, broken), "cases");
        json_integer_set(cases, json_integer_value(cases) + 1);
    }
    json_decref(by_rule);
    return list;
}

/* With the default port the library itself is under test, so any pass counts. */
static const char *verdict_of(const int *totals, int reached, bool finished, bool deviates)
{
    if (totals[TALLY_FAILED])
        return "fail";
    if (!finished)
        return "incomplete";
    if (!(strcmp(options.port, "cpu") == 0 ? totals[TALLY_PASSED] : reached))
        return "nothing_ran";
    return deviates ? "pass_with_deviations" : "pass";
}

static void summarize(bool finished)
{
    int totals[TALLY_COUNT] = {0}, library = 0, used_host = 0;
    const char *name;
    json_t *record;
    json_object_foreach (current.records, name, record) {
        totals[tally_of(record)]++;
        library += is_library_pass(record);
        used_host += member_flag(record, "used_host");
    }
    json_t *found = found_deviations();
    const json_t *declared = json_object_get(json_object_get(current.header, "port"), "deviations");
    const int reached = totals[TALLY_PASSED] - library;
    current.summary = json_pack(
        "{ss ss si si si si si si sb sb so}", "type", "summary", "verdict",
        verdict_of(totals, reached, finished, json_array_size(declared) + json_array_size(found)),
        "passed", totals[TALLY_PASSED], "failed", totals[TALLY_FAILED], "skipped",
        totals[TALLY_SKIPPED], "reached_port", reached, "library_only", library, "used_host",
        used_host, "finished", finished, "whole_tier", finished && is_whole_tier(), "deviations",
        found);
}

/* A file, unlike a pipe or a terminal, can be written again. */
static bool is_file(const char *path)
{
    struct stat file;
    return path && strncmp(path, "/dev/", 5) != 0 &&
           (stat(path, &file) != 0 || S_ISREG(file.st_mode));
}

/* If the run is killed, these must not be left with an earlier run's pass. */
static void write_as_unfinished(void)
{
    summarize(false);
    if (is_file(options.junit))
        write_junit(&current, options.junit);
    if (is_file(options.html))
        write_html(&current, options.html);
    json_decref(current.summary);
    current.summary = NULL;
}

void report_withdraw_earlier(void)
{
    if (!port_is_present() || journal_is_resumed())
        return;
    if (is_file(options.json))
        journal_cut(0);
    write_as_unfinished();
}

void report_begin(json_t *port_description)
{
    const char *name;
    json_t *record;
    json_object_set_new(current.header, "port", port_description);
    journal_open(&current);
    json_object_foreach (current.records, name, record)
        current.planned += is_closing(record);
    text_header(&current);
    write_as_unfinished();
}

int report_end(bool finished)
{
    summarize(finished || (int)json_object_size(current.records) >= current.planned);
    if (options.random)
        json_object_set_new(current.summary, "shrunk", shrink_failures(current.records));
    journal_write(current.summary);
    if (options.junit)
        write_junit(&current, options.junit);
    if (options.html)
        write_html(&current, options.html);
    text_summary(&current);
    return member_integer(current.summary, "failed")                          ? EXIT_FAILURES
           : strncmp(member_text(current.summary, "verdict"), "pass", 4) == 0 ? 0
                                                                              : EXIT_TROUBLE;
}
