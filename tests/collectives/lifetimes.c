/* Communicators that follow one another, run out, or cannot be made in time. */
#include "scenarios.h"

#include "comm/context.h"

#include <stdlib.h>
#include <unistd.h>

/* Ranks 1 and 2 make a communicator that would take the place of the one that they have freed. */
static void reduce_in_a_pair(MPI_Comm pair)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *comm = NULL;
    tensor_t *data = vector(4, 1);
    if (rank != 0)
        OK(tensor_comm_new(&comm, pair, &options));
    meet();
    meet();
    for (int i = 0; i < 20 && comm; i++) {
        const int peer = 1 - tensor_comm_rank(comm);
        OK(tensor_fill(data, 1));
        OK(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL));
        OK(tensor_sendrecv(comm, data, data, peer, 0, TENSOR_ANY_SOURCE, 0, NULL, NULL));
        ASSERT(is_vector(data, 4, 2));
    }
    tensor_comm_free(comm);
}

/* Rank 0 makes one call too many, before or after the others make their next communicator. */
static void call_too_late(MPI_Comm pair, bool collective, bool before)
{
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *comm = open_comm(&options);
    tensor_t *data = vector(4, 1000);
    if (rank != 0)
        tensor_comm_free(comm);
    meet();
    if (rank != 0) {
        usleep(before * 50000);
        reduce_in_a_pair(pair);
        return;
    }
    if (!before)
        meet();
    OK(tensor_comm_set_timeout(comm, 0.01));
    if (collective)
        FAILS(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL), TENSOR_ERR_TIMEOUT,
              "rank 1, rank 2");
    for (int peer = 1; peer < ranks && !collective; peer++)
        OK(tensor_send(comm, data, peer, 0, NULL));
    tensor_comm_free(comm);
    if (before)
        meet();
    meet();
}

int64_t settle_contexts(int64_t expected)
{
    for (int waiting = 1, tries = 0; waiting && tries < 1000; tries++) {
        waiting = tensor_contexts_sweep() > expected;
        usleep(waiting * 1000);
        meet();
        PMPI_Allreduce(MPI_IN_PLACE, &waiting, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    return tensor_contexts_sweep();
}

void late_messages(void)
{
    MPI_Comm pair;
    ASSERT(ranks == 3);
    MPI_Comm_split(MPI_COMM_WORLD, rank != 0, -rank, &pair);
    /* Sends that nobody received are dropped, and then MPI has its communicators back. */
    call_too_late(pair, false, false);
    call_too_late(pair, false, true);
    ASSERT(settle_contexts(0) == 0);
    call_too_late(pair, true, false);
    call_too_late(pair, true, true);
    ASSERT(settle_contexts(2) == 2);
    MPI_Comm_free(&pair);
}

/* With 0 or 1 of MPI's communicators left, the first or the second that libtensor needs is lacking.
 */
void exhaustion(void)
{
    enum { MOST = 1 << 17 };
    static MPI_Comm taken[MOST];
    tensor_comm *comm = open_comm(NULL), *more;
    MPI_Comm parent;
    int count = 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    while (count < MOST && MPI_Comm_dup(parent, &taken[count]) == MPI_SUCCESS)
        count++;
    CHECK(count < MOST, "this MPI has more communicators than the test can take");
    for (int left = 0; left < 2; left++) {
        FAILS(tensor_comm_new(&more, MPI_COMM_WORLD, NULL), TENSOR_ERR_COMM, "exhausted");
        FAILS(tensor_comm_split(&more, comm, 0, 0), TENSOR_ERR_COMM, "exhausted");
        MPI_Comm_free(&taken[--count]);
    }
    /* Each takes the two that the one before gave back. */
    for (int i = 0; i < 50; i++)
        tensor_comm_free(open_comm(NULL));
    while (count)
        MPI_Comm_free(&taken[--count]);
    MPI_Comm_free(&parent);
    tensor_comm_free(comm);
}

/* The last rank comes to a creation only when the others have given up. */
void create_late(void)
{
    const bool late = rank == ranks - 1;
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    MPI_Comm parent;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    tensor_comm *healthy = open_comm(&options), *doomed = open_comm(&options), *made;
    options.timeout = 0.05;
    OK(tensor_comm_set_timeout(doomed, options.timeout));
    for (int turn = 0; turn < 2; turn++) {
        if (late == turn) {
            FAILS(tensor_comm_split(&made, doomed, 0, 0), TENSOR_ERR_TIMEOUT,
                  "comm_split: timed out");
            FAILS(tensor_comm_new(&made, parent, &options), TENSOR_ERR_TIMEOUT,
                  "comm_new: timed out");
            ASSERT(!made);
        }
        /* What was given up stands in the way of nothing. */
        OK(tensor_comm_split(&made, healthy, rank % 2, 0));
        tensor_comm_free(made);
    }
    options.timeout = 60;
    OK(tensor_comm_new(&made, parent, &options));
    OK(tensor_barrier(made, NULL));
    tensor_comm_free(made);
    tensor_comm_free(doomed);
    tensor_comm_free(healthy);
}
