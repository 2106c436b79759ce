/* A case in a few numbers, from which its data and its right answer follow. It is drawn at random,
 * or restates a problem (source.h). */
#ifndef CONFORM_RECIPE_H
#define CONFORM_RECIPE_H

#include "base/hash.h"
#include "runner/family.h"

/* About the most elements in a case, over all of its ranks, unless it has been made large. */
#define ELEMENT_BUDGET 32768
/* The most that is written to a case file. */
#define WRITABLE_ELEMENTS (1 << 18)

typedef enum value_kind {
    VALUES_PLAIN,  /* Small whole numbers. */
    VALUES_RANDOM, /* Any bits, within a range that does not overflow. */
    VALUES_SPECIAL /* Those, mixed with zeros, extremes, infinities and NaN. */
} value_kind;

/* Along one dimension: the cells that a wrong element comes from. */
typedef struct focus {
    int64_t start, cells; /* No cells: they are not known. */
    int64_t
        step; /* A crop keeps the call's pattern if it cuts a multiple of this. 0 counts as 1. */
    int64_t shift; /* How much further on their data lies in the source. */
} focus;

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
    int64_t period; /* If above 0, each tensor repeats its first so many values. */

    sequence sequence;
    int neighbour; /* 0, or 1 + a step of simplify() that every second call takes. */
    int turn;      /* The number of a call in the sequence, which gives it other data. */

    /* For shrinking */
    focus focus[TENSOR_MAX_DIMS];
    const struct source *source;          /* If set, the values are its own, and not drawn. */
    int64_t source_dims[TENSOR_MAX_DIMS]; /* Which of the source's each dimension is. */
    int64_t corner[TENSOR_MAX_DIMS];      /* By the source's dimensions: where the crop starts. */
} recipe;

/* The caller frees what these three return. `ranks` counts if the seed gives a family that uses
 * ranks, and 0 rules those families out. */
recipe *recipe_draw(uint64_t seed, int ranks, edition e);
recipe *recipe_copy(const recipe *r);
/* Call number `step` of a sequence, alone. */
recipe *recipe_of_call(const recipe *r, int step);

/* The problem, with the reference's answer for `rank`, or for every rank if that is -1. */
problem *recipe_problem(const recipe *r, int rank);

/* The same for call number `step` of its sequence. */
problem *recipe_call(const recipe *r, int step, int rank);
/* The size of its largest tensor, and about how many elements it has in all. */
int64_t recipe_bytes(const recipe *r);
int64_t recipe_elements(const recipe *r);

/* A random case's name ends in its seed, so that `--random 1` with that seed draws it again. */
void recipe_name(const recipe *r, char *name, size_t size);
uint64_t seed_in_name(const char *name);
/* The seed of the case after this one. */
uint64_t next_seed(uint64_t seed, edition e);

/* widen.c: what edition 1.1 does to half of the recipes. */
void widen(recipe *r);

/* ---- For families to draw with ---- */

/* From 1 to `most`, with each power of two about as likely as the next. */
int64_t draw_extent(uint64_t *hash, int64_t most);
void draw_shape(recipe *r, uint64_t *hash, int ndim, int64_t budget);
/* One of the types that an edition has added for a quarter of all recipes, and else `drawn`. */
tensor_dtype added_type(const recipe *r, const tensor_dtype *types, int count, tensor_dtype drawn);
/* Gives the shape at least `elements`, nearly all of them along one or two of its dimensions. */
void stretch_shape(recipe *r, uint64_t *hash, int64_t elements);
/* Likewise for a tensor of `unit` bytes to an element, in some octave up to `top`. Where that is
 * large, its data repeats. */
void stretch_to_any_octave(recipe *r, uint64_t *hash, int64_t unit, int top);

#endif
