/* Pooling cases about precision and range: long sums, and Lp of very large and very small cells.
 * Their exact results come from the extended-precision arithmetic of the bounds. */
#include "pool.h"

#include "planes.h"
#include "runner/judge/bound.h"

#include <math.h>

/* Each list has an entry for each spatial axis, or is left out. Without a kernel the window is
 * adaptive if there is an output size, and otherwise global. */
typedef struct geometry {
    int64_t input[TENSOR_MAX_SPATIAL], output[TENSOR_MAX_SPATIAL];
    int64_t kernel[TENSOR_MAX_SPATIAL], stride[TENSOR_MAX_SPATIAL], dilation[TENSOR_MAX_SPATIAL];
    int64_t pad[TENSOR_MAX_SPATIAL];
} geometry;

typedef struct accuracy_row {
    const geometry *geometry;
    pool_mode mode;
    tensor_dtype dtype;
    double p;
    bool is_long; /* Otherwise it is about Lp's range. */
    replication to;
} accuracy_row;

/* ---- Data ---- */

enum { LARGE_FIRST, LARGE_LAST, LARGE_INSIDE, TENTHS, UNIFORM, LONG_PLANES };

static long double uniform(uint64_t seed)
{
    return (long double)(hash_mix(seed) >> 11) * 0x1p-53L;
}

/* Each small term is just too small to change the large one. So a sum loses one rounding for each
 * addition that the large term passes through, which is what pool.accuracy limits. */
static long double long_term(tensor_dtype dtype, int plane, int64_t cell, int64_t cells)
{
    if (plane >= TENTHS)
        return plane == TENTHS ? 0.1L : uniform(cell) / 4;
    const int64_t large = plane == LARGE_FIRST ? 0 : plane == LARGE_LAST ? cells - 1 : cells / 3;
    return 0x1p13L * (cell == large ? 1 : dtype == TENSOR_F64 ? 0x1.fp-54L : 0x1.fp-25L);
}

enum { TENS, HUNDREDTHS, VAST, TINY, SUBNORMAL, SPREAD, NEAR_TIES, SPECIAL, RANGE_PLANES };

static long double range_cell(tensor_dtype dtype, int plane, int64_t cell)
{
    static const long double special[] = {0, 0, 0, 1e-4L, 3, 3, 6e4L, INFINITY, NAN};
    const float_format *f = format_of(dtype);
    const long double u = uniform(cell * RANGE_PLANES + plane), sign = hash_mix(cell) % 3 ? -1 : 1;
    switch (plane) {
    case TENS: return sign * (20 + 10 * u);
    case HUNDREDTHS: return sign * (20 + 10 * u) / 1000;
    case VAST: return sign * u * f->largest / 64;
    case TINY: return sign * (1 + u) * 1024 * f->smallest_normal;
    case SUBNORMAL: return sign * u * f->smallest_normal;
    case SPREAD: return sign * powl(f->largest / 64, u) * powl(f->smallest_normal, 1 - u);
    case NEAR_TIES: return u < 0.4L ? 0 : sign * (1 - ldexpl((int)(5 * u) - 2, -f->precision));
    default: return sign * special[(int)(u * (cell < 16 ? 7 : COUNT(special)))];
    }
}

static long double element_of(const accuracy_row *row, bool is_gradient, int plane, int64_t cell,
                              int64_t cells)
{
    if (!row->is_long)
        return is_gradient ? 4 * uniform(~cell) - 1 : range_cell(row->dtype, plane, cell);
    const long double term = long_term(row->dtype, plane, cell, cells);
    return row->mode == MODE_LP ? sqrtl(term) : term;
}

static sample planes_of(const accuracy_row *row, bool is_gradient, const extents *plane)
{
    sample s = bare_planes(row->to.planes, row->dtype, plane);
    void *values = sample_allocate(&s);
    for (int64_t i = 0; i < s.runs->count; i++)
        store_bits(s.dtype, values, i,
                   bits_of(s.dtype, element_of(row, is_gradient, (int)(i / plane->cells),
                                               i % plane->cells, plane->cells)));
    return s;
}

/* ---- Problems ---- */

static int64_t or_auto(int64_t value)
{
    return value ? value : TENSOR_AUTO;
}

/* Everything but the data. */
static pool_problem outline(const accuracy_row *row, extents *input, extents *pooled)
{
    const geometry *g = row->geometry;
    pool_problem p = pool_problem_new(row->mode, row->dtype);
    tensor_pool_options *o = &p.pool;
    p.base.rule = row->is_long ? RULE_POOL_ACCURACY : NO_RULE;
    o->p = row->p;
    o->layout = row->to.layout;
    o->window = *g->kernel   ? TENSOR_WINDOW_FIXED
                : *g->output ? TENSOR_WINDOW_ADAPTIVE
                             : TENSOR_WINDOW_GLOBAL;
    o->padding = *g->pad ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    const int rank = g->input[2] ? 3 : g->input[1] ? 2 : 1;
    *input = (extents){rank, {0}, 1};
    for (int a = 0; a < rank; a++) {
        input->cells *= input->sizes[a] = g->input[a];
        o->output_size[a] = or_auto(g->output[a]);
        o->kernel[a] = or_auto(g->kernel[a]);
        o->stride[a] = or_auto(g->stride[a]);
        o->dilation[a] = or_auto(g->dilation[a]);
        o->pad_begin[a] = o->pad_end[a] = or_auto(g->pad[a]);
    }
    *p.base.inputs = shape_only(&row->to, p.base.dtype, input);
    pool_task task;
    pool_task_of(&p, &task);
    *pooled = pooled_extents(&task.r);
    return p;
}

static const problem *build(const test_case *c, int rank)
{
    (void)rank;
    const accuracy_row *row = c->row;
    extents input, pooled;
    pool_problem p = outline(row, &input, &pooled);
    const bool backward = p.pass == TENSOR_PORT_BACKWARD;
    const extents *result = backward ? &input : &pooled;

    /* First as a problem of just the planes. */
    p.pool.layout = TENSOR_CHANNELS_FIRST;
    *p.base.inputs = planes_of(row, false, &input);
    if (backward)
        p.grad_output = planes_of(row, true, &pooled);
    *p.base.expect = bare_planes(row->to.planes, p.base.dtype, result);
    const int64_t count = sample_numel(p.base.expect);
    double *values = scratch(count * sizeof *values);
    const criteria by = {.info = &numerics_of_the_rules, .edition = EDITION_1_1};
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)pool_bound(&p.base, 0, i, &by, false).value;
    const sample exact = sample_new(TENSOR_F64, 1, &count, values, count);

    p.pool.layout = row->to.layout;
    *p.base.inputs = replicate(&row->to, p.base.inputs, &input);
    p.grad_output = replicate(&row->to, &p.grad_output, &pooled);
    *p.base.expect = replicate_exact(&row->to, &exact, p.base.dtype, result);
    return scratch_copy(&p, sizeof p);
}

/* ---- The table ---- */

/* Planes, narrow pixels and wide ones, which a port is likely to sum along different axes. */
static void offer(case_list *list, accuracy_row row, tier t)
{
    const int planes = row.is_long ? LONG_PLANES : RANGE_PLANES;
    const replication tensors[] = {replication_new(TENSOR_CHANNELS_FIRST, 1, 9, planes),
                                   replication_new(TENSOR_CHANNELS_LAST, 4, 2, planes),
                                   replication_new(TENSOR_CHANNELS_LAST, 1, 24, planes)};
    for (int i = 0; i < COUNT(tensors); i++) {
        char name[NAME_SIZE];
        extents input, pooled;
        row.to = tensors[i];
        const pool_problem p = outline(&row, &input, &pooled);
        name_pool_problem(&p, name, sizeof name);
        append(name, sizeof name, row.is_long ? ".long-sum" : ".whole-range");
        const int64_t bytes =
            replicated_bytes(&row.to, row.dtype, larger(input.cells, pooled.cells));
        offer_case(
            list, (test_case){.name = name, .tier = t, .bytes = bytes, .build = build, .row = &row},
            sizeof row);
    }
    scratch_reset();
}

/* Long in each axis, and at each kind of step from one window to the next. */
static const geometry long_windows[] = {
    {.input = {70, 71}},
    {.input = {20011}},
    {.input = {700, 3, 2}},
    {.input = {3001}, .output = {2}},
    {.input = {1050, 5}, .kernel = {1000, 3}, .stride = {50, 1}},
    {.input = {1000, 18}, .kernel = {1000, 2}, .stride = {1, 2}},
    {.input = {1000, 20}, .kernel = {1000, 17}, .stride = {1, 3}},
    {.input = {2, 1008}, .kernel = {2, 1000}, .stride = {1, 1}},
    {.input = {1517}, .kernel = {1500}, .stride = {2}},
    {.input = {3020}, .kernel = {1000}, .stride = {5}, .dilation = {3}},
};
/* The 16-bit types show a drift only when it is far larger. */
static const geometry longest_window = {.input = {500, 520}};
/* Many windows hold each cell. */
static const geometry long_overlaps[] = {
    {.input = {3}, .kernel = {1001}, .stride = {1}, .pad = {1000}},
    {.input = {3}, .kernel = {2000}, .stride = {2}, .pad = {1999}},
    {.input = {2, 2}, .kernel = {600, 2}, .stride = {1, 1}, .pad = {599, 1}},
    {.input = {2}, .output = {2500}},
};
static const geometry lp_windows[] = {
    {.input = {4, 10}, .kernel = {2, 2}},
    {.input = {3, 7}, .kernel = {3, 3}, .stride = {1, 1}, .pad = {1, 1}},
    {.input = {17, 19}},
};

static const pool_mode sums[] = {MODE_AVG, MODE_SUM, MODE_LP};
static const pool_mode gradients[] = {MODE_MAX_BACKWARD, MODE_AVG_BACKWARD, MODE_SUM_BACKWARD,
                                      MODE_LP_BACKWARD};

static void offer_long_sums(case_list *list, tensor_dtype dtype)
{
    const bool is_half = tensor_dtype_size(dtype) == 2, is_usual = dtype == TENSOR_F32;
    accuracy_row row = {&longest_window, MODE_AVG, dtype, 2, .is_long = true};
    offer(list, row, dtype == TENSOR_F64 ? TIER_FULL : TIER_STANDARD);
    for (int i = 0; !is_half && i < COUNT(long_windows); i++)
        for (int m = 0; m < COUNT(sums); m++) {
            row.mode = sums[m];
            row.geometry = &long_windows[i];
            offer(list, row,
                  is_usual && i == 0 && row.mode == MODE_AVG ? TIER_SMOKE
                  : is_usual || row.mode == MODE_SUM         ? TIER_STANDARD
                                                             : TIER_FULL);
        }
    for (int i = 0; !is_half && i < COUNT(long_overlaps); i++)
        for (int m = 0; m < COUNT(gradients); m++) {
            row.mode = gradients[m];
            row.geometry = &long_overlaps[i];
            offer(list, row, TIER_STANDARD);
        }
}

static void offer_lp_ranges(case_list *list, tensor_dtype dtype)
{
    static const double exponents[] = {1, 1.5, 2, 3, 32, 200, 1e4, 1e9, INFINITY};
    for (const double *p = exponents; p < exponents + COUNT(exponents); p++)
        for (int i = 0; i < COUNT(lp_windows); i++) {
            const bool is_basic = dtype == TENSOR_F32 && i == 0 && (*p == 32 || isinf(*p));
            accuracy_row row = {&lp_windows[i], MODE_LP, dtype, .p = *p};
            offer(list, row, is_basic ? TIER_SMOKE : TIER_STANDARD);
            /* A gradient's bound costs the square of its window. */
            row.mode = MODE_LP_BACKWARD;
            if (*row.geometry->kernel || *p == 2 || isinf(*p))
                offer(list, row,
                      is_basic                ? TIER_SMOKE
                      : *row.geometry->kernel ? TIER_STANDARD
                                              : TIER_FULL);
        }
}

void offer_pool_accuracy(case_list *list)
{
    for (int i = 0; i < COUNT(floats_1_0); i++) {
        offer_long_sums(list, floats_1_0[i]);
        offer_lp_ranges(list, floats_1_0[i]);
    }
}
