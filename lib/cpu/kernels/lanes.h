/* Loads and stores for the window kernels, whose lanes may be any distance apart in memory. */
#ifndef TENSOR_CPU_LANES_H
#define TENSOR_CPU_LANES_H

#include "floats.h"
#include "window.h"

/* A data type, and the bytes in the lanes that hold it. */
typedef struct format {
    tensor_dtype dtype;
    int lane_size;
} format;

#define LANES(f) (VECTOR_BYTES / (f).lane_size)

INLINE vec gather(const char *from, int64_t step, int count, int size, int lanes)
{
    if (step == size)
        return count == lanes ? load_low(from, lanes * size) : load_part(from, count * size);
    if (count == lanes && lanes == VECTOR_BYTES / 4) {
        /* Built in registers: a vector load would stall on the small stores before it. */
        vu32 words = {0};
#pragma GCC unroll 16
        for (int i = 0; i < VECTOR_BYTES / 4; i++) {
            uint32_t word = 0;
            memcpy(&word, from + i * step, size < 4 ? size : 4);
            words[i] = word;
        }
        return truncate_to((vec)words, 4, size);
    }
    vec v = {0};
    for (int i = 0; i < count; i++)
        memcpy((char *)&v + i * size, from + i * step, size);
    return v;
}

INLINE void scatter(char *to, vec v, int64_t step, int count, int size, int lanes)
{
    if (step == size && count >= lanes) {
        store_low(to, v, lanes * size);
        return;
    }
    const vec copy = v;
    for (int i = 0; i < count && i < lanes; i++)
        memcpy(to + i * step, (const char *)&copy + i * size, size);
}

/* Where an array is for the vector that starts at `lane`, on a turn of the repeat loop. */
INLINE int64_t offset_of(const tensor_cpu_windows *job, int array, int64_t turn, int64_t lane)
{
    return turn * job->repeat.step[array] + lane * job->lanes.step[array];
}

#endif
