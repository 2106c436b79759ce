/* The floating-point mode: rounding, flushing of subnormals, and traps. Frameworks and libraries
 * built with -ffast-math change it unasked, so the library computes in the default mode and then
 * puts the caller's back. The mode is per thread.
 *
 * A compiler may move arithmetic across a change of mode, so compute in a function that is called
 * between the two, or on data in memory. */
#ifndef TENSOR_FLOAT_MODE_H
#define TENSOR_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t tensor_float_mode;

#if defined(__x86_64__)

/* MXCSR. Its low six bits record exceptions, and are no part of the mode. */
static inline bool tensor_float_mode_is_default(tensor_float_mode mode)
{
    return mode >> 6 == 0x1f80 >> 6;
}

#define TENSOR_DEFAULT_FLOAT_MODE 0x1f80

static inline tensor_float_mode tensor_float_mode_get(void)
{
    uint32_t bits;
    __asm__ volatile("stmxcsr %0" : "=m"(bits));
    return bits;
}

static inline void tensor_float_mode_set(tensor_float_mode mode)
{
    const uint32_t bits = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory");
}

#elif defined(__aarch64__)

static inline bool tensor_float_mode_is_default(tensor_float_mode mode)
{
    return mode == 0;
}

#define TENSOR_DEFAULT_FLOAT_MODE 0

static inline tensor_float_mode tensor_float_mode_get(void)
{
    tensor_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void tensor_float_mode_set(tensor_float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else /* Standard C reaches only the rounding. */

#include <fenv.h>

static inline bool tensor_float_mode_is_default(tensor_float_mode mode)
{
    return mode == FE_TONEAREST;
}

#define TENSOR_DEFAULT_FLOAT_MODE FE_TONEAREST

static inline tensor_float_mode tensor_float_mode_get(void)
{
    return (tensor_float_mode)fegetround();
}

static inline void tensor_float_mode_set(tensor_float_mode mode)
{
    fesetround((int)mode);
}

#endif

/* Enters the default mode, and returns the caller's for tensor_float_mode_leave(). */
static inline tensor_float_mode tensor_float_mode_enter(void)
{
    const tensor_float_mode callers = tensor_float_mode_get();
    if (!tensor_float_mode_is_default(callers))
        tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE);
    return callers;
}

static inline void tensor_float_mode_leave(tensor_float_mode callers)
{
    if (!tensor_float_mode_is_default(callers))
        tensor_float_mode_set(callers);
}

#endif
