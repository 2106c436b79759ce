/* cuDNN's pooling, as a port and as the benchmark's peer. It uses the descriptor interface, which
 * cuDNN 9 deprecates but which is the one that takes every layout without a plan to build. */
#include "cuda_adapter.h"
#include "peer.h"

#include <cudnn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef struct job {
    tensor_port_pool request;
    cudnnPoolingDescriptor_t pooling;
    cudnnTensorDescriptor_t large, small; /* Shaped like the input, and like the output. */
} job;

static tensor_status check(const tensor_port_call *call, cudnnStatus_t status, const char *what)
{
    /* Since cuDNN 9, the thousands of a status are its category. */
    const bool unsupported =
        status == CUDNN_STATUS_NOT_SUPPORTED ||
        (CUDNN_MAJOR >= 9 && status / 1000 == CUDNN_STATUS_NOT_SUPPORTED / 1000);
    return status ? adapter_fail(call, unsupported ? TENSOR_ERR_UNSUPPORTED : TENSOR_ERR_DEVICE,
                                 what, cudnnGetErrorString(status))
                  : TENSOR_OK;
}

/* ---- What cuDNN can express ---- */

static bool has_symmetric_padding(const tensor_port_pool *r, const tensor_port_axis *axis)
{
    const int64_t room = axis->input + 2 * axis->pad_begin - axis->kernel;
    if (room < 0 || room / axis->stride + 1 != axis->output)
        return false;
    const bool counts_padding = r->mode == TENSOR_POOL_AVG && r->include_pad;
    return !counts_padding || tensor_port_window(axis, axis->output - 1).padded == axis->kernel;
}

static const char *lack_in_windows(const tensor_port_pool *r)
{
    double inputs = (double)r->batch * r->channels, outputs = inputs, cells = 1;
    for (const tensor_port_axis *axis = r->axes; axis < r->axes + TENSOR_MAX_SPATIAL; axis++) {
        if (axis->kernel == 0)
            return "adaptive windows";
        if (axis->dilation > 1 && axis->kernel > 1)
            return "dilation";
        if (!has_symmetric_padding(r, axis))
            return "uneven padding or overhang";
        if (axis->stride > INT_MAX)
            return "a stride above 2^31";
        inputs *= axis->input + 2 * axis->pad_begin;
        outputs *= axis->output;
        cells *= axis->kernel;
    }
    return inputs > INT_MAX || outputs > INT_MAX || cells > INT_MAX ? "sizes above 2^31" : NULL;
}

/* Returns false if cuDNN cannot pool the type. */
static bool find_type(tensor_dtype dtype, cudnnDataType_t *type)
{
    switch (dtype) {
    case TENSOR_F16: *type = CUDNN_DATA_HALF; return true;
    case TENSOR_BF16: *type = CUDNN_DATA_BFLOAT16; return true;
    case TENSOR_F32: *type = CUDNN_DATA_FLOAT; return true;
    case TENSOR_F64: *type = CUDNN_DATA_DOUBLE; return true;
    case TENSOR_I8: *type = CUDNN_DATA_INT8; return true;
    case TENSOR_U8:
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_I32:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_F8E4M3:
    case TENSOR_F8E5M2:
    case TENSOR_BOOL: break;
    }
    return false;
}

/* What the request needs and cuDNN lacks, or null. Indices are left to the caller. */
static const char *lack(const tensor_port_pool *r)
{
    if (r->pass == TENSOR_PORT_UNPOOL)
        return "unpooling";
    if (r->mode != TENSOR_POOL_MAX && r->mode != TENSOR_POOL_AVG)
        return "sum and Lp pooling";
    if (r->dtype == TENSOR_F8E4M3 || r->dtype == TENSOR_F8E5M2)
        return "pooling of 8-bit floats";
    cudnnDataType_t type;
    if (!find_type(r->dtype, &type) || (type == CUDNN_DATA_INT8 && r->mode != TENSOR_POOL_MAX))
        return "integer pooling other than an i8 max";
    return r->divisor ? "an explicit divisor" : lack_in_windows(r);
}

/* ---- Descriptors. One spatial axis is described as two, with a height of 1. ---- */

static int rank_of(const tensor_port_pool *r)
{
    return r->spatial_rank < 2 ? 2 : r->spatial_rank;
}

static cudnnStatus_t describe_tensor(cudnnTensorDescriptor_t *made, const tensor_port_pool *r,
                                     bool large)
{
    cudnnDataType_t type;
    if (!find_type(r->dtype, &type))
        return CUDNN_STATUS_NOT_SUPPORTED;
    const int rank = rank_of(r);
    const tensor_port_axis *axes = r->axes + TENSOR_MAX_SPATIAL - rank;
    const bool last = r->layout == TENSOR_CHANNELS_LAST;
    int shape[2 + TENSOR_MAX_SPATIAL] = {r->batch, r->channels}, strides[2 + TENSOR_MAX_SPATIAL];
    int pitch = last ? r->channels : 1;
    for (int a = rank - 1; a >= 0; pitch *= shape[2 + a--]) {
        shape[2 + a] = large ? axes[a].input : axes[a].output;
        strides[2 + a] = pitch;
    }
    strides[1] = last ? 1 : pitch;
    strides[0] = last ? pitch : pitch * shape[1];
    const cudnnStatus_t status = cudnnCreateTensorDescriptor(made);
    return status ? status : cudnnSetTensorNdDescriptor(*made, type, 2 + rank, shape, strides);
}

static cudnnStatus_t describe_pooling(cudnnPoolingDescriptor_t *made, const tensor_port_pool *r)
{
    const int rank = rank_of(r);
    const tensor_port_axis *axes = r->axes + TENSOR_MAX_SPATIAL - rank;
    int kernel[TENSOR_MAX_SPATIAL], padding[TENSOR_MAX_SPATIAL], stride[TENSOR_MAX_SPATIAL];
    for (int a = 0; a < rank; a++) {
        kernel[a] = axes[a].kernel;
        padding[a] = axes[a].pad_begin;
        stride[a] = axes[a].stride;
    }
    const cudnnPoolingMode_t max =
        r->pass == TENSOR_PORT_BACKWARD ? CUDNN_POOLING_MAX_DETERMINISTIC : CUDNN_POOLING_MAX;
    const cudnnPoolingMode_t average = r->include_pad ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
    const cudnnStatus_t status = cudnnCreatePoolingDescriptor(made);
    return status ? status
                  : cudnnSetPoolingNdDescriptor(*made, r->mode == TENSOR_POOL_MAX ? max : average,
                                                CUDNN_PROPAGATE_NAN, rank, kernel, padding, stride);
}

static void release(const tensor_port_call *call, void *opaque)
{
    (void)call;
    job *j = opaque;
    if (j->pooling)
        cudnnDestroyPoolingDescriptor(j->pooling);
    if (j->large)
        cudnnDestroyTensorDescriptor(j->large);
    if (j->small)
        cudnnDestroyTensorDescriptor(j->small);
    free(j);
}

static tensor_status make_job(const tensor_port_call *call, const tensor_port_pool *r, job **made)
{
    const char *what = lack(r);
    if (what)
        return adapter_refuse(call, what);
    job *j = calloc(1, sizeof *j);
    if (!j)
        return adapter_fail(call, TENSOR_ERR_MEMORY, "a job", "out of host memory");
    memcpy(&j->request, r, r->size < sizeof *r ? r->size : sizeof *r);
    cudnnStatus_t status;
    if ((status = describe_tensor(&j->large, r, true)) ||
        (status = describe_tensor(&j->small, r, false)) ||
        (status = describe_pooling(&j->pooling, r))) {
        release(call, j);
        return adapter_fail(call, TENSOR_ERR_UNSUPPORTED, "describing the request",
                            cudnnGetErrorString(status));
    }
    *made = j;
    return TENSOR_OK;
}

/* ---- Running ---- */

static cudnnStatus_t run_pass(cudnnHandle_t handle, const job *j, bool forward)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    const tensor_port_pool *r = &j->request;
    const void *zero = r->dtype == TENSOR_F64 ? (const void *)doubles : floats;
    const void *one = r->dtype == TENSOR_F64 ? (const void *)(doubles + 1) : floats + 1;
    if (forward)
        return cudnnPoolingForward(handle, j->pooling, one, j->large,
                                   tensor_port_pointer(r->input.data), zero, j->small,
                                   tensor_port_pointer(r->output.data));
    /* An average needs neither the input nor the output, so any arrays of their shapes serve. */
    const bool max = r->mode == TENSOR_POOL_MAX;
    void *dy = tensor_port_pointer(r->grad_output.data);
    void *dx = tensor_port_pointer(r->grad_input.data);
    return cudnnPoolingBackward(
        handle, j->pooling, one, j->small, max ? tensor_port_pointer(r->output.data) : dy, j->small,
        dy, j->large, max ? tensor_port_pointer(r->input.data) : dx, zero, j->large, dx);
}

/* A handle belongs to one GPU and one thread at a time. This keeps one, for the GPU last used. */
static tensor_status enqueue(const tensor_port_call *call, const job *j, bool forward)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudnnHandle_t handle;
    static int owner = -1;
    pthread_mutex_lock(&lock);
    tensor_status status = adapter_enter(call);
    if (!status && owner != tensor_cuda_call_index(call)) {
        if (owner >= 0)
            status = check(call, cudnnDestroy(handle), "cudnnDestroy");
        if (!status)
            status = check(call, cudnnCreate(&handle), "cudnnCreate");
        owner = status ? -1 : tensor_cuda_call_index(call);
    }
    if (!status)
        status =
            check(call, cudnnSetStream(handle, tensor_cuda_call_stream(call)), "cudnnSetStream");
    if (!status)
        status = check(call, run_pass(handle, j, forward), "cuDNN pooling");
    pthread_mutex_unlock(&lock);
    return status;
}

static tensor_status complete(const tensor_port_call *call, const job *j, bool forward)
{
    const tensor_status status = enqueue(call, j, forward);
    return status ? status
                  : adapter_check(call, cudaStreamSynchronize(tensor_cuda_call_stream(call)),
                                  "cudaStreamSynchronize");
}

/* ---- The port ---- */

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    const tensor_status status =
        tensor_port_cuda()->open(call, index, options, option_count, info, device);
    adapter_describe(info, "cuDNN", (long)cudnnGetVersion());
    return status;
}

static tensor_status pool_check(const tensor_port_call *call, const tensor_port_pool *request)
{
    if (request->has_indices && request->pass != TENSOR_PORT_UNPOOL)
        return adapter_refuse(call, "indices");
    job *j = NULL;
    const tensor_status status = make_job(call, request, &j);
    if (j)
        release(call, j);
    return status;
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    job *j = NULL;
    tensor_status status = make_job(call, request, &j);
    if (j) {
        status = enqueue(call, j, request->pass == TENSOR_PORT_FORWARD);
        release(call, j);
    }
    return status;
}

const tensor_port *tensor_port_entry(void)
{
    static tensor_port table;
    table = adapter_table("cudnn");
    table.open = open_device;
    table.pool_check = pool_check;
    table.pool = pool;
    return &table;
}

/* ---- The peer ---- */

static tensor_status run(const tensor_port_call *call, void *opaque)
{
    const job *j = opaque;
    return complete(call, j, j->request.pass == TENSOR_PORT_FORWARD);
}

/* cuDNN says that it lacks a kernel only when asked to run it, so this runs the forward pass, which
 * a gradient of max also needs, and then the request itself. */
static tensor_status prepare(const tensor_port_call *call, const tensor_port_pool *request,
                             void **made)
{
    if (request->has_indices && request->pass == TENSOR_PORT_FORWARD)
        return adapter_refuse(call, "indices");
    job *j = NULL;
    tensor_status status = make_job(call, request, &j);
    if (!j)
        return status;
    if ((status = complete(call, j, true)) || (status = run(call, j)))
        release(call, j);
    else
        *made = j;
    return status;
}

const tensor_peer *tensor_peer_entry(void)
{
    static const tensor_peer peer = {.prepare = prepare, .run = run, .release = release};
    return &peer;
}
