/* Exchanging tensors with other libraries through DLPack, without copying. If libtensor was built
 * without <dlpack/dlpack.h>, these calls give TENSOR_ERR_UNSUPPORTED.
 *
 * Prefer the versioned calls: only that form says whether memory may be written, so NumPy refuses
 * to give a read-only array in the other, and takes what it gets in the other as read-only. A
 * program needs the header of DLPack 1.0 or later to look inside that form; the library does not.
 *
 * TENSOR_F8E4M3 is DLPack 1.1's kDLFloat8_e4m3fn, and TENSOR_F8E5M2 is its kDLFloat8_e5m2.
 */
#ifndef TENSOR_DLPACK_H
#define TENSOR_DLPACK_H

#include <tensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Wraps memory that `device` can use: its own, pinned or managed memory for the host, and managed
 * memory for a CUDA device. On success the library owns `managed`, and calls its deleter when the
 * last view of the tensor is freed. On failure it stays the caller's. */
tensor_status tensor_from_dlpack(tensor_t **tensor, tensor_device *device,
                                 struct DLManagedTensor *managed);
/* Takes any version 1.x. With the read-only flag, the tensor and its views are refused as outputs.
 */
tensor_status tensor_from_dlpack_versioned(tensor_t **tensor, tensor_device *device,
                                           struct DLManagedTensorVersioned *managed);

/* Completes the device's queued work, and shares the tensor's memory. Until the deleter is called,
 * the storage stays alive and cannot be resized; the tensor itself may be freed. A read-only tensor
 * can leave only in the versioned form, with its flag. */
tensor_status tensor_to_dlpack(struct DLManagedTensor **managed, const tensor_t *tensor);
tensor_status tensor_to_dlpack_versioned(struct DLManagedTensorVersioned **managed,
                                         const tensor_t *tensor);

#ifdef __cplusplus
}
#endif

#endif
