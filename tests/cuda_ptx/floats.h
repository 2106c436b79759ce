/* The meanings of PTX's float instructions. Floats of 16 bits are worked on as doubles, which have
 * enough bits that rounding a sum or a product twice changes nothing. */
#ifndef CUDA_PTX_FLOATS_H
#define CUDA_PTX_FLOATS_H

#include "integers.h"

#include <fenv.h>
#include <math.h>

typedef float f32;
typedef double f64;

typedef union {
    u32 bits;
    f32 value;
} cast32;

typedef union {
    u64 bits;
    f64 value;
} cast64;

#define BITS_OF_F32(x) ((cast32){.value = (x)}.bits)
#define BITS_OF_F64(x) ((cast64){.value = (x)}.bits)
#define F32_OF_BITS(x) ((cast32){.bits = (x)}.value)
#define F64_OF_BITS(x) ((cast64){.bits = (x)}.value)

/* ---- Formats ---- */

typedef struct format {
    int precision, least_exponent; /* That of the least normal number. */
} format;

#define F16 ((format){11, -14})
#define BF16 ((format){8, -126})
#define F32 ((format){24, -126})
#define F64 ((format){53, -1022})

enum { rn = FE_TONEAREST, rz = FE_TOWARDZERO, rm = FE_DOWNWARD, rp = FE_UPWARD };

static inline f64 power_of_two(int exponent)
{
    return F64_OF_BITS((u64)(exponent + 1023) << 52);
}

static inline f64 flush(f64 x, format f)
{
    return fabs(x) < power_of_two(f.least_exponent) ? copysign(0, x) : x;
}

#define whole_rn rint
#define whole_rz trunc
#define whole_rm floor
#define whole_rp ceil

/* To a format of 16 bits. */
static inline f64 round_to(f64 x, format f, int mode)
{
    if (!isfinite(x))
        return x;
    const int exponent = (int)(BITS_OF_F64(x) >> 52 & 0x7ff) - 1023;
    const int unit = (exponent < f.least_exponent ? f.least_exponent : exponent) + 1 - f.precision;
    const f64 units = x * power_of_two(-unit), limit = power_of_two(2 - f.least_exponent);
    const f64 whole = mode == rn   ? rint(units)
                      : mode == rz ? trunc(units)
                      : mode == rm ? floor(units)
                                   : ceil(units);
    const f64 rounded = whole * power_of_two(unit);
    if (fabs(rounded) < limit)
        return rounded;
    const bool overflows = mode == rn || mode == (x < 0 ? rm : rp);
    return copysign(overflows ? INFINITY : limit * (1 - power_of_two(-f.precision)), x);
}

static inline f64 from_bf16(u16 bits)
{
    return F32_OF_BITS((u32)bits << 16);
}

static inline f64 from_f16(u16 bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const f64 size = exponent == 31 ? (fraction ? NAN : INFINITY)
                     : exponent     ? (1024 + fraction) * power_of_two(exponent - 25)
                                    : fraction * 0x1p-24;
    return F64_OF_BITS(BITS_OF_F64(size) | (u64)(bits >> 15) << 63);
}

/* These take a value of their format. A NaN becomes the canonical one, except in f64. */

static inline u16 to_bf16(f64 x)
{
    return isnan(x) ? 0x7fff : BITS_OF_F32(x) >> 16;
}

static inline u16 to_f16(f64 x)
{
    const u16 size = isinf(x)            ? 0x7c00
                     : fabs(x) < 0x1p-14 ? (u16)(fabs(x) * 0x1p24)
                                         : (BITS_OF_F64(fabs(x)) >> 42) - ((1023 - 15) << 10);
    return isnan(x) ? 0x7fff : size | BITS_OF_F64(x) >> 63 << 15;
}

static inline f32 to_f32(f32 x)
{
    return isnan(x) ? F32_OF_BITS(0x7fffffff) : x;
}

#define to_f64(x) (x)

/* ---- Operations ---- */

#define fma_f32 fmaf
#define fma_f64 fma

/* The product is exact. An inexact sum is made odd, so that it cannot pass for a tie later. */
static inline f64 fma_to_odd(f64 a, f64 b, f64 c)
{
    const f64 product = a * b, sum = product + c, part = sum - product;
    const f64 error = (product - (sum - part)) + (c - part);
    if (!isfinite(sum) || error == 0 || BITS_OF_F64(sum) & 1)
        return sum;
    return nextafter(sum, error < 0 ? -INFINITY : INFINITY);
}

/* An operation in another rounding mode. The volatile values keep it between the two changes. */
#define IN_MODE(type, mode, from, a, b, c, expression)                                             \
    ({                                                                                             \
        volatile from x = (a), y = (b), z = (c);                                                   \
        fesetround(mode);                                                                          \
        volatile type result = expression;                                                         \
        fesetround(rn);                                                                            \
        result;                                                                                    \
    })
#define DIRECT(type, mode, op, a, b, c) IN_MODE(type, mode, type, a, b, c, DIRECT_##op(type))
#define DIRECT_add(type) (x + y)
#define DIRECT_sub(type) (x - y)
#define DIRECT_mul(type) (x * y)
#define DIRECT_div(type) (x / y)
#define DIRECT_fma(type) fma_##type(x, y, z)
#define NARROW_TO(type, mode, a) IN_MODE(type, mode, long double, a, 0, 0, (type)x)

static inline f64 max_or_nan(f64 a, f64 b)
{
    const f64 either = F64_OF_BITS(BITS_OF_F64(a) & BITS_OF_F64(b)); /* +0 is above -0. */
    return isunordered(a, b) ? NAN : a == b ? either : a > b ? a : b;
}

static inline f64 max_of_numbers(f64 a, f64 b)
{
    return isnan(a) ? b : isnan(b) ? a : max_or_nan(a, b);
}

#define min_or_nan(a, b) (-max_or_nan(-(a), -(b)))
#define min_of_numbers(a, b) (-max_of_numbers(-(a), -(b)))

static inline f64 sat(f64 x)
{
    return x > 1 ? 1 : x > 0 ? x : 0;
}

static inline f64 relu(f64 x)
{
    return x <= 0 ? 0 : x;
}

static inline f64 upper_word(f64 x)
{
    return F64_OF_BITS((isnan(x) ? INT64_MAX : BITS_OF_F64(x)) >> 32 << 32);
}

/* A NaN gives 0, or only the highest bit if either type has 64 bits. */
#define TO_INTEGER(type, x, from_bytes)                                                            \
    (isnan(x) ? (type)((u64)(sizeof(type) == 8 || (from_bytes) == 8) << (8 * sizeof(type) - 1))    \
     : (x) <= LEAST(type) ? (type)LEAST(type)                                                      \
     : (x) >= MOST(type)  ? (type)MOST(type)                                                       \
                          : (type)(x))

#endif
