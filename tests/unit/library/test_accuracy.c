/* Long sums, Lp's range and the floating-point mode, against values that are known in closed form;
 * and what the suite makes of ports that fall short. */
#include "pool_problem.h"
#include "unit/float_modes.h"

#include <math.h>
#include <stdlib.h>

#ifdef HAVE_CUDA_HOST
#include "cuda_support.h"
#endif

/* The CPU at each instruction set, and then the CUDA port. Null where there is none. */
enum { DEVICES = 5 };

static tensor_device *open_device(int i)
{
#ifdef HAVE_CUDA_HOST
    if (i == 4)
        return open_cuda(0, NULL);
#endif
    return i < 4 ? open_cpu(isa_names[i], "2") : NULL;
}

static problem global_problem(tensor_pool_mode mode, tensor_dtype dtype, int64_t channels,
                              int64_t cells, double p)
{
    problem made = {.dtype = dtype, .ndim = 3, .input_shape = {1, channels, cells}};
    tensor_pool_options_init(&made.options, sizeof made.options);
    made.options.mode = mode;
    made.options.window = TENSOR_WINDOW_GLOBAL;
    made.options.p = p;
    cr_assert(resolve_problem(&made));
    return made;
}

/* One pixel, seen 25 million times. A chain of f32 additions would stop growing at 2^24. */
Test(accuracy, the_mean_of_a_large_plane_of_ones_is_one)
{
    float ones[16], means[16];
    tensor_t *x, *y;
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = TENSOR_POOL_AVG;
    o.window = TENSOR_WINDOW_GLOBAL;
    o.layout = TENSOR_CHANNELS_LAST;
    for (int c = 0; c < 16; c++)
        ones[c] = 1;
    assert_ok(
        tensor_wrap(&x, NULL, ones, TENSOR_F32, 4, SHAPE(1, 5000, 5000, 16), SHAPE(0, 0, 0, 1)));
    assert_ok(tensor_wrap(&y, NULL, means, TENSOR_F32, 4, SHAPE(1, 1, 1, 16), NULL));
    assert_ok(tensor_pool(y, NULL, x, &o));
    for (int c = 0; c < 16; c++)
        cr_assert_float_eq(means[c], 1, 0x1p-23);
    tensor_free(x);
    tensor_free(y);
}

/* So few sums go through several passes on a GPU. */
Test(accuracy, a_few_very_long_sums)
{
    const problem p = global_problem(TENSOR_POOL_AVG, TENSOR_F32, 2, 140001, 2);
    double *x = malloc(p.inputs * sizeof *x);
    for (int64_t i = 0; i < p.inputs; i++)
        x[i] = i < p.inputs / 2 ? 0.1F : 0.7F;
    for (int i = 0; i < 2 * DEVICES; i++) {
        const setting how = {open_device(i / 2), i % 2, 0};
        if (!how.device)
            continue;
        double *y = run_forward(&p, how, x, NULL);
        cr_assert(fabs(y[0] / 0.1F - 1) < 277 * 0x1p-24 && fabs(y[1] / 0.7F - 1) < 277 * 0x1p-24);
        free(y);
        tensor_device_close(how.device);
    }
    free(x);
}

static void assert_near(double *actual, const double *expected, int count, int device)
{
    for (int i = 0; i < count; i++)
        cr_assert(fabs(actual[i] - expected[i]) <= 1e-5 * fabs(expected[i]),
                  "device %d, element %d: %g, not %g", device, i, actual[i], expected[i]);
    free(actual);
}

Test(accuracy, lp_is_right_wherever_its_result_fits)
{
    static const struct {
        tensor_dtype dtype;
        double p, x[2], y, gradient[2];
    } rows[] = {
        {TENSOR_F32, 32, {20, 30}, 30.00000217295383, {3.4767e-6, 0.9999977546}},
        {TENSOR_F32, 32, {0.02, -0.03}, 0.03000000217295383, {3.4767e-6, -0.9999977546}},
        {TENSOR_F32, 2, {3e37, -4e37}, 5e37, {0.6, -0.8}},
        {TENSOR_F32, 2, {-3e-37, 4e-37}, 5e-37, {-0.6, 0.8}},
        {TENSOR_F64, 2, {3e300, 4e300}, 5e300, {0.6, 0.8}},
        {TENSOR_F64, 2, {3e-300, 4e-300}, 5e-300, {0.6, 0.8}},
        {TENSOR_F16, 1e300, {-6, 2}, 6, {-1, 0}},
        {TENSOR_BF16, INFINITY, {-6, 2}, 6, {-1, 0}},
        {TENSOR_F32, INFINITY, {-5, 5}, 5, {-0.5, 0.5}},
    };
    for (int i = 0; i < DEVICES; i++) {
        const setting how = {open_device(i), TENSOR_CHANNELS_FIRST, 0};
        for (size_t r = 0; how.device && r < sizeof rows / sizeof *rows; r++) {
            const problem p = global_problem(TENSOR_POOL_LP, rows[r].dtype, 1, 2, rows[r].p);
            assert_near(run_forward(&p, how, rows[r].x, NULL), &rows[r].y, 1, i);
            assert_near(run_backward(&p, how, (double[]){1}, rows[r].x), rows[r].gradient, 2, i);
        }
        tensor_device_close(how.device);
    }
}

/* The quotient of the two cells underflows, or its power does. */
Test(accuracy, a_faint_cell_gets_its_share_of_the_gradient_of_lp)
{
    static const struct {
        tensor_dtype dtype;
        double p, g, x[2], gradient[2];
    } rows[] = {
        {TENSOR_F32, 1.001, 1, {1e-30, 1e20}, {0.8912509381, 1}},
        {TENSOR_F32, 1.5, 1, {-1e-30, 1e20}, {-1e-25, 1}},
        {TENSOR_F32, 32, 1e20, {1, 32}, {1e20 * 0x1p-155, 1e20}},
        {TENSOR_BF16, 2, -0x1p100, {0x1p-100, 0x1p100}, {-0x1p-100, -0x1p100}},
        {TENSOR_F64, 1.5, 1, {1e-300, -1e100}, {1e-200, -1}},
        {TENSOR_F64, 101, 1e300, {1e-5, 1}, {1e-200, 1e300}},
    };
    for (int i = 0; i < DEVICES; i++) {
        const setting how = {open_device(i), TENSOR_CHANNELS_FIRST, 0};
        for (size_t r = 0; how.device && r < sizeof rows / sizeof *rows; r++) {
            const problem p = global_problem(TENSOR_POOL_LP, rows[r].dtype, 1, 2, rows[r].p);
            assert_near(run_backward(&p, how, &rows[r].g, rows[r].x), rows[r].gradient, 2, i);
        }
        tensor_device_close(how.device);
    }
}

/* A neighbour that needs scaling must not change the bits of a window that does not. */
Test(accuracy, an_lp_result_depends_only_on_its_own_window)
{
    const problem p = global_problem(TENSOR_POOL_LP, TENSOR_F32, 40, 9, 3);
    double *x = draw_values(5, p.dtype, p.inputs, true);
    double *before = run_forward(&p, (setting){0}, x, NULL);
    x[0] = 1e30;
    double *after = run_forward(&p, (setting){0}, x, NULL);
    cr_assert_eq(after[0], 1e30F);
    cr_assert_arr_eq(before + 1, after + 1, 39 * sizeof *after);
    free(x);
    free(before);
    free(after);
}

/* ---- The caller's floating-point mode ---- */

enum { CELLS = 1 << 16 };

/* Conversions, elementwise arithmetic and pooling, of which much is subnormal. */
static void compute(tensor_device *device, tensor_t *source, tensor_t *result)
{
    tensor_t *x, *y, *gradient;
    tensor_pool_options o;
    tensor_pool_options_init(&o, sizeof o);
    o.mode = TENSOR_POOL_AVG;
    o.kernel[0] = 3;
    assert_ok(tensor_new(&x, device, TENSOR_F32, 3, tensor_shape(source)));
    assert_ok(tensor_new(&y, device, TENSOR_F32, 0, NULL));
    assert_ok(tensor_new(&gradient, device, TENSOR_F32, 0, NULL));
    assert_ok(tensor_copy(x, source));
    assert_ok(tensor_scale(x, 0.3));
    assert_ok(tensor_divide(x, 7));
    assert_ok(tensor_pool(y, NULL, x, &o));
    o.mode = TENSOR_POOL_LP;
    assert_ok(tensor_pool_backward(gradient, y, x, NULL, &o));
    assert_ok(tensor_copy(result, gradient));
    tensor_free(x);
    tensor_free(y);
    tensor_free(gradient);
}

Test(accuracy, results_do_not_depend_on_the_callers_mode)
{
    static double cells[CELLS];
    static float results[2][CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i] = ldexp(1 + i % 1009 / 1009.0, i / 3 % 40 - 150);
    tensor_t *source, *result[2];
    assert_ok(tensor_wrap(&source, NULL, cells, TENSOR_F64, 3, SHAPE(1, 64, CELLS / 64), NULL));
    for (int i = 0; i < 2; i++)
        assert_ok(
            tensor_wrap(&result[i], NULL, results[i], TENSOR_F32, 3, tensor_shape(source), NULL));
    const tensor_float_mode usual = tensor_float_mode_get();
    for (int i = 0; i < DEVICES; i++) {
        tensor_device *device = open_device(i);
        /* The odd modes come first, so that new threads start in one. */
        for (size_t m = 0; device && m < sizeof odd_float_modes / sizeof *odd_float_modes; m++) {
            tensor_float_mode_set(odd_float_modes[m]);
            compute(device, source, result[0]);
            const bool kept = is_in_mode(odd_float_modes[m]);
            tensor_float_mode_set(usual);
            compute(device, source, result[1]);
            cr_assert(kept && fpclassify(results[1][60]) == FP_SUBNORMAL);
            cr_assert_arr_eq(results[0], results[1], sizeof *results, "device %d, mode %zu", i, m);
        }
        tensor_device_close(device);
    }
    tensor_free(source);
    tensor_free(result[0]);
    tensor_free(result[1]);
}

Test(accuracy, a_p_that_is_not_a_number_is_refused_in_every_mode)
{
    problem p = global_problem(TENSOR_POOL_LP, TENSOR_F32, 1, 2, 2);
    p.options.p = NAN;
    for (size_t m = 0; m < sizeof odd_float_modes / sizeof *odd_float_modes; m++) {
        tensor_float_mode_set(odd_float_modes[m]);
        const tensor_status status =
            tensor_pool_shape(p.output_shape, 3, p.input_shape, &p.options);
        tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE);
        assert_refused(status, "p is nan");
    }
}

/* ---- The suite ---- */

#define DRIFTING " --port-option variant=ascending 'pool.*.f32.*.long-sum' --tier smoke"

Test(accuracy, another_port_that_drifts_passes_with_a_deviation)
{
    const command c = shell(CONFORM " run --port reference" DRIFTING
                                    " --json run.jsonl --junit run.xml --html run.html");
    assert_exit(c, 0);
    assert_contains(c.output, "pool.accuracy is not kept in 3 of the passes");
    assert_exit(shell("grep -q 'pool.accuracy is not kept' run.xml && "
                      "grep -q 'pool.accuracy is not kept' run.html && "
                      "[ $(grep -c '\"deviation\":\"pool.accuracy\"' run.jsonl) = 3 ] && "
                      "grep -q '\"verdict\":\"pass_with_deviations\"' run.jsonl"),
                0);
    cr_assert_null(strstr(shell(CONFORM " run --port reference '*.long-sum' --tier smoke").output,
                          "deviation"));
}

/* The runner looks for the CUDA port beside itself, where this test puts one that adds in a chain.
 */
Test(accuracy, a_port_of_ours_that_drifts_fails)
{
    const command c =
        shell("mkdir ports && cp " CONFORM " . && sed 's/double sum/float sum/' '" SOURCE_DIR
              "/conformance/ports/template.c' | cc -shared -fPIC -I'" SOURCE_DIR
              "/lib/include' -x c - -o ports/cuda.so && TENSOR_GOLDENS='" SOURCE_DIR
              "/golden/data' ./tensor-conform run --port cuda '*.long-sum' --tier smoke");
    assert_exit(c, 1);
    assert_contains(c.output, "a long sum has drifted\n  rule       pool.accuracy");
}

Test(accuracy, a_port_built_for_1_0_is_not_given_an_infinite_p)
{
    tensor_port old = *tensor_port_cpu();
    old.minor = 0;
    tensor_device *device = open_port(&old, "baseline", "1");
    const problem p = global_problem(TENSOR_POOL_LP, TENSOR_F32, 1, 2, INFINITY);
    tensor_t *x, *y;
    assert_ok(tensor_new(&x, device, p.dtype, 3, p.input_shape));
    assert_ok(tensor_new(&y, device, p.dtype, 3, p.output_shape));
    assert_fails(tensor_pool(y, NULL, x, &p.options), TENSOR_ERR_UNSUPPORTED, "no infinite p");
    tensor_free(x);
    tensor_free(y);
    tensor_device_close(device);
}
