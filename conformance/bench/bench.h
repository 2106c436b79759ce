/* `tensor-conform bench`: rows that time the library against a peer and a floor. */
#ifndef CONFORM_BENCH_H
#define CONFORM_BENCH_H

#include "runner/options.h"

/* Each function makes one complete call. */
typedef struct bench_row {
    const char *name;
    void (*ours)(void *context);
    void (*peer)(void *context); /* Null where the peer has no tuned implementation. */
    void (*floor)(void *context);
    void *context;
    bool on_all_ranks; /* Every rank measures it, and a time is the slowest rank's. */
} bench_row;

int bench_main(const run_options *o);

/* These measure the rows that the command line selects, on the open port. Pooling runs in this
 * process. Collectives run in this world, or else launch one. */
void bench_pool(const run_options *o);
void bench_collectives(const run_options *o);

/* Times a row whose outputs have been verified, and reports its medians. */
void bench_measure(const run_options *o, const bench_row *row);
/* Runs `bench --worker SHARE` on `ranks` ranks, and reports its rows. */
void bench_launch(const run_options *o, int ranks, const char *share);

#endif
