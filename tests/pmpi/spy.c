/* Counts what reaches MPI, and makes things fail. The program's definitions come before those of
 * any library. */
#include "harness.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

struct spy spy;

int PMPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm)
{
    spy.passed++;
    CHECK(!spy.device || mprotect(spy.device, 1, PROT_READ | PROT_WRITE) == 0);
    return NEXT(PMPI_Allreduce)(sendbuf, recvbuf, count, datatype, op, comm);
}

int PMPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm)
{
    spy.passed++;
    return NEXT(PMPI_Reduce)(sendbuf, recvbuf, count, datatype, op, root, comm);
}

#define COUNTED(name, counts_type, counts)                                                         \
    int name(const void *sendbuf, void *recvbuf, counts_type counts, MPI_Datatype datatype,        \
             MPI_Op op, MPI_Comm comm)                                                             \
    {                                                                                              \
        spy.passed++;                                                                              \
        return NEXT(name)(sendbuf, recvbuf, counts, datatype, op, comm);                           \
    }

COUNTED(PMPI_Reduce_scatter, const int *, recvcounts)
COUNTED(PMPI_Reduce_scatter_block, int, recvcount)
COUNTED(PMPI_Scan, int, count)
COUNTED(PMPI_Exscan, int, count)
#if MPI_VERSION >= 4
COUNTED(PMPI_Allreduce_c, MPI_Count, count)
#endif

static int refuse(MPI_Comm comm)
{
    MPI_Comm_call_errhandler(comm, MPI_ERR_INTERN);
    return MPI_ERR_INTERN;
}

int PMPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm, MPI_Request *request)
{
    return spy.no_votes
               ? refuse(comm)
               : NEXT(PMPI_Iallreduce)(sendbuf, recvbuf, count, datatype, op, comm, request);
}

/* Creating is collective, so a rank that is to fail takes part first. */
int PMPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    const int code = NEXT(PMPI_Comm_create)(comm, group, newcomm);
    if (!spy.no_creation)
        return code;
    PMPI_Comm_free(newcomm);
    return refuse(comm);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    spy.duplicated++;
    return spy.no_duplicate ? refuse(comm) : PMPI_Comm_dup(comm, newcomm);
}

int MPIX_Query_cuda_support(void); // NOLINT(readability-redundant-declaration): only in MPICH.
int MPIX_Query_cuda_support(void)
{
    return getenv("CUDA_AWARE") != NULL;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    void *memory;
    return spy.no_memory || posix_memalign(&memory, alignment, size) ? NULL : memory;
}

_Thread_local int clock_leaps;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static _Thread_local int ahead;
    static _Thread_local __typeof__(&clock_gettime) next;
    next = next ? next : NEXT(clock_gettime);
    const int code = next(clock_id, tp);
    if (clock_id != CLOCK_MONOTONIC)
        return code;
    ahead += clock_leaps > 0;
    tp->tv_sec += ahead;
    if (clock_leaps > 0 && --clock_leaps == 0)
        close(creat("leapt", 0600));
    return code;
}

int posix_fallocate(int fd, off_t offset, off_t len)
{
    spy.segments++;
    return spy.no_shared_memory ? ENOSPC : NEXT(posix_fallocate)(fd, offset, len);
}
