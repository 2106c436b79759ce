/* A case file as a whole: its envelope, its names, and its place in the catalogue. */
#include "case_file.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MAX_FILE_BYTES ((size_t)64 << 20)

static json_t *parse_json(const char *path, const char *text, size_t size)
{
    const size_t mark = byte_order_mark(text, size);
    json_error_t error;
    json_t *root = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        die("%s:%d:%d: %s (%s)", path, error.line, error.column, error.text,
            json_error_code(&error) == json_error_numeric_overflow
                ? "write a number this large as a string"
                : "a case file is JSON, saved as UTF-8");
    return root;
}

static void check_name(const char *path, const json_t *entry, size_t index, json_t *seen)
{
    const char *name = member_text(entry, "name");
    if (!*name || strlen(name) >= NAME_SIZE)
        die("%s: case number %zu: key \"name\": each case is an object with a name of 1 to %d "
            "bytes",
            path, index + 1, NAME_SIZE - 1);
    if (json_object_get(seen, name))
        die("%s: case \"%s\": key \"name\": an earlier case has the same name", path, name);
    json_object_set_new(seen, name, json_null());
}

/* Takes the top level, and returns its list. */
static json_t *checked_cases(const char *path, json_t *root)
{
    json_t *cases = NULL, *entry;
    const json_t *version = json_object_get(root, "version");
    if (version && json_number_value(version) != FORMAT_VERSION)
        die("%s: key \"version\": this suite reads only version %d", path, FORMAT_VERSION);
    json_error_t error;
    if (json_unpack_ex(root, &error, JSON_STRICT, "{so s?o}", "cases", &cases, "version", &entry))
        die("%s: the top level is an object with \"cases\" and perhaps \"version\": %s", path,
            error.text);
    if (!json_array_size(cases))
        die("%s: key \"cases\": it is not a list of one or more cases", path);

    json_t *seen = json_object();
    size_t index;
    json_array_foreach (cases, index, entry) {
        check_name(path, entry, index, seen);
        case_file_problem(path, entry);
        scratch_reset();
    }
    json_decref(seen);
    json_incref(cases);
    json_decref(root);
    return cases;
}

json_t *case_file_parse(const char *path, const char *text, size_t size)
{
    return checked_cases(path, parse_json(path, text, size));
}

json_t *case_file_load(const char *path)
{
    size_t size;
    char *text = read_file(path, MAX_FILE_BYTES, &size);
    json_t *cases = case_file_parse(path, text, size);
    free(text);
    return cases;
}

int case_file_ranks(const json_t *entry)
{
    return (int)json_array_size(json_object_get(entry, "inputs"));
}

/* ---- One case ---- */

/* The key "op" chooses among the operations of all families. */
problem *case_file_problem(const char *path, const json_t *entry)
{
    reader r = {.file = path, .name = member_text(entry, "name"), .object = entry};
    take(&r, "name");
    take_text(&r, "note");
    int count = 0;
    for (const family *const *f = families; *f; f++)
        count += (*f)->operation_count;
    const char **names = scratch(count * sizeof *names), **next = names;
    for (const family *const *f = families; *f; next += (*f++)->operation_count)
        memcpy(next, (*f)->operations, (*f)->operation_count * sizeof *next);

    const family *const *f = families;
    int op = take_word(&r, "op", names, count, -1);
    for (; op >= (*f)->operation_count; f++)
        op -= (*f)->operation_count;
    return (*f)->read(&r, op);
}

void read_common_keys(reader *r, problem *p)
{
    p->memory = take_word(r, "memory", memory_names, MEMORY_COUNT, MEMORY_ALIGNED);
    p->rule =
        take(r, "rule") ? 1 + take_word(r, "rule", rule_names + 1, RULE_COUNT - 1, -1) : NO_RULE;
    p->exact = take_flag(r, "exact");
    p->expect_error = take_flag(r, "expect_error");
    p->expect_message = take_text(r, "expect_message");
    if (p->expect_message && !p->expect_error)
        reject(r, "expect_message", "it goes with \"expect_error\": true");
}

/* ---- In a list ---- */

typedef struct file_row {
    const json_t *entry;
    bool built_in;
} file_row;

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const file_row *row = c->row;
    problem *p = case_file_problem("", row->entry);
    /* The suite's own cases leave a port its choice of order, unless it is run with --exact. */
    p->exact &= !row->built_in;
    return p;
}

static void offer_entry(case_list *list, file_row row, bool without_port)
{
    if (case_file_ranks(row.entry) != list->ranks)
        return;
    const problem *p = case_file_problem("", row.entry);
    char name[NAME_SIZE];
    p->family->name(p, name, sizeof name);
    test_case c = {.name = member_text(row.entry, "name"),
                   .kind = name,
                   .bytes = problem_bytes(p),
                   .without_port = without_port,
                   .build = build,
                   .row = &row};
    if (row.built_in) {
        append(name, sizeof name, ".");
        append_extents(name, sizeof name, p->inputs->ndim, p->inputs->shape);
        append(name, sizeof name, ".%s", c.name);
        c.name = name;
        c.kind = NULL;
    }
    offer_case(list, c, sizeof row);
    scratch_reset();
}

void offer_file_cases(case_list *list, const json_t *cases)
{
    for (size_t i = 0; i < json_array_size(cases); i++)
        offer_entry(list, (file_row){json_array_get(cases, i), false}, false);
}

typedef struct case_editions {
    edition added, legal_since;
} case_editions;

static void parse_embedded(embedded_cases *file)
{
    static const char path[] = "built-in cases";
    json_t *root = parse_json(path, file->text, strlen(file->text));
    json_t *cases = json_object_get(root, "cases"), *entry;
    file->editions = allocate(json_array_size(cases) * sizeof *file->editions);
    size_t i;
    json_array_foreach (cases, i, entry) {
        reader r = {.file = path, .name = member_text(entry, "name"), .object = entry};
        file->editions[i].added = take_edition(&r, "edition");
        file->editions[i].legal_since = take_edition(&r, "legal_since");
        json_object_del(entry, "edition");
        json_object_del(entry, "legal_since");
    }
    file->cases = checked_cases(path, root);
}

void offer_embedded_cases(case_list *list, embedded_cases *file)
{
    if (!file->cases)
        parse_embedded(file);
    for (size_t i = 0; i < json_array_size(file->cases); i++)
        if (file->editions[i].added == list->edition)
            offer_entry(list, (file_row){json_array_get(file->cases, i), true},
                        list->selection->edition < file->editions[i].legal_since);
}
