/* The library's one table of data types, and which reductions are legal for each.
 *
 * Nothing may classify a type by its place in the enum. Ask for a trait, or write a switch that
 * lists every type and has no default, so that a new type fails to compile until it is handled.
 *
 * This header is C and C++, and needs no object file. A trait of a constant type is a constant to
 * the optimiser. Except where stated, a function's arguments must be valid. */
#ifndef TENSOR_CORE_DTYPE_H
#define TENSOR_CORE_DTYPE_H

#include <stdbool.h>
#include <tensor/port.h>

/* One row for each type, in the enum's order. The columns are those of tensor_dtype_traits. */
/* clang-format off */
#define TENSOR_DTYPES(X)                                                                           \
    /* type   name      size kind      accumulator poolable  since pooled_since */                 \
    X(F16,    "f16",    2,   FLOAT,    F32,        true,    0,    0)                               \
    X(BF16,   "bf16",   2,   FLOAT,    F32,        true,    0,    0)                               \
    X(F32,    "f32",    4,   FLOAT,    F32,        true,    0,    0)                               \
    X(F64,    "f64",    8,   FLOAT,    F64,        true,    0,    0)                               \
    X(I8,     "i8",     1,   SIGNED,   I8,         true,    0,    0)                               \
    X(U8,     "u8",     1,   UNSIGNED, U8,         true,    0,    0)                               \
    X(I16,    "i16",    2,   SIGNED,   I16,        true,    0,    1)                               \
    X(U16,    "u16",    2,   UNSIGNED, U16,        false,   0,    0)                               \
    X(I32,    "i32",    4,   SIGNED,   I32,        true,    0,    0)                               \
    X(U32,    "u32",    4,   UNSIGNED, U32,        false,   0,    0)                               \
    X(I64,    "i64",    8,   SIGNED,   I64,        false,   0,    0)                               \
    X(U64,    "u64",    8,   UNSIGNED, U64,        false,   0,    0)                               \
    X(BOOL,   "bool",   1,   BOOL,     BOOL,       false,   0,    0)                               \
    X(F8E4M3, "f8e4m3", 1,   FLOAT,    F32,        true,    1,    1)                               \
    X(F8E5M2, "f8e5m2", 1,   FLOAT,    F32,        true,    1,    1)
/* clang-format on */

/* For the types that a switch treats alike, as in `case TENSOR_ANY_INTEGER:`. */
/* clang-format off */
#define TENSOR_ANY_FLOAT TENSOR_F16: case TENSOR_BF16: case TENSOR_F32: case TENSOR_F64: \
                         case TENSOR_F8E4M3: case TENSOR_F8E5M2
#define TENSOR_ANY_INTEGER TENSOR_I8: case TENSOR_U8: case TENSOR_I16: case TENSOR_U16: \
                           case TENSOR_I32: case TENSOR_U32: case TENSOR_I64: case TENSOR_U64
/* clang-format on */

typedef enum tensor_dtype_kind {
    TENSOR_KIND_FLOAT,
    TENSOR_KIND_SIGNED,
    TENSOR_KIND_UNSIGNED,
    TENSOR_KIND_BOOL
} tensor_dtype_kind;

typedef struct tensor_dtype_traits {
    const char *name;
    int size; /* In bytes. */
    tensor_dtype_kind kind;
    tensor_dtype accumulator; /* The type in which a reduction adds and multiplies. */
    bool poolable;
    /* The least minor version of a port that knows the type, and that knows it in pooling. */
    uint32_t since, pooled_since;
} tensor_dtype_traits;

#define TENSOR_DTYPE_ROW(type, ...) TENSOR_ROW_##type,
enum { TENSOR_DTYPES(TENSOR_DTYPE_ROW) TENSOR_DTYPE_COUNT };
#undef TENSOR_DTYPE_ROW

/* Takes any value. Its switch is what fails to compile if the table lacks a type. */
static inline bool tensor_dtype_is_valid(tensor_dtype dtype)
{
#define TENSOR_DTYPE_CASE(type, ...) case TENSOR_##type:
    switch (dtype) {
        TENSOR_DTYPES(TENSOR_DTYPE_CASE)
        return true;
    }
#undef TENSOR_DTYPE_CASE
    return false;
}

#define TENSOR_DTYPE_TRAITS(type, name, size, kind, accumulator, ...)                              \
    {name, size, TENSOR_KIND_##kind, TENSOR_##accumulator, __VA_ARGS__},
static const tensor_dtype_traits tensor_dtypes[] = {TENSOR_DTYPES(TENSOR_DTYPE_TRAITS)};
#undef TENSOR_DTYPE_TRAITS

/* The vector kernels branch on these, and compile best if that is settled before other inlining. */
#define TENSOR_TRAIT static inline __attribute__((always_inline))

TENSOR_TRAIT bool tensor_dtype_is_float(tensor_dtype dtype)
{
    return tensor_dtypes[dtype].kind == TENSOR_KIND_FLOAT;
}

/* Whether it is a signed integer. */
TENSOR_TRAIT bool tensor_dtype_is_signed(tensor_dtype dtype)
{
    return tensor_dtypes[dtype].kind == TENSOR_KIND_SIGNED;
}

/* Bool is not an integer, here or below. */
TENSOR_TRAIT bool tensor_dtype_is_unsigned(tensor_dtype dtype)
{
    return tensor_dtypes[dtype].kind == TENSOR_KIND_UNSIGNED;
}

TENSOR_TRAIT bool tensor_dtype_is_integer(tensor_dtype dtype)
{
    return tensor_dtype_is_signed(dtype) || tensor_dtype_is_unsigned(dtype);
}

static inline tensor_dtype tensor_dtype_accumulator(tensor_dtype dtype)
{
    return tensor_dtypes[dtype].accumulator;
}

/* The unsigned integer of the same size. */
static inline tensor_dtype tensor_dtype_unsigned(tensor_dtype dtype)
{
    const int size = tensor_dtypes[dtype].size;
    return size == 1 ? TENSOR_U8 : size == 2 ? TENSOR_U16 : size == 4 ? TENSOR_U32 : TENSOR_U64;
}

/* ---- Reductions ---- */

typedef enum tensor_reduction_kind {
    TENSOR_NOT_A_REDUCTION,
    TENSOR_ARITHMETIC, /* sum, prod, avg */
    TENSOR_ORDERING,   /* min, max */
    TENSOR_BITWISE     /* and, or, xor */
} tensor_reduction_kind;

/* Takes any value, as do the next two. */
static inline tensor_reduction_kind tensor_reduction_kind_of(tensor_reduction reduction)
{
    switch (reduction) {
    case TENSOR_SUM:
    case TENSOR_PROD:
    case TENSOR_AVG: return TENSOR_ARITHMETIC;
    case TENSOR_MIN:
    case TENSOR_MAX: return TENSOR_ORDERING;
    case TENSOR_AND:
    case TENSOR_OR:
    case TENSOR_XOR: return TENSOR_BITWISE;
    }
    return TENSOR_NOT_A_REDUCTION;
}

static inline bool tensor_reduction_is_valid(tensor_reduction reduction)
{
    return tensor_reduction_kind_of(reduction) != TENSOR_NOT_A_REDUCTION;
}

static inline bool tensor_reduction_is_bitwise(tensor_reduction reduction)
{
    return tensor_reduction_kind_of(reduction) == TENSOR_BITWISE;
}

/* Integers take every reduction, bool only the bitwise ones, and floats all but those. The
 * reduction may be any value. */
static inline bool tensor_reduction_is_legal(tensor_reduction reduction, tensor_dtype dtype)
{
    if (tensor_reduction_is_bitwise(reduction))
        return tensor_dtype_is_integer(dtype) || dtype == TENSOR_BOOL;
    return tensor_reduction_is_valid(reduction) &&
           (tensor_dtype_is_integer(dtype) || tensor_dtype_is_float(dtype));
}

#endif
