/* Judges a tensor's elements by the Comparison section of docs/spec.md. `actual` is row-major. */
#ifndef CONFORM_COMPARE_H
#define CONFORM_COMPARE_H

#include "runner/family.h"

/* An element whose bits differ from the expected ones. */
typedef struct difference {
    int64_t index;
    uint64_t expected, actual;
    const double *exact; /* The unrounded result, or null. */
    double bound;        /* Set by a judge that applied one. */
    bool drifted;        /* It breaks the order rule, but some order of the terms could give it. */
    bool is_idle;        /* The bound that allowed it would allow 0 too. */
} difference;

typedef struct comparison {
    const sample *expected;
    /* Whether the difference is allowed. Null: none is. */
    bool (*allows)(const struct comparison *c, difference *d);

    /* What a failure says. */
    rule broken;
    symptom symptom;
    const char *detail;

    /* If `expected` is an output of this problem on this rank, a failure is also diagnosed. */
    const problem *p;
    int rank;
    const criteria *criteria;
    bool forbids_drift; /* Otherwise breaking the family's order rule is only a deviation. */

    /* Set by compare(). Conventions may replace `expected`, and add to what `allows` takes. */
    const sample *stated;
    bool saturates; /* A float that overflows becomes the largest of its sign. */
    bool (*rules_allow)(const struct comparison *c, difference *d);
} comparison;

/* Returns whether every element is right. */
bool compare(const comparison *c, const void *actual, outcome *o);

/* For the result of `p` on `rank`. */
comparison comparison_of(const criteria *by, const problem *p, int rank);
bool compare_result(const criteria *by, const problem *p, int rank, const void *actual, outcome *o);

/* Bit for bit, with `complaint` as the message. Without one, a value is said to be wrong. */
bool compare_bits(const sample *expected, const void *actual, rule broken, const char *complaint,
                  outcome *o);
bool compare_unchanged(const char *name, const sample *before, const void *actual, rule broken,
                       outcome *o);
bool check_shape(const char *name, const tensor_t *tensor, const sample *expected, outcome *o);

/* ---- conventions.c ---- */

/* The criteria with the numerics that their profile declares for this call. It is in scratch. */
const criteria *criteria_for(const criteria *by, const problem *p);
/* The comparison of a problem's output, as the declared conventions change it. They do not apply
 * where the host has computed it in the port's place. */
comparison under_conventions(const comparison *c, bool by_port);

/* ---- For a family's `allows` ---- */

/* Whether a port that flushes subnormals may take the value as 0. */
bool is_tiny(tensor_dtype dtype, long double value);
/* Allows either zero, as min and max may give, to any port but libtensor's own. */
bool allows_either_zero(const comparison *c, const difference *d);

#endif
