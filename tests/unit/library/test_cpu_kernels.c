/* Every entry of every kernel table runs, at each instruction set that this machine has, and gives
 * what the baseline gives. */
#include "pool_problem.h"
#include "watchers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static tensor_port_call watched_call;
static char marks[1024][40]; /* Each is followed by its kernel's name. */
static size_t mark_count;

static char *next_mark(const char *name)
{
    cr_assert_lt(mark_count, sizeof marks / sizeof *marks);
    snprintf(marks[mark_count], sizeof *marks, " %s", name);
    return marks[mark_count++];
}

static tensor_status open_watched(const tensor_port_call *call, int32_t index,
                                  const tensor_option *options, int32_t count,
                                  tensor_port_info *info, void **device)
{
    assert_ok(tensor_port_cpu()->open(call, index, options, count, info, device));
    mark_count = 0;
    watch_kernels(watched_call.device = *device, next_mark);
    return TENSOR_OK;
}

/* ---- Work that reaches each kernel ---- */

static void reduce_with(const tensor_port_call *call, tensor_dtype dtype, tensor_reduction op,
                        uint64_t *result)
{
    /* No exponent is all ones, so no float is a NaN, whose payload may differ. */
    uint64_t sources[2][70], state = dtype;
    for (size_t i = 0; i < sizeof sources; i++)
        ((uint8_t *)sources)[i] = draw(&state, 0, 0x3f) | (i % 3 ? 0 : 0x80);
    const tensor_port_buffer buffers[] = {{sources[0], 0}, {sources[1], 0}};
    const tensor_port_reduce request = {sizeof request, dtype, op,   70, 2, buffers,
                                        {result, 0},    true,  true, 2,  1, 1};
    assert_ok(tensor_port_cpu()->reduce(call, &request));
}

static void reduce_everything(void)
{
    tensor_port_call baseline = {.message = (char[TENSOR_MESSAGE_SIZE]){0}};
    assert_ok(tensor_port_cpu()->open(&baseline, 0, &(tensor_option){"isa", "baseline"}, 1,
                                      &(tensor_port_info){0}, &baseline.device));
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++)
        for (tensor_reduction op = 0; tensor_reduction_is_valid(op); op++) {
            uint64_t expected[70] = {0}, actual[70] = {0};
            if (!tensor_reduction_is_legal(op, dtype))
                continue;
            reduce_with(&baseline, dtype, op, expected);
            reduce_with(&watched_call, dtype, op, actual);
            cr_assert_arr_eq(actual, expected, sizeof actual, "%s of %s", tensor_reduction_name(op),
                             tensor_dtype_name(dtype));
        }
    tensor_port_cpu()->close(&baseline);
}

/* One of each route: kernel, stride, padding, channels, height and width. */
static const int64_t windows[][6] = {
    {2, 2, 0, 1, 8, 70},  {3, 2, 1, 1, 8, 70},  {3, 1, 1, 1, 8, 28},
    {7, 1, 3, 70, 8, 14}, {7, 1, 0, 33, 8, 14}, {2, 2, 0, 130, 8, 14},
    {0, 0, 0, 1, 8, 14},  {5, 1, 0, 1, 8, 70},  {3, 3, 1, 1, 100, 70}};

static problem window_problem(const int64_t *window, tensor_pool_mode mode, tensor_dtype dtype,
                              int64_t divisor)
{
    problem p = {.dtype = dtype, .ndim = 4, .input_shape = {1, window[3], window[4], window[5]}};
    tensor_pool_options *o = &p.options;
    tensor_pool_options_init(o, sizeof *o);
    o->mode = mode;
    o->divisor = divisor;
    o->zero_point = mode == TENSOR_POOL_AVG && !tensor_dtype_is_float(dtype);
    o->window = window[0] ? TENSOR_WINDOW_FIXED : TENSOR_WINDOW_GLOBAL;
    o->padding = window[0] ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    for (int a = 0; window[0] && a < 2; a++) {
        o->kernel[a] = window[0];
        o->stride[a] = window[1];
        o->pad_begin[a] = o->pad_end[a] = window[2];
    }
    cr_assert(resolve_problem(&p), "%s", tensor_last_error());
    return p;
}

/* The data is small integers and a divisor is a power of two, so every sum is exact. One that is
 * too large for f8e4m3 becomes a NaN. */
static void pool_both_ways(tensor_device *device, tensor_device *baseline, const problem *p)
{
    const bool backward = tensor_dtype_is_float(p->dtype) && tensor_dtype_size(p->dtype) > 1;
    double *x = draw_values(1, p->dtype, p->inputs, false);
    double *indices = calloc(p->outputs, sizeof *indices), *results[2][3] = {{NULL}};
    for (int i = 0; i < 2; i++) {
        const setting how = {i ? device : baseline, TENSOR_CHANNELS_LAST, 0};
        results[i][0] = run_forward(p, how, x, NULL);
        if (backward)
            results[i][1] = run_backward(p, how, x, x);
        if (p->options.mode == TENSOR_POOL_MAX)
            results[i][2] = run_forward(p, how, x, indices);
    }
    for (int r = 0; r < 3; r++) {
        const int64_t count = !results[0][r] ? 0 : r == 1 ? p->inputs : p->outputs;
        for (int64_t i = 0; i < count; i++)
            if (results[0][r][i] != results[1][r][i] &&
                !(isnan(results[0][r][i]) && isnan(results[1][r][i])))
                cr_assert_fail("mode %d of %s", p->options.mode, tensor_dtype_name(p->dtype));
        free(results[0][r]);
        free(results[1][r]);
    }
    free(x);
    free(indices);
}

static void pool_everything(tensor_device *device, tensor_dtype dtype)
{
    /* The divisor decides how wide an integer sum is. */
    static const int64_t divisors[] = {4, 128, INT64_C(1) << 31};
    tensor_device *baseline = open_cpu("baseline", "1");
    for (size_t w = 0; w < sizeof windows / sizeof *windows; w++) {
        problem p = window_problem(windows[w], TENSOR_POOL_MAX, dtype, TENSOR_AUTO);
        pool_both_ways(device, baseline, &p);
        for (int d = 0; d < (tensor_dtype_is_float(dtype) ? 1 : 3); d++) {
            p = window_problem(windows[w], TENSOR_POOL_AVG, dtype, divisors[d]);
            pool_both_ways(device, baseline, &p);
        }
        p = window_problem(windows[w], TENSOR_POOL_LP, dtype, TENSOR_AUTO);
        p.options.p = 1;
        if (tensor_dtype_is_float(dtype))
            pool_both_ways(device, baseline, &p);
        p.options.p = INFINITY;
        if (tensor_dtype_is_float(dtype) && windows[w][0] == windows[w][1])
            pool_both_ways(device, baseline, &p);
    }
    tensor_device_close(baseline);
}

/* A plane of 2^33 cells, whose rows are all one row of memory. */
static void index_a_vast_plane(tensor_device *device, tensor_dtype dtype)
{
    const int64_t rows = INT64_C(1) << 31;
    int64_t found[2];
    double most[2], cells[] = {1, 7, 8, 8};
    tensor_t *source, *row, *input, *output, *indices, *result;
    assert_ok(tensor_wrap(&source, NULL, cells, TENSOR_F64, 1, SHAPE(4), NULL));
    assert_ok(tensor_new(&row, device, dtype, 1, SHAPE(4)));
    assert_ok(tensor_copy(row, source));
    assert_ok(tensor_view(&input, row, 0, dtype, 4, SHAPE(1, 1, rows, 4), SHAPE(0, 0, 0, 1)));
    assert_ok(tensor_new(&output, device, dtype, 0, NULL));
    assert_ok(tensor_wrap(&indices, device, found, TENSOR_I64, 4, SHAPE(1, 1, 2, 1), NULL));
    assert_ok(tensor_wrap(&result, NULL, most, TENSOR_F64, 4, SHAPE(1, 1, 2, 1), NULL));
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    memcpy(options.kernel, SHAPE(2, 4), 2 * sizeof(int64_t));
    options.stride[0] = rows - 2;
    assert_ok(tensor_pool(output, indices, input, &options));
    assert_ok(tensor_copy(result, output));
    cr_assert(found[0] == 2 && found[1] == 4 * (rows - 2) + 2 && most[0] == 8 && most[1] == 8);
    tensor_t *const all[] = {source, row, input, output, indices, result};
    for (int i = 0; i < 6; i++)
        tensor_free(all[i]);
}

/* Three long lines are interleaved and parted again, and then filled. */
static void copy_few_lines(tensor_device *device, tensor_dtype dtype)
{
    enum { LINES = 3, CELLS = 200 };
    const size_t size = tensor_dtype_size(dtype);
    tensor_t *planar, *turned, *interleaved;
    assert_ok(tensor_new(&planar, device, dtype, 2, SHAPE(LINES, CELLS)));
    assert_ok(tensor_new(&interleaved, device, dtype, 2, SHAPE(CELLS, LINES)));
    assert_ok(tensor_transpose(&turned, planar, 0, 1));
    char *const bytes = tensor_data(planar);
    for (size_t i = 0; i < LINES * CELLS * size; i++)
        bytes[i] = (char)(i % 127);
    assert_ok(tensor_copy(interleaved, turned));
    cr_assert_arr_eq((char *)tensor_data(interleaved) + size, bytes + CELLS * size, size);
    assert_ok(tensor_fill(planar, 0));
    assert_ok(tensor_copy(turned, interleaved));
    for (size_t i = 0; i < LINES * CELLS * size; i++)
        cr_assert_eq(bytes[i], (char)(i % 127));
    tensor_free(turned);
    tensor_free(planar);
    tensor_free(interleaved);
}

Test(cpu_kernels, every_entry_runs_at_every_level)
{
    tensor_port port = *tensor_port_cpu();
    port.open = open_watched;
    for (int isa = 0; isa < 4; isa++) {
        tensor_device *device = open_port(&port, isa_names[isa], "1");
        if (!device)
            continue;
        reduce_everything();
        for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++) {
            if (!tensor_dtypes[dtype].poolable)
                continue;
            pool_everything(device, dtype);
            index_a_vast_plane(device, dtype);
            copy_few_lines(device, dtype);
        }
        for (size_t i = 0; i < mark_count; i++)
            cr_expect_eq(*marks[i], '+', "%s:%s never ran", isa_names[isa], marks[i]);
        tensor_device_close(device);
    }
}
