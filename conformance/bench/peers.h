/* The libraries that --vs names, and the timing of a row of pooling or of a copy against them. */
#ifndef CONFORM_BENCH_PEERS_H
#define CONFORM_BENCH_PEERS_H

#include "floor.h"
#include "ports/peer.h"
#include "runner/criteria.h"
#include "runner/options.h"

/* One piece of work, for every side to do on the same tensors. */
typedef struct contest {
    const char *name;
    const char *pass, *kind; /* For the record. */
    /* A peer's request is one of these. */
    const tensor_port_pool *pool;
    const tensor_port_elementwise *copy;
    const tensor_port_pool *windows; /* Of the forward pass, or null. */
    floor_job floor;                 /* With its parts set. */

    void *context;
    tensor_status (*call)(const void *context);
    /* Overwrites the outputs, so that the next side must write them. */
    void (*spoil)(const void *context);
    /* Null if the outputs are right. Otherwise, in scratch, "gives ... for element ...". `code` is
     * null for libtensor's own. */
    const char *(*check)(const void *context, const criteria *by, const tensor_peer_code *code);
} contest;

/* If a peer is in Python, starts the command again inside the interpreter. */
void peers_enter_python(const run_options *o);
/* Does nothing if they are open. */
void peers_open(const run_options *o);
void peers_close(void);
/* In how many rows a peer was dropped, for a wrong result or an error. */
int peers_dropped_rows(void);

/* Checks each side, times those that can do the work, and reports the row. */
void hold_contest(const run_options *o, contest *c);
/* Dies with the row's name and the library's error, if there is one. */
void must(tensor_status status, const char *name);
/* The text of a check that failed. */
const char *wrong_value(tensor_dtype dtype, int64_t index, uint64_t actual, uint64_t expected);

#endif
