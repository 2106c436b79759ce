/* The benchmark's copies: a view of one dense tensor, into a view of another. */
#ifndef CONFORM_BENCH_COPY_H
#define CONFORM_BENCH_COPY_H

#include "name.h"
#include "runner/options.h"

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

#endif
