/* A non-blocking call follows the work before it on the caller's stream, and not the work after. */
#include "harness.h"

#include <unistd.h>

enum { LENGTH = 5000, KINDS = 4 };

static atomic_bool released, expired;

/* Stands for a long kernel. It gives up in the end, so that a failure is not a hang. */
static void hold(void *unused)
{
    (void)unused;
    for (int naps = 0; !released && !expired; naps++) {
        expired = naps == 10000;
        usleep(1000);
    }
}

/* Each rank's input is all one value. Returns by what the output then multiplies it. */
static int post(int kind, tensor_comm *comm, tensor_t *output, const tensor_t *input,
                tensor_request **request)
{
    switch (kind) {
    case 0: OK(tensor_allreduce(comm, output, input, TENSOR_SUM, NULL, request)); return ranks;
    case 1:
        OK(tensor_allreduce_exact(comm, output, input, TENSOR_SUM, NULL, request));
        return ranks;
    case 2: OK(tensor_allgather(comm, output, input, NULL, request)); return 1;
    default:
        OK(tensor_sendrecv(comm, output, input, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks,
                           0, NULL, request));
        return 1;
    }
}

static void test_until_done(tensor_request *request)
{
    for (bool done = false; !done;)
        OK(tensor_request_test(request, &done));
    OK(tensor_request_wait(request));
}

static void run_kind(int kind, cudaStream_t stream, tensor_device *device, tensor_comm *comm)
{
    tensor_t *input = (kind % 2 ? filled : strided)(1, device, TENSOR_F32, 2, SHAPE(1, LENGTH));
    tensor_t *first = filled(0, device, TENSOR_F32, 0, NULL),
             *second = filled(0, device, TENSOR_F32, 0, NULL);
    tensor_request *early, *late;

    /* Even a call that must find buffers and resize its output neither waits nor frees. */
    delay(stream);
    OK(tensor_fill(input, 2));
    reset_tally();
    const int factor = post(kind, comm, first, input, &early);
    test_until_done(early);
    ASSERT(counted.waits == 0 && counted.frees == 0);
    ASSERT(is_all(first, 2 * factor) && counted.frees > 0);

    /* CUDA may wait for a held stream when it allocates, so find the buffers for two calls now. */
    post(kind, comm, first, input, &early);
    post(kind, comm, second, input, &late);
    OK(tensor_request_wait(early));
    OK(tensor_request_wait(late));

    released = false;
    delay(stream);
    OK(tensor_fill(input, 3));
    post(kind, comm, first, input, &early);
    OK(cudaLaunchHostFunc(stream, hold, NULL));
    /* This one has to wait for the stream, and must not make the first wait too. */
    post(kind, comm, second, input, &late);
    test_until_done(early);
    bool done;
    OK(tensor_request_test(late, &done));
    ASSERT(!expired && !done);
    released = true;
    OK(tensor_request_wait(late));
    ASSERT(is_all(first, 3 * factor) && is_all(second, 3 * factor));
    free_owned();
}

void collectives(void)
{
    cudaStream_t streams[] = {NULL, cudaStreamLegacy, cudaStreamPerThread};
    OK(cudaStreamCreate(streams));
    for (int i = 0; i < 2 * COUNT(streams); i++) {
        tensor_device *device = open_gpu(streams[i / 2]);
        tensor_comm *comm =
            open_comm(i % 2 ? TENSOR_PROGRESS_AUTO : TENSOR_PROGRESS_CALLER, i != 0);
        for (int kind = 0; kind < KINDS; kind++)
            run_kind(kind, streams[i / 2], device, comm);
        tensor_comm_free(comm);
        tensor_device_close(device);
    }
    OK(cudaStreamDestroy(*streams));
}
