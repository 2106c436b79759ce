/* A collective, restated for the reference. */
#include "collective.h"

#include "runner/judge/diagnosis.h"
#include "runner/poison.h"

static const int64_t *const *blocks_of(const coll_problem *p)
{
    const int64_t **blocks = scratch(p->base.ranks * sizeof *blocks);
    for (int from = 0; from < p->base.ranks; from++) {
        if (!rank_gives(p, from))
            continue;
        int64_t *counts = scratch(p->base.ranks * sizeof *counts);
        for (int to = 0; to < p->base.ranks; to++)
            counts[to] = split_count(p, from, to) * sample_row_size(&p->base.inputs[from]);
        blocks[from] = counts;
    }
    return blocks;
}

/* `length` is that of the rank's result. */
static collective_task task_of(const coll_problem *p, int rank, int64_t length)
{
    return (collective_task){.r = {.op = op_table[p->op].port_op,
                                   .dtype = p->base.dtype,
                                   .reduction = p->reduction,
                                   .root = p->root,
                                   .in_place = p->in_place,
                                   .output_count = length,
                                   .prescale = p->prescale,
                                   .postscale = p->postscale,
                                   .source = p->destinations ? source_of(p, rank) : -1},
                             .rank = rank,
                             .ranks = p->base.ranks,
                             .inputs = p->base.inputs,
                             .blocks = splits_rows(p->op) ? blocks_of(p) : NULL};
}

/* A result that joins the ranks' blocks has a run for each, since each repeats in its own way. */
void answer_collective(const coll_problem *p, int rank, int64_t period, sample *result)
{
    const collective_task task = task_of(p, rank, sample_numel(result));
    const int count = period && (joins_rows(p->op) || p->op == OP_ALLTOALL) ? p->base.ranks : 1;
    sample *parts = scratch(count * sizeof *parts);
    int64_t start = 0;
    for (int from = 0; from < count; start += sample_numel(&parts[from++])) {
        parts[from] = *result;
        if (count > 1)
            parts[from].shape[0] =
                joins_rows(p->op) ? p->base.inputs[from].shape[0] : split_count(p, from, rank);
        parts[from] = sample_new(result->dtype, result->ndim, parts[from].shape, NULL, 0);
        void *values = sample_allocate_period(&parts[from], period);
        for (int64_t i = 0; i < parts[from].runs->period; i++)
            store_bits(result->dtype, values, i,
                       reference_collective(&task, &(behaviour){0}, start + i).bits);
    }
    *result = sample_join(parts, count);
}

/* ---- For diagnosis ---- */

static void predict(const void *task, const behaviour *b, int64_t position, int64_t count,
                    answer *answers)
{
    for (int64_t i = 0; i < count; i++)
        answers[i] = reference_collective(task, b, position + i);
}

static int64_t list_terms(const void *task, int64_t position, value_list *list)
{
    const collective_task *t = task;
    const int count = t->r.op == TENSOR_PORT_SCAN     ? t->rank + 1
                      : t->r.op == TENSOR_PORT_EXSCAN ? t->rank
                                                      : t->ranks;
    for (int to = 0; t->blocks && to < t->rank; to++)
        position += t->blocks[t->rank][to];
    for (int rank = 0; rank < count; rank++) {
        char label[32];
        snprintf(label, sizeof label, "%srank %d: ", rank ? ", " : "", rank);
        if (position >= sample_numel(&t->inputs[rank]) ||
            !list_value(list, label, t->r.dtype, sample_bits(&t->inputs[rank], position)))
            break;
    }
    return count;
}

/* Only the root of a broadcast has data. What a fault takes from another rank is poison. */
static const sample *broadcast_inputs(const coll_problem *p, const sample *expected)
{
    sample *inputs = scratch(p->base.ranks * sizeof *inputs);
    const sample poison = sample_poison(expected);
    for (int rank = 0; rank < p->base.ranks; rank++)
        inputs[rank] = rank == p->root ? p->base.inputs[rank] : poison;
    return inputs;
}

predictor coll_predictor(const problem *base, int rank, const sample *expected)
{
    const coll_problem *p = as_collective(base);
    /* A port's faults strike the integers inside an exact reduction, which no model has. */
    if (p->op == OP_ALLREDUCE_EXACT)
        return (predictor){.cells = sample_numel(expected)};
    collective_task task = task_of(p, rank, sample_numel(expected));
    if (p->op == OP_BROADCAST)
        task.inputs = broadcast_inputs(p, expected);
    predictor model = {.area = IN_COLL,
                       .cost = base->ranks,
                       .cells = sample_numel(expected),
                       .task = scratch_copy(&task, sizeof task),
                       .predict = predict,
                       .list_inputs = reduces(p->op) ? list_terms : NULL};
    if (p->in_place && rank_gives(p, rank) && !joins_rows(p->op))
        model.held = &base->inputs[rank];
    if (model.held && splits_rows(p->op) && p->op != OP_ALLTOALL)
        model.held_offset = split_start(p, rank, rank) * sample_row_size(model.held);
    return model;
}
