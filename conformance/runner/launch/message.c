#include "message.h"

#include "runner/rank/world.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARK "@@tensor-conform "

void send_message(int descriptor, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    char *line = format_text("%s" MARK "%s\n", descriptor == STDERR_FILENO ? "\n" : "", text);
    own_time_begin(); /* The driver may be suspended, or waiting for its own reader. */
    if (write(descriptor, line, strlen(line)) < 0)
        exit_now(EXIT_TROUBLE);
    own_time_end();
    free(line);
    free(text);
    json_decref(message);
}

json_t *message_in_line(const char *line)
{
    const char *mark = strstr(line, MARK);
    return mark ? json_loads(mark + strlen(MARK), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
}

json_t *outcome_message(int index, const outcome *o, const char *flag, bool value)
{
    const record r = record_of(o);
    return json_pack("{si so si sb}", "index", index, "record", record_to_json(&r), "symptom",
                     (int)r.symptom, flag, value);
}

bool record_in_message(const json_t *message, record *r)
{
    if (!record_from_json(json_object_get(message, "record"), r))
        return false;
    /* Only the worker knows whether a symptom's words are the suite's, or happen to be a port's. */
    if (member_integer(message, "symptom") != r->symptom)
        r->symptom = SYMPTOM_OTHER;
    return true;
}

void answer_roll_call(start_stage stage)
{
    send_message(STDERR_FILENO, json_pack("{si si so}", "stage", (int)stage, "rank", task_rank(),
                                          "host", json_text(world_host(world_rank()))));
}
