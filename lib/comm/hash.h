/* The hash behind votes and checksums. */
#ifndef TENSOR_COMM_HASH_H
#define TENSOR_COMM_HASH_H

#include <stdint.h>

/* One-to-one in either argument, so lists that differ in a single place never collide. */
static inline uint64_t tensor_mix(uint64_t hash, uint64_t value)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    /* The state is spread first, or a small one would cancel against a small extent. */
    hash = ((hash + odd) * odd ^ value) * odd;
    return hash ^ (hash >> 32);
}

static inline uint64_t tensor_hash(uint64_t hash, int64_t count, const int64_t *values)
{
    hash = tensor_mix(hash, (uint64_t)count);
    for (int64_t i = 0; i < count; i++)
        hash = tensor_mix(hash, (uint64_t)values[i]);
    return hash;
}

#endif
