/* Powers of magnitudes, for Lp. */
#ifndef TENSOR_CPU_POWER_H
#define TENSOR_CPU_POWER_H

#include "floats.h"

#include <math.h>

/* Of positive normal numbers, to about 2^-34. With x = m 2^e and m near 1, ln m is twice the
 * inverse hyperbolic tangent of (m - 1) / (m + 1). */
INLINE vf64 log_2(vf64 x)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
    const vu64 shifted = (vu64)x + (one - root_half);
    const vf64 e = (vf64)(shifted >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
    const vf64 m = (vf64)((shifted & 0xfffffffffffff) + root_half);
    const vf64 s = (m - 1) / (m + 1), z = s * s;
    const vf64 series =
        1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11)))));
    return e + s * series * 2.8853900817779268;
}

/* To about 2^-27, within the range of f32. */
INLINE vf64 exp_2(vf64 t)
{
    const vf64 limit = (vf64)real_splat(200, 8);
    t = (vf64)pick((vec)(t > limit), (vec)limit, pick((vec)(t < -limit), (vec)-limit, (vec)t));
    const vf64 rounded = t + 0x1.8p52, f = (t - (rounded - 0x1.8p52)) * 0.6931471805599453;
    const vf64 high = 1. / 24 + f * (1. / 120 + f * (1. / 720 + f * (1. / 5040)));
    const vf64 series = 1 + f * (1 + f * (1. / 2 + f * (1. / 6 + f * high)));
    return (vf64)((vu64)series + ((vu64)rounded << 52));
}

/* Within one ulp, since it works in f64. The exponent is positive. */
static vec power_f32(vec x, double exponent)
{
    const vec low = f64_to_f32(exp_2(log_2(f32_to_f64(x)) * exponent));
    const vec high = f64_to_f32(exp_2(log_2(f32_to_f64(high_half(x))) * exponent));
    const vec ordinary = (vec)(((vf32)x > 0) & ((vf32)x < INFINITY));
    return pick(ordinary, join_halves(low, high), x);
}

static vec power_f64(vec x, double exponent)
{
    vf64 v = (vf64)x;
    for (int i = 0; i < VECTOR_BYTES / 8; i++)
        v[i] = pow(v[i], exponent);
    return (vec)v;
}

/* A whole exponent costs one rounding less than itself, and a power is allowed 32. */
INLINE bool is_whole(double exponent)
{
    return exponent >= 1 && exponent <= 16 && exponent == (int)exponent;
}

INLINE vec whole_power(vec x, int exponent, int size)
{
    vec result = x;
    for (int bit = 30 - __builtin_clz(exponent); bit >= 0; bit--) {
        result = real_multiply(result, result, size);
        if (exponent >> bit & 1)
            result = real_multiply(result, x, size);
    }
    return result;
}

/* abs(x) ^ exponent, for an exponent of 0 or more. */
INLINE vec power(vec x, double exponent, int size)
{
    if (exponent == 2)
        return real_multiply(x, x, size);
    x &= ~sign_bits(size);
    if (exponent == 0.5)
        return square_root(x, size);
    if (is_whole(exponent))
        return whole_power(x, (int)exponent, size);
    if (exponent == 0)
        return real_splat(1, size);
    return size == 4 ? power_f32(x, exponent) : power_f64(x, exponent);
}

#endif
