/* The command line. Each part of the runner is handed the part of it that it needs. */
#ifndef CONFORM_OPTIONS_H
#define CONFORM_OPTIONS_H

#include "base/edition.h"
#include "base/patterns.h"

#include <tensor/port.h>

#define MAX_RANKS 65536
#define MAX_RANDOM 1000000
#define MOST_PEERS 4
#define DEFAULT_TIMEOUT 60
/* Of a soak, in seconds. */
#define DEFAULT_DURATION 60
#define DEFAULT_SILENCE 15

typedef enum command_kind {
    COMMAND_LIST,
    COMMAND_RUN,
    COMMAND_BENCH,
    COMMAND_PROBE,
    COMMAND_EXPORT,
    COMMAND_REPORT,
    COMMAND_DIFF,
    COMMAND_SOAK
} command_kind;

/* Each tier holds the ones before it. */
typedef enum tier { TIER_SMOKE, TIER_STANDARD, TIER_FULL, TIER_COUNT } tier;

extern const char *const tier_names[TIER_COUNT];

/* Which cases run, and in what order. */
typedef struct selection {
    pattern_list patterns; /* For `report` and `diff`, these are the paths of stored runs. */
    pattern_list excluded;
    edition edition;
    bool pinned; /* --edition was given. */
    tier tier;
    int *ranks, rank_count;
    const char *cases; /* A case file, in place of the built-in cases. */
    int shard, shards; /* Shards count from 1. */
    int random;        /* How many cases to draw, in place of the built-in ones. */
    uint64_t seed;
    bool seeded, shuffle;
    uint64_t shuffle_seed;
    int64_t max_bytes;        /* Of a case's largest tensor. 0: no limit. */
    const char *first, *last; /* The names of the cases to start and end with, or null. */
} selection;

/* How many selected cases were left out. */
typedef struct omissions {
    int excluded, too_large; /* By --exclude, and of the rest, by --max-bytes. */
} omissions;

static inline void add_omissions(omissions *sum, omissions more)
{
    *sum = (omissions){sum->excluded + more.excluded, sum->too_large + more.too_large};
}

static inline int omitted(omissions o)
{
    return o.excluded + o.too_large;
}

/* What they run on. */
typedef struct port_choice {
    const char *name;
    int device; /* -1: by local rank. */
    tensor_option *options;
    int option_count;
    const char *profile; /* A name or a path. Null: the port's own choice. */
    const char *python;  /* The interpreter for a port in Python, or null. */
    const char *log;     /* For what the port prints, or null. */
} port_choice;

/* Null where that report is not wanted. */
typedef struct report_paths {
    const char *json, *junit, *html;
} report_paths;

typedef struct run_options {
    char **argv; /* As given, to pass on to workers. */
    int argc;
    command_kind command;
    bool faults; /* List these in place of cases. */

    selection selection;
    port_choice port;
    report_paths reports;

    const char *launcher;
    const char *placement; /* A host list for the ranks of a case, or null. */
    bool exact, resume, fail_fast, in_process, no_rerun;
    double timeout, rerun_for; /* In seconds. The second is 0 unless it was given. */
    int repeat;
    const char *expect;
    pattern_list required;

    const char *to; /* The directory that `export` writes to. */

    /* The soak */
    double duration;      /* In seconds. */
    double min_bandwidth; /* In GB/s, or 0. */

    /* The benchmark */
    const char *peers[MOST_PEERS];
    int peer_count;
    const char *summary; /* A path, or null. */
    int batch;           /* 0: each layer's own. */
    bool quick;
    int rounds;       /* 0 unless it was given. */
    const char *link; /* A network interface, or null. */

    const char *worker; /* Set by a launch: the share of the run that this process does. */
} run_options;

/* Exits on --help, --version and bad usage. */
run_options parse_options(int argc, char **argv);

/* Whether --vs names it. */
bool has_peer(const run_options *o, const char *name);

static inline bool selects_name(const selection *s, const char *name)
{
    return !s->patterns.count || matches_any(&s->patterns, name);
}

#endif
