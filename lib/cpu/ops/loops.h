/* Nests of loops over several arrays at once. The innermost loop comes first. */
#ifndef TENSOR_CPU_LOOPS_H
#define TENSOR_CPU_LOOPS_H

#include "cpu/kernels/kernels.h"

#include <stdlib.h>

/* A place in a nest. It starts zeroed. */
typedef struct tensor_cpu_turn {
    int64_t offset[TENSOR_CPU_ARRAYS];
    int64_t index[TENSOR_MAX_DIMS];
} tensor_cpu_turn;

/* False after the last turn. */
static inline bool tensor_cpu_next_turn(tensor_cpu_turn *turn, const tensor_cpu_loop *loops,
                                        int depth)
{
    for (int i = 0; i < depth; i++) {
        const int64_t by = turn->index[i] + 1 < loops[i].count ? 1 : -turn->index[i];
        turn->index[i] += by;
        for (int a = 0; a < TENSOR_CPU_ARRAYS; a++)
            turn->offset[a] += by * loops[i].step[a];
        if (by == 1)
            return true;
    }
    return false;
}

/* Puts the loops in the order of one array's memory. */
static inline void tensor_cpu_sort_loops(tensor_cpu_loop *loops, int depth, int array)
{
    for (int i = 1; i < depth; i++) {
        const tensor_cpu_loop loop = loops[i];
        int at = i;
        for (; at > 0 && llabs(loops[at - 1].step[array]) > llabs(loop.step[array]); at--)
            loops[at] = loops[at - 1];
        loops[at] = loop;
    }
}

/* Whether `outer` goes on where `inner` stops, in every array. */
static inline bool tensor_cpu_continues(const tensor_cpu_loop *inner, const tensor_cpu_loop *outer)
{
    bool continues = true;
    for (int a = 0; a < TENSOR_CPU_ARRAYS; a++)
        continues &= (uint64_t)inner->step[a] * inner->count == (uint64_t)outer->step[a];
    return continues;
}

/* Drops loops of one turn and joins those that continue each other. Returns how many are left, at
 * least one, and makes the rest loops of one turn. */
static inline int tensor_cpu_merge_loops(tensor_cpu_loop *loops, int depth)
{
    int last = 0;
    for (int i = 1; i < depth; i++) {
        if (loops[i].count == 1)
            continue;
        if (loops[last].count == 1)
            loops[last] = loops[i];
        else if (tensor_cpu_continues(&loops[last], &loops[i]))
            loops[last].count *= loops[i].count;
        else
            loops[++last] = loops[i];
    }
    for (int i = last + 1; i < depth; i++)
        loops[i].count = 1;
    return last + 1;
}

#endif
