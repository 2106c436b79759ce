#include "double.h"

#include "base/value.h"

#include <math.h>

static const tensor_dtype dtypes[] = {
    [NCCL_I8] = TENSOR_I8,     [NCCL_U8] = TENSOR_U8,         [NCCL_I32] = TENSOR_I32,
    [NCCL_U32] = TENSOR_U32,   [NCCL_I64] = TENSOR_I64,       [NCCL_U64] = TENSOR_U64,
    [NCCL_F16] = TENSOR_F16,   [NCCL_F32] = TENSOR_F32,       [NCCL_F64] = TENSOR_F64,
    [NCCL_BF16] = TENSOR_BF16, [NCCL_F8E4M3] = TENSOR_F8E4M3, [NCCL_F8E5M2] = TENSOR_F8E5M2};

size_t size_of(nccl_type type)
{
    return tensor_dtype_size(dtypes[type]);
}

/* 8-bit floats are computed in f16, and saturate. */
static uint64_t round_to(tensor_dtype dtype, double x)
{
    if (!is_f8(dtype) || isnan(x))
        return bits_of(dtype, x);
    const long double most = format_of(dtype)->largest;
    return bits_of(dtype, fmaxl(-most, fminl(value_of(TENSOR_F16, bits_of(TENSOR_F16, x)), most)));
}

static uint64_t combine(tensor_dtype dtype, nccl_op op, uint64_t a, uint64_t b)
{
    const long double x = value_of(dtype, a), y = value_of(dtype, b);
    if (op == NCCL_MAX || op == NCCL_MIN) {
        const long double best = op == NCCL_MAX ? fmaxl(x, y) : fminl(x, y);
        return is_float(dtype) ? round_to(dtype, best) : bits_of(dtype, best);
    }
    if (!is_float(dtype))
        return (op == NCCL_PROD ? a * b : a + b) & all_bits(dtype);
    return round_to(dtype, op == NCCL_PROD ? (double)x * (double)y : (double)x + (double)y);
}

void reduce(const signature *s, int ranks, int last, char *const *inputs, char *output)
{
    const tensor_dtype dtype = dtypes[s->type];
    const bool premultiplies = s->op == NCCL_AVG && is_float(dtype);
    const uint64_t share = premultiplies ? round_to(dtype, 1.0 / ranks) : 0;
    for (int64_t i = 0; i < (int64_t)s->count; i++) {
        uint64_t result = 0;
        for (int turn = 1; turn <= ranks; turn++) {
            uint64_t term = load_bits(dtype, inputs[(last + turn) % ranks], i);
            term = premultiplies ? combine(dtype, NCCL_PROD, term, share) : term;
            result = turn == 1 ? term : combine(dtype, s->op, result, term);
        }
        if (s->op == NCCL_AVG && !premultiplies)
            result = bits_of(dtype, truncl(value_of(dtype, result) / ranks));
        store_bits(dtype, output, i, result);
    }
}
