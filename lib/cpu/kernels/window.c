/* The kernels that must see a whole window at once: those of argmax.h and lp.h. The windows may be
 * any distance apart, so every layout and stride is accepted. */
#include "argmax.h"
#include "lp.h"

/* Magnitudes are compared as integers. Subtracting 1 wraps 0 around, so that it is never least. */
INLINE void raise_with(const tensor_cpu_power *restrict job, double exponent, bool whole, int size)
{
    const vec one = splat(1, size), magnitude = ~sign_bits(size);
    const vec low = subtract(real_splat(job->least, size), one, size);
    const vec high = real_splat(job->most, size);
    vec least = low, most = high;
    for (int64_t at = 0; at < job->count * size; at += VECTOR_BYTES) {
        const vec x = load(job->data + at) & magnitude;
        least = extreme(least, subtract(x, one, size), size, false, false);
        most = extreme(most, x, size, true, true);
        store(job->data + at,
              whole ? whole_power(x, (int)exponent, size) : power(x, exponent, size));
    }
    *job->passed = any_bit((least ^ low) | (most ^ high));
}

INLINE void raise_all(const tensor_cpu_power *given, format f)
{
    const tensor_cpu_power job = *given;
    if (job.exponent == 2)
        raise_with(&job, 2, false, f.lane_size);
    else if (is_whole(job.exponent))
        raise_with(&job, job.exponent, true, f.lane_size);
    else
        raise_with(&job, job.exponent, false, f.lane_size);
}

/* To max, floats of one size differ only in where their NaNs begin, so they share a kernel. */
__attribute__((noinline)) static void argmax_of_narrow_floats(const tensor_cpu_windows *job,
                                                              format f)
{
    if (tensor_cpu_size(f.dtype) == 1)
        argmax(job, (format){TENSOR_F8E5M2, 4, f.infinity});
    else
        argmax(job, (format){TENSOR_F16, 4, f.infinity});
}

__attribute__((noinline)) static void spread_halves(const tensor_cpu_windows *job, format f)
{
    spread(job, (format){TENSOR_F16, 2, f.infinity});
}

/* ---- The table ---- */

/* X(the table's member, the body, the job's type, the data type, the bytes in a lane) */
#define ARGMAX(X, dtype, lane_size) X(argmax, argmax, windows, dtype, lane_size)
#define NARROW_FLOAT(X, dtype)                                                                     \
    X(argmax, argmax_of_narrow_floats, windows, dtype, 4) X(lp, lp, windows, dtype, 4)
#define HALF_FLOAT(X, dtype) NARROW_FLOAT(X, dtype) X(spread, spread_halves, windows, dtype, 2)
#define ACCUMULATOR(X, dtype, lane_size)                                                           \
    ARGMAX(X, dtype, lane_size)                                                                    \
    X(lp, lp, windows, dtype, lane_size)                                                           \
    X(lp_gradient, lp_gradient, windows, dtype, lane_size)                                         \
    X(power, raise_all, power, dtype, lane_size)

/* Every type needs a line here, which is empty if the type cannot be pooled. */
#define KERNELS_F16(X) HALF_FLOAT(X, F16)
#define KERNELS_BF16(X) HALF_FLOAT(X, BF16)
#define KERNELS_F32(X) ACCUMULATOR(X, F32, 4) X(spread, spread, windows, F32, 4)
#define KERNELS_F64(X) ACCUMULATOR(X, F64, 8)
#define KERNELS_I8(X) ARGMAX(X, I8, 4)
#define KERNELS_U8(X) ARGMAX(X, U8, 4)
#define KERNELS_I16(X) ARGMAX(X, I16, 4)
#define KERNELS_U16(X)
#define KERNELS_I32(X) ARGMAX(X, I32, 4)
#define KERNELS_U32(X)
#define KERNELS_I64(X)
#define KERNELS_U64(X)
#define KERNELS_BOOL(X)
#define KERNELS_F8E4M3(X) NARROW_FLOAT(X, F8E4M3)
#define KERNELS_F8E5M2(X) NARROW_FLOAT(X, F8E5M2)

/* Makes the compiler name the line that is missing. */
#define IGNORE(...)
#define REQUIRE_LINE(dtype, ...) _Static_assert(1 KERNELS_##dtype(IGNORE), "");
TENSOR_DTYPES(REQUIRE_LINE)

#define DEFINE(entry, body, job_type, dtype, lane_size)                                            \
    static void entry##_##dtype(const tensor_cpu_##job_type *job)                                  \
    {                                                                                              \
        body(job, (format){TENSOR_##dtype, lane_size, infinity_bits(TENSOR_##dtype)});             \
    }
#define DEFINE_ALL(dtype, ...) KERNELS_##dtype(DEFINE)
TENSOR_DTYPES(DEFINE_ALL)

#define ENTRY(entry, body, job_type, dtype, lane_size) .entry[TENSOR_##dtype] = entry##_##dtype,
#define ENTRIES(dtype, ...) KERNELS_##dtype(ENTRY)
const tensor_cpu_window_kernels TENSOR_CPU_TABLE(window) = {TENSOR_DTYPES(ENTRIES)};
