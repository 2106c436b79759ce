/* Without a driver, the process that keeps the report also runs the port. These see to it that the
 * report is still written if that process crashes, hangs or is told to end. */
#ifndef CONFORM_ENDING_H
#define CONFORM_ENDING_H

#include "runner/rank/supervisor.h"
#include "runner/report/report.h"

/* ---- supervised.c: under the user's mpirun or srun ---- */

outcome casualty_outcome(const casualty *c);
/* Adds the team of the case, in a launch on these hosts. */
void locate_casualty(record *r, const run_options *o, const char *hosts, const case_list *list,
                     int index);
/* In place of watch_start(). */
void supervise_report(const run_options *o, double seconds);
/* Collective. Rank 0 has prepared the report, and the others learn how to reach its supervisor. */
void share_report(report *r);
/* On rank 0, after report_begin(): tells its supervisor what the journal does not have yet. */
void share_launch(const report *r);

/* ---- unsupervised.c: with --in-process ---- */

/* Call it before the port opens, so that the port's own signal handlers come first. */
void guard_report(void);
/* The case that a crash is charged to, or null. */
void ending_in_case(const test_case *c);

#endif
