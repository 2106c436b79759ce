/* Chooses a plan's route. A cost here is a rough count of vector operations for each output. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

enum {
    RUNNING_TAPS = 6, /* The shortest window for which a running max pays. */
    MOST_GATES = 7,   /* The longest window for which gates pay. */
    GATED_VECTORS = 8 /* A row of this many vectors fills its lanes well enough without gates. */
};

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
    /* With more than nine taps, loop overhead doubles the cost unless four vectors share it. */
    const int loops = rows * w->taps > 9 && plan->channels >> plan->lane_bits < 4 ? 2 : 1;
    const double direct = rows * w->taps * tap * loops;
    const double by_columns = rows * w->stride * tap + w->taps + 6;
    /* Working along rows fills the lanes that a single pixel would leave idle. */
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
    return w->kernel == 2 && w->stride == 2 && w->dilation == 1 && tensor_cpu_is_unclipped(w) &&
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
    case TENSOR_CPU_BY_PIXELS:
    case TENSOR_CPU_BY_GATES: plan->has_rows = true; break;
    case TENSOR_CPU_BY_SLIDING:
    case TENSOR_CPU_BY_HALVING:
    case TENSOR_CPU_BY_STUFFING: plan->has_rows = plan->pads_rows = true; break;
    }
}

void tensor_cpu_choose_route(tensor_cpu_plan *plan)
{
    const tensor_cpu_axis *h = &plan->axes[H];
    const bool divides = plan->request->mode == TENSOR_POOL_AVG && !plan->divides_late;
    plan->stage = plan->request->mode == TENSOR_POOL_LP || weighs_gradient_first(plan);
    plan->weighs_outputs = divides && !plan->stage;
    set_route(plan, tensor_cpu_has_wide_pixels(plan) ? wide_route(plan) : narrow_route(plan));
    plan->weighs_stretches =
        divides && !plan->is_uniform &&
        (tensor_cpu_has_wide_pixels(plan) || plan->route == TENSOR_CPU_BY_PAIRS);
    if (plan->route == TENSOR_CPU_BY_PIXELS && plan->channels > 1)
        /* Storing a pixel overwrites the start of the next, so they must be written in order. */
        plan->axes[W].period = 1;
    if (!plan->has_rows)
        return;
    plan->runs[H] = plan->axes[D].taps == 1 && can_run(plan, H);
    plan->runs[W] = tensor_cpu_has_wide_pixels(plan) && can_run(plan, W);
    /* Convert each cell once, beforehand, if many windows would otherwise each convert it. */
    plan->stage |= plan->runs[H] || (plan->kind != plan->partial_kind && h->taps >= 4 * h->stride);
}
