/* One call of a soak, from its fresh data to the check of its result, which goes on the board. */
#ifndef CONFORM_SOAK_CALLS_H
#define CONFORM_SOAK_CALLS_H

#include "carrier.h"

extern const carrier *way;
extern uint64_t draws; /* The ranks of a group draw the same numbers. */

typedef enum timing {
    UNTIMED,
    UNTIL_RETURN,
    UNTIL_ARRIVAL /* A send may return long before its data is there. */
} timing;

soak_call draw_call(const group *g, operation op, int64_t bytes, int root);
/* Returns its seconds, or infinity if it failed or is unsupported. */
double make_call(group *g, soak_call c, timing t);
/* Counts the failure, and marks the group as broken. */
void note_failure(group *g, tensor_status s, const char *what);

#endif
