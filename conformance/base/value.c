#include "value.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the suite needs a long double that holds any 64-bit integer");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the goldens are little-endian");

uint64_t load_bits(tensor_dtype dtype, const void *elements, int64_t index)
{
    switch (dtype_table[dtype].size) {
    case 1: return ((const uint8_t *)elements)[index];
    case 2: return ((const uint16_t *)elements)[index];
    case 4: return ((const uint32_t *)elements)[index];
    default: return ((const uint64_t *)elements)[index];
    }
}

void store_bits(tensor_dtype dtype, void *elements, int64_t index, uint64_t bits)
{
    switch (dtype_table[dtype].size) {
    case 1: ((uint8_t *)elements)[index] = bits; break;
    case 2: ((uint16_t *)elements)[index] = bits; break;
    case 4: ((uint32_t *)elements)[index] = bits; break;
    default: ((uint64_t *)elements)[index] = bits; break;
    }
}

typedef union word {
    uint64_t bits;
    float f32;
    double f64;
} word;

static long double value_of_f16(uint64_t bits)
{
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                        : exponent == 0 ? fraction * 0x1p-24
                                        : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits & 0x8000 ? -size : size;
}

long double value_of(tensor_dtype dtype, uint64_t bits)
{
    switch (dtype) {
    case TENSOR_F16: return value_of_f16(bits);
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

/* Counts units in the last place from zero, which is how IEEE formats order their bits. */
static uint64_t bits_of_narrow(tensor_dtype dtype, long double value)
{
    const float_format *format = format_of(dtype);
    const uint64_t top = all_bits(dtype) / 2 + 1;
    const int fraction_bits = format->precision - 1;
    const uint64_t sign = signbit(value) ? top : 0;
    const uint64_t infinity = (top - 1) >> fraction_bits << fraction_bits;
    if (isnan(value))
        return infinity | 1 << (fraction_bits - 1);
    const long double size = fminl(fabsl(value), 2 * format->largest);
    const int exponent = ilogbl(fmaxl(size, format->smallest_normal));
    const uint64_t units = llrintl(ldexpl(size, fraction_bits - exponent));
    const uint64_t bits =
        ((uint64_t)(exponent - ilogbl(format->smallest_normal)) << fraction_bits) + units;
    return sign | (bits < infinity ? bits : infinity);
}

uint64_t bits_of(tensor_dtype dtype, long double value)
{
    switch (dtype) {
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
    const int digits = is_float(dtype) ? 2 + format_of(dtype)->precision * 3 / 10 : 20;
    snprintf(text, size, "%.*Lg", digits, isnan(value) ? fabsl(value) : value);
}
