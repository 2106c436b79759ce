/* N adjacent elements as a thread holds them. Several are kept as whole words, which the compiler
 * would otherwise take apart and put together again around every step. */
#ifndef TENSOR_GPU_POOL_CELLS_H
#define TENSOR_GPU_POOL_CELLS_H

#include "gpu/numbers.h"

namespace gpu
{

/* An address in shared memory. Arithmetic on these may wrap around. With offsets from
 * `shared_memory` instead, the compiler would look up that base again at most accesses. */
using Shared = uint32_t;

template <class T> DEVICE T *pointer_to(Shared address)
{
#ifdef __CUDA_ARCH__
    /* CUDA 13.0's optimiser never finishes some loops if it can see how the address was made. */
    asm("" : "+r"(address));
#endif
    return static_cast<T *>(__cvta_shared_to_generic(address));
}

/* A value that the compiler must keep in a register. It would work some out again in every turn of
 * a loop. */
template <class Int> DEVICE Int kept(Int value)
{
#ifdef __CUDA_ARCH__
    asm volatile("" : "+r"(value));
#endif
    return value;
}

/* All ones or all zeros. */
struct Mask {
    uint32_t bits;

    Mask() = default;

    DEVICE Mask(bool wanted) : bits(0 - uint32_t(wanted))
    {
    }

    DEVICE Mask for_loop() const
    {
        Mask mask;
        mask.bits = kept(bits);
        return mask;
    }
};

/* In device memory, aligned to their size or to a vector. */
template <class T, int N> struct Cells {
    static constexpr int WORDS = N * sizeof(T) / 4, STEP = sizeof(Access<T, N>) / 4;
    uint32_t word[WORDS];

    /* No thread of the kernel may write them. */
    static DEVICE Cells read(const void *from)
    {
        Cells cells;
#pragma unroll
        for (int i = 0; i < WORDS / STEP; i++) {
            const Access<T, N> bits = __ldg(static_cast<const Access<T, N> *>(from) + i);
            memcpy(cells.word + i * STEP, static_cast<const void *>(&bits), sizeof bits);
        }
        return cells;
    }

    DEVICE void write(void *to) const
    {
        Pack<uint32_t, WORDS> words;
        memcpy(&words, word, sizeof words);
        store(static_cast<uint32_t *>(to), words);
    }

    /* A byte may be given as a word, whose other bytes are ignored. */
    template <class Given> static DEVICE Cells of(const Pack<Given, N> &pack)
    {
        Cells cells;
        if constexpr (sizeof(T) == 1) {
            std::conditional_t<sizeof(Given) == 1, uint8_t, uint32_t> b[N];
            memcpy(b, &pack, sizeof b);
#pragma unroll
            for (int i = 0; i < N; i += 4)
                cells.word[i / 4] = __byte_perm(__byte_perm(b[i], b[i + 1], 0x40),
                                                __byte_perm(b[i + 2], b[i + 3], 0x40), 0x5410);
        } else {
            memcpy(&cells, &pack, sizeof cells);
        }
        return cells;
    }

    DEVICE T operator[](int lane) const
    {
        T element;
        if constexpr (sizeof(T) < 4) {
            const uint32_t bits = word[lane * sizeof(T) / 4] >> lane * sizeof(T) % 4 * 8;
            memcpy(&element, &bits, sizeof element);
        } else {
            memcpy(&element, word + lane * sizeof(T) / 4, sizeof element);
        }
        return element;
    }

    /* The even lanes, or the odd ones. */
    DEVICE Cells<T, N / 2> alternate(int odd) const
    {
        constexpr int PER_WORD = 4 / sizeof(T);
        constexpr uint32_t EVEN = PER_WORD == 4 ? 0x6420 : 0x5410;
        Cells<T, N / 2> half;
#pragma unroll
        for (int i = 0; i < WORDS / 2; i++)
            half.word[i] = PER_WORD == 1 ? word[2 * i + odd]
                                         : __byte_perm(word[2 * i], word[2 * i + 1],
                                                       EVEN + odd * 0x1111 * sizeof(T));
        return half;
    }

    /* These, or zeros. */
    DEVICE Cells only_if(Mask wanted) const
    {
        Cells masked;
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            masked.word[i] = word[i] & wanted.bits;
        return masked;
    }
};

/* In device memory or in shared memory. */
template <class T> struct Cells<T, 1> {
    T element;

    static DEVICE Cells read(const void *from)
    {
        return {*static_cast<const T *>(from)};
    }

    DEVICE void write(void *to) const
    {
        *static_cast<T *>(to) = element;
    }

    static DEVICE Cells read(Shared from)
    {
        return {*pointer_to<T>(from)};
    }

    DEVICE void write(Shared to) const
    {
        *pointer_to<T>(to) = element;
    }

    template <class Given> static DEVICE Cells of(const Pack<Given, 1> &pack)
    {
        return {T(pack.lane[0])};
    }

    DEVICE T operator[](int) const
    {
        return element;
    }

    DEVICE Cells only_if(Mask wanted) const
    {
        if constexpr (std::is_class_v<T>)
            return {{decltype(T::bits)(element.bits & wanted.bits)}};
        else if constexpr (std::is_same_v<T, float>)
            return {__uint_as_float(__float_as_uint(element) & wanted.bits)};
        else
            return {wanted.bits ? element : T()};
    }
};

} // namespace gpu

#endif
