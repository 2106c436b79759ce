/* The CUDA port. A program that calls these links with -lcublas and -lcudart; others need neither.
 *
 * Devices. The index in tensor_device_options is the CUDA runtime's, and `stream` is a cudaStream_t
 * of that GPU. Null makes a new stream; for the default stream, pass cudaStreamLegacy. Every call
 * leaves the thread's current device as it found it. With cudaStreamPerThread, a call goes on its
 * own thread's stream, and events keep the calls on one handle in order.
 *
 * Graphs. A call that only queues work may be captured. One that would wait for the stream is
 * refused with TENSOR_ERR_UNSUPPORTED, and the capture goes on.
 *
 * Memory. tensor_data() is a device address, and tensor_wrap() takes one that belongs to the same
 * GPU. Running out is TENSOR_ERR_MEMORY, and the device stays usable.
 *
 * Options. "cublas" is "on" (the default) or "off", which leaves all work to the port's kernels.
 */
#ifndef TENSOR_CUDA_H
#define TENSOR_CUDA_H

#include <tensor/port.h>

#ifdef __cplusplus
extern "C" {
#endif

const tensor_port *tensor_port_cuda(void);

/* For a port that copies that table and replaces some entries: the GPU of a call, and its
 * cudaStream_t, which is null if the call has no stream. */
int tensor_cuda_call_index(const tensor_port_call *call);
void *tensor_cuda_call_stream(const tensor_port_call *call);

#ifdef __cplusplus
}
#endif

#endif
