/* Each rank has a supervisor: a parent process that runs no code of the port's. So however a rank
 * ends or hangs, someone is left to say which case it was in. */
#ifndef CONFORM_SUPERVISOR_H
#define CONFORM_SUPERVISOR_H

#include "runner/hosts/startup.h"
#include "runner/outcome.h"

#include <signal.h>

/* In place of a case's index: the rank is in none, or it has run its last and is closing. */
enum { NO_CASE = -1, AFTER_CASES = -2 };

/* How a rank ended, and where. */
typedef struct casualty {
    case_status status; /* Crash or timeout. */
    int rank, world_size;
    int ranks, index; /* The case: its rank count, and its place in that list. */
    bool was_waiting; /* For other ranks, so the fault is not its own. */
    char host[65], message[256];
} casualty;

/* Such as "on n3, rank 2 exited with status 1". Valid until the next call. */
const char *casualty_words(const casualty *c);

/* Forks, and returns in the child. If the child crashes, exits early or hangs, the parent calls
 * `on_casualty` and exits. If the child ends by die(), the parent calls `on_casualty` with null.
 * The child has `seconds` to reach its first watch_case(). */
void watch_start(double seconds, void (*on_casualty)(const casualty *c, void *context),
                 void *context);
/* Before watch_start(): a supervisor that a signal ends will call this, once its child is gone. */
void watch_signals(void (*on_signal)(int number));
/* Likewise: it will call this several times a second. */
void watch_ticks(void (*on_tick)(void));
/* Likewise: it will call this if the time runs out while its rank waits for MPI to start. */
void watch_late_start(void (*on_waiting)(start_stage stage));
/* How far world_join() has come. */
void watch_stage(start_stage stage);
/* From now on the rank is in this case, and has about this long. */
void watch_case(int ranks, int index, double seconds);
/* The case has made progress, and gets its time again. */
void watch_again(void);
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
void watch_exit(const char *port_name);

/* ---- For any kind of supervisor ---- */

/* Forks, and returns the child's pid, or 0 in the child, which dies with its parent. The parent has
 * SIGCHLD and the ending signals blocked, and gets their set for sigtimedwait(). */
pid_t fork_supervised(sigset_t *signals);
/* Such as "exited with status 3". */
void describe_wait_status(char *text, size_t size, int how);

#endif
