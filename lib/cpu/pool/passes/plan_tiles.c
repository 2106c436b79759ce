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

/* The segments at a row's ends are pooled alone, so there must be many more for segments to pay. */
enum { SHORTEST_SEGMENT = 32, SEGMENTS_PER_IMAGE = 6 };

static bool fills_windows(const tensor_cpu_plan *plan)
{
    return plan->route == TENSOR_CPU_BY_LANES && plan->backward;
}

/* Such an axis has two stretches at most: the cells in the window, and those after it. */
static bool fills_one_window(const tensor_cpu_plan *plan, int a)
{
    return a == W && fills_windows(plan) && plan->axes[W].inputs == 1;
}

static int64_t row_pitch(const tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    return plan->pads_rows ? (plan->box[W] - 1) * w->stride + (w->kernel - 1) * w->dilation + 1
                           : tensor_cpu_extent(&plan->axes[W], plan->box[W]);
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
static void tile_sizes(const tensor_cpu_plan *plan, volumes v, double *bytes)
{
    const tensor_cpu_route route = plan->route;
    const bool transposes = route == TENSOR_CPU_BY_TRANSPOSING;
    const bool widens_first = plan->backward && plan->stage && plan->size != plan->partial;
    const bool pools_to_tile =
        tensor_cpu_finishes_late(plan) || route == TENSOR_CPU_BY_HALVING ||
        ((transposes || plan->runs[W]) && (tensor_cpu_weighs_unevenly(plan) || !plan->has_rows));
    bytes[TENSOR_CPU_PACKED] = plan->pack * v.cells * plan->size;
    bytes[TENSOR_CPU_STAGED] = (plan->stage + widens_first) * v.cells * plan->partial;
    bytes[TENSOR_CPU_ROWS] = v.rows * plan->partial;
    bytes[TENSOR_CPU_TRANSPOSED] = transposes * (v.rows + v.outputs) * plan->partial;
    bytes[TENSOR_CPU_POOLED] = v.outputs * (route == TENSOR_CPU_BY_LANES && !plan->backward
                                                ? plan->cpu->vector_bytes
                                                : pools_to_tile * plan->partial);
    if (fills_windows(plan))
        bytes[TENSOR_CPU_POOLED] =
            v.outputs / plan->box[W] * tensor_cpu_extent(&plan->axes[W], plan->box[W]) * plan->size;
    bytes[TENSOR_CPU_RESULTS] = plan->unpack * v.outputs * plan->size;
}

/* What share of the caches one image of an item takes. */
static double load_of(const tensor_cpu_plan *plan)
{
    const volumes v = measure(plan);
    double bytes[TENSOR_CPU_RESULTS + 1] = {0}, total = 0;
    tile_sizes(plan, v, bytes);
    for (int t = 0; t <= TENSOR_CPU_RESULTS; t++)
        total += bytes[t];
    if (total > 0 && !fills_one_window(plan, W))
        return total / (plan->is_wide || plan->runs[H]             ? WIDE_TILE_BYTES
                        : plan->route == TENSOR_CPU_BY_TRANSPOSING ? 2 * TILE_BYTES
                                                                   : TILE_BYTES);
    return (v.cells + v.outputs) * plan->size /
           (plan->prefetches ? PREFETCHED_BAND_BYTES : BAND_BYTES);
}

/* Gates need whole rows, and a band is read fastest in them. */
static bool keeps_rows_whole(const tensor_cpu_plan *plan)
{
    return plan->route == TENSOR_CPU_BY_GATES ||
           (plan->route == TENSOR_CPU_BY_WINDOWS && !plan->stage && !plan->pack &&
            plan->axes[H].outputs > 1);
}

/* The fewest rows in an item, for its passes along the width to work on a block of vectors. */
static int64_t fewest_rows(const tensor_cpu_plan *plan)
{
    const int64_t block = TENSOR_CPU_BLOCK_VECTORS << plan->lane_bits;
    if (plan->route == TENSOR_CPU_BY_TRANSPOSING)
        return tensor_cpu_whole_vectors(plan, block / 2, plan->size);
    return plan->runs[W]
               ? tensor_cpu_ceil(block,
                                 tensor_cpu_whole_vectors(plan, plan->channel_block, plan->partial))
               : 1;
}

/* In outputs. It is long enough for neighbours to share few cells, and holds whole periods. */
static int64_t segment_length(const tensor_cpu_axis *w)
{
    const int64_t shared = tensor_cpu_ceil(tensor_cpu_extent(w, 1), w->stride) * w->period;
    const int64_t length = tensor_cpu_min(
        tensor_cpu_max(3 * tensor_cpu_min(shared, TENSOR_CPU_LONGEST_RANGE), SHORTEST_SEGMENT),
        TENSOR_CPU_LONGEST_RANGE);
    return length - length % w->period;
}

int64_t tensor_cpu_segments_in(const tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    if (w->outputs < SEGMENTS_PER_IMAGE * SHORTEST_SEGMENT || plan->axes[D].outputs > 1 ||
        plan->axes[H].outputs > 1 || !w->given.kernel || w->given.output == 1 ||
        (w->transposed && w->given.stride > TENSOR_CPU_SHORT_STRIDE))
        return 1;
    const int64_t segments = w->outputs / segment_length(w);
    return segments / SEGMENTS_PER_IMAGE >= plan->images ? segments : 1;
}

static int64_t fewest_images(const tensor_cpu_plan *plan)
{
    const bool has_all_rows =
        plan->box[D] == plan->axes[D].outputs && plan->box[H] == plan->axes[H].outputs;
    return has_all_rows
               ? tensor_cpu_min(tensor_cpu_ceil(fewest_rows(plan), plan->box[D] * plan->box[H]),
                                plan->images)
               : 1;
}

/* Halves a box along one axis, unless overlapping windows would then repeat much of the work. */
static bool halve_box(tensor_cpu_plan *plan, int a)
{
    const tensor_cpu_axis *axis = &plan->axes[a];
    const int64_t unit = a == W ? 1 : tensor_cpu_ceil(fewest_rows(plan), a == D ? plan->box[H] : 1);
    const int64_t half = tensor_cpu_ceil(plan->box[a], 2 * unit) * unit;
    const bool repeats = plan->stage || plan->pack || plan->runs[a] || a == W;
    if (half >= plan->box[a] || (a == W && keeps_rows_whole(plan)) ||
        (repeats && tensor_cpu_extent(axis, half) >
                        1.2 * half / plan->box[a] * tensor_cpu_extent(axis, plan->box[a]) + 0.5))
        return false;
    plan->box[a] = half;
    return true;
}

static bool halve_block(tensor_cpu_plan *plan)
{
    const int64_t least = TENSOR_CPU_BLOCK_VECTORS << plan->lane_bits;
    if (plan->channel_block <= least || plan->interleaves ||
        (plan->route == TENSOR_CPU_BY_WINDOWS && !plan->stage))
        return false;
    plan->channel_block = tensor_cpu_ceil(plan->channel_block, 2 * least) * least;
    return true;
}

/* Takes as many planes as fit the first-level cache, in whole vectors. */
static void choose_planes(tensor_cpu_plan *plan)
{
    const int64_t all = tensor_cpu_whole_vectors(plan, plan->channels, plan->size);
    const int64_t unit =
        tensor_cpu_whole_vectors(plan, TENSOR_CPU_BLOCK_VECTORS << plan->lane_bits, plan->size);
    plan->channel_block = unit;
    const double fit = (double)TILE_BYTES / WIDE_TILE_BYTES / load_of(plan);
    plan->channel_block = tensor_cpu_min(all, unit * (fit > 1 ? (int64_t)fit : 1));
}

/* Sets the box, and the images and channels that go with it. */
static void fit_the_caches(tensor_cpu_plan *plan)
{
    double load = load_of(plan);
    while (load * fewest_images(plan) > 1 &&
           (halve_box(plan, D) || halve_box(plan, H) || halve_box(plan, W) || halve_block(plan)))
        load = load_of(plan);
    const int64_t fewest = fewest_images(plan);
    plan->image_block =
        load * plan->images <= 1 ? plan->images : tensor_cpu_max(1 / load / fewest, 1) * fewest;
    if (plan->route != TENSOR_CPU_BY_TRANSPOSING)
        return;
    /* An item's rows must be evenly spaced in the output. */
    if (plan->box[H] < plan->axes[H].outputs)
        plan->box[D] = 1;
    if (plan->box[H] < plan->axes[H].outputs || plan->box[D] < plan->axes[D].outputs)
        plan->image_block = 1;
}

void tensor_cpu_choose_item(tensor_cpu_plan *plan)
{
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        plan->box[a] = fills_one_window(plan, a)
                           ? plan->axes[a].outputs
                           : tensor_cpu_min(plan->axes[a].outputs, TENSOR_CPU_LONGEST_RANGE);
    plan->channel_block = plan->channels;
    if (plan->interleaves)
        choose_planes(plan);
    plan->segments = !plan->interleaves && 2 * plan->images <= fewest_rows(plan) &&
                     tensor_cpu_segments_in(plan) > 1;
    if (plan->segments) {
        plan->box[W] = segment_length(&plan->axes[W]);
        plan->image_block =
            fewest_rows(plan) * tensor_cpu_max(1 / load_of(plan) / fewest_rows(plan), 1);
    } else {
        fit_the_caches(plan);
    }
    plan->boxes = tensor_cpu_box_count(plan->axes, plan->box);
    plan->image_blocks =
        plan->segments ? plan->images : tensor_cpu_ceil(plan->images, plan->image_block);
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
    const volumes v = measure(plan);
    const double row = (double)plan->pitch * plan->channel_block * plan->partial;
    tile_sizes(plan, v, bytes);
    for (int t = 0; t <= TENSOR_CPU_RESULTS; t++)
        bytes[t] *= plan->image_block;
    if (plan->pads_rows) /* A pass over all the rows at once reads past the last. */
        bytes[TENSOR_CPU_ROWS] += row;
    if (plan->route == TENSOR_CPU_BY_TRANSPOSING) /* The rows are made up to whole vectors. */
        bytes[TENSOR_CPU_TRANSPOSED] +=
            ((double)plan->pitch + plan->box[W]) * plan->channel_block * plan->cpu->vector_bytes;
    if (plan->runs[H] || plan->runs[W])
        bytes[TENSOR_CPU_SUFFIXES] = (double)TENSOR_CPU_RUNNING_VECTORS * plan->cpu->vector_bytes *
                                     tensor_cpu_max(plan->box[H], plan->box[W]);
    if (plan->request->mode == TENSOR_POOL_AVG && !plan->is_uniform && !plan->weighs_stretches &&
        !plan->divides_late)
        plan->has_tables = true;
    const bool has_gates = plan->route == TENSOR_CPU_BY_GATES;
    if (plan->has_tables || has_gates) {
        tensor_cpu_reserve(
            &plan->table_gap,
            capped((plan->backward && v.cells > v.outputs ? v.cells : v.outputs) * plan->partial));
        bytes[TENSOR_CPU_TABLE] =
            (double)plan->has_tables * plan->table_gap *
            (tensor_dtype_is_float(plan->request->dtype) ? 1 : TENSOR_CPU_WEIGHT_WORDS);
        bytes[TENSOR_CPU_GATES] = (double)has_gates * plan->table_gap * plan->axes[W].given.kernel;
        bytes[TENSOR_CPU_ROWS] += 2 * has_gates * row;
    }
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        plan->range_room[a] = fills_one_window(plan, a) ? 2 : plan->box[a];
        plan->source_room[a] = plan->backward ? tensor_cpu_extent(&plan->axes[a], plan->box[a]) : 0;
        bytes[TENSOR_CPU_STRETCHES] +=
            ((double)plan->range_room[a] + plan->source_room[a]) * sizeof(tensor_cpu_stretch);
    }
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        plan->tiles[t] = tensor_cpu_reserve(&plan->scratch_bytes, capped(bytes[t]));
}
