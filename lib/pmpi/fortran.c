/* The names in Fortran, where MPI's own would go to PMPI and so miss the names in C.
 *
 * Fortran passes every argument by address. A handle of mpi_f08 is a struct that holds the integer
 * of mpif.h, so one function does for both. Only mpi_f08 may leave out the error code. */
#include "dropin.h"

#define ALSO_NAMED(function, name)                                                                 \
    extern __typeof__(function)(name) __attribute__((alias(#function)))

static void give(MPI_Fint *error, int code)
{
    if (error)
        *error = code;
}

static void init(MPI_Fint *error)
{
    give(error, MPI_Init(NULL, NULL));
}

static void init_thread(const MPI_Fint *required, MPI_Fint *provided, MPI_Fint *error)
{
    int level = MPI_THREAD_SINGLE;
    give(error, MPI_Init_thread(NULL, NULL, *required, &level));
    *provided = level;
}

static void comm_free(MPI_Fint *comm, MPI_Fint *error)
{
    MPI_Comm handle = PMPI_Comm_f2c(*comm);
    const int code = MPI_Comm_free(&handle);
    if (!code)
        *comm = PMPI_Comm_c2f(handle);
    give(error, code);
}

#ifndef OPEN_MPI

/* MPICH and its relatives go through the names in C, except in mpi_f08's calls with no buffer. */
ALSO_NAMED(init, mpi_init_f08_);
ALSO_NAMED(init_thread, mpi_init_thread_f08_);
ALSO_NAMED(comm_free, mpi_comm_free_f08_);

#else

/* Each compiler has one of these ways to spell a name. */
#define EXPORT(function, upper)                                                                    \
    ALSO_NAMED(function, mpi_##function);                                                          \
    ALSO_NAMED(function, mpi_##function##_);                                                       \
    ALSO_NAMED(function, mpi_##function##__);                                                      \
    ALSO_NAMED(function, MPI_##upper);                                                             \
    ALSO_NAMED(function, mpi_##function##_f08);                                                    \
    ALSO_NAMED(function, mpi_##function##_f08_)

/* Fortran's MPI_IN_PLACE and MPI_BOTTOM are common blocks. Open MPI defines the one spelling that
 * its compiler uses, and the others are null. */
#define SPELLINGS(lower, upper)                                                                    \
    extern char(lower) __attribute__((weak)), lower##_ __attribute__((weak)),                      \
        lower##__ __attribute__((weak)), (upper) __attribute__((weak));                            \
    static const void *const lower##_spellings[] = {&(lower), &lower##_, &lower##__, &(upper)}

SPELLINGS(mpi_fortran_in_place, MPI_FORTRAN_IN_PLACE);
SPELLINGS(mpi_fortran_bottom, MPI_FORTRAN_BOTTOM);

static void *in_c(void *buffer)
{
    for (int i = 0; buffer && i < 4; i++) {
        if (buffer == mpi_fortran_in_place_spellings[i])
            return MPI_IN_PLACE;
        if (buffer == mpi_fortran_bottom_spellings[i])
            return MPI_BOTTOM;
    }
    return buffer;
}

/* Defines a call whose arguments are those of MPI_Allreduce. */
#define LIKE_ALLREDUCE(function, name_in_c)                                                        \
    static void function(void *send, void *receive, const MPI_Fint *count, const MPI_Fint *type,   \
                         const MPI_Fint *op, const MPI_Fint *comm, MPI_Fint *error)                \
    {                                                                                              \
        give(error, name_in_c(in_c(send), in_c(receive), *count, PMPI_Type_f2c(*type),             \
                              PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)));                            \
    }

LIKE_ALLREDUCE(allreduce, MPI_Allreduce)
LIKE_ALLREDUCE(reduce_scatter_block, MPI_Reduce_scatter_block)
LIKE_ALLREDUCE(scan, MPI_Scan)
LIKE_ALLREDUCE(exscan, MPI_Exscan)

static void reduce(void *send, void *receive, const MPI_Fint *count, const MPI_Fint *type,
                   const MPI_Fint *op, const MPI_Fint *root, const MPI_Fint *comm, MPI_Fint *error)
{
    give(error, MPI_Reduce(in_c(send), in_c(receive), *count, PMPI_Type_f2c(*type),
                           PMPI_Op_f2c(*op), *root, PMPI_Comm_f2c(*comm)));
}

static void reduce_scatter(void *send, void *receive, const MPI_Fint *counts, const MPI_Fint *type,
                           const MPI_Fint *op, const MPI_Fint *comm, MPI_Fint *error)
{
    MPI_Comm handle = PMPI_Comm_f2c(*comm);
    int ranks = 1;
    /* An Open MPI for 8-byte integers has counts that are not C's. */
    const bool wide = sizeof *counts > sizeof ranks;
    if (wide)
        PMPI_Comm_size(handle, &ranks);
    int narrowed[ranks];
    for (int rank = 0; wide && rank < ranks; rank++)
        narrowed[rank] = (int)counts[rank];
    give(error, MPI_Reduce_scatter(in_c(send), in_c(receive), wide ? narrowed : (const int *)counts,
                                   PMPI_Type_f2c(*type), PMPI_Op_f2c(*op), handle));
}

EXPORT(init, INIT);
EXPORT(init_thread, INIT_THREAD);
EXPORT(comm_free, COMM_FREE);
EXPORT(allreduce, ALLREDUCE);
EXPORT(reduce, REDUCE);
EXPORT(reduce_scatter, REDUCE_SCATTER);
EXPORT(reduce_scatter_block, REDUCE_SCATTER_BLOCK);
EXPORT(scan, SCAN);
EXPORT(exscan, EXSCAN);

#endif
