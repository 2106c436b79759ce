/* What an output holds before a call: in each element, a value that cannot be the right one. */
#ifndef CONFORM_POISON_H
#define CONFORM_POISON_H

#include "base/sample.h"

/* A sample of the same shape in which every element is plainly wrong. */
sample sample_poison(const sample *s);
uint64_t poison_for(tensor_dtype dtype, uint64_t expected);

#endif
