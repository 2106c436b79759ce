/* Converts one element between any two types, by the rule tensor.copy. */
#ifndef TENSOR_GPU_CONVERT_H
#define TENSOR_GPU_CONVERT_H

#include "numbers.h"

namespace gpu
{

/* A type's traits, for device code, which cannot read the library's table. */
struct Format {
    tensor_dtype dtype;
    tensor_dtype_kind kind;
    int size;
};

inline Format format_of(tensor_dtype dtype)
{
    return {dtype, tensor_dtypes[dtype].kind, tensor_dtypes[dtype].size};
}

DEVICE double real_of(uint64_t bits, tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2: return widen(F8{uint8_t(bits)}, f8_format(dtype));
    case TENSOR_F16: return widen(F16{uint16_t(bits)});
    case TENSOR_BF16: return widen(BF16{uint16_t(bits)});
    case TENSOR_F32: return __uint_as_float(uint32_t(bits));
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER: /* convert() passes only floats. */
    case TENSOR_BOOL: break;
    }
    return __longlong_as_double(int64_t(bits));
}

DEVICE uint64_t saturate(double x, Format to)
{
    const bool has_sign = to.kind == TENSOR_KIND_SIGNED;
    const uint64_t top = UINT64_MAX >> (64 - 8 * to.size + has_sign);
    if (x >= double(top))
        return top;
    if (x > 0)
        return uint64_t(x);
    if (!has_sign || isnan(x))
        return 0;
    return x <= double(int64_t(~top)) ? ~top : uint64_t(int64_t(x));
}

/* Rounds to odd at 13 bits, which a later rounding to an 8-bit float does not notice. */
DEVICE float shortened(double x)
{
    constexpr uint64_t EXCESS = (uint64_t(1) << 40) - 1;
    const uint64_t bits = __double_as_longlong(x);
    return float(__longlong_as_double(int64_t((bits | ((bits & EXCESS) + EXCESS)) & ~EXCESS)));
}

DEVICE uint64_t from_real(double x, Format to)
{
    switch (to.dtype) {
    case TENSOR_F16: return __half_as_ushort(__double2half(x));
    case TENSOR_BF16: return __bfloat16_as_ushort(__double2bfloat16(x));
    case TENSOR_F32: return __float_as_uint(float(x));
    case TENSOR_F64: return __double_as_longlong(x);
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2: return narrow<F8>(shortened(x), f8_format(to.dtype)).bits;
    case TENSOR_BOOL: return x != 0;
    case TENSOR_ANY_INTEGER: break;
    }
    return saturate(x, to);
}

/* On the way to a narrower float, the bits that an f64 would round off are folded into the next
 * one up. The f64 is then exact, and rounds as the integer would. */
DEVICE double real_of_integer(uint64_t bits, bool negative, tensor_dtype target)
{
    constexpr uint64_t EXCESS = (1 << 11) - 1;
    uint64_t size = negative ? 0 - bits : bits;
    if (target != TENSOR_F64 && size >> 53 && size & EXCESS)
        size = (size & ~EXCESS) | (EXCESS + 1);
    return negative ? -double(size) : double(size);
}

DEVICE uint64_t convert(uint64_t bits, Format from, Format to)
{
    if (from.kind == TENSOR_KIND_FLOAT)
        return from_real(real_of(bits, from.dtype), to);
    const bool has_sign = from.kind == TENSOR_KIND_SIGNED;
    if (has_sign)
        bits = extend_sign(bits, from.size);
    if (from.dtype == TENSOR_BOOL || to.dtype == TENSOR_BOOL)
        bits = bits != 0;
    if (to.kind != TENSOR_KIND_FLOAT)
        return bits;
    return from_real(real_of_integer(bits, has_sign && int64_t(bits) < 0, to.dtype), to);
}

} // namespace gpu

#endif
