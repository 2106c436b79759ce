/* Conjugate gradients for heat flow along a rod whose conductivity varies, on any number of ranks.
 *
 *     mpirun -n 4 solver            the same bits on any number of ranks
 *     mpirun -n 4 solver ordinary   dot products by tensor_allreduce(), whose bits vary
 *
 * Everything but a dot product is computed cell by cell, and so does not depend on which rank has
 * the cell. Compile with -ffp-contract=off, or a loop's vector body and its tail may differ. */
#include <tensor/comm.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 200, MOST_STEPS = 2000 };

static tensor_comm *comm;
static bool ordinary;
static int first, count; /* This rank's cells. */
static tensor_t *terms, *total, *own, *whole;

static void check(tensor_status status)
{
    if (status) {
        fprintf(stderr, "%s\n", tensor_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static tensor_t *new_tensor(int ndim, int64_t length)
{
    tensor_t *tensor;
    check(tensor_new(&tensor, NULL, TENSOR_F64, ndim, &length));
    return tensor;
}

/* Each product is rounded, but alike on any rank. Their sum is exact. */
static double dot(const double *a, const double *b)
{
    double *products = tensor_data(terms), *sum = tensor_data(total);
    for (int i = 0; i < count; i++)
        products[i] = a[i] * b[i];
    if (ordinary) {
        *sum = 0;
        for (int i = 0; i < count; i++)
            *sum += products[i];
        check(tensor_allreduce(comm, total, total, TENSOR_SUM, NULL, NULL));
    } else {
        check(tensor_allreduce_exact(comm, total, terms, TENSOR_SUM, NULL, NULL));
    }
    return *sum;
}

/* Every rank's cells of a vector. A larger solver would exchange only the cells at the borders. */
static const double *gather(const double *x)
{
    double *cells = tensor_data(own);
    for (int i = 0; i < count; i++)
        cells[i] = x[i];
    check(tensor_allgather(comm, whole, own, NULL, NULL));
    return tensor_data(whole);
}

/* Between a cell and the one before it. */
static double conductivity(int cell)
{
    return 1 + cell % 7 / 3.0;
}

/* y = A x, with both ends of the rod held at 0. */
static void apply(double *y, const double *x)
{
    const double *all = gather(x);
    for (int i = 0, cell = first; i < count; i++, cell++) {
        const double left = cell > 0 ? all[cell - 1] : 0;
        const double right = cell + 1 < CELLS ? all[cell + 1] : 0;
        y[i] = conductivity(cell) * (x[i] - left) + conductivity(cell + 1) * (x[i] - right);
    }
}

static void solve(void)
{
    static double x[CELLS], residual[CELLS], direction[CELLS], image[CELLS];
    for (int i = 0; i < count; i++)
        residual[i] = direction[i] = 1.0 / (1 + (first + i) % 11);
    double squared = dot(residual, residual);
    int steps = 0;
    for (; squared > 1e-20 && steps < MOST_STEPS; steps++) {
        apply(image, direction);
        const double length = squared / dot(direction, image), before = squared;
        for (int i = 0; i < count; i++) {
            x[i] += length * direction[i];
            residual[i] -= length * image[i];
        }
        squared = dot(residual, residual);
        for (int i = 0; i < count; i++)
            direction[i] = residual[i] + squared / before * direction[i];
    }
    const double norm = dot(x, x), middle = gather(x)[CELLS / 2];
    if (tensor_comm_rank(comm) == 0)
        printf("%s in %d steps: r.r %a, x.x %a, middle %.17g\n",
               steps < MOST_STEPS ? "converged" : "gave up", steps, squared, norm, middle);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    ordinary = argc > 1 && strcmp(argv[1], "ordinary") == 0;
    check(tensor_comm_new(&comm, MPI_COMM_WORLD, NULL));
    const int rank = tensor_comm_rank(comm), ranks = tensor_comm_size(comm);
    first = CELLS * rank / ranks;
    count = CELLS * (rank + 1) / ranks - first;
    terms = new_tensor(1, count);
    own = new_tensor(1, count);
    whole = new_tensor(1, CELLS);
    total = new_tensor(0, 0);

    solve();

    tensor_free(terms);
    tensor_free(own);
    tensor_free(whole);
    tensor_free(total);
    tensor_comm_free(comm);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
