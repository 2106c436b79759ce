/* The CPU port's options, and its arithmetic at every instruction set that this machine has. */
#include "pool_problem.h"

#include <math.h>
#include <stdlib.h>

static tensor_status open_with(tensor_device **device, const char *key, const char *value)
{
    tensor_device_options options;
    tensor_device_options_init(&options, sizeof options);
    options.options = &(tensor_option){key, value};
    options.option_count = key != NULL;
    return tensor_device_open(device, tensor_port_cpu(), &options);
}

/* The place in isa_names of the set that an option or the environment leads to. */
static int isa_with(const char *key, const char *value)
{
    tensor_device *device;
    assert_ok(open_with(&device, key, value));
    const char *description = tensor_device_info(device)->description;
    int isa = 3;
    while (isa >= 0 && strncmp(description, isa_names[isa], strlen(isa_names[isa])) != 0)
        isa--;
    cr_assert_geq(isa, 0, "%s", description);
    tensor_device_close(device);
    return isa;
}

Test(cpu, isa_is_a_cap)
{
    unsetenv("TENSOR_ISA");
    const int best = isa_with(NULL, NULL);
    for (int cap = 0, below = 0; cap < 4; cap++) {
        const int isa = isa_with("isa", isa_names[cap]);
        cr_assert(isa == cap || isa == below, "%s gave %s", isa_names[cap], isa_names[isa]);
        below = isa;
    }
    cr_assert_eq(isa_with("isa", "avx512"), best);
    setenv("TENSOR_ISA", "", 1);
    cr_assert_eq(isa_with(NULL, NULL), best);
    setenv("TENSOR_ISA", "baseline", 1);
    cr_assert_eq(isa_with(NULL, NULL), 0);
    cr_assert_eq(isa_with("isa", ""), 0);
    cr_assert_eq(isa_with("isa", "avx512"), best);
}

Test(cpu, bad_options_name_their_source)
{
    static const char *const counts[] = {"0", "-1", "1025", "2x", "two", "99999999999999999999"};
    tensor_device *device;
    assert_refused(open_with(&device, "isa", "sse9"), "isa is \"sse9\", but must be baseline");
    assert_refused(open_with(&device, "colour", "red"), "\"colour\", but must be isa or threads");
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        assert_refused(open_with(&device, "threads", counts[i]), "a number from 1 to 1024");
    setenv("TENSOR_THREADS", "many", 1);
    assert_refused(open_with(&device, NULL, NULL), "TENSOR_THREADS is \"many\"");
    setenv("TENSOR_THREADS", "", 1);
    assert_ok(open_with(&device, NULL, NULL));
    assert_contains(tensor_device_info(device)->description, ", 1 thread");
    tensor_device_close(device);
    setenv("TENSOR_ISA", "AVX", 1);
    assert_refused(open_with(&device, NULL, NULL), "TENSOR_ISA is \"AVX\"");
}

/* ---- Half types ---- */

static void convert(tensor_device *device, void *to, tensor_dtype to_dtype, void *from,
                    tensor_dtype from_dtype, int64_t count)
{
    tensor_t *source, *target;
    assert_ok(tensor_wrap(&source, device, from, from_dtype, 1, &count, NULL));
    assert_ok(tensor_wrap(&target, device, to, to_dtype, 1, &count, NULL));
    assert_ok(tensor_copy(target, source));
    tensor_free(source);
    tensor_free(target);
}

/* Of positive bits. For infinity's, it is where the next number would be. */
static double half_value(int bits, int fraction_bits)
{
    const int exponent = bits >> fraction_bits, one = 1 << fraction_bits;
    const int bias = (1 << (14 - fraction_bits)) - 1;
    return ldexp(bits % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - bias - fraction_bits);
}

/* Every finite value, the tie above it, and the f32 on each side of that tie. */
static void check_half(tensor_device *device, tensor_dtype dtype, int fraction_bits)
{
    static float wide[0x8000][4], back[0x8000][4];
    static uint16_t narrow[0x8000][4];
    const int finite = 0x7fff >> fraction_bits << fraction_bits;
    for (int i = 0; i < finite; i++) {
        const double value = half_value(i, fraction_bits);
        const float tie = (value + half_value(i + 1, fraction_bits)) / 2;
        memcpy(wide[i], (float[]){-value, nextafterf(tie, 0), tie, nextafterf(tie, INFINITY)},
               sizeof *wide);
    }
    convert(device, narrow, dtype, wide, TENSOR_F32, 4 * finite);
    convert(device, back, TENSOR_F32, narrow, dtype, 4 * finite);
    for (int i = 0; i < finite; i++) {
        const uint16_t expected[] = {i | 0x8000, i, i + i % 2, i + 1};
        if (memcmp(narrow[i], expected, sizeof expected) != 0 || back[i][0] != wide[i][0])
            cr_assert_fail("%s %#x", tensor_dtype_name(dtype), i);
    }
}

Test(cpu, every_half_value_and_tie_converts)
{
    for (int i = 0; i < 4; i++) {
        tensor_device *device = open_cpu(isa_names[i], "1");
        if (device) {
            check_half(device, TENSOR_F16, 10);
            check_half(device, TENSOR_BF16, 7);
        }
        tensor_device_close(device);
    }
}

/* ---- Reductions ---- */

enum { LENGTH = 2500, MOST_SOURCES = 37 };

static float sum_in_order(float (*sources)[LENGTH], int count, int at)
{
    int left = 1;
    while (2 * left < count)
        left *= 2;
    return count == 1
               ? sources[0][at]
               : sum_in_order(sources, left, at) + sum_in_order(sources + left, count - left, at);
}

static void check_order(const tensor_port_call *call, int count)
{
    static float sources[MOST_SOURCES][LENGTH], expected[LENGTH];
    tensor_port_buffer buffers[MOST_SOURCES];
    uint64_t state = count;
    for (int s = 0; s < count; s++) {
        buffers[s] = (tensor_port_buffer){sources[s], 0};
        for (int i = 0; i < LENGTH; i++)
            sources[s][i] = draw(&state, -999999, 999999) / 7.0f;
    }
    for (int i = 0; i < LENGTH; i++)
        expected[i] = sum_in_order(sources, count, i);
    const tensor_port_reduce request = {
        sizeof request,     TENSOR_F32, TENSOR_SUM, LENGTH, count, buffers,
        buffers[count / 2], true,       true,       count,  1,     1};
    assert_ok(tensor_port_cpu()->reduce(call, &request));
    cr_assert_arr_eq(sources[count / 2], expected, sizeof expected, "%d sources", count);
}

Test(cpu, any_number_of_sources_reduce_in_order_and_in_place)
{
    for (int i = 0; i < 4; i++) {
        tensor_port_info info = {.size = sizeof info};
        tensor_port_call call = {.message = (char[TENSOR_MESSAGE_SIZE]){0}};
        assert_ok(tensor_port_cpu()->open(&call, 0, &(tensor_option){"isa", isa_names[i]}, 1, &info,
                                          &call.device));
        for (int count = 1; count <= MOST_SOURCES; count++)
            check_order(&call, count);
        tensor_port_cpu()->close(&call);
    }
}
