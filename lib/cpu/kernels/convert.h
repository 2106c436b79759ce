/* Conversions between dense vectors. Each goes a block at a time through a type that holds every
 * source value exactly, so that only the last step rounds. That type is f32 where it can be. */
#ifndef TENSOR_CPU_CONVERT_H
#define TENSOR_CPU_CONVERT_H

#include "copy.h"
#include "floats.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 512, SHORT_ROW = 1024, ROWS_AHEAD = 4 };

typedef union block {
    float f32[BLOCK];
    double f64[BLOCK];
    int64_t i64[BLOCK];
    uint64_t u64[BLOCK];
} block;

/* Sets `count` elements to an expression of `x`. A loop of a fixed length becomes vector code. */
#define MAP_RUN(to_type, to, from_type, from, value, length)                                       \
    for (int i = 0; i < (length); i++) {                                                           \
        const from_type x = ((const from_type *)(from))[done + i];                                 \
        ((to_type *)(to))[done + i] = (to_type)(value);                                            \
    }
#define MAP(...)                                                                                   \
    do {                                                                                           \
        int64_t done = 0;                                                                          \
        for (; done + VECTOR_BYTES <= count; done += VECTOR_BYTES)                                 \
            MAP_RUN(__VA_ARGS__, VECTOR_BYTES)                                                     \
        for (; done + 8 <= count; done += 8)                                                       \
            MAP_RUN(__VA_ARGS__, 8)                                                                \
        MAP_RUN(__VA_ARGS__, count - done)                                                         \
    } while (0)

/* A float that is narrower than its accumulator, f32. */
static bool is_narrow(tensor_dtype dtype)
{
    return tensor_dtype_accumulator(dtype) == TENSOR_F32 && dtype != TENSOR_F32;
}

INLINE vec convert_lanes(vec v, tensor_dtype narrow, bool widens)
{
    return widens ? widen_float(v, narrow)
                  : narrow_float(narrow == TENSOR_BF16 ? with_plain_nans(v) : v, narrow);
}

/* The last vector overlaps the one before, if there is one. */
INLINE void convert_vectors(char *to, const char *from, int64_t count, tensor_dtype narrow,
                            bool widens)
{
    const int lanes = VECTOR_BYTES / 4;
    const int from_size = widens ? tensor_cpu_size(narrow) : 4;
    const int to_size = widens ? 4 : tensor_cpu_size(narrow);
    if (count < lanes) {
        store_part(to, convert_lanes(load_part(from, count * from_size), narrow, widens),
                   count * to_size);
        return;
    }
#define CONVERT_AT(at)                                                                             \
    store_low(to + (at)*to_size,                                                                   \
              convert_lanes(load_low(from + (at)*from_size, lanes * from_size), narrow, widens),   \
              lanes * to_size)
#pragma GCC unroll 2
    for (int64_t at = 0; at < count - lanes; at += lanes)
        CONVERT_AT(at);
    CONVERT_AT(count - lanes);
#undef CONVERT_AT
}

/* Between f32 and a narrow float. */
INLINE void convert_narrow(void *to, const void *from, int64_t count, tensor_dtype narrow,
                           bool widens)
{
    switch (narrow) {
    case TENSOR_F16: convert_vectors(to, from, count, TENSOR_F16, widens); break;
    case TENSOR_BF16: convert_vectors(to, from, count, TENSOR_BF16, widens); break;
    case TENSOR_F8E4M3: convert_vectors(to, from, count, TENSOR_F8E4M3, widens); break;
    case TENSOR_F8E5M2: convert_vectors(to, from, count, TENSOR_F8E5M2, widens); break;
    case TENSOR_F32:
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: __builtin_unreachable();
    }
}

static void narrow_floats(void *to, tensor_dtype dtype, const float *from, int64_t count)
{
    convert_narrow(to, from, count, dtype, false);
}

/* Rounds to odd: toward zero, with the last bit set if that lost anything. Rounding the result to
 * a narrow float gives what rounding the value itself would. Its 13 bits are two more than any of
 * those has, and an f32 holds them down to where all give 0. */
static inline float odd_float(double value)
{
    const uint64_t excess = (UINT64_C(1) << (53 - 13)) - 1;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits | ((bits & excess) + excess)) & ~excess;
    memcpy(&value, &bits, sizeof bits);
    return (float)value;
}

/* The same idea for an integer that is too long for an f64. */
static double odd_double(uint64_t value, bool is_signed)
{
    const uint64_t excess = 0x7ff, least = is_signed ? -(UINT64_C(1) << 53) : 0;
    if ((value - least) >> (53 + is_signed))
        value = (value | ((value & excess) + excess)) & ~excess;
    return is_signed ? (double)(int64_t)value : (double)value;
}

/* Each truncates and saturates, with no branch. NaN gives 0. */
#define CLAMPED(type)                                                                              \
    static inline int32_t clamped_##type(type x, type low, type high)                              \
    {                                                                                              \
        x = isnan(x) ? 0 : x;                                                                      \
        x = x > low ? x : low;                                                                     \
        return (int32_t)(x < high ? x : high);                                                     \
    }
CLAMPED(float)
CLAMPED(double)

/* Truncates and saturates, giving the integer's bits. */
static void saturate(uint64_t *restrict to, const double *restrict from, tensor_dtype dtype,
                     int64_t count)
{
    const bool is_signed = tensor_dtype_is_signed(dtype);
    const uint64_t most = UINT64_MAX >> (64 - 8 * tensor_cpu_size(dtype) + is_signed);
    const double high = (double)most, low = is_signed ? -high - 1 : 0;
    if (most <= INT32_MAX) {
        MAP(uint64_t, to, double, from, clamped_double(x, low, high));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const double x = from[i];
        if (x > low && x < high)
            to[i] = is_signed ? (uint64_t)(int64_t)x : (uint64_t)x;
        else
            to[i] = x >= high ? most : (x <= low && is_signed ? ~most : 0);
    }
}

static void read_integers(uint64_t *restrict to, const void *restrict from, tensor_dtype dtype,
                          int64_t count)
{
    switch (dtype) {
    case TENSOR_I8: MAP(uint64_t, to, int8_t, from, x); break;
    case TENSOR_U8: MAP(uint64_t, to, uint8_t, from, x); break;
    case TENSOR_I16: MAP(uint64_t, to, int16_t, from, x); break;
    case TENSOR_U16: MAP(uint64_t, to, uint16_t, from, x); break;
    case TENSOR_I32: MAP(uint64_t, to, int32_t, from, x); break;
    case TENSOR_U32: MAP(uint64_t, to, uint32_t, from, x); break;
    case TENSOR_I64:
    case TENSOR_U64: MAP(uint64_t, to, uint64_t, from, x); break;
    case TENSOR_BOOL: MAP(uint64_t, to, uint8_t, from, x != 0); break;
    case TENSOR_ANY_FLOAT: __builtin_unreachable();
    }
}

static void write_integers(void *restrict to, tensor_dtype dtype, const uint64_t *restrict from,
                           int64_t count)
{
    if (dtype == TENSOR_BOOL) {
        MAP(uint8_t, to, uint64_t, from, x != 0);
        return;
    }
    switch (tensor_cpu_size(dtype)) {
    case 1: MAP(uint8_t, to, uint64_t, from, x); break;
    case 2: MAP(uint16_t, to, uint64_t, from, x); break;
    case 4: MAP(uint32_t, to, uint64_t, from, x); break;
    default: MAP(uint64_t, to, uint64_t, from, x); break;
    }
}

/* Rounds once, if the source has values that an f32 lacks. */
static void read_floats(float *restrict to, const void *restrict from, tensor_dtype dtype,
                        int64_t count)
{
    switch (dtype) {
    case TENSOR_F16:
    case TENSOR_BF16:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2: convert_narrow(to, from, count, dtype, true); break;
    case TENSOR_F32: __builtin_unreachable();
    case TENSOR_F64: MAP(float, to, double, from, x); break;
    case TENSOR_I8: MAP(float, to, int8_t, from, x); break;
    case TENSOR_U8: MAP(float, to, uint8_t, from, x); break;
    case TENSOR_I16: MAP(float, to, int16_t, from, x); break;
    case TENSOR_U16: MAP(float, to, uint16_t, from, x); break;
    case TENSOR_I32: MAP(float, to, int32_t, from, x); break;
    case TENSOR_U32: MAP(float, to, uint32_t, from, x); break;
    case TENSOR_I64: MAP(float, to, int64_t, from, x); break;
    case TENSOR_U64: MAP(float, to, uint64_t, from, x); break;
    case TENSOR_BOOL: MAP(float, to, uint8_t, from, x != 0); break;
    }
}

/* To any type but f32 and the integers of 32 bits or more. */
static void write_floats(void *restrict to, tensor_dtype dtype, const float *restrict from,
                         int64_t count)
{
    if (is_narrow(dtype)) {
        narrow_floats(to, dtype, from, count);
    } else if (dtype == TENSOR_F64) {
        MAP(double, to, float, from, x);
    } else if (dtype == TENSOR_BOOL) {
        MAP(uint8_t, to, float, from, x != 0);
    } else {
        const float values = (float)(1 << 8 * tensor_cpu_size(dtype));
        const float low = tensor_dtype_is_signed(dtype) ? -values / 2 : 0, high = low + values - 1;
        if (tensor_cpu_size(dtype) == 1)
            MAP(uint8_t, to, float, from, clamped_float(x, low, high));
        else
            MAP(uint16_t, to, float, from, clamped_float(x, low, high));
    }
}

static void write_reals(void *restrict to, tensor_dtype dtype, const double *restrict from,
                        int64_t count)
{
    block next;
    if (is_narrow(dtype)) {
        MAP(float, next.f32, double, from, odd_float(x));
        narrow_floats(to, dtype, next.f32, count);
    } else if (dtype == TENSOR_F64) {
        memcpy(to, from, count * sizeof *from);
    } else if (dtype == TENSOR_BOOL) {
        MAP(uint8_t, to, double, from, x != 0);
    } else {
        saturate(next.u64, from, dtype, count);
        write_integers(to, dtype, next.u64, count);
    }
}

static void integers_to_reals(double *restrict to, tensor_dtype target,
                              const uint64_t *restrict from, tensor_dtype source, int64_t count)
{
    if (tensor_cpu_size(source) == 8 && target != TENSOR_F64)
        MAP(double, to, uint64_t, from, odd_double(x, source == TENSOR_I64));
    else if (source == TENSOR_U64)
        MAP(double, to, uint64_t, from, x);
    else
        MAP(double, to, int64_t, from, x);
}

static bool is_long_integer(tensor_dtype dtype)
{
    return tensor_dtype_is_integer(dtype) && tensor_cpu_size(dtype) >= 4;
}

/* Between two types, of which the target is not f32. */
static void convert_block(void *to, tensor_dtype to_dtype, const void *from,
                          tensor_dtype from_dtype, int64_t count)
{
    block first, second;
    if (!tensor_dtype_is_float(from_dtype) && !tensor_dtype_is_float(to_dtype)) {
        read_integers(first.u64, from, from_dtype, count);
        write_integers(to, to_dtype, first.u64, count);
    } else if (is_long_integer(from_dtype)) {
        read_integers(first.u64, from, from_dtype, count);
        integers_to_reals(second.f64, to_dtype, first.u64, from_dtype, count);
        write_reals(to, to_dtype, second.f64, count);
    } else if (from_dtype == TENSOR_F64) {
        write_reals(to, to_dtype, from, count);
    } else {
        if (from_dtype != TENSOR_F32) {
            read_floats(first.f32, from, from_dtype, count);
            from = first.f32;
        }
        const bool needs_f64 = is_long_integer(to_dtype);
        write_floats(needs_f64 ? second.f64 : to, needs_f64 ? TENSOR_F64 : to_dtype, from, count);
        if (needs_f64)
            write_reals(to, to_dtype, second.f64, count);
    }
}

static void make_bools(uint8_t *restrict to, const uint8_t *restrict from, int64_t count)
{
    MAP(uint8_t, to, uint8_t, from, x != 0);
}

static void convert(const tensor_cpu_rows *given)
{
    tensor_cpu_rows job = *given;
    const tensor_dtype target = job.to_dtype, source = job.from_dtype;
    const int to_size = tensor_cpu_size(target), from_size = tensor_cpu_size(source);
    /* The processor does not see where short rows that lie apart are going. */
    const int64_t fetched = job.length * from_size <= SHORT_ROW ? job.length * from_size : 0;
    for (; job.count > 0; job.count--, job.to += job.to_step, job.from += job.from_step) {
        for (int64_t at = 0; at < fetched; at += TENSOR_CPU_LINE)
            tensor_cpu_prefetch((uintptr_t)job.from + ROWS_AHEAD * (uint64_t)job.from_step + at, 1);
        if (target == source && target != TENSOR_BOOL)
            memmove(job.to, job.from, job.length * to_size);
        else if (target == TENSOR_F32)
            read_floats((float *)job.to, job.from, source, job.length);
        else if (source == TENSOR_F32 && !is_long_integer(target))
            write_floats(job.to, target, (const float *)job.from, job.length);
        else if (target == TENSOR_BOOL && from_size == 1 && !tensor_dtype_is_float(source) &&
                 job.to != job.from)
            make_bools((uint8_t *)job.to, (const uint8_t *)job.from, job.length);
        else
            for (int64_t at = 0; at < job.length; at += BLOCK)
                convert_block(job.to + at * to_size, target, job.from + at * from_size, source,
                              job.length - at < BLOCK ? job.length - at : BLOCK);
    }
}

#endif
