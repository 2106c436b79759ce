/* Unpool, and the gradients of max and Lp. Each clears some cells and then writes or adds to those
 * that its windows name. Half types add up in f32 scratch, and are then rounded once. Sums that
 * need a carry are in scratch too, with their carries after them.
 *
 * The gradient of max goes a band at a time along the outermost axis, so that cells are cleared,
 * added to and rounded while they are in cache. */
#include "pool.h"

#include <math.h>
#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { BAND_BYTES = 32768, RUN = 256, PLANE_CHANNELS = 16, BAND_CHANNELS = 512 };
enum { FEWEST_LANES = 8 };
enum { VALUES, INDICES, TARGET };

typedef struct scatter {
    const tensor_cpu *cpu;
    const tensor_port_pool *request;
    tensor_cpu_view values, source, result; /* The source is the indices, or for Lp the input. */
    const int64_t *value_sizes, *cell_sizes;
    tensor_dtype sum_dtype;
    bool is_lp, by_bands, channels_inner, in_scratch;
    int axis;            /* The outermost that has more than one cell. A slab is one step on it. */
    int64_t slab, slabs; /* Cells in a slab, and slabs in a plane. */
    int64_t band, room;  /* Outputs along the axis in a band, and slabs that the scratch holds. */
    int64_t block, blocks; /* The channels of an item. */
    int64_t ahead_step;    /* Bytes of the result for each value. */
    int64_t carry_gap;     /* From a sum to its carry, or 0 if it has none. */
    tensor_cpu_lanes lanes;
} scatter;

/* Some channels of one image. In `sums`, cells are a width's step apart, starting at slab `base`.
 * Slabs before `done` are in the result, and those from `cleared` on have not been touched. */
typedef struct item {
    tensor_cpu_view values, source, sums, result;
    int64_t channels;
    int64_t base, done, cleared;
} item;

static char *sums_at(const scatter *plan, const item *it, int64_t slab)
{
    return it->sums.at + (slab - it->base) * plan->slab * it->sums.step[W];
}

static void clear_to(const scatter *plan, item *it, int64_t end)
{
    const tensor_port_elementwise zero = {.op = TENSOR_PORT_FILL, .output.dtype = plan->sum_dtype};
    const int64_t cell = it->sums.step[W], channel = it->sums.channel;
    tensor_cpu_loop loops[] = {{(end - it->cleared) * plan->slab, {cell, cell}},
                               {it->channels, {channel, channel}},
                               {plan->carry_gap ? 2 : 1, {plan->carry_gap, plan->carry_gap}}};
    if (end <= it->cleared)
        return;
    char *const at = sums_at(plan, it, it->cleared);
    tensor_cpu_walk(plan->cpu, &zero, at, at, loops, 3);
    it->cleared = end;
}

static void copy_out_to(const scatter *plan, item *it, int64_t end)
{
    const tensor_port_elementwise copy = {.output.dtype = plan->request->dtype,
                                          .input.dtype = plan->sum_dtype};
    tensor_cpu_loop loops[] = {[3] = {it->channels, {it->sums.channel, it->result.channel}}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[a] = (tensor_cpu_loop){a == plan->axis ? end - it->done : plan->cell_sizes[a],
                                     {it->sums.step[a], it->result.step[a]}};
    if (end > it->done)
        tensor_cpu_walk(plan->cpu, &copy, it->result.at + it->done * it->result.step[plan->axis],
                        sums_at(plan, it, it->done), loops, 4);
    it->done = end;
}

/* Readies slabs [low, end), when no window to come can reach one below `low`. */
static void advance(const scatter *plan, item *it, int64_t low, int64_t end)
{
    while (plan->in_scratch && end - it->base > plan->room) {
        const int64_t ready = tensor_cpu_min(low, it->base + plan->room);
        clear_to(plan, it, ready);
        copy_out_to(plan, it, ready);
        /* Only a single plane, or interleaved ones, can outgrow the scratch. */
        const int64_t kept = (it->cleared - ready) * plan->slab * it->sums.step[W];
        char *const from = sums_at(plan, it, ready);
        memmove(it->sums.at, from, kept);
        if (plan->carry_gap)
            memmove(it->sums.at + plan->carry_gap, from + plan->carry_gap, kept);
        it->base = ready;
    }
    clear_to(plan, it, end);
}

/* ---- Scattering ---- */

/* Where values go: an index is that many cells from `origin`. Every four values move a prefetch
 * through the result's next band, so that clearing it will not have to wait for memory. */
typedef struct target {
    char *at;
    int64_t origin, cell;
    tensor_cpu_ahead ahead;
} target;

#define UNROLLED static inline __attribute__((always_inline))

UNROLLED void put(char *to, const char *from, int size, bool adds)
{
    if (!adds)
        memcpy(to, from, size);
    else if (size == 4)
        *(float *)to += *(const float *)from;
    else
        *(double *)to += *(const double *)from;
}

UNROLLED void scatter_as(target t, const char *values, const char *indices, tensor_cpu_loop run,
                         int size, bool adds)
{
    const int64_t *step = run.step;
    int64_t done = 0, offset = -t.origin * t.cell;
#pragma GCC unroll 2
    for (int together = 4; together > 0; together -= 3)
        for (; done + together <= run.count; done += together, offset += together * step[TARGET]) {
            tensor_cpu_prefetch(t.ahead.at, 2);
            t.ahead.at += together * t.ahead.step;
#pragma GCC unroll 4
            for (int i = 0; i < together; i++) {
                const int64_t index = *(const int64_t *)(indices + (done + i) * step[INDICES]);
                put(t.at + (offset + index * t.cell) + i * step[TARGET],
                    values + (done + i) * step[VALUES], size, adds);
            }
        }
}

/* Knuth's two-sum finds what an addition rounds away. The sum then takes all that it can hold. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ADD_CARRIED(type)                                                                          \
    static void add_carried_##type(type *sum, int64_t gap, type term)                              \
    {                                                                                              \
        type *const carry = sum + gap / sizeof *sum;                                               \
        const type rough = *sum + term, taken = rough - *sum;                                      \
        const type rest = (*sum - (rough - taken)) + (term - taken) + *carry;                      \
        const type total = rough + rest;                                                           \
        *carry = isfinite(total) ? rest + (rough - total) : 0;                                     \
        *sum = isfinite(total) ? total : rough;                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
ADD_CARRIED(float)
ADD_CARRIED(double)

static void scatter_carried(const scatter *plan, target t, const char *values, const char *indices,
                            tensor_cpu_loop run)
{
    for (int64_t i = 0; i < run.count; i++) {
        const int64_t index = *(const int64_t *)(indices + i * run.step[INDICES]);
        char *const sum = t.at + ((index - t.origin) * t.cell + i * run.step[TARGET]);
        const char *const term = values + i * run.step[VALUES];
        if (plan->sum_dtype == TENSOR_F32)
            add_carried_float((float *)sum, plan->carry_gap, *(const float *)term);
        else
            add_carried_double((double *)sum, plan->carry_gap, *(const double *)term);
    }
}

/* Constant steps halve the instructions, so dense f32 has a loop for each layout. */
static void scatter_run(const scatter *plan, target *moving, const char *values,
                        const char *indices, tensor_cpu_loop run)
{
    const int size = tensor_cpu_size(plan->sum_dtype);
    const bool is_common =
        plan->by_bands && size == 4 && run.step[VALUES] == 4 && run.step[INDICES] == 8;
    const target t = *moving;
    moving->ahead.at += run.count * t.ahead.step;
    if (plan->carry_gap)
        scatter_carried(plan, t, values, indices, run);
    else if (is_common && run.step[TARGET] == 4)
        scatter_as(t, values, indices, (tensor_cpu_loop){run.count, {4, 8, 4}}, 4, true);
    else if (is_common && run.step[TARGET] == 0 && t.cell == 4)
        scatter_as((target){t.at, t.origin, 4, t.ahead}, values, indices,
                   (tensor_cpu_loop){run.count, {4, 8, 0}}, 4, true);
    else if (plan->by_bands)
        scatter_as(t, values, indices, run, size, true);
    else if (size == 1)
        scatter_as(t, values, indices, run, 1, false);
    else if (size == 2)
        scatter_as(t, values, indices, run, 2, false);
    else if (size == 4)
        scatter_as(t, values, indices, run, 4, false);
    else
        scatter_as(t, values, indices, run, 8, false);
}

/* For floats that are narrower than f32. */
static void scatter_widened(const scatter *plan, target *t, const char *values, const char *indices,
                            tensor_cpu_loop run)
{
    const int size = tensor_cpu_size(plan->request->dtype);
    uint16_t packed[RUN];
    float wide[RUN];
    for (int64_t at = 0; at < run.count; at += RUN) {
        const tensor_cpu_loop part = {tensor_cpu_min(RUN, run.count - at),
                                      {sizeof *wide, run.step[INDICES], run.step[TARGET]}};
        tensor_cpu_move((char *)packed, size, values + at * run.step[VALUES], run.step[VALUES],
                        part.count, size);
        tensor_cpu_convert(plan->cpu, wide, TENSOR_F32, packed, plan->request->dtype, part.count);
        scatter_run(plan, t, (const char *)wide, indices + at * run.step[INDICES], part);
        t->at += part.count * run.step[TARGET];
    }
}

/* Where the result will be written next, if it is dense. */
static uintptr_t next_band(const scatter *plan, const item *it)
{
    const int64_t written = plan->in_scratch ? it->done : it->cleared;
    if (plan->channels_inner || plan->band < plan->value_sizes[plan->axis])
        return (uintptr_t)it->result.at + written * it->result.step[plan->axis];
    return (uintptr_t)it->result.at + !plan->in_scratch * it->channels * it->result.channel;
}

/* Scatters the values of outputs [first, end) along the axis, in row-major order in each channel.
 */
static void scatter_band(const scatter *plan, const item *it, int64_t first, int64_t end)
{
    tensor_cpu_loop loops[1 + TENSOR_MAX_SPATIAL];
    const char *const values = it->values.at + first * it->values.step[plan->axis];
    const char *const indices = it->source.at + first * it->source.step[plan->axis];
    loops[plan->channels_inner ? 0 : TENSOR_MAX_SPATIAL] =
        (tensor_cpu_loop){it->channels, {it->values.channel, it->source.channel, it->sums.channel}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[plan->channels_inner + W - a] =
            (tensor_cpu_loop){a == plan->axis ? end - first : plan->value_sizes[a],
                              {it->values.step[a], it->source.step[a]}};
    const int depth = tensor_cpu_merge_loops(loops, 1 + TENSOR_MAX_SPATIAL);
    tensor_cpu_turn turn = {0};
    target t = {
        NULL, it->base * plan->slab, it->sums.step[W], {next_band(plan, it), plan->ahead_step}};
    do {
        t.at = it->sums.at + turn.offset[TARGET];
        (plan->sum_dtype == plan->request->dtype ? scatter_run : scatter_widened)(
            plan, &t, values + turn.offset[VALUES], indices + turn.offset[INDICES], loops[0]);
    } while (tensor_cpu_next_turn(&turn, loops + 1, depth - 1));
}

/* The same for a gradient, with a vector of channels offered to each cell of each window. */
static void offer_band(const scatter *plan, const item *it, tensor_cpu_range *ranges, int64_t band)
{
    tensor_cpu_view views[] = {it->sums, it->values, it->source};
    tensor_cpu_ahead ahead = {next_band(plan, it), plan->ahead_step};
    views[0].at = sums_at(plan, it, 0);
    tensor_cpu_run_lanes(&plan->lanes, ranges, views, it->channels, band, &ahead);
}

/* Where a window starts or ends before it is clipped. Unlike its first and last cells, these never
 * go back from one output to the next. */
static int64_t window_edge(const tensor_port_axis *axis, int64_t output, bool end)
{
    const tensor_port_span span = tensor_port_window(axis, output);
    const int64_t reach = end ? (axis->kernel - 1) * axis->dilation + 1 : 0;
    const int64_t edge = axis->kernel ? output * axis->stride - axis->pad_begin + reach
                                      : span.first + (end ? span.count : 0);
    return tensor_cpu_min(tensor_cpu_max(edge, 0), axis->input);
}

static void run_item(const scatter *plan, item *it, tensor_cpu_range *ranges)
{
    const tensor_port_axis *axis = &plan->request->axes[plan->axis];
    const int64_t outputs = plan->value_sizes[plan->axis];
    if (plan->by_bands) {
        for (int64_t first = 0; first < outputs; first += plan->band) {
            const int64_t end = tensor_cpu_min(first + plan->band, outputs);
            advance(plan, it, window_edge(axis, first, false), window_edge(axis, end - 1, true));
            if (plan->lanes.kernel)
                offer_band(plan, it, ranges, first / plan->band);
            else
                scatter_band(plan, it, first, end);
        }
    } else if (plan->is_lp) {
        const tensor_cpu_view views[] = {it->source, it->values, it->sums};
        clear_to(plan, it, plan->slabs);
        for (int64_t box = 0; box < plan->lanes.boxes; box++)
            tensor_cpu_run_lanes(&plan->lanes, ranges, views, it->channels, box, NULL);
    } else {
        clear_to(plan, it, plan->slabs);
        scatter_band(plan, it, 0, outputs);
    }
    advance(plan, it, plan->slabs, plan->slabs);
    if (plan->in_scratch)
        copy_out_to(plan, it, plan->slabs);
}

/* ---- Items ---- */

/* The step from cell to cell if the result's planes have just one, and otherwise 0. */
static int64_t linear_step(const scatter *plan)
{
    tensor_cpu_loop loops[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[W - a] = (tensor_cpu_loop){plan->cell_sizes[a], {plan->result.step[a]}};
    return tensor_cpu_merge_loops(loops, TENSOR_MAX_SPATIAL) == 1 ? loops[0].step[0] : 0;
}

static tensor_cpu_view sums_of(const scatter *plan, const item *it, char *scratch)
{
    const int64_t size = tensor_cpu_size(plan->sum_dtype);
    int64_t cell = linear_step(plan), channel = it->result.channel;
    if (plan->in_scratch) {
        cell = plan->channels_inner ? it->channels * size : size;
        channel = plan->channels_inner ? size : plan->room * plan->slab * size;
    }
    const int64_t row = plan->cell_sizes[W] * cell;
    return (tensor_cpu_view){plan->in_scratch ? scratch : it->result.at,
                             0,
                             channel,
                             {plan->cell_sizes[H] * row, row, cell}};
}

static void work(const void *context, char *scratch, int64_t first, int64_t end)
{
    const scatter *plan = context;
    tensor_cpu_range ranges[TENSOR_MAX_SPATIAL];
    tensor_cpu_start_lanes(ranges, &plan->lanes, scratch);
    for (int64_t i = first; i < end; i++) {
        const int64_t image = i / plan->blocks, channel = i % plan->blocks * plan->block;
        item it = {.values = tensor_cpu_view_at(plan->values, image, channel),
                   .source = tensor_cpu_view_at(plan->source, image, channel),
                   .result = tensor_cpu_view_at(plan->result, image, channel),
                   .channels = tensor_cpu_min(plan->block, plan->request->channels - channel)};
        it.sums = sums_of(plan, &it, scratch + plan->lanes.scratch_bytes);
        run_item(plan, &it, ranges);
    }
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
    tensor_cpu_lanes lanes = {plan->cpu->window->max_gradient[request->dtype],
                              .along_channels = true};
    bool suits = plan->channels_inner && request->channels >= FEWEST_LANES &&
                 tensor_cpu_channels_are_inner(&request->grad_output) &&
                 tensor_cpu_channels_are_inner(&request->indices) &&
                 plan->slab * plan->slabs <= INT32_MAX;
    double taps = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) { /* Each band is one box. */
        lanes.box[a] = a == plan->axis ? plan->band : plan->value_sizes[a];
        suits &= lanes.box[a] <= TENSOR_CPU_LONGEST_RANGE;
        taps *= tensor_cpu_make_axis(&request->axes[a], false).taps;
    }
    if (!lanes.kernel || !suits || taps > TENSOR_CPU_MOST_GRADIENT_TAPS)
        return;
    plan->lanes = lanes;
    tensor_cpu_plan_lanes(&plan->lanes, request, plan->block);
}

/* The most windows that hold one cell. */
static double overlap(const tensor_port_pool *request)
{
    double windows = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        windows *= tensor_cpu_make_axis(&request->axes[a], true).taps;
    return windows;
}

tensor_status tensor_cpu_scatter(const tensor_port_call *call, const tensor_port_pool *request)
{
    const bool unpool = request->pass == TENSOR_PORT_UNPOOL;
    const tensor_port_array *values = unpool ? &request->input : &request->grad_output;
    const tensor_port_array *result = unpool ? &request->output : &request->grad_input;
    scatter plan = {call->device,
                    request,
                    .values = tensor_cpu_view_of(values),
                    .result = tensor_cpu_view_of(result),
                    .value_sizes = values->shape + 2,
                    .cell_sizes = result->shape + 2,
                    .sum_dtype = unpool ? request->dtype : tensor_dtype_accumulator(request->dtype),
                    .is_lp = !unpool && request->mode == TENSOR_POOL_LP,
                    .by_bands = !unpool && request->mode == TENSOR_POOL_MAX,
                    .channels_inner = tensor_cpu_channels_are_inner(result)};
    plan.source = tensor_cpu_view_of(plan.is_lp ? &request->input : &request->indices);
    const bool carries = !unpool && tensor_cpu_needs_carry(overlap(request));
    plan.in_scratch = carries || plan.sum_dtype != request->dtype || linear_step(&plan) == 0;
    choose_sizes(&plan);
    const int size = tensor_cpu_size(plan.sum_dtype);
    int64_t sums_bytes = 0;
    tensor_cpu_reserve(&sums_bytes, plan.in_scratch * plan.block * plan.room * plan.slab * size);
    plan.carry_gap = carries * sums_bytes;
    if (plan.is_lp) {
        plan.lanes = (tensor_cpu_lanes){plan.cpu->window->lp_gradient[request->dtype],
                                        plan.cpu->vector_bytes / size, request->p,
                                        .carry_gap = plan.carry_gap, .writes_cells = true};
        tensor_cpu_plan_lanes(&plan.lanes, request, plan.block);
    } else if (plan.by_bands && !carries) {
        plan_offers(&plan);
    }
    const int64_t scratch_bytes = plan.lanes.scratch_bytes + sums_bytes + plan.carry_gap;
    return tensor_cpu_share(call, request, work, &plan, request->batch * plan.blocks,
                            scratch_bytes);
}
