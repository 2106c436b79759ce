/* Prefetching at a fixed distance, for kernels that go through memory in order. */
#ifndef TENSOR_CPU_AHEAD_H
#define TENSOR_CPU_AHEAD_H

#include "kernels.h"
#include "simd.h"

enum { LOOK_AHEAD = 2048 };

/* Asks for the memory that is LOOK_AHEAD past some bytes. */
INLINE void look_ahead(uintptr_t at, int bytes)
{
#pragma GCC unroll 4
    for (int line = 0; line < bytes; line += TENSOR_CPU_LINE)
        tensor_cpu_prefetch(at + LOOK_AHEAD + line, 1);
}

#endif
