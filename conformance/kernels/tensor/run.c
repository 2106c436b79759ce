/* Makes one copy, fill, divide or scale under guard, and judges it. */
#include "tensor_ops.h"

#include "runner/judge/compare.h"
#include "runner/poison.h"
#include "runner/rank/port_under_test.h"

#include <sched.h>

static tensor_status wait_for(tensor_event *event)
{
    enum { POLLS = 3 };
    bool done = false;
    for (int i = 0; i < POLLS && !done && tensor_event_test(event, &done) == TENSOR_OK; i++)
        sched_yield();
    return tensor_event_wait(event);
}

static tensor_status make_call(tensor_op_call *c)
{
    const tensor_problem *p = c->p;
    tensor_t *output = c->output.tensor, *input = c->input.tensor;
    switch (p->op) {
    case TENSOR_PORT_COPY:
        return p->nonblocking ? tensor_copy_async(output, input, &c->event)
                              : tensor_copy(output, input);
    case TENSOR_PORT_DIVIDE: return tensor_divide(output, p->divisor);
    case TENSOR_PORT_SCALE: return tensor_scale(output, p->factor);
    default:
        return p->fill.dtype == TENSOR_I64
                   ? tensor_fill_int(output, (int64_t)sample_bits(&p->fill, 0))
                   : tensor_fill(output, (double)sample_value(&p->fill, 0));
    }
}

/* A copy's two sides are laid out differently, unless the case is about their edges. */
static memory_kind source_memory(const tensor_problem *p)
{
    if (p->source)
        return *p->source;
    switch (p->base.memory) {
    case MEMORY_STRIDED:
    case MEMORY_PERMUTED: return MEMORY_ALIGNED;
    case MEMORY_REVERSED: return MEMORY_STRIDED;
    case MEMORY_OWNED: return MEMORY_REVERSED;
    default: return p->base.memory;
    }
}

static memory_kind destination_memory(const tensor_problem *p)
{
    return p->base.memory == MEMORY_TRANSPOSED && !p->source ? MEMORY_ALIGNED : p->base.memory;
}

static void open_copy(buffer *output, buffer *input, const tensor_problem *p, outcome *o)
{
    tensor_device *peer = NULL;
    if (p->path == COPY_PEER && !succeeded(o, RULE_TENSOR_COPY, port_open_peer(&peer)))
        return;
    tensor_device *from = p->path == COPY_UPLOAD ? NULL : peer ? peer : port.device;
    const sample blank =
        sample_new(p->to, p->base.inputs->ndim, p->base.inputs->shape, scratch(sizeof(double)), 1);
    const sample poison = sample_poison(p->base.expect->present ? p->base.expect : &blank);
    buffer_open(input, "source", from, p->base.inputs, source_memory(p), false, o);
    buffer_open(output, "destination", p->path == COPY_DOWNLOAD ? NULL : port.device, &poison,
                destination_memory(p), true, o);
    tensor_device_close(peer);
}

void tensor_op_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o)
{
    (void)s, (void)place;
    tensor_op_call *c = call;
    c->p = as_tensor_op(base);
    if (c->p->op == TENSOR_PORT_COPY)
        open_copy(&c->output, &c->input, c->p, o);
    else
        buffer_open(&c->output, "tensor", port.device, base->inputs, base->memory, true, o);
}

void tensor_op_start(void *call, outcome *o)
{
    tensor_op_call *c = call;
    const problem *p = &c->p->base;
    if (o->status != STATUS_PASS)
        return;
    const tensor_status result = make_call(c);
    /* A copy that converts nothing is the work of the port's transfers, if it has any. */
    o->reached_port |= c->p->op == TENSOR_PORT_COPY && c->p->to == p->dtype &&
                       sample_numel(p->inputs) && !(port.info->flags & TENSOR_PORT_HOST_MEMORY);
    if (p->expect_error)
        refused(o, problem_rule(p), result, p->expect_message);
    else
        succeeded(o, problem_rule(p), result);
}

void tensor_op_finish(void *call, outcome *o)
{
    tensor_op_call *c = call;
    const problem *p = &c->p->base;
    if (c->event)
        succeeded(o, problem_rule(p), wait_for(c->event));
    port_work_end(o);
    c->output.complete = c->event;
    if (p->expect_error) {
        buffer_check_unchanged(&c->output, RULE_TENSOR_ERROR, o);
    } else if (o->status == STATUS_PASS) {
        const void *values = buffer_read(&c->output, p->expect, o);
        if (values)
            compare_result(&port.criteria, p, 0, values, o);
    }
    buffer_check_unchanged(&c->input, RULE_MEMORY_INPUTS, o);
    buffer_close(&c->output);
    buffer_close(&c->input);
}
