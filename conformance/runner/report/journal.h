/* The JSON Lines report, written as the run goes so that it can be resumed. docs/running.md gives
 * the members of its header and its summary. Without a path, these functions do nothing. */
#ifndef CONFORM_JOURNAL_H
#define CONFORM_JOURNAL_H

#include "results.h"

typedef struct journal {
    const char *path;
    FILE *file; /* Opened by the first write. */
} journal;

/* Keeps only the first `length` bytes of the file. */
void journal_cut(const journal *j, size_t length);
/* Takes the line. */
void journal_write(journal *j, json_t *line);

/* The header of a run at these rank counts, but for its port. It checksums the run's own files. */
json_t *journal_header(const results *r, const int *rank_counts, int count);
/* Whether there is an earlier run to go on with. */
bool journal_is_resumed(const run_options *o);
/* The edition of that earlier run, unless --edition names one. Otherwise the selection's own. */
edition edition_to_run(const run_options *o);
/* Takes the header and starts the file. With --resume, adds the file's records to `r` instead. */
void journal_open(journal *j, json_t *header, results *r);
/* Writes the records again, as they are now, unless the file is a pipe or a terminal. */
void journal_rewrite(journal *j, const results *r);
void journal_close(journal *j, const results *r, const summary *s);

#endif
