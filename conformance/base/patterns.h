/* Lists of patterns, which match names as the shell's do. A name also matches itself. */
#ifndef CONFORM_PATTERNS_H
#define CONFORM_PATTERNS_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed list is empty. */
typedef struct pattern_list {
    const char **words;
    int count;
    /* The patterns' numbers, by their text up to the first wildcard, so that a name is tried only
     * on those that start as it does. */
    struct json_t *by_start;
    uint64_t start_lengths; /* A bit for the length of each such text, modulo 64. */
} pattern_list;

/* The list keeps the pointer. */
void add_pattern(pattern_list *list, const char *word);
void clear_patterns(pattern_list *list);
/* The number of the first pattern that matches, or -1. */
int first_match(const pattern_list *list, const char *name);

/* False only if no name that starts with this text can match. */
bool may_match_start(const pattern_list *list, const char *start);

static inline bool matches_any(const pattern_list *list, const char *name)
{
    return first_match(list, name) >= 0;
}

#endif
