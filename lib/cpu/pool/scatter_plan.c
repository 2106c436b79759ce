/* Chooses the boxes, the blocks of channels and the scratch of a scatter. */
#include "scatter.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

enum { BOX_BYTES = 65536, PLANE_CHANNELS = 16, RING_CHANNELS = 512 };
enum { MOST_SPREAD_TAPS = 16 };

typedef tensor_cpu_scatter_plan scatter;

int64_t tensor_cpu_window_edge(const tensor_port_axis *axis, int64_t output, bool end)
{
    if (axis->kernel == 0) {
        const tensor_port_span span = tensor_port_window(axis, output);
        return span.first + end * span.count;
    }
    const int64_t reach = end ? (axis->kernel - 1) * axis->dilation + 1 : 0;
    return tensor_cpu_min(tensor_cpu_max(output * axis->stride - axis->pad_begin + reach, 0),
                          axis->input);
}

/* The step from cell to cell of the result if its planes are evenly spaced, and otherwise 0. */
static int64_t linear_step(const scatter *plan)
{
    tensor_cpu_loop loops[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[W - a] = (tensor_cpu_loop){plan->cell_sizes[a], {plan->arrays.views->step[a]}};
    return tensor_cpu_merge_loops(loops, TENSOR_MAX_SPATIAL) == 1 ? loops[0].step[0] : 0;
}

/* The most windows that hold one cell, or more. */
static double overlap(const tensor_port_pool *request)
{
    double windows = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        if (request->axes[a].output > 1)
            windows *= tensor_cpu_make_axis(&request->axes[a], true).taps;
    return windows;
}

/* Returns the planes that fit a box. Interleaved channels are split only to bound the scratch, or
 * to give the threads work. */
static int64_t choose_block(scatter *plan)
{
    tensor_cpu_arrays *arrays = &plan->arrays;
    const bool unpool = plan->request->pass == TENSOR_PORT_UNPOOL;
    const int64_t fewest = !arrays->channels_inner      ? 1
                           : plan->in_scratch && unpool ? PLANE_CHANNELS
                           : plan->in_scratch || arrays->images < plan->cpu->threads
                               ? RING_CHANNELS
                               : arrays->channels;
    const int64_t planes = BOX_BYTES / tensor_cpu_size(plan->sum_dtype) / plan->room;
    arrays->block =
        tensor_cpu_min(tensor_cpu_max(planes / fewest * fewest, fewest), arrays->channels);
    return planes;
}

/* Cuts the planes into boxes, whose rows are whole unless a plane is one row. The ring spans the
 * unfinished cells of the outermost axis that has several at once. */
static void choose_boxes(scatter *plan)
{
    const int64_t *sizes = plan->cell_sizes;
    double fits = (double)BOX_BYTES / tensor_cpu_size(plan->sum_dtype) / plan->arrays.block;
    int64_t span = 0, slab = plan->room;
    for (int a = D; a <= W; a++) {
        const tensor_port_axis *given = &plan->request->axes[a];
        const tensor_cpu_axis axis = tensor_cpu_make_axis(given, false);
        slab /= sizes[a];
        fits /= axis.stride;
        if (a < W || sizes[W] == plan->room)
            plan->box[a] = tensor_cpu_min(tensor_cpu_max(fits / slab, 1), axis.outputs);
        const int64_t box = plan->box[a], last = (axis.outputs - 1) / box * box;
        const int64_t cells =
            tensor_cpu_max(tensor_cpu_max(tensor_cpu_extent(&axis, box), box * axis.stride),
                           sizes[a] - tensor_cpu_window_edge(given, last, false));
        if (!span && (cells > 1 || axis.outputs > sizes[a]))
            span = tensor_cpu_min(cells, sizes[a]) * slab;
    }
    if (plan->in_scratch && span < plan->room / 2) {
        plan->room = INT64_C(1) << (64 - __builtin_clzll(tensor_cpu_max(span - 1, 1)));
        plan->mask = plan->room - 1;
    }
}

/* Windows that are spread need no clearing if they leave no cell out. */
static void plan_spreading(scatter *plan)
{
    const tensor_port_pool *request = plan->request;
    const tensor_cpu_arrays *arrays = &plan->arrays;
    const int size = tensor_cpu_size(request->dtype);
    const int64_t fewest = (arrays->channels - 1) % arrays->block + 1;
    bool suits = plan->cpu->window->spread[request->dtype] && arrays->channels_inner &&
                 arrays->views[1].channel == size && arrays->views[2].channel == 8 &&
                 fewest * size >= plan->cpu->vector_bytes,
         covers = true;
    double taps = 1, reach = 0;
    for (int a = D; suits && a <= W; a++) {
        const tensor_cpu_axis axis = tensor_cpu_make_axis(&request->axes[a], false);
        const tensor_port_span last = tensor_port_window(&axis.given, axis.outputs - 1);
        taps *= axis.taps;
        reach = reach * axis.inputs + (axis.taps - 1.0) * axis.step;
        suits = plan->box[a] <= TENSOR_CPU_LONGEST_RANGE;
        covers &= axis.step == 1 && axis.given.kernel >= axis.given.stride &&
                  last.first + last.count == axis.inputs;
    }
    plan->spreads = suits && taps <= MOST_SPREAD_TAPS && reach <= UINT16_MAX;
    if (plan->spreads) {
        plan->needs_clearing = !covers;
        tensor_cpu_plan_spread(&plan->windows, plan->cpu, request, plan->box);
    }
}

void tensor_cpu_plan_scatter(scatter *plan, const tensor_cpu *cpu, const tensor_port_pool *request)
{
    const bool unpool = request->pass == TENSOR_PORT_UNPOOL;
    const bool is_lp = !unpool && request->mode == TENSOR_POOL_LP;
    const tensor_port_array *values = unpool ? &request->input : &request->grad_output;
    const tensor_port_array *result = unpool ? &request->output : &request->grad_input;
    const int64_t *sizes = result->shape + 2, *outputs = values->shape + 2;
    const double windows = unpool ? 1 : overlap(request);
    const bool adds = is_lp || windows > 1, carries = tensor_cpu_needs_carry(windows);
    *plan =
        (scatter){cpu,
                  request,
                  tensor_cpu_arrays_of(result, values, is_lp ? &request->input : &request->indices),
                  outputs,
                  sizes,
                  adds ? tensor_dtype_accumulator(request->dtype) : request->dtype,
                  is_lp,
                  adds,
                  .box = {outputs[D], outputs[H], outputs[W]},
                  .room = sizes[D] * sizes[H] * sizes[W],
                  .mask = -1,
                  .needs_clearing = true};
    plan->linear_step = linear_step(plan);
    plan->ahead_step = tensor_cpu_min(plan->room * tensor_cpu_size(request->dtype) /
                                          (outputs[D] * outputs[H] * outputs[W]),
                                      TENSOR_CPU_LINE / 4);
    plan->channels_inner = plan->arrays.channels_inner;
    const bool widens = plan->sum_dtype != request->dtype;
    plan->in_scratch = carries || widens || plan->linear_step == 0;
    if (is_lp) {
        tensor_cpu_plan_windows(&plan->windows, cpu, request, &plan->arrays);
        plan->in_scratch |= plan->windows.channels_inner != plan->channels_inner;
        plan->channels_inner = plan->windows.channels_inner;
    } else if (choose_block(plan) < plan->arrays.block && !unpool) {
        choose_boxes(plan);
    }
    if (!unpool && !adds && !plan->in_scratch)
        plan_spreading(plan);
    const int64_t bytes = plan->arrays.block * tensor_cpu_size(plan->sum_dtype);
    plan->scratch_bytes = plan->windows.scratch_bytes;
    if (plan->in_scratch)
        plan->sums_at = tensor_cpu_reserve(&plan->scratch_bytes, plan->room * bytes);
    if (carries)
        plan->windows.carry_gap = plan->carry_gap =
            tensor_cpu_reserve(&plan->scratch_bytes, plan->room * bytes) - plan->sums_at;
    const int64_t box_bytes = plan->box[D] * plan->box[H] * plan->box[W] * bytes;
    if (widens && !is_lp)
        plan->values_at = tensor_cpu_reserve(&plan->scratch_bytes, box_bytes);
}
