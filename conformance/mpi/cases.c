/* The table of collective cases at one rank count. Choices that are not crossed follow from a hash
 * of the others, so adding a row never renames another. */
#include "rows.h"

#include "base/files.h"
#include "boundaries.h"
#include "runner/cases/case_file.h"

/* From here up, a length is run in fewer combinations, and without tiny chunks. */
#define LONG_BYTES 16384
/* Where every rank has a block for every rank, a boundary is met by the whole input instead of by
 * each block once the world's data would pass this. */
#define WORLD_BYTES (INT64_C(1) << 24)

static const int64_t boundaries[] = {BOUNDARIES_1_0};
/* 0, 1, and either side of each boundary. */
#define LENGTH_COUNT (2 + 2 * COUNT(boundaries))

static int root_at(int place, int ranks)
{
    return place * (ranks - 1) / 2;
}

/* Fills in everything but the operation, reduction, type, placement and length. */
static uint64_t vary(coll_row *row, int ranks, uint64_t salt)
{
    uint64_t hash = salt;
    const int fixed[] = {row->op, row->reduction, row->dtype, row->in_place, ranks};
    for (int i = 0; i < COUNT(fixed); i++)
        hash = hash_mix(hash ^ fixed[i]);
    row->root = root_at(pick(&hash, 3), ranks);
    row->data = ONE_OF(&hash, golden_data_1_0);
    row->route = ONE_OF(&hash, routes_1_0);
    row->memory = ONE_OF(&hash, memories_1_0);
    row->spread = ONE_OF(&hash, spreads_1_0);
    row->nonblocking = pick(&hash, 4) == 0;
    return hash;
}

/* Long enough to show a whole period of the data, and to end in a part of a vector. */
static void give_solid_length(coll_row *row, int ranks, uint64_t hash)
{
    const int64_t length =
        ranks > GOLDEN_RANKS && reduces(row->op) && !splits_rows(row->op) ? ranks + 75 : 139;
    row->columns = pick(&hash, 2) ? 0 : 9;
    row->rows = row->columns ? length / row->columns + 2 : length;
}

/* ---- Five calls on tensors filled with the rank's number ---- */

static void offer_rank_numbers(case_list *list)
{
    coll_row row = {.dtype = TENSOR_F32, .rows = 2, .columns = 10, .data = DATA_RANK_NUMBERS};
    static const coll_op ops[] = {OP_BROADCAST, OP_REDUCE, OP_ALLGATHER, OP_ALLREDUCE};
    for (int i = 0; i < COUNT(ops); i++)
        for (row.op = ops[i], row.root = 0; row.root < (has_root(row.op) ? list->ranks : 1);
             row.root++)
            offer_row(list, row, TIER_SMOKE);
    row.in_place = true;
    offer_row(list, row, TIER_SMOKE);
}

/* ---- Every operation, reduction, type and placement ---- */

/* Allreduce meets every reduction and type, and every operation both placements. */
static bool is_smoke(const coll_row *row)
{
    if (row->op == OP_ALLREDUCE && row->in_place == (row->dtype + row->reduction) % 2)
        return true;
    return row->reduction == TENSOR_SUM && (row->dtype == TENSOR_F32 || row->dtype == TENSOR_I32);
}

static void offer_combination(case_list *list, coll_row row)
{
    const int ranks = list->ranks;
    give_solid_length(&row, ranks, vary(&row, ranks, 0));
    offer_row(list, row, is_smoke(&row) ? TIER_SMOKE : TIER_STANDARD);
    if (row.op != OP_ALLREDUCE || !is_float(row.dtype) || row.in_place)
        return;
    /* Float reductions differ most by their data, so allreduce meets every kind. */
    for (int i = 0; i < COUNT(golden_data_1_0); i++) {
        vary(&row, ranks, 1 + i);
        row.data = golden_data_1_0[i];
        offer_row(list, row,
                  row.dtype == TENSOR_F64 || row.data == DATA_EXACT ? TIER_STANDARD : TIER_SMOKE);
    }
}

static void offer_placements(case_list *list, coll_row row)
{
    for (int in_place = row.op == OP_BROADCAST; in_place <= (row.op != OP_SEND); in_place++) {
        row.in_place = in_place;
        offer_combination(list, row);
    }
}

static void offer_combinations(case_list *list)
{
    for (int op = 0; op < COUNT(ops_1_0); op++)
        for (int reduction = 0; reduction < COUNT(reductions_1_0); reduction++)
            for (int dtype = 0; dtype < COUNT(dtypes_1_0); dtype++) {
                const coll_row row = {.op = ops_1_0[op],
                                      .reduction = reductions_1_0[reduction],
                                      .dtype = dtypes_1_0[dtype]};
                if (is_legal(row.op, row.reduction, row.dtype))
                    offer_placements(list, row);
            }
}

/* ---- Lengths ---- */

static int64_t boundary_of(int length)
{
    return length < 2 ? 0 : boundaries[length / 2 - 1];
}

static void give_length(coll_row *row, int length, int ranks)
{
    int64_t bytes = boundary_of(length);
    const bool all_pairs = splits_rows(row->op) || joins_rows(row->op);
    const int blocks = all_pairs && bytes * ranks * ranks > WORLD_BYTES ? ranks : 1;
    row->rows =
        bytes ? bytes / (int64_t)tensor_dtype_size(row->dtype) / blocks + (length % 2 ? 1 : -1)
              : length;
    row->rows = row->rows < 0 ? 0 : row->rows;
    if (bytes >= LONG_BYTES && row->route == ROUTE_CHUNKED)
        row->route = ROUTE_AUTO;
    if (bytes >= LONG_BYTES && row->route == ROUTE_MESSAGES_CHUNKED)
        row->route = ROUTE_MESSAGES;
}

/* Turns alternate between reducing and moving. In 26 turns every operation, reduction and type has
 * come up. */
static coll_row row_for_turn(int turn)
{
    static const coll_op reducing[] = {OP_REDUCE, OP_ALLREDUCE, OP_SCAN, OP_EXSCAN,
                                       OP_REDUCE_SCATTER};
    static const coll_op moving[] = {OP_BROADCAST, OP_GATHER,   OP_ALLGATHER, OP_SCATTER,
                                     OP_ALLTOALL,  OP_SENDRECV, OP_SEND};
    const int step = turn / 2;
    coll_row row = {.dtype = IN_TURN(step, dtypes_1_0), .in_place = hash_mix(turn) & 1};
    if (turn % 2) {
        row.op = IN_TURN(step, moving);
        return row;
    }
    row.op = IN_TURN(step, reducing);
    row.reduction = IN_TURN(step, reductions_1_0);
    if (!is_legal(row.op, row.reduction, TENSOR_I32))
        row.op = OP_ALLREDUCE;
    for (int later = step + 5; !is_legal(row.op, row.reduction, row.dtype); later += 5)
        row.dtype = IN_TURN(later, dtypes_1_0);
    return row;
}

/* Each short length takes a full round of turns. The long ones share theirs out between the rank
 * counts of the standard tier. */
static void offer_lengths(case_list *list)
{
    enum { SHORT_TURNS = 26, LONG_TURNS = 8 };
    const int ranks = list->ranks, place = ranks == 16 ? 6 : ranks;
    for (int length = 0; length < LENGTH_COUNT; length++) {
        const int turns = boundary_of(length) < LONG_BYTES ? SHORT_TURNS : LONG_TURNS;
        for (int turn = place * turns; turn < (place + 1) * turns; turn++) {
            coll_row row = row_for_turn(turn + 2 * length);
            vary(&row, ranks, turn + 1000 * length);
            row.root = root_at(turn / 2 % 3, ranks);
            row.route = IN_TURN(turn / 2 * 2 + (turn + turn / COUNT(routes_1_0)) % 2, routes_1_0);
            give_length(&row, length, ranks);
            const bool smoke =
                length < 2 ? turn % 5 == 0 : boundary_of(length) == 65536 && turn % 8 < 2;
            offer_row(list, row, smoke && ranks <= GOLDEN_RANKS ? TIER_SMOKE : TIER_STANDARD);
        }
    }
}

/* Roots by kinds of data by lengths by algorithms. Short lengths are crossed with the operations
 * too, and at long ones the operations take turns. */
static void offer_crossed(case_list *list, int length, route way, data_kind data)
{
    static const coll_op rooted[] = {OP_REDUCE, OP_BROADCAST, OP_GATHER, OP_SCATTER};
    static const coll_op unrooted[] = {OP_ALLREDUCE, OP_SCAN,     OP_EXSCAN,  OP_REDUCE_SCATTER,
                                       OP_ALLGATHER, OP_ALLTOALL, OP_SENDRECV};
    uint64_t hash = ((list->ranks * 64 + length) * 64 + way) * 64 + data;
    for (int place = 0; place < 4; place++) {
        const int choices = place < 3 ? COUNT(rooted) : COUNT(unrooted),
                  chosen = pick(&hash, choices);
        for (int i = 0; i < choices; i++) {
            if (i != chosen && boundary_of(length) >= LONG_BYTES)
                continue;
            coll_row row = {.op = place < 3 ? rooted[i] : unrooted[i], .in_place = pick(&hash, 2)};
            do {
                row.reduction = reduces(row.op) ? ONE_OF(&hash, reductions_1_0) : TENSOR_SUM;
                row.dtype = ONE_OF(&hash, dtypes_1_0);
            } while (!is_legal(row.op, row.reduction, row.dtype));
            vary(&row, list->ranks, hash);
            row.root = root_at(place % 3, list->ranks);
            row.route = way;
            row.data = data;
            give_length(&row, length, list->ranks);
            offer_row(list, row, TIER_FULL);
        }
    }
}

/* ---- Counts above 2^31 ---- */

static void offer_large(case_list *list)
{
    const int64_t rows = (INT64_C(1) << 31) + 77;
    for (int i = 0; i < COUNT(ops_1_0); i++) {
        coll_row row = {.op = ops_1_0[i],
                        .dtype = TENSOR_U8,
                        .in_place = true,
                        .rows = rows,
                        .data = DATA_RANDOM};
        for (int messages = 0; list->ranks == 2 && messages < 2; messages++) {
            row.route = messages ? ROUTE_MESSAGES : ROUTE_AUTO;
            offer_row(list, row, TIER_FULL);
        }
        /* So many rows cost nothing when they are empty. */
        row.columns = -1;
        row.in_place = i % 2;
        offer_row(list, row, TIER_SMOKE);
    }
}

/* ---- The 8-bit floats ---- */

static const data_kind f8_data_1_1[] = {DATA_RANDOM, DATA_SPECIAL, DATA_SCALED};

/* Up to 5 ranks the standard tier has every combination, and a larger world a share of them. */
static void offer_f8_combination(case_list *list, coll_row row)
{
    const int ranks = list->ranks;
    for (int i = 0; i < COUNT(f8_data_1_1); i++) {
        uint64_t hash = vary(&row, ranks, i);
        give_solid_length(&row, ranks, hash);
        row.data = f8_data_1_1[i];
        const bool has_turn =
            i ==
            (int)(row.op + row.reduction + row.dtype + row.in_place + ranks) % COUNT(f8_data_1_1);
        const bool is_core = row.op == OP_ALLREDUCE && row.in_place == (row.dtype + i) % 2;
        const bool is_standard = is_core || (has_turn && (ranks <= 5 || pick(&hash, 4) == 0));
        const bool is_smoke = is_core ? row.data != DATA_SCALED || row.reduction == TENSOR_AVG
                                      : has_turn && row.reduction == TENSOR_SUM &&
                                            row.in_place == row.dtype % 2 && ranks == 5;
        offer_row(list, row, is_smoke ? TIER_SMOKE : is_standard ? TIER_STANDARD : TIER_FULL);
    }
}

/* Partial results are four times as wide as the data, which no other type asks of a buffer. */
static void offer_f8_sizes(case_list *list, coll_row row)
{
    enum { FIRST_OCTAVE = 4, LAST_OCTAVE = 22, STANDARD_BYTES = 1 << 23 };
    const int ranks = list->ranks, blocks = splits_rows(row.op) || joins_rows(row.op) ? ranks : 1;
    for (int octave = FIRST_OCTAVE; octave <= LAST_OCTAVE; octave++) {
        uint64_t hash = vary(&row, ranks, octave);
        row.dtype = ONE_OF(&hash, floats_1_1);
        row.in_place = pick(&hash, 2);
        do
            row.reduction = pick(&hash, 2) ? TENSOR_SUM : ONE_OF(&hash, reductions_1_0);
        while (!is_legal(row.op, row.reduction, row.dtype));
        row.data = ONE_OF(&hash, f8_data_1_1);
        row.memory = ONE_OF(&hash, dense_memories_1_1);
        row.route = routes_1_0[pick(&hash, ROUTE_CHUNKED)];
        row.rows = awkward_size(&hash, octave) / blocks + 1;
        const bool is_standard = ranks <= 5 && ranks << octave <= STANDARD_BYTES &&
                                 (octave + ranks + row.op) % (reduces(row.op) ? 2 : 8) == 0;
        if (ranks <= RANKS_ON_A_HOST || octave < LAST_OCTAVE - 2)
            offer_row(list, row, is_standard ? TIER_STANDARD : TIER_FULL);
    }
}

static void offer_f8(case_list *list)
{
    for (int op = 0; op < COUNT(ops_1_0); op++) {
        coll_row row = {.op = ops_1_0[op], .dtype = *floats_1_1};
        if (!may_offer_op(list, TIER_SMOKE, row.op))
            continue;
        offer_f8_sizes(list, row);
        for (int i = 0; i < COUNT(reductions_1_0) * COUNT(floats_1_1) * 2; i++) {
            row.reduction = IN_TURN(i / 2 / COUNT(floats_1_1), reductions_1_0);
            row.dtype = IN_TURN(i / 2, floats_1_1);
            row.in_place = i % 2;
            if (is_legal(row.op, row.reduction, row.dtype))
                offer_f8_combination(list, row);
        }
    }
}

EMBED_TEXT(reported_collective_text, "mpi/reported.json");
static embedded_cases reported_collective_cases = {.text = reported_collective_text};
EMBED_TEXT(collective_error_text, "mpi/errors.json");
static embedded_cases collective_error_cases = {.text = collective_error_text};

static void offer_embedded(case_list *list)
{
    offer_embedded_cases(list, &reported_collective_cases);
    offer_embedded_cases(list, &collective_error_cases);
}

static void offer_1_0(case_list *list)
{
    static const route crossed_routes[] = {ROUTE_AUTO,      ROUTE_MESSAGES,
                                           ROUTE_LATENCY,   ROUTE_MESSAGES_LATENCY,
                                           ROUTE_BANDWIDTH, ROUTE_MESSAGES_BANDWIDTH};
    static const data_kind crossed_data[] = {DATA_EXACT, DATA_RANDOM, DATA_SPECIAL};
    offer_rank_numbers(list);
    offer_combinations(list);
    offer_lengths(list);
    for (int i = 0; i < COUNT(routes_1_0); i++)
        offer_row(list, (coll_row){.op = OP_BARRIER, .dtype = TENSOR_U8, .route = routes_1_0[i]},
                  i ? TIER_STANDARD : TIER_SMOKE);
    offer_embedded(list);
    offer_mismatches(list);
    offer_scenarios(list);
    offer_large(list);
    for (int length = 0; list->selection->tier == TIER_FULL && length < LENGTH_COUNT; length++)
        for (int way = 0; way < COUNT(crossed_routes); way++)
            for (int data = 0; data < COUNT(crossed_data); data++)
                offer_crossed(list, length, crossed_routes[way], crossed_data[data]);
}

void coll_offer(case_list *list)
{
    if (list->edition == EDITION_1_0) {
        offer_1_0(list);
        return;
    }
    offer_embedded(list);
    offer_scenarios(list);
    offer_collective_sequences(list);
    offer_collective_sizes(list);
    offer_exact(list);
    offer_f8(list);
}
