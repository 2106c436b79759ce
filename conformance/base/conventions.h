/* The ways in which a library's own specification may differ from docs/spec.md. A profile declares
 * them, and docs/profiles.md says what each means. */
#ifndef CONFORM_CONVENTIONS_H
#define CONFORM_CONVENTIONS_H

#include "dtype.h"

#include <stdio.h>

/* X(ID, key, the rules' own choice, the others). Those that fix the result come before those that
 * allow several. */
/* clang-format off */
#define CONVENTION_LIST(X) \
    X(SUBNORMALS, "subnormals", KEPT, FLUSHED) \
    X(BOOL_BYTES, "bool", LOGICAL, RAW) \
    X(TO_INTEGER_ROUNDING, "tensor.to_integer.rounding", TOWARD_ZERO, TO_EVEN) \
    X(TO_INTEGER_OVERFLOW, "tensor.to_integer.overflow", SATURATES, UNSPECIFIED) \
    X(TO_INTEGER_NAN, "tensor.to_integer.nan", ZERO, UNSPECIFIED) \
    X(TO_FLOAT, "tensor.to_float", DIRECT, THROUGH_F32) \
    X(DIVISION, "tensor.divide", DIRECT, RECIPROCAL) \
    X(MAX_NAN, "pool.max.nan", PROPAGATES, IGNORED, UNSPECIFIED) \
    X(INDEX_NAN, "pool.index.nan", FIRST, LAST, ANY) \
    X(INDEX_TIE, "pool.index.tie", FIRST, LAST, ANY) \
    X(AVERAGE_ROUNDING, "pool.integer.rounding", TO_EVEN, AWAY, UP, TOWARD_ZERO, DOWN) \
    X(LP_SIGN, "pool.lp.sign", ABSOLUTE, SIGNED) \
    X(LP_POWERS, "pool.lp.powers", SCALED, PLAIN, ROUNDED) \
    X(LP_TIES, "pool.lp.ties", SHARED, UNSPECIFIED) \
    X(UNPOOL_DUPLICATES, "pool.unpool.duplicates", LAST, FIRST, ANY) \
    X(MIN_MAX_NAN, "coll.min_max.nan", PROPAGATES, IGNORED, UNSPECIFIED) \
    X(INTEGER_OVERFLOW, "coll.integer.overflow", WRAPS, UNSPECIFIED) \
    X(E4M3_OVERFLOW, "f8e4m3.overflow", TO_NAN, SATURATES) \
    X(E5M2_OVERFLOW, "f8e5m2.overflow", TO_INFINITY, SATURATES) \
    X(RESCALE_ROUNDING, "pool.rescale.rounding", ONCE, TWICE) \
    X(RANK_AVERAGE, "coll.avg", DIVIDED, PREMULTIPLIED)

#define CHOICE_LIST(X) \
    X(ABSOLUTE, "absolute") X(ANY, "any") X(AWAY, "half_away") X(DIRECT, "direct") \
    X(FIRST, "first") X(DOWN, "floor") X(FLUSHED, "flushed") X(IGNORED, "ignored") \
    X(KEPT, "kept") X(LAST, "last") X(LOGICAL, "logical") X(PLAIN, "plain") \
    X(PROPAGATES, "propagates") X(RAW, "raw") X(RECIPROCAL, "reciprocal") \
    X(ROUNDED, "rounded") \
    X(SATURATES, "saturates") X(SCALED, "scaled") X(SHARED, "shared") X(SIGNED, "signed") \
    X(THROUGH_F32, "through_f32") X(TO_EVEN, "half_even") X(TOWARD_ZERO, "toward_zero") \
    X(UNSPECIFIED, "unspecified") X(UP, "half_up") X(WRAPS, "wraps") X(ZERO, "zero") \
    X(TO_NAN, "nan") X(TO_INFINITY, "infinity") X(ONCE, "once") X(TWICE, "twice") \
    X(DIVIDED, "divided") X(PREMULTIPLIED, "premultiplied")
/* clang-format on */

#define CONVENTION_ENUMERATOR(id, ...) id,
typedef enum convention { CONVENTION_LIST(CONVENTION_ENUMERATOR) CONVENTION_COUNT } convention;
typedef enum convention_choice {
    BY_THE_RULES,
    CHOICE_LIST(CONVENTION_ENUMERATOR) CHOICE_COUNT
} convention_choice;

typedef struct convention_row {
    const char *key;
    convention_choice choices[6]; /* The rules' own first, and ended by 0. */
} convention_row;

extern const convention_row convention_table[CONVENTION_COUNT];
extern const char *const choice_names[CHOICE_COUNT];

/* The operations of `scope` add up floats of `dtype` in `accumulator`. */
typedef struct accumulator_rule {
    char scope[24]; /* A family or an operation, such as "coll" or "pool.avg". "": all. */
    tensor_dtype dtype, accumulator;
} accumulator_rule;

/* Plain data. Zeroed, it declares nothing. */
typedef struct conventions {
    /* A convention_choice for each. The rules' own is always held as BY_THE_RULES. */
    unsigned char of[CONVENTION_COUNT];
    int accumulator_count;
    const accumulator_rule *accumulators;
} conventions;

typedef unsigned convention_set;
#define BEARS(id) (1u << (id))

/* The convention on overflow that bears on a result of this type, if there is one. */
convention_set overflow_convention(tensor_dtype dtype);
bool saturates_floats(const conventions *c, tensor_dtype dtype);

/* Whether the choice gives one result in place of the rules'. The others allow several. */
bool fixes_result(convention_choice choice);
bool declares_any(const conventions *c);
/* Only the declarations that do. */
conventions fixing_conventions(const conventions *c);
/* The accumulator declared for calls whose names start like `name`, or else `otherwise`. */
tensor_dtype accumulator_for(const conventions *c, const char *name, tensor_dtype dtype,
                             tensor_dtype otherwise);

bool is_built_in_profile(const char *name);
/* Reads a built-in profile or a file. A flaw ends the program with its line. */
conventions load_profile(const char *name);

/* Gives each declaration as a line of a profile, such as "pool.index.nan = last". */
void list_conventions(const conventions *c, void (*put)(const char *line, void *context),
                      void *context);

#endif
