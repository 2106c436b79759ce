/* What a report says about one case. */
#ifndef CONFORM_RECORD_H
#define CONFORM_RECORD_H

#include "base/json.h"
#include "runner/outcome.h"

enum { NO_DTYPE = -1 };
/* In place of a rank: the record names none, or says that it is not known. */
enum { NO_RANK = -2, UNKNOWN_RANK = -1 };

/* How the conclusions of running a case again begin. */
#define FAILS_ALONE "it fails too"
#define PASSES_ALONE "it passes"

/* Plain data. Every string is interned, and is "" where it does not apply. */
typedef struct record {
    const char *name, *operation; /* The operation is like "pool.max". */
    int dtype, ranks;

    case_status status;
    rule_set rules;
    bool reached_port, used_host;
    rule deviation;

    symptom symptom;
    const char *message, *traceback;
    const char *matches, *fits, *suspects, *shape, *shape_kind,
        *inputs;     /* The outcome's diagnosis. */
    int call, calls; /* In a sequence: the number of the one that failed, and of how many. */
    const char *call_name;
    const char *alone;  /* What came of running it again, in words. */
    const char *reason; /* Why it is expected to fail. */
    const char *repeat; /* The command that runs it again. */
    rule rule;
    int rank, team_rank; /* The second is NO_RANK unless it is another number. */
    whereabouts where;

    /* The first wrong element, if `wrong` is above 0. */
    int64_t wrong, elements, coordinate[TENSOR_MAX_DIMS];
    int ndim;
    const char *expected, *expected_bits, *actual, *actual_bits;
    double bound;
} record;

/* A copy of the text, made valid UTF-8, that lasts for ever. Equal texts give the same pointer. */
const char *intern(const char *text);
/* Likewise for each of its texts. Null gives "". */
whereabouts interned(whereabouts w);

/* A record as far as the outcome tells it, which is not which case it is. */
record record_of(const outcome *o);
/* Says which case it is. `kind` is a built-in case's name, or how one would start. */
void name_record(record *r, const char *name, const char *kind, int ranks);
/* Replaces the message. */
void set_symptom(record *r, symptom s, const char *detail);

/* The three totals that a status can count towards. */
typedef enum tally { TALLY_PASSED, TALLY_FAILED, TALLY_SKIPPED, TALLY_COUNT } tally;
tally tally_of(const record *r);

/* The operation of a record that stands for a crash or a hang after a launch's last case. */
#define CLOSING "run.close"
/* Likewise for the damage to the suite's own messages. */
#define DAMAGE "run.messages"
/* Whether it is one of those two, and so no case. */
bool is_closing(const record *r);
/* Whether the port failed the case, whatever --require and --expect make of it. */
bool is_own_failure(const record *r);
/* A pass that the port had no part in, such as the library's refusal of a bad request. */
bool is_library_pass(const record *r);

/* ---- record_json.c: the members that docs/reports.md gives ---- */

json_t *record_to_json(const record *r);
/* Returns false unless the object has a known status. It leaves out `alone`. */
bool record_from_json(const json_t *object, record *r);
/* The members that say where. The texts that are read are interned. */
void put_whereabouts(json_t *object, const whereabouts *w);
whereabouts whereabouts_in(const json_t *object);

#endif
