/* The interface to the kernels of window.c, which see a whole window at once. */
#ifndef TENSOR_CPU_WINDOW_H
#define TENSOR_CPU_WINDOW_H

#include "kernels.h"

/* The arrays of a window job. CELL is not an array: its steps count the cells of a plane.
 *
 *                  INPUT              VALUES                 INDICES or SUMS
 *   argmax         input              writes the output      writes the indices
 *   spread         writes gradient    gradient of output     indices
 *   lp             input              writes the output
 *   lp_gradient    input              gradient of output     adds to the sums */
enum {
    TENSOR_CPU_INPUT,
    TENSOR_CPU_VALUES,
    TENSOR_CPU_INDICES,
    TENSOR_CPU_SUMS = TENSOR_CPU_INDICES,
    TENSOR_CPU_CELL
};

/* Whether part of a vector of such elements costs no more to load than all of it. */
#define tensor_cpu_has_masks(vector_bytes, size) ((vector_bytes) > ((size) < 4 ? 32 : 16))

/* Windows of one size. The loop `lanes` is spread across the lanes of a vector, one window each. */
typedef struct tensor_cpu_windows {
    char *at[TENSOR_CPU_CELL];
    int64_t cell;
    tensor_cpu_loop repeat, lanes;
    tensor_cpu_loop taps[TENSOR_MAX_SPATIAL]; /* The innermost first. */
    double p;
    /* Lp keeps an output that is already finite and at least this large. Its gradient does not
     * scale windows whose nonzero magnitudes are all at least this large. */
    double trusted;
    int64_t carry_gap; /* For Lp's gradient: from a sum to its carry, or 0 if it has none. */
    int64_t power_gap; /* Likewise, from a cell to a number of magnitude abs(x) ^ (p - 1). */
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
    tensor_cpu_window_kernel argmax[TENSOR_DTYPE_COUNT];
    /* For at least a vector of dense channels, and windows that reach less than 2^16 cells. */
    tensor_cpu_window_kernel spread[TENSOR_DTYPE_COUNT];
    tensor_cpu_window_kernel lp[TENSOR_DTYPE_COUNT];
    /* These two are for the accumulators' types. */
    tensor_cpu_window_kernel lp_gradient[TENSOR_DTYPE_COUNT];
    tensor_cpu_power_kernel power[TENSOR_DTYPE_COUNT];
};

#endif
