/* The error bounds of docs/spec.md, as far as families share them. */
#ifndef CONFORM_BOUND_H
#define CONFORM_BOUND_H

#include "base/dtype.h"

/* What one element of a result may be. */
typedef struct bound {
    bool judged;        /* False where some legal order could overflow. */
    long double value;  /* The result in extended precision. */
    long double radius; /* How far from the exact result the accumulator may end. */
    bool may_lose_nan;  /* A term may underflow into a case where the rule drops it. */
    bool by_convention; /* A convention has changed the value, so no golden holds it. */
    bool is_exact;      /* No order of the terms rounds anything, so even a tie has one result. */
    bool may_be_zero;   /* A factor may be flushed. */
} bound;

/* What a port declares if it does as the rules ask. */
extern const tensor_port_info numerics_of_the_rules;

/* A quotient may be a product with the rounded reciprocal of the rounded divisor. */
#define DIVIDE_ROUNDINGS 3

typedef struct arithmetic {
    long double unit;      /* The relative error of one rounding. */
    long double underflow; /* The absolute error of one operation near zero. */
    long double largest;
    int conversions; /* 1 if an input rounds on its way into the accumulator. */
    bool flushes;
    /* An 8-bit float's subnormals are too large to count as an underflow in every step. If they are
     * flushed, an input below this may vanish instead. Otherwise it is 0. */
    long double vanishes_below;
    bool any_order; /* A term may pass through every addition of its sum. */
} arithmetic;

arithmetic arithmetic_of(tensor_dtype dtype, const tensor_port_info *info);
/* The same numerics, but each type is its own accumulator. */
tensor_port_info with_narrow_accumulators(const tensor_port_info *info);
/* (1 + unit)^roundings - 1 */
long double compounded(const arithmetic *a, long double roundings);

/* The size of an input if it may vanish, and otherwise 0. */
long double vanishing(const arithmetic *a, long double input);

/* The most additions that a term of a sum of `count` passes through. */
int64_t additions_in(const arithmetic *a, int64_t count);

/* Terms on their way into a sum. */
typedef struct terms {
    long double sum, positive, negative; /* The last two add the sizes of finite terms. */
    long double excess; /* What rounding has added to `sum`, to be taken off the next term. */
    int64_t count;
} terms;

void add_term(terms *t, long double term);
/* The bound on the sum times `factor`, where each term meets `extra` roundings besides the
 * additions and the conversion. */
bound sum_bound(const arithmetic *a, const terms *t, int extra, long double factor);
/* The lowest bit that is set in a float. Zero and what is not finite have an infinite one. */
long double grain_of(long double x);
/* Whether a sum of terms with this least grain is exact in any order, also when each is first
 * divided by `divisor`. Only 8-bit floats are asked, whose sums are often ties. */
bool adds_exactly(const arithmetic *a, const terms *t, long double grain, long double divisor);

#endif
