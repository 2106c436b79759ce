/* `tensor-conform bench`: rows that time the library against a peer and a floor. */
#ifndef CONFORM_BENCH_H
#define CONFORM_BENCH_H

#include "timing.h"

int bench_main(const run_options *o);

/* These measure the rows that the command line selects, on the open port. Pooling runs in this
 * process. Collectives run in this world, or else launch one. */
void bench_pool(const run_options *o);
void bench_collectives(const run_options *o);

/* Times a row whose outputs have been verified, and reports its medians. */
void bench_measure(const run_options *o, const bench_row *row);
/* Runs `bench --worker SHARE` on `ranks` ranks, and reports its rows. Returns how many hosts the
 * launcher used. */
int bench_launch(const run_options *o, int ranks, const char *share);

#endif
