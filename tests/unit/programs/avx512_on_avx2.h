/* The AVX-512 intrinsics that the kernels use, in terms of AVX2, so that `make check-avx512` can
 * run the 64-byte kernels on a machine without it. Each follows Intel's definition. */
#ifndef UNIT_AVX512_ON_AVX2_H
#define UNIT_AVX512_ON_AVX2_H

#include <immintrin.h>
#include <string.h>

typedef union vector_512 {
    __m512i whole;
    __m256i half[2];
    __m128i quarter[4];
    long long word[8];
    char byte[64];
} vector_512;

#define HALF(v, i) ((vector_512){(__m512i)(v)}.half[i])
#define QUARTER(v, i) ((vector_512){.half = {(__m256i)(v)}}.quarter[i])
#define WHOLE(low, high) ((vector_512){.half = {(__m256i)(low), (__m256i)(high)}}.whole)

/* Most work on each 16 bytes alone, and so on each half alone. */
#define BY_HALVES(name, a, b)                                                                      \
    WHOLE(_mm256_##name(HALF(a, 0), HALF(b, 0)), _mm256_##name(HALF(a, 1), HALF(b, 1)))
#define WIDENED(name, type, v)                                                                     \
    WHOLE(_mm256_##name((type)QUARTER(v, 0)), _mm256_##name((type)QUARTER(v, 1)))
#define NARROWED(low, high) ((vector_512){.quarter = {(__m128i)(low), (__m128i)(high)}}.half[0])

/* Some compilers define these as macros. */
#undef _mm512_cvtps_ph
#undef _mm512_shuffle_i32x4
#undef _mm512_shuffle_ps

#define _mm512_max_epi8(a, b) BY_HALVES(max_epi8, a, b)
#define _mm512_max_epi16(a, b) BY_HALVES(max_epi16, a, b)
#define _mm512_max_epi32(a, b) BY_HALVES(max_epi32, a, b)
#define _mm512_max_epu8(a, b) BY_HALVES(max_epu8, a, b)
#define _mm512_max_epu16(a, b) BY_HALVES(max_epu16, a, b)
#define _mm512_max_epu32(a, b) BY_HALVES(max_epu32, a, b)
#define _mm512_min_epi8(a, b) BY_HALVES(min_epi8, a, b)
#define _mm512_min_epi16(a, b) BY_HALVES(min_epi16, a, b)
#define _mm512_min_epi32(a, b) BY_HALVES(min_epi32, a, b)
#define _mm512_min_epu8(a, b) BY_HALVES(min_epu8, a, b)
#define _mm512_min_epu16(a, b) BY_HALVES(min_epu16, a, b)
#define _mm512_min_epu32(a, b) BY_HALVES(min_epu32, a, b)
#define _mm512_maddubs_epi16(a, b) BY_HALVES(maddubs_epi16, a, b)
#define _mm512_mulhi_epu16(a, b) BY_HALVES(mulhi_epu16, a, b)
#define _mm512_packs_epi16(a, b) BY_HALVES(packs_epi16, a, b)
#define _mm512_packs_epi32(a, b) BY_HALVES(packs_epi32, a, b)
#define _mm512_packus_epi16(a, b) BY_HALVES(packus_epi16, a, b)
#define _mm512_shuffle_epi8(a, b) BY_HALVES(shuffle_epi8, a, b)
#define _mm512_unpackhi_epi8(a, b) BY_HALVES(unpackhi_epi8, a, b)
#define _mm512_unpacklo_epi8(a, b) BY_HALVES(unpacklo_epi8, a, b)
#define _mm512_unpackhi_epi16(a, b) BY_HALVES(unpackhi_epi16, a, b)
#define _mm512_unpacklo_epi16(a, b) BY_HALVES(unpacklo_epi16, a, b)
#define _mm512_unpackhi_epi32(a, b) BY_HALVES(unpackhi_epi32, a, b)
#define _mm512_unpacklo_epi32(a, b) BY_HALVES(unpacklo_epi32, a, b)
#define _mm512_unpackhi_epi64(a, b) BY_HALVES(unpackhi_epi64, a, b)
#define _mm512_unpacklo_epi64(a, b) BY_HALVES(unpacklo_epi64, a, b)

#define _mm512_cvtepi8_epi16(v) WIDENED(cvtepi8_epi16, __m128i, v)
#define _mm512_cvtepi16_epi32(v) WIDENED(cvtepi16_epi32, __m128i, v)
#define _mm512_cvtepi32_epi64(v) WIDENED(cvtepi32_epi64, __m128i, v)
#define _mm512_cvtepu8_epi16(v) WIDENED(cvtepu8_epi16, __m128i, v)
#define _mm512_cvtepu16_epi32(v) WIDENED(cvtepu16_epi32, __m128i, v)
#define _mm512_cvtepu32_epi64(v) WIDENED(cvtepu32_epi64, __m128i, v)
#define _mm512_cvtph_ps(v) ((__m512)WIDENED(cvtph_ps, __m128i, v))
#define _mm512_cvtps_pd(v) ((__m512d)WIDENED(cvtps_pd, __m128, v))
#define _mm512_cvtepi8_epi32(v)                                                                    \
    WHOLE(_mm256_cvtepi8_epi32(v), _mm256_cvtepi8_epi32(_mm_srli_si128(v, 8)))
#define _mm512_cvtepu8_epi32(v)                                                                    \
    WHOLE(_mm256_cvtepu8_epi32(v), _mm256_cvtepu8_epi32(_mm_srli_si128(v, 8)))
#define _mm512_cvtpd_ps(v)                                                                         \
    NARROWED(_mm256_cvtpd_ps((__m256d)HALF(v, 0)), _mm256_cvtpd_ps((__m256d)HALF(v, 1)))
#define _mm512_cvtps_ph(v, mode)                                                                   \
    NARROWED(_mm256_cvtps_ph((__m256)HALF(v, 0), mode), _mm256_cvtps_ph((__m256)HALF(v, 1), mode))

#define _mm512_sqrt_ps(v)                                                                          \
    WHOLE(_mm256_sqrt_ps((__m256)HALF(v, 0)), _mm256_sqrt_ps((__m256)HALF(v, 1)))
#define _mm512_sqrt_pd(v)                                                                          \
    WHOLE(_mm256_sqrt_pd((__m256d)HALF(v, 0)), _mm256_sqrt_pd((__m256d)HALF(v, 1)))
#define _mm512_max_ps(a, b)                                                                        \
    WHOLE(_mm256_max_ps((__m256)HALF(a, 0), (__m256)HALF(b, 0)),                                   \
          _mm256_max_ps((__m256)HALF(a, 1), (__m256)HALF(b, 1)))
#define _mm512_shuffle_ps(a, b, order)                                                             \
    WHOLE(_mm256_shuffle_ps((__m256)HALF(a, 0), (__m256)HALF(b, 0), order),                        \
          _mm256_shuffle_ps((__m256)HALF(a, 1), (__m256)HALF(b, 1), order))

/* A cast up leaves the new lanes undefined, so here they are made wrong. */
#define _mm512_castsi256_si512(v) WHOLE(v, _mm256_set1_epi8(0x7e))
#define _mm512_castsi128_si512(v) _mm512_castsi256_si512(_mm256_set_m128i(_mm_set1_epi8(0x7e), v))
#define _mm512_castsi512_si256(v) HALF(v, 0)
#define _mm512_castsi512_si128(v) QUARTER(HALF(v, 0), 0)

#define _mm512_shuffle_i32x4 shuffle_quarters
static inline __m512i shuffle_quarters(__m512i a, __m512i b, int order)
{
    vector_512 result;
    for (int i = 0; i < 4; i++)
        result.quarter[i] = (vector_512){i < 2 ? a : b}.quarter[order >> 2 * i & 3];
    return result.whole;
}

#undef _mm512_extracti32x4_epi32
#define _mm512_extracti32x4_epi32(v, i) ((vector_512){v}.quarter[i])

#undef _mm512_inserti32x4
#define _mm512_inserti32x4 insert_quarter
static inline __m512i insert_quarter(__m512i v, __m128i quarter, int i)
{
    vector_512 result = {v};
    result.quarter[i] = quarter;
    return result.whole;
}

#define _mm512_permutexvar_epi64 permute_words
static inline __m512i permute_words(__m512i order, __m512i v)
{
    vector_512 result;
    for (int i = 0; i < 8; i++)
        result.word[i] = v[order[i] & 7];
    return result.whole;
}

/* Here a comparison gives a vector, since a blend is all that takes it. */
#undef _mm512_cmpgt_epi16_mask
#undef _mm512_cmpgt_epi32_mask
#undef _mm512_cmp_ps_mask
#undef _mm512_mask_blend_epi16
#undef _mm512_mask_blend_epi32
#define _mm512_cmpgt_epi16_mask(a, b) BY_HALVES(cmpgt_epi16, a, b)
#define _mm512_cmpgt_epi32_mask(a, b) BY_HALVES(cmpgt_epi32, a, b)
#define _mm512_cmp_ps_mask(a, b, how)                                                              \
    WHOLE(_mm256_cmp_ps((__m256)HALF(a, 0), (__m256)HALF(b, 0), how),                              \
          _mm256_cmp_ps((__m256)HALF(a, 1), (__m256)HALF(b, 1), how))
#define _mm512_mask_blend_epi16(mask, no, yes) (((mask) & (yes)) | (~(mask) & (no)))
#define _mm512_mask_blend_epi32 _mm512_mask_blend_epi16

#undef _mm512_test_epi32_mask
#define _mm512_test_epi32_mask test_lanes
static inline unsigned test_lanes(__m512i a, __m512i b)
{
    unsigned mask = 0;
    for (int i = 0; i < 16; i++)
        mask |= (unsigned)((uint32_t)((uint64_t)(a[i / 2] & b[i / 2]) >> i % 2 * 32) != 0) << i;
    return mask;
}

#define _mm512_maskz_loadu_epi8 load_masked
static inline __m512i load_masked(unsigned long long mask, const char *from)
{
    vector_512 result = {0};
    for (; mask; mask &= mask - 1)
        result.byte[__builtin_ctzll(mask)] = from[__builtin_ctzll(mask)];
    return result.whole;
}

#define _mm512_mask_storeu_epi8 store_masked
static inline void store_masked(char *to, unsigned long long mask, __m512i v)
{
    for (const vector_512 from = {v}; mask; mask &= mask - 1)
        to[__builtin_ctzll(mask)] = from.byte[__builtin_ctzll(mask)];
}

#endif
