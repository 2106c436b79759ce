/* Rows on a port that has counters (ports/counters.h), whose times would mean nothing. */
#ifndef CONFORM_BENCH_COUNTS_H
#define CONFORM_BENCH_COUNTS_H

#include "base/json.h"
#include "peers.h"

/* Looks for the open port's counters. Dies if it has them and the options ask for times. */
void counts_open(const run_options *o);
bool is_counting(void);

/* Put these around a row's one call. Without counters they do nothing. */
void counts_start(void);
void counts_stop(void);
/* The record of the call that was last counted. */
json_t *counts_record(const contest *c);
void print_counts(const json_t *row, bool with_heading);

#endif
