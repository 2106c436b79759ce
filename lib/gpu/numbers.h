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

/* Each of these calls `work` with a value of the C++ type. The library sends no other type. */
template <class Work> tensor_status with_float(tensor_dtype dtype, Work work)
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

template <class Work> tensor_status with_poolable(tensor_dtype dtype, Work work)
{
    switch (dtype) {
    case TENSOR_ANY_FLOAT: return with_float(dtype, work);
    case TENSOR_I8: return work(int8_t());
    case TENSOR_U8: return work(uint8_t());
    case TENSOR_I32: return work(int32_t());
    case TENSOR_I16:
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

template <class T> DEVICE bool is_nan(T x)
{
    if constexpr (IS_INTEGER<T>)
        return false;
    else
        return isnan(x);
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
