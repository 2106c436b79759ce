/* Ranges of bytes, and the arithmetic on sizes. */
#ifndef TENSOR_COMM_OPERAND_RANGE_H
#define TENSOR_COMM_OPERAND_RANGE_H

#include "core/core.h"

typedef struct tensor_range {
    int64_t start, bytes;
} tensor_range;

static inline int64_t tensor_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tensor_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t tensor_ceil_div(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

/* `unit` is a power of two. */
static inline int64_t tensor_round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) & -unit;
}

static inline int64_t tensor_elements(tensor_dtype dtype, int64_t bytes)
{
    return bytes >> __builtin_ctzll(tensor_dtype_size(dtype));
}

static inline tensor_range tensor_intersect(tensor_range a, tensor_range b)
{
    const int64_t start = tensor_max(a.start, b.start);
    const int64_t end = tensor_min(a.start + a.bytes, b.start + b.bytes);
    return (tensor_range){start, tensor_max(end - start, 0)};
}

/* Piece `index` of a range that is cut every `bytes`. Empty past the end. */
static inline tensor_range tensor_cut(tensor_range range, int64_t index, int64_t bytes)
{
    return tensor_intersect(range, (tensor_range){range.start + index * bytes, bytes});
}

#endif
