/* The kernels that must see a whole window at once: those of argmax.h and lp.h. Each lane of a
 * vector works on its own window. The windows may be any distance apart, so every layout and stride
 * is accepted. */
#include "argmax.h"
#include "lp.h"

/* Magnitudes are compared as integers. Subtracting 1 wraps 0 around, so that it is never least. */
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
        raise_with(&job, 2, f.lane_size);
    else
        raise_with(&job, job.exponent, f.lane_size);
}

/* ---- The table ---- */

/* X(the table's member, the body, the job's type, the data type, the bytes in a lane) */
#define ARGMAX(X, dtype, lane_size)                                                                \
    X(argmax, argmax, windows, dtype, lane_size) X(argmax_far, argmax, windows, dtype, 8)
#define MAX_GRADIENT(X, dtype) X(max_gradient, max_gradient, windows, dtype, 4)
#define LP(X, dtype, lane_size)                                                                    \
    X(lp, lp, windows, dtype, lane_size) X(lp_gradient, lp_gradient, windows, dtype, lane_size)
#define POWER(X, dtype, lane_size) X(power, raise_all, power, dtype, lane_size)

/* Every type needs a line here, which is empty if the type cannot be pooled. */
#define KERNELS_F16(X) ARGMAX(X, F16, 4) MAX_GRADIENT(X, F16) LP(X, F16, 4)
#define KERNELS_BF16(X) ARGMAX(X, BF16, 4) MAX_GRADIENT(X, BF16) LP(X, BF16, 4)
#define KERNELS_F32(X) ARGMAX(X, F32, 4) MAX_GRADIENT(X, F32) LP(X, F32, 4) POWER(X, F32, 4)
#define KERNELS_F64(X) ARGMAX(X, F64, 8) LP(X, F64, 8) POWER(X, F64, 8)
#define KERNELS_I8(X) ARGMAX(X, I8, 4)
#define KERNELS_U8(X) ARGMAX(X, U8, 4)
#define KERNELS_I16(X) ARGMAX(X, I16, 4)
#define KERNELS_U16(X)
#define KERNELS_I32(X) ARGMAX(X, I32, 4)
#define KERNELS_U32(X)
#define KERNELS_I64(X)
#define KERNELS_U64(X)
#define KERNELS_BOOL(X)
#define KERNELS_F8E4M3(X) ARGMAX(X, F8E4M3, 4) X(lp, lp, windows, F8E4M3, 4)
#define KERNELS_F8E5M2(X) ARGMAX(X, F8E5M2, 4) X(lp, lp, windows, F8E5M2, 4)

/* Makes the compiler name the line that is missing. */
#define IGNORE(...)
#define REQUIRE_LINE(dtype, ...) _Static_assert(1 KERNELS_##dtype(IGNORE), "");
TENSOR_DTYPES(REQUIRE_LINE)

#define DEFINE(entry, body, job_type, dtype, lane_size)                                            \
    static void entry##_##dtype(const tensor_cpu_##job_type *job)                                  \
    {                                                                                              \
        body(job, (format){TENSOR_##dtype, lane_size});                                            \
    }
#define DEFINE_ALL(dtype, ...) KERNELS_##dtype(DEFINE)
TENSOR_DTYPES(DEFINE_ALL)

#define ENTRY(entry, body, job_type, dtype, lane_size) .entry[TENSOR_##dtype] = entry##_##dtype,
#define ENTRIES(dtype, ...) KERNELS_##dtype(ENTRY)
const tensor_cpu_window_kernels TENSOR_CPU_TABLE(window) = {TENSOR_DTYPES(ENTRIES)};
