/* Describes the wrong elements of an output: what they hold, and where they lie. A pattern is told
 * only if chance, or the repeats in the case's own data, would hardly give it. */
#include "diagnosis.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* In bits: wrong elements at random places would fall into a pattern this good once in 4096. */
#define ENOUGH_EVIDENCE 12
/* Few tiles, grids or counters end before this coordinate. */
#define FAR 15
#define LONGEST_PERIOD (1 << 20)

typedef struct subject {
    const comparison *c;
    const predictor *model;
    const mistakes *found;
    const sample *expected;
} subject;

/* ---- What they hold ---- */

/* The one bit that parts a value from a right one, or -1. A sum's last bits are its own. */
static int flipped_bit(const subject *s, int64_t index, uint64_t expected, uint64_t actual)
{
    enum { BELOW_BY = 8 };
    const int bit = 63 - __builtin_clzll(expected ^ actual);
    const uint64_t top = UINT64_C(1) << bit, rest = expected ^ actual ^ top;
    if (rest == 0)
        return bit;
    difference mended = {index, expected, .actual = actual ^ top};
    return rest < top >> BELOW_BY && s->c->allows && s->c->allows(s->c, &mended) ? bit : -1;
}

typedef struct contents {
    bool untouched, zero, nan, at_special, flipped;
    uint64_t bits; /* Those that are flipped. */
} contents;

static contents contents_of(const subject *s)
{
    const tensor_dtype dtype = s->expected->dtype;
    const uint64_t magnitude = all_bits(dtype) >> is_float(dtype);
    contents all = {true, true, true, is_float(dtype), dtype != TENSOR_BOOL, 0};
    FOR_EACH_MARKED (index, &s->found->novel) {
        const uint64_t expected = sample_bits(s->expected, index);
        const uint64_t actual = load_bits(dtype, s->found->actual, index);
        all.untouched = all.untouched && actual == former_bits(s->model, s->c->stated, index);
        all.zero &= (actual & magnitude) == 0;
        all.nan &= is_nan(dtype, actual);
        all.at_special = all.at_special && (expected & magnitude) >= overflow_bits(dtype);
        const int bit = all.flipped ? flipped_bit(s, index, expected, actual) : -1;
        all.flipped = bit >= 0;
        all.bits |= all.flipped ? UINT64_C(1) << bit : 0;
    }
    return all;
}

/* A result that is out by one in its last place differs in one bit half of the time. */
static void tell_flips(const subject *s, uint64_t bits, error_shape *shape)
{
    const int64_t count = s->found->count;
    if (bits == 1 && s->c->p->family->result_kind(s->c->p) != RESULT_MOVED)
        return;
    if (count == 1)
        add_to_shape(shape, "flipped", "a single flipped bit, number %d", __builtin_ctzll(bits));
    else if (count >= 4 && (bits & (bits - 1)) == 0)
        add_to_shape(shape, "flipped", "bit %d is flipped in each", __builtin_ctzll(bits));
    else if (count >= 4)
        add_to_shape(shape, "flipped", "a single flipped bit in each");
}

static void tell_contents(const subject *s, const contents *all, error_shape *shape)
{
    if (all->untouched)
        add_to_shape(shape, "unwritten",
                     s->model->held ? "left as before the call" : "never written");
    else if (all->zero)
        add_to_shape(shape, "zero", "zeros");
    else if (all->nan)
        add_to_shape(shape, "nan", "NaN");
    else if (all->flipped)
        tell_flips(s, all->bits, shape);
}

/* ---- Where they lie ---- */

/* The wrong coordinates along one dimension, or along the tensor as a whole. */
typedef struct axis {
    char name[32];
    bitmap hit;
    int64_t low, high;
    int64_t period, residues; /* They lie in so many places of each period, if that is above 0. */
    double share;             /* Of the tensor, that this leaves room for. */
} axis;

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void try_period(axis *a, int64_t period, int64_t hits)
{
    if (period < 2 || period > LONGEST_PERIOD || period > a->high - a->low)
        return;
    bitmap seen = bitmap_new(period);
    int64_t residues = 0;
    for (int64_t at = a->low; at <= a->high && 2 * residues <= period;
         at = next_marked(&a->hit, at + 1)) {
        residues += !is_marked(&seen, at % period);
        mark(&seen, at % period);
    }
    /* A multiple of the period would do as well, and so would any period for two coordinates. */
    const double share = (double)residues / (double)period;
    const bool is_round = (period & (period - 1)) == 0;
    if (share < 0.75 * a->share && hits >= (is_round ? 2 : 3) * residues &&
        2 * residues <= period && (double)(hits - residues) * -log2(share) >= 4) {
        a->period = period;
        a->residues = residues;
        a->share = share;
    }
}

static void measure(axis *a)
{
    int64_t hits = 0, step = 0;
    a->low = next_marked(&a->hit, 0);
    FOR_EACH_MARKED (at, &a->hit) {
        if (hits++ && at > a->high + 1)
            step = common_divisor(at - a->low, step);
        a->high = at;
    }
    a->share = (double)(a->high - a->low + 1) / (double)a->hit.size;
    if (hits == a->high - a->low + 1)
        return;
    const double of_range = a->share;
    a->share = 1;
    try_period(a, step, hits);
    for (int64_t period = 2; period <= LONGEST_PERIOD; period *= 2)
        try_period(a, period, hits);
    a->share = fmin(a->share, of_range);
}

static bool is_telling(const axis *a, int64_t wrong)
{
    const bool at_an_end = a->high == a->hit.size - 1 || a->high == 0;
    const bool is_solid = a->share * (double)a->hit.size == (double)wrong;
    return a->share < 1 && (a->period ? wrong > 2 : at_an_end || (a->low >= FAR && wrong > 1)) &&
           ((double)wrong * -log2(a->share) >= ENOUGH_EVIDENCE ||
            (at_an_end && is_solid && a->hit.size > FAR));
}

static const char *ordinal_suffix(int64_t number)
{
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    return number % 10 < COUNT(suffixes) && number / 10 % 10 != 1 ? suffixes[number % 10] : "th";
}

static void tell_axis(const axis *a, const mistakes *found, error_shape *shape)
{
    const int64_t count = a->high - a->low + 1, room = found->wrong.size / a->hit.size * count;
    const char *name = a->name, *kind = a->period || a->low >= FAR ? name : NULL;
    const bool reaches_end = a->high == a->hit.size - 1;
    char last[96] = "";
    if (count <= a->low)
        snprintf(last, sizeof last, "only the last %" PRId64 " %s%ss: ", count, name,
                 strcmp(name, "batch") == 0 ? "e" : "");
    if (a->residues == 1)
        add_to_shape(shape, kind, "only every %" PRId64 "%s %s, from %s %" PRId64 " on", a->period,
                     ordinal_suffix(a->period), name, name, a->low);
    else if (a->period)
        add_to_shape(shape, kind,
                     "only %" PRId64 " in a tile of %" PRId64 ", from %s %" PRId64 " on",
                     a->residues, a->period, name, a->low);
    else if (count == 1)
        add_to_shape(shape, kind, "only %s %" PRId64 "%s", name, a->low,
                     reaches_end ? ", the last" : "");
    else if (!reaches_end)
        add_to_shape(shape, kind, "only from %s %" PRId64 " to %" PRId64, name, a->low, a->high);
    else
        add_to_shape(shape, kind, "%s%s from %s %" PRId64 " on", last,
                     found->count == room           ? "everything"
                     : found->count >= room / 4 * 3 ? "nearly everything"
                                                    : "here and there",
                     name, a->low);
}

/* An element's twins have the same inputs. If all those of the first wrong element are wrong too,
 * its data accounts for their places. Gives the dimensions along which they lie, one to a bit. */
static unsigned dimensions_of_data(const subject *s)
{
    const run *r = s->expected->runs;
    int64_t start = 0;
    while (s->found->first >= start + r->count)
        start += r++->count;
    const int64_t own = (r->phase + s->found->first - start) % r->period;
    unsigned dimensions = 0;
    for (int64_t phase = 0; phase < r->period; phase++) {
        if (r->source ? r->source[phase] != r->source[own] : phase != own)
            continue;
        for (int64_t twin = start + (phase + r->period - r->phase) % r->period;
             twin < start + r->count; twin += r->period) {
            if (!is_marked(&s->found->wrong, twin))
                return 0;
            for (int64_t dim = s->expected->ndim - 1, a = twin, b = s->found->first; a != b;
                 dim--) {
                const int64_t extent = s->expected->shape[dim];
                dimensions |= (unsigned)(a % extent != b % extent) << dim;
                a /= extent;
                b /= extent;
            }
        }
    }
    return dimensions;
}

static axis axis_of(const subject *s, int dim)
{
    const int ndim = s->expected->ndim;
    const int64_t extent = s->expected->shape[dim];
    axis a = {.hit = bitmap_new(extent)};
    const char *name = s->model->dimensions[dim] ? s->model->dimensions[dim]
                       : dim == ndim - 1         ? "column"
                       : dim == ndim - 2         ? "row"
                                                 : NULL;
    if (name)
        snprintf(a.name, sizeof a.name, "%s", name);
    else
        snprintf(a.name, sizeof a.name, "dimension-%d coordinate", dim);
    int64_t inner = 1;
    for (int i = dim + 1; i < ndim; i++)
        inner *= s->expected->shape[i];
    const bitmap *wrong = &s->found->wrong;
    for (int64_t at = s->found->first; at < wrong->size;
         at = next_marked(wrong, (at / inner + 1) * inner))
        mark(&a.hit, at / inner % extent);
    return a;
}

/* Tells of the dimension that leaves the least room. The tensor as a whole must leave far less. */
static void tell_place(const subject *s, error_shape *shape)
{
    const unsigned of_data = dimensions_of_data(s);
    const int ndim = s->expected->ndim;
    axis best = {.share = 1};
    for (int dim = ndim > 1 ? 0 : ndim; dim <= ndim; dim++) {
        if (dim < ndim ? of_data >> dim & 1 || s->expected->shape[dim] == 1 : of_data)
            continue;
        axis a = dim < ndim ? axis_of(s, dim) : (axis){"element", .hit = s->found->wrong};
        measure(&a);
        const bool is_end = !a.period && a.high == a.hit.size - 1;
        const bool is_better = dim < ndim || best.share == 1 ? a.share < best.share
                               : is_end ? a.share < best.share && a.share * (double)a.hit.size <
                                                                      1.1 * (double)s->found->count
                                        : a.period && a.share < best.share / 2;
        if (is_better && is_telling(&a, s->found->count))
            best = a;
    }
    if (best.hit.size)
        tell_axis(&best, s->found, shape);
}

error_shape shape_of(const comparison *c, const predictor *model, const mistakes *found)
{
    const subject s = {c, model, found, c->expected};
    const contents all = contents_of(&s);
    error_shape shape = {"", ""};
    tell_contents(&s, &all, &shape);
    if (found->count == found->wrong.size)
        add_to_shape(&shape, NULL, "the whole output");
    else if (all.at_special && !all.untouched)
        add_to_shape(&shape, "special", "only where the right result is NaN or infinite");
    else
        tell_place(&s, &shape);
    return shape;
}
