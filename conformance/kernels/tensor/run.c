/* Makes one copy, fill, divide or scale under guard, and judges it. */
#include "tensor_ops.h"

#include "runner/judge/buffer.h"
#include "runner/judge/compare.h"
#include "runner/rank/port_under_test.h"

#include <sched.h>

static tensor_status copy_async(tensor_t *to, const tensor_t *from)
{
    enum { POLLS = 3 };
    tensor_event *event;
    const tensor_status result = tensor_copy_async(to, from, &event);
    if (result)
        return result;
    bool done = false;
    for (int i = 0; i < POLLS && !done && tensor_event_test(event, &done) == TENSOR_OK; i++)
        sched_yield();
    return tensor_event_wait(event);
}

static tensor_status make_call(const tensor_problem *p, tensor_t *output, const tensor_t *input)
{
    switch (p->op) {
    case TENSOR_PORT_COPY:
        return p->nonblocking ? copy_async(output, input) : tensor_copy(output, input);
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
    return p->base.memory == MEMORY_STRIDED    ? MEMORY_ALIGNED
           : p->base.memory == MEMORY_REVERSED ? MEMORY_STRIDED
           : p->base.memory == MEMORY_OWNED    ? MEMORY_REVERSED
                                               : p->base.memory;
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
                p->base.memory, true, o);
    tensor_device_close(peer);
}

void tensor_op_run(const problem *base, outcome *o)
{
    const tensor_problem *p = as_tensor_op(base);
    buffer output = {0}, input = {0};
    if (p->op == TENSOR_PORT_COPY)
        open_copy(&output, &input, p, o);
    else
        buffer_open(&output, "tensor", port.device, p->base.inputs, p->base.memory, true, o);

    if (o->status == STATUS_PASS) {
        port_work_begin();
        const tensor_status result = make_call(p, output.tensor, input.tensor);
        port_work_end(o);
        /* A copy that converts nothing is the work of the port's transfers, if it has any. */
        o->reached_port |= p->op == TENSOR_PORT_COPY && p->to == p->base.dtype &&
                           sample_numel(p->base.inputs) &&
                           !(port.info->flags & TENSOR_PORT_HOST_MEMORY);
        if (p->base.expect_error) {
            refused(o, problem_rule(&p->base), result, p->base.expect_message);
            buffer_check_unchanged(&output, RULE_TENSOR_ERROR, o);
        } else if (succeeded(o, problem_rule(&p->base), result)) {
            output.complete = p->nonblocking;
            const void *values = buffer_read(&output, p->base.expect, o);
            if (values)
                compare_result(&port.criteria, &p->base, 0, values, o);
        }
        buffer_check_unchanged(&input, RULE_MEMORY_INPUTS, o);
    }
    buffer_close(&output);
    buffer_close(&input);
}
