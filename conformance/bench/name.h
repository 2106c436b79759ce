/* Reads a row's name, which says the whole of its work, as fields with a full stop between them. */
#ifndef CONFORM_BENCH_NAME_H
#define CONFORM_BENCH_NAME_H

#include "runner/cases/case_list.h"

#include <stdbool.h>
#include <tensor/port.h>

typedef struct name_reader {
    const char *name, *rest;
} name_reader;

/* Dies, and says what should have come next. */
_Noreturn void name_lacks(const name_reader *r, const char *wanted);

/* If the next field is this word, these take it. In the last two, a value follows the word. */
bool next_word(name_reader *r, const char *word);
bool next_number(name_reader *r, const char *word, double *number);
/* Such as "k3x5". Returns how many numbers there are, from 0 to `most`. */
int next_list(name_reader *r, const char *word, int most, int64_t *list);
/* A list with a number for each axis, or one number for all of them. */
bool next_axes(name_reader *r, const char *word, int axes, int64_t *list);

/* These die unless the next field is what they take. */
tensor_dtype next_type(name_reader *r);
int next_shape(name_reader *r, int least, int most, int64_t *shape);

#endif
