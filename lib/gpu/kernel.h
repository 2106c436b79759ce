/* What kernels are written with: item loops, division by a constant, and vector accesses. */
#ifndef TENSOR_GPU_KERNEL_H
#define TENSOR_GPU_KERNEL_H

#include "gpu.h"

#include <string.h>
#include <type_traits>

/* Unless it is given a count of blocks, ptxas spills registers to fit one more on a
 * multiprocessor. */
#define KERNEL __global__ void __launch_bounds__(gpu::BLOCK, 2)
#define DEVICE __device__ __forceinline__
#define ANYWHERE __host__ __device__ __forceinline__
/* A kernel's argument that stays in constant memory, even when it is indexed or referred to. */
#define CONSTANT const __grid_constant__

extern __shared__ uint4 shared_memory[];

namespace gpu
{

constexpr int VECTOR_BYTES = 16;

template <class T> ANYWHERE constexpr T least(T a, T b)
{
    return b < a ? b : a;
}

template <class T> ANYWHERE constexpr T most(T a, T b)
{
    return a < b ? b : a;
}

DEVICE int64_t first_item()
{
    return int64_t(blockIdx.x) * BLOCK + threadIdx.x;
}

DEVICE int64_t item_step()
{
    return int64_t(gridDim.x) * BLOCK;
}

/* Divides a number that is not negative with a multiply and a shift, as a GPU has no integer
 * divider. The method is Granlund and Montgomery's; the spare sign bit keeps the sum in range. */
template <class Int> struct DividerOf {
    using Unsigned = std::make_unsigned_t<Int>;
    Int divisor;
    Unsigned multiplier;
    int shift;

    DividerOf() = default;

    explicit DividerOf(Int by) : divisor(by), shift(0)
    {
        while ((Unsigned(1) << shift) < Unsigned(by))
            shift++;
        using Twice = std::conditional_t<sizeof(Int) == 4, uint64_t, __uint128_t>;
        const Twice excess = (Unsigned(1) << shift) - by;
        multiplier = excess ? Unsigned((excess << 8 * sizeof(Int)) / by) + 1 : 1;
    }

    DEVICE Int quotient(Int n) const
    {
        if constexpr (sizeof(Int) == 4)
            return (__umulhi(multiplier, n) + n) >> shift;
        else
            return (__umul64hi(multiplier, n) + n) >> shift;
    }

    /* Leaves the quotient in `n`, and returns the remainder. */
    DEVICE Int take(Int &n) const
    {
        const Int whole = n;
        n = quotient(n);
        return whole - n * divisor;
    }
};

using Divider = DividerOf<int64_t>;
using SmallDivider = DividerOf<int32_t>;

/* ---- Vectors ---- */

template <class T> constexpr int LANES = VECTOR_BYTES / sizeof(T);

template <class T, int N> struct Pack {
    T lane[N];
};

ANYWHERE bool is_vector_aligned(const void *address)
{
    return reinterpret_cast<uintptr_t>(address) % VECTOR_BYTES == 0;
}

/* The widest access that a pack allows. Its address must be aligned to that. */
template <class T, int N>
using Access = std::conditional_t<N * sizeof(T) == sizeof(uint32_t), uint32_t,
                                  std::conditional_t<N * sizeof(T) == sizeof(uint2), uint2, uint4>>;

template <int N, class T> DEVICE Pack<T, N> load(const T *from)
{
    Pack<T, N> pack;
    if constexpr (N == 1) {
        pack.lane[0] = *from;
    } else {
        constexpr int STEP = sizeof(Access<T, N>) / sizeof(T);
        static_assert(N % STEP == 0);
#pragma unroll
        for (int i = 0; i < N; i += STEP) {
            const Access<T, N> bits = *reinterpret_cast<const Access<T, N> *>(from + i);
            memcpy(pack.lane + i, static_cast<const void *>(&bits), sizeof bits);
        }
    }
    return pack;
}

/* To device memory, in one instruction. The compiler may split a plain assignment. */
template <class Bits> DEVICE void store_whole(Bits *to, Bits bits)
{
#ifdef __CUDA_ARCH__
    const size_t address = __cvta_generic_to_global(to);
    if constexpr (sizeof bits == 16)
        asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(bits.x),
                     "r"(bits.y), "r"(bits.z), "r"(bits.w)
                     : "memory");
    else if constexpr (sizeof bits == 8)
        asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(bits.x), "r"(bits.y)
                     : "memory");
    else
#endif
        *to = bits;
}

template <int N, class T> DEVICE void store(T *to, const Pack<T, N> &pack)
{
    if constexpr (N == 1) {
        *to = pack.lane[0];
    } else {
        constexpr int STEP = sizeof(Access<T, N>) / sizeof(T);
#pragma unroll
        for (int i = 0; i < N; i += STEP) {
            Access<T, N> bits;
            memcpy(static_cast<void *>(&bits), pack.lane + i, sizeof bits);
            store_whole(reinterpret_cast<Access<T, N> *>(to + i), bits);
        }
    }
}

/* Lanes that lie `pitch` elements apart. Those from `count` on repeat the first. */
template <int N, class T> DEVICE Pack<T, N> load_apart(const T *from, int64_t pitch, int64_t count)
{
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; i++)
        pack.lane[i] = from[i < count ? i * pitch : 0];
    return pack;
}

template <int N, class T>
DEVICE void store_apart(T *to, int64_t pitch, int64_t count, const Pack<T, N> &pack)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        if (i < count)
            to[i * pitch] = pack.lane[i];
}

template <int N, class T> DEVICE bool is_whole(const T *address, int64_t count)
{
    return count >= N && reinterpret_cast<uintptr_t>(address) % sizeof(Access<T, N>) == 0;
}

/* Up to `count` adjacent elements at any address. */
template <int N, class T> DEVICE Pack<T, N> load_some(const T *from, int64_t count)
{
    return is_whole<N>(from, count) ? load<N>(from) : load_apart<N>(from, 1, count);
}

template <int N, class T> DEVICE void store_some(T *to, int64_t count, const Pack<T, N> &pack)
{
    if (is_whole<N>(to, count))
        store(to, pack);
    else
        store_apart(to, 1, count, pack);
}

} // namespace gpu

#endif
