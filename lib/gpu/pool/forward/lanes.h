/* The folds of N adjacent channels. A max of narrow elements keeps two of them to a register. */
#ifndef TENSOR_GPU_POOL_FORWARD_LANES_H
#define TENSOR_GPU_POOL_FORWARD_LANES_H

#include "folds.h"
#include "gpu/pool/cells.h"

namespace gpu
{

/* Loads that a thread issues before it uses the first, to cover the latency of device memory. */
constexpr int IN_FLIGHT = 4;

template <class F, int N, class = void> struct Folds {
    using In = Cells<typename F::In, N>;
    typename F::State lane[N];

    static DEVICE Folds start()
    {
        Folds folds;
#pragma unroll
        for (int i = 0; i < N; i++)
            folds.lane[i] = F::start();
        return folds;
    }

    /* The folds of one cell if it is `wanted`. If it is not, then for a max it must repeat a cell
     * of the window, and for a sum it is cleared. Not branching lets all loads be issued together.
     */
    static DEVICE Folds of(const Arithmetic &job, In cells, int64_t cell, Mask wanted = true)
    {
        Folds folds = start();
        if constexpr ((F::SUMS_BYTES || std::is_same_v<F, FloatSum<F8>>)&&N > 1) {
            folds.add(job, cells, cell, wanted);
        } else if constexpr (F::SUMS_BYTES) {
            folds.lane[0] = F::lift(job, cells[0], cell) & wanted.bits;
        } else {
            cells = F::IDEMPOTENT ? cells : cells.only_if(wanted);
#pragma unroll
            for (int i = 0; i < N; i++)
                folds.lane[i] = F::lift(job, cells[i], cell);
        }
        return folds;
    }

    /* The same for a cell that comes after all so far. */
    DEVICE void add(const Arithmetic &job, In cells, int64_t cell, Mask wanted = true)
    {
        if constexpr (F::SCALED) {
            lane[0] = F::merge(lane[0], F::lift(job, cells.only_if(wanted)[0], lane[0].largest));
        } else if constexpr (F::SUMS_BYTES && N > 1) {
#pragma unroll
            for (int i = 0; i < N; i++)
                lane[i] = add_bytes<typename F::In>(lane[i], cells.word[i / 4],
                                                    wanted.bits & 1U << i % 4 * 8);
        } else if constexpr (std::is_same_v<F, FloatSum<F8>> && N > 1) {
#pragma unroll
            for (int i = 0; i < N; i += 2)
                add_f8_pair(
                    lane + i,
                    __byte_perm(cells.word[i / 4] & wanted.bits, 0, i % 4 ? 0x3322 : 0x1100),
                    job.f8);
        } else {
            *this = then(of(job, cells, cell, wanted));
        }
    }

    /* Where add() takes every cell of the window of output `at`, starting with `first`. */
    static DEVICE Folds begin(const Pooling &job, int64_t at, int64_t first)
    {
        Folds folds = start();
        if constexpr (F::SCALED)
            folds.lane[0].largest = static_cast<const Wide<typename F::In> *>(job.largest)[at];
        if constexpr (F::INDEXED) {
#pragma unroll
            for (int i = 0; i < N; i++)
                folds.lane[i].index = first;
        }
        return folds;
    }

    DEVICE Folds only_if(bool wanted) const
    {
        return F::IDEMPOTENT || wanted ? *this : start();
    }

    DEVICE Folds merge(const Folds &other) const
    {
        Folds folds;
#pragma unroll
        for (int i = 0; i < N; i++)
            folds.lane[i] = F::merge(lane[i], other.lane[i]);
        return folds;
    }

    /* As merge(), where no cell of `later` comes before one of these. */
    DEVICE Folds then(const Folds &later) const
    {
        if constexpr (F::INDEXED) {
            Folds folds;
#pragma unroll
            for (int i = 0; i < N; i++)
                folds.lane[i] = F::append(lane[i], later.lane[i]);
            return folds;
        } else {
            return merge(later);
        }
    }

    DEVICE typename F::State state(const Arithmetic &, int i) const
    {
        return lane[i];
    }

    template <class Address>
    DEVICE void emit(const Arithmetic &job, const typename F::Window &window, Address output,
                     Address indices) const
    {
        Pack<decltype(F::finish(job, lane[0], window)), N> results;
#pragma unroll
        for (int i = 0; i < N; i++)
            results.lane[i] = F::finish(job, lane[i], window);
        Cells<typename F::Out, N>::of(results).write(output);
        if constexpr (F::INDEXED) {
            Pack<uint64_t, N> chosen;
#pragma unroll
            for (int i = 0; i < N; i++)
                chosen.lane[i] = std::make_unsigned_t<decltype(lane[i].index)>(lane[i].index);
            Cells<uint64_t, N>::of(chosen).write(indices);
        }
    }
};

/* A word of bytes is spread over two registers, and integers are first made unsigned. */
template <class T, int N>
struct Folds<Max<T>, N, std::enable_if_t<(N > 1) && (std::is_class_v<T> || sizeof(T) == 1)>> {
    using In = Cells<T, N>;
    static constexpr uint32_t SIGNS = std::is_same_v<T, int8_t> ? 0x80808080 : 0;
    uint32_t pair[N / 2];

    static DEVICE Folds start()
    {
        Folds folds;
#pragma unroll
        for (uint32_t &both : folds.pair)
            both = IS_INTEGER<T> ? 0 : Max<T>::start();
        return folds;
    }

    static DEVICE Folds of(const Arithmetic &job, In cells, int64_t, Mask = true)
    {
        Folds folds;
#pragma unroll
        for (int i = 0; i < N / 2; i++)
            if constexpr (IS_INTEGER<T>)
                folds.pair[i] = __byte_perm(cells.word[i / 2] ^ SIGNS, 0, i % 2 ? 0x4342 : 0x4140);
            else if constexpr (sizeof(T) == 1)
                folds.pair[i] =
                    ranks_of(__byte_perm(cells.word[i / 2], 0, i % 2 ? 0x3322 : 0x1100), job.f8);
            else
                folds.pair[i] = cells.word[i];
        return folds;
    }

    DEVICE void add(const Arithmetic &job, In cells, int64_t cell, Mask = true)
    {
        *this = merge(of(job, cells, cell));
    }

    static DEVICE Folds begin(const Pooling &, int64_t, int64_t)
    {
        return start();
    }

    DEVICE Folds only_if(bool) const
    {
        return *this;
    }

    DEVICE Folds merge(const Folds &other) const
    {
        Folds folds;
#pragma unroll
        for (int i = 0; i < N / 2; i++)
            if constexpr (IS_INTEGER<T>)
                folds.pair[i] = maximum_of_halves<uint8_t>(pair[i], other.pair[i]);
            else
                folds.pair[i] = Max<T>::merge(pair[i], other.pair[i]);
        return folds;
    }

    DEVICE Folds then(const Folds &later) const
    {
        return merge(later);
    }

    DEVICE In results(const Arithmetic &job) const
    {
        In cells;
#pragma unroll
        for (int i = 0; i < In::WORDS; i++)
            if constexpr (IS_INTEGER<T>)
                cells.word[i] = __byte_perm(pair[2 * i], pair[2 * i + 1], 0x6420) ^ SIGNS;
            else if constexpr (sizeof(T) == 1)
                cells.word[i] = __byte_perm(from_ranks(pair[2 * i], job.f8),
                                            from_ranks(pair[2 * i + 1], job.f8), 0x6420);
            else
                cells.word[i] = pair[i];
        return cells;
    }

    DEVICE typename Max<T>::State state(const Arithmetic &job, int i) const
    {
        if constexpr (IS_INTEGER<T>)
            return results(job)[i];
        else
            return pair[i / 2] >> i % 2 * 16;
    }

    DEVICE void emit(const Arithmetic &job, const AnyWindow &, void *output, void *) const
    {
        results(job).write(output);
    }
};

/* Writes the results of a window from element `at` of the output. */
template <class F, int N>
DEVICE void emit_at(const Folds<F, N> &folds, const Pooling &job, int64_t at, int64_t cells,
                    int64_t padded)
{
    folds.emit(job, {job.averaging, cells, job.averaging.divisor(cells, padded)},
               static_cast<void *>(static_cast<typename F::Out *>(job.output) + at),
               static_cast<void *>(F::INDEXED ? job.indices + at : nullptr));
}

} // namespace gpu

#endif
