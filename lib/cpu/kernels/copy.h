/* The interface to the kernels of copy.c. */
#ifndef TENSOR_CPU_COPY_H
#define TENSOR_CPU_COPY_H

#include "kernels.h"

/* A matrix in two forms. The planar form has `lines` runs of `cells` adjacent elements. The
 * interleaved form has a run for each cell, which holds that cell of every line. */
typedef struct tensor_cpu_matrix {
    char *planar, *interleaved;
    int64_t lines, cells;
    int64_t line_step, cell_step; /* Bytes between the runs of each form. */
    /* The elements that an interleaved run has room for: at least `lines`, and at least a vector.
     * Interleaving fills the room with copies of the last line. */
    int64_t width;
    /* A kernel may read or write past the end of a short line, up to this address. */
    uintptr_t planar_end;
    int64_t ahead; /* With few lines: from the interleaved form to where it should be prefetched. */
} tensor_cpu_matrix;
typedef void (*tensor_cpu_transpose_kernel)(const tensor_cpu_matrix *job);

typedef enum tensor_cpu_direction {
    TENSOR_CPU_INTERLEAVE,
    TENSOR_CPU_DEINTERLEAVE,
    TENSOR_CPU_DIRECTIONS
} tensor_cpu_direction;

/* A matrix has few lines if its interleaved runs are 2 to this many elements apart. */
#define TENSOR_CPU_FEW_LINES 4

/* `count` dense rows of `length` elements. */
typedef struct tensor_cpu_rows {
    char *to;
    const char *from;
    int64_t length, count;
    int64_t to_step, from_step;
    tensor_dtype to_dtype, from_dtype; /* Of a conversion. */
} tensor_cpu_rows;
typedef void (*tensor_cpu_rows_kernel)(const tensor_cpu_rows *job);

#define TENSOR_CPU_SIZES 4

/* The first index is the log2 of the bytes in an element. */
struct tensor_cpu_copy_kernels {
    tensor_cpu_transpose_kernel transpose[TENSOR_CPU_SIZES][TENSOR_CPU_DIRECTIONS];
    /* For few lines, each longer than two vectors. These ignore `width` and `planar_end`. Runs that
     * are written must have no gaps between them. */
    tensor_cpu_transpose_kernel transpose_few[TENSOR_CPU_SIZES][TENSOR_CPU_DIRECTIONS];
    /* Fills each row with the one element that it has in `from`. */
    tensor_cpu_rows_kernel fill[TENSOR_CPU_SIZES];
    /* Converts as tensor.copy says. The rows do not overlap, unless they are the same. */
    tensor_cpu_rows_kernel convert;
};

#define tensor_cpu_transpose(cpu, size, direction, matrix)                                         \
    (cpu)->copy->transpose[__builtin_ctz(size)][direction](matrix)

/* How far the lines may be overrun when they are written: each into the next, if that starts where
 * it ends. */
static inline uintptr_t tensor_cpu_end_of_lines(const tensor_cpu_matrix *m, int size)
{
    return m->line_step == m->cells * size ? (uintptr_t)m->planar + m->lines * m->line_step : 0;
}

#endif
