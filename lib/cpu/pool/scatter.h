/* The scatter driver: unpool, and the gradients of max and Lp. Each clears some cells, and then
 * writes or adds to the cells that its windows name. Narrow floats add up in f32 scratch, and are
 * then rounded once. Compensated sums are in scratch too, followed by their carries.
 *
 * The gradient of max goes a band at a time along the outermost axis, so that cells are cleared,
 * added to and rounded while they are in cache. */
#ifndef TENSOR_CPU_SCATTER_H
#define TENSOR_CPU_SCATTER_H

#include "window_driver.h"

typedef struct tensor_cpu_scatter_plan {
    const tensor_cpu *cpu;
    const tensor_port_pool *request;
    tensor_cpu_view values, source, result; /* The source is the indices, or for Lp the input. */
    const int64_t *value_sizes, *cell_sizes;
    tensor_dtype sum_dtype;
    bool is_lp, by_bands, channels_inner, in_scratch;
    int axis;            /* The outermost that has more than one cell. A slab is one step on it. */
    int64_t slab, slabs; /* Cells in a slab, and slabs in a plane. */
    int64_t band, room;  /* Outputs along the axis in a band, and slabs that the scratch holds. */
    int64_t block, blocks; /* The channels of an item. */
    int64_t linear_step;   /* Bytes from cell to cell of the result, or 0 if that varies. */
    int64_t scratch_bytes;
    int64_t ahead_step; /* Bytes of the result for each value. */
    int64_t carry_gap;  /* From a sum to its carry, or 0 if it has none. */
    tensor_cpu_window_plan windows;
} tensor_cpu_scatter_plan;

/* scatter_plan.c */
void tensor_cpu_plan_scatter(tensor_cpu_scatter_plan *plan, const tensor_cpu *cpu,
                             const tensor_port_pool *request);

#endif
