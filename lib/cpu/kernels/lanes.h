/* Loads and stores for the window kernels, whose lanes may be any distance apart in memory. */
#ifndef TENSOR_CPU_LANES_H
#define TENSOR_CPU_LANES_H

#include "floats.h"
#include "window.h"

/* A data type, and the bytes in the lanes that hold it. */
typedef struct format {
    tensor_dtype dtype;
    int lane_size;
    uint64_t infinity; /* A float's infinity_bits(), which need not be a constant. */
} format;

#define LANES(f) (VECTOR_BYTES / (f).lane_size)

#define HAS_MASKS(size) tensor_cpu_has_masks(VECTOR_BYTES, size)

INLINE vec load_some(const char *from, int count, int size)
{
    return size < 4 ? load_part(from, count * size) : load_words(from, count * size / 4);
}

/* Loads `count` elements into the low lanes, of which `lanes` are in use. The rest are undefined.
 */
INLINE vec gather(const char *from, int64_t step, int count, int size, int lanes)
{
    if (step == size && count >= lanes)
        return load_low(from, lanes * size);
    if (step == size && HAS_MASKS(size))
        return load_some(from, count, size);
    /* Built in registers: a vector load would stall on the small stores before it. */
    vu32 words = {0};
    vu64 longs = {0};
#pragma GCC unroll 16
    for (int i = 0; i < lanes; i++) {
        uint64_t element = 0;
        memcpy(&element, from + (i < count ? i : 0) * step, size);
        if (size == 8)
            longs[i] = element;
        else
            words[i] = element;
    }
    return size == 8 ? (vec)longs : truncate_to((vec)words, 4, size);
}

INLINE void scatter(char *to, vec v, int64_t step, int count, int size, int lanes)
{
    if (step == size && count >= lanes) {
        store_low(to, v, lanes * size);
    } else if (step == size) {
        store_part(to, v, count * size);
    } else {
        const vec copy = v;
        for (int i = 0; i < count && i < lanes; i++)
            memcpy(to + i * step, (const char *)&copy + i * size, size);
    }
}

INLINE int64_t tap_count(const tensor_cpu_windows *job)
{
    return job->taps[0].count * job->taps[1].count * job->taps[2].count;
}

/* Where an array is for the vector that starts at `lane`, on a turn of the repeat loop. */
INLINE int64_t offset_of(const tensor_cpu_windows *job, int array, int64_t turn, int64_t lane)
{
    return turn * job->repeat.step[array] + lane * job->lanes.step[array];
}

#endif
