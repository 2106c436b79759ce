/* Runs a kernel of window.c over some channels of one image, a box of outputs at a time.
 *
 * The kernels are fastest with dense lanes. Where a tensor has none, a box is copied to *tiles*
 * that have the channels innermost. The gradient of Lp also uses tiles to widen its inputs, and to
 * hold their powers.
 *
 * Max over windows that overlap a lot is *split*. It finds the first greatest cell of each of a
 * window's rows, which other windows share, and then the first greatest of those. */
#ifndef TENSOR_CPU_WINDOW_DRIVER_H
#define TENSOR_CPU_WINDOW_DRIVER_H

#include "cpu/kernels/window.h"
#include "pool.h"

/* The arrays of a kernel, and how they are cut into items. */
typedef struct tensor_cpu_arrays {
    tensor_cpu_view views[TENSOR_CPU_CELL];
    int64_t images, channels;
    int64_t block; /* The channels of an item. */
    bool channels_inner;
} tensor_cpu_arrays;

/* The first array decides the layout. With channels first, images count as more channels if they
 * can. The block is all the channels. */
tensor_cpu_arrays tensor_cpu_arrays_of(const tensor_port_array *first,
                                       const tensor_port_array *second,
                                       const tensor_port_array *third);
/* Sets the views to the start of a block, counting through the images. Returns its channels. */
int64_t tensor_cpu_block_at(tensor_cpu_view *views, const tensor_cpu_arrays *arrays, int64_t block);
int64_t tensor_cpu_block_count(const tensor_cpu_arrays *arrays);

/* A dense array of `channels` planes of `sizes`. */
tensor_cpu_view tensor_cpu_dense_view(char *at, const int64_t *sizes, int64_t channels, int size,
                                      bool channels_inner);
/* Copies `channels` planes of `sizes`. */
void tensor_cpu_copy_planes(const tensor_cpu *cpu, const tensor_cpu_view *to, tensor_dtype to_dtype,
                            const tensor_cpu_view *from, tensor_dtype from_dtype,
                            const int64_t *sizes, int64_t channels);

typedef struct tensor_cpu_window_plan {
    const tensor_cpu *cpu;
    tensor_cpu_window_kernel kernel;
    tensor_dtype dtype, kernel_dtype;
    double p, trusted; /* These four are as in a job. */
    int64_t carry_gap, power_gap;
    bool backward; /* Lp's: the third array lies over the input's cells, and is never copied. */
    bool tiled, split, channels_inner; /* The last is of the tiles. */
    tensor_cpu_axis axes[TENSOR_MAX_SPATIAL];
    int64_t box[TENSOR_MAX_SPATIAL], boxes;
    /* Offsets in the scratch: of each array's tile, and of a split's values and indices. */
    int64_t tiles[TENSOR_CPU_CELL], rows[TENSOR_CPU_CELL];
    int64_t scratch_bytes;
} tensor_cpu_window_plan;

/* Plans max with indices or the gradient of Lp, and sets the arrays' block. */
void tensor_cpu_plan_windows(tensor_cpu_window_plan *plan, const tensor_cpu *cpu,
                             const tensor_port_pool *request, tensor_cpu_arrays *arrays);
/* Plans the kernel `spread`, for boxes of at most TENSOR_CPU_LONGEST_RANGE outputs on each axis. */
void tensor_cpu_plan_spread(tensor_cpu_window_plan *plan, const tensor_cpu *cpu,
                            const tensor_port_pool *request, const int64_t *box);
/* Runs boxes [first, end) of one block. The views are in the kernel's order. `ranges` start zeroed,
 * and stay with one scratch. */
void tensor_cpu_run_windows(const tensor_cpu_window_plan *plan, tensor_cpu_range *ranges,
                            char *scratch, const tensor_cpu_view *views, int64_t channels,
                            int64_t first, int64_t end);

#endif
