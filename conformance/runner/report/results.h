/* A run's records, and the totals and the verdict that follow from them. */
#ifndef CONFORM_RESULTS_H
#define CONFORM_RESULTS_H

#include "base/dtype.h"
#include "record.h"
#include "runner/hosts/census.h"
#include "runner/options.h"

/* At most so many failures of --random are written as case files. */
#define CAUSES_SHRUNK 3

typedef struct shrunk_case {
    const char *name;          /* Of the failure that it came from. */
    const char *file, *repeat; /* Null if there is an error. */
    const char *error;
} shrunk_case;

typedef struct results {
    const run_options *options;
    const char *suite_version, *mpi; /* The second may be null. */
    const char *goldens;             /* Their checksum. */
    json_t *port;                    /* Its description. Null until it has opened. */
    const char *date;                /* When it began, in UTC. Release 1.0 recorded none. */
    const char *host;                /* Where the port was first opened, or null. */
    double seconds;                  /* How long it ran before `began`. Below 0: not known. */
    double began;                    /* By seconds_now(), or 0 for a stored run. */
    bool lacks_mpi;                  /* --ranks was given to a build without MPI. */
    int planned;
    omissions left_out;
    bool whole_tier;     /* If it finishes. */
    bool will_rerun;     /* Failures are to be run again, alone. */
    const char *stopped; /* Why it ended early, or null. */
    const char *missing; /* The shards that a merged run lacks, in words, or null. */

    record *records; /* In the order of arrival. */
    int count;
    json_t *places;     /* Of the records, by name. */
    whereabouts launch; /* The latest, until a record has taken it. */

    shrunk_case shrunk[CAUSES_SHRUNK];
    int shrunk_count;
} results;

/* Valid until the next record is put. Null if the case has none. */
const record *results_find(const results *r, const char *name);
/* Adds a record, or replaces the one of the same name. */
void results_put(results *r, const record *added);
/* Likewise, but a failure stays: a supervisor may add a crash to a case that has been reported. */
void results_put_gravest(results *r, const record *added);
void results_free(results *r);
/* Says that a launch began with the record at this place, which may be yet to come. */
void results_set_launch(results *r, int place, whereabouts launch);
/* For records that were read: stored ones leave out a launch on one host, so that they are the same
 * however a run was split. The summary has it, and without one, the header has the host. */
void results_restore_launches(results *r, const json_t *summary_line);
/* The caller frees it with census_free(). */
census take_census(const results *r);

typedef struct counts {
    int by_tally[TALLY_COUNT];
    int library; /* The passes of is_library_pass(), which are not in `by_tally`. */
} counts;

void count_record(counts *c, const record *r);

typedef struct operation_counts {
    const char *operation;
    int ranks;
    counts all, by_dtype[DTYPE_COUNT];
} operation_counts;

/* A row for each operation, or for each operation and rank count, in the order of their first
 * records. The caller frees the rows. */
operation_counts *count_operations(const results *r, bool by_ranks, int *row_count);

typedef enum verdict {
    VERDICT_PASS,
    VERDICT_DEVIATIONS,
    VERDICT_FAIL,
    VERDICT_INCOMPLETE,
    VERDICT_NOTHING_RAN,
    VERDICT_COUNT
} verdict;

extern const char *const verdict_names[];

typedef struct summary {
    verdict verdict;
    bool finished, whole_tier;
    int passed, failed, skipped;
    int reached_port, library_only; /* These add up to `passed`. */
    int used_host;
    double seconds; /* Below 0: not known. */
    int most_ranks; /* Of a case that ran. */
    /* The cases that were skipped for too small a world, and the lowest rank count of any. */
    int unrun, unrun_ranks;
    /* For each rule: how many passing cases did not keep it, and the first. */
    struct {
        int cases;
        const char *example;
    } deviations[RULE_COUNT];
} summary;

summary summarize(const results *r, bool finished);
/* Why ranks that were asked for have not run, or null. Valid until the next call. */
const char *unrun_reason(const results *r, const summary *s);

#endif
