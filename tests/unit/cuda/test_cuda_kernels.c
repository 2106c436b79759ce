/* The CUDA kernels against the CPU port, on shapes large enough to fill several tiles, teams and
 * slices, which the suite's small tensors seldom are. POOL_SEEDS sets how many are drawn. */
#include "unit/library/cuda_support.h"
#include "unit/library/pool_problem.h"

#include <stdlib.h>

static double tolerance(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F8E4M3: return 0x1p-3;
    case TENSOR_F8E5M2: return 0x1p-2;
    case TENSOR_F16: return 0x1p-9;
    case TENSOR_BF16: return 0x1p-6;
    case TENSOR_F32: return 0x1p-11;
    case TENSOR_F64: return 0x1p-40;
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return 0;
}

/* The data is small integers, which sum exactly, so only divisions and powers may differ. */
static void assert_agree(const problem *p, double *actual, double *expected, int64_t count,
                         bool rounds)
{
    const double allowed = rounds ? tolerance(p->dtype) : 0;
    const double least_normal = p->dtype == TENSOR_F8E4M3 ? 0x1p-6 : 0x1p-14;
    for (int64_t i = 0; i < count; i++)
        if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i])) &&
            !(fabs(actual[i] - expected[i]) <= allowed * fmax(fabs(expected[i]), least_normal)))
            cr_assert_fail("problem %ld, %s, mode %d, element %ld: %.17g, not %.17g", (long)p->seed,
                           tensor_dtype_name(p->dtype), p->options.mode, (long)i, actual[i],
                           expected[i]);
    free(actual);
    free(expected);
}

static void compare_forward(const problem *p, setting gpu, bool with_indices)
{
    const setting cpu = {NULL, gpu.layout, 0};
    const bool rounds = p->options.mode == TENSOR_POOL_AVG || p->options.mode == TENSOR_POOL_LP;
    double *x = draw_values(p->seed, p->dtype, p->inputs, p->options.mode == TENSOR_POOL_MAX);
    double *ours = with_indices ? calloc(p->outputs, sizeof *ours) : NULL;
    double *theirs = with_indices ? calloc(p->outputs, sizeof *theirs) : NULL;
    double *y = run_forward(p, cpu, x, theirs);
    double *actual = run_forward(p, gpu, x, ours);
    if (with_indices) {
        assert_agree(p, run_unpool(p, gpu, y, theirs), run_unpool(p, cpu, y, theirs), p->inputs,
                     false);
        assert_agree(p, ours, theirs, p->outputs, false);
    }
    assert_agree(p, actual, y, p->outputs, rounds);
    free(x);
}

static void compare_backward(const problem *p, setting gpu)
{
    double *x = draw_values(p->seed, p->dtype, p->inputs, false);
    double *g = draw_values(~p->seed, p->dtype, p->outputs, false);
    for (int64_t i = 0; i < p->outputs; i++)
        g[i] = fabs(g[i]); /* No cancellation, so that errors are relative. */
    assert_agree(p, run_backward(p, gpu, g, x), run_backward(p, (setting){0}, g, x), p->inputs,
                 true);
    free(x);
    free(g);
}

static void compare(const problem *p, setting gpu)
{
    compare_forward(p, gpu, false);
    if (p->options.mode == TENSOR_POOL_MAX)
        compare_forward(p, gpu, true);
    if (tensor_dtype_is_float(p->dtype) && tensor_dtype_size(p->dtype) > 1)
        compare_backward(p, gpu);
}

static tensor_dtype dtype_for(uint64_t seed, tensor_pool_mode mode)
{
    return pool_dtype(seed, mode == TENSOR_POOL_LP);
}

Test(cuda_kernels, drawn_problems_match_the_cpu)
{
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t seed = 0; seed < (given ? strtoull(given, NULL, 10) : 56); seed++) {
        const problem p = draw_problem(seed, seed % 4, dtype_for(seed / 4, seed % 4), 8000);
        compare(&p, (setting){device, seed / 28 % 2, seed % 5 ? 0 : seed});
    }
    tensor_device_close(device);
}

/* A kernel of 0 is global, or adaptive if there is an `output`. An axis of one cell is not pooled.
 */
typedef struct layer {
    int layout;
    int64_t shape[5], kernel, stride, pad, output;
} layer;

static problem problem_of(const layer *l, uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype)
{
    problem p = {.seed = seed, .dtype = dtype, .ndim = l->shape[4] ? 5 : 4};
    memcpy(p.input_shape, l->shape, sizeof l->shape);
    tensor_pool_options *o = &p.options;
    tensor_pool_options_init(o, sizeof *o);
    o->mode = mode;
    o->window = l->kernel ? TENSOR_WINDOW_FIXED : TENSOR_WINDOW_GLOBAL + (l->output > 0);
    o->padding = l->kernel ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    o->include_pad = l->kernel && mode == TENSOR_POOL_AVG && seed % 3 == 0;
    for (int a = 0; a < p.ndim - 2; a++)
        if (l->kernel) {
            const bool pooled = l->shape[2 + a] > 1;
            o->kernel[a] = pooled ? l->kernel : 1;
            o->stride[a] = pooled ? l->stride : 1;
            o->pad_begin[a] = o->pad_end[a] = pooled ? l->pad : 0;
        } else if (l->output) {
            o->output_size[a] = l->output;
        }
    cr_assert(resolve_problem(&p));
    return p;
}

enum { FIRST = TENSOR_CHANNELS_FIRST, LAST = TENSOR_CHANNELS_LAST };

/* Each layer has a max and an average, in types that change from one to the next. With POOL_SEEDS
 * it has every mode and type. */
Test(cuda_kernels, each_route_matches_the_cpu)
{
    static const layer layers[] = {
        {FIRST, {1, 2, 91, 75}, 3, 2, 1, 0}, /* Bands of rows that start unaligned. */
        {FIRST, {1, 1, 101, 81}, 0, 0, 0, 30},
        {FIRST, {2, 301, 5, 3}, 0, 0, 0, 0},  /* Many planes to a tile, and fewer in the last. */
        {FIRST, {1, 1, 6, 2102}, 2, 2, 0, 0}, /* Too many columns for a tile. */
        {FIRST, {1, 1, 9, 1501}, 3, 1, 1, 0},
        {LAST, {1, 301, 5, 14}, 3, 2, 1, 0},
        {FIRST, {1, 2, 22, 12, 14}, 2, 2, 0, 0}, /* Tiles of some slabs of a volume. */
        {FIRST, {1, 1, 5, 41, 43}, 3, 2, 1, 0},  /* Bands of several slabs. */
        {FIRST, {1, 3, 20, 20}, 13, 1, 6, 0},    /* A max in two passes. */
        {FIRST, {1, 2, 30, 30}, 2, 9, 0, 0},     /* Windows too sparse for a tile. */
        {FIRST, {3, 3, 64, 48}, 0, 0, 0, 0},     /* Teams of several warps. */
        {FIRST, {1, 5, 47, 45}, 0, 0, 0, 0},
        {FIRST, {1, 1, 190, 190}, 0, 0, 0, 0}, /* Bytes that need a 64-bit sum. */
        {LAST, {2, 96, 6, 5}, 5, 1, 2, 0},
        {LAST, {2, 16, 11, 9}, 4, 3, 1, 0},
        {LAST, {1, 3, 61, 60}, 2, 2, 0, 0},
        {LAST, {3, 176, 7, 7}, 0, 0, 0, 0},
        {LAST, {2, 37, 15, 15}, 0, 0, 0, 0},
        {FIRST, {1, 2, 103, 71}, 3, 1, 1, 0}, /* Several strips to a column. */
        {FIRST, {1, 1, 107, 95}, 3, 4, 1, 0}, /* Bands that start between two windows. */
        {LAST, {2, 8, 7, 8, 9}, 2, 3, 1, 0},
    };
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t round = 0; round < (given ? 14 : 1); round++)
        for (uint64_t i = 0; i < 2 * sizeof layers / sizeof *layers; i++) {
            const tensor_pool_mode mode = i % 2 + round / 7 * 2;
            const problem p = problem_of(&layers[i / 2], i, mode, dtype_for(i + round + 3, mode));
            compare(&p, (setting){device, layers[i / 2].layout, 0});
        }
    tensor_device_close(device);
}

/* These kernels are compiled apart for each type, and pack its elements in their own ways. */
Test(cuda_kernels, each_unrolled_window_matches_the_cpu_in_each_type)
{
    static const tensor_dtype types[] = {TENSOR_F32, TENSOR_F16, TENSOR_BF16, TENSOR_I8, TENSOR_U8};
    static const layer layers[] = {
        {FIRST, {1, 3, 6, 10}, 2, 2, 0, 0},   {FIRST, {1, 3, 5, 16}, 2, 2, 0, 0},
        {LAST, {1, 16, 4, 6}, 2, 2, 0, 0},    {LAST, {1, 20, 4, 4}, 2, 2, 0, 0},
        {FIRST, {1, 3, 12, 9}, 3, 2, 1, 0},   {FIRST, {1, 2, 8, 8}, 3, 2, 0, 0},
        {LAST, {1, 16, 6, 7}, 3, 2, 1, 0},    {FIRST, {1, 40, 7, 7}, 3, 1, 1, 0},
        {FIRST, {1, 2, 4, 7}, 3, 1, 2, 0},    {LAST, {1, 16, 5, 4}, 3, 1, 1, 0},
        {FIRST, {1, 2, 4, 4, 6}, 2, 2, 0, 0}, {LAST, {1, 16, 4, 2, 4}, 2, 2, 0, 0},
        {FIRST, {1, 3, 1, 23}, 4, 3, 1, 0},   {FIRST, {1, 2, 9, 9}, 5, 3, 1, 0},
        {FIRST, {1, 9, 7, 7}, 0, 0, 0, 0},    {FIRST, {1, 2, 4, 64}, 2, 2, 0, 0},
    };
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t i = 0; i < 10 * sizeof layers / sizeof *layers; i++) {
        problem p = problem_of(&layers[i / 10], i, i % 2, types[i % 5]);
        if (p.options.mode == TENSOR_POOL_AVG && !tensor_dtype_is_float(p.dtype))
            p.options.zero_point = i / 10 * 9 % 127;
        compare(&p, (setting){device, layers[i / 10].layout, 0});
    }
    tensor_device_close(device);
}

/* A thread takes several columns and rows at once, so each remainder and each padding is a case of
 * its own. */
Test(cuda_kernels, small_windows_match_the_cpu_at_every_edge)
{
    static const tensor_dtype types[] = {TENSOR_I8, TENSOR_BF16, TENSOR_U8, TENSOR_F16, TENSOR_F32};
    static const int windows[][2] = {{3, 1}, {3, 2}, {3, 3}, {2, 2}, {2, 3}, {3, 1}};
    const char *given = getenv("POOL_SEEDS");
    tensor_device *device = open_cuda(0, NULL);
    for (uint64_t seed = 0; seed < (given ? 20 * strtoull(given, NULL, 10) : 480); seed++) {
        uint64_t state = seed;
        const int kernel = windows[seed % 6][0];
        const layer l = {seed / 60 % 4 == 3, {2, 3, 3, 3}, kernel, windows[seed % 6][1], 0, 0};
        problem p = problem_of(&l, seed / 6, seed / 6 % 2, types[seed / 12 % 5]);
        p.input_shape[1] = l.layout == LAST && draw(&state, 0, 1) ? 8 : 3;
        p.options.ceil_mode = draw(&state, 0, 1);
        if (p.options.mode == TENSOR_POOL_AVG) {
            p.options.divisor = draw(&state, 0, 5) ? TENSOR_AUTO : 9;
            p.options.zero_point = tensor_dtype_is_float(p.dtype) ? 0 : draw(&state, 0, 127);
        }
        do
            for (int a = 0; a < 2; a++) {
                p.input_shape[2 + a] = draw(&state, 1, 11);
                p.options.pad_begin[a] = draw(&state, 0, kernel - 1) * draw(&state, 0, 1);
                p.options.pad_end[a] = draw(&state, 0, kernel - 1);
            }
        while (!resolve_problem(&p));
        p.seed = seed;
        compare(&p, (setting){device, l.layout, 0});
    }
    tensor_device_close(device);
}

/* The result of the same problem in f64 on the CPU, converted to the problem's type. */
static double *by_way_of_f64(const problem *p, const double *x, double *indices)
{
    problem wide = *p;
    wide.dtype = TENSOR_F64;
    double *y = run_forward(&wide, (setting){0}, x, indices);
    tensor_t *values, *narrow;
    assert_ok(tensor_wrap(&values, NULL, y, TENSOR_F64, 1, &p->outputs, NULL));
    assert_ok(tensor_new(&narrow, NULL, p->dtype, 1, &p->outputs));
    assert_ok(tensor_copy(narrow, values));
    assert_ok(tensor_copy(values, narrow));
    tensor_free(values);
    tensor_free(narrow);
    return y;
}

/* Windows that reach each kernel, on vectors and not. */
static const layer few_layers[] = {
    {0, {1, 3, 9, 11}, 3, 2, 1, 0},   {0, {1, 2, 32, 16}, 0, 0, 0, 0},
    {0, {1, 1, 19, 19}, 17, 2, 0, 0}, {1, {1, 32, 6, 5}, 3, 1, 1, 0},
    {1, {1, 16, 5, 6}, 2, 2, 1, 0},   {1, {1, 16, 7, 9}, 4, 3, 1, 0},
};
enum { FEW_LAYERS = sizeof few_layers / sizeof *few_layers };

Test(cuda_kernels, f8_and_i16_pool_as_f64_does)
{
    static const tensor_dtype types[] = {TENSOR_F8E4M3, TENSOR_F8E5M2, TENSOR_I16};
    static const tensor_pool_mode modes[] = {TENSOR_POOL_MAX, TENSOR_POOL_MAX, TENSOR_POOL_SUM,
                                             TENSOR_POOL_AVG, TENSOR_POOL_LP,  TENSOR_POOL_LP,
                                             TENSOR_POOL_LP};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 7 * 3 * FEW_LAYERS; i++) {
        const int kind = i % 7;
        const layer *l = &few_layers[i / 21];
        problem p = problem_of(l, i, modes[kind], types[i / 7 % 3]);
        if (p.dtype == TENSOR_I16 && kind > 2)
            continue;
        p.options.p = kind == 4 ? 2 : kind == 5 ? 3 : INFINITY;
        double *x = draw_values(i, p.dtype == TENSOR_I16 ? TENSOR_I8 : TENSOR_F32, p.inputs, false);
        for (int64_t at = 0; at < p.inputs; at++)
            x[at] = p.dtype == TENSOR_I16 ? x[at] * 255 : at == 40 ? NAN : x[at] / 4;
        double *ours = kind == 1 ? calloc(p.outputs, sizeof *ours) : NULL;
        double *theirs = kind == 1 ? calloc(p.outputs, sizeof *theirs) : NULL;
        assert_agree(&p, run_forward(&p, (setting){device, l->layout, 0}, x, ours),
                     by_way_of_f64(&p, x, theirs), p.outputs, kind > 2);
        assert_agree(&p, ours, theirs, kind == 1 ? p.outputs : 0, false);
        free(x);
    }
    tensor_device_close(device);
}

/* In f64 the sums and their products are exact, and a quotient is a half only if it truly is. */
Test(cuda_kernels, integer_averages_requantise)
{
    static const tensor_dtype types[] = {TENSOR_I8, TENSOR_U8, TENSOR_I16, TENSOR_I32};
    static const double least[] = {INT8_MIN, 0, INT16_MIN, INT32_MIN};
    static const double most[] = {INT8_MAX, UINT8_MAX, INT16_MAX, INT32_MAX};
    static const float rescales[] = {1, 1.5f, 0.3f, 3e4f};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 4 * 4 * FEW_LAYERS; i++) {
        const layer *l = &few_layers[i / 16];
        const int type = i % 4;
        const problem plain = problem_of(l, i, TENSOR_POOL_SUM, TENSOR_F64);
        problem p = problem_of(l, i, TENSOR_POOL_AVG, types[type]);
        p.options.rescale = rescales[i / 4 % 4];
        p.options.zero_point = type == 1 ? 120 : -7;
        p.options.output_zero_point = 33;
        p.options.divisor = 6;
        double *x = draw_values(i, type == 1 ? TENSOR_U8 : TENSOR_I8, p.inputs, false);
        double *actual = run_forward(&p, (setting){device, l->layout, 0}, x, NULL);
        for (int64_t at = 0; at < p.inputs; at++)
            x[at] -= p.options.zero_point;
        double *y = run_forward(&plain, (setting){0}, x, NULL);
        for (int64_t at = 0; at < p.outputs; at++)
            y[at] = fmax(least[type], fmin(most[type], rint(y[at] * p.options.rescale / 6) + 33));
        assert_agree(&p, actual, y, p.outputs, false);
        free(x);
    }
    tensor_device_close(device);
}

/* Each plane needs more scratch memory than one slice of a request may have. */
Test(cuda_kernels, a_request_runs_in_slices)
{
    enum { WIDTH = (4 << 20) + 1 };
    tensor_device *device = open_cuda(0, NULL);
    tensor_t *x = filled_with(0, device, TENSOR_U8, 3, SHAPE(1, 2, 1)), *y, *host;
    tensor_t *at = filled_with(0, device, TENSOR_I64, 3, SHAPE(1, 2, 1));
    int64_t given[] = {5, WIDTH - 2};
    assert_ok(tensor_wrap(&host, NULL, given, TENSOR_I64, 3, SHAPE(1, 2, 1), NULL));
    assert_ok(tensor_copy(at, host));
    assert_ok(tensor_copy(x, host));
    tensor_free(host);

    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.output_size[0] = WIDTH;
    assert_ok(tensor_new(&y, device, TENSOR_U8, 0, NULL));
    const long launches = cuda_host_calls("cudaLaunchKernel");
    assert_ok(tensor_unpool(y, x, at, &options));
    cr_assert_eq(cuda_host_calls("cudaLaunchKernel") - launches,
                 1 + 2 * 3); /* The check, and two slices. */
    host = filled_with(1, NULL, TENSOR_U8, 3, SHAPE(1, 2, WIDTH));
    assert_ok(tensor_copy(host, y));
    uint8_t *cells = tensor_data(host);
    cr_assert(cells[5] == 5 && cells[2 * WIDTH - 2] == 255);
    cells[5] = cells[2 * WIDTH - 2] = 0;
    cr_assert(cells[0] == 0 && memcmp(cells, cells + 1, 2 * WIDTH - 1) == 0);
    tensor_t *const all[] = {x, y, at, host};
    for (int i = 0; i < 4; i++)
        tensor_free(all[i]);
    tensor_device_close(device);
}

/* Every sum that a window of 2 bytes can have, over divisors whose reciprocals are not exact. */
Test(cuda_kernels, byte_averages_round_halves_to_even)
{
    static double x[2 * 511];
    for (int sum = 0; sum < 511; sum++)
        x[2 * sum] = sum - (x[2 * sum + 1] = fmin(sum, 255));
    problem p = problem_of(&(layer){0, {1, 511, 1, 2}, 0, 0, 0, 0}, 0, TENSOR_POOL_AVG, TENSOR_U8);
    const setting gpu = {.device = open_cuda(0, NULL)};
    for (p.options.divisor = 2; p.options.divisor < 256; p.options.divisor += 4) {
        p.options.zero_point = p.seed = p.options.divisor;
        assert_agree(&p, run_forward(&p, gpu, x, NULL), run_forward(&p, (setting){0}, x, NULL),
                     p.outputs, false);
    }
    tensor_device_close(gpu.device);
}

/* Every sum of a window of 3 by 3 bytes, or of as many as an edge leaves, at an odd zero point. */
Test(cuda_kernels, unrolled_byte_averages_round_halves_to_even)
{
    enum { SUMS = 9 * 255 + 1 };
    static double x[9 * SUMS];
    for (int sum = 0; sum < SUMS; sum++)
        for (int cell = 0; cell < 9; cell++)
            x[9 * sum + cell] = floor((sum + cell * 4 % 9) / 9.0);
    const setting gpu = {.device = open_cuda(0, NULL)};
    for (int seed = 0; seed < 2; seed++) {
        problem p = problem_of(&(layer){FIRST, {1, SUMS, 3, 3}, 3, 1, 1, 0}, seed, TENSOR_POOL_AVG,
                               TENSOR_U8);
        p.options.zero_point = 255;
        assert_agree(&p, run_forward(&p, gpu, x, NULL), run_forward(&p, (setting){0}, x, NULL),
                     p.outputs, false);
    }
    tensor_device_close(gpu.device);
}
