/* The seam between the drivers, which are compiled once, and the kernels in kernels/, which are
 * compiled for each instruction set. A kernel takes one job, and each file exports one table. */
#ifndef TENSOR_CPU_KERNELS_H
#define TENSOR_CPU_KERNELS_H

#include "core/dtype.h"

#define TENSOR_CPU_REDUCTIONS (TENSOR_XOR + 1)
#define TENSOR_CPU_WIDEST_VECTOR 64

/* Bytes in an element and in its accumulator, as the int that the vector code takes. */
#define tensor_cpu_size(dtype) (tensor_dtypes[dtype].size)
#define tensor_cpu_accumulator_size(dtype) tensor_cpu_size(tensor_dtypes[dtype].accumulator)

/* ---- combine.c ---- */

/* to = left op right, over dense vectors. `to` may be a source whose elements have its size. */
typedef struct tensor_cpu_combine {
    char *to;
    const char *left, *right; /* `right` may be null. */
    int64_t count;
    bool widen, finish;                  /* As in tensor_port_reduce. */
    double prescale, divisor, postscale; /* 1: none. */
} tensor_cpu_combine;
typedef void (*tensor_cpu_combine_kernel)(const tensor_cpu_combine *job);

typedef struct tensor_cpu_combine_kernels {
    tensor_cpu_combine_kernel by[TENSOR_DTYPE_COUNT][TENSOR_CPU_REDUCTIONS];
} tensor_cpu_combine_kernels;

/* ---- What the pooling kernels share ---- */

#define TENSOR_CPU_LINE 64

/* Asks for a line in the cache of that level, 1 or 2. Any address will do. */
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
#define tensor_cpu_prefetch(address, level) __builtin_prefetch((void *)(address), 0, 4 - (level))

/* One loop of a nest, with the bytes by which each turn moves each of the job's arrays. */
#define TENSOR_CPU_ARRAYS 4
typedef struct tensor_cpu_loop {
    int64_t count;
    int64_t step[TENSOR_CPU_ARRAYS];
} tensor_cpu_loop;

/* pool.accuracy lets a term pass through 256 additions, besides those of a tree. Folds, of which
 * two may follow each other, add half that many terms in a chain and then add in pairs. */
#define TENSOR_CPU_LONGEST_CHAIN 128

/* A sum whose terms arrive one at a time cannot add in pairs. If they are many it has a carry: a
 * second accumulator that keeps what each addition rounds away, and so doubles the precision. */
#define tensor_cpu_needs_carry(terms) ((terms) > 2 * TENSOR_CPU_LONGEST_CHAIN)

/* ---- fold.c ---- */

/* X(name, data type, bytes in a partial result, whether it is a max, the kind of its partials).
 * An internal kind is only ever partial, a plain kind is its own partial, and the rest convert.
 * The partial results of a float max are integer keys. */
#define TENSOR_CPU_INTERNAL_KINDS(X)                                                               \
    X(MAX_I16, I16, 2, true, MAX_I16)                                                              \
    X(MAX_I64, I64, 8, true, MAX_I64)                                                              \
    X(SUM_I16, I16, 2, false, SUM_I16)                                                             \
    X(SUM_I32, I32, 4, false, SUM_I32)                                                             \
    X(SUM_I64, I64, 8, false, SUM_I64)
#define TENSOR_CPU_PLAIN_KINDS(X)                                                                  \
    X(MAX_I8, I8, 1, true, MAX_I8)                                                                 \
    X(MAX_U8, U8, 1, true, MAX_U8)                                                                 \
    X(MAX_I32, I32, 4, true, MAX_I32)                                                              \
    X(SUM_F32, F32, 4, false, SUM_F32)                                                             \
    X(SUM_F64, F64, 8, false, SUM_F64)
#define TENSOR_CPU_CONVERTING_KINDS(X)                                                             \
    X(MAX_F16, F16, 2, true, MAX_I16)                                                              \
    X(MAX_BF16, BF16, 2, true, MAX_I16)                                                            \
    X(MAX_F32, F32, 4, true, MAX_I32)                                                              \
    X(MAX_F64, F64, 8, true, MAX_I64)                                                              \
    X(SUM_F16, F16, 4, false, SUM_F32)                                                             \
    X(SUM_BF16, BF16, 4, false, SUM_F32)                                                           \
    X(SUM_I8_IN_16, I8, 2, false, SUM_I16)                                                         \
    X(SUM_U8_IN_16, U8, 2, false, SUM_I16)                                                         \
    X(SUM_I8_IN_32, I8, 4, false, SUM_I32)                                                         \
    X(SUM_U8_IN_32, U8, 4, false, SUM_I32)                                                         \
    X(SUM_I8_IN_64, I8, 8, false, SUM_I64)                                                         \
    X(SUM_U8_IN_64, U8, 8, false, SUM_I64)                                                         \
    X(SUM_I32_IN_64, I32, 8, false, SUM_I64)
#define TENSOR_CPU_KINDS(X)                                                                        \
    TENSOR_CPU_INTERNAL_KINDS(X) TENSOR_CPU_PLAIN_KINDS(X) TENSOR_CPU_CONVERTING_KINDS(X)

#define TENSOR_CPU_KIND_NAME(name, ...) TENSOR_CPU_##name,
typedef enum tensor_cpu_kind {
    TENSOR_CPU_KINDS(TENSOR_CPU_KIND_NAME) TENSOR_CPU_KIND_COUNT
} tensor_cpu_kind;

/* How a sum becomes a result, in words the size of a partial result. A float is multiplied by
 * SCALE. An integer, less BIAS, is divided by DIVISOR. In 16 bits, division is by taking the high
 * half of a product with INVERSE, and then with SHIFT if the job says so; EVEN is 1 if ties occur.
 */
enum {
    TENSOR_CPU_SCALE = 0,
    TENSOR_CPU_DIVISOR = 0,
    TENSOR_CPU_INVERSE = 0,
    TENSOR_CPU_BIAS,
    TENSOR_CPU_EVEN,
    TENSOR_CPU_SHIFT,
    TENSOR_CPU_WEIGHT_WORDS
};
typedef struct tensor_cpu_weight {
    uint64_t word[TENSOR_CPU_WEIGHT_WORDS];
} tensor_cpu_weight;

/* Outputs along one axis whose windows have one size and are evenly spaced. */
typedef struct tensor_cpu_segment {
    int64_t start, outputs; /* The first output, and how many there are. */
    int64_t first, advance; /* The first cell of the first window, and from one to the next. */
    int64_t count, padded;  /* As in tensor_port_span, but a count may be 0. */
} tensor_cpu_segment;

enum { TENSOR_CPU_FROM, TENSOR_CPU_TO, TENSOR_CPU_WEIGHTS };

/* A window's cells along one axis, and the bytes from one to the next. */
typedef struct tensor_cpu_taps {
    int64_t count, step;
} tensor_cpu_taps;

/* Each element of a run of `length` becomes the max or sum of the same element of every tap. */
typedef struct tensor_cpu_fold {
    const char *from;
    char *to;
    uintptr_t readable_end; /* A short run may be read as a whole vector that ends before this. */
    int64_t length;
    tensor_cpu_loop outer, inner; /* Repeat the run. */
    tensor_cpu_taps taps[TENSOR_MAX_SPATIAL];

    tensor_cpu_weight weight;
    const char *weights; /* If set, a weight for each element, with words `weights_gap` apart. */
    int64_t weights_gap;
    /* For each tap but the middle one, `weights_gap` apart: the identity for elements that must not
     * take that tap, and its complement for the rest. */
    const char *gates;
    int64_t addend; /* Added to an integer quotient. */
    bool shifts;

    /* Each vector written moves a prefetch through the input that comes next. */
    uintptr_t ahead;
    int64_t ahead_step;

    /* For the running forms: the outputs along a line of `line_cells` cells, which take the place
     * of the taps. The first window starts at `line_start`, which may be negative. */
    tensor_cpu_loop line;
    int64_t line_cells, line_start, line_window;

    const tensor_cpu_segment *segments; /* For TENSOR_CPU_PIXELS. */
    int64_t segment_count;
} tensor_cpu_fold;
typedef void (*tensor_cpu_fold_kernel)(const tensor_cpu_fold *job);

/* The prefetches for each vector, in the forms that go from data to results. The others have one.
 */
#define TENSOR_CPU_DIRECT_FETCHES(vector_bytes) ((vector_bytes) / 16)

#define TENSOR_CPU_PIXEL_BYTES 16 /* The widest pixel that TENSOR_CPU_PIXELS takes. */

typedef enum tensor_cpu_form {
    TENSOR_CPU_DIRECT, /* Data to results, with one weight. */
    TENSOR_CPU_WIDEN,  /* Data to partial results. */
    TENSOR_CPU_NARROW, /* Partial results to results. */
    TENSOR_CPU_PAIRS,  /* As DIRECT, where each tap is a pair and the run moves a pair at a time. */
    TENSOR_CPU_GATED,  /* As NARROW, with `gates` that start again with each run. */
    TENSOR_CPU_RUNNING_WIDEN,  /* A max at stride 1, from partial results to partial results... */
    TENSOR_CPU_RUNNING_NARROW, /* ...or to results. They read whole vectors, from scratch. */
    /* The rest write partial results to scratch, in order, and may spill up to a vector. */
    TENSOR_CPU_ACROSS, /* A vector per window, whose lanes share out its rows of `length`. */
    TENSOR_CPU_EVENS,  /* As WIDEN, keeping elements 0, 2, 4... Not for converting kinds. */
    TENSOR_CPU_PIXELS, /* Pools `outer` rows of pixels of up to 16 bytes. Not for converting kinds.
                        */
    TENSOR_CPU_FORM_COUNT
} tensor_cpu_form;

typedef struct tensor_cpu_fold_kernels {
    tensor_cpu_fold_kernel by[TENSOR_CPU_KIND_COUNT][TENSOR_CPU_FORM_COUNT];
    /* Puts a zero after each f32 of `inner` rows. It may write more zeros past a row's end. */
    tensor_cpu_fold_kernel stuff;
} tensor_cpu_fold_kernels;

/* ---- window.c ---- */

/* Argmax writes the values and the indices, and CELL counts cells of the plane, not bytes. Its
 * gradient reads those two, and adds to accumulators in the input's place. Lp writes the values.
 * Its gradient reads the output's gradient from them, and adds to the sums. */
enum {
    TENSOR_CPU_INPUT,
    TENSOR_CPU_VALUES,
    TENSOR_CPU_INDICES,
    TENSOR_CPU_SUMS = TENSOR_CPU_INDICES,
    TENSOR_CPU_CELL
};

/* A prefetch that moves `step` bytes through memory for each value that is done. */
typedef struct tensor_cpu_ahead {
    uintptr_t at;
    int64_t step;
} tensor_cpu_ahead;

#define TENSOR_CPU_MOST_GRADIENT_TAPS 16

/* Windows of one size, with a lane for each. */
typedef struct tensor_cpu_windows {
    char *at[TENSOR_CPU_CELL];
    int64_t cell;
    tensor_cpu_loop repeat, lanes;
    tensor_cpu_loop taps[TENSOR_MAX_SPATIAL];
    double p;
    double trusted;          /* Lp leaves alone a finite value that is at least this. */
    int64_t carry_gap;       /* For Lp's gradient: from a sum to its carry, or 0 if it has none. */
    tensor_cpu_ahead *ahead; /* For the gradient of max. */
} tensor_cpu_windows;
typedef void (*tensor_cpu_window_kernel)(const tensor_cpu_windows *job);

/* data = abs(data) ^ exponent, over whole vectors of accumulators. */
typedef struct tensor_cpu_power {
    char *data;
    int64_t count;
    double exponent;
    double least, most;
    bool *passed; /* Is told whether any magnitude but 0 was outside those two. */
} tensor_cpu_power;
typedef void (*tensor_cpu_power_kernel)(const tensor_cpu_power *job);

typedef struct tensor_cpu_window_kernels {
    tensor_cpu_window_kernel argmax[TENSOR_DTYPE_COUNT]; /* For a plane of up to 2^31 cells. */
    tensor_cpu_window_kernel argmax_far[TENSOR_DTYPE_COUNT];
    /* For a plane of up to 2^31 cells, a few taps and dense channels. Not for f64. */
    tensor_cpu_window_kernel max_gradient[TENSOR_DTYPE_COUNT];
    tensor_cpu_window_kernel lp[TENSOR_DTYPE_COUNT];
    tensor_cpu_window_kernel lp_gradient[TENSOR_DTYPE_COUNT];
    tensor_cpu_power_kernel power[TENSOR_DTYPE_COUNT];
} tensor_cpu_window_kernels;

/* ---- The tables of each instruction set ---- */

#ifndef TENSOR_CPU_ISA
#define TENSOR_CPU_ISA baseline
#endif
#define TENSOR_CPU_PASTE(file, isa) tensor_cpu_##file##_##isa
#define TENSOR_CPU_TABLE_OF(file, isa) TENSOR_CPU_PASTE(file, isa)
#define TENSOR_CPU_TABLE(file) TENSOR_CPU_TABLE_OF(file, TENSOR_CPU_ISA)

#define TENSOR_CPU_DECLARE_TABLES(isa)                                                             \
    extern const tensor_cpu_combine_kernels tensor_cpu_combine_##isa;                              \
    extern const tensor_cpu_fold_kernels tensor_cpu_fold_##isa;                                    \
    extern const tensor_cpu_window_kernels tensor_cpu_window_##isa
TENSOR_CPU_DECLARE_TABLES(baseline);
TENSOR_CPU_DECLARE_TABLES(avx2);
TENSOR_CPU_DECLARE_TABLES(avx512);
TENSOR_CPU_DECLARE_TABLES(neon);

#endif
