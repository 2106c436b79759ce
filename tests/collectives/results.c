/* Scenarios in which every call succeeds. */
#include "scenarios.h"
#include "support/mock.h"
#include "support/spy.h"
#include "support/trial.h"
#include "unit/float_modes.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Each transport and algorithm, in one chunk and in many, with and without the agreement. */
void sweep(void)
{
    for (int i = 0; i < 2 * 4; i++) {
        tensor_comm_options options = options_for(i % 2);
        options.algorithm = i / 2 % 3;
        options.agree = i / 2 < 3;
        options.chunk_bytes = options.algorithm ? 256 : TENSOR_AUTO;
        tensor_comm *comm = open_comm(&options);
        const int64_t rows[] = {0, 1, options.algorithm ? 131 : 2 + 6000 / ranks};
        trial_sweep(comm, NULL, rows, COUNT(rows));
        tensor_comm_free(comm);
    }
}

/* The argument is the type of the trials in the scenarios that follow. */
void type(void)
{
    for (trial_type = 0; strcmp(tensor_dtype_name(trial_type), argument) != 0; trial_type++)
        CHECK(tensor_dtype_name(trial_type + 1), "there is no type %s", argument);
}

/* Scans of several of their longest pieces, which fill the stack of partial results. */
void scans(void)
{
    static const int64_t chunks[] = {64, 192, TENSOR_AUTO};
    mock_reset();
    tensor_device *device = mock_open();
    for (int i = 0; i < 4 * COUNT(chunks); i++) {
        tensor_comm_options options = options_for(i % 2);
        options.algorithm = TENSOR_ALGORITHM_BANDWIDTH;
        options.chunk_bytes = chunks[i / 4];
        tensor_comm *comm = open_comm(&options);
        trial_run(comm, &(plan){.op = i % 3 ? TENSOR_PORT_SCAN : TENSOR_PORT_EXSCAN,
                                .rows = ranks * (i < 8 ? 3 * chunks[i / 4] : 1 << 16),
                                .width = 1,
                                .device = i / 2 % 2 ? device : NULL});
        tensor_comm_free(comm);
    }
    tensor_device_close(device);
}

static plan random_plan(uint64_t seed, int size, uint64_t own)
{
    const uint64_t bits = scramble(seed);
    /* Mostly a cache line or two, where ranks overtake each other most easily. */
    const int64_t most = bits % 512 == 0 ? 20000 : bits % 8 == 0 ? 200 : 8;
    return (plan){.op = (int)((bits >> 9) % OPERATIONS),
                  .rows = (int64_t)(bits >> 16 & 0xffff) % most,
                  .width = 1 + (int64_t)(bits >> 32) % 2,
                  .spread = (bits >> 36) % 8 < SPREADS ? (bits >> 36) % 8 : EVEN,
                  .root = (int)((bits >> 40) % (uint64_t)size),
                  .in_place = bits >> 63,
                  .seed = seed,
                  .layout = own % 8 < LAYOUTS ? own % 8 : DENSE};
}

static void delay(uint64_t bits)
{
    if (bits % 64 == 0)
        sched_yield();
    else if (bits % 4 == 0)
        for (volatile uint64_t spin = (bits >> 8) % 2048; spin; spin--)
            continue;
}

/* Random calls, a few at a time. They are prepared beforehand, so that they follow each other as
 * closely as the delays allow, and some are in flight together and waited for in any order. */
static void run_at_random(tensor_comm *comm, long count, uint64_t seed)
{
    enum { BATCH = 8 };
    trial batch[BATCH];
    tensor_request *flying[BATCH];
    uint64_t own = scramble(seed + (uint64_t)rank + 1);
    for (long done = 0; done < count; done += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            const plan p = random_plan(seed++, tensor_comm_size(comm), own = scramble(own));
            trial_prepare(&batch[i], comm, &p);
        }
        for (int i = 0; i < BATCH; i++) {
            delay(own = scramble(own));
            flying[i] = NULL;
            OK(trial_call(&batch[i], own >> 62 ? NULL : &flying[i]));
        }
        for (int i = 0; i < BATCH; i++) {
            const int next = (i + (int)(own % BATCH)) % BATCH;
            if (flying[next])
                OK(tensor_request_wait(flying[next]));
            trial_verify(&batch[next]);
        }
    }
}

/* The argument is the number of calls. Half have chunks so small that each takes many steps. */
void stress(void)
{
    const long count = strtol(argument, NULL, 10);
    ASSERT(count > 0);
    for (int half = 0; half < 2; half++) {
        tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
        options.chunk_bytes = half ? 256 : TENSOR_AUTO;
        options.algorithm = half ? TENSOR_ALGORITHM_BANDWIDTH : TENSOR_ALGORITHM_AUTO;
        tensor_comm *comm = open_comm(&options);
        ASSERT(spy_placement || strcmp(tensor_comm_transport(comm), "window") == 0);
        run_at_random(comm, count / 2, (uint64_t)half << 32);
        tensor_comm_free(comm);
    }
}

static void *run_thread(void *comm)
{
    run_at_random(comm, 200, strlen(tensor_comm_transport(comm)));
    return NULL;
}

void threads(void)
{
    enum { THREADS = 3 };
    tensor_comm *comms[THREADS];
    pthread_t workers[THREADS];
    int level;
    MPI_Query_thread(&level);
    ASSERT(level == MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) {
        const tensor_comm_options options = options_for(i != 0);
        comms[i] = open_comm(&options);
    }
    for (int i = 0; i < THREADS; i++)
        ASSERT(pthread_create(&workers[i], NULL, run_thread, comms[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        ASSERT(pthread_join(workers[i], NULL) == 0);
        tensor_comm_free(comms[i]);
    }
}

/* Ranks start calls on two communicators in opposite orders, and wait for the last one first. */
static void cross_communicators(tensor_comm *comm)
{
    tensor_comm *other;
    OK(tensor_comm_split(&other, comm, 0, -rank));
    trial trials[4];
    tensor_request *flying[4];
    for (int i = 0; i < 4; i++) {
        const int at = i ^ rank % 2;
        const plan p = {.op = at < 2 ? TENSOR_PORT_SCAN : FUSED, .rows = 30000, .width = 1};
        trial_prepare(&trials[at], at % 2 ? other : comm, &p);
        OK(trial_call(&trials[at], &flying[at]));
    }
    for (bool done = false; !done;)
        OK(tensor_request_test(flying[3 - rank % 2], &done));
    for (int i = 3; i >= 0; i--) {
        OK(tensor_request_wait(flying[i]));
        trial_verify(&trials[i]);
    }
    tensor_comm_free(other);
}

/* Rank 0's call cannot end before the others begin theirs. */
static void hold_storage(tensor_comm *comm)
{
    tensor_t *input, *output = vector(0, 0);
    tensor_request *request;
    int64_t *counts = calloc((size_t)ranks, sizeof *counts);
    ASSERT(counts);
    counts[0] = 50000;
    tensor_coll_options options = coll_options();
    options.splits = counts;
    OK(tensor_new(&input, NULL, TENSOR_F32, 1, counts));
    OK(tensor_fill(input, 2));
    if (rank)
        meet();
    OK(tensor_reduce_scatter(comm, output, input, TENSOR_SUM, &options, &request));
    counts[0] = -1;
    if (!rank) {
        REFUSED(tensor_resize(input, 1, SHAPE(1), NULL), "in flight");
        REFUSED(tensor_resize(output, 1, SHAPE(1), NULL), "in flight");
        meet();
    }
    tensor_free(input);
    OK(tensor_request_wait(request));
    ASSERT(is_vector(output, rank ? 0 : 50000, 2 * ranks));
    OK(tensor_resize(output, 1, SHAPE(1), NULL));
    free(counts);
}

static void free_in_flight(void)
{
    tensor_comm *comm = open_comm(NULL);
    tensor_request *request;
    bool done = true;
    OK(tensor_recv(comm, vector(1, 0), TENSOR_ANY_SOURCE, 0, NULL, &request));
    REFUSED(tensor_request_test(request, NULL), "done is null");
    OK(tensor_request_test(request, &done));
    ASSERT(!done);
    tensor_comm_free(comm);
    FAILS(tensor_request_wait(request), TENSOR_ERR_COMM, "recv: the communicator was freed");
}

void requests(void)
{
    bool done;
    on_each_transport(cross_communicators);
    on_each_transport(hold_storage);
    free_in_flight();
    REFUSED(tensor_request_test(NULL, &done), "the request is null");
    REFUSED(tensor_request_wait(NULL), "the request is null");
}

static void split_in_three(tensor_comm *comm)
{
    tensor_comm *group = comm;
    const int color = rank == 1 ? TENSOR_NO_GROUP : rank % 2;
    OK(tensor_comm_split(&group, comm, color, -rank));
    ASSERT((group == NULL) == (rank == 1));
    if (group) {
        ASSERT(tensor_comm_size(group) == (color ? ranks / 2 - 1 : (ranks + 1) / 2));
        ASSERT(tensor_comm_rank(group) == (ranks - 1 - rank) / 2);
        ASSERT(strcmp(tensor_comm_transport(group), tensor_comm_transport(comm)) == 0);
        run_at_random(group, 40, (uint64_t)color);
    }
    tensor_comm_free(group);

    const tensor_status status = rank == 1 ? TENSOR_ERR_ARGUMENT : TENSOR_ERR_MISMATCH;
    FAILS(tensor_comm_split(&group, comm, rank == 1 ? -2 : 0, 0), status,
          "comm_split: rank 1: color -2 is negative");
    ASSERT(!group);
    FAILS(tensor_comm_split(rank == 1 ? NULL : &group, comm, 0, 0), status, "pointer is null");
    FAILS(rank == 1 ? tensor_barrier(comm, NULL) : tensor_comm_split(&group, comm, 0, 0),
          TENSOR_ERR_MISMATCH, "rank 1 has operation barrier, rank 0 has comm_split");
    REFUSED(tensor_comm_split(&group, NULL, 0, 0), "the communicator is null");
}

void splits(void)
{
    on_each_transport(split_in_three);
}

/* The argument is the transport that a communicator must choose for itself. */
void transport(void)
{
    tensor_comm *comm = open_comm(NULL);
    CHECK(strcmp(tensor_comm_transport(comm), argument) == 0, "the transport is %s",
          tensor_comm_transport(comm));
    run_at_random(comm, 100, 0);
    trial_run(comm, &(plan){.op = TENSOR_PORT_ALLREDUCE, .rows = 300000, .width = 1});
    tensor_comm_free(comm);
}

/* Half of the inputs are subnormal, and the sums of the rest must be rounded. */
static void reduce_in_mode(tensor_comm *comm, int64_t length, bool blocking, tensor_float_mode mode)
{
    tensor_t *input = vector(length, 1 + rank * 0x1p-23), *usual = vector(1, 0),
             *odd = vector(length, 0);
    tensor_request *request;
    OK(tensor_fill(slice(input, 0, length, 2), 0x1p-140));
    OK(tensor_allreduce(comm, usual, input, TENSOR_SUM, NULL, NULL));
    ASSERT(*(float *)tensor_data(usual) == ranks * 0x1p-140f);
    if (rank == 1)
        tensor_float_mode_set(mode);
    OK(tensor_allreduce(comm, odd, input, TENSOR_SUM, NULL, blocking ? NULL : &request));
    if (!blocking) {
        meet();
        OK(tensor_request_wait(request));
    }
    ASSERT(rank != 1 || is_in_mode(mode));
    tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE);
    ASSERT(memcmp(tensor_data(odd), tensor_data(usual), tensor_nbytes(usual)) == 0);
}

void float_modes(void)
{
    ASSERT(ranks == 2);
    for (int kind = 0; kind < 4; kind++) {
        tensor_comm_options options = options_for(kind % 2);
        options.native = kind / 2;
        tensor_comm *comm = open_comm(&options);
        for (int i = 0; i < 4 * COUNT(odd_float_modes); i++)
            reduce_in_mode(comm, i % 2 ? 6 : 200000, i / 2 % 2, odd_float_modes[i / 4]);
        tensor_comm_free(comm);
    }
}
