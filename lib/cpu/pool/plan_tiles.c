/* Chooses the size of a plan's items, so that their tiles fit the caches, and lays out scratch. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* An item's tiles should fit the first-level cache, or with wide pixels the second. An item without
 * tiles is a band of the data itself. The band is smaller if the next one is prefetched, since the
 * cache then holds both. */
enum {
    TILE_BYTES = 32 << 10,
    WIDE_TILE_BYTES = 160 << 10,
    BAND_BYTES = 512 << 10,
    PREFETCHED_BAND_BYTES = 128 << 10
};

enum { BLOCK_VECTORS = 4 }; /* The fewest vectors in a block of channels. */

static int64_t row_pitch(const tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    if (!plan->pads_rows)
        return tensor_cpu_extent(&plan->axes[W], plan->box[W]);
    const int64_t reach = (w->kernel - 1) * w->dilation + 1;
    return plan->route == TENSOR_CPU_BY_STUFFING ? plan->box[W] + reach
                                                 : (plan->box[W] - 1) * w->stride + reach;
}

/* Counts of elements for one image. They are doubles because a broadcast input can be vast. */
typedef struct volumes {
    double cells, rows, outputs;
} volumes;

static volumes measure(const tensor_cpu_plan *plan)
{
    volumes v = {plan->channel_block, (double)plan->channel_block * plan->box[D] * plan->box[H], 0};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        v.cells *= tensor_cpu_extent(&plan->axes[a], plan->box[a]);
    v.outputs = v.rows * plan->box[W];
    v.rows *= plan->has_rows ? row_pitch(plan) : 0;
    return v;
}

/* The bytes that one image needs in each tile. Leaves alone the tiles that all images share. */
static void tile_sizes(const tensor_cpu_plan *plan, double *bytes)
{
    const volumes v = measure(plan);
    const tensor_cpu_route route = plan->route;
    const tensor_port_axis *w = &plan->axes[W].given;
    const bool uses_spare =
        route == TENSOR_CPU_BY_STUFFING ||
        (route == TENSOR_CPU_BY_SLIDING && plan->request->mode == TENSOR_POOL_MAX && w->kernel > 4);
    const bool widens_first = plan->backward && plan->stage && plan->size != plan->partial;
    const bool pools_to_tile = tensor_cpu_finishes_late(plan) || route == TENSOR_CPU_BY_PIXELS ||
                               route == TENSOR_CPU_BY_HALVING;
    bytes[TENSOR_CPU_PACKED] = plan->pack * v.cells * plan->size;
    bytes[TENSOR_CPU_STAGED] = (plan->stage + widens_first) * v.cells * plan->partial;
    bytes[TENSOR_CPU_ROWS] = v.rows * plan->partial;
    bytes[TENSOR_CPU_POOLED] =
        v.outputs *
        (route == TENSOR_CPU_BY_LANES ? plan->cpu->vector_bytes : pools_to_tile * plan->partial);
    bytes[TENSOR_CPU_SPARE] = uses_spare * bytes[TENSOR_CPU_ROWS];
    bytes[TENSOR_CPU_POOLED] *= route == TENSOR_CPU_BY_HALVING ? w->stride / 2 : 1;
    bytes[TENSOR_CPU_RESULTS] = plan->unpack * v.outputs * plan->size;
}

/* What share of the caches one image of an item takes. */
static double load_of(const tensor_cpu_plan *plan)
{
    double bytes[TENSOR_CPU_TILE_COUNT] = {0}, total = 0;
    tile_sizes(plan, bytes);
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        total += bytes[t];
    if (total > 0)
        return total / (tensor_cpu_has_wide_pixels(plan) ? WIDE_TILE_BYTES : TILE_BYTES);
    const volumes v = measure(plan);
    return (v.cells + v.outputs) * plan->size /
           (plan->prefetches ? PREFETCHED_BAND_BYTES : BAND_BYTES);
}

/* Gates need whole rows, and a band is read fastest in them. */
static bool keeps_rows_whole(const tensor_cpu_plan *plan)
{
    return plan->route == TENSOR_CPU_BY_GATES ||
           (plan->route == TENSOR_CPU_BY_WINDOWS && !plan->stage && plan->axes[H].outputs > 1);
}

/* Halves a box along one axis, unless overlapping windows would then repeat much of the work. */
static bool halve_box(tensor_cpu_plan *plan, int a)
{
    const tensor_cpu_axis *axis = &plan->axes[a];
    const int64_t half = tensor_cpu_ceil(plan->box[a], 2);
    const bool repeats = plan->stage || plan->pack || a == W;
    if (plan->box[a] == 1 || (a == W && keeps_rows_whole(plan)) ||
        (repeats &&
         tensor_cpu_extent(axis, half) > 0.6 * tensor_cpu_extent(axis, plan->box[a]) + 0.5))
        return false;
    plan->box[a] = half;
    return true;
}

static bool halve_block(tensor_cpu_plan *plan)
{
    const int64_t least = BLOCK_VECTORS * plan->cpu->vector_bytes / plan->partial;
    if (plan->channel_block <= least || (plan->route == TENSOR_CPU_BY_WINDOWS && !plan->stage))
        return false;
    plan->channel_block = tensor_cpu_ceil(plan->channel_block, 2 * least) * least;
    return true;
}

void tensor_cpu_choose_item(tensor_cpu_plan *plan)
{
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        plan->box[a] = tensor_cpu_min(plan->axes[a].outputs, TENSOR_CPU_LONGEST_RANGE);
    plan->channel_block = plan->channels;
    double load = load_of(plan);
    while (load > 1 &&
           (halve_box(plan, D) || halve_box(plan, H) || halve_box(plan, W) || halve_block(plan)))
        load = load_of(plan);
    plan->image_block = tensor_cpu_min(plan->images, load < 1 ? 1 / load : 1);
    plan->boxes = tensor_cpu_box_count(plan->axes, plan->box);
    plan->image_blocks = tensor_cpu_ceil(plan->images, plan->image_block);
    plan->channel_blocks = tensor_cpu_ceil(plan->channels, plan->channel_block);
    plan->pitch = row_pitch(plan);
}

/* Caps a size at more than any machine has, so that a sum of sizes cannot overflow. */
static int64_t capped(double bytes)
{
    return bytes < 0x1p56 ? (int64_t)bytes : (int64_t)1 << 56;
}

void tensor_cpu_lay_out_scratch(tensor_cpu_plan *plan)
{
    double bytes[TENSOR_CPU_TILE_COUNT] = {0};
    tile_sizes(plan, bytes);
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        bytes[t] *= plan->image_block;
    if (plan->pads_rows) { /* A pass over all the rows at once reads past the last. */
        bytes[TENSOR_CPU_ROWS] += (double)plan->pitch * plan->channel_block * plan->partial;
        bytes[TENSOR_CPU_SPARE] += (double)plan->pitch * plan->channel_block * plan->partial;
    }
    if (plan->request->mode == TENSOR_POOL_AVG && !plan->is_uniform && !plan->weighs_stretches &&
        !plan->divides_late)
        plan->has_tables = true;
    const bool has_gates = plan->route == TENSOR_CPU_BY_GATES;
    if (plan->has_tables || has_gates) {
        const volumes v = measure(plan);
        tensor_cpu_reserve(
            &plan->table_gap,
            capped((plan->backward && v.cells > v.outputs ? v.cells : v.outputs) * plan->partial));
        bytes[TENSOR_CPU_TABLE] =
            (double)plan->has_tables * plan->table_gap *
            (tensor_dtype_is_float(plan->request->dtype) ? 1 : TENSOR_CPU_WEIGHT_WORDS);
        bytes[TENSOR_CPU_GATES] = (double)has_gates * plan->table_gap * plan->axes[W].given.kernel;
        bytes[TENSOR_CPU_ROWS] +=
            2.0 * has_gates * plan->pitch * plan->channel_block * plan->partial;
    }
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        plan->stretch_room[a] = plan->box[a];
        if (plan->backward)
            plan->stretch_room[a] += tensor_cpu_extent(&plan->axes[a], plan->box[a]);
        bytes[TENSOR_CPU_STRETCHES] += (double)plan->stretch_room[a] * sizeof(tensor_cpu_stretch);
    }
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        plan->tiles[t] = tensor_cpu_reserve(&plan->scratch_bytes, capped(bytes[t]));
}
