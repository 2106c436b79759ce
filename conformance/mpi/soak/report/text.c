/* The report on standard output. It ends with what matters most. */
#include "content.h"
#include "soak_report.h"

#include <stdlib.h>
#include <string.h>

#define MATRIX_HOSTS 8
#define LONGEST_FACT 800
#define SLOWEST_SHOWN 3
#define ERRORS_SHOWN 6
#define FIRST_ERRORS_SHOWN 2
/* So many suspects have their evidence, and so many are named. */
#define SUSPECTS_IN_FULL 5
#define SUSPECTS_SHOWN 20

static void put_fact(FILE *file, const char *label, const char *text)
{
    fprintf(file, "  %-11s", label);
    print_text(file, text);
    putc('\n', file);
}

/* A command or a list may name each of a thousand hosts. */
static void put_brief_fact(FILE *file, const char *label, const char *text)
{
    const bool fits = strlen(text) <= LONGEST_FACT;
    put_fact(file, label, fits ? text : "too long to print; --html FILE and --json FILE have it");
}

#define FACTS (&(fact_sink){output(), put_fact, false})

/* The characters that print_text() gives. */
static int width_of(const json_t *cell)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        die("out of memory for a table");
    print_text(file, json_string_value(cell));
    fclose(file);
    int width = 0;
    for (size_t i = 0; i < size; i++)
        width += (text[i] & 0xc0) != 0x80;
    free(text);
    return width;
}

static void print_row(const table *t, const json_t *row, const int *widths)
{
    size_t column;
    const json_t *cell;
    int gap = 0;
    json_array_foreach (row, column, cell) {
        const int spare = widths[column] - width_of(cell);
        const bool is_left = is_left_aligned(t, column);
        fprintf(output(), "%*s", gap + 2 + (is_left ? 0 : spare), "");
        print_text(output(), json_string_value(cell));
        gap = is_left ? spare : 0;
    }
    putc('\n', output());
}

/* It frees the table. */
static void print_table(table t)
{
    int *widths = allocate(json_array_size(json_array_get(t.rows, 0)) * sizeof *widths);
    size_t i, column;
    const json_t *row, *cell;
    json_array_foreach (t.rows, i, row)
        json_array_foreach (row, column, cell)
            widths[column] = (int)larger(widths[column], width_of(cell));
    if (json_array_size(t.rows) > 1) {
        fprintf(output(), "\n%s\n", t.title);
        json_array_foreach (t.rows, i, row)
            print_row(&t, row, widths);
        if (t.left_out)
            fprintf(output(), "  and %lld more\n", t.left_out);
    }
    free(widths);
    table_free(&t);
}

static void print_links(const soak_view *v)
{
    if (v->count > MATRIX_HOSTS) {
        print_table(spread_table(v));
        print_table(slowest_host_table(v, SLOWEST_SHOWN));
        print_table(slowest_link_table(v, SLOWEST_SHOWN));
    } else if (v->count > 1 || (v->count && link_exists(v, 0, 0))) {
        print_table(matrix_table(v, BANDWIDTH));
        print_table(matrix_table(v, LATENCY));
    }
    print_table(host_error_table(v, ERRORS_SHOWN));
    print_table(link_error_table(v, ERRORS_SHOWN));
    print_table(first_error_table(v, FIRST_ERRORS_SHOWN));
}

static void print_suspects(const soak_view *v)
{
    const int shown = (int)smaller(SUSPECTS_SHOWN, (int64_t)json_array_size(v->suspects));
    for (int i = 0; i < shown; i++) {
        const json_t *suspect = json_array_get(v->suspects, i), *sentence;
        char *title = suspect_title(suspect);
        fprintf(output(), "Suspect %d of %lld, ", i + 1, suspect_count(v));
        print_text(output(), title);
        putc('\n', output());
        free(title);
        size_t k;
        if (i < SUSPECTS_IN_FULL)
            json_array_foreach (json_object_get(suspect, "evidence"), k, sentence)
                put_fact(output(), k ? "" : "evidence", json_string_value(sentence));
    }
    if (suspect_count(v) > SUSPECTS_IN_FULL)
        fprintf(output(), "--html FILE and --json FILE list %s, with the evidence.\n",
                counted((json_int_t)json_array_size(v->suspects), "suspect").text);
}

void soak_print(const json_t *records)
{
    static const char *const verdicts[SOAK_VERDICTS] = {"PASS", "FAIL", "INCOMPLETE"};
    soak_view v = view_open(records);
    soak_run_facts(&(fact_sink){output(), put_brief_fact, false}, &v);
    print_table(collective_table(&v));
    print_links(&v);
    putc('\n', output());
    soak_note_facts(FACTS, &v);
    print_suspects(&v);
    fprintf(output(), "%s: %s\n", verdicts[v.verdict], soak_totals(&v).text);
    view_close(&v);
    finish_output();
}

int soak_exit_status(const json_t *records)
{
    static const int statuses[SOAK_VERDICTS] = {0, EXIT_FAILURES, EXIT_TROUBLE};
    return statuses[soak_verdict_of(records)];
}
