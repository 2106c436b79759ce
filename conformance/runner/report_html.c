/* The HTML report: one page with no script. It holds counts and examples rather than every case, so
 * its size does not grow with the run. */
#include "report.h"

#include "markup.h"

#include <string.h>

#define FINDINGS_SHOWN 200
#define NAMES_SHOWN 25

static const char style[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2128;background:#fff;max-width:72rem;"
    "margin:2rem auto;padding:0 1rem}"
    "h1{padding:.7rem 1rem;border-radius:6px;font-size:1.5rem}h1 small{font-weight:400}"
    "h2{margin-top:2.2rem;border-bottom:1px solid #d0d7de}h3{margin:1.3rem 0 .4rem;font-size:1rem}"
    "table{border-collapse:collapse}th{text-align:left;font-weight:600;vertical-align:top}"
    ".facts th{color:#57606a;padding-right:1.2rem;white-space:nowrap}.facts "
    "td,li,h3{overflow-wrap:anywhere}"
    ".scroll{overflow-x:auto}.grid th,.grid td{border:1px solid #d0d7de;padding:.15rem .55rem}"
    ".grid "
    "td{text-align:right;font-variant-numeric:tabular-nums;min-width:2.2rem;white-space:nowrap}"
    ".pass{background:#d9f2df}.fail{background:#fbd5d5;font-weight:600}.skip{background:#fdf1c7}"
    "section{border-left:4px solid #cf222e;padding-left:1rem}section .grid{margin:.6rem 0}"
    "section .grid td,li{font-family:ui-monospace,monospace;font-size:.9em}";

static void put_fact(FILE *file, const char *label, const char *text)
{
    markup(file, "<tr><th>@<td>@\n", label, text);
}

/* The values go side by side in a table of their own. */
static void put_other_fact(FILE *file, const char *label, const char *text)
{
    if (strcmp(label, "expected") != 0 && strcmp(label, "actual") != 0)
        put_fact(file, label, text);
}

static void put_verdict(FILE *file, const results *r)
{
    static const struct {
        const char *verdict, *style, *words;
    } headings[] = {{"pass", "pass", "Passed"},
                    {"pass_with_deviations", "skip", "Passed, with deviations"},
                    {"incomplete", "skip", "Incomplete"},
                    {"nothing_ran", "skip", "No verdict"},
                    {"fail", "fail", "Failed"}};
    for (int i = 0; i < COUNT(headings); i++)
        if (strcmp(headings[i].verdict, member_text(r->summary, "verdict")) == 0)
            markup(file, "<h1 class=@>@", headings[i].style, headings[i].words);
    fprintf(file, " <small>%lld passed, %lld failed, %lld skipped",
            member_integer(r->summary, "passed"), member_integer(r->summary, "failed"),
            member_integer(r->summary, "skipped"));
    if (member_integer(r->summary, "library_only"))
        fprintf(file, "; %lld of the passes reached the port",
                member_integer(r->summary, "reached_port"));
    fputs("</small></h1>\n<table class=facts>\n", file);
    fact_sink facts = {file, put_fact};
    run_facts(&facts, r);
    verdict_facts(&facts, r);
    fputs("</table>\n", file);
}

static void put_finding(FILE *file, const json_t *finding)
{
    const json_t *example = json_object_get(finding, "example"),
                 *records = json_object_get(finding, "records");
    const size_t size = finding_size(finding);
    markup(file, "<section><h3>@", member_text(finding, "title"));
    fprintf(file, " &mdash; %zu case%s</h3>\n<table class=facts>\n", size, size == 1 ? "" : "s");
    fact_sink facts = {file, put_other_fact};
    finding_facts(&facts, finding);
    put_fact(file, "smallest", member_text(example, "name"));
    failure_facts(&facts, example);
    fputs("</table>\n", file);
    if (json_object_get(example, "coordinate"))
        markup(file,
               "<table class=grid><tr><th><th>expected<th>actual\n"
               "<tr><th>value<td>@<td class=fail>@\n<tr><th>bits<td>@<td class=fail>@</table>\n",
               member_text(example, "expected"), member_text(example, "actual"),
               member_text(example, "expected_bits"), member_text(example, "actual_bits"));
    fputs("<details><summary>Cases</summary><ul>\n", file);
    for (size_t i = 0; i < size && i < NAMES_SHOWN; i++)
        markup(file, "<li>@\n", member_text(json_array_get(records, i), "name"));
    if (size > NAMES_SHOWN)
        fprintf(file, "<li>and %zu more\n", size - NAMES_SHOWN);
    fputs("</ul></details></section>\n", file);
}

static void put_skip(FILE *file, const json_t *cause)
{
    fprintf(file, "<p>%zu ", finding_size(cause));
    markup(file, "@ (@)\n", skip_reason(json_object_get(cause, "example")),
           member_text(cause, "operations"));
}

static void put_causes(FILE *file, const results *r, tally of, const char *heading,
                       void (*put)(FILE *, const json_t *))
{
    json_t *causes = find_causes(r, of);
    const size_t count = json_array_size(causes);
    if (count)
        markup(file, "<h2>@</h2>\n", heading);
    for (size_t i = 0; i < count && i < FINDINGS_SHOWN; i++)
        put(file, json_array_get(causes, i));
    if (count > FINDINGS_SHOWN)
        fprintf(file, "<p>There are %zu more.\n", count - FINDINGS_SHOWN);
    json_decref(causes);
}

/* ---- Grids ---- */

static void put_cell(FILE *file, const json_t *counts)
{
    const json_int_t passed = json_integer_value(json_array_get(counts, TALLY_PASSED));
    const json_int_t failed = json_integer_value(json_array_get(counts, TALLY_FAILED));
    const json_int_t all =
        passed + failed + json_integer_value(json_array_get(counts, TALLY_SKIPPED));
    const json_int_t library = json_integer_value(json_array_get(counts, COLUMN_LIBRARY));
    if (all == 0)
        fputs("<td>", file);
    else if (passed == all)
        fprintf(file, "<td class=pass>%lld", all);
    else if (failed)
        fprintf(file, "<td class=fail>&#10007;%lld/%lld", failed, all);
    else
        fprintf(file, "<td class=skip>%lld/%lld", passed, all);
    if (library)
        fprintf(file, " <small>+%lld</small>", library);
}

static json_t *table_in(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

static void put_grid(FILE *file, const char *title, json_t *rows)
{
    const char *op;
    json_t *row;
    markup(file, "<h3>@</h3>\n<div class=scroll><table class=grid><tr><th>", title);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        markup(file, "<th>@", tensor_dtype_name(dtype));
    json_object_foreach (rows, op, row) {
        markup(file, "\n<tr><th>@", op);
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            put_cell(file, json_object_get(row, tensor_dtype_name(dtype)));
    }
    fputs("</table></div>\n", file);
}

static void put_grids(FILE *file, const results *r)
{
    json_t *grids = json_object(), *value;
    const char *key;
    json_object_foreach (r->records, key, value) {
        char title[48] = "Tensors and pooling";
        const json_int_t ranks = member_integer(value, "ranks");
        if (ranks)
            snprintf(title, sizeof title, "Collectives on %lld rank%s", ranks,
                     ranks == 1 ? "" : "s");
        count_record(table_in(table_in(grids, title), member_text(value, "operation")),
                     member_text(value, "dtype"), value);
    }
    fputs("<h2>By operation, type and rank count</h2>\n<p><span class=pass>12</span> all passed; "
          "<span class=fail>&#10007;3/12</span> three failed; <span class=skip>9/12</span> nine "
          "passed and the rest were skipped; <small>+2</small> two more passed without reaching "
          "the port.\n",
          file);
    json_object_foreach (grids, key, value)
        put_grid(file, key, value);
    json_decref(grids);
}

static void put_rules(FILE *file, const results *r)
{
    json_t *citing = count_by(r, "rules"), *broken = count_by(r, "rule");
    fputs("<h2>By rule</h2>\n<table class=grid><tr><th>rule<th>cases that test it<th>failures "
          "charged to it\n",
          file);
    for (int i = 1; i < RULE_COUNT; i++) {
        const json_int_t charged = json_integer_value(
            json_array_get(json_object_get(broken, rule_names[i]), TALLY_FAILED));
        markup(file, "<tr><th>@", rule_names[i]);
        put_cell(file, json_object_get(citing, rule_names[i]));
        fprintf(file, "<td%s>%lld\n", charged ? " class=fail" : "", charged);
    }
    fputs("</table>\n", file);
    json_decref(citing);
    json_decref(broken);
}

void write_html(const results *r, const char *path)
{
    FILE *file = markup_open(path);
    markup(
        file,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
        "<meta name=viewport content=\"width=device-width\">\n<title>tensor-conform: @</title>\n",
        member_text(json_object_get(r->header, "port"), "name"));
    fprintf(file, "<style>%s</style>\n", style);
    put_verdict(file, r);
    put_causes(file, r, TALLY_FAILED, "Findings", put_finding);
    put_causes(file, r, TALLY_SKIPPED, "Skipped", put_skip);
    put_grids(file, r);
    put_rules(file, r);
    fputs("</html>\n", file);
    markup_close(file, path);
}
