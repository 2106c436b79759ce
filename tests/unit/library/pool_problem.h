/* Seeded pooling problems, and a way to run one in any layout, with any strides, on any device.
 * Values go in and out as f64 in channels-first order, so that any two runs can be compared. */
#ifndef UNIT_POOL_PROBLEM_H
#define UNIT_POOL_PROBLEM_H

#include "core/dtype.h"
#include "unit/support.h"

#include <tensor/pool.h>

/* Goes round the types that can be pooled, as `turn` counts up. */
tensor_dtype pool_dtype(uint64_t turn, bool floats_only);

typedef struct problem {
    uint64_t seed; /* For messages. */
    tensor_dtype dtype;
    int ndim;
    int64_t input_shape[5], output_shape[5]; /* Channels first. */
    int64_t inputs, outputs;
    tensor_pool_options options;
} problem;

typedef struct setting {
    tensor_device *device;
    tensor_layout layout;
    uint64_t strides_seed; /* 0: dense. Otherwise some dimensions have gaps or run backward. */
} setting;

/* The next of a stream of numbers, from `low` to `high` inclusive. */
int64_t draw(uint64_t *state, int64_t low, int64_t high);
/* A legal problem with about `cells` input elements at most. */
problem draw_problem(uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype, int64_t cells);
/* Works out the output's shape. False if the options do not suit the input. */
bool resolve_problem(problem *p);
/* Small integers, which sum exactly in any order, or else fractions. The caller frees them. */
double *draw_values(uint64_t seed, tensor_dtype dtype, int64_t count, bool fractions);

/* Each returns values that the caller frees. `indices` may be null. */
double *run_forward(const problem *p, setting how, const double *input, double *indices);
double *run_backward(const problem *p, setting how, const double *gradient, const double *input);
double *run_unpool(const problem *p, setting how, const double *values, const double *indices);

/* The CPU port, capped at an instruction set. Null if this machine lacks that set. */
tensor_device *open_cpu(const char *isa, const char *threads);
/* The same for a port that wraps it. */
tensor_device *open_port(const tensor_port *port, const char *isa, const char *threads);
extern const char *const isa_names[4];

#endif
