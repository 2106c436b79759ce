/* Judges a soak, and gives the records that docs/soak.md describes. */
#ifndef CONFORM_SOAK_RECORDS_H
#define CONFORM_SOAK_RECORDS_H

#include "runner/options.h"
#include "suspects.h"

#include <time.h>

typedef struct soak_state {
    const run_options *options;
    const ledger *ledger;
    const char *transport;
    time_t began;
    double seconds;
    int64_t rounds;
    bool finished;
    /* If neither of these is set, a soak that has not finished is still running. */
    const roll_call *roll_call;
    const char *stopped;
} soak_state;

/* The seconds after which a host is named although it came back, or a meeting is given up. */
static inline double long_pause(const run_options *o)
{
    return o->timeout > 9 ? o->timeout / 3 : 3;
}

/* The caller releases them. */
json_t *soak_records(const soak_state *s);
/* Of a soak whose hosts are not known. `stopped` is null while it may yet start. `culprit` is
 * the host that held it up, or null. */
json_t *records_before_start(const run_options *o, const char *stopped, const char *culprit);

static inline json_t *summary_in(const json_t *records)
{
    return json_array_get(records, json_array_size(records) - 1);
}

#endif
