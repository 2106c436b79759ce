/* Copy, fill, divide and scale. */
#include "arithmetic.h"

#include <math.h>
#include <string.h>

/* Beyond every integer type, and within a `whole`. */
#define BEYOND_INTEGERS 0x1p100

static uint64_t real_to_integer(const behaviour *m, tensor_dtype to, double x)
{
    if (isnan(x))
        return m->fault == FAULT_NAN_TO_MINIMUM || m->keeps.of[TO_INTEGER_NAN]
                   ? wrapped(to, saturated(to, INT64_MIN))
                   : 0;
    x = fmax(-BEYOND_INTEGERS, fmin(x, BEYOND_INTEGERS));
    const bool rounds = m->fault == FAULT_TO_INTEGER_ROUNDS || m->keeps.of[TO_INTEGER_ROUNDING];
    const bool wraps = m->fault == FAULT_TO_INTEGER_WRAPS || m->keeps.of[TO_INTEGER_OVERFLOW];
    const whole value = (whole)(rounds ? rint(x) : x);
    return wrapped(to, wraps ? value : saturated(to, value));
}

static uint64_t converted(const behaviour *m, tensor_dtype from, tensor_dtype to, uint64_t bits)
{
    /* On the way to f8, computing f64 in f32 could not be told from rounding twice. */
    static const behaviour right;
    const behaviour *reading = m->fault == FAULT_F64_AS_F32 && is_f8(to) ? &right : m;
    const numerics source = numerics_of(reading, from), target = numerics_of(m, to);
    if (from == to && from != TENSOR_BOOL)
        return moved_bits(&source, bits);
    const long double x =
        is_float(from) ? read_real(&source, bits) : (long double)read_integer(&source, bits);
    if (from == to && m->keeps.of[BOOL_BYTES])
        return bits;
    const bool twice = m->fault == FAULT_ROUNDS_TWICE || m->keeps.of[TO_FLOAT];
    if (to == TENSOR_BOOL)
        return m->fault == FAULT_BOOL_FROM_LOW_BYTE && !is_float(from) ? (bits & 0xff) != 0
                                                                       : x != 0;
    if (is_float(to))
        return write_real(&target, twice && is_narrow_float(to) ? (float)x : x);
    if (is_float(from))
        return real_to_integer(m, to, (double)x);
    return wrapped(to, m->fault == FAULT_INTEGER_SATURATES ? saturated(to, (whole)x) : (whole)x);
}

static uint64_t filled(const tensor_port_elementwise *r, const behaviour *m)
{
    uint64_t bits = 0;
    memcpy(&bits, r->value, tensor_dtype_size(r->output.dtype));
    if (m->fault == FAULT_FILL_BY_BYTE)
        memset(&bits, r->value[0], tensor_dtype_size(r->output.dtype));
    return bits;
}

static uint64_t computed(const tensor_port_elementwise *r, const behaviour *given, uint64_t bits)
{
    /* These operations have one right result, so a variant has no say in how they round. */
    const behaviour m = {.fault = given->fault,
                         .reciprocal = given->fault == FAULT_DIVIDES_BY_RECIPROCAL ||
                                       given->keeps.of[DIVISION],
                         .other_nan = given->other_nan,
                         .flushes = given->flushes || given->keeps.of[SUBNORMALS]};
    numerics n = numerics_of(&m, r->output.dtype);
    n.saturates = saturates_floats(&given->keeps, n.dtype);
    if (!is_float(n.dtype))
        return wrapped(n.dtype, integer_quotient(&m, read_integer(&n, bits), r->divisor));
    const double x = read_real(&n, bits);
    if (r->op == TENSOR_PORT_DIVIDE)
        return write_real(&n, quotient(&n, x, r->divisor));
    const double factor = m.fault == FAULT_FACTOR_UNROUNDED ? r->factor : rounded(&n, r->factor);
    return write_real(&n, rounded(&n, x * factor));
}

answer reference_elementwise(const tensor_port_elementwise *r, const behaviour *m, uint64_t bits)
{
    const answer a = {.bits = r->op == TENSOR_PORT_COPY
                                  ? converted(m, r->input.dtype, r->output.dtype, bits)
                              : r->op == TENSOR_PORT_FILL ? filled(r, m)
                                                          : computed(r, m, bits)};
    return delivered(m, a);
}
