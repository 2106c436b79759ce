/* The interface to the kernels of transpose.c. */
#ifndef TENSOR_CPU_TRANSPOSE_H
#define TENSOR_CPU_TRANSPOSE_H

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
} tensor_cpu_matrix;
typedef void (*tensor_cpu_transpose_kernel)(const tensor_cpu_matrix *job);

typedef enum tensor_cpu_direction {
    TENSOR_CPU_INTERLEAVE,
    TENSOR_CPU_DEINTERLEAVE,
    TENSOR_CPU_DIRECTIONS
} tensor_cpu_direction;

#define TENSOR_CPU_SIZES 4

struct tensor_cpu_transpose_kernels {
    /* By the log2 of the bytes in an element. */
    tensor_cpu_transpose_kernel by[TENSOR_CPU_SIZES][TENSOR_CPU_DIRECTIONS];
};

#define tensor_cpu_transpose(cpu, size, direction, matrix)                                         \
    (cpu)->transpose->by[__builtin_ctz(size)][direction](matrix)

#endif
