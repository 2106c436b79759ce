/* What the text and the page both say, and what writes each. */
#ifndef CONFORM_SOAK_CONTENT_H
#define CONFORM_SOAK_CONTENT_H

#include "view.h"

#include "runner/report/formats.h"

#include <string.h>

/* ---- facts.c: words and labelled lines ---- */

typedef struct phrase {
    char text[160];
} phrase;

/* With three digits, or "-" for NaN. */
phrase figure(double value);
/* Likewise, but errors are whole. */
phrase value_words(measure m, double value);
phrase size_words(double bytes);
/* Such as "1 host" or "2 hosts". */
phrase counted(json_int_t count, const char *noun);
/* Such as "4 hosts, 6 of 6 pairs tested, 0 errors, 0 suspects". */
phrase soak_totals(const soak_view *v);

void soak_run_facts(fact_sink *sink, const soak_view *v);
/* The notes, and why the soak stopped. */
void soak_note_facts(fact_sink *sink, const soak_view *v);
/* Such as "host n3: slow (bandwidth)". The caller frees it. */
char *suspect_title(const json_t *suspect);
/* Of those that were found, though fewer may be listed. */
json_int_t suspect_count(const soak_view *v);

/* ---- tables.c ---- */

typedef struct table {
    const char *title;
    const char *alignment; /* 'l' or 'r' for each column. The last holds for any others. */
    json_t *rows;          /* Arrays of texts. The first has the headings. */
    json_t *is_bad;        /* A flag for each row. */
    json_int_t left_out;   /* Rows for which it has no room. */
} table;

table collective_table(const soak_view *v);
table matrix_table(const soak_view *v, measure m);
table spread_table(const soak_view *v);
/* These have at most `most` rows. */
table slowest_link_table(const soak_view *v, int most);
table slowest_host_table(const soak_view *v, int most);
table host_error_table(const soak_view *v, int most);
table link_error_table(const soak_view *v, int most);
table first_error_table(const soak_view *v, int most);
table host_table(const soak_view *v);
void table_free(table *t);

static inline bool is_left_aligned(const table *t, size_t column)
{
    return t->alignment[smaller((int64_t)column, (int64_t)strlen(t->alignment) - 1)] == 'l';
}

/* ---- page.c and heat_maps.c ---- */

void put_soak_page(FILE *file, const json_t *records);
void put_heat_maps(FILE *file, const soak_view *v);

/* ---- files.c ---- */

/* As soak_write_files(), but a pipe or a terminal gets the report whether it is final or not. */
void write_last_soak_files(const json_t *records, const report_paths *paths);

#endif
