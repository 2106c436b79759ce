/* The arithmetic of the CUDA pooling kernels: the rarer types, rounding, and extreme values. */
#include "against_cpu.h"

#include <stdlib.h>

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

Test(cuda_numbers, f8_and_i16_pool_as_f64_does)
{
    static const tensor_dtype types[] = {TENSOR_F8E4M3, TENSOR_F8E5M2, TENSOR_I16};
    static const tensor_pool_mode modes[] = {TENSOR_POOL_MAX, TENSOR_POOL_MAX, TENSOR_POOL_SUM,
                                             TENSOR_POOL_AVG, TENSOR_POOL_LP,  TENSOR_POOL_LP,
                                             TENSOR_POOL_LP};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 7 * 3 * FEW_LAYERS; i++) {
        const int kind = i % 7;
        const layer *l = &few_layers[i / 21];
        problem p = problem_from(l, i, modes[kind], types[i / 7 % 3]);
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
Test(cuda_numbers, integer_averages_requantise)
{
    static const tensor_dtype types[] = {TENSOR_I8, TENSOR_U8, TENSOR_I16, TENSOR_I32};
    static const double least[] = {INT8_MIN, 0, INT16_MIN, INT32_MIN};
    static const double most[] = {INT8_MAX, UINT8_MAX, INT16_MAX, INT32_MAX};
    static const float rescales[] = {1, 1.5f, 0.3f, 3e4f};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 4 * 4 * FEW_LAYERS; i++) {
        const layer *l = &few_layers[i / 16];
        const int type = i % 4;
        const problem plain = problem_from(l, i, TENSOR_POOL_SUM, TENSOR_F64);
        problem p = problem_from(l, i, TENSOR_POOL_AVG, types[type]);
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

/* Every sum that a window of 2 bytes can have, over divisors whose reciprocals are not exact. */
Test(cuda_numbers, byte_averages_round_halves_to_even)
{
    static double x[2 * 511];
    for (int sum = 0; sum < 511; sum++)
        x[2 * sum] = sum - (x[2 * sum + 1] = fmin(sum, 255));
    problem p =
        problem_from(&(layer){0, {1, 511, 1, 2}, 0, 0, 0, 0}, 0, TENSOR_POOL_AVG, TENSOR_U8);
    const setting gpu = {.device = open_cuda(0, NULL)};
    for (p.options.divisor = 2; p.options.divisor < 256; p.options.divisor += 4) {
        p.options.zero_point = p.seed = p.options.divisor;
        assert_agree(&p, run_forward(&p, gpu, x, NULL), run_forward(&p, (setting){0}, x, NULL),
                     p.outputs, false);
    }
    tensor_device_close(gpu.device);
}

/* Every sum of a window of 3 by 3 bytes, or of as many as an edge leaves, at an odd zero point. */
Test(cuda_numbers, unrolled_byte_averages_round_halves_to_even)
{
    enum { SUMS = 9 * 255 + 1 };
    static double x[9 * SUMS];
    for (int sum = 0; sum < SUMS; sum++)
        for (int cell = 0; cell < 9; cell++)
            x[9 * sum + cell] = floor((sum + cell * 4 % 9) / 9.0);
    const setting gpu = {.device = open_cuda(0, NULL)};
    for (int seed = 0; seed < 2; seed++) {
        problem p = problem_from(&(layer){FIRST, {1, SUMS, 3, 3}, 3, 1, 1, 0}, seed,
                                 TENSOR_POOL_AVG, TENSOR_U8);
        p.options.zero_point = 255;
        assert_agree(&p, run_forward(&p, gpu, x, NULL), run_forward(&p, (setting){0}, x, NULL),
                     p.outputs, false);
    }
    tensor_device_close(gpu.device);
}

/* Rescales of 0.5 and 1.5 give many halves. Their neighbours give quotients just beside those. */
Test(cuda_numbers, rescaled_averages_tell_halves_from_their_neighbours)
{
    static const float rescales[] = {0.5f,          0x1.fffffep-2f, 0x1.000002p-1f, 1.5f,
                                     0x1.800002p0f, 0x1p-140f,      0x1p20f};
    static const int64_t divisors[] = {1, 3, 7, 49, 1 << 20};
    enum { PLANES = 1024, RESCALES = sizeof rescales / sizeof *rescales };
    static double x[2 * PLANES];
    const setting gpu = {.device = open_cuda(0, NULL)};
    for (int i = 0; i < 2 * 5 * RESCALES; i++) {
        problem p = problem_from(&(layer){FIRST, {1, PLANES, 1, 2}, 0, 0, 0, 0}, i, TENSOR_POOL_AVG,
                                 i % 2 ? TENSOR_I16 : TENSOR_I8);
        p.options.divisor = divisors[i / 2 % 5];
        p.options.rescale = rescales[i / 10];
        p.options.output_zero_point = 1;
        for (int at = 0; at < 2 * PLANES; at++)
            x[at] = ((at + 1) / 4 % 256 - 128) * (i % 2 ? 49 * (1 + at / 512) : 1);
        assert_agree(&p, run_forward(&p, gpu, x, NULL), run_forward(&p, (setting){0}, x, NULL),
                     p.outputs, false);
    }
    tensor_device_close(gpu.device);
}

/* Pools each pair of `codes`, which has two rows of `count` channels, and gives the results in f64.
 */
static double *pool_pairs(tensor_device *device, tensor_dtype dtype, tensor_pool_mode mode,
                          uint8_t *codes, int64_t count)
{
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.mode = mode;
    options.layout = TENSOR_CHANNELS_LAST;
    options.kernel[0] = options.stride[0] = 2;
    options.pad_end[0] = 1; /* So that the window is not global. */
    options.padding = TENSOR_PAD_EXPLICIT;
    double *values = calloc(count, sizeof *values);
    tensor_t *given, *x, *y, *results;
    assert_ok(tensor_wrap(&given, NULL, codes, dtype, 3, SHAPE(1, 2, count), NULL));
    assert_ok(tensor_wrap(&results, NULL, values, TENSOR_F64, 3, SHAPE(1, 1, count), NULL));
    assert_ok(tensor_new(&x, device, dtype, 3, SHAPE(1, 2, count)));
    assert_ok(tensor_new(&y, device, dtype, 0, NULL));
    assert_ok(tensor_copy(x, given));
    assert_ok(tensor_pool(y, NULL, x, &options));
    assert_ok(tensor_copy(results, y));
    tensor_t *const all[] = {given, x, y, results};
    for (int i = 0; i < 4; i++)
        tensor_free(all[i]);
    return values;
}

/* Each code meets both zeros, both ends and every NaN, on vectors and singly. */
Test(cuda_numbers, every_f8_code_pools_as_on_the_cpu)
{
    static const uint8_t others[] = {0, 1, 0x7b, 0x7c, 0x7d, 0x7e, 0x7f, 0x40};
    enum { PAIRS = 256 * 2 * sizeof others };
    static uint8_t codes[2 * (PAIRS + 1)];
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 8; i++) {
        const tensor_dtype dtype = i % 2 ? TENSOR_F8E4M3 : TENSOR_F8E5M2;
        const tensor_pool_mode mode = i / 2 % 2 ? TENSOR_POOL_SUM : TENSOR_POOL_MAX;
        const int count = PAIRS + i / 4;
        for (int at = 0; at < count; at++) {
            codes[at] = (uint8_t)at;
            codes[count + at] = others[at / 512 % sizeof others] | (at / 256 % 2) << 7;
        }
        double *ours = pool_pairs(device, dtype, mode, codes, count);
        double *theirs = pool_pairs(NULL, dtype, mode, codes, count);
        for (int at = 0; at < count; at++)
            if (isnan(theirs[at])
                    ? !isnan(ours[at])
                    : ours[at] != theirs[at] ||
                          (mode == TENSOR_POOL_MAX && !signbit(ours[at]) != !signbit(theirs[at])))
                cr_assert_fail("case %d, codes %#x and %#x: %g, not %g", i, codes[at],
                               codes[count + at], ours[at], theirs[at]);
        free(ours);
        free(theirs);
    }
    tensor_device_close(device);
}

/* Lp is homogeneous, and its gradient does not change with the scale. No cube here fits an f32. */
Test(cuda_numbers, lp_with_a_whole_p_holds_at_both_ends_of_the_range)
{
    static const layer layers[] = {{FIRST, {2, 3, 5, 7}, 0, 0, 0, 0},
                                   {LAST, {2, 8, 3, 3}, 0, 0, 0, 0},
                                   {LAST, {3, 5, 5, 7}, 0, 0, 0, 0},
                                   {FIRST, {1, 3, 6, 7}, 3, 2, 1, 0}};
    tensor_device *device = open_cuda(0, NULL);
    for (int i = 0; i < 4 * 3 * 4; i++) {
        const layer *l = &layers[i / 12];
        const setting gpu = {device, l->layout, 0}, cpu = {0};
        const double scale = i % 2 ? 0x1p115 : 0x1p-120;
        problem p = problem_from(l, i, TENSOR_POOL_LP, i / 2 % 2 ? TENSOR_BF16 : TENSOR_F32);
        p.options.p = 1 + i / 4 % 3;
        double *x = draw_values(i, p.dtype, p.inputs, false);
        double *g = draw_values(i, TENSOR_U8, p.outputs, false);
        double *y = run_forward(&p, cpu, x, NULL), *dx = run_backward(&p, cpu, g, x);
        for (int64_t at = 0; at < p.inputs; at++)
            x[at] *= scale;
        double *scaled = run_forward(&p, gpu, x, NULL);
        for (int64_t at = 0; at < p.outputs; at++)
            scaled[at] /= scale;
        assert_agree(&p, scaled, y, p.outputs, true);
        assert_agree(&p, run_backward(&p, gpu, g, x), dx, p.inputs, true);
        free(x);
        free(g);
    }
    tensor_device_close(device);
}
