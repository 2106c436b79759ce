/* The wrappers in plain vector C, for any little-endian machine, with NEON's own instructions
 * where SIMD_NEON is defined. The contracts here hold for simd_x86.h too. */
#ifndef TENSOR_CPU_SIMD_PORTABLE_H
#define TENSOR_CPU_SIMD_PORTABLE_H

#include <math.h>
#ifdef SIMD_NEON
#include <arm_neon.h>
#endif

#define HALF_OF(type) VECTOR_OF(type, VECTOR_BYTES / 2)

typedef union halves {
    vec whole;
    HALF_OF(int8_t) i8[2];
    HALF_OF(uint8_t) u8[2];
    HALF_OF(int16_t) i16[2];
    HALF_OF(uint16_t) u16[2];
    HALF_OF(int32_t) i32[2];
    HALF_OF(uint32_t) u32[2];
    HALF_OF(float) f32[2];
} halves;

/* The `_low` pair move a constant number of bytes: a power of two, and at least an eighth of a
 * vector. The `_part` pair move any number from 1 up to a vector. Lanes not loaded are undefined.
 */
INLINE vec load_low(const char *from, size_t bytes)
{
    if (bytes > 8)
        return load_by_copying(from, bytes);
    long long low = 0;
    memcpy(&low, from, bytes);
    return (vec){low};
}

INLINE void store_low(char *to, vec v, size_t bytes)
{
    memcpy(to, &v, bytes);
}

INLINE vec load_part(const char *from, size_t bytes)
{
    return load_by_copying(from, bytes);
}

INLINE void store_part(char *to, vec v, size_t bytes)
{
    store_by_pieces(to, v, bytes);
}

/* load_part() of `count` lanes of 4 bytes. */
INLINE vec load_words(const char *from, int count)
{
    return load_part(from, 4 * (size_t)count);
}

/* The larger of each pair of integers, or the smaller. */
INLINE vec extreme(vec a, vec b, int size, bool is_signed, bool larger)
{
#ifdef SIMD_NEON
#define EXTREME(type, suffix)                                                                      \
    (vec)(larger ? vmaxq_##suffix((type)a, (type)b) : vminq_##suffix((type)a, (type)b))
    switch (size) {
    case 1: return is_signed ? EXTREME(int8x16_t, s8) : EXTREME(uint8x16_t, u8);
    case 2: return is_signed ? EXTREME(int16x8_t, s16) : EXTREME(uint16x8_t, u16);
    case 4: return is_signed ? EXTREME(int32x4_t, s32) : EXTREME(uint32x4_t, u32);
    default: break;
    }
#endif
    return extreme_by_comparing(a, b, size, is_signed, larger);
}

/* Doubles the size of the lanes in the low half. */
INLINE vec extend(vec v, int size, bool is_signed)
{
    const halves h = {v};
    if (size == 1)
        return is_signed ? (vec) __builtin_convertvector(h.i8[0], vi16)
                         : (vec) __builtin_convertvector(h.u8[0], vu16);
    if (size == 2)
        return is_signed ? (vec) __builtin_convertvector(h.i16[0], vi32)
                         : (vec) __builtin_convertvector(h.u16[0], vu32);
    return is_signed ? (vec) __builtin_convertvector(h.i32[0], vi64)
                     : (vec) __builtin_convertvector(h.u32[0], vu64);
}

INLINE vec extend_bytes_to_32(vec v, bool is_signed)
{
    return extend(extend(v, 1, is_signed), 2, is_signed);
}

/* The even or the odd lanes of a and b, in an order that in_order() turns into a's and then b's. */
INLINE vec unzip(vec a, vec b, int size, bool odd)
{
#ifdef SIMD_NEON
#define UNZIP(type, suffix)                                                                        \
    (vec)(odd ? vuzp2q_##suffix((type)a, (type)b) : vuzp1q_##suffix((type)a, (type)b))
    switch (size) {
    case 1: return UNZIP(uint8x16_t, u8);
    case 2: return UNZIP(uint16x8_t, u16);
    case 4: return UNZIP(uint32x4_t, u32);
    default: return UNZIP(uint64x2_t, u64);
    }
#else
#define HALVE(v, wide, type)                                                                       \
    __builtin_convertvector((wide)(v) >> odd * 8 * sizeof(type), HALF_OF(type))
    switch (size) {
    case 1: return (halves){.u8 = {HALVE(a, vu16, uint8_t), HALVE(b, vu16, uint8_t)}}.whole;
    case 2: return (halves){.u16 = {HALVE(a, vu32, uint16_t), HALVE(b, vu32, uint16_t)}}.whole;
    case 4: return (halves){.u32 = {HALVE(a, vu64, uint32_t), HALVE(b, vu64, uint32_t)}}.whole;
    default: return (vec){a[odd], b[odd]};
    }
#endif
}

INLINE vec in_order(vec v)
{
    return v;
}

/* In each piece, alternates the lanes of a and b: those of the piece's low half, or of its high. */
INLINE vec zip(vec a, vec b, int size, bool high)
{
#ifdef SIMD_NEON
#define ZIP(type, suffix)                                                                          \
    (vec)(high ? vzip2q_##suffix((type)a, (type)b) : vzip1q_##suffix((type)a, (type)b))
    switch (size) {
    case 1: return ZIP(uint8x16_t, u8);
    case 2: return ZIP(uint16x8_t, u16);
    case 4: return ZIP(uint32x4_t, u32);
    default: return ZIP(uint64x2_t, u64);
    }
#else
    if (size == 8)
        return (vec){a[high], b[high]};
    const vu64 odd = (vu64)extend((vec){b[high]}, size, false) << 8 * size;
    return extend((vec){a[high]}, size, false) | (vec)odd;
#endif
}

/* A vector whose pieces are `step` bytes apart in memory. */
INLINE vec load_pieces(const char *from, int64_t step)
{
    (void)step;
    return load_by_copying(from, PIECE_BYTES);
}

INLINE void store_piece(char *to, vec v, int piece)
{
    (void)piece;
    memcpy(to, &v, PIECE_BYTES);
}

/* `yes` in the lanes where a > b, as signed integers of 2, 4 or 8 bytes. */
INLINE vec blend_greater(vec a, vec b, vec yes, vec no, int size)
{
    return pick(greater(a, b, size), yes, no);
}

/* `yes` in the lanes where a > b, as f32. */
INLINE vec blend_greater_f32(vec a, vec b, vec yes, vec no)
{
    return pick((vec)((vf32)a > (vf32)b), yes, no);
}

/* `a` in the lanes where a > b, as f32, and `b` elsewhere. */
INLINE vec greater_of_f32(vec a, vec b)
{
    return blend_greater_f32(a, b, a, b);
}

/* `yes` in the lanes where `v` is negative. */
INLINE vec blend_negative(vec v, vec yes, vec no, int size)
{
    return pick(negative(v, size), yes, no);
}

/* Whether any 32-bit lane is negative. */
INLINE bool any_negative_32(vec v)
{
    return ((v[0] | v[1]) & sign_bits(4)[0]) != 0;
}

/* The 16-bit sums of neighbouring bytes. */
INLINE vec add_byte_pairs(vec v, bool is_signed)
{
    const vu16 even = (vu16)v << 8;
    return is_signed ? (vec)(((vi16)even >> 8) + ((vi16)v >> 8))
                     : (vec)((even >> 8) + ((vu16)v >> 8));
}

/* Moves 16-bit lanes between the low half and the high halves of 32-bit lanes. */
INLINE vec to_high_16(vec v)
{
    return (vec)((vu32)extend(v, 2, false) << 16);
}

INLINE vec from_high_16(vec v)
{
    return unzip(v, v, 2, true);
}

/* The high half, moved to the low half. */
INLINE vec high_half(vec v)
{
    return (vec){v[1], v[1]};
}

/* The low halves of a and b. */
INLINE vec join_halves(vec a, vec b)
{
    return (vec){a[0], b[0]};
}

/* Saturates signed 16-bit lanes to 8 bits, in the low half. */
INLINE vec saturate_to_bytes(vec v, bool is_signed)
{
    v = extreme(v, splat(is_signed ? INT8_MIN : 0, 2), 2, true, true);
    v = extreme(v, splat(is_signed ? INT8_MAX : UINT8_MAX, 2), 2, true, false);
    return unzip(v, v, 1, false);
}

/* The same from 32 bits to 16, with a sign. */
INLINE vec saturate_to_words(vec v)
{
    v = extreme(v, splat(INT16_MIN, 4), 4, true, true);
    v = extreme(v, splat(INT16_MAX, 4), 4, true, false);
    return unzip(v, v, 2, false);
}

/* The high halves of the products of 16-bit lanes. */
INLINE vu16 multiply_high(vu16 a, vu16 b)
{
    const vu32 even = ((vu32)a & 0xffff) * ((vu32)b & 0xffff);
    const vu32 odd = ((vu32)a >> 16) * ((vu32)b >> 16);
    return (vu16)(even >> 16 | (odd & 0xffff0000));
}

/* Conversions between the low half and a whole vector. Narrowing rounds to nearest even. */
INLINE vf64 f32_to_f64(vec v)
{
    return __builtin_convertvector((halves){v}.f32[0], vf64);
}

INLINE vec f64_to_f32(vf64 v)
{
    return (halves){.f32 = {__builtin_convertvector(v, HALF_OF(float))}}.whole;
}

INLINE vf32 f16_to_f32(vec v)
{
#ifdef SIMD_NEON
    return (vf32)vcvt_f32_f16((float16x4_t)(halves){v}.u16[0]);
#else
    const vu32 bits = (vu32)extend(v, 2, false), magnitude = bits & 0x7fff;
    const vu32 special = (vu32)((vi32)magnitude >= 0x7c00) & (112u << 23);
    const vu32 normal = (magnitude << 13) + (112u << 23) + special;
    const vf32 subnormal = __builtin_convertvector((vi32)magnitude, vf32) * 0x1p-24f;
    const vec value = pick((vec)((vi32)magnitude < 0x400), (vec)subnormal, (vec)normal);
    return (vf32)((vu32)value | (bits ^ magnitude) << 16);
#endif
}

INLINE vec f32_to_f16(vf32 v)
{
#ifdef SIMD_NEON
    return (halves){.u16 = {(HALF_OF(uint16_t))vcvt_f16_f32((float32x4_t)v)}}.whole;
#else
    const vu32 bits = (vu32)v & 0x7fffffff;
    /* Adding 0.5 leaves a subnormal result, rounded, in the low bits. */
    const vu32 subnormal = (vu32)((vf32)bits + 0.5f) - (126u << 23);
    const vu32 normal = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    const vu32 special = 0x7c00 | ((vu32)((vi32)bits > 0x7f800000) & 0x200);
    vec half = pick((vec)((vi32)bits < 113 << 23), (vec)subnormal, (vec)normal);
    half = pick((vec)((vi32)bits >= 143 << 23), (vec)special, half);
    half |= (vec)(((vu32)v ^ bits) >> 16);
    return unzip(half, half, 2, false);
#endif
}

/* Of f32 or f64 lanes. */
INLINE vec square_root(vec v, int size)
{
#ifdef SIMD_NEON
    return size == 4 ? (vec)vsqrtq_f32((float32x4_t)v) : (vec)vsqrtq_f64((float64x2_t)v);
#else
    const vf32 f = (vf32)v;
    const vf64 d = (vf64)v;
    return size == 4 ? (vec)(vf32){sqrtf(f[0]), sqrtf(f[1]), sqrtf(f[2]), sqrtf(f[3])}
                     : (vec)(vf64){sqrt(d[0]), sqrt(d[1])};
#endif
}

#endif
