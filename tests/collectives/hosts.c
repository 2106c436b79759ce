/* Ranks on several hosts, which the spy pretends. A placement has a letter for each rank's host. */
#include "core/dtype.h"
#include "scenarios.h"
#include "support/spy.h"
#include "support/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The argument is the placement for the scenarios that follow. */
void place(void)
{
    ASSERT((int)strlen(argument) == ranks);
    spy_placement = argument;
}

/* ---- Results ---- */

static tensor_t *random_vector(tensor_dtype dtype, int64_t length, uint64_t seed)
{
    tensor_t *values, *vector;
    OK(tensor_new(&values, NULL, TENSOR_F64, 1, &length));
    OK(tensor_new(&vector, NULL, dtype, 1, &length));
    double *data = tensor_data(values);
    const double scale = tensor_dtype_is_float(dtype) ? 0x1p-62 : 0x1p-56;
    for (int64_t i = 0; i < length; i++)
        data[i] = scale * (double)(int64_t)scramble(seed + (uint64_t)(i * ranks + rank));
    OK(tensor_copy(vector, values));
    tensor_free(values);
    return keep(vector);
}

/* One fused call of every type that the reduction takes, and each type alone, must give the bits
 * that ranks get when each has every rank's values. */
static void compare_types(tensor_comm *comm, tensor_comm *flat, tensor_reduction reduction,
                          int64_t length)
{
    tensor_t *inputs[TENSOR_DTYPE_COUNT], *outputs[3][TENSOR_DTYPE_COUNT];
    int count = 0;
    for (tensor_dtype dtype = 0; (int)dtype < TENSOR_DTYPE_COUNT; dtype++) {
        if (!tensor_reduction_is_legal(reduction, dtype))
            continue;
        tensor_coll_options options = coll_options();
        inputs[count] = random_vector(dtype, length + count, (uint64_t)reduction << 32);
        for (int way = 0; way < 3; way++)
            outputs[way][count] = vector_on(NULL, dtype, 0, 0);
        if (reduction == TENSOR_AVG && tensor_dtype_is_float(dtype))
            options.prescale = options.postscale = 1.1;
        for (int way = 0; way < 2; way++)
            OK(tensor_allreduce(way ? comm : flat, outputs[way][count], inputs[count], reduction,
                                &options, NULL));
        CHECK(!memcmp(tensor_data(outputs[0][count]), tensor_data(outputs[1][count]),
                      tensor_nbytes(inputs[count])),
              "%s of %s", tensor_reduction_name(reduction), tensor_dtype_name(dtype));
        count++;
    }
    OK(tensor_allreduce_group(flat, count, outputs[0], inputs, reduction, NULL, NULL));
    OK(tensor_allreduce_group(comm, count, outputs[2], inputs, reduction, NULL, NULL));
    for (int i = 0; i < count; i++)
        CHECK(!memcmp(tensor_data(outputs[0][i]), tensor_data(outputs[2][i]),
                      tensor_nbytes(inputs[i])),
              "fused %s, tensor %d", tensor_reduction_name(reduction), i);
    free_kept();
}

void partial_results(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *comm = open_comm(NULL), *flat = open_comm(&options);
    for (tensor_reduction reduction = 0; tensor_reduction_is_valid(reduction); reduction++) {
        compare_types(comm, flat, reduction, 3);
        compare_types(comm, flat, reduction, 9001);
    }
    tensor_comm_free(comm);
    tensor_comm_free(flat);
}

/* Every operation, on about so many elements in all. */
static void try_sizes(const int64_t *sizes, int count, uint64_t seed)
{
    tensor_comm *comm = open_comm(NULL);
    for (int i = 0; i < OPERATIONS * count; i++) {
        plan p = {.op = i % OPERATIONS, .width = 1, .seed = seed = scramble(seed)};
        p.rows = sizes[i / OPERATIONS] / (has_blocks(p.op) ? ranks : 1) + 1;
        p.spread = has_blocks(p.op) ? (seed >> 8) % SPREADS : EVEN;
        p.root = (int)((seed >> 16) % (uint64_t)ranks);
        p.in_place = seed >> 63;
        p.layout = scramble(seed + (uint64_t)rank) % LAYOUTS;
        trial_run(comm, &p);
    }
    tensor_comm_free(comm);
}

/* Sizes whose cells are too short to be worth a message to each of many hosts. */
void many_hosts(void)
{
    try_sizes(SHAPE(1300, 2600, 5000), 3, 1);
}

/* The argument is how many placements to draw. */
void placements(void)
{
    static char drawn[MOST_RANKS + 1];
    for (long round = strtol(argument, NULL, 10); round > 0; round--) {
        const uint64_t hosts = 2 + scramble((uint64_t)round) % (uint64_t)(ranks - 1);
        for (int r = 0; r < ranks; r++) {
            const uint64_t bits = scramble((uint64_t)(round * MOST_RANKS + r));
            drawn[r] = (char)(r && bits % 4 < (uint64_t)round % 3 ? drawn[r - 1]
                                                                  : 'a' + (int)(bits / 4 % hosts));
        }
        spy_placement = drawn;
        /* From one step to several chunks on all rails. */
        try_sizes(SHAPE(1, 900, 7001, 150001), 4, (uint64_t)round);
    }
    spy_placement = NULL;
}

/* ---- Traffic ---- */

typedef struct usage {
    double sent, received; /* The most on any host, as multiples of the tensor. */
    int64_t messages;      /* The most that any host sends. */
    int64_t local;         /* All messages within hosts. */
} usage;

static usage measure(tensor_comm *comm, int op, int64_t bytes)
{
    enum { SENT, RECEIVED, MESSAGES, LOCAL, KINDS, LETTERS = 128 };
    int64_t counts[LETTERS][KINDS] = {{0}};
    trial t;
    const plan p = {
        .op = op, .rows = bytes / 4 / (has_blocks(op) ? ranks : 1), .width = 1, .seed = 1};
    trial_prepare(&t, comm, &p);
    spy = (spy_state){0};
    OK(trial_call(&t, NULL));
    int64_t *own = counts[(int)spy_placement[rank]];
    for (int peer = 0; peer < ranks; peer++) {
        const bool is_local = spy_placement[peer] == spy_placement[rank];
        own[is_local ? LOCAL : MESSAGES] += spy.to[peer].messages;
        own[SENT] += is_local ? 0 : spy.to[peer].bytes;
        counts[(int)spy_placement[peer]][RECEIVED] += is_local ? 0 : spy.to[peer].bytes;
    }
    trial_discard(&t);
    meet();
    PMPI_Allreduce(MPI_IN_PLACE, counts, LETTERS * KINDS, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    int64_t most[KINDS] = {0};
    for (int i = 0; i < LETTERS * KINDS; i++)
        if (counts[i / KINDS][i % KINDS] > most[i % KINDS])
            most[i % KINDS] = counts[i / KINDS][i % KINDS];
    return (usage){(double)most[SENT] / (double)bytes, (double)most[RECEIVED] / (double)bytes,
                   most[MESSAGES], most[LOCAL]};
}

/* The argument is the number of hosts, a comma, and the most subtrees that one has. */
void host_traffic(void)
{
    static const int ops[] = {TENSOR_PORT_ALLREDUCE, TENSOR_PORT_REDUCE, TENSOR_PORT_REDUCE_SCATTER,
                              TENSOR_PORT_BROADCAST, TENSOR_PORT_ALLGATHER};
    char *rest;
    const double hosts = strtod(argument, &rest), subtrees = strtod(rest + 1, NULL);
    tensor_comm *comm = open_comm(NULL);
    int rounds = 0;
    while (1 << rounds < hosts)
        rounds++;
    for (int op = 0; op < OPERATIONS; op++) {
        const usage small = measure(comm, op, has_blocks(op) ? 4 * ranks : 8);
        CHECK(op == TENSOR_PORT_SENDRECV || (small.messages == rounds && !small.local),
              "a small call of operation %d sends %" PRId64 " messages from a host", op,
              small.messages);
    }
    for (int i = 0; i < COUNT(ops); i++) {
        const bool moves = ops[i] == TENSOR_PORT_BROADCAST || ops[i] == TENSOR_PORT_ALLGATHER;
        const usage large = measure(comm, ops[i], 1 << 21);
        if (rank == 0)
            printf("%-15s sends %.2f n and receives %.2f n\n", trial_name(ops[i]), large.sent,
                   large.received);
        CHECK(large.sent > 0 && !large.local, "%s sends within a host", trial_name(ops[i]));
        CHECK(moves ? large.received <= 1.01 : large.sent <= subtrees * 2.1 * (hosts - 1) / hosts,
              "%s sends too much", trial_name(ops[i]));
    }
    tensor_comm_free(comm);
}
