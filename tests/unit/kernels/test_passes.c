/* Max, averages and their gradients on the CPU, against the suite's reference, on a layer for each
 * way of pooling that the suite's small cases may not reach. */
#include "layers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const layer layers[] = {
    {3, 45, {{5, 3, 2, 1, 1}, {6, 3, 2, 1, 1}}},   /* Interleaved, with planes left over. */
    {1, 70, {{3, 2, 1, 0, 1}, {2, 2, 1, 0, 1}}},   /* Lines shorter than a piece. */
    {1, 64, {{420, 3, 3, 1, 1}}},                  /* Interleaved, in several boxes. */
    {1, 1, {{90, 3, 3, 1, 1}, {100, 5, 3, 2, 1}}}, /* Transposed, with uneven divisors. */
    {2, 3, {{4, 2, 1, 0, 1}, {9, 3, 3, 0, 1}, {40, 3, 3, 0, 1}}}, /* Transposed pixels. */
    {1, 1, {{40, 9, 1, 4, 1}, {50, 15, 1, 7, 1}}},                /* Running along both axes. */
    {1, 36, {{11, 7, 1, 3, 1}, {9, 7, 1, 3, 1}}},   /* The same, with a tail of channels. */
    {1, 35, {{150, 14, 4, 5, 1}}},                  /* Running at a stride, from the input. */
    {1, 1, {{420, 300, 4, 9, 1}}},                  /* Running sums with subtotals. */
    {1, 1, {{4000, 5, 3, 2, 1}}},                   /* Segments. */
    {1, 2, {{1300, 14, 1, 6, 1}}},                  /* Segments that run. */
    {1, 9, {{900, 8, 1, 0, 1}}},                    /* Segments of wide pixels. */
    {2, 3, {{1000, 0, 1, 0, 1}}},                   /* A row that is folded. */
    {1, 300, {{37, 0, 1, 0, 1}}},                   /* Groups of taps, and a gradient that fills. */
    {2, 5, {{40, 9, 1, 4, 1}, {1, 1, 1, 0, 1}}},    /* No width. */
    {2, 9, {{4, 1, 1, 0, 1}, {21, 5, 5, 0, 1}}},    /* Rows as planes. */
    {2, 8, {{78, 0, 1, 0, 1}}},                     /* A row of wide pixels that is folded. */
    {1, 8, {{67, 0, 1, 0, 1}}},                     /* And one that cannot be. */
    {1, 45, {{130, 50, 25, 0, 1}}},                 /* A tail that joins the block before it. */
    {1, 520, {{5, 3, 2, 0, 1}, {8, 6, 2, 0, 1}}},   /* Taps that lie far apart. */
    {1, 8, {{18, 15, 1, 7, 1}, {20, 15, 1, 7, 1}}}, /* A divisor for each output. */
    {3, 2, {{12, 2, 2, 0, 1}, {14, 2, 2, 0, 1}}},   /* Short runs up to the input's end. */
    {1, 2, {{7, 3, 3, 1, 1}, {75, 16, 16, 0, 1}}}, /* Windows that are filled, and cells in none. */
    {1, 1, {{2, 1, 1, 0, 1}, {4200, 19, 19, 0, 1}}}, /* The same, with boxes that cut windows. */
    {1, 1, {{140000, 139000, 139000, 0, 1}}}, /* One window that is filled in several boxes. */
    {1, 1, {{9000, 100, 40, 7, 1}}},          /* A long stride, whose gradient has no segments. */
    {1, 20, {{2300, 66, 33, 33, 1}}},         /* One window ends where another begins. */
    {2, 3, {{150, 34, 33, 0, 1}, {130, 5, 41, 2, 1}}}, /* Overlaps of one cell, and gaps. */
    {1, 2, {{300, 20, 35, 0, 3}}},                     /* A long stride with dilation. */
};

static void check(const problem *p, uint64_t seed, const setting *settings, int count)
{
    const bool is_float = tensor_dtype_is_float(p->dtype);
    const bool rounds = is_float && p->options.mode == TENSOR_POOL_AVG;
    const double tolerance = !rounds ? 0 : p->dtype == TENSOR_BF16 ? 0x1p-7 : 0x1p-17;
    double *x = draw_values(seed, p->dtype, p->inputs, false);
    double *y = run_forward(p, *settings, x, NULL);
    double *dx = rounds ? run_backward(p, *settings, x, x) : NULL;
    for (const setting *how = settings + 1; how < settings + count; how++) {
        compare_values("result", seed, *how, run_forward(p, *how, x, NULL), y, p->outputs,
                       tolerance);
        if (dx)
            compare_values("gradient", seed, *how, run_backward(p, *how, x, x), dx, p->inputs,
                           tolerance);
    }
    free(x);
    free(y);
    free(dx);
}

Test(passes, every_way_of_pooling_matches_the_reference)
{
    static const tensor_dtype dtypes[] = {TENSOR_F32, TENSOR_I8, TENSOR_BF16, TENSOR_U8};
    setting settings[MOST_SETTINGS];
    const int count = open_settings(settings);
    for (uint64_t seed = 0; seed < 4 * sizeof layers / sizeof *layers; seed++) {
        const bool is_max = (seed + seed / 4) % 4 == 3;
        problem p = problem_of(&layers[seed / 4], is_max ? TENSOR_POOL_MAX : TENSOR_POOL_AVG,
                               dtypes[seed % 4]);
        p.options.include_pad = !is_max && seed % 4 / 2 && p.options.window == TENSOR_WINDOW_FIXED;
        p.options.zero_point = p.dtype == TENSOR_I8 ? -9 : 0;
        for (int i = 1; i < count; i++)
            settings[i].strides_seed = (seed + i) % 7 ? 0 : seed + i;
        check(&p, seed, settings, count);
    }
    close_settings(settings, count);
}

/* A route is chosen by one axis, and must serve whatever the others are. Every three kinds of axis
 * meet, in every order. */
Test(passes, kinds_of_axis_combine)
{
    static const int64_t kinds[][5] = {{1, 1, 1, 0, 1}, {4, 1, 2, 0, 1}, {5, 2, 2, 0, 1},
                                       {5, 3, 2, 1, 1}, {8, 7, 1, 3, 1}, {14, 8, 2, 1, 1},
                                       {6, 2, 1, 0, 3}, {4, 4, 1, 0, 1}, {17, 8, 8, 0, 1}};
    static const tensor_dtype dtypes[] = {TENSOR_F32, TENSOR_BF16, TENSOR_F32, TENSOR_I8};
    static const int64_t channels[] = {1, 9, 3, 16, 2};
    enum { KINDS = sizeof kinds / sizeof *kinds };
    setting settings[MOST_SETTINGS];
    const int count = open_settings(settings);
    for (uint64_t seed = 0; seed < KINDS * KINDS * KINDS; seed++) {
        const uint64_t picks[] = {seed, seed / KINDS, seed / KINDS / KINDS};
        layer l = {1, channels[seed % 5], {{0}}};
        for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
            memcpy(&l.axes[a], kinds[picks[a] % KINDS], sizeof *kinds);
        const problem p =
            problem_of(&l, seed % 7 ? TENSOR_POOL_AVG : TENSOR_POOL_MAX, dtypes[seed % 4]);
        check(&p, seed, settings, count);
    }
    close_settings(settings, count);
}

/* A sum that subtracted the cells which leave its window would keep the infinity as a NaN. One
 * long chain of additions would lose every 1 that follows 2^24. */
Test(passes, a_running_sum_forgets_what_has_left_and_keeps_small_terms)
{
    enum { CELLS = 9000, WINDOW = 3000, LARGE = 4500 };
    const problem p =
        problem_of(&(layer){1, 1, {{CELLS, WINDOW, 1, 0, 1}}}, TENSOR_POOL_SUM, TENSOR_F32);
    static double x[CELLS];
    for (int i = 0; i < CELLS; i++)
        x[i] = i == 0 ? INFINITY : i == LARGE ? 0x1p24 : 1;
    double *y = run_forward(&p, (setting){0}, x, NULL);
    cr_assert(isinf(y[0]));
    for (int i = 1; i < p.outputs; i++) {
        const bool has_large = i <= LARGE && i + WINDOW > LARGE;
        if (fabs(y[i] - (has_large ? 0x1p24 + WINDOW - 1 : WINDOW)) > (has_large ? 256 + 12 : 0))
            cr_assert_fail("output %d is %.0f", i, y[i]);
    }
    free(y);
}

/* One window slides up a staircase, and so meets every sum, each tie among them. */
Test(passes, every_sum_is_requantised_exactly)
{
    static const float rescales[] = {1, 0.5f, 3, 0x1.555556p-2f, 0x1.fffffep-1f, 1e-40f, 1e30f};
    setting settings[MOST_SETTINGS];
    const int count = open_settings(settings);
    for (uint64_t seed = 0; seed < 4 * sizeof rescales / sizeof *rescales; seed++) {
        const int cells = seed % 2 ? 6 : 4;
        const tensor_dtype dtype = seed / 2 % 2 ? TENSOR_I16 : TENSOR_I8;
        problem p =
            problem_of(&(layer){1, 1, {{256 * cells, cells, 1, 0, 1}}}, TENSOR_POOL_AVG, dtype);
        p.options.rescale = rescales[seed / 4];
        p.options.zero_point = dtype == TENSOR_I16 ? -32000 : 3;
        p.options.output_zero_point = dtype == TENSOR_I16 ? -30001 : -7;
        double x[256 * 6];
        for (int i = 0; i < p.inputs; i++)
            x[i] = INT8_MIN + floor((double)i / cells);
        double *y = run_forward(&p, *settings, x, NULL);
        for (const setting *how = settings + 1; how < settings + count; how += 2)
            compare_values("result", seed, *how, run_forward(&p, *how, x, NULL), y, p.outputs, 0);
        free(y);
    }
    close_settings(settings, count);
}

/* The calls differ in one thing each, and are more than a thread keeps plans for. */
Test(passes, a_kept_plan_serves_only_its_own_request)
{
    enum { CALLS = 12 };
    setting settings[MOST_SETTINGS];
    const int count = open_settings(settings);
    for (int turn = 0; turn < 4 * CALLS; turn++) {
        const int call = turn % 2 ? turn / 2 % CALLS : 0;
        layer l = {
            1 + (call == 1), 20 + (call == 2), {{9, 3, 2, 1, 1}, {9, 3 + (call == 3), 2, 1, 1}}};
        problem p = problem_of(&l, call == 4 ? TENSOR_POOL_MAX : TENSOR_POOL_AVG,
                               call == 5 ? TENSOR_U8 : TENSOR_I8);
        p.options.include_pad = call == 6;
        p.options.zero_point = call == 7;
        p.options.rescale = call == 8 ? 2 : 1;
        p.options.output_zero_point = call == 9;
        setting both[] = {*settings, settings[call == 10 ? 1 : count - 2]};
        both[1].strides_seed = call == 11;
        check(&p, turn, both, 2);
    }
    close_settings(settings, count);
}
