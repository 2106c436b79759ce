#include "compare.h"

#include "bound.h"
#include "diagnosis.h"
#include "runner/poison.h"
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
    /* Max and min may copy an infinity, or convert it. */
    if (c->saturates && isinf(expected) && actual == copysignl(format_of(dtype)->largest, expected))
        return true;
    return (flushes_subnormals(c->criteria) && is_tiny(dtype, expected) &&
            is_tiny(dtype, actual)) ||
           c->p->family->allows(c, d);
}

/* An overflow that does not saturate gives an infinity here, even in a type that has none. */
static long double rounded_end(const comparison *c, long double end)
{
    const tensor_dtype dtype = c->p->dtype;
    const long double nearest = value_of(dtype, bits_of(dtype, end));
    return isfinite(nearest) || isnan(end)
               ? nearest
               : copysignl(c->saturates ? format_of(dtype)->largest : INFINITY, end);
}

/* Rounding is monotonic, so it can be applied to the ends. */
static bool is_within(const comparison *c, long double value, long double centre,
                      long double radius)
{
    if (fabsl(value - centre) <= radius)
        return true;
    const long double low = rounded_end(c, centre - radius), high = rounded_end(c, centre + radius);
    if (isnan(value))
        return format_of(c->p->dtype)->lacks_infinity && (isinf(low) || isinf(high));
    return value >= low && value <= high;
}

/* A case file's value has been rounded, perhaps at every step. If the rules allow it, it stands for
 * the exact result. */
static long double centre_of(const comparison *c, const difference *d, const bound *b)
{
    if (b->by_convention)
        return b->value;
    if (d->exact)
        return *d->exact;
    const long double given = value_of(c->p->dtype, d->expected);
    if (!b->judged || is_within(c, given, b->value, b->radius))
        return b->value;
    const criteria plain = {.info = &numerics_of_the_rules, .edition = c->criteria->edition};
    const bound usual = c->p->family->bound(c->p, c->rank, d->index, &plain, true);
    return !usual.judged || is_within(c, given, usual.value, usual.radius) ? b->value : given;
}

static bool meets_bound(const comparison *c, difference *d, bool any_order)
{
    const tensor_dtype dtype = c->p->dtype;
    const bound b = c->p->family->bound(c->p, c->rank, d->index, c->criteria, any_order);
    const long double centre = centre_of(c, d, &b);
    const long double actual = value_of(dtype, d->actual);
    d->is_idle = isnan(centre) ? b.may_lose_nan : !b.judged;
    if (isnan(centre))
        return isnan(actual) || b.may_lose_nan;
    if (!b.judged)
        return true;
    if (isinf(centre) || !isfinite(b.value))
        return actual == (c->saturates ? rounded_end(c, centre) : centre);

    const bool flushes = flushes_subnormals(c->criteria);
    /* The centre has been rounded to f64. */
    const long double radius =
        b.is_exact ? 0
                   : b.radius + fabsl(centre) * (DBL_EPSILON / 2) + DBL_TRUE_MIN / 2.0L +
                         (flushes && !is_f8(dtype) ? format_of(dtype)->smallest_normal : 0);
    d->bound = (double)radius;
    d->is_idle = !(radius < fabsl(centre));
    return is_within(c, actual, centre, radius) ||
           (flushes && actual == 0 &&
            (b.may_be_zero || is_tiny(dtype, fmaxl(fabsl(centre) - radius, 0))));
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
    mistakes found;
    difference first;
    int64_t poisoned;  /* Wrong elements that still hold their poison. */
    bool only_drifted; /* That is all that is wrong with the wrong elements. */
    bool allowed_drift;
    bool has_idle, has_tested; /* Among the differences that were allowed. */
    /* For each stored value that the tensor repeats: how the bits last allowed for it differed, and
     * those last refused. */
    uint64_t *allowed, *refused;
} walk;

static bool is_poison(const comparison *c, const difference *d)
{
    const uint64_t stated =
        c->stated == c->expected ? d->expected : sample_bits(c->stated, d->index);
    return d->actual == poison_for(c->expected->dtype, stated);
}

/* `twin` is the element one period earlier, or -1. */
static void note(walk *w, const comparison *c, const difference *d, int64_t twin)
{
    const sample *expected = c->expected;
    mistakes *m = &w->found;
    if (m->count++ == 0) {
        w->first = *d;
        m->first = d->index;
        m->wrong = bitmap_new(sample_numel(expected));
        m->novel = bitmap_new(sample_numel(expected));
    }
    w->poisoned += is_poison(c, d);
    mark(&m->wrong, d->index);
    if (twin < 0 || !is_marked(&m->wrong, twin) ||
        load_bits(expected->dtype, m->actual, twin) != d->actual)
        mark(&m->novel, d->index);
}

/* Even where no bound applies, an element must have been written. */
static bool is_allowed(const comparison *c, difference *d, int64_t entry, walk *w)
{
    const tensor_dtype dtype = c->expected->dtype;
    const uint64_t change = d->expected ^ d->actual;
    if (!c->allows || (w->refused && w->refused[entry] == change))
        return false;
    const bool is_telling = is_nan(dtype, d->actual) || (format_of(dtype)->lacks_infinity &&
                                                         c->symptom == SYMPTOM_OUTSIDE_BOUND);
    const bool allowed = !(is_telling && is_poison(c, d)) && c->allows(c, d);
    w->allowed_drift |= allowed && d->drifted;
    w->has_tested |= !d->is_idle;
    w->has_idle |= d->is_idle && value_of(dtype, d->expected) != 0;
    w->only_drifted &= allowed || d->drifted;
    if (w->allowed)
        (allowed ? w->allowed : w->refused)[entry] = change;
    return allowed;
}

/* Compares `count` elements, from `done` into a run that begins at `start`. They lie within one
 * period. Returns whether they have the very bits that are expected. */
static bool compare_stretch(const comparison *c, const run *r, int64_t start, int64_t done,
                            int64_t count, walk *w)
{
    const tensor_dtype dtype = c->expected->dtype;
    const int64_t size = dtype_table[dtype].size, phase = (r->phase + done) % r->period;
    const char *values = (const char *)r->values + phase * size;
    const char *actual = (const char *)w->found.actual + (start + done) * size;
    if (memcmp(values, actual, count * size) == 0)
        return true;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t expected = load_bits(dtype, values, i), bits = load_bits(dtype, actual, i);
        if (bits == expected)
            continue;
        const int64_t entry = r->source ? r->source[phase + i] : phase + i;
        if (w->allowed && w->allowed[entry] == (expected ^ bits))
            continue;
        difference d = {start + done + i, expected, bits,
                        .exact = r->exact ? r->exact + entry : NULL};
        if (!is_allowed(c, &d, entry, w))
            note(w, c, &d, done + i < r->period ? -1 : d.index - r->period);
    }
    return false;
}

/* Once a period has been found right, the rest is right if it only repeats that. */
static void compare_run(const comparison *c, const run *r, int64_t start, walk *w)
{
    const int64_t size = dtype_table[c->expected->dtype].size;
    const char *actual = (const char *)w->found.actual + start * size;
    bool same_bits = true, tried = false;
    for (int64_t done = 0, count; done < r->count; done += count) {
        if (done >= r->period && !tried) {
            tried = true;
            if (!w->found.count && (same_bits || w->allowed) &&
                !memcmp(actual + done * size, actual + (done - r->period) * size,
                        (r->count - done) * size))
                return;
        }
        count = smaller(r->count - done, r->period - (r->phase + done) % r->period);
        same_bits &= compare_stretch(c, r, start, done, count, w);
    }
}

static wrong_element first_wrong(const sample *expected, const walk *w)
{
    wrong_element e = {
        w->found.count,         sample_numel(expected),        expected->dtype,
        expected->ndim,         .expected = w->first.expected, .actual = w->first.actual,
        .bound = w->first.bound};
    int64_t rest = w->found.first;
    for (int i = expected->ndim - 1; i >= 0; rest /= expected->shape[i--])
        e.coordinate[i] = rest % expected->shape[i];
    return e;
}

/* A short integer or an 8-bit float may equal its poison by chance. */
static bool is_unwritten(const comparison *c, const walk *w)
{
    const tensor_dtype dtype = c->expected->dtype;
    return is_poison(c, &w->first) && (dtype_table[dtype].size >= (is_float(dtype) ? 2 : 4) ||
                                       2 * w->poisoned > w->found.count);
}

static bool charge(const comparison *c, const walk *w, outcome *o)
{
    if (c->p && w->only_drifted)
        return fail_with(o, c->p->family->order_rule, SYMPTOM_DRIFT, "");
    if (!c->p || !is_unwritten(c, w))
        return fail_with(o, c->broken, c->symptom, c->detail ? c->detail : "");
    const bool has_rule = edition_has_rule(c->criteria->edition, RULE_MEMORY_OUTPUTS);
    return fail_with(o, has_rule ? RULE_MEMORY_OUTPUTS : c->broken, SYMPTOM_UNWRITTEN, "");
}

/* Whether a profile has left nothing of the result to test. */
static bool proves_nothing(const comparison *c, const walk *w)
{
    if (!c->p || !w->has_idle || w->has_tested || !declares_any(&c->criteria->conventions))
        return false;
    const tensor_dtype dtype = c->expected->dtype;
    for (int64_t i = 0, count = sample_numel(c->expected); i < count; i++) {
        const uint64_t bits = sample_bits(c->expected, i);
        if (bits == load_bits(dtype, w->found.actual, i) && value_of(dtype, bits) != 0)
            return false;
    }
    return true;
}

bool compare(const comparison *given, const void *actual, outcome *o)
{
    own_time_begin();
    const comparison judged = under_conventions(given, o->reached_port), *c = &judged;
    walk w = {.found.actual = actual, .only_drifted = c->allows};
    const run *first = c->expected->runs;
    if (c->allows && first->exact_count) {
        w.allowed = scratch(first->exact_count * sizeof *w.allowed);
        w.refused = scratch(first->exact_count * sizeof *w.refused);
    }
    int64_t start = 0;
    for (const run *r = first; r < first + c->expected->run_count; start += r++->count)
        compare_run(c, r, start, &w);
    if (w.found.count && o->status == STATUS_PASS) {
        o->element = first_wrong(c->expected, &w);
        if (c->p && !w.only_drifted)
            diagnose(c, &w.found, o);
    }
    o->proves_nothing |= !w.found.count && proves_nothing(c, &w);
    own_time_end();
    if (c->p && w.allowed_drift)
        o->deviation = c->p->family->order_rule;
    if (c->p && start)
        o->own_result = larger(o->own_result, w.found.count ? OWN_RESULT_WRONG : OWN_RESULT_RIGHT);
    return w.found.count == 0 || charge(c, &w, o);
}

comparison comparison_of(const criteria *by, const problem *p, int rank)
{
    comparison c = {.expected = &p->expect[rank],
                    .broken = problem_rule(p),
                    .symptom = SYMPTOM_WRONG_VALUE,
                    .p = p,
                    .rank = rank,
                    .criteria = criteria_for(by, p),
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
