/* What the running folds of every kind share. fold_running_tmpl.h has the method. */
#ifndef TENSOR_CPU_RUNNING_H
#define TENSOR_CPU_RUNNING_H

#include "cpu/kernels/floats.h"
#include "fold.h"

enum { TOGETHER = TENSOR_CPU_RUNNING_VECTORS, SUBTOTAL_TERMS = TENSOR_CPU_LONGEST_CHAIN / 2 };

/* Each step of a line waits for the one before, so several lines go together. */
typedef struct lines {
    const char *from[TOGETHER];
    char *to[TOGETHER];
} lines;

/* Each vector of each run starts a line. If too few are left at the end, the last is repeated. */
static void for_all_lines(const tensor_cpu_fold *job, int lanes, int from_size, int to_size,
                          void (*run_lines)(const tensor_cpu_fold *, const lines *))
{
    const int64_t last = job->length > lanes ? job->length - lanes : 0;
    const int64_t *const outer = job->outer.step, *const inner = job->inner.step;
    lines l;
    int count = 0;
    for (int64_t turn = 0; turn < job->outer.count; turn++)
        for (int64_t i = 0; i < job->inner.count; i++)
            for (int64_t next = 0; next < job->length; next += lanes) {
                const int64_t at = next < last ? next : last;
                l.from[count] = job->from + turn * outer[TENSOR_CPU_FROM] +
                                i * inner[TENSOR_CPU_FROM] + at * from_size;
                l.to[count] =
                    job->to + turn * outer[TENSOR_CPU_TO] + i * inner[TENSOR_CPU_TO] + at * to_size;
                count = (count + 1) % TOGETHER;
                if (!count)
                    run_lines(job, &l);
            }
    if (!count)
        return;
    for (int v = count; v < TOGETHER; v++) {
        l.from[v] = l.from[count - 1];
        l.to[v] = l.to[count - 1];
    }
    run_lines(job, &l);
}

__attribute__((noinline)) static void store_short(char *to, vec v, size_t bytes)
{
    store_part(to, v, bytes);
}

/* A long float sum adds its subtotals in pairs, as a binary counter carries. Level i holds the sum
 * of 2^i of them if bit i of their number is set. */
typedef struct tally {
    int64_t terms;
    vec total[TOGETHER], levels[TOGETHER][57];
} tally;

INLINE void start_tally(tally *t)
{
    t->terms = 0;
    memset(t->total, 0, sizeof t->total);
}

/* Takes the newest subtotal from `total`, and leaves the sum of all of them there. */
__attribute__((noinline)) static void add_subtotal(tally *t, int size)
{
    const int64_t count = t->terms / SUBTOTAL_TERMS;
    const int newest = __builtin_ctzll(count);
    for (int v = 0; v < TOGETHER; v++) {
        vec sum = t->total[v];
        for (int level = 0; count >> level; level++) {
            if (level == newest)
                t->levels[v][level] = sum;
            else if (level < newest || count >> level & 1)
                sum = real_add(sum, t->levels[v][level], size);
        }
        t->total[v] = sum;
    }
}

#endif
