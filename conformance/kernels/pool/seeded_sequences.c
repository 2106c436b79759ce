/* The table of pooling cases that make several calls, each with new data. */
#include "seeded.h"

/* More shapes than a cache of plans is likely to hold. */
#define MANY_SHAPES 300

/* The calls alternate between two rows. */
typedef struct pair {
    seeded_row rows[2];
    int shapes; /* If above 0, the channels go round so many counts. */
} pair;

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const pair *p = c->row;
    seeded_row row = p->rows[kind_of_call(&c->sequence, c->step)];
    row.turn = c->step;
    row.channels += p->shapes ? c->step % p->shapes : 0;
    return seeded_problem(&row);
}

static void offer_in(case_list *list, pair p, sequence s, const char *label, tier t)
{
    if (t > list->tier || !may_offer_mode(list, p.rows->mode))
        return;
    char name[NAME_SIZE];
    name_seeded_row(p.rows, name, sizeof name);
    append(name, sizeof name, ".%s", label);
    append_sequence(name, sizeof name, &s);
    seeded_row widest = p.rows[0];
    widest.channels += p.shapes;
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = larger(seeded_bytes(&widest), seeded_bytes(&p.rows[1])),
                           .sequence = s,
                           .build = build,
                           .row = &p},
               sizeof p);
}

static void offer(case_list *list, seeded_row a, seeded_row b, sequence s, const char *label)
{
    offer_in(list, (pair){{a, b}, 0}, s, label, TIER_STANDARD);
}

/* ---- Neighbours, which a cache of plans could confuse ---- */

static void offer_neighbours(case_list *list, seeded_row a, seeded_row b, const char *argument)
{
    char label[64];
    snprintf(label, sizeof label, "other-%s", argument);
    offer(list, a, b, in_turn(WARMED_NEIGHBOURS), label);
}

static seeded_row at_home(seeded_row row, int layout)
{
    row.layout = layouts_1_0[layout];
    row.batch = 2;
    row.channels = 9;
    row.variant = row.mode == MODE_MAX_BACKWARD || (row.mode == MODE_MAX && layout);
    return row;
}

#define OFFER_CHANGED(argument, ...)                                                               \
    do {                                                                                           \
        seeded_row b = a;                                                                          \
        __VA_ARGS__;                                                                               \
        offer_neighbours(list, a, b, argument);                                                    \
    } while (0)

/* The arguments that leave the geometry alone. */
static void offer_changed_tensors(case_list *list, seeded_row a)
{
    OFFER_CHANGED("layout", b.layout = !a.layout);
    OFFER_CHANGED("batch", b.batch++);
    OFFER_CHANGED("channels", b.channels++);
    OFFER_CHANGED("planes", b.batch = a.channels, b.channels = a.batch);
    OFFER_CHANGED("alignment", b.memory = MEMORY_UNALIGNED);
    OFFER_CHANGED("strides", b.memory = MEMORY_PADDED);
    OFFER_CHANGED("order", b.memory = MEMORY_TRANSPOSED);
    OFFER_CHANGED("width", b.dtype = TENSOR_F16);
    const bool takes_integers = a.mode == MODE_MAX || a.mode == MODE_AVG;
    if (takes_integers)
        OFFER_CHANGED("type", b.dtype = TENSOR_I32);
    if (a.mode == MODE_MAX)
        OFFER_CHANGED("indices", b.variant = !a.variant);
    a.memory = MEMORY_PADDED;
    OFFER_CHANGED("strides", b.memory = MEMORY_STRIDED);
    a.memory = MEMORY_ALIGNED;
    a.dtype = TENSOR_F16;
    OFFER_CHANGED("type", b.dtype = TENSOR_BF16);
    a.dtype = TENSOR_U8;
    if (takes_integers)
        OFFER_CHANGED("type", b.dtype = TENSOR_I8);
    if (a.mode == MODE_AVG)
        OFFER_CHANGED("zero_point", b.lower = 26);
}

static void offer_home(case_list *list, const json_t *entry)
{
    seeded_row rows[MOST_CALLS];
    const int count = rows_of_entry(entry, rows);
    for (int i = 0; i < count; i++)
        for (int layout = 0; layout < COUNT(layouts_1_0); layout++) {
            const seeded_row a = at_home(rows[i], layout);
            if (a.mode != MODE_SUM_BACKWARD && a.mode != MODE_LP_BACKWARD)
                offer_changed_tensors(list, a);
            for (int other = i + 1 + (i + layout) % 2; other < count; other += 2)
                offer_neighbours(list, a, at_home(rows[other], layout),
                                 call_name(rows[other].mode, rows[other].include_pad));
        }
}

static void offer_neighbour(case_list *list, const json_t *home, const json_t *entry)
{
    seeded_row rows[MOST_CALLS];
    for (int i = 0, count = rows_of_entry(entry, rows); i < count; i++)
        for (int layout = 0; layout < COUNT(layouts_1_0); layout++) {
            const seeded_row b = at_home(rows[i], layout);
            seeded_row a = b;
            a.entry = home;
            offer_neighbours(list, a, b, member_text(entry, "differs"));
        }
}

/* ---- The same addresses, long runs, and calls at once ---- */

static seeded_row of_size(seeded_row row, int64_t elements)
{
    row.channels = 32;
    row.batch = 1 + elements / (row.channels * seeded_cells(&row));
    return row;
}

/* `before` is another geometry, or at first the same. */
static void offer_repeats(case_list *list, seeded_row a, const json_t *before)
{
    uint64_t hash = seeded_hash(&a);
    a.layout = ONE_OF(&hash, layouts_1_0);
    a.dtype = pick(&hash, 3) ? TENSOR_F32 : other_dtype(&a, &hash);
    a.variant = pick(&hash, 2);
    const tier least = seeded_cells(&a) < 30 && a.mode <= MODE_AVG ? TIER_SMOKE : TIER_STANDARD;
    offer_in(list, (pair){{a, a}, 0}, in_turn(3), "same-address", least);
    for (int octave = 14; octave < 22; octave += 3) {
        seeded_row large = of_size(a, awkward_size(&hash, octave));
        offer(list, large, large, in_turn(3), "same-address");
        large.memory = MEMORY_ALLOCATED;
        if (pick(&hash, 2))
            offer(list, large, large, in_turn(3), "same-address");
    }
    offer_in(list, (pair){{a, a}, 0}, (sequence){2, 4, PACE_QUEUED, 0}, "at-once", least);

    seeded_row b = a;
    b.entry = before;
    offer(list, a, b, (sequence){2, 12, PACE_QUEUED, 0}, "mixed");
    offer(list, a, b, (sequence){24, 4, PACE_THREADS, 0}, "mixed");
    a = of_size(a, 1 << 16);
    b = of_size(b, 1 << 16);
    offer(list, a, a, (sequence){4, 3, PACE_THREADS, 0}, "at-once");
    offer(list, a, b, (sequence){4, 2, PACE_THREADS, 0}, "mixed");
}

/* Long windows and large planes are summed in parts, which takes scratch memory. */
static void offer_extent_on_threads(case_list *list, const json_t *entry)
{
    enum { MOST_CELLS = 20000, RARITY = 8 };
    seeded_row rows[MOST_CALLS];
    for (int i = 0, count = rows_of_entry(entry, rows); i < count; i++) {
        seeded_row row = rows[i];
        if (!may_offer_mode(list, row.mode) || seeded_cells(&row) > MOST_CELLS ||
            row.mode == MODE_LP_BACKWARD)
            continue;
        uint64_t hash = ~seeded_hash(&row);
        const bool is_global = member_flag(entry, "global");
        for (int other = 0; other < 2; other++) {
            row.layout = ONE_OF(&hash, layouts_1_0);
            row.dtype = other ? other_dtype(&row, &hash) : TENSOR_F32;
            row.variant = pick(&hash, 2);
            row.channels = 8;
            if (is_global || pick(&hash, RARITY) == 0)
                offer(list, row, row, (sequence){is_global ? 6 : 2, 2, PACE_THREADS, 0}, "at-once");
        }
    }
}

static void offer_long_runs(case_list *list, const json_t *entry)
{
    seeded_row rows[MOST_CALLS];
    for (int i = 0, count = rows_of_entry(entry, rows); i < count; i++) {
        seeded_row row = rows[i];
        row.channels = 1;
        row.variant = true;
        const bool is_usual =
            row.mode == MODE_MAX || row.mode == MODE_AVG || row.mode == MODE_MAX_BACKWARD;
        offer_in(list, (pair){{row, row}, 0}, in_turn(LONG_RUN), "long-run",
                 is_usual ? TIER_STANDARD : TIER_FULL);
        offer(list, row, row, in_turn(MANY_SHAPES), "long-run");
        offer_in(list, (pair){{row, row}, MANY_SHAPES}, in_turn(2 * MANY_SHAPES), "many-shapes",
                 TIER_STANDARD);
    }
}

void offer_pool_sequences(case_list *list)
{
    const json_t *entries = golden_problems(&seeded_goldens), *home = NULL, *before = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++, scratch_reset()) {
        const json_t *entry = json_array_get(entries, i);
        if (has_label(entry, "home"))
            offer_home(list, home = entry);
        if (has_label(entry, "neighbour"))
            offer_neighbour(list, home, entry);
        if (has_label(entry, "extent") && list->tier > TIER_SMOKE)
            offer_extent_on_threads(list, entry);
        if (!has_label(entry, "sequence"))
            continue;
        seeded_row rows[MOST_CALLS];
        const int count = rows_of_entry(entry, rows);
        for (int call = 0; call < count; call++)
            offer_repeats(list, rows[call], before ? before : entry);
        if (json_array_size(json_object_get(entry, "input_size")) == 1)
            offer_long_runs(list, entry);
        before = entry;
    }
}
