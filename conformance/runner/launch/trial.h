/* A trial is another run of this program, made to learn whether some cases fail. */
#ifndef CONFORM_TRIAL_H
#define CONFORM_TRIAL_H

#include "runner/report/results.h"

/* Whether the record is the one that the trial was looking for. */
typedef bool trial_test(const record *r, void *context);

/* Runs a command of repeat_command() or range_command() in silence, until `test` accepts one of its
 * records or seconds_now() passes `deadline`. Returns whether one was accepted. */
bool run_trial(const char *command, double deadline, trial_test *test, void *context);

/* Runs such a command to its end, and keeps every record. Its standard error is ours. */
void gather_results(const char *command, results *all);

/* The path of a new empty file, or null. The caller removes the file and frees the path. */
char *temporary_file(void);
/* Likewise for a directory, which only this user can enter. */
char *temporary_directory(void);

#endif
