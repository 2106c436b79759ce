/* A port built against 1.0 sees nothing newer, even if it has no `_check` entries. The scenario
 * old-ports of comm-test does the same for the collectives. */
#include "core/dtype.h"
#include "ports/queued.h"
#include "unit/support.h"

#include <math.h>
#include <stdio.h>
#include <tensor/pool.h>

/* What 1.0's header says. */
enum { LAST_OLD_TYPE = 12, OLD_POOL_REQUEST_BYTES = 1016 };

static tensor_port old;
static tensor_device *device;
static int requests;

static tensor_status see_elementwise(const tensor_port_call *call,
                                     const tensor_port_elementwise *request)
{
    (void)call;
    cr_assert((int)request->output.dtype <= LAST_OLD_TYPE &&
              (int)request->input.dtype <= LAST_OLD_TYPE);
    return TENSOR_OK;
}

static tensor_status elementwise(const tensor_port_call *call,
                                 const tensor_port_elementwise *request)
{
    requests++;
    see_elementwise(call, request);
    return queued_port()->elementwise(call, request);
}

static tensor_status see_pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    (void)call;
    cr_assert_eq(request->size, OLD_POOL_REQUEST_BYTES);
    cr_assert((int)request->dtype <= LAST_OLD_TYPE && request->dtype != TENSOR_I16);
    cr_assert(isfinite(request->p));
    return TENSOR_OK;
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    requests++;
    see_pool(call, request);
    return queued_port()->pool(call, request);
}

static void with_and_without_checks(void (*body)(void))
{
    for (int checks = 0; checks < 2; checks++) {
        old = *queued_port();
        old.minor = 0;
        old.elementwise = elementwise;
        old.pool = pool;
        old.elementwise_check = checks ? see_elementwise : NULL;
        old.pool_check = checks ? see_pool : NULL;
        assert_ok(tensor_device_open(&device, &old, NULL));
        body();
        tensor_device_close(device);
    }
}

/* [1, 1, 4], with gaps if `step` is 2. */
static tensor_t *filled(tensor_dtype dtype, int step, double value)
{
    tensor_t *base, *view;
    assert_ok(tensor_new(&base, device, dtype, 3, SHAPE(1, 1, 4 * step)));
    assert_ok(tensor_slice(&view, base, 2, 0, 4 * step, step));
    tensor_free(base);
    assert_ok(tensor_fill(view, value));
    return view;
}

/* Frees the tensor. */
static void assert_holds(tensor_t *tensor, double value)
{
    double values[4];
    tensor_t *host;
    assert_ok(tensor_wrap(&host, NULL, values, TENSOR_F64, 3, SHAPE(1, 1, 4), NULL));
    assert_ok(tensor_copy(host, tensor));
    for (int i = 0; i < 4; i++)
        cr_assert_eq(values[i], value, "%g, not %g", values[i], value);
    tensor_free(host);
    tensor_free(tensor);
}

static void use_tensors(void)
{
    for (int i = 0; i < 2 * 2 * TENSOR_DTYPE_COUNT; i++) {
        const tensor_dtype f8 = i % 2 ? TENSOR_F8E4M3 : TENSOR_F8E5M2, other = i / 4;
        const int step = 1 + i / 2 % 2;
        tensor_t *from = filled(f8, step, 3), *between = filled(other, 2, 0),
                 *to = filled(f8, step, 0);
        char reason[64];
        snprintf(reason, sizeof reason, "libtensor 1.0, which has no %s", tensor_dtype_name(f8));
        assert_fails(tensor_scale(from, 2), TENSOR_ERR_UNSUPPORTED, reason);
        assert_fails(tensor_divide(from, 2), TENSOR_ERR_UNSUPPORTED, reason);

        tensor_device_stats before, after;
        tensor_device_get_stats(device, &before, sizeof before);
        assert_ok(tensor_copy(between, from));
        assert_ok(tensor_copy(to, between));
        tensor_device_get_stats(device, &after, sizeof after);
        cr_assert_eq(after.host_requests - before.host_requests, other == f8 ? 0 : 2);
        assert_holds(from, 3);
        assert_holds(between, other == TENSOR_BOOL ? 1 : 3);
        assert_holds(to, other == TENSOR_BOOL ? 1 : 3);
    }
}

Test(old_ports, f8_moves_as_bytes_and_converts_on_the_host)
{
    with_and_without_checks(use_tensors);
}

static tensor_pool_options single_cells(tensor_pool_mode mode)
{
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.mode = mode;
    options.kernel[0] = 1;
    return options;
}

/* Null `lacks`: the port must run it. */
static void try_pool(tensor_dtype dtype, const tensor_pool_options *options, const char *lacks)
{
    tensor_t *input = filled(dtype, 2, 3), *output = filled(dtype, 1, 7);
    tensor_t *indices = filled(TENSOR_I64, 1, 0);
    requests = 0;
    const tensor_status status = options->output_size[0] == TENSOR_AUTO
                                     ? tensor_pool(output, NULL, input, options)
                                     : tensor_unpool(output, input, indices, options);
    if (lacks)
        assert_fails(status, TENSOR_ERR_UNSUPPORTED, lacks);
    else
        assert_ok(status);
    cr_assert_eq(requests == 0, lacks != NULL);
    assert_holds(output, lacks ? 7 : 3);
    tensor_free(input);
    tensor_free(indices);
}

static void use_pooling(void)
{
    static const tensor_dtype types[] = {TENSOR_F8E4M3, TENSOR_F8E5M2, TENSOR_I16};
    static const char *const lacks[] = {"no pooling of f8e4m3", "no pooling of f8e5m2",
                                        "no pooling of i16"};
    tensor_pool_options o;
    for (int i = 0; i < 3; i++) {
        for (int mode = 0; mode < 3 + tensor_dtype_is_float(types[i]); mode++) {
            o = single_cells(mode);
            try_pool(types[i], &o, lacks[i]);
        }
        o.output_size[0] = 4;
        try_pool(types[i], &o, lacks[i]);
    }
    o = single_cells(TENSOR_POOL_LP);
    o.p = INFINITY;
    try_pool(TENSOR_F32, &o, "no infinite p");

    o = single_cells(TENSOR_POOL_AVG);
    o.zero_point = 2;
    try_pool(TENSOR_I8, &o, NULL);
    o.output_zero_point = 0;
    try_pool(TENSOR_I8, &o, "no rescale or output zero point");
    o.output_zero_point = 2;
    o.rescale = 1 + 0x1p-30; /* As an f32 it is 1. */
    try_pool(TENSOR_I8, &o, NULL);
    o.rescale = 2;
    try_pool(TENSOR_I8, &o, "no rescale or output zero point");
    o.mode = TENSOR_POOL_SUM;
    try_pool(TENSOR_I8, &o, NULL);
}

Test(old_ports, new_kinds_of_pooling_are_unsupported)
{
    with_and_without_checks(use_pooling);
}
