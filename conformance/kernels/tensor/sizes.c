/* Tensor operations of every size, with long extents, and on unusual views. */
#include "rows.h"

#include <math.h>

/* From this octave of bytes up, conversions and views take turns. */
#define LARGE_OCTAVE 21
#define MOST_ROWS 64

/* What people do with the usual types. */
static int usual_rows(tensor_row *rows)
{
    int count = 0;
    for (int i = 0; i < COUNT(usual_1_1); i++) {
        const tensor_dtype dtype = usual_1_1[i];
        rows[count++] = copy_row(dtype, dtype);
        rows[count++] = fill_row(dtype);
        rows[count++] = arithmetic_row(TENSOR_PORT_DIVIDE, dtype, i % 2 ? 7 : 3);
        if (is_float(dtype))
            rows[count++] = arithmetic_row(TENSOR_PORT_SCALE, dtype, -3.7);
        if (dtype != TENSOR_F32) {
            rows[count++] = copy_row(TENSOR_F32, dtype);
            rows[count++] = copy_row(dtype, TENSOR_F32);
        }
    }
    rows[count++] = copy_row(TENSOR_F64, TENSOR_F32);
    rows[count++] = copy_row(TENSOR_I64, TENSOR_I32);
    rows[count++] = copy_row(TENSOR_U8, TENSOR_F32);
    rows[count++] = copy_row(TENSOR_F16, TENSOR_BF16);
    return count;
}

static uint64_t row_hash(const tensor_row *row)
{
    char name[NAME_SIZE];
    name_tensor_row(row, name, sizeof name);
    return hash_text(name);
}

static void give_path(tensor_row *row, uint64_t *hash)
{
    row->path = pick(hash, 3) ? COPY_WITHIN : ONE_OF(hash, copy_paths_1_0);
    row->nonblocking = pick(hash, 4) == 0;
    if (tensor_row_problem(row).op != TENSOR_PORT_COPY)
        row->path = row->nonblocking = 0;
}

/* ---- The ladder ---- */

static void offer_paths(case_list *list, tensor_row row, int octave)
{
    for (int i = 0; i < 2 * COUNT(copy_paths_1_0); i++) {
        row.path = copy_paths_1_0[i / 2];
        row.nonblocking = i % 2;
        const bool rests = octave >= LARGE_OCTAVE && octave < TOP_OCTAVE && (octave + i) % 2;
        offer_tensor_row(list, &row, rests ? TIER_FULL : TIER_STANDARD);
    }
}

/* A matrix that is read against the grain, one that is written so, and a slice. */
static void offer_views(case_list *list, tensor_row row, int octave, uint64_t *hash, tier t)
{
    static const memory_kind kinds_1_1[] = {MEMORY_TRANSPOSED, MEMORY_PERMUTED, MEMORY_PADDED};
    const tensor_problem p = tensor_row_problem(&row);
    const bool copies = p.op == TENSOR_PORT_COPY;
    const int64_t elements = *row.shape.extents;
    for (int i = copies ? 0 : COUNT(kinds_1_1) - 1; i < COUNT(kinds_1_1); i++) {
        const int64_t width =
            awkward_size(hash, (63 - __builtin_clzll(elements)) / 2 - pick(hash, 2));
        row.memory = kinds_1_1[i];
        row.shape = row.memory == MEMORY_PERMUTED
                        ? (row_shape){3, {2, width, elements / width / 2 + 1}}
                        : (row_shape){2, {elements / width + 1, width}};
        const bool rests = octave >= LARGE_OCTAVE && (i || !copies) && (octave + i) % 2;
        const bool is_top = octave == TOP_OCTAVE && i == 0 && p.to == p.base.dtype;
        offer_tensor_row(list, &row, is_top ? TIER_STANDARD : rests ? TIER_FULL : t);
    }
}

static void offer_ladder(case_list *list, tensor_row row)
{
    const tensor_problem p = tensor_row_problem(&row);
    const int size = (int)larger(dtype_table[p.base.dtype].size, dtype_table[p.to].size);
    const bool is_f32 = p.base.dtype == TENSOR_F32 && p.to == TENSOR_F32;
    const bool moves = p.op == TENSOR_PORT_COPY && p.to == p.base.dtype;
    const uint64_t start = row_hash(&row);
    for (int octave = 8; octave <= TOP_OCTAVE; octave++) {
        uint64_t hash = start + octave;
        const int64_t bytes = octave < TOP_OCTAVE ? awkward_size(&hash, octave)
                                                  : (1 << octave) + awkward_size(&hash, 16);
        row.shape = (row_shape){1, {(bytes + size - 1) / size}};
        row.memory = ONE_OF(&hash, dense_memories_1_1);
        give_path(&row, &hash);
        const bool has_turn = is_f32 || octave < LARGE_OCTAVE || (octave + start) % 2 == 0;
        const bool is_plain = p.op != TENSOR_PORT_COPY || moves;
        offer_tensor_row(list, &row,
                         has_turn || is_plain || octave == TOP_OCTAVE ? TIER_STANDARD : TIER_FULL);
        if (moves && is_f32)
            offer_paths(list, row, octave);
        const bool has_views = octave < LARGE_OCTAVE - 2 || (moves && is_f32) ||
                               (has_turn && octave < LARGE_OCTAVE + 2 + 2 * moves);
        offer_views(list, row, octave, &hash, has_views ? TIER_STANDARD : TIER_FULL);
    }
}

/* ---- Extents past the limits of hardware, in each place. Strides keep them from merging. ---- */

static void offer_extents(case_list *list, tensor_row row)
{
    static const memory_kind kinds_1_1[] = {MEMORY_STRIDED,    MEMORY_REVERSED, MEMORY_PADDED,
                                            MEMORY_TRANSPOSED, MEMORY_PERMUTED, MEMORY_MIXED};
    static const int64_t extents_1_1[] = {293, 4133, 65573};
    uint64_t hash = row_hash(&row);
    for (int i = 0; i < COUNT(extents_1_1); i++)
        for (int ndim = 1; ndim <= 4; ndim++)
            for (int dim = 0; dim < ndim; dim++) {
                row.shape = (row_shape){ndim, {2, ndim < 4 ? 3 : 2, 2, 2}};
                row.shape.extents[dim] = extents_1_1[i];
                row.memory = ndim == 1 ? kinds_1_1[pick(&hash, 2)] : ONE_OF(&hash, kinds_1_1);
                give_path(&row, &hash);
                offer_tensor_row(list, &row,
                                 i == 2 && ndim > 2 && pick(&hash, 3) ? TIER_FULL : TIER_STANDARD);
            }
}

/* ---- Unusual memory ---- */

static void offer_memories(case_list *list, tensor_row row, tier least)
{
    static const row_shape shapes_1_1[] = {{2, {37, 67}},
                                           {2, {64, 64}},
                                           {3, {3, 32, 40}},
                                           {4, {2, 5, 1, 19}},
                                           {4, {2, 3, 17, 18}},
                                           {6, {2, 3, 2, 3, 2, 5}},
                                           {8, {2, 2, 3, 2, 2, 2, 3, 2}}};
    uint64_t hash = row_hash(&row);
    for (int i = 0; i < COUNT(memories_1_1); i++)
        for (int s = 0; s < COUNT(shapes_1_1) && memories_1_1[i] != MEMORY_BROADCAST; s++) {
            row.memory = memories_1_1[i];
            row.shape = shapes_1_1[s];
            give_path(&row, &hash);
            offer_tensor_row(list, &row, s == 3 ? least : TIER_STANDARD);
        }
    if (tensor_row_problem(&row).op != TENSOR_PORT_COPY)
        return;

    /* A row, a column, a plane and a scalar. The golden's period is what makes rows equal. */
    const int64_t period = tensor_row_problem(&row).base.inputs->runs->period;
    const tensor_row sources[] = {{.shape = {2, {3, period}}},
                                  {.shape = {2, {67, 33}}, .stretch = 33},
                                  {.shape = {3, {2, period, 16}}, .stretch = 16},
                                  {.shape = {2, {5, 67}}, .stretch = 335, .turn = row.turn + 100}};
    for (int i = 0; i < 2 * COUNT(sources); i++) {
        tensor_row next = sources[i / 2];
        next.entry = row.entry;
        next.memory = MEMORY_BROADCAST;
        if (i % 2)
            give_path(&next, &hash);
        offer_tensor_row(list, &next, i == 0 ? least : TIER_STANDARD);
    }
}

/* A copy's fast path is chosen by one side, and may then take the other for dense. */
static void offer_both_sides(case_list *list, tensor_row row)
{
    static const memory_kind kinds_1_1[] = {MEMORY_ALIGNED,    MEMORY_UNALIGNED, MEMORY_PADDED,
                                            MEMORY_TRANSPOSED, MEMORY_PERMUTED,  MEMORY_STRIDED,
                                            MEMORY_REVERSED};
    static const row_shape shapes_1_1[] = {
        {2, {67, 131}}, {3, {3, 64, 96}}, {4, {2, 35, 17, 20}}, {2, {515, 1031}}};
    uint64_t hash = row_hash(&row);
    for (int i = 0; i < COUNT(kinds_1_1) * COUNT(kinds_1_1); i++)
        for (int s = 0; s < COUNT(shapes_1_1); s++) {
            row.source = &kinds_1_1[i / COUNT(kinds_1_1)];
            row.memory = IN_TURN(i, kinds_1_1);
            row.shape = shapes_1_1[s];
            offer_tensor_row(list, &row,
                             s + 1 < COUNT(shapes_1_1) || !pick(&hash, 4) ? TIER_STANDARD
                                                                          : TIER_FULL);
        }
}

/* Every conversion, divisor and factor, and the fills that could be taken for a fill of bytes. */
static void offer_in_bulk(case_list *list, const json_t *entry)
{
    tensor_row row = {.entry = entry, .shape = {1, {1}}};
    const tensor_problem p = tensor_row_problem(&row);
    uint64_t hash = row_hash(&row);
    for (int octave = 14; octave <= 20; octave += 3) {
        row.shape.extents[0] = awkward_size(&hash, octave);
        row.memory = ONE_OF(&hash, dense_memories_1_1);
        offer_tensor_row(list, &row, TIER_STANDARD);
    }
    const run *values = p.base.inputs->runs;
    for (int i = 0; p.op == TENSOR_PORT_COPY && p.base.dtype == TENSOR_F64 && i < values->period;
         i++) {
        const long double value = value_of(TENSOR_F64, load_bits(TENSOR_F64, values->values, i));
        row.fill = 1 + i;
        row.shape.extents[0] = awkward_size(&hash, 14 + pick(&hash, 6));
        if (value == 0 || fabsl(value) == 1 || !isfinite(value))
            offer_tensor_row(list, &row, TIER_STANDARD);
    }
}

void offer_tensor_sizes(case_list *list)
{
    tensor_row rows[MOST_ROWS];
    const int count = usual_rows(rows);
    for (int i = 0; i < count; i++, scratch_reset())
        offer_memories(list, rows[i], i < 2 ? TIER_SMOKE : TIER_STANDARD);
    for (int i = 0; i < count && list->tier > TIER_SMOKE; i++, scratch_reset()) {
        const tensor_problem p = tensor_row_problem(&rows[i]);
        if (p.op == TENSOR_PORT_COPY &&
            (p.to == p.base.dtype || (p.base.dtype == TENSOR_F32 && p.to == TENSOR_BF16)))
            offer_both_sides(list, rows[i]);
        offer_extents(list, rows[i]);
        offer_ladder(list, rows[i]);
    }
    const json_t *entries = golden_problems(&tensor_goldens);
    for (size_t i = 0; i < json_array_size(entries) && list->tier > TIER_SMOKE;
         i++, scratch_reset())
        offer_in_bulk(list, json_array_get(entries, i));
}
