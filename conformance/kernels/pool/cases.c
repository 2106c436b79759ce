/* Pooling cases: each golden problem's planes, repeated over batches and channels in both layouts.
 */
#include "pool.h"

#include "base/files.h"
#include "planes.h"
#include "runner/cases/case_file.h"
#include "runner/cases/goldens.h"

#include <string.h>

/* Either side of every vector width, for every type. */
static const int channel_counts[] = {1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129};
static const int smoke_channel_counts[] = {9, 11, 17};
#define FAST_PATH_CHANNELS 128
/* Wide planes get fewer channels, so that a tensor has about this many elements at most. */
#define MOST_ELEMENTS 100000

/* A problem of 1.0 may be recast in what 1.1 added, which so gets all of its windows, widths and
 * layers. f16 becomes f8e5m2, bf16 f8e4m3, and i8 i16; and an integer average gets a rescale. */
typedef enum derivation {
    NOT_DERIVED,
    DERIVED_TYPE,
    DERIVED_RESCALE,
    DERIVED_BOTH,
    DERIVATION_COUNT
} derivation;

typedef struct pool_row {
    const json_t *entry;
    tensor_layout layout;
    int64_t batch, channels;
    memory_kind memory;
    /* Max gives indices, and its gradient takes them. The other gradients go without the input. */
    bool variant;
    derivation derived;
} pool_row;

static golden_file *file_of(const json_t *entry)
{
    return json_object_get(entry, "edition") ? &pool_goldens_1_1 : &pool_goldens;
}

static replication replication_of(const pool_row *row)
{
    return replication_new(row->layout, row->batch, row->channels,
                           member_integer(row->entry, "planes"));
}

static bool derive_type(pool_problem *p)
{
    const tensor_dtype stated = p->base.dtype;
    p->base.dtype = stated == TENSOR_F16    ? TENSOR_F8E5M2
                    : stated == TENSOR_BF16 ? TENSOR_F8E4M3
                    : stated == TENSOR_I8   ? TENSOR_I16
                                            : stated;
    if (p->pool.zero_point)
        p->pool.zero_point = (int32_t)widened_i8(p->pool.zero_point);
    return p->base.dtype != stated;
}

/* The output's range is about the input's, as in a calibrated network. */
static void derive_rescale(pool_problem *p, uint64_t hash)
{
    static const double rescales_1_1[] = {0.37, 0.5, 0.83, 1, 1.21, 1.5, 2.9};
    const int64_t eighth = (int64_t)(all_bits(p->base.dtype) / 8);
    p->pool.rescale = ONE_OF(&hash, rescales_1_1);
    p->pool.output_zero_point =
        (is_signed(p->base.dtype) ? -eighth : 1) + (int64_t)(hash_mix(hash) % (2 * eighth));
}

/* Changes the type and the options, and returns whether the derivation applies to the problem. */
static bool derive_problem(pool_problem *p, derivation how, uint64_t hash)
{
    if (p->pass == TENSOR_PORT_BACKWARD || (how != DERIVED_RESCALE && !derive_type(p)))
        return false;
    if (how == DERIVED_TYPE)
        return true;
    if (p->mode != MODE_AVG || is_float(p->base.dtype))
        return false;
    derive_rescale(p, hash);
    return true;
}

/* What an entry states besides its data. It is read once for all of the entry's rows. */
typedef struct statement {
    const json_t *entry;
    pool_problem problem;
    extents input, result;
} statement;

static statement statement_of(const json_t *entry)
{
    reader r = golden_reader(file_of(entry), entry);
    statement s = {.entry = entry,
                   .problem = pool_problem_new(MODE_MAX, take_dtype(&r, "dtype", -1))};
    read_pool_options(&r, &s.problem);
    s.input = take_extents(&r, "input_size");
    s.result = take_extents(&r, "result_size");
    return s;
}

/* Everything but the data. It shares its samples with the statement. */
static pool_problem outline(const pool_row *row, const statement *s)
{
    pool_problem p = s->problem;
    p.pool.layout = row->layout;
    p.base.memory = row->memory;
    if (row->derived)
        derive_problem(&p, row->derived, hash_mix(s->input.cells) + s->result.cells);
    const replication to = replication_of(row);
    *p.base.inputs = shape_only(&to, p.base.dtype, &s->input);
    return p;
}

static sample from_golden(const pool_row *row, const char *key, tensor_dtype dtype,
                          const extents *plane)
{
    const sample stored = golden_sample(file_of(row->entry), row->entry, key, dtype);
    const replication to = replication_of(row);
    return replicate(&to, &stored, plane);
}

static sample result_from_golden(const pool_row *row, tensor_dtype dtype, const extents *plane)
{
    const sample exact = golden_sample(file_of(row->entry), row->entry, "exact", TENSOR_F64);
    const replication to = replication_of(row);
    return exact.present ? replicate_exact(&to, &exact, dtype, plane)
                         : from_golden(row, "expect", dtype, plane);
}

/* The reference pools the few planes that the case repeats. */
static void give_derived_data(const pool_row *row, pool_problem *p, const extents *input,
                              const extents *result)
{
    const replication to = replication_of(row);
    const sample stored = golden_sample(&pool_goldens, row->entry, "input",
                                        find_dtype(member_text(row->entry, "dtype")));
    sample planes = bare_planes(to.planes, p->base.dtype, input);
    derive_values(&planes, &stored);
    pool_problem bare = *p;
    bare.pool.layout = TENSOR_CHANNELS_FIRST;
    bare.base.inputs = &planes;
    bare.indices = golden_sample(&pool_goldens, row->entry, "indices", TENSOR_I64);
    pool_task task;
    pool_task_of(&bare, &task);

    sample answers = bare_planes(to.planes, p->base.dtype, result);
    answer_pool(&task, &answers, false);
    *p->base.inputs = replicate(&to, &planes, input);
    *p->base.expect = replicate(&to, &answers, result);
    p->indices = replicate(&to, &bare.indices, input);
    if (row->variant && p->mode == MODE_MAX) {
        answers = bare_planes(to.planes, TENSOR_I64, result);
        answer_pool(&task, &answers, true);
        p->expect_indices = replicate(&to, &answers, result);
    }
}

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const pool_row *row = c->row;
    const statement s = statement_of(row->entry);
    const extents input = s.input, result = s.result;
    pool_problem p = outline(row, &s);
    if (row->derived) {
        give_derived_data(row, &p, &input, &result);
        return scratch_copy(&p, sizeof p);
    }
    const bool backward = p.pass == TENSOR_PORT_BACKWARD, max = p.pool.mode == TENSOR_POOL_MAX;
    *p.base.expect = result_from_golden(row, p.base.dtype, backward ? &input : &result);
    p.grad_output = from_golden(row, "grad_output", p.base.dtype, &result);
    if (p.pass == TENSOR_PORT_UNPOOL || row->variant)
        p.indices = from_golden(row, "indices", TENSOR_I64, backward ? &result : &input);
    if (row->variant)
        p.expect_indices = from_golden(row, "expect_indices", TENSOR_I64, &result);

    if (!backward || p.pool.mode == TENSOR_POOL_LP || (max && !row->variant)) {
        *p.base.inputs = from_golden(row, "input", p.base.dtype, &input);
    } else if (!row->variant) {
        /* The gradient of a sum or an average must not depend on the input's values. */
        p.base.inputs->runs->period = 1;
        p.base.inputs->runs->values = memset(scratch(sizeof(double)), 0xff, sizeof(double));
    }
    if (is_float(p.base.dtype) && !max &&
        strcmp(member_text(row->entry, "label"), "large-window") == 0)
        p.base.rule = RULE_POOL_ACCUMULATE;
    return scratch_copy(&p, sizeof p);
}

/* ---- Names ---- */

static void name_row(const pool_row *row, const statement *s, char *name, size_t size)
{
    const pool_problem p = outline(row, s);
    const char *label = member_text(row->entry, "label");
    name_pool_problem(&p, name, size);
    append(name, size, "%s", row->variant ? variant_field(&p) : "");
    append(name, size, ".%s.%s%s%s", member_text(row->entry, "data"), memory_names[row->memory],
           *label ? "." : "", label);
    append(name, size, "%s", row->derived ? ".derived" : "");
}

/* ---- The table ---- */

/* The cells in the larger of the input's plane and the result's. */
static int64_t plane_cells(const statement *s)
{
    return larger(s->input.cells, s->result.cells);
}

static int64_t bytes_of(const pool_row *row, const statement *s)
{
    const pool_problem p = outline(row, s);
    const replication to = replication_of(row);
    const bool has_indices = p.pool.mode == TENSOR_POOL_MAX && (row->variant || p.mode != MODE_MAX);
    const extents *indexed = p.mode == MODE_UNPOOL ? &s->input : &s->result;
    return larger(replicated_bytes(&to, p.base.dtype, plane_cells(s)),
                  replicated_bytes(&to, TENSOR_I64, has_indices * indexed->cells));
}

static void offer_row(case_list *list, const statement *s, const pool_row *row, tier t,
                      int64_t huge)
{
    char name[NAME_SIZE];
    name_row(row, s, name, sizeof name);
    offer_case(list,
               (test_case){.name = name,
                           .tier = t,
                           .bytes = bytes_of(row, s),
                           .huge = huge,
                           .build = build,
                           .row = row},
               sizeof *row);
}

/* The choices follow from the problem's own name, so a new problem changes no other's cases. */
static void offer_variant(case_list *list, const statement *s, pool_row row, tier t, int round)
{
    char name[NAME_SIZE];
    name_row(&row, s, name, sizeof name);
    uint64_t hash = hash_text(name) + round;
    const int64_t cells = plane_cells(s);

    row.variant = round % 2;
    row.memory = ONE_OF(&hash, memories_1_0);
    if (!row.batch) {
        int choices = COUNT(channel_counts);
        while (choices > 3 && 2 * cells * channel_counts[choices - 1] > MOST_ELEMENTS)
            choices--;
        row.batch = 2 + pick(&hash, 2);
        row.channels = t == TIER_SMOKE && choices > 6
                           ? smoke_channel_counts[pick(&hash, COUNT(smoke_channel_counts))]
                           : channel_counts[pick(&hash, choices)];
    }
    offer_row(list, s, &row, t, 0);
}

/* A port's fastest path tends to need dense, aligned memory and whole vectors of channels. Chance
 * seldom gives all of those at once, so each named edge gets a case that has them. */
static void offer_fast_path(case_list *list, const statement *s, pool_row row, tier least)
{
    row.batch = 2;
    row.channels = FAST_PATH_CHANNELS;
    row.memory = MEMORY_ALIGNED;
    if (row.batch * row.channels * plane_cells(s) <= MOST_ELEMENTS)
        offer_row(list, s, &row, least > TIER_STANDARD ? least : TIER_STANDARD, 0);
}

/* A batch that takes an 8-bit layer past 2^31 elements. */
static void offer_huge_batch(case_list *list, const statement *s, pool_row row)
{
    if (tensor_dtype_size(s->problem.base.dtype) > 1 ||
        strcmp(member_text(row.entry, "tier"), "full") != 0)
        return;
    row.batch = (INT64_C(1) << 31) / (s->input.cells * row.channels) + 2;
    offer_row(list, s, &row, TIER_FULL, INT64_C(4) << 30);
}

/* Ports take other paths for a large tensor, which must meet subnormals, both zeros, extremes and
 * every option too. */
static void offer_in_bulk(case_list *list, const statement *s, derivation derived, tier t)
{
    enum { LEAST_OCTAVE = 16, OCTAVES = 5, RARITY = 4 };
    static const int channels_1_1[] = {3, 16, 35, 64, 72};
    const json_t *entry = s->entry;
    pool_row row = {.entry = entry, .batch = 1, .channels = 1, .derived = derived};
    char name[NAME_SIZE];
    name_row(&row, s, name, sizeof name);
    uint64_t hash = hash_text(name);
    const int64_t cells = plane_cells(s);
    const bool is_chosen = *member_text(entry, "label") || pick(&hash, RARITY) == 0;
    if (!is_chosen || cells > MOST_ELEMENTS / 64 || json_object_get(entry, "batch"))
        return;
    row.layout = ONE_OF(&hash, layouts_1_0);
    row.variant = pick(&hash, 2);
    row.channels = ONE_OF(&hash, channels_1_1);
    row.batch =
        2 + awkward_size(&hash, LEAST_OCTAVE + pick(&hash, OCTAVES)) / (row.channels * cells);
    offer_row(list, s, &row, t, 0);
}

enum { STANDARD_ROUNDS = 2, FULL_ROUNDS = 8 };

/* Edition 1.1 gives the smoke tier one round in each layout. */
static tier tier_of_round(const case_list *list, tier least, int layout, int round)
{
    if (round >= STANDARD_ROUNDS)
        return TIER_FULL;
    return list->edition == EDITION_1_0 || round == layout ? least : TIER_STANDARD;
}

static void offer_entry(case_list *list, const statement *s)
{
    const json_t *entry = s->entry;
    reader r = golden_reader(file_of(entry), entry);
    const tier least = take_word(&r, "tier", tier_names, TIER_COUNT, TIER_STANDARD);
    pool_row row = {.entry = entry,
                    .batch = take_integer(&r, "batch", TENSOR_U16, 0),
                    .channels = take_integer(&r, "channels", TENSOR_U16, 0)};
    const bool is_layer = row.batch;
    const int rounds =
        is_layer || list->selection->tier < TIER_FULL ? STANDARD_ROUNDS : FULL_ROUNDS;
    for (int layout = 0; least <= list->selection->tier && layout < COUNT(layouts_1_0); layout++) {
        row.layout = layouts_1_0[layout];
        for (int round = 0; round < rounds; round++)
            offer_variant(list, s, row, tier_of_round(list, least, layout, round), round);
        if (is_layer)
            offer_huge_batch(list, s, row);
        else if (*member_text(entry, "label"))
            offer_fast_path(list, s, row, least);
    }
}

/* The standard tier has one case in each layout, and one in four of those in bulk. */
static void offer_derived(case_list *list, const statement *s, derivation how)
{
    const json_t *entry = s->entry;
    pool_problem p = s->problem;
    if (!derive_problem(&p, how, 0) || strcmp(member_text(entry, "tier"), "full") == 0)
        return;
    pool_row row = {.entry = entry,
                    .batch = member_integer(entry, "batch"),
                    .channels = member_integer(entry, "channels"),
                    .derived = how};
    char name[NAME_SIZE];
    name_row(&row, s, name, sizeof name);
    const int turn = (int)(hash_text(name) % 4);
    for (int i = 0; i < COUNT(layouts_1_0) * STANDARD_ROUNDS; i++) {
        const tier t = i / 2 == (i + turn) % 2 ? TIER_STANDARD : TIER_FULL;
        row.layout = IN_TURN(i, layouts_1_0);
        if (t <= list->tier)
            offer_variant(list, s, row, t, i / 2);
    }
    offer_in_bulk(list, s, how, turn ? TIER_FULL : TIER_STANDARD);
}

static void offer_recast(case_list *list, const statement *s)
{
    offer_in_bulk(list, s, NOT_DERIVED, TIER_STANDARD);
    for (derivation how = NOT_DERIVED + 1; how < DERIVATION_COUNT; how++)
        offer_derived(list, s, how);
}

static void offer_added(case_list *list, const statement *s)
{
    offer_entry(list, s);
    offer_in_bulk(list, s, NOT_DERIVED, TIER_STANDARD);
}

/* Passes over the entries whose mode no pattern asks for. */
static void offer_file(case_list *list, golden_file *file,
                       void (*offer)(case_list *, const statement *))
{
    const json_t *problems = golden_problems(file);
    for (size_t i = 0; i < json_array_size(problems); i++, scratch_reset()) {
        const statement s = statement_of(json_array_get(problems, i));
        if (may_offer_mode(list, s.problem.mode))
            offer(list, &s);
    }
}

EMBED_TEXT(reported_pool_text, "kernels/pool/reported.json");
static embedded_cases reported_pool_cases = {.text = reported_pool_text};
/* Calls that a cache of plans could confuse, if its key lacks what edition 1.1 added. */
EMBED_TEXT(pool_neighbour_text, "kernels/pool/neighbours.json");
static embedded_cases pool_neighbour_cases = {.text = pool_neighbour_text};
EMBED_TEXT(pool_error_text, "kernels/pool/errors.json");
static embedded_cases pool_error_cases = {.text = pool_error_text};

void pool_offer(case_list *list)
{
    if (list->edition == EDITION_1_0)
        offer_file(list, &pool_goldens, offer_entry);
    if (list->edition == EDITION_1_1 && list->tier > TIER_SMOKE)
        offer_file(list, &pool_goldens, offer_recast);
    if (list->edition == EDITION_1_1)
        offer_file(list, &pool_goldens_1_1, offer_added);
    offer_embedded_cases(list, &reported_pool_cases);
    offer_embedded_cases(list, &pool_neighbour_cases);
    offer_embedded_cases(list, &pool_error_cases);
    if (list->edition == EDITION_1_0)
        offer_pool_extremes(list);
    if (list->edition == EDITION_1_1) {
        offer_pool_accuracy(list);
        offer_vast_planes(list);
        offer_seeded_cases(list);
    }
}
