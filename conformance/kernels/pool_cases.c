/* Pooling cases: each golden problem's planes, dealt out to batches and channels in both layouts.
 */
#include "kernels.h"

#include "planes.h"
#include "runner/case_file.h"
#include "runner/goldens.h"

#include <inttypes.h>
#include <string.h>

/* Either side of every vector width, for every type. */
static const int channel_counts[] = {1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129};
static const int smoke_channel_counts[] = {9, 11, 17};
#define FAST_PATH_CHANNELS 128
/* Wide planes get fewer channels, so that a tensor has about this many elements at most. */
#define ELEMENT_BUDGET 100000

typedef struct pool_row {
    const json_t *entry;
    tensor_layout layout;
    int64_t batch, channels;
    memory_kind memory;
    /* Max gives indices, and its gradient takes them. The other gradients go without the input. */
    bool variant;
} pool_row;

static extents take_extents(reader *r, const char *key)
{
    extents e = {.cells = 1};
    e.rank = read_integers(r, key, take_required(r, key), 1, TENSOR_MAX_SPATIAL, e.sizes);
    for (int i = 0; i < e.rank; i++)
        e.cells *= e.sizes[i];
    return e;
}

static dealing dealing_of(const pool_row *row)
{
    return (dealing){row->layout, row->batch, row->channels, member_integer(row->entry, "planes")};
}

/* Everything but the data. */
static problem outline(const pool_row *row, extents *input, extents *result)
{
    reader r = {.file = golden_path(GOLDEN_POOL), .name = "a problem", .object = row->entry};
    problem p = problem_new(OP_POOL, take_dtype(&r, "dtype", -1), 1);
    read_pool_options(&r, &p);
    p.pool.layout = row->layout;
    p.memory = row->memory;
    *input = take_extents(&r, "input_size");
    *result = take_extents(&r, "result_size");
    const dealing to = dealing_of(row);
    *p.inputs = shape_only(&to, p.dtype, input);
    return p;
}

static sample dealt(const pool_row *row, const char *key, tensor_dtype dtype, const extents *plane)
{
    const sample stored = golden_sample(GOLDEN_POOL, row->entry, key, dtype);
    const dealing to = dealing_of(row);
    return deal(&to, &stored, plane);
}

static sample dealt_result(const pool_row *row, tensor_dtype dtype, const extents *plane)
{
    const sample exact = golden_sample(GOLDEN_POOL, row->entry, "exact", TENSOR_F64);
    const dealing to = dealing_of(row);
    return exact.present ? deal_exact(&to, &exact, dtype, plane)
                         : dealt(row, "expect", dtype, plane);
}

static problem build(const test_case *c, int rank)
{
    (void)rank;
    const pool_row *row = c->row;
    extents input, result;
    problem p = outline(row, &input, &result);
    const bool backward = p.pass == TENSOR_PORT_BACKWARD, max = p.pool.mode == TENSOR_POOL_MAX;
    *p.expect = dealt_result(row, p.dtype, backward ? &input : &result);
    p.grad_output = dealt(row, "grad_output", p.dtype, &result);
    if (p.pass == TENSOR_PORT_UNPOOL || row->variant)
        p.indices = dealt(row, "indices", TENSOR_I64, backward ? &result : &input);
    if (row->variant)
        p.expect_indices = dealt(row, "expect_indices", TENSOR_I64, &result);

    if (!backward || p.pool.mode == TENSOR_POOL_LP || (max && !row->variant)) {
        *p.inputs = dealt(row, "input", p.dtype, &input);
    } else if (!row->variant) {
        /* The gradient of a sum or an average must not depend on the input's values. */
        p.inputs->runs->period = 1;
        p.inputs->runs->values = memset(scratch(sizeof(double)), 0xff, sizeof(double));
    }
    if (is_float(p.dtype) && !max && strcmp(member_text(row->entry, "label"), "large-window") == 0)
        p.rule = RULE_POOL_ACCUMULATE;
    return p;
}

/* ---- Names ---- */

static void append_axes(char *name, size_t size, const char *label, int rank, const int64_t *values)
{
    if (values[0] == TENSOR_AUTO)
        return;
    append(name, size, "%s", label);
    append_extents(name, size, rank, values);
}

void name_pool_problem(const problem *p, char *name, size_t size)
{
    const tensor_pool_options *o = &p->pool;
    const int rank = p->inputs->ndim - 2;
    problem_name(p, name, size);
    append(name, size, ".");
    append_extents(name, size, p->inputs->ndim, p->inputs->shape);
    append_axes(name, size, ".k", rank, o->kernel);
    append_axes(name, size, ".s", rank, o->stride);
    append_axes(name, size, ".d", rank, o->dilation);
    append_axes(name, size, o->window == TENSOR_WINDOW_ADAPTIVE ? ".adaptive" : ".to", rank,
                o->output_size);
    append_axes(name, size, ".pad", rank, o->pad_begin);
    append_axes(name, size, "_", rank, o->pad_end);
    if (o->kernel[0] != TENSOR_AUTO && o->padding != TENSOR_PAD_EXPLICIT)
        append(name, size, ".%s", padding_names[o->padding]);
    append(name, size, "%s%s%s", o->window == TENSOR_WINDOW_GLOBAL ? ".global" : "",
           o->ceil_mode ? ".ceil" : "", o->include_pad ? ".include_pad" : "");
    if (o->divisor != TENSOR_AUTO)
        append(name, size, ".divisor%" PRId64, o->divisor);
    if (o->zero_point)
        append(name, size, ".zero_point%d", o->zero_point);
    if (o->mode == TENSOR_POOL_LP)
        append(name, size, ".p%g", o->p);
}

static void name_row(const pool_row *row, char *name, size_t size)
{
    extents input, result;
    const problem p = outline(row, &input, &result);
    const char *label = member_text(row->entry, "label");
    name_pool_problem(&p, name, size);
    if (row->variant && p.pool.mode != TENSOR_POOL_LP && p.pass != TENSOR_PORT_UNPOOL)
        append(name, size, "%s",
               p.pool.mode == TENSOR_POOL_MAX   ? ".indices"
               : p.pass == TENSOR_PORT_BACKWARD ? ".no_input"
                                                : "");
    append(name, size, ".%s.%s%s%s", member_text(row->entry, "data"), memory_names[row->memory],
           *label ? "." : "", label);
}

/* ---- The table ---- */

static void offer_row(case_list *list, const pool_row *row, tier t, int64_t huge)
{
    char name[NAME_SIZE];
    name_row(row, name, sizeof name);
    offer_case(list, (test_case){.name = name, .tier = t, .huge = huge, .build = build, .row = row},
               sizeof *row);
}

/* The cells in the larger of the input's plane and the result's. */
static int64_t plane_cells(const pool_row *row)
{
    extents input, result;
    outline(row, &input, &result);
    return input.cells > result.cells ? input.cells : result.cells;
}

/* The choices follow from the problem's own name, so a new problem changes no other's cases. */
static void offer_variant(case_list *list, pool_row row, tier t, int round)
{
    char name[NAME_SIZE];
    name_row(&row, name, sizeof name);
    uint64_t hash = hash_text(name) + round;
    const int64_t cells = plane_cells(&row);

    row.variant = round % 2;
    row.memory = pick(&hash, MEMORY_COUNT);
    if (!row.batch) {
        int choices = COUNT(channel_counts);
        while (choices > 3 && 2 * cells * channel_counts[choices - 1] > ELEMENT_BUDGET)
            choices--;
        row.batch = 2 + pick(&hash, 2);
        row.channels = t == TIER_SMOKE && choices > 6
                           ? smoke_channel_counts[pick(&hash, COUNT(smoke_channel_counts))]
                           : channel_counts[pick(&hash, choices)];
    }
    offer_row(list, &row, t, 0);
}

/* A port's fastest path tends to need dense, aligned memory and whole vectors of channels. Chance
 * seldom gives all of those at once, so each named edge gets a case that has them. */
static void offer_fast_path(case_list *list, pool_row row, tier least)
{
    row.batch = 2;
    row.channels = FAST_PATH_CHANNELS;
    row.memory = MEMORY_ALIGNED;
    if (row.batch * row.channels * plane_cells(&row) <= ELEMENT_BUDGET)
        offer_row(list, &row, least > TIER_STANDARD ? least : TIER_STANDARD, 0);
}

/* A batch that takes an 8-bit layer past 2^31 elements. */
static void offer_huge_batch(case_list *list, pool_row row)
{
    extents input, result;
    const problem p = outline(&row, &input, &result);
    if (tensor_dtype_size(p.dtype) > 1 || strcmp(member_text(row.entry, "tier"), "full") != 0)
        return;
    row.batch = (INT64_C(1) << 31) / (input.cells * row.channels) + 2;
    offer_row(list, &row, TIER_FULL, INT64_C(4) << 30);
}

static void offer_entry(case_list *list, const json_t *entry)
{
    enum { STANDARD_ROUNDS = 2, FULL_ROUNDS = 8 };
    reader r = {.file = golden_path(GOLDEN_POOL), .name = "a problem", .object = entry};
    const tier least = take_word(&r, "tier", tier_names, TIER_COUNT, TIER_STANDARD);
    pool_row row = {.entry = entry,
                    .batch = take_integer(&r, "batch", TENSOR_U16, 0),
                    .channels = take_integer(&r, "channels", TENSOR_U16, 0)};
    const bool is_layer = row.batch;
    const int rounds = is_layer || options.tier < TIER_FULL ? STANDARD_ROUNDS : FULL_ROUNDS;
    for (int layout = 0; least <= options.tier && layout < COUNT(layout_names); layout++) {
        row.layout = layout;
        for (int round = 0; round < rounds; round++)
            offer_variant(list, row, round < STANDARD_ROUNDS ? least : TIER_FULL, round);
        if (is_layer)
            offer_huge_batch(list, row);
        else if (*member_text(entry, "label"))
            offer_fast_path(list, row, least);
    }
}

EMBED_TEXT(pool_edge_cases, "kernels/reported.json");
EMBED_TEXT(pool_error_cases, "kernels/errors.json");

void offer_pool_cases(case_list *list)
{
    const json_t *problems = golden_problems(GOLDEN_POOL);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        offer_entry(list, json_array_get(problems, i));
        scratch_reset();
    }
    static json_t *reported, *errors;
    offer_embedded_cases(list, pool_edge_cases, &reported);
    offer_embedded_cases(list, pool_error_cases, &errors);
    offer_pool_extremes(list);
    offer_pool_accuracy(list);
}
