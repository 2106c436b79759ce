#include "compare.h"

#include "bound.h"
#include "diagnosis.h"
#include "runner/rank/world.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* ---- Which differences are allowed ---- */

bool is_tiny(tensor_dtype dtype, long double value)
{
    return is_float(dtype) && fabsl(value) < format_of(dtype)->smallest_normal;
}

bool allows_either_zero(const comparison *c, const difference *d)
{
    const tensor_dtype dtype = c->expected->dtype;
    return value_of(dtype, d->expected) == value_of(dtype, d->actual) && !c->criteria->is_ours;
}

static bool demands_bits(const comparison *c)
{
    return c->p->family->has_reference_order && (c->criteria->exact || c->p->exact);
}

/* A computed result that has one right value. */
static bool allows_exact(const comparison *c, difference *d)
{
    const tensor_dtype dtype = c->expected->dtype;
    const long double expected = value_of(dtype, d->expected), actual = value_of(dtype, d->actual);
    if (isnan(expected) && isnan(actual))
        return true;
    if (demands_bits(c))
        return false;
    return (flushes_subnormals(c->criteria) && is_tiny(dtype, expected) &&
            is_tiny(dtype, actual)) ||
           c->p->family->allows(c, d);
}

/* Rounding is monotonic, so it can be applied to the ends. */
static bool is_within(tensor_dtype dtype, long double value, long double centre, long double radius)
{
    return fabsl(value - centre) <= radius ||
           (value >= value_of(dtype, bits_of(dtype, centre - radius)) &&
            value <= value_of(dtype, bits_of(dtype, centre + radius)));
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
    const criteria plain = {.info = &numerics_of_the_rules, .edition = c->criteria->edition};
    const bound usual = c->p->family->bound(c->p, c->rank, d->index, &plain, true);
    return !usual.judged || is_within(c->p->dtype, given, usual.value, usual.radius) ? b->value
                                                                                     : given;
}

static bool meets_bound(const comparison *c, difference *d, bool any_order)
{
    const tensor_dtype dtype = c->p->dtype;
    const bound b = c->p->family->bound(c->p, c->rank, d->index, c->criteria, any_order);
    const long double centre = centre_of(c, d, &b);
    const long double actual = value_of(dtype, d->actual);
    if (isnan(centre))
        return isnan(actual) || b.may_lose_nan;
    if (!b.judged)
        return true;
    if (isinf(centre) || !isfinite(b.value))
        return actual == centre;

    /* The centre has been rounded to f64. */
    const long double radius =
        b.radius + fabsl(centre) * (DBL_EPSILON / 2) + DBL_TRUE_MIN / 2.0L +
        (flushes_subnormals(c->criteria) ? format_of(dtype)->smallest_normal : 0);
    d->bound = (double)radius;
    return is_within(dtype, actual, centre, radius);
}

static bool allows_bounded(const comparison *c, difference *d)
{
    if (!edition_has_rule(c->criteria->edition, c->p->family->order_rule))
        return meets_bound(c, d, true);
    if (meets_bound(c, d, false))
        return true;
    difference loosely = *d;
    d->drifted = meets_bound(c, &loosely, true);
    if (!c->forbids_drift)
        d->bound = loosely.bound;
    return d->drifted && !c->forbids_drift;
}

/* ---- The walk ---- */

typedef struct walk {
    wrong_element wrong;
    bool only_drifted; /* That is all that is wrong with the wrong elements. */
    bool allowed_drift;
    /* For each stored value that the tensor repeats: how the bits last allowed for it differed. */
    uint64_t *allowed;
} walk;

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
                            int64_t index, int64_t count, walk *f)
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
        if (!change || (f->allowed && f->allowed[entry] == change))
            continue;
        if (!c->allows || !c->allows(c, &d)) {
            f->only_drifted &= d.drifted;
            note(&f->wrong, c->expected, &d);
            continue;
        }
        f->allowed_drift |= d.drifted;
        if (f->allowed)
            f->allowed[entry] = change;
    }
}

bool compare(const comparison *c, const void *actual, outcome *o)
{
    walk f = {.only_drifted = true};
    const run *first = c->expected->runs;
    if (c->allows && (first->exact || first->source))
        f.allowed = scratch(first->exact_count * sizeof *f.allowed);
    int64_t index = 0;
    own_time_begin();
    for (const run *r = first; r < first + c->expected->run_count; r++)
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
            diagnose(c, actual, o);
    }
    own_time_end();
    if (c->p && f.allowed_drift)
        o->deviation = c->p->family->order_rule;
    if (e.count == 0)
        return true;
    if (c->p && f.only_drifted)
        return fail_with(o, c->p->family->order_rule, SYMPTOM_DRIFT, "");
    if (c->p && e.actual == poison_for(e.dtype, e.expected))
        return fail_with(o, c->broken, SYMPTOM_UNWRITTEN, "");
    return fail_with(o, c->broken, c->symptom, c->detail ? c->detail : "");
}

comparison comparison_of(const criteria *by, const problem *p, int rank)
{
    comparison c = {.expected = &p->expect[rank],
                    .broken = problem_rule(p),
                    .symptom = SYMPTOM_WRONG_VALUE,
                    .p = p,
                    .rank = rank,
                    .criteria = by,
                    .forbids_drift = by->is_ours};
    const result_kind kind = p->family->result_kind(p);
    if (kind == RESULT_BOUNDED && !demands_bits(&c)) {
        c.allows = allows_bounded;
        c.symptom = SYMPTOM_OUTSIDE_BOUND;
    } else if (kind != RESULT_MOVED) {
        c.allows = allows_exact;
    }
    return c;
}

bool compare_result(const criteria *by, const problem *p, int rank, const void *actual, outcome *o)
{
    const comparison c = comparison_of(by, p, rank);
    return compare(&c, actual, o);
}

bool compare_bits(const sample *expected, const void *actual, rule broken, const char *complaint,
                  outcome *o)
{
    const comparison c = {.expected = expected,
                          .broken = broken,
                          .symptom = complaint ? SYMPTOM_OTHER : SYMPTOM_WRONG_VALUE,
                          .detail = complaint};
    return compare(&c, actual, o);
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
