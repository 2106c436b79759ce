/* Tells a rank that holds up MPI_Init from one that only waits there for the others. */
#ifndef CONFORM_STARTUP_H
#define CONFORM_STARTUP_H

#include <sys/types.h>

typedef enum start_stage { NOT_STARTING, IN_MPI_INIT, PAST_MPI_INIT } start_stage;

/* For a supervisor whose child is still in MPI_Init when its time has run out. Returns words such
 * as "is stopped" if the child itself is stuck, and null if it may only be waiting. It watches the
 * child for up to half a second. */
const char *start_obstacle(pid_t child);

/* A supervisor that got null gives the others so many seconds to speak first, and then says this.
 */
#define SECONDS_FOR_THE_CULPRIT 4
#define START_UNEXPLAINED                                                                          \
    "the ranks that could be asked were only waiting for the others, so it is not known which "    \
    "host held them up"

#endif
