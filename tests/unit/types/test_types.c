/* The 8-bit floats, value by value, on each instruction set and on the CUDA port; and the
 * arithmetic of a requantising average. The right values come from the formats' definitions. */
#include "core/core.h"
#include "core/requantise.h"
#include "unit/library/pool_problem.h"
#ifdef HAVE_CUDA_HOST
#include "unit/library/cuda_support.h"
#endif

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct format {
    tensor_dtype dtype;
    int digits, bias;
    int past; /* The code after the largest finite value's. */
    double overflow;
} format;

static const format formats[] = {{TENSOR_F8E4M3, 3, 7, 0x7f, NAN},
                                 {TENSOR_F8E5M2, 2, 15, 0x7c, INFINITY}};

/* As if the exponent had no upper limit. */
static double magnitude_of(const format *f, int code)
{
    const int exponent = code >> f->digits, one = 1 << f->digits;
    return ldexp(code % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - f->bias - f->digits);
}

static double decoded(const format *f, int code)
{
    const int rest = code & 0x7f;
    const double size = rest < f->past ? magnitude_of(f, rest) : rest > f->past ? NAN : f->overflow;
    return code >> 7 ? -size : size;
}

static double rounded(const format *f, double x)
{
    if (!isfinite(x) || x == 0)
        return isinf(x) ? copysign(f->overflow, x) : x;
    const int unit = (ilogb(x) > 1 - f->bias ? ilogb(x) : 1 - f->bias) - f->digits;
    const double near = ldexp(rint(ldexp(x, -unit)), unit);
    return fabs(near) < magnitude_of(f, f->past) ? near : copysign(f->overflow, x);
}

static void expect_same(double actual, double expected, const tensor_device *device,
                        const format *f, const char *what, int64_t place)
{
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected || signbit(actual) != signbit(expected))
        cr_assert_fail("%s, %s, %s, element %" PRId64 ": %a, not %a",
                       tensor_device_info(device)->description, tensor_dtype_name(f->dtype), what,
                       place, actual, expected);
}

static void on_every_device(void (*check)(tensor_device *device, const format *f))
{
    tensor_device *devices[5] = {NULL};
    for (int i = 0; i < 4; i++)
        devices[i] = open_cpu(isa_names[i], "1");
#ifdef HAVE_CUDA_HOST
    devices[4] = open_cuda(0, NULL);
#endif
    for (int i = 0; i < 5; i++) {
        for (int which = 0; which < 2 && devices[i]; which++)
            check(devices[i], &formats[which]);
        tensor_device_close(devices[i]);
    }
}

/* Takes over `from`. With a step of 2 the new tensor has gaps. */
static tensor_t *moved(tensor_t *from, tensor_device *device, tensor_dtype dtype, int step)
{
    tensor_t *base, *to;
    const int64_t length = step * tensor_numel(from);
    assert_ok(tensor_new(&base, device, dtype, 1, &length));
    assert_ok(tensor_slice(&to, base, 0, 0, length, step));
    assert_ok(tensor_copy(to, from));
    tensor_free(base);
    tensor_free(from);
    return to;
}

static tensor_t *upload(tensor_device *device, tensor_dtype dtype, void *data, int64_t count)
{
    tensor_t *host;
    assert_ok(tensor_wrap(&host, NULL, data, dtype, 1, &count, NULL));
    return moved(host, device, dtype, 1);
}

/* Frees the tensor. */
static void download(void *data, tensor_t *tensor)
{
    tensor = moved(tensor, NULL, tensor_get_dtype(tensor), 1);
    memcpy(data, tensor_data(tensor), tensor_nbytes(tensor));
    tensor_free(tensor);
}

static tensor_t *all_codes(tensor_device *device, const format *f)
{
    uint8_t codes[256];
    for (int code = 0; code < 256; code++)
        codes[code] = code;
    return upload(device, f->dtype, codes, 256);
}

/* Every 8-bit float is exact in every wider float. */
static double as_type(double x, tensor_dtype dtype)
{
    if (dtype == TENSOR_BOOL)
        return x != 0;
    for (int which = 0; which < 2; which++)
        if (dtype == formats[which].dtype)
            return rounded(&formats[which], x);
    if (tensor_dtype_is_float(dtype))
        return x;
    const bool has_sign = tensor_dtype_is_signed(dtype);
    const double end = ldexp(1, 8 * (int)tensor_dtype_size(dtype) - has_sign);
    const double whole = isnan(x) ? 0 : fmax(fmin(trunc(x), end - 1), has_sign ? -end : 0);
    return whole == 0 ? 0 : whole;
}

static void check_widening(tensor_device *device, const format *f)
{
    double values[256];
    for (int i = 0; i < 2 * TENSOR_DTYPE_COUNT; i++) {
        const tensor_dtype dtype = i / 2;
        tensor_t *converted = moved(all_codes(device, f), device, dtype, 1 + i % 2);
        download(values, moved(converted, NULL, TENSOR_F64, 1));
        for (int code = 0; code < 256; code++)
            expect_same(values[code], as_type(decoded(f, code), dtype), device, f,
                        tensor_dtype_name(dtype), code);
    }
}

Test(types, every_f8_converts_to_every_type)
{
    on_every_device(check_widening);
}

enum { MOST_VALUES = 1 << 16 };

static void check_from(tensor_device *device, const format *f, tensor_dtype dtype, void *data,
                       int64_t count)
{
    static double values[MOST_VALUES];
    static uint8_t codes[MOST_VALUES];
    download(values, moved(upload(NULL, dtype, data, count), NULL, TENSOR_F64, 1));
    for (int step = 1; step <= 2; step++) {
        download(codes, moved(upload(device, dtype, data, count), device, f->dtype, step));
        for (int64_t i = 0; i < count; i++)
            expect_same(decoded(f, codes[i]), rounded(f, values[i]), device, f,
                        tensor_dtype_name(dtype), i);
    }
}

/* Each value, each halfway point, and their nearest neighbours in the source's type, which a
 * conversion that rounded twice would take for the point itself. */
static void check_boundaries(tensor_device *device, const format *f)
{
    double doubles[12 * 128];
    float floats[12 * 128];
    int64_t longs[12 * 128];
    int count = 0;
    for (int half = 0; half <= 2 * f->past + 1; half++)
        for (int sign = -1; sign <= 1; sign += 2)
            for (int side = -1; side <= 1; side++, count++) {
                const double x =
                    sign * (magnitude_of(f, half / 2) + magnitude_of(f, (half + 1) / 2)) / 2;
                doubles[count] = side ? nextafter(x, side * 1e9) : x;
                floats[count] = side ? nextafterf((float)x, (float)side * 1e9f) : (float)x;
                longs[count] = (int64_t)x + side;
            }
    check_from(device, f, TENSOR_F64, doubles, count);
    check_from(device, f, TENSOR_F32, floats, count);
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++)
        if (!tensor_dtype_is_float(dtype)) {
            int64_t narrowed[12 * 128];
            download(narrowed, moved(upload(NULL, TENSOR_I64, longs, count), NULL, dtype, 1));
            check_from(device, f, dtype, narrowed, count);
        }
}

static void check_narrowing(tensor_device *device, const format *f)
{
    /* As floats: the least and the largest, infinities, and NaNs with the oddest payloads. */
    uint32_t words[] = {1, 0x7f7fffff, 0x7f800000, 0xff800000, 0x7f800001, 0x7fffffff, 0xffffffff};
    uint64_t longs[] = {
        1,         0x7fefffffffffffff,  0x7ff0000000000000, 0xfff0000000000000, 0x7ff0000000000001,
        INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};
    static uint16_t halves[MOST_VALUES];
    for (int i = 0; i < MOST_VALUES; i++)
        halves[i] = i;
    check_boundaries(device, f);
    check_from(device, f, TENSOR_F16, halves, MOST_VALUES);
    check_from(device, f, TENSOR_BF16, halves, MOST_VALUES);
    check_from(device, f, TENSOR_F32, words, 7);
    check_from(device, f, TENSOR_F64, longs, 8);
    check_from(device, f, TENSOR_I64, longs, 8);
}

Test(types, every_type_rounds_to_f8_once)
{
    on_every_device(check_narrowing);
}

static void check_operations(tensor_device *device, const format *f)
{
    uint8_t codes[256];
    tensor_t *tensor = all_codes(device, f);
    assert_ok(tensor_scale(tensor, -1.3));
    download(codes, tensor);
    for (int i = 0; i < 256; i++)
        expect_same(decoded(f, codes[i]), rounded(f, (float)decoded(f, i) * -1.3f), device, f,
                    "scale", i);
    assert_ok(tensor_divide(tensor = all_codes(device, f), 19));
    download(codes, tensor);
    for (int i = 0; i < 256; i++)
        expect_same(decoded(f, codes[i]), rounded(f, (float)decoded(f, i) / 19), device, f,
                    "divide", i);
    assert_ok(tensor_fill(tensor = all_codes(device, f), 0.3));
    download(codes, tensor);
    expect_same(decoded(f, codes[255]), 0.3125, device, f, "fill", 255);
    assert_ok(tensor_fill_int(tensor = all_codes(device, f), -61440));
    download(codes, tensor);
    expect_same(decoded(f, codes[0]), -f->overflow, device, f, "fill", 0);
}

Test(types, f8_is_filled_divided_and_scaled)
{
    on_every_device(check_operations);
}

static float reduced(tensor_reduction reduction, float a, float b)
{
    if (reduction == TENSOR_PROD)
        return a * b;
    if (reduction != TENSOR_MIN && reduction != TENSOR_MAX)
        return (a + b) / (reduction == TENSOR_AVG ? 2.0f : 1.0f);
    const bool a_is_lower = a < b || (a == b && signbit(a));
    return isnan(a) || isnan(b) ? NAN : a_is_lower == (reduction == TENSOR_MIN) ? a : b;
}

static void check_pairs(tensor_device *device, const format *f)
{
    static uint8_t left[MOST_VALUES], right[MOST_VALUES], codes[MOST_VALUES];
    double values[256];
    for (int i = 0; i < MOST_VALUES; i++)
        left[i] = i >> 8, right[i] = i & 255;
    for (int code = 0; code < 256; code++)
        values[code] = decoded(f, code);
    for (tensor_reduction reduction = TENSOR_SUM; reduction <= TENSOR_AVG; reduction++) {
        tensor_t *a = upload(device, f->dtype, left, MOST_VALUES);
        tensor_t *b = upload(device, f->dtype, right, MOST_VALUES);
        const tensor_port_buffer sources[] = {tensor_buffer(a), tensor_buffer(b)};
        const tensor_port_reduce request = {.size = sizeof request,
                                            .dtype = f->dtype,
                                            .reduction = reduction,
                                            .count = MOST_VALUES,
                                            .source_count = 2,
                                            .sources = sources,
                                            .output = sources[0],
                                            .widen = 1,
                                            .finish = 1,
                                            .ranks = 2,
                                            .prescale = 1,
                                            .postscale = 1};
        const tensor_port_call call = tensor_device_call(device);
        assert_ok(device->port.reduce(&call, &request));
        download(codes, a);
        tensor_free(b);
        for (int i = 0; i < MOST_VALUES; i++)
            expect_same(
                values[codes[i]],
                rounded(f, reduced(reduction, (float)values[left[i]], (float)values[right[i]])),
                device, f, tensor_reduction_name(reduction), i);
    }
}

Test(types, every_pair_of_f8_reduces)
{
    on_every_device(check_pairs);
}

/* ---- Requantising ---- */

Test(types, requantising_is_exact_at_the_extremes)
{
    const tensor_int128 one = 1;
    const struct {
        tensor_int128 dividend;
        int64_t divisor;
        float rescale;
        int64_t result;
    } rows[] = {
        {0, 1, 0x1.fffffep127f, 0},
        {1, INT64_MAX, 0x1.fffffep127f, TENSOR_REQUANTISE_LIMIT},
        {one << 79, 1, 1, TENSOR_REQUANTISE_LIMIT},
        {1, INT64_MAX, 0x1p100f, INT64_C(1) << 37},
        {3, 1, 0x1p22f, 3 << 22},
        {one << 79, 1, 0x1p-149f, 0},
        {one << 78, 1, 0x1p-79f, 0}, /* A half, and a half with one bit far below it. */
        {(one << 78) + 1, 1, 0x1p-79f, 1},
        {(one << 78) * 3 - 1, 1, 0x1p-79f, 1},
        {(one << 78) * 3, 1, 0x1p-79f, 2},
        {one * INT64_MAX * 5, INT64_MAX, 0.5f, 2}, /* Likewise, by the remainder. */
        {one * INT64_MAX * 5 + 2, INT64_MAX, 0.5f, 3},
        {5, 1, 0.1f, 1}, /* The f32 is a little above a tenth. */
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        for (int sign = -1; sign <= 1; sign += 2)
            cr_assert_eq(
                tensor_requantise(sign * rows[i].dividend, rows[i].divisor, rows[i].rescale),
                sign * rows[i].result, "row %zu", i);
}

/* In f64 these products are exact, and a quotient is a half only if it truly is. */
Test(types, requantising_rounds_halves_to_even)
{
    static const float rescales[] = {1, 0.5f, 0.375f, 3, 0.1f, 1.7f, 300};
    for (int i = 0; i < 7; i++)
        for (int divisor = 1; divisor <= 12; divisor++)
            for (int sum = -300; sum <= 300; sum++)
                if (tensor_requantise(sum, divisor, rescales[i]) !=
                    llrint((double)sum * rescales[i] / divisor))
                    cr_assert_fail("%d * %g / %d", sum, rescales[i], divisor);
}
