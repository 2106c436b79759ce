/* The wrong elements of one output, by their row-major indices. */
#ifndef CONFORM_MISTAKES_H
#define CONFORM_MISTAKES_H

#include "base/sample.h"
#include "base/util.h"

/* A set of numbers from 0, in scratch. */
typedef struct bitmap {
    uint64_t *words;
    int64_t size;
} bitmap;

static inline bitmap bitmap_new(int64_t size)
{
    return (bitmap){scratch((size / 64 + 1) * sizeof(uint64_t)), size};
}

static inline void mark(bitmap *b, int64_t at)
{
    b->words[at / 64] |= UINT64_C(1) << at % 64;
}

static inline bool is_marked(const bitmap *b, int64_t at)
{
    return b->words[at / 64] >> at % 64 & 1;
}

/* The least member from `at` on, or the size. */
static inline int64_t next_marked(const bitmap *b, int64_t at)
{
    for (; at < b->size; at = (at | 63) + 1)
        if (b->words[at / 64] >> at % 64)
            return at + __builtin_ctzll(b->words[at / 64] >> at % 64);
    return b->size;
}

#define FOR_EACH_MARKED(at, set)                                                                   \
    for (int64_t at = next_marked(set, 0); (at) < (set)->size; (at) = next_marked(set, (at) + 1))

typedef struct mistakes {
    const void *actual;
    int64_t count, first;
    bitmap wrong;
    bitmap novel; /* Those that do not repeat, bit for bit, the one a period of the data earlier. */
} mistakes;

#endif
