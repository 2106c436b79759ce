/* Random tensor operations: drawing them, giving them data, and simplifying them. */
#include "tensor_ops.h"

#include "runner/random/data.h"
#include "runner/random/simplify.h"
#include "runner/random/source.h"

#include <string.h>

enum { STREAM_INPUT, STREAM_FILL };

void tensor_op_draw(recipe *base, uint64_t *hash)
{
    static const tensor_port_elementwise_op ops_1_0[] = {TENSOR_PORT_COPY,   TENSOR_PORT_COPY,
                                                         TENSOR_PORT_COPY,   TENSOR_PORT_FILL,
                                                         TENSOR_PORT_DIVIDE, TENSOR_PORT_SCALE};
    const tensor_port_elementwise_op op = ONE_OF(hash, ops_1_0);
    tensor_problem *p = &((tensor_recipe *)base)->call;
    *p = tensor_problem_new(op, op == TENSOR_PORT_SCALE    ? ONE_OF(hash, floats_1_0)
                                : op == TENSOR_PORT_DIVIDE ? ONE_OF(hash, numbers_1_0)
                                                           : ONE_OF(hash, dtypes_1_0));
    draw_shape(base, hash, 1 + pick(hash, pick(hash, 4) ? 3 : TENSOR_MAX_DIMS), ELEMENT_BUDGET / 4);
    if (op == TENSOR_PORT_COPY) {
        p->to = ONE_OF(hash, dtypes_1_0);
        p->path = pick(hash, 2) ? COPY_WITHIN : ONE_OF(hash, copy_paths_1_0);
        p->nonblocking = pick(hash, 4) == 0;
    }
    p->divisor = draw_extent(hash, 1 << 20);
    p->divisor *= pick(hash, 4) ? 1 : -1;
    p->factor = (pick(hash, 2001) - 1000) / 100.0;
}

static int widest_element(const tensor_problem *p)
{
    return (int)larger(dtype_table[p->base.dtype].size, dtype_table[p->to].size);
}

void tensor_op_widen(recipe *base, uint64_t *hash, bool is_large)
{
    tensor_problem *p = &((tensor_recipe *)base)->call;
    /* A copy may have the new type on either side. */
    tensor_dtype *side = p->op == TENSOR_PORT_COPY && base->variant ? &p->to : &p->base.dtype;
    *side = added_type(base, floats_1_1, COUNT(floats_1_1), *side);
    if (p->op != TENSOR_PORT_COPY || pick(hash, 3) == 0)
        p->to = p->base.dtype;
    if (is_large)
        stretch_to_any_octave(base, hash, widest_element(p), TOP_OCTAVE);
}

int64_t tensor_op_largest_tensor(const recipe *base, const problem *outline)
{
    (void)base;
    return sample_numel(outline->inputs) * widest_element(as_tensor_op(outline));
}

problem *tensor_op_outline(const recipe *base)
{
    tensor_problem p = ((const tensor_recipe *)base)->call;
    p.base = problem_new(&tensor_family, p.base.dtype, 1);
    *p.base.inputs = sample_new(p.base.dtype, base->ndim, base->shape, NULL, 0);
    return scratch_copy(&p, sizeof p);
}

void tensor_op_complete(const recipe *base, problem *outline, int rank)
{
    (void)rank;
    tensor_problem *p = (tensor_problem *)outline;
    give_values(base, outline->inputs, NULL, STREAM_INPUT, 0);
    const source_tensor *fill = source_of_stream(base, STREAM_FILL);
    if (fill) {
        p->fill = fill->values;
    } else if (p->op == TENSOR_PORT_FILL) {
        p->fill = sample_new(base->variant ? TENSOR_I64 : TENSOR_F64, 0, NULL, NULL, 0);
        store_bits(p->fill.dtype, sample_allocate(&p->fill), 0,
                   value_for(base, p->fill.dtype, hash_at(base, STREAM_FILL, 0)));
    }
    *outline->expect = sample_new(p->to, base->ndim, base->shape, NULL, 0);
    answer_tensor_op(p, outline->expect);
}

void tensor_op_name_drawn(const recipe *r, const problem *base, char *name, size_t size)
{
    const tensor_problem *p = as_tensor_op(base);
    tensor_op_name(base, name, size);
    append(name, size, ".");
    append_extents(name, size, r->ndim, r->shape);
    if (p->op == TENSOR_PORT_COPY)
        append(name, size, ".to_%s", tensor_dtype_name(p->to));
}

bool tensor_op_simplify(recipe *base, int step)
{
    enum { BLOCKING = TENSOR_MAX_DIMS, WITHIN, STEPS };
    _Static_assert((int)TENSOR_OP_STEPS == STEPS, "all steps count");
    tensor_problem *p = &((tensor_recipe *)base)->call;
    switch (step) {
    case BLOCKING: return RESET(p->nonblocking, false);
    case WITHIN: return RESET(p->source, NULL) || RESET(p->path, COPY_WITHIN);
    default: return base->ndim > 1 && drop_dimension(base, step);
    }
}

bool tensor_op_restate(recipe *base, source *kept, const problem *given)
{
    const tensor_problem *p = as_tensor_op(given);
    ((tensor_recipe *)base)->call = *p;
    base->ndim = given->inputs->ndim;
    memcpy(base->shape, given->inputs->shape, sizeof base->shape);
    keep_stream(kept, STREAM_INPUT, given->inputs, NULL);
    keep_stream(kept, STREAM_FILL, &p->fill, NULL);
    return p->op == TENSOR_PORT_DIVIDE ? p->divisor && given->dtype != TENSOR_BOOL
                                       : p->op != TENSOR_PORT_SCALE || is_float(given->dtype);
}

void tensor_op_aim(recipe *base, int rank, const int64_t *coordinate)
{
    (void)rank;
    for (int dim = 0; dim < base->ndim; dim++)
        base->focus[dim] = (focus){coordinate[dim], 1, .step = 1};
}
