/* Calls that must be refused on every rank. Rank 1 is the odd one out. */
#include "core/core.h"
#include "scenarios.h"
#include "support/trial.h"

#include <math.h>
#include <stdlib.h>

#define ODD (rank == 1)
#define MISMATCH(call, text) FAILS(call, TENSOR_ERR_MISMATCH, text)
#define BLAMED(call, text) FAILS(call, ODD ? TENSOR_ERR_ARGUMENT : TENSOR_ERR_MISMATCH, text)

static tensor_t *typed(tensor_dtype dtype)
{
    return vector_on(NULL, dtype, 4, 1);
}

static tensor_t *shaped(int ndim, const int64_t *shape)
{
    tensor_t *tensor;
    OK(tensor_new(&tensor, NULL, TENSOR_F32, ndim, shape));
    return keep(tensor);
}

static tensor_status sum(tensor_comm *comm, tensor_t *output, const tensor_t *input)
{
    return tensor_allreduce(comm, output, input, TENSOR_SUM, NULL, NULL);
}

static tensor_status sum_fused(tensor_comm *comm, int count, tensor_t *a, tensor_t *b)
{
    return tensor_allreduce_group(comm, count, (tensor_t *[]){a, b}, NULL, TENSOR_SUM, NULL, NULL);
}

/* Options whose splits give `first` rows to rank 0, `second` to rank 1, and one to each other. */
static const tensor_coll_options *split(int64_t first, int64_t second)
{
    static int64_t counts[MOST_RANKS];
    static tensor_coll_options options;
    for (int r = 0; r < ranks; r++)
        counts[r] = r == 0 ? first : r == 1 ? second : 1;
    options = coll_options();
    options.splits = counts;
    return &options;
}

static void differ_in_terms(tensor_comm *comm)
{
    tensor_t *in = vector(4, 1), *out = vector(4, 9), *rows = vector(ranks, 1);
    tensor_t *mixed = typed(ODD ? TENSOR_I32 : TENSOR_F32);
    tensor_coll_options scaled = coll_options();
    MISMATCH(sum(comm, out, vector(ODD ? 5 : 4, 1)),
             "allreduce: rank 1 has shape [5], rank 0 has [4]");
    MISMATCH(sum(comm, out, vector(ODD ? 500000 : 4, 1)), "rank 1 has shape [500000]");
    MISMATCH(sum(comm, out, ODD ? shaped(2, SHAPE(4, 1)) : in), "rank 1 has shape [4, 1]");
    MISMATCH(sum(comm, mixed, mixed), "rank 1 has type i32, rank 0 has f32");
    MISMATCH(ODD ? tensor_alltoall(comm, out, rows, NULL, NULL) : sum(comm, out, in),
             "rank 1 has operation alltoall, rank 0 has allreduce");
    MISMATCH(tensor_scan(comm, out, in, ODD ? TENSOR_MAX : TENSOR_SUM, NULL, NULL),
             "rank 1 has reduction max, rank 0 has sum");
    MISMATCH(tensor_broadcast(comm, out, ODD, NULL, NULL), "rank 1 has root 1, rank 0 has 0");
    scaled.prescale = ODD ? 0.5 : 1;
    MISMATCH(tensor_allreduce(comm, out, in, TENSOR_AVG, &scaled, NULL), "rank 1 has prescale 0.5");
    scaled.prescale = 2;
    scaled.postscale = ODD ? 3 : 1;
    MISMATCH(tensor_allreduce(comm, out, in, TENSOR_SUM, &scaled, NULL), "rank 1 has postscale 3");
    MISMATCH(tensor_allgather(comm, out, shaped(2, SHAPE(1 + rank, 2 + ODD)), NULL, NULL),
             "rank 1 has shape [2, 3], rank 0 has [1, 2]");
    MISMATCH(tensor_reduce_scatter(comm, out, rows, TENSOR_SUM, ODD ? split(2, 0) : NULL, NULL),
             "rank 1 has other splits than rank 0");
    MISMATCH(tensor_scatter(comm, out, rows, 0, ODD ? split(2, 0) : NULL, NULL),
             "rank 1 has other splits than rank 0, the root");
    MISMATCH(sum_fused(comm, 1 + ODD, out, in), "rank 1 has tensor count 2, rank 0 has 1");
    MISMATCH(sum_fused(comm, 2, out, mixed), "rank 1 has other types");
    MISMATCH(sum_fused(comm, 2, out, vector(3 + ODD, 1)), "rank 1 has other shapes");
    ASSERT(is_vector(in, 4, 1) && is_vector(out, 4, 9));

    /* A list that spells out the default is no difference. */
    OK(tensor_reduce_scatter(comm, out, rows, TENSOR_SUM, ODD ? split(1, 1) : NULL, NULL));
    ASSERT(is_vector(out, 1, ranks));
}

void mismatches(void)
{
    on_each_transport(differ_in_terms);
}

static void bad_choices(tensor_comm *comm, tensor_t *out, tensor_t *in)
{
    tensor_t *truths = typed(TENSOR_BOOL), *whole = typed(TENSOR_I8);
    tensor_coll_options options = coll_options();
    tensor_request *request;
    BLAMED(sum(comm, out, ODD ? NULL : in), "allreduce: rank 1: the input is null");
    BLAMED(sum(comm, ODD ? NULL : out, in), "rank 1: the output is null");
    BLAMED(sum(comm, ODD ? typed(TENSOR_F64) : out, in), "the output has type f64");
    BLAMED(tensor_reduce(comm, out, in, TENSOR_SUM, ODD ? ranks : 0, NULL, NULL), "is outside 0");
    BLAMED(tensor_broadcast(comm, out, ODD ? -1 : 0, NULL, NULL), "root -1");
    BLAMED(tensor_allreduce(comm, out, in, ODD ? 8 : TENSOR_SUM, NULL, NULL), "unknown reduction");
    REFUSED(tensor_exscan(comm, out, in, TENSOR_AVG, NULL, NULL), "avg does not apply to a scan");
    REFUSED(tensor_allreduce(comm, out, in, TENSOR_XOR, NULL, NULL), "xor does not apply");
    REFUSED(sum(comm, truths, truths), "sum does not apply to type bool");
    options.postscale = 2;
    REFUSED(tensor_allreduce(comm, whole, whole, TENSOR_SUM, &options, NULL), "a scale");
    REFUSED(tensor_allreduce(comm, out, in, TENSOR_MAX, &options, NULL), "a scale");
    REFUSED(tensor_broadcast(comm, out, 0, &options, NULL), "a scale");
    options.size = 0;
    BLAMED(tensor_broadcast(comm, out, 0, ODD ? &options : NULL, NULL), "rank 1");
    REFUSED(sum(NULL, out, in), "the communicator is null");

    OK(tensor_allgather(comm, out, ODD ? NULL : in, NULL, &request));
    BLAMED(tensor_request_wait(request), "allgather: rank 1: the input is null");
}

static void bad_rows(tensor_comm *comm, tensor_t *out, tensor_t *in)
{
    tensor_t *rows = vector(ranks, 1), *fixed = slice(vector(99, 0), 0, 99, 1);
    REFUSED(tensor_allgather(comm, out, shaped(0, NULL), NULL, NULL), "no rows");
    BLAMED(tensor_alltoall(comm, out, rows, ODD ? split(3, -1) : NULL, NULL), "splits[1] is -1");
    BLAMED(tensor_alltoall(comm, out, rows, ODD ? split(INT64_MAX, 1) : NULL, NULL), "splits[1]");
    BLAMED(tensor_scatter(comm, out, rows, 1, ODD ? split(2, 2) : NULL, NULL), "splits add up");
    BLAMED(tensor_allgather(comm, ODD ? fixed : out, in, NULL, NULL), "has shape [99]");
    BLAMED(tensor_broadcast(comm, ODD ? fixed : in, 0, NULL, NULL), "has shape [99]");
    BLAMED(tensor_scatter(comm, ODD ? fixed : out, rows, 0, NULL, NULL), "has shape [99]");
    BLAMED(sum(comm, ODD ? fixed : out, in), "has shape [99]");
    FAILS(tensor_alltoall(comm, rows, rows, split(2, 0), NULL), TENSOR_ERR_ARGUMENT, "in place");

    /* No bytes, but more rows than can be counted. */
    tensor_t *vast;
    OK(tensor_new(&vast, NULL, TENSOR_U8, 2, SHAPE(INT64_C(1) << 61, 0)));
    REFUSED(tensor_allgather(comm, typed(TENSOR_U8), keep(vast), NULL, NULL), "overflows");
}

static void bad_overlaps(tensor_comm *comm, tensor_t *out, tensor_t *in)
{
    tensor_t *base = vector(4 * ranks + 1, 1), *whole = slice(base, 0, 4 * ranks, 1), *repeated;
    tensor_t *low = slice(base, 0, 4, 1), *high = slice(base, 1, 5, 1), *shrunk = vector(8, 1);
    tensor_t *beyond = slice(shrunk, 2, 6, 1);
    OK(tensor_resize(shrunk, 1, SHAPE(1), NULL));
    OK(tensor_view(&repeated, base, 0, TENSOR_F32, 1, SHAPE(4), SHAPE(0)));
    keep(repeated);
    BLAMED(sum(comm, ODD ? low : out, high), "not in place");
    BLAMED(sum(comm, ODD ? slice(base, 3, -1, -1) : out, low), "not in place");
    BLAMED(sum(comm, ODD ? repeated : out, in), "overlaps itself");
    BLAMED(sum(comm, ODD ? shrunk : out, beyond), "not in place");
    BLAMED(tensor_allgather(comm, ODD ? whole : out, low, NULL, NULL), "not in place");
    BLAMED(tensor_allgather(comm, ODD ? in : out, in, NULL, NULL), "overlaps the input");
    BLAMED(tensor_reduce_scatter(comm, ODD ? low : out, whole, TENSOR_SUM, NULL, NULL), "overlaps");
    BLAMED(sum_fused(comm, 2, low, ODD ? high : out), "tensors 0 and 1 of the group overlap");
    ASSERT(is_vector(base, 4 * ranks + 1, 1) && is_vector(shrunk, 1, 1));

    /* Interleaved views do not overlap, and inputs may. */
    tensor_t *halves[] = {slice(base, 0, 8, 2), slice(base, 1, 8, 2)};
    OK(tensor_allreduce_group(comm, 2, halves, (tensor_t *[]){in, in}, TENSOR_SUM, NULL, NULL));
    ASSERT(is_vector(slice(base, 0, 8, 1), 8, ranks));
}

static void bad_fused_calls(tensor_comm *comm, tensor_t *out, tensor_t *in)
{
    tensor_t *fixed = slice(vector(3, 0), 0, 3, 1), *vast;
    OK(tensor_view(&vast, in, 0, TENSOR_F32, 1, SHAPE(INT64_C(1) << 59), SHAPE(0)));
    keep(vast);
    BLAMED(sum_fused(comm, ODD ? -1 : 1, out, NULL), "count -1 is negative");
    BLAMED(sum_fused(comm, 2, out, ODD ? NULL : in), "rank 1: tensor 1: the input is null");
    REFUSED(tensor_allreduce_group(comm, 1, NULL, NULL, TENSOR_SUM, NULL, NULL), "list of outputs");
    REFUSED(tensor_allreduce_group(comm, 1, &fixed, &in, TENSOR_SUM, NULL, NULL), "tensor 0: ");
    REFUSED(sum_fused(comm, 2, vast, vast), "byte size overflows");
    tensor_t *twice = vector(0, 0);
    REFUSED(tensor_allreduce_group(comm, 2, (tensor_t *[]){twice, twice}, (tensor_t *[]){in, in},
                                   TENSOR_SUM, NULL, NULL),
            "tensor 1: ");
    OK(tensor_allreduce_group(comm, 0, NULL, NULL, TENSOR_SUM, NULL, NULL));
}

static void give_bad_arguments(tensor_comm *comm)
{
    tensor_t *in = vector(4, 1), *out = vector(4, 9);
    bad_choices(comm, out, in);
    bad_rows(comm, out, in);
    bad_overlaps(comm, out, in);
    bad_fused_calls(comm, out, in);
    ASSERT(is_vector(in, 4, 1) && is_vector(out, 4, 9));
}

void bad_arguments(void)
{
    on_each_transport(give_bad_arguments);

    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    options.agree = false;
    tensor_comm *comm = open_comm(&options);
    REFUSED(sum(comm, NULL, NULL), "the input is null");
    OK(tensor_barrier(comm, NULL));
    tensor_comm_free(comm);
}

static tensor_status try_options(const tensor_comm_options *odd)
{
    tensor_comm *comm = (tensor_comm *)&comm;
    const tensor_status status = tensor_comm_new(&comm, MPI_COMM_WORLD, ODD ? odd : NULL);
    ASSERT((comm == NULL) == (status != TENSOR_OK));
    tensor_comm_free(comm);
    return status;
}

static tensor_status try_variable(const char *name, const char *value)
{
    if (ODD)
        setenv(name, value, 1);
    const tensor_status status = try_options(NULL);
    unsetenv(name);
    return status;
}

static void bad_fields(void)
{
    tensor_comm_options odd[9];
    for (int i = 0; i < COUNT(odd); i++)
        odd[i] = options_for(TENSOR_TRANSPORT_AUTO);
    odd[0].timeout = 0;
    odd[1].timeout = NAN;
    odd[2].transport = 99;
    odd[3].algorithm = 3;
    odd[4].chunk_bytes = 63;
    odd[5].size = 0;
    odd[6].native = true;
    odd[7].chunk_bytes = 256;
    odd[8].algorithm = TENSOR_ALGORITHM_LATENCY;
    BLAMED(try_options(&odd[0]), "comm_new: rank 1: timeout 0 is not positive");
    BLAMED(try_options(&odd[1]), "timeout nan");
    BLAMED(try_options(&odd[2]), "unknown transport 99");
    BLAMED(try_options(&odd[3]), "unknown algorithm 3");
    BLAMED(try_options(&odd[4]), "chunk_bytes 63 is below 64");
    BLAMED(try_options(&odd[5]), "rank 1");
    MISMATCH(try_options(&odd[6]), "comm_new: rank 1 has native on, rank 0 has off");
    MISMATCH(try_options(&odd[7]), "rank 1 has chunk_bytes 256");
    MISMATCH(try_options(&odd[8]), "rank 1 has algorithm latency, rank 0 has auto");
}

static void bad_mpi_communicators(void)
{
    tensor_comm *comm;
    MPI_Comm half, between;
    MPI_Errhandler handler;
    REFUSED(tensor_comm_new(&comm, MPI_COMM_NULL, NULL), "the MPI communicator is null");
    FAILS(tensor_comm_new(rank ? &comm : NULL, MPI_COMM_WORLD, NULL),
          rank ? TENSOR_ERR_MISMATCH : TENSOR_ERR_ARGUMENT, "rank 0: the result pointer is null");
    MPI_Comm_split(MPI_COMM_WORLD, ODD, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !ODD, 0, &between);
    REFUSED(tensor_comm_new(&comm, between, NULL), "intercommunicator");
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);

    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    ASSERT(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

void bad_options(void)
{
    unsetenv("TENSOR_TRANSPORT");
    bad_fields();
    BLAMED(try_variable("TENSOR_TIMEOUT", "5s"), "TENSOR_TIMEOUT is \"5s\"");
    BLAMED(try_variable("TENSOR_TIMEOUT", "-1"), "TENSOR_TIMEOUT is \"-1\"");
    BLAMED(try_variable("TENSOR_TRANSPORT", "tcp"), "TENSOR_TRANSPORT is \"tcp\"");
    MISMATCH(try_variable("TENSOR_TRANSPORT", "messages"),
             "rank 1 has transport messages, rank 0 has auto");
    BLAMED(try_variable("TENSOR_PROGRESS", "no"), "TENSOR_PROGRESS is \"no\", not auto or caller");
    OK(try_variable("TENSOR_PROGRESS", "caller"));
    BLAMED(try_variable("TENSOR_CUDA_AWARE", "1"),
           "TENSOR_CUDA_AWARE is \"1\", not auto, off or on");
    OK(try_variable("TENSOR_CUDA_AWARE", "off"));
    OK(try_variable("TENSOR_TRANSPORT", "auto"));
    OK(try_variable("TENSOR_TIMEOUT", "90.5"));
    bad_mpi_communicators();

    tensor_comm *comm = open_comm(NULL);
    REFUSED(tensor_comm_set_timeout(comm, -1), "timeout -1 is not positive");
    REFUSED(tensor_comm_set_timeout(NULL, 1), "the communicator is null");
    OK(tensor_comm_set_timeout(comm, INFINITY));
    OK(tensor_barrier(comm, NULL));
    tensor_comm_free(comm);
}

/* Small and dense, so that the fast path is offered them first. */
static void refuse_to_write(tensor_comm *comm)
{
    tensor_t *fixed = vector(ranks, 1), *loose = vector(ranks, 2);
    fixed->storage->read_only = true;
    REFUSED(tensor_allreduce(comm, fixed, loose, TENSOR_SUM, NULL, NULL), "output is read-only");
    REFUSED(tensor_allreduce_group(comm, 1, &fixed, NULL, TENSOR_SUM, NULL, NULL), "read-only");
    REFUSED(tensor_alltoall(comm, fixed, loose, NULL, NULL), "output is read-only");
    REFUSED(tensor_sendrecv(comm, fixed, loose, rank, 0, rank, 0, NULL, NULL), "read-only");
    FAILS(tensor_broadcast(comm, fixed, 0, NULL, NULL),
          rank ? TENSOR_ERR_ARGUMENT : TENSOR_ERR_MISMATCH, "output is read-only");
    OK(tensor_broadcast(comm, rank ? loose : fixed, 0, NULL, NULL));
    OK(tensor_allreduce(comm, loose, fixed, TENSOR_SUM, NULL, NULL));
    ASSERT(is_vector(fixed, ranks, 1) && is_vector(loose, ranks, ranks));
}

void read_only(void)
{
    on_each_transport(refuse_to_write);
}
