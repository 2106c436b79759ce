/* Fused calls whose tensors interleave in one storage. */
#include "scenarios.h"
#include "support/trial.h"

#include <string.h>
#include <time.h>

static tensor_t *view_of(const tensor_t *base, int64_t first, int ndim, const int64_t *shape,
                         const int64_t *strides)
{
    tensor_t *view;
    OK(tensor_view(&view, base, 4 * first, TENSOR_F32, ndim, shape, strides));
    return view;
}

/* Comparing every pair of so many would take minutes. */
static void reduce_many(tensor_comm *comm, int ndim, const int64_t *strides)
{
    enum { MANY = 60000 };
    static tensor_t *views[MANY];
    tensor_t *base = vector(MANY << ndim, 1);
    for (int i = 0; i < MANY; i++)
        views[i] = view_of(base, i * 7L % MANY, ndim, SHAPE(2, 2), strides);
    const clock_t start = clock();
    OK(tensor_allreduce_group(comm, MANY, views, NULL, TENSOR_SUM, NULL, NULL));
    ASSERT(is_vector(base, MANY << ndim, ranks));
    tensor_free(views[77]);
    views[77] = view_of(base, 2 * MANY - 1, 1, SHAPE(1), NULL);
    REFUSED(tensor_allreduce_group(comm, MANY, views, NULL, TENSOR_SUM, NULL, NULL),
            "tensors 77 and");
    ASSERT(clock() - start < 20 * CLOCKS_PER_SEC);
    for (int i = 0; i < MANY; i++)
        tensor_free(views[i]);
}

/* Random boxes of a 3-D array, of which at most the last overlaps any other. */
static bool reduce_boxes(tensor_comm *comm, const tensor_t *base, uint64_t seed)
{
    enum { SIDE = 32, MOST = 40 };
    static bool taken[SIDE * SIDE * SIDE];
    tensor_t *views[MOST];
    int count = 0;
    bool clash = false;
    const bool wants_clash = seed % 2;
    memset(taken, 0, sizeof taken);
    for (int tries = 0; count < MOST && !clash && tries < 1000; tries++) {
        int64_t shape[3], strides[3], first = 0, cells[64];
        for (int64_t dim = 2, step = 1; dim >= 0; dim--, step *= SIDE) {
            seed = scramble(seed);
            shape[dim] = 1 + (seed >> 8) % 4;
            strides[dim] = step * (1 + (seed >> 16) % 2);
            first += step * (int64_t)((seed >> 24) % 9);
            if ((seed >> 32) % 8 == 0) {
                first += strides[dim] * (shape[dim] - 1);
                strides[dim] *= -1;
            }
        }
        const int64_t size = shape[0] * shape[1] * shape[2];
        for (int64_t i = 0; i < size; i++) {
            cells[i] = first + i / shape[2] / shape[1] * strides[0] +
                       i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2];
            clash |= taken[cells[i]];
        }
        if (clash && !(wants_clash && count > MOST / 2)) {
            clash = false;
            continue;
        }
        for (int64_t i = 0; i < size; i++)
            taken[cells[i]] = true;
        views[count++] = view_of(base, first, 3, shape, strides);
    }
    FAILS(tensor_allreduce_group(comm, count, views, NULL, TENSOR_MAX, NULL, NULL),
          clash ? TENSOR_ERR_ARGUMENT : TENSOR_OK, "overlap");
    while (count)
        tensor_free(views[--count]);
    return clash;
}

void fused(void)
{
    tensor_comm *comm = open_comm(NULL);
    reduce_many(comm, 1, SHAPE(60000));
    reduce_many(comm, 2, SHAPE(120000, 60000));
    const tensor_t *base = vector(32 * 32 * 32, 1);
    int clashes = 0;
    for (uint64_t seed = 0; seed < 1000; seed++)
        clashes += reduce_boxes(comm, base, seed);
    ASSERT(clashes > 400 && clashes <= 500);
    tensor_comm_free(comm);
}
