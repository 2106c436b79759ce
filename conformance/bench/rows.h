/* Rows of pooling and of copies. A row's name, or a fixed row's entry, says the whole of its work.
 */
#ifndef CONFORM_BENCH_ROWS_H
#define CONFORM_BENCH_ROWS_H

#include "kernels/pool/pool.h"
#include "runner/options.h"

/* ---- name.c: reads the fields of a name, which have a full stop between them ---- */

typedef struct name_reader {
    const char *name, *rest;
} name_reader;

/* Dies, and says what should have come next. */
_Noreturn void name_lacks(const name_reader *r, const char *wanted);

/* If the next field is this word, these take it. In the last two, a value follows the word. */
bool next_word(name_reader *r, const char *word);
bool next_number(name_reader *r, const char *word, double *number);
/* Such as "k3x5". Returns how many numbers there are, from 0 to `most`. */
int next_list(name_reader *r, const char *word, int most, int64_t *list);
/* A list with a number for each axis, or one number for all of them. */
bool next_axes(name_reader *r, const char *word, int axes, int64_t *list);

/* These die unless the next field is what they take. */
tensor_dtype next_type(name_reader *r);
int next_shape(name_reader *r, int least, int most, int64_t *shape);

/* ---- layers.c and pool.c ---- */

/* The layer of a gradient or of unpool is that of its forward pass. */
typedef struct layer {
    pool_mode mode;
    bool has_indices;
    tensor_dtype dtype;
    int64_t batch, channels;
    extents input, pooled;
    tensor_pool_options options;
    tensor_port_pool resolved; /* Its windows. */
} layer;

/* Reads "MODE.TYPE.LAYOUT.SHAPE.WINDOW", or dies. False if the library refuses such a layer, with
 * the cause in tensor_last_error(). */
bool layer_read(layer *l, name_reader *r);
/* How many cells the windows of one plane hold in all, at most. */
double layer_plane_work(const layer *l);
/* Roughly what it costs to check one plane, in visits to a cell. */
double layer_check_work(const layer *l);
/* What sets its speed, such as "global" or "small planes". */
const char *layer_kind(const layer *l);

/* The first few images, with random data and the reference's answer. The rest of the batch repeats
 * them. The answer to an integer average keeps its unrounded values. */
pool_problem layer_problem(const layer *l);
void bench_layer(const run_options *o, const char *name, const layer *l);

/* ---- copy.c ---- */

/* The source is `shape` elements, `step` apart, from the middle of a tensor of shape `of`. Its axes
 * are put in `order`, and it goes to the middle of a tensor of shape `into`. */
typedef struct copy {
    tensor_dtype from, to;
    int ndim;
    int64_t shape[TENSOR_MAX_DIMS], step[TENSOR_MAX_DIMS], of[TENSOR_MAX_DIMS];
    int64_t order[TENSOR_MAX_DIMS], into[TENSOR_MAX_DIMS];
    int64_t elements;
} copy;

/* Reads "FROM.TO.SHAPE[.stepS][.ofSHAPE][.orderO][.intoSHAPE]", or dies. */
copy copy_read(name_reader *r);
void bench_copy(const run_options *o, const char *name, const copy *c);

/* ---- draw.c ---- */

#define DRAWN_PREFIX "drawn."

/* Writes the name of the seed's row with that number. */
void draw_row(uint64_t seed, int number, char name[NAME_SIZE]);

#endif
