/* Hashes that choose cases and their data. Case names follow from them, so they never change. */
#ifndef CONFORM_HASH_H
#define CONFORM_HASH_H

#include "util.h"

#include <string.h>

/* The output function of SplitMix64. */
static inline uint64_t hash_mix(uint64_t value)
{
    value += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash_mix(hash ^ (unsigned char)*text);
    return hash;
}

/* A checksum. Each step can be undone, so a change within one word always changes it. */
static inline uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = hash_mix(length), word;
    const char *next = bytes;
    for (; length >= sizeof word; length -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = (hash ^ word) * UINT64_C(0xbf58476d1ce4e5b9);
        hash ^= hash >> 29;
    }
    word = 0;
    memcpy(&word, next, length);
    return hash_mix(hash ^ word);
}

/* Takes one of `count` choices from a hash, and advances it. */
static inline int pick(uint64_t *hash, int count)
{
    *hash = hash_mix(*hash);
    return (int)(*hash % (uint64_t)count);
}

/* A size from 2^octave up to twice that, of the kinds at which chunks and tiles go wrong. */
static inline int64_t awkward_size(uint64_t *hash, int octave)
{
    const int64_t least = INT64_C(1) << octave, any = pick(hash, (int)least);
    const int64_t extras[] = {0, 1, any % 64, least / 2, any / 4 | 1, any | 1};
    return least + extras[pick(hash, COUNT(extras))];
}

/* Likewise, one entry of an array. */
#define ONE_OF(hash, list) (list)[pick(hash, COUNT(list))]

#endif
