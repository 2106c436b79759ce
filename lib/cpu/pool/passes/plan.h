/* The plan for pooling by passes. A pass runs a fold kernel over a tile, which is a buffer small
 * enough to stay in cache.
 *
 * The outputs of a plane are cut into boxes, and the images and channels into blocks. An item of
 * work is one box, for one block of images and one of channels. It goes through those of these
 * steps that its plan asks for:
 *
 *   pack     gather a strided input, or interleave small planes
 *   stage    convert it to partial results, raised to p for Lp or weighted for a gradient
 *   pool     by one of the routes below
 *   finish   take Lp's root, or divide beyond the kernels' range; and round to the data's type
 *   unpack   undo the first step for the output
 *
 * A pixel is all the channels of one cell. With channels first, each plane is treated as an image
 * of one channel, unless the planes are interleaved: then they are the channels of one image. */
#ifndef TENSOR_CPU_PLAN_H
#define TENSOR_CPU_PLAN_H

#include "cpu/kernels/fold/fold.h"
#include "cpu/pool/pool.h"

typedef enum tensor_cpu_route {
    /* These pool all three axes at once. The last two pool only one channel. */
    TENSOR_CPU_BY_WINDOWS, /* Whole windows, with vectors along the channels. */
    TENSOR_CPU_BY_LANES,   /* Long windows in a row, or their gradient, with vectors along them. */
    TENSOR_CPU_BY_PAIRS,   /* Windows two wide at stride 2, with vectors along the row. */

    /* These pool depth and height into a tile of rows, and then the width: */
    TENSOR_CPU_BY_COLUMNS,     /* with vectors along the channels; */
    TENSOR_CPU_BY_TRANSPOSING, /* with vectors across the rows, which takes any windows; */
    TENSOR_CPU_BY_GATES,       /* at stride 1, over short rows laid end to end; */
    TENSOR_CPU_BY_SLIDING,     /* along padded rows, at stride 1; */
    TENSOR_CPU_BY_HALVING      /* or along padded rows of one channel, at stride 2. */
} tensor_cpu_route;

typedef enum tensor_cpu_tile {
    TENSOR_CPU_PACKED,     /* The input, made dense. */
    TENSOR_CPU_STAGED,     /* The input as partial results. */
    TENSOR_CPU_ROWS,       /* Pooled along depth and height. */
    TENSOR_CPU_TRANSPOSED, /* The rows transposed, and then what they give when pooled. */
    TENSOR_CPU_SUFFIXES,   /* For the running folds. */
    TENSOR_CPU_POOLED,     /* Pooled along every axis, but not finished. */
    TENSOR_CPU_RESULTS,    /* Dense results, to be unpacked. */
    TENSOR_CPU_TABLE,      /* A weight for each element. */
    TENSOR_CPU_GATES,      /* The masks of TENSOR_CPU_BY_GATES. */
    TENSOR_CPU_STRETCHES,  /* The stretches of the item's ranges. */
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
    int64_t lift;       /* What a 16-bit weight adds to the quotient, and the addend takes off. */
    double largest_sum; /* In magnitude, of an integer window less its zero points. */
    tensor_cpu_weight unit_weight;
    tensor_cpu_weight weight; /* Of the first window. */

    /* The arrays, as `batches` of `images` of `channels`. */
    tensor_cpu_view from, to;
    int64_t from_batch_step, to_batch_step;
    int64_t batches, images, channels;
    int64_t dense_bytes; /* Of the input, or 0 if it may have gaps. */

    tensor_cpu_route route;
    bool has_rows;    /* The route pools depth and height into the rows tile, and then the width. */
    bool pads_rows;   /* The rows tile also holds the padding at both ends of each row. */
    bool interleaves; /* The channels are planes, so packing and unpacking transpose them. */
    bool is_wide;     /* The channels of one cell are enough to fill vectors by themselves. */
    bool backward, pack, stage, unpack, prefetches;
    bool runs[TENSOR_MAX_SPATIAL]; /* The axis takes a running fold. */
    bool weighs_outputs;           /* The pass that writes the results divides. */
    bool weighs_stretches;         /* Each stretch has a weight of its own, so there is no table. */
    bool is_uniform;               /* Every window is known to have the same divisor. */
    bool divides_late;             /* An integer divisor or sum may be beyond the kernels' range. */

    /* The outputs, images and channels in an item, and how many such parts the request has. */
    int64_t box[TENSOR_MAX_SPATIAL], image_block, channel_block;
    int64_t boxes, image_blocks, channel_blocks;
    /* There are too few rows to fill the vectors. So an item has one image, and `image_block` boxes
     * of it. Those that lie away from the row's ends are alike, and are pooled as if images. */
    bool segments;

    int64_t pitch;     /* Pixels in a row of the rows tile. */
    int64_t table_gap; /* From one word of the weights to the next, and from gate to gate. */
    bool has_tables;
    int64_t range_room[TENSOR_MAX_SPATIAL], source_room[TENSOR_MAX_SPATIAL]; /* In stretches. */
    int64_t tiles[TENSOR_CPU_TILE_COUNT], scratch_bytes; /* Offsets in a thread's scratch. */
} tensor_cpu_plan;

/* The arrays that a request's passes read and write. */
static inline const tensor_port_array *tensor_cpu_source(const tensor_port_pool *request)
{
    return request->pass == TENSOR_PORT_BACKWARD ? &request->grad_output : &request->input;
}

static inline const tensor_port_array *tensor_cpu_target(const tensor_port_pool *request)
{
    return request->pass == TENSOR_PORT_BACKWARD ? &request->grad_input : &request->output;
}

/* The plan is the thread's, and is good until it asks for another (plan_cache.c). */
tensor_cpu_plan *tensor_cpu_plan_for(const tensor_cpu *cpu, const tensor_port_pool *request);

void tensor_cpu_make_plan(tensor_cpu_plan *plan, const tensor_cpu *cpu,
                          const tensor_port_pool *request);

/* The steps of tensor_cpu_make_plan(), in order. Each reads what the earlier ones have set. */
void tensor_cpu_choose_kind(tensor_cpu_plan *plan);     /* plan_kind.c */
void tensor_cpu_choose_route(tensor_cpu_plan *plan);    /* plan_route.c */
void tensor_cpu_choose_item(tensor_cpu_plan *plan);     /* plan_tiles.c */
void tensor_cpu_lay_out_scratch(tensor_cpu_plan *plan); /* plan_tiles.c */

/* The vectors that a kernel works on at once, and so the fewest in a block of channels. */
#define TENSOR_CPU_BLOCK_VECTORS 4

/* What a running fold pays for each output, besides two reads of each cell, as a count of taps. */
#define TENSOR_CPU_RUNNING_COST 4

/* Which of a set of routes, one bit each, is likely to be fastest for narrow pixels. The route by
 * columns stands for interleaving the planes, to make the pixels wide (plan_cost.c). */
tensor_cpu_route tensor_cpu_cheapest(const tensor_cpu_plan *plan, unsigned routes);

/* Into how many segments an image's one row could be cut: see `segments` (plan_tiles.c). */
int64_t tensor_cpu_segments_in(const tensor_cpu_plan *plan);

/* Rounds a count up to whole vectors of elements of this size. */
static inline int64_t tensor_cpu_whole_vectors(const tensor_cpu_plan *plan, int64_t count, int size)
{
    const int64_t lanes = plan->cpu->vector_bytes >> __builtin_ctz(size);
    return (count + lanes - 1) & -lanes;
}

/* Whether a pixel is too short to keep the processor busy while it waits for the tap before. A
 * conversion is work to do meanwhile. */
static inline bool tensor_cpu_has_short_pixels(const tensor_cpu_plan *plan)
{
    return plan->channels * plan->partial <= plan->cpu->vector_bytes
                                                 << (plan->kind == plan->partial_kind);
}

/* Whether every window lies wholly inside the input. */
static inline bool tensor_cpu_is_unclipped(const tensor_port_axis *a)
{
    return a->kernel && a->pad_begin == 0 &&
           (a->output - 1) * a->stride + (a->kernel - 1) * a->dilation < a->input;
}

/* How far the first window starts before the input. For a gradient the stride must be 1. */
static inline int64_t tensor_cpu_lead(const tensor_cpu_axis *axis)
{
    const tensor_port_axis *a = &axis->given;
    return axis->transposed ? (a->kernel - 1) * a->dilation - a->pad_begin : a->pad_begin;
}

/* Whether the results need a step of their own, after the pass that pools. */
static inline bool tensor_cpu_finishes_late(const tensor_cpu_plan *plan)
{
    return !plan->backward && (plan->divides_late || plan->request->mode == TENSOR_POOL_LP);
}

/* Whether the results need more than one weight. */
static inline bool tensor_cpu_weighs_unevenly(const tensor_cpu_plan *plan)
{
    return plan->weighs_outputs && !plan->is_uniform;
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
