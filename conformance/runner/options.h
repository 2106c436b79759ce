/* The command line, which stays as it is once parsed. */
#ifndef CONFORM_OPTIONS_H
#define CONFORM_OPTIONS_H

#include "patterns.h"

#include <tensor/port.h>

#define MAX_RANKS 65536
#define MAX_RANDOM 1000000
#define DEFAULT_TIMEOUT 60

typedef enum command_kind { COMMAND_LIST, COMMAND_RUN, COMMAND_BENCH } command_kind;
/* Each tier holds the ones before it. */
typedef enum tier { TIER_SMOKE, TIER_STANDARD, TIER_FULL, TIER_COUNT } tier;

extern const char *const tier_names[TIER_COUNT];

typedef struct run_options {
    char **argv; /* As given, to pass on to workers. */
    int argc;
    command_kind command;

    /* Which cases */
    pattern_list patterns;
    tier tier;
    int *ranks, rank_count;
    const char *cases;
    int shard, shards; /* Shards count from 1. */
    int random;        /* How many cases to draw, in place of the built-in ones. */
    uint64_t seed;
    bool seeded;
    bool faults; /* List these in place of cases. */
    bool shuffle;
    uint64_t shuffle_seed;

    /* On what */
    const char *port;
    int device; /* -1: by local rank. */
    tensor_option *port_options;
    int port_option_count;
    const char *launcher;

    /* How */
    bool exact, resume, fail_fast, in_process;
    double timeout;
    int repeat;
    const char *expect;
    pattern_list required;
    const char *json, *junit, *html;

    /* The benchmark */
    const char *vs;
    int batch; /* 0: each layer's own. */
    bool quick;

    const char *worker; /* Set by a launch: the share of the run that this process does. */
} run_options;

extern run_options options;

/* Exits on --help, --version and bad usage. */
void parse_options(int argc, char **argv);

#endif
