/* How ranks compare their choices through MPI. A vote is one more collective on the program's own
 * communicator, which all ranks make at the same place in its order. */
#include "dropin.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Polls before a wait starts to yield its core. */
enum { SPINS = 128 };
/* The most that one gap between polls counts towards a timeout, so that a pause does not. */
#define LONGEST_LAP_SECONDS 0.25

typedef struct ballot {
    int64_t values[DROPIN_MOST_BALLOTS];
    struct ballot *next_lost;
} ballot;

/* Keeps in reach the memory that MPI may use until the process exits. */
static _Atomic(ballot *) lost;

static int wait_for(MPI_Request *request, int *done)
{
    int code = MPI_SUCCESS;
    double last = PMPI_Wtime(), idle = 0;
    for (unsigned polls = 0; !code && !*done && idle < dropin_timeout(); polls++) {
        if (polls >= SPINS) {
            sched_yield();
            const double lap = PMPI_Wtime() - last;
            last += lap;
            idle += lap < LONGEST_LAP_SECONDS ? lap : LONGEST_LAP_SECONDS;
        }
        code = PMPI_Test(request, done, MPI_STATUS_IGNORE);
    }
    return code;
}

int dropin_least(const dropin_call *call, int64_t *values, int count)
{
    static _Thread_local ballot spare;
    ballot *allocated = malloc(sizeof *allocated), *cast = allocated ? allocated : &spare;
    MPI_Request request;
    int done = 0;
    memcpy(cast->values, values, (size_t)count * sizeof *values);
    int code = PMPI_Iallreduce(MPI_IN_PLACE, cast->values, count, MPI_INT64_T, MPI_MIN, call->comm,
                               &request);
    if (!code)
        code = wait_for(&request, &done);
    if (!code && done) {
        memcpy(values, cast->values, (size_t)count * sizeof *values);
        free(allocated);
        return MPI_SUCCESS;
    }
    cast->next_lost = atomic_exchange(&lost, cast);
    dropin_engine_break(call->comm);
    return code ? code
                : dropin_raise(call, MPI_ERR_OTHER, "timed out after %g s waiting for other ranks",
                               dropin_timeout());
}

static int class_of(dropin_reason reason)
{
    switch (reason) {
    case DROPIN_BAD_COUNT: return MPI_ERR_COUNT;
    case DROPIN_BAD_ROOT: return MPI_ERR_ROOT;
    case DROPIN_BAD_BUFFER: return MPI_ERR_BUFFER;
    default: return MPI_ERR_NOT_SAME;
    }
}

int dropin_vote(const dropin_call *call, int rank, dropin_reason *reason)
{
    const bool local = *reason >= DROPIN_OVERLAP;
    const int64_t shared = local ? DROPIN_SERVED : *reason, ranks = INT64_C(1) << 32;
    /* The lowest and the highest shared reason, each with the first rank that has it. */
    int64_t votes[] = {shared * ranks + rank, (DROPIN_REASONS - shared) * ranks + rank,
                       local ? *reason : DROPIN_REASONS};
    const int code = dropin_least(call, votes, 3);
    if (code)
        return code;
    const int64_t lowest = votes[0] / ranks, highest = DROPIN_REASONS - votes[1] / ranks;
    if (lowest != highest)
        return dropin_raise(call, class_of(*reason), "rank %d has %s, and rank %d does not",
                            (int)(votes[1] % ranks), dropin_reason_texts[highest],
                            (int)(votes[0] % ranks));
    *reason = (dropin_reason)(votes[2] < DROPIN_REASONS ? votes[2] : lowest);
    return MPI_SUCCESS;
}
