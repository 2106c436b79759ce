/* Keeps the judge's state out of a port's reach. A port shares the judge's process, and may change
 * the floating-point mode, the locale or the working directory, as linking with -ffast-math does.
 * Each side gets its own: the port's holds inside its entries, and the judge's everywhere else. */
#ifndef CONFORM_ISOLATION_H
#define CONFORM_ISOLATION_H

#include "runner/options.h"

/* Call this first. The state that the program started with becomes the port's. */
void isolate_judge(void);
/* From now on what a port prints goes to standard error, and only output() to standard output.
 * A report that was to go to /dev/stdout gets another path that leads there. */
void isolate_output(report_paths *paths);
/* Runs `load` as the port, and returns a table whose entries run those of its table likewise. A
 * process can have one such table. */
const tensor_port *isolate_port(const tensor_port *(*load)(const char *name), const char *name);

#endif
