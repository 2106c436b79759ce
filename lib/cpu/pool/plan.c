/* Chooses the kernels, the route and the tile sizes for a request. The choice never depends on the
 * thread count, and so neither do the bits of the result. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

enum {
    RUNNING_TAPS = 6,  /* The shortest window for which a running max pays. */
    MOST_GATES = 7,    /* The longest for which gates do. */
    GATED_VECTORS = 8, /* Rows this long fill their lanes well enough without. */
    PIXEL_BYTES = 16,  /* The widest pixel that counts as narrow. */
    BLOCK_VECTORS = 4  /* The fewest vectors in a block of channels. */
};

/* An item's tiles stay in the first-level cache, or with wide pixels in the second. An item without
 * tiles is a band of the data, and smaller if it shares that cache with the next. Prefetching only
 * slows down a request that the last level may hold. */
enum {
    TILE_BYTES = 32 << 10,
    WIDE_TILE_BYTES = 160 << 10,
    BAND_BYTES = 512 << 10,
    PREFETCHED_BAND_BYTES = 128 << 10,
    CACHED_BYTES = 16 << 20
};

#define PARTIAL_KIND(name, dtype, partial, is_max, partial_kind) TENSOR_CPU_##partial_kind,
static const tensor_cpu_kind partial_kinds[] = {TENSOR_CPU_KINDS(PARTIAL_KIND)};

/* ---- Arithmetic ---- */

static double largest_divisor(const tensor_cpu_plan *plan, double cells)
{
    const tensor_port_pool *request = plan->request;
    if (request->mode != TENSOR_POOL_AVG)
        return 1;
    double padded = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        padded *= tensor_cpu_max(plan->forward[a].given.kernel, plan->forward[a].taps);
    return request->divisor ? (double)request->divisor : request->include_pad ? padded : cells;
}

/* In 16 bits the kernels divide without a sign, so the quotient is first lifted by an even number
 * that makes it positive. */
static void plan_16_bit_division(tensor_cpu_plan *plan, int64_t cells, int64_t divisor)
{
    const tensor_port_pool *request = plan->request;
    const bool is_mean = request->mode == TENSOR_POOL_AVG && !request->divisor;
    const int64_t depth =
        request->zero_point - (tensor_dtype_is_signed(request->dtype) ? INT8_MIN : 0);
    const int64_t lift = is_mean ? depth : tensor_cpu_ceil(depth * cells, divisor);
    plan->addend -= lift + lift % 2;
    plan->shifts = tensor_cpu_max(cells, divisor) > 16;
}

/* The narrowest integer in which the kernels can sum and divide exactly. */
static int integer_sum_size(tensor_cpu_plan *plan, double cells, double divisor)
{
    plan->addend = plan->request->zero_point;
    if (plan->size == 1 && cells <= 125 && divisor <= 125) {
        plan_16_bit_division(plan, cells, divisor);
        return 2;
    }
    if (plan->size == 1 && cells <= 0x1p23 && divisor < 0x1p31)
        return 4;
    plan->divides_late = cells > (plan->size == 1 ? 0x1p42 : 0x1p18) || divisor > 0x1p50;
    return 8;
}

/* `partial` is the size of a partial result. */
static tensor_cpu_kind kind_of(tensor_dtype dtype, bool is_max, int partial)
{
    switch (dtype) {
    case TENSOR_F16: return is_max ? TENSOR_CPU_MAX_F16 : TENSOR_CPU_SUM_F16;
    case TENSOR_BF16: return is_max ? TENSOR_CPU_MAX_BF16 : TENSOR_CPU_SUM_BF16;
    case TENSOR_F32: return is_max ? TENSOR_CPU_MAX_F32 : TENSOR_CPU_SUM_F32;
    case TENSOR_F64: return is_max ? TENSOR_CPU_MAX_F64 : TENSOR_CPU_SUM_F64;
    case TENSOR_I8:
        return is_max         ? TENSOR_CPU_MAX_I8
               : partial == 2 ? TENSOR_CPU_SUM_I8_IN_16
               : partial == 4 ? TENSOR_CPU_SUM_I8_IN_32
                              : TENSOR_CPU_SUM_I8_IN_64;
    case TENSOR_U8:
        return is_max         ? TENSOR_CPU_MAX_U8
               : partial == 2 ? TENSOR_CPU_SUM_U8_IN_16
               : partial == 4 ? TENSOR_CPU_SUM_U8_IN_32
                              : TENSOR_CPU_SUM_U8_IN_64;
    case TENSOR_I32: return is_max ? TENSOR_CPU_MAX_I32 : TENSOR_CPU_SUM_I32_IN_64;
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: break; /* The library refuses to pool these. */
    }
    __builtin_unreachable();
}

static void choose_kind(tensor_cpu_plan *plan)
{
    const tensor_dtype dtype = plan->request->dtype;
    const bool is_max = plan->request->mode == TENSOR_POOL_MAX;
    const double cells =
        (double)plan->forward[D].taps * plan->forward[H].taps * plan->forward[W].taps;
    const double divisor = largest_divisor(plan, cells);
    plan->size = plan->partial = tensor_cpu_size(dtype);
    if (is_max) {
        plan->identity = tensor_dtype_is_unsigned(dtype) ? 0 : (uint64_t)1 << (8 * plan->size - 1);
    } else if (tensor_dtype_is_float(dtype)) {
        plan->partial = tensor_cpu_accumulator_size(dtype);
    } else {
        plan->partial = integer_sum_size(plan, cells, divisor);
    }
    plan->kind = kind_of(dtype, is_max, plan->partial);
    plan->partial_kind = partial_kinds[plan->kind];
    plan->lane_bits = __builtin_ctz(plan->cpu->vector_bytes / plan->partial);
}

/* ---- Memory ---- */

/* Where an array ends, if it is known that every byte before that is its own. Otherwise 0. */
static uintptr_t dense_end(const tensor_port_array *array)
{
    tensor_cpu_loop loops[2 + TENSOR_MAX_SPATIAL];
    for (int i = 0; i < 2 + TENSOR_MAX_SPATIAL; i++)
        loops[i] = (tensor_cpu_loop){array->shape[i], {array->strides[i]}};
    tensor_cpu_sort_loops(loops, 2 + TENSOR_MAX_SPATIAL, 0);
    if (tensor_cpu_merge_loops(loops, 2 + TENSOR_MAX_SPATIAL) > 1 || loops[0].step[0] != 1)
        return 0;
    return (uintptr_t)tensor_port_pointer(array->data) +
           loops[0].count * tensor_cpu_size(array->dtype);
}

static double byte_count(const tensor_port_array *array)
{
    double bytes = tensor_cpu_size(array->dtype);
    for (int i = 0; i < array->ndim; i++)
        bytes *= array->shape[i];
    return bytes;
}

static void swap_batch_and_channel(tensor_cpu_view *view)
{
    const int64_t image = view->image;
    view->image = view->channel;
    view->channel = image;
}

static void choose_views(tensor_cpu_plan *plan)
{
    const tensor_port_pool *request = plan->request;
    const tensor_port_array *from = plan->backward ? &request->grad_output : &request->input;
    const tensor_port_array *to = plan->backward ? &request->grad_input : &request->output;
    plan->from = tensor_cpu_view_of(from);
    plan->to = tensor_cpu_view_of(to);
    plan->readable_end = dense_end(from);
    plan->prefetches = plan->readable_end && byte_count(from) + byte_count(to) > CACHED_BYTES;
    plan->batches = plan->channels = 1;
    plan->images = request->batch;
    if (tensor_cpu_channels_are_inner(from) && tensor_cpu_channels_are_inner(to)) {
        plan->channels = request->channels;
        return;
    }
    plan->pack = plan->axes[W].inputs > 1 && plan->from.step[W] != plan->size;
    plan->unpack = plan->axes[W].outputs > 1 && plan->to.step[W] != plan->size;
    if (request->channels == 1)
        return;
    swap_batch_and_channel(&plan->from);
    swap_batch_and_channel(&plan->to);
    const bool joins = plan->from.channel == request->channels * plan->from.image &&
                       plan->to.channel == request->channels * plan->to.image;
    plan->batches = joins ? 1 : request->batch;
    plan->images = request->batch * request->channels / plan->batches;
}

static bool is_unclipped(const tensor_port_axis *a)
{
    return a->kernel && a->pad_begin == 0 &&
           tensor_port_window(a, a->output - 1).count == a->kernel;
}

static bool is_global(const tensor_port_axis *a)
{
    return a->kernel == a->input && a->dilation == 1 && a->output == 1 && a->pad_begin == 0;
}

/* Where one window covers adjacent rows whole, they are one long row. */
static void join_global_axes(tensor_cpu_plan *plan)
{
    const tensor_cpu_view *cells = plan->backward ? &plan->to : &plan->from;
    tensor_port_axis row = plan->forward[W].given;
    const tensor_port_axis unit = {1, 1, 1, 1, 1, 0, 0};
    if (plan->channels > 1 || cells->step[W] != plan->size || !is_global(&row))
        return;
    for (int a = H; a >= D && is_global(&plan->forward[a].given); a--) {
        if (plan->forward[a].inputs > 1 && cells->step[a] != row.input * plan->size)
            break;
        row.kernel = row.stride = row.input *= plan->forward[a].inputs;
        plan->forward[a] = tensor_cpu_make_axis(&unit, false);
        plan->axes[a] = tensor_cpu_make_axis(&unit, plan->backward);
    }
    plan->forward[W] = tensor_cpu_make_axis(&row, false);
    plan->axes[W] = tensor_cpu_make_axis(&row, plan->backward);
}

/* ---- The route. Costs are rough counts of vector operations for each output. ---- */

static bool is_wide(const tensor_cpu_plan *plan)
{
    return plan->channels * plan->partial > PIXEL_BYTES;
}

static bool can_run(const tensor_cpu_plan *plan, int a)
{
    const tensor_port_axis *axis = &plan->axes[a].given;
    return plan->request->mode == TENSOR_POOL_MAX && axis->kernel && axis->stride == 1 &&
           axis->dilation == 1 && tensor_cpu_min(plan->axes[a].taps, axis->output) >= RUNNING_TAPS;
}

/* A sum of bf16 that goes straight to results takes two vectors from each load. */
static bool converts_slowly(const tensor_cpu_plan *plan)
{
    return plan->kind != plan->partial_kind && !plan->stage && plan->kind != TENSOR_CPU_SUM_BF16;
}

static tensor_cpu_route wide_route(const tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    const double rows = (double)plan->axes[D].taps * plan->axes[H].taps;
    const double tap = converts_slowly(plan) ? 2 : 1;
    /* Over more than nine taps, the loops cost as much again unless four vectors share them. */
    const int loops = rows * w->taps > 9 && plan->channels >> plan->lane_bits < 4 ? 2 : 1;
    const double direct = rows * w->taps * tap * loops;
    const double by_columns = rows * w->stride * tap + w->taps + 6;
    /* Rows fill the lanes that a pixel alone leaves idle. */
    const bool idles = rows > 1 && plan->channels * plan->partial < 2 * plan->cpu->vector_bytes &&
                       plan->channels % (1 << plan->lane_bits);
    return (direct > by_columns && w->taps > w->stride) || idles || can_run(plan, W)
               ? TENSOR_CPU_BY_COLUMNS
               : TENSOR_CPU_BY_WINDOWS;
}

/* Short rows would leave lanes idle. If the windows are centred, whole planes can go as one run. */
static bool takes_gates(const tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    const int64_t row = w->input * plan->channels, lanes = 1 << plan->lane_bits;
    const bool writes_runs = plan->unpack || plan->to.step[W] == plan->channels * plan->size;
    return writes_runs && w->kernel % 2 && w->kernel <= MOST_GATES && w->output == w->input &&
           w->pad_begin == w->kernel / 2 * w->dilation && w->pad_begin < w->input &&
           row < GATED_VECTORS * lanes && plan->cpu->fold->by[plan->kind][TENSOR_CPU_GATED] &&
           !tensor_cpu_finishes_late(plan);
}

static bool takes_pairs(const tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    return w->kernel == 2 && w->stride == 2 && w->dilation == 1 && is_unclipped(w) &&
           !plan->stage && !plan->divides_late && plan->cpu->fold->by[plan->kind][TENSOR_CPU_PAIRS];
}

static tensor_cpu_route narrow_route(const tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    const tensor_port_axis *given = &w->given;
    const bool can_pad = given->kernel && given->output > 1 &&
                         (given->kernel - 1) * given->dilation <= 2 * w->inputs + 16;
    if (can_pad && given->stride == 1)
        return takes_gates(plan) ? TENSOR_CPU_BY_GATES : TENSOR_CPU_BY_SLIDING;
    if (plan->channels > 1)
        return TENSOR_CPU_BY_PIXELS;
    if (plan->backward)
        return can_pad && given->stride == 2 && plan->partial == 4 ? TENSOR_CPU_BY_STUFFING
                                                                   : TENSOR_CPU_BY_PIXELS;
    if (takes_pairs(plan))
        return TENSOR_CPU_BY_PAIRS;
    const int lanes = 1 << plan->lane_bits;
    if (can_pad && (given->stride == 2 ||
                    ((given->stride == 4 || given->stride == 8) && given->stride < lanes)))
        return TENSOR_CPU_BY_HALVING;
    const double rows = (double)plan->axes[D].taps * plan->axes[H].taps;
    const double by_lanes = rows * tensor_cpu_ceil(w->taps, lanes) + 4;
    const double by_pixels = rows * w->stride / lanes + w->taps;
    return w->step == 1 && by_lanes < by_pixels ? TENSOR_CPU_BY_LANES : TENSOR_CPU_BY_PIXELS;
}

/* A gradient can be divided as it is written if each cell has one term, and all one divisor. */
static bool weighs_gradient_first(const tensor_cpu_plan *plan)
{
    bool overlaps = false;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        overlaps |= plan->axes[a].taps > 1;
    return plan->backward && plan->request->mode == TENSOR_POOL_AVG &&
           (overlaps || !plan->is_uniform);
}

static void set_route(tensor_cpu_plan *plan, tensor_cpu_route route)
{
    plan->route = route;
    switch (route) {
    case TENSOR_CPU_BY_WINDOWS:
    case TENSOR_CPU_BY_LANES:
    case TENSOR_CPU_BY_PAIRS: break;
    case TENSOR_CPU_BY_COLUMNS:
    case TENSOR_CPU_BY_PIXELS:
    case TENSOR_CPU_BY_GATES: plan->has_rows = true; break;
    case TENSOR_CPU_BY_SLIDING:
    case TENSOR_CPU_BY_HALVING:
    case TENSOR_CPU_BY_STUFFING: plan->has_rows = plan->pads_rows = true; break;
    }
}

static void choose_route(tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *h = &plan->axes[H];
    const bool divides = plan->request->mode == TENSOR_POOL_AVG && !plan->divides_late;
    plan->stage = plan->request->mode == TENSOR_POOL_LP || weighs_gradient_first(plan);
    plan->weighs_outputs = divides && !plan->stage;
    set_route(plan, is_wide(plan) ? wide_route(plan) : narrow_route(plan));
    plan->weighs_segments =
        divides && !plan->is_uniform && (is_wide(plan) || plan->route == TENSOR_CPU_BY_PAIRS);
    if (plan->route == TENSOR_CPU_BY_PIXELS && plan->channels > 1)
        plan->axes[W].period = 1; /* Pixels spill, so they must be written in order. */
    if (!plan->has_rows)
        return;
    plan->runs[H] = plan->axes[D].taps == 1 && can_run(plan, H);
    plan->runs[W] = is_wide(plan) && can_run(plan, W);
    /* Convert each cell once where many windows would each do it. */
    plan->stage |= plan->runs[H] || (plan->kind != plan->partial_kind && h->taps >= 4 * h->stride);
}

/* ---- Tiles ---- */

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
    volumes v = {plan->block, (double)plan->block * plan->box[D] * plan->box[H], 0};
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
        return total / (is_wide(plan) ? WIDE_TILE_BYTES : TILE_BYTES);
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
    if (plan->block <= least || (plan->route == TENSOR_CPU_BY_WINDOWS && !plan->stage))
        return false;
    plan->block = tensor_cpu_ceil(plan->block, 2 * least) * least;
    return true;
}

static void choose_item(tensor_cpu_plan *plan)
{
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        plan->box[a] = tensor_cpu_min(plan->axes[a].outputs, TENSOR_CPU_LONGEST_RANGE);
    plan->block = plan->channels;
    double load = load_of(plan);
    while (load > 1 &&
           (halve_box(plan, D) || halve_box(plan, H) || halve_box(plan, W) || halve_block(plan)))
        load = load_of(plan);
    plan->group = tensor_cpu_min(plan->images, load < 1 ? 1 / load : 1);
    plan->boxes = tensor_cpu_box_count(plan->axes, plan->box);
    plan->groups = tensor_cpu_ceil(plan->images, plan->group);
    plan->blocks = tensor_cpu_ceil(plan->channels, plan->block);
    plan->pitch = row_pitch(plan);
}

/* More than any machine has, and small enough to add up. */
static int64_t capped(double bytes)
{
    return bytes < 0x1p56 ? (int64_t)bytes : (int64_t)1 << 56;
}

static void lay_out_scratch(tensor_cpu_plan *plan)
{
    double bytes[TENSOR_CPU_TILE_COUNT] = {0};
    tile_sizes(plan, bytes);
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        bytes[t] *= plan->group;
    if (plan->pads_rows) { /* A pass over all the rows at once reads past the last. */
        bytes[TENSOR_CPU_ROWS] += (double)plan->pitch * plan->block * plan->partial;
        bytes[TENSOR_CPU_SPARE] += (double)plan->pitch * plan->block * plan->partial;
    }
    if (plan->request->mode == TENSOR_POOL_AVG && !plan->is_uniform && !plan->weighs_segments &&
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
        bytes[TENSOR_CPU_ROWS] += 2.0 * has_gates * plan->pitch * plan->block * plan->partial;
    }
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        plan->segment_room[a] = plan->box[a];
        if (plan->backward)
            plan->segment_room[a] += tensor_cpu_extent(&plan->axes[a], plan->box[a]);
        bytes[TENSOR_CPU_SEGMENTS] += (double)plan->segment_room[a] * sizeof(tensor_cpu_segment);
    }
    for (int t = 0; t < TENSOR_CPU_TILE_COUNT; t++)
        plan->tiles[t] = tensor_cpu_reserve(&plan->scratch_bytes, capped(bytes[t]));
}

void tensor_cpu_make_plan(tensor_cpu_plan *plan, const tensor_cpu *cpu,
                          const tensor_port_pool *request)
{
    *plan = (tensor_cpu_plan){
        .cpu = cpu, .request = request, .backward = request->pass == TENSOR_PORT_BACKWARD};
    plan->is_uniform = true;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        plan->forward[a] = tensor_cpu_make_axis(&request->axes[a], false);
        plan->axes[a] = tensor_cpu_make_axis(&request->axes[a], plan->backward);
        plan->is_uniform &= is_unclipped(&plan->forward[a].given);
    }
    choose_kind(plan);
    tensor_cpu_plan_weights(plan);
    choose_views(plan);
    join_global_axes(plan);
    choose_route(plan);
    choose_item(plan);
    lay_out_scratch(plan);
    const tensor_port_axis *w = &plan->axes[W].given;
    plan->row_padding =
        plan->backward ? (w->kernel - 1) * w->dilation - w->pad_begin : w->pad_begin;
}
