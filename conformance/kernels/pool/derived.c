/* Gives the types and options of edition 1.1 all the windows, widths and layers of the goldens of
 * 1.0. Problems of f16 become f8e5m2, those of bf16 f8e4m3, and those of i8 i16. */
#include "pool.h"

#include <math.h>

/* The least and the largest i8 give those of i16, and both bytes vary. */
static int64_t widened(int64_t x)
{
    return 257 * x + 128;
}

static bool derive_type(pool_problem *p)
{
    const tensor_dtype stated = p->base.dtype;
    p->base.dtype = stated == TENSOR_F16    ? TENSOR_F8E5M2
                    : stated == TENSOR_BF16 ? TENSOR_F8E4M3
                    : stated == TENSOR_I8   ? TENSOR_I16
                                            : stated;
    if (p->pool.zero_point)
        p->pool.zero_point = (int32_t)widened(p->pool.zero_point);
    return p->base.dtype != stated;
}

/* The output's range is about the input's, as in a calibrated network. */
static void derive_rescale(pool_problem *p, uint64_t hash)
{
    static const double rescales_1_1[] = {0.37, 0.5, 0.83, 1, 1.21, 1.5, 2.9};
    const int64_t eighth = (int64_t)(all_bits(p->base.dtype) / 8);
    p->pool.rescale = ONE_OF(&hash, rescales_1_1);
    p->pool.output_zero_point =
        (is_signed(p->base.dtype) ? -eighth : 1) + (int64_t)(hash_mix(hash) % (2 * eighth));
}

bool derive_problem(pool_problem *p, derivation how, uint64_t hash)
{
    if (p->pass == TENSOR_PORT_BACKWARD || (how != DERIVED_RESCALE && !derive_type(p)))
        return false;
    if (how == DERIVED_TYPE)
        return true;
    if (p->mode != MODE_AVG || is_float(p->base.dtype))
        return false;
    derive_rescale(p, hash);
    return true;
}

/* Subnormals stay subnormal, and the ends of the range stay its ends. */
static long double narrowed(long double x, const float_format *from, const float_format *to)
{
    if (fabsl(x) < from->smallest_normal)
        return x / from->smallest_normal * to->smallest_normal;
    return fabsl(x) > to->largest && (isfinite(x) || to->lacks_infinity) ? copysignl(to->largest, x)
                                                                         : x;
}

void derive_values(sample *s, const sample *stored)
{
    void *values = sample_allocate(s);
    for (int64_t i = 0; i < s->runs->count; i++) {
        long double x = sample_value(stored, i % stored->runs->period);
        if (is_float(s->dtype))
            x = narrowed(x, format_of(stored->dtype), format_of(s->dtype));
        else if (s->dtype != stored->dtype)
            x = widened((int64_t)x);
        store_bits(s->dtype, values, i, bits_of(s->dtype, x));
    }
}
