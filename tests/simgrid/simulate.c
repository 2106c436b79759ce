/* simulate libtensor|mpi OPERATION:BYTES...
 *
 * Makes each call once under SMPI, checks every rank's output, and prints the simulated
 * microseconds from a common start until the last rank returns. libtensor must give the bits of the
 * reference order. MPI has its own order, so its sums need only be close. */
#include <math.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALLGATHER, OPERATIONS };
static const char *const names[OPERATIONS] = {"allreduce", "reduce", "reduce_scatter", "broadcast",
                                              "allgather"};

/* A rank's values repeat, so that each rank can afford to work out every sum. The period is a
 * prime, and thus divides the size of no piece. */
enum { PERIOD = 251, ROOT = 0 };

static int rank, ranks;
static float sums[PERIOD];

typedef struct call {
    int operation;
    int block; /* The elements of the smaller of input and output. */
    int shift; /* Differs from call to call, so that no stale data is right. */
    tensor_t *input, *output;
} call;

static _Noreturn void fail(const char *what, const char *why)
{
    fprintf(stderr, "simulate: rank %d: %s: %s\n", rank, what, why);
    _Exit(1); /* Ends the whole simulation. */
}

static void must(tensor_status status)
{
    if (status)
        fail("libtensor", tensor_last_error());
}

/* From -1 to 1, with all of its bits in use, so that another order of summation shows. */
static float value(int of_rank, int64_t at)
{
    uint64_t bits = (uint64_t)of_rank * PERIOD + (uint64_t)at % PERIOD + 1;
    for (int i = 0; i < 2; i++)
        bits = (bits ^ bits >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return (float)(int64_t)bits * 0x1p-63F;
}

/* The rule coll.order of docs/spec.md. */
static float reference_sum(int first, int count, int at)
{
    if (count == 1)
        return value(first, at);
    int left = 1;
    while (2 * left < count)
        left *= 2;
    return reference_sum(first, left, at) + reference_sum(first + left, count - left, at);
}

static float expected(const call *c, int64_t at)
{
    switch (c->operation) {
    case BROADCAST: return value(ROOT, at + c->shift);
    case ALLGATHER: return value((int)(at / c->block), at % c->block + c->shift);
    case REDUCE_SCATTER: return sums[((int64_t)rank * c->block + at + c->shift) % PERIOD];
    default: return sums[(at + c->shift) % PERIOD];
    }
}

/* The size is that of the larger of input and output, rounded up to whole blocks. */
static call prepare(const char *word, int shift)
{
    call c = {.shift = shift};
    const size_t length = strcspn(word, ":");
    while (c.operation < OPERATIONS &&
           (strlen(names[c.operation]) != length || strncmp(word, names[c.operation], length) != 0))
        c.operation++;
    char *end;
    const long bytes = strtol(word + length + (word[length] == ':'), &end, 10);
    if (c.operation == OPERATIONS || *end || bytes < 4 || bytes > 1 << 30)
        fail(word, "this is not an operation and a size from 4 B to 1 GiB, such as allreduce:4096");

    const int blocks = c.operation == REDUCE_SCATTER || c.operation == ALLGATHER ? ranks : 1;
    c.block = (int)((bytes / 4 + blocks - 1) / blocks);
    const int64_t inputs = (int64_t)c.block * (c.operation == REDUCE_SCATTER ? ranks : 1);
    const int64_t outputs = (int64_t)c.block * (c.operation == ALLGATHER ? ranks : 1);
    must(tensor_new(&c.input, NULL, TENSOR_F32, 1, &inputs));
    must(tensor_new(&c.output, NULL, TENSOR_F32, 1, &outputs));
    float *from = tensor_data(c.input);
    for (int64_t at = 0; at < inputs; at++)
        from[at] = at < PERIOD ? value(rank, at + shift) : from[at - PERIOD];
    must(c.operation == BROADCAST && rank == ROOT ? tensor_copy(c.output, c.input)
                                                  : tensor_fill(c.output, NAN));
    return c;
}

static tensor_status call_library(const call *c, tensor_comm *comm)
{
    tensor_t *in = c->input, *out = c->output;
    switch (c->operation) {
    case ALLREDUCE: return tensor_allreduce(comm, out, in, TENSOR_SUM, NULL, NULL);
    case REDUCE: return tensor_reduce(comm, out, in, TENSOR_SUM, ROOT, NULL, NULL);
    case REDUCE_SCATTER: return tensor_reduce_scatter(comm, out, in, TENSOR_SUM, NULL, NULL);
    case BROADCAST: return tensor_broadcast(comm, out, ROOT, NULL, NULL);
    default: return tensor_allgather(comm, out, in, NULL, NULL);
    }
}

static void call_mpi(const call *c)
{
    float *from = tensor_data(c->input), *to = tensor_data(c->output);
    const int n = c->block;
    MPI_Comm world = MPI_COMM_WORLD;
    switch (c->operation) {
    case ALLREDUCE: MPI_Allreduce(from, to, n, MPI_FLOAT, MPI_SUM, world); break;
    case REDUCE: MPI_Reduce(from, to, n, MPI_FLOAT, MPI_SUM, ROOT, world); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(from, to, n, MPI_FLOAT, MPI_SUM, world); break;
    case BROADCAST: MPI_Bcast(to, n, MPI_FLOAT, ROOT, world); break;
    default: MPI_Allgather(from, n, MPI_FLOAT, to, n, MPI_FLOAT, world);
    }
}

/* No value or sum is a zero or NaN, so equal values have equal bits. */
static bool is_right(const call *c, float tolerance)
{
    const float *to = tensor_data(c->output);
    const int64_t count = c->operation == REDUCE && rank != ROOT ? 0 : tensor_shape(c->output)[0];
    for (int64_t at = 0; at < count; at++)
        if (!(fabsf(to[at] - expected(c, at)) <= tolerance))
            return false;
    return true;
}

static double largest(double mine)
{
    double all;
    MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return all;
}

/* All ranks share the simulator's clock, so they start at one instant. They sleep afterwards, to
 * keep other messages off the network while any rank is in the call. */
static double time_call(const call *c, tensor_comm *comm)
{
    const double start = ceil(largest(simgrid_get_clock())) + 1;
    sg_actor_sleep_for(start - simgrid_get_clock());
    if (comm)
        must(call_library(c, comm));
    else
        call_mpi(c);
    const double seconds = simgrid_get_clock() - start;
    sg_actor_sleep_for(100);
    return largest(seconds);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    /* SMPI starts with no handler, and refuses the library's putting that back. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc < 3 || (strcmp(argv[1], "libtensor") != 0 && strcmp(argv[1], "mpi") != 0))
        fail("usage", "simulate libtensor|mpi OPERATION:BYTES...");
    tensor_comm *comm = NULL;
    if (strcmp(argv[1], "libtensor") == 0)
        must(tensor_comm_new(&comm, MPI_COMM_WORLD, NULL));
    for (int at = 0; at < PERIOD; at++)
        sums[at] = reference_sum(0, ranks, at);

    for (int i = 2; i < argc; i++) {
        const call c = prepare(argv[i], i);
        /* One of SMPI's broadcasts learns the hosts when it is first used. */
        if (!comm && c.operation == BROADCAST)
            call_mpi(&c);
        const double seconds = time_call(&c, comm);
        const bool right = is_right(&c, comm ? 0 : 1e-5F * (float)ranks);
        if (comm && !right)
            fail(argv[i], "the output does not have the bits of the reference order");
        const bool all_right = largest(!right) == 0;
        if (rank == 0 && all_right)
            printf("%s %.1f\n", argv[i], 1e6 * seconds);
        else if (rank == 0)
            printf("%s wrong\n", argv[i]);
        fflush(stdout);
        tensor_free(c.input);
        tensor_free(c.output);
    }
    tensor_comm_free(comm);
    MPI_Finalize();
    return 0;
}
