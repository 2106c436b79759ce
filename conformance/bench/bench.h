/* `tensor-conform bench`: rows that time the library against a peer and a floor. */
#ifndef CONFORM_BENCH_H
#define CONFORM_BENCH_H

#include "base/json.h"
#include "timing.h"

int bench_main(const run_options *o);

/* These measure the rows that the command line selects, on the open port. Pooling and copies run
 * in this process. Collectives run in this world, or else launch one. */
void bench_kernels(const run_options *o);
void bench_collectives(const run_options *o);
/* Returns whether any row of the exact reduction is wanted, and measures them if `run`. */
bool bench_exact(const run_options *o, bool run);

/* Ends the name with the size, such as "4KiB". */
void bench_name(char *name, size_t capacity, const char *prefix, int64_t bytes);
bool bench_selects(const run_options *o, const char *name, int64_t bytes);
/* Collective. Whether every host has room for a row. If not, rank 0 says so. */
bool bench_fits(const char *name, int64_t bytes, bool peer_has_copies);

/* Prints a row's record, and takes it. */
void bench_report(json_t *row);
/* Times a collective whose outputs have been verified, and reports its medians. */
void bench_measure(const run_options *o, const bench_row *row);
/* Runs `bench --worker SHARE` on `ranks` ranks, and reports its rows. Returns how many hosts the
 * launcher used. */
int bench_launch(const run_options *o, int ranks, const char *share);

/* ---- summary.c: the medians, geometric means and worst rows of pooling and copies ---- */

/* Returns the figures of a list of rows, as a list. */
json_t *summarise_rows(const json_t *rows);
void print_figures(const json_t *figures);

#endif
