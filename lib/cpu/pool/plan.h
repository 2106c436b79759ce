/* The plan for pooling by passes. A pass runs a fold kernel over a tile, which is a buffer small
 * enough to stay in cache.
 *
 * The outputs of a plane are cut into boxes, and the images and channels into blocks. An item of
 * work is one box, for one block of images and one of channels. It goes through those of these
 * steps that its plan asks for:
 *
 *   pack     gather a strided input
 *   stage    convert it to partial results, raised to p for Lp or weighted for a gradient
 *   pool     by one of the routes below
 *   finish   take Lp's root, or divide beyond the kernels' range; and round to the data's type
 *   unpack   scatter to a strided output
 *
 * A pixel is all the channels of one cell. With channels first, each plane is treated as an image
 * of one channel. */
#ifndef TENSOR_CPU_PLAN_H
#define TENSOR_CPU_PLAN_H

#include "cpu/kernels/fold.h"
#include "pool.h"

typedef enum tensor_cpu_route {
    /* These pool all three axes at once. The last two take only one channel. */
    TENSOR_CPU_BY_WINDOWS, /* Whole windows, with vectors along the channels. */
    TENSOR_CPU_BY_LANES,   /* Long windows, with vectors along them. */
    TENSOR_CPU_BY_PAIRS,   /* Windows two wide at stride 2, with vectors along the row. */

    /* These pool depth and height into a tile of rows, and then the width: */
    TENSOR_CPU_BY_COLUMNS, /* with vectors along the channels; */
    TENSOR_CPU_BY_PIXELS,  /* a narrow pixel at a time; */
    TENSOR_CPU_BY_GATES,   /* at stride 1, over short rows laid end to end; */
    TENSOR_CPU_BY_SLIDING, /* along padded rows, at stride 1; */
    TENSOR_CPU_BY_HALVING, /* along padded rows of one channel, at stride 2, 4 or 8; */
    TENSOR_CPU_BY_STUFFING /* or for the gradient at stride 2, with zeros between the cells. */
} tensor_cpu_route;

typedef enum tensor_cpu_tile {
    TENSOR_CPU_PACKED,    /* A strided input, made dense. */
    TENSOR_CPU_STAGED,    /* The input as partial results. */
    TENSOR_CPU_ROWS,      /* Pooled along depth and height. */
    TENSOR_CPU_SPARE,     /* A second tile of rows, for a route that needs two. */
    TENSOR_CPU_POOLED,    /* Pooled along every axis, but not finished. */
    TENSOR_CPU_RESULTS,   /* Dense results, for a strided output. */
    TENSOR_CPU_TABLE,     /* A weight for each element. */
    TENSOR_CPU_GATES,     /* The masks of TENSOR_CPU_BY_GATES. */
    TENSOR_CPU_STRETCHES, /* The stretches of the item's ranges. */
    TENSOR_CPU_TILE_COUNT
} tensor_cpu_tile;

typedef struct tensor_cpu_plan {
    const tensor_cpu *cpu;
    const tensor_port_pool *request;
    tensor_cpu_limits *limits;
    tensor_cpu_axis axes[TENSOR_MAX_SPATIAL];
    tensor_cpu_axis forward[TENSOR_MAX_SPATIAL]; /* Where the divisors come from. */

    tensor_cpu_kind kind, partial_kind;
    int size, partial; /* Bytes in an element, and in a partial result. */
    int lane_bits;     /* log2 of the number of partial results in a vector. */
    uint64_t identity;
    int64_t addend; /* These two are as in a job. */
    bool shifts;
    tensor_cpu_weight unit_weight;
    tensor_cpu_weight weight; /* Of the first window. */

    /* The arrays, as `batches` of `images` of `channels`. Channels are adjacent in memory, so a
     * view's `channel` step is free to hold the step from batch to batch. */
    tensor_cpu_view from, to;
    int64_t batches, images, channels;
    uintptr_t readable_end;

    tensor_cpu_route route;
    bool has_rows;  /* The route pools depth and height into the rows tile, and then the width. */
    bool pads_rows; /* The rows tile also holds the padding at both ends of each row. */
    bool backward, pack, stage, unpack, prefetches;
    bool runs[TENSOR_MAX_SPATIAL]; /* The axis takes a running max. */
    bool weighs_outputs;           /* The pass that writes the results divides. */
    bool weighs_stretches;         /* Each stretch has a weight of its own, so there is no table. */
    bool is_uniform;               /* Every window is known to have the same divisor. */
    bool divides_late;             /* An integer divisor or sum may be beyond the kernels' range. */

    /* The outputs, images and channels in an item, and how many such parts the request has. */
    int64_t box[TENSOR_MAX_SPATIAL], image_block, channel_block;
    int64_t boxes, image_blocks, channel_blocks;

    int64_t pitch;       /* Pixels in a row of the rows tile. */
    int64_t row_padding; /* Cells before the input in a padded row of the first box. */
    int64_t table_gap;   /* From one word of the weights to the next, and from gate to gate. */
    bool has_tables;
    int64_t stretch_room[TENSOR_MAX_SPATIAL];
    int64_t tiles[TENSOR_CPU_TILE_COUNT], scratch_bytes; /* Offsets in a thread's scratch. */
} tensor_cpu_plan;

void tensor_cpu_make_plan(tensor_cpu_plan *plan, const tensor_cpu *cpu,
                          const tensor_port_pool *request);

/* The steps of tensor_cpu_make_plan(), in order. Each reads what the earlier ones have set. */
void tensor_cpu_choose_kind(tensor_cpu_plan *plan);     /* plan_kind.c */
void tensor_cpu_choose_route(tensor_cpu_plan *plan);    /* plan_route.c */
void tensor_cpu_choose_item(tensor_cpu_plan *plan);     /* plan_tiles.c */
void tensor_cpu_lay_out_scratch(tensor_cpu_plan *plan); /* plan_tiles.c */

/* Whether one cell's channels are enough to fill vectors by themselves. */
static inline bool tensor_cpu_has_wide_pixels(const tensor_cpu_plan *plan)
{
    return plan->channels * plan->partial > TENSOR_CPU_PIXEL_BYTES;
}

/* Whether every window lies wholly inside the input. */
static inline bool tensor_cpu_is_unclipped(const tensor_port_axis *a)
{
    return a->kernel && a->pad_begin == 0 &&
           tensor_port_window(a, a->output - 1).count == a->kernel;
}

/* Whether the results need a step of their own, after the pass that pools. */
static inline bool tensor_cpu_finishes_late(const tensor_cpu_plan *plan)
{
    return !plan->backward && (plan->divides_late || plan->request->mode == TENSOR_POOL_LP);
}

/* ---- Divisors (weights.c). The ranges are over the forward pass's outputs. ---- */

/* For a window made of one stretch of each axis. */
tensor_cpu_weight tensor_cpu_weight_of(const tensor_cpu_plan *plan,
                                       const tensor_cpu_stretch *const *stretches);
/* Sets the plan's two weights. */
void tensor_cpu_plan_weights(tensor_cpu_plan *plan);
/* If one weight serves the ranges, sets `weight` and returns false. Otherwise writes a table that
 * is dense over the ranges and `plan->channel_block` channels. */
bool tensor_cpu_weigh(const tensor_cpu_plan *plan, const tensor_cpu_range *ranges,
                      tensor_cpu_weight *weight, char *table);
/* Divides a dense tile of i64 in place, one element at a time, for any sum and divisor. */
void tensor_cpu_divide_late(const tensor_cpu_plan *plan, const tensor_cpu_range *ranges, char *tile,
                            int64_t images, int64_t channels);

#endif
