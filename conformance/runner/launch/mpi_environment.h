#ifndef CONFORM_MPI_ENVIRONMENT_H
#define CONFORM_MPI_ENVIRONMENT_H

/* Lets mpirun start as root, in a container, and with more ranks than cores. Settings that the user
 * has made stay as they are. */
void allow_any_launch(void);

#endif
