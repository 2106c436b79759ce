/* A tensor operation, restated for the reference. */
#include "tensor_ops.h"

#include "runner/judge/diagnosis.h"

#include <math.h>
#include <string.h>

static tensor_port_elementwise request_of(const tensor_problem *p)
{
    tensor_port_elementwise r = {.op = TENSOR_PORT_COPY,
                                 .output.dtype = p->to,
                                 .input.dtype =
                                     p->op == TENSOR_PORT_FILL ? p->fill.dtype : p->base.dtype,
                                 .divisor = p->divisor,
                                 .factor = p->factor};
    if (p->op == TENSOR_PORT_FILL) {
        const answer value = reference_elementwise(&r, &(behaviour){0}, sample_bits(&p->fill, 0));
        memcpy(r.value, &value.bits, sizeof r.value);
    }
    r.op = p->op;
    return r;
}

void answer_tensor_op(const tensor_problem *p, sample *result)
{
    const tensor_port_elementwise request = request_of(p);
    void *values = sample_allocate_period(result, p->base.inputs->runs->period);
    for (int64_t i = 0; i < result->runs->period; i++)
        store_bits(
            p->to, values, i,
            reference_elementwise(&request, &(behaviour){0}, sample_bits(p->base.inputs, i)).bits);
}

typedef struct elementwise_task {
    tensor_port_elementwise request;
    const sample *input;
} elementwise_task;

static void predict(const void *task, const behaviour *b, int64_t position, int64_t count,
                    answer *answers)
{
    const elementwise_task *t = task;
    for (int64_t i = 0; i < count; i++)
        answers[i] = reference_elementwise(&t->request, b, sample_bits(t->input, position + i));
}

static int64_t list_input(const void *task, int64_t position, value_list *list)
{
    const sample *input = ((const elementwise_task *)task)->input;
    return list_value(list, "", input->dtype, sample_bits(input, position));
}

predictor tensor_op_predictor(const problem *base, int rank, const sample *expected)
{
    (void)rank;
    const tensor_problem *p = as_tensor_op(base);
    const elementwise_task task = {request_of(p), base->inputs};
    return (predictor){.area = IN_TENSOR,
                       .cost = 1,
                       .cells = sample_numel(expected),
                       .task = scratch_copy(&task, sizeof task),
                       .predict = predict,
                       .list_inputs = p->op == TENSOR_PORT_FILL ? NULL : list_input,
                       .held = p->op == TENSOR_PORT_COPY ? NULL : base->inputs};
}

/* ---- Conventions ---- */

/* The library converts a fill's value itself. */
convention_set tensor_op_conventions(const problem *base, const sample *expected)
{
    const tensor_problem *p = as_tensor_op(base);
    if (p->op == TENSOR_PORT_FILL)
        return 0;
    if (p->op != TENSOR_PORT_COPY)
        return (p->op == TENSOR_PORT_DIVIDE && is_float(base->dtype) ? BEARS(DIVISION) : 0) |
               overflow_convention(p->to);
    if (base->dtype == TENSOR_BOOL)
        return BEARS(BOOL_BYTES);
    if (is_float(expected->dtype))
        return is_narrow_float(p->to) && p->to != base->dtype
                   ? BEARS(TO_FLOAT) | overflow_convention(p->to)
                   : 0;
    return is_float(base->dtype) && p->to != TENSOR_BOOL
               ? BEARS(TO_INTEGER_ROUNDING) | BEARS(TO_INTEGER_OVERFLOW) | BEARS(TO_INTEGER_NAN)
               : 0;
}

bool tensor_op_leaves_open(const comparison *c, const difference *d)
{
    const tensor_problem *p = as_tensor_op(c->p);
    const behaviour declared = {.keeps = c->criteria->conventions};
    const tensor_port_elementwise request = request_of(p);
    const uint64_t bits = sample_bits(p->base.inputs, d->index);
    if (!(tensor_op_conventions(c->p, c->expected) & BEARS(TO_INTEGER_NAN))) {
        const uint64_t other = reference_elementwise(&request, &declared, bits).bits;
        return d->actual == other && other != sample_bits(c->expected, d->index);
    }
    const long double given = value_of(p->base.dtype, bits);
    const long double x = declared.keeps.of[TO_INTEGER_ROUNDING] ? rintl(given) : truncl(given);
    if (isnan(x))
        return declared.keeps.of[TO_INTEGER_NAN];
    return declared.keeps.of[TO_INTEGER_OVERFLOW] &&
           x != value_of(p->to, sample_bits(c->expected, d->index));
}
