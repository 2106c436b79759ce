/* Every fault is tried on the first wrong element, which rules out nearly all. The rest are tried
 * on stretches from all over the tensor, and more densely near its ends and where the mistakes
 * begin and end. There they must predict the right elements as well as the wrong ones. A fault that
 * is still standing must then predict every wrong element. */
#include "diagnosis.h"

#include "base/hash.h"
#include "bound.h"
#include "runner/poison.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STRETCHES 16
#define STRETCH_LENGTH 64
/* In input elements: the most that one stretch may cost if every fault is to be tried; the most
 * that is spent on predicting right elements; and the most that is spent on one fault. */
#define STRETCH_WORK (INT64_C(1) << 15)
#define WHOLE_WORK (INT64_C(1) << 20)
#define MOST_WORK (INT64_C(1) << 28)
/* Enough for a sum of i16 to leave 32 bits. */
#define LONG_SUM_WORK (INT64_C(1) << 17)
/* The most cells of a gradient's plane that are predicted at once. */
#define LONGEST_STRETCH (INT64_C(1) << 22)
/* In bits: a chance agreement this good is expected once in 65536 tries. */
#define ENOUGH_EVIDENCE 16
/* A patchy fault must show in at least one in so many of the elements that it would spoil. */
#define THINNEST_PATCH 8
#define REMEMBERED 32
#define RING_TURNS 16
#define VALUES_LISTED 32

typedef struct inquiry {
    comparison c;
    predictor model;
    const mistakes *found;
    behaviour right; /* With no fault, and with the conventions that the port has declared. */
    int64_t positions, first_wrong;
    /* Stretches are numbered through the planes. */
    int64_t length, in_plane, stretches, stretch_cost;
    bitmap needed;   /* Those that every fault must predict. */
    answer *answers; /* Room for one. */
} inquiry;

/* The faults that this process has named. Only they are tried where a stretch costs much. */
static bool named[FAULT_COUNT];

typedef struct evidence {
    int bits;
    /* Of the elements that the fault would spoil: those wrong, those right, and those that it would
     * skip and that were right to begin with. */
    int64_t spoiled, spared, moot;
    int count;
    uint64_t seen[REMEMBERED]; /* Hashes of the wrong elements that have counted in full. */
} evidence;

static int64_t index_at(const inquiry *q, int64_t position)
{
    return q->model.index_at ? q->model.index_at(q->model.task, position) : position;
}

static int64_t position_of(const inquiry *q, int64_t index)
{
    return q->model.position_of ? q->model.position_of(q->model.task, index) : index;
}

static int64_t stretch_of(const inquiry *q, int64_t position)
{
    return position / q->model.cells * q->in_plane + position % q->model.cells / q->length;
}

uint64_t former_bits(const predictor *model, const sample *expected, int64_t index)
{
    const int64_t at = model->held_offset + index;
    return model->held && at < sample_numel(model->held)
               ? sample_bits(model->held, at)
               : poison_for(expected->dtype, sample_bits(expected, index));
}

static bool resembles(const inquiry *q, int64_t index, uint64_t model, uint64_t actual)
{
    return model == actual ||
           (q->c.allows && q->c.allows(&q->c, &(difference){index, model, .actual = actual}));
}

static bool foretells(const inquiry *q, int64_t index, answer a, uint64_t actual)
{
    /* An output of the library's own starts as anything, so it may well have been skipped. */
    if (a.skipped)
        return actual == former_bits(&q->model, q->c.stated, index) ||
               (q->c.p->memory == MEMORY_OWNED && actual == 0);
    /* A NaN that was computed says nothing for one that was there all along. */
    if (actual == poison_for(q->c.expected->dtype, sample_bits(q->c.stated, index)) &&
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
    return !is_f8(dtype) && (is_float(dtype) || fabsl(value) > 256) ? 12 : 6;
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

static bool explains_elements(const inquiry *q, const behaviour *m, int64_t position, int64_t count,
                              evidence *e)
{
    const unsigned traits = known_faults[m->fault].traits;
    const tensor_dtype dtype = q->c.expected->dtype;
    q->model.predict(q->model.task, m, position, count, q->answers);
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = index_at(q, position + i);
        const uint64_t actual = load_bits(dtype, q->found->actual, index);
        const bool right = !is_marked(&q->found->wrong, index);
        const bool foretold =
            foretells(q, index, q->answers[i], actual) ||
            (traits & BY_ORDER && foretells_in_another_order(q, *m, position + i, actual));
        if (!foretold && !(right && traits & PATCHY))
            return false;
        e->spared += !foretold;
        e->spoiled += !right;
        e->moot += foretold && right && q->answers[i].skipped;
        /* What right arithmetic gives in some order is no evidence of a fault. */
        if (!right && e->bits < ENOUGH_EVIDENCE &&
            !(m->fault && traits & BY_ORDER &&
              foretells_in_another_order(q, q->right, position + i, actual)))
            weigh(e, dtype, sample_bits(q->c.expected, index), actual);
    }
    return true;
}

static bool explains_stretch(const inquiry *q, const behaviour *m, int64_t stretch, evidence *e)
{
    const int64_t cell = stretch % q->in_plane * q->length;
    return explains_elements(q, m, stretch / q->in_plane * q->model.cells + cell,
                             smaller(q->model.cells - cell, q->length), e);
}

static bool explains(const inquiry *q, const behaviour *m, evidence *e)
{
    if (!explains_elements(q, m, q->first_wrong, 1, &(evidence){0}))
        return false;
    const int64_t wanted =
        q->stretch_cost > STRETCH_WORK ? 0 : STRETCHES * larger(1, STRETCH_LENGTH / q->model.cells);
    const int64_t tried = smaller(q->stretches, wanted);
    for (int64_t i = 0; i < tried; i++) {
        const int64_t stretch = i ? i * (q->stretches - 1) / (tried - 1) : 0;
        if (!is_marked(&q->needed, stretch) && !explains_stretch(q, m, stretch, e))
            return false;
    }
    FOR_EACH_MARKED (stretch, &q->needed)
        if (!explains_stretch(q, m, stretch, e))
            return false;
    return THINNEST_PATCH * e->spoiled >= e->spoiled + e->spared;
}

static void add_fit(outcome *o, fault_id fault)
{
    add_fault_name(o->fits, sizeof o->fits, known_faults[fault].name);
}

void add_suspect(outcome *o, fault_id fault)
{
    add_fault_name(o->suspects, sizeof o->suspects, known_faults[fault].name);
}

void always_try(fault_id fault)
{
    named[fault] = true;
}

static void name_fault(const behaviour *m, outcome *o)
{
    describe_fault(m, o->matches, sizeof o->matches);
    always_try(m->fault);
}

static void try_faults(const inquiry *q, bool all, outcome *o)
{
    /* A fault that accounts for every element is preferred to one that leaves some over. */
    struct {
        int count, bits;
        behaviour behaviour;
    } found[2] = {0};
    behaviour m = q->right;
    for (m.fault = NO_FAULT + 1; m.fault < FAULT_COUNT; m.fault++) {
        const unsigned traits = known_faults[m.fault].traits;
        if (!(traits & q->model.area) || traits & (OF_PORT | OF_TYPE) || !(all || named[m.fault]))
            continue;
        bool fits = false;
        for (m.rank = 0; m.rank < (traits & OF_RANK ? q->c.p->ranks : 1); m.rank++) {
            evidence e = {0};
            if (!explains(q, &m, &e))
                continue;
            fits = true;
            found[e.spared > 0].count++;
            found[e.spared > 0].bits = e.moot > e.spoiled ? 0 : e.bits;
            found[e.spared > 0].behaviour = m;
        }
        if (fits)
            add_fit(o, m.fault);
        else if (traits & PATCHY && explains_elements(q, &m, q->first_wrong, 1, &(evidence){0}))
            add_suspect(o, m.fault);
    }
    const int best = found[0].count == 0;
    /* Zeros have too many causes. That fault is tried only to keep another from being named. */
    if (all && found[best].count == 1 && found[best].bits >= ENOUGH_EVIDENCE &&
        found[best].behaviour.fault != FAULT_OUTPUT_ZEROED)
        name_fault(&found[best].behaviour, o);
}

/* A fault that is right about every wrong element may still be wrong about where they begin. So it
 * is tried at doubling distances from each edge. */
static void need_edges(inquiry *q)
{
    int64_t low = q->stretches - 1, high = 0;
    FOR_EACH_MARKED (stretch, &q->needed) {
        low = smaller(low, stretch);
        high = stretch;
    }
    int64_t affordable = larger(1, WHOLE_WORK / q->stretch_cost);
    for (int64_t far = 1; far < q->stretches && affordable-- > 0; far *= 2) {
        const int64_t places[] = {low - far, high + far, far, q->stretches - 1 - far};
        for (int i = 0; i < COUNT(places); i++)
            if (places[i] >= 0 && places[i] < q->stretches)
                mark(&q->needed, places[i]);
    }
}

/* Returns whether the mistakes can be predicted at a bearable cost. */
static bool divide_into_stretches(inquiry *q)
{
    const predictor *model = &q->model;
    q->length = model->plane_cost ? LONGEST_STRETCH
                                  : larger(1, smaller(STRETCH_WORK / model->cost, STRETCH_LENGTH));
    q->length = smaller(q->length, model->cells);
    q->stretch_cost = model->plane_cost ? model->plane_cost : q->length * model->cost;
    q->in_plane = (model->cells + q->length - 1) / q->length;
    q->stretches = q->positions / model->cells * q->in_plane;
    q->needed = bitmap_new(q->stretches);
    for (int64_t i = 0; i < q->stretches && q->stretches <= WHOLE_WORK / q->stretch_cost; i++)
        mark(&q->needed, i);
    int64_t affordable = MOST_WORK / q->stretch_cost;
    FOR_EACH_MARKED (index, &q->found->novel) {
        const int64_t stretch = stretch_of(q, position_of(q, index));
        if (!is_marked(&q->needed, stretch) && affordable-- == 0)
            return false;
        mark(&q->needed, stretch);
    }
    need_edges(q);
    return true;
}

/* A port may add in half precision in an order that the reference does not know. */
static void try_narrow_bound(const inquiry *q, outcome *o)
{
    const tensor_dtype dtype = q->c.expected->dtype;
    if (*o->fits || q->c.symptom != SYMPTOM_OUTSIDE_BOUND || dtype_table[dtype].size != 2)
        return;
    const tensor_port_info info = with_narrow_accumulators(q->c.criteria->info);
    criteria narrow = *q->c.criteria;
    narrow.info = &info;
    comparison c = q->c;
    c.criteria = &narrow;
    int64_t affordable = WHOLE_WORK / q->model.cost;
    FOR_EACH_MARKED (index, &q->found->novel) {
        difference d = {index, sample_bits(c.expected, index),
                        .actual = load_bits(dtype, q->found->actual, index)};
        if (affordable-- <= 0 || !isfinite(value_of(dtype, d.actual)) || !c.allows(&c, &d) ||
            d.bound == 0)
            return;
    }
    add_suspect(o, FAULT_HALF_ACCUMULATOR);
}

/* No cheap case can name a fault that only a long sum shows. So if one of those gives the first
 * wrong element, all faults are worth trying once. */
static bool hints_at_a_long_sum(const inquiry *q)
{
    static const fault_id faults[] = {FAULT_SUM_32_BITS, FAULT_I16_SUM_IN_F32};
    if (q->model.area != IN_POOL || is_float(q->c.p->dtype) || q->stretch_cost > LONG_SUM_WORK)
        return false;
    behaviour m = q->right;
    for (int i = 0; i < COUNT(faults); i++) {
        m.fault = faults[i];
        if (!named[m.fault] && explains_elements(q, &m, q->first_wrong, 1, &(evidence){0}))
            return true;
    }
    return false;
}

static void look_for_fault(inquiry *q, outcome *o)
{
    /* A prediction need only be close to a result, in any order. Other outputs must match it. */
    q->c.forbids_drift = false;
    if (q->c.stated != &q->c.p->expect[q->c.rank])
        q->c.allows = NULL;
    if (q->stretch_cost > STRETCH_WORK && !hints_at_a_long_sum(q)) {
        try_faults(q, false, o);
        return;
    }
    /* A case file may expect what is not so, and a right port must not be given a fault for it. */
    const behaviour right = q->right;
    q->model.predict(q->model.task, &right, q->first_wrong, 1, q->answers);
    if (foretells(q, q->found->first, *q->answers, o->element.actual))
        return;
    evidence e = {0};
    if (!explains(q, &right, &e)) {
        try_faults(q, true, o);
        return;
    }
    add_fit(o, NO_FAULT);
    if (e.bits >= ENOUGH_EVIDENCE)
        name_fault(&right, o);
}

bool list_value(value_list *list, const char *separator, tensor_dtype dtype, uint64_t bits)
{
    enum { ROOM_FOR_THE_REST = 40 };
    char value[48];
    describe_value(value, sizeof value, dtype, bits);
    if (list->shown == VALUES_LISTED ||
        strlen(list->text) + strlen(separator) + strlen(value) + ROOM_FOR_THE_REST > list->size)
        return false;
    append(list->text, list->size, "%s%s", separator, value);
    list->shown++;
    return true;
}

static void list_inputs(const inquiry *q, outcome *o)
{
    value_list list = {o->inputs, sizeof o->inputs, 0};
    const int64_t count = q->model.list_inputs(q->model.task, q->first_wrong, &list);
    if (count > list.shown)
        append(list.text, list.size, ", and %" PRId64 " more", count - list.shown);
}

void diagnose(const comparison *c, const mistakes *found, outcome *o)
{
    inquiry q = {*c, c->p->family->predictor(c->p, c->rank, c->stated), found,
                 .right.keeps = fixing_conventions(&c->criteria->conventions),
                 .positions = found->wrong.size};
    o->shape = shape_of(c, &q.model, found);
    if (q.model.cost == 0)
        return;
    q.first_wrong = position_of(&q, found->first);
    if (q.model.list_inputs)
        list_inputs(&q, o);
    if (!divide_into_stretches(&q))
        return;
    q.answers = allocate(q.length * sizeof *q.answers);
    look_for_fault(&q, o);
    try_narrow_bound(&q, o);
    free(q.answers);
}
