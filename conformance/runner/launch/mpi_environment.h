/* What the runner asks of a launcher. Settings that the user has made stay as they are. */
#ifndef CONFORM_MPI_ENVIRONMENT_H
#define CONFORM_MPI_ENVIRONMENT_H

/* Lets mpirun start as root, in a container, and with more ranks than cores, and has srun end a
 * step when one of its tasks fails. */
void allow_any_launch(void);
/* Has the shell command `launcher` deal this many ranks to its hosts in turn. It would otherwise
 * fill the first host, and test no other. This process must outlive the launcher's start. */
void spread_over_hosts(const char *launcher, int ranks);

#endif
