/* Runs the items of a scatter plan. scatter.h gives the outline. */
#include "scatter.h"

#include <math.h>
#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W, LOOPS = 1 + TENSOR_MAX_SPATIAL };
enum { RESULT, VALUES, SOURCE };
enum { TOGETHER = 8, LOOK_AHEAD = 2048 };

typedef tensor_cpu_scatter_plan scatter;

/* Some channels of one image. In `sums`, cells are a width's step apart. */
typedef struct item {
    tensor_cpu_view views[SOURCE + 1], sums;
    int64_t channels;
    char *scratch;
    uintptr_t ahead; /* Where the result will be written next, if it is dense. */
} item;

/* ---- Clearing and finishing cells ---- */

/* Clears the sums of cells [first, end), or else copies them to the result. */
static void sweep_cells(const scatter *plan, item *it, int64_t first, int64_t end, bool clears)
{
    const tensor_cpu_view *result = &it->views[RESULT];
    const int64_t *sizes = plan->cell_sizes, cell = it->sums.step[W], channel = it->sums.channel;
    const bool to_result = !clears || !plan->in_scratch;
    const tensor_port_elementwise op = {.op = clears ? TENSOR_PORT_FILL : TENSOR_PORT_COPY,
                                        .output.dtype =
                                            to_result ? plan->request->dtype : plan->sum_dtype,
                                        .input.dtype = plan->sum_dtype};
    for (int64_t count; first < end; first += count) {
        count = tensor_cpu_min(end - first, plan->room - (first & plan->mask));
        char *const sums = it->sums.at + (first & plan->mask) * cell;
        char *to = to_result ? result->at + first * plan->linear_step : sums;
        int64_t step = to_result ? plan->linear_step : cell;
        if (!step) {
            const int64_t row = first / sizes[W], column = first % sizes[W];
            step = result->step[W];
            to +=
                row / sizes[H] * result->step[D] + row % sizes[H] * result->step[H] + column * step;
            count = tensor_cpu_min(count, sizes[W] - column);
        }
        const int64_t gap = clears * plan->carry_gap,
                      across = to_result ? result->channel : channel;
        tensor_cpu_loop loops[] = {{count, {clears ? step : cell, step}},
                                   {it->channels, {clears ? across : channel, across}},
                                   {gap ? 2 : 1, {gap, gap}}};
        tensor_cpu_walk(plan->cpu, &op, to, clears ? to : sums, loops, 3);
        if (to_result)
            it->ahead = (uintptr_t)to + (it->channels - 1) * across + count * step;
    }
}

/* The same for the cells from `low` up to `high` on each axis. */
static void sweep_box(const scatter *plan, item *it, const int64_t *low, const int64_t *high,
                      bool clears)
{
    const int64_t width = plan->cell_sizes[W], slab = plan->cell_sizes[H] * width;
    const int64_t first = low[H] * width + low[W], end = (high[H] - 1) * width + high[W];
    if (end - first == slab)
        sweep_cells(plan, it, low[D] * slab, high[D] * slab, clears);
    else
        for (int64_t d = low[D]; d < high[D]; d++)
            sweep_cells(plan, it, d * slab + first, d * slab + end, clears);
}

/* ---- Scattering ---- */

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

typedef enum action { WRITE, ADD, ADD_WITH_CARRY } action;

/* Where values go. A prefetch moves through the result, so that
 * writing its next cells will not wait for memory. */
typedef struct target {
    action act;
    int size;
    int64_t cell, mask, carry_gap;
    uintptr_t ahead;
    int64_t ahead_step; /* For each TOGETHER values. */
} target;

/* Without optimisation no constant is folded, so inlining would only multiply the code. */
#ifdef __OPTIMIZE__
#define UNROLLED static inline __attribute__((always_inline))
#else
#define UNROLLED static inline
#endif

UNROLLED char *sum_at(const target *t, char *sums, const char *index)
{
    return sums + (*(const int64_t *)index & t->mask) * t->cell;
}

UNROLLED void put(const target *t, char *to, const char *value, int size, action act)
{
    if (act == WRITE)
        memcpy(to, value, size);
    else if (act == ADD && size == 4)
        *(float *)to += *(const float *)value;
    else if (act == ADD)
        *(double *)to += *(const double *)value;
    else if (size == 4)
        add_carried_float((float *)to, t->carry_gap, *(const float *)value);
    else
        add_carried_double((double *)to, t->carry_gap, *(const double *)value);
}

/* Scatters dense values. All their addresses come first, since on some processors a load waits for
 * the address of every store before it. */
UNROLLED void put_together(target *t, char *sums, int64_t step, const char *values,
                           const char *indices, int size, action act)
{
    char *to[TOGETHER];
    tensor_cpu_prefetch((uintptr_t)indices + LOOK_AHEAD, 1);
    tensor_cpu_prefetch((uintptr_t)values + LOOK_AHEAD, 1);
    tensor_cpu_prefetch(t->ahead, 2);
    tensor_cpu_prefetch(t->ahead + TENSOR_CPU_LINE, 2);
    t->ahead += t->ahead_step;
#pragma GCC unroll 8
    for (int i = 0; i < TOGETHER; i++)
        to[i] = sum_at(t, sums, indices + i * 8);
#pragma GCC unroll 8
    for (int i = 0; i < TOGETHER; i++)
        put(t, to[i] + i * step, values + i * size, size, act);
}

/* Goes through the first two loops. Unless `step` is negative, the values and the indices are
 * dense, and it is that of the sums. */
UNROLLED void scatter_stepping(target *moving, char *const *at, const tensor_cpu_loop *loops,
                               int step, int size, action act)
{
    const tensor_cpu_loop run =
        step < 0 ? *loops : (tensor_cpu_loop){loops->count, {step, size, 8}};
    const tensor_cpu_loop *rows = loops + 1;
    target t = *moving;
    t.cell = step ? t.cell : size;
    for (int64_t row = 0; row < rows->count; row++) {
        char *const sums = at[RESULT] + row * rows->step[RESULT];
        const char *const values = at[VALUES] + row * rows->step[VALUES];
        const char *const indices = at[SOURCE] + row * rows->step[SOURCE];
        int64_t i = 0;
        for (; step >= 0 && i + TOGETHER <= run.count; i += TOGETHER)
            put_together(&t, sums + i * step, step, values + i * size, indices + i * 8, size, act);
        for (; i < run.count; i++)
            put(&t, sum_at(&t, sums + i * run.step[RESULT], indices + i * run.step[SOURCE]),
                values + i * run.step[VALUES], size, act);
    }
    moving->ahead = t.ahead;
}

/* Constant steps halve the instructions, so each layout has its own loop for dense arrays. */
UNROLLED void scatter_as(target *t, char *const *at, const tensor_cpu_loop *loops, int size,
                         action act)
{
    const bool dense = loops->step[VALUES] == size && loops->step[SOURCE] == 8;
    if (dense && loops->step[RESULT] == size)
        scatter_stepping(t, at, loops, size, size, act);
    else if (dense && loops->step[RESULT] == 0 && t->cell == size)
        scatter_stepping(t, at, loops, 0, size, act);
    else
        scatter_stepping(t, at, loops, -1, size, act);
}

__attribute__((noinline)) static void scatter_rows(target *t, char *const *at,
                                                   const tensor_cpu_loop *loops)
{
    if (t->act == ADD_WITH_CARRY)
        scatter_stepping(t, at, loops, -1, t->size, ADD_WITH_CARRY);
    else if (t->act == ADD && t->size == 4)
        scatter_as(t, at, loops, 4, ADD);
    else if (t->act == ADD)
        scatter_stepping(t, at, loops, -1, 8, ADD);
    else if (t->size == 1)
        scatter_stepping(t, at, loops, -1, 1, WRITE);
    else if (t->size == 2)
        scatter_as(t, at, loops, 2, WRITE);
    else if (t->size == 4)
        scatter_as(t, at, loops, 4, WRITE);
    else
        scatter_stepping(t, at, loops, -1, 8, WRITE);
}

/* Goes through a box of values in each channel's row-major order. */
static void scatter_views(const scatter *plan, target t, const tensor_cpu_view *views,
                          const int64_t *sizes, int64_t channels)
{
    tensor_cpu_loop loops[LOOPS];
    loops[plan->channels_inner ? 0 : TENSOR_MAX_SPATIAL] = (tensor_cpu_loop){
        channels, {views[RESULT].channel, views[VALUES].channel, views[SOURCE].channel}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[plan->channels_inner + W - a] =
            (tensor_cpu_loop){sizes[a], {0, views[VALUES].step[a], views[SOURCE].step[a]}};
    const int depth = tensor_cpu_merge_loops(loops, LOOPS);
    tensor_cpu_turn turn = {0};
    do {
        char *at[SOURCE + 1];
        for (int i = 0; i <= SOURCE; i++)
            at[i] = views[i].at + turn.offset[i];
        scatter_rows(&t, at, loops);
    } while (tensor_cpu_next_turn(&turn, loops + 2, depth - 2));
}

/* Converts a box of values to the type of the sums, in scratch. */
static void widen_values(const scatter *plan, const item *it, tensor_cpu_view *values,
                         const int64_t *sizes)
{
    const tensor_cpu_view from = *values;
    *values = tensor_cpu_dense_view(it->scratch + plan->values_at, sizes, it->channels,
                                    tensor_cpu_size(plan->sum_dtype), plan->channels_inner);
    tensor_cpu_copy_planes(plan->cpu, values, plan->sum_dtype, &from, plan->request->dtype, sizes,
                           it->channels);
}

static void scatter_box(const scatter *plan, const item *it, const int64_t *first,
                        const int64_t *sizes)
{
    tensor_cpu_view views[] = {it->sums, it->views[VALUES], it->views[SOURCE]};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        views[VALUES].at += first[a] * views[VALUES].step[a];
        views[SOURCE].at += first[a] * views[SOURCE].step[a];
    }
    if (plan->sum_dtype != plan->request->dtype)
        widen_values(plan, it, &views[VALUES], sizes);
    const target t = {plan->carry_gap ? ADD_WITH_CARRY
                      : plan->adds    ? ADD
                                      : WRITE,
                      tensor_cpu_size(plan->sum_dtype),
                      it->sums.step[W],
                      plan->mask,
                      plan->carry_gap,
                      it->ahead,
                      TOGETHER * plan->ahead_step};
    scatter_views(plan, t, views, sizes, it->channels);
}

/* ---- Items ---- */

/* On one axis, the cells that are cleared or else finished before the box that starts at `output`.
 * Cells that no window holds are cleared just before they are finished. */
static int64_t cells_before(const scatter *plan, int a, int64_t output, bool cleared)
{
    const tensor_port_axis *axis = &plan->request->axes[a];
    if (output == 0 || output == plan->value_sizes[a])
        return output ? plan->cell_sizes[a] : 0;
    return tensor_cpu_max(tensor_cpu_window_edge(axis, output, false),
                          cleared ? tensor_cpu_window_edge(axis, output - 1, true) : 0);
}

/* Boxes come in row-major order. So a cell is first reached by the box that first reaches it on
 * every axis, and likewise last. */
static void sweep_for(const scatter *plan, item *it, const int64_t *first, const int64_t *sizes,
                      bool clears)
{
    int64_t low[TENSOR_MAX_SPATIAL], high[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        low[a] = cells_before(plan, a, first[a], clears);
        high[a] = cells_before(plan, a, first[a] + sizes[a], clears);
    }
    sweep_box(plan, it, low, high, clears);
}

static void run_item(const scatter *plan, item *it, tensor_cpu_range *ranges)
{
    const int64_t *outputs = plan->value_sizes;
    int64_t first[TENSOR_MAX_SPATIAL] = {0}, sizes[TENSOR_MAX_SPATIAL];
    for (int64_t box = 0; first[D] < outputs[D]; box++) {
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
            sizes[a] = tensor_cpu_min(plan->box[a], outputs[a] - first[a]);
        if (plan->needs_clearing)
            sweep_for(plan, it, first, sizes, true);
        if (plan->is_lp)
            tensor_cpu_run_windows(
                &plan->windows, ranges, it->scratch,
                (tensor_cpu_view[]){it->views[SOURCE], it->views[VALUES], it->sums}, it->channels,
                0, plan->windows.boxes);
        else if (plan->spreads)
            tensor_cpu_run_windows(&plan->windows, ranges, it->scratch, it->views, it->channels,
                                   box, box + 1);
        else
            scatter_box(plan, it, first, sizes);
        if (plan->in_scratch)
            sweep_for(plan, it, first, sizes, false);
        for (int a = W; (first[a] += sizes[a]) == outputs[a] && a > D; a--)
            first[a] = 0;
    }
}

static tensor_cpu_view sums_of(const scatter *plan, const item *it)
{
    tensor_cpu_view sums = it->views[RESULT];
    sums.step[W] = plan->linear_step;
    if (plan->in_scratch)
        sums = tensor_cpu_dense_view(it->scratch + plan->sums_at, (int64_t[]){1, 1, plan->room},
                                     it->channels, tensor_cpu_size(plan->sum_dtype),
                                     plan->channels_inner);
    sums.step[H] = plan->cell_sizes[W] * sums.step[W];
    sums.step[D] = plan->cell_sizes[H] * sums.step[H];
    return sums;
}

static void work(const void *context, char *scratch, int64_t first, int64_t end)
{
    const scatter *plan = context;
    tensor_cpu_range ranges[TENSOR_MAX_SPATIAL] = {{0}};
    item it;
    it.scratch = scratch;
    for (int64_t block = first; block < end; block++) {
        it.channels = tensor_cpu_block_at(it.views, &plan->arrays, block);
        it.sums = sums_of(plan, &it);
        it.ahead = (uintptr_t)it.views[RESULT].at;
        run_item(plan, &it, ranges);
    }
}

tensor_status tensor_cpu_scatter(const tensor_port_call *call, const tensor_port_pool *request)
{
    scatter plan;
    tensor_cpu_plan_scatter(&plan, call->device, request);
    return tensor_cpu_share(call, request, work, &plan, tensor_cpu_block_count(&plan.arrays),
                            plan.scratch_bytes);
}
