/* Layers that are written as rows of a table, and a way to hold their results to the reference. */
#ifndef UNIT_LAYERS_H
#define UNIT_LAYERS_H

#include "unit/library/pool_problem.h"

/* A kernel of 0 is adaptive, and then the stride is the number of outputs. */
typedef struct layer {
    int64_t images, channels;
    struct {
        int64_t input, kernel, stride, pad, dilation;
    } axes[TENSOR_MAX_SPATIAL];
} layer;

problem problem_of(const layer *l, tensor_pool_mode mode, tensor_dtype dtype);

/* The first setting is the reference's. Each instruction set follows, in both layouts. */
enum { MOST_SETTINGS = 9 };
int open_settings(setting *settings);
void close_settings(const setting *settings, int count);

/* A negative tolerance asks for the sign of a zero too. Frees `actual`. */
void compare_values(const char *what, uint64_t seed, setting how, double *actual,
                    const double *expected, int64_t count, double tolerance);

#endif
