/* The suite's own messages between ranks. They cross the network that is under test, so each is
 * checked and repaired at every hop. Only this folder uses it. */
#ifndef CONFORM_POST_H
#define CONFORM_POST_H

#include "world.h"

/* The ranks that make a call together. */
typedef struct circle {
    int size, place;
    const int *members; /* Their ranks in the world. Null: all of it. */
} circle;

/* In world.c and team.c. The team is the world until one is formed. */
circle world_circle(void);
circle team_circle(void);

static inline int circle_member(circle c, int place)
{
    return c.members ? c.members[place % c.size] : place % c.size;
}

void post_broadcast(circle c, void *bytes, size_t length, int root);
void post_allgather(circle c, const void *mine, void *all, size_t length);
/* Replaces each value with the largest that any rank has. No rank leaves before all have come. */
void post_largest(circle c, double *values, int count);

/* Sends so many bytes to each of a few ranks, which are spread evenly over the circle. */
void post_probe(circle c, size_t length);

bool post_has_damage(void);
/* A rank whose message has reached this one damaged since it was last given, or -1. */
int post_take_damage(void);

/* In world.c: sends and receives as many bytes, unchecked. A rank of -1 leaves that half out.
 * A failure can put ranks out of step, so a team's messages never match those of the world. */
void world_exchange(bool in_team, int to, const void *sent, int from, void *received,
                    size_t length);

#endif
