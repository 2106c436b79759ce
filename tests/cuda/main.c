/* cuda-test [SCENARIO...]: how the CUDA port uses streams, memory and graphs. Run it under mpirun,
 * with any number of ranks, which share GPU 0. It is linked with --wrap for the calls it counts. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <tensor/cuda.h>
#include <unistd.h>

int rank, ranks;
tally counted;

void fail(const char *file, int line, const char *condition)
{
    printf("rank %d: %s:%d: %s\n  latest errors: %s; %s\n", rank, file, line, condition,
           tensor_last_error(), cudaGetErrorName(cudaGetLastError()));
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

/* ---- Counting ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define COUNTED(name, counter, amount, parameters, arguments)                                      \
    cudaError_t __real_##name parameters, __wrap_##name parameters;                                \
    cudaError_t __wrap_##name parameters                                                           \
    {                                                                                              \
        counted.counter += amount;                                                                 \
        return __real_##name arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format off */
COUNTED(cudaMalloc, allocations, 1, (void **a, size_t n), (a, n))
COUNTED(cudaMallocAsync, allocations, 1, (void **a, size_t n, cudaStream_t s), (a, n, s))
COUNTED(cudaHostAlloc, allocations, 1, (void **a, size_t n, unsigned f), (a, n, f))
COUNTED(cudaEventCreateWithFlags, allocations, 1, (cudaEvent_t *e, unsigned f), (e, f))
COUNTED(cudaFree, frees, 1, (void *a), (a))
COUNTED(cudaFreeAsync, frees, 1, (void *a, cudaStream_t s), (a, s))
COUNTED(cudaFreeHost, frees, 1, (void *a), (a))
COUNTED(cudaEventDestroy, frees, 1, (cudaEvent_t e), (e))
COUNTED(cudaStreamSynchronize, waits, 1, (cudaStream_t s), (s))
COUNTED(cudaMemcpyAsync, downloaded_bytes, k == cudaMemcpyDeviceToHost ? (long)n : 0,
        (void *to, const void *from, size_t n, enum cudaMemcpyKind k, cudaStream_t s),
        (to, from, n, k, s))
/* clang-format on */

void reset_tally(void)
{
    counted.allocations = counted.frees = counted.waits = counted.downloaded_bytes = 0;
}

/* ---- Devices and tensors ---- */

tensor_device *open_gpu(cudaStream_t stream)
{
    tensor_device *device;
    tensor_device_options options;
    tensor_device_options_init(&options, sizeof options);
    options.stream = stream;
    OK(tensor_device_open(&device, tensor_port_cuda(), &options));
    return device;
}

/* The stand-in's addresses are not for MPI, and staging is what these scenarios look at. */
tensor_comm *open_comm(tensor_progress progress, bool agree)
{
    tensor_comm *comm;
    tensor_comm_options options;
    tensor_comm_options_init(&options, sizeof options);
    options.progress = progress;
    options.agree = agree;
    options.chunk_bytes = 4096;
    options.timeout = 60;
    options.cuda_aware = TENSOR_CUDA_AWARE_OFF;
    OK(tensor_comm_new(&comm, MPI_COMM_WORLD, &options));
    return comm;
}

static tensor_t *owned[64];
static int owned_count;

tensor_t *own(tensor_t *tensor)
{
    ASSERT(owned_count < COUNT(owned));
    return owned[owned_count++] = tensor;
}

void free_owned(void)
{
    while (owned_count)
        tensor_free(owned[--owned_count]);
}

tensor_t *filled(double value, tensor_device *device, tensor_dtype dtype, int ndim,
                 const int64_t *shape)
{
    tensor_t *tensor;
    OK(tensor_new(&tensor, device, dtype, ndim, shape));
    OK(tensor_fill(tensor, value));
    return own(tensor);
}

tensor_t *strided(double value, tensor_device *device, tensor_dtype dtype, int ndim,
                  const int64_t *shape)
{
    int64_t wide[TENSOR_MAX_DIMS];
    memcpy(wide, shape, ndim * sizeof *shape);
    wide[ndim - 1] *= 2;
    tensor_t *view;
    OK(tensor_slice(&view, filled(value, device, dtype, ndim, wide), ndim - 1, 0, wide[ndim - 1],
                    2));
    return own(view);
}

bool is_all(const tensor_t *tensor, double value)
{
    tensor_t *host;
    OK(tensor_new(&host, NULL, TENSOR_F64, tensor_ndim(tensor), tensor_shape(tensor)));
    OK(tensor_copy(host, tensor));
    const double *values = tensor_data(host);
    bool same = tensor_numel(host) > 0;
    for (int64_t i = 0; i < tensor_numel(host); i++)
        same &= values[i] == value;
    tensor_free(host);
    return same;
}

tensor_pool_options wide_max(void)
{
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.kernel[0] = options.kernel[1] = 5;
    options.stride[0] = options.stride[1] = 1;
    options.padding = TENSOR_PAD_SAME_UPPER;
    return options;
}

static void nap(void *unused)
{
    (void)unused;
    usleep(3000);
}

void delay(cudaStream_t stream)
{
    OK(cudaLaunchHostFunc(stream, nap, NULL));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"hot-paths", hot_paths},
                     {"indices", indices},
                     {"graphs", graphs},
                     {"threads", threads},
                     {"collectives", collectives}};
    int level, passed = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < COUNT(scenarios); i++) {
        bool wanted = argc == 1;
        for (int a = 1; a < argc; a++)
            wanted |= strcmp(argv[a], scenarios[i].name) == 0;
        if (!wanted)
            continue;
        scenarios[i].run();
        OK(cudaGetLastError());
        MPI_Barrier(MPI_COMM_WORLD);
        passed++;
        if (rank == 0)
            printf("%s passed on %d ranks\n", scenarios[i].name, ranks);
    }
    ASSERT(passed == (argc == 1 ? COUNT(scenarios) : argc - 1));
    if (rank == 0)
        printf("%d passed, 0 failed, 0 skipped\n", passed);
    MPI_Finalize();
    return 0;
}
