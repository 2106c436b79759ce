/* Single elements of any type. This shares nothing with the library's conversions. */
#ifndef CONFORM_VALUE_H
#define CONFORM_VALUE_H

#include "dtype.h"

/* An element with every bit set. */
static inline uint64_t all_bits(tensor_dtype dtype)
{
    const int size = dtype_table[dtype].size;
    return size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

/* An element's bits, in the low end of a word. */
static inline uint64_t load_bits(tensor_dtype dtype, const void *elements, int64_t index)
{
    switch (dtype_table[dtype].size) {
    case 1: return ((const uint8_t *)elements)[index];
    case 2: return ((const uint16_t *)elements)[index];
    case 4: return ((const uint32_t *)elements)[index];
    default: return ((const uint64_t *)elements)[index];
    }
}

static inline void store_bits(tensor_dtype dtype, void *elements, int64_t index, uint64_t bits)
{
    switch (dtype_table[dtype].size) {
    case 1: ((uint8_t *)elements)[index] = bits; break;
    case 2: ((uint16_t *)elements)[index] = bits; break;
    case 4: ((uint32_t *)elements)[index] = bits; break;
    default: ((uint64_t *)elements)[index] = bits; break;
    }
}

/* What follows a float type's largest value: infinity, or NaN if it has none. */
static inline uint64_t overflow_bits(tensor_dtype dtype)
{
    const int fraction_bits =
        format_of(dtype)->lacks_infinity ? 0 : format_of(dtype)->precision - 1;
    return all_bits(dtype) / 2 >> fraction_bits << fraction_bits;
}

static inline bool is_nan(tensor_dtype dtype, uint64_t bits)
{
    return is_float(dtype) &&
           (bits & all_bits(dtype) / 2) > overflow_bits(dtype) - format_of(dtype)->lacks_infinity;
}

/* The value of any element, exactly. */
long double value_of(tensor_dtype dtype, uint64_t bits);
/* The bits of the nearest float, ties to even; or of an integer that the type can hold. */
uint64_t bits_of(tensor_dtype dtype, long double value);

/* Enough digits to tell the value from its neighbours. */
void describe_value(char *text, size_t size, tensor_dtype dtype, uint64_t bits);

#endif
