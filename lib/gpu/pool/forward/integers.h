/* The folds of integer sums and averages, which are exact. */
#ifndef TENSOR_GPU_POOL_FORWARD_INTEGERS_H
#define TENSOR_GPU_POOL_FORWARD_INTEGERS_H

#include "core/requantise.h"
#include "folds.h"

namespace gpu
{

template <class T>
constexpr int64_t HIGHEST = (int64_t(1) << (8 * sizeof(T) - std::is_signed_v<T>)) - 1;
template <class T> constexpr int64_t LOWEST = std::is_signed_v<T> ? -HIGHEST<T> - 1 : 0;

/* Sums of 8-bit or 16-bit integers that fit a word. They are divided in Real, which has at least
 * two bits more than a sum times the rescale. f32 takes no rescale, but many GPUs have slow f64. */
template <class T, class Real> struct WordSum : Adding<T, int32_t, FULL> {
    static constexpr bool SUMS_BYTES = sizeof(T) == 1, IS_F32 = sizeof(Real) == 4;

    static bool suits(const Pooling &job)
    {
        const double rescale = job.averaging.rescale;
        const double range = double(job.widest()) * (1 << 8 * sizeof(T));
        if (IS_F32)
            return rescale == 1 && range <= 0x1p22;
        /* The result and the divisor must fit a word too. */
        const double divisor = most(job.widest_padded(), double(job.averaging.usual.by));
        return (rescale == 1 || range <= 0x1p26) &&
               most(range * most(rescale, 1.0), divisor) <= 0x1p30;
    }

    struct Window {
        int32_t zeros; /* The sum if every cell were the zero point. */
        Real rescale, divisor, reciprocal;

        Window() = default;

        DEVICE Window(const Averaging &averaging, int64_t cells, Divisor given)
            : zeros(averaging.zero_point * int32_t(cells)), rescale(IS_F32 ? 1 : averaging.rescale),
              divisor(Real(given.by)), reciprocal(given.reciprocal)
        {
            /* One step of Newton's method doubles the reciprocal's digits. */
            if constexpr (!IS_F32)
                reciprocal = fma(fma(-divisor, reciprocal, 1.0), reciprocal, reciprocal);
        }
    };

    /* One correction by the remainder makes the quotient good to an ulp, and exact at a half. No
     * other quotient is that near a half. Adding 1.5 times 2^23 or 2^52 then rounds it, and leaves
     * the integer in the low bits. */
    static DEVICE T finish(const Arithmetic &job, int32_t sum, Window window)
    {
        const Real scaled = Real(sum - window.zeros) * window.rescale;
        const Real guess = scaled * window.reciprocal;
        const Real mean = fma(fma(-guess, window.divisor, scaled), window.reciprocal, guess);
        int32_t result = job.averaging.output_zero_point;
        if constexpr (IS_F32)
            result += int32_t(__float_as_uint(mean + 0x1.8p23F) - __float_as_uint(0x1.8p23F));
        else
            result += int32_t(__double_as_longlong(mean + 0x1.8p52));
        return T(least(most(result, int32_t(LOWEST<T>)), int32_t(HIGHEST<T>)));
    }
};

/* The same for bytes in four instructions, if the divisor is small and no result can saturate. */
template <class T> struct ByteMean : WordSum<T, float> {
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
        return how.usual.by >= job.widest() && how.usual.by <= SMALL_DIVISOR && how.rescale == 1 &&
               how.output_zero_point == how.zero_point;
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
template <class T> struct LongSum : Adding<T, int64_t, sizeof(T) == 4 ? USUAL : MINIMAL> {
    static DEVICE T finish(const Arithmetic &job, int64_t sum, AnyWindow window)
    {
        const Averaging &how = job.averaging;
        const int64_t result =
            requantise(sum - how.zero_point * window.cells, window.divisor, how.rescale) +
            how.output_zero_point;
        return T(least(most(result, LOWEST<T>), HIGHEST<T>));
    }
};

} // namespace gpu

#endif
