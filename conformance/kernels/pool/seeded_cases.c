/* The table of seeded cases that are one call. An entry's label says which cases it gives. */
#include "seeded.h"

/* Above this many elements, a call is not crossed with the layouts and types. */
#define MANY_ELEMENTS 40000
#define VAST_CELLS (INT64_C(1) << 24)

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    return seeded_problem(c->row);
}

static void offer_in(case_list *list, const seeded_row *row, tier t)
{
    if (t > list->tier)
        return;
    char name[NAME_SIZE];
    name_seeded_row(row, name, sizeof name);
    const int64_t bytes = seeded_bytes(row);
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = bytes,
                           .huge = memory_for(bytes, 12),
                           .build = build,
                           .row = row},
               sizeof *row);
}

static void offer(case_list *list, const seeded_row *row)
{
    offer_in(list, row, TIER_STANDARD);
}

/* Max in f32 comes with indices and without. */
static void offer_variants(case_list *list, seeded_row row, uint64_t *hash)
{
    row.variant = pick(hash, 2);
    offer(list, &row);
    row.variant = !row.variant;
    if (row.mode == MODE_MAX && row.dtype == TENSOR_F32)
        offer(list, &row);
}

/* Both layouts in f32 and in another type, each with a choice of channels that a kernel likes or
 * that leaves it a tail. */
static void offer_crossed(case_list *list, seeded_row row, uint64_t hash)
{
    static const int channels_1_1[] = {8, 16, 32, 64, 19, 8, 16, 7};
    for (int i = 0; i < 2 * COUNT(layouts_1_0); i++) {
        row.layout = IN_TURN(i, layouts_1_0);
        row.dtype = i < 2 ? TENSOR_F32 : other_dtype(&row, &hash);
        row.memory = ONE_OF(&hash, dense_memories_1_1);
        row.channels = ONE_OF(&hash, channels_1_1);
        if (row.channels * seeded_cells(&row) > MANY_ELEMENTS / 4)
            row.channels = 8;
        row.batch = 1 + (pick(&hash, 2) && row.channels * seeded_cells(&row) < MANY_ELEMENTS / 16);
        offer_variants(list, row, &hash);
    }
}

/* Every width of integer sum meets every kernel. */
static void offer_divisor(case_list *list, seeded_row row)
{
    static const tensor_dtype types_1_1[] = {TENSOR_I8, TENSOR_U8, TENSOR_I16, TENSOR_I32,
                                             TENSOR_F32};
    row.channels = 67;
    for (int i = 0; i < 2 * COUNT(types_1_1); i++) {
        row.layout = IN_TURN(i, layouts_1_0);
        row.dtype = types_1_1[i / 2];
        offer(list, &row);
    }
}

/* One layout gets f32 and the other another type. One plane is the same in both. */
static void offer_extent(case_list *list, seeded_row row, uint64_t hash)
{
    const int64_t elements = row.channels * seeded_cells(&row);
    const int first = pick(&hash, 2), cases = elements >= VAST_CELLS     ? 1
                                              : elements > MANY_ELEMENTS ? 2
                                                                         : 4;
    for (int i = 0; i < cases; i++) {
        row.layout = IN_TURN(first + i + i / 2, layouts_1_0);
        row.dtype = i % 2 ? other_dtype(&row, &hash) : TENSOR_F32;
        row.memory = ONE_OF(&hash, dense_memories_1_1);
        row.variant = row.mode == MODE_MAX ? i == 0 || i == 3 : cases == 1 || pick(&hash, 2);
        row.channels = cases == 4 && pick(&hash, 2) ? 8 : seeded_planes(row.entry, row.dtype);
        offer(list, &row);
    }
    row.memory = MEMORY_MIXED;
    if (elements < 10 * MANY_ELEMENTS && pick(&hash, 2))
        offer(list, &row);
}

/* The batch, the channels, and their product alone, past each limit of hardware. */
static void offer_many_planes(case_list *list, seeded_row row, uint64_t hash)
{
    static const int64_t counts_1_1[][2] = {
        {293, 1},   {259, 3},   {1, 293},   {2, 264},   {19, 17},   {1061, 2},
        {1, 1064},  {2, 2083},  {4133, 1},  {4099, 3},  {1, 4133},  {2, 4104},
        {67, 65},   {1, 16421}, {32805, 1}, {65573, 1}, {65539, 2}, {1, 65573},
        {2, 65544}, {259, 264}, {16, 96},   {33, 24},   {64, 3},    {130, 40},
        {1, 72},    {2, 130},   {3, 192},   {1, 520},   {8, 1024},  {4, 2048}};
    for (int i = 0; i < COUNT(counts_1_1); i++) {
        row.batch = counts_1_1[i][0];
        row.channels = counts_1_1[i][1];
        const bool is_large = row.batch * row.channels * seeded_cells(&row) > 2 * MANY_ELEMENTS;
        for (int l = 0, only = pick(&hash, 2); l < COUNT(layouts_1_0); l++) {
            row.layout = layouts_1_0[l];
            row.dtype = pick(&hash, 3) ? TENSOR_F32 : other_dtype(&row, &hash);
            row.variant = pick(&hash, 2);
            offer_in(list, &row, is_large && l != only ? TIER_FULL : TIER_STANDARD);
        }
    }
}

/* A layer of a network, with a batch that takes it through every octave of bytes. */
static void offer_ladder(case_list *list, seeded_row row, uint64_t hash)
{
    static const memory_kind views_1_1[] = {MEMORY_PADDED, MEMORY_TRANSPOSED, MEMORY_PERMUTED,
                                            MEMORY_MIXED};
    for (int octave = 17; octave <= TOP_OCTAVE; octave++) {
        row.layout = IN_TURN(octave + hash_text(mode_names[row.mode]) % 2, layouts_1_0);
        row.dtype = pick(&hash, 3) ? TENSOR_F32 : other_dtype(&row, &hash);
        row.variant = pick(&hash, 2);
        row.channels = pick(&hash, 2) ? 64 : 35;
        row.batch = 1 + awkward_size(&hash, octave) /
                            (row.channels * seeded_cells(&row) * dtype_table[row.dtype].size);
        offer(list, &row);
        seeded_row view = row;
        view.memory = ONE_OF(&hash, views_1_1);
        if (octave < 23)
            offer(list, &view);
    }
}

static void offer_views(case_list *list, seeded_row row, uint64_t hash)
{
    for (int i = 0; i < COUNT(layouts_1_0) * COUNT(memories_1_1); i++) {
        row.layout = IN_TURN(i, layouts_1_0);
        row.memory = memories_1_1[i / 2];
        for (int turn = 0; turn < 3; turn++) {
            row.dtype = turn < 2 ? TENSOR_F32 : other_dtype(&row, &hash);
            row.batch = 1 + pick(&hash, 3);
            row.channels = turn == 0 ? 8 : turn == 1 ? 1 + 2 * pick(&hash, 2) : 5;
            row.same_images = row.memory == MEMORY_BROADCAST && turn != 1;
            row.same_channels = row.memory == MEMORY_BROADCAST && turn != 0;
            row.batch += row.same_images;
            row.variant = pick(&hash, 2);
            const bool is_basic = turn == 0 && i % 2 == 0 && seeded_cells(&row) < 20;
            offer_in(list, &row, is_basic ? TIER_SMOKE : TIER_STANDARD);
        }
    }
}

/* Here the planes themselves are constant. */
static void offer_broadcast(case_list *list, seeded_row row, uint64_t hash)
{
    row.memory = MEMORY_BROADCAST;
    for (int i = 0; i < 2 * COUNT(layouts_1_0); i++) {
        row.layout = IN_TURN(i, layouts_1_0);
        row.dtype = i < 2 ? TENSOR_F32 : other_dtype(&row, &hash);
        row.batch = 2;
        row.channels = pick(&hash, 2) ? 8 : 3;
        offer_variants(list, row, &hash);
    }
}

static void offer_row(case_list *list, seeded_row row)
{
    const uint64_t hash = seeded_hash(&row);
    if (has_label(row.entry, "view"))
        offer_views(list, row, hash);
    else if (has_label(row.entry, "fast-path"))
        offer_crossed(list, row, hash);
    else if (has_label(row.entry, "divisor"))
        offer_divisor(list, row);
    else if (has_label(row.entry, "broadcast"))
        offer_broadcast(list, row, hash);
    else if (has_label(row.entry, "planes"))
        offer_many_planes(list, row, hash);
    else if (has_label(row.entry, "ladder"))
        offer_ladder(list, row, hash);
    else if (has_label(row.entry, "extent"))
        offer_extent(list, row, hash);
}

/* The cheap cases come first, since a fault that they show is easier to read there. */
void offer_seeded_cases(case_list *list)
{
    const json_t *entries = golden_problems(&seeded_goldens);
    for (int large = 0; large < 2; large++) {
        for (size_t i = 0; i < json_array_size(entries); i++) {
            const json_t *entry = json_array_get(entries, i);
            if (large != (has_label(entry, "planes") || has_label(entry, "ladder") ||
                          has_label(entry, "extent")) ||
                (list->tier == TIER_SMOKE && !has_label(entry, "view")))
                continue;
            seeded_row rows[MOST_CALLS];
            for (int call = 0, count = rows_of_entry(entry, rows); call < count; call++)
                if (may_offer_mode(list, rows[call].mode))
                    offer_row(list, rows[call]);
            scratch_reset();
        }
        if (!large)
            offer_pool_sequences(list);
    }
}
