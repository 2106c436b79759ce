/* The float types: their ranges, and the way to f64 and back. */
#include "sums.h"

enum { ONE = 1074 }; /* The position of 2^0. */

typedef float four_floats __attribute__((vector_size(16)));
typedef double four_doubles __attribute__((vector_size(32)));

tensor_format tensor_format_of(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return (tensor_format){11, ONE - 24, ONE + 16};
    case TENSOR_BF16: return (tensor_format){8, ONE - 133, ONE + 128};
    case TENSOR_F32: return (tensor_format){24, ONE - 149, ONE + 128};
    case TENSOR_F64:
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return (tensor_format){53, 0, ONE + 1024};
}

/* The CPU port has the instructions for 16-bit floats, and its copy has no way to fail. */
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

const double *tensor_widen(const tensor_comm *comm, const void *from, tensor_dtype dtype,
                           int64_t count)
{
    double *values = comm->exact->values;
    if (dtype == TENSOR_F64)
        return from;
    if (dtype != TENSOR_F32) {
        convert(comm, values, TENSOR_F64, from, dtype, count);
        return values;
    }
    const float *floats = from;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        four_floats some;
        memcpy(&some, floats + i, sizeof some);
        const four_doubles wide = __builtin_convertvector(some, four_doubles);
        memcpy(values + i, &wide, sizeof wide);
    }
    for (; i < count; i++)
        values[i] = floats[i];
    return values;
}

void tensor_narrow_values(const tensor_comm *comm, void *to, tensor_dtype dtype, int64_t count)
{
    const double *values = comm->exact->values;
    if (dtype == TENSOR_F64) {
        memcpy(to, values, (size_t)count * sizeof *values);
    } else if (dtype == TENSOR_F32) {
        float *floats = to;
        int64_t i = 0;
        for (; i + 4 <= count; i += 4) {
            four_doubles wide;
            memcpy(&wide, values + i, sizeof wide);
            const four_floats some = __builtin_convertvector(wide, four_floats);
            memcpy(floats + i, &some, sizeof some);
        }
        for (; i < count; i++)
            floats[i] = (float)values[i];
    } else {
        convert(comm, to, dtype, values, TENSOR_F64, count);
    }
}
