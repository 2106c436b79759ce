#include "rows.h"

#include "kernels/pool/planes.h"

#include <math.h>

/* A tensor repeats a few planes, so that the slow reference need compute only those. Their number
 * is prime, so that no block of channels repeats the one before it. It is the first of these that
 * keeps the reference's work within the limit, or else the last. */
static const int plane_counts[] = {31, 13, 7, 3};
#define REFERENCE_WORK 1e5
/* A batch likewise repeats its first images, and fewer of them if they are large. */
#define SMALL_IMAGE 16384
#define DISTINCT_SMALL_IMAGES 9
#define DISTINCT_LARGE_IMAGES 3

/* ---- From a name ---- */

static pool_mode take_mode(name_reader *r)
{
    for (pool_mode mode = 0; mode < MODE_COUNT; mode++)
        if (next_word(r, mode_names[mode]))
            return mode;
    name_lacks(r, "copy or a mode, such as max or avg_backward,");
}

static void take_window(name_reader *r, int rank, tensor_pool_options *o)
{
    if (next_word(r, "global"))
        o->window = TENSOR_WINDOW_GLOBAL;
    else if (next_axes(r, "adaptive", rank, o->output_size))
        o->window = TENSOR_WINDOW_ADAPTIVE;
    else if (!next_axes(r, "k", rank, o->kernel))
        name_lacks(r, "a window, such as k3x3, global or adaptive7x7,");
    next_axes(r, "s", rank, o->stride);
    next_axes(r, "d", rank, o->dilation);
    if (next_word(r, "same")) {
        o->padding = TENSOR_PAD_SAME_UPPER;
    } else if (next_axes(r, "pad", rank, o->pad_begin)) {
        o->padding = TENSOR_PAD_EXPLICIT;
        memcpy(o->pad_end, o->pad_begin, sizeof o->pad_end);
    }
    o->ceil_mode = next_word(r, "ceil");
    o->include_pad = next_word(r, "include_pad");
}

static void take_numbers(name_reader *r, tensor_pool_options *o)
{
    double number;
    if (next_number(r, "p", &number))
        o->p = number;
    if (next_number(r, "zero_point", &number))
        o->zero_point = (int32_t)fmax(INT32_MIN, fmin(number, INT32_MAX));
    if (next_number(r, "rescale", &number))
        o->rescale = number;
    if (next_number(r, "output_zero_point", &number))
        o->output_zero_point = (int32_t)fmax(INT32_MIN, fmin(number, INT32_MAX));
}

/* The forward pass on one image of `planes` channels, which has only a shape. */
static pool_problem outline(const layer *l, int64_t planes)
{
    pool_problem p = pool_problem_new(l->mode, l->dtype);
    p.pool = l->options;
    p.pool.layout = TENSOR_CHANNELS_FIRST;
    p.pass = TENSOR_PORT_FORWARD;
    *p.base.inputs = bare_planes(planes, l->dtype, &l->input);
    return p;
}

bool layer_read(layer *l, name_reader *r)
{
    *l = (layer){.has_indices = next_word(r, "max_indices")};
    l->mode = l->has_indices ? MODE_MAX : take_mode(r);
    l->has_indices |= l->mode == MODE_MAX_BACKWARD || l->mode == MODE_UNPOOL;
    l->dtype = next_type(r);
    l->options = pool_problem_new(l->mode, l->dtype).pool;
    if (next_word(r, layout_names[TENSOR_CHANNELS_LAST]))
        l->options.layout = TENSOR_CHANNELS_LAST;
    else if (!next_word(r, layout_names[TENSOR_CHANNELS_FIRST]))
        name_lacks(r, "channels_first or channels_last");
    int64_t shape[2 + TENSOR_MAX_SPATIAL];
    l->input = (extents){next_shape(r, 3, COUNT(shape), shape) - 2, {0}, 1};
    l->batch = shape[0];
    l->channels = shape[1];
    for (int i = 0; i < l->input.rank; i++)
        l->input.cells *= l->input.sizes[i] = shape[2 + i];
    take_window(r, l->input.rank, &l->options);
    take_numbers(r, &l->options);
    if (*r->rest)
        name_lacks(r, "the end");

    const pool_problem p = outline(l, 1);
    if (tensor_pool_shape(shape, 2 + l->input.rank, p.base.inputs->shape, &p.pool))
        return false;
    pool_task task;
    pool_task_of(&p, &task);
    l->resolved = task.r;
    l->pooled = pooled_extents(&task.r);
    return true;
}

double layer_plane_work(const layer *l)
{
    return (double)l->pooled.cells * (double)widest_window(&l->resolved);
}

/* Lp takes powers in long double, and the bound of its gradient takes a norm for each cell. */
double layer_check_work(const layer *l)
{
    const double power = 8, window = (double)widest_window(&l->resolved);
    const double visit = l->mode == MODE_LP_BACKWARD ? power * window
                         : l->mode == MODE_LP        ? power
                                                     : 1;
    return fmax(layer_plane_work(l) * visit, (double)l->input.cells);
}

const char *layer_kind(const layer *l)
{
    const int64_t stride = l->resolved.axes[TENSOR_MAX_SPATIAL - 1].stride;
    if (l->pooled.cells == 1)
        return "global";
    if (l->options.window == TENSOR_WINDOW_ADAPTIVE)
        return "adaptive";
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        if (l->resolved.axes[a].kernel >= larger(7, 2 * l->resolved.axes[a].stride))
            return "long overlapping windows";
    if (stride > 8 || (stride & (stride - 1)))
        return "other strides";
    return l->input.cells <= 256 ? "small planes" : "short windows";
}

/* ---- To a problem ---- */

static sample randomised(sample s, uint64_t stream)
{
    void *values = sample_allocate(&s);
    for (int64_t i = 0; i < s.runs->count; i++) {
        const uint64_t bits = hash_mix(2 * i + stream);
        store_bits(s.dtype, values, i,
                   is_float(s.dtype) ? bits_of(s.dtype, (double)(int64_t)bits * 0x1p-61) : bits);
    }
    return s;
}

static sample answer_to(const pool_task *task, tensor_dtype dtype, const extents *plane,
                        bool of_indices)
{
    sample result = bare_planes(task->r.channels, dtype, plane);
    answer_pool(task, &result, of_indices);
    return result;
}

/* An integer average before it is rounded and saturated. */
static const double *unrounded(pool_task task, const layer *l)
{
    const tensor_pool_options *o = &l->options;
    const sample integers = task.input;
    task.r.dtype = TENSOR_F64;
    task.input = bare_planes(task.r.channels, TENSOR_F64, &l->input);
    double *values = sample_allocate(&task.input);
    for (int64_t i = 0; i < integers.runs->count; i++)
        values[i] = (double)sample_value(&integers, i) - o->zero_point;
    const sample averages = answer_to(&task, TENSOR_F64, &l->pooled, false);
    double *exact = scratch_copy(averages.runs->values, sample_bytes(&averages));
    for (int64_t i = 0; i < averages.runs->count; i++)
        exact[i] =
            exact[i] * (float)o->rescale + (double)given_or(o->output_zero_point, o->zero_point);
    return exact;
}

static replication repetition_of(const layer *l)
{
    const double work = layer_check_work(l);
    int choice = 0;
    while (choice + 1 < COUNT(plane_counts) && plane_counts[choice] * work > REFERENCE_WORK)
        choice++;
    const int64_t images =
        smaller(l->batch, l->channels * l->input.cells <= SMALL_IMAGE ? DISTINCT_SMALL_IMAGES
                                                                      : DISTINCT_LARGE_IMAGES);
    return replication_new(l->options.layout, images, l->channels,
                           smaller(plane_counts[choice], l->channels + 2 * (images - 1)));
}

/* Turns the forward pass's problem and task into those of putting its maxima back. */
static void undo(const layer *l, pool_problem *p, pool_task *task)
{
    *p->base.inputs = answer_to(task, l->dtype, &l->pooled, false);
    p->indices = task->indices;
    tensor_pool_options_init(&p->pool, sizeof p->pool);
    memcpy(p->pool.output_size, l->input.sizes, l->input.rank * sizeof *l->input.sizes);
    pool_task_of(p, task);
}

pool_problem layer_problem(const layer *l)
{
    const replication to = repetition_of(l);
    pool_problem p = outline(l, to.planes);
    *p.base.inputs = randomised(*p.base.inputs, 0);
    pool_task task;
    pool_task_of(&p, &task);
    if (l->has_indices)
        task.indices = answer_to(&task, TENSOR_I64, &l->pooled, true);

    set_pool_mode(&p, l->mode);
    const bool forward = p.pass == TENSOR_PORT_FORWARD, unpools = p.pass == TENSOR_PORT_UNPOOL;
    if (unpools)
        undo(l, &p, &task);
    else if (!forward)
        task.grad_output = randomised(bare_planes(to.planes, l->dtype, &l->pooled), 1);
    task.r.pass = p.pass;
    const extents *written = forward ? &l->pooled : &l->input;
    const sample result = answer_to(&task, l->dtype, written, false);
    if (!is_float(l->dtype) && l->mode == MODE_AVG)
        result.runs->exact = unrounded(task, l);

    p.pool.layout = l->options.layout;
    *p.base.inputs = replicate(&to, p.base.inputs, unpools ? &l->pooled : &l->input);
    p.grad_output = replicate(&to, &task.grad_output, &l->pooled);
    *(forward ? &p.expect_indices : &p.indices) = replicate(&to, &task.indices, &l->pooled);
    *p.base.expect = replicate(&to, &result, written);
    return p;
}
