/* Sorts a run's failed or skipped records by their likely cause. */
#ifndef CONFORM_FINDINGS_H
#define CONFORM_FINDINGS_H

#include "results.h"

/* Strings are interned. */
typedef struct finding {
    const record **records;
    int count;
    const record *example; /* The smallest of them. */
    const char *id, *title;
    const char *shapes;                     /* The most frequent ones. */
    const char *operations, *types, *ranks; /* The values that they take, such as "u8 i8 i16". */
    const char *common; /* The fields that all of their names have, such as "i8, channels_last". */
} finding;

typedef struct finding_list {
    finding *findings; /* Those that no known fault explains, and then the rest; each the largest
                          first. */
    int count;
    const record **records; /* Room for all of theirs. */
} finding_list;

/* Valid until a record of a new case is put. */
finding_list find_causes(const results *r, tally of);
void finding_list_free(finding_list *list);

#endif
