/* The floor of a pooling row: the time just to read its inputs and write its outputs. */
#ifndef CONFORM_BENCH_FLOOR_H
#define CONFORM_BENCH_FLOOR_H

#include <tensor/tensor.h>

typedef struct floor_job {
    tensor_t *reads[2], *writes[2]; /* At most one of the two has a second tensor: the indices. */
    tensor_t *halves[2];            /* For a floor in device memory. The caller frees them. */
} floor_job;

/* Call it once the tensors are set. */
tensor_status floor_prepare(floor_job *job, tensor_device *device);
tensor_status floor_run(const floor_job *job, tensor_device *device);

#endif
