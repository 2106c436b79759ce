/* The wrappers for AVX2 and AVX-512. simd_portable.h gives their contracts. */
#ifndef TENSOR_CPU_SIMD_X86_H
#define TENSOR_CPU_SIMD_X86_H

/* The tests run the 64-byte build on any machine by naming a header that emulates it. */
#ifdef SIMD_INTRINSICS
#include SIMD_INTRINSICS
#else
#include <immintrin.h>
#endif

#define PIECE_AT(from) _mm_loadu_si128((const __m128i *)(from))

#if VECTOR_BYTES == 64

#define X86(name) _mm512_##name
#define FROM_128(v) _mm512_castsi128_si512(v)
#define TO_128(v) _mm512_castsi512_si128(v)
#define FROM_HALF(v) _mm512_castsi256_si512(v)
#define TO_HALF(v) _mm512_castsi512_si256(v)
#define EACH_16(low, high) ((vec){low, high, low, high, low, high, low, high})
typedef __m256i half_vec;
typedef __m256 half_f32;

INLINE vec load_part(const char *from, size_t bytes)
{
    return _mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - bytes), from);
}

INLINE void store_part(char *to, vec v, size_t bytes)
{
    _mm512_mask_storeu_epi8(to, UINT64_MAX >> (64 - bytes), v);
}

INLINE vec high_half(vec v)
{
    return _mm512_shuffle_i32x4(v, v, 0xee);
}

INLINE vec join_halves(vec a, vec b)
{
    return _mm512_shuffle_i32x4(a, b, 0x44);
}

INLINE vec blend_greater(vec a, vec b, vec yes, vec no, int size)
{
    if (size == 2)
        return _mm512_mask_blend_epi16(_mm512_cmpgt_epi16_mask(a, b), no, yes);
    if (size == 4)
        return _mm512_mask_blend_epi32(_mm512_cmpgt_epi32_mask(a, b), no, yes);
    return pick(greater(a, b, size), yes, no);
}

INLINE vec blend_greater_f32(vec a, vec b, vec yes, vec no)
{
    return _mm512_mask_blend_epi32(_mm512_cmp_ps_mask((vf32)a, (vf32)b, _CMP_GT_OQ), no, yes);
}

INLINE vec blend_negative(vec v, vec yes, vec no, int size)
{
    return pick(negative(v, size), yes, no);
}

INLINE bool any_negative_32(vec v)
{
    return _mm512_test_epi32_mask(v, sign_bits(4)) != 0;
}

INLINE vec to_high_16(vec v)
{
    return (vec)((vu32)_mm512_cvtepu16_epi32(TO_HALF(v)) << 16);
}

/* Packing works within 16 bytes. This gathers the results that came from each operand. */
INLINE vec in_order(vec v)
{
    return _mm512_permutexvar_epi64((vec){0, 2, 4, 6, 1, 3, 5, 7}, v);
}

INLINE vec load_pieces(const char *from, int64_t step)
{
    vec v = _mm512_inserti32x4(FROM_128(PIECE_AT(from)), PIECE_AT(from + step), 1);
    v = _mm512_inserti32x4(v, PIECE_AT(from + 2 * step), 2);
    return _mm512_inserti32x4(v, PIECE_AT(from + 3 * step), 3);
}

INLINE void store_piece(char *to, vec v, int piece)
{
    _mm_storeu_si128((__m128i *)to, piece == 0   ? TO_128(v)
                                    : piece == 1 ? _mm512_extracti32x4_epi32(v, 1)
                                    : piece == 2 ? _mm512_extracti32x4_epi32(v, 2)
                                                 : _mm512_extracti32x4_epi32(v, 3));
}

#else

#define X86(name) _mm256_##name
#define FROM_128(v) _mm256_castsi128_si256(v)
#define TO_128(v) _mm256_castsi256_si128(v)
#define FROM_HALF(v) FROM_128(v)
#define TO_HALF(v) TO_128(v)
#define EACH_16(low, high) ((vec){low, high, low, high})
typedef __m128i half_vec;
typedef __m128 half_f32;

INLINE vec load_part(const char *from, size_t bytes)
{
    return load_by_copying(from, bytes);
}

INLINE void store_part(char *to, vec v, size_t bytes)
{
    store_by_pieces(to, v, bytes);
}

INLINE vec high_half(vec v)
{
    return _mm256_permute2x128_si256(v, v, 0x11);
}

INLINE vec join_halves(vec a, vec b)
{
    return _mm256_permute2x128_si256(a, b, 0x20);
}

INLINE vec blend(vec mask, vec yes, vec no, int size)
{
    return size >= 4 ? (vec)_mm256_blendv_ps((vf32)no, (vf32)yes, (vf32)mask)
                     : (vec)_mm256_blendv_epi8(no, yes, mask);
}

INLINE vec blend_greater(vec a, vec b, vec yes, vec no, int size)
{
    return blend(greater(a, b, size), yes, no, size);
}

INLINE vec blend_greater_f32(vec a, vec b, vec yes, vec no)
{
    return blend((vec)_mm256_cmp_ps((vf32)a, (vf32)b, _CMP_GT_OQ), yes, no, 4);
}

INLINE vec blend_negative(vec v, vec yes, vec no, int size)
{
    return blend(size == 4 ? v : negative(v, size), yes, no, size);
}

INLINE bool any_negative_32(vec v)
{
    return _mm256_movemask_ps((vf32)v) != 0;
}

/* The broadcast is free when it comes from memory, and leaves one shuffle. */
INLINE vec to_high_16(vec v)
{
    const vec pattern = {0x0302808001008080, 0x0706808005048080, 0x0b0a808009088080,
                         0x0f0e80800d0c8080};
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(TO_128(v)), pattern);
}

INLINE vec in_order(vec v)
{
    return _mm256_permute4x64_epi64(v, 0xd8);
}

INLINE vec load_pieces(const char *from, int64_t step)
{
    return _mm256_inserti128_si256(FROM_128(PIECE_AT(from)), PIECE_AT(from + step), 1);
}

INLINE void store_piece(char *to, vec v, int piece)
{
    _mm_storeu_si128((__m128i *)to, piece ? _mm256_extracti128_si256(v, 1) : TO_128(v));
}

#endif

INLINE vec load_low(const char *from, size_t bytes)
{
    if (bytes == VECTOR_BYTES)
        return load_by_copying(from, bytes);
    if (bytes == VECTOR_BYTES / 2) {
        half_vec half;
        memcpy(&half, from, sizeof half);
        return FROM_HALF(half);
    }
    if (bytes == 16)
        return FROM_128(PIECE_AT(from));
    long long low = 0;
    memcpy(&low, from, bytes);
    return FROM_128(_mm_cvtsi64_si128(low));
}

INLINE void store_low(char *to, vec v, size_t bytes)
{
    const half_vec half = TO_HALF(v);
    const __m128i quarter = TO_128(v);
    if (bytes == VECTOR_BYTES)
        memcpy(to, &v, bytes);
    else if (sizeof half > 16 && bytes > 16)
        memcpy(to, &half, bytes);
    else
        memcpy(to, &quarter, bytes);
}

INLINE vec extreme(vec a, vec b, int size, bool is_signed, bool larger)
{
#define EXTREME(suffix) (larger ? X86(max_##suffix)(a, b) : X86(min_##suffix)(a, b))
    switch (size) {
    case 1: return is_signed ? EXTREME(epi8) : EXTREME(epu8);
    case 2: return is_signed ? EXTREME(epi16) : EXTREME(epu16);
    case 4: return is_signed ? EXTREME(epi32) : EXTREME(epu32);
    default: return extreme_by_comparing(a, b, size, is_signed, larger);
    }
}

INLINE vec load_words(const char *from, int count)
{
#if VECTOR_BYTES == 64
    return load_part(from, 4 * (size_t)count);
#else
    return _mm256_maskload_epi32((const int *)from, (vec)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < count));
#endif
}

INLINE vec greater_of_f32(vec a, vec b)
{
    return (vec)X86(max_ps)((vf32)a, (vf32)b);
}

INLINE vec extend(vec v, int size, bool is_signed)
{
    const half_vec h = TO_HALF(v);
    switch (size) {
    case 1: return is_signed ? X86(cvtepi8_epi16)(h) : X86(cvtepu8_epi16)(h);
    case 2: return is_signed ? X86(cvtepi16_epi32)(h) : X86(cvtepu16_epi32)(h);
    default: return is_signed ? X86(cvtepi32_epi64)(h) : X86(cvtepu32_epi64)(h);
    }
}

INLINE vec extend_bytes_to_32(vec v, bool is_signed)
{
    return is_signed ? X86(cvtepi8_epi32)(TO_128(v)) : X86(cvtepu8_epi32)(TO_128(v));
}

/* Shuffles the bytes of each 16 by one pattern. */
INLINE vec shuffle_bytes(vec v, long long low, long long high)
{
    return X86(shuffle_epi8)(v, EACH_16(low, high));
}

/* Within each 16 bytes, the even lanes and then the odd. */
INLINE vec sort_lanes(vec v, int size)
{
    if (size == 1)
        return shuffle_bytes(v, 0x0e0c0a0806040200, 0x0f0d0b0907050301);
    return size == 2 ? shuffle_bytes(v, 0x0d0c090805040100, 0x0f0e0b0a07060302) : v;
}

INLINE vec unzip(vec a, vec b, int size, bool odd)
{
    if (size == 4)
        return (vec)(odd ? X86(shuffle_ps)((vf32)a, (vf32)b, 0xdd)
                         : X86(shuffle_ps)((vf32)a, (vf32)b, 0x88));
    a = sort_lanes(a, size);
    b = sort_lanes(b, size);
    return odd ? X86(unpackhi_epi64)(a, b) : X86(unpacklo_epi64)(a, b);
}

INLINE vec zip(vec a, vec b, int size, bool high)
{
#define ZIP(suffix) (high ? X86(unpackhi_##suffix)(a, b) : X86(unpacklo_##suffix)(a, b))
    switch (size) {
    case 1: return ZIP(epi8);
    case 2: return ZIP(epi16);
    case 4: return ZIP(epi32);
    default: return ZIP(epi64);
    }
}

INLINE vec add_byte_pairs(vec v, bool is_signed)
{
    return is_signed ? X86(maddubs_epi16)(splat(1, 1), v) : X86(maddubs_epi16)(v, splat(1, 1));
}

INLINE vec from_high_16(vec v)
{
    return in_order(shuffle_bytes(v, 0x0f0e0b0a07060302, 0));
}

INLINE vec saturate_to_bytes(vec v, bool is_signed)
{
    return in_order(is_signed ? X86(packs_epi16)(v, v) : X86(packus_epi16)(v, v));
}

INLINE vec saturate_to_words(vec v)
{
    return in_order(X86(packs_epi32)(v, v));
}

INLINE vu16 multiply_high(vu16 a, vu16 b)
{
    return (vu16)X86(mulhi_epu16)((vec)a, (vec)b);
}

INLINE vf64 f32_to_f64(vec v)
{
    return X86(cvtps_pd)((half_f32)TO_HALF(v));
}

INLINE vec f64_to_f32(vf64 v)
{
    return FROM_HALF((half_vec)X86(cvtpd_ps)(v));
}

INLINE vf32 f16_to_f32(vec v)
{
    return X86(cvtph_ps)(TO_HALF(v));
}

INLINE vec f32_to_f16(vf32 v)
{
    return FROM_HALF(X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec square_root(vec v, int size)
{
    return size == 4 ? (vec)X86(sqrt_ps)((vf32)v) : (vec)X86(sqrt_pd)((vf64)v);
}

#endif
