#ifndef TESTS_CLUSTER_RANDOM_H
#define TESTS_CLUSTER_RANDOM_H

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

/* The kernel's numbers differ in each process and thread, and leave the program's own alone. */
static inline size_t random_below(size_t limit)
{
    uint64_t bits = 0;
    if (limit > 1 && getrandom(&bits, sizeof bits, 0) != sizeof bits)
        abort();
    return bits % limit;
}

#endif
