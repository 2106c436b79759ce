/* What became of one case. Plain data, so that it can travel between ranks. */
#ifndef CONFORM_OUTCOME_H
#define CONFORM_OUTCOME_H

#include "base/rules.h"
#include "base/util.h"

#include <tensor/tensor.h>

typedef enum case_status {
    STATUS_PASS,
    STATUS_UNSUPPORTED,
    STATUS_TIMEOUT,
    STATUS_FAIL, /* Where ranks differ, the latest of these four speaks for the case. */
    STATUS_CRASH,
    STATUS_EXPECTED_FAIL,
    STATUS_UNEXPECTED_PASS,
    STATUS_COUNT
} case_status;

extern const char *const status_names[];

/* The kind of a failure. Findings are grouped by it. */
typedef enum symptom {
    SYMPTOM_OTHER, /* Only the message tells what happened. */
    SYMPTOM_WRONG_VALUE,
    SYMPTOM_OUTSIDE_BOUND,
    SYMPTOM_UNWRITTEN,
    SYMPTOM_DRIFT,
    SYMPTOM_STRAY_WRITE,
    SYMPTOM_CALL_FAILED,
    SYMPTOM_NOT_REFUSED,
    SYMPTOM_REQUIRED, /* It is unsupported, against --require. */
    SYMPTOM_UNEXPECTED_PASS,
    SYMPTOM_WRONG_SHAPE, /* Of the result that a port in Python gave. */
    SYMPTOM_COUNT
} symptom;

/* A message is its symptom's words, and then any detail. Stored reports give the symptom in no
 * other way, so these words never change. */
extern const char *const symptom_words[];

/* The first wrong element of a tensor. */
typedef struct wrong_element {
    int64_t count, numel; /* How many are wrong (0: this is unused), and of how many. */
    tensor_dtype dtype;
    int ndim;
    int64_t coordinate[TENSOR_MAX_DIMS];
    uint64_t expected, actual;
    double bound; /* 0: the value is exact. */
} wrong_element;

/* What the wrong elements of an output have in common. */
typedef struct error_shape {
    char text[200]; /* Such as "only every 64th column, from column 63 on". May be "". */
    char kind[48];  /* What would stay the same at another size, such as "column". */
} error_shape;

typedef enum own_result { OWN_RESULT_UNSEEN, OWN_RESULT_RIGHT, OWN_RESULT_WRONG } own_result;

/* Where a case ran. The lists are host lists (hosts/names.h). */
typedef struct whereabouts {
    const char *host;      /* Of the rank that the failure is from. */
    const char *hosts;     /* Of the team's ranks. Left out if all took part, and none failed. */
    const char *points_to; /* The one or two that alone could have caused the failure. */
    const char *damaged;   /* Senders and receivers, in turn, of the suite's damaged messages. */
    const char *transport; /* The library's, with spaces between several. */
    /* Only the first record of a launch has these. */
    const char *launch_hosts, *launch_transport;
    int offered; /* The number of hosts that the launcher had, if that is known. */
} whereabouts;

typedef struct outcome {
    case_status status;
    rule_set rules;      /* All that the case cites. */
    bool reached_port;   /* The port did some of the work. */
    bool used_host;      /* The host did some in its place. */
    bool proves_nothing; /* The profile's bounds would have allowed a result of zeros. */
    bool stranded;       /* A collective timed out or the device failed: the launch must end. */
    int rank;            /* In the world. -1: unknown. */
    rule rule;
    symptom symptom;
    rule deviation; /* One that the port did not keep, and that only ours have to. */
    char message[TENSOR_MESSAGE_SIZE + 128];
    char traceback[2048]; /* Of an exception in a port. Its lines end in newlines. */
    wrong_element element;
    own_result own_result; /* Of this rank, as far as it was compared with the right one. */
    int source;            /* 0, or 1 + the team's rank whose data the wrong element is. */
    /* Set once the ranks have merged their outcomes, and valid until the next. Texts may be null.
     */
    whereabouts where;
    int team_rank; /* With `where.hosts`: 0, or 1 + what `rank` is in the team. */

    /* In a sequence: the call that failed, by its number from 1 and as a case's name starts.
     * A gradient whose forward pass is to blame has that name, and perhaps no number. */
    int call, calls;
    char call_name[96];

    /* The diagnosis. Each text may be "". */
    char matches[128]; /* A known fault that alone gives this very output, on good evidence. */
    char fits[512];    /* The names of all that give it, with spaces between them. */
    /* Those that may lie behind the failure although they do not give it. */
    char suspects[160];
    error_shape shape;
    char inputs[640]; /* Those of the first wrong element. */
} outcome;

/* Adds a phrase to the shape's text, and a word to its kind unless that is null. */
void add_to_shape(error_shape *s, const char *kind, const char *format, ...) PRINTF_LIKE(3);

/* Adds a known fault's name to `fits` or `suspects`, if it has room. */
void add_fault_name(char *names, size_t size, const char *name);

#define TOO_FEW_RANKS "the case needs more ranks than this world has"
outcome unsupported(const char *reason);
/* These record a failure, unless there is one already. They return false, to be passed on. */
bool fail_with(outcome *o, rule broken, symptom s, const char *detail);
bool fail(outcome *o, rule broken, const char *format, ...) PRINTF_LIKE(3);
/* If set, it gives the traceback behind one of the library's errors. */
extern void (*traceback_of)(const char *error, char *text, size_t size);
/* Records what a library call's failure means for the case. Returns whether it succeeded. */
bool succeeded(outcome *o, rule broken, tensor_status result);
/* Checks that a call was refused, with `part` in its message unless that is null. */
bool refused(outcome *o, rule broken, tensor_status result, const char *part);

#endif
