/* The stand-in for CUDA C++: what lets a host compiler build kernels and launch them. */
#ifndef CUDA_HOST_RUNTIME_H
#define CUDA_HOST_RUNTIME_H

#include "cuda_runtime_api.h"

#include <functional>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <tuple>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(threads, blocks)
/* The C++ library also has this name, inside attributes, where it may be empty. */
#define __noinline__
/* Shared memory is dynamic, and declared as `extern __shared__ uint4 shared_memory[]`. That becomes
 * a pointer to the block's own, which ends at a page that faults. */
#define __shared__
#define shared_memory (*cuda_host_shared_memory)

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
        : x(along_x), y(along_y), z(along_z)
    {
    }
};

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

namespace cuda_host
{

cudaError_t launch(const cudaLaunchConfig_t &config, size_t parameter_bytes,
                   std::function<void()> thread);
uint64_t shuffle_xor(unsigned mask, uint64_t bits, int distance);
/* Faults the kernel if the address is in device or shared memory. */
void misaligned(const void *address);

template <class To, class From> To bit_cast(const From &from)
{
    To to = {};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* Each copy checks both addresses. The type claims no alignment, or the compiler would drop that.
 */
template <int WORDS> struct Vector {
    unsigned words[WORDS];

    Vector() = default;

    Vector(const Vector &other)
    {
        *this = other;
    }

    Vector &operator=(const Vector &other)
    {
        if (reinterpret_cast<uintptr_t>(this) % sizeof words)
            misaligned(this);
        if (reinterpret_cast<uintptr_t>(&other) % sizeof words)
            misaligned(&other);
        memmove(words, other.words, sizeof words);
        return *this;
    }
};

} // namespace cuda_host

using uint2 = cuda_host::Vector<2>;
using uint4 = cuda_host::Vector<4>;

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments)
{
    /* One closure type for each signature, not for each kernel, keeps the build short. */
    return cuda_host::launch(
        *config, (sizeof(Parameters) + ... + 0),
        [kernel, copies = std::tuple<Parameters...>(arguments...)] { std::apply(kernel, copies); });
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel *kernel)
{
    return cudaFuncGetAttributes(attributes, reinterpret_cast<const void *>(kernel));
}

/* ---- Device functions ---- */

void __syncthreads();

template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance)
{
    using cuda_host::bit_cast;
    return bit_cast<T>(cuda_host::shuffle_xor(mask, bit_cast<uint64_t>(value), distance));
}

/* Threads take turns, and give way only at barriers and shuffles. */
template <class T> T atomicMax(T *address, T value)
{
    const T old = *address;
    *address = old < value ? value : old;
    return old;
}

template <class T> T __ldg(const T *address)
{
    return *address;
}

/* An address in shared memory counts from the start of the block's. */
extern uint4 shared_memory[];

inline size_t __cvta_generic_to_shared(const void *address)
{
    return static_cast<const char *>(address) - reinterpret_cast<char *>(shared_memory);
}

inline void *__cvta_shared_to_generic(size_t address)
{
    return reinterpret_cast<char *>(shared_memory) + address;
}

/* Each digit of the selector picks one of the eight bytes. */
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= unsigned((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255)
                  << 8 * i;
    return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift)
{
    return (uint64_t(high) << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift)
{
    return (uint64_t(high) << 32 | low) >> shift % 32;
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

inline int __clz(int bits)
{
    return bits ? __builtin_clz(bits) : 32;
}

inline unsigned __umulhi(unsigned a, unsigned b)
{
    return uint64_t(a) * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return __uint128_t(a) * b >> 64;
}

inline float __uint_as_float(unsigned bits)
{
    return cuda_host::bit_cast<float>(bits);
}

inline unsigned __float_as_uint(float x)
{
    return cuda_host::bit_cast<unsigned>(x);
}

inline double __longlong_as_double(long long bits)
{
    return cuda_host::bit_cast<double>(bits);
}

inline long long __double_as_longlong(double x)
{
    return cuda_host::bit_cast<long long>(x);
}

#endif
