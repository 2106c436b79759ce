/* Each rank has a supervisor: a parent process that runs no code of the port's. So however a rank
 * ends or hangs, someone is left to say which case it was in. */
#ifndef CONFORM_WATCH_H
#define CONFORM_WATCH_H

#include "options.h"
#include "outcome.h"

/* The time allowed for starting MPI and opening the port, or for closing them. */
#define SETUP_SECONDS (options.timeout + 60)

/* In place of a case's index: the rank is in none, or it has run its last and is closing. */
enum { NO_CASE = -1, AFTER_CASES = -2 };

typedef struct fault {
    case_status status; /* Crash or timeout. */
    int rank;
    int group, index; /* The case. */
    char message[160];
} fault;

/* Forks, and returns in the child. If the child crashes, exits early or hangs, the parent calls
 * `report` and exits. If the child ends by die(), the parent calls `report` with null. */
void watch_start(void (*report)(const fault *f));
/* From now on the rank is in this case, and has about this long. */
void watch_case(int group, int index, double seconds);
/* What the current case was given. */
double watch_seconds(void);
/* A rank that is only waiting for others gets more time, so that the one at fault is charged.
 * Each call starts that time again. */
void watch_waiting(bool waiting);
/* Stops the rank's clock, or starts it. See own_time_begin(). */
void watch_paused(bool paused);
/* The exit that follows is the runner's own. A port's exit handlers cannot turn `status` into 0. */
void watch_finish(int status);
/* Without a supervisor: dies if exit() is called before watch_finish(). */
void watch_exit(void);

#endif
