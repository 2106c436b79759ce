/* Floating-point modes that a caller may be in. */
#ifndef UNIT_FLOAT_MODES_H
#define UNIT_FLOAT_MODES_H

#include "core/float_mode.h"

#ifdef __x86_64__
/* Flushing results and inputs; rounding up; rounding toward zero; trapping all but inexact results.
 */
static const tensor_float_mode odd_float_modes[] = {0x9fc0, 0x5f80, 0x7f80, 0x1000};
#define EXCEPTION_BITS 6
#else
/* Flushing; rounding up; rounding toward zero. */
static const tensor_float_mode odd_float_modes[] = {1 << 24, 1 << 22, 3 << 22};
#define EXCEPTION_BITS 0
#endif

static inline bool is_in_mode(tensor_float_mode mode)
{
    return tensor_float_mode_get() >> EXCEPTION_BITS == mode >> EXCEPTION_BITS;
}

#endif
