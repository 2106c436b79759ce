/* What the scenarios of cuda-test share. They use only the public headers and the CUDA runtime. */
#ifndef TESTS_CUDA_HARNESS_H
#define TESTS_CUDA_HARNESS_H

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <string.h>
#include <tensor/comm.h>
#include <tensor/pool.h>

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* A failure ends the program. */
_Noreturn void fail(const char *file, int line, const char *condition);
#define ASSERT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) ((call) == 0 ? (void)0 : fail(__FILE__, __LINE__, #call))

extern int rank, ranks;

/* The calls that this process has made to the runtime. Events count as allocations. */
typedef struct tally {
    atomic_long allocations, frees, waits, downloaded_bytes;
} tally;
extern tally counted;
void reset_tally(void);

tensor_device *open_gpu(cudaStream_t stream);
tensor_comm *open_comm(tensor_progress progress, bool agree);

/* Returns the tensor, which free_owned() then frees. So it does those of the two below. */
tensor_t *own(tensor_t *tensor);
void free_owned(void);
tensor_t *filled(double value, tensor_device *device, tensor_dtype dtype, int ndim,
                 const int64_t *shape);
/* The same, but with a gap after each element. */
tensor_t *strided(double value, tensor_device *device, tensor_dtype dtype, int ndim,
                  const int64_t *shape);
bool is_all(const tensor_t *tensor, double value);

/* A 5x5 max with stride 1 that keeps the shape, which needs scratch memory. */
tensor_pool_options wide_max(void);

/* Makes the stream's later work late, by some milliseconds. */
void delay(cudaStream_t stream);

void hot_paths(void);
void collectives(void);
void indices(void);
void graphs(void);
void threads(void);

#endif
