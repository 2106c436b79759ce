/* Where a soak's records go: to the reports, or to the driver that has launched it. */
#ifndef CONFORM_SOAK_OUTLET_H
#define CONFORM_SOAK_OUTLET_H

#include "base/json.h"
#include "runner/options.h"

/* Takes the records. Final ones are printed, and of others only a line of progress. Returns the
 * exit status that they call for. */
int publish(const run_options *o, json_t *records);

/* Launches the ranks, and publishes what they send. Returns the exit status. */
int drive_soak(const run_options *o);

#endif
