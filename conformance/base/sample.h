/* The contents of a tensor, described by repeating runs so that a huge one takes no room. */
#ifndef CONFORM_SAMPLE_H
#define CONFORM_SAMPLE_H

#include "value.h"

/* Element i of a run is values[(phase + i) mod period]. */
typedef struct run {
    int64_t count, period, phase;
    const void *values;
    /* A golden's unrounded results, or null. Value i goes with exact[source[i]], or without
     * `source` with exact[i]. Values that share an entry come from equal inputs. */
    const double *exact;
    const uint32_t *source;
    int64_t exact_count;
} run;

/* Runs joined end to end, in row-major order. A zeroed sample is absent. Its lists are scratch. */
typedef struct sample {
    bool present;
    tensor_dtype dtype;
    int ndim;
    int64_t shape[TENSOR_MAX_DIMS];
    const int64_t *strides; /* Where a case file gives them. */
    int run_count;
    run *runs;
} sample;

/* A sample that repeats `values`. */
sample sample_new(tensor_dtype dtype, int ndim, const int64_t *shape, const void *values,
                  int64_t period);
/* Gives a sample of one run zeroed room for all of its elements, and returns that. */
void *sample_allocate(sample *s);
/* Likewise for only the first `period` of them, which then repeat, unless that is 0. */
void *sample_allocate_period(sample *s, int64_t period);
int64_t sample_numel(const sample *s);
int64_t sample_row_size(const sample *s);
int64_t sample_bytes(const sample *s);
/* Starts each run `by` elements further into its period. */
void sample_rotate(sample *s, int64_t by);
/* The sample with an extent of 1 in each dimension along which nothing changes. */
sample sample_without_repeats(const sample *s);
/* Rows of a sample that has one run. */
sample sample_rows(const sample *s, int64_t first, int64_t count);
/* Samples of one run each, joined along dimension 0. */
sample sample_join(const sample *parts, int count);

uint64_t sample_bits(const sample *s, int64_t index);
long double sample_value(const sample *s, int64_t index);
/* Writes out every element. */
void sample_expand(const sample *s, void *dense);

#endif
