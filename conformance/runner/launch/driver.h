/* The process that a user starts, when it launches workers for itself. */
#ifndef CONFORM_DRIVER_H
#define CONFORM_DRIVER_H

#include "runner/options.h"

/* Does the whole run, launching again after each crash or hang. Returns the exit status. */
int drive_run(const run_options *o);

#endif
