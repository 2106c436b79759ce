/* Cases of the exact reduction. Each deals a golden's rows out among the ranks, so the expected
 * result is the same for every world. */
#include "rows.h"

#include "runner/cases/goldens.h"

#include <math.h>
#include <string.h>

enum { GOLDEN_ROWS = 12, GOLDEN_COLUMNS = 24, MANY_REPEATS = 1001, ONE_DIMENSION = -1 };

static const char *const kinds[] = {"random", "spread", "cancelling", "ties", "edges", "special"};

typedef enum deal { DEAL_EVEN, DEAL_UNEVEN, DEAL_TO_ONE, DEAL_COUNT } deal;
static const char *const deal_names[DEAL_COUNT] = {"even", "uneven", "lone"};

typedef struct exact_row {
    tensor_dtype dtype;
    tensor_reduction reduction;
    int kind;
    int repeats;     /* Of the golden's rows. With 0, no rank has a row. */
    int64_t columns; /* Or ONE_DIMENSION. They go round the golden's, from `first_column`. */
    int first_column;
    deal deal;
    route route;
    memory_kind memory;
    bool nonblocking;
} exact_row;

/* ---- A row's problem ---- */

static int64_t columns_of(const exact_row *row)
{
    return row->columns == ONE_DIMENSION ? 1 : row->columns;
}

static sample golden_tensor(const exact_row *row, const char *key, int64_t numel)
{
    golden_file *file = is_f8(row->dtype) ? &f8_exact_goldens : &exact_goldens;
    const json_t *problems = golden_problems(file);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *entry = json_array_get(problems, i);
        if (strcmp(member_text(entry, "dtype"), tensor_dtype_name(row->dtype)) != 0 ||
            strcmp(member_text(entry, "reduce"), tensor_reduction_name(row->reduction)) != 0 ||
            strcmp(member_text(entry, "data"), kinds[row->kind]) != 0 ||
            json_integer_value(json_object_get(entry, "repeats")) != larger(row->repeats, 1))
            continue;
        const sample found = golden_sample(file, entry, key, row->dtype);
        if (found.present && sample_numel(&found) == numel)
            return found;
    }
    die("%s: it has no \"%s\" for the %s %s of %s data", golden_path(file), key,
        tensor_dtype_name(row->dtype), tensor_reduction_name(row->reduction), kinds[row->kind]);
}

/* So many rows of a golden's tensor with the row's columns, repeated to fill the shape. */
static sample with_columns(const exact_row *row, const char *key, int rows, int ndim,
                           const int64_t *shape)
{
    const sample golden = golden_tensor(row, key, (int64_t)rows * GOLDEN_COLUMNS);
    const int64_t columns = larger(columns_of(row), 1);
    void *values = scratch(rows * columns * tensor_dtype_size(row->dtype));
    for (int64_t i = 0; i < rows * columns; i++)
        store_bits(row->dtype, values, i,
                   sample_bits(&golden, i / columns * GOLDEN_COLUMNS +
                                            (row->first_column + i % columns) % GOLDEN_COLUMNS));
    return sample_new(row->dtype, ndim, shape, values, rows * columns);
}

/* The rows that come before a rank's. Uneven shares are in the ratio 1, 0, 3, 1, 0, 3... */
static int64_t rows_before(const exact_row *row, int ranks, int rank)
{
    const int64_t rows = (int64_t)row->repeats * GOLDEN_ROWS;
    if (row->deal == DEAL_TO_ONE)
        return rank > ranks / 2 ? rows : 0;
    if (row->deal == DEAL_EVEN)
        return rows * rank / ranks;
    return rows * (rank / 3 * 4 + (rank % 3 != 0)) / (ranks / 3 * 4 + (ranks % 3 != 0));
}

static coll_problem outline(const exact_row *row, int ranks)
{
    coll_problem p = coll_problem_new(OP_ALLREDUCE_EXACT, row->dtype, ranks);
    p.reduction = row->reduction;
    p.nonblocking = row->nonblocking;
    p.route = row->route;
    p.base.memory = row->memory;
    return p;
}

static const problem *build(const test_case *c, int rank)
{
    const exact_row *row = c->row;
    const int ndim = row->columns == ONE_DIMENSION ? 1 : 2;
    const int64_t shape[] = {(int64_t)row->repeats * GOLDEN_ROWS, row->columns};
    const sample all = with_columns(row, "input", GOLDEN_ROWS, ndim, shape);
    coll_problem p = outline(row, c->ranks);
    for (int r = 0; r < c->ranks; r++) {
        /* The last rank's rows come first, so that their order changes with the world. */
        const int place = row->deal == DEAL_EVEN ? c->ranks - 1 - r : r;
        const int64_t first = rows_before(row, c->ranks, place);
        p.base.inputs[r] = sample_rows(&all, first, rows_before(row, c->ranks, place + 1) - first);
    }
    p.base.expect[rank] = with_columns(row, "expect", 1, ndim - 1, shape + 1);
    if (!row->repeats) {
        void *value = scratch(sizeof(double));
        store_bits(row->dtype, value, 0,
                   bits_of(row->dtype, row->reduction == TENSOR_AVG ? NAN : 0));
        p.base.expect[rank] = sample_new(row->dtype, ndim - 1, shape + 1, value, 1);
    }
    return scratch_copy(&p, sizeof p);
}

/* ---- The table ---- */

/* The choices that a row leaves open follow from a hash of the rest. */
static void offer(case_list *list, exact_row row, tier t)
{
    static const memory_kind memories[] = {MEMORY_ALIGNED,   MEMORY_UNALIGNED, MEMORY_PAGE_END,
                                           MEMORY_STRIDED,   MEMORY_REVERSED,  MEMORY_OWNED,
                                           MEMORY_READ_ONLY, MEMORY_PADDED,    MEMORY_MIXED};
    const int64_t fixed[] = {row.dtype,   row.reduction,    row.kind,   row.repeats,
                             row.columns, row.first_column, list->ranks};
    uint64_t hash = 0;
    for (int i = 0; i < COUNT(fixed); i++)
        hash = hash_mix(hash ^ (uint64_t)fixed[i]);
    row.deal = pick(&hash, DEAL_COUNT);
    row.memory = ONE_OF(&hash, memories);
    row.nonblocking = pick(&hash, 4) == 0;
    /* Tiny chunks would make a wide case slow. */
    row.route =
        row.columns > GOLDEN_COLUMNS ? routes_1_0[pick(&hash, 2)] : ONE_OF(&hash, routes_1_0);

    const int64_t shape[] = {(int64_t)row.repeats * GOLDEN_ROWS, row.columns};
    const coll_problem p = {.base = {.dtype = row.dtype, .ranks = list->ranks},
                            .op = OP_ALLREDUCE_EXACT,
                            .reduction = row.reduction};
    char name[NAME_SIZE];
    coll_name(&p.base, name, sizeof name);
    append(name, sizeof name, ".");
    append_extents(name, sizeof name, row.columns == ONE_DIMENSION ? 1 : 2, shape);
    append(name, sizeof name, ".%s.%s%d.%s.%s%s", deal_names[row.deal], kinds[row.kind],
           row.first_column, memory_names[row.memory], route_names[row.route],
           row.nonblocking ? ".nonblocking" : "");
    const int64_t bytes = larger(shape[0], 1) * columns_of(&row) * dtype_table[row.dtype].size;
    offer_case(list,
               (test_case){.name = name, .tier = t, .bytes = bytes, .build = build, .row = &row},
               sizeof row);
}

/* The library treats up to 8 columns in one way and more in another, 1024 rows or more of a few
 * columns in a third, and 32768 columns at a time. */
static void offer_shapes(case_list *list, exact_row row, int turn)
{
    static const struct {
        int repeats;
        int64_t columns;
    } shapes[] = {{1, ONE_DIMENSION}, {1, 8}, {MANY_REPEATS, ONE_DIMENSION},
                  {MANY_REPEATS, 3},  {1, 9}, {0, 5},
                  {MANY_REPEATS, 9},  {1, 0}, {0, 30},
                  {1, 32769}};
    enum { SMALL_SHAPES = 6 };
    row.repeats = 1;
    row.columns = GOLDEN_COLUMNS;
    offer(list, row,
          (row.kind + row.dtype) % 2 == (row.reduction == TENSOR_AVG) ? TIER_SMOKE : TIER_STANDARD);
    for (int i = 0; i < COUNT(shapes); i++) {
        const bool is_standard = i == (turn + turn / COUNT(shapes) + list->ranks) % COUNT(shapes);
        row.repeats = shapes[i].repeats;
        row.columns = shapes[i].columns;
        row.first_column = (5 * turn + 8 * list->ranks + i) % GOLDEN_COLUMNS;
        offer(list, row,
              i < SMALL_SHAPES && i == turn % 13 ? TIER_SMOKE
              : is_standard                      ? TIER_STANDARD
                                                 : TIER_FULL);
    }
}

static void offer_types(case_list *list, const tensor_dtype *floats, int count)
{
    for (int turn = 0; turn < 2 * count * COUNT(kinds); turn++)
        offer_shapes(list,
                     (exact_row){.dtype = floats[turn / 2 % count],
                                 .reduction = turn % 2 ? TENSOR_AVG : TENSOR_SUM,
                                 .kind = turn / 2 / count},
                     turn);
}

void offer_exact(case_list *list)
{
    if (!may_offer_op(list, TIER_SMOKE, OP_ALLREDUCE_EXACT))
        return;
    offer_types(list, floats_1_0, COUNT(floats_1_0));
    offer_types(list, floats_1_1, COUNT(floats_1_1));
}
