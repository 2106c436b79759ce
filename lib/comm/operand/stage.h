/* Staging buffers, for tensors that MPI cannot address. */
#ifndef TENSOR_COMM_OPERAND_STAGE_H
#define TENSOR_COMM_OPERAND_STAGE_H

#include "operand.h"

/* Where bytes wait between a tensor and MPI. */
typedef struct tensor_stage {
    tensor_storage *host; /* Pinned, for a staged device. */
    tensor_storage *work; /* On a staged device. */
} tensor_stage;

/* Reuses the buffers if they are large enough. A staged device's are borrowed from it, so no copy
 * may be in flight in either call. */
tensor_status tensor_stage_reserve(tensor_stage *stage, tensor_device *device, int64_t host_bytes,
                                   int64_t work_bytes);
void tensor_stage_release(tensor_stage *stage);

#endif
