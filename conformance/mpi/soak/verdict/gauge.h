/* A speed that each meeting measures once. Other work can only lower a reading, so a gauge goes by
 * the best reading of each spell: a meeting, and those that follow it within half a second. */
#ifndef CONFORM_SOAK_GAUGE_H
#define CONFORM_SOAK_GAUGE_H

#define WINDOW 5 /* Spells in a row. */

typedef struct gauge {
    int readings, spells;
    float best;
    float began, recent[WINDOW]; /* The first is of the spell that began then, and is not over. */
    /* Of the spells that are over. The second is for windows of one spell less. */
    float mean_log, worst[2];
} gauge;

void gauge_add(gauge *g, double speed, double time);

/* The ways in which a link can be slow. */
typedef enum aspect {
    ALWAYS,
    MOSTLY,
    FOR_A_WHILE, /* Throughout some window. */
    LATELY,
    ASPECTS
} aspect;

typedef struct reading {
    double speed;
    int meetings; /* That it rests on. 0 if there were too few to tell. */
} reading;

reading gauge_read(const gauge *g, aspect a);
/* The lowest of all aspects. */
double gauge_lowest(const gauge *g);
/* What to hold other links to in that aspect. If the whole cluster is slow for a time, that covers
 * one spell less of some links than of others, so this looks at fewer spells than gauge_read(). */
double gauge_standard(const gauge *g, aspect a);

#endif
