/* The HTML report: one page, which needs its script only for the filter and the table of all cases.
 * A case adds text to it but no element, so a browser can open the largest run. */
#include "formats.h"

#include "base/files.h"
#include "runner/family.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The others have only their title and their cases. */
#define FINDINGS_IN_FULL 200

EMBED_TEXT(page_style, "runner/report/page.css");
EMBED_TEXT(page_script, "runner/report/page.js");

static void put_fact(FILE *file, const char *label, const char *text)
{
    static const char *const code[] = {"", "traceback", "repeat", "smallest"};
    markup(file, "<tr><th>@<td@>@\n", label,
           find_word(label, code, COUNT(code)) < 0 ? "" : " class=code", text);
}

/* The values go side by side in a table of their own. */
static void put_other_fact(FILE *file, const char *label, const char *text)
{
    if (strcmp(label, "expected") != 0 && strcmp(label, "actual") != 0)
        put_fact(file, label, text);
}

static void put_verdict(FILE *file, const results *r, const summary *s)
{
    static const struct {
        const char *style, *words;
    } headings[VERDICT_COUNT] = {[VERDICT_PASS] = {"pass", "Passed"},
                                 [VERDICT_DEVIATIONS] = {"skip", "Passed, with deviations"},
                                 [VERDICT_FAIL] = {"fail", "Failed"},
                                 [VERDICT_INCOMPLETE] = {"skip", "Incomplete"},
                                 [VERDICT_NOTHING_RAN] = {"skip", "No verdict"}};
    markup(file, "<h1 class=@>@", headings[s->verdict].style, headings[s->verdict].words);
    if (omitted(r->left_out) && s->verdict <= VERDICT_DEVIATIONS)
        fputs(s->verdict == VERDICT_PASS ? ", with cases left out" : " and cases left out", file);
    fprintf(file, " <small>%d passed, %d failed, %d skipped", s->passed, s->failed, s->skipped);
    if (s->library_only)
        fprintf(file, "; %d of the passes reached the port", s->reached_port);
    if (omitted(r->left_out))
        fprintf(file, "; %d left out", omitted(r->left_out));
    if (r->missing)
        markup(file, "; without @", r->missing);
    if (unrun_reason(r, s))
        fputs("; ranks that were asked for did not run", file);
    if (r->stopped)
        fprintf(file, "; stopped after %d of %d cases", r->count, r->planned);
    const char *about = member_text(r->port, "description");
    markup(file, "</small></h1>\n<p>@@@\n", member_text(r->port, "name"), *about ? ": " : "",
           about);
}

static void put_facts(FILE *file, void (*facts)(fact_sink *, const results *, const summary *),
                      const results *r, const summary *s)
{
    fputs("<table class=facts>\n", file);
    facts(&(fact_sink){file, put_fact, false}, r, s);
    fputs("</table>\n", file);
}

static void put_suspects(FILE *file, const results *r)
{
    fputs("<table class=facts id=suspects>\n", file);
    suspect_facts(&(fact_sink){file, put_fact, false}, r);
    fputs("</table>\n", file);
}

/* ---- Findings and skipped cases ---- */

static void put_example(FILE *file, const finding *f)
{
    const record *example = f->example;
    fputs("<table class=facts>\n", file);
    fact_sink facts = {file, put_other_fact, false};
    finding_facts(&facts, f);
    put_fact(file, "smallest", example->name);
    failure_facts(&facts, example);
    fputs("</table>\n", file);
    if (example->wrong)
        markup(file,
               "<table class=\"grid values\"><tr><th><th>expected<th>actual\n"
               "<tr><th>value<td>@<td class=fail>@\n<tr><th>bits<td>@<td class=fail>@</table>\n",
               example->expected, example->actual, example->expected_bits, example->actual_bits);
}

static void put_findings(FILE *file, const finding_list *list)
{
    if (!list->count)
        return;
    fputs("<div id=findings><h2>Findings</h2>\n", file);
    for (int number = 1; number <= list->count; number++) {
        const finding *f = &list->findings[number - 1];
        fprintf(file, "<section id=f%d data-group=f%d><h3>%d. ", number, number, number);
        markup(file, "<span class=title>@</span>", f->title);
        fprintf(file, " &mdash; <span class=count>%d</span> case%s</h3>\n", f->count,
                f->count == 1 ? "" : "s");
        if (number <= FINDINGS_IN_FULL)
            put_example(file, f);
        fputs("<details><summary>Its cases</summary><pre>\n", file);
        for (int i = 0; i < f->count; i++)
            markup(file, "@\n", f->records[i]->name);
        fputs("</pre></details></section>\n", file);
    }
    fputs("</div>\n", file);
}

static void put_skips(FILE *file, const finding_list *list)
{
    if (!list->count)
        return;
    fputs("<div id=skipped><h2>Skipped</h2>\n<table>\n", file);
    for (int number = 1; number <= list->count; number++) {
        const finding *f = &list->findings[number - 1];
        fprintf(file, "<tr data-group=s%d><td class=count>%d", number, f->count);
        markup(file, "<td><span class=title>@</span><div class=note>@; @</div>\n", skip_title(f),
               f->operations, f->types);
    }
    fputs("</table></div>\n", file);
}

/* ---- Every case, for the script ---- */

static int write_data(const char *bytes, size_t size, void *file)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<') /* It could end the script's element. */
            fputs("\\u003c", file);
        else
            putc(bytes[i], file);
    return 0;
}

/* Appends the text's number. `texts` has the numbers by their texts, in order. */
static void add_text(json_t *row, json_t *texts, const char *text)
{
    if (!json_object_get(texts, text))
        json_object_set_new(texts, text, json_integer((json_int_t)json_object_size(texts)));
    json_array_append(row, json_object_get(texts, text));
}

/* Commands are much alike but for the case's name, so they are cut in two there. */
static json_t *row_of(const record *r, const char *group, json_t *texts)
{
    static const char *const tallies[TALLY_COUNT] = {"passed", "failed", "skipped"};
    json_t *row = json_pack("[ssi]", r->name, group, r->ranks);
    add_text(row, texts, status_names[r->status]);
    add_text(row, texts, tallies[tally_of(r)]);
    add_text(row, texts, r->operation);
    add_text(row, texts, r->dtype == NO_DTYPE ? "none" : tensor_dtype_name(r->dtype));
    const char *detail = *r->reason ? r->reason : *r->matches ? r->matches : r->shape;
    char *why = format_text("%s%s%s", is_library_pass(r) ? "without reaching the port" : r->message,
                            *detail ? ": " : "", detail);
    add_text(row, texts, why);
    free(why);
    const char *name = strstr(r->repeat, r->name);
    char *before = format_text("%.*s", name ? (int)(name - r->repeat) : -1, r->repeat);
    if (*r->repeat)
        add_text(row, texts, before);
    if (*r->repeat && name)
        add_text(row, texts, name + strlen(r->name));
    free(before);
    return row;
}

typedef char group_id[16];

static void name_groups(group_id *ids, const results *r, const finding_list *list, char letter)
{
    for (int i = 0; i < list->count; i++)
        for (int at = 0; at < list->findings[i].count; at++)
            snprintf(ids[list->findings[i].records[at] - r->records], sizeof *ids, "%c%d", letter,
                     i + 1);
}

static void put_data(FILE *file, const results *r, const finding_list *failed,
                     const finding_list *skipped)
{
    group_id *ids = allocate(r->count * sizeof *ids);
    name_groups(ids, r, failed, 'f');
    name_groups(ids, r, skipped, 's');
    json_t *texts = json_object(), *rows = json_array(), *list = json_array(), *unused;
    for (int i = 0; i < r->count; i++)
        json_array_append_new(rows, row_of(&r->records[i], ids[i], texts));
    const char *text;
    json_object_foreach (texts, text, unused)
        json_array_append_new(list, json_string(text));
    json_t *data = json_pack("{so so}", "rows", rows, "texts", list);
    fputs("<script type=application/json id=data>", file);
    json_dump_callback(data, write_data, file, JSON_COMPACT);
    fprintf(file, "</script>\n<script>\n%s</script>\n", page_script);
    json_decref(data);
    json_decref(texts);
    free(ids);
}

/* ---- Grids ---- */

static void put_cell(FILE *file, const counts *c)
{
    const int passed = c->by_tally[TALLY_PASSED], failed = c->by_tally[TALLY_FAILED];
    const int all = passed + failed + c->by_tally[TALLY_SKIPPED];
    if (all == 0)
        fputs("<td>", file);
    else if (passed == all)
        fprintf(file, "<td class=pass>%d", all);
    else if (failed)
        fprintf(file, "<td class=fail>&#10007;%d/%d", failed, all);
    else
        fprintf(file, "<td class=%s>%d/%d", passed ? "skip" : "none", passed, all);
    if (c->library)
        fprintf(file, " <small>+%d</small>", c->library);
}

/* Such as "Tensors and pooling", or "Collectives on 2 ranks". */
static void put_grid_title(FILE *file, int ranks)
{
    char title[200] = "";
    for (const family *const *f = families; *f; f++)
        if ((*f)->uses_ranks == (ranks != 0))
            append(title, sizeof title, "%s%s", *title ? " and " : "", (*f)->title);
    *title = (char)toupper((unsigned char)*title);
    if (ranks)
        append(title, sizeof title, " on %d rank%s", ranks, ranks == 1 ? "" : "s");
    markup(file, "@", title);
}

static bool has_cases(const counts *c)
{
    return c->by_tally[TALLY_PASSED] || c->by_tally[TALLY_FAILED] || c->by_tally[TALLY_SKIPPED] ||
           c->library;
}

/* The rows that have this rank count, and the types that any row has. */
static void put_grid(FILE *file, const operation_counts *rows, int count, int ranks)
{
    bool shown[DTYPE_COUNT] = {false};
    fputs("<tr><th><th>all", file);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        for (int i = 0; i < count; i++)
            shown[dtype] |= has_cases(&rows[i].by_dtype[dtype]);
        if (shown[dtype])
            markup(file, "<th>@", tensor_dtype_name(dtype));
    }
    for (const operation_counts *row = rows; row < rows + count; row++) {
        if (row->ranks != ranks)
            continue;
        markup(file, "<tr><th>@", row->operation);
        put_cell(file, &row->all);
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (shown[dtype])
                put_cell(file, &row->by_dtype[dtype]);
    }
    fputs("</table></div>\n", file);
}

static void put_overview(FILE *file, const results *r)
{
    int count;
    operation_counts *rows = count_operations(r, false, &count);
    fputs("<div class=scroll><table class=\"grid choose\" id=overview>", file);
    put_grid(file, rows, count, 0);
    free(rows);
    fputs(
        "<p class=note><span class=pass>12</span> all passed; <span class=fail>&#10007;3/12</span> "
        "three failed; <span class=skip>9/12</span> nine passed and the rest were skipped; "
        "<span class=none>0/12</span> all were skipped; <small>+2</small> two more passed without "
        "reaching the port.\n",
        file);
}

/* The lowest rank count above this one, or -1. */
static int next_ranks(const operation_counts *rows, int count, int ranks)
{
    int next = -1;
    for (int i = 0; i < count; i++)
        if (rows[i].ranks > ranks && (next < 0 || rows[i].ranks < next))
            next = rows[i].ranks;
    return next;
}

static void put_rank_counts(FILE *file, const results *r)
{
    int count;
    operation_counts *rows = count_operations(r, true, &count);
    fputs("<h2>By rank count</h2>\n", file);
    for (int ranks = -1; (ranks = next_ranks(rows, count, ranks)) >= 0;) {
        int failed = 0;
        for (int i = 0; i < count; i++)
            failed += rows[i].ranks == ranks ? rows[i].all.by_tally[TALLY_FAILED] : 0;
        fputs("<details><summary>", file);
        put_grid_title(file, ranks);
        if (failed)
            fprintf(file, ": <span class=fail>%d failed</span>", failed);
        fprintf(file, "</summary><div class=scroll><table class=\"grid choose\" data-ranks=%d>",
                ranks);
        put_grid(file, rows, count, ranks);
        fputs("</details>\n", file);
    }
    free(rows);
}

static void put_rules(FILE *file, const results *r)
{
    fputs("<h2>By rule</h2>\n<table class=grid><tr><th>rule<th>cases that test it<th>failures "
          "charged to it\n",
          file);
    for (int i = 1; i < RULE_COUNT; i++) {
        if (!edition_has_rule(r->options->selection.edition, i))
            continue;
        counts citing = {0};
        int charged = 0;
        for (int at = 0; at < r->count; at++) {
            const record *next = &r->records[at];
            if (next->rules >> i & 1)
                count_record(&citing, next);
            charged += next->rule == (rule)i && tally_of(next) == TALLY_FAILED;
        }
        markup(file, "<tr><th>@", rule_names[i]);
        put_cell(file, &citing);
        fprintf(file, "<td%s>%d\n", charged ? " class=fail" : "", charged);
    }
    fputs("</table>\n", file);
}

static const char filter[] =
    "<div id=found></div><form id=filter hidden autocomplete=off>"
    "<input type=search name=words aria-label=Filter placeholder=\"Filter by name or message; * is "
    "any text\">"
    "<select name=tally aria-label=Result><option value=\"\">any result</select>"
    "<select name=operation aria-label=Operation><option value=\"\">any operation</select>"
    "<select name=type aria-label=Type><option value=\"\">any type</select>"
    "<select name=ranks aria-label=Ranks><option value=\"\">any ranks</select>"
    "<button type=button id=clear>Clear</button><output id=matches></output></form>\n";

void write_html(const results *r, const summary *s, const char *path)
{
    FILE *file = markup_open(path);
    markup(
        file,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
        "<meta name=viewport content=\"width=device-width\">\n<title>tensor-conform: @</title>\n",
        member_text(r->port, "name"));
    fprintf(file, "<style>\n%s</style>\n", page_style);
    put_verdict(file, r, s);
    put_suspects(file, r);
    put_overview(file, r);
    put_facts(file, circumstance_facts, r, s);
    put_facts(file, verdict_facts, r, s);
    finding_list failed = find_causes(r, TALLY_FAILED), skipped = find_causes(r, TALLY_SKIPPED);
    fprintf(file, "<main>%s", filter);
    put_findings(file, &failed);
    put_skips(file, &skipped);
    fputs("<div id=cases hidden><h2>Cases</h2><table><tbody id=rows></table>"
          "<p><button id=more>Show more</button></div></main>\n",
          file);
    fputs("<h2>The run</h2>\n", file);
    put_facts(file, run_facts, r, s);
    put_rank_counts(file, r);
    put_rules(file, r);
    put_data(file, r, &failed, &skipped);
    fputs("</html>\n", file);
    finding_list_free(&failed);
    finding_list_free(&skipped);
    markup_close(file, path);
}
