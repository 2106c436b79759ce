/* The interface to the kernels of fold.c, which take maxima and sums. */
#ifndef TENSOR_CPU_FOLD_H
#define TENSOR_CPU_FOLD_H

#include "cpu/kernels/kernels.h"

/* A fold takes the max or the sum of several vectors. Its kind is the operation, the data type and
 * the type of its partial results. The partial results of a float max are integer keys: see
 * key_of().
 *
 * X(name, data type, bytes in a partial result, whether it is a max, the kind that folds its
 * partial results further). An internal kind works only on partial results. A plain kind has
 * partial results of the data's type. A converting kind has them in another type. */
#define TENSOR_CPU_INTERNAL_KINDS(X)                                                               \
    X(MAX_I64, I64, 8, true, MAX_I64)                                                              \
    X(SUM_I16, I16, 2, false, SUM_I16)                                                             \
    X(SUM_I32, I32, 4, false, SUM_I32)                                                             \
    X(SUM_I64, I64, 8, false, SUM_I64)
#define TENSOR_CPU_PLAIN_KINDS(X)                                                                  \
    X(MAX_I8, I8, 1, true, MAX_I8)                                                                 \
    X(MAX_U8, U8, 1, true, MAX_U8)                                                                 \
    X(MAX_I16, I16, 2, true, MAX_I16)                                                              \
    X(MAX_I32, I32, 4, true, MAX_I32)                                                              \
    X(SUM_F32, F32, 4, false, SUM_F32)                                                             \
    X(SUM_F64, F64, 8, false, SUM_F64)
#define TENSOR_CPU_CONVERTING_KINDS(X)                                                             \
    X(MAX_F8E4M3, F8E4M3, 1, true, MAX_I8)                                                         \
    X(MAX_F8E5M2, F8E5M2, 1, true, MAX_I8)                                                         \
    X(MAX_F16, F16, 2, true, MAX_I16)                                                              \
    X(MAX_BF16, BF16, 2, true, MAX_I16)                                                            \
    X(MAX_F32, F32, 4, true, MAX_I32)                                                              \
    X(MAX_F64, F64, 8, true, MAX_I64)                                                              \
    X(SUM_F8E4M3, F8E4M3, 4, false, SUM_F32)                                                       \
    X(SUM_F8E5M2, F8E5M2, 4, false, SUM_F32)                                                       \
    X(SUM_F16, F16, 4, false, SUM_F32)                                                             \
    X(SUM_BF16, BF16, 4, false, SUM_F32)                                                           \
    X(SUM_I8_IN_16, I8, 2, false, SUM_I16)                                                         \
    X(SUM_U8_IN_16, U8, 2, false, SUM_I16)                                                         \
    X(SUM_I8_IN_32, I8, 4, false, SUM_I32)                                                         \
    X(SUM_U8_IN_32, U8, 4, false, SUM_I32)                                                         \
    X(SUM_I8_IN_64, I8, 8, false, SUM_I64)                                                         \
    X(SUM_U8_IN_64, U8, 8, false, SUM_I64)                                                         \
    X(SUM_I16_IN_32, I16, 4, false, SUM_I32)                                                       \
    X(SUM_I16_IN_64, I16, 8, false, SUM_I64)                                                       \
    X(SUM_I32_IN_64, I32, 8, false, SUM_I64)
#define TENSOR_CPU_KINDS(X)                                                                        \
    TENSOR_CPU_INTERNAL_KINDS(X) TENSOR_CPU_PLAIN_KINDS(X) TENSOR_CPU_CONVERTING_KINDS(X)

#define TENSOR_CPU_KIND_NAME(name, ...) TENSOR_CPU_##name,
typedef enum tensor_cpu_kind {
    TENSOR_CPU_KINDS(TENSOR_CPU_KIND_NAME) TENSOR_CPU_KIND_COUNT
} tensor_cpu_kind;

/* A weight turns a sum into a result. Each of its words has the size of a partial result.
 *
 *   float            sum * SCALE
 *   64-bit integer   (sum - BIAS) / DIVISOR
 *   32-bit integer   (sum - BIAS) * rescale / DIVISOR. The factor lies between the floats LOW and
 *                    HIGH, and the kernel divides only where those two round differently.
 *   16-bit integer   the high half of (sum - BIAS) * INVERSE, and if the job `shifts`, the high
 *                    half of that times SHIFT. EVEN is 1 if the divisor is even, so ties occur. */
enum {
    TENSOR_CPU_SCALE = 0,
    TENSOR_CPU_DIVISOR = 0,
    TENSOR_CPU_INVERSE = 0,
    TENSOR_CPU_BIAS = 1,
    TENSOR_CPU_LOW = 2,
    TENSOR_CPU_EVEN = 2,
    TENSOR_CPU_HIGH = 3,
    TENSOR_CPU_SHIFT = 3,
    TENSOR_CPU_WEIGHT_WORDS
};
typedef struct tensor_cpu_weight {
    uint64_t word[TENSOR_CPU_WEIGHT_WORDS];
} tensor_cpu_weight;

/* A tap is one cell of a window. These are the taps along one axis, `step` bytes apart. */
typedef struct tensor_cpu_taps {
    int64_t count, step;
} tensor_cpu_taps;

/* A run is `length` adjacent elements. The kernel reads a run at each tap, and writes their
 * elementwise max or sum. */
typedef struct tensor_cpu_fold {
    const char *from;
    char *to;
    /* A run shorter than a vector may be read as a whole one, if that ends before this address. */
    uintptr_t readable_end;
    int64_t length;
    tensor_cpu_loop outer, inner; /* Repeat the run. */
    tensor_cpu_taps taps[TENSOR_MAX_SPATIAL];

    tensor_cpu_weight weight;
    const char *weights; /* If set, a weight for each element, with words `weights_gap` apart. */
    int64_t weights_gap;
    /* One mask for each tap, `weights_gap` apart. The middle tap's is unused. A mask holds the
     * fold's identity for the elements that must skip the tap, and its complement for the rest. */
    const char *gates;
    int64_t addend; /* Added to an integer quotient. */
    float rescale;
    bool shifts;

    /* Each vector written prefetches at `ahead`, and advances it through the next item's input. */
    uintptr_t ahead;
    int64_t ahead_step;

    /* The running forms ignore `taps`. They slide a window of `line_window` cells along a line of
     * `line_cells`, and `line` loops over the outputs. The first window starts at `line_start`,
     * which may be negative, and each other one `line_stride` later. */
    tensor_cpu_loop line;
    int64_t line_cells, line_start, line_window, line_stride;
    /* Aligned scratch. It has TENSOR_CPU_RUNNING_VECTORS for each window that can share a cell. */
    char *suffixes;
} tensor_cpu_fold;
typedef void (*tensor_cpu_fold_kernel)(const tensor_cpu_fold *job);

/* Prefetches for each vector written, by a kernel that goes straight from data to results. */
#define TENSOR_CPU_DIRECT_FETCHES(vector_bytes) ((vector_bytes) / 16)

#define TENSOR_CPU_RUNNING_VECTORS 4

typedef enum tensor_cpu_form {
    TENSOR_CPU_DIRECT, /* Data to results, with one weight. */
    TENSOR_CPU_WIDEN,  /* Data to partial results. */
    TENSOR_CPU_NARROW, /* Partial results to results. */
    TENSOR_CPU_PAIRS,  /* As DIRECT, where each tap is a pair and the run moves a pair at a time. */
    TENSOR_CPU_GATED,  /* As NARROW, with `gates` that start again with each run. */

    /* Running folds, whose cost does not depend on the window. They read whole vectors. */
    TENSOR_CPU_RUNNING_WIDEN,  /* As WIDEN. */
    TENSOR_CPU_RUNNING_NARROW, /* As NARROW, with one weight. */

    /* These write partial results to scratch, in order, and may overrun by up to a vector. */
    TENSOR_CPU_ACROSS, /* Folds each run down to one vector. */
    TENSOR_CPU_EVENS,  /* As WIDEN, but keeps only elements 0, 2, 4... Not for converting kinds. */

    TENSOR_CPU_FORM_COUNT
} tensor_cpu_form;

struct tensor_cpu_fold_kernels {
    tensor_cpu_fold_kernel by[TENSOR_CPU_KIND_COUNT][TENSOR_CPU_FORM_COUNT];
};

#endif
