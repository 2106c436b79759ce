/* Chooses a plan's route. A cost here is a rough count of vector operations for each output. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

#define BIT(route) (1u << TENSOR_CPU_BY_##route)

enum {
    MOST_GATES = 7,     /* The longest window for which gates pay. */
    GATED_VECTORS = 8,  /* A row of this many vectors fills its lanes well without gates. */
    LONG_WINDOW = 64,   /* In cells. */
    MANY_DIVISORS = 15, /* Along one axis. */
    LONGEST_TRANSPOSED = 1 << 16 /* A tile for a window this long would not fit any cache. */
};

static bool can_run(const tensor_cpu_plan *plan, int a)
{
    const tensor_cpu_axis *axis = &plan->axes[a];
    return axis->taps >= 2 * axis->stride + TENSOR_CPU_RUNNING_COST &&
           axis->outputs >= TENSOR_CPU_RUNNING_COST && axis->given.kernel &&
           axis->given.dilation == 1 && (!plan->backward || axis->given.stride == 1) &&
           (a == W || plan->axes[D].taps == 1);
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
    /* With more than nine taps, loop overhead doubles the cost unless four vectors share it. */
    const int loops = rows * w->taps > 9 && plan->channels >> plan->lane_bits < 4 ? 2 : 1;
    const double direct = rows * w->taps * tap * loops;
    const double by_columns = rows * w->stride * tap + w->taps + 6;
    /* Working along rows fills the lanes that a single pixel would leave idle, and gives the
     * processor several vectors to work on at once. */
    const bool idles = rows > 1 && plan->channels * plan->partial < 2 * plan->cpu->vector_bytes &&
                       plan->channels & ((1 << plan->lane_bits) - 1) && !plan->interleaves;
    const bool waits = rows > 1 && rows * w->taps >= LONG_WINDOW &&
                       tensor_cpu_has_short_pixels(plan) && !plan->interleaves;
    return (direct > by_columns && w->taps > w->stride) || idles || waits || plan->runs[H] ||
                   plan->runs[W]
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
    return w->kernel == 2 && w->dilation == 1 && tensor_cpu_is_unclipped(w) &&
           plan->request->mode != TENSOR_POOL_LP && !plan->runs[H] &&
           plan->cpu->fold->by[plan->kind][TENSOR_CPU_PAIRS];
}

static bool has_long_rows(const tensor_cpu_plan *plan)
{
    return plan->axes[D].taps == 1 && plan->axes[H].taps == 1 && plan->axes[W].step == 1;
}

/* Whether a gradient is one pixel for all the cells that a window has in a row. */
static bool can_fill(const tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->axes[W].given;
    return plan->backward && has_long_rows(plan) && w->dilation == 1 &&
           (w->output == 1 || w->stride == w->kernel) && tensor_cpu_is_unclipped(w);
}

/* The routes that can take the plan's narrow pixels, as tensor_cpu_cheapest() takes them. */
static unsigned narrow_routes(const tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *w = &plan->axes[W];
    const tensor_port_axis *given = &w->given;
    const bool can_pad = given->kernel && given->output > 1 &&
                         (given->kernel - 1) * given->dilation <= 2 * w->inputs + 16;
    unsigned routes = BIT(WINDOWS);
    if (can_pad && given->stride == 1)
        routes |= takes_gates(plan) ? BIT(GATES) : BIT(SLIDING);
    if (can_pad && given->stride == 2 && plan->channels == 1 && !plan->backward)
        routes |= takes_pairs(plan) ? BIT(PAIRS) : BIT(HALVING);
    if (plan->channels == 1 && (plan->backward ? can_fill(plan) : has_long_rows(plan)))
        routes |= BIT(LANES);
    if (plan->runs[W] || tensor_cpu_extent(w, 1) < LONGEST_TRANSPOSED)
        routes |= BIT(TRANSPOSING);
    if (routes & BIT(TRANSPOSING) && plan->channels == 1 && !plan->pack && !plan->unpack &&
        plan->images > 1 &&
        (double)plan->axes[D].taps * plan->axes[H].taps * w->taps < LONGEST_TRANSPOSED)
        routes |= BIT(COLUMNS);
    return routes;
}

static void interleave_planes(tensor_cpu_plan *plan)
{
    plan->interleaves = plan->is_wide = plan->pack = plan->unpack = true;
    plan->channels = plan->images;
    plan->images = 1;
    plan->from.channel = plan->from.image;
    plan->to.channel = plan->to.image;
}

static tensor_cpu_route best_route(tensor_cpu_plan *plan)
{
    if (plan->is_wide && can_fill(plan) && plan->axes[W].given.kernel == plan->axes[W].outputs &&
        plan->axes[W].outputs >> plan->lane_bits)
        return TENSOR_CPU_BY_LANES;
    if (!plan->is_wide) {
        const tensor_cpu_route route = tensor_cpu_cheapest(plan, narrow_routes(plan));
        if (route != TENSOR_CPU_BY_COLUMNS)
            return route;
        interleave_planes(plan);
    }
    return wide_route(plan);
}

/* Whether gradients must be divided before they are summed. They can be divided afterwards only if
 * each cell gets one term, and all windows have the same divisor. */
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
    case TENSOR_CPU_BY_TRANSPOSING:
    case TENSOR_CPU_BY_GATES: plan->has_rows = true; break;
    case TENSOR_CPU_BY_SLIDING:
    case TENSOR_CPU_BY_HALVING: plan->has_rows = plan->pads_rows = true; break;
    }
}

/* Whether an item's rows of results are dense, and follow each other at one step. */
static bool has_even_rows(const tensor_cpu_plan *plan)
{
    int64_t next = plan->axes[W].outputs * plan->channels * plan->size;
    bool even = plan->axes[W].outputs == 1 || plan->to.step[W] == plan->channels * plan->size;
    for (int a = H; a >= D; next *= plan->axes[a--].outputs)
        even &= plan->axes[a].outputs == 1 || plan->to.step[a] == next;
    return even && (plan->images == 1 || plan->to.image == next);
}

/* Whether most outputs have a divisor of their own, and too few channels to pay for a job each. */
static bool has_many_divisors(const tensor_cpu_plan *plan)
{
    return plan->runs[H] && plan->runs[W] && plan->axes[H].taps >= MANY_DIVISORS &&
           plan->axes[W].taps >= MANY_DIVISORS &&
           plan->channels >> plan->lane_bits <= TENSOR_CPU_BLOCK_VECTORS && !plan->interleaves;
}

void tensor_cpu_choose_route(tensor_cpu_plan *plan)
{
    const bool divides = plan->request->mode == TENSOR_POOL_AVG && !plan->divides_late;
    plan->stage = plan->request->mode == TENSOR_POOL_LP || weighs_gradient_first(plan);
    plan->weighs_outputs = divides && !plan->stage;
    plan->runs[H] = can_run(plan, H);
    plan->runs[W] = can_run(plan, W);
    set_route(plan, best_route(plan));
    const bool transposes = plan->route == TENSOR_CPU_BY_TRANSPOSING;
    plan->weighs_stretches =
        divides && !plan->is_uniform &&
        (plan->is_wide ? !has_many_divisors(plan)
                       : !plan->has_rows && plan->route != TENSOR_CPU_BY_LANES);
    plan->unpack |= transposes && !has_even_rows(plan);
    plan->runs[H] &= plan->has_rows;
    plan->runs[W] &= plan->is_wide || transposes;
    /* A running fold can read the input itself. At stride 1 it would convert each cell twice. */
    if (plan->route == TENSOR_CPU_BY_COLUMNS && plan->runs[W] && plan->axes[W].stride > 1 &&
        plan->axes[D].taps * plan->axes[H].taps == 1 &&
        (plan->interleaves || plan->channels >> plan->lane_bits))
        plan->has_rows = false;
}
