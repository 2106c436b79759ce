/* The reductions' names in C. Each serves its call, or else gives MPI the same arguments. */
#include "dropin.h"

/* Offers libtensor the call of the function that it is used in. */
#define SERVE(...)                                                                                 \
    dropin_serve(&(dropin_call){.send = sendbuf,                                                   \
                                .receive = recvbuf,                                                \
                                .type = datatype,                                                  \
                                .op = op,                                                          \
                                .comm = comm,                                                      \
                                .kind = __VA_ARGS__})

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    const int code = SERVE(DROPIN_ALLREDUCE, .count = count);
    return code == DROPIN_PASS ? PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm) : code;
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE, .count = count, .root = root);
    return code == DROPIN_PASS ? PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm)
                               : code;
}

int MPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE_SCATTER, .counts = recvcounts);
    return code == DROPIN_PASS
               ? PMPI_Reduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op, comm)
               : code;
}

int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE_SCATTER_BLOCK, .count = recvcount);
    return code == DROPIN_PASS
               ? PMPI_Reduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm)
               : code;
}

int MPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm)
{
    const int code = SERVE(DROPIN_SCAN, .count = count);
    return code == DROPIN_PASS ? PMPI_Scan(sendbuf, recvbuf, count, datatype, op, comm) : code;
}

int MPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm)
{
    const int code = SERVE(DROPIN_EXSCAN, .count = count);
    return code == DROPIN_PASS ? PMPI_Exscan(sendbuf, recvbuf, count, datatype, op, comm) : code;
}

#if MPI_VERSION >= 4

int MPI_Allreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_ALLREDUCE, .count = count);
    return code == DROPIN_PASS ? PMPI_Allreduce_c(sendbuf, recvbuf, count, datatype, op, comm)
                               : code;
}

int MPI_Reduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE, .count = count, .root = root);
    return code == DROPIN_PASS ? PMPI_Reduce_c(sendbuf, recvbuf, count, datatype, op, root, comm)
                               : code;
}

int MPI_Reduce_scatter_c(const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE_SCATTER, .large_counts = recvcounts);
    return code == DROPIN_PASS
               ? PMPI_Reduce_scatter_c(sendbuf, recvbuf, recvcounts, datatype, op, comm)
               : code;
}

int MPI_Reduce_scatter_block_c(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_REDUCE_SCATTER_BLOCK, .count = recvcount);
    return code == DROPIN_PASS
               ? PMPI_Reduce_scatter_block_c(sendbuf, recvbuf, recvcount, datatype, op, comm)
               : code;
}

int MPI_Scan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
               MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_SCAN, .count = count);
    return code == DROPIN_PASS ? PMPI_Scan_c(sendbuf, recvbuf, count, datatype, op, comm) : code;
}

int MPI_Exscan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, MPI_Comm comm)
{
    const int code = SERVE(DROPIN_EXSCAN, .count = count);
    return code == DROPIN_PASS ? PMPI_Exscan_c(sendbuf, recvbuf, count, datatype, op, comm) : code;
}

#endif
