/* A program as a user wrote it for release 1.1, with every declaration and option that the release
 * added. The program of 1.0 has the others. Never edit it. */
#include <math.h>
#include <stdio.h>
#include <tensor/dlpack.h>
#include <tensor/pool.h>

/* NOLINTBEGIN(readability-redundant-declaration) */
tensor_status tensor_from_dlpack_versioned(tensor_t **tensor, tensor_device *device,
                                           struct DLManagedTensorVersioned *managed);
tensor_status tensor_to_dlpack_versioned(struct DLManagedTensorVersioned **managed,
                                         const tensor_t *tensor);

#ifdef WITH_MPI
#include <tensor/comm.h>

tensor_status tensor_allreduce_exact(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                     tensor_reduction reduction, const tensor_coll_options *options,
                                     tensor_request **request);

_Static_assert(TENSOR_PROGRESS_AUTO == 0 && TENSOR_PROGRESS_CALLER == 1, "progress");
_Static_assert(TENSOR_CUDA_AWARE_AUTO == 0 && TENSOR_CUDA_AWARE_OFF == 1 &&
                   TENSOR_CUDA_AWARE_ON == 2,
               "cuda_aware");
#endif
/* NOLINTEND(readability-redundant-declaration) */

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static bool pools_to(void *result, void *cells, tensor_dtype dtype, const tensor_pool_options *o)
{
    tensor_t *x = NULL, *y = NULL;
    const bool done = !tensor_wrap(&x, NULL, cells, dtype, 3, SHAPE(1, 1, 2), NULL) &&
                      !tensor_wrap(&y, NULL, result, dtype, 3, SHAPE(1, 1, 1), NULL) &&
                      !tensor_pool(y, NULL, x, o);
    tensor_free(x);
    tensor_free(y);
    return done;
}

static bool requantises(void)
{
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = TENSOR_POOL_AVG, o.kernel[0] = 2;
    o.zero_point = 100, o.rescale = 0.25, o.output_zero_point = -7;
    int16_t mean = 0;
    return pools_to(&mean, (int16_t[]){1000, 1200}, TENSOR_I16, &o) && mean == 243;
}

/* In both formats, 0xc0 is -2 and 0x40 is 2. */
static bool finds_the_largest(tensor_dtype dtype)
{
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = TENSOR_POOL_LP, o.kernel[0] = 2, o.p = INFINITY;
    uint8_t largest = 0;
    return pools_to(&largest, (uint8_t[]){0x38, 0xc0}, dtype, &o) && largest == 0x40;
}

#ifdef WITH_MPI
static bool sums_exactly(void)
{
    tensor_comm *comm = NULL;
    tensor_t *x = NULL, *y = NULL;
    tensor_comm_options c;
    tensor_comm_options_init(&c, sizeof c);
    c.progress = TENSOR_PROGRESS_CALLER, c.cuda_aware = TENSOR_CUDA_AWARE_OFF;
    float rows[] = {1e30F, 1, -1e30F}, sum = 0;
    MPI_Init(NULL, NULL);
    const bool right = !tensor_comm_new(&comm, MPI_COMM_WORLD, &c) &&
                       !tensor_wrap(&x, NULL, rows, TENSOR_F32, 2, SHAPE(3, 1), NULL) &&
                       !tensor_wrap(&y, NULL, &sum, TENSOR_F32, 1, SHAPE(1), NULL) &&
                       !tensor_allreduce_exact(comm, y, x, TENSOR_SUM, NULL, NULL) &&
                       sum == (float)tensor_comm_size(comm);
    tensor_free(x);
    tensor_free(y);
    tensor_comm_free(comm);
    MPI_Finalize();
    return right;
}
#endif

int main(void)
{
    bool right =
        requantises() && finds_the_largest(TENSOR_F8E4M3) && finds_the_largest(TENSOR_F8E5M2);
#ifdef WITH_MPI
    right &= sums_exactly();
#endif
    if (!right)
        printf("wrong: %s\n", tensor_last_error());
    return !right;
}
