/* Kernels that need each window whole, and so give it a lane: those of argmax.h and lp.h. The lanes
 * may be any distance apart, so these take every layout and stride. */
#include "argmax.h"
#include "lp.h"

/* Magnitudes order as integers do. Taking 1 from each turns 0 into the largest. */
INLINE void raise_with(const tensor_cpu_power *restrict job, double exponent, int size)
{
    const vec one = splat(1, size), magnitude = ~sign_bits(size);
    const vec low = subtract(real_splat(job->least, size), one, size);
    const vec high = real_splat(job->most, size);
    vec least = low, most = high;
    for (int64_t at = 0; at < job->count * size; at += VECTOR_BYTES) {
        const vec x = load(job->data + at) & magnitude;
        least = extreme(least, subtract(x, one, size), size, false, false);
        most = extreme(most, x, size, true, true);
        store(job->data + at, power(x, exponent, size));
    }
    *job->passed = any_bit((least ^ low) | (most ^ high));
}

INLINE void raise_all(const tensor_cpu_power *given, format f)
{
    const tensor_cpu_power job = *given;
    if (job.exponent == 2)
        raise_with(&job, 2, f.lane);
    else
        raise_with(&job, job.exponent, f.lane);
}

/* ---- The table ---- */

/* clang-format off */
#define KERNELS(X)                                                                                 \
    X(argmax, argmax, F16, 4) X(argmax, argmax, BF16, 4) X(argmax, argmax, F32, 4)                 \
    X(argmax, argmax, F64, 8) X(argmax, argmax, I8, 4) X(argmax, argmax, U8, 4)                    \
    X(argmax, argmax, I32, 4)                                                                      \
    X(argmax_far, argmax, F16, 8) X(argmax_far, argmax, BF16, 8) X(argmax_far, argmax, F32, 8)     \
    X(argmax_far, argmax, F64, 8) X(argmax_far, argmax, I8, 8) X(argmax_far, argmax, U8, 8)        \
    X(argmax_far, argmax, I32, 8)                                                                  \
    X(max_gradient, max_gradient, F16, 4) X(max_gradient, max_gradient, BF16, 4)                   \
    X(max_gradient, max_gradient, F32, 4)                                                          \
    X(lp, lp, F16, 4) X(lp, lp, BF16, 4) X(lp, lp, F32, 4) X(lp, lp, F64, 8)                       \
    X(lp_gradient, lp_gradient, F16, 4) X(lp_gradient, lp_gradient, BF16, 4)                       \
    X(lp_gradient, lp_gradient, F32, 4) X(lp_gradient, lp_gradient, F64, 8)                        \
    X(power, raise_all, F32, 4) X(power, raise_all, F64, 8)
/* clang-format on */

#define DEFINE(entry, body, dtype, lane)                                                           \
    static void entry##_##dtype(const void *job)                                                   \
    {                                                                                              \
        body(job, (format){TENSOR_##dtype, lane});                                                 \
    }
KERNELS(DEFINE)

#define ENTRY(entry, body, dtype, lane) .entry[TENSOR_##dtype] = entry##_##dtype,
const tensor_cpu_window_kernels TENSOR_CPU_TABLE(window) = {KERNELS(ENTRY)};
