/* The medians, geometric means and worst rows of a run's pooling and copies. */
#ifndef CONFORM_BENCH_SUMMARY_H
#define CONFORM_BENCH_SUMMARY_H

#include "base/json.h"

/* Returns the figures of a list of rows, as a list. */
json_t *summarise_rows(const json_t *rows);
void print_figures(const json_t *figures);

#endif
