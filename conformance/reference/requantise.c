/* The last steps of an integer average: rescaling, rounding and the output's zero point. */
#include "arithmetic.h"

#include <float.h>
#include <math.h>

/* A sum times 31 bits has at most 94 bits, and a divisor 63. So a fraction whose top or bottom has
 * been doubled up to these is already beyond every type, or below a half. */
#define LARGEST_TOP ((whole)1 << 100)
#define LARGEST_BOTTOM ((whole)1 << 96)

typedef struct fraction {
    whole top, bottom;
} fraction;

static fraction shifted(fraction f, int exponent)
{
    for (; exponent > 0 && f.top < LARGEST_TOP && f.top > -LARGEST_TOP; exponent--)
        f.top *= 2;
    for (; exponent < 0 && f.bottom < LARGEST_BOTTOM; exponent++)
        f.bottom *= 2;
    return f;
}

/* The multiplier is rounded to so many significant bits. */
static fraction times(fraction f, double multiplier, int bits)
{
    if (multiplier == 1)
        return f;
    int exponent;
    f.top *= llrint(ldexp(frexp(multiplier, &exponent), bits));
    return shifted(f, exponent - bits);
}

static whole to_whole(fraction f, convention_choice way)
{
    const whole size = f.top < 0 ? -f.top : f.top;
    const whole down = size / f.bottom, excess = 2 * (size % f.bottom) - f.bottom;
    const bool up = way == TOWARD_ZERO ? false
                    : way == DOWN      ? f.top < 0 && size % f.bottom
                    : excess           ? excess > 0
                    : way == UP        ? f.top > 0
                                       : way == AWAY || down % 2;
    return f.top < 0 ? -(down + up) : down + up;
}

/* The product is rounded to a whole number, and then again as it is shifted right. */
static whole rounded_twice(whole sum, double multiplier)
{
    int exponent;
    const double digits = frexp(multiplier, &exponent);
    const whole product =
        to_whole(times((fraction){sum, 1}, exponent < 0 ? digits : multiplier, 31), UP);
    return to_whole(shifted((fraction){product, 1}, exponent < 0 ? exponent : 0), AWAY);
}

static whole in_f32(const tensor_port_pool *r, whole sum, int64_t divisor)
{
    const float product = (float)sum * (r->rescale * (1 / (float)divisor));
    return (whole)rintf(fmaxf(-0x1p40F, fminf(product, 0x1p40F)));
}

static whole rescaled(const tensor_port_pool *r, const behaviour *m, fraction mean,
                      convention_choice way)
{
    const double multiplier = r->rescale / (double)mean.bottom;
    if (m->fault == FAULT_RESCALE_TWICE)
        return rounded_twice(mean.top, multiplier);
    if (m->rescales == RESCALES_IN_Q31)
        return to_whole(times((fraction){mean.top, 1}, multiplier, 31), UP);
    if (m->rescales != RESCALES_EXACTLY)
        return in_f32(r, mean.top, (int64_t)mean.bottom);
    const whole plain = to_whole(mean, way);
    switch (m->fault) {
    case FAULT_RESCALE_IGNORED: return plain;
    case FAULT_RESCALE_INVERTED: return to_whole(times(mean, 1.0 / r->rescale, 31), way);
    case FAULT_RESCALE_Q15: return to_whole(times((fraction){mean.top, 1}, multiplier, 15), way);
    case FAULT_RESCALE_LATE: mean = (fraction){plain, 1}; break;
    case FAULT_RESCALE_CLAMPED:
        if (saturated(r->dtype, plain) != plain)
            mean = (fraction){saturated(r->dtype, plain), 1};
        break;
    case FAULT_RESCALE_SCALES_ZERO:
        mean.top += r->output_zero_point * mean.bottom;
        return to_whole(times(mean, r->rescale, FLT_MANT_DIG), way) - r->output_zero_point;
    default: break;
    }
    if (m->keeps.of[RESCALE_ROUNDING])
        return rounded_twice(mean.top, r->rescale / (double)mean.bottom);
    return to_whole(times(mean, r->rescale, FLT_MANT_DIG), way);
}

whole requantised(const tensor_port_pool *r, const behaviour *m, whole sum, int64_t divisor,
                  int64_t padding)
{
    const convention_choice way = m->fault == FAULT_AVERAGE_TRUNCATES ? TOWARD_ZERO
                                  : m->fault == FAULT_HALF_AWAY       ? AWAY
                                                                : m->keeps.of[AVERAGE_ROUNDING];
    whole zero = r->output_zero_point;
    switch (r->rescale != 1 || zero != r->zero_point ? m->fault : NO_FAULT) {
    case FAULT_RESCALE_KEEPS_ZERO: zero = r->zero_point; break;
    case FAULT_RESCALE_DROPS_ZERO: zero = 0; break;
    case FAULT_RESCALE_PADS_0: sum -= (whole)padding * r->zero_point; break;
    case FAULT_RESCALE_PADS_OUTPUT: sum += padding * (zero - r->zero_point); break;
    default: break;
    }
    if (r->rescale != 1)
        return rescaled(r, m, (fraction){sum, divisor}, way) + zero;
    const whole early = m->fault == FAULT_ZERO_POINT_EARLY ? zero : 0;
    return to_whole((fraction){sum + early * divisor, divisor}, way) - early + zero;
}
