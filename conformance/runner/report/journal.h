/* The JSON Lines report, written as the run goes so that it can be resumed. docs/reports.md gives
 * the members of its header and its summary. Without a path, these functions do nothing. */
#ifndef CONFORM_JOURNAL_H
#define CONFORM_JOURNAL_H

#include "results.h"

typedef struct journal {
    const char *path;
    FILE *file; /* Opened by the first write. */
    FILE *copy; /* If set, it gets every line too, even without a path. */
} journal;

enum { FORMAT_VERSION = 1 };
#define DATE_FORMAT "%Y-%m-%dT%H:%M:%SZ"
#define MAX_JOURNAL_BYTES ((size_t)1 << 30)

/* A file, unlike a pipe or a terminal, can be read back and written again. */
bool is_file(const char *path);

/* Keeps only the first `length` bytes of the file. */
void journal_cut(journal *j, size_t length);
/* Takes the line. */
void journal_write(journal *j, json_t *line);

/* The header of a run at these rank counts, but for its port. It checksums the run's own files. */
json_t *journal_header(const results *r, const int *rank_counts, int count);
/* Takes from a header what `r` holds of it. That points into the header. */
void read_header(results *r, const json_t *header);
/* Whether there is an earlier run to go on with. */
bool journal_is_resumed(const run_options *o);
/* The edition of that earlier run, unless --edition names one. Otherwise the selection's own. */
edition edition_to_run(const run_options *o);
/* Takes the header and starts the file. With --resume, adds the file's records to `r` instead. */
void journal_open(journal *j, json_t *header, results *r);
/* Fills in `r` from what another process wrote to the file, or to the copy at `copy_path`. */
void journal_recover(journal *j, const char *copy_path, results *r);
/* Whether the file already has its summary. */
bool journal_has_ended(const journal *j);
/* Writes the records again, as they are now, unless the file is a pipe or a terminal. */
void journal_rewrite(journal *j, const results *r);
void journal_close(journal *j, const results *r, const summary *s);

#endif
