/* `tensor-conform report` for a soak. The file is checked here, so that the reports can trust it.
 */
#include "content.h"
#include "soak_report.h"

#include "base/files.h"
#include "runner/report/report.h"

#include <math.h>
#include <stdlib.h>

/* What is_soak_file() looks through. */
#define OPENING_BYTES 4096

typedef enum record_type { HEADER, HOST, LINK_ERRORS, COLLECTIVE, SUMMARY, TYPE_COUNT } record_type;

static const char *const type_names[TYPE_COUNT] = {"header", "host", "errors", "collective",
                                                   "summary"};

/* Each member has a kind: t for text, c for a count, i for an integer, n for a number that is not
 * negative, f for a flag, or o for an object. A '?' allows null, and a '*' makes it a list. */
static const char *const members[TYPE_COUNT] = {
    [HEADER] = "format_version:c command:t suite_version:t mpi:t? transport:t? port:t date:t "
               "planned_seconds:n min_bandwidth:n? repeat:t hosts:t* rank_hosts:c*",
    [HOST] = "name:t messages:c bytes:n errors_sent:c errors_received:c errors_local:c "
             "errors_in_world:c meetings:c* bandwidth:n?* latency:n?* errors:c*",
    [LINK_ERRORS] = "from:t to:t messages:c moves:c reductions:c failed_calls:c bits_set:c "
                    "bits_cleared:c mask:t first:t",
    [COLLECTIVE] = "operation:t bytes:c calls:c us:n? algorithm_bandwidth:n? bus_bandwidth:n? "
                   "slowest_rank:i? slowest_host:t? wrong:c",
    [SUMMARY] = "verdict:t final:f finished:f stopped:t? seconds:n rounds:c pairs:c "
                "pairs_tested:c messages:c bytes:n errors:c largest_bytes:c notes:t* "
                "suspect_count:c suspects:o*"};
static const char suspect_members[] = "hosts:t* kind:t cause:t evidence:t*";

static bool is_of_kind(const json_t *value, const char *kind)
{
    if (json_is_null(value))
        return kind[1] == '?';
    switch (*kind) {
    case 't': return json_is_string(value);
    case 'c': return json_is_integer(value) && json_integer_value(value) >= 0;
    case 'i': return json_is_integer(value);
    case 'n': return json_is_number(value) && json_number_value(value) >= 0;
    case 'f': return json_is_boolean(value);
    default: return json_is_object(value);
    }
}

static bool is_list_of(const json_t *list, const char *kind)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        if (!is_of_kind(item, kind))
            return false;
    return json_is_array(list);
}

static _Noreturn void die_of_member(const text_file *file, const char *key)
{
    die("%s:%d: a damaged file: \"%s\" is missing, or is not as a soak writes it", file->path,
        file->line, key);
}

static void check_members(const text_file *file, const json_t *entry, const char *list)
{
    char key[32], kind[4];
    for (int used; sscanf(list, " %31[^:]:%3s%n", key, kind, &used) == 2; list += used)
        if (!(strchr(kind, '*') ? is_list_of : is_of_kind)(json_object_get(entry, key), kind))
            die_of_member(file, key);
}

/* As find_word(), but the letters' case counts. */
static int place_of(const json_t *entry, const char *key, const char *const *words, int count)
{
    const int found = find_word(member_text(entry, key), words, count);
    return found >= 0 && strcmp(member_text(entry, key), words[found]) == 0 ? found : -1;
}

static void check_header(const text_file *file, const json_t *header)
{
    const json_int_t hosts = (json_int_t)json_array_size(json_object_get(header, "hosts"));
    size_t i;
    const json_t *place;
    json_array_foreach (json_object_get(header, "rank_hosts"), i, place)
        if (json_integer_value(place) >= hosts)
            die_of_member(file, "rank_hosts");
}

static void check_host(const text_file *file, const json_t *host, const json_t *names, size_t index)
{
    static const char *const rows[] = {"meetings", "bandwidth", "latency", "errors"};
    if (!json_equal(json_object_get(host, "name"), json_array_get(names, index)))
        die("%s:%d: a damaged file: this is not the next of the header's hosts", file->path,
            file->line);
    for (int i = 0; i < COUNT(rows); i++)
        if (json_array_size(json_object_get(host, rows[i])) != json_array_size(names))
            die_of_member(file, rows[i]);
}

static void check_summary(const text_file *file, const json_t *entry)
{
    if (place_of(entry, "verdict", soak_verdict_names, SOAK_VERDICTS) < 0)
        die_of_member(file, "verdict");
    size_t i;
    const json_t *suspect;
    json_array_foreach (json_object_get(entry, "suspects"), i, suspect) {
        check_members(file, suspect, suspect_members);
        const size_t hosts = json_array_size(json_object_get(suspect, "hosts"));
        if (hosts < 1 || hosts > 2)
            die_of_member(file, "hosts");
    }
}

/* Returns the record's type. `earlier` has those before it, and `last` is the type of their last.
 */
static int check_record(const text_file *file, const json_t *entry, const json_t *earlier, int last)
{
    const int type = place_of(entry, "type", type_names, TYPE_COUNT);
    const json_t *names = json_object_get(json_array_get(earlier, 0), "hosts");
    const size_t index = json_array_size(earlier);
    if (type == HEADER && member_integer(entry, "format_version") > FORMAT_VERSION)
        die("%s:%d: a later release, %s, has written this, and only that can read it", file->path,
            file->line, member_text(entry, "suite_version"));
    if (last == SUMMARY)
        die("%s:%d: it follows the summary; a file holds one soak", file->path, file->line);
    if (type < 0)
        die_of_member(file, "type");
    if (type < last || (type == HEADER) != (index == 0) ||
        (type > HOST && index <= json_array_size(names)))
        die("%s:%d: a damaged file: a record is missing here, or out of order", file->path,
            file->line);
    check_members(file, entry, members[type]);
    if (type == HEADER)
        check_header(file, entry);
    else if (type == HOST)
        check_host(file, entry, names, index - 1);
    else if (type == SUMMARY)
        check_summary(file, entry);
    return type;
}

static json_t *read_records(const char *path)
{
    size_t size;
    char *text = read_file(path, MAX_JOURNAL_BYTES, &size);
    text_file file = text_file_of(path, text, size);
    json_t *records = json_array();
    int last = HEADER;
    for (const char *line; (line = next_line(&file));) {
        json_error_t error;
        json_t *entry = json_loads(line, JSON_REJECT_DUPLICATES, &error);
        if (!entry)
            die("%s:%d: a damaged file: the line is cut short, or is not JSON: %s", path, file.line,
                error.text);
        last = check_record(&file, entry, records, last);
        json_array_append_new(records, entry);
    }
    if (last != SUMMARY)
        die("%s: a damaged file: it is cut short, and has no summary", path);
    free(text);
    return records;
}

/* ---- A pass must follow from the records ---- */

static bool has_errors(const soak_view *v)
{
    bool found = member_integer(v->summary, "errors") || json_array_size(v->errors);
    for (size_t i = 0; i < json_array_size(v->collectives); i++)
        found |= member_integer(json_array_get(v->collectives, i), "wrong") > 0;
    for (int from = 0; from < v->count; from++) {
        found |= v->hosts[from].errors > 0;
        for (int to = 0; to < v->count; to++)
            found |= link_value(v, ERRORS, from, to) > 0;
    }
    return found;
}

static bool has_untested_pair(const soak_view *v)
{
    for (int a = 0; a < v->count; a++)
        for (int b = 0; b < a; b++)
            if (isnan(link_value(v, ERRORS, a, b)) && isnan(link_value(v, ERRORS, b, a)))
                return true;
    return member_integer(v->summary, "pairs_tested") < member_integer(v->summary, "pairs");
}

static const char *obstacle_to_pass(const soak_view *v)
{
    if (!member_flag(v->summary, "final") || !member_flag(v->summary, "finished"))
        return "the soak did not finish";
    if (suspect_count(v))
        return "there are suspects";
    if (has_errors(v))
        return "there were errors";
    if (!v->count || !member_integer(v->summary, "messages"))
        return "nothing was sent";
    return has_untested_pair(v) ? "some hosts never met" : NULL;
}

static void check_verdict(const char *path, const json_t *records)
{
    soak_view v = view_open(records);
    const char *obstacle = obstacle_to_pass(&v);
    if (obstacle && strcmp(member_text(v.summary, "verdict"), soak_verdict_names[SOAK_PASS]) == 0)
        die("%s: a damaged file: its verdict is a pass, but %s", path, obstacle);
    view_close(&v);
}

/* ---- The command ---- */

/* A header that is cut short is still a soak's, and gets a soak's error. */
bool is_soak_file(const char *path)
{
    FILE *file = is_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char opening[OPENING_BYTES] = "";
    const size_t size = fread(opening, 1, sizeof opening - 1, file);
    fseek(file, (long)byte_order_mark(opening, size), SEEK_SET);
    json_t *header = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
    const bool is_soak = header ? strcmp(member_text(header, "command"), "soak") == 0
                                : strstr(opening, "\"command\":\"soak\"") != NULL;
    json_decref(header);
    fclose(file);
    return is_soak;
}

int soak_render_stored(const run_options *o)
{
    if (o->selection.patterns.count != 1)
        die("a soak's report cannot be merged with another; give one file");
    if (o->reports.junit)
        die("a soak has no JUnit report; use --json or --html");
    const char *path = o->selection.patterns.words[0];
    json_t *records = read_records(path);
    check_verdict(path, records);
    check_report_paths(o);
    write_last_soak_files(records, &o->reports);
    soak_print(records);
    const int status = soak_exit_status(records);
    json_decref(records);
    return status;
}
