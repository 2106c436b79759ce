/* Max with indices, unpool and the gradients of max and Lp on the CPU, against the suite's
 * reference in f64, and the check of indices. POOL_SEEDS sets how many problems are drawn, for a
 * longer hunt. */
#include "layers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const layer layers[] = {
    {2, 35, {{8, 2, 2, 0, 1}, {8, 2, 2, 0, 1}}},   /* Small planes. */
    {1, 3, {{70, 3, 2, 1, 1}, {140, 3, 2, 1, 1}}}, /* Long rows, in several boxes. */
    {1, 34, {{9, 9, 1, 4, 1}, {12, 9, 1, 4, 1}}},  /* Split. */
    {1, 1, {{24, 9, 1, 0, 1}, {45, 9, 1, 0, 1}}},  /* Split, without tiles. */
    {1, 2, {{40, 0, 2, 0, 1}, {75, 0, 2, 0, 1}}},  /* Windows across the lanes. */
    {1, 70, {{300, 0, 1, 0, 1}}},                  /* Many lists of taps. */
    {1, 17, {{2500, 3, 2, 1, 1}}},                 /* Boxes within a row. */
    {1, 17, {{1, 3, 1, 2, 1}, {700, 3, 2, 1, 1}}}, /* One row, which is pooled thrice. */
    {1, 1, {{600, 280, 1, 0, 1}}},                 /* Sums that carry. */
    {1, 5, {{60, 2, 5, 1, 2}, {50, 3, 4, 0, 3}}},  /* Cells in no window. */
    {1, 16, {{5, 3, 2, 1, 1}, {24, 3, 2, 1, 1}, {20, 2, 2, 0, 1}}}, /* Boxes within a slab. */
    {1, 16, {{3, 1, 1, 0, 1}, {30, 3, 2, 1, 1}, {20, 3, 2, 1, 1}}}, /* A ring within a slab. */
    {2, 50, {{13, 2, 2, 0, 1}, {30, 3, 3, 1, 1}}}, /* Spread, with a row left over. */
    {1, 3, {{9, 3, 3, 0, 1}, {40, 3, 3, 0, 1}}},   /* Few channels. */
    {1, 43, {{4, 2, 2, 0, 1}, {23, 3, 2, 1, 1}}},  /* A batch, and tails of several turns. */
    {1, 20, {{2000, 40, 15, 0, 1}}},               /* Few values in a long ring. */
};
enum { LAYERS = sizeof layers / sizeof *layers };

static uint64_t problem_count(void)
{
    const char *seeds = getenv("POOL_SEEDS");
    return 2 * LAYERS + (seeds ? strtoull(seeds, NULL, 10) : 40);
}

/* Each layer twice, and then drawn problems. */
static problem problem_for(uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype)
{
    return seed < 2 * LAYERS ? problem_of(&layers[seed / 2], mode, dtype)
                             : draw_problem(seed, mode, dtype, 8000);
}

/* Values that every type holds. The greater are rarer, so that long windows have late winners. In
 * some problems the greatest is a zero of either sign, and in some there are NaNs. */
static double *draw_ties(uint64_t seed, tensor_dtype dtype, int64_t count)
{
    double *values = calloc(count, sizeof *values);
    cr_assert_not_null(values);
    const int64_t kind = tensor_dtype_is_float(dtype) ? draw(&seed, 0, 3) : 0;
    const int lowest = dtype == TENSOR_U8 ? 0 : kind == 1 ? -7 : -2;
    for (int64_t i = 0; i < count; i++) {
        values[i] = lowest + __builtin_ctzll(draw(&seed, 0, 127) | 128);
        if (kind && draw(&seed, 0, 1) && values[i] == 0)
            values[i] = -0.0;
        if (kind == 2 && draw(&seed, 0, 60) == 0)
            values[i] = i % 2 ? NAN : -NAN;
        if (kind == 3 && dtype != TENSOR_F8E4M3 && draw(&seed, 0, 2))
            values[i] = draw(&seed, 0, 200) ? -INFINITY : INFINITY;
    }
    return values;
}

/* Rounds the values to a type, in place. */
static double *rounded(double *values, int64_t count, tensor_dtype dtype)
{
    tensor_t *wide, *narrow;
    assert_ok(tensor_wrap(&wide, NULL, values, TENSOR_F64, 1, &count, NULL));
    assert_ok(tensor_new(&narrow, NULL, dtype, 1, &count));
    assert_ok(tensor_copy(narrow, wide));
    assert_ok(tensor_copy(wide, narrow));
    tensor_free(wide);
    tensor_free(narrow);
    return values;
}

static void check_max(const problem *p, uint64_t seed, const setting *settings, int count)
{
    problem wide = *p;
    wide.dtype = TENSOR_F64;
    const bool has_gradient = tensor_dtype_is_float(p->dtype) && tensor_dtype_size(p->dtype) > 1;
    double *x = draw_ties(seed, p->dtype, p->inputs), *at = calloc(p->outputs, sizeof *at);
    double *g = draw_ties(0, TENSOR_U8, p->outputs), *y = run_forward(&wide, *settings, x, at);
    double *spread = run_unpool(&wide, *settings, g, at);
    double *dx =
        has_gradient ? rounded(run_backward(&wide, *settings, g, x), p->inputs, p->dtype) : NULL;
    for (const setting *how = settings + 1; how < settings + count; how++) {
        double *found = calloc(p->outputs, sizeof *found);
        compare_values("max", seed, *how, run_forward(p, *how, x, found), y, p->outputs, -1);
        compare_values("index", seed, *how, found, at, p->outputs, 0);
        compare_values("unpool", seed, *how, run_unpool(p, *how, g, at), spread, p->inputs, -1);
        if (dx)
            compare_values("gradient", seed, *how, run_backward(p, *how, g, x), dx, p->inputs, 0);
    }
    double *const all[] = {x, at, g, y, spread, dx};
    for (int i = 0; i < 6; i++)
        free(all[i]);
}

/* The gradients are not negative, so a cell's shares have one sign and do not cancel. */
static void check_lp(const problem *p, uint64_t seed, const setting *settings, int count)
{
    problem own = *p;
    own.options.p = (double[]){2, 2, 1, 1.5, 3, 4, INFINITY}[seed % 7];
    problem wide = own;
    wide.dtype = TENSOR_F64;
    const double tolerance = tensor_dtype_size(p->dtype) == 2 ? 0x1p-7 : 0x1p-16;
    double *x = draw_ties(seed, p->dtype, p->inputs), *g = draw_ties(0, TENSOR_U8, p->outputs);
    /* A few cells become so small that their windows need scaling. */
    for (int64_t i = 0; i < p->inputs; i++)
        if (!isfinite(x[i]))
            x[i] = x[i] < 0 || p->dtype == TENSOR_F16 ? 0 : 0x1p-120;
    double *dx = run_backward(&wide, *settings, g, x);
    for (const setting *how = settings + 1; how < settings + count; how++)
        compare_values("Lp", seed, *how, run_backward(&own, *how, g, x), dx, p->inputs, tolerance);
    free(x);
    free(g);
    free(dx);
}

/* Some settings have strides. */
static void check_all(tensor_pool_mode mode,
                      void (*check)(const problem *, uint64_t, const setting *, int))
{
    static const tensor_dtype floats[] = {TENSOR_F32, TENSOR_BF16, TENSOR_F64, TENSOR_F16};
    setting settings[MOST_SETTINGS];
    const int count = open_settings(settings);
    for (uint64_t seed = 0; seed < problem_count(); seed++) {
        const tensor_dtype dtype = seed < 2 * LAYERS        ? floats[seed % 2]
                                   : mode == TENSOR_POOL_LP ? floats[seed % 4]
                                                            : pool_dtype(seed, false);
        const problem p = problem_for(seed, mode, dtype);
        for (int i = 1; i < count; i++)
            settings[i].strides_seed = (seed + i) % 5 ? 0 : seed + i;
        check(&p, seed, settings, count);
    }
    close_settings(settings, count);
}

Test(indices, max_unpool_and_gradient_match_the_reference)
{
    check_all(TENSOR_POOL_MAX, check_max);
}

Test(indices, the_gradient_of_lp_matches_the_reference)
{
    check_all(TENSOR_POOL_LP, check_lp);
}

/* The planes are all one row of memory, whose last cell but one is the greatest. */
Test(indices, windows_too_wide_for_a_tile_are_pooled_in_place)
{
    enum { CELLS = 200000, PLANES = 32 };
    tensor_t *row, *input, *output, *indices;
    assert_ok(tensor_new(&row, NULL, TENSOR_F32, 1, SHAPE(CELLS)));
    assert_ok(tensor_fill(row, 0));
    ((float *)tensor_data(row))[CELLS - 2] = 1;
    assert_ok(tensor_view(&input, row, 0, TENSOR_F32, 3, SHAPE(1, PLANES, CELLS), SHAPE(0, 0, 1)));
    assert_ok(tensor_new(&output, NULL, TENSOR_F32, 0, NULL));
    assert_ok(tensor_new(&indices, NULL, TENSOR_I64, 0, NULL));
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.kernel[0] = 2;
    options.stride[0] = 5;
    options.dilation[0] = CELLS - 7;
    assert_ok(tensor_pool(output, indices, input, &options));
    cr_assert_eq(tensor_numel(indices), 2 * PLANES);
    for (int i = 0; i < 2 * PLANES; i++)
        cr_assert_eq(((int64_t *)tensor_data(indices))[i], i % 2 ? CELLS - 2 : 0, "output %d", i);
    tensor_t *const all[] = {row, input, output, indices};
    for (int i = 0; i < 4; i++)
        tensor_free(all[i]);
}

/* ---- The check of indices ---- */

static tensor_t *dense(const problem *p, tensor_dtype dtype, const int64_t *shape)
{
    const bool last = p->options.layout == TENSOR_CHANNELS_LAST;
    int64_t own[5] = {shape[0]};
    for (int i = 1; i < p->ndim; i++)
        own[i] = shape[last ? i % (p->ndim - 1) + 1 : i];
    tensor_t *t;
    assert_ok(tensor_new(&t, NULL, dtype, p->ndim, own));
    assert_ok(tensor_fill(t, 1));
    return t;
}

static bool is_in_window(const layer *l, const problem *p, int64_t position, int64_t index)
{
    bool inside = index >= 0;
    for (int a = p->ndim - 3; a >= 0; a--) {
        const int64_t n = l->axes[a].input, m = p->output_shape[2 + a];
        const int64_t cell = index % n, output = position % m, step = l->axes[a].dilation;
        const int64_t along = cell - (output * l->axes[a].stride - l->axes[a].pad);
        inside &= l->axes[a].kernel
                      ? along >= 0 && along % step == 0 && along / step < l->axes[a].kernel
                      : cell >= output * n / m && cell * m < (output + 1) * n;
        index /= n;
        position /= m;
    }
    return inside && index == 0;
}

/* One index at a time is moved a little along an axis, or gains a high bit. */
Test(indices, one_bad_index_among_many_is_refused_before_anything_is_written)
{
    for (uint64_t turn = 0, state = 0; turn < 2 * LAYERS; turn++) {
        const layer *l = &layers[turn / 2];
        problem p = problem_of(l, TENSOR_POOL_MAX, TENSOR_F32);
        p.options.layout = turn % 2;
        tensor_t *x = dense(&p, p.dtype, p.input_shape), *y = dense(&p, p.dtype, p.output_shape);
        tensor_t *indices = dense(&p, TENSOR_I64, p.output_shape);
        assert_ok(tensor_pool(y, indices, x, &p.options));
        tensor_pool_options unpool;
        tensor_pool_options_init(&unpool, sizeof unpool);
        unpool.layout = p.options.layout;
        memcpy(unpool.output_size, p.input_shape + 2, (p.ndim - 2) * sizeof(int64_t));
        const int64_t planes = l->images * l->channels, cells = p.inputs / planes;
        const int64_t steps[] = {1,     p.input_shape[p.ndim - 1], cells / p.input_shape[2],
                                 cells, INT64_C(1) << 31,          INT64_C(1) << 32};
        for (int trial = 0; trial < 60; trial++) {
            const int64_t i = trial < 6 ? p.outputs - 1 : draw(&state, 0, p.outputs - 1);
            int64_t *const index = (int64_t *)tensor_data(indices) + i, good = *index;
            *index += steps[trial % 6] * draw(&state, -3, 3);
            const bool unpools = trial % 5 == 0;
            const bool fits = unpools ? *index >= 0 && *index < cells
                                      : is_in_window(l, &p, turn % 2 ? i / l->channels : i, *index);
            *(float *)tensor_data(x) = -1;
            cr_assert_eq(unpools ? tensor_unpool(x, y, indices, &unpool)
                                 : tensor_pool_backward(x, y, NULL, indices, &p.options),
                         fits ? TENSOR_OK : TENSOR_ERR_ARGUMENT, "turn %" PRIu64 ", trial %d", turn,
                         trial);
            cr_assert_eq(*(float *)tensor_data(x) == -1, !fits);
            *index = good;
        }
        tensor_free(x);
        tensor_free(y);
        tensor_free(indices);
    }
}
