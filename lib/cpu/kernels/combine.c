/* Combines one or two dense vectors: a step of a reduction, with its widening and finishing. */
#include "floats.h"

/* What a loop does. The hot loops fix all of it at compile time. */
typedef struct steps {
    tensor_dtype dtype;
    tensor_reduction op;
    bool pair, widen, finish;
    bool prescale, divide, postscale;
} steps;

typedef struct factors {
    vec prescale, divisor, postscale;
} factors;

/* Whether partial results are in the float accumulator, rather than in the data's own type. */
INLINE bool accumulates(steps s)
{
    return tensor_dtype_is_float(s.dtype) && (s.op == TENSOR_SUM || s.op == TENSOR_PROD);
}

INLINE int partial_size(steps s)
{
    return accumulates(s) ? tensor_cpu_accumulator_size(s.dtype) : tensor_cpu_size(s.dtype);
}

INLINE vec multiply(vec a, vec b, int size)
{
    switch (size) {
    case 1: return (vec)((vu8)a * (vu8)b);
    case 2: return (vec)((vu16)a * (vu16)b);
    case 4: return (vec)((vu32)a * (vu32)b);
    default: return (vec)((vu64)a * (vu64)b);
    }
}

INLINE vec min_or_max(vec a, vec b, steps s)
{
    const int size = tensor_cpu_size(s.dtype);
    if (!tensor_dtype_is_float(s.dtype))
        return extreme(a, b, size, tensor_dtype_is_signed(s.dtype), s.op == TENSOR_MAX);
    const vec negate = s.op == TENSOR_MIN ? sign_bits(size) : (vec){0};
    const vec key =
        extreme(key_of(a ^ negate, s.dtype), key_of(b ^ negate, s.dtype), size, true, true);
    return float_of(key, s.dtype) ^ negate;
}

INLINE vec apply(vec a, vec b, steps s)
{
    const int size = partial_size(s);
    switch (s.op) {
    case TENSOR_SUM: return accumulates(s) ? real_add(a, b, size) : add(a, b, size);
    case TENSOR_PROD: return accumulates(s) ? real_multiply(a, b, size) : multiply(a, b, size);
    case TENSOR_AND: return a & b;
    case TENSOR_OR: return a | b;
    case TENSOR_XOR: return a ^ b;
    case TENSOR_MIN:
    case TENSOR_MAX:
    case TENSOR_AVG: break; /* An average has no kernel: it is a sum with a divisor. */
    }
    return min_or_max(a, b, s);
}

INLINE vec load_lanes(const char *from, int64_t at, int lanes, int size, steps s)
{
    const int all = VECTOR_BYTES / partial_size(s);
    return lanes == all ? load_low(from + at * size, all * size)
                        : load_part(from + at * size, lanes * size);
}

INLINE void store_lanes(char *to, vec v, int64_t at, int lanes, int size, steps s)
{
    const int all = VECTOR_BYTES / partial_size(s);
    if (lanes == all)
        store_low(to + at * size, v, all * size);
    else
        store_part(to + at * size, v, lanes * size);
}

INLINE vec read_source(const char *from, int64_t at, int lanes, steps s, const factors *f)
{
    if (!accumulates(s) || !s.widen) {
        const vec v = load_lanes(from, at, lanes, partial_size(s), s);
        return s.dtype == TENSOR_BOOL ? (vec)((vu8)((vu8)v != 0) & 1) : v;
    }
    const vec v = widen_float(load_lanes(from, at, lanes, tensor_cpu_size(s.dtype), s), s.dtype);
    return s.prescale ? real_multiply(v, f->prescale, partial_size(s)) : v;
}

INLINE void write_result(char *to, vec v, int64_t at, int lanes, steps s, const factors *f)
{
    if (!accumulates(s) || !s.finish) {
        store_lanes(to, v, at, lanes, partial_size(s), s);
        return;
    }
    if (s.divide)
        v = real_divide(v, f->divisor, partial_size(s));
    if (s.postscale)
        v = real_multiply(v, f->postscale, partial_size(s));
    /* Only a NaN from outside, in a partial result or a factor, can have bits in its low half. */
    if (s.dtype == TENSOR_BF16 && (!s.widen || s.prescale || s.postscale))
        v = with_plain_nans(v);
    store_lanes(to, narrow_float(v, s.dtype), at, lanes, tensor_cpu_size(s.dtype), s);
}

INLINE void combine_lanes(const tensor_cpu_combine *job, int64_t at, int lanes, steps s,
                          const factors *f)
{
    vec v = read_source(job->left, at, lanes, s, f);
    if (s.pair)
        v = apply(v, read_source(job->right, at, lanes, s, f), s);
    write_result(job->to, v, at, lanes, s, f);
}

/* A bf16 is the high half of an f32, so even and odd lanes widen and narrow where they are. */
INLINE vec combine_bf16(vec a, vec b, steps s)
{
    const vec high = splat(0xffff0000, 4);
    const vu32 even = round_to_bf16(apply((vec)((vu32)a << 16), (vec)((vu32)b << 16), s));
    const vu32 odd = round_to_bf16(apply(a & high, b & high, s));
    return (vec)(even >> 16) | ((vec)odd & high);
}

/* With no scaling. Returns the number of elements done. */
INLINE int64_t combine_plain(tensor_cpu_combine job, steps s, bool pair, bool widen, bool finish)
{
    const steps plain = {s.dtype, s.op, .pair = pair, .widen = widen, .finish = finish};
    const int lanes = VECTOR_BYTES / partial_size(s);
    int64_t at = 0;
    if (s.dtype == TENSOR_BF16 && accumulates(s) && pair && widen && finish)
        for (; at + 2 * lanes <= job.count; at += 2 * lanes)
            store(job.to + 2 * at,
                  combine_bf16(load(job.left + 2 * at), load(job.right + 2 * at), s));
    for (; at + lanes <= job.count; at += lanes)
        combine_lanes(&job, at, lanes, plain, NULL);
    return at;
}

/* The hot loops: every step of an unscaled sum. */
INLINE int64_t combine_unscaled(tensor_cpu_combine job, steps s)
{
    const bool is_narrow_sum = s.op == TENSOR_SUM && partial_size(s) != tensor_cpu_size(s.dtype);
    if (s.pair && (partial_size(s) == tensor_cpu_size(s.dtype) || (s.widen && s.finish)))
        return combine_plain(job, s, true, true, true);
    if (!is_narrow_sum || (s.widen && s.finish))
        return 0;
    if (s.widen)
        return s.pair ? combine_plain(job, s, true, true, false)
                      : combine_plain(job, s, false, true, false);
    if (s.finish)
        return s.pair ? combine_plain(job, s, true, false, true)
                      : combine_plain(job, s, false, false, true);
    return s.pair ? combine_plain(job, s, true, false, false) : 0;
}

INLINE void combine(const tensor_cpu_combine *given, tensor_dtype dtype, tensor_reduction op)
{
    const tensor_cpu_combine job = *given;
    steps s = {dtype, op, .pair = job.right != NULL, .widen = job.widen, .finish = job.finish};
    const int size = partial_size(s), lanes = VECTOR_BYTES / size;
    s.prescale = job.widen && job.prescale != 1;
    s.divide = job.finish && job.divisor != 1;
    s.postscale = job.finish && job.postscale != 1;

    int64_t at = s.prescale || s.divide || s.postscale ? 0 : combine_unscaled(job, s);
    const factors f = {real_splat(job.prescale, size), real_splat(job.divisor, size),
                       real_splat(job.postscale, size)};
    for (; at + lanes <= job.count; at += lanes)
        combine_lanes(&job, at, lanes, s, &f);
    if (at < job.count)
        combine_lanes(&job, at, (job.count - at) & (lanes - 1), s, &f);
}

/* The kernels for each kind of type. Signedness matters only to min and max, so a signed sum or
 * product uses the unsigned kernel. A bitwise reduction of any integer uses that of u8. */
#define ORDERED(X, dtype) X(dtype, MIN) X(dtype, MAX)
#define LOGICAL(X, dtype) X(dtype, AND) X(dtype, OR) X(dtype, XOR)
#define KERNELS_FLOAT(X, dtype) X(dtype, SUM) X(dtype, PROD) ORDERED(X, dtype)
#define KERNELS_UNSIGNED KERNELS_FLOAT
#define KERNELS_SIGNED ORDERED
#define KERNELS_BOOL LOGICAL

#define DEFINE(dtype, op)                                                                          \
    static void combine_##dtype##_##op(const tensor_cpu_combine *job)                              \
    {                                                                                              \
        combine(job, TENSOR_##dtype, TENSOR_##op);                                                 \
    }
#define DEFINE_ALL(dtype, name, size, kind, ...) KERNELS_##kind(DEFINE, dtype)
TENSOR_DTYPES(DEFINE_ALL)
LOGICAL(DEFINE, U8)

#define ENTRY(dtype, op) [TENSOR_##dtype][TENSOR_##op] = combine_##dtype##_##op,
#define ENTRIES(dtype, name, size, kind, ...) KERNELS_##kind(ENTRY, dtype)
const tensor_cpu_combine_kernels TENSOR_CPU_TABLE(combine) = {
    {TENSOR_DTYPES(ENTRIES) LOGICAL(ENTRY, U8)}};
