/* One rank's part in one call, and the communicators that calls are made on. */
#ifndef CONFORM_MPI_CALL_H
#define CONFORM_MPI_CALL_H

#include "rows.h"
#include "runner/judge/buffer.h"

#include <tensor/comm.h>

typedef struct coll_call {
    coll_problem p;
    int rank;
    sequence sequence;    /* That the call is part of. */
    tensor_comm *comm;    /* Set only for the family's own three steps. */
    buffer input, output; /* In place, only `output` is open, and it holds both. */
    tensor_t *part;       /* In place: this rank's rows of it. */
    int64_t first_row, row_count;
    tensor_t *from, *to; /* The call's arguments. */
    int64_t *received;
    tensor_envelope envelope;
    tensor_request *request, *second_request;
    tensor_status result;
} coll_call;

void call_prepare(coll_call *c, const coll_problem *p, int rank, outcome *o);
/* Blocks, unless the problem is non-blocking. */
void call_start(coll_call *c, tensor_comm *comm);
/* Waits, judges and closes. If the call is over the whole team, ranks also compare their bits. */
void call_finish(coll_call *c, bool whole_team, outcome *o);
/* Checks the library's latest message. */
void check_names_rank(rule broken, int rank, outcome *o);
/* All three steps. `rank` is in the communicator. */
void run_call(const coll_problem *p, tensor_comm *comm, int rank, bool whole_team, outcome *o);

/* Collective over the team. Null after a failure. The first gives one of a route's
 * MOST_COMMUNICATORS shared ones. The caller frees the second.
 */
tensor_comm *shared_comm(route way, int number, outcome *o);
tensor_comm *new_comm(route way, outcome *o);

/* ---- scenarios.c, and the scenes of traffic.c ---- */

/* Makes a scenario's calls, on every rank of the team. */
typedef void scene(const coll_row *row, int ranks, tensor_comm *comm, outcome *o);

/* Settles the row, and adds its rules to the outcome. */
coll_problem problem_for(coll_row row, int ranks, int rank, outcome *o);
/* The second call of play_reordered() is about so many times longer, over all ranks. */
#define LONG_TIMES 600
scene play_split, play_reordered, play_grid, play_tags, play_all_pairs, play_slow_receiver;

#endif
