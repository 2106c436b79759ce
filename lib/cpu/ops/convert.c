/* Conversions between dense vectors. Each goes a block at a time through a type that holds every
 * source value exactly, so that only the last step rounds. */
#include "ops.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 256 };

typedef union block {
    float f32[BLOCK];
    double f64[BLOCK];
    int64_t i64[BLOCK];
    uint64_t u64[BLOCK];
} block;

#define CAST(to_type, to, from_type, from)                                                         \
    for (int i = 0; i < count; i++)                                                                \
    ((to_type *)(to))[i] = (to_type)((const from_type *)(from))[i]

/* A float that is narrower than its accumulator, f32. */
static bool is_narrow(tensor_dtype dtype)
{
    return tensor_dtype_accumulator(dtype) == TENSOR_F32 && dtype != TENSOR_F32;
}

/* Converts between f32 and a narrow float, using the first or last step of a sum of one source. */
static void convert_narrow(const tensor_cpu *cpu, void *to, const void *from, tensor_dtype narrow,
                           bool widen, int64_t count)
{
    const tensor_cpu_combine job = {to, from, NULL, count, widen, !widen, 1, 1, 1};
    cpu->combine->by[narrow][TENSOR_SUM](&job);
}

/* Rounds to odd: toward zero, with the last bit set if that lost anything. Rounding the result to
 * a narrow float gives what rounding the value itself would. */
static float odd_float(double value)
{
    float rounded = (float)value;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits = (bits - (fabsf(rounded) > fabs(value))) | (rounded != value);
    memcpy(&rounded, &bits, sizeof bits);
    return rounded;
}

/* The same idea for an integer that is too long for an f64. */
static double odd_double(uint64_t value, bool is_signed)
{
    const bool negative = is_signed && (int64_t)value < 0;
    uint64_t magnitude = negative ? 0 - value : value;
    if (magnitude >> 53)
        magnitude = (magnitude & ~(uint64_t)0x7ff) | ((magnitude & 0x7ff) ? 0x800 : 0);
    return negative ? -(double)magnitude : (double)magnitude;
}

/* Truncates and saturates, giving the integer's bits. */
static void saturate(uint64_t *restrict to, const double *restrict from, tensor_dtype dtype,
                     int count)
{
    const bool is_signed = tensor_dtype_is_signed(dtype);
    const uint64_t most = UINT64_MAX >> (64 - 8 * tensor_cpu_size(dtype) + is_signed);
    const double high = (double)most, low = is_signed ? -high - 1 : 0;
    for (int i = 0; i < count; i++) {
        const double x = from[i];
        if (x > low && x < high)
            to[i] = is_signed ? (uint64_t)(int64_t)x : (uint64_t)x;
        else
            to[i] = x >= high ? most : (x <= low && is_signed ? ~most : 0);
    }
}

static void read_integers(uint64_t *restrict to, const void *restrict from, tensor_dtype dtype,
                          int count)
{
    switch (dtype) {
    case TENSOR_I8: CAST(uint64_t, to, int8_t, from); break;
    case TENSOR_U8: CAST(uint64_t, to, uint8_t, from); break;
    case TENSOR_I16: CAST(uint64_t, to, int16_t, from); break;
    case TENSOR_U16: CAST(uint64_t, to, uint16_t, from); break;
    case TENSOR_I32: CAST(uint64_t, to, int32_t, from); break;
    case TENSOR_U32: CAST(uint64_t, to, uint32_t, from); break;
    case TENSOR_I64:
    case TENSOR_U64: CAST(uint64_t, to, uint64_t, from); break;
    case TENSOR_BOOL:
        for (int i = 0; i < count; i++)
            to[i] = ((const uint8_t *)from)[i] != 0;
        break;
    case TENSOR_ANY_FLOAT: __builtin_unreachable();
    }
}

static void write_integers(void *restrict to, tensor_dtype dtype, const uint64_t *restrict from,
                           int count)
{
    if (dtype == TENSOR_BOOL) {
        for (int i = 0; i < count; i++)
            ((uint8_t *)to)[i] = from[i] != 0;
        return;
    }
    switch (tensor_cpu_size(dtype)) {
    case 1: CAST(uint8_t, to, uint64_t, from); break;
    case 2: CAST(uint16_t, to, uint64_t, from); break;
    case 4: CAST(uint32_t, to, uint64_t, from); break;
    default: CAST(uint64_t, to, uint64_t, from); break;
    }
}

static void write_reals(const tensor_cpu *cpu, void *restrict to, tensor_dtype dtype,
                        const double *restrict from, int count)
{
    block next;
    switch (dtype) {
    case TENSOR_F64: CAST(double, to, double, from); break;
    case TENSOR_F32: CAST(float, to, double, from); break;
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
        for (int i = 0; i < count; i++)
            next.f32[i] = odd_float(from[i]);
        convert_narrow(cpu, to, next.f32, dtype, false, count);
        break;
    case TENSOR_BOOL:
        for (int i = 0; i < count; i++)
            ((uint8_t *)to)[i] = from[i] != 0;
        break;
    case TENSOR_ANY_INTEGER:
        saturate(next.u64, from, dtype, count);
        write_integers(to, dtype, next.u64, count);
        break;
    }
}

static void integers_to_reals(double *restrict to, tensor_dtype target,
                              const uint64_t *restrict from, tensor_dtype source, int count)
{
    if (tensor_cpu_size(source) == 8 && target != TENSOR_F64)
        for (int i = 0; i < count; i++)
            to[i] = odd_double(from[i], source == TENSOR_I64);
    else if (source == TENSOR_U64)
        CAST(double, to, uint64_t, from);
    else
        CAST(double, to, int64_t, from);
}

static void convert_block(const tensor_cpu *cpu, void *to, tensor_dtype to_dtype, const void *from,
                          tensor_dtype from_dtype, int count)
{
    block first, reals;
    switch (from_dtype) {
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
        convert_narrow(cpu, first.f32, from, from_dtype, true, count);
        CAST(double, reals.f64, float, first.f32);
        break;
    case TENSOR_F32: CAST(double, reals.f64, float, from); break;
    case TENSOR_F64: CAST(double, reals.f64, double, from); break;
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL:
        read_integers(first.u64, from, from_dtype, count);
        if (!tensor_dtype_is_float(to_dtype)) {
            write_integers(to, to_dtype, first.u64, count);
            return;
        }
        integers_to_reals(reals.f64, to_dtype, first.u64, from_dtype, count);
        break;
    }
    write_reals(cpu, to, to_dtype, reals.f64, count);
}

void tensor_cpu_convert(const tensor_cpu *cpu, void *to, tensor_dtype to_dtype, const void *from,
                        tensor_dtype from_dtype, int64_t count)
{
    const int to_size = tensor_cpu_size(to_dtype), from_size = tensor_cpu_size(from_dtype);
    if (to_dtype == from_dtype && to_dtype != TENSOR_BOOL)
        memmove(to, from, count * to_size);
    else if (to_dtype == TENSOR_F32 && is_narrow(from_dtype))
        convert_narrow(cpu, to, from, from_dtype, true, count);
    else if (from_dtype == TENSOR_F32 && is_narrow(to_dtype))
        convert_narrow(cpu, to, from, to_dtype, false, count);
    else if (to_dtype == TENSOR_BOOL && from_size == 1 && !tensor_dtype_is_float(from_dtype))
        cpu->combine->by[TENSOR_BOOL][TENSOR_OR](
            &(tensor_cpu_combine){.to = to, .left = from, .count = count});
    else
        for (int64_t at = 0; at < count; at += BLOCK)
            convert_block(cpu, (char *)to + at * to_size, to_dtype,
                          (const char *)from + at * from_size, from_dtype,
                          tensor_cpu_min(BLOCK, count - at));
}
