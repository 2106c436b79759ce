/* The steps of an item, as passes. plan.h gives the outline. */
#include "cpu/kernels/window.h"
#include "pass.h"

#include <string.h>

enum { D = TENSOR_CPU_D, H = TENSOR_CPU_H, W = TENSOR_CPU_W };
enum { FROM = TENSOR_CPU_FROM, TO = TENSOR_CPU_TO };

typedef tensor_cpu_item item;
typedef tensor_cpu_operand operand;
typedef tensor_cpu_pass pass;

static operand dense(char *at, const int64_t *sizes, int64_t pixel, bool is_data)
{
    const int64_t row = sizes[W] * pixel, slab = sizes[H] * row;
    return (operand){{at, sizes[D] * slab, 0, {slab, row, pixel}}, is_data, UINTPTR_MAX};
}

static operand partials(const item *it, tensor_cpu_tile tile, const int64_t *sizes)
{
    return dense(tensor_cpu_tile_at(it, tile), sizes, it->channels * it->plan->partial, false);
}

/* A tile with a row of `pitch` pixels for each row of outputs. */
static operand rows_in(const item *it, tensor_cpu_tile tile, int64_t pitch)
{
    return partials(it, tile, (int64_t[]){it->outputs[D], it->outputs[H], pitch});
}

/* Makes a pass that only converts, until some of its axes are changed. */
static inline void start_pass(pass *p, const operand *from, const operand *to, const int64_t *sizes)
{
    p->form = !to->is_data    ? TENSOR_CPU_WIDEN
              : from->is_data ? TENSOR_CPU_DIRECT
                              : TENSOR_CPU_NARROW;
    p->from = from;
    p->to = to;
    p->weighting = TENSOR_CPU_UNWEIGHTED;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        p->axes[a] = (tensor_cpu_pass_axis){.count = sizes[a]};
}

static inline void pool_axis(pass *p, const item *it, int a)
{
    const tensor_cpu_axis *axis = &it->plan->axes[a];
    p->axes[a] = (tensor_cpu_pass_axis){it->ranges[a].stretches, it->ranges[a].count, axis->step,
                                        axis->period};
}

/* Makes a pass divide. If each stretch has its own weight, axes that it does not pool are also cut
 * into stretches. */
static void weigh(pass *p, const item *it, const tensor_cpu_range *ranges)
{
    p->weighting = it->plan->weighs_stretches ? TENSOR_CPU_BY_STRETCH : TENSOR_CPU_BY_BOX;
    for (int a = 0; it->plan->weighs_stretches && a < TENSOR_MAX_SPATIAL; a++)
        if (!p->axes[a].stretches)
            p->axes[a] = (tensor_cpu_pass_axis){ranges[a].stretches, ranges[a].count, 0, 1};
}

/* Makes a pass take a running max along an axis, for every output of the box. */
static void run_along(pass *p, item *it, int a)
{
    const tensor_port_axis *axis = &it->plan->axes[a].given;
    p->form = p->to->is_data ? TENSOR_CPU_RUNNING_NARROW : TENSOR_CPU_RUNNING_WIDEN;
    p->axes[a] = (tensor_cpu_pass_axis){.count = 1};
    it->job.line = (tensor_cpu_loop){it->outputs[a], {p->from->view.step[a], p->to->view.step[a]}};
    it->job.line_cells = it->cells[a];
    it->job.line_start = it->ranges[a].begin - axis->pad_begin - it->ranges[a].low;
    it->job.line_window = axis->kernel;
}

/* Starts a job of one run along the width, which the caller completes. */
static tensor_cpu_fold *row_job(item *it, char *to, const char *from, int64_t taps, int64_t step)
{
    tensor_cpu_fold *job = &it->job;
    job->from = from;
    job->to = to;
    job->readable_end = UINTPTR_MAX;
    job->inner.count = job->outer.count = job->taps[D].count = job->taps[H].count = 1;
    job->taps[W].count = taps;
    job->taps[W].step = step;
    return job;
}

static tensor_cpu_loop every_row(const item *it, const operand *from, const operand *to)
{
    return (tensor_cpu_loop){it->images * it->outputs[D] * it->outputs[H],
                             {from->view.step[H], to->view.step[H]}};
}

static void run_on_partials(item *it, tensor_cpu_form form)
{
    tensor_cpu_run_job(it, it->plan->cpu->fold->by[it->plan->partial_kind][form],
                       tensor_cpu_form_prefetches(form));
}

/* ---- Before pooling ---- */

/* Between a tile and a strided array, which has one channel. */
static void copy_box(const item *it, const operand *to, const operand *from, const int64_t *sizes)
{
    const tensor_dtype dtype = it->plan->request->dtype;
    const tensor_port_elementwise copy = {.output.dtype = dtype, .input.dtype = dtype};
    tensor_cpu_loop loops[] = {[3] = {it->images, {from->view.image, to->view.image}}};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[a] = (tensor_cpu_loop){sizes[a], {from->view.step[a], to->view.step[a]}};
    if (sizes[D] && sizes[H] && sizes[W])
        tensor_cpu_walk(it->plan->cpu, &copy, to->view.at, from->view.at, loops, 4);
}

/* Returns whether a magnitude was beyond the plan's limits. */
static bool raise_tile(const item *it, const operand *tile, double exponent)
{
    const tensor_cpu_plan *plan = it->plan;
    const int64_t bytes = it->images * tile->view.image;
    bool passed = false;
    const tensor_cpu_power job = {tile->view.at,       bytes / plan->partial, exponent,
                                  plan->limits->least, plan->limits->most,    &passed};
    memset(tile->view.at + bytes, 0, TENSOR_CPU_WIDEST_VECTOR); /* The last vector reads these. */
    plan->cpu->window->power[tensor_dtype_accumulator(plan->request->dtype)](&job);
    return passed;
}

/* Divides each gradient by its window's divisor, as accumulators. */
static operand weigh_gradient(item *it, operand from)
{
    operand tile = partials(it, TENSOR_CPU_STAGED, it->cells);
    pass p;
    start_pass(&p, &from, &tile, it->cells);
    if (it->plan->size != it->plan->partial) {
        tensor_cpu_run_pass(it, &p);
        from = tile;
        tile.view.at += it->images * tile.view.image;
    }
    from.is_data = false;
    p.form = TENSOR_CPU_NARROW;
    weigh(&p, it, it->sources);
    tensor_cpu_run_pass(it, &p);
    return tile;
}

static operand stage(item *it, const operand *from)
{
    const tensor_cpu_plan *plan = it->plan;
    if (plan->backward && plan->request->mode == TENSOR_POOL_AVG)
        return weigh_gradient(it, *from);
    const operand tile = partials(it, TENSOR_CPU_STAGED, it->cells);
    pass p;
    start_pass(&p, from, &tile, it->cells);
    tensor_cpu_run_pass(it, &p);
    if (plan->request->mode == TENSOR_POOL_LP && raise_tile(it, &tile, plan->request->p))
        plan->limits->passed = true;
    return tile;
}

/* ---- Depth and height ---- */

/* Fills the rows tile, leaving its padding alone. */
static void pool_rows(item *it, const operand *from, const operand *rows)
{
    const tensor_cpu_plan *plan = it->plan;
    const tensor_cpu_range *range = &it->ranges[W];
    const bool stuffs = plan->route == TENSOR_CPU_BY_STUFFING;
    const int64_t stride = plan->axes[W].given.stride;
    operand cells = *rows;
    if (plan->pads_rows && range->extent) {
        const int64_t ahead =
            stuffs ? range->low * stride - range->begin : range->low - range->begin * stride;
        cells.view.at += (ahead + plan->row_padding) * rows->view.step[W];
    }
    const operand to = stuffs ? rows_in(it, TENSOR_CPU_SPARE, range->extent) : cells;
    pass p;
    start_pass(&p, from, &to, it->cells);
    pool_axis(&p, it, D);
    if (plan->runs[H])
        run_along(&p, it, H);
    else
        pool_axis(&p, it, H);
    tensor_cpu_run_pass(it, &p);
    if (stuffs) {
        tensor_cpu_fold *job = row_job(it, cells.view.at, to.view.at, 1, 0);
        job->length = range->extent;
        job->inner = every_row(it, &to, rows);
        tensor_cpu_run_job(it, plan->cpu->fold->stuff, 0);
    }
}

/* ---- Width. These leave partial results in the pooled tile. ---- */

static void pool_pixels(item *it, const operand *rows, const operand *to)
{
    const tensor_cpu_axis *axis = &it->plan->axes[W];
    tensor_cpu_fold *job = row_job(it, to->view.at, rows->view.at, 0,
                                   tensor_cpu_min(axis->step, it->cells[W]) * rows->view.step[W]);
    job->length = it->channels;
    job->outer = every_row(it, rows, to);
    job->inner.step[TO] = axis->period * to->view.step[W];
    job->stretches = it->ranges[W].stretches;
    job->stretch_count = it->ranges[W].count;
    run_on_partials(it, TENSOR_CPU_PIXELS);
}

/* Keeps one element in every `factor` of a run, in place. With two taps, each kept element is
 * merged with those dropped after it. */
static void thin_out(item *it, char *run, int64_t outputs, int64_t factor, int64_t taps)
{
    tensor_cpu_fold *job = row_job(it, run, run, taps, it->plan->partial);
    for (; factor > 1; factor /= 2) {
        job->length = outputs * factor / 2;
        run_on_partials(it, TENSOR_CPU_EVENS);
    }
}

static int64_t output_count(const item *it)
{
    return it->images * it->outputs[D] * it->outputs[H] * it->outputs[W];
}

static void pool_by_halving(item *it, const operand *rows)
{
    const tensor_port_axis *axis = &it->plan->axes[W].given;
    const operand to = rows_in(it, TENSOR_CPU_POOLED, it->outputs[W] * axis->stride / 2);
    tensor_cpu_fold *job =
        row_job(it, to.view.at, rows->view.at, axis->kernel, axis->dilation * it->plan->partial);
    job->length = it->outputs[W] * axis->stride / 2;
    job->inner = every_row(it, rows, &to);
    run_on_partials(it, TENSOR_CPU_EVENS);
    thin_out(it, to.view.at, output_count(it), axis->stride / 2, 1);
}

/* Gives each window a vector, and then merges neighbouring lanes until each has one left. */
static void pool_by_lanes(item *it, const operand *from)
{
    char *const tile = tensor_cpu_tile_at(it, TENSOR_CPU_POOLED);
    const operand to = dense(tile, it->outputs, it->plan->cpu->vector_bytes, false);
    pass p;
    start_pass(&p, from, &to, it->outputs);
    p.form = TENSOR_CPU_ACROSS;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        pool_axis(&p, it, a);
    tensor_cpu_run_pass(it, &p);
    thin_out(it, tile, output_count(it), 1 << it->plan->lane_bits, 2);
}

/* ---- Width, where the last pass can also finish ---- */

/* The max of a long window is the max of four overlapping windows, each about a quarter as long.
 * Leaves the maxima of those shorter windows in `rows`, and returns the cells between their
 * starts. */
static int64_t quarter_window(item *it, operand *rows, int64_t window)
{
    const int64_t gap = window / 4, part = window - 3 * gap;
    const int64_t step = it->plan->axes[W].step * rows->view.step[W];
    const int64_t inner_gap = part > 4 ? quarter_window(it, rows, part) : 1;
    char *const to = tensor_cpu_tile_at(it, TENSOR_CPU_SPARE);
    tensor_cpu_fold *job =
        row_job(it, to, rows->view.at, tensor_cpu_min(part, 4), inner_gap * step);
    job->length = tensor_cpu_ceil(it->images * rows->view.image, it->plan->cpu->vector_bytes)
                  << it->plan->lane_bits;
    run_on_partials(it, TENSOR_CPU_WIDEN);
    rows->view.at = to;
    return gap;
}

/* Returns the operand that holds the outcome: `to`, or else `tile`. */
static const operand *pool(item *it, const operand *from, const operand *to, const operand *tile)
{
    const tensor_cpu_plan *plan = it->plan;
    operand rows = rows_in(it, TENSOR_CPU_ROWS, plan->pitch);
    tensor_cpu_stretch regular = {0, it->outputs[W], 0, 1, plan->axes[W].given.kernel, 0};
    if (plan->route == TENSOR_CPU_BY_GATES) /* Leave room for the taps before the first row. */
        rows.view.at +=
            tensor_cpu_ceil(rows.view.step[H], TENSOR_CPU_WIDEST_VECTOR) * TENSOR_CPU_WIDEST_VECTOR;
    if (plan->has_rows)
        pool_rows(it, from, &rows);
    pass p;
    start_pass(&p, plan->has_rows ? &rows : from, to, it->outputs);
    switch (plan->route) {
    case TENSOR_CPU_BY_LANES: pool_by_lanes(it, from); return tile;
    case TENSOR_CPU_BY_PIXELS: pool_pixels(it, &rows, tile); return tile;
    case TENSOR_CPU_BY_HALVING: pool_by_halving(it, &rows); return tile;
    case TENSOR_CPU_BY_COLUMNS:
        if (plan->runs[W])
            run_along(&p, it, W);
        else
            pool_axis(&p, it, W);
        break;
    case TENSOR_CPU_BY_GATES:
        p.form = TENSOR_CPU_GATED;
        regular.first = -plan->axes[W].given.pad_begin;
        p.axes[W] = (tensor_cpu_pass_axis){&regular, 1, plan->axes[W].given.dilation, 1};
        break;
    case TENSOR_CPU_BY_SLIDING:
    case TENSOR_CPU_BY_STUFFING:
        p.axes[W] = (tensor_cpu_pass_axis){&regular, 1, plan->axes[W].given.dilation, 1};
        if (plan->request->mode == TENSOR_POOL_MAX && regular.count > 4) {
            p.axes[W].step *= quarter_window(it, &rows, regular.count);
            regular.count = 4;
        }
        break;
    case TENSOR_CPU_BY_WINDOWS:
    case TENSOR_CPU_BY_PAIRS:
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
            pool_axis(&p, it, a);
        if (plan->route == TENSOR_CPU_BY_PAIRS)
            p.form = TENSOR_CPU_PAIRS;
        break;
    }
    if (plan->weighs_outputs)
        weigh(&p, it, it->ranges);
    tensor_cpu_run_pass(it, &p);
    return to;
}

static void pool_and_finish(item *it, const operand *from, const operand *to)
{
    const tensor_cpu_plan *plan = it->plan;
    const bool late = tensor_cpu_finishes_late(plan);
    const operand tile = partials(it, TENSOR_CPU_POOLED, it->outputs);
    if (pool(it, from, late ? &tile : to, &tile) == to)
        return;
    pass p;
    start_pass(&p, &tile, to, it->outputs);
    if (plan->request->mode == TENSOR_POOL_LP)
        raise_tile(it, &tile, 1 / plan->request->p);
    else if (late)
        tensor_cpu_divide_late(plan, it->ranges, tile.view.at, it->images, it->channels);
    else if (plan->weighs_outputs)
        weigh(&p, it, it->ranges);
    tensor_cpu_run_pass(it, &p);
}

void tensor_cpu_run_item(item *it, const operand *from, const operand *to)
{
    const tensor_cpu_plan *plan = it->plan;
    operand packed, staged;
    if (plan->pack) {
        packed = dense(tensor_cpu_tile_at(it, TENSOR_CPU_PACKED), it->cells, plan->size, true);
        copy_box(it, &packed, from, it->cells);
        from = &packed;
    }
    if (plan->stage) {
        staged = stage(it, from);
        from = &staged;
    }
    if (!plan->unpack) {
        pool_and_finish(it, from, to);
        return;
    }
    const operand results =
        dense(tensor_cpu_tile_at(it, TENSOR_CPU_RESULTS), it->outputs, plan->size, true);
    pool_and_finish(it, from, &results);
    copy_box(it, to, &results, it->outputs);
}
