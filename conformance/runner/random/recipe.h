/* A random case in a few numbers, from which its data and its right answer follow. */
#ifndef CONFORM_RECIPE_H
#define CONFORM_RECIPE_H

#include "base/hash.h"
#include "runner/family.h"

/* About the most elements in a case, over all of its ranks. */
#define ELEMENT_BUDGET 32768

typedef enum value_kind {
    VALUES_PLAIN,  /* Small whole numbers. */
    VALUES_RANDOM, /* Any bits, within a range that does not overflow. */
    VALUES_SPECIAL /* Those, mixed with zeros, extremes, infinities and NaN. */
} value_kind;

/* What every recipe has. A family's own recipe has this as its first member, `base`. */
typedef struct recipe {
    const family *family;
    uint64_t seed;
    int ranks; /* 0, unless the family uses ranks. */
    value_kind values;
    memory_kind memory;
    bool variant; /* A coin toss, which a family may give a meaning. */

    /* A value follows from origin + coordinates . pitches, so a cropped tensor keeps its values. */
    int ndim;
    int64_t shape[TENSOR_MAX_DIMS], pitches[TENSOR_MAX_DIMS], origin;
} recipe;

/* The caller frees what these two return. `ranks` counts if the seed gives a family that uses
 * ranks, and 0 rules those families out. */
recipe *recipe_draw(uint64_t seed, int ranks);
recipe *recipe_copy(const recipe *r);

/* The problem, with the reference's answer for `rank`, or for every rank if that is -1. */
problem *recipe_problem(const recipe *r, int rank);

/* A random case's name ends in its seed, so that `--random 1` with that seed draws it again. */
void recipe_name(const recipe *r, char *name, size_t size);
uint64_t seed_in_name(const char *name);
/* The seed of the case after this one. */
uint64_t next_seed(uint64_t seed);

/* ---- For families to draw with ---- */

/* From 1 to `most`, with each power of two about as likely as the next. */
int64_t draw_extent(uint64_t *hash, int64_t most);
void draw_shape(recipe *r, uint64_t *hash, int ndim, int64_t budget);

#endif
