/* Arithmetic with a given behaviour. A double holds any float, and has the room to round a sum,
 * product or quotient of two narrower ones as their own type would. */
#ifndef REFERENCE_ARITHMETIC_H
#define REFERENCE_ARITHMETIC_H

#include "reference.h"

typedef __int128 whole;

typedef struct numerics {
    const behaviour *m;
    tensor_dtype dtype, accumulator;
    bool flushes;
    bool drops_nan; /* In min and max. */
    bool saturates; /* By convention, in a float result that is not simply one of the inputs. */
} numerics;

typedef union number {
    double real;
    whole integer;
} number;

typedef number combiner(const numerics *n, number left, number right);

tensor_dtype declared_accumulator(const behaviour *m, tensor_dtype dtype);
numerics numerics_of(const behaviour *m, tensor_dtype dtype);
/* Takes the accumulator that the conventions give to calls whose names start so. */
void keep_accumulator(numerics *n, const char *name);

/* An element's value as arithmetic sees it, and the element for a float result. */
double read_real(const numerics *n, uint64_t bits);
whole read_integer(const numerics *n, uint64_t bits);
uint64_t write_real(const numerics *n, long double value);

long double as_type(tensor_dtype dtype, long double value);
/* These round to the accumulator. */
double rounded(const numerics *n, long double value);
double quotient(const numerics *n, double dividend, int64_t divisor);
double power(const numerics *n, double base, double exponent);
combiner add_reals, multiply_reals;

/* Whether `x` takes the place of `best` in a max, or with a `sign` of -1 in a min. */
bool supersedes(const numerics *n, double x, double best, int sign);
/* Combines the terms in the behaviour's order, overwriting them. `element` turns a ring. */
number fold(const numerics *n, combiner *combine, number *terms, int64_t count, int64_t element);

uint64_t wrapped(tensor_dtype dtype, whole value);
whole saturated(tensor_dtype dtype, whole value);
whole integer_quotient(const behaviour *m, whole dividend, whole divisor);
/* requantise.c: an integer average, not yet saturated. `sum` is of the cells less the zero point,
 * and `padding` counts the other cells of the divisor. */
whole requantised(const tensor_port_pool *r, const behaviour *m, whole sum, int64_t divisor,
                  int64_t padding);
/* An element that is only moved. */
uint64_t moved_bits(const numerics *n, uint64_t bits);
/* Applies the faults that spoil a whole output. */
static inline answer delivered(const behaviour *m, answer a)
{
    a.skipped |= m->fault == FAULT_OUTPUT_UNWRITTEN;
    return m->fault == FAULT_OUTPUT_ZEROED ? (answer){0} : a;
}

#endif
