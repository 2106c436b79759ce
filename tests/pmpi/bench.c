/* Times the drop-in's calls against MPI's own, which it reaches by their PMPI names. Each figure is
 * the median of rounds in which the two take turns. With an argument, it makes each call once. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 15, MOST = 1 << 20 };

typedef enum pattern {
    ALLREDUCE,
    MOVING,
    LOGICAL,
    REDUCE,
    SCATTER,
    SCAN,
    MINLOC,
    SHORT_LIFE
} pattern;

static const struct row {
    const char *name;
    pattern pattern;
    int count, calls;
} rows[] = {
    {"allreduce, 8 B", ALLREDUCE, 1, 20000},
    {"allreduce, 8 B, at a new address", MOVING, 1, 20000},
    {"allreduce, MPI_LOR of one int", LOGICAL, 1, 20000},
    {"allreduce, 1 KiB", ALLREDUCE, 128, 10000},
    {"allreduce, 64 KiB", ALLREDUCE, 8192, 500},
    {"allreduce, 8 MiB", ALLREDUCE, MOST, 5},
    {"reduce, 8 B", REDUCE, 1, 20000},
    {"reduce, 64 KiB", REDUCE, 8192, 500},
    {"reduce_scatter_block, 64 KiB", SCATTER, 8192, 500},
    {"scan, 8 B", SCAN, 1, 20000},
    {"scan, 64 KiB", SCAN, 8192, 500},
    {"allreduce, MPI_MINLOC, passed on", MINLOC, 1, 20000},
    {"dup, allreduce of 8 B, free", SHORT_LIFE, 1, 500},
};

static double in[MOST], out[MOST];
static int ranks;

#define CALL(name, ...) (own ? P##name : (name))(__VA_ARGS__)

/* As in a program, the input is written before each call. */
static void call(const struct row *row, bool own, int turn)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    const int count = row->count, at = row->pattern == MOVING ? turn % 256 : 0;
    for (int i = 0; i < count; i++)
        in[at + i] = turn;
    if (row->pattern == SHORT_LIFE)
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    switch (row->pattern) {
    case LOGICAL: CALL(MPI_Allreduce, in, out, count, MPI_INT, MPI_LOR, comm); break;
    case MINLOC: CALL(MPI_Allreduce, in, out, count, MPI_DOUBLE_INT, MPI_MINLOC, comm); break;
    case REDUCE: CALL(MPI_Reduce, in, out, count, MPI_DOUBLE, MPI_SUM, 0, comm); break;
    case SCAN: CALL(MPI_Scan, in, out, count, MPI_DOUBLE, MPI_SUM, comm); break;
    case SCATTER:
        CALL(MPI_Reduce_scatter_block, in, out, count / ranks, MPI_DOUBLE, MPI_SUM, comm);
        break;
    default: CALL(MPI_Allreduce, in + at, out + at, count, MPI_DOUBLE, MPI_SUM, comm); break;
    }
    if (row->pattern == SHORT_LIFE)
        CALL(MPI_Comm_free, &comm);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int rounds = argc > 1 ? 1 : ROUNDS;
    MPI_Barrier(MPI_COMM_WORLD);
    const double first = MPI_Wtime();
    call(&rows[0], false, 0);
    if (rank == 0)
        printf("The first call took %.0f us.\n%-36s %10s %10s %7s\n", (MPI_Wtime() - first) * 1e6,
               "", "MPI, us", "drop-in", "speed");

    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        const int calls = argc > 1 ? 1 : row->calls;
        double times[2][ROUNDS];
        for (int i = 0; i < 2 * rounds; i++) {
            MPI_Barrier(MPI_COMM_WORLD);
            const double start = MPI_Wtime();
            for (int turn = 0; turn < calls; turn++)
                call(row, i % 2, turn);
            MPI_Barrier(MPI_COMM_WORLD);
            times[i % 2][i / 2] = (MPI_Wtime() - start) * 1e6 / calls;
        }
        for (int own = 0; own < 2; own++)
            qsort(times[own], (size_t)rounds, sizeof(double), ascending);
        const double ours = times[0][rounds / 2], mpi = times[1][rounds / 2];
        if (rank == 0)
            printf("%-36s %10.2f %10.2f %6.2fx\n", row->name, mpi, ours, mpi / ours);
    }
    return MPI_Finalize();
}
