/* What the library's parts share: errors, devices, storage and the tensor itself. */
#ifndef TENSOR_CORE_H
#define TENSOR_CORE_H

#include "dtype.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tensor/tensor.h>

/* The most that a tensor spans. It leaves room to add two spans and an offset. */
#define TENSOR_MAX_BYTES (INT64_C(1) << 61)

static inline int64_t tensor_gcd(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* ---- Errors (status.c) ---- */

/* Sets this thread's message. The arguments may point into the current one. */
void tensor_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));
/* Sets the message and has the value `status`. A macro, so that analysers see the value. */
#define tensor_fail(status, ...) (tensor_set_error(__VA_ARGS__), (status))
/* Puts "context: " before the message if `status` is a failure. Returns `status`. */
static inline tensor_status tensor_explain(tensor_status status, const char *context)
{
    return status ? tensor_fail(status, "%s: %s", context, tensor_last_error()) : status;
}

typedef struct tensor_shape_text {
    char text[TENSOR_MAX_DIMS * 22 + 3];
} tensor_shape_text;
/* "[2, 3]" */
tensor_shape_text tensor_format_shape(int ndim, const int64_t *shape);

/* Option structs start with their size. `init` copies as much of `defaults` as the caller has room
 * for; `read` lays the caller's fields, if any, over defaults already in `options`. */
void tensor_options_init(void *options, size_t size, const void *defaults, size_t known);
tensor_status tensor_options_read(void *options, size_t known, const void *given);

/* ---- Devices (device.c) ---- */

typedef struct tensor_storage tensor_storage;

struct tensor_device {
    tensor_port port;         /* A full-length copy: entries that an older table lacks are null. */
    const tensor_port *table; /* The original, which tells whether two devices share a port. */
    tensor_port_info info;
    int index;
    void *state, *stream;
    void *side_stream; /* For non-blocking requests, if the port has one. */
    /* The device that a null pointer stands for. It is never closed, and counts nothing. */
    bool is_host;
    /* A failure of queued work that was found while freeing memory. */
    _Atomic tensor_status unreported;
    atomic_long references;
    _Atomic uint64_t port_requests, host_requests;
    /* Lists of storage that nothing refers to, and that holds no reference to the device. */
    pthread_mutex_t lock;
    tensor_storage *_Atomic idle;     /* To be borrowed again. */
    tensor_storage *_Atomic deferred; /* To be freed by a call that may wait. */
    tensor_storage *_Atomic captured; /* Freed during a capture, whose graph may use it. */
    tensor_device *next_unclosed;
};

/* Turns null into the host, which is opened on first use. */
tensor_status tensor_device_resolve(tensor_device **device);
tensor_device *tensor_device_retain(tensor_device *device);
/* Sends this thread's work to each device's side stream, or back. Returns the previous setting. */
bool tensor_set_aside(bool aside);
bool tensor_device_is_aside(const tensor_device *device);
/* The first argument for a port's entry. Pass the entry's result to tensor_port_result(). */
tensor_port_call tensor_device_call(const tensor_device *device);
/* Translates the status of an entry that does work. It is too late to refuse, so a refusal becomes
 * a failure. */
tensor_status tensor_port_result(const tensor_device *device, tensor_status status);
/* The status of a `_check` entry. */
tensor_status tensor_port_answer(const tensor_device *device, tensor_status status);
void tensor_device_count_work(tensor_device *device, bool by_host);

static inline bool tensor_device_has(const tensor_device *device, uint32_t flag)
{
    return (device->info.flags & flag) != 0;
}

/* Whether the port is recent enough to be told of a type. */
static inline bool tensor_device_knows(const tensor_device *device, tensor_dtype dtype)
{
    return tensor_dtypes[dtype].since <= device->port.minor;
}

/* The type to tell the port of in a request that only moves elements. */
static inline tensor_dtype tensor_device_moves_as(const tensor_device *device, tensor_dtype dtype)
{
    return tensor_device_knows(device, dtype) ? dtype : tensor_dtype_unsigned(dtype);
}

/* Refuses a request that the port is too old for. `feature` names what it cannot know. */
tensor_status tensor_device_predates(const tensor_device *device, const char *feature);

/* ---- A device's queue (queue.c) ---- */

/* Returns `status` if it is a failure, and otherwise the device's `unreported` failure, if any. */
tensor_status tensor_device_settle(tensor_device *device, tensor_status status);

/* Refuses while the stream is being captured. Ask before any step of a call that will wait. */
tensor_status tensor_device_may_wait(const tensor_device *device);
/* These two keep this thread's message. The second leaves a failure in `unreported`. */
bool tensor_device_is_captured(const tensor_device *device);
void tensor_device_drain(tensor_device *device);

/* Queue a transfer on the device's stream. Host memory is copied at once. Sizes may be 0. */
tensor_status tensor_device_upload(tensor_device *device, tensor_port_buffer to, const void *from,
                                   size_t bytes);
tensor_status tensor_device_download(tensor_device *device, void *to, tensor_port_buffer from,
                                     size_t bytes);

/* A point in a device's queue. A null fence is done. Polling clears a fence that is done or has
 * failed; `drop` disposes of one that is neither. After a failure, no work is pending. */
tensor_status tensor_fence_record(tensor_device *device, void **fence);
tensor_status tensor_fence_poll(tensor_device *device, void **fence);
void tensor_fence_drop(tensor_device *device, void *fence);

/* ---- Storage (storage.c) ---- */

typedef enum tensor_storage_kind {
    TENSOR_STORAGE_OWN,
    TENSOR_STORAGE_SCRATCH,
    TENSOR_STORAGE_BORROWED
} tensor_storage_kind;

struct tensor_storage {
    tensor_device *device;
    tensor_device *pinned_for; /* The device whose pinned memory this is, or null. */
    void *memory;              /* The port's handle. Null when `bytes` is 0. */
    size_t bytes;
    size_t spare; /* Allocated beyond `bytes`, for tensor_resize() to grow into. */
    bool wrapped, read_only;
    void (*release)(void *context); /* For wrapped memory: called when the storage dies. */
    void *release_context;
    atomic_long references;
    atomic_long holds; /* Operations in flight and exports, which forbid resizing. */
    tensor_storage_kind kind;
    void *stream;         /* The one that scratch memory belongs to. */
    tensor_storage *next; /* In one of the device's lists. */
};

tensor_status tensor_storage_new(tensor_storage **storage, tensor_device *device,
                                 tensor_device *pinned_for, size_t bytes);
tensor_status tensor_storage_wrap(tensor_storage **storage, tensor_device *device, void *address,
                                  size_t bytes);
/* Temporary memory for work on the current stream. It may be released while that is pending. */
tensor_status tensor_storage_scratch(tensor_storage **storage, tensor_device *device, size_t bytes);
/* At least `bytes` of memory, on the device or pinned for it, which goes back to the device for the
 * next borrower. No work on it may be pending when it is released. */
tensor_status tensor_storage_borrow(tensor_storage **storage, tensor_device *device, bool pinned,
                                    size_t bytes);
void tensor_storage_retain(tensor_storage *storage);
/* Frees memory only once the device's queued work is complete. Keeps this thread's message. */
void tensor_storage_release(tensor_storage *storage);
/* Frees a device's deferred storage if it can, or when it closes all that it has kept. */
void tensor_storage_collect(tensor_device *device, bool closing);
/* A reference that also forbids resizing. */
void tensor_storage_hold(tensor_storage *storage);
void tensor_storage_unhold(tensor_storage *storage);
/* Exchanges the memory of two storages of one kind. */
void tensor_storage_swap(tensor_storage *a, tensor_storage *b);
/* Where the storage starts on its device, or null if the port has no addresses. */
char *tensor_storage_address(const tensor_storage *storage);

/* ---- Tensors. Inside the library a tensor_t is also used by value, as a borrowed view. ---- */

struct tensor {
    tensor_storage *storage;
    int64_t offset; /* In bytes. */
    tensor_dtype dtype;
    int ndim;
    int64_t numel;
    int64_t shape[TENSOR_MAX_DIMS];
    int64_t strides[TENSOR_MAX_DIMS];
    bool resizable; /* Made by tensor_new(), so it is resized to fit when it is an output. */
};

static inline tensor_port_buffer tensor_buffer(const tensor_t *tensor)
{
    return (tensor_port_buffer){tensor->storage->memory, tensor->offset};
}

/* geometry.c */

/* Checks a geometry and stores it, leaving storage and offset alone. Null strides are dense. */
tensor_status tensor_set_geometry(tensor_t *tensor, tensor_dtype dtype, int ndim,
                                  const int64_t *shape, const int64_t *strides);
/* The bytes that a tensor spans, relative to its offset: [*low, *high). */
void tensor_span(const tensor_t *tensor, int64_t *low, int64_t *high);
/* A borrowed view of `count` entries along `dim`. */
tensor_t tensor_narrow(const tensor_t *tensor, int dim, int64_t start, int64_t count);
tensor_port_array tensor_array(const tensor_t *tensor);

static inline bool tensor_has_shape(const tensor_t *tensor, int ndim, const int64_t *shape)
{
    if (tensor->ndim != ndim)
        return false;
    for (int i = 0; i < ndim; i++)
        if (tensor->shape[i] != shape[i])
            return false;
    return true;
}

/* Whether the tensor starts where its port can compute on it. */
static inline bool tensor_is_aligned(const tensor_t *tensor)
{
    const size_t mask = tensor->storage->device->info.alignment - 1;
    return !mask || !(((uintptr_t)tensor_storage_address(tensor->storage) + tensor->offset) & mask);
}

/* Aligned, and either dense or on a port that takes strides. */
static inline bool tensor_suits_port(const tensor_t *tensor)
{
    return tensor_is_aligned(tensor) &&
           (tensor_device_has(tensor->storage->device, TENSOR_PORT_STRIDES) ||
            tensor_is_contiguous(tensor));
}

/* overlap.c */

/* The same elements in the same order. */
bool tensor_same_view(const tensor_t *a, const tensor_t *b);
/* Whether any byte is shared. For contrived strides it may wrongly say yes, but never no. */
bool tensor_overlap(const tensor_t *a, const tensor_t *b);
/* Refuses an output that is read-only, or in which elements share memory. */
tensor_status tensor_check_writable(const tensor_t *tensor, const char *name);

/* tensor.c */

/* Makes a handle from a value. Takes over the value's reference to the storage, even on failure. */
tensor_status tensor_publish(tensor_t **handle, const tensor_t *value);
/* A dense tensor in scratch memory, which tensor_storage_release() frees. */
tensor_status tensor_temporary(tensor_t *tensor, tensor_device *device, tensor_dtype dtype,
                               int ndim, const int64_t *shape);

/* resize.c */

/* Fits an output to a shape in two steps, so that a call that fails later has changed nothing.
 * Write through `view`, then end the fit. Ending a zeroed fit does nothing. */
typedef struct tensor_fit {
    tensor_t view;
    tensor_t *target;
} tensor_fit;
/* Also checks that the output is writable. Call it before holding the target's storage. */
tensor_status tensor_fit_begin(tensor_fit *fit, tensor_t *output, const char *name, int ndim,
                               const int64_t *shape);
void tensor_fit_end(tensor_fit *fit, bool commit);

/* transfer.c */

/* tensor_copy() without its checks. */
tensor_status tensor_transfer(const tensor_t *to, const tensor_t *from);
/* The same, but the copy is complete only when the work queued on `*pending` is. */
tensor_status tensor_transfer_start(const tensor_t *to, const tensor_t *from,
                                    tensor_device **pending);

/* elementwise.c */

/* Runs a request, whose op and scalars are set, on the output's port. `input` may be null.
 * TENSOR_ERR_UNSUPPORTED means that nothing was done. */
tensor_status tensor_run_elementwise(tensor_port_elementwise *request, const tensor_t *output,
                                     const tensor_t *input);

#endif
