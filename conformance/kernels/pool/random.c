/* Random pooling cases: drawing them, giving them data, and simplifying them. */
#include "pool.h"

#include "runner/random/data.h"
#include "runner/random/simplify.h"
#include "runner/random/source.h"

#include <math.h>

/* ---- Drawing ---- */

static void draw_fixed_window(pool_recipe *r, uint64_t *hash)
{
    tensor_pool_options *o = &r->call.pool;
    static const tensor_padding paddings_1_0[] = {TENSOR_PAD_VALID, TENSOR_PAD_SAME_UPPER,
                                                  TENSOR_PAD_SAME_LOWER, TENSOR_PAD_EXPLICIT};
    o->padding = ONE_OF(hash, paddings_1_0);
    o->ceil_mode = pick(hash, 3) == 0;
    const bool dilated = pick(hash, 3) == 0;
    for (int i = 0; i < r->base.ndim - 2; i++) {
        o->kernel[i] = draw_extent(hash, r->base.ndim == 3 ? 17 : 5);
        o->stride[i] = draw_extent(hash, 4);
        if (dilated)
            o->dilation[i] = 1 + pick(hash, 3);
        if (o->padding == TENSOR_PAD_EXPLICIT) {
            o->pad_begin[i] = pick(hash, (int)o->kernel[i] + dilated);
            o->pad_end[i] = pick(hash, (int)o->kernel[i] + dilated);
        }
    }
}

static void draw_pool_options(pool_recipe *r, uint64_t *hash)
{
    static const double powers[] = {1, 1.5, 2, 2, 3, 4.25};
    tensor_pool_options *o = &r->call.pool;
    const bool unpool = r->call.pass == TENSOR_PORT_UNPOOL;
    const int chance = pick(hash, 8);
    o->layout = ONE_OF(hash, layouts_1_0);
    o->window = !unpool && chance == 1   ? TENSOR_WINDOW_GLOBAL
                : !unpool && chance == 2 ? TENSOR_WINDOW_ADAPTIVE
                                         : TENSOR_WINDOW_FIXED;
    if (unpool || o->window == TENSOR_WINDOW_ADAPTIVE)
        for (int i = 0; i < r->base.ndim - 2; i++)
            o->output_size[i] = 1 + pick(hash, (int)r->base.shape[2 + i] + 3);
    else if (o->window == TENSOR_WINDOW_FIXED)
        draw_fixed_window(r, hash);
    if (o->mode == TENSOR_POOL_LP)
        o->p = ONE_OF(hash, powers);
    if (o->mode != TENSOR_POOL_AVG)
        return;
    o->include_pad = o->window == TENSOR_WINDOW_FIXED && pick(hash, 2);
    if (pick(hash, 5) == 0)
        o->divisor = 1 + pick(hash, 12);
    if (!is_float(r->call.base.dtype) && pick(hash, 2))
        o->zero_point = pick(hash, 256) - (is_signed(r->call.base.dtype) ? 128 : 0);
}

void pool_draw(recipe *base, uint64_t *hash)
{
    pool_recipe *r = (pool_recipe *)base;
    static const pool_mode common_1_0[] = {MODE_MAX, MODE_AVG};
    static const int widest[] = {150, 24, 9};
    const pool_mode mode = pick(hash, 3) ? ONE_OF(hash, modes_1_0) : ONE_OF(hash, common_1_0);
    do {
        r->call = pool_problem_new(mode, TENSOR_F32);
        const bool floats =
            r->call.pass == TENSOR_PORT_BACKWARD || r->call.pool.mode == TENSOR_POOL_LP;
        r->call.base.dtype = floats ? ONE_OF(hash, floats_1_0) : ONE_OF(hash, poolable_1_0);
        const int rank = 1 + pick(hash, TENSOR_MAX_SPATIAL);
        int64_t budget = ELEMENT_BUDGET / 4;
        r->base.ndim = 2 + rank;
        for (int dim = 2; dim < r->base.ndim; budget /= r->base.shape[dim++])
            r->base.shape[dim] = 1 + pick(hash, widest[rank - 1]);
        r->base.shape[0] = 1 + pick(hash, 3);
        r->base.shape[1] = draw_extent(hash, budget < 70 ? budget : 70);
        draw_pool_options(r, hash);
    } while (!pool_outline(base));
}

/* The same on every axis, as in a network. */
static void draw_usual_window(tensor_pool_options *o, int rank, uint64_t *hash)
{
    static const int kernels_1_1[] = {1, 2, 2, 3, 3, 5, 7};
    const int kernel = ONE_OF(hash, kernels_1_1), stride = 1 + pick(hash, 2),
              pad = pick(hash, 2) * (kernel / 2);
    for (int i = 0; i < rank; i++) {
        o->kernel[i] = kernel;
        o->stride[i] = stride;
        o->dilation[i] = TENSOR_AUTO;
        if (o->padding == TENSOR_PAD_EXPLICIT)
            o->pad_begin[i] = o->pad_end[i] = pad;
    }
}

/* Up to a whole axis, with a stride that keeps the work in proportion to the input. */
static void lengthen_window(pool_recipe *r, uint64_t *hash)
{
    tensor_pool_options *o = &r->call.pool;
    for (int i = 0; i < r->base.ndim - 2; i++)
        if (r->base.shape[2 + i] > 2 * o->kernel[i] + 16) {
            o->kernel[i] = larger(o->kernel[i], draw_extent(hash, r->base.shape[2 + i]));
            o->stride[i] = 1 + o->kernel[i] / (1 + pick(hash, 3));
        }
}

/* The reference computes every element, so above 2^16 each octave is rarer than the last. */
static int draw_octave(uint64_t *hash)
{
    enum { LEAST = 8, COMMON = 16, MOST = 24 };
    int octave = LEAST + pick(hash, COMMON + 1 - LEAST);
    while (octave >= COMMON && octave < MOST && pick(hash, 5) < 3)
        octave++;
    return octave;
}

/* Judging the gradient of Lp takes a window's cells for each element. */
static bool is_affordable(const recipe *r)
{
    enum { LONG_WINDOW = 256, MOST_WORK = 1 << 26 };
    const problem *outline = pool_outline(r);
    pool_task task;
    if (!outline || !pool_task_of(as_pool(outline), &task))
        return false;
    const int64_t window = task.r.pass == TENSOR_PORT_UNPOOL ? 1 : widest_window(&task.r);
    const int64_t work = task.r.batch * task.r.channels * output_cells(&task.r) * window;
    if (as_pool(outline)->mode == MODE_LP_BACKWARD)
        return window <= LONG_WINDOW && work * window <= MOST_WORK / 8;
    return work <= MOST_WORK;
}

/* Mostly a ratio of two scales near 1. A short binary fraction gives ties. */
static void draw_requantisation(pool_recipe *r)
{
    uint64_t hash = hash_mix(r->base.seed ^ hash_text("rescale"));
    const tensor_dtype dtype = r->call.base.dtype;
    tensor_pool_options *o = &r->call.pool;
    if (r->call.mode != MODE_AVG || is_float(dtype) || pick(&hash, 3) == 0)
        return;
    const int span = dtype_table[dtype].size == 1 ? 1 << 8 : 1 << 16;
    const int least = is_signed(dtype) ? -span / 2 : 0, digits = pick(&hash, 2) ? 1 << 23 : 4;
    const double fraction = (double)pick(&hash, digits) / digits;
    o->rescale = ldexp(1 + fraction, pick(&hash, 8) ? pick(&hash, 5) - 3 : pick(&hash, 61) - 30);
    if (pick(&hash, 4) == 0)
        o->zero_point = least + pick(&hash, span);
    if (pick(&hash, 4))
        o->output_zero_point = least + pick(&hash, span);
}

void pool_widen(recipe *base, uint64_t *hash, bool is_large)
{
    pool_recipe *r = (pool_recipe *)base;
    const tensor_dtype added =
        added_type(base, poolable_1_1, COUNT(poolable_1_1), r->call.base.dtype);
    if (r->call.pass != TENSOR_PORT_BACKWARD && (is_float(added) || r->call.mode != MODE_LP))
        r->call.base.dtype = added;
    do {
        r->call = pool_problem_new(r->call.mode, r->call.base.dtype);
        if (is_large)
            stretch_shape(base, hash, awkward_size(hash, draw_octave(hash)));
        draw_pool_options(r, hash);
        const int chance = r->call.pool.kernel[0] == TENSOR_AUTO ? -1 : pick(hash, 6);
        if (chance >= 3)
            draw_usual_window(&r->call.pool, base->ndim - 2, hash);
        else if (chance == 0)
            lengthen_window(r, hash);
    } while (!is_affordable(base));
    draw_requantisation(r);
    /* Without its indices, the same would hold for the gradient of max. */
    base->variant |= is_large && r->call.mode == MODE_MAX_BACKWARD;
}

/* ---- From a recipe to a problem ---- */

enum { STREAM_INPUT, STREAM_GRADIENT, STREAM_INDICES };

/* Reorders a list that has an entry for each dimension of the recipe, as its tensors have them. */
static const int64_t *in_layout(const pool_recipe *r, const int64_t *list)
{
    int64_t *ordered = scratch_copy(list, r->base.ndim * sizeof *list);
    for (int dim = 1; r->call.pool.layout == TENSOR_CHANNELS_LAST && dim < r->base.ndim; dim++)
        ordered[dim] = list[dim + 1 < r->base.ndim ? dim + 1 : 1];
    return ordered;
}

/* The recipe's dimension for each of a tensor's. */
static const int64_t *order_of(const pool_recipe *r)
{
    int64_t *dims = scratch(r->base.ndim * sizeof *dims);
    for (int dim = 0; dim < r->base.ndim; dim++)
        dims[dim] = dim;
    return in_layout(r, dims);
}

static sample shaped(const pool_recipe *r, tensor_dtype dtype, const int64_t *sizes)
{
    return sample_new(dtype, r->base.ndim, in_layout(r, sizes), NULL, 0);
}

static sample pooled_shape(const pool_recipe *r, const tensor_port_pool *request,
                           tensor_dtype dtype)
{
    int64_t sizes[TENSOR_MAX_DIMS] = {request->batch, request->channels};
    for (int dim = 2; dim < r->base.ndim; dim++)
        sizes[dim] = request->axes[TENSOR_MAX_SPATIAL - r->base.ndim + dim].output;
    return shaped(r, dtype, sizes);
}

problem *pool_outline(const recipe *base)
{
    const pool_recipe *r = (const pool_recipe *)base;
    pool_problem p = r->call;
    p.base = problem_new(&pool_family, p.base.dtype, 1);
    *p.base.inputs = shaped(r, p.base.dtype, base->shape);
    pool_task task;
    return pool_task_of(&p, &task) ? scratch_copy(&p, sizeof p) : NULL;
}

int64_t pool_largest_tensor(const recipe *base, const problem *outline)
{
    const pool_problem *p = as_pool(outline);
    pool_task task;
    pool_task_of(p, &task);
    const int64_t cells = input_cells(&task.r), outputs = output_cells(&task.r);
    const int64_t indices = p->mode == MODE_UNPOOL ? cells
                            : p->mode == MODE_MAX_BACKWARD || (p->mode == MODE_MAX && base->variant)
                                ? outputs
                                : 0;
    return task.r.batch * task.r.channels *
           larger(larger(cells, outputs) * dtype_table[outline->dtype].size,
                  indices * (int64_t)sizeof(int64_t));
}

void pool_complete(const recipe *base, problem *outline, int rank)
{
    (void)rank;
    const pool_recipe *r = (const pool_recipe *)base;
    pool_problem *p = (pool_problem *)outline;
    const int64_t *order = order_of(r);
    give_values(base, p->base.inputs, order, STREAM_INPUT, 0);
    const bool backward = p->pass == TENSOR_PORT_BACKWARD;
    pool_task task;
    pool_task_of(p, &task);
    if (p->pass == TENSOR_PORT_UNPOOL) {
        p->indices = shaped(r, TENSOR_I64, r->base.shape);
        give_values(base, &p->indices, order, STREAM_INDICES, output_cells(&task.r));
    } else if (r->base.variant && p->pool.mode == TENSOR_POOL_MAX) {
        sample *indices = backward ? &p->indices : &p->expect_indices;
        *indices = pooled_shape(r, &task.r, TENSOR_I64);
        task.r.pass = TENSOR_PORT_FORWARD;
        answer_pool(&task, indices, true);
    }
    if (backward) {
        p->grad_output = pooled_shape(r, &task.r, p->base.dtype);
        give_values(base, &p->grad_output, order, STREAM_GRADIENT, 0);
    }
    *p->base.expect = backward ? shaped(r, p->base.dtype, r->base.shape)
                               : pooled_shape(r, &task.r, p->base.dtype);
    pool_task_of(p, &task);
    answer_pool(&task, p->base.expect, false);
    if (backward && r->base.variant && p->pool.mode != TENSOR_POOL_LP)
        p->base.inputs->runs->values = NULL;
}

void pool_name_drawn(const recipe *r, const problem *base, char *name, size_t size)
{
    (void)r;
    name_pool_problem(as_pool(base), name, size);
}

/* ---- Simplifying ---- */

/* The options that have an entry for each axis. The paddings may be 0, and the others 1. */
enum { KERNEL, STRIDE, DILATION, OUTPUT_SIZE, PAD_BEGIN, PAD_END, LISTS };

static int64_t *list_of(tensor_pool_options *o, int which)
{
    return (int64_t *[LISTS]){o->kernel,      o->stride,    o->dilation,
                              o->output_size, o->pad_begin, o->pad_end}[which];
}

static bool lower_option(tensor_pool_options *o, int which, int axis)
{
    int64_t *value = &list_of(o, which)[axis];
    if (*value == TENSOR_AUTO || *value == (which == PAD_BEGIN || which == PAD_END ? 0 : 1))
        return false;
    --*value;
    return true;
}

static bool drop_axis(pool_recipe *r, int axis)
{
    if (r->base.ndim == 3 || !drop_dimension(&r->base, 2 + axis))
        return false;
    for (int which = 0; which < LISTS; which++)
        remove_entry(list_of(&r->call.pool, which), TENSOR_MAX_SPATIAL, axis, TENSOR_AUTO);
    return true;
}

static bool clear_list(int64_t *list)
{
    bool changed = false;
    for (int axis = 0; axis < TENSOR_MAX_SPATIAL; axis++)
        changed |= RESET(list[axis], TENSOR_AUTO);
    return changed;
}

bool pool_simplify(recipe *base, int step)
{
    enum {
        LAYOUT,
        PADDING,
        NO_DILATION,
        CEIL,
        INCLUDE_PAD,
        DIVISOR,
        ZERO_POINT,
        RESCALE,
        OUTPUT_ZERO_POINT,
        BY_AXIS
    };
    _Static_assert(POOL_STEPS == BY_AXIS + (LISTS + 1) * TENSOR_MAX_SPATIAL, "all steps count");
    pool_recipe *r = (pool_recipe *)base;
    tensor_pool_options *o = &r->call.pool;
    switch (step) {
    case LAYOUT: return RESET(o->layout, TENSOR_CHANNELS_FIRST);
    case PADDING:
        clear_list(o->pad_begin);
        clear_list(o->pad_end);
        return RESET(o->padding, TENSOR_PAD_VALID);
    case NO_DILATION: return clear_list(o->dilation);
    case CEIL: return RESET(o->ceil_mode, false);
    case INCLUDE_PAD: return RESET(o->include_pad, false);
    case DIVISOR: return RESET(o->divisor, TENSOR_AUTO);
    case ZERO_POINT: return RESET(o->zero_point, 0);
    case RESCALE: return RESET(o->rescale, 1);
    case OUTPUT_ZERO_POINT: return RESET(o->output_zero_point, TENSOR_AUTO);
    default: break;
    }
    const int axis = (step - BY_AXIS) % TENSOR_MAX_SPATIAL,
              which = (step - BY_AXIS) / TENSOR_MAX_SPATIAL;
    return which == LISTS ? drop_axis(r, axis) : lower_option(o, which, axis);
}

/* ---- Shrinking any case ---- */

static bool is_legal_call(const pool_problem *p)
{
    const sample *input = p->base.inputs;
    tensor_pool_options o = p->pool;
    if (p->pass == TENSOR_PORT_UNPOOL)
        o.window = TENSOR_WINDOW_ADAPTIVE;
    int64_t shape[TENSOR_MAX_DIMS];
    const bool needs_floats = p->pass == TENSOR_PORT_BACKWARD || o.mode == TENSOR_POOL_LP;
    return tensor_pool_shape(shape, input->ndim, input->shape, &o) == TENSOR_OK &&
           (is_float(p->base.dtype) || !needs_floats) &&
           !(is_f8(p->base.dtype) && p->pass == TENSOR_PORT_BACKWARD) &&
           (!p->grad_output.present || p->grad_output.ndim == input->ndim) &&
           (!p->indices.present || p->indices.ndim == input->ndim);
}

bool pool_restate(recipe *base, source *kept, const problem *given)
{
    const pool_problem *p = as_pool(given);
    pool_recipe *r = (pool_recipe *)base;
    if (!is_legal_call(p))
        return false;
    r->call = pool_problem_new(p->mode, given->dtype);
    r->call.pool = p->pool;
    base->ndim = given->inputs->ndim;
    base->variant = p->pool.mode == TENSOR_POOL_MAX
                        ? p->indices.present || p->expect_indices.present
                        : !given->inputs->runs->values;
    const int64_t *order = order_of(r);
    for (int i = 0; i < base->ndim; i++)
        base->shape[order[i]] = given->inputs->shape[i];
    keep_stream(kept, STREAM_INPUT, given->inputs, order);
    keep_stream(kept, STREAM_INDICES, &p->indices, order);
    source_tensor *gradient = keep_stream(kept, STREAM_GRADIENT, &p->grad_output, order);
    for (int dim = 2; gradient->values.present && dim < base->ndim; dim++) {
        const int64_t usual = larger(base->shape[dim] / gradient->extents[dim], 1);
        gradient->steps[dim] =
            given_or(p->pool.stride[dim - 2], given_or(p->pool.kernel[dim - 2], usual));
    }
    return true;
}

/* The cells of a window. For a gradient, that is the last window that starts at or before `at`. */
static focus window_focus(const tensor_port_axis *a, int64_t at, bool is_gradient)
{
    if (is_gradient)
        at = smaller(a->kernel ? (at + a->pad_begin) / a->stride : at * a->output / a->input,
                     a->output - 1);
    const tensor_port_span span = tensor_port_window(a, at);
    return (focus){span.first, (span.count - 1) * a->dilation + 1, .step = a->stride};
}

void pool_aim(recipe *base, int rank, const int64_t *coordinate)
{
    (void)rank;
    const int64_t *order = order_of((const pool_recipe *)base);
    pool_task task;
    pool_task_of(as_pool(pool_outline(base)), &task);
    for (int i = 0; i < base->ndim; i++) {
        const int64_t dim = order[i];
        if (dim < 2)
            base->focus[dim] = (focus){coordinate[i], 1, .step = 1};
        else if (task.r.pass != TENSOR_PORT_UNPOOL)
            base->focus[dim] = window_focus(&task.r.axes[TENSOR_MAX_SPATIAL - base->ndim + dim],
                                            coordinate[i], task.r.pass == TENSOR_PORT_BACKWARD);
    }
}

/* Cuts a window down to `kernel` cells, and the other options to what goes with that. */
static void narrow_window(pool_recipe *r, int axis, int64_t kernel, uint64_t *hash)
{
    tensor_pool_options *o = &r->call.pool;
    o->kernel[axis] = kernel;
    for (int which = STRIDE; which < LISTS; which++) {
        int64_t *value = &list_of(o, which)[axis];
        const int64_t most =
            which >= PAD_BEGIN ? kernel - 1 : kernel + (kernel > 1) * pick(hash, 2);
        if (*value != TENSOR_AUTO)
            *value = smaller(*value, most);
    }
    focus *f = &r->base.focus[2 + axis];
    const int64_t reach = (kernel - 1) * given_or(o->dilation[axis], 1) + 1;
    if (f->cells > reach && pick(hash, 2))
        f->start += draw_smaller(hash, f->cells - reach + 1) - 1;
    f->cells = reach;
    f->step = given_or(o->stride[axis], kernel);
}

/* An adaptive window stays whole if it becomes the only one. */
void pool_leap(recipe *base, uint64_t *hash)
{
    pool_recipe *r = (pool_recipe *)base;
    tensor_pool_options *o = &r->call.pool;
    const int boldness = pick(hash, 4);
    for (int axis = 0; axis < base->ndim - 2; axis++) {
        const bool flattens = pick(hash, 2), narrows = pick(hash, 3) < boldness;
        focus *f = &base->focus[2 + axis];
        if (o->output_size[axis] != TENSOR_AUTO && pick(hash, 8))
            o->output_size[axis] = flattens ? 1 : draw_smaller(hash, o->output_size[axis]);
        if (narrows && o->kernel[axis] != TENSOR_AUTO)
            narrow_window(r, axis, flattens ? 1 : draw_smaller(hash, o->kernel[axis]), hash);
        else if (narrows && f->cells)
            f->cells = flattens ? 1 : draw_smaller(hash, f->cells);
    }
}
