/* A pooling problem, restated for the reference. */
#include "pool.h"

#include "reference/window.h"
#include "runner/judge/diagnosis.h"

static tensor_port_axis axis_asked(const pool_problem *p, int i, int64_t input)
{
    const tensor_pool_options *o = &p->pool;
    if (p->pass == TENSOR_PORT_UNPOOL || o->window == TENSOR_WINDOW_ADAPTIVE)
        return (tensor_port_axis){input, o->output_size[i], 0, 1, 1, 0, 0};
    if (o->window == TENSOR_WINDOW_GLOBAL)
        return (tensor_port_axis){input, 0, input, 1, 1, 0, 0};
    return (tensor_port_axis){.input = input,
                              .kernel = o->kernel[i],
                              .stride = given_or(o->stride[i], o->kernel[i]),
                              .dilation = given_or(o->dilation[i], 1),
                              .pad_begin = given_or(o->pad_begin[i], 0),
                              .pad_end = given_or(o->pad_end[i], 0)};
}

bool pool_task_of(const pool_problem *p, pool_task *task)
{
    const tensor_pool_options *o = &p->pool;
    const int64_t *shape = p->base.inputs->shape;
    const int rank = p->base.inputs->ndim - 2, first = o->layout == TENSOR_CHANNELS_FIRST;
    *task = (pool_task){
        .r = {.pass = p->pass,
              .mode = o->mode,
              .dtype = p->base.dtype,
              .layout = o->layout,
              .window = o->window,
              .spatial_rank = rank,
              .batch = shape[0],
              .channels = shape[first ? 1 : rank + 1],
              .padding = o->padding,
              .ceil_mode = o->ceil_mode,
              .include_pad = o->include_pad,
              .zero_point = o->zero_point,
              .divisor = given_or(o->divisor, 0),
              .p = o->p,
              .rescale = (float)o->rescale,
              .output_zero_point = (int32_t)given_or(o->output_zero_point, o->zero_point)},
        .input = *p->base.inputs,
        .grad_output = p->grad_output,
        .indices = p->indices};
    for (int axis = 0, i = rank - TENSOR_MAX_SPATIAL; axis < TENSOR_MAX_SPATIAL; axis++, i++)
        task->r.axes[axis] = i < 0 ? (tensor_port_axis){1, 1, 1, 1, 1, 0, 0}
                                   : axis_asked(p, i, shape[1 + first + i]);
    return resolve_windows(&task->r);
}

void answer_pool(const pool_task *task, sample *result, bool of_indices)
{
    const int64_t cells = result_cells(&task->r);
    answer *answers = scratch(cells * sizeof *answers);
    void *values = sample_allocate(result);
    for (int64_t plane = 0; plane < task->r.batch * task->r.channels; plane++) {
        reference_pool(task, &(behaviour){0}, plane, 0, cells, answers);
        for (int64_t i = 0; i < cells; i++)
            store_bits(result->dtype, values, place_in_layout(&task->r, cells, plane, i),
                       of_indices ? (uint64_t)answers[i].index : answers[i].bits);
    }
}

/* ---- For diagnosis. Positions count channels first, whatever the layout. ---- */

static void predict_values(const void *task, const behaviour *b, int64_t position, int64_t count,
                           answer *answers)
{
    const int64_t cells = result_cells(&((const pool_task *)task)->r);
    reference_pool(task, b, position / cells, position % cells, count, answers);
}

static void predict_indices(const void *task, const behaviour *b, int64_t position, int64_t count,
                            answer *answers)
{
    predict_values(task, b, position, count, answers);
    for (answer *a = answers; a < answers + count; a++)
        a->bits = (uint64_t)a->index;
}

static int64_t index_at(const void *task, int64_t position)
{
    const tensor_port_pool *r = &((const pool_task *)task)->r;
    const int64_t cells = result_cells(r);
    return place_in_layout(r, cells, position / cells, position % cells);
}

static int64_t position_of(const void *task, int64_t index)
{
    const tensor_port_pool *r = &((const pool_task *)task)->r;
    if (r->layout == TENSOR_CHANNELS_FIRST)
        return index;
    const int64_t cells = result_cells(r), image = index / r->channels / cells;
    return (image * r->channels + index % r->channels) * cells + index / r->channels % cells;
}

int64_t widest_window(const tensor_port_pool *r)
{
    int64_t cells = 1;
    for (const tensor_port_axis *a = r->axes; a < r->axes + TENSOR_MAX_SPATIAL; a++) {
        const int64_t along = a->kernel ? a->kernel : a->input / a->output + 2;
        cells *= along < a->input ? along : a->input;
    }
    return cells;
}

/* The other passes go through a whole plane for any stretch of it. */
static int64_t plane_cost(const tensor_port_pool *r)
{
    if (r->pass == TENSOR_PORT_FORWARD)
        return 0;
    const int64_t per_window = r->pass == TENSOR_PORT_UNPOOL ? 1 : widest_window(r);
    return larger(input_cells(r), output_cells(r) * per_window);
}

/* A semicolon ends each row of the window. */
static int64_t list_window(const void *task, int64_t position, value_list *list)
{
    const pool_task *t = task;
    const int64_t outputs = output_cells(&t->r);
    const window w = window_of(&t->r, NO_FAULT, position % outputs);
    for (cursor c = {0}; next_cell(&w, &c);) {
        const int64_t at = place_in_layout(&t->r, input_cells(&t->r), position / outputs, c.cell);
        const char *separator = c.visited == 1 ? "the window holds " : c.along[WIDTH] ? ", " : "; ";
        if (!list_value(list, separator, t->r.dtype, sample_bits(&t->input, at)))
            break;
    }
    return w.cells;
}

static void name_dimensions(const tensor_port_pool *r, const char **names)
{
    static const char *const spatial[AXES] = {"slice", "row", "column"};
    const int first = r->layout == TENSOR_CHANNELS_FIRST;
    names[0] = "batch";
    names[first ? 1 : r->spatial_rank + 1] = "channel";
    for (int i = 0; i < r->spatial_rank; i++)
        names[1 + first + i] = spatial[AXES - r->spatial_rank + i];
}

predictor pool_predictor(const problem *base, int rank, const sample *expected)
{
    (void)rank;
    pool_task *task = scratch(sizeof *task);
    const tensor_port_pool *r = &task->r;
    if (!pool_task_of(as_pool(base), task) || input_cells(r) == 0 ||
        sample_numel(expected) != r->batch * r->channels * result_cells(r))
        return (predictor){.cost = 0};
    predictor model = {.area = IN_POOL,
                       .cost = widest_window(r),
                       .plane_cost = plane_cost(r),
                       .cells = result_cells(r),
                       .task = task,
                       .predict = expected == base->expect ? predict_values : predict_indices,
                       .index_at = index_at,
                       .position_of = position_of,
                       .list_inputs = r->pass == TENSOR_PORT_FORWARD ? list_window : NULL};
    name_dimensions(r, model.dimensions);
    return model;
}
