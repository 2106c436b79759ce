#include "compare.h"

#include "bound.h"
#include "diagnosis.h"
#include "options.h"
#include "port_under_test.h"
#include "world.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* An element whose bits differ from the expected ones. */
typedef struct difference {
    int64_t index;
    uint64_t expected, actual;
    const double *exact;
    double bound; /* Set by a judge that applied one. */
    bool drifted; /* It breaks pool.accuracy, but some order of the terms could give it. */
} difference;

typedef struct comparison {
    const sample *expected;
    /* Whether the difference is allowed. Null: none is. */
    bool (*allows)(const struct comparison *c, difference *d);
    const problem *p;
    int rank;
    uint64_t *allowed; /* For each exact result: how the bits last allowed for it differed. */
    bool forbids_drift;
} comparison;

/* ---- Which differences are allowed ---- */

static bool port_flushes(void)
{
    return port.info->flags & TENSOR_PORT_FLUSHES_SUBNORMALS;
}

static bool is_tiny(tensor_dtype dtype, long double value)
{
    return is_float(dtype) && fabsl(value) < format_of(dtype)->smallest_normal;
}

static bool demands_bits(const problem *p)
{
    return is_collective(p->op) && (options.exact || p->exact);
}

/* A computed result that has one right value. */
static bool allows_exact(const comparison *c, difference *d)
{
    const problem *p = c->p;
    const tensor_dtype dtype = c->expected->dtype;
    const long double expected = value_of(dtype, d->expected), actual = value_of(dtype, d->actual);
    /* A port that flushes may take a subnormal factor as 0, which turns an infinity into NaN. */
    if (p->op == OP_SCALE && port_flushes() &&
        is_tiny(dtype == TENSOR_F64 ? dtype : TENSOR_F32, p->factor) &&
        (isfinite(sample_value(p->inputs, d->index)) ? actual == 0 : isnan(actual)))
        return true;
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual);
    if (demands_bits(p))
        return false;
    if (port_flushes() && is_tiny(dtype, expected) && is_tiny(dtype, actual))
        return true;
    if (p->op >= OP_COPY)
        return port_flushes() && actual == 0 &&
               is_tiny(p->dtype, sample_value(p->inputs, d->index));
    return expected == actual && !port.is_ours; /* Min and max may give either zero. */
}

/* Rounding is monotonic, so it can be applied to the ends. */
static bool is_within(tensor_dtype dtype, long double value, long double centre, long double radius)
{
    return fabsl(value - centre) <= radius ||
           (value >= value_of(dtype, bits_of(dtype, centre - radius)) &&
            value <= value_of(dtype, bits_of(dtype, centre + radius)));
}

static bound bound_for(const comparison *c, int64_t index, const tensor_port_info *info,
                       bool any_order)
{
    return c->p->op == OP_POOL ? pool_bound(c->p, index, info, any_order)
                               : collective_bound(c->p, c->rank, index, info);
}

/* A case file's value has been rounded, perhaps at every step. If the rules allow it, it stands for
 * the exact result. */
static long double centre_of(const comparison *c, const difference *d, const bound *b)
{
    if (d->exact)
        return *d->exact;
    const long double given = value_of(c->p->dtype, d->expected);
    if (!b->judged || is_within(c->p->dtype, given, b->value, b->radius))
        return b->value;
    const bound usual = bound_for(c, d->index, &numerics_of_the_rules, true);
    return !usual.judged || is_within(c->p->dtype, given, usual.value, usual.radius) ? b->value
                                                                                     : given;
}

static bool meets_bound(const comparison *c, difference *d, bool any_order)
{
    const tensor_dtype dtype = c->p->dtype;
    const bound b = bound_for(c, d->index, port.info, any_order);
    const long double centre = centre_of(c, d, &b);
    const long double actual = value_of(dtype, d->actual);
    if (isnan(centre))
        return isnan(actual) || b.may_lose_nan;
    if (!b.judged)
        return true;
    if (isinf(centre) || !isfinite(b.value))
        return actual == centre;

    /* The centre has been rounded to f64. */
    const long double radius = b.radius + fabsl(centre) * (DBL_EPSILON / 2) + DBL_TRUE_MIN / 2.0L +
                               (port_flushes() ? format_of(dtype)->smallest_normal : 0);
    d->bound = (double)radius;
    return is_within(dtype, actual, centre, radius);
}

static bool allows_bounded(const comparison *c, difference *d)
{
    if (meets_bound(c, d, false))
        return true;
    difference loosely = *d;
    d->drifted = c->p->op == OP_POOL && meets_bound(c, &loosely, true);
    if (!c->forbids_drift && c->p->op == OP_POOL)
        d->bound = loosely.bound;
    return d->drifted && !c->forbids_drift;
}

/* A port that flushes cannot tell subnormal cells apart. */
static bool allows_index(const comparison *c, difference *d)
{
    return port_flushes() && is_tiny(c->p->dtype, sample_value(c->p->expect, d->index)) &&
           d->actual != poison_for(TENSOR_I64, d->expected);
}

/* ---- The walk ---- */

/* What a walk has found. */
typedef struct findings {
    wrong_element wrong;
    bool only_drifted; /* That is all that is wrong with them. */
    bool allowed_drift;
} findings;

static void note(wrong_element *e, const sample *expected, const difference *d)
{
    if (e->count++)
        return;
    *e = (wrong_element){1,
                         sample_numel(expected),
                         expected->dtype,
                         expected->ndim,
                         {0},
                         d->expected,
                         d->actual,
                         d->bound};
    int64_t rest = d->index;
    for (int i = expected->ndim - 1; i >= 0; rest /= expected->shape[i--])
        e->coordinate[i] = rest % expected->shape[i];
}

/* Compares `count` elements from `index` with a run's values from `phase`. */
static void compare_stretch(const comparison *c, const run *r, int64_t phase, const char *actual,
                            int64_t index, int64_t count, findings *f)
{
    const tensor_dtype dtype = c->expected->dtype;
    const int64_t size = tensor_dtype_size(dtype);
    if (memcmp((const char *)r->values + phase * size, actual + index * size, count * size) == 0)
        return;
    for (int64_t i = 0; i < count; i++) {
        const int64_t entry = r->source ? r->source[phase + i] : phase + i;
        difference d = {index + i,
                        load_bits(dtype, r->values, phase + i),
                        load_bits(dtype, actual, index + i),
                        r->exact ? r->exact + entry : NULL,
                        0,
                        false};
        const uint64_t change = d.expected ^ d.actual;
        if (!change || (c->allowed && c->allowed[entry] == change))
            continue;
        if (!c->allows || !c->allows(c, &d)) {
            f->only_drifted &= d.drifted;
            note(&f->wrong, c->expected, &d);
            continue;
        }
        f->allowed_drift |= d.drifted;
        if (c->allowed)
            c->allowed[entry] = change;
    }
}

static bool compare(const comparison *c, const void *actual, rule broken, const char *complaint,
                    outcome *o)
{
    findings f = {.only_drifted = true};
    int64_t index = 0;
    own_time_begin();
    for (const run *r = c->expected->runs; r < c->expected->runs + c->expected->run_count; r++)
        for (int64_t left = r->count, phase = r->phase; left; phase = 0) {
            const int64_t count = left < r->period - phase ? left : r->period - phase;
            compare_stretch(c, r, phase, actual, index, count, &f);
            index += count;
            left -= count;
        }
    const wrong_element e = f.wrong;
    if (e.count && o->status == STATUS_PASS) {
        o->element = e;
        if (c->p && !f.only_drifted)
            diagnose(c->p, c->rank, c->expected == &c->p->expect_indices, actual, o);
    }
    own_time_end();
    if (f.allowed_drift)
        o->deviation = RULE_POOL_ACCURACY;
    if (e.count == 0)
        return true;
    if (f.only_drifted)
        return fail(o, RULE_POOL_ACCURACY, "a long sum has drifted");
    const bool unwritten = c->p && e.actual == poison_for(e.dtype, e.expected);
    return fail(o, broken, "%s", unwritten ? "the output was left unwritten" : complaint);
}

static comparison comparison_of(const problem *p, int rank)
{
    const bool moves = is_collective(p->op) ? !reduces(p->op)
                       : p->op == OP_COPY   ? p->to == p->dtype
                                            : p->pass == TENSOR_PORT_UNPOOL;
    comparison c = {&p->expect[rank], NULL, p, rank, NULL, false};
    if (!moves)
        c.allows = is_bounded(p) && !demands_bits(p) ? allows_bounded : allows_exact;
    return c;
}

bool compare_allows(const problem *p, int rank, int64_t index, uint64_t expected, uint64_t actual)
{
    const comparison c = comparison_of(p, rank);
    return c.allows && c.allows(&c, &(difference){index, expected, actual, NULL, 0, false});
}

bool compare_result(const problem *p, int rank, const void *actual, outcome *o)
{
    comparison c = comparison_of(p, rank);
    c.forbids_drift = port.is_ours;
    if (c.expected->runs->exact)
        c.allowed = scratch(c.expected->runs->exact_count * sizeof *c.allowed);
    return compare(&c, actual, problem_rule(p),
                   c.allows == allows_bounded ? "a value is outside its bound" : "a value is wrong",
                   o);
}

bool compare_indices(const problem *p, const void *actual, outcome *o)
{
    const comparison c = {&p->expect_indices, allows_index, p, 0, NULL, false};
    return compare(&c, actual, RULE_POOL_INDEX, "an index is wrong", o);
}

bool compare_bits(const sample *expected, const void *actual, rule broken, const char *complaint,
                  outcome *o)
{
    return compare(&(comparison){.expected = expected}, actual, broken, complaint, o);
}

bool compare_unchanged(const char *name, const sample *before, const void *actual, rule broken,
                       outcome *o)
{
    char complaint[64];
    snprintf(complaint, sizeof complaint, "the %s was changed", name);
    return compare_bits(before, actual, broken, complaint, o);
}

bool check_shape(const char *name, const tensor_t *tensor, const sample *expected, outcome *o)
{
    const int ndim = tensor_ndim(tensor);
    const int64_t *shape = tensor_shape(tensor);
    if (ndim == expected->ndim && memcmp(shape, expected->shape, ndim * sizeof *shape) == 0)
        return true;
    char actual[200] = "", wanted[200] = "";
    append_extents(actual, sizeof actual, ndim, shape);
    append_extents(wanted, sizeof wanted, expected->ndim, expected->shape);
    return fail(o, RULE_TENSOR_RESIZE, "the %s has shape %s, and should have %s", name, actual,
                wanted);
}
