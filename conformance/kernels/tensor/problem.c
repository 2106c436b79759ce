/* What a tensor operation is called, which rules it tests, and how its result may differ. */
#include "tensor_ops.h"

#include "runner/judge/compare.h"

#include <math.h>

const char *const tensor_op_names[4] = {[TENSOR_PORT_COPY] = "copy",
                                        [TENSOR_PORT_FILL] = "fill",
                                        [TENSOR_PORT_DIVIDE] = "divide",
                                        [TENSOR_PORT_SCALE] = "scale"};
const char *const copy_path_names[] = {"within", "upload", "download", "peer"};
ASSERT_COMPLETE(copy_path_names, COPY_PATH_COUNT);

tensor_problem tensor_problem_new(tensor_port_elementwise_op op, tensor_dtype dtype)
{
    return (tensor_problem){.base = problem_new(&tensor_family, dtype, 1), .op = op, .to = dtype};
}

void tensor_op_name(const problem *base, char *name, size_t size)
{
    snprintf(name, size, "tensor.%s.%s", tensor_op_names[as_tensor_op(base)->op],
             tensor_dtype_name(base->dtype));
}

rule tensor_op_rule(const problem *base)
{
    switch (as_tensor_op(base)->op) {
    case TENSOR_PORT_COPY: return RULE_TENSOR_COPY;
    case TENSOR_PORT_FILL: return RULE_TENSOR_FILL;
    case TENSOR_PORT_DIVIDE: return RULE_TENSOR_DIVIDE;
    case TENSOR_PORT_SCALE: return RULE_TENSOR_SCALE;
    }
    return NO_RULE;
}

rule_set tensor_op_rules(const problem *base)
{
    return cite_if(as_tensor_op(base)->nonblocking, CITE(TENSOR_ASYNC_COPY));
}

result_kind tensor_op_result_kind(const problem *base)
{
    const tensor_problem *p = as_tensor_op(base);
    return p->op == TENSOR_PORT_COPY && p->to == base->dtype ? RESULT_MOVED : RESULT_EXACT;
}

/* A port that flushes may take a subnormal input or factor as 0. Such a factor turns an infinity
 * into NaN. */
bool tensor_op_allows(const comparison *c, const difference *d)
{
    const tensor_problem *p = as_tensor_op(c->p);
    if (!flushes_subnormals(c->criteria))
        return false;
    const long double input = sample_value(p->base.inputs, d->index);
    const long double expected = value_of(p->to, d->expected), actual = value_of(p->to, d->actual);
    if (p->op == TENSOR_PORT_SCALE && is_tiny(dtype_table[p->to].accumulator, p->factor) &&
        (isfinite(input) ? actual == 0 : isnan(actual)))
        return true;
    const long double unrounded = p->op == TENSOR_PORT_SCALE    ? input * p->factor
                                  : p->op == TENSOR_PORT_DIVIDE ? input / p->divisor
                                                                : input;
    /* An 8-bit result is often subnormal only until it is rounded, and its NaN may be an overflow.
     */
    if (is_f8(p->to) && p->op != TENSOR_PORT_FILL)
        return actual == 0 && isfinite(unrounded) &&
               (is_tiny(p->to, unrounded) || is_tiny(p->base.dtype, input));
    return actual == 0 && !isnan(expected) && is_tiny(p->base.dtype, input);
}
