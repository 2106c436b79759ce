/* The interface to the kernels in this folder, which are compiled once for each instruction set.
 * Their callers are compiled only once. A kernel takes one struct of arguments, its job, and each
 * source file exports one table of kernels. */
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

/* Prefetches into cache level 1 or 2. The address need not be valid. */
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
#define tensor_cpu_prefetch(address, level) __builtin_prefetch((void *)(address), 0, 4 - (level))

/* One loop of a nest. Each turn advances array i of the job by step[i] bytes. */
#define TENSOR_CPU_ARRAYS 4
typedef struct tensor_cpu_loop {
    int64_t count;
    int64_t step[TENSOR_CPU_ARRAYS];
} tensor_cpu_loop;

/* The rule pool.accuracy lets a term pass through 256 additions, besides those of a pairwise tree.
 * A sum may go through two folds, so each adds at most half that many terms one after another, and
 * adds those subtotals in pairs. */
#define TENSOR_CPU_LONGEST_CHAIN 128

/* A sum whose terms arrive one at a time cannot add in pairs. If they are many, it is a compensated
 * sum: a second accumulator, the carry, keeps what each addition rounds away. */
#define tensor_cpu_needs_carry(terms) ((terms) > 2 * TENSOR_CPU_LONGEST_CHAIN)

/* A stretch: outputs along one axis whose windows have the same size and are evenly spaced. */
typedef struct tensor_cpu_stretch {
    int64_t start, outputs; /* The first output, and how many there are. */
    int64_t first, advance; /* The first window's first cell, and the cells between windows. */
    int64_t count, padded;  /* As in tensor_port_span, but a count may be 0. */
} tensor_cpu_stretch;

enum { TENSOR_CPU_FROM, TENSOR_CPU_TO, TENSOR_CPU_WEIGHTS };

typedef struct tensor_cpu_fold_kernels tensor_cpu_fold_kernels;     /* fold/fold.h */
typedef struct tensor_cpu_window_kernels tensor_cpu_window_kernels; /* window.h */
typedef struct tensor_cpu_copy_kernels tensor_cpu_copy_kernels;     /* copy.h */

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
    extern const tensor_cpu_copy_kernels tensor_cpu_copy_##isa;                                    \
    extern const tensor_cpu_window_kernels tensor_cpu_window_##isa
TENSOR_CPU_DECLARE_TABLES(baseline);
TENSOR_CPU_DECLARE_TABLES(avx2);
TENSOR_CPU_DECLARE_TABLES(avx512);
TENSOR_CPU_DECLARE_TABLES(neon);

#endif
