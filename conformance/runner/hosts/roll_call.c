#include "roll_call.h"

#include "base/util.h"
#include "names.h"
#include "startup.h"

#include <stdlib.h>

static const char *key_of(json_int_t rank)
{
    static char key[24];
    snprintf(key, sizeof key, "%" JSON_INTEGER_FORMAT, rank);
    return key;
}

void hear_answer(json_t *answers, json_t *message)
{
    if (json_object_get(message, "stage"))
        json_object_set(answers, key_of(member_integer(message, "rank")), message);
}

char *roll_call_result(const json_t *answers, int ranks)
{
    /* A rank that has not even announced itself counts as NOT_STARTING too. */
    json_int_t least = PAST_MPI_INIT, most = NOT_STARTING;
    for (int rank = 0; rank < ranks; rank++) {
        const json_int_t stage = member_integer(json_object_get(answers, key_of(rank)), "stage");
        least = smaller(least, stage);
        most = larger(most, stage);
    }
    if (most == NOT_STARTING)
        return NULL;
    if (least == most)
        return format_text("%s", START_UNEXPLAINED);

    const char **names = allocate(ranks * sizeof *names);
    int behind = 0, named = 0, first = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const json_t *said = json_object_get(answers, key_of(rank));
        if (member_integer(said, "stage") != least)
            continue;
        first = behind++ ? first : rank;
        if (said)
            names[named++] = member_text(said, "host");
    }
    char *hosts = host_set(names, named), others[40] = "";
    if (behind > 1)
        snprintf(others, sizeof others, " and %d more", behind - 1);
    char *text = format_text("rank %d%s, on %s%s%s, %s while the others waited", first, others,
                             hosts, named && named < behind ? " and " : "",
                             named < behind ? "a host that never announced itself" : "",
                             least == NOT_STARTING ? "gave no answer" : "stayed in MPI_Init");
    free(hosts);
    free(names);
    return text;
}
