/* What the environment says about the launcher that started this process. */
#ifndef CONFORM_LAUNCHER_H
#define CONFORM_LAUNCHER_H

#include "runner/options.h"

/* Whether this process is a rank of a world that mpirun, srun or the like has started. */
bool started_by_launcher(void);
/* Whether it is rank 0 of that world. This is known before MPI starts. */
bool is_first_task(void);
/* Its rank in that world, or 0. */
int task_rank(void);
bool started_by_srun(void);
/* Whether it is known to be on the host where its launcher was typed. */
bool is_on_launchers_host(void);

/* A process that has --launcher, or was typed into a shell of srun --pty, launches its own ranks.
 * This makes it forget what started it, so that it and its workers are no ranks of that. Exits if
 * several such processes would write one report. */
void leave_outer_launch(const run_options *o);

/* Exits with the likely cause if the launcher started more tasks than the world has. */
void check_world_size(int size);
/* Likewise for a task that ended in MPI_Init, if its launcher does not seem to fit MPI. */
void check_failed_start(void);

/* How many hosts a launch with this command could use, or 0 if neither it nor an allocation says.
 * `launcher` may be null. */
int hosts_on_offer(const char *launcher);

#endif
