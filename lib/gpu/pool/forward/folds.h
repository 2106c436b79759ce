/* The pooling modes, as folds. A fold lifts each cell to a State, merges states in any order, and
 * finishes with an element of type Out, from a Window that all channels share. The forward kernels
 * are written once over them. */
#ifndef TENSOR_GPU_POOL_FORWARD_FOLDS_H
#define TENSOR_GPU_POOL_FORWARD_FOLDS_H

#include "gpu/pooling.h"

namespace gpu
{

/* How many kernels a fold is compiled into, since each costs build time and space. */
enum Effort {
    MINIMAL, /* The direct and global kernels, an element at a time. */
    USUAL,   /* Also strips of any windows. */
    FULL     /* Also the global kernel on vectors. */
};

struct AnyWindow {
    int64_t cells, divisor;

    AnyWindow() = default;

    DEVICE AnyWindow(const Averaging &, int64_t input_cells, Divisor given)
        : cells(input_cells), divisor(given.by)
    {
    }
};

template <class T, Effort E> struct Fold {
    using In = T;
    using Out = T;
    /* 8-bit floats are seldom pooled but for a max or an average. */
    static constexpr Effort EFFORT = std::is_same_v<T, F8> && E == USUAL ? MINIMAL : E;
    static constexpr int VECTOR = E == FULL ? LANES<T> : least(LANES<T>, 8);
    static constexpr bool INDEXED = false;
    static constexpr bool IDEMPOTENT = false; /* A cell may be added twice. */
    static constexpr bool SCALED = false; /* A state starts with its window's entry of `largest`. */
    static constexpr bool SUMS_BYTES = false; /* A state is an int32_t, which adds bytes. */

    using Window = AnyWindow;
    using General = void; /* If not void, the fold to use where sizes may not fit in 32 bits. */

    static bool suits(const Pooling &)
    {
        return true;
    }
};

/* The Window of some rows and columns, if no divisor is above SMALL_DIVISOR. */
template <class F>
DEVICE typename F::Window small_window(const Averaging &averaging, SmallSpan h, SmallSpan w)
{
    return {averaging, h.count * w.count,
            averaging.small_divisor(h.count * w.count, h.padded * w.padded)};
}

template <class T> using Comparable = std::conditional_t<IS_INTEGER<T>, int32_t, Wide<T>>;

template <class T> DEVICE Comparable<T> below_all()
{
    if constexpr (IS_INTEGER<T>)
        return INT32_MIN;
    else
        return -INFINITY;
}

template <class T, class = void> struct Max : Fold<T, FULL> {
    using State = Comparable<T>;
    static constexpr bool IDEMPOTENT = true;

    static DEVICE State start()
    {
        return below_all<T>();
    }

    static DEVICE State lift(const Arithmetic &, T x, int64_t)
    {
        return x;
    }

    static DEVICE State merge(State a, State b)
    {
        return maximum(a, b);
    }

    static DEVICE T finish(const Arithmetic &, State state, AnyWindow)
    {
        return T(state);
    }
};

/* Narrow floats are not widened. Each half of a state can hold one, as a 16-bit float. */
template <class T> struct Max<T, std::enable_if_t<std::is_class_v<T>>> : Fold<T, FULL> {
    using State = uint32_t;
    using Half = std::conditional_t<std::is_same_v<T, F16>, F16, BF16>;
    static constexpr bool IDEMPOTENT = true;

    static DEVICE State start()
    {
        return std::is_same_v<T, F16> ? 0xfc00fc00 : 0xff80ff80;
    }

    static DEVICE State lift(const Arithmetic &job, T x, int64_t)
    {
        if constexpr (sizeof(T) == 1)
            return ranks_of(int8_t(x.bits), job.f8);
        else
            return x.bits;
    }

    static DEVICE State merge(State a, State b)
    {
        return maximum_of_halves<Half>(a, b);
    }

    static DEVICE T finish(const Arithmetic &job, State state, AnyWindow)
    {
        if constexpr (sizeof(T) == 1)
            return {uint8_t(from_ranks(state, job.f8))};
        else
            return {uint16_t(state)};
    }
};

template <class T, class Index> struct IndexedMax : Fold<T, sizeof(Index) == 4 ? FULL : MINIMAL> {
    static constexpr bool INDEXED = true, IDEMPOTENT = true;
    static constexpr int VECTOR = least(LANES<T>, INDEXED_LANES);
    using General = IndexedMax<T, int64_t>;

    struct State {
        Comparable<T> value;
        Index index;
    };

    static DEVICE State start()
    {
        return {below_all<T>(), Index(sizeof(Index) == 4 ? INT32_MAX : INT64_MAX)};
    }

    static DEVICE State lift(const Arithmetic &job, T x, int64_t cell)
    {
        return {widen(x, job.f8), Index(cell)};
    }

    static DEVICE State merge(State a, State b)
    {
        const bool tied = a.value == b.value || (is_nan(a.value) && is_nan(b.value));
        const bool second = tied ? b.index < a.index : b.value > a.value || is_nan(b.value);
        return {maximum(a.value, b.value), second ? b.index : a.index};
    }

    /* Cheaper, when no cell of `b` comes before one of `a`. */
    static DEVICE State append(State a, State b)
    {
        const bool second = !(b.value <= a.value) & !is_nan(a.value);
        return {maximum(a.value, b.value), second ? b.index : a.index};
    }

    static DEVICE T finish(const Arithmetic &job, State state, AnyWindow)
    {
        return narrow<T>(state.value, job.f8);
    }
};

template <class T, class Total, Effort E> struct Adding : Fold<T, E> {
    using State = Total;

    static DEVICE State start()
    {
        return 0;
    }

    static DEVICE State lift(const Arithmetic &job, T x, int64_t)
    {
        return widen(x, job.f8);
    }

    static DEVICE State merge(State a, State b)
    {
        return a + b;
    }
};

template <class T, class Total, Effort E> struct FloatSumIn : Adding<T, Total, E> {
    using Window = Share<Wide<T>>;

    static DEVICE T finish(const Arithmetic &job, Total sum, Window share)
    {
        return narrow<T>(share.of(Wide<T>(sum)), job.f8);
    }
};

template <class T> using FloatSum = FloatSumIn<T, Wide<T>, FULL>;
template <class T> using CarriedSum = FloatSumIn<T, Carried<Wide<T>>, USUAL>;

} // namespace gpu

#endif
