#include "value.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the suite needs a long double that holds any 64-bit integer");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the goldens are little-endian");

typedef union word {
    uint64_t bits;
    float f32;
    double f64;
} word;

/* For a type with at most 5 bits of exponent. `unit` is its smallest subnormal. */
static inline double value_of_small(tensor_dtype dtype, uint64_t bits, int fraction_bits,
                                    double unit)
{
    const uint64_t magnitude = bits & all_bits(dtype) / 2;
    const int exponent = (int)(magnitude >> fraction_bits), hidden = 1 << fraction_bits;
    const int64_t fraction = (int64_t)magnitude & (hidden - 1);
    const double size =
        magnitude >= overflow_bits(dtype)
            ? (is_nan(dtype, bits) ? NAN : INFINITY)
            : unit * (double)(exponent ? (hidden + fraction) << (exponent - 1) : fraction);
    return magnitude == bits ? size : -size;
}

long double value_of(tensor_dtype dtype, uint64_t bits)
{
    switch (dtype) {
    case TENSOR_F16: return value_of_small(dtype, bits, 10, 0x1p-24);
    case TENSOR_F8E4M3: return value_of_small(dtype, bits, 3, 0x1p-9);
    case TENSOR_F8E5M2: return value_of_small(dtype, bits, 2, 0x1p-16);
    case TENSOR_BF16: return (word){bits << 16}.f32;
    case TENSOR_F32: return (word){bits}.f32;
    case TENSOR_F64: return (word){bits}.f64;
    case TENSOR_I8:
    case TENSOR_U8:
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_I32:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: break;
    }
    const int unused = 64 - 8 * dtype_table[dtype].size;
    return is_signed(dtype) ? (long double)((int64_t)(bits << unused) >> unused) : bits;
}

/* The nearest double, or else the one next to it whose last bit is odd. Rounding that again, to at
 * least two bits fewer, gives what one rounding would have. */
static uint64_t rounded_to_odd(long double size)
{
    const word near = {.f64 = (double)size};
    return near.f64 == size || near.bits & 1 ? near.bits
           : near.f64 < size                 ? near.bits + 1
                                             : near.bits - 1;
}

/* Counts units in the last place from zero, which is how IEEE formats order their bits. */
static uint64_t bits_of_narrow(tensor_dtype dtype, long double value)
{
    enum { FRACTION = DBL_MANT_DIG - 1, BIAS = DBL_MAX_EXP - 1 };
    const int fraction_bits = format_of(dtype)->precision - 1;
    const uint64_t overflow = overflow_bits(dtype);
    if (isnan(value))
        return overflow | 1 << (fraction_bits - 1);
    const uint64_t size = rounded_to_odd(fabsl(value)), hidden = UINT64_C(1) << FRACTION;
    const int64_t exponent = (int64_t)(size >> FRACTION) - BIAS + (overflow >> fraction_bits) / 2;
    const int64_t dropped = FRACTION - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    const int shift = dropped < 63 ? (int)dropped : 63;
    const uint64_t digits = (size & (hidden - 1)) | hidden;
    const uint64_t units =
        (digits + (UINT64_C(1) << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
    const uint64_t bits = ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + units;
    return (signbit(value) ? all_bits(dtype) / 2 + 1 : 0) | (bits < overflow ? bits : overflow);
}

uint64_t bits_of(tensor_dtype dtype, long double value)
{
    switch (dtype) {
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_F16:
    case TENSOR_BF16: return bits_of_narrow(dtype, value);
    case TENSOR_F32: return (uint32_t)(word){.f32 = (float)value}.bits;
    case TENSOR_F64: return (word){.f64 = (double)value}.bits;
    case TENSOR_I8:
    case TENSOR_U8:
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_I32:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: break;
    }
    const uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return bits & all_bits(dtype);
}

void describe_value(char *text, size_t size, tensor_dtype dtype, uint64_t bits)
{
    const long double value = value_of(dtype, bits);
    const int digits = is_f8(dtype)      ? 5 /* So that 448 is not shown as 4.5e+02. */
                       : is_float(dtype) ? 2 + format_of(dtype)->precision * 3 / 10
                                         : 20;
    snprintf(text, size, "%.*Lg", digits, isnan(value) ? fabsl(value) : value);
}
