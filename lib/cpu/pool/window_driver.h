/* Runs a kernel of window.c over some channels of one image. */
#ifndef TENSOR_CPU_WINDOW_DRIVER_H
#define TENSOR_CPU_WINDOW_DRIVER_H

#include "cpu/kernels/window.h"
#include "pool.h"

typedef struct tensor_cpu_window_plan {
    tensor_cpu_window_kernel kernel;
    int lanes;         /* In the kernel's vectors. */
    double p, trusted; /* These three are as in a job. */
    int64_t carry_gap;
    bool writes_cells;   /* The third array lies over the input's cells, not the output's. */
    bool along_channels; /* The kernel's lanes can be nothing else. */
    tensor_cpu_axis axes[TENSOR_MAX_SPATIAL];
    int64_t box[TENSOR_MAX_SPATIAL], boxes;
    int64_t scratch_bytes;
} tensor_cpu_window_plan;

/* Sets the axes, the scratch size and any size of the box that is 0, for `channels` at a time. */
void tensor_cpu_plan_windows(tensor_cpu_window_plan *plan, const tensor_port_pool *request,
                             int64_t channels);
/* Ranges over the scratch, for tensor_cpu_run_windows(). */
void tensor_cpu_start_windows(tensor_cpu_range *ranges, const tensor_cpu_window_plan *plan,
                              char *scratch);
/* The views are in the kernel's order, and start at the first channel. */
void tensor_cpu_run_windows(const tensor_cpu_window_plan *plan, tensor_cpu_range *ranges,
                            const tensor_cpu_view *views, int64_t channels, int64_t box,
                            tensor_cpu_ahead *ahead);

#endif
