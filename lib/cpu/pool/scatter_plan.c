/* Chooses the bands, the blocks of channels and the scratch of a scatter. */
#include "scatter.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

enum { BAND_BYTES = 32768, PLANE_CHANNELS = 16, BAND_CHANNELS = 512, FEWEST_LANES = 8 };

typedef tensor_cpu_scatter_plan scatter;

/* The step from cell to cell of the result if its planes are evenly spaced, and otherwise 0. */
static int64_t linear_step(const scatter *plan)
{
    tensor_cpu_loop loops[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[W - a] = (tensor_cpu_loop){plan->cell_sizes[a], {plan->result.step[a]}};
    return tensor_cpu_merge_loops(loops, TENSOR_MAX_SPATIAL) == 1 ? loops[0].step[0] : 0;
}

static void choose_sizes(scatter *plan)
{
    const int64_t *sizes = plan->cell_sizes, fits = BAND_BYTES / tensor_cpu_size(plan->sum_dtype);
    plan->axis = sizes[D] > 1 ? D : sizes[H] > 1 ? H : W;
    plan->room = plan->slabs = sizes[plan->axis];
    plan->slab = sizes[D] * sizes[H] * sizes[W] / plan->slabs;

    const bool keeps_planes = plan->in_scratch && !plan->by_bands;
    const int64_t fewest = !plan->channels_inner ? 1
                           : keeps_planes        ? PLANE_CHANNELS
                                                 : BAND_CHANNELS;
    const int64_t planes = fits / (plan->slab * plan->slabs) / fewest * fewest;
    plan->block = tensor_cpu_min(tensor_cpu_max(planes, fewest), plan->request->channels);
    plan->blocks = tensor_cpu_ceil(plan->request->channels, plan->block);
    plan->band = plan->value_sizes[plan->axis];
    const int64_t values = plan->value_sizes[D] * plan->value_sizes[H] * plan->value_sizes[W];
    plan->ahead_step =
        tensor_cpu_min(plan->slab * plan->slabs * tensor_cpu_size(plan->request->dtype) / values,
                       TENSOR_CPU_LINE / 4);
    if (!plan->by_bands || planes >= plan->block)
        return;
    const tensor_cpu_axis axis = tensor_cpu_make_axis(&plan->request->axes[plan->axis], false);
    plan->band = tensor_cpu_min(fits / (plan->slab * plan->block * axis.stride) + 1, plan->band);
    plan->room = tensor_cpu_min(2 * tensor_cpu_extent(&axis, plan->band), plan->slabs);
}

/* Vectors pay for the gradient of max where channels are dense and windows small. */
static void plan_offers(scatter *plan)
{
    const tensor_port_pool *request = plan->request;
    tensor_cpu_window_plan windows = {plan->cpu->window->max_gradient[request->dtype],
                                      .along_channels = true};
    bool suits = plan->channels_inner && request->channels >= FEWEST_LANES &&
                 tensor_cpu_channels_are_inner(&request->grad_output) &&
                 tensor_cpu_channels_are_inner(&request->indices) &&
                 plan->slab * plan->slabs <= INT32_MAX;
    double taps = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) { /* Each band is one box. */
        windows.box[a] = a == plan->axis ? plan->band : plan->value_sizes[a];
        suits &= windows.box[a] <= TENSOR_CPU_LONGEST_RANGE;
        taps *= tensor_cpu_make_axis(&request->axes[a], false).taps;
    }
    if (!windows.kernel || !suits || taps > TENSOR_CPU_MOST_GRADIENT_TAPS)
        return;
    plan->windows = windows;
    tensor_cpu_plan_windows(&plan->windows, request, plan->block);
}

/* The most windows that hold one cell. */
static double overlap(const tensor_port_pool *request)
{
    double windows = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        windows *= tensor_cpu_make_axis(&request->axes[a], true).taps;
    return windows;
}

void tensor_cpu_plan_scatter(scatter *plan, const tensor_cpu *cpu, const tensor_port_pool *request)
{
    const bool unpool = request->pass == TENSOR_PORT_UNPOOL;
    const tensor_port_array *values = unpool ? &request->input : &request->grad_output;
    const tensor_port_array *result = unpool ? &request->output : &request->grad_input;
    *plan =
        (scatter){cpu,
                  request,
                  .values = tensor_cpu_view_of(values),
                  .result = tensor_cpu_view_of(result),
                  .value_sizes = values->shape + 2,
                  .cell_sizes = result->shape + 2,
                  .sum_dtype = unpool ? request->dtype : tensor_dtype_accumulator(request->dtype),
                  .is_lp = !unpool && request->mode == TENSOR_POOL_LP,
                  .by_bands = !unpool && request->mode == TENSOR_POOL_MAX,
                  .channels_inner = tensor_cpu_channels_are_inner(result)};
    plan->source = tensor_cpu_view_of(plan->is_lp ? &request->input : &request->indices);
    plan->linear_step = linear_step(plan);
    const bool carries = !unpool && tensor_cpu_needs_carry(overlap(request));
    plan->in_scratch = carries || plan->sum_dtype != request->dtype || plan->linear_step == 0;
    choose_sizes(plan);
    const int size = tensor_cpu_size(plan->sum_dtype);
    int64_t sums_bytes = 0;
    tensor_cpu_reserve(&sums_bytes,
                       plan->in_scratch * plan->block * plan->room * plan->slab * size);
    plan->carry_gap = carries * sums_bytes;
    if (plan->is_lp) {
        plan->windows = (tensor_cpu_window_plan){
            cpu->window->lp_gradient[request->dtype], cpu->vector_bytes / size, request->p,
            .carry_gap = plan->carry_gap, .writes_cells = true};
        tensor_cpu_plan_windows(&plan->windows, request, plan->block);
    } else if (plan->by_bands && !carries) {
        plan_offers(plan);
    }
    plan->scratch_bytes = plan->windows.scratch_bytes + sums_bytes + plan->carry_gap;
}
