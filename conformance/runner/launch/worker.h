/* The processes that run cases. Each returns its exit status. */
#ifndef CONFORM_WORKER_H
#define CONFORM_WORKER_H

#include "runner/options.h"

/* Does the share that o->worker names, for the driver that launched it. */
int work_share(run_options *o);
/* Does the whole run in the world that a launcher gave, or in this process. */
int work_in_world(run_options *o);

#endif
