/* How a profile changes a comparison. A convention that fixes a result replaces the expected value
 * with the reference's under that convention. One that allows several is asked about each element
 * that differs. */
#include "diagnosis.h"

#include "runner/poison.h"

#define STRETCH 4096

const criteria *criteria_for(const criteria *by, const problem *p)
{
    const conventions *declared = &by->conventions;
    if (!declared->accumulator_count && !declared->of[SUBNORMALS])
        return by;
    char name[128];
    p->family->name(p, name, sizeof name);
    tensor_port_info *info = scratch_copy(by->info, sizeof *info);
    for (int i = 0; i < COUNT(declared_dtypes); i++)
        info->accumulators[i] =
            accumulator_for(declared, name, declared_dtypes[i], info->accumulators[i]);
    info->flags |= declared->of[SUBNORMALS] ? TENSOR_PORT_FLUSHES_SUBNORMALS : 0;
    criteria *own = scratch_copy(by, sizeof *own);
    own->info = info;
    return own;
}

/* ---- Conventions that fix a result ---- */

typedef struct restatement {
    predictor model;
    behaviour declared;
    const sample *stated;
    /* Elements that come from equal inputs share an entry, and are worked out once. */
    const uint32_t *source;
    int64_t length; /* Of `values`, after which the result repeats. */
    void *values;
    bitmap known;
    uint64_t *by_entry;
    answer *answers[2]; /* Under the conventions, and under the rules. */
} restatement;

static int64_t index_at(const restatement *r, int64_t position)
{
    return r->model.index_at ? r->model.index_at(r->model.task, position) : position;
}

static bool is_known(const restatement *r, int64_t index)
{
    return index >= r->length || (r->source && is_marked(&r->known, r->source[index]));
}

/* Where the conventions make no difference, the golden or the case file keeps its say. */
static void restate_stretch(restatement *r, int64_t position, int64_t count)
{
    int64_t first = 0;
    while (first < count && is_known(r, index_at(r, position + first)))
        first++;
    if (first == count)
        return;
    r->model.predict(r->model.task, &r->declared, position, count, r->answers[0]);
    bool has_rules = false;
    for (int64_t i = first; i < count; i++) {
        const int64_t index = index_at(r, position + i);
        if (index >= r->length)
            continue;
        uint64_t bits = sample_bits(r->stated, index);
        if (bits != r->answers[0][i].bits) {
            if (!has_rules)
                r->model.predict(r->model.task, &(behaviour){0}, position, count, r->answers[1]);
            has_rules = true;
            bits = r->answers[0][i].bits == r->answers[1][i].bits ? bits : r->answers[0][i].bits;
        }
        store_bits(r->stated->dtype, r->values, index, bits);
        if (r->source) {
            mark(&r->known, r->source[index]);
            r->by_entry[r->source[index]] = bits;
        }
    }
}

static const sample *restated(const comparison *c)
{
    const sample *stated = c->expected;
    const run *stored = stated->runs;
    const int64_t numel = sample_numel(stated);
    restatement r = {c->p->family->predictor(c->p, c->rank, stated),
                     {.keeps = fixing_conventions(&c->criteria->conventions)},
                     .stated = stated};
    if (!numel || !r.model.cost)
        return stated;
    sample s = sample_new(stated->dtype, stated->ndim, stated->shape, NULL, 0);
    if (stated->run_count == 1 && stored->source && !stored->phase) {
        *s.runs = *stored;
        r.source = stored->source;
        r.known = bitmap_new(stored->exact_count);
        r.by_entry = scratch(stored->exact_count * sizeof *r.by_entry);
    }
    r.values = sample_allocate_period(&s, r.source ? stored->period : 0);
    r.length = s.runs->period;

    const int64_t cells = r.model.cells, stretch = r.model.plane_cost ? cells : STRETCH;
    for (int i = 0; i < COUNT(r.answers); i++)
        r.answers[i] = scratch(smaller(stretch, cells) * sizeof(answer));
    for (int64_t plane = 0; plane < numel && index_at(&r, plane) < r.length; plane += cells)
        for (int64_t cell = 0; cell < cells; cell += stretch)
            restate_stretch(&r, plane + cell, smaller(stretch, cells - cell));
    for (int64_t i = 0; r.source && i < r.length; i++)
        store_bits(s.dtype, r.values, i, r.by_entry[r.source[i]]);
    return scratch_copy(&s, sizeof s);
}

/* ---- Conventions that allow several ---- */

/* A short integer may equal its poison by chance. */
static bool allows_what_is_open(const comparison *c, difference *d)
{
    const tensor_dtype dtype = c->expected->dtype;
    const bool is_written = dtype_table[dtype].size < 4 ||
                            d->actual != poison_for(dtype, sample_bits(c->stated, d->index));
    return (is_written && c->p->family->leaves_open(c, d)) ||
           (c->rules_allow && c->rules_allow(c, d));
}

comparison under_conventions(const comparison *c, bool by_port)
{
    comparison changed = *c;
    changed.stated = c->expected;
    if (!c->p || !by_port || !declares_any(&c->criteria->conventions))
        return changed;
    const convention_set bearing = c->p->family->conventions(c->p, c->expected);
    bool fixes = false, opens = false;
    for (int id = 0; id < CONVENTION_COUNT; id++) {
        const convention_choice choice = c->criteria->conventions.of[id];
        if (choice && bearing & BEARS(id))
            *(fixes_result(choice) ? &fixes : &opens) = true;
    }
    changed.saturates = bearing & overflow_convention(c->expected->dtype) &&
                        saturates_floats(&c->criteria->conventions, c->expected->dtype);
    if (fixes)
        changed.expected = restated(c);
    if (opens) {
        changed.rules_allow = c->allows;
        changed.allows = allows_what_is_open;
    }
    return changed;
}
