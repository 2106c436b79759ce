/* Makes a plan: sets up its axes and its views of the arrays, and has the plan_*.c files choose the
 * rest. No choice depends on the thread count, so the bits of the result do not either. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* A request this small may be in the last-level cache, where prefetching only slows it down. */
enum { CACHED_BYTES = 16 << 20 };

enum {
    NARROWEST_PIXEL = 16, /* In bytes, of those that are wide. */
    FOLDED_ROW = 64       /* The most cells in a row that fold_global_row() makes. */
};

/* 0 if the array may have gaps. */
static int64_t dense_bytes(const tensor_port_array *array)
{
    tensor_cpu_loop loops[2 + TENSOR_MAX_SPATIAL];
    for (int i = 0; i < 2 + TENSOR_MAX_SPATIAL; i++)
        loops[i] = (tensor_cpu_loop){array->shape[i], {array->strides[i]}};
    tensor_cpu_sort_loops(loops, 2 + TENSOR_MAX_SPATIAL, 0);
    if (tensor_cpu_merge_loops(loops, 2 + TENSOR_MAX_SPATIAL) > 1 || loops[0].step[0] != 1)
        return 0;
    return loops[0].count * tensor_cpu_size(array->dtype);
}

static double byte_count(const tensor_port_array *array)
{
    double bytes = tensor_cpu_size(array->dtype);
    for (int i = 0; i < array->ndim; i++)
        bytes *= array->shape[i];
    return bytes;
}

static void set_axis(tensor_cpu_plan *plan, int a, const tensor_port_axis *given)
{
    plan->forward[a] = tensor_cpu_make_axis(given, false);
    plan->axes[a] = plan->backward ? tensor_cpu_make_axis(given, true) : plan->forward[a];
}

static const tensor_port_axis unit_axis = {1, 1, 1, 1, 1, 0, 0};

/* A width of one cell would leave the vectors nothing to run along, so the other axes move in. */
static void drop_unit_width(tensor_cpu_plan *plan)
{
    for (int turn = 0; turn < W; turn++) {
        const tensor_port_axis *w = &plan->forward[W].given;
        if (w->input > 1 || w->output > 1 || w->kernel > 1)
            return;
        for (int a = W; a >= D; a--) {
            set_axis(plan, a, a > D ? &plan->forward[a - 1].given : &unit_axis);
            plan->from.step[a] = a > D ? plan->from.step[a - 1] : 0;
            plan->to.step[a] = a > D ? plan->to.step[a - 1] : 0;
        }
    }
}

/* Each plane becomes an image of one channel. */
static void take_planes(tensor_cpu_plan *plan)
{
    const tensor_port_pool *request = plan->request;
    plan->pack = plan->axes[W].inputs > 1 && plan->from.step[W] != plan->size;
    plan->unpack = plan->axes[W].outputs > 1 && plan->to.step[W] != plan->size;
    plan->channels = 1;
    if (request->channels == 1)
        return;
    plan->from_batch_step = plan->from.image;
    plan->to_batch_step = plan->to.image;
    plan->from.image = plan->from.channel;
    plan->to.image = plan->to.channel;
    const bool joins = plan->from_batch_step == request->channels * plan->from.image &&
                       plan->to_batch_step == request->channels * plan->to.image;
    plan->batches = joins ? 1 : request->batch;
    plan->images = request->channels * (joins ? request->batch : 1);
}

/* Where the outer axes are not pooled, each of their slices is a plane of its own. */
static void split_planes(tensor_cpu_plan *plan)
{
    for (int a = D; a < W; a++) {
        const tensor_port_axis *axis = &plan->forward[a].given;
        if (axis->kernel != 1 || axis->stride != 1)
            return;
        if (axis->input == 1)
            continue;
        if (plan->images > 1 && (plan->from.image != axis->input * plan->from.step[a] ||
                                 plan->to.image != axis->input * plan->to.step[a]))
            return;
        plan->images *= axis->input;
        plan->from.image = plan->from.step[a];
        plan->to.image = plan->to.step[a];
        set_axis(plan, a, &unit_axis);
    }
}

static void choose_views(tensor_cpu_plan *plan)
{
    const tensor_port_pool *request = plan->request;
    const tensor_port_array *from = tensor_cpu_source(request), *to = tensor_cpu_target(request);
    plan->from = tensor_cpu_view_of(from);
    plan->to = tensor_cpu_view_of(to);
    plan->dense_bytes = dense_bytes(from);
    plan->prefetches = plan->dense_bytes && byte_count(from) + byte_count(to) > CACHED_BYTES;
    plan->batches = 1;
    plan->images = request->batch;
    plan->channels = request->channels;
    drop_unit_width(plan);
    if (!tensor_cpu_channels_are_inner(from) || !tensor_cpu_channels_are_inner(to))
        take_planes(plan);
    split_planes(plan);
    plan->is_wide = plan->channels * plan->partial >= NARROWEST_PIXEL;
}

static bool is_global(const tensor_port_axis *a)
{
    return a->kernel == a->input && a->dilation == 1 && a->output == 1 && a->pad_begin == 0;
}

/* Where one window covers adjacent rows whole, they are one long row. Narrow pixels of several
 * channels are better left in rows, which fill the vectors. */
static void join_global_axes(tensor_cpu_plan *plan)
{
    const tensor_cpu_view *cells = plan->backward ? &plan->to : &plan->from;
    tensor_port_axis row = plan->forward[W].given;
    if (!is_global(&row) || (!plan->is_wide && cells->step[W] != plan->size))
        return;
    for (int a = H; a >= D && is_global(&plan->forward[a].given); a--) {
        if (plan->forward[a].inputs > 1 && cells->step[a] != row.input * cells->step[W])
            break;
        row.kernel = row.stride = row.input *= plan->forward[a].inputs;
        set_axis(plan, a, &unit_axis);
    }
    set_axis(plan, W, &row);
}

/* The reverse: one long row of short pixels that is one window is folded into rows, which fill a
 * block of vectors. */
static void fold_global_row(tensor_cpu_plan *plan)
{
    const tensor_port_axis *w = &plan->forward[W].given, *h = &plan->forward[H].given;
    if (!tensor_cpu_has_short_pixels(plan) || plan->channels == 1 || plan->backward ||
        !is_global(w) || !is_global(h) || h->input > 1 || w->input < FOLDED_ROW)
        return;
    /* Wide pixels take the fewest cells that fill a block, and narrow ones the most. */
    const int64_t by = plan->is_wide ? 1 : -1;
    int64_t width =
        plan->is_wide ? tensor_cpu_ceil(TENSOR_CPU_BLOCK_VECTORS << plan->lane_bits, plan->channels)
                      : FOLDED_ROW;
    while (width <= FOLDED_ROW && w->input % width)
        width += by;
    if (width > FOLDED_ROW)
        return;
    const int64_t rows = w->input / width;
    plan->from.step[H] = width * plan->from.step[W];
    set_axis(plan, H, &(tensor_port_axis){rows, 1, rows, rows, 1, 0, 0});
    set_axis(plan, W, &(tensor_port_axis){width, 1, width, width, 1, 0, 0});
}

/* Whether every window of an axis gives an average the same divisor and the same bias. */
static bool is_uniform(const tensor_port_pool *request, const tensor_port_axis *a)
{
    const bool overhangs = (a->output - 1) * a->stride + (a->kernel - 1) * a->dilation >=
                           a->input + a->pad_begin + a->pad_end;
    return tensor_cpu_is_unclipped(a) ||
           (!request->zero_point &&
            (request->divisor || (request->include_pad && a->kernel && !overhangs)));
}

void tensor_cpu_make_plan(tensor_cpu_plan *plan, const tensor_cpu *cpu,
                          const tensor_port_pool *request)
{
    *plan = (tensor_cpu_plan){
        .cpu = cpu, .request = request, .backward = request->pass == TENSOR_PORT_BACKWARD};
    plan->is_uniform = true;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        set_axis(plan, a, &request->axes[a]);
        plan->is_uniform &= is_uniform(request, &plan->forward[a].given);
    }
    tensor_cpu_choose_kind(plan);
    tensor_cpu_plan_weights(plan);
    choose_views(plan);
    join_global_axes(plan);
    fold_global_row(plan);
    tensor_cpu_choose_route(plan);
    tensor_cpu_choose_item(plan);
    tensor_cpu_lay_out_scratch(plan);
}
