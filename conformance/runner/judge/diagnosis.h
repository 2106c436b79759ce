/* Names the known fault that gives a wrong output. */
#ifndef CONFORM_DIAGNOSIS_H
#define CONFORM_DIAGNOSIS_H

#include "compare.h"
#include "reference/reference.h"

/* The most input elements that predicting one stretch of an output may cost. */
#define WORK_LIMIT (1 << 15)

/* How the reference computes one output of a problem. The output is a row of planes, and a position
 * counts through them. */
typedef struct predictor {
    fault_trait area; /* Only faults with this trait are tried. */
    int64_t cost;     /* The inputs that one element needs, or 0 if it cannot be predicted. */
    int64_t cells;    /* In one plane. */
    const void *task; /* For the functions. */
    /* `count` elements of one plane. */
    void (*predict)(const void *task, const behaviour *b, int64_t position, int64_t count,
                    answer *answers);
    /* Between positions and row-major indices. Both are null if those are the same. */
    int64_t (*index_at)(const void *task, int64_t position);
    int64_t (*position_of)(const void *task, int64_t index);
    /* What the output held before the call, from element `held_offset` on. Null: poison. */
    const sample *held;
    int64_t held_offset;
} predictor;

/* `actual` has failed the comparison, and o->element is its first wrong element. Sets o->matches if
 * exactly one fault accounts for it, on good evidence. The work is bounded, whatever the tensor's
 * size. */
void diagnose(const comparison *c, const void *actual, outcome *o);

#endif
