/* Counts what each host of a run took part in, from the run's records in their order. */
#ifndef CONFORM_CENSUS_H
#define CONFORM_CENSUS_H

#include "names.h"
#include "runner/outcome.h"

typedef struct host_tally {
    const char *name;
    int cases, failed; /* That it took part in. */
    int across;        /* Of its cases, the collectives that had another host in them. */
    int pointed_at;    /* Of its failures, those that point to it. */
    int damaged;       /* Messages of the suite's own, from it or to it. */
} host_tally;

typedef struct census_launch {
    const char *hosts, *transport;
    const char *first; /* The name of its first record, or null. */
    int offered;
    layout layout;
    int *tallies; /* The place of each of its hosts in the census. */
} census_launch;

/* A failure or a damaged message, with the hosts that could have caused it alone. */
typedef struct clue {
    bool is_damage;
    bool is_repeat;     /* An earlier damaged message had the same sender and receiver. */
    bool may_be_victim; /* Its one host may only have received what another had spoiled. */
    int launch;
    const char *team;  /* Of a failure. Equal teams have the same pointer. */
    int *hosts, count; /* As the launch numbers them. They are never all of its hosts. */
} clue;

typedef struct census {
    host_tally *hosts;
    int host_count;
    json_t *places; /* Of the hosts, by name. */
    census_launch *launches;
    int launch_count;
    clue *clues;
    int clue_count;
    json_t *links;         /* That have damaged a message, as keys. Each direction is a link. */
    int failures, damaged; /* The first only counts those of launches on several hosts. */
    int offered;           /* The most hosts that a launcher had. */
    json_t *transports;    /* The library's, as keys. */
} census;

/* `w` has no null, and its texts outlast the census. A case that has not `ran` was skipped. */
void census_add(census *c, const char *name, const whereabouts *w, bool is_collective, bool ran,
                bool failed);
void census_free(census *c);

/* ---- blame.c ---- */

/* The hosts that the evidence singles out: none, one, or two that it cannot tell apart. */
typedef struct blame {
    int count;
    const host_tally *hosts[2];
} blame;

blame census_blame(const census *c);

#endif
