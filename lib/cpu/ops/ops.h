/* The open CPU device, and every operation on it except pooling, which builds on these. */
#ifndef TENSOR_CPU_OPS_H
#define TENSOR_CPU_OPS_H

#include "cpu/kernels/kernels.h"

/* An open device. */
typedef struct tensor_cpu {
    const tensor_cpu_combine_kernels *combine;
    const tensor_cpu_fold_kernels *fold;
    const tensor_cpu_window_kernels *window;
    const tensor_cpu_copy_kernels *copy;
    int vector_bytes;
    int threads;
} tensor_cpu;

static inline int64_t tensor_cpu_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tensor_cpu_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Two of the port's entries. */
tensor_status tensor_cpu_elementwise(const tensor_port_call *call,
                                     const tensor_port_elementwise *request);
tensor_status tensor_cpu_reduce(const tensor_port_call *call, const tensor_port_reduce *request);

/* Runs a request's operation over a nest of loops, which it reorders. It takes only the types from
 * the request's arrays. Unless the operation is a copy, `from` and its steps must equal `to` and
 * its steps. */
void tensor_cpu_walk(const tensor_cpu *cpu, const tensor_port_elementwise *request, char *to,
                     const char *from, tensor_cpu_loop *loops, int depth);

/* Converts a dense vector as tensor.copy says. The two are the same, or do not overlap. */
void tensor_cpu_convert(const tensor_cpu *cpu, void *to, tensor_dtype to_dtype, const void *from,
                        tensor_dtype from_dtype, int64_t count);

/* Copies `count` elements of any `size`, with steps in bytes. */
void tensor_cpu_move(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size);

/* Copies the elements of a nest of two loops. */
void tensor_cpu_move_block(const tensor_cpu *cpu, char *to, const char *from,
                           const tensor_cpu_loop *row, const tensor_cpu_loop *rows, int size);

/* Whether the first-level cache cannot hold a line from each of `count` rows, since their `step`
 * puts too many in one set. It has 8 ways or more, of 4 KiB each. */
static inline bool tensor_cpu_rows_collide(int64_t count, int64_t step)
{
    return count * tensor_cpu_min(step & -step, 4096) > 8 * 4096;
}

/* A dense vector of `count` copies of the low `size` bytes of `bits`. */
void tensor_cpu_fill(const tensor_cpu *cpu, char *to, uint64_t bits, int64_t count, int size);

#endif
