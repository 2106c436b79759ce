/* Fails each CUDA and cuBLAS call of each operation in turn. The operation must say so, leave the
 * current device alone, work when it is tried again, and leak nothing. */
#include "unit/library/cuda_support.h"

#include <stdio.h>
#include <tensor/pool.h>

enum { SIDE = 64 };

/* Everything is on device 1, while device 0 is current. Each tensor starts as 2s. */
typedef struct scene {
    tensor_device *device, *other, *opened;
    tensor_t *image, *same, *pixel, *indices, *host, *remote, *made;
    tensor_pool_options options;
} scene;

static cudaStream_t stream;

static void set_up(scene *s)
{
    const int64_t *const shape = SHAPE(1, 1, SIDE, SIDE);
    *s = (scene){.device = open_cuda(1, stream), .other = open_cuda(0, NULL)};
    s->image = filled_with(2, s->device, TENSOR_F32, 4, shape);
    s->same = filled_with(2, s->device, TENSOR_F32, 4, shape);
    s->pixel = filled_with(2, s->device, TENSOR_F32, 4, SHAPE(1, 1, 1, 1));
    s->indices = filled_with(0, s->device, TENSOR_I64, 4, shape);
    s->host = filled_with(2, NULL, TENSOR_F32, 4, shape);
    s->remote = filled_with(2, s->other, TENSOR_F32, 4, shape);
    tensor_pool_options_init(&s->options, sizeof s->options);
}

static void tear_down(const scene *s)
{
    tensor_t *const all[] = {s->image, s->same, s->pixel, s->indices, s->host, s->remote, s->made};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        tensor_free(all[i]);
    tensor_device_close(s->device);
    tensor_device_close(s->other);
    tensor_device_close(s->opened);
}

static tensor_status open_again(scene *s)
{
    return try_cuda(&s->opened, 1, stream, NULL);
}

static tensor_status allocate(scene *s)
{
    return tensor_new(&s->made, s->device, TENSOR_F32, 1, SHAPE(3));
}

static tensor_status pin(scene *s)
{
    return tensor_new_pinned(&s->made, s->device, TENSOR_F32, 1, SHAPE(3));
}

static tensor_status wrap(scene *s)
{
    return tensor_wrap(&s->made, s->device, tensor_data(s->image), TENSOR_F32, 1, SHAPE(3), NULL);
}

static tensor_status copy_around(scene *s)
{
    tensor_status status = tensor_copy(s->image, s->host);
    if (!status)
        status = tensor_copy(s->same, s->image);
    if (!status)
        status = tensor_copy(s->remote, s->same);
    return status ? status : tensor_copy(s->host, s->remote);
}

static tensor_status scale(scene *s)
{
    return tensor_scale(s->image, 1);
}

static tensor_status global_average(scene *s)
{
    s->options.mode = TENSOR_POOL_AVG;
    s->options.window = TENSOR_WINDOW_GLOBAL;
    return tensor_pool(s->pixel, NULL, s->image, &s->options);
}

/* Also outgrows the scratch memory of a smaller request. */
static tensor_status wide_max(scene *s)
{
    tensor_pool_options lp;
    tensor_pool_options_init(&lp, sizeof lp);
    lp.mode = TENSOR_POOL_LP;
    lp.window = TENSOR_WINDOW_GLOBAL;
    s->options.kernel[0] = s->options.kernel[1] = 5;
    s->options.stride[0] = s->options.stride[1] = 1;
    s->options.padding = TENSOR_PAD_SAME_UPPER;
    const tensor_status status = tensor_pool_backward(s->same, s->pixel, s->image, NULL, &lp);
    return status ? status : tensor_pool(s->same, NULL, s->image, &s->options);
}

static tensor_status unpool(scene *s)
{
    s->options.output_size[0] = s->options.output_size[1] = 1;
    return tensor_unpool(s->pixel, s->image, s->indices, &s->options);
}

static tensor_status copy_with_event(scene *s)
{
    tensor_event *event;
    const tensor_status status = tensor_copy_async(s->same, s->image, &event);
    return status ? status : tensor_event_wait(event);
}

static tensor_status close_after_use(scene *s)
{
    const tensor_status status =
        pin(s) || scale(s) || copy_with_event(s) ? TENSOR_ERR_DEVICE : global_average(s);
    tear_down(s);
    *s = (scene){0};
    return status;
}

static char failed_calls[4096];

/* Whether there was an nth call. */
static bool fail_one(tensor_status (*operation)(scene *), long nth, bool must_tell)
{
    scene s;
    const long objects = cuda_host_objects();
    set_up(&s);
    cuda_host_fail_call(nth);
    const tensor_status status = operation(&s);
    const char *const failed = cuda_host_failed_call();
    cuda_host_fail_call(0);
    char name[64];
    snprintf(name, sizeof name, "%s ", failed ? failed : "");
    if (!strstr(failed_calls, name))
        snprintf(strchr(failed_calls, '\0'), sizeof name, "%s", name);

    cr_assert(failed ? status || !must_tell : !status, "call %ld, %s", nth, failed);
    cr_assert(!status || status == TENSOR_ERR_DEVICE || status == TENSOR_ERR_MEMORY);
    cr_assert_eq(cudaGetLastError(), cudaSuccess);
    if (status)
        assert_contains(tensor_last_error(), failed[2] == 'b' ? "CUBLAS_STATUS_" : "as asked");
    if (current_device() != 0)
        cr_assert_str_eq(failed, "cudaSetDevice");
    assert_cuda(cudaSetDevice(0));
    if (s.device) {
        if (status)
            assert_ok(operation(&s));
        cr_assert(value_of(s.same) == 2 && value_of(s.pixel) == 2 && value_of(s.host) == 2);
    }
    tear_down(&s);

    /* A release that fails, or cannot reach its device, loses its one object. */
    const long leaked = cuda_host_objects() - objects;
    const bool may_leak = failed && (!must_tell || strncmp(failed, "cudaFree", 8) == 0);
    cr_assert_leq(leaked, may_leak, "call %ld, %s", nth, failed);
    return failed;
}

static void fail_each(tensor_status (*operation)(scene *), bool must_tell)
{
    long nth = 1;
    while (fail_one(operation, nth, must_tell))
        nth++;
    cr_assert_gt(nth, 3);
}

static void assert_failed(const char *const *names)
{
    for (; *names; names++)
        assert_contains(failed_calls, *names);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

Test(cuda_failures, devices_and_memory)
{
    fail_each(open_again, true);
    fail_each(allocate, true);
    fail_each(pin, true);
    fail_each(wrap, true);
    fail_each(copy_around, true);
    assert_failed(NAMES("cudaGetDeviceCount", "cudaGetDeviceProperties", "cudaGetDevice ",
                        "cudaSetDevice", "cudaFuncGetAttributes", "cudaStreamCreate", "cudaMalloc",
                        "cudaHostAlloc", "cudaPointerGetAttributes", "cudaMemcpyAsync",
                        "cudaMemcpyPeerAsync", "cudaStreamSynchronize",
                        "cudaStreamCreateWithPriority", "cudaStreamIsCapturing",
                        "cudaThreadExchangeStreamCaptureMode"));
}

Test(cuda_failures, kernels_and_cublas)
{
    fail_each(scale, true);
    fail_each(global_average, true);
    fail_each(wide_max, true);
    fail_each(unpool, true);
    assert_failed(NAMES("cudaLaunchKernel", "cudaMallocAsync", "cudaFreeAsync", "cublasCreate",
                        "cublasSetStream", "cublasSetMathMode", "cublasSscal_64"));
}

Test(cuda_failures, the_stream_of_each_thread)
{
    stream = cudaStreamPerThread;
    fail_each(open_again, true);
    fail_each(unpool, true);
    assert_failed(NAMES("cudaEventCreateWithFlags", "cudaStreamWaitEvent", "cudaEventRecord"));
}

/* A copy that gets no event is seen through instead, and closing has no status. */
Test(cuda_failures, events_and_closing)
{
    fail_each(copy_with_event, false);
    fail_each(close_after_use, false);
    assert_failed(NAMES("cudaEventCreateWithFlags", "cudaEventRecord", "cudaEventQuery",
                        "cudaEventDestroy", "cudaFreeHost", "cublasDestroy", "cudaStreamDestroy"));
}
