/* The kernels that copy: those of convert.h and transpose.h, and fills. */
#include "convert.h"
#include "transpose.h"

/* Past the first vector of a long row, the stores are aligned. */
INLINE void fill_row(char *to, vec v, int64_t bytes, int size)
{
    char *const last = to + bytes - VECTOR_BYTES;
    store(to, v);
    const int64_t excess = bytes > 8 * VECTOR_BYTES ? (uintptr_t)to % VECTOR_BYTES & -size : 0;
    for (to += VECTOR_BYTES - excess; last - to > VECTOR_BYTES; to += 2 * VECTOR_BYTES) {
        store(to, v);
        store(to + VECTOR_BYTES, v);
    }
    if (to < last)
        store(to, v);
    store(last, v);
}

INLINE void fill(tensor_cpu_rows job, int size)
{
    const int64_t bytes = job.length * size;
    for (; job.count > 0 && bytes; job.count--, job.to += job.to_step, job.from += job.from_step) {
        uint64_t bits = 0;
        memcpy(&bits, job.from, size);
        if (bytes >= VECTOR_BYTES)
            fill_row(job.to, splat(bits, size), bytes, size);
        else if (job.to_step == bytes && job.count * bytes >= VECTOR_BYTES)
            store(job.to, splat(bits, size)); /* It overruns only rows that are still to come. */
        else
            store_part(job.to, splat(bits, size), bytes);
    }
}

#define DEFINE_DIRECTION(name, size, interleaves)                                                  \
    __attribute__((noinline)) static void name##_block_##size(                                     \
        char *planar, int64_t line_step, char *interleaved, int64_t cell_step, int cells)          \
    {                                                                                              \
        move_block(planar, line_step, interleaved, cell_step, cells, size, interleaves);           \
    }                                                                                              \
    static void name##_##size(const tensor_cpu_matrix *job)                                        \
    {                                                                                              \
        move_matrix(job, size, interleaves, name##_block_##size);                                  \
    }                                                                                              \
    static void name##_few_##size(const tensor_cpu_matrix *job)                                    \
    {                                                                                              \
        move_few_lines(*job, size, interleaves);                                                   \
    }
#define DEFINE(size)                                                                               \
    DEFINE_DIRECTION(interleave, size, true)                                                       \
    DEFINE_DIRECTION(deinterleave, size, false)                                                    \
    static void fill_##size(const tensor_cpu_rows *job)                                            \
    {                                                                                              \
        fill(*job, size);                                                                          \
    }
DEFINE(1)
DEFINE(2)
DEFINE(4)
DEFINE(8)

#define BOTH(suffix)                                                                               \
    {                                                                                              \
        interleave_##suffix, deinterleave_##suffix                                                 \
    }
const tensor_cpu_copy_kernels TENSOR_CPU_TABLE(copy) = {
    .transpose = {BOTH(1), BOTH(2), BOTH(4), BOTH(8)},
    .transpose_few = {BOTH(few_1), BOTH(few_2), BOTH(few_4), BOTH(few_8)},
    .fill = {fill_1, fill_2, fill_4, fill_8},
    .convert = convert};
