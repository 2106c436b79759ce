#ifndef CONFORM_MEMORY_LIMIT_H
#define CONFORM_MEMORY_LIMIT_H

#include <stdint.h>

/* The bytes that this process may use: the least of the machine's memory, its own resource limits,
 * and the limits of its control group and those above it. `root` is put before /proc and /sys. */
int64_t memory_limit(const char *root);

#endif
