/* Copy, fill, divide and scale cases, from the goldens. */
#include "rows.h"

/* Each is longer than a golden's period, and ends in a part of a vector. */
static const row_shape shapes[] = {
    {1, {263}}, {2, {5, 67}}, {3, {3, 7, 33}}, {8, {2, 1, 3, 2, 2, 1, 3, 5}}, {1, {4099}}};

/* Every so many of a conversion's values is also filled with. */
#define FILL_SPACING 23

/* Picks the shape and the memory by the row's name. About one row in `rarity` is in the smoke tier.
 */
static void offer_varied(case_list *list, tensor_row row, int rarity)
{
    char name[NAME_SIZE];
    name_tensor_row(&row, name, sizeof name);
    uint64_t hash = hash_text(name);
    row.shape = ONE_OF(&hash, shapes);
    row.memory = ONE_OF(&hash, memories_1_0);
    offer_tensor_row(list, &row, pick(&hash, rarity) ? TIER_STANDARD : TIER_SMOKE);
}

static void offer_entry(case_list *list, const json_t *entry)
{
    const tensor_row plain = {.entry = entry, .shape = *shapes};
    const tensor_problem p = tensor_row_problem(&plain);
    const bool common =
        p.base.dtype == TENSOR_F32 || p.to == TENSOR_F32 || p.base.dtype == TENSOR_I32;
    offer_tensor_row(list, &plain, common ? TIER_SMOKE : TIER_STANDARD);
    offer_tensor_row(list,
                     &(tensor_row){.entry = entry, .shape = *shapes, .memory = MEMORY_PAGE_END},
                     TIER_STANDARD);
    offer_varied(list, plain, 8);
    if (p.base.dtype == TENSOR_U8 &&
        (p.op == TENSOR_PORT_COPY ? p.to == TENSOR_I8 : p.divisor == 3))
        offer_tensor_row(list, &(tensor_row){entry, .shape = {1, {(INT64_C(1) << 31) + 77}}},
                         TIER_FULL);
    if (p.op != TENSOR_PORT_COPY)
        return;

    for (int i = 1; i < 2 * COUNT(copy_paths_1_0); i++) {
        const tensor_row row = {
            .entry = entry, .shape = *shapes, .path = copy_paths_1_0[i / 2], .nonblocking = i % 2};
        if (p.base.dtype == p.to)
            offer_tensor_row(list, &row, common ? TIER_SMOKE : TIER_STANDARD);
        offer_varied(list, row, 64);
    }
    if (p.base.dtype == TENSOR_F64 || p.base.dtype == TENSOR_I64)
        for (int i = 0; i < p.base.inputs->runs->period; i += FILL_SPACING)
            offer_varied(list, (tensor_row){.entry = entry, .shape = *shapes, .fill = 1 + i}, 16);
}

/* ---- The 8-bit floats, whose goldens are longer ---- */

static const row_shape shapes_1_1[] = {
    {1, {1093}}, {2, {17, 67}}, {3, {5, 7, 33}}, {8, {2, 1, 3, 2, 2, 3, 3, 5}}, {1, {4099}}};

/* A transposing copy meets them too. */
static void offer_f8_sizes(case_list *list, tensor_row row, uint64_t *hash)
{
    enum { MOST_STANDARD = 20 };
    for (int octave = 12; octave <= 24; octave += 4) {
        const int64_t width = awkward_size(hash, octave / 2);
        const tier t = octave > MOST_STANDARD ? TIER_FULL : TIER_STANDARD;
        row.shape = (row_shape){2, {awkward_size(hash, octave) / width, width}};
        row.memory = ONE_OF(hash, dense_memories_1_1);
        offer_tensor_row(list, &row, t);
        row.memory = MEMORY_TRANSPOSED;
        offer_tensor_row(list, &row, octave < MOST_STANDARD ? t : TIER_FULL);
    }
}

static void offer_f8_entry(case_list *list, const json_t *entry)
{
    tensor_row row = {.entry = entry, .shape = *shapes_1_1};
    const tensor_problem p = tensor_row_problem(&row);
    const tensor_dtype other = is_f8(p.to) ? p.base.dtype : p.to;
    const bool copies = p.op == TENSOR_PORT_COPY;
    const bool common = copies ? other == TENSOR_F32 : p.divisor == 3 || p.factor == 1.5;
    offer_tensor_row(list, &row,
                     common || (copies && (is_float(other) || other == TENSOR_I32))
                         ? TIER_SMOKE
                         : TIER_STANDARD);
    char name[NAME_SIZE];
    name_tensor_row(&row, name, sizeof name);
    uint64_t hash = hash_text(name);
    if (common)
        offer_f8_sizes(list, row, &hash);
    row.memory = MEMORY_PAGE_END;
    offer_tensor_row(list, &row, TIER_STANDARD);

    for (int i = 0; i < 2 * COUNT(copy_paths_1_0); i++) {
        row.shape = ONE_OF(&hash, shapes_1_1);
        row.memory = ONE_OF(&hash, memories_1_0);
        row.path = copies ? copy_paths_1_0[i / 2] : COPY_WITHIN;
        row.nonblocking = copies && i % 2;
        offer_tensor_row(list, &row,
                         i < 2 || (copies && pick(&hash, 2)) ? TIER_STANDARD : TIER_FULL);
    }
    if (p.base.dtype == TENSOR_F64 || p.base.dtype == TENSOR_I64)
        for (int i = 0; i < p.base.inputs->runs->period; i += FILL_SPACING)
            offer_varied(list, (tensor_row){.entry = entry, .shape = *shapes, .fill = 1 + i}, 16);
}

void tensor_op_offer(case_list *list)
{
    const bool is_first = list->edition == EDITION_1_0;
    const json_t *problems = golden_problems(is_first ? &tensor_goldens : &f8_tensor_goldens);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        (is_first ? offer_entry : offer_f8_entry)(list, json_array_get(problems, i));
        scratch_reset();
    }
    if (is_first)
        offer_tensor_scenarios(list);
    if (list->edition == EDITION_1_1) {
        offer_tensor_sequences(list);
        offer_tensor_sizes(list);
    }
}
