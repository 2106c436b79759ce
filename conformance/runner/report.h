/* Collects the records of a run, and arrives at its verdict. docs/running.md gives the members of
 * the header, a record and the summary. */
#ifndef CONFORM_REPORT_H
#define CONFORM_REPORT_H

#include "catalogue.h"

/* Checks the run's files, and that it has a case to run, before anything starts or is written. */
void report_prepare(const int *groups, int count);
/* For before the port opens, which may crash or hang: replaces the reports of an earlier run with
 * unfinished ones. They stay if the port is missing, or if that run is to be resumed. */
void report_withdraw_earlier(void);
/* Takes the port's description. With --resume, reads back the earlier records. */
void report_begin(json_t *port_description);
bool report_has(const char *name);
/* Takes the record of an outcome. Returns false if the run should stop here. */
bool report_case(const test_case *c, json_t *outcome_part);
/* Passes on a line that a worker or its launcher printed. */
void report_output(const char *line);
/* Returns the exit status. */
int report_end(bool finished);

/* Stands for a case when a launch of so many ranks crashes or hangs with its cases behind it, as
 * when the port closes. Valid until the next call. */
const test_case *closing_case(int ranks);

/* For a supervisor in someone else's launch: reports the case that ends the run. */
void report_alone(const test_case *c, json_t *outcome_part);

/* ---- The formats ---- */

typedef struct results {
    json_t *header, *summary;
    json_t *records; /* By name, in the order of arrival. */
    int planned;
} results;

/* The three totals that a status can count towards. */
typedef enum tally { TALLY_PASSED, TALLY_FAILED, TALLY_SKIPPED, TALLY_COUNT } tally;
tally tally_of(const json_t *record);

/* Whether it is a record of closing_case(). */
bool is_closing(const json_t *record);
/* A pass that the port had no part in, such as the library's refusal of a bad request. */
bool is_library_pass(const json_t *record);

/* Dies unless `path` is null, or could be written without harm to one of the run's inputs. */
void check_report_path(const char *path);

/* findings.c. The caller releases what these return. */

/* Adds one to table[key], an array indexed by tally. The library's own passes are counted apart. */
enum { COLUMN_LIBRARY = TALLY_COUNT, COLUMN_COUNT };
void count_record(json_t *table, const char *key, const json_t *record);
/* Such a table, keyed by a member of the records that is a string or a list of them. */
json_t *count_by(const results *r, const char *member);
/* The failed or the skipped records, grouped by likely cause, largest group first. Each finding has
 * a "title", its "records", and the smallest of them as its "example". */
json_t *find_causes(const results *r, tally of);
size_t finding_size(const json_t *finding);

/* report_facts.c */
typedef struct fact_sink {
    FILE *file;
    void (*put)(FILE *file, const char *label, const char *text);
} fact_sink;
void run_facts(fact_sink *sink, const results *r);
void verdict_facts(fact_sink *sink, const results *r);
void finding_facts(fact_sink *sink, const json_t *finding);
void failure_facts(fact_sink *sink, const json_t *record);
/* Valid until the next call. */
const char *skip_reason(const json_t *record);

/* report_junit.c and report_html.c */
void write_junit(const results *r, const char *path);
void write_html(const results *r, const char *path);

/* report_text.c */
void text_clear_progress(void);
void text_header(const results *r);
void text_progress(const results *r, const json_t *record);
void text_failure(const json_t *record);
void text_summary(const results *r);

/* report_json.c. These do nothing without --json. */
bool journal_is_resumed(void);
/* Starts the file, or with --resume adds its records to `r` and continues it. */
void journal_open(results *r);
/* Keeps only the first `length` bytes of the file. */
void journal_cut(size_t length);
void journal_write(const json_t *line);

/* repeat_command.c. A case without a name stands for all. The caller frees the text. */
char *repeat_command(const test_case *c);

#endif
