/* Every fault is tried on the first wrong element, which rules out nearly all. The rest are tried
 * on stretches from all over the tensor, where they must predict the right elements as well as the
 * wrong ones. */
#include "diagnosis.h"

#include "base/hash.h"

#include <math.h>

#define STRETCHES 16
#define STRETCH_LENGTH 64
/* In bits: a chance agreement this good is expected once in 65536 tries. */
#define ENOUGH_EVIDENCE 16
#define REMEMBERED 32
#define RING_TURNS 16

typedef struct inquiry {
    comparison c;
    predictor model;
    const void *actual;
    int64_t positions, first_wrong, stretch_length;
} inquiry;

typedef struct evidence {
    int bits;
    bool partial; /* Some elements that the fault would spoil are right. */
    int count;
    uint64_t seen[REMEMBERED]; /* Hashes of the wrong elements that have counted in full. */
} evidence;

static int64_t index_at(const inquiry *q, int64_t position)
{
    return q->model.index_at ? q->model.index_at(q->model.task, position) : position;
}

/* What an element held before the call. */
static uint64_t former_bits(const inquiry *q, int64_t index)
{
    const int64_t at = q->model.held_offset + index;
    return q->model.held && at < sample_numel(q->model.held)
               ? sample_bits(q->model.held, at)
               : poison_for(q->c.expected->dtype, sample_bits(q->c.expected, index));
}

static bool resembles(const inquiry *q, int64_t index, uint64_t model, uint64_t actual)
{
    return model == actual ||
           (q->c.allows && q->c.allows(&q->c, &(difference){index, model, actual, NULL, 0, false}));
}

static bool foretells(const inquiry *q, int64_t index, answer a, uint64_t actual)
{
    /* An output of the library's own starts as anything, so it may well have been skipped. */
    if (a.skipped)
        return actual == former_bits(q, index) || (q->c.p->memory == MEMORY_OWNED && actual == 0);
    /* A NaN that was computed says nothing for one that was there all along. */
    if (actual == poison_for(q->c.expected->dtype, sample_bits(q->c.expected, index)) &&
        is_float(q->c.expected->dtype))
        return a.bits == actual;
    return resembles(q, index, a.bits, actual);
}

/* Real libraries choose their order by size and by place in the tensor. */
static bool foretells_in_another_order(const inquiry *q, behaviour m, int64_t position,
                                       uint64_t actual)
{
    const int turns = q->c.p->ranks < RING_TURNS ? q->c.p->ranks : RING_TURNS;
    for (int way = ORDER_ASCENDING; way < ORDER_RING + turns; way++) {
        answer a;
        m.order = way < ORDER_RING ? way : ORDER_RING;
        m.turn = way < ORDER_RING ? 0 : way - ORDER_RING;
        q->model.predict(q->model.task, &m, position, 1, &a);
        if (foretells(q, index_at(q, position), a, actual))
            return true;
    }
    return false;
}

/* How unlikely it is, in bits, that a fault foretold this wrong value by chance. */
static int surprise(tensor_dtype dtype, uint64_t expected, uint64_t actual)
{
    const long double value = value_of(dtype, actual);
    if (dtype == TENSOR_BOOL || actual - expected + 2 <= 4)
        return 1;
    if (value == 0 || !isfinite(value))
        return 4;
    return is_float(dtype) || fabsl(value) > 256 ? 12 : 6;
}

static void weigh(evidence *e, tensor_dtype dtype, uint64_t expected, uint64_t actual)
{
    const uint64_t hash = hash_mix(expected) ^ actual;
    int at = 0;
    while (at < e->count && e->seen[at] != hash)
        at++;
    const bool fresh = at == e->count && at < REMEMBERED;
    if (fresh)
        e->seen[e->count++] = hash;
    e->bits += fresh ? surprise(dtype, expected, actual) : 1;
}

static bool explains_stretch(const inquiry *q, const behaviour *m, int64_t position, int64_t count,
                             evidence *e)
{
    const unsigned traits = known_faults[m->fault].traits;
    const tensor_dtype dtype = q->c.expected->dtype;
    answer answers[STRETCH_LENGTH];
    q->model.predict(q->model.task, m, position, count, answers);
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = index_at(q, position + i);
        const uint64_t expected = sample_bits(q->c.expected, index);
        const uint64_t actual = load_bits(dtype, q->actual, index);
        const bool right = resembles(q, index, expected, actual);
        const bool foretold =
            foretells(q, index, answers[i], actual) ||
            (traits & BY_ORDER && foretells_in_another_order(q, *m, position + i, actual));
        if (!foretold && !(right && traits & PATCHY))
            return false;
        e->partial |= !foretold;
        /* What right arithmetic gives in some order is no evidence of a fault. */
        if (!right && !(m->fault && traits & BY_ORDER &&
                        foretells_in_another_order(q, (behaviour){0}, position + i, actual)))
            weigh(e, dtype, expected, actual);
    }
    return true;
}

static bool explains(const inquiry *q, const behaviour *m, evidence *e)
{
    if (!explains_stretch(q, m, q->first_wrong, 1, &(evidence){0}))
        return false;
    /* Stretches are numbered through the planes. Those tried are the one with the first wrong
     * element, and others evenly spread from the first to the last. */
    const int64_t length = q->stretch_length, in_plane = (q->model.cells + length - 1) / length;
    const int64_t total = q->positions / q->model.cells * in_plane;
    const int64_t wrong =
        q->first_wrong / q->model.cells * in_plane + q->first_wrong % q->model.cells / length;
    const int64_t wanted =
        q->model.cells < length ? STRETCHES * (length / q->model.cells) : STRETCHES;
    const int64_t tried = total < wanted ? total : wanted;
    for (int64_t i = -1; i < tried; i++) {
        const int64_t stretch = i < 0 ? wrong : i ? i * (total - 1) / (tried - 1) : 0;
        const int64_t cell = stretch % in_plane * length;
        if ((i < 0 || stretch != wrong) &&
            !explains_stretch(q, m, stretch / in_plane * q->model.cells + cell,
                              q->model.cells - cell < length ? q->model.cells - cell : length, e))
            return false;
    }
    return true;
}

static void name_fault(const inquiry *q, outcome *o)
{
    /* A fault that accounts for every element is preferred to one that leaves some over. */
    struct {
        int count, bits;
        behaviour behaviour;
    } found[2] = {0};
    for (behaviour m = {.fault = NO_FAULT + 1}; m.fault < FAULT_COUNT; m.fault++) {
        const unsigned traits = known_faults[m.fault].traits;
        const int ranks = !(traits & q->model.area) || traits & OF_PORT ? 0
                          : traits & OF_RANK                            ? q->c.p->ranks
                                                                        : 1;
        for (m.rank = 0; m.rank < ranks; m.rank++) {
            evidence e = {0};
            if (!explains(q, &m, &e))
                continue;
            found[e.partial].count++;
            found[e.partial].bits = e.bits;
            found[e.partial].behaviour = m;
        }
    }
    const int best = found[0].count == 0;
    /* Zeros have too many causes. That fault is tried only to keep another from being named. */
    if (found[best].count == 1 && found[best].bits >= ENOUGH_EVIDENCE &&
        found[best].behaviour.fault != FAULT_OUTPUT_ZEROED)
        describe_fault(&found[best].behaviour, o->matches, sizeof o->matches);
}

/* Returns whether the output can be predicted at a bearable cost. */
static bool set_up(inquiry *q, const wrong_element *e)
{
    const problem *p = q->c.p;
    q->model = p->family->predictor(p, q->c.rank, q->c.expected);
    const int64_t affordable = q->model.cost ? WORK_LIMIT / q->model.cost : 0;
    if (affordable == 0)
        return false;
    q->stretch_length = affordable < STRETCH_LENGTH ? affordable : STRETCH_LENGTH;
    q->positions = e->numel;
    int64_t index = 0;
    for (int i = 0; i < e->ndim; i++)
        index = index * q->c.expected->shape[i] + e->coordinate[i];
    q->first_wrong = q->model.position_of ? q->model.position_of(q->model.task, index) : index;

    /* A prediction need only be close to a result, in any order. Other outputs must match it. */
    q->c.forbids_drift = false;
    if (q->c.expected != &p->expect[q->c.rank])
        q->c.allows = NULL;
    return true;
}

void diagnose(const comparison *c, const void *actual, outcome *o)
{
    inquiry q = {.c = *c, .actual = actual};
    if (!set_up(&q, &o->element))
        return;
    /* A case file may expect what is not so, and a right port must not be given a fault for it. */
    const behaviour right = {0};
    answer a;
    q.model.predict(q.model.task, &right, q.first_wrong, 1, &a);
    if (foretells(&q, index_at(&q, q.first_wrong), a, o->element.actual))
        return;
    evidence e = {0};
    if (!explains(&q, &right, &e))
        name_fault(&q, o);
    else if (e.bits >= ENOUGH_EVIDENCE)
        describe_fault(&right, o->matches, sizeof o->matches);
}
