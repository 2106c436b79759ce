/* Which ranks of a launch have answered, when MPI does not start. A host that is frozen cannot
 * speak for itself, so it is found as the one that stays silent. */
#ifndef CONFORM_ROLL_CALL_H
#define CONFORM_ROLL_CALL_H

#include "base/json.h"

/* An answer has a rank's "rank", "host" and "stage". A rank gives one as it starts, and its
 * supervisor another if it is left waiting. `answers` is an object, which starts empty. */
void hear_answer(json_t *answers, json_t *message);
/* Who holds up a launch of so many ranks, in words. Null if no rank has said that it waits. */
char *roll_call_result(const json_t *answers, int ranks);

#endif
