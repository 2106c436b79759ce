/* The HTML report of a soak: one page without a script, to send on or to print. */
#include "content.h"

#include "base/files.h"

#include <stdlib.h>

/* The other suspects follow the maps. */
#define SUSPECTS_FIRST 10
#define SLOWEST_SHOWN 5
#define ERRORS_SHOWN 32
#define FIRST_ERRORS_SHOWN 8
/* With more, the table of hosts is folded away, and so is not printed. */
#define HOSTS_UNFOLDED 64
/* With fewer, the maps show all that a ranking would. */
#define HOSTS_RANKED 5

EMBED_TEXT(shared_style, "runner/report/page.css");
EMBED_TEXT(soak_style, "mpi/soak/report/soak.css");

static void put_fact(FILE *file, const char *label, const char *text)
{
    markup(file, "<tr><th>@<td@>@\n", label, strcmp(label, "repeat") ? "" : " class=code", text);
}

static void put_facts(FILE *file, void (*facts)(fact_sink *, const soak_view *), const soak_view *v)
{
    fputs("<table class=facts>\n", file);
    facts(&(fact_sink){file, put_fact, false}, v);
    fputs("</table>\n", file);
}

static void put_row(FILE *file, const table *t, size_t index)
{
    fputs(json_is_true(json_array_get(t->is_bad, index)) ? "<tr class=fail>" : "<tr>", file);
    size_t column;
    const json_t *cell;
    json_array_foreach (json_array_get(t->rows, index), column, cell)
        markup(file, "<@@>@", index ? "td" : "th", is_left_aligned(t, column) ? " class=l" : "",
               json_string_value(cell));
    fputs(index ? "\n" : "<tbody>\n", file);
}

/* It frees the table. */
static void put_table(FILE *file, table t, const char *note)
{
    if (json_array_size(t.rows) > 1) {
        markup(file, "<h2>@</h2>\n", t.title);
        if (note)
            markup(file, "<p class=note>@</p>\n", note);
        fputs("<div class=scroll><table class=\"grid list\"><thead>", file);
        for (size_t i = 0; i < json_array_size(t.rows); i++)
            put_row(file, &t, i);
        fputs("</table></div>\n", file);
        if (t.left_out)
            fprintf(file, "<p class=note>The JSON report counts the errors of %lld more.</p>\n",
                    t.left_out);
    }
    table_free(&t);
}

static void put_suspects(FILE *file, const soak_view *v, size_t first, size_t end)
{
    for (size_t i = first; i < end && i < json_array_size(v->suspects); i++) {
        const json_t *suspect = json_array_get(v->suspects, i), *sentence;
        char *title = suspect_title(suspect);
        fprintf(file, "<section><h3>Suspect %zu, ", i + 1);
        markup(file, "@</h3><ul>", title);
        free(title);
        size_t k;
        json_array_foreach (json_object_get(suspect, "evidence"), k, sentence)
            markup(file, "<li>@", json_string_value(sentence));
        fputs("</ul></section>\n", file);
    }
}

static void put_verdict(FILE *file, const soak_view *v)
{
    static const struct {
        const char *style, *words;
    } headings[SOAK_VERDICTS] = {{"pass", "Passed"}, {"fail", "Failed"}, {"skip", "Incomplete"}};
    markup(file, "<title>tensor-conform soak: @</title>\n", headings[v->verdict].words);
    fprintf(file, "<style>\n%s%s</style>\n", shared_style, soak_style);
    markup(file, "<h1 class=@>@ <small>@</small></h1>\n", headings[v->verdict].style,
           headings[v->verdict].words, soak_totals(v).text);
    markup(file, "<p class=note>A soak of the cluster by tensor-conform, @</p>\n",
           member_text(v->header, "date"));
    put_facts(file, soak_note_facts, v);
    put_suspects(file, v, 0, SUSPECTS_FIRST);
    if (json_array_size(v->suspects) > SUSPECTS_FIRST)
        fputs("<p><a href=#others>The other suspects</a> are at the end.</p>\n", file);
}

static void put_tables(FILE *file, const soak_view *v)
{
    put_table(file, host_error_table(v, ERRORS_SHOWN),
              "A healthy host has errors too if it exchanged data with a bad one.");
    put_table(file, link_error_table(v, ERRORS_SHOWN),
              "A move only carries data, and a reduction also computes with it. The last column "
              "has the bits of a 64-bit word that were ever wrong.");
    put_table(file, first_error_table(v, FIRST_ERRORS_SHOWN), NULL);
    if (v->count >= HOSTS_RANKED) {
        put_table(file, spread_table(v), NULL);
        put_table(file, slowest_host_table(v, SLOWEST_SHOWN),
                  "Even a healthy cluster has its slowest hosts and links.");
        put_table(file, slowest_link_table(v, SLOWEST_SHOWN), NULL);
    }
    put_table(file, collective_table(v),
              "All ranks take part. Algorithm bandwidth (algbw) is the size over the time. Bus "
              "bandwidth (busbw) scales that to what a rank's link carries. The last column counts "
              "wrong elements.");
}

static void put_hosts(FILE *file, const soak_view *v)
{
    if (v->count > HOSTS_UNFOLDED)
        fprintf(file, "<details><summary>All %d hosts and their ranks</summary>\n", v->count);
    put_table(file, host_table(v), NULL);
    if (v->count > HOSTS_UNFOLDED)
        fputs("</details>\n", file);
}

static void put_other_suspects(FILE *file, const soak_view *v)
{
    const json_int_t unlisted = suspect_count(v) - (json_int_t)json_array_size(v->suspects);
    if (json_array_size(v->suspects) > SUSPECTS_FIRST)
        fputs("<h2 id=others>The other suspects</h2>\n", file);
    put_suspects(file, v, SUSPECTS_FIRST, SIZE_MAX);
    if (unlisted)
        fprintf(file, "<p>Not listed: %s.</p>\n", counted(unlisted, "more suspect").text);
}

void put_soak_page(FILE *file, const json_t *records)
{
    soak_view v = view_open(records);
    fputs("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width\">\n",
          file);
    put_verdict(file, &v);
    put_heat_maps(file, &v);
    put_tables(file, &v);
    fputs("<h2>The run</h2>\n", file);
    put_facts(file, soak_run_facts, &v);
    put_hosts(file, &v);
    put_other_suspects(file, &v);
    fputs("</html>\n", file);
    view_close(&v);
}
