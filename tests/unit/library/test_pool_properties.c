/* Seeded properties of pooling on the CPU, over shapes that no list of cases would think of.
 * POOL_SEEDS sets how many problems each property draws, for a longer hunt. */
#include "pool_problem.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CELLS = 20000, THREADED_CELLS = 200000 };

static const setting plain = {NULL, TENSOR_CHANNELS_FIRST, 0};

static uint64_t seeds(uint64_t usual)
{
    const char *text = getenv("POOL_SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}

/* Goes through every mode and type that the pass allows. */
static problem any_problem(uint64_t seed, bool backward, int64_t cells)
{
    const tensor_pool_mode mode = seed % 4;
    static const tensor_dtype with_gradients[] = {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64};
    return draw_problem(seed, mode,
                        backward ? with_gradients[seed / 4 % 4]
                                 : pool_dtype(seed / 4, mode == TENSOR_POOL_LP),
                        cells);
}

static double epsilon(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F8E4M3: return 0x1p-3;
    case TENSOR_F8E5M2: return 0x1p-2;
    case TENSOR_F16: return 0x1p-10;
    case TENSOR_BF16: return 0x1p-7;
    case TENSOR_F32: return 0x1p-23;
    case TENSOR_F64: return 0x1p-52;
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return 0;
}

static double *run(const problem *p, setting how, bool backward, bool fractions)
{
    double *x = draw_values(p->seed, p->dtype, p->inputs, fractions);
    double *g = draw_values(~p->seed, p->dtype, p->outputs, fractions);
    for (int64_t i = 0; i < p->outputs; i++)
        g[i] = fabs(g[i]); /* No cancellation, so that errors are relative. */
    double *result = backward ? run_backward(p, how, g, x) : run_forward(p, how, x, NULL);
    free(x);
    free(g);
    return result;
}

/* Frees `actual`. */
static void assert_near(const problem *p, double *actual, const double *expected, int64_t count,
                        double relative)
{
    /* An f16 may round to a neighbouring subnormal. */
    const double absolute = relative && p->dtype == TENSOR_F16 ? 0x1p-24 : 0;
    for (int64_t i = 0; i < count; i++)
        if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i])) &&
            !(fabs(actual[i] - expected[i]) <= relative * fabs(expected[i]) + absolute))
            cr_assert_fail("seed %" PRIu64 ", element %" PRId64 ": %.17g, not %.17g", p->seed, i,
                           actual[i], expected[i]);
    free(actual);
}

/* Small integers sum exactly, so only powers and weighted gradients depend on the order. There two
 * results may each be out by a rounding for every term, 16 ulp for every power, and the last. */
static double allowance(const problem *p, bool backward)
{
    const tensor_pool_mode mode = p->options.mode;
    if (mode != TENSOR_POOL_LP && !(backward && mode == TENSOR_POOL_AVG))
        return 0;
    const int64_t terms = (p->inputs + p->outputs) / (p->input_shape[0] * p->input_shape[1]);
    const double accumulator = epsilon(p->dtype == TENSOR_F64 ? TENSOR_F64 : TENSOR_F32);
    return (terms + 3 * 32) * p->options.p * accumulator + epsilon(p->dtype);
}

static void check_settings_agree(bool backward, bool strided)
{
    for (uint64_t seed = 0; seed < seeds(280); seed++) {
        const problem p = any_problem(seed + (strided ? 1000000 : 0), backward, CELLS);
        double *expected = run(&p, plain, backward, false);
        for (int i = 0; i < 8; i++) {
            const setting how = {open_cpu(isa_names[i / 2], "1"), i % 2,
                                 strided ? seed * 8 + i : 0};
            if (how.device)
                assert_near(&p, run(&p, how, backward, false), expected,
                            backward ? p.inputs : p.outputs, allowance(&p, backward));
            tensor_device_close(how.device);
        }
        free(expected);
    }
}

Test(pool_properties, layouts_and_instruction_sets_agree)
{
    check_settings_agree(false, false);
}

Test(pool_properties, their_gradients_agree)
{
    check_settings_agree(true, false);
}

Test(pool_properties, strided_equals_dense)
{
    check_settings_agree(false, true);
}

Test(pool_properties, strided_gradients_equal_dense)
{
    check_settings_agree(true, true);
}

Test(pool_properties, any_thread_count_gives_the_same_bits)
{
    tensor_device *one = open_cpu("", "1"), *three = open_cpu("", "3");
    for (uint64_t seed = 0; seed < seeds(112); seed++) {
        const bool backward = seed / 28 % 2;
        const problem p = any_problem(seed, backward, THREADED_CELLS);
        const tensor_layout layout = seed / 56 % 2;
        double *expected = run(&p, (setting){one, layout, 0}, backward, true);
        assert_near(&p, run(&p, (setting){three, layout, 0}, backward, true), expected,
                    backward ? p.inputs : p.outputs, 0);
        free(expected);
    }
    tensor_device_close(one);
    tensor_device_close(three);
}

/* Frees both. The terms are not negative. */
static long double dot(double *a, double *b, int64_t count)
{
    long double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (long double)a[i] * b[i];
    free(a);
    free(b);
    return sum;
}

Test(pool_properties, backward_is_the_adjoint_of_forward)
{
    for (uint64_t seed = 0; seed < seeds(300); seed++) {
        const tensor_pool_mode mode = seed % 2 ? TENSOR_POOL_AVG : TENSOR_POOL_SUM;
        const problem p = draw_problem(seed, mode, TENSOR_F64, CELLS);
        const setting how = {NULL, seed / 2 % 2, 0};
        double *x = draw_values(seed, TENSOR_U8, p.inputs, false);
        double *g = draw_values(~seed, TENSOR_U8, p.outputs, false);
        double *y = run_forward(&p, how, x, NULL), *dx = run_backward(&p, how, g, x);
        const long double forward = dot(y, g, p.outputs), backward = dot(x, dx, p.inputs);
        cr_assert(fabsl(forward - backward) <= (p.inputs + p.outputs) * 0x1p-52 * forward,
                  "seed %" PRIu64 ": %.17Lg and %.17Lg", seed, forward, backward);
    }
}

/* Also checks that unpooling puts each max back where it was, and nothing elsewhere. */
static void check_indices(const problem *p, setting how)
{
    const int64_t planes = p->input_shape[0] * p->input_shape[1];
    double *x = draw_values(p->seed, p->dtype, p->inputs, false);
    double *indices = calloc(p->outputs, sizeof *indices), *kept = calloc(p->inputs, sizeof *kept);
    double *gathered = calloc(p->outputs, sizeof *gathered), *max = run_forward(p, plain, x, NULL);
    assert_near(p, run_forward(p, how, x, indices), max, p->outputs, 0);
    for (int64_t i = 0; i < p->outputs; i++) {
        const int64_t cell = i / (p->outputs / planes) * (p->inputs / planes) + (int64_t)indices[i];
        gathered[i] = kept[cell] = x[cell];
    }
    assert_near(p, gathered, max, p->outputs, 0);
    assert_near(p, run_unpool(p, how, max, indices), kept, p->inputs, 0);
    free(x);
    free(indices);
    free(kept);
    free(max);
}

Test(pool_properties, a_gathered_index_gives_the_max)
{
    for (uint64_t seed = 0; seed < seeds(280); seed++) {
        const problem p = draw_problem(seed, TENSOR_POOL_MAX, pool_dtype(seed, false), CELLS);
        for (int i = 0; i < 4; i++) {
            const setting how = {open_cpu(isa_names[i], "1"), seed % 2, seed % 3 ? 0 : seed};
            if (how.device)
                check_indices(&p, how);
            tensor_device_close(how.device);
        }
    }
}
