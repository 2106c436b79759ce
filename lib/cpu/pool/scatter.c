/* Runs the items of a scatter plan. scatter.h gives the outline. */
#include "scatter.h"

#include <math.h>
#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { RUN = 256 };
enum { VALUES, INDICES, TARGET };

typedef tensor_cpu_scatter_plan scatter;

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

/* Makes slabs [low, end) ready to add to. No later window may reach a slab below `low`. */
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

/* Where values go: to the cell `index - origin`. A prefetch moves through the result's next band,
 * once for every four values, so that clearing that band will not wait for memory. */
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

/* One step of a compensated sum. Knuth's two-sum finds what the addition rounds away, and as much
 * of the carry as fits then moves into the sum. kernels/lp.h has the same on vectors. */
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

/* Scatters the values of outputs [first, end) along the axis, in each channel's row-major order. */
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

/* The same for the gradient of max, by a window kernel that takes a vector of channels at a
 * time. */
static void offer_band(const scatter *plan, const item *it, tensor_cpu_range *ranges, int64_t band)
{
    tensor_cpu_view views[] = {it->sums, it->values, it->source};
    tensor_cpu_ahead ahead = {next_band(plan, it), plan->ahead_step};
    views[0].at = sums_at(plan, it, 0);
    tensor_cpu_run_windows(&plan->windows, ranges, views, it->channels, band, &ahead);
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
            if (plan->windows.kernel)
                offer_band(plan, it, ranges, first / plan->band);
            else
                scatter_band(plan, it, first, end);
        }
    } else if (plan->is_lp) {
        const tensor_cpu_view views[] = {it->source, it->values, it->sums};
        clear_to(plan, it, plan->slabs);
        for (int64_t box = 0; box < plan->windows.boxes; box++)
            tensor_cpu_run_windows(&plan->windows, ranges, views, it->channels, box, NULL);
    } else {
        clear_to(plan, it, plan->slabs);
        scatter_band(plan, it, 0, outputs);
    }
    advance(plan, it, plan->slabs, plan->slabs);
    if (plan->in_scratch)
        copy_out_to(plan, it, plan->slabs);
}

/* ---- Items ---- */

static tensor_cpu_view sums_of(const scatter *plan, const item *it, char *scratch)
{
    const int64_t size = tensor_cpu_size(plan->sum_dtype);
    int64_t cell = plan->linear_step, channel = it->result.channel;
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
    tensor_cpu_start_windows(ranges, &plan->windows, scratch);
    for (int64_t i = first; i < end; i++) {
        const int64_t image = i / plan->blocks, channel = i % plan->blocks * plan->block;
        item it = {.values = tensor_cpu_view_at(plan->values, image, channel),
                   .source = tensor_cpu_view_at(plan->source, image, channel),
                   .result = tensor_cpu_view_at(plan->result, image, channel),
                   .channels = tensor_cpu_min(plan->block, plan->request->channels - channel)};
        it.sums = sums_of(plan, &it, scratch + plan->windows.scratch_bytes);
        run_item(plan, &it, ranges);
    }
}

tensor_status tensor_cpu_scatter(const tensor_port_call *call, const tensor_port_pool *request)
{
    scatter plan;
    tensor_cpu_plan_scatter(&plan, call->device, request);
    return tensor_cpu_share(call, request, work, &plan, request->batch * plan.blocks,
                            plan.scratch_bytes);
}
