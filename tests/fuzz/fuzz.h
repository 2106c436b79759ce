/* What the libFuzzer targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input, as a source of choices. Past its end every byte is 0. */
typedef struct choices {
    const uint8_t *data;
    size_t size;
} choices;

int choose(choices *c, int count);
/* Mostly below `usual`, and now and then negative, or near a large power of two. */
int64_t choose_extent(choices *c, int usual);

#define require(condition) ((condition) ? (void)0 : __builtin_trap())

/* Calls `parse` on a copy of the input with a NUL after it. If it ends in die(), returns instead.
 * Then calls `forget`, unless that is null, and frees all JSON that is left. */
void parse_or_refuse(void (*parse)(char *text, size_t size), void (*forget)(void),
                     const uint8_t *data, size_t size);

#endif
