/* One operation on chosen data, in several forms: window kinds, layouts and lengths. Libraries
 * differ between their paths, and between a vector's body and its tail. */
#ifndef CONFORM_PROBE_ASSAY_H
#define CONFORM_PROBE_ASSAY_H

#include "experiment.h"
#include "runner/family.h"

/* Where an input element lies. */
typedef struct term {
    uint64_t hash;   /* Its own. */
    uint64_t sum;    /* A hash that it shares with the terms that it is added to. */
    int slot, slots; /* Its place among those. This holds only in an `exact` assay. */
} term;

typedef struct assay {
    const char *operation; /* As its cases' names start, such as "pool.avg". */
    tensor_dtype dtype, to;
    tensor_reduction reduction;
    double argument; /* Lp's p, an average's rescale, a divisor or a factor. */
    bool indices;    /* Max gives them too. */
    /* Only the forms in which no step but an addition can round, and the exact sum is demanded. */
    bool exact;
    int ranks;
    long double (*value)(const struct assay *t, const term *at);
    const void *data;  /* For `value`. */
    unsigned left_out; /* A bit for each form. */
} assay;

/* What became of an assay's forms, up to the first that failed. Each text may be "". */
typedef struct assay_result {
    int passed, form;
    char failure[1024], unsupported[TENSOR_MESSAGE_SIZE + 128];
    bool only_library; /* The port had no part in any. */
} assay_result;

/* ---- forms.c ---- */

bool is_pooling(const assay *t);
int form_count(const assay *t);
/* The problem, with the result that the rules give. Null if the form does not suit the assay. */
problem *form_problem(const assay *t, int form, char *name, size_t size);

/* ---- assay.c. Every rank of the world makes a collective's assay, and gets the same result. ----
 */

/* Judges by these conventions alone, whatever the port declares. */
assay_result run_assay(const assay *t, const conventions *c);
assay_result run_form(const assay *t, int form, const conventions *c);

#endif
