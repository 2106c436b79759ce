/* Turns failures of --random into small case files. */
#ifndef CONFORM_REPRODUCE_H
#define CONFORM_REPRODUCE_H

#include "runner/report/results.h"

/* Shrinks some of the failures, writes them to the working directory, and lists them in r->shrunk.
 * Without --random it does nothing. */
void write_reproducers(results *r);

#endif
