/* Takes a run's records as they come, and writes every report that was asked for. */
#ifndef CONFORM_REPORT_H
#define CONFORM_REPORT_H

#include "journal.h"
#include "runner/cases/catalogue.h"

typedef struct report {
    results results;
    journal journal;
    json_t *header; /* The journal's, until the port has opened. */
    int steps_done; /* Of report_end(), which goes on with the next if one of them dies. */
    summary summary;
} report;

/* Checks the run's files, and that it has a case to run. Call it before the port opens, which may
 * crash or hang: it replaces the reports of an earlier run with unfinished ones. Those stay if the
 * port is missing, or if that run is to be resumed. */
void report_prepare(report *r, const run_options *o, const catalogue *cases);
/* Takes the port's description, made on `host`. With --resume, reads back the earlier records. */
void report_begin(report *r, json_t *port_description, const char *host);
/* The records that follow are of a new launch. `launch` is interned. */
void report_launch(report *r, whereabouts launch);
bool report_has(const report *r, const char *name);
/* Returns false if the run should stop here. */
bool report_case(report *r, const test_case *c, record of_outcome);
/* Returns the exit status. A run that is not finished should have its `stopped` set. */
int report_end(report *r);

/* From report_begin() to report_end(), the process has an open report. die() ends it, as this does.
 * Any thread may call these two, if the process then exits. */
void report_abandon(const char *reason);
/* Null if there is none. No other thread can change it any more. */
report *report_seize(void);
/* Opens the report that another process began, from its journal. */
void report_recover(report *r, const run_options *o, const char *copy_path);

/* Stands for a case when a launch of so many ranks crashes or hangs with its cases behind it, as
 * when the port closes. Valid until the next call. */
const test_case *closing_case(int ranks);
/* For a supervisor that cannot reach the report: prints the case, and adds it to the journal. */
void report_alone(const run_options *o, const test_case *c, record of_outcome);
/* Passes on a line that a worker or its launcher printed. */
void report_output(const char *line);

/* Dies unless `path` is null, or could be written without harm to one of the run's inputs. */
void check_report_path(const run_options *o, const char *path);
void check_report_paths(const run_options *o);
/* Empties the files of an earlier run, unless this one resumes it or its port's name is wrong. */
void discard_old_reports(const run_options *o);
/* The options under which a failed case gets the hosts that it had. */
run_options placed_as(const run_options *o, const record *r);
/* With a placement in the options, the command has its hosts.
 * A case without a name stands for all. The caller frees the text. */
char *repeat_command(const run_options *o, const test_case *c);
/* Likewise for the run's cases from `first` to `last`. Without `first`, they start where the run's
 * did at that rank count. */
char *range_command(const run_options *o, const char *first, const char *last);

#endif
