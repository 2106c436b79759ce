/* The folds of Lp. */
#ifndef TENSOR_GPU_POOL_FORWARD_LP_H
#define TENSOR_GPU_POOL_FORWARD_LP_H

#include "folds.h"

namespace gpu
{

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

/* Out of line, like power(). */
static __device__ __noinline__ double cube_root(double x)
{
    return cbrt(x);
}

/* Lp with a p of 1, 2 or 3, in one pass. An f64 holds such a power of any f32, and their sum. With
 * FACTORS it gives what lp_factors() does. */
template <class T, bool FACTORS = false>
struct WholeLp : Adding<T, double, std::is_same_v<T, F8> ? MINIMAL : FULL> {
    using Out = std::conditional_t<FACTORS, double, T>;

    static DEVICE double lift(const Arithmetic &job, T cell, int64_t)
    {
        const double size = fabs(double(widen(cell, job.f8)));
        return size * lower_power(size, job.p);
    }

    static DEVICE Out finish(const Arithmetic &job, double sum, AnyWindow)
    {
        const double norm = job.p == 2 ? sqrt(sum) : job.p == 3 ? cube_root(sum) : sum;
        if constexpr (FACTORS)
            return 1 / lower_power(norm, job.p);
        else
            return narrow<T>(float(norm), job.f8);
    }
};

/* Lp of f64 with a p of 2, in one pass. The squares are added at three scales, and for a sum of up
 * to 2^30 terms one of those neither overflows nor loses to underflow. */
struct Euclidean : Fold<double, USUAL> {
    static constexpr double DOWN = 0x1p-600, UP = 0x1p600, TRUSTED = 0x1p-900;

    struct State {
        double lowered, plain, raised;
    };

    static DEVICE State start()
    {
        return {0, 0, 0};
    }

    static DEVICE State lift(const Arithmetic &, double x, int64_t)
    {
        const double lowered = x * DOWN, raised = x * UP;
        return {lowered * lowered, x * x, raised * raised};
    }

    static DEVICE State merge(State a, State b)
    {
        return {a.lowered + b.lowered, a.plain + b.plain, a.raised + b.raised};
    }

    static DEVICE double finish(const Arithmetic &, State s, AnyWindow)
    {
        const bool small = s.plain < TRUSTED, large = s.plain == double(INFINITY);
        return sqrt(small   ? s.raised
                    : large ? s.lowered
                            : s.plain) *
               (small   ? 1 / UP
                : large ? 1 / DOWN
                        : 1);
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
