/* The port table: what a device gives libtensor.
 *
 * A port is one constant table, returned by tensor_port_entry(). This header is C99 and stands
 * alone, and a port imports no libtensor symbol. The table and every struct that starts with
 * `size` only ever grow at the end, and enumerators keep their values.
 *
 * The library checks each request before a port sees it: shapes fit, outputs overlap nothing
 * (except where a request says "in place"), and no array of an elementwise, pooling or reduce
 * request is empty. A request is valid only during the call, unless stated otherwise. Calls may
 * come from several threads at once, on different memory.
 *
 * A port sees only the types, values and members that its table's `minor` version has.
 */
#ifndef TENSOR_PORT_H
#define TENSOR_PORT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENSOR_PORT_MAJOR 1 /* A table with another major version is refused. */
#define TENSOR_PORT_MINOR 1 /* Rises when the table grows, or a request can hold something new. */

#define TENSOR_MAX_DIMS 8
#define TENSOR_MAX_SPATIAL 3
#define TENSOR_MESSAGE_SIZE 512

/* ---- Names shared with the public API ---- */

typedef enum tensor_status {
    TENSOR_OK = 0,
    TENSOR_ERR_ARGUMENT = 1,    /* The request breaks a rule. */
    TENSOR_ERR_MEMORY = 2,      /* Host or device memory ran out. */
    TENSOR_ERR_UNSUPPORTED = 3, /* The request is legal, but this port cannot run it. */
    TENSOR_ERR_DEVICE = 4,      /* The port or its device failed. */
    TENSOR_ERR_MISMATCH = 5,    /* Ranks disagree, or another rank failed. */
    TENSOR_ERR_TIMEOUT = 6,     /* A rank waited too long. The communicator has failed. */
    TENSOR_ERR_COMM = 7         /* MPI failed, or the communicator had failed before. */
} tensor_status;

typedef enum tensor_dtype {
    TENSOR_F16 = 0,
    TENSOR_BF16 = 1,
    TENSOR_F32 = 2,
    TENSOR_F64 = 3,
    TENSOR_I8 = 4,
    TENSOR_U8 = 5,
    TENSOR_I16 = 6,
    TENSOR_U16 = 7,
    TENSOR_I32 = 8,
    TENSOR_U32 = 9,
    TENSOR_I64 = 10,
    TENSOR_U64 = 11,
    TENSOR_BOOL = 12, /* One byte. Nonzero is true; results are 0 or 1. */
    /* The OCP 8-bit floats, from minor version 1. Both accumulate in f32. */
    TENSOR_F8E4M3 = 13, /* It has no infinity: a value that rounds past 448 becomes NaN. */
    TENSOR_F8E5M2 = 14  /* A value that rounds past 57344 becomes infinite. */
} tensor_dtype;

typedef enum tensor_reduction {
    TENSOR_SUM = 0,
    TENSOR_PROD = 1,
    TENSOR_MIN = 2,
    TENSOR_MAX = 3,
    TENSOR_AVG = 4,
    TENSOR_AND = 5,
    TENSOR_OR = 6,
    TENSOR_XOR = 7
} tensor_reduction;

typedef enum tensor_pool_mode {
    TENSOR_POOL_MAX = 0,
    TENSOR_POOL_AVG = 1,
    TENSOR_POOL_SUM = 2,
    TENSOR_POOL_LP = 3
} tensor_pool_mode;

typedef enum tensor_window {
    TENSOR_WINDOW_FIXED = 0,   /* A kernel, stride, dilation and padding on each axis. */
    TENSOR_WINDOW_GLOBAL = 1,  /* One window over the whole input. */
    TENSOR_WINDOW_ADAPTIVE = 2 /* Windows that divide the input into a given output size. */
} tensor_window;

typedef enum tensor_padding {
    TENSOR_PAD_VALID = 0,
    TENSOR_PAD_SAME_UPPER = 1,
    TENSOR_PAD_SAME_LOWER = 2,
    TENSOR_PAD_EXPLICIT = 3
} tensor_padding;

typedef enum tensor_layout {
    TENSOR_CHANNELS_FIRST = 0, /* NCW, NCHW, NCDHW */
    TENSOR_CHANNELS_LAST = 1   /* NWC, NHWC, NDHWC */
} tensor_layout;

/* Bytes in one element. */
static inline size_t tensor_dtype_size(tensor_dtype dtype)
{
    static const unsigned char sizes[] = {2, 2, 4, 8, 1, 1, 2, 2, 4, 4, 8, 8, 1, 1, 1};
    return (size_t)dtype < sizeof sizes ? sizes[dtype] : 0;
}

/* ---- Devices and memory ---- */

/* The first argument of most entries. Set by the library. */
typedef struct tensor_port_call {
    void *device;  /* From open(). */
    void *stream;  /* From stream_create(), or null. Work on one stream runs in order. */
    char *message; /* TENSOR_MESSAGE_SIZE bytes. Write the cause here when returning an error. */
} tensor_port_call;

typedef struct tensor_option {
    const char *key;
    const char *value;
} tensor_option;

/* Handles are host addresses. The host reads and writes them once queued work is complete. */
#define TENSOR_PORT_HOST_MEMORY 0x1u
/* Pooling, fill, divide and scale take any strides. Otherwise the library packs their arrays. */
#define TENSOR_PORT_STRIDES 0x2u
/* Tensors on this device use the library's collectives. */
#define TENSOR_PORT_LIBRARY_COLLECTIVES 0x4u
/* Arithmetic may take subnormal inputs and results as zero. The suite reports a deviation. */
#define TENSOR_PORT_FLUSHES_SUBNORMALS 0x8u

/* What an open device declares. The library sets the defaults; open() changes what differs. */
typedef struct tensor_port_info {
    size_t size;
    uint32_t flags;   /* TENSOR_PORT_ flags. Default: none. */
    size_t alignment; /* A power of two: every array that the port computes on starts at a multiple
                         of it, which allocate() must honour. Default 1: the element's own. */
    tensor_dtype accumulators[4]; /* For f16, bf16, f32, f64. Default: f32, f32, f32, f64. */
    int32_t dlpack_type;          /* DLPack's DLDeviceType, such as 2 for CUDA. Default 0: none. */
    char description[128];        /* For reports: the device's model, a library's version. */
} tensor_port_info;

/* A place in device memory. */
typedef struct tensor_port_buffer {
    void *memory;   /* From allocate() or wrap(). */
    int64_t offset; /* In bytes. */
} tensor_port_buffer;

typedef struct tensor_port_array {
    tensor_port_buffer data; /* The element whose coordinates are all 0. */
    tensor_dtype dtype;
    int32_t ndim;
    int64_t shape[TENSOR_MAX_DIMS];
    int64_t strides[TENSOR_MAX_DIMS]; /* In elements. May be negative, and 0 in an input. */
} tensor_port_array;

/* The address of a buffer, for a port with TENSOR_PORT_HOST_MEMORY. */
static inline void *tensor_port_pointer(tensor_port_buffer buffer)
{
    return (char *)buffer.memory + buffer.offset;
}

/* ---- Tensor operations ---- */

typedef enum tensor_port_elementwise_op {
    TENSOR_PORT_COPY = 0,   /* output = input, converted. Strided whatever the flags say. */
    TENSOR_PORT_FILL = 1,   /* output = value */
    TENSOR_PORT_DIVIDE = 2, /* output /= divisor */
    TENSOR_PORT_SCALE = 3   /* output *= factor */
} tensor_port_elementwise_op;

/* Both arrays have one shape, of at least one dimension, with dimensions merged where possible. */
typedef struct tensor_port_elementwise {
    size_t size;
    tensor_port_elementwise_op op;
    tensor_port_array output;
    tensor_port_array input; /* Copy only. */
    unsigned char value[8];  /* Fill: one element of the output's type. */
    int64_t divisor;         /* Never 0. */
    double factor;           /* Not yet rounded to the accumulator's type. */
} tensor_port_elementwise;

/* ---- Pooling ---- */

/* One spatial axis, resolved. SAME padding is worked out, and a global window is a kernel as long
 * as the input. Ceil mode shows only in `output`: the last window may overhang `pad_end`. On an
 * adaptive axis `kernel` is 0, and only `input` and `output` matter. */
typedef struct tensor_port_axis {
    int64_t input, output;
    int64_t kernel, stride, dilation;
    int64_t pad_begin, pad_end;
} tensor_port_axis;

/* The input cells of one window along one axis: first, first + dilation, and so on. */
typedef struct tensor_port_span {
    int64_t first;
    int64_t count;  /* At least 1. */
    int64_t padded; /* The count with declared padding, for include_pad. */
} tensor_port_span;

/* The window of output `index`, clipped to the input. Takes constant time for any kernel. */
static inline tensor_port_span tensor_port_window(const tensor_port_axis *axis, int64_t index)
{
    tensor_port_span span;
    if (axis->kernel == 0) {
        span.first = index * axis->input / axis->output;
        span.count = ((index + 1) * axis->input + axis->output - 1) / axis->output - span.first;
        span.padded = span.count;
    } else {
        const int64_t step = axis->dilation;
        const int64_t start = index * axis->stride - axis->pad_begin;
        const int64_t last = start + (axis->kernel - 1) * step;
        const int64_t end = axis->input + axis->pad_end;
        const int64_t before = start < 0 ? (step - 1 - start) / step : 0;
        const int64_t after = last < axis->input ? 0 : (last - axis->input) / step + 1;
        span.first = start + before * step;
        span.count = axis->kernel - before - after;
        span.padded = axis->kernel - (last < end ? 0 : (last - end) / step + 1);
    }
    return span;
}

typedef enum tensor_port_pool_pass {
    /* Reads input. Writes output, and for max also indices if has_indices. */
    TENSOR_PORT_FORWARD = 0,
    /* Reads grad_output; for max also indices, each inside its window; for Lp also input.
     * Writes every cell of grad_input. */
    TENSOR_PORT_BACKWARD = 1,
    /* Reads input and indices, each inside the output's plane. Writes every cell of output.
     * Of the axes only `input` and `output` matter. */
    TENSOR_PORT_UNPOOL = 2
} tensor_port_pool_pass;

/* Every array is described as [N, C, D, H, W] whatever the layout and spatial rank, and
 * axes[] is D, H, W: a 2-D request has a D of 1, and a 1-D request an H of 1 too. Without
 * TENSOR_PORT_STRIDES, arrays are dense in `layout`. Unused arrays are zeroed. */
typedef struct tensor_port_pool {
    size_t size;
    tensor_port_pool_pass pass;
    tensor_pool_mode mode;
    tensor_dtype dtype;
    tensor_layout layout;
    tensor_window window;
    int32_t spatial_rank;
    int64_t batch, channels;
    tensor_port_axis axes[TENSOR_MAX_SPATIAL];
    tensor_padding padding; /* As the caller asked; already part of axes[]. */
    int32_t ceil_mode;      /* Likewise. */
    int32_t include_pad;    /* Averages only. */
    int32_t zero_point;     /* Integer averages only. */
    int64_t divisor;        /* Averages only. 0: none was given. */
    double p;               /* Lp only: at least 1. From minor version 1 it may be infinite. */
    int32_t has_indices;
    tensor_port_array input, output, indices, grad_output, grad_input;
    /* From minor version 1, an integer average is
     *     round((sum - zero_point * input cells) * rescale / divisor) + output_zero_point
     * with halves to even, and saturated. The rescale is finite and above 0, and both zero points
     * fit the type. Other requests have a rescale of 1 and zero points of 0. */
    float rescale;
    int32_t output_zero_point;
} tensor_port_pool;

/* Whether an average's output has a scale or a zero point of its own. Ask this before you read
 * those two members: a request from libtensor 1.0 ends before them. */
static inline int tensor_port_requantises(const tensor_port_pool *request)
{
    return request->size > offsetof(tensor_port_pool, rescale) &&
           (request->rescale != 1 || request->output_zero_point != request->zero_point);
}

/* ---- The arithmetic of the library's collectives ---- */

/* Bytes in one partial result. Partial results are f32 for the sum, product and average of floats
 * narrower than f32; i64 for the average of integers up to 32 bits; a 128-bit two's complement
 * integer, low half first and aligned to 8, for the average of 64-bit integers; and otherwise of
 * the data's type. */
static inline size_t tensor_port_partial_size(tensor_dtype dtype, tensor_reduction reduction)
{
    const size_t size = tensor_dtype_size(dtype);
    if (dtype == TENSOR_F16 || dtype == TENSOR_BF16 || dtype == TENSOR_F8E4M3 ||
        dtype == TENSOR_F8E5M2)
        return reduction == TENSOR_MIN || reduction == TENSOR_MAX ? size : 4;
    if (dtype == TENSOR_F32 || dtype == TENSOR_F64 || reduction != TENSOR_AVG)
        return size;
    return size == 8 ? 16 : 8;
}

/* Up to three steps in one pass over dense vectors: widen each source, combine the sources in the
 * reference order, and finish. The output may be exactly a source whose elements have its size. */
typedef struct tensor_port_reduce {
    size_t size;
    tensor_dtype dtype;
    tensor_reduction reduction;
    int64_t count; /* Elements in each vector. */
    int32_t source_count;
    const tensor_port_buffer *sources;
    tensor_port_buffer output;
    int32_t widen;  /* Sources are of dtype: widen and prescale. Else they are partial results. */
    int32_t finish; /* The output is of dtype: divide, postscale, round. Else it is partial. */
    int64_t ranks;  /* What an average divides by. */
    double prescale, postscale; /* 1: none. Not yet rounded to the accumulator's type. */
} tensor_port_reduce;

/* ---- A port's own collectives ---- */

typedef enum tensor_port_collective_op {
    TENSOR_PORT_BROADCAST = 0,
    TENSOR_PORT_REDUCE = 1,
    TENSOR_PORT_ALLREDUCE = 2,
    TENSOR_PORT_SCAN = 3,
    TENSOR_PORT_EXSCAN = 4,
    TENSOR_PORT_GATHER = 5,
    TENSOR_PORT_ALLGATHER = 6,
    TENSOR_PORT_SCATTER = 7,
    TENSOR_PORT_REDUCE_SCATTER = 8,
    TENSOR_PORT_ALLTOALL = 9,
    TENSOR_PORT_SENDRECV = 10, /* Either half may be absent. */
    TENSOR_PORT_BARRIER = 11
} tensor_port_collective_op;

typedef struct tensor_port_group {
    size_t size;
    int32_t rank, ranks;
    /* Gathers `bytes` of host memory from every rank into `all`, in rank order. Every rank must
     * call it equally often, and only inside group_create(). */
    tensor_status (*allgather)(void *context, const void *mine, void *all, size_t bytes);
    void *context;
} tensor_port_group;

/* Buffers are dense, and counts are in elements and may be 0. A buffer that this rank does not use
 * has null memory. Ranks have already agreed on the request, and start a group's collectives in
 * the same order. The request and its lists stay valid until the operation ends. Each rank chooses
 * `in_place` for itself, and an empty buffer may have any address. */
typedef struct tensor_port_collective {
    size_t size;
    tensor_port_collective_op op;
    tensor_dtype dtype;
    tensor_reduction reduction;
    int32_t root;
    int32_t in_place; /* On this rank: the buffers coincide, or the smaller is this rank's block of
                         the larger. Always set for a broadcast, where they coincide. */
    tensor_port_buffer input, output;
    int64_t input_count, output_count;
    /* One entry per rank, or null. The input of scatter, reduce_scatter and alltoall, and the
     * output of gather, allgather and alltoall, are blocks of these sizes in rank order. */
    const int64_t *input_counts, *output_counts;
    double prescale, postscale;
    int32_t destination, source; /* Sendrecv: a rank, or -1 where that half is absent. */
    int32_t send_tag, recv_tag;
} tensor_port_collective;

/* ---- The table ----
 *
 * A null entry means unsupported. Each `_check` entry answers TENSOR_OK, or TENSOR_ERR_UNSUPPORTED
 * with a reason, without touching memory; if it is null, every request is supported. Refusing a
 * request after accepting it is a failure. */
typedef struct tensor_port {
    size_t size;           /* sizeof(tensor_port) */
    uint32_t major, minor; /* TENSOR_PORT_MAJOR, TENSOR_PORT_MINOR */
    const char *name;

    /* Null: one device. Only call->message is set. */
    tensor_status (*device_count)(const tensor_port_call *call, int32_t *count);
    /* Required. Refuse an unknown option. Only call->message is set. */
    tensor_status (*open)(const tensor_port_call *call, int32_t index, const tensor_option *options,
                          int32_t option_count, tensor_port_info *info, void **device);
    void (*close)(const tensor_port_call *call);

    /* Required, unless memory is the host's. Sizes are never 0. Transfers may be queued; the
     * library keeps the host side alive, and releases memory only when no work is pending. */
    tensor_status (*allocate)(const tensor_port_call *call, size_t bytes, void **memory);
    void (*release)(const tensor_port_call *call, void *memory);
    tensor_status (*upload)(const tensor_port_call *call, tensor_port_buffer to, const void *from,
                            size_t bytes);
    tensor_status (*download)(const tensor_port_call *call, void *to, tensor_port_buffer from,
                              size_t bytes);
    /* Copies bytes from `from_device`: this device or another of this port. Null: by the host. */
    tensor_status (*copy)(const tensor_port_call *call, tensor_port_buffer to, void *from_device,
                          tensor_port_buffer from, size_t bytes);
    /* A handle for device memory that the application owns, and its disposal. */
    tensor_status (*wrap)(const tensor_port_call *call, void *address, size_t bytes, void **memory);
    void (*unwrap)(const tensor_port_call *call, void *memory);
    /* The device address of a handle, as wrap() would take it. */
    void *(*address)(const tensor_port_call *call, void *memory);
    /* Host memory that transfers reach without a further copy. Null: ordinary memory serves. */
    tensor_status (*pinned_allocate)(const tensor_port_call *call, size_t bytes, void **address);
    void (*pinned_release)(const tensor_port_call *call, void *address);

    /* `native` is the application's own stream, which stays the application's, or null. */
    tensor_status (*stream_create)(const tensor_port_call *call, void *native, void **stream);
    void (*stream_destroy)(const tensor_port_call *call);
    /* Completes all work on the stream. Null: every call is complete when it returns. */
    tensor_status (*synchronize)(const tensor_port_call *call);
    /* An event is done once the work queued before it is complete. Polling must lead there.
     * Null: the library synchronises instead. */
    tensor_status (*event_record)(const tensor_port_call *call, void **event);
    tensor_status (*event_poll)(const tensor_port_call *call, void *event, int32_t *done);
    void (*event_destroy)(const tensor_port_call *call, void *event);

    tensor_status (*elementwise_check)(const tensor_port_call *call,
                                       const tensor_port_elementwise *request);
    tensor_status (*elementwise)(const tensor_port_call *call,
                                 const tensor_port_elementwise *request);

    tensor_status (*pool_check)(const tensor_port_call *call, const tensor_port_pool *request);
    tensor_status (*pool)(const tensor_port_call *call, const tensor_port_pool *request);

    /* With TENSOR_PORT_LIBRARY_COLLECTIVES. What the port does not reduce, the host does. */
    tensor_status (*reduce_check)(const tensor_port_call *call, const tensor_port_reduce *request);
    tensor_status (*reduce)(const tensor_port_call *call, const tensor_port_reduce *request);

    /* Without that flag: the port's own collectives. Every rank creates a group together, and
     * destroys it alone. The check sees only op, dtype, reduction, root, in_place and the scales
     * for certain; the lists of counts are there when they are known. So a port that has a limit on
     * counts should split a longer request. */
    tensor_status (*group_create)(const tensor_port_call *call, const tensor_port_group *setup,
                                  void **group);
    void (*group_destroy)(const tensor_port_call *call, void *group);
    tensor_status (*collective_check)(const tensor_port_call *call, void *group,
                                      const tensor_port_collective *request);
    /* Begins after the work already on the stream, and should not wait for other ranks. */
    tensor_status (*collective_start)(const tensor_port_call *call, void *group,
                                      const tensor_port_collective *request, void **operation);
    /* Done means that the output is complete. Done, or an error, ends the operation. */
    tensor_status (*collective_poll)(const tensor_port_call *call, void *group, void *operation,
                                     int32_t *done);
    /* Ends an operation that timed out, without waiting. The group is not used again. */
    void (*collective_abort)(const tensor_port_call *call, void *group, void *operation);

    /* The rest are from minor version 1. */

    /* A second stream, for non-blocking collectives, which never waits for work on another. It
     * needs events, and an event of one stream may then be polled or destroyed with the other.
     * Null: collectives share the caller's stream. */
    tensor_status (*side_stream_create)(const tensor_port_call *call, void **stream);
    /* Refuses while the stream records work instead of running it, as into a CUDA graph. The
     * library then makes no call that waits, transfers or releases memory. */
    tensor_status (*wait_check)(const tensor_port_call *call);
    /* Temporary memory for work on this stream. It is released with the same stream, while that
     * work may still be pending. Null: the library allocates, synchronises and releases. */
    tensor_status (*scratch_allocate)(const tensor_port_call *call, size_t bytes, void **memory);
    void (*scratch_release)(const tensor_port_call *call, void *memory);
    /* Queues a look at the indices of a gradient of max or of unpooling, which sets `*found` to 1
     * if one is outside its window or its plane, and otherwise leaves it. `found` is in pinned
     * memory. Null: the library downloads the indices. */
    tensor_status (*find_bad_index)(const tensor_port_call *call, const tensor_port_pool *request,
                                    int32_t *found);
} tensor_port;

/* The one symbol that a port defines. */
#if defined(__GNUC__)
__attribute__((visibility("default")))
#endif
const tensor_port *
tensor_port_entry(void);

#ifdef __cplusplus
}
#endif

#endif
