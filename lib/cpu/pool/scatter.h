/* The scatter driver: unpool, and the gradients of max and Lp. Each clears some cells, and then
 * writes or adds to the cells that its windows name. Those cells, the *sums*, are the result's own
 * if they can be. Narrow floats that lie in several windows add up in f32 scratch, and are then
 * rounded once. Compensated sums are in scratch too, followed by their carries.
 *
 * The gradient of max goes a box of outputs at a time, so that cells are cleared, added to and
 * rounded while they are in cache. Its scratch is a ring that holds only the unfinished cells.
 * Small windows that do not overlap, with channels last, need neither: a kernel *spreads* each
 * value, and so writes all their cells. */
#ifndef TENSOR_CPU_SCATTER_H
#define TENSOR_CPU_SCATTER_H

#include "window_driver.h"

typedef struct tensor_cpu_scatter_plan {
    const tensor_cpu *cpu;
    const tensor_port_pool *request;
    tensor_cpu_arrays arrays; /* The result, the values, and the indices or for Lp the input. */
    const int64_t *value_sizes, *cell_sizes;
    tensor_dtype sum_dtype;
    bool is_lp, adds, in_scratch, spreads;
    bool needs_clearing;
    bool channels_inner;             /* Of the sums. */
    int64_t box[TENSOR_MAX_SPATIAL]; /* Outputs. */
    int64_t room, mask;  /* Cells in the sums, and the bits of an index that pick one. */
    int64_t linear_step; /* Bytes from cell to cell of the result, or 0 if that varies. */
    int64_t ahead_step;  /* Bytes of the result for each value. */
    int64_t carry_gap;   /* From a sum to its carry, or 0 if it has none. */
    /* Offsets in the scratch: of the sums, and of a box's widened values. */
    int64_t sums_at, values_at, scratch_bytes;
    tensor_cpu_window_plan windows;
} tensor_cpu_scatter_plan;

/* scatter_plan.c */
void tensor_cpu_plan_scatter(tensor_cpu_scatter_plan *plan, const tensor_cpu *cpu,
                             const tensor_port_pool *request);
/* Where an output's window starts or ends before it is clipped, within the input. Unlike its first
 * and last cells, these never go back from one output to the next. */
int64_t tensor_cpu_window_edge(const tensor_port_axis *axis, int64_t output, bool end);

#endif
