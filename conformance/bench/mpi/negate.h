/* Rewrites a call's inputs. A program has just written what it sends, so the data lies changed in
 * its own core's cache, and in no other's. Negating does that, and keeps the data random. */
#ifndef CONFORM_BENCH_NEGATE_H
#define CONFORM_BENCH_NEGATE_H

#include <tensor/tensor.h>

typedef struct negation {
    struct negated *parts;
    int count;
    tensor_device *device; /* Null if the host can write the tensors. */
    double value;          /* What a device's tensors are filled with instead. */
} negation;

/* Of dense float tensors that are all on `device`, or on the host if that is null. */
negation negation_of(tensor_t *const *tensors, int count, tensor_device *device);
tensor_status negate(negation *n);
void negation_free(negation *n);

#endif
