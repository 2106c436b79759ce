#include "rows.h"

#include <tensor/comm.h>

coll_row settled(coll_row row, int ranks)
{
    const bool can_scale = reduces(row.op) && is_float(row.dtype) &&
                           (row.reduction == TENSOR_SUM || row.reduction == TENSOR_AVG);
    if (row.data == DATA_SCALED && !can_scale)
        row.data = DATA_RANDOM;
    if (ranks > GOLDEN_RANKS && row.data != DATA_RANK_NUMBERS)
        row.data = DATA_SPOTLIGHT;
    if (row.data != DATA_SCALED)
        row.doubles_prescale = row.doubles_postscale = false;
    if (!has_root(row.op))
        row.root = 0;
    row.in_place = row.op == OP_BROADCAST || (row.in_place && row.op != OP_SEND);
    /* In place, an alltoall needs equal counts both ways, which a remainder would spoil. */
    const bool has_remainder = splits_rows(row.op) && !(row.op == OP_ALLTOALL && row.in_place);
    if (row.spread == SPREAD_REMAINDER ? !has_remainder
                                       : !splits_rows(row.op) && !joins_rows(row.op))
        row.spread = SPREAD_EVEN;
    return row;
}

/* A half, one and a half, none, all and twice the rows, in turn. */
static int64_t uneven_rows(const coll_row *row, int turn)
{
    return row->rows * ((2 * turn + 1) % 5) / 2;
}

static bool has_own_counts(const coll_row *row)
{
    return row->spread != SPREAD_EVEN && row->spread != SPREAD_REMAINDER;
}

/* The rows of the block that one rank has for another. Only in an alltoall does the first matter.
 */
static int64_t block_rows(const coll_row *row, int ranks, int from, int to)
{
    const bool by_pairs = row->op == OP_ALLTOALL;
    const bool from_middle = by_pairs && from == ranks / 2, to_middle = to == ranks / 2;
    if (row->spread == SPREAD_IDLE)
        return from_middle || to_middle ? 0 : row->rows;
    if (row->spread == SPREAD_SKEWED)
        return to_middle || (from_middle && row->in_place) ? row->rows : 1;
    from = !by_pairs ? 0 : row->mirrored ? ranks - 1 - from : from;
    return uneven_rows(row, (row->mirrored ? ranks - 1 - to : to) + from * (row->in_place ? 1 : 2));
}

static const int64_t **own_splits(const coll_row *row, int ranks)
{
    const int64_t **splits = scratch(ranks * sizeof *splits);
    for (int from = 0; from < ranks; from++) {
        if (from && row->op != OP_ALLTOALL) {
            splits[from] = splits[0];
            continue;
        }
        int64_t *counts = scratch(ranks * sizeof *counts);
        for (int to = 0; to < ranks; to++)
            counts[to] = block_rows(row, ranks, from, to);
        splits[from] = counts;
    }
    return splits;
}

static int64_t input_rows(const coll_row *row, const coll_problem *p, int rank)
{
    if (p->splits)
        return split_start(p, rank, p->base.ranks);
    if (splits_rows(row->op))
        return row->rows * p->base.ranks +
               (row->spread == SPREAD_REMAINDER ? p->base.ranks / 2 : 0);
    return has_own_counts(row) ? block_rows(row, p->base.ranks, rank, rank) : row->rows;
}

static sample table_row(const coll_row *row, const rank_table *table, const char *values, int index,
                        int64_t rows)
{
    const int64_t shape[] = {rows, row->columns < 0 ? 0 : row->columns};
    const sample s =
        sample_new(row->dtype, row->columns ? 2 : 1, shape,
                   values + index * table->period * tensor_dtype_size(row->dtype), table->period);
    s.runs->phase = row->turn % table->period;
    return s;
}

static sample block_for(const coll_problem *p, const sample *whole, int from, int to)
{
    return sample_rows(whole, split_start(p, from, to), split_count(p, from, to));
}

static sample reduced(const coll_row *row, const rank_table *table, const coll_problem *p, int rank)
{
    const int last = ranks_reduced(p, rank) - 1;
    const sample whole = table_row(row, table, table->expect, last, p->base.inputs[rank].shape[0]);
    whole.runs->exact = table->exact ? table->exact + last * table->period : NULL;
    whole.runs->exact_count = table->period;
    return p->op == OP_REDUCE_SCATTER ? block_for(p, &whole, rank, rank) : whole;
}

static sample moved(const coll_problem *p, int rank)
{
    if (joins_rows(p->op))
        return sample_join(p->base.inputs, p->base.ranks);
    if (p->op == OP_BROADCAST)
        return p->base.inputs[p->root];
    if (p->op == OP_SCATTER)
        return block_for(p, &p->base.inputs[p->root], p->root, rank);
    if (p->op != OP_ALLTOALL)
        return p->base.inputs[source_of(p, rank)];
    sample *blocks = scratch(p->base.ranks * sizeof *blocks);
    for (int from = 0; from < p->base.ranks; from++)
        blocks[from] = block_for(p, &p->base.inputs[from], from, rank);
    return sample_join(blocks, p->base.ranks);
}

/* A ring. A send goes the other way round, and leaves a gap in it. */
static const int *ring(coll_op op, int ranks)
{
    int *destinations = scratch(ranks * sizeof *destinations);
    for (int rank = 0; rank < ranks; rank++)
        destinations[rank] = op == OP_SENDRECV ? (rank + 1) % ranks : ranks == 1 ? 0 : rank - 1;
    return destinations;
}

static coll_problem outline(const coll_row *row, int ranks)
{
    coll_problem p = coll_problem_new(row->op, row->dtype, ranks);
    p.reduction = row->reduction;
    p.in_place = row->in_place;
    p.nonblocking = row->nonblocking;
    p.root = row->root;
    p.route = row->route;
    p.base.memory = row->memory;
    p.own_communicator = row->own_communicator;
    return p;
}

static void double_results(rank_table *table, int ranks)
{
    float *expect = scratch_copy(table->expect, ranks * table->period * sizeof *expect);
    double *exact = scratch_copy(table->exact, ranks * table->period * sizeof *exact);
    for (int64_t i = 0; i < ranks * table->period; i++) {
        expect[i] *= 2;
        exact[i] *= 2;
    }
    table->expect = (const char *)expect;
    table->exact = exact;
}

coll_problem row_problem(const coll_row *row, int ranks, int rank)
{
    coll_problem p = outline(row, ranks);
    if (row->op == OP_BARRIER)
        return p;
    rank_table table = reduces(row->op)
                           ? reduction_table(row->dtype, row->reduction, row->data, ranks)
                           : move_table(row->dtype, row->data, ranks);
    if (reduces(row->op)) {
        p.prescale = table.prescale * (1 + row->doubles_prescale);
        p.postscale = table.postscale * (1 + row->doubles_postscale);
    }
    if (row->doubles_prescale || row->doubles_postscale)
        double_results(&table, ranks);
    if (splits_rows(row->op) && has_own_counts(row))
        p.splits = own_splits(row, ranks);
    if (is_point_to_point(row->op)) {
        p.destinations = ring(row->op, ranks);
        p.tag = (int)(row->rows % TENSOR_MAX_TAG);
    }
    for (int r = 0; r < ranks; r++)
        p.base.inputs[r] = table_row(row, &table, table.input, r, input_rows(row, &p, r));
    if (rank_gets(&p, rank))
        p.base.expect[rank] = reduces(row->op) ? reduced(row, &table, &p, rank) : moved(&p, rank);
    if (row->rows > INT32_MAX)
        p.base.rule = RULE_COLL_LARGE;
    return p;
}

void row_name(const coll_row *row, int ranks, char *name, size_t size)
{
    static const char *const spreads[SPREAD_COUNT] = {"", ".remainder", ".uneven", ".idle",
                                                      ".skewed"};
    static const char *const kinds[DATA_COUNT] = {"exact",  "random",    "special",
                                                  "scaled", "spotlight", "rank_numbers"};
    const coll_problem p = {.base = {.dtype = row->dtype, .ranks = ranks},
                            .op = row->op,
                            .reduction = row->reduction,
                            .in_place = row->in_place};
    coll_name(&p.base, name, size);
    if (has_root(row->op))
        append(name, size, ".root%d", row->root);
    if (row->op != OP_BARRIER) {
        append(name, size, ".");
        append_extents(name, size, row->columns ? 2 : 1,
                       (const int64_t[]){row->rows, row->columns < 0 ? 0 : row->columns});
        append(name, size, "%s.%s.%s", spreads[row->spread], kinds[row->data],
               memory_names[row->memory]);
    }
    append(name, size, ".%s%s", route_names[row->route], row->nonblocking ? ".nonblocking" : "");
}

/* ---- Offering ---- */

int64_t row_bytes(const coll_row *row, int ranks)
{
    /* Uneven counts repeat after five ranks, and their longest run is what matters. */
    enum { UNEVEN_PERIOD = 5 };
    int64_t rows = row->rows;
    for (int start = 0; (splits_rows(row->op) || joins_rows(row->op)) && start < UNEVEN_PERIOD;
         start++) {
        int64_t total = row->spread == SPREAD_REMAINDER ? ranks / 2 : 0;
        for (int rank = 0; rank < ranks; rank++)
            total += row->spread == SPREAD_UNEVEN ? uneven_rows(row, start + rank)
                     : has_own_counts(row) && row->op != OP_ALLTOALL
                         ? block_rows(row, ranks, rank, rank)
                         : row->rows;
        rows = larger(rows, total);
    }
    return rows * (row->columns < 0 ? 0 : larger(row->columns, 1)) * dtype_table[row->dtype].size;
}

static const problem *build(const test_case *c, int rank)
{
    const coll_problem p = row_problem(c->row, c->ranks, rank);
    return scratch_copy(&p, sizeof p);
}

bool may_offer_op(const case_list *list, tier t, coll_op op)
{
    char start[32];
    snprintf(start, sizeof start, "coll.%s.", op_names[op]);
    return may_offer(list, t, start);
}

void offer_row(case_list *list, coll_row row, tier t)
{
    if (!may_offer_op(list, t, row.op))
        return;
    char name[NAME_SIZE];
    row = settled(row, list->ranks);
    row_name(&row, list->ranks, name, sizeof name);
    const int64_t bytes = row_bytes(&row, list->ranks);
    const int64_t huge = row.rows > INT32_MAX && bytes
                             ? INT64_C(18) << 30
                             : memory_for(bytes, 3 * smaller(list->ranks, RANKS_ON_A_HOST));
    offer_case(
        list,
        (test_case){
            .name = name, .tier = t, .bytes = bytes, .huge = huge, .build = build, .row = &row},
        sizeof row);
}
