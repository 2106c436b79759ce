/* Collectives of every size, and on unusual views. */
#include "rows.h"

#define FIRST_OCTAVE 4
/* The bytes, over all ranks, that the standard tier spends on one octave. The full tier spends
 * FULL_TIMES as much. */
#define OCTAVE_BYTES (INT64_C(1) << 27)
#define FULL_TIMES 8
#define MOST_ROWS 40
#define RARE_ROWS 4

static const tensor_reduction usual_reductions_1_1[] = {TENSOR_SUM, TENSOR_MAX, TENSOR_AVG};

static coll_row usual_row(coll_op op, uint64_t *hash)
{
    coll_row row = {.op = op, .dtype = pick(hash, 3) ? ONE_OF(hash, usual_1_1) : TENSOR_F32};
    do
        row.reduction =
            reduces(op) && pick(hash, 3) ? ONE_OF(hash, usual_reductions_1_1) : TENSOR_SUM;
    while (!is_legal(op, row.reduction, row.dtype));
    return row;
}

/* The rows of one octave. The sum of f32 is the first, and the others come in a turning order, so
 * that a world which affords only a few has met them all within some octaves. */
static int rows_of_octave(coll_row *rows, int ranks, int octave, uint64_t *hash)
{
    static const coll_op extra_1_1[] = {OP_REDUCE_SCATTER, OP_REDUCE_SCATTER, OP_REDUCE,
                                        OP_ALLGATHER, OP_ALLTOALL};
    static const tensor_dtype wide_1_1[] = {TENSOR_F64, TENSOR_I64};
    coll_row all[MOST_ROWS];
    int count = 0;
    for (int i = 1; i < COUNT(usual_1_1) * COUNT(usual_reductions_1_1); i++)
        all[count++] = (coll_row){OP_ALLREDUCE, IN_TURN(i, usual_reductions_1_1),
                                  IN_TURN(i, usual_1_1), .root = 0};
    for (int i = 0; i < COUNT(ops_1_0) + COUNT(extra_1_1); i++)
        all[count++] =
            usual_row(i < COUNT(ops_1_0) ? ops_1_0[i] : extra_1_1[i - COUNT(ops_1_0)], hash);
    for (int i = 0; i < RARE_ROWS; i++) {
        coll_row rare = {.op = i < 2 ? OP_ALLREDUCE : ONE_OF(hash, ops_1_0)};
        do {
            rare.reduction = ONE_OF(hash, reductions_1_0);
            rare.dtype = i % 2 ? ONE_OF(hash, wide_1_1) : ONE_OF(hash, dtypes_1_0);
        } while (!is_legal(rare.op, rare.reduction, rare.dtype));
        all[count++] = rare;
    }

    enum { STEP = 13 }; /* It shares no factor with the count. */
    rows[0] = (coll_row){OP_ALLREDUCE, TENSOR_SUM, TENSOR_F32, .root = 0};
    for (int i = 0; i < count; i++)
        rows[1 + i] = all[(i + (TOP_OCTAVE - octave) * 3 + ranks * 5) * STEP % count];
    return 1 + count;
}

/* Fills in all but the operation, the type and the memory, for a largest tensor of about `bytes`.
 */
static void give_size(coll_row *row, int ranks, int64_t bytes, uint64_t *hash)
{
    static const route routes_1_1[] = {ROUTE_AUTO, ROUTE_AUTO, ROUTE_MESSAGES, ROUTE_UNCHECKED,
                                       ROUTE_MESSAGES_UNCHECKED};
    static const data_kind kinds_1_1[] = {DATA_RANDOM, DATA_SPECIAL, DATA_SPECIAL, DATA_SCALED};
    const int64_t unit =
        dtype_table[row->dtype].size * (splits_rows(row->op) || joins_rows(row->op) ? ranks : 1);
    row->rows = (bytes + unit - 1) / unit;
    row->root = pick(hash, ranks);
    row->in_place = pick(hash, 2);
    row->nonblocking = pick(hash, 4) == 0;
    row->spread = ONE_OF(hash, spreads_1_0);
    row->route = ONE_OF(hash, routes_1_1);
    row->data = ONE_OF(hash, kinds_1_1);
}

/* Two ranks get every row at every size. Other worlds get what their budget allows, and up to 8
 * ranks the sum of f32 in any case. */
static tier tier_of(int place, int ranks, int octave)
{
    const int64_t cost = (place + INT64_C(1)) * smaller(ranks, RANKS_ON_A_HOST) << octave;
    if (ranks == 2 || (place == 0 && ranks <= 8) ||
        cost <= OCTAVE_BYTES * (ranks == 3 || ranks == 4 ? 4 : 1))
        return TIER_STANDARD;
    return place == 0 || cost <= OCTAVE_BYTES * FULL_TIMES ? TIER_FULL : TIER_COUNT;
}

static bool is_usual_allreduce(const coll_row *row)
{
    bool type = false, reduction = false;
    for (int i = 0; i < COUNT(usual_1_1); i++)
        type |= row->dtype == usual_1_1[i];
    for (int i = 0; i < COUNT(usual_reductions_1_1); i++)
        reduction |= row->reduction == usual_reductions_1_1[i];
    return row->op == OP_ALLREDUCE && type && reduction;
}

/* On two ranks, a usual allreduce meets both special and ordinary values at every size. */
static void offer_ladder(case_list *list)
{
    const int ranks = list->ranks;
    for (int octave = FIRST_OCTAVE; octave <= TOP_OCTAVE; octave++) {
        uint64_t hash = hash_mix(ranks) + octave;
        coll_row rows[MOST_ROWS];
        for (int i = 0, count = rows_of_octave(rows, ranks, octave, &hash); i < count; i++) {
            const int64_t bytes = octave < TOP_OCTAVE ? awkward_size(&hash, octave)
                                                      : (1 << octave) + awkward_size(&hash, 16);
            give_size(&rows[i], ranks, bytes, &hash);
            rows[i].memory = ONE_OF(&hash, dense_memories_1_1);
            if (octave < TOP_OCTAVE - 3 && pick(&hash, 8) == 0)
                rows[i].memory = MEMORY_MIXED;
            offer_row(list, rows[i], tier_of(i, ranks, octave));
            rows[i].data = rows[i].data == DATA_SPECIAL ? DATA_RANDOM : DATA_SPECIAL;
            if (ranks == 2 && is_usual_allreduce(&rows[i]))
                offer_row(list, rows[i], TIER_STANDARD);
        }
    }
}

/* With a period of the data in each row, every row is the same, and a stride of 0 gives them. */
static void offer_views(case_list *list)
{
    const int ranks = list->ranks;
    for (int op = 0; op < COUNT(ops_1_0); op++)
        for (int i = 0; i < COUNT(memories_1_1) + 2; i++) {
            uint64_t hash = hash_mix(hash_mix(ranks) + op) + i;
            coll_row row = usual_row(ops_1_0[op], &hash);
            give_size(&row, ranks, 1, &hash);
            row.memory = i < COUNT(memories_1_1) ? memories_1_1[i]
                         : i % 2                 ? MEMORY_MIXED
                                                 : MEMORY_READ_ONLY;
            row.in_place &= row.memory != MEMORY_READ_ONLY && row.memory != MEMORY_BROADCAST;
            row.columns = row.memory == MEMORY_BROADCAST ? GOLDEN_PERIOD : 5 + pick(&hash, 12);
            row.rows =
                i < COUNT(memories_1_1) ? 3 + pick(&hash, 8) : 1 + awkward_size(&hash, 11) / ranks;
            offer_row(list, row, op == 1 && i < COUNT(memories_1_1) ? TIER_SMOKE : TIER_STANDARD);
        }
}

/* As when one expert of a model gets nearly every token, or none. */
static void offer_lopsided(case_list *list)
{
    const int ranks = list->ranks;
    for (int op = 0; op < COUNT(ops_1_0); op++)
        for (int i = 0; i < 8 && (splits_rows(ops_1_0[op]) || joins_rows(ops_1_0[op])); i++) {
            uint64_t hash = hash_mix(hash_mix(ranks) + op) - i;
            coll_row row = usual_row(ops_1_0[op], &hash);
            give_size(&row, ranks, awkward_size(&hash, 7 + i / 2 * 5), &hash);
            row.spread = i % 2 ? SPREAD_SKEWED : SPREAD_IDLE;
            /* An idle rank may fall out of step, which must not be charged to the next case. */
            row.own_communicator = row.spread == SPREAD_IDLE;
            offer_row(list, row, i < 6 || ranks <= 5 ? TIER_STANDARD : TIER_FULL);
        }
}

void offer_collective_sizes(case_list *list)
{
    offer_views(list);
    offer_lopsided(list);
    offer_ladder(list);
}
