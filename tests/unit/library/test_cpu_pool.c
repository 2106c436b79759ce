/* Corners of the CPU's pooling that depend on how it is built: its integer division, its tiles and
 * bands, and the quick check of indices. */
#include "pool_problem.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static problem fixed_problem(tensor_pool_mode mode, tensor_dtype dtype, int ndim,
                             const int64_t *shape, int64_t kernel, int64_t stride, int64_t pad)
{
    problem p = {.dtype = dtype, .ndim = ndim};
    memcpy(p.input_shape, shape, ndim * sizeof *shape);
    tensor_pool_options_init(&p.options, sizeof p.options);
    p.options.mode = mode;
    p.options.padding = TENSOR_PAD_EXPLICIT;
    for (int a = 0; a < ndim - 2; a++) {
        p.options.kernel[a] = kernel;
        p.options.stride[a] = stride;
        p.options.pad_begin[a] = p.options.pad_end[a] = pad;
    }
    cr_assert(resolve_problem(&p), "%s", tensor_last_error());
    return p;
}

/* One window slides up a staircase, and so meets every sum that `cells` bytes can have. */
static void check_every_sum(tensor_dtype dtype, int cells, int64_t divisor, int zero_point)
{
    const int least = dtype == TENSOR_I8 ? INT8_MIN : 0;
    problem p = fixed_problem(TENSOR_POOL_AVG, dtype, 3, SHAPE(1, 1, 256 * cells), cells, 1, 0);
    p.options.divisor = divisor ? divisor : TENSOR_AUTO;
    p.options.zero_point = zero_point;
    double *x = calloc(p.inputs, sizeof *x);
    for (int i = 0, step = 0; i < p.inputs; step += ++i % cells == 0)
        x[i] = least + step;
    double *y = run_forward(&p, (setting){0}, x, NULL);
    for (int i = 0; i < p.outputs; i++) {
        const double quotient =
            (double)((least - zero_point) * cells + i) / (divisor ? divisor : cells);
        if (y[i] != fmax(least, fmin(least + 255, rint(quotient) + zero_point)))
            cr_assert_fail("%d cells, divisor %" PRId64 ", zero point %d, output %d: %g", cells,
                           divisor, zero_point, i, y[i]);
    }
    free(x);
    free(y);
}

Test(cpu_pool, every_sum_of_bytes_rounds_half_to_even)
{
    for (int n = 1; n <= 127; n += n < 18 || n > 120 ? 1 : 5) {
        check_every_sum(TENSOR_I8, n, 0, n % 2 ? 127 : -128);
        check_every_sum(TENSOR_U8, n, 0, n % 3 ? 255 : 0);
        check_every_sum(TENSOR_U8, n, n % 3 + 1, 255);
    }
    for (int divisor = 1; divisor <= 127; divisor++)
        check_every_sum(TENSOR_I8, divisor % 2 ? 16 : 17, divisor, 127 - 2 * divisor);
}

/* A stride that leaves one output, or a dilation that leaves one cell, is the same at any size. */
static void check_vast(tensor_pool_mode mode, tensor_layout layout, int64_t kernel, bool dilated)
{
    const setting how = {NULL, layout, 0};
    double *x = draw_values(1, TENSOR_F32, 9 * 40, false), *results[2][2];
    problem p = fixed_problem(mode, TENSOR_F32, 3, SHAPE(1, 9, 40), kernel, 1, 0);
    for (int i = 0; i < 2; i++) {
        const int64_t far = i ? (INT64_C(1) << 58) + 2 : 100;
        *(dilated ? p.options.dilation : p.options.stride) = far;
        p.options.pad_begin[0] = p.options.pad_end[0] = dilated ? far * (kernel / 2) : 0;
        cr_assert(resolve_problem(&p), "%s", tensor_last_error());
        results[i][0] = run_forward(&p, how, x, NULL);
        results[i][1] = run_backward(&p, how, x, x);
    }
    cr_assert_arr_eq(results[0][0], results[1][0], p.outputs * sizeof *x);
    cr_assert_arr_eq(results[0][1], results[1][1], p.inputs * sizeof *x);
    for (int i = 0; i < 4; i++)
        free(results[i / 2][i % 2]);
    free(x);
}

Test(cpu_pool, vast_strides_and_dilations_do_not_overflow)
{
    for (int i = 0; i < 32; i++)
        check_vast(i % 4, i / 4 % 2, i / 8 % 2 ? 3 : 1, i / 16);
}

/* Gates go with a run of whole rows, which an output with gaps between its pixels does not have. */
Test(cpu_pool, short_rows_of_narrow_pixels_take_any_strides)
{
    const problem p = fixed_problem(TENSOR_POOL_SUM, TENSOR_F32, 4, SHAPE(1, 2, 4, 5), 3, 1, 1);
    double *x = draw_values(1, p.dtype, p.inputs, false),
           *dense = run_forward(&p, (setting){0}, x, NULL);
    for (uint64_t seed = 1; seed < 100; seed++) {
        double *strided = run_forward(&p, (setting){NULL, TENSOR_CHANNELS_LAST, seed}, x, NULL);
        cr_assert_arr_eq(strided, dense, p.outputs * sizeof *x, "seed %" PRIu64, seed);
        free(strided);
    }
    free(x);
    free(dense);
}

/* Planes that need many tiles or bands, against the same planes in f64 and the other layout. */
static void check_large(const problem *p, tensor_layout layout)
{
    problem wide = *p;
    wide.dtype = TENSOR_F64;
    double *x = draw_values(1, p->dtype, p->inputs, false);
    for (int backward = 0; backward < 2; backward++) {
        const setting ours = {NULL, layout, 0}, other = {NULL, !layout, 0};
        double *actual = backward ? run_backward(p, ours, x, x) : run_forward(p, ours, x, NULL);
        double *expected =
            backward ? run_backward(&wide, other, x, x) : run_forward(&wide, other, x, NULL);
        cr_assert_arr_eq(actual, expected, (backward ? p->inputs : p->outputs) * sizeof *x);
        free(actual);
        free(expected);
    }
    free(x);
}

Test(cpu_pool, tiles_and_bands_join_up)
{
    const problem problems[] = {
        fixed_problem(TENSOR_POOL_MAX, TENSOR_F16, 4, SHAPE(1, 2, 150, 130), 3, 2, 1),
        fixed_problem(TENSOR_POOL_MAX, TENSOR_F16, 3, SHAPE(1, 2, 40000), 2, 9000, 0),
        fixed_problem(TENSOR_POOL_MAX, TENSOR_F16, 3, SHAPE(1, 2, 30000), 23, 1, 11),
        fixed_problem(TENSOR_POOL_MAX, TENSOR_F32, 4, SHAPE(1, 6, 90, 8), 70, 1, 34),
        fixed_problem(TENSOR_POOL_MAX, TENSOR_BF16, 4, SHAPE(2, 43, 60, 50), 3, 2, 1),
        fixed_problem(TENSOR_POOL_MAX, TENSOR_F32, 5, SHAPE(1, 530, 7, 6, 5), 2, 1, 0),
        fixed_problem(TENSOR_POOL_SUM, TENSOR_F16, 5, SHAPE(1, 2, 9, 50, 60), 3, 2, 1),
        fixed_problem(TENSOR_POOL_SUM, TENSOR_F16, 4, SHAPE(1, 300, 12, 12), 9, 1, 4)};
    for (size_t i = 0; i < 2 * sizeof problems / sizeof *problems; i++)
        check_large(&problems[i / 2], i % 2);
}

/* Narrow types count a window's cells in 16 bits, for as long as those reach its last. */
Test(cpu_pool, indices_of_narrow_types_reach_past_16_bits)
{
    for (int i = 0; i < 4; i++) {
        const int64_t reach = UINT16_MAX + i % 2;
        problem p = fixed_problem(TENSOR_POOL_MAX, i / 2 ? TENSOR_I8 : TENSOR_BF16, 3,
                                  SHAPE(1, 1, reach + 100), 2, 1, 0);
        p.options.dilation[0] = reach;
        cr_assert(resolve_problem(&p), "%s", tensor_last_error());
        double *x = draw_values(1, p.dtype, p.inputs, false), found[100];
        free(run_forward(&p, (setting){0}, x, found));
        for (int o = 0; o < 100; o++)
            cr_assert_eq(found[o], x[o + reach] > x[o] ? o + reach : o, "case %d, output %d", i, o);
        free(x);
    }
}

/* Large enough to be prefetched. Each plane has one value, which is also each of its maxima. */
Test(cpu_pool, a_tensor_beyond_the_caches)
{
    enum { PLANES = 90, SIDE = 420 };
    const problem p =
        fixed_problem(TENSOR_POOL_MAX, TENSOR_U8, 4, SHAPE(1, PLANES, SIDE, SIDE), 3, 2, 0);
    tensor_t *input, *output;
    assert_ok(tensor_new(&input, NULL, TENSOR_U8, 4, p.input_shape));
    assert_ok(tensor_new(&output, NULL, TENSOR_U8, 0, NULL));
    for (int plane = 0; plane < PLANES; plane++)
        memset((char *)tensor_data(input) + plane * SIDE * SIDE, plane, SIDE * SIDE);
    assert_ok(tensor_pool(output, NULL, input, &p.options));
    const uint8_t *y = tensor_data(output);
    for (int64_t i = 0; i < p.outputs; i++)
        if (y[i] != i / (p.outputs / PLANES))
            cr_assert_fail("output %" PRId64 " is %d", i, y[i]);
    tensor_free(input);
    tensor_free(output);
}

/* A cell is in a window if raising it alone raises that window's max. */
static void check_each_index(const problem *p, tensor_layout layout, int64_t window)
{
    tensor_pool_options options = p->options;
    int64_t shapes[2][5];
    double *x = calloc(p->inputs, sizeof *x), *first = calloc(p->outputs, sizeof *first);
    int64_t *at = calloc(p->outputs, sizeof *at);
    free(run_forward(p, (setting){0}, x, first));
    for (int64_t i = 0; i < p->outputs; i++)
        at[i] = first[i];
    options.layout = layout; /* With one channel, only the shapes differ. */
    for (int i = 0; i < p->ndim; i++) {
        const int dim = layout == TENSOR_CHANNELS_FIRST ? i : (i + 1) % p->ndim;
        shapes[0][i] = p->input_shape[dim];
        shapes[1][i] = p->output_shape[dim];
    }
    tensor_t *dx, *dy, *indices;
    assert_ok(tensor_new(&dx, NULL, TENSOR_F64, p->ndim, shapes[0]));
    assert_ok(tensor_wrap(&dy, NULL, first, TENSOR_F64, p->ndim, shapes[1], NULL));
    assert_ok(tensor_wrap(&indices, NULL, at, TENSOR_I64, p->ndim, shapes[1], NULL));
    for (int64_t cell = 0; cell < p->inputs; x[cell++] = 0) {
        x[cell] = 1;
        at[window] = cell;
        double *y = run_forward(p, (setting){0}, x, NULL);
        cr_assert_eq(tensor_pool_backward(dx, dy, NULL, indices, &options),
                     y[window] == 1 ? TENSOR_OK : TENSOR_ERR_ARGUMENT,
                     "seed %" PRIu64 ", window %" PRId64 ", cell %" PRId64, p->seed, window, cell);
        free(y);
    }
    tensor_free(dx);
    tensor_free(dy);
    tensor_free(indices);
    free(x);
    free(first);
    free(at);
}

Test(cpu_pool, an_index_is_taken_only_inside_its_window)
{
    for (uint64_t seed = 0, state = 0; seed < 120; seed++) {
        problem p = draw_problem(seed, TENSOR_POOL_MAX, TENSOR_F64, 200);
        p.input_shape[0] = p.input_shape[1] = 1;
        cr_assert(resolve_problem(&p));
        check_each_index(&p, seed % 2, draw(&state, 0, p.outputs - 1));
    }
}

/* As in a data loader. The parent's threads are running when it forks. */
Test(cpu_pool, a_forked_child_can_pool)
{
    tensor_device *device = open_cpu("baseline", "2");
    tensor_t *x, *y;
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.kernel[0] = 2;
    assert_ok(tensor_new(&x, device, TENSOR_I32, 3, SHAPE(8, 64, 1024)));
    assert_ok(tensor_new(&y, device, TENSOR_I32, 0, NULL));
    assert_ok(tensor_fill_int(x, 1));
    assert_ok(tensor_pool(y, NULL, x, &options));
    assert_ok(tensor_fill_int(x, 7));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(tensor_pool(y, NULL, x, &options) ? 0
                                                : ((int32_t *)tensor_data(y))[8 * 64 * 512 - 1]);
    }
    int how;
    cr_assert(waitpid(child, &how, 0) == child && WIFEXITED(how) && WEXITSTATUS(how) == 7);
    tensor_free(x);
    tensor_free(y);
    tensor_device_close(device);
}
