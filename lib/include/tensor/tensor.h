/* Tensors, devices and the operations on single tensors.
 *
 * Errors. A call that can fail returns a status, and tensor_last_error() gives the cause. A refused
 * call changes no tensor. The library never prints, exits or aborts.
 *
 * Threads. Calls may run at once unless one of them writes or resizes storage that another uses.
 *
 * Order. Work on a device may still be queued when a call returns. Calls on one device handle take
 * effect in order, and a copy to or from another device is complete when it returns.
 *
 * Floating point. The CPU and CUDA ports give the same results in any floating-point mode of the
 * caller's, such as flush-to-zero, and leave that mode as it was.
 *
 * Outputs. An output made by tensor_new() or tensor_new_pinned() is resized to fit. A view, or a
 * tensor that wraps memory, must fit already. An output keeps its type.
 *
 * Options. Fill an options struct with its initialiser, passing its size, and then change what
 * differs. Null stands for the defaults.
 */
#ifndef TENSOR_TENSOR_H
#define TENSOR_TENSOR_H

#include <stdbool.h>
#include <tensor/port.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENSOR_VERSION "1.1.0"

/* "Not given", in an integer option where 0 would be a value. */
#define TENSOR_AUTO INT64_MIN

typedef struct tensor tensor_t;
typedef struct tensor_device tensor_device;
typedef struct tensor_event tensor_event;

/* The cause of this thread's latest failure. Valid until its next call. */
const char *tensor_last_error(void);

/* Names such as "timeout", "bf16" and "sum". Null for a value out of range. */
const char *tensor_status_name(tensor_status status);
const char *tensor_dtype_name(tensor_dtype dtype);
const char *tensor_reduction_name(tensor_reduction reduction);

/* ---- Devices. Wherever a call takes a device, null is the host, with the CPU port. ---- */

/* The CPU port. Its options are "isa" (baseline, avx2, avx512 or neon: a cap on the instruction
 * set) and "threads". Their defaults come from TENSOR_ISA and TENSOR_THREADS, and otherwise are
 * the machine's best set and one thread. The forked child of a process that has threads uses one.
 */
const tensor_port *tensor_port_cpu(void);

typedef struct tensor_device_options {
    size_t size;
    int index;    /* Default 0. */
    void *stream; /* The caller's own, such as a cudaStream_t. Default: a new one. */
    const tensor_option *options; /* For the port. */
    int option_count;
} tensor_device_options;

/* Who has done the work that was asked of a device. */
typedef struct tensor_device_stats {
    size_t size;
    uint64_t port_requests; /* Requests that the port ran. */
    uint64_t host_requests; /* Conversions, packing and reductions done by the host instead. */
} tensor_device_stats;

void tensor_device_options_init(tensor_device_options *options, size_t size);
tensor_status tensor_device_count(const tensor_port *port, int *count);
tensor_status tensor_device_open(tensor_device **device, const tensor_port *port,
                                 const tensor_device_options *options);
/* The device lives on until its last tensor and communicator are freed. */
void tensor_device_close(tensor_device *device);
tensor_status tensor_device_synchronize(tensor_device *device);
const char *tensor_device_name(const tensor_device *device);
/* What the port declared. Null if the host cannot be opened, as with a bad TENSOR_ISA. */
const tensor_port_info *tensor_device_info(const tensor_device *device);
/* The host keeps no count. */
void tensor_device_get_stats(const tensor_device *device, tensor_device_stats *stats, size_t size);

/* ---- Making tensors. Strides are in elements, and null strides mean dense and row-major. ---- */

/* The contents start undefined. */
tensor_status tensor_new(tensor_t **tensor, tensor_device *device, tensor_dtype dtype, int ndim,
                         const int64_t *shape);
/* A host tensor in memory that `device` transfers without staging. */
tensor_status tensor_new_pinned(tensor_t **tensor, tensor_device *device, tensor_dtype dtype,
                                int ndim, const int64_t *shape);
/* The caller's memory, which must be aligned to the element and outlive the tensor, its views and
 * the work queued on them: freeing the tensor need not wait for that. `data` is the element whose
 * coordinates are all 0. */
tensor_status tensor_wrap(tensor_t **tensor, tensor_device *device, void *data, tensor_dtype dtype,
                          int ndim, const int64_t *shape, const int64_t *strides);
/* Storage lives until its last tensor or view is freed. Null is ignored. */
void tensor_free(tensor_t *tensor);

/* ---- Views share storage with their base, and are freed like any tensor. ---- */

/* Elements start, start + step, ... along `dim`, up to but excluding `stop`. With a negative step,
 * a stop of -1 reaches element 0. Indices do not wrap around. */
tensor_status tensor_slice(tensor_t **view, const tensor_t *base, int dim, int64_t start,
                           int64_t stop, int64_t step);
tensor_status tensor_transpose(tensor_t **view, const tensor_t *base, int dim0, int dim1);
/* The same elements in the same order. Refused where the strides would need a copy. */
tensor_status tensor_reshape(tensor_t **view, const tensor_t *base, int ndim, const int64_t *shape);
/* Any type and geometry inside the storage, starting `byte_offset` from the base's data. */
tensor_status tensor_view(tensor_t **view, const tensor_t *base, int64_t byte_offset,
                          tensor_dtype dtype, int ndim, const int64_t *shape,
                          const int64_t *strides);

/* Reuses the storage if it is large enough. If it grows, its bytes are kept and its views stay
 * valid, though tensor_data() may change. Growing by small steps takes linear time in all, for up
 * to half as much memory again. Wrapped memory never grows, and storage that is in flight or
 * exported cannot be resized. Strides must not be negative. */
tensor_status tensor_resize(tensor_t *tensor, int ndim, const int64_t *shape,
                            const int64_t *strides);

/* ---- Properties. The tensor must not be null. ---- */

int tensor_ndim(const tensor_t *tensor);
const int64_t *tensor_shape(const tensor_t *tensor);
const int64_t *tensor_strides(const tensor_t *tensor);
int64_t tensor_numel(const tensor_t *tensor);
size_t tensor_nbytes(const tensor_t *tensor); /* Of the view, never of its storage. */
bool tensor_is_contiguous(const tensor_t *tensor);
tensor_dtype tensor_get_dtype(const tensor_t *tensor);
tensor_device *tensor_get_device(const tensor_t *tensor); /* Null: the host. */
/* The first element, as an address on the tensor's device. Null if the port has no addresses. */
void *tensor_data(const tensor_t *tensor);

/* ---- Operations. No two elements of an output may share memory. ---- */

/* The value is converted as by tensor_copy(), from f64 or from i64. */
tensor_status tensor_fill(tensor_t *tensor, double value);
tensor_status tensor_fill_int(tensor_t *tensor, int64_t value);
/* Equal shapes; any strides, types and devices. The two are the same view, or do not overlap. */
tensor_status tensor_copy(tensor_t *to, const tensor_t *from);
/* In place. Integers truncate toward zero. */
tensor_status tensor_divide(tensor_t *tensor, int64_t divisor);
/* In place, floats only. */
tensor_status tensor_scale(tensor_t *tensor, double factor);

/* Starts a copy. Leave both tensors alone until the event has been waited for. A copy between host
 * and device overlaps other work when both sides are dense, of one type, and the host is pinned. */
tensor_status tensor_copy_async(tensor_t *to, const tensor_t *from, tensor_event **event);
tensor_status tensor_event_test(tensor_event *event, bool *done);
/* Completes the copy and frees the event, even on failure. Call it once for every event. */
tensor_status tensor_event_wait(tensor_event *event);

#ifdef __cplusplus
}
#endif

#endif
