/* Which calls are passed on, which fail, and that all ranks choose alike. */
#include "harness.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Ranks vote in one way before a communicator's first served call, and in another after it. */
static void before_and_after(void (*calls)(MPI_Comm))
{
    MPI_Comm comm = new_comm();
    calls(comm);
    SERVED(add_ranks(comm));
    calls(comm);
    SERVED(add_ranks(comm));
    MPI_Comm_free(&comm);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size;
    MPI_Type_size(*type, &size);
    memcpy(inout, in, (size_t)*count * size);
}

static void pass_on(MPI_Comm comm)
{
    MPI_Op first;
    MPI_Datatype pair;
    MPI_Op_create(keep_first, false, &first);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    int in[2] = {10 - rank, rank}, out[2];
    PASSED_ON(MPI_Allreduce(in, out, 1, pair, first, comm));
    CHECK(out[0] == 10 && out[1] == 0);
    PASSED_ON(MPI_Allreduce(in, out, 1, MPI_2INT, MPI_MINLOC, comm));
    CHECK(out[0] == 11 - ranks && out[1] == ranks - 1);
    MPI_Type_free(&pair);
    MPI_Op_free(&first);

    double complex turn = 1 + I, product = 1;
    for (int i = 0; i < ranks; i++)
        product *= turn;
    PASSED_ON(MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, comm));
    CHECK(turn == product);

    const long double wide[] = {1, 2, 3, 4, 5, 6, 7, 8};
    const int ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
    long double sum = 0;
    PASSED_ON(MPI_Reduce(wide, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, 1, comm));
    CHECK(rank != 1 || sum == ranks);
    PASSED_ON(MPI_Reduce_scatter(wide, &sum, ones, MPI_LONG_DOUBLE, MPI_SUM, comm));
    CHECK(sum == ranks * (rank + 1));
    PASSED_ON(MPI_Reduce_scatter_block(wide, &sum, 1, MPI_LONG_DOUBLE, MPI_MAX, comm));
    CHECK(sum == rank + 1);
    PASSED_ON(MPI_Scan(wide + 1, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, comm));
    CHECK(sum == 2 * rank + 2);
    PASSED_ON(MPI_Exscan(wide, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM, comm));
    CHECK(rank == 0 || sum == rank);
}

void passing(void)
{
    before_and_after(pass_on);
    PASSED_ON(add_ranks(MPI_COMM_SELF));

    MPI_Comm half, between;
    int one = 1, others = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &between);
    PASSED_ON(MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, between));
    CHECK(others == (rank ? 1 : ranks - 1));
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
}

static void differ_in_choice(MPI_Comm comm)
{
    long double in[2] = {0}, out[2] = {7, 7};
    const bool odd = rank == 1;
    FAILS(MPI_Allreduce(in, out, 1, odd ? MPI_LONG_DOUBLE : MPI_DOUBLE, MPI_SUM, comm),
          MPI_ERR_NOT_SAME,
          "MPI_Allreduce: rank 1 has a type that libtensor lacks, and rank 0 does not");
    FAILS(MPI_Scan(in, out, 1, MPI_INT, odd ? MPI_SUM : MPI_MINLOC, comm), MPI_ERR_NOT_SAME,
          "MPI_Scan: rank 0 has an operation that libtensor lacks, and rank 1 does not");
    FAILS(MPI_Allreduce(in, out, odd ? -1 : 1, MPI_INT, MPI_SUM, comm),
          odd ? MPI_ERR_COUNT : MPI_ERR_NOT_SAME, "rank 1 has an invalid count");
    FAILS(MPI_Reduce_scatter(in, out, odd ? NULL : (int[8]){0}, MPI_INT, MPI_SUM, comm),
          odd ? MPI_ERR_COUNT : MPI_ERR_NOT_SAME, "rank 1 has an invalid count");
    FAILS(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, odd ? -7 : 0, comm),
          odd ? MPI_ERR_ROOT : MPI_ERR_NOT_SAME, "rank 1 has an invalid root");
    const int bad_buffer = odd ? MPI_ERR_BUFFER : MPI_ERR_NOT_SAME;
    FAILS(MPI_Reduce(in, NULL, 1, MPI_INT, MPI_SUM, 1, comm), bad_buffer, "invalid buffer");
    FAILS(MPI_Reduce(odd ? MPI_IN_PLACE : in, out, 1, MPI_INT, MPI_SUM, 0, comm), bad_buffer,
          "invalid buffer");
    FAILS(MPI_Scan(odd ? NULL : in, out, 1, MPI_INT, MPI_SUM, comm), bad_buffer, "invalid buffer");
    FAILS(MPI_Scan(in, odd ? MPI_IN_PLACE : out, 1, MPI_INT, MPI_SUM, comm), bad_buffer,
          "invalid buffer");
    CHECK(out[0] == 7);
}

void mismatches(void)
{
    before_and_after(differ_in_choice);
    MPI_Comm comm = new_comm();
    const bool odd = rank == 1;
    int in[16] = {0}, out[9] = {7, 7}, counts[8] = {1 + odd, 2 - odd};
    /* More errors than there are codes for them. */
    for (int i = 0; i < 40; i++)
        FAILS(MPI_Allreduce(in, (char *)out + i % 2, odd ? i % 2 * 5 : 4, MPI_INT, MPI_SUM, comm),
              MPI_ERR_NOT_SAME,
              i % 2 ? "rank 1 has shape [5], rank 0 has [4]" : "rank 1 has shape [0]");
    FAILS(MPI_Allreduce(in, out, 1, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, comm), MPI_ERR_NOT_SAME,
          "rank 1 has type f32, rank 0 has i32");
    FAILS(MPI_Allreduce(in, out, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, comm), MPI_ERR_NOT_SAME,
          "rank 1 has reduction max");
    FAILS(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, odd, comm), MPI_ERR_NOT_SAME, "has root 1");
    FAILS((odd ? MPI_Scan : MPI_Allreduce)(in, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_NOT_SAME,
          "rank 1 has operation scan");
    FAILS(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, comm), MPI_ERR_NOT_SAME,
          "other splits");
    CHECK(out[0] == 7 && out[1] == 7);
    SERVED(add_ranks(comm));
    MPI_Comm_free(&comm);
}

/* The class is the one that MPI gives without the drop-in. */
#define FAILS_AS_IN_MPI(name, ...)                                                                 \
    do {                                                                                           \
        int mpi_class;                                                                             \
        const int mpi_code = P##name(__VA_ARGS__);                                                 \
        MPI_Error_class(mpi_code, &mpi_class);                                                     \
        FAILS(mpi_code, mpi_class, "");                                                            \
        FAILS(name(__VA_ARGS__), mpi_class, "");                                                   \
    } while (0)

static void all_are_wrong(MPI_Comm comm)
{
    double in[2] = {0}, out[2];
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_DOUBLE, &pair);
    MPI_Type_commit(&pair);
#ifdef OPEN_MPI /* MPICH 4.0 crashes. */
    FAILS_AS_IN_MPI(MPI_Allreduce, in, out, -1, MPI_INT, MPI_SUM, comm);
#endif
    FAILS_AS_IN_MPI(MPI_Allreduce, in, out, 1, MPI_DATATYPE_NULL, MPI_SUM, comm);
    FAILS_AS_IN_MPI(MPI_Allreduce, in, out, 1, MPI_INT, MPI_OP_NULL, comm);
    FAILS_AS_IN_MPI(MPI_Allreduce, in, out, 1, MPI_DOUBLE, MPI_BXOR, comm);
    FAILS_AS_IN_MPI(MPI_Allreduce, in, out, 1, pair, MPI_SUM, comm);
    FAILS_AS_IN_MPI(MPI_Allreduce, in, in, 2, MPI_INT, MPI_SUM, comm);
    FAILS_AS_IN_MPI(MPI_Allreduce, MPI_IN_PLACE, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm);
    FAILS_AS_IN_MPI(MPI_Reduce, in, out, 1, MPI_INT, MPI_SUM, ranks, comm);
    MPI_Type_free(&pair);
}

/* MPI gives some errors to the handler of the world or of the process, whatever the communicator.
 */
void invalid(void)
{
    MPI_Comm comm = new_comm(), null = MPI_COMM_NULL, world = MPI_COMM_WORLD;
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    before_and_after(all_are_wrong);
    FAILS_AS_IN_MPI(MPI_Allreduce, MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_NULL);
    FAILS_AS_IN_MPI(MPI_Comm_free, &null);
    FAILS_AS_IN_MPI(MPI_Comm_free, &world);
#ifdef OPEN_MPI
    MPI_Comm unknown = MPI_Comm_f2c(1 << 20);
    FAILS_AS_IN_MPI(MPI_Allreduce, MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, unknown);
    FAILS_AS_IN_MPI(MPI_Comm_free, &unknown);
#endif
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}

/* Only rank 1 has device memory, for its input or for its output. */
static void reduce_on_a_device(MPI_Comm comm)
{
    int *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), host = 1;
    CHECK(page != MAP_FAILED);
    *page = 1;
    spy.device = page;
    CHECK(rank != 1 || mprotect(page, 1, PROT_NONE) == 0);
    PASSED_ON(MPI_Allreduce(page, &host, 1, MPI_INT, MPI_SUM, comm));
    CHECK(rank != 1 || mprotect(page, 1, PROT_NONE) == 0);
    PASSED_ON(MPI_Allreduce(&host, page, 1, MPI_INT, MPI_SUM, comm));
    CHECK(*page == ranks * ranks);
    spy.device = NULL;
    /* The next device memory is likely to have this address. */
    if (getenv("CUDA_AWARE"))
        SERVED(MPI_Allreduce(MPI_IN_PLACE, page, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    munmap(page, 1);
}

void devices(void)
{
    static int in_data;
    before_and_after(reduce_on_a_device);
    SERVED(MPI_Allreduce(&(int){1}, &in_data, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(in_data == ranks);
}

/* Must run before any communicator has been freed, whose engine would spare the setting up. */
void shortages(void)
{
    bool *const faults[] = {&spy.no_memory, &spy.no_creation, &spy.no_duplicate};
    for (size_t i = 0; i < LENGTH(faults); i++) {
        MPI_Comm comm = new_comm();
        *faults[i] = rank == 1 || faults[i] == &spy.no_duplicate;
        PASSED_ON(add_ranks(comm));
        *faults[i] = false;
        PASSED_ON(add_ranks(comm));
        MPI_Comm_free(&comm);
    }

    MPI_Comm comm = new_comm();
    spy.no_shared_memory = rank == 1;
    SERVED(add_ranks(comm));
    spy.no_shared_memory = false;

    /* A logical operation copies its input, and a reduce_scatter in place its output. */
    int truths[800] = {rank, 5};
    spy.no_memory = rank == 1;
    PASSED_ON(MPI_Allreduce(MPI_IN_PLACE, truths, 100, MPI_INT, MPI_LAND, comm));
    CHECK(truths[0] == 0 && truths[1] == 1);
    PASSED_ON(MPI_Reduce_scatter_block(MPI_IN_PLACE, truths, 100, MPI_INT, MPI_SUM, comm));
    CHECK(truths[1] == (rank ? 0 : ranks));
    spy.no_memory = false;
    SERVED(add_ranks(comm));

    MPI_Comm broken = new_comm();
    spy.no_votes = true;
    FAILS(add_ranks(broken), MPI_ERR_INTERN, "");
    FAILS(MPI_Scan(MPI_IN_PLACE, truths, rank, MPI_INT, MPI_SUM, comm), MPI_ERR_INTERN, "");
    spy.no_votes = false;
    FAILS(add_ranks(broken), MPI_ERR_OTHER, "failed earlier");
    FAILS(add_ranks(comm), MPI_ERR_OTHER, "failed earlier");
    MPI_Comm_free(&broken);
    MPI_Comm_free(&comm);
    comm = new_comm();
    SERVED(add_ranks(comm));
    MPI_Comm_free(&comm);
}

/* BAD names a variable that has a bad value. */
void bad_setting(void)
{
    MPI_Comm comm = new_comm();
    for (int i = 0; i < 2; i++)
        FAILS(add_ranks(comm), MPI_ERR_ARG, getenv("BAD"));
    MPI_Comm_free(&comm);
}

void fatal(void)
{
    int cells[2] = {0};
    MPI_Allreduce(MPI_IN_PLACE, cells, rank ? 2 : 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* With TENSOR_TIMEOUT=1 on two ranks. Rank 1 stays away from a first call and from a later one. */
void timeouts(void)
{
    MPI_Comm unused = new_comm(), used = new_comm();
    SERVED(add_ranks(used));
    if (rank == 0) {
        FAILS(add_ranks(unused), MPI_ERR_OTHER, "timed out after 1 s waiting for other ranks");
        FAILS(add_ranks(unused), MPI_ERR_OTHER, "failed earlier");
        const int code = add_ranks(used);
        FAILS(code, MPI_ERR_OTHER, "timed out after 1 s waiting for rank 1");
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(code, text, &(int){0});
        CHECK(!strstr(text, "progress thread"));
        FAILS(add_ranks(used), MPI_ERR_OTHER, "failed earlier");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    /* Completes the vote that rank 0 has left, as MPI_Finalize needs. */
    if (rank == 1) {
        int64_t votes[3] = {0};
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, votes, 3, MPI_INT64_T, MPI_MIN, unused, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 seems to wait for longer than libtensor's default timeout. */
void patience(void)
{
    SERVED(add_ranks(MPI_COMM_WORLD));
    clock_leaps = rank == 0 ? 10000 : 0;
    while (rank && access("leapt", F_OK) != 0)
        usleep(1000);
    SERVED(add_ranks(MPI_COMM_WORLD));
}

/* Long messages need both ranks to be inside MPI. */
void progress(void)
{
    enum { BYTES = 1 << 22 };
    char *message = calloc(BYTES, 1);
    MPI_Comm comm = new_comm();
    /* Rank 1 comes to the allreduce only after rank 0, which waits there, has received. */
    for (int i = 0; i < 2; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 0)
            MPI_Irecv(message, BYTES, MPI_BYTE, 1, 0, comm, &request);
        if (rank == 1) {
            usleep(20000);
            MPI_Ssend(message, BYTES, MPI_BYTE, 0, 0, comm);
        }
        SERVED(add_ranks(comm));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    /* Rank 0 is always the last to come, so it never waits. Only rank 1 tests its request. */
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(message, BYTES, MPI_BYTE, 1, 0, comm, &request);
    for (int done = false, rounds = 0; !done; CHECK(++rounds < 100)) {
        if (rank == 0)
            usleep(2000);
        if (rank == 1 && rounds == 3)
            MPI_Issend(message, 1, MPI_BYTE, 0, 0, comm, &request);
        if (rank == 1 && rounds >= 3)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        SERVED(MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LOR, comm));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    free(message);
}
