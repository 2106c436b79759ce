/* Vectors as wide as the instruction set that this file is compiled for.
 *
 * There is one vector type, `vec`, and an operation takes the bytes in a lane as `size`. Callers
 * pass constants, so once inlined each operation is an instruction or two. What C cannot say well
 * is in simd_x86.h and simd_portable.h, which define the same wrappers. */
#ifndef TENSOR_CPU_SIMD_H
#define TENSOR_CPU_SIMD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

/* Most shuffles work on each piece of a vector alone. */
#define PIECE_BYTES 16

/* Without optimisation no constant is folded, so inlining would only multiply the code. */
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))
typedef VECTOR_OF(int8_t, VECTOR_BYTES) vi8;
typedef VECTOR_OF(uint8_t, VECTOR_BYTES) vu8;
typedef VECTOR_OF(int16_t, VECTOR_BYTES) vi16;
typedef VECTOR_OF(uint16_t, VECTOR_BYTES) vu16;
typedef VECTOR_OF(int32_t, VECTOR_BYTES) vi32;
typedef VECTOR_OF(uint32_t, VECTOR_BYTES) vu32;
typedef VECTOR_OF(int64_t, VECTOR_BYTES) vi64;
typedef VECTOR_OF(uint64_t, VECTOR_BYTES) vu64;
typedef VECTOR_OF(float, VECTOR_BYTES) vf32;
typedef VECTOR_OF(double, VECTOR_BYTES) vf64;
typedef VECTOR_OF(long long, VECTOR_BYTES) vec;

INLINE vec splat(uint64_t bits, int size)
{
    switch (size) {
    case 1: return (vec)((vu8){0} + (uint8_t)bits);
    case 2: return (vec)((vu16){0} + (uint16_t)bits);
    case 4: return (vec)((vu32){0} + (uint32_t)bits);
    default: return (vec)((vu64){0} + bits);
    }
}

INLINE vec add(vec a, vec b, int size)
{
    switch (size) {
    case 1: return (vec)((vu8)a + (vu8)b);
    case 2: return (vec)((vu16)a + (vu16)b);
    case 4: return (vec)((vu32)a + (vu32)b);
    default: return (vec)((vu64)a + (vu64)b);
    }
}

INLINE vec subtract(vec a, vec b, int size)
{
    return size == 2   ? (vec)((vu16)a - (vu16)b)
           : size == 4 ? (vec)((vu32)a - (vu32)b)
                       : (vec)((vu64)a - (vu64)b);
}

/* All ones in each lane where a > b, as signed integers. */
INLINE vec greater(vec a, vec b, int size)
{
    switch (size) {
    case 1: return (vec)((vi8)a > (vi8)b);
    case 2: return (vec)((vi16)a > (vi16)b);
    case 4: return (vec)((vi32)a > (vi32)b);
    default: return (vec)((vi64)a > (vi64)b);
    }
}

/* All ones in each negative lane. */
INLINE vec negative(vec v, int size)
{
    return size == 1   ? (vec)((vi8)v < 0)
           : size == 2 ? (vec)((vi16)v >> 15)
           : size == 4 ? (vec)((vi32)v >> 31)
                       : (vec)((vi64)v >> 63);
}

INLINE vec sign_bits(int size)
{
    return splat((uint64_t)1 << (8 * size - 1), size);
}

INLINE bool any_bit(vec v)
{
    long long bits = 0;
#pragma GCC unroll 8
    for (int i = 0; i < VECTOR_BYTES / 8; i++)
        bits |= v[i];
    return bits != 0;
}

/* `yes` where the mask's bits are set, and `no` elsewhere. */
INLINE vec pick(vec mask, vec yes, vec no)
{
    return (mask & yes) | (~mask & no);
}

/* The larger of each pair of integers, or the smaller, with no instruction of its own. */
INLINE vec extreme_by_comparing(vec a, vec b, int size, bool is_signed, bool larger)
{
    const vec bias = is_signed ? (vec){0} : sign_bits(size);
    const vec a_is_larger = greater(a ^ bias, b ^ bias, size);
    return larger ? pick(a_is_larger, a, b) : pick(a_is_larger, b, a);
}

/* Loads any number of bytes up to a vector, and zeroes the rest. */
INLINE vec load_by_copying(const char *from, size_t bytes)
{
    vec v = {0};
    memcpy(&v, from, bytes);
    return v;
}

INLINE void copy_ends(char *to, const char *from, size_t bytes, size_t piece)
{
    memcpy(to, from, piece);
    memcpy(to + bytes - piece, from + bytes - piece, piece);
}

/* Stores less than a vector of up to 32 bytes, as two pieces of a fixed size, which may overlap. */
INLINE void store_by_pieces(char *to, vec v, size_t bytes)
{
    const char *const from = (const char *)&v;
    bytes %= VECTOR_BYTES; /* Shows the compiler that the pieces are inside the vector. */
    if (VECTOR_BYTES > 16 && bytes >= 16)
        copy_ends(to, from, bytes, VECTOR_BYTES / 2);
    else if (bytes >= 8)
        copy_ends(to, from, bytes, 8);
    else if (bytes >= 4)
        copy_ends(to, from, bytes, 4);
    else if (bytes >= 2)
        copy_ends(to, from, bytes, 2);
    else
        *to = *from;
}

#if VECTOR_BYTES > 16
#include "simd_x86.h"
#else
#include "simd_portable.h"
#endif

INLINE vec load(const char *from)
{
    return load_low(from, VECTOR_BYTES);
}

INLINE void store(char *to, vec v)
{
    store_low(to, v, VECTOR_BYTES);
}

/* All ones in the first `bytes` bytes. */
INLINE vec first_bytes(int bytes)
{
    static const int64_t edge[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return load((const char *)edge + 64 - bytes);
}

/* Lanes 0, 2, 4... of a, and then of b. */
INLINE vec evens(vec a, vec b, int size)
{
    return in_order(unzip(a, b, size, false));
}

/* Widens the low lanes from `size` bytes to `wide` bytes. */
INLINE vec extend_to(vec v, int size, int wide, bool is_signed)
{
    if (size == 1 && wide > 1)
        v = wide == 2 ? extend(v, 1, is_signed) : extend_bytes_to_32(v, is_signed);
    if (size == 2 && wide > 2)
        v = extend(v, 2, is_signed);
    return size <= 4 && wide > 4 ? extend(v, 4, is_signed) : v;
}

/* The low `size` bytes of each lane of `wide` bytes, in the low lanes. */
INLINE vec truncate_to(vec v, int wide, int size)
{
    if (wide > 4 && size <= 4)
        v = evens(v, v, 4);
    if (wide > 2 && size <= 2)
        v = evens(v, v, 2);
    return wide > 1 && size == 1 ? evens(v, v, 1) : v;
}

#endif
