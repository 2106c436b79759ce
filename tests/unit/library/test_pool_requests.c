/* Pooling requests that a case file cannot state, and the geometry against a direct count. */
#include "unit/support.h"

#include "ports/queued.h"
#include "unit/float_modes.h"

#include <math.h>
#include <stdio.h>
#include <tensor/pool.h>

static tensor_pool_options o;
static tensor_t *x, *y, *places, *other;

static void set_up(void)
{
    tensor_pool_options_init(&o, sizeof o);
    o.kernel[0] = 2;
    assert_ok(tensor_new(&x, NULL, TENSOR_F32, 3, SHAPE(1, 2, 4)));
    assert_ok(tensor_new(&y, NULL, TENSOR_F32, 3, SHAPE(1, 2, 2)));
    assert_ok(tensor_new(&places, NULL, TENSOR_I64, 0, NULL));
    assert_ok(tensor_fill(x, 3));
}

static void tear_down(void)
{
    tensor_free(x), tensor_free(y), tensor_free(places), tensor_free(other);
}

TestSuite(pool_requests, .init = set_up, .fini = tear_down);

Test(pool_requests, missing_tensors)
{
    assert_refused(tensor_pool(y, NULL, NULL, &o), "pool: input is null");
    assert_refused(tensor_pool(NULL, NULL, x, &o), "output is null");
    assert_refused(tensor_pool(y, NULL, x, NULL), "no kernel");
    assert_refused(tensor_pool_backward(NULL, y, x, NULL, &o), "grad_input is null");
    assert_refused(tensor_pool_backward(x, NULL, NULL, NULL, &o), "grad_output is null");
    assert_refused(tensor_pool_backward(x, y, NULL, NULL, &o), "needs the indices");
    assert_refused(tensor_pool_backward(x, y, NULL, places, &o), "shape of indices");
    assert_refused(tensor_unpool(x, NULL, places, &o), "is null");
    assert_refused(tensor_unpool(NULL, y, places, &o), "output is null");
    assert_refused(tensor_unpool(x, y, NULL, &o), "indices is null");
    assert_refused(tensor_pool_shape(NULL, 3, SHAPE(1, 1, 2), &o), "nowhere");
    assert_refused(tensor_pool_shape((int64_t[3]){0}, 3, SHAPE(1, -1, 2), &o), "negative");
    o.mode = TENSOR_POOL_LP;
    assert_refused(tensor_pool_backward(x, y, NULL, NULL, &o), "Lp needs the input");
    assert_refused(tensor_pool(y, places, x, &o), "only max");
}

Test(pool_requests, values_outside_their_enumerations)
{
    tensor_pool_options bad[] = {o, o, o, o, o};
    bad[0].mode = 4, bad[1].layout = 2, bad[2].window = 3, bad[3].padding = 4,
    bad[4].pad_end[0] = 1;
    const char *const parts[] = {"mode", "layout", "kind of window", "kind of padding",
                                 "TENSOR_PAD_EXPLICIT"};
    for (int i = 0; i < 5; i++)
        assert_refused(tensor_pool(y, NULL, x, &bad[i]), parts[i]);
}

Test(pool_requests, tensors_that_do_not_go_together)
{
    tensor_device *device;
    assert_ok(tensor_device_open(&device, queued_port(), NULL));
    assert_ok(tensor_new(&other, device, TENSOR_F32, 0, NULL));
    tensor_device_close(device);
    assert_refused(tensor_pool(other, NULL, x, &o), "different devices");
    assert_refused(tensor_pool(places, NULL, x, &o), "type of output is i64, and must be f32");
    assert_refused(tensor_pool(y, y, x, &o), "type of indices");
    assert_refused(tensor_pool(x, NULL, x, &o), "output and input overlap");
    assert_refused(tensor_pool_backward(y, y, x, NULL, &o), "grad_input and grad_output overlap");
    cr_assert(tensor_numel(x) == 8 && tensor_numel(y) == 4);
}

Test(pool_requests, unpooling_nothing_gives_zeros)
{
    assert_ok(tensor_resize(y, 3, SHAPE(1, 2, 0), NULL));
    assert_ok(tensor_resize(places, 3, SHAPE(1, 2, 0), NULL));
    o.output_size[0] = 4;
    assert_ok(tensor_unpool(x, y, places, &o));
    cr_assert_arr_eq(tensor_data(x), (float[8]){0}, 8 * sizeof(float));
}

/* The size by the rules, or 0; and the first window with no input cell, or -1. */
static int count_windows(int n, int k, int s, int d, int begin, int end, bool ceil_mode, int *empty)
{
    const int reach = (k - 1) * d + 1;
    int size = 0;
    while (size * s + reach <= n + begin + end + (ceil_mode ? s - 1 : 0))
        size++;
    size -= ceil_mode && size && (size - 1) * s - begin >= n;
    *empty = -1;
    for (int i = size - 1; i >= 0; i--) {
        int cells = 0;
        for (int j = 0; j < k; j++)
            cells += i * s - begin + j * d >= 0 && i * s - begin + j * d < n;
        *empty = cells ? *empty : i;
    }
    return size;
}

Test(pool_requests, every_small_geometry)
{
    int accepted = 0, with_empty = 0;
    o.padding = TENSOR_PAD_EXPLICIT;
    for (int code = 0; code < 5 * 4 * 5 * 8 * 13 * 9 * 2; code++) {
        const int n = 1 + code % 5, k = 1 + code / 5 % 4, s = 1 + code / 20 % 5,
                  d = 1 + code / 100 % 8;
        const int begin = code / 800 % 13, end = code / 10400 % 9;
        o.kernel[0] = k, o.stride[0] = s, o.dilation[0] = d, o.pad_begin[0] = begin,
        o.pad_end[0] = end;
        o.ceil_mode = code / 93600;
        int empty;
        const int size = count_windows(n, k, s, d, begin, end, o.ceil_mode, &empty);
        int64_t shape[3];
        char part[32] = "exceeds";
        if (empty >= 0)
            snprintf(part, sizeof part, "window %d holds", empty);
        const bool right = tensor_pool_shape(shape, 3, SHAPE(1, 1, n), &o) == TENSOR_OK
                               ? empty < 0 && shape[2] == size
                               : (size == 0 || empty >= 0) && strstr(tensor_last_error(), part);
        if (!right)
            cr_assert_fail("n %d k %d s %d d %d pad %d %d: %s", n, k, s, d, begin, end,
                           tensor_last_error());
        accepted += size && empty < 0;
        with_empty += empty > 0;
    }
    cr_assert(accepted > 10000 && with_empty > 10000);
}

static int64_t strides_seen[TENSOR_MAX_DIMS];

static tensor_status note_strides(const tensor_port_call *call, const tensor_port_pool *request)
{
    (void)call;
    memcpy(strides_seen, request->input.strides, sizeof strides_seen);
    return TENSOR_OK;
}

static tensor_status open_without_strides(const tensor_port_call *call, int32_t index,
                                          const tensor_option *options, int32_t count,
                                          tensor_port_info *info, void **device)
{
    (void)call, (void)index, (void)options, (void)count, (void)device;
    info->flags = TENSOR_PORT_HOST_MEMORY;
    return TENSOR_OK;
}

Test(pool_requests, a_port_without_strides_sees_canonical_ones_on_axes_of_extent_1)
{
    const tensor_port port = {.size = sizeof port,
                              .major = TENSOR_PORT_MAJOR,
                              .minor = TENSOR_PORT_MINOR,
                              .name = "dense",
                              .open = open_without_strides,
                              .pool = note_strides};
    tensor_device *device;
    tensor_t *input;
    float cells[4] = {0};
    assert_ok(tensor_device_open(&device, &port, NULL));
    assert_ok(tensor_wrap(&input, device, cells, TENSOR_F32, 3, SHAPE(1, 1, 4), SHAPE(-9, 77, 1)));
    assert_ok(tensor_new(&other, device, TENSOR_F32, 0, NULL));
    assert_ok(tensor_pool(other, NULL, input, &o));
    cr_assert(strides_seen[0] == 4 && strides_seen[1] == 4 && strides_seen[4] == 1);
    tensor_free(input);
    tensor_device_close(device);
}

static tensor_port_pool seen;

static tensor_status note_request(const tensor_port_call *call, const tensor_port_pool *request)
{
    (void)call;
    seen = *request;
    return TENSOR_OK;
}

/* Pools one window of so many cells, or takes its gradient, on a port that computes nothing. */
static tensor_status offer(tensor_dtype dtype, int64_t cells, bool backward)
{
    static const tensor_port port = {.size = sizeof port,
                                     .major = TENSOR_PORT_MAJOR,
                                     .minor = TENSOR_PORT_MINOR,
                                     .name = "idle",
                                     .open = open_without_strides,
                                     .pool = note_request};
    tensor_device *device;
    tensor_t *input, *output;
    double cell = 0;
    o.kernel[0] = cells;
    assert_ok(tensor_device_open(&device, &port, NULL));
    assert_ok(tensor_wrap(&input, device, &cell, dtype, 3, SHAPE(cells == 1, 1, cells), NULL));
    assert_ok(tensor_new(&output, device, dtype, 3, SHAPE(1, 1, 1)));
    const tensor_status status = backward ? tensor_pool_backward(input, output, NULL, NULL, &o)
                                          : tensor_pool(output, NULL, input, &o);
    tensor_free(input);
    tensor_free(output);
    tensor_device_close(device);
    return status;
}

Test(pool_requests, an_exact_sum_has_a_limit)
{
    o.mode = TENSOR_POOL_SUM;
    assert_refused(offer(TENSOR_I32, INT64_C(1) << 31, false),
                   "i32 sum: it must have fewer than 2^31");
    assert_ok(offer(TENSOR_I32, (INT64_C(1) << 31) - 1, false));
    assert_refused(offer(TENSOR_I16, INT64_C(1) << 47, false),
                   "i16 sum: it must have fewer than 2^47");
    assert_ok(offer(TENSOR_I16, (INT64_C(1) << 47) - 1, false));
    o.mode = TENSOR_POOL_MAX;
    assert_ok(offer(TENSOR_I16, INT64_C(1) << 47, false));
}

Test(pool_requests, each_type_has_its_modes_and_passes)
{
    o.mode = TENSOR_POOL_AVG;
    assert_refused(offer(TENSOR_U16, 1, false), "must be a float, i8, u8, i16 or i32");
    assert_refused(offer(TENSOR_F8E4M3, 1, true), "f8e4m3, but the gradients take floats of 16");
    assert_refused(offer(TENSOR_F8E5M2, 1, true), "f8e5m2, but the gradients take floats of 16");
    assert_refused(offer(TENSOR_I16, 1, true), "floats only");
    assert_ok(offer(TENSOR_F16, 1, true));
    o.mode = TENSOR_POOL_LP;
    assert_refused(offer(TENSOR_I16, 1, false), "floats only");
    assert_ok(offer(TENSOR_F8E4M3, 1, false));
}

Test(pool_requests, zero_points_fit_the_type)
{
    static const tensor_dtype types[] = {TENSOR_I8, TENSOR_U8, TENSOR_I16, TENSOR_I32};
    static const int64_t ends[][2] = {
        {INT8_MIN, INT8_MAX}, {0, UINT8_MAX}, {INT16_MIN, INT16_MAX}, {INT32_MIN, INT32_MAX}};
    o.mode = TENSOR_POOL_AVG;
    for (int i = 0; i < 8; i++) {
        const int64_t end = ends[i / 2][i % 2], past = end + (i % 2 ? 1 : -1);
        o.zero_point = (int32_t)end;
        o.output_zero_point = TENSOR_AUTO;
        assert_ok(offer(types[i / 2], 1, false));
        cr_assert(seen.output_zero_point == end && !tensor_port_requantises(&seen));
        o.output_zero_point = past;
        assert_refused(offer(types[i / 2], 1, false), "pool: output zero point");
        o.zero_point = (int32_t)past;
        o.output_zero_point = end;
        if (past == o.zero_point)
            assert_refused(offer(types[i / 2], 1, false), "pool: zero point");
    }
    o.zero_point = 0;
    assert_refused(offer(TENSOR_F8E4M3, 1, false), "output zero point 2147483647 is given, but");
}

Test(pool_requests, a_rescale_is_rounded_to_f32_in_any_mode_of_the_callers)
{
    static const double bad[] = {0, -1, NAN, INFINITY, 0x1p-150, 0x1.ffffffp127};
    static const double good[] = {0.1, 0.7, 0x1.1p-150, 0x1.fffffefp127};
    static const float rounded[] = {0.1f, 0.7f, 0x1p-149f, 0x1.fffffep127f};
    o.mode = TENSOR_POOL_AVG;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        o.rescale = bad[i];
        assert_refused(offer(TENSOR_I8, 1, false), "must be finite and above 0 as an f32");
    }
    for (size_t i = 0; i < 4 * sizeof odd_float_modes / sizeof *odd_float_modes; i++) {
        o.rescale = good[i % 4];
        tensor_float_mode_set(odd_float_modes[i / 4]);
        const tensor_status status = offer(TENSOR_I8, 1, false);
        const bool kept = is_in_mode(odd_float_modes[i / 4]);
        tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE);
        assert_ok(status);
        cr_assert(kept && seen.rescale == rounded[i % 4] && tensor_port_requantises(&seen));
    }
    o.rescale = 2;
    assert_refused(offer(TENSOR_F32, 1, false), "rescale 2 is given, but the data is f32");
}

Test(pool_requests, only_an_average_with_options_of_1_1_requantises)
{
    o.rescale = NAN;
    o.output_zero_point = 1000;
    o.zero_point = 5;
    assert_ok(offer(TENSOR_I8, 1, false));
    cr_assert(seen.rescale == 1 && seen.zero_point == 0 && seen.output_zero_point == 0);
    o.mode = TENSOR_POOL_AVG;
    o.size = offsetof(tensor_pool_options, rescale);
    assert_ok(offer(TENSOR_I8, 1, false));
    cr_assert(seen.rescale == 1 && seen.zero_point == 5 && seen.output_zero_point == 5);
    cr_assert_arr_eq(&seen.indices, &(tensor_port_array){0}, sizeof seen.indices);
    o.size = sizeof o + 8;
    assert_refused(offer(TENSOR_I8, 1, false), "the options claim a size");
}
