/* What reaches MPI: how many messages and bytes, and which reductions. */
#include "core/dtype.h"
#include "scenarios.h"
#include "support/spy.h"
#include "support/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The most messages, either way, and the most bytes that any rank of the group sends. */
static void measure(tensor_comm *comm, const plan *p, int64_t *messages, int64_t *bytes)
{
    trial t;
    trial_prepare(&t, comm, p);
    spy = (spy_state){0};
    OK(trial_call(&t, NULL));
    int64_t most[] = {spy.messages > spy.receives ? spy.messages : spy.receives, spy.bytes};
    CHECK(spy.reductions == 0, "MPI was handed a reduction, whose messages are out of sight");
    trial_discard(&t);

    tensor_t *wrapped;
    OK(tensor_wrap(&wrapped, NULL, most, TENSOR_I64, 1, SHAPE(2), NULL));
    OK(tensor_allreduce(comm, keep(wrapped), wrapped, TENSOR_MAX, NULL, NULL));
    *messages = most[0];
    *bytes = most[1];
}

static void count_operation(tensor_comm *comm, int op)
{
    const int size = tensor_comm_size(comm);
    const int64_t n = 1 << 19; /* The bytes of the whole tensor. */
    int64_t rounds = 0, small, uneven, large, skewed, unused;
    while (1 << rounds < size)
        rounds++;

    plan p = {.op = op, .rows = 2, .width = 1, .root = size - 1, .seed = 1};
    measure(comm, &p, &small, &unused);
    p.rows = has_blocks(op) ? 8 : 1024;
    p.spread = UNEVEN;
    p.layout = GROWING;
    measure(comm, &p, &uneven, &unused);
    p = (plan){.op = op, .rows = n / 4 / (has_blocks(op) ? size : 1), .width = 1, .seed = 1};
    measure(comm, &p, &unused, &large);
    p.spread = ALL_ON_ONE;
    measure(comm, &p, &unused, &skewed);

    if (rank == 0)
        printf("%-15s %5d %8" PRId64 " %8" PRId64 " %8.2f %8.2f\n", trial_name(op), size, small,
               uneven, (double)large / (double)n, (double)skewed / (double)n);
    CHECK(small == rounds && uneven <= 4 * rounds, "%s takes too many steps", trial_name(op));
    CHECK(large > 0 && large <= 2 * n && skewed <= 2 * n + n / 16, "%s sends too much",
          trial_name(op));
}

/* For groups of 4, 16 and 64 ranks, as far as the world goes: messages per rank must grow as log P
 * for small tensors, the agreement included, and bytes per rank not at all for large ones. */
void traffic(void)
{
    const tensor_comm_options options = options_for(TENSOR_TRANSPORT_MESSAGES);
    tensor_comm *world = open_comm(&options), *group;
    ASSERT(ranks >= 4);
    if (rank == 0)
        printf("%21s %17s %17s\n%-15s %5s %8s %8s %8s %8s\n", "", "messages", "bytes / n",
               "operation", "ranks", "tiny", "uneven", "large", "skewed");
    for (int size = 4; size <= ranks; size *= 4) {
        OK(tensor_comm_split(&group, world, rank < size ? 0 : TENSOR_NO_GROUP, 0));
        for (int op = 0; op <= TENSOR_PORT_ALLTOALL && group; op++)
            count_operation(group, op);
        tensor_comm_free(group);
    }
    tensor_comm_free(world);
}

/* Runs a reduction natively and not, on values that make MPI's known faults show. */
static void compare_native(tensor_comm *comm, tensor_comm *plain, tensor_dtype dtype,
                           tensor_reduction reduction, const char *handed_over)
{
    const bool is_float = tensor_dtype_is_float(dtype);
    tensor_t *input = vector_on(NULL, dtype, 100, 0), *results[2];
    OK(tensor_fill_int(input, rank % 2 ? 2 : is_float ? -3 : -100));
    spy.reductions = 0;
    for (int i = 0; i < 2; i++) {
        results[i] = vector_on(NULL, dtype, 0, 0);
        OK(tensor_allreduce(i ? plain : comm, results[i], input, reduction, NULL, NULL));
    }
    CHECK(spy.reductions == (handed_over[dtype] == 'y') &&
              !memcmp(tensor_data(results[0]), tensor_data(results[1]), tensor_nbytes(input)),
          "%s of %s", tensor_reduction_name(reduction), tensor_dtype_name(dtype));
}

static int64_t handed_over(tensor_comm *comm, plan p)
{
    p.width = 1;
    p.any_order = true;
    spy.reductions = 0;
    trial_run(comm, &p);
    return spy.reductions;
}

void native(void)
{
    /* By reduction and type: handed over, kept, or not a legal call. */
    _Static_assert(TENSOR_DTYPE_COUNT == 15, "the table needs a column for each type");
    static const char *const table[] = {"nnyynnnnyyyy-nn", "nnyynnnnyyyy-nn", "nnnnnnnnynyn-nn",
                                        "nnnnnnnnynyn-nn", "nnnnnnnnnnnn-nn", "----yyyyyyyyn--",
                                        "----yyyyyyyyn--", "----yyyyyyyyn--"};
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    tensor_comm *plain = open_comm(&options);
    options.native = true;
    tensor_comm *comm = open_comm(&options);
    for (int reduction = 0; reduction < COUNT(table); reduction++)
        for (int dtype = 0; dtype < TENSOR_DTYPE_COUNT; dtype++)
            if (table[reduction][dtype] != '-')
                compare_native(comm, plain, dtype, reduction, table[reduction]);

    const int all = TENSOR_PORT_ALLREDUCE, one = TENSOR_PORT_REDUCE;
    ASSERT(handed_over(comm, (plan){.op = all, .rows = (1 << 21) + 1, .in_place = true}) == 2);
    ASSERT(handed_over(comm, (plan){.op = all, .rows = 1 << 16, .in_place = rank == 1}) == 1);
    ASSERT(handed_over(comm, (plan){.op = all, .rows = 0}) == 0);
    ASSERT(handed_over(comm, (plan){.op = one, .rows = 5000, .root = 1, .in_place = true}) == 1);
    ASSERT(handed_over(comm, (plan){.op = one, .rows = 9, .layout = GROWING}) == 1);
    ASSERT(handed_over(comm, (plan){.op = all, .rows = 9, .layout = rank ? DENSE : STRIDED}) == 0);
    for (int op = TENSOR_PORT_SCAN; op < OPERATIONS; op++)
        ASSERT(handed_over(comm, (plan){.op = op, .rows = 9}) == 0);

    tensor_t *pair[] = {vector(3, 1), vector(70, 2)};
    tensor_coll_options scaled[] = {coll_options(), coll_options()};
    scaled[0].prescale = scaled[1].postscale = 2;
    OK(tensor_allreduce_group(comm, 2, pair, NULL, TENSOR_SUM, NULL, NULL));
    for (int i = 0; i < 2; i++)
        OK(tensor_allreduce(comm, pair[i], pair[i], TENSOR_SUM, &scaled[i], NULL));
    ASSERT(spy.reductions == 2);
    ASSERT(is_vector(pair[0], 3, 2 * ranks * ranks) && is_vector(pair[1], 70, 4 * ranks * ranks));
    FAILS(tensor_allreduce(comm, pair[!rank], pair[!rank], TENSOR_SUM, NULL, NULL),
          TENSOR_ERR_MISMATCH, "rank 1 has shape [3]");
    tensor_comm_free(comm);
    tensor_comm_free(plain);
}
