/* The reports of `tensor-conform soak`. `records` is an array of the JSON report's lines: a header,
 * the hosts, their errors, the collectives and a summary. stored.c lists the members of each. */
#ifndef CONFORM_SOAK_REPORT_H
#define CONFORM_SOAK_REPORT_H

#include "base/json.h"
#include "runner/options.h"

/* Writes the JSON and HTML reports, or dies. A file is replaced whole, so this may be called often,
 * by several hosts, and be killed. A pipe or a terminal gets only the final report. */
void soak_write_files(const json_t *records, const report_paths *paths);
/* The text report, on output(). */
void soak_print(const json_t *records);
int soak_exit_status(const json_t *records);

/* Whether the file begins as a soak's JSON report does. */
bool is_soak_file(const char *path);
/* `tensor-conform report` for such a file. Returns the exit status. */
int soak_render_stored(const run_options *o);

#endif
