/* The interface to the kernels of window.c, which see a whole window at once. */
#ifndef TENSOR_CPU_WINDOW_H
#define TENSOR_CPU_WINDOW_H

#include "kernels.h"

/* The arrays of a window job. CELL is not an array: its steps count the cells of a plane.
 *
 *                  INPUT              VALUES                 INDICES or SUMS
 *   argmax         input              writes the output      writes the indices
 *   max_gradient   adds to the sums   gradient of output     indices
 *   lp             input              writes the output
 *   lp_gradient    input              gradient of output     adds to the sums */
enum {
    TENSOR_CPU_INPUT,
    TENSOR_CPU_VALUES,
    TENSOR_CPU_INDICES,
    TENSOR_CPU_SUMS = TENSOR_CPU_INDICES,
    TENSOR_CPU_CELL
};

/* A prefetch address that advances `step` bytes for each value processed. */
typedef struct tensor_cpu_ahead {
    uintptr_t at;
    int64_t step;
} tensor_cpu_ahead;

#define TENSOR_CPU_MOST_GRADIENT_TAPS 16

/* Windows of one size. The loop `lanes` is spread across the lanes of a vector, one window each. */
typedef struct tensor_cpu_windows {
    char *at[TENSOR_CPU_CELL];
    int64_t cell;
    tensor_cpu_loop repeat, lanes;
    tensor_cpu_loop taps[TENSOR_MAX_SPATIAL];
    double p;
    /* Lp keeps an output that is already finite and at least this large. */
    double trusted;
    int64_t carry_gap;       /* For Lp's gradient: from a sum to its carry, or 0 if it has none. */
    tensor_cpu_ahead *ahead; /* For the gradient of max. */
} tensor_cpu_windows;
typedef void (*tensor_cpu_window_kernel)(const tensor_cpu_windows *job);

/* data = abs(data) ^ exponent, over whole vectors of accumulators. */
typedef struct tensor_cpu_power {
    char *data;
    int64_t count;
    double exponent;
    double least, most;
    bool *passed; /* Set to whether any nonzero magnitude was outside [least, most]. */
} tensor_cpu_power;
typedef void (*tensor_cpu_power_kernel)(const tensor_cpu_power *job);

struct tensor_cpu_window_kernels {
    tensor_cpu_window_kernel argmax[TENSOR_DTYPE_COUNT]; /* For a plane of up to 2^31 cells. */
    tensor_cpu_window_kernel argmax_far[TENSOR_DTYPE_COUNT];
    /* For a plane of up to 2^31 cells, a few taps and dense channels. Not for f64. */
    tensor_cpu_window_kernel max_gradient[TENSOR_DTYPE_COUNT];
    tensor_cpu_window_kernel lp[TENSOR_DTYPE_COUNT];
    tensor_cpu_window_kernel lp_gradient[TENSOR_DTYPE_COUNT];
    tensor_cpu_power_kernel power[TENSOR_DTYPE_COUNT];
};

#endif
