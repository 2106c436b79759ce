/* Drives the window kernels, and uses them for max with indices and for scaled Lp. */
#include "window_driver.h"

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { BAND_BYTES = 131072, FEWEST_PLANES = 16, SMALL_BOX = 64 };

/* The loops over a box: the channels, and then the axes from the inside out. */
enum { CHANNELS, WIDTH, LOOPS = 1 + TENSOR_MAX_SPATIAL };

void tensor_cpu_plan_windows(tensor_cpu_window_plan *plan, const tensor_port_pool *request,
                             int64_t channels)
{
    /* A band is small enough that its edges find the input still in cache. */
    double bytes = (double)channels * tensor_cpu_size(request->dtype);
    int64_t stretches = 0;
    for (int a = W; a >= D; a--) {
        plan->axes[a] = tensor_cpu_make_axis(&request->axes[a], false);
        const tensor_cpu_axis *axis = &plan->axes[a];
        const int64_t fits = a == W ? axis->outputs : BAND_BYTES / (bytes * axis->stride) + 1;
        if (!plan->box[a])
            plan->box[a] =
                tensor_cpu_min(tensor_cpu_min(fits, axis->outputs), TENSOR_CPU_LONGEST_RANGE);
        bytes *= tensor_cpu_extent(axis, plan->box[a]);
        stretches += plan->box[a];
    }
    plan->boxes = tensor_cpu_box_count(plan->axes, plan->box);
    plan->scratch_bytes = 0;
    tensor_cpu_reserve(&plan->scratch_bytes, stretches * sizeof(tensor_cpu_stretch));
}

void tensor_cpu_start_windows(tensor_cpu_range *ranges, const tensor_cpu_window_plan *plan,
                              char *scratch)
{
    tensor_cpu_stretch *room = (tensor_cpu_stretch *)scratch;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; room += plan->box[a++])
        ranges[a] = (tensor_cpu_range){.stretches = room};
}

/* Chooses the loop to spread across the lanes, and puts it first. That is the densest in memory,
 * unless it fills under half a vector and another is longer. */
static void choose_lanes(tensor_cpu_loop *loops, int lanes)
{
    tensor_cpu_sort_loops(loops, LOOPS, TENSOR_CPU_INPUT);
    const int depth = tensor_cpu_merge_loops(loops, LOOPS);
    int best = 0;
    for (int i = 1; i < depth; i++)
        if (2 * loops[best].count < lanes && loops[i].count > loops[best].count)
            best = i;
    const tensor_cpu_loop first = loops[0];
    loops[0] = loops[best];
    loops[best] = first;
}

static void run_stretches(const tensor_cpu_window_plan *plan, const tensor_cpu_range *ranges,
                          const tensor_cpu_view *views, int64_t channels,
                          const tensor_cpu_stretch *const *stretches, tensor_cpu_ahead *ahead)
{
    tensor_cpu_windows job = {
        .p = plan->p, .trusted = plan->trusted, .carry_gap = plan->carry_gap, .ahead = ahead};
    tensor_cpu_loop loops[LOOPS] = {{.count = channels}};
    int64_t start[TENSOR_CPU_ARRAYS] = {0}, cell_step = 1;
    for (int a = W; a >= D; cell_step *= plan->axes[a--].inputs) {
        const tensor_cpu_stretch *s = stretches[a];
        tensor_cpu_loop *loop = &loops[WIDTH + W - a];
        loop->count = s->outputs;
        job.taps[a].count = s->count;
        for (int i = 0; i < TENSOR_CPU_ARRAYS; i++) {
            const int64_t step = i == TENSOR_CPU_CELL ? cell_step : views[i].step[a];
            const bool over_cells =
                i == TENSOR_CPU_SUMS ? plan->writes_cells : i != TENSOR_CPU_VALUES;
            start[i] += (over_cells ? ranges[a].low + s->first : ranges[a].begin + s->start) * step;
            loop->step[i] = (over_cells ? s->advance : 1) * step;
            job.taps[a].step[i] = s->count > 1 ? plan->axes[a].step * step : 0;
        }
    }
    for (int i = 0; i < TENSOR_CPU_CELL; i++)
        loops[CHANNELS].step[i] = views[i].channel;
    if (!plan->along_channels)
        choose_lanes(loops, plan->lanes);
    job.lanes = loops[0];
    job.repeat = loops[1];
    /* Lanes that share a cell cannot add to it at once. */
    if (plan->writes_cells && job.lanes.step[TENSOR_CPU_SUMS] == 0)
        job.lanes.count = 1;
    loops[1] = loops[0];
    loops[1].count /= job.lanes.count;

    tensor_cpu_turn turn = {0};
    do {
        for (int i = 0; i < TENSOR_CPU_CELL; i++)
            job.at[i] = views[i].at + start[i] + turn.offset[i];
        job.cell = start[TENSOR_CPU_CELL] + turn.offset[TENSOR_CPU_CELL];
        plan->kernel(&job);
    } while (tensor_cpu_next_turn(&turn, loops + 1, LOOPS - 1));
}

/* Starts each row at its middle stretch. A narrow stretch at the edge would otherwise be first to
 * touch every row, and take all the cache misses. */
void tensor_cpu_run_windows(const tensor_cpu_window_plan *plan, tensor_cpu_range *ranges,
                            const tensor_cpu_view *views, int64_t channels, int64_t box,
                            tensor_cpu_ahead *ahead)
{
    tensor_cpu_cut_box(ranges, plan->axes, plan->box, box);
    const int64_t across = ranges[W].count;
    for (int64_t d = 0; d < ranges[D].count; d++)
        for (int64_t h = 0; h < ranges[H].count; h++)
            for (int64_t w = across / 2; w < across / 2 + across; w++)
                run_stretches(plan, ranges, views, channels,
                              (const tensor_cpu_stretch *[]){ranges[D].stretches + d,
                                                             ranges[H].stretches + h,
                                                             ranges[W].stretches + w % across},
                              ahead);
}

/* ---- Forward passes ---- */

typedef struct forward {
    tensor_cpu_window_plan windows;
    tensor_cpu_view views[TENSOR_CPU_CELL];
    int64_t channels, block, blocks;
} forward;

static void run_items(const void *context, char *scratch, int64_t first, int64_t end)
{
    const forward *plan = context;
    tensor_cpu_range ranges[TENSOR_MAX_SPATIAL];
    tensor_cpu_start_windows(ranges, &plan->windows, scratch);
    for (int64_t item = first; item < end; item++) {
        const int64_t part = item / plan->windows.boxes,
                      channel = part % plan->blocks * plan->block;
        tensor_cpu_view views[TENSOR_CPU_CELL];
        for (int i = 0; i < TENSOR_CPU_CELL; i++)
            views[i] = tensor_cpu_view_at(plan->views[i], part / plan->blocks, channel);
        tensor_cpu_run_windows(&plan->windows, ranges, views,
                               tensor_cpu_min(plan->block, plan->channels - channel),
                               item % plan->windows.boxes, NULL);
    }
}

static int64_t plane_cells(const tensor_port_pool *request)
{
    return request->axes[D].input * request->axes[H].input * request->axes[W].input;
}

/* Returns the number of items. The caller has set the kernel, and may have set the box. */
static int64_t plan_forward(forward *plan, const tensor_port_pool *request)
{
    plan->views[TENSOR_CPU_INPUT] = tensor_cpu_view_of(&request->input);
    plan->views[TENSOR_CPU_VALUES] = tensor_cpu_view_of(&request->output);
    plan->views[TENSOR_CPU_INDICES] =
        tensor_cpu_view_of(request->has_indices ? &request->indices : &request->output);
    plan->block = plan->channels = request->channels;
    if (!tensor_cpu_channels_are_inner(&request->input)) {
        /* Short rows leave lanes idle, which other planes can fill. */
        const int64_t fewest = request->axes[W].output < FEWEST_PLANES ? FEWEST_PLANES : 1;
        const int64_t fits = BAND_BYTES / tensor_cpu_size(request->dtype) / plane_cells(request);
        plan->block = tensor_cpu_min(tensor_cpu_max(fits, fewest), plan->channels);
    }
    plan->blocks = tensor_cpu_ceil(plan->channels, plan->block);
    tensor_cpu_plan_windows(&plan->windows, request, plan->block);
    return request->batch * plan->blocks * plan->windows.boxes;
}

tensor_status tensor_cpu_argmax(const tensor_port_call *call, const tensor_port_pool *request)
{
    const tensor_cpu *cpu = call->device;
    const bool far = plane_cells(request) > INT32_MAX;
    forward plan = {
        .windows = {(far ? cpu->window->argmax_far : cpu->window->argmax)[request->dtype],
                    .lanes =
                        cpu->vector_bytes / (far || tensor_cpu_size(request->dtype) == 8 ? 8 : 4)}};
    const int64_t items = plan_forward(&plan, request);
    return tensor_cpu_share(call, request, run_items, &plan, items, plan.windows.scratch_bytes);
}

/* Scaled Lp runs after the output has been written, so it must not fail for lack of memory. Its
 * boxes are therefore small enough for their stretches to fit on the stack. */
static void run_small_items(const void *context, char *scratch, int64_t first, int64_t end)
{
    tensor_cpu_stretch stretches[TENSOR_MAX_SPATIAL * SMALL_BOX];
    (void)scratch;
    run_items(context, (char *)stretches, first, end);
}

tensor_status tensor_cpu_scaled_lp(const tensor_port_call *call, const tensor_port_pool *request,
                                   double trusted)
{
    const tensor_cpu *cpu = call->device;
    forward plan = {.windows = {cpu->window->lp[request->dtype],
                                cpu->vector_bytes / tensor_cpu_accumulator_size(request->dtype),
                                request->p, .trusted = trusted}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        plan.windows.box[a] = tensor_cpu_min(request->axes[a].output, SMALL_BOX);
    return tensor_cpu_share(call, request, run_small_items, &plan, plan_forward(&plan, request), 0);
}
