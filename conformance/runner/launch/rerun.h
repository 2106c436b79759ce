/* Learns whether a failure comes back in a new process, and what it takes to bring it back. */
#ifndef CONFORM_RERUN_H
#define CONFORM_RERUN_H

#include "runner/report/report.h"

/* Runs the example of each finding again, and gives its record `alone` and a command that fails. */
void rerun_findings(report *r);

#endif
