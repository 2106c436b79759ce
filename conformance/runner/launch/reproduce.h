/* Turns failures of --random into small case files. */
#ifndef CONFORM_REPRODUCE_H
#define CONFORM_REPRODUCE_H

#include "runner/report/results.h"

/* Shrinks one failure of each of the first findings, writes them to the working directory, and
 * lists them in all->shrunk. Without --random, or with --no-rerun, it does nothing. */
void write_reproducers(results *all);

#endif
