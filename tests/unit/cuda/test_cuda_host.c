/* The stand-in for CUDA runs right code rightly, and catches each mistake that it claims to. */
#include "cuda_host/specimens.h"
#include "unit/library/cuda_support.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 64, COUNT = 2 * THREADS };

static const launch_shape two_blocks = {{2, 1, 1}, {THREADS, 1, 1}, THREADS * sizeof(int)};
static cudaStream_t stream;
static int *data, seen[COUNT];

/* Leaves 0, 1, 2 and so on to be written to `data`. */
static void set_up(void)
{
    assert_cuda(cudaStreamCreate(&stream));
    assert_cuda(cudaMalloc((void **)&data, sizeof seen));
    assert_cuda(
        launch_specimen(SPECIMEN_NUMBER, (launch_shape){{2, 2, 2}, {4, 2, 2}, 0}, stream, data));
}

TestSuite(cuda_host, .init = set_up);

static cudaError_t download(void)
{
    return cudaMemcpyAsync(seen, data, sizeof seen, cudaMemcpyDeviceToHost, stream);
}

static cudaError_t run(specimen which, launch_shape shape, int *at)
{
    assert_cuda(launch_specimen(which, shape, stream, at));
    assert_cuda(download());
    return cudaStreamSynchronize(stream);
}

Test(cuda_host, nothing_happens_without_a_synchronise)
{
    cudaStream_t other;
    assert_cuda(download());
    assert_cuda(cudaStreamCreate(&other));
    assert_cuda(cudaStreamSynchronize(other));
    cr_assert_eq(seen[COUNT - 1], 0);
    assert_cuda(cudaStreamSynchronize(stream));
    for (int i = 0; i < COUNT; i++)
        cr_assert_eq(seen[i], i);
}

Test(cuda_host, barriers_and_shuffles_are_real)
{
    assert_cuda(run(SPECIMEN_REVERSE, two_blocks, data));
    for (int i = 0; i < COUNT; i++)
        cr_assert_eq(seen[i], i ^ (THREADS - 1));
    assert_cuda(run(SPECIMEN_WARP_SUM, two_blocks, data));
    for (int i = 0; i < COUNT; i++)
        cr_assert_eq(seen[i], 32 * (i / 32 * 32 ^ 32) + 31 * 32 / 2);
}

static int poisoned(void)
{
    int count = 0;
    for (int i = 0; i < COUNT; i++)
        count += seen[i] == -1;
    return count;
}

Test(cuda_host, a_missing_barrier_or_wait_reads_poison)
{
    assert_cuda(run(SPECIMEN_NO_BARRIER, two_blocks, data));
    cr_assert_eq(poisoned(), COUNT / 2);
    assert_cuda(run(SPECIMEN_EARLY_READ, two_blocks, data));
    cr_assert_eq(poisoned(), COUNT);
}

Test(cuda_host, a_barrier_that_a_thread_skips_fails_for_good)
{
    cr_assert_eq(run(SPECIMEN_DIVERGE, two_blocks, data), cudaErrorLaunchFailure);
    cr_assert_eq(download(), cudaErrorLaunchFailure);
}

Test(cuda_host, a_misaligned_vector_fails)
{
    assert_cuda(run(SPECIMEN_VECTOR, two_blocks, data + 4));
    cr_assert(seen[8] == 4 && seen[11] == 7);
    cr_assert_eq(run(SPECIMEN_VECTOR, two_blocks, data + 2), cudaErrorMisalignedAddress);
}

Test(cuda_host, a_launch_beyond_the_limits_is_refused)
{
    static const launch_shape bad[] = {
        {{0, 1, 1}, {1, 1, 1}, 0},     {{1u << 31, 1, 1}, {1, 1, 1}, 0},
        {{1, 65536, 1}, {1, 1, 1}, 0}, {{1, 1, 65536}, {1, 1, 1}, 0},
        {{1, 1, 1}, {1025, 1, 1}, 0},  {{1, 1, 1}, {33, 32, 1}, 0},
        {{1, 1, 1}, {1, 1, 65}, 0},    {{1, 1, 1}, {1, 1, 1}, (48 << 10) + 1},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_assert_neq(launch_specimen(SPECIMEN_NUMBER, bad[i], stream, data), cudaSuccess, "%zu",
                      i);
    assert_cuda(cudaSetDevice(1));
    cr_assert_neq(launch_specimen(SPECIMEN_NUMBER, two_blocks, stream, data), cudaSuccess);
    cr_assert_eq(cuda_host_pending(stream), 1);
}

Test(cuda_host, a_copy_must_say_where_its_sides_are_and_keep_them)
{
    cr_assert_neq(cudaMemcpyAsync(seen, data, 4, cudaMemcpyHostToDevice, stream), cudaSuccess);
    cr_assert_neq(cudaMemcpyAsync(seen, data + 1, sizeof seen, cudaMemcpyDeviceToHost, stream),
                  cudaSuccess);
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(download());
    assert_cuda(cudaFree(data));
    cr_assert_eq(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
}

/* ---- Default streams and capture ---- */

static void count(void *counter)
{
    ++*(int *)counter;
}

static void *count_on_own_stream(void *counter)
{
    assert_cuda(cudaLaunchHostFunc(cudaStreamPerThread, count, counter));
    return NULL;
}

static void in_a_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    cr_assert(!pthread_create(&thread, NULL, work, argument) && !pthread_join(thread, NULL));
}

Test(cuda_host, the_legacy_stream_and_the_blocking_streams_wait_for_each_other)
{
    cudaStream_t apart;
    int of_thread = 0, of_apart = 0, of_legacy = 0;
    assert_cuda(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    assert_cuda(cudaLaunchHostFunc(apart, count, &of_apart));
    in_a_thread(count_on_own_stream, &of_thread);
    assert_cuda(cudaStreamSynchronize(cudaStreamPerThread));
    cr_assert_eq(of_thread, 0);
    assert_cuda(cudaStreamSynchronize(NULL));
    cr_assert(of_thread == 1 && of_apart == 0 && cuda_host_pending(stream) == 0);

    assert_cuda(cudaLaunchHostFunc(cudaStreamLegacy, count, &of_legacy));
    assert_cuda(cudaLaunchHostFunc(apart, count, &of_apart));
    assert_cuda(cudaStreamSynchronize(apart));
    cr_assert(of_apart == 2 && of_legacy == 0);
    assert_cuda(download());
    assert_cuda(cudaStreamSynchronize(stream));
    cr_assert_eq(of_legacy, 1);
}

static void *allocate_some(void *error)
{
    void *memory;
    *(cudaError_t *)error = cudaMalloc(&memory, 1);
    return NULL;
}

static cudaError_t call_in_capture(int which, cudaEvent_t event)
{
    cudaError_t error;
    switch (which) {
    case 0: allocate_some(&error); return error;
    case 1: in_a_thread(allocate_some, &error); return error;
    case 2: return cudaEventQuery(event);
    case 3: return cudaStreamSynchronize(stream);
    case 4: return cudaLaunchHostFunc(cudaStreamLegacy, count, NULL);
    case 5: return cudaStreamWaitEvent(stream, event, 0);
    default: assert_cuda(cudaEventRecord(event, stream)); return cudaEventQuery(event);
    }
}

Test(cuda_host, what_a_capture_forbids_is_refused_and_ruins_it)
{
    /* For each call, in the global, thread-local and relaxed modes. */
    static const int errors[][3] = {{900, 900, 0},   {900, 0, 0},     {900, 900, 0},
                                    {900, 900, 900}, {906, 906, 906}, {905, 905, 905},
                                    {907, 907, 907}};
    cudaEvent_t event;
    cudaGraph_t graph;
    assert_cuda(cudaEventCreateWithFlags(&event, 0));
    cr_assert_neq(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeRelaxed), cudaSuccess);
    for (int i = 0; i < 21; i++) {
        const int expected = errors[i / 3][i % 3];
        assert_cuda(cudaEventRecord(event, stream));
        assert_cuda(cudaStreamSynchronize(stream));
        assert_cuda(cudaStreamBeginCapture(stream, i % 3));
        cr_assert_eq((int)call_in_capture(i / 3, event), expected, "%d", i);
        const cudaError_t after = expected ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
        cr_assert(download() == after && cudaStreamEndCapture(stream, &graph) == after, "%d", i);
        cr_assert(graph ? !cudaGraphDestroy(graph) : expected);
    }
}

Test(cuda_host, a_graph_runs_only_when_launched_and_its_memory_lasts_one_launch)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable, second;
    int *own;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_cuda(cudaMallocAsync((void **)&own, sizeof seen, stream));
    assert_cuda(cudaMemcpyAsync(seen, own, sizeof seen, cudaMemcpyDeviceToHost, stream));
    assert_cuda(launch_specimen(SPECIMEN_NUMBER, two_blocks, stream, own));
    assert_cuda(cudaFreeAsync(own, stream));
    cr_assert_eq(cudaFreeAsync(data, stream), cudaErrorInvalidValue);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&executable, graph, 0));
    cr_assert_neq(cudaGraphInstantiate(&second, graph, 0), cudaSuccess);
    for (int launches = 0; launches < 3; launches++) {
        assert_cuda(cudaStreamSynchronize(stream));
        cr_assert_eq(poisoned(), launches ? COUNT : 0);
        assert_cuda(cudaGraphLaunch(executable, stream));
    }
    assert_cuda(cudaGraphExecDestroy(executable));
    assert_cuda(cudaGraphDestroy(graph));
}

/* ---- Memory ---- */

enum { NOTHING_WRONG, HOST_TOUCH, PAST_DEVICE_MEMORY, PAST_SHARED_MEMORY, OTHER_DEVICE };

static void commit(int mistake)
{
    launch_shape shape = two_blocks;
    shape.grid[0] += mistake == PAST_DEVICE_MEMORY;
    shape.shared_bytes -= mistake == PAST_SHARED_MEMORY ? 16 : 0;
    if (mistake == OTHER_DEVICE && (cudaSetDevice(1) || cudaStreamCreate(&stream)))
        return;
    launch_specimen(SPECIMEN_REVERSE, shape, stream, data);
    cudaStreamSynchronize(stream);
    if (mistake == HOST_TOUCH)
        seen[0] = *(volatile int *)data;
}

Test(cuda_host, touching_the_wrong_memory_faults)
{
    for (int mistake = NOTHING_WRONG; mistake <= OTHER_DEVICE; mistake++) {
        const pid_t child = fork();
        if (child == 0) {
            /* No core file, and no report from a sanitizer. */
            prctl(PR_SET_DUMPABLE, 0);
            signal(SIGSEGV, SIG_DFL);
            commit(mistake);
            _exit(0);
        }
        int status;
        cr_assert_eq(waitpid(child, &status, 0), child);
        cr_assert_eq(WIFSIGNALED(status) ? WTERMSIG(status) : 0, mistake ? SIGSEGV : 0, "%d",
                     mistake);
    }
}

Test(cuda_host, an_allocation_hides_memory_again_after_a_long_run)
{
    int ends[2];
    void *more;
    cr_assert_eq(pipe(ends), 0);
    for (int i = 0; i < 2000; i++)
        assert_cuda(run(SPECIMEN_NUMBER, two_blocks, data));
    cr_assert_eq(write(ends[1], data, 1), 1);
    assert_cuda(cudaMalloc(&more, 1));
    cr_assert_eq(write(ends[1], data, 1), -1);
}
