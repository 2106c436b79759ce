/* Failures that end a communicator, or a process. */
#include "scenarios.h"
#include "support/spy.h"
#include "support/trial.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double BRIEF = 0.05;

/* All but the last rank make the call, and name it. */
static void leave_one_out(tensor_comm *comm)
{
    const int last = ranks - 1;
    tensor_t *data = vector(5, 1);
    tensor_request *queued = NULL;
    char missing[64];
    snprintf(missing, sizeof missing, "timed out after %g s waiting for rank %d", BRIEF, last);
    if (rank != last)
        OK(tensor_barrier(comm, &queued));
    meet();
    if (rank != last) {
        /* Rank 0 times out first. The others hear its roll call while they wait. */
        OK(tensor_comm_set_timeout(comm, rank ? 8 * BRIEF : BRIEF));
        const double start = MPI_Wtime();
        FAILS(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL), TENSOR_ERR_TIMEOUT,
              rank ? strstr(missing, "waiting") : missing);
        ASSERT(MPI_Wtime() - start >= BRIEF);
        FAILS(tensor_request_wait(queued), TENSOR_ERR_TIMEOUT, "barrier: timed out");
        FAILS(tensor_barrier(comm, NULL), TENSOR_ERR_COMM, "failed earlier: timed out");
        REFUSED(tensor_resize(data, 1, SHAPE(9), NULL), "in flight");
    }
    meet();
}

/* Only rank 0 makes the call, and tests it until it is done. */
void absentees(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    tensor_comm *comm = open_comm(&options);
    tensor_request *request;
    OK(tensor_comm_set_timeout(comm, BRIEF));
    if (rank == 0) {
        OK(tensor_barrier(comm, &request));
        for (bool done = false; !done;)
            OK(tensor_request_test(request, &done));
        FAILS(tensor_request_wait(request), TENSOR_ERR_TIMEOUT,
              ranks > 17 ? " more" : "waiting for rank 1, rank 2");
    }
    meet();
    tensor_comm_free(comm);
}

static void wait_for_silent_peers(void)
{
    tensor_comm *comms[3];
    tensor_t *large = vector(5000, 1), *out = vector(1, 0);
    for (int i = 0; i < COUNT(comms); i++) {
        comms[i] = open_comm(NULL);
        OK(tensor_comm_set_timeout(comms[i], BRIEF));
    }
    if (rank == 0) {
        FAILS(tensor_send(comms[0], large, 2, 0, NULL), TENSOR_ERR_TIMEOUT, "for rank 2");
    } else if (rank == 1) {
        FAILS(tensor_recv(comms[1], out, TENSOR_ANY_SOURCE, 0, NULL, NULL), TENSOR_ERR_TIMEOUT,
              "for any rank");
    } else if (rank == 2) {
        FAILS(tensor_sendrecv(comms[2], out, large, 0, 0, 1, 0, NULL, NULL), TENSOR_ERR_TIMEOUT,
              "for rank 1, rank 0");
    }
    meet();
    for (int i = 0; i < COUNT(comms); i++)
        tensor_comm_free(comms[i]);
}

void timeouts(void)
{
    ASSERT(ranks >= 3);
    on_each_transport(leave_one_out);
    absentees();
    wait_for_silent_peers();
}

static void call_the_roll_twice(bool is_native)
{
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    options.native = is_native;
    tensor_comm *comm = open_comm(&options);
    tensor_t *data = vector(100000, 1);
    /* Rank 1 comes once rank 0 has called the roll, and then in time. */
    OK(tensor_comm_set_timeout(comm, rank ? 60 : 0.6));
    tensor_request *request = NULL;
    if (rank != 1)
        OK(tensor_allreduce(comm, data, data, TENSOR_MAX, NULL, &request));
    for (int64_t sent = -1; rank == 0 && (sent < 0 || spy.empty_messages == sent);) {
        sent = spy.empty_messages;
        OK(tensor_request_test(request, &(bool){false}));
    }
    OK(tensor_comm_set_timeout(comm, 60));
    meet();
    OK(rank == 1 ? tensor_allreduce(comm, data, data, TENSOR_MAX, NULL, NULL)
                 : tensor_request_wait(request));
    for (int i = 0; i < 10; i++)
        OK(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL));

    /* Rank 2 has answered before, and is now missing. When it comes, the others have left. */
    OK(tensor_comm_set_timeout(comm, rank == 2 ? BRIEF : 1));
    if (rank != 2)
        FAILS(tensor_barrier(comm, NULL), TENSOR_ERR_TIMEOUT, "waiting for rank 2 (");
    meet();
    if (rank == 2 && !tensor_barrier(comm, NULL))
        FAILS(tensor_barrier(comm, NULL), TENSOR_ERR_TIMEOUT, "timed out");
    if (rank == 2)
        CHECK(strstr(tensor_last_error(), "rank 0, rank 1, which timed out earlier"), "%s",
              tensor_last_error());
    tensor_comm_free(comm);
}

void roll_calls(void)
{
    ASSERT(ranks == 3);
    call_the_roll_twice(false);
    call_the_roll_twice(true);
}

/* Makes the call fail at its `nth` use of MPI. Returns false if it has no such use. */
static bool fail_nth(const plan *p, int64_t nth)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *comm = open_comm(&options);
    trial t;
    trial_prepare(&t, comm, p);
    OK(tensor_comm_set_timeout(comm, 10 * BRIEF));
    spy.calls_to_failure = nth;
    const tensor_status status = trial_call(&t, NULL);
    const bool reached = spy.calls_to_failure == 0;
    spy.calls_to_failure = 0;
    if (reached) {
        FAILS(status, TENSOR_ERR_COMM, "MPI failed: ");
        FAILS(tensor_barrier(comm, NULL), TENSOR_ERR_COMM, "failed earlier: MPI failed");
    } else {
        ASSERT(status == TENSOR_OK || status == TENSOR_ERR_TIMEOUT);
    }
    trial_discard(&t);
    tensor_comm_free(comm);

    int anywhere = reached;
    PMPI_Allreduce(MPI_IN_PLACE, &anywhere, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    return anywhere;
}

/* The spy lets the call through and then reports an error, on all ranks at the same point. */
void mpi_errors(void)
{
    static const plan plans[] = {{.op = TENSOR_PORT_ALLGATHER, .rows = 9000, .width = 1},
                                 {.op = TENSOR_PORT_SENDRECV, .rows = 9000, .width = 1}};
    for (int i = 0; i < COUNT(plans); i++) {
        int64_t nth = 1;
        while (fail_nth(&plans[i], nth))
            nth++;
        ASSERT(nth > 4);
    }
    for (int64_t nth = 1;; nth++) {
        tensor_comm *comm;
        spy.calls_to_failure = nth;
        const tensor_status status = tensor_comm_new(&comm, MPI_COMM_WORLD, NULL);
        const bool reached = spy.calls_to_failure == 0;
        spy.calls_to_failure = 0;
        FAILS(status, reached ? TENSOR_ERR_COMM : TENSOR_OK, "comm_new: MPI failed: ");
        tensor_comm_free(comm);
        if (!reached)
            break;
    }
}

/* Reduces until the link is cut. The argument is the timeout. Each rank reports how long its last
 * call took, and then waits to be ended, since ranks can no longer meet. */
void cut_link(void)
{
    tensor_comm *comm = open_comm(NULL);
    tensor_t *data = vector(1 << 22, 0);
    OK(tensor_barrier(comm, NULL));
    OK(tensor_comm_set_timeout(comm, strtod(argument, NULL)));
    for (int call = 0;; call++) {
        const double start = MPI_Wtime();
        const tensor_status status = tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL);
        if (status)
            printf("%s %.2f rank %d: %s\n", tensor_status_name(status), MPI_Wtime() - start, rank,
                   tensor_last_error());
        else if (call == 2 && rank == 0)
            puts("running");
        fflush(stdout);
        if (status)
            for (;;)
                pause();
    }
}

/* Dies with shared memory in use. */
void crash(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    tensor_comm *comm = open_comm(&options);
    trial_run(comm, &(plan){.op = TENSOR_PORT_ALLREDUCE, .rows = 100000, .width = 1});
    printf("crashing with a %s\n", tensor_comm_transport(comm));
    fflush(stdout);
    meet();
    raise(SIGKILL);
}
