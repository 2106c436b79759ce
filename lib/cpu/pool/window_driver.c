/* Drives the window kernels, and uses them for max with indices and for scaled Lp. */
#include "window_driver.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { INPUT = TENSOR_CPU_INPUT, VALUES = TENSOR_CPU_VALUES, INDICES = TENSOR_CPU_INDICES };
enum { CELL = TENSOR_CPU_CELL };
enum { BAND_BYTES = 131072, MOST_TILE_BYTES = 1 << 24, SMALL_BOX = 64, FEWEST_MASKED = 3 };
enum { FEWEST_PLANES = 16, FEWEST_CHANNELS = 64, LONG_ROW = 16, LONG_WINDOW = 128 };

/* The loops over a box: the channels, and then the axes from the inside out. */
enum { CHANNELS, WIDTH, LOOPS = 1 + TENSOR_MAX_SPATIAL };

typedef tensor_cpu_window_plan window_plan;

/* ---- Arrays ---- */

tensor_cpu_arrays tensor_cpu_arrays_of(const tensor_port_array *first,
                                       const tensor_port_array *second,
                                       const tensor_port_array *third)
{
    tensor_cpu_arrays arrays = {
        {tensor_cpu_view_of(first), tensor_cpu_view_of(second), tensor_cpu_view_of(third)},
        first->shape[0],
        first->shape[1],
        .channels_inner = tensor_cpu_channels_are_inner(first)};
    bool joins = !arrays.channels_inner;
    for (tensor_cpu_view *view = arrays.views; view < arrays.views + CELL; view++) {
        view->channel = arrays.channels == 1 ? view->image : view->channel;
        joins &= (uint64_t)view->image == (uint64_t)view->channel * arrays.channels;
    }
    if (joins) {
        arrays.channels *= arrays.images;
        arrays.images = 1;
    }
    arrays.block = arrays.channels;
    return arrays;
}

int64_t tensor_cpu_block_count(const tensor_cpu_arrays *arrays)
{
    return arrays->images * tensor_cpu_ceil(arrays->channels, arrays->block);
}

int64_t tensor_cpu_block_at(tensor_cpu_view *views, const tensor_cpu_arrays *arrays, int64_t block)
{
    const int64_t blocks = tensor_cpu_ceil(arrays->channels, arrays->block);
    const int64_t channel = block % blocks * arrays->block;
    for (int i = 0; i < CELL; i++)
        views[i] = tensor_cpu_view_at(arrays->views[i], block / blocks, channel);
    return tensor_cpu_min(arrays->block, arrays->channels - channel);
}

tensor_cpu_view tensor_cpu_dense_view(char *at, const int64_t *sizes, int64_t channels, int size,
                                      bool channels_inner)
{
    const int64_t cell = channels_inner ? channels * size : size, row = sizes[W] * cell;
    return (tensor_cpu_view){
        at, 0, channels_inner ? size : sizes[D] * sizes[H] * row, {sizes[H] * row, row, cell}};
}

void tensor_cpu_copy_planes(const tensor_cpu *cpu, const tensor_cpu_view *to, tensor_dtype to_dtype,
                            const tensor_cpu_view *from, tensor_dtype from_dtype,
                            const int64_t *sizes, int64_t channels)
{
    const tensor_port_elementwise copy = {.output.dtype = to_dtype, .input.dtype = from_dtype};
    tensor_cpu_loop loops[LOOPS] = {{channels, {from->channel, to->channel}}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[WIDTH + W - a] = (tensor_cpu_loop){sizes[a], {from->step[a], to->step[a]}};
    tensor_cpu_walk(cpu, &copy, to->at, from->at, loops, LOOPS);
}

/* ---- Planning ---- */

static int lanes_of(const window_plan *plan, int least_size)
{
    const int size = tensor_cpu_max(tensor_cpu_size(plan->kernel_dtype), least_size);
    return plan->cpu->vector_bytes >> __builtin_ctz(size);
}

/* Whether planes are better taken side by side than one after another. A plane alone will do if
 * its rows make dense lanes, with few windows at their ends, or if the rows of its windows do. */
static bool wants_transposing(const window_plan *plan, const tensor_cpu_arrays *arrays)
{
    const tensor_cpu_axis *axes = plan->axes, *width = &axes[W];
    const double taps = (double)axes[D].taps * axes[H].taps * width->taps;
    const double ends = (double)(width->given.pad_begin + width->given.pad_end) / width->stride;
    const int64_t densest = plan->backward || plan->dtype == TENSOR_F64 ? 1 : 2;
    const bool dense_rows = width->given.kernel && width->stride <= densest &&
                            width->outputs - ends >= lanes_of(plan, 2) &&
                            ends * taps <= width->outputs;
    const bool long_windows = !plan->backward && taps >= LONG_WINDOW &&
                              (width->taps >= LONG_ROW || width->taps == width->inputs) &&
                              2 * width->stride > width->taps;
    return !arrays->channels_inner && 2 * arrays->channels > lanes_of(plan, 4) && !dense_rows &&
           !long_windows;
}

/* A split costs about as much for each output as three taps would without vectors. */
static bool wants_splitting(const window_plan *plan)
{
    const tensor_cpu_axis *axes = plan->axes;
    const double rows = (double)axes[D].taps * axes[H].taps;
    const double new_rows = (double)axes[D].stride * axes[H].stride;
    return !plan->backward && (rows - new_rows) * axes[W].taps - rows >= 3 * lanes_of(plan, 2);
}

/* Sets the block, the box and the scratch. A box is small enough that its edges find the input
 * still in cache. One that has tiles or is split redoes the cells that it shares with its
 * neighbours, so it spans at least two windows. Returns false if that takes too much scratch. */
static bool choose_sizes(window_plan *plan, tensor_cpu_arrays *arrays, int64_t longest)
{
    const tensor_cpu_axis *axes = plan->axes;
    const bool staged = plan->tiled || plan->split;
    const int size = tensor_cpu_size(plan->kernel_dtype);
    const double cells = (double)axes[D].inputs * axes[H].inputs * axes[W].inputs;
    const double outputs = (double)axes[D].outputs * axes[H].outputs * axes[W].outputs;
    double bytes = size + staged * (size + 8) * outputs / cells;
    /* Short rows leave lanes idle, which other planes can fill. */
    const int64_t fewest = arrays->channels_inner ? staged ? FEWEST_CHANNELS : arrays->channels
                           : plan->channels_inner ? FEWEST_CHANNELS / 2
                           : axes[W].outputs < FEWEST_PLANES && cells < BAND_BYTES ? FEWEST_PLANES
                                                                                   : 1;
    const int64_t fits = (int64_t)(BAND_BYTES / (bytes * cells)) / fewest * fewest;
    arrays->block = tensor_cpu_min(tensor_cpu_max(fits, fewest), arrays->channels);

    /* Counts of elements: in a box's input, in its output, and in the rows of a split. */
    double in = arrays->block, out = in, rows = in;
    int64_t stretches = 0;
    for (int a = W; a >= D; a--) {
        const tensor_cpu_axis *axis = &axes[a];
        const double outer = a == W ? (double)axes[D].taps * axes[H].taps : 1;
        double box = a == W && !staged ? longest : BAND_BYTES / (bytes * in * outer * axis->stride);
        if (staged && axis->taps > axis->stride)
            box = fmax(box, 2.0 * axis->taps * axis->step / axis->stride);
        plan->box[a] = tensor_cpu_min(fmin(box + 1, longest), axis->outputs);
        const int64_t extent = tensor_cpu_extent(axis, plan->box[a]);
        in *= extent;
        out *= plan->box[a];
        rows *= a == W ? plan->box[a] : extent;
        stretches += plan->box[a];
    }
    plan->boxes = tensor_cpu_box_count(axes, plan->box);
    const bool has_powers = plan->backward && plan->p != 2 && plan->p < INFINITY;
    const double tile_bytes = plan->tiled * (in * size * (1 + has_powers) + out * (size + 8));
    if (tile_bytes + plan->split * rows * (size + 8) > MOST_TILE_BYTES &&
        plan->dtype == plan->kernel_dtype)
        return false;
    plan->scratch_bytes = 0;
    tensor_cpu_reserve(&plan->scratch_bytes, stretches * sizeof(tensor_cpu_stretch));
    if (plan->tiled) {
        plan->tiles[INPUT] = tensor_cpu_reserve(&plan->scratch_bytes, in * size);
        if (has_powers)
            plan->power_gap =
                tensor_cpu_reserve(&plan->scratch_bytes, in * size) - plan->tiles[INPUT];
        plan->tiles[VALUES] = tensor_cpu_reserve(&plan->scratch_bytes, out * size);
        plan->tiles[INDICES] = tensor_cpu_reserve(&plan->scratch_bytes, !plan->backward * out * 8);
    }
    if (plan->split) {
        plan->rows[VALUES] = tensor_cpu_reserve(&plan->scratch_bytes, rows * size);
        plan->rows[INDICES] = tensor_cpu_reserve(&plan->scratch_bytes, rows * 8);
    }
    return true;
}

static void begin_plan(window_plan *plan, const tensor_cpu *cpu, const tensor_port_pool *request)
{
    const bool backward = request->pass == TENSOR_PORT_BACKWARD && request->mode == TENSOR_POOL_LP;
    *plan = (window_plan){cpu, .dtype = request->dtype,
                          .kernel_dtype =
                              backward ? tensor_dtype_accumulator(request->dtype) : request->dtype,
                          .p = request->p, .backward = backward};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        plan->axes[a] = tensor_cpu_make_axis(&request->axes[a], false);
}

void tensor_cpu_plan_windows(window_plan *plan, const tensor_cpu *cpu,
                             const tensor_port_pool *request, tensor_cpu_arrays *arrays)
{
    begin_plan(plan, cpu, request);
    plan->kernel =
        (plan->backward ? cpu->window->lp_gradient : cpu->window->argmax)[plan->kernel_dtype];
    const bool transposes = wants_transposing(plan, arrays);
    plan->channels_inner = arrays->channels_inner || transposes;
    plan->tiled =
        transposes || plan->dtype != plan->kernel_dtype || (plan->backward && plan->p != 2);
    plan->split = wants_splitting(plan);
    if (!choose_sizes(plan, arrays, TENSOR_CPU_LONGEST_RANGE)) {
        plan->tiled = plan->split = false;
        plan->channels_inner = arrays->channels_inner;
        choose_sizes(plan, arrays, TENSOR_CPU_LONGEST_RANGE);
    }
    plan->trusted = INFINITY;
    if (plan->backward && (plan->p == 2 || plan->power_gap))
        plan->trusted =
            pow(64 * (plan->kernel_dtype == TENSOR_F64 ? DBL_MIN : FLT_MIN), 1 / plan->p);
}

void tensor_cpu_plan_spread(window_plan *plan, const tensor_cpu *cpu,
                            const tensor_port_pool *request, const int64_t *box)
{
    begin_plan(plan, cpu, request);
    plan->kernel = cpu->window->spread[request->dtype];
    memcpy(plan->box, box, sizeof plan->box);
    tensor_cpu_reserve(&plan->scratch_bytes,
                       (box[D] + box[H] + box[W]) * sizeof(tensor_cpu_stretch));
}

/* ---- Running a box ---- */

/* Chooses the loop to spread across the lanes, and puts it first. That is the densest in memory,
 * unless another is longer and it fills too little of a vector. */
static void choose_lanes(const window_plan *plan, tensor_cpu_loop *loops)
{
    const int size = tensor_cpu_size(plan->kernel_dtype);
    tensor_cpu_sort_loops(loops, LOOPS, INPUT);
    const int depth = tensor_cpu_merge_loops(loops, LOOPS);
    const bool masked = tensor_cpu_has_masks(plan->cpu->vector_bytes, size) &&
                        loops->step[INPUT] == size && loops->step[VALUES] == size;
    const int fewest = masked ? FEWEST_MASKED : lanes_of(plan, 4);
    int best = 0;
    for (int i = 1; i < depth; i++)
        if (loops[best].count < fewest && loops[i].count > loops[best].count)
            best = i;
    const tensor_cpu_loop first = loops[0];
    loops[0] = loops[best];
    loops[best] = first;
}

/* One run of the kernel over a box. The views start at the box. That of CELL has only steps, and
 * counts from `cell`. If there is a `table`, it maps the kernel's indices to the true ones. */
typedef struct box_run {
    tensor_cpu_view views[TENSOR_CPU_ARRAYS];
    int64_t cell, channels;
    const int64_t *table;
} box_run;

static void look_up(const tensor_cpu_windows *job, const int64_t *table)
{
    const int64_t count = job->lanes.count, step = job->lanes.step[INDICES];
    for (int64_t turn = 0; turn < job->repeat.count; turn++) {
        char *const indices = job->at[INDICES] + turn * job->repeat.step[INDICES];
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            *(int64_t *)(indices + i * step) = table[*(int64_t *)(indices + i * step)];
    }
}

static void run_stretches(const window_plan *plan, const box_run *run,
                          const tensor_cpu_stretch *const *stretches)
{
    tensor_cpu_windows job;
    job.p = plan->p;
    job.trusted = plan->trusted;
    job.carry_gap = plan->carry_gap;
    job.power_gap = plan->power_gap;
    tensor_cpu_loop loops[LOOPS];
    int64_t start[TENSOR_CPU_ARRAYS];
    loops[CHANNELS].count = run->channels;
#pragma GCC unroll 4
    for (int i = 0; i < TENSOR_CPU_ARRAYS; i++) {
        const bool over_cells = i == TENSOR_CPU_SUMS ? plan->backward : i != VALUES;
        loops[CHANNELS].step[i] = run->views[i].channel;
        start[i] = 0;
        for (int a = W; a >= D; a--) {
            const tensor_cpu_stretch *s = stretches[a];
            const int64_t step = run->views[i].step[a];
            start[i] += (over_cells ? s->first : s->start) * step;
            loops[WIDTH + W - a].count = s->outputs;
            loops[WIDTH + W - a].step[i] = (over_cells ? s->advance : 1) * step;
            job.taps[W - a].count = s->count;
            job.taps[W - a].step[i] = over_cells && s->count > 1 ? plan->axes[a].step * step : 0;
        }
    }
    tensor_cpu_merge_loops(job.taps, TENSOR_MAX_SPATIAL);
    choose_lanes(plan, loops);
    job.lanes = loops[0];
    job.repeat = loops[1];
    /* Lanes that share a cell cannot add to it at once. */
    if (plan->backward && job.lanes.step[TENSOR_CPU_SUMS] == 0)
        job.lanes.count = 1;
    loops[1] = loops[0];
    loops[1].count = job.lanes.count == 1 ? loops[0].count : 1;

    tensor_cpu_turn turn = {0};
    do {
        for (int i = 0; i < CELL; i++)
            job.at[i] = run->views[i].at + start[i] + turn.offset[i];
        job.cell = run->cell + start[CELL] + turn.offset[CELL];
        plan->kernel(&job);
        if (run->table)
            look_up(&job, run->table);
    } while (tensor_cpu_next_turn(&turn, loops + 1, LOOPS - 1));
}

/* Starts each row at its middle stretch. A narrow stretch at the edge would otherwise be first to
 * touch every row, and take all the cache misses. */
static void run_ranges(const window_plan *plan, const box_run *run, const tensor_cpu_range *depth,
                       const tensor_cpu_range *height, const tensor_cpu_range *width)
{
    const int64_t across = width->count;
    for (int64_t d = 0; d < depth->count; d++)
        for (int64_t h = 0; h < height->count; h++)
            for (int64_t w = across / 2; w < across / 2 + across; w++)
                run_stretches(plan, run,
                              (const tensor_cpu_stretch *[]){
                                  depth->stretches + d, height->stretches + h,
                                  width->stretches + (w < across ? w : w - across)});
}

/* The second run numbers the rows' winners by their place in the scratch. */
static void run_split(const window_plan *plan, const box_run *run, const tensor_cpu_range *ranges,
                      char *scratch)
{
    const int64_t sizes[] = {ranges[D].extent, ranges[H].extent, ranges[W].size};
    tensor_cpu_stretch cells[TENSOR_MAX_SPATIAL];
    tensor_cpu_range unpooled[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        cells[a] = (tensor_cpu_stretch){.outputs = sizes[a], .advance = 1, .count = 1};
        unpooled[a] = (tensor_cpu_range){.count = 1, .stretches = &cells[a]};
    }
    box_run rows = *run, columns = *run;
    for (int i = VALUES; i <= INDICES; i++)
        rows.views[i] = tensor_cpu_dense_view(scratch + plan->rows[i], sizes, run->channels,
                                              i == INDICES ? 8 : tensor_cpu_size(plan->dtype),
                                              plan->channels_inner);
    run_ranges(plan, &rows, &unpooled[D], &unpooled[H], &ranges[W]);
    columns.views[INPUT] = rows.views[VALUES];
    columns.views[CELL] =
        tensor_cpu_dense_view(NULL, sizes, run->channels, 1, plan->channels_inner);
    columns.cell = 0;
    columns.table = (const int64_t *)rows.views[INDICES].at;
    run_ranges(plan, &columns, &ranges[D], &ranges[H], &unpooled[W]);
}

static void raise_tile(const window_plan *plan, char *tile, int64_t count)
{
    const int64_t bytes = count * tensor_cpu_size(plan->kernel_dtype);
    bool passed;
    const tensor_cpu_power job = {tile + plan->power_gap, count, plan->p - 1, .passed = &passed};
    memcpy(job.data, tile, bytes);
    memset(job.data + bytes, 0, TENSOR_CPU_WIDEST_VECTOR); /* The last vector reads these. */
    plan->cpu->window->power[plan->kernel_dtype](&job);
}

static void run_box(const window_plan *plan, const tensor_cpu_range *ranges, char *scratch,
                    const tensor_cpu_view *views, int64_t channels)
{
    const int64_t width = plan->axes[W].inputs;
    box_run run = {{views[INPUT],
                    views[VALUES],
                    views[INDICES],
                    {.step = {plan->axes[H].inputs * width, width, 1}}},
                   .channels = channels};
    int64_t sizes[CELL][TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        run.cell += ranges[a].low * run.views[CELL].step[a];
        for (int i = 0; i < CELL; i++) {
            const bool over_cells = i == TENSOR_CPU_SUMS ? plan->backward : i == INPUT;
            run.views[i].at += (over_cells ? ranges[a].low : ranges[a].begin) * views[i].step[a];
            sizes[i][a] = over_cells ? ranges[a].extent : ranges[a].size;
        }
    }
    /* Tiles that the kernel reads come before those that it writes. */
    const int read = plan->tiled * (1 + plan->backward), tiles = plan->tiled * (3 - plan->backward);
    const tensor_cpu_view own[] = {run.views[INPUT], run.views[VALUES], run.views[INDICES]};
    const tensor_dtype dtypes[] = {plan->kernel_dtype, plan->kernel_dtype, TENSOR_I64};
    for (int i = 0; i < tiles; i++)
        run.views[i] = tensor_cpu_dense_view(scratch + plan->tiles[i], sizes[i], channels,
                                             tensor_cpu_size(dtypes[i]), plan->channels_inner);
    for (int i = 0; i < read; i++)
        tensor_cpu_copy_planes(plan->cpu, &run.views[i], dtypes[i], &own[i], plan->dtype, sizes[i],
                               channels);
    if (plan->power_gap)
        raise_tile(plan, run.views[INPUT].at,
                   channels * sizes[INPUT][D] * sizes[INPUT][H] * sizes[INPUT][W]);
    if (plan->split)
        run_split(plan, &run, ranges, scratch);
    else
        run_ranges(plan, &run, &ranges[D], &ranges[H], &ranges[W]);
    for (int i = read; i < tiles; i++)
        tensor_cpu_copy_planes(plan->cpu, &own[i], dtypes[i], &run.views[i], dtypes[i], sizes[i],
                               channels);
}

void tensor_cpu_run_windows(const window_plan *plan, tensor_cpu_range *ranges, char *scratch,
                            const tensor_cpu_view *views, int64_t channels, int64_t first,
                            int64_t end)
{
    tensor_cpu_stretch *room = (tensor_cpu_stretch *)scratch;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; room += plan->box[a++])
        ranges[a].stretches = room;
    for (int64_t box = first; box < end; box++) {
        tensor_cpu_cut_box(ranges, plan->axes, plan->box, box);
        run_box(plan, ranges, scratch, views, channels);
    }
}

/* ---- Forward passes ---- */

typedef struct forward {
    tensor_cpu_arrays arrays;
    window_plan windows;
} forward;

static void run_items(const void *context, char *scratch, int64_t first, int64_t end)
{
    const forward *plan = context;
    const int64_t boxes = plan->windows.boxes;
    tensor_cpu_range ranges[TENSOR_MAX_SPATIAL] = {{0}};
    for (int64_t block = first / boxes; block * boxes < end; block++) {
        tensor_cpu_view views[CELL];
        const int64_t channels = tensor_cpu_block_at(views, &plan->arrays, block);
        tensor_cpu_run_windows(&plan->windows, ranges, scratch, views, channels,
                               tensor_cpu_max(first - block * boxes, 0),
                               tensor_cpu_min(end - block * boxes, boxes));
    }
}

static int64_t item_count(const forward *plan)
{
    return tensor_cpu_block_count(&plan->arrays) * plan->windows.boxes;
}

tensor_status tensor_cpu_argmax(const tensor_port_call *call, const tensor_port_pool *request)
{
    forward plan;
    plan.arrays = tensor_cpu_arrays_of(&request->input, &request->output, &request->indices);
    tensor_cpu_plan_windows(&plan.windows, call->device, request, &plan.arrays);
    return tensor_cpu_share(call, request, run_items, &plan, item_count(&plan),
                            plan.windows.scratch_bytes);
}

/* Scaled Lp runs after the output has been written, so it must not fail for lack of memory. It
 * therefore has no tiles, and its boxes are small enough for their stretches to fit on the stack.
 */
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
    forward plan;
    plan.arrays = tensor_cpu_arrays_of(&request->input, &request->output, &request->output);
    begin_plan(&plan.windows, cpu, request);
    plan.windows.kernel = cpu->window->lp[request->dtype];
    plan.windows.trusted = trusted;
    choose_sizes(&plan.windows, &plan.arrays, SMALL_BOX);
    return tensor_cpu_share(call, request, run_small_items, &plan, item_count(&plan), 0);
}
