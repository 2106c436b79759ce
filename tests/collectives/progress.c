/* Who advances requests, and what a wait does for the program's own messages. */
#include "scenarios.h"
#include "support/spy.h"
#include "support/trial.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int count_threads(void)
{
    struct stat tasks;
    ASSERT(stat("/proc/self/task", &tasks) == 0);
    return (int)tasks.st_nlink - 2;
}

/* Rank 0 waits for its request before it meets the others, and they meet first. */
static tensor_status cross_with_mpi(tensor_comm *comm, const plan *p)
{
    trial t;
    tensor_request *request;
    trial_prepare(&t, comm, p);
    OK(trial_call(&t, &request));
    if (rank != 0)
        meet();
    const tensor_status status = tensor_request_wait(request);
    if (rank == 0)
        meet();
    (status ? trial_discard : trial_verify)(&t);
    return status;
}

static void cross_every_operation(tensor_comm *comm)
{
    for (int op = 0; op < OPERATIONS; op++)
        OK(cross_with_mpi(comm,
                          &(plan){.op = op, .rows = 150000, .width = 2, .layout = op % LAYOUTS}));
}

static void expect_the_hazard(const tensor_comm_options *options)
{
    tensor_comm *comm = open_comm(options);
    OK(tensor_comm_set_timeout(comm, 0.1));
    const tensor_status status =
        cross_with_mpi(comm, &(plan){.op = TENSOR_PORT_ALLREDUCE, .rows = 1000000, .width = 1});
    if (rank == 0)
        FAILS(status, TENSOR_ERR_TIMEOUT, "rank 1 (with no progress thread");
    tensor_comm_free(comm);
}

/* Needs MPI_THREAD_MULTIPLE. */
void progress_thread(void)
{
    const int before = count_threads();
    on_each_transport(cross_every_operation);

    /* Posting, testing and waiting all race with the thread. */
    tensor_comm *comm = open_comm(NULL);
    for (uint64_t i = 0; i < 300; i++) {
        trial trials[3];
        tensor_request *posted[COUNT(trials)];
        for (int k = 0; k < COUNT(trials); k++) {
            const uint64_t seed = scramble(3 * i + k);
            trial_prepare(
                &trials[k], comm,
                &(plan){.op = seed % OPERATIONS, .rows = 1 << (seed >> 8) % 15, .width = 2});
            OK(trial_call(&trials[k], &posted[k]));
            usleep(scramble(seed + rank) % 4 * 150);
        }
        for (int k = COUNT(trials) - 1; k >= 0; k--) {
            OK(tensor_request_test(posted[k], &(bool){false}));
            OK(tensor_request_wait(posted[k]));
            trial_verify(&trials[k]);
        }
    }
    for (int tries = 0; count_threads() > before; tries++) {
        CHECK(tries < 10000, "the thread outlives the requests");
        usleep(1000);
    }

    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    options.progress = TENSOR_PROGRESS_CALLER;
    expect_the_hazard(&options);
    setenv("TENSOR_PROGRESS", "caller", 1);
    expect_the_hazard(NULL);
    unsetenv("TENSOR_PROGRESS");
    ASSERT(count_threads() == before);

    /* MPI_Finalize() ends the thread, even if a request is left. */
    static tensor_request *left;
    OK(tensor_recv(comm, vector(1, 0), TENSOR_ANY_SOURCE, 0, NULL, &left));
}

/* The allreduce has 400 steps in shared memory, and a test that made one each would need as many.
 */
static void test_now_and_then(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    tensor_comm *comm = open_comm(&options);
    tensor_t *data = vector(25 << 18, 1);
    tensor_request *request;
    int tests = 0;
    OK(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, &request));
    for (bool done = false; !done; tests++) {
        usleep(10000 + 3000 * rank);
        OK(tensor_request_test(request, &done));
    }
    OK(tensor_request_wait(request));
    ASSERT(is_vector(data, 25 << 18, ranks));
    CHECK(tests < 150, "the allreduce took %d tests", tests);
    tensor_comm_free(comm);
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* A wait in shared memory calls MPI from its first microseconds, and not only after a millisecond.
 */
static void call_mpi_while_waiting(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    tensor_comm *comm = open_comm(&options);
    tensor_request *request = NULL;
    if (rank == 0) {
        const int64_t before = spy.probes;
        OK(tensor_barrier(comm, &request));
        OK(tensor_request_test(request, &(bool){false}));
        ASSERT(spy.probes > before);
    }
    meet();
    OK(rank ? tensor_barrier(comm, NULL) : tensor_request_wait(request));

    /* So does one that never has to wait for long. */
    tensor_t *data = vector(1 << 21, 1);
    const int64_t before = spy.probes;
    OK(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL));
    ASSERT(spy.probes > before);
    tensor_comm_free(comm);
}

/* In quadratic time, so many would take minutes. */
static void post_while_a_peer_is_late(void)
{
    enum { MANY = 100000 };
    static tensor_request *posted[MANY];
    tensor_comm *comm = open_comm(NULL);
    if (rank != 0)
        meet();
    const double start = cpu_seconds();
    for (int i = 0; i < MANY; i++)
        OK(tensor_barrier(comm, &posted[i]));
    ASSERT(rank != 0 || cpu_seconds() - start < 10);
    if (rank == 0)
        meet();
    for (int i = 0; i < MANY; i++)
        OK(tensor_request_wait(posted[i]));
    tensor_comm_free(comm);
}

/* In Open MPI, each test goes through all the sends that still wait for a late peer. So posting
 * must make none once there are many requests. */
static void post_among_many_sends(void)
{
    enum { MANY = 2000 };
    static tensor_request *posted[2 * MANY];
    tensor_comm *comm = open_comm(NULL);
    tensor_t *data = vector(4, 1), *got = NULL;
    const int64_t before = spy.tests;
    for (int i = 0; i < MANY; i++)
        OK(tensor_recv(comm, got = vector(4, 0), rank, 0, NULL, &posted[i]));
    for (int i = 0; i < MANY; i++)
        OK(tensor_send(comm, data, rank, 0, &posted[MANY + i]));
    ASSERT(spy.tests - before < MANY / 10);
    for (int i = 0; i < 2 * MANY; i++)
        OK(tensor_request_wait(posted[i]));
    ASSERT(is_vector(got, 4, 1));
    tensor_comm_free(comm);
}

/* A short send does not poll the receives that wait beside it. */
static void send_among_many_receives(void)
{
    enum { MANY = 2000 };
    static tensor_request *posted[MANY];
    tensor_comm *comm = open_comm(NULL);
    tensor_t *data = vector(1, 1);
    for (int i = 0; i < MANY; i++)
        OK(tensor_recv(comm, vector(1, 0), rank, 0, NULL, &posted[i]));
    const int64_t before = spy.tests;
    for (int i = 0; i < MANY; i++)
        OK(tensor_send(comm, data, rank, 0, NULL));
    for (int i = 0; i < MANY; i++)
        OK(tensor_request_wait(posted[i]));
    ASSERT(spy.tests - before < 50 * MANY);
    tensor_comm_free(comm);
}

void progress(void)
{
    ASSERT(ranks == 2);
    test_now_and_then();
    call_mpi_while_waiting();
    post_while_a_peer_is_late();
    post_among_many_sends();
    send_among_many_receives();
    expect_the_hazard(NULL);
}
