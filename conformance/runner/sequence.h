/* How a case of several calls makes them. */
#ifndef CONFORM_SEQUENCE_H
#define CONFORM_SEQUENCE_H

#include "base/rules.h"

#include <stddef.h>

/* How the calls of one round share the port. */
typedef enum pace {
    PACE_QUEUED,        /* One after another, before any is waited for or judged. */
    PACE_COMMUNICATORS, /* Likewise, without blocking, and each on a communicator of its own. */
    PACE_THREADS        /* Each from a thread of its own, and on a communicator of its own. */
} pace;

enum { MOST_COMMUNICATORS = 16 };

/* Each round prepares `width` calls, makes them, and then judges them. Its tensors have the
 * addresses of those of the round before. A zeroed sequence stands for a single call. */
typedef struct sequence {
    int rounds, width;
    pace pace;
    double delay; /* The most seconds by which one rank is late or early in a round. */
} sequence;

/* More calls than a 16-bit counter holds, with room for it to show. */
enum { LONG_RUN = (1 << 16) + 300 };

static inline sequence in_turn(int calls)
{
    return (sequence){calls, 1, PACE_QUEUED, 0};
}

/* Two kinds of call alternate four times. Then the first is repeated, since some caches take only
 * what is used often, and the second comes once more. */
enum { WARMED_NEIGHBOURS = 4 + 20 + 1 };

/* Which of two kinds call number `step` is, from 0. */
static inline int kind_of_call(const sequence *s, int step)
{
    return s->rounds == WARMED_NEIGHBOURS && step >= 4 ? step + 1 == s->rounds : step % 2;
}

/* Appends its fields to a case's name, such as ".calls80.threads4". */
void append_sequence(char *name, size_t size, const sequence *s);
rule_set sequence_rules(const sequence *s);

#endif
