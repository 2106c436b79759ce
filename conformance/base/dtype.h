/* The suite's one table of type traits. It shares nothing with the library's, so each checks the
 * other. */
#ifndef CONFORM_DTYPE_H
#define CONFORM_DTYPE_H

#include <stdbool.h>
#include <tensor/port.h>

typedef enum dtype_kind { KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED, KIND_BOOL } dtype_kind;

typedef struct float_format {
    int precision; /* Bits, the hidden one included. */
    long double smallest_normal, largest;
    bool lacks_infinity; /* Its one NaN of each sign has every other bit set. */
} float_format;

typedef struct dtype_traits {
    dtype_kind kind;
    int size; /* Bytes. */
    /* The rest is for floats alone. */
    tensor_dtype accumulator; /* The one that the rules ask for. */
    float_format format;
    uint64_t poison; /* Shows that an output was never written: see poison_for(). */
} dtype_traits;

/* X(type, members of its traits). dtype.c fails to compile if a type of port.h is missing. */
/* clang-format off */
#define DTYPE_LIST(X) \
    X(TENSOR_F16, KIND_FLOAT, 2, TENSOR_F32, {11, 0x1p-14L, 65504, false}, 0x7ead) \
    X(TENSOR_BF16, KIND_FLOAT, 2, TENSOR_F32, {8, FLT_MIN, 0x1.fep127L, false}, 0x7fed) \
    X(TENSOR_F32, KIND_FLOAT, 4, TENSOR_F32, {24, FLT_MIN, FLT_MAX, false}, 0x7fdead00) \
    X(TENSOR_F64, KIND_FLOAT, 8, TENSOR_F64, {53, DBL_MIN, DBL_MAX, false}, 0x7ffdead000000000) \
    X(TENSOR_I8, KIND_SIGNED, .size = 1) \
    X(TENSOR_U8, KIND_UNSIGNED, .size = 1) \
    X(TENSOR_I16, KIND_SIGNED, .size = 2) \
    X(TENSOR_U16, KIND_UNSIGNED, .size = 2) \
    X(TENSOR_I32, KIND_SIGNED, .size = 4) \
    X(TENSOR_U32, KIND_UNSIGNED, .size = 4) \
    X(TENSOR_I64, KIND_SIGNED, .size = 8) \
    X(TENSOR_U64, KIND_UNSIGNED, .size = 8) \
    X(TENSOR_BOOL, KIND_BOOL, .size = 1) \
    X(TENSOR_F8E4M3, KIND_FLOAT, 1, TENSOR_F32, {4, 0x1p-6L, 448, true}, 0x75) \
    X(TENSOR_F8E5M2, KIND_FLOAT, 1, TENSOR_F32, {3, 0x1p-14L, 57344, false}, 0xfd)
/* clang-format on */

/* For tables and for parsing. Never draw cases by it: see edition.h. */
#define DTYPE_PLACE(type, ...) LISTED_##type,
enum { DTYPE_LIST(DTYPE_PLACE) DTYPE_COUNT };

extern const dtype_traits dtype_table[DTYPE_COUNT];

static inline bool is_float(tensor_dtype dtype)
{
    return dtype_table[dtype].kind == KIND_FLOAT;
}

static inline bool is_signed(tensor_dtype dtype)
{
    return dtype_table[dtype].kind == KIND_SIGNED;
}

/* Whether it is a float that the rules accumulate in a wider type. */
static inline bool is_narrow_float(tensor_dtype dtype)
{
    return is_float(dtype) && dtype_table[dtype].accumulator != dtype;
}

static inline bool is_f8(tensor_dtype dtype)
{
    return is_float(dtype) && dtype_table[dtype].size == 1;
}

static inline const float_format *format_of(tensor_dtype dtype)
{
    return &dtype_table[dtype].format;
}

/* The types whose accumulators a port declares, in the order of tensor_port_info. */
extern const tensor_dtype declared_dtypes[4];
/* The type in which this port adds up floats of `dtype`. */
tensor_dtype accumulator_of(const tensor_port_info *info, tensor_dtype dtype);

/* The type of that name, in any letter case, or -1. */
int find_dtype(const char *name);

#endif
