/* The float types in vector lanes: their accumulators, and their order. */
#ifndef TENSOR_CPU_FLOATS_H
#define TENSOR_CPU_FLOATS_H

#include "kernels.h"
#include "simd.h"

/* Arithmetic on f32 or f64 lanes. */
INLINE vec real_splat(double value, int size)
{
    return size == 4 ? (vec)((float)value - (vf32){0}) : (vec)(value - (vf64){0});
}

INLINE vec real_add(vec a, vec b, int size)
{
    return size == 4 ? (vec)((vf32)a + (vf32)b) : (vec)((vf64)a + (vf64)b);
}

INLINE vec real_multiply(vec a, vec b, int size)
{
    return size == 4 ? (vec)((vf32)a * (vf32)b) : (vec)((vf64)a * (vf64)b);
}

INLINE vec real_divide(vec a, vec b, int size)
{
    return size == 4 ? (vec)((vf32)a / (vf32)b) : (vec)((vf64)a / (vf64)b);
}

INLINE vec real_differs(vec a, vec b, int size)
{
    return size == 4 ? (vec)((vf32)a != (vf32)b) : (vec)((vf64)a != (vf64)b);
}

/* Moved down a bit, an f8e4m3 is an f16 of 1/256 its value. Only for a NaN does adding 1 carry into
 * the exponent's top bit, which the sign's extension fills. */
INLINE vec widen_f8e4m3(vec v)
{
    const vu16 moved = (vu16)extend(v, 1, true) << 7;
    return (vec)(f16_to_f32((vec)(moved ^ ((moved + 0x80) & 0x4000))) * 256);
}

/* The low lanes, as the accumulator's type. */
INLINE vec widen_float(vec v, tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return (vec)f16_to_f32(v);
    case TENSOR_BF16: return to_high_16(v);
    case TENSOR_F8E4M3: return widen_f8e4m3(v);
    case TENSOR_F8E5M2: return (vec)f16_to_f32((vec)((vu16)extend(v, 1, false) << 8));
    case TENSOR_F32:
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return v;
}

/* Rounds f32 lanes to bf16, in their high halves. The low half of a NaN must be 0, as it is in one
 * that came from a bf16 or was made by arithmetic. */
INLINE vu32 round_to_bf16(vec v)
{
    return (vu32)v + 0x7fff + ((vu32)v >> 16 & 1);
}

/* Makes any NaN fit for that. */
INLINE vec with_plain_nans(vec v)
{
    return blend_negative(real_differs(v, v, 4), splat(0x7fc00000, 4), v, 4);
}

/* Half of a vector of bf16, as f32. */
INLINE vec even_bf16(vec v)
{
    return (vec)((vu32)v << 16);
}

INLINE vec odd_bf16(vec v)
{
    return (vec)((vu32)v & 0xffff0000);
}

/* The inverse of those two, with rounding. */
INLINE vec interleave_bf16(vec even, vec odd)
{
    return (vec)(round_to_bf16(even) >> 16) | odd_bf16((vec)round_to_bf16(odd));
}

/* Rounds f32 lanes to an 8-bit float with `digits` bits of fraction, in the low lanes. Adding a
 * power of two whose last place is the result's rounds the significand into the low bits. Any
 * overflow becomes the value after the largest, whose bits are `past`: NaN or infinity. */
INLINE vec round_to_f8(vec v, int digits, uint32_t past, bool has_infinity)
{
    const uint32_t least_normal = (129u - (64u >> digits)) << 23;
    const uint32_t limit = least_normal - (1u << 23) + (past << (23 - digits));
    const vec magnitude = v & ~sign_bits(4);
    const vec clamped = extreme(magnitude, splat(limit, 4), 4, true, false);
    const vu32 binade = (vu32)extreme(clamped, splat(least_normal, 4), 4, true, true) & 0x7f800000;
    const vu32 rounded = (vu32)((vf32)clamped + (vf32)(binade + ((23u - digits) << 23)));
    vu32 high = (rounded << 16) + ((binade - least_normal) >> (7 - digits));
    if (has_infinity)
        high |= (vu32)greater(magnitude, splat(0x7f800000, 4), 4) & 1u << (15 + digits);
    return saturate_to_bytes(from_high_16((vec)(high | (vu32)(v ^ magnitude) >> 8)), false);
}

/* Rounds accumulators to their type, in the low lanes. For bf16, NaNs are as for round_to_bf16().
 */
INLINE vec narrow_float(vec v, tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return f32_to_f16((vf32)v);
    case TENSOR_BF16: return from_high_16((vec)round_to_bf16(v));
    case TENSOR_F8E4M3: return round_to_f8(v, 3, 0x7f, false);
    case TENSOR_F8E5M2: return round_to_f8(v, 2, 0x7c, true);
    case TENSOR_F32:
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return v;
}

/* The largest magnitude that is not a NaN. For f8e4m3, which has no infinity, that is 448. */
INLINE uint64_t infinity_bits(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return 0x7c00;
    case TENSOR_BF16: return 0x7f80;
    case TENSOR_F32: return 0x7f800000;
    case TENSOR_F64: return 0x7ff0000000000000;
    case TENSOR_F8E4M3: return 0x7e;
    case TENSOR_F8E5M2: return 0x7c;
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return 0;
}

/* Reverses the order of the negative values, and is its own inverse. */
INLINE vec flip_negatives(vec v, int size)
{
    return size == 4 ? blend_negative(v, v ^ ~sign_bits(size), v, size)
                     : v ^ (negative(v, size) & ~sign_bits(size));
}

/* A float's key is a signed integer that orders as max does: -inf is the least, -0 is below +0,
 * and every NaN is above +inf, the negative ones by wrapping around. */
INLINE vec key_of(vec v, tensor_dtype dtype)
{
    const int size = tensor_cpu_size(dtype);
    return add(flip_negatives(v, size), splat(infinity_bits(dtype) + 1, size) ^ sign_bits(size),
               size);
}

INLINE vec float_of(vec key, tensor_dtype dtype)
{
    const int size = tensor_cpu_size(dtype);
    return flip_negatives(add(key, splat(~infinity_bits(dtype), size) ^ sign_bits(size), size),
                          size);
}

#endif
