/* The CPU port's pooling. A driver takes a whole request, cuts it into items for the threads, and
 * calls kernels. This header has what the three drivers share: axes, views and threads.
 *
 *   passes    max, average, sum, Lp, and the gradients of average and sum    passes/
 *   windows   max with indices, and Lp of extreme values                     window_driver.c
 *   scatter   unpool, and the gradients of max and Lp                        scatter.h */
#ifndef TENSOR_CPU_POOL_H
#define TENSOR_CPU_POOL_H

#include "cpu/ops/loops.h"
#include "cpu/ops/ops.h"

#include <stdatomic.h>

enum { TENSOR_CPU_D, TENSOR_CPU_H, TENSOR_CPU_W };

/* The most outputs that a driver takes along one axis at a time, which bounds its stretches. */
#define TENSOR_CPU_LONGEST_RANGE 2048

static inline int64_t tensor_cpu_ceil(int64_t a, int64_t b)
{
    /* Most quotients of a small request are trivial, and a division is slow. */
    return b == 1 ? a : a > 0 && a <= b ? 1 : (a + b - 1) / b;
}

/* The port's entry, which picks a driver (pool.c). */
tensor_status tensor_cpu_pool(const tensor_port_call *call, const tensor_port_pool *request);

/* ---- Axes (axis.c) ---- */

/* A stretch of a transposed axis has cells a stride apart, up to this stride. Beyond it there are
 * fewer stretches if each has adjacent cells, which lie in the same windows. */
#define TENSOR_CPU_SHORT_STRIDE 32

/* The gradient of a sum is itself a sum, over a transposed axis: its outputs are the input's cells,
 * and the window of each is the outputs that covered that cell. */
typedef struct tensor_cpu_axis {
    tensor_port_axis given;
    bool transposed;
    int64_t inputs, outputs;
    int64_t step;            /* Between the cells of a window. */
    int64_t period;          /* Between the outputs of a stretch. */
    int64_t taps, stride;    /* Typical cells in a window, and from one to the next, at least 1. */
    int64_t common, inverse; /* Transposed: gcd(stride, dilation), and 1 / stride modulo `step`. */
} tensor_cpu_axis;

/* Some consecutive outputs of an axis, cut into stretches. A stretch counts its outputs from
 * `begin`, and its cells from `low`. */
typedef struct tensor_cpu_range {
    int64_t begin, size;
    int64_t low, extent; /* The cells that their windows span. */
    int64_t count;
    tensor_cpu_stretch *stretches; /* With room for `size`. */
} tensor_cpu_range;

tensor_cpu_axis tensor_cpu_make_axis(const tensor_port_axis *given, bool transposed);
/* At least the extent of any range of `size` outputs. */
int64_t tensor_cpu_extent(const tensor_cpu_axis *axis, int64_t size);
/* Sets the range to up to `size` outputs from `begin`. Returns false if that changed nothing. */
bool tensor_cpu_cut(tensor_cpu_range *range, const tensor_cpu_axis *axis, int64_t begin,
                    int64_t size);
/* Cuts all three axes for box number `index`, counting in row-major order. Returns a bit for each
 * axis that changed. */
unsigned tensor_cpu_cut_box(tensor_cpu_range *ranges, const tensor_cpu_axis *axes,
                            const int64_t *box, int64_t index);
int64_t tensor_cpu_box_count(const tensor_cpu_axis *axes, const int64_t *box);

/* ---- Views ---- */

/* An array with its steps in bytes. A step along an extent of 1 is 0. */
typedef struct tensor_cpu_view {
    char *at;
    int64_t image, channel, step[TENSOR_MAX_SPATIAL];
} tensor_cpu_view;

tensor_cpu_view tensor_cpu_view_of(const tensor_port_array *array);

static inline tensor_cpu_view tensor_cpu_view_at(tensor_cpu_view view, int64_t image,
                                                 int64_t channel)
{
    view.at += image * view.image + channel * view.channel;
    return view;
}

/* Whether channels, rather than a spatial axis, are the array's innermost dimension. */
bool tensor_cpu_channels_are_inner(const tensor_port_array *array);

/* ---- Threads and their scratch (threads.c) ---- */

/* Does items [first, end) of some work. `scratch` is aligned to a vector, and is the thread's. */
typedef void (*tensor_cpu_worker)(const void *context, char *scratch, int64_t first, int64_t end);

/* Shares the items among the device's threads. If scratch cannot be had, does none of them.
 * Work that needs no scratch cannot fail. */
tensor_status tensor_cpu_share(const tensor_port_call *call, const tensor_port_pool *request,
                               tensor_cpu_worker worker, const void *context, int64_t items,
                               int64_t scratch_bytes);

/* Adds a block to a scratch area of `*total` bytes, and returns its offset. The block is followed
 * by two spare vectors, which a kernel may read or overwrite. */
static inline int64_t tensor_cpu_reserve(int64_t *total, int64_t bytes)
{
    const int64_t at = *total;
    *total += (tensor_cpu_ceil(bytes, TENSOR_CPU_WIDEST_VECTOR) + 2) * TENSOR_CPU_WIDEST_VECTOR;
    return at;
}

/* ---- The drivers ---- */

/* For Lp: the passes can safely add the powers of magnitudes in [least, most]. They set `passed` if
 * they meet any other. */
typedef struct tensor_cpu_limits {
    double least, most;
    atomic_bool passed;
} tensor_cpu_limits;

/* Max, average, sum and Lp, and the gradients of average and sum (passes/). Only Lp has limits. */
tensor_status tensor_cpu_pool_by_passes(const tensor_port_call *call,
                                        const tensor_port_pool *request, tensor_cpu_limits *limits);
/* Lp, whatever the magnitudes (lp.c). */
tensor_status tensor_cpu_lp(const tensor_port_call *call, const tensor_port_pool *request);
/* Max with indices (window_driver.c). */
tensor_status tensor_cpu_argmax(const tensor_port_call *call, const tensor_port_pool *request);
/* Lp, for the outputs that are below `trusted` or not finite (window_driver.c). It cannot fail. */
tensor_status tensor_cpu_scaled_lp(const tensor_port_call *call, const tensor_port_pool *request,
                                   double trusted);
/* Unpool, and the gradients of max and Lp (scatter.c). */
tensor_status tensor_cpu_scatter(const tensor_port_call *call, const tensor_port_pool *request);

#endif
