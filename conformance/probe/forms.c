/* The problems of an assay. */
#include "assay.h"

#include "base/hash.h"
#include "kernels/pool/pool.h"
#include "kernels/tensor/tensor_ops.h"
#include "mpi/collective.h"
#include "runner/judge/diagnosis.h"
#include "runner/rank/world.h"

#include <inttypes.h>
#include <string.h>

/* A long tensor repeats after so many elements. A prime meets every lane of a vector. */
#define PERIOD 61

/* A NaN or a fraction never goes to an integer type. A bool may hold any byte. */
static uint64_t element_at(const assay *t, term at)
{
    at.hash = hash_mix(at.hash);
    at.sum = hash_mix(at.sum);
    return bits_of(t->dtype == TENSOR_BOOL ? TENSOR_U8 : t->dtype, t->value(t, &at));
}

/* Fills in one of the problem's outputs, which repeats after `period` elements unless that is 0. */
static void give_answer(const assay *t, const problem *p, int rank, sample *result, int64_t period)
{
    void *values = sample_allocate_period(result, period);
    const predictor model = p->family->predictor(p, rank, result);
    const int64_t total = result->runs->period, count = smaller(model.cells, total);
    answer *answers = scratch(count * sizeof *answers);
    for (int64_t first = 0; first < total; first += count) {
        model.predict(model.task, &(behaviour){.wide = t->exact}, first, count, answers);
        for (int64_t i = 0; i < count; i++)
            store_bits(result->dtype, values,
                       model.index_at ? model.index_at(model.task, first + i) : first + i,
                       answers[i].bits);
    }
}

static int operation_among(const assay *t, const char *const *names, int count)
{
    return find_word(strchr(t->operation, '.') + 1, names, count);
}

/* ---- Pooling ---- */

/* The axes are alike, but for the last one's extent. */
typedef struct geometry {
    tensor_window window;
    int rank, channels, extent, last_extent;
    int kernel, stride, dilation, padding; /* An adaptive window's `kernel` is its outputs. */
    bool is_even;                          /* Each window holds the same power of two of cells. */
} geometry;

static const geometry geometries[] = {
    {TENSOR_WINDOW_FIXED, 1, 19, 0, 41, 4, 1, 1, 0, true},
    {TENSOR_WINDOW_FIXED, 2, 3, 4, 38, 2, 2, 1, 0, true},
    {TENSOR_WINDOW_FIXED, 2, 19, 3, 6, 2, 1, 1, 0, true},
    {TENSOR_WINDOW_FIXED, 2, 2, 5, 39, 3, 2, 1, 1, false},
    {TENSOR_WINDOW_FIXED, 2, 17, 4, 5, 3, 1, 1, 1, false},
    {TENSOR_WINDOW_FIXED, 2, 5, 5, 9, 2, 1, 2, 0, false},
    {TENSOR_WINDOW_FIXED, 3, 9, 3, 5, 2, 1, 1, 0, true},
    {TENSOR_WINDOW_GLOBAL, 2, 35, 4, 8, .is_even = true},
    {TENSOR_WINDOW_ADAPTIVE, 2, 11, 4, 8, 2, .is_even = true},
    {TENSOR_WINDOW_ADAPTIVE, 2, 5, 5, 7, 3, .is_even = false},
};

enum { LAYOUTS = 2 };

static sample planes_of(const pool_problem *p, const geometry *g, tensor_dtype dtype,
                        const int64_t *sizes)
{
    const bool first = p->pool.layout == TENSOR_CHANNELS_FIRST;
    int64_t shape[TENSOR_MAX_DIMS] = {1};
    shape[first ? 1 : g->rank + 1] = g->channels;
    memcpy(shape + 1 + first, sizes, g->rank * sizeof *sizes);
    return sample_new(dtype, g->rank + 2, shape, NULL, 0);
}

static void set_windows(pool_problem *p, const geometry *g, const int64_t *sizes)
{
    tensor_pool_options *o = &p->pool;
    for (int i = 0; i < g->rank; i++)
        if (p->mode == MODE_UNPOOL) {
            o->output_size[i] = sizes[i] + 1;
        } else if (g->window == TENSOR_WINDOW_ADAPTIVE) {
            o->output_size[i] = g->kernel;
        } else if (g->window == TENSOR_WINDOW_FIXED) {
            o->kernel[i] = g->kernel;
            o->stride[i] = g->stride;
            o->dilation[i] = g->dilation;
            o->pad_begin[i] = o->pad_end[i] = g->padding ? g->padding : TENSOR_AUTO;
        }
    o->window = p->mode == MODE_UNPOOL ? o->window : g->window;
    o->padding = g->padding && p->mode != MODE_UNPOOL ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
}

/* Cells that are a whole window apart have the same slot. */
static term term_in_plane(const tensor_port_pool *r, bool is_pooled, int64_t plane, int64_t cell)
{
    term at = {.hash = plane << 20 | cell, .sum = plane, .slots = 1};
    for (const tensor_port_axis *a = r->axes + TENSOR_MAX_SPATIAL; a-- > r->axes;) {
        const int64_t extent = is_pooled ? a->output : a->input;
        const int width = (int)(a->kernel ? a->kernel : larger(1, a->input / a->output));
        at.slot += at.slots * (int)(cell % extent % width);
        at.slots *= width;
        cell /= extent;
    }
    return at;
}

static void fill_planes(const assay *t, const tensor_port_pool *r, bool is_pooled, sample *s)
{
    const int64_t cells = is_pooled ? output_cells(r) : input_cells(r);
    void *values = sample_allocate(s);
    for (int64_t i = 0; i < sample_numel(s); i++)
        store_bits(s->dtype, values, place_in_layout(r, cells, i / cells, i % cells),
                   element_at(t, term_in_plane(r, is_pooled, i / cells, i % cells)));
}

/* So that as many windows as can choose the same cell. */
static long double peak(const assay *t, const term *at)
{
    (void)t;
    return at->slot == 0;
}

static long double small_whole_number(const assay *t, const term *at)
{
    (void)t;
    return 1 + at->hash % 4;
}

static void give_gradient(const assay *t, pool_problem *p, pool_task *task, const geometry *g,
                          const int64_t *pooled)
{
    assay other = *t;
    other.value = t->exact ? peak : small_whole_number;
    fill_planes(t->exact ? &other : t, &task->r, false, p->base.inputs);
    p->grad_output = planes_of(p, g, t->dtype, pooled);
    fill_planes(t->exact ? t : &other, &task->r, true, &p->grad_output);
    if (p->mode != MODE_MAX_BACKWARD)
        return;
    pool_task_of(p, task);
    task->r.pass = TENSOR_PORT_FORWARD;
    p->indices = planes_of(p, g, TENSOR_I64, pooled);
    answer_pool(task, &p->indices, true);
}

static void give_indices(pool_problem *p, const geometry *g, const int64_t *sizes, int64_t cells)
{
    p->indices = planes_of(p, g, TENSOR_I64, sizes);
    int64_t *indices = sample_allocate(&p->indices);
    for (int64_t i = 0; i < sample_numel(&p->indices); i++)
        indices[i] = (int64_t)(hash_mix(i) % cells);
}

static problem *pool_form(const assay *t, int form, char *name, size_t size)
{
    const geometry *g = &geometries[form / LAYOUTS];
    pool_problem *p = scratch(sizeof *p);
    *p = pool_problem_new(operation_among(t, mode_names, MODE_COUNT), t->dtype);
    const bool backward = p->pass == TENSOR_PORT_BACKWARD;
    /* A gradient adds only where windows overlap. */
    if (t->exact && (!g->is_even || (backward && g->stride != 1)))
        return NULL;
    p->pool.layout = form % LAYOUTS ? TENSOR_CHANNELS_LAST : TENSOR_CHANNELS_FIRST;
    if (t->argument)
        *(p->mode == MODE_AVG ? &p->pool.rescale : &p->pool.p) = t->argument;

    int64_t sizes[TENSOR_MAX_SPATIAL] = {0}, pooled[TENSOR_MAX_SPATIAL] = {0};
    for (int i = 0; i < g->rank; i++)
        sizes[i] = i + 1 < g->rank ? g->extent : g->last_extent;
    set_windows(p, g, sizes);
    *p->base.inputs = planes_of(p, g, t->dtype, sizes);
    pool_task task;
    pool_task_of(p, &task);
    for (int i = 0; i < g->rank; i++)
        pooled[i] = task.r.axes[TENSOR_MAX_SPATIAL - g->rank + i].output;

    if (backward)
        give_gradient(t, p, &task, g, pooled);
    else
        fill_planes(t, &task.r, false, p->base.inputs);
    if (p->mode == MODE_UNPOOL)
        give_indices(p, g, sizes, output_cells(&task.r));
    *p->base.expect = planes_of(p, g, t->dtype, backward ? sizes : pooled);
    give_answer(t, &p->base, 0, p->base.expect, 0);
    if (t->indices) {
        p->expect_indices = planes_of(p, g, TENSOR_I64, pooled);
        give_answer(t, &p->base, 0, &p->expect_indices, 0);
    }
    name_pool_problem(p, name, size);
    append(name, size, "%s", t->indices ? ".indices" : "");
    return &p->base;
}

/* ---- Tensor operations and collectives ---- */

/* Only allreduce and dense tensors get the last. */
static const int64_t lengths[] = {3, 67, 1031, (1 << 17) + 1};

static sample vector_of(const assay *t, int64_t length, int rank, int slots)
{
    sample s = sample_new(t->dtype, 1, &length, NULL, 0);
    void *values = sample_allocate_period(&s, PERIOD);
    for (int64_t i = 0; i < s.runs->period; i++)
        store_bits(t->dtype, values, i, element_at(t, (term){i << 20 | rank, i, rank, slots}));
    return s;
}

static problem *tensor_form(const assay *t, int form, char *name, size_t size)
{
    const int64_t *length = &lengths[form / LAYOUTS];
    if (form + 1 == LAYOUTS * COUNT(lengths))
        return NULL;
    tensor_problem *p = scratch(sizeof *p);
    *p = tensor_problem_new(operation_among(t, tensor_op_names, COUNT(tensor_op_names)), t->dtype);
    p->to = t->to;
    p->divisor = (int64_t)t->argument;
    p->factor = t->argument;
    p->base.memory = form % LAYOUTS ? MEMORY_STRIDED : MEMORY_ALIGNED;
    *p->base.inputs = vector_of(t, *length, 0, 1);
    *p->base.expect = sample_new(t->to, 1, length, NULL, 0);
    give_answer(t, &p->base, 0, p->base.expect, PERIOD);
    tensor_op_name(&p->base, name, size);
    append(name, size, ".to_%s.%" PRId64 ".%s", tensor_dtype_name(t->to), *length,
           memory_names[p->base.memory]);
    return &p->base;
}

static problem *collective_form(const assay *t, int form, char *name, size_t size)
{
    coll_problem *p = scratch(sizeof *p);
    *p = coll_problem_new(operation_among(t, op_names, OP_COUNT), t->dtype, t->ranks);
    if (form + 1 == COUNT(lengths) && p->op != OP_ALLREDUCE)
        return NULL;
    p->reduction = t->reduction;
    const int64_t length = lengths[form] * (splits_rows(p->op) ? t->ranks : 1);
    for (int rank = 0; rank < t->ranks; rank++)
        p->base.inputs[rank] = vector_of(t, length, rank, ranks_reduced(p, t->ranks - 1));
    const int rank = world_rank();
    if (rank < t->ranks && rank_gets(p, rank)) {
        p->base.expect[rank] = sample_new(t->dtype, 1, &lengths[form], NULL, 0);
        give_answer(t, &p->base, rank, &p->base.expect[rank], PERIOD);
    }
    coll_name(&p->base, name, size);
    append(name, size, ".%" PRId64, length);
    return &p->base;
}

bool is_pooling(const assay *t)
{
    return strncmp(t->operation, pool_family.prefix, strlen(pool_family.prefix)) == 0;
}

int form_count(const assay *t)
{
    return is_collective(t->operation)
               ? COUNT(lengths)
               : LAYOUTS * (is_pooling(t) ? COUNT(geometries) : COUNT(lengths));
}

problem *form_problem(const assay *t, int form, char *name, size_t size)
{
    return (is_collective(t->operation) ? collective_form
            : is_pooling(t)             ? pool_form
                                        : tensor_form)(t, form, name, size);
}
