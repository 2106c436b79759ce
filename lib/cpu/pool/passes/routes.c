/* The steps of an item, as passes. plan.h gives the outline. */
#include "cpu/kernels/copy.h"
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
#pragma GCC unroll 3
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

/* Makes a pass take a running fold along an axis, for every output of the box. */
static void run_along(pass *p, item *it, int a)
{
    const tensor_cpu_axis *axis = &it->plan->axes[a];
    p->form = p->to->is_data ? TENSOR_CPU_RUNNING_NARROW : TENSOR_CPU_RUNNING_WIDEN;
    p->axes[a] = (tensor_cpu_pass_axis){.count = 1};
    it->job.line = (tensor_cpu_loop){it->outputs[a], {p->from->view.step[a], p->to->view.step[a]}};
    it->job.line_cells = it->cells[a];
    it->job.line_start =
        it->ranges[a].begin * axis->stride - tensor_cpu_lead(axis) - it->ranges[a].low;
    it->job.line_window = axis->given.kernel;
    it->job.line_stride = axis->stride;
}

/* Whether a running fold can read an operand's runs, which it does in whole vectors. */
static bool has_whole_vectors(const item *it, const operand *from, int64_t run)
{
    return from->readable_end == UINTPTR_MAX || run >> it->plan->lane_bits;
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

static operand data_tile(const item *it, tensor_cpu_tile tile, const int64_t *sizes)
{
    operand o = dense(tensor_cpu_tile_at(it, tile), sizes, it->channels * it->plan->size, true);
    o.view.channel = it->plan->size;
    return o;
}

/* Each cell of the box stands for the turns of `each`. */
static void copy_box(const item *it, const tensor_cpu_view *to, const tensor_cpu_view *from,
                     const int64_t *sizes, tensor_cpu_loop each)
{
    const tensor_dtype dtype = it->plan->request->dtype;
    const tensor_port_elementwise copy = {.output.dtype = dtype, .input.dtype = dtype};
    tensor_cpu_loop loops[] = {[3] = {it->images, {from->image, to->image}},
                               {it->planes, {from->channel, to->channel}},
                               each};
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        loops[a] = (tensor_cpu_loop){sizes[a], {from->step[a], to->step[a]}};
    tensor_cpu_walk(it->plan->cpu, &copy, to->at, from->at, loops, 6);
}

static void deinterleave(const item *it, tensor_cpu_matrix *m, int size)
{
    m->planar_end = tensor_cpu_end_of_lines(m, size);
    m->width = tensor_cpu_whole_vectors(it->plan, m->lines, size);
    if (m->cells == 1 && m->line_step == size)
        memcpy(m->planar, m->interleaved, m->lines * size);
    else
        tensor_cpu_transpose(it->plan->cpu, size, TENSOR_CPU_DEINTERLEAVE, m);
}

/* Moves a box between an array and a tile. */
static void move_box(const item *it, const operand *array, const operand *tile,
                     const int64_t *sizes, bool packs)
{
    const int size = it->plan->size;
    const int64_t *const step = array->view.step;
    if (!sizes[D] || !sizes[H] || !sizes[W])
        return;
    if (!it->plan->interleaves) {
        copy_box(it, &(packs ? tile : array)->view, &(packs ? array : tile)->view, sizes,
                 (tensor_cpu_loop){.count = 1});
        return;
    }
    int64_t cells = sizes[W], rows[] = {[D] = sizes[D], [H] = sizes[H]};
    for (int a = H; a >= D && (rows[a] == 1 || step[a] == cells * size); rows[a--] = 1)
        cells *= rows[a];
    for (int64_t d = 0; d < rows[D]; d++)
        for (int64_t h = 0; h < rows[H]; h++) {
            tensor_cpu_matrix m = {array->view.at + d * step[D] + h * step[H],
                                   tile->view.at + d * tile->view.step[D] + h * tile->view.step[H],
                                   it->planes,
                                   cells,
                                   array->view.channel,
                                   tile->view.step[W],
                                   it->channels,
                                   .planar_end = array->readable_end};
            if (packs)
                tensor_cpu_transpose(it->plan->cpu, size, TENSOR_CPU_INTERLEAVE, &m);
            else
                deinterleave(it, &m, size);
        }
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
    operand to = *rows;
    if (plan->pads_rows && range->extent)
        to.view.at += (range->low - range->begin * plan->axes[W].given.stride +
                       tensor_cpu_lead(&plan->axes[W])) *
                      rows->view.step[W];
    const bool joins_pixels = from->view.step[W] == it->channels * plan->size;
    pass p;
    start_pass(&p, from, &to, it->cells);
    pool_axis(&p, it, D);
    if (plan->runs[H] &&
        has_whole_vectors(it, from, it->channels * (joins_pixels ? it->cells[W] : 1)))
        run_along(&p, it, H);
    else
        pool_axis(&p, it, H);
    tensor_cpu_run_pass(it, &p);
}

/* ---- Width. These leave partial results in the pooled tile. ---- */

static void pool_by_halving(item *it, const operand *rows, const operand *tile)
{
    const tensor_port_axis *axis = &it->plan->axes[W].given;
    tensor_cpu_fold *job =
        row_job(it, tile->view.at, rows->view.at, axis->kernel, axis->dilation * it->plan->partial);
    job->length = it->outputs[W];
    job->inner = every_row(it, rows, tile);
    run_on_partials(it, TENSOR_CPU_EVENS);
}

/* Gives each window a vector, and then merges neighbouring lanes until each has one left. */
static void pool_by_lanes(item *it, const operand *from, const operand *tile)
{
    const operand to = dense(tile->view.at, it->outputs, it->plan->cpu->vector_bytes, false);
    pass p;
    start_pass(&p, from, &to, it->outputs);
    p.form = TENSOR_CPU_ACROSS;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        pool_axis(&p, it, a);
    tensor_cpu_run_pass(it, &p);
    const int64_t outputs = it->images * it->outputs[D] * it->outputs[H] * it->outputs[W];
    tensor_cpu_fold *job = row_job(it, to.view.at, to.view.at, 2, it->plan->partial);
    for (int bits = it->plan->lane_bits - 1; bits >= 0; bits--) {
        job->length = outputs << bits;
        run_on_partials(it, TENSOR_CPU_EVENS);
    }
}

/* ---- Width, where the last pass can also finish ---- */

static void run_last_pass(item *it, pass *p)
{
    if (it->plan->weighs_outputs && p->to->is_data)
        weigh(p, it, it->ranges);
    tensor_cpu_run_pass(it, p);
}

/* Fills `count` runs of `length` cells in each row, from `start`. Each run has one pixel of
 * `values`. */
static void fill_cells(const item *it, const operand *to, const tensor_cpu_view *values,
                       int64_t start, int64_t count, int64_t length)
{
    const int64_t cell = to->view.step[W];
    tensor_cpu_view target = to->view;
    target.at += start * cell;
    target.step[W] = length * cell;
    copy_box(it, &target, values, (int64_t[]){it->outputs[D], it->outputs[H], count},
             (tensor_cpu_loop){length, {0, cell}});
}

/* The gradient of windows that adjoin along the rows: works out each one's value, and fills its
 * cells. The box may start or end inside a window, and cells after the last window get 0. */
static void spread_by_lanes(item *it, const operand *from, const operand *to)
{
    static const uint64_t zero;
    const int64_t sizes[] = {it->outputs[D], it->outputs[H], it->cells[W]};
    const int64_t kernel = it->plan->axes[W].given.kernel, cells = it->outputs[W];
    operand values = data_tile(it, TENSOR_CPU_POOLED, sizes);
    pass p;
    start_pass(&p, from, &values, sizes);
    pool_axis(&p, it, D);
    pool_axis(&p, it, H);
    run_last_pass(it, &p);
    int64_t at = 0;
    for (int64_t left = sizes[W], count; left > 0; left -= count) {
        const int64_t length =
            tensor_cpu_min(kernel - (it->ranges[W].begin + at) % kernel, cells - at);
        count = length < kernel ? 1 : tensor_cpu_min((cells - at) / kernel, left);
        fill_cells(it, to, &values.view, at, count, length);
        values.view.at += count * values.view.step[W];
        at += count * length;
    }
    if (at < cells)
        fill_cells(it, to, &(tensor_cpu_view){.at = (char *)&zero}, at, 1, cells - at);
}

/* Completes a pass over wide pixels. */
static void pool_width(item *it, pass *p)
{
    if (it->plan->runs[W] && has_whole_vectors(it, p->from, it->channels))
        run_along(p, it, W);
    else
        pool_axis(p, it, W);
    run_last_pass(it, p);
}

/* Transposed, all the rows are one row of wide pixels. */
static void pool_by_transposing(item *it, const operand *rows, const operand *to)
{
    const tensor_cpu_plan *plan = it->plan;
    const int to_size = to->is_data ? plan->size : plan->partial;
    const int64_t images = it->images, channels = it->channels;
    const int64_t lines = images * it->outputs[D] * it->outputs[H];
    const int64_t width = tensor_cpu_whole_vectors(plan, lines, plan->partial);
    const int64_t cells[] = {1, 1, it->cells[W]}, outputs[] = {1, 1, it->outputs[W]};
    it->images = 1;
    it->channels *= width;
    const operand columns = partials(it, TENSOR_CPU_TRANSPOSED, cells);
    const operand pooled =
        dense(columns.view.at + columns.view.image, outputs, it->channels * to_size, to->is_data);
    tensor_cpu_matrix m = {
        rows->view.at,      columns.view.at,       lines, cells[W] * channels,
        rows->view.step[H], width * plan->partial, width, .planar_end = UINTPTR_MAX};
    if (m.cells)
        tensor_cpu_transpose(plan->cpu, plan->partial, TENSOR_CPU_INTERLEAVE, &m);
    pass p;
    start_pass(&p, &columns, &pooled, outputs);
    pool_width(it, &p);
    const int64_t line_step = it->outputs[H] > 1   ? to->view.step[H]
                              : it->outputs[D] > 1 ? to->view.step[D]
                                                   : to->view.image;
    m = (tensor_cpu_matrix){to->view.at, pooled.view.at,  lines,     outputs[W] * channels,
                            line_step,   width * to_size, .width = 0};
    deinterleave(it, &m, to_size);
    it->images = images;
    it->channels = channels;
}

/* Returns the operand that holds the outcome: `to`, or else `tile`. */
static const operand *pool(item *it, const operand *from, const operand *to, const operand *tile)
{
    const tensor_cpu_plan *plan = it->plan;
    const operand *const one_weight_to = tensor_cpu_weighs_unevenly(plan) ? tile : to;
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
    case TENSOR_CPU_BY_LANES:
        if (plan->backward) {
            spread_by_lanes(it, from, to);
            return to;
        }
        pool_by_lanes(it, from, tile);
        return tile;
    case TENSOR_CPU_BY_HALVING: pool_by_halving(it, &rows, tile); return tile;
    case TENSOR_CPU_BY_TRANSPOSING:
        pool_by_transposing(it, &rows, one_weight_to);
        return one_weight_to;
    case TENSOR_CPU_BY_COLUMNS:
        if (!plan->has_rows) {
            start_pass(&p, from, tile, it->outputs);
            pool_axis(&p, it, D);
            pool_axis(&p, it, H);
        } else if (plan->runs[W]) {
            start_pass(&p, &rows, one_weight_to, it->outputs);
        }
        pool_width(it, &p);
        return p.to;
    case TENSOR_CPU_BY_GATES:
        p.form = TENSOR_CPU_GATED;
        regular.first = -plan->axes[W].given.pad_begin;
        p.axes[W] = (tensor_cpu_pass_axis){&regular, 1, plan->axes[W].given.dilation, 1};
        break;
    case TENSOR_CPU_BY_SLIDING:
        p.axes[W] = (tensor_cpu_pass_axis){&regular, 1, plan->axes[W].given.dilation, 1};
        break;
    case TENSOR_CPU_BY_WINDOWS:
    case TENSOR_CPU_BY_PAIRS:
#pragma GCC unroll 3
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
            pool_axis(&p, it, a);
        if (plan->route == TENSOR_CPU_BY_PAIRS)
            p.form = TENSOR_CPU_PAIRS;
        break;
    }
    run_last_pass(it, &p);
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
        packed = data_tile(it, TENSOR_CPU_PACKED, it->cells);
        move_box(it, from, &packed, it->cells, true);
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
    const operand results = data_tile(it, TENSOR_CPU_RESULTS, it->outputs);
    pool_and_finish(it, from, &results);
    move_box(it, to, &results, it->outputs, false);
}
