/* Starts copies of this program, and sees to it that none outlives the run. */
#ifndef CONFORM_PROCESS_H
#define CONFORM_PROCESS_H

#include "config.h"
#include "runner/options.h"

#ifndef MPIEXEC
#define MPIEXEC "mpirun"
#endif

/* What a line tells about the launch. */
typedef enum launch_news { LAUNCH_GOES_ON, LAUNCH_IS_ENDING, LAUNCH_MUST_END } launch_news;

/* In place of a number of ranks: the launcher is given no -n. */
enum { LAUNCHER_DECIDES = -1 };

typedef struct launch_request {
    int ranks; /* 0: one process, which goes through a launcher only if the user gave one. */
    const char *share; /* Its --worker option. */
    double patience;   /* Seconds of silence after which it is ended. */
    launch_news (*on_line)(char *line, void *context); /* From standard output or error. */
    void *context;
} launch_request;

/* Runs this program with its own arguments. Returns the launcher's exit status, or 128 plus the
 * signal that ended it. */
int launch(const run_options *o, const launch_request *request);
/* The signal, such as SIGINT, that has asked the run to stop, or 0. */
int interruption(void);

#endif
