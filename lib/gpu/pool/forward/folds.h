/* The pooling modes, as folds. A fold lifts each cell to a State, merges states in any order, and
 * finishes with an element of type Out, from a Window that all channels share. The forward kernels
 * are written once over them. */
#ifndef TENSOR_GPU_POOL_FORWARD_FOLDS_H
#define TENSOR_GPU_POOL_FORWARD_FOLDS_H

#include "core/requantise.h"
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
    /* 8-bit floats are seldom pooled but for a plain max or average. */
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

template <class T>
constexpr int64_t HIGHEST = (int64_t(1) << (8 * sizeof(T) - std::is_signed_v<T>)) - 1;
template <class T> constexpr int64_t LOWEST = std::is_signed_v<T> ? -HIGHEST<T> - 1 : 0;

template <class T> struct Max : Fold<T, FULL> {
    using State = std::conditional_t<IS_INTEGER<T>, int32_t, Wide<T>>;
    static constexpr bool IDEMPOTENT = true;

    static DEVICE State start()
    {
        if constexpr (IS_INTEGER<T>)
            return INT32_MIN;
        else
            return -INFINITY;
    }

    static DEVICE State lift(const Arithmetic &job, T x, int64_t)
    {
        return widen(x, job.f8);
    }

    static DEVICE State merge(State a, State b)
    {
        return maximum(a, b);
    }

    static DEVICE T finish(const Arithmetic &job, State state, AnyWindow)
    {
        return narrow<T>(state, job.f8);
    }
};

template <class T, class Index>
struct IndexedMax : Fold<T, sizeof(Index) == 4 && !std::is_same_v<T, F8> ? FULL : MINIMAL> {
    static constexpr bool INDEXED = true, IDEMPOTENT = true;
    static constexpr int VECTOR = least(LANES<T>, INDEXED_LANES);
    using General = IndexedMax<T, int64_t>;

    struct State {
        typename Max<T>::State value;
        Index index;
    };

    static DEVICE State start()
    {
        return {Max<T>::start(), Index(sizeof(Index) == 4 ? INT32_MAX : INT64_MAX)};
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

/* Bytes in a window of up to this many cells sum to less than 2^22. A quotient of such a sum that
 * is good to an ulp of f32, and exact at a half, rounds to the same integer as the true one.
 * That does not hold with a rescale. */
constexpr int64_t BYTE_SUM_CELLS = 1 << 14;

template <class T> struct ByteSum : Adding<T, int32_t, FULL> {
    static constexpr bool SUMS_BYTES = true;

    struct Window {
        int32_t zeros; /* The sum if every cell were the zero point. */
        float divisor, reciprocal;

        Window() = default;

        DEVICE Window(const Averaging &averaging, int64_t cells, Divisor given)
            : zeros(averaging.zero_point * int32_t(cells)), divisor(float(given.by)),
              reciprocal(given.reciprocal)
        {
        }
    };

    /* One correction by the remainder makes the product such a quotient. Adding 1.5 * 2^23 then
     * rounds it, and leaves the integer in the low bits. */
    static DEVICE T finish(const Arithmetic &job, int32_t sum, Window window)
    {
        constexpr float ROUNDER = 0x1.8p23F;
        const float centred = float(sum - window.zeros), guess = centred * window.reciprocal;
        const float mean = fmaf(fmaf(-guess, window.divisor, centred), window.reciprocal, guess);
        const int32_t result = int32_t(__float_as_uint(mean + ROUNDER) - __float_as_uint(ROUNDER)) +
                               job.averaging.output_zero_point;
        return T(least(most(result, int32_t(LOWEST<T>)), int32_t(HIGHEST<T>)));
    }
};

/* The same in four instructions, if the divisor is small and no result can saturate. */
template <class T> struct ByteMean : ByteSum<T> {
    /* The bits of an integer, read as an f32, are that integer times 2^-149. */
    static constexpr float UP = 0x1p100F, UNIT = 0x1p-49F;

    /* The bias takes off the zero points, and adds 256 to the quotient to keep it positive. */
    struct Window {
        int32_t bias;
        float reciprocal;

        Window() = default;

        DEVICE Window(const Averaging &averaging, int64_t cells, Divisor given)
            : bias(256 * int32_t(given.by) - averaging.zero_point * int32_t(cells)),
              reciprocal(given.reciprocal * UP)
        {
        }
    };

    static bool suits(const Pooling &job)
    {
        const Averaging &how = job.averaging;
        return how.usual.by >= job.widest() && how.output_zero_point == how.zero_point;
    }

    /* The result is the lowest byte. */
    static DEVICE uint32_t finish(const Arithmetic &job, int32_t sum, Window window)
    {
        return finish_biased(job, sum + window.bias, window);
    }

    /* The first rounding, to 2^-8, makes a half exact and nothing else a half. The second leaves
     * the integer in the low bits. */
    static DEVICE uint32_t finish_biased(const Arithmetic &job, int32_t sum, Window window)
    {
        constexpr float COARSE = 0x1.8p15F * UNIT, WHOLE = 0x1.8p23F * UNIT;
        const uint32_t mean = fma_of_bits(sum, window.reciprocal, COARSE);
        return fma_of_bits(mean, 1, WHOLE - COARSE) + job.averaging.zero_point;
    }
};

/* Out of line, because each copy would be hundreds of instructions. */
static __device__ __noinline__ int64_t requantise(int64_t sum, int64_t divisor, float rescale)
{
    return tensor_requantise(sum, divisor, rescale);
}

/* Any integer sum or average. */
template <class T> struct LongSum : Adding<T, int64_t, USUAL> {
    static DEVICE T finish(const Arithmetic &job, int64_t sum, AnyWindow window)
    {
        const Averaging &how = job.averaging;
        const int64_t result =
            requantise(sum - how.zero_point * window.cells, window.divisor, how.rescale) +
            how.output_zero_point;
        return T(least(most(result, LOWEST<T>), HIGHEST<T>));
    }
};

/* Lp with an infinite p. It is also the first pass of scaled Lp. */
template <class T, class Result>
struct Largest : Fold<T, std::is_same_v<T, Result> ? USUAL : MINIMAL> {
    using Out = Result;
    using State = Wide<T>;
    static constexpr bool IDEMPOTENT = true;

    static DEVICE State start()
    {
        return 0;
    }

    static DEVICE State lift(const Arithmetic &job, T x, int64_t)
    {
        return fabs(widen(x, job.f8));
    }

    static DEVICE State merge(State a, State b)
    {
        return maximum(a, b);
    }

    static DEVICE Result finish(const Arithmetic &job, State state, AnyWindow)
    {
        return narrow<Result>(state, job.f8);
    }
};

/* Lp with a p of 2, in one pass. The squares are added at three scales, and for a sum of up to 2^30
 * terms one of those neither overflows nor loses to underflow. */
template <class T> struct Euclidean : Fold<T, USUAL> {
    using Real = Wide<T>;
    static constexpr bool IS_F32 = sizeof(Real) == 4;
    static constexpr Real DOWN = IS_F32 ? 0x1p-80 : 0x1p-600, UP = IS_F32 ? 0x1p100 : 0x1p600;
    static constexpr Real TRUSTED = IS_F32 ? 0x1p-94 : 0x1p-900;

    struct State {
        Real lowered, plain, raised;
    };

    static DEVICE State start()
    {
        return {0, 0, 0};
    }

    static DEVICE State lift(const Arithmetic &job, T cell, int64_t)
    {
        const Real x = widen(cell, job.f8), lowered = x * DOWN, raised = x * UP;
        return {lowered * lowered, x * x, raised * raised};
    }

    static DEVICE State merge(State a, State b)
    {
        return {a.lowered + b.lowered, a.plain + b.plain, a.raised + b.raised};
    }

    static DEVICE T finish(const Arithmetic &job, State s, AnyWindow)
    {
        const bool small = s.plain < TRUSTED, large = s.plain == Real(INFINITY);
        return narrow<T>(sqrt(small   ? s.raised
                              : large ? s.lowered
                                      : s.plain) *
                             (small   ? 1 / UP
                              : large ? 1 / DOWN
                                      : 1),
                         job.f8);
    }
};

/* Lp with any p. Cells are divided by their window's largest magnitude, so the powers lie in [0, 1]
 * and their sum is at least 1. With DIVISORS it gives what lp_divisors() does. */
template <class T, bool DIVISORS> struct ScaledLp : Fold<T, MINIMAL> {
    using Real = Wide<T>;
    using Out = std::conditional_t<DIVISORS, Real, T>;
    static constexpr bool SCALED = true;

    struct State {
        Real largest;
        Carried<Real> sum;
    };

    static DEVICE State start()
    {
        return {0, 0};
    }

    static DEVICE State lift(const Arithmetic &job, T x, Real largest)
    {
        return {largest, relative_power(widen(x, job.f8), largest, Real(job.p))};
    }

    static DEVICE State merge(State a, State b)
    {
        return {a.largest, a.sum + b.sum};
    }

    /* Where the largest magnitude is 0, infinite or NaN, the sum is NaN and that magnitude is the
     * norm. */
    static DEVICE Out finish(const Arithmetic &job, State s, AnyWindow)
    {
        const Real sum = isnan(s.sum.value) ? 1 : s.sum.value;
        const Real root =
            job.p == 2 ? sqrt(sum) : power(sum, Real(DIVISORS ? 1 - job.inverse_p : job.inverse_p));
        return narrow<Out>(DIVISORS ? root : s.largest * root, job.f8);
    }
};

} // namespace gpu

#endif
