/* What a launched worker tells the driver. A message is a line with a mark and a JSON object:
 *
 *   {"port", "host"}                     the answer to the share "probe"
 *   {"stage", "rank", "host"}            an answer to the roll call
 *   {"started", "launch", "damaged"}     the first case comes next
 *   {"index", "record", "stranded"}      a case of the share "RANKS:FIRST-LAST,FIRST-LAST,..."
 *   {"index", "record", "fault", "words"} from a supervisor; an index below 0 means no case
 *   {"trouble": true}                    the worker has printed why the run cannot go on
 *   {"done": true}
 *
 * A record has its "symptom" beside it. The benchmark's workers send their rows in the same way. */
#ifndef CONFORM_MESSAGE_H
#define CONFORM_MESSAGE_H

#include "runner/hosts/startup.h"
#include "runner/report/record.h"

/* Takes the message, and writes its line in one piece. */
void send_message(int descriptor, json_t *message);
/* Null for a line that has none. The caller releases it. */
json_t *message_in_line(const char *line);

/* Tells the driver how far this rank has come in starting MPI. */
void answer_roll_call(start_stage stage);

/* A message about case `index`, in which the member `flag` has the given value. */
json_t *outcome_message(int index, const outcome *o, const char *flag, bool value);
/* Returns false if the message has no record. */
bool record_in_message(const json_t *message, record *r);

#endif
