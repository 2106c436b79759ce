/* The seeded pooling cases. Their data is drawn from a seed, and their golden is a digest of the
 * exact result, so a plane of any size takes a few bytes to store. */
#ifndef CONFORM_POOL_SEEDED_H
#define CONFORM_POOL_SEEDED_H

#include "planes.h"
#include "pool.h"
#include "runner/cases/goldens.h"

#include <string.h>

/* ---- seeded_model.c ---- */

/* Each list has one plane after another. Inputs and gradients are small whole numbers. */
typedef struct solution {
    float *input, *gradient;
    double *result;
    int64_t *indices; /* Of each window's maximum, in the modes that use them. */
} solution;

/* How many planes an entry has for this type. Integers lack those with NaN or infinities. */
int seeded_planes(const json_t *entry, tensor_dtype dtype);
/* What an entry's "digests" call this problem. */
const char *call_name(pool_mode mode, bool include_pad);
/* Works out the entry's result for an outline, and dies unless that has the golden's digest. A few
 * solutions are kept, and this one lasts at least until the next call. */
const solution *solve_seeded(const json_t *entry, const pool_problem *outline);
void forget_solutions(void);

/* ---- seeded_rows.c: a row of the table, as a problem and as a name ---- */

typedef struct seeded_row {
    const json_t *entry;
    pool_mode mode;
    bool include_pad;
    bool variant; /* As in pool_recipe. */
    tensor_dtype dtype;
    tensor_layout layout;
    int64_t batch, channels;
    memory_kind memory;
    bool same_images, same_channels; /* They repeat one another, and so can be broadcast. */
    int lower;                       /* u8 data and its zero point are so much below 128. */
    int turn;                        /* Moves the planes on, which gives other data. */
} seeded_row;

static inline bool has_label(const json_t *entry, const char *label)
{
    return strcmp(member_text(entry, "label"), label) == 0;
}

/* A row of one f32 image for each of an entry's calls. `rows` has room for MOST_CALLS. */
enum { MOST_CALLS = 2 * MODE_COUNT };
int rows_of_entry(const json_t *entry, seeded_row *rows);
/* A type other than f32 that the row's mode takes. */
tensor_dtype other_dtype(const seeded_row *row, uint64_t *hash);
/* The cells of the larger of its planes, and the bytes of its largest tensor. */
int64_t seeded_cells(const seeded_row *row);
int64_t seeded_bytes(const seeded_row *row);
void name_seeded_row(const seeded_row *row, char *name, size_t size);
/* Follows from the call and the geometry alone, so a new entry changes no other's cases. */
uint64_t seeded_hash(const seeded_row *row);
const problem *seeded_problem(const seeded_row *row);

/* ---- seeded_sequences.c ---- */

void offer_pool_sequences(case_list *list);

#endif
