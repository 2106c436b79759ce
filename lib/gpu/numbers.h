/* The element types, and the arithmetic whose edge cases the rules fix. */
#ifndef TENSOR_GPU_NUMBERS_H
#define TENSOR_GPU_NUMBERS_H

#include "core/dtype.h"
#include "kernel.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

namespace gpu
{

struct F16 {
    uint16_t bits;
};

struct BF16 {
    uint16_t bits;
};

/* Either 8-bit float. One set of kernels serves both, and is told which by an F8Format. */
struct F8 {
    uint8_t bits;
};

struct F8Format {
    int digits;            /* Bits of fraction. */
    uint32_t least_normal; /* As the bits of an f32, like the next. */
    uint32_t past;         /* The value after the largest, whose bits are NaN's or infinity's. */
    uint32_t nan_carry;    /* See widen(). */
    float scale;           /* 2^15 over 2 to the power of the bias. */
    uint32_t headroom;     /* See ranks_of(). */
};

/* For any other type, the result goes unused. */
ANYWHERE F8Format f8_format(tensor_dtype dtype)
{
    return dtype == TENSOR_F8E4M3 ? F8Format{3, 0x3c800000, 0x43f00000, 0x4000, 256, 0x7f027f02}
                                  : F8Format{2, 0x38800000, 0x47800000, 0, 1, 0x7f047f04};
}

/* Each of these calls `work` with a value of the C++ type. The library sends no other type. */
template <class Work> tensor_status with_differentiable(tensor_dtype dtype, Work work)
{
    switch (dtype) {
    case TENSOR_F16: return work(F16());
    case TENSOR_BF16: return work(BF16());
    case TENSOR_F32: return work(float());
    case TENSOR_F64: return work(double());
    case TENSOR_ANY_INTEGER:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_BOOL: break;
    }
    return TENSOR_ERR_UNSUPPORTED;
}

template <class Work> tensor_status with_float(tensor_dtype dtype, Work work)
{
    return dtype == TENSOR_F8E4M3 || dtype == TENSOR_F8E5M2 ? work(F8())
                                                            : with_differentiable(dtype, work);
}

template <class Work> tensor_status with_poolable(tensor_dtype dtype, Work work)
{
    switch (dtype) {
    case TENSOR_ANY_FLOAT: return with_float(dtype, work);
    case TENSOR_I8: return work(int8_t());
    case TENSOR_U8: return work(uint8_t());
    case TENSOR_I16: return work(int16_t());
    case TENSOR_I32: return work(int32_t());
    case TENSOR_U16:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: break;
    }
    return TENSOR_ERR_UNSUPPORTED;
}

/* A bool is a uint8_t. */
template <class Work> tensor_status with_number(tensor_dtype dtype, Work work)
{
    switch (dtype) {
    case TENSOR_ANY_FLOAT: return with_float(dtype, work);
    case TENSOR_I8: return work(int8_t());
    case TENSOR_U8:
    case TENSOR_BOOL: return work(uint8_t());
    case TENSOR_I16: return work(int16_t());
    case TENSOR_U16: return work(uint16_t());
    case TENSOR_I32: return work(int32_t());
    case TENSOR_U32: return work(uint32_t());
    case TENSOR_I64: return work(int64_t());
    case TENSOR_U64: return work(uint64_t());
    }
    return TENSOR_ERR_UNSUPPORTED;
}

/* For work that only moves elements. */
template <class Work> tensor_status with_size(size_t size, Work work)
{
    switch (size) {
    case 1: return work(uint8_t());
    case 2: return work(uint16_t());
    case 4: return work(uint32_t());
    default: return work(uint64_t());
    }
}

template <class T> constexpr bool IS_INTEGER = std::is_integral_v<T>;

/* ---- Accumulators ---- */

template <class T> using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T> DEVICE Wide<T> widen(T x)
{
    if constexpr (std::is_same_v<T, F16>)
        return __half2float(__ushort_as_half(x.bits));
    else if constexpr (std::is_same_v<T, BF16>)
        return __uint_as_float(uint32_t(x.bits) << 16);
    else
        return x;
}

template <class T> DEVICE T narrow(Wide<T> x)
{
    if constexpr (std::is_same_v<T, F16>)
        return {__half_as_ushort(__float2half_rn(x))};
    else if constexpr (std::is_same_v<T, BF16>)
        return {__bfloat16_as_ushort(__float2bfloat16_rn(x))};
    else
        return x;
}

/* The same two for any type, F8 included.
 *
 * With its fraction moved to the top of an f16's, an 8-bit float is that f16 times a power of two.
 * For f8e4m3 the sign's extension fills the exponent's top bit, and adding 1 carries into that bit
 * only for a NaN. */
template <class T> DEVICE Wide<T> widen(T x, const F8Format &format)
{
    if constexpr (std::is_same_v<T, F8>) {
        const uint32_t moved = uint32_t(int8_t(x.bits)) << (10 - format.digits);
        return widen(F16{uint16_t(moved ^ ((moved + 0x80) & format.nan_carry))}) * format.scale;
    } else {
        return widen(x);
    }
}

/* Adds two 8-bit floats to two sums. Each is in the top byte of one half of the word. */
DEVICE void add_f8_pair(float *sums, uint32_t halves, const F8Format &format)
{
    const uint32_t sizes = (halves & 0x7f007f00) >> (format.digits - 2);
    const uint32_t nans = (sizes + 0x00800080) & format.nan_carry * 0x00010001;
    const uint32_t moved = sizes | nans | (halves & 0x80008000);
#pragma unroll
    for (int i = 0; i < 2; i++)
        sums[i] = fmaf(widen(F16{uint16_t(moved >> 16 * i)}), format.scale, sums[i]);
}

/* Adding a power of two whose last place is the result's rounds the significand into the low bits.
 * CUDA's own instruction saturates, and needs sm_89. */
template <class T> DEVICE T narrow(Wide<T> x, const F8Format &format)
{
    if constexpr (std::is_same_v<T, F8>) {
        const uint32_t bits = __float_as_uint(x), size = least(bits & INT32_MAX, format.past);
        const uint32_t binade = most(size, format.least_normal) & 0x7f800000;
        const uint32_t spare = 23 - format.digits;
        const float rounded = __uint_as_float(size) + __uint_as_float(binade + (spare << 23));
        const uint32_t code = __float_as_uint(rounded) + ((binade - format.least_normal) >> spare);
        return {uint8_t(code | (isnan(x) ? 2 : 0) | bits >> 31 << 7)};
    } else {
        return narrow<T>(x);
    }
}

template <class T> DEVICE bool is_nan(T x)
{
    if constexpr (IS_INTEGER<T>)
        return false;
    else
        return x != x;
}

/* NaN wins, and +0 is above -0. */
template <class T> DEVICE T maximum(T a, T b)
{
    if constexpr (IS_INTEGER<T>) {
        return most(a, b);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    } else if constexpr (sizeof(T) == 4) {
        T larger;
        asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
        return larger;
#endif
    } else {
        return b > a || isnan(b) || (a == b && signbit(a)) ? b : a;
    }
}

/* The same for each half of a word. For T of uint8_t, each half holds a byte: as an f16 that is a
 * subnormal, and sm_80 has no such instruction for integers. */
template <class T> DEVICE uint32_t maximum_of_halves(uint32_t a, uint32_t b)
{
    uint32_t larger = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<T, BF16>)
        asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(larger) : "r"(a), "r"(b));
    else
        asm("max.NaN.f16x2 %0, %1, %2;" : "=r"(larger) : "r"(a), "r"(b));
#else
    for (int shift = 0; shift < 32; shift += 16) {
        const uint16_t x = uint16_t(a >> shift), y = uint16_t(b >> shift);
        if constexpr (IS_INTEGER<T>)
            larger |= uint32_t(most(x, y)) << shift;
        else
            larger |= uint32_t(narrow<T>(maximum(widen(T{x}), widen(T{y}))).bits) << shift;
    }
#endif
    return larger;
}

/* Two 8-bit floats as bf16 that are in the same order, and are NaN if they are. The highest that is
 * not becomes infinity. Each half of the word has a float in its low byte, and that float's sign
 * in its top bit. */
DEVICE uint32_t ranks_of(uint32_t halves, const F8Format &format)
{
    return (halves & 0x807f807f) + format.headroom;
}

/* The reverse, into the low byte of each half. A max may have given a NaN any bits. */
DEVICE uint32_t from_ranks(uint32_t ranks, const F8Format &format)
{
    const uint32_t codes = ranks - format.headroom;
    return (codes & 0x007f007f) | (codes >> 7 & 0x00010001) * 0x7f | (codes >> 8 & 0x00800080);
}

/* Adds bytes of a word, each as a T, to a sum in one instruction. Each byte of `chosen` is 0 or 1.
 */
template <class T> DEVICE int32_t add_bytes(int32_t sum, uint32_t word, uint32_t chosen)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
    using Word = std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>;
    return __dp4a(Word(word), Word(chosen), Word(sum));
#else
    for (int shift = 0; shift < 32; shift += 8)
        sum += T((word & chosen * 0xff) >> shift);
    return sum;
#endif
}

constexpr uint32_t EVERY_BYTE = 0x01010101;

/* fmaf() on the bits of `a`, giving bits. A cast on either side would be a move in the PTX. */
DEVICE uint32_t fma_of_bits(uint32_t a, float b, float c)
{
#ifdef __CUDA_ARCH__
    uint32_t result;
    asm("fma.rn.f32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "f"(b), "f"(c));
    return result;
#else
    return __float_as_uint(fmaf(__uint_as_float(a), b, c));
#endif
}

template <class T> DEVICE T minimum(T a, T b)
{
    if constexpr (IS_INTEGER<T>)
        return least(a, b);
    else
        return -maximum(-a, -b);
}

/* Out of line, because each copy would be hundreds of instructions. */
template <class T> static __device__ __noinline__ T power(T base, T exponent)
{
    if constexpr (sizeof(T) == 4)
        return powf(base, exponent);
    else
        return pow(base, exponent);
}

/* pool.accuracy lets a term pass through this many additions. A longer sum is Carried. */
constexpr int64_t LONGEST_CHAIN = 256;

/* A sum in twice the precision: `carry` keeps what the additions have rounded away from `value`. */
template <class T> struct Carried {
    T value, carry;

    Carried() = default;

    DEVICE Carried(T term, T rest = 0) : value(term), carry(rest)
    {
    }

    DEVICE explicit operator T() const
    {
        return value;
    }

    /* Knuth's two-sum. As much of the carry as fits then moves into the value. */
    DEVICE Carried operator+(Carried other) const
    {
        const T rough = value + other.value, taken = rough - value;
        const T rest = (value - (rough - taken)) + (other.value - taken) + (carry + other.carry);
        const T total = rough + rest;
        return fabs(total) < T(INFINITY) ? Carried(total, rest + (rough - total)) : Carried(rough);
    }
};

template <class T> DEVICE bool is_negative(T x)
{
    return std::is_signed_v<T> && int64_t(x) < 0;
}

template <class T> DEVICE uint64_t magnitude(T x)
{
    return is_negative(x) ? 0 - uint64_t(x) : uint64_t(x);
}

/* ---- Elements whose type is known only at run time ---- */

DEVICE uint64_t load_bits(const char *from, int size)
{
    switch (size) {
    case 1: return *reinterpret_cast<const uint8_t *>(from);
    case 2: return *reinterpret_cast<const uint16_t *>(from);
    case 4: return *reinterpret_cast<const uint32_t *>(from);
    default: return *reinterpret_cast<const uint64_t *>(from);
    }
}

DEVICE void store_bits(char *to, int size, uint64_t bits)
{
    switch (size) {
    case 1: *reinterpret_cast<uint8_t *>(to) = uint8_t(bits); break;
    case 2: *reinterpret_cast<uint16_t *>(to) = uint16_t(bits); break;
    case 4: *reinterpret_cast<uint32_t *>(to) = uint32_t(bits); break;
    default: *reinterpret_cast<uint64_t *>(to) = bits;
    }
}

DEVICE int64_t extend_sign(uint64_t bits, int size)
{
    const int spare = 64 - 8 * size;
    return int64_t(bits << spare) >> spare;
}

} // namespace gpu

#endif
