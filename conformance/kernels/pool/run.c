/* Makes one pooling call under guard, and judges it. */
#include "pool.h"

#include "reference/window.h"
#include "runner/judge/compare.h"
#include "runner/judge/diagnosis.h"
#include "runner/poison.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/world.h"

#include <string.h>

/* The most cells that the reference visits to learn whether a gradient's indices were wrong. */
#define MOST_BLAME_WORK (INT64_C(1) << 26)

static void open_input(buffer *b, const char *name, const sample *s, const pool_problem *p,
                       outcome *o)
{
    if (s->present && s->runs->values)
        buffer_open(b, name, port.device, s, p->base.memory, false, o);
}

void pool_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o)
{
    (void)s, (void)place;
    pool_call *b = call;
    const pool_problem *p = b->p = as_pool(base);
    open_input(&b->input, "input", p->base.inputs, p, o);
    open_input(&b->grad_output, "grad_output", &p->grad_output, p, o);
    open_input(&b->indices, "indices", &p->indices, p, o);

    /* Without the forward input, a gradient's output is what gives the library its shape. */
    const bool gives_shape = !b->input.tensor;
    sample result = *p->base.expect;
    if (gives_shape && !result.present)
        result = sample_new(p->base.dtype, p->base.inputs->ndim, p->base.inputs->shape,
                            scratch(sizeof(double)), 1);
    const memory_kind memory =
        gives_shape && p->base.memory == MEMORY_OWNED ? MEMORY_ALIGNED : p->base.memory;
    buffer_open_output(&b->output, "output", port.device, p->base.dtype, &result, memory, o);
    if (p->expect_indices.present)
        buffer_open_output(&b->found, "indices", port.device, TENSOR_I64, &p->expect_indices,
                           memory, o);
}

/* The gradient of max for a case that gives no indices: the port finds them first. */
static tensor_status forward_then_backward(pool_call *b, const pool_problem *p)
{
    tensor_t *values = NULL, *indices = NULL;
    tensor_status result;
    if (!(result = tensor_new(&values, port.device, p->base.dtype, 0, NULL)) &&
        !(result = tensor_new(&indices, port.device, TENSOR_I64, 0, NULL)) &&
        !(result = tensor_pool(values, indices, b->input.tensor, &p->pool))) {
        b->own_indices = indices;
        result = tensor_pool_backward(b->output.tensor, b->grad_output.tensor, b->input.tensor,
                                      indices, &p->pool);
    } else {
        tensor_free(indices);
    }
    tensor_free(values);
    return result;
}

static tensor_status make_call(pool_call *b, const pool_problem *p)
{
    switch (p->pass) {
    case TENSOR_PORT_FORWARD:
        return tensor_pool(b->output.tensor, b->found.tensor, b->input.tensor, &p->pool);
    case TENSOR_PORT_BACKWARD:
        if (p->pool.mode == TENSOR_POOL_MAX && !p->indices.present)
            return forward_then_backward(b, p);
        return tensor_pool_backward(b->output.tensor, b->grad_output.tensor, b->input.tensor,
                                    b->indices.tensor, &p->pool);
    default: return tensor_unpool(b->output.tensor, b->input.tensor, b->indices.tensor, &p->pool);
    }
}

static void check_shape_call(const pool_problem *p, outcome *o)
{
    int64_t shape[TENSOR_MAX_DIMS];
    const int ndim = p->base.inputs->ndim;
    if (succeeded(o, RULE_POOL_SIZE,
                  tensor_pool_shape(shape, ndim, p->base.inputs->shape, &p->pool)) &&
        memcmp(shape, p->base.expect->shape, ndim * sizeof *shape) != 0)
        fail(o, RULE_POOL_SIZE, "tensor_pool_shape() gives another shape than tensor_pool()");
}

/* A port that flushes cannot tell subnormal cells apart. */
static bool allows_index(const comparison *c, difference *d)
{
    return flushes_subnormals(c->criteria) &&
           is_tiny(c->p->dtype, sample_value(c->p->expect, d->index)) &&
           d->actual != poison_for(TENSOR_I64, d->expected);
}

static void compare_indices(const problem *p, const void *actual, outcome *o)
{
    const comparison c = {.expected = &as_pool(p)->expect_indices,
                          .allows = allows_index,
                          .broken = RULE_POOL_INDEX,
                          .detail = "an index is wrong",
                          .p = p,
                          .criteria = &port.criteria};
    compare(&c, actual, o);
}

/* A gradient that failed on the port's own wrong indices is a failure of the forward pass. */
static void blame_indices(const pool_call *b, outcome *o)
{
    pool_problem forward = *b->p;
    set_pool_mode(&forward, MODE_MAX);
    const sample *pooled = &b->p->grad_output;
    pool_task task;
    if (!pool_task_of(&forward, &task) ||
        sample_numel(pooled) > MOST_BLAME_WORK / widest_window(&task.r))
        return;
    sample values = sample_new(pooled->dtype, pooled->ndim, pooled->shape, NULL, 0);
    forward.base.expect = &values;
    forward.expect_indices = sample_new(TENSOR_I64, pooled->ndim, pooled->shape, NULL, 0);
    own_time_begin();
    answer_pool(&task, &values, false);
    answer_pool(&task, &forward.expect_indices, true);
    own_time_end();
    outcome blamed = {.rules = o->rules,
                      .rank = o->rank,
                      .reached_port = o->reached_port,
                      .used_host = o->used_host};
    const void *found = dense_elements(b->own_indices);
    if (found)
        compare_indices(&forward.base, found, &blamed);
    if (blamed.status == STATUS_FAIL) {
        pool_name(&forward.base, blamed.call_name, sizeof blamed.call_name);
        *o = blamed;
    }
}

/* A port that misreads a corner may also fail there with an error, a wrong shape or two faults. */
static void suspect_corners(const pool_problem *p, outcome *o)
{
    pool_task task;
    if (*o->fits || !pool_task_of(p, &task))
        return;
    for (fault_id fault = NO_FAULT + 1; fault < FAULT_COUNT; fault++)
        if (is_corner_of(&task.r, fault))
            add_suspect(o, fault);
}

static void check_results(pool_call *b, const pool_problem *p, outcome *o)
{
    const void *values = buffer_read(&b->output, p->base.expect, o);
    if (values)
        compare_result(&port.criteria, &p->base, 0, values, o);
    const void *found = buffer_read(&b->found, &p->expect_indices, o);
    if (found)
        compare_indices(&p->base, found, o);
    if (p->pass == TENSOR_PORT_FORWARD)
        check_shape_call(p, o);
}

void pool_start(void *call, outcome *o)
{
    pool_call *b = call;
    const problem *p = &b->p->base;
    if (o->status != STATUS_PASS)
        return;
    const tensor_status result = make_call(b, b->p);
    if (p->expect_error)
        refused(o, problem_rule(p), result, p->expect_message);
    else
        succeeded(o, problem_rule(p), result);
}

void pool_finish(void *call, outcome *o)
{
    pool_call *b = call;
    port_work_end(o);
    if (b->p->base.expect_error) {
        buffer_check_unchanged(&b->output, RULE_TENSOR_ERROR, o);
        buffer_check_unchanged(&b->found, RULE_TENSOR_ERROR, o);
    } else if (o->status == STATUS_PASS) {
        check_results(b, b->p, o);
    }
    if (b->own_indices && o->status == STATUS_FAIL && !b->p->base.expect_error)
        blame_indices(b, o);
    if (o->status == STATUS_FAIL && !b->p->base.expect_error)
        suspect_corners(b->p, o);
    tensor_free(b->own_indices);
    buffer *const all[] = {&b->input, &b->grad_output, &b->indices, &b->output, &b->found};
    for (int i = 0; i < COUNT(all); i++) {
        if (all[i] < &b->output)
            buffer_check_unchanged(all[i], RULE_MEMORY_INPUTS, o);
        buffer_close(all[i]);
    }
    if (o->status == STATUS_PASS && o->proves_nothing) {
        o->status = STATUS_UNSUPPORTED;
        snprintf(o->message, sizeof o->message, "the profile allows almost any result here");
    }
}
