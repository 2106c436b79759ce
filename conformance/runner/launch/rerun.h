/* Learns whether a failure comes back in a new process, and what it takes to bring it back. */
#ifndef CONFORM_RERUN_H
#define CONFORM_RERUN_H

#include "runner/report/report.h"

/* Runs failing cases again while there is time: each finding's example, and then its other cases.
 * Gives their records `alone` and a command that fails. */
void rerun_failures(report *r, double seconds_run);

#endif
