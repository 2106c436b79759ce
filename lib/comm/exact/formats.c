/* The float types: their ranges, and the way to f64 and back. */
#include "sums.h"

enum {
    ONE = 1074,  /* The position of 2^0. */
    LANES = 8,   /* A loop of a fixed length becomes vector code. */
    STRIP = 2048 /* Narrower floats pass through f32, so many at a time. */
};

tensor_format tensor_format_of(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F8E4M3: return (tensor_format){4, ONE - 9, ONE + 9};
    case TENSOR_F8E5M2: return (tensor_format){3, ONE - 16, ONE + 16};
    case TENSOR_F16: return (tensor_format){11, ONE - 24, ONE + 16};
    case TENSOR_BF16: return (tensor_format){8, ONE - 133, ONE + 128};
    case TENSOR_F32: return (tensor_format){24, ONE - 149, ONE + 128};
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return (tensor_format){53, 0, ONE + 1024};
}

/* The CPU port has the instructions for narrow floats, and its copy has no way to fail. */
static void convert(const tensor_comm *comm, void *to, tensor_dtype to_dtype, const void *from,
                    tensor_dtype from_dtype, int64_t count)
{
    tensor_storage target = {.device = comm->host, .memory = to};
    tensor_storage source = {.device = comm->host, .memory = (void *)from};
    const tensor_t output = {&target, 0, to_dtype, 1, count, {count}, {1}, false};
    const tensor_t input = {&source, 0, from_dtype, 1, count, {count}, {1}, false};
    (void)tensor_run_elementwise(&(tensor_port_elementwise){.op = TENSOR_PORT_COPY}, &output,
                                 &input);
}

static void widen_floats(double *restrict to, const float *restrict from, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            to[i + lane] = from[i + lane];
    for (; i < count; i++)
        to[i] = from[i];
}

/* Rounds to odd by dropping the bits of a mask, which may be 0, and then to f32. */
static inline float narrowed(double value, uint64_t mask)
{
    const uint64_t bits = tensor_bits_of(value);
    return (float)tensor_real_of((bits | ((bits & mask) + mask)) & ~mask);
}

TENSOR_SPECIALISED void narrow_floats(float *restrict to, const double *restrict from,
                                      int64_t count, uint64_t mask)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            to[i + lane] = narrowed(from[i + lane], mask);
    for (; i < count; i++)
        to[i] = narrowed(from[i], mask);
}

const double *tensor_widen(const tensor_comm *comm, const void *from, tensor_dtype dtype,
                           int64_t count)
{
    double *values = comm->exact->values;
    if (dtype == TENSOR_F64)
        return from;
    if (dtype == TENSOR_F32) {
        widen_floats(values, from, count);
        return values;
    }
    float strip[STRIP];
    for (int64_t at = 0; at < count; at += STRIP) {
        const int64_t length = tensor_min(STRIP, count - at);
        convert(comm, strip, TENSOR_F32, (const char *)from + at * tensor_dtype_size(dtype), dtype,
                length);
        widen_floats(values + at, strip, length);
    }
    return values;
}

void tensor_narrow_values(const tensor_comm *comm, void *to, tensor_dtype dtype, int64_t count)
{
    const double *values = comm->exact->values;
    if (dtype == TENSOR_F64) {
        memcpy(to, values, (size_t)count * sizeof *values);
        return;
    }
    if (dtype == TENSOR_F32) {
        narrow_floats(to, values, count, 0);
        return;
    }
    /* 13 bits are two more than any of these has. An f32 holds them down to where all give 0. */
    const uint64_t mask = (UINT64_C(1) << (53 - 13)) - 1;
    float strip[STRIP];
    for (int64_t at = 0; at < count; at += STRIP) {
        const int64_t length = tensor_min(STRIP, count - at);
        narrow_floats(strip, values + at, length, mask);
        convert(comm, (char *)to + at * tensor_dtype_size(dtype), dtype, strip, TENSOR_F32, length);
    }
}
