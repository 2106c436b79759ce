/* PTX's types, and the meanings of its integer instructions that take more than an expression.
 * Translated code is compiled with -fwrapv. */
#ifndef CUDA_PTX_INTEGERS_H
#define CUDA_PTX_INTEGERS_H

#include "ptx.h"

#include <stdlib.h>
#include <string.h>

typedef bool pred;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef __uint128_t u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128_t s128;

#define IS_SIGNED(type) ((type)(-1) < 0)
#define MOST(type) (((s128)1 << (8 * sizeof(type) - IS_SIGNED(type))) - 1)
#define LEAST(type) (IS_SIGNED(type) ? -MOST(type) - 1 : 0)
#define CLAMP_TO(type, x) ((type)clamp(x, LEAST(type), MOST(type)))

/* The manual leaves division by zero unspecified, but it does not trap. Nor does LEAST / -1. */
#define QUOTIENT_OF(a, b) ((b) == 0 ? -1 : (b) < 0 && (b) == -1 ? -(a) : (a) / (b))
#define REMAINDER_OF(a, b) ((b) == 0 ? -1 : (b) < 0 && (b) == -1 ? 0 : (a) % (b))

static inline s128 clamp(s128 x, s128 least, s128 most)
{
    return x < least ? least : x > most ? most : x;
}

/* -1 if there is none. */
static inline int highest_bit(u64 x)
{
    return x ? 63 - __builtin_clzll(x) : -1;
}

static inline int shift_amount(u64 x, int width)
{
    return x ? width - 1 - highest_bit(x) : -1;
}

static inline u64 reverse_bits(u64 x, int width)
{
    u64 reversed = 0;
    for (int i = 0; i < width; i++)
        reversed |= (x >> i & 1) << (width - 1 - i);
    return reversed;
}

static inline u64 low_bits(u32 count)
{
    return count < 64 ? ((u64)1 << count) - 1 : ~(u64)0;
}

/* `x` has been extended as its type says, so the bits beyond its width are already right. */
static inline u64 extract_bits(s128 x, u8 position, u8 length, bool is_signed)
{
    const u64 field = x >> (position < 64 ? position : 64);
    const bool negative = is_signed && length && length < 64 && field >> (length - 1) & 1;
    return negative ? field | ~low_bits(length) : field & low_bits(length);
}

static inline u64 insert_bits(u64 field, u64 into, u8 position, u8 length)
{
    if (position >= 64)
        return into;
    const u64 mask = low_bits(length) << position;
    return (into & ~mask) | (field << position & mask);
}

/* Of the lanes of `a` and as many bytes of `b`. */
static inline u32 dot_product(u32 a, int bits, bool a_is_signed, u32 b, bool b_is_signed)
{
    u32 sum = 0;
    for (int i = 0; i < 32 / bits; i++)
        sum +=
            extract_bits(a, bits * i, bits, a_is_signed) * extract_bits(b, 8 * i, 8, b_is_signed);
    return sum;
}

static inline u32 look_up(u32 a, u32 b, u32 c, u8 table)
{
    u32 result = 0;
    for (int i = 0; i < 8; i++)
        if (table >> i & 1)
            result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return result;
}

static inline u32 permute_bytes(u32 a, u32 b, u32 selectors)
{
    const u64 both = (u64)b << 32 | a;
    u32 result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        const s8 byte = both >> 8 * (selectors & 7);
        result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * i;
    }
    return result;
}

#endif
