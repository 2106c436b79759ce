/* Communicators that come and go, and the end of MPI. */
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/comm.h>

/* libtensor's shared memory is a file in /dev/shm with no name. */
static int mapped_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    CHECK(maps);
    for (char line[1000]; fgets(line, sizeof line, maps);)
        count += strstr(line, "/dev/shm/#") != NULL;
    fclose(maps);
    return count;
}

/* Must run first. */
void laziness(void)
{
    const long duplicated = spy.duplicated;
    MPI_Comm comm = new_comm(), copy;
    long double wide = 1;
    PASSED_ON(MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, comm));
    CHECK(mapped_segments() == 0 && spy.duplicated == duplicated);
    SERVED(add_ranks(comm));
    CHECK(mapped_segments() == 1);
    MPI_Comm_dup(comm, &copy);
    CHECK(mapped_segments() == 1);
    MPI_Comm_free(&comm);
    SERVED(add_ranks(copy));
    MPI_Comm_free(&copy);
}

/* A new communicator often gets the handle of the last, with other ranks or in another order. */
void churn(void)
{
    const long segments = spy.segments, mapped = mapped_segments();
    for (int i = 0; i < 2500; i++) {
        MPI_Comm comm;
        int own, size, before = 0;
        MPI_Comm_split(MPI_COMM_WORLD, i % 5 == 0 && rank == 0, i % 2 ? rank : -rank, &comm);
        MPI_Comm_rank(comm, &own);
        MPI_Comm_size(comm, &size);
        REACHES_MPI(size == 1, MPI_Scan(&(int){1}, &before, 1, MPI_INT, MPI_SUM, comm));
        CHECK(before == own + 1);
        CHECK((i % 7 ? MPI_Comm_free : PMPI_Comm_free)(&comm) == MPI_SUCCESS);
    }
    CHECK(spy.segments <= segments + 4);

    /* Ranks free these in different orders, and so keep different engines. */
    MPI_Comm comms[20];
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 20; i++) {
            MPI_Comm_split(MPI_COMM_WORLD, i % 2 && rank == 0, 0, &comms[i]);
            REACHES_MPI(i % 2 && (rank == 0 || ranks == 2), add_ranks(comms[i]));
        }
        for (int i = 0; i < 20; i++)
            MPI_Comm_free(&comms[rank % 2 ? i : 19 - i]);
    }
    CHECK(mapped_segments() <= mapped + 8);
}

/* With TENSOR_PMPI_COMMS=2 on three ranks. Rank 0 alone still has room for the third. */
void limit(void)
{
    MPI_Comm others, second = new_comm(), third = new_comm();
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &others);
    REACHES_MPI(rank == 0, add_ranks(others));
    SERVED(add_ranks(second));
    PASSED_ON(add_ranks(third));
    MPI_Comm_free(&second);
    PASSED_ON(add_ranks(third));
    second = new_comm();
    SERVED(add_ranks(second));
    MPI_Comm_free(&second);
    MPI_Comm_free(&third);
    MPI_Comm_free(&others);
}

static int copies, deletions, outcome;

static int count_copy(MPI_Comm comm, int key, void *extra, void *in, void *out, int *flag)
{
    (void)comm, (void)key, (void)extra, (void)in, (void)out;
    copies++;
    *flag = false;
    return MPI_SUCCESS;
}

/* As libraries do, it frees a communicator of its own too. */
static int reduce_while_freed(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)key, (void)value, (void)extra;
    MPI_Comm inner = new_comm();
    SERVED(add_ranks(inner));
    MPI_Comm_free(&inner);
    SERVED(add_ranks(comm));
    deletions++;
    return outcome;
}

void callbacks(void)
{
    int key;
    MPI_Comm_create_keyval(count_copy, reduce_while_freed, &key, NULL);
    const long segments = spy.segments;
    /* The first reduction comes before the attribute, after it, or only in its callback. */
    for (int i = 0; i < 9; i++) {
        MPI_Comm comm = new_comm();
        if (i % 3 == 0)
            SERVED(add_ranks(comm));
        MPI_Comm_set_attr(comm, key, NULL);
        if (i % 3 == 1)
            SERVED(add_ranks(comm));
        MPI_Comm_free(&comm);
    }
    CHECK(copies == 0 && deletions == 9 && spy.segments <= segments + 2);

#ifdef OPEN_MPI
    /* If a callback fails, Open MPI keeps the communicator. */
    MPI_Comm comm = new_comm();
    MPI_Comm_set_attr(comm, key, NULL);
    outcome = MPI_ERR_OTHER;
    FAILS(MPI_Comm_free(&comm), MPI_ERR_OTHER, "");
    outcome = MPI_SUCCESS;
    SERVED(add_ranks(comm));
    MPI_Comm_free(&comm);
#endif
    MPI_Comm_free_keyval(&key);
}

static MPI_Comm workplaces[3];

static void *work(void *own)
{
    for (int round = 0; round < 10; round++) {
        MPI_Comm comm;
        PMPI_Comm_dup(*(MPI_Comm *)own, &comm);
        for (int i = 0; i < 20; i++) {
            const long mine = ((MPI_Comm *)own - workplaces) * 100 + i, theirs = mine * (rank == 0);
            long sum;
            SERVED(MPI_Allreduce(&theirs, &sum, 1, MPI_LONG, MPI_SUM, comm));
            CHECK(sum == mine);
        }
        MPI_Comm_free(&comm);
    }
    return NULL;
}

void threads(void)
{
    pthread_t workers[3];
    for (int i = 0; i < 3; i++)
        workplaces[i] = new_comm();
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&workers[i], NULL, work, &workplaces[i]) == 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(workers[i], NULL);
        MPI_Comm_free(&workplaces[i]);
    }
}

static int reduce_at_the_end(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    MPI_Comm comm = new_comm();
    SERVED(add_ranks(MPI_COMM_WORLD));
    SERVED(add_ranks(comm));
    MPI_Comm_free(&comm);
    if (rank == 0)
        puts("reduced in MPI_Finalize");
    return MPI_SUCCESS;
}

/* Must run first. Some ranks make their first served call before they set the attribute, and rank 0
 * after it. */
void finalizing(void)
{
    MPI_Comm others;
    int key;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &others);
    if (rank)
        SERVED(add_ranks(others));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    SERVED(add_ranks(MPI_COMM_WORLD));
}

static int reduce_after_the_end(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    MPI_Comm comm = new_comm();
    SERVED(add_ranks(MPI_COMM_WORLD));
    PASSED_ON(add_ranks(comm));
    MPI_Comm_free(&comm);
    if (rank == 0)
        puts("reduced after the drop-in's end");
    return MPI_SUCCESS;
}

/* Must run first, with START=hidden, so that this attribute outlasts the drop-in's. */
void outlasting(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_after_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    SERVED(add_ranks(MPI_COMM_WORLD));
}

/* Must run first. Takes all of MPI's communicators, and then gives back one at a time. Open MPI has
 * too many for that. */
void exhaustion(void)
{
#ifdef MPICH
    static MPI_Comm comms[1 << 16];
    MPI_Comm parent = new_comm();
    int count = 0;
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    while (MPI_Comm_dup(parent, &comms[count]) == MPI_SUCCESS)
        CHECK(++count < (int)LENGTH(comms));
    for (int left = 0; left < 4; left++) {
        MPI_Comm_set_errhandler(comms[left], MPI_ERRORS_ARE_FATAL);
        REACHES_MPI(left < 3, add_ranks(comms[left]));
        MPI_Comm_free(&comms[--count]);
    }
    while (count)
        MPI_Comm_free(&comms[--count]);
    MPI_Comm_free(&parent);
#endif
}

/* The program's libtensor and the drop-in's share nothing, not even the last error. */
void own_libtensor(void)
{
    MPI_Comm mpi = new_comm();
    tensor_comm *comm;
    tensor_t *tensor;
    int32_t one = 1;
    CHECK(!tensor_comm_new(&comm, mpi, NULL));
    CHECK(!tensor_wrap(&tensor, NULL, &one, TENSOR_I32, 0, NULL, NULL));
    CHECK(!tensor_allreduce(comm, tensor, tensor, TENSOR_SUM, NULL, NULL) && one == ranks);
    SERVED(add_ranks(mpi));
    CHECK(tensor_reduce(comm, tensor, tensor, TENSOR_SUM, -9, NULL, NULL));
    FAILS(MPI_Scan(MPI_IN_PLACE, &one, rank == 0, MPI_INT, MPI_SUM, mpi), MPI_ERR_NOT_SAME,
          "shape");
    CHECK(strstr(tensor_last_error(), "root -9"));
    tensor_free(tensor);
    tensor_comm_free(comm);
    MPI_Comm_free(&mpi);
}

/* The child is this program again, so it must be the linked one. */
void spawning(void)
{
    MPI_Comm between, both;
    MPI_Comm_get_parent(&between);
    const bool is_child = between != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(program_invocation_name, (char *[]){"spawning", NULL}, 1, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &between, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(between, is_child, &both);
    PASSED_ON(add_ranks(both));
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&between);
}
