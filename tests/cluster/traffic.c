/* Makes each kind of MPI call with zeros, and prints which hosts received bits that were set.
 *
 *   traffic BYTES ROUNDS [CALL...]
 *
 * A line is "CALL HOST BITS". It is how check-faults sees what a fault does. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, bytes;
static unsigned char *out, *in; /* a block for each rank */

static unsigned char *block(int of)
{
    return in + (size_t)of * (size_t)bytes;
}

static void send_and_receive(void)
{
    for (int step = 1; step < size; step++)
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + step) % size, 0, block(step), bytes, MPI_BYTE,
                     (rank + size - step) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

static void post_and_wait(void)
{
    for (int step = 1; step < size; step++) {
        MPI_Request requests[2];
        int index;
        MPI_Irecv(block(step), bytes, MPI_BYTE, (rank + size - step) % size, step, WORLD,
                  &requests[1]);
        MPI_Isend(out, bytes, MPI_BYTE, (rank + step) % size, step, WORLD, &requests[0]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void broadcast(void)
{
    for (int root = 0; root < size; root++)
        MPI_Bcast(root == rank ? out : block(root), bytes, MPI_BYTE, root, WORLD);
}

static void gather_to_all(void)
{
    MPI_Request request;
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, bytes, MPI_BYTE, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void reduce_to_all(void)
{
    MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, WORLD);
}

static void reduce_locally(void)
{
    MPI_Reduce_local(out, in, bytes, MPI_BYTE, MPI_BOR);
}

static const struct {
    const char *name;
    void (*make)(void);
} calls[] = {
    {"sendrecv", send_and_receive}, {"isend", post_and_wait},     {"bcast", broadcast},
    {"iallgather", gather_to_all},  {"allreduce", reduce_to_all}, {"local", reduce_locally},
};

static long count_bits(const unsigned char *data, size_t length)
{
    long bits = 0;
    for (size_t i = 0; i < length; i++)
        bits += data[i] ? __builtin_popcount(data[i]) : 0;
    return bits;
}

static bool is_chosen(const char *name, char **names)
{
    for (char **next = names; *next; next++)
        if (!strcmp(*next, name))
            return true;
    return !*names;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: traffic BYTES ROUNDS [CALL...]\n", stderr);
        return 2;
    }
    char host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Get_processor_name(host, &length);
    bytes = (int)strtol(argv[1], NULL, 10);
    size_t total = (size_t)bytes * (size_t)size;
    out = calloc(1, total);
    in = malloc(total);
    if (!out || !in)
        abort();
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (!is_chosen(calls[i].name, argv + 3))
            continue;
        long bits = 0;
        for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
            memset(in, 0, total);
            calls[i].make();
            bits += count_bits(in, total);
        }
        if (bits)
            printf("%s %s %ld\n", calls[i].name, host, bits);
    }
    if (count_bits(out, total))
        printf("the send buffer of %s changed\n", host);
    fflush(stdout);
    return MPI_Finalize();
}
