/* Makes a plan: sets up its axes and its views of the arrays, and has the plan_*.c files choose the
 * rest. No choice depends on the thread count, so the bits of the result do not either. */
#include "plan.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };

/* A request this small may be in the last-level cache, where prefetching only slows it down. */
enum { CACHED_BYTES = 16 << 20 };

/* The address at which a dense array ends. 0 if the array may have gaps. */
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

void tensor_cpu_make_plan(tensor_cpu_plan *plan, const tensor_cpu *cpu,
                          const tensor_port_pool *request)
{
    *plan = (tensor_cpu_plan){
        .cpu = cpu, .request = request, .backward = request->pass == TENSOR_PORT_BACKWARD};
    plan->is_uniform = true;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        plan->forward[a] = tensor_cpu_make_axis(&request->axes[a], false);
        plan->axes[a] = tensor_cpu_make_axis(&request->axes[a], plan->backward);
        plan->is_uniform &= tensor_cpu_is_unclipped(&plan->forward[a].given);
    }
    tensor_cpu_choose_kind(plan);
    tensor_cpu_plan_weights(plan);
    choose_views(plan);
    join_global_axes(plan);
    tensor_cpu_choose_route(plan);
    tensor_cpu_choose_item(plan);
    tensor_cpu_lay_out_scratch(plan);
    const tensor_port_axis *w = &plan->axes[W].given;
    plan->row_padding =
        plan->backward ? (w->kernel - 1) * w->dilation - w->pad_begin : w->pad_begin;
}
