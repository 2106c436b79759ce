/* What a pooling problem is called, and which rules it tests. */
#include "pool.h"

#include <inttypes.h>
#include <math.h>

const char *const layout_names[2] = {"channels_first", "channels_last"};
const char *const padding_names[3] = {"valid", "same_upper", "same_lower"};
const char *const mode_names[] = {"max",          "avg",          "sum",
                                  "lp",           "max_backward", "avg_backward",
                                  "sum_backward", "lp_backward",  "unpool"};
ASSERT_COMPLETE(mode_names, MODE_COUNT);

static const struct {
    tensor_port_pool_pass pass;
    tensor_pool_mode mode;
    bool adds; /* Its result is a sum of terms. */
} meanings[] = {
    [MODE_MAX] = {TENSOR_PORT_FORWARD, TENSOR_POOL_MAX, false},
    [MODE_AVG] = {TENSOR_PORT_FORWARD, TENSOR_POOL_AVG, true},
    [MODE_SUM] = {TENSOR_PORT_FORWARD, TENSOR_POOL_SUM, true},
    [MODE_LP] = {TENSOR_PORT_FORWARD, TENSOR_POOL_LP, true},
    [MODE_MAX_BACKWARD] = {TENSOR_PORT_BACKWARD, TENSOR_POOL_MAX, true},
    [MODE_AVG_BACKWARD] = {TENSOR_PORT_BACKWARD, TENSOR_POOL_AVG, true},
    [MODE_SUM_BACKWARD] = {TENSOR_PORT_BACKWARD, TENSOR_POOL_SUM, true},
    [MODE_LP_BACKWARD] = {TENSOR_PORT_BACKWARD, TENSOR_POOL_LP, true},
    [MODE_UNPOOL] = {TENSOR_PORT_UNPOOL, TENSOR_POOL_MAX, false},
};
ASSERT_COMPLETE(meanings, MODE_COUNT);

void set_pool_mode(pool_problem *p, pool_mode mode)
{
    p->mode = mode;
    p->pass = meanings[mode].pass;
    p->pool.mode = meanings[mode].mode;
}

pool_problem pool_problem_new(pool_mode mode, tensor_dtype dtype)
{
    pool_problem p = {.base = problem_new(&pool_family, dtype, 1)};
    tensor_pool_options_init(&p.pool, sizeof p.pool);
    set_pool_mode(&p, mode);
    return p;
}

bool requantises(const pool_problem *p)
{
    const tensor_pool_options *o = &p->pool;
    return p->mode == MODE_AVG && !is_float(p->base.dtype) &&
           ((float)o->rescale != 1 ||
            given_or(o->output_zero_point, o->zero_point) != o->zero_point);
}

/* ---- Names ---- */

bool may_offer_mode(const case_list *list, pool_mode mode)
{
    char start[32];
    snprintf(start, sizeof start, "pool.%s.", mode_names[mode]);
    return may_offer(list, TIER_SMOKE, start);
}

void pool_name(const problem *base, char *name, size_t size)
{
    const pool_problem *p = as_pool(base);
    snprintf(name, size, "pool.%s.%s.%s", mode_names[p->mode], tensor_dtype_name(base->dtype),
             layout_names[p->pool.layout]);
}

static void append_axes(char *name, size_t size, const char *label, int rank, const int64_t *values)
{
    if (values[0] == TENSOR_AUTO)
        return;
    append(name, size, "%s", label);
    append_extents(name, size, rank, values);
}

void name_pool_problem(const pool_problem *p, char *name, size_t size)
{
    const tensor_pool_options *o = &p->pool;
    const int rank = p->base.inputs->ndim - 2;
    pool_name(&p->base, name, size);
    append(name, size, ".");
    append_extents(name, size, p->base.inputs->ndim, p->base.inputs->shape);
    append_axes(name, size, ".k", rank, o->kernel);
    append_axes(name, size, ".s", rank, o->stride);
    append_axes(name, size, ".d", rank, o->dilation);
    append_axes(name, size, o->window == TENSOR_WINDOW_ADAPTIVE ? ".adaptive" : ".to", rank,
                o->output_size);
    append_axes(name, size, ".pad", rank, o->pad_begin);
    append_axes(name, size, "_", rank, o->pad_end);
    if (o->kernel[0] != TENSOR_AUTO && o->padding != TENSOR_PAD_EXPLICIT)
        append(name, size, ".%s", padding_names[o->padding]);
    append(name, size, "%s%s%s", o->window == TENSOR_WINDOW_GLOBAL ? ".global" : "",
           o->ceil_mode ? ".ceil" : "", o->include_pad ? ".include_pad" : "");
    if (o->divisor != TENSOR_AUTO)
        append(name, size, ".divisor%" PRId64, o->divisor);
    if (o->zero_point)
        append(name, size, ".zero_point%d", o->zero_point);
    if (o->rescale != 1 || o->output_zero_point != TENSOR_AUTO)
        append(name, size, ".rescale%.9g", o->rescale);
    if (o->output_zero_point != TENSOR_AUTO)
        append(name, size, ".output_zero_point%" PRId64, o->output_zero_point);
    if (o->mode == TENSOR_POOL_LP)
        append(name, size, ".p%g", o->p);
}

const char *variant_field(const pool_problem *p)
{
    if (p->pool.mode == TENSOR_POOL_LP || p->pass == TENSOR_PORT_UNPOOL)
        return "";
    return p->pool.mode == TENSOR_POOL_MAX   ? ".indices"
           : p->pass == TENSOR_PORT_BACKWARD ? ".no_input"
                                             : "";
}

/* ---- Rules ---- */

rule pool_rule(const problem *base)
{
    if (base->expect_error)
        return RULE_POOL_REQUEST;
    if (requantises(as_pool(base)))
        return RULE_POOL_RESCALE;
    switch (as_pool(base)->mode) {
    case MODE_MAX: return RULE_POOL_MAX;
    case MODE_AVG: return is_float(base->dtype) ? RULE_POOL_DIVISOR : RULE_POOL_INTEGER;
    case MODE_SUM: return is_float(base->dtype) ? RULE_POOL_ORDER : RULE_POOL_INTEGER;
    case MODE_LP: return RULE_POOL_LP;
    case MODE_MAX_BACKWARD:
    case MODE_AVG_BACKWARD:
    case MODE_SUM_BACKWARD:
    case MODE_LP_BACKWARD: return RULE_POOL_BACKWARD;
    case MODE_UNPOOL: return RULE_POOL_UNPOOL;
    case MODE_COUNT: break;
    }
    return NO_RULE;
}

rule_set pool_rules(const problem *base)
{
    const pool_problem *p = as_pool(base);
    const tensor_pool_options *o = &p->pool;
    if (p->pass == TENSOR_PORT_UNPOOL)
        return 0;
    const bool adds = meanings[p->mode].adds;
    const bool same = o->padding == TENSOR_PAD_SAME_UPPER || o->padding == TENSOR_PAD_SAME_LOWER;
    return cite_if(o->window == TENSOR_WINDOW_FIXED, same ? CITE(POOL_SAME) : CITE(POOL_SIZE)) |
           cite_if(o->window == TENSOR_WINDOW_GLOBAL, CITE(POOL_GLOBAL)) |
           cite_if(o->window == TENSOR_WINDOW_ADAPTIVE, CITE(POOL_ADAPTIVE)) |
           cite_if(o->padding != TENSOR_PAD_VALID, CITE(POOL_PADDING)) |
           cite_if(o->ceil_mode, CITE(POOL_CEIL)) |
           cite_if(o->mode == TENSOR_POOL_AVG, CITE(POOL_DIVISOR)) |
           cite_if(requantises(p), CITE(POOL_INTEGER)) |
           cite_if(p->expect_indices.present, CITE(POOL_INDEX)) |
           cite_if(adds && is_float(p->base.dtype), CITE(POOL_ORDER)) |
           cite_if(adds && is_narrow_float(p->base.dtype), CITE(POOL_ACCUMULATE)) |
           cite_if(sample_numel(p->base.inputs) == 0, CITE(POOL_EMPTY));
}

result_kind pool_result_kind(const problem *base)
{
    const pool_problem *p = as_pool(base);
    if (p->pass == TENSOR_PORT_UNPOOL)
        return RESULT_MOVED;
    const bool only_compares = !meanings[p->mode].adds || (p->mode == MODE_LP && isinf(p->pool.p));
    return is_float(base->dtype) && !only_compares ? RESULT_BOUNDED : RESULT_EXACT;
}

/* ---- Conventions ---- */

static bool holds_nan(const sample *s)
{
    for (const run *r = s->runs; is_float(s->dtype) && r < s->runs + s->run_count; r++)
        for (int64_t i = 0; i < r->period; i++)
            if (is_nan(s->dtype, load_bits(s->dtype, r->values, i)))
                return true;
    return false;
}

/* What conventions allow a rounded result is part of its bound, and needs no mention here. */
convention_set pool_conventions(const problem *base, const sample *expected)
{
    const pool_problem *p = as_pool(base);
    if (p->pass == TENSOR_PORT_UNPOOL)
        return BEARS(UNPOOL_DUPLICATES);
    const convention_set overflow = overflow_convention(expected->dtype);
    if (p->pool.mode == TENSOR_POOL_LP)
        return overflow | (sign_matters(p->pool.p) ? BEARS(LP_SIGN) : 0);
    if (p->pool.mode != TENSOR_POOL_MAX || p->indices.present)
        return p->mode == MODE_AVG && !is_float(base->dtype) ? BEARS(AVERAGE_ROUNDING) : overflow;
    const convention_set with_nan = holds_nan(base->inputs) ? BEARS(MAX_NAN) | BEARS(INDEX_NAN) : 0;
    return p->mode == MODE_MAX && expected == base->expect ? overflow | (with_nan & BEARS(MAX_NAN))
                                                           : with_nan | BEARS(INDEX_TIE);
}
