/* Calls that only queue work can be captured. The others are refused, and the capture goes on. */
#include "harness.h"

#include <pthread.h>

#define IMAGE 4, SHAPE(2, 3, 12, 20)
#define REFUSED(call)                                                                              \
    ASSERT((call) == TENSOR_ERR_UNSUPPORTED && strstr(tensor_last_error(), "being captured"))

static cudaGraphExec_t end_capture(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphDestroy(graph));
    return executable;
}

/* Outgrows the stream's scratch memory, and writes over it. */
static void use_much_scratch(tensor_device *device)
{
    const tensor_pool_options max = wide_max();
    tensor_t *x = strided(9, device, TENSOR_F32, 4, SHAPE(2, 3, 40, 40)),
             *y = filled(0, device, TENSOR_F32, 0, NULL);
    OK(tensor_pool(y, NULL, x, &max));
    ASSERT(is_all(y, 9));
}

/* From x, z becomes 3 x / 2 and `sum` 240 times that. */
static void queue_work(tensor_device *device, const tensor_t *x, tensor_t *y, tensor_t *z,
                       tensor_t *sum)
{
    tensor_pool_options options = wide_max();
    tensor_t *passing;
    OK(tensor_new(&passing, device, TENSOR_F32, IMAGE));
    OK(tensor_fill(y, -1));
    OK(tensor_pool(y, NULL, x, &options));
    OK(tensor_divide(y, 2));
    OK(tensor_copy(passing, y));
    OK(tensor_scale(passing, 3));
    OK(tensor_copy(z, passing));
    tensor_pool_options_init(&options, sizeof options);
    options.window = TENSOR_WINDOW_GLOBAL;
    options.mode = TENSOR_POOL_SUM;
    OK(tensor_pool(sum, NULL, z, &options));
    tensor_free(passing);
}

static void capture_and_replay(cudaStream_t stream, bool warm)
{
    tensor_device *device = open_gpu(stream);
    tensor_t *x = strided(2, device, TENSOR_F32, IMAGE), *y = strided(0, device, TENSOR_F32, IMAGE);
    tensor_t *z = filled(0, device, TENSOR_F32, IMAGE),
             *sum = filled(0, device, TENSOR_F32, 0, NULL);
    if (warm)
        queue_work(device, x, y, z, sum);
    OK(tensor_fill(z, 0));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_work(device, x, y, z, sum);
    cudaGraphExec_t graph = end_capture(stream);
    ASSERT(is_all(z, 0));
    for (int value = 2; value <= 6; value += 2) {
        OK(tensor_fill(x, value));
        OK(cudaGraphLaunch(graph, stream));
        ASSERT(is_all(z, 1.5 * value) && is_all(sum, 360 * value));
        use_much_scratch(device);
    }
    OK(cudaGraphExecDestroy(graph));
    free_owned();
    tensor_device_close(device);
}

/* A handle on another stream allocates, waits and frees as usual. */
static void *work_elsewhere(void *device)
{
    tensor_t *x;
    tensor_event *event;
    OK(tensor_new(&x, device, TENSOR_F32, 1, SHAPE(9)));
    OK(tensor_fill(x, 4));
    OK(tensor_copy_async(x, x, &event));
    OK(tensor_event_wait(event));
    ASSERT(is_all(x, 4));
    return x;
}

static void refuse(cudaStream_t stream)
{
    tensor_device *device = open_gpu(stream), *other = open_gpu(NULL),
                  *legacy = open_gpu(cudaStreamLegacy);
    tensor_device *closed = open_gpu(stream);
    tensor_comm *comm = open_comm(TENSOR_PROGRESS_AUTO, true);
    tensor_t *x = filled(2, device, TENSOR_F32, IMAGE), *y = strided(1, device, TENSOR_F32, IMAGE);
    tensor_t *places = filled(0, device, TENSOR_I64, IMAGE),
             *host = filled(5, NULL, TENSOR_F32, IMAGE);
    tensor_t *remote = filled(5, other, TENSOR_F32, IMAGE),
             *old = filled(5, legacy, TENSOR_F32, IMAGE);
    const tensor_pool_options max = wide_max();
    tensor_pool_options unpool;
    tensor_pool_options_init(&unpool, sizeof unpool);
    memcpy(unpool.output_size, SHAPE(12, 20), 2 * sizeof(int64_t));
    tensor_event *event;
    tensor_request *request;

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(tensor_scale(x, 2));
    REFUSED(tensor_device_synchronize(device));
    REFUSED(tensor_copy(host, x));
    REFUSED(tensor_copy(host, y));
    REFUSED(tensor_copy(x, host));
    REFUSED(tensor_copy(y, host));
    REFUSED(tensor_copy(x, remote));
    REFUSED(tensor_copy(remote, x));
    REFUSED(tensor_copy_async(y, x, &event));
    REFUSED(tensor_resize(x, 1, SHAPE(99999), NULL));
    REFUSED(tensor_pool_backward(y, x, NULL, places, &max));
    REFUSED(tensor_unpool(y, x, places, &unpool));
    REFUSED(tensor_allreduce(comm, y, x, TENSOR_SUM, NULL, NULL));
    REFUSED(tensor_send(comm, x, rank, 0, &request));
    REFUSED(tensor_device_synchronize(legacy));
    ASSERT(tensor_fill(old, 0) == TENSOR_ERR_DEVICE &&
           strstr(tensor_last_error(), "CaptureImplicit"));
    tensor_device_close(closed);
    pthread_t thread;
    void *made;
    OK(pthread_create(&thread, NULL, work_elsewhere, other));
    OK(pthread_join(thread, &made));
    own(made);
    own(work_elsewhere(other));
    OK(tensor_scale(x, 3));
    cudaGraphExec_t graph = end_capture(stream);

    OK(cudaGraphLaunch(graph, stream));
    ASSERT(is_all(x, 12) && is_all(y, 1) && is_all(host, 5) && is_all(remote, 5) && is_all(old, 5));
    OK(cudaGraphExecDestroy(graph));
    OK(tensor_allreduce(comm, y, x, TENSOR_SUM, NULL, NULL));
    tensor_comm_free(comm);
    free_owned();
    tensor_device_close(device);
    tensor_device_close(other);
    tensor_device_close(legacy);
}

void graphs(void)
{
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    for (int i = 0; i < 4; i++)
        capture_and_replay(i / 2 ? cudaStreamPerThread : stream, i % 2);
    refuse(stream);
    OK(cudaStreamDestroy(stream));
}
