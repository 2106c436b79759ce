/* The library's allocations: how large they are, and what happens when each one fails. The linker
 * sends this program's and the library's calls here, but not MPI's. */
#include "scenarios.h"
#include "support/trial.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static _Thread_local struct {
    int64_t calls, bytes, peak;
    int64_t calls_to_failure; /* Counts down. At 0, that call fails. */
    bool keeps_failing, failed;
} heap;

static bool must_fail(void)
{
    heap.calls++;
    const bool now = heap.calls_to_failure > 0 && --heap.calls_to_failure == 0;
    heap.failed |= now;
    return now || (heap.failed && heap.keeps_failing);
}

static void *counted(void *memory)
{
    heap.bytes += (int64_t)malloc_usable_size(memory);
    heap.peak = heap.bytes > heap.peak ? heap.bytes : heap.peak;
    return memory;
}

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t to, size_t size), *__wrap_aligned_alloc(size_t to, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t size)
{
    return must_fail() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t to, size_t size)
{
    return must_fail() ? NULL : counted(__real_aligned_alloc(to, size));
}

void __wrap_free(void *memory)
{
    heap.bytes -= (int64_t)malloc_usable_size(memory);
    __real_free(memory);
}

static void arm(int64_t nth)
{
    heap.failed = false;
    heap.calls_to_failure = rank == 1 ? nth : 0;
}

/* Whether an allocation failed on rank 1, which all ranks learn. */
static bool disarm(tensor_comm *comm)
{
    int32_t failed = heap.failed;
    tensor_t *flag;
    arm(0);
    OK(tensor_wrap(&flag, NULL, &failed, TENSOR_I32, 0, NULL, NULL));
    OK(tensor_broadcast(comm, flag, 1, NULL, NULL));
    tensor_free(flag);
    return failed;
}

static void expect_failure(tensor_status status)
{
    FAILS(status, rank == 1 ? TENSOR_ERR_MEMORY : TENSOR_ERR_MISMATCH, "out of memory");
}

static bool fail_in_call(tensor_comm *comm, const plan *p, bool blocking, int64_t nth)
{
    const int64_t before = heap.bytes;
    trial t;
    tensor_request *request;
    trial_prepare(&t, comm, p);
    arm(nth);
    tensor_status status = trial_call(&t, blocking ? NULL : &request);
    if (!status && !blocking)
        status = tensor_request_wait(request);
    const bool failed = disarm(comm);
    /* Around a ring, only rank 1 and perhaps its successor lose their tensors. */
    if (failed && (p->op != TENSOR_PORT_SENDRECV || rank == 1 || status)) {
        expect_failure(status);
        trial_verify_unchanged(&t);
    } else {
        OK(status);
        trial_verify(&t);
    }
    CHECK(heap.bytes == before, "operation %d leaks %" PRId64 " bytes", p->op, heap.bytes - before);
    return failed;
}

/* With no memory for two requests, the second call blocks until all have heard. */
static void fail_twice(tensor_comm *comm)
{
    tensor_request *first, *second;
    heap.keeps_failing = true;
    arm(1);
    OK(tensor_barrier(comm, &first));
    const tensor_status status = tensor_barrier(comm, &second);
    ASSERT((second == NULL) == (rank == 1));
    expect_failure(second ? tensor_request_wait(second) : status);
    expect_failure(tensor_request_wait(first));
    heap.keeps_failing = false;
    ASSERT(disarm(comm));
}

static bool fail_in_creation(tensor_comm *comm, bool split, int64_t nth)
{
    const int64_t contexts = settle_contexts(1), before = heap.bytes;
    tensor_comm *made;
    arm(nth);
    const tensor_status status = split ? tensor_comm_split(&made, comm, rank == 0, 0)
                                       : tensor_comm_new(&made, MPI_COMM_WORLD, NULL);
    const bool failed = disarm(comm);
    if (failed)
        FAILS(status, rank == 1 ? TENSOR_ERR_MEMORY : TENSOR_ERR_MISMATCH,
              split ? "comm_split: rank 1: out of memory" : "comm_new: rank 1: out of memory");
    ASSERT(failed == !made);
    tensor_comm_free(made);
    ASSERT(settle_contexts(contexts) == 1 && heap.bytes == before);
    return failed;
}

static void fail_everywhere(tensor_comm *comm)
{
    int64_t failures = 0;
    for (int i = 0; i < OPERATIONS * 4; i++) {
        const plan p = {.op = i / 4,
                        .rows = 200,
                        .width = 2,
                        .spread = ALL_ON_ONE,
                        .root = 1,
                        .layout = i % 2 ? GROWING : STRIDED};
        for (int64_t nth = 1; fail_in_call(comm, &p, i % 4 < 2, nth); nth++)
            failures++;
    }
    ASSERT(failures > 4 * OPERATIONS);
    for (int split = 0; split < 2; split++) {
        int64_t nth = 1;
        while (fail_in_creation(comm, split, nth))
            nth++;
        ASSERT(nth > 1);
    }
    fail_twice(comm);
}

void allocations(void)
{
    on_each_transport(fail_everywhere);
}

static int64_t peak_resident_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (int64_t)usage.ru_maxrss << 10;
}

static tensor_t *rows_of(const tensor_t *base, int64_t first, int64_t rows, int64_t step)
{
    return slice(base, first * step, (first + rows) * step, step);
}

/* Every operation on these rows of two tensors, which lie `step` apart. */
static void run_large(tensor_comm *comm, tensor_t *one, tensor_t *other, int64_t block, int step)
{
    const int64_t rows = block * ranks;
    tensor_t *a = rows_of(one, 0, rows, step), *b = rows_of(other, 0, rows, step);
    tensor_t *own = rows_of(one, rank * block, block, step);
    tensor_t *halves[] = {rows_of(one, 0, rows / 2, step), rows_of(one, rows / 2, rows / 2, step)};
    const int64_t calls = heap.calls;
    OK(tensor_allreduce(comm, a, a, TENSOR_AVG, NULL, NULL));
    OK(tensor_scan(comm, b, a, TENSOR_SUM, NULL, NULL));
    OK(tensor_reduce(comm, a, a, TENSOR_MAX, 0, NULL, NULL));
    OK(tensor_reduce_scatter(comm, own, a, TENSOR_SUM, NULL, NULL));
    OK(tensor_gather(comm, b, own, 0, NULL, NULL));
    OK(tensor_allgather(comm, a, own, NULL, NULL));
    OK(tensor_scatter(comm, own, b, 0, NULL, NULL));
    OK(tensor_broadcast(comm, a, 0, NULL, NULL));
    OK(tensor_alltoall(comm, a, a, NULL, NULL));
    CHECK(heap.calls == calls, "a blocking call on host tensors allocated");
    OK(tensor_allreduce_group(comm, 2, halves, NULL, TENSOR_SUM, NULL, NULL));
    OK(tensor_sendrecv(comm, a, a, (rank + 1) % ranks, 0, TENSOR_ANY_SOURCE, 0, NULL, NULL));
    ASSERT(is_vector(slice(a, rows - 9, rows, 1), 9, ranks * ranks));
}

/* The argument is the tensors' size in MiB. A tenth of that must need as much scratch memory, from
 * the library's own allocations; and the process, MPI included, must not grow by 64 MiB. */
void scratch(void)
{
    const int64_t block = (strtol(argument, NULL, 10) << 20) / 4 / ranks / 20 * 20;
    tensor_t *one, *other;
    OK(tensor_new(&one, NULL, TENSOR_F32, 1, SHAPE(2 * block * ranks)));
    OK(tensor_new(&other, NULL, TENSOR_F32, 1, SHAPE(2 * block * ranks)));
    OK(tensor_fill(keep(other), 0));
    OK(tensor_fill(keep(one), 1));
    const int64_t resident = peak_resident_bytes();
    for (int kind = TENSOR_TRANSPORT_AUTO; kind <= TENSOR_TRANSPORT_MESSAGES; kind++) {
        int64_t peaks[2];
        for (int large = 0; large < 2; large++) {
            const tensor_comm_options options = options_for(kind);
            const int64_t before = heap.peak = heap.bytes;
            tensor_comm *comm = open_comm(&options);
            OK(tensor_fill(one, 1));
            run_large(comm, one, other, large ? block : block / 10, 1 + (rank + kind) % 2);
            tensor_comm_free(comm);
            peaks[large] = heap.peak - before;
        }
        if (rank == 0)
            printf("scratch: %.1f MiB, then %.1f MiB at ten times the size\n",
                   (double)peaks[0] / (1 << 20), (double)peaks[1] / (1 << 20));
        ASSERT(peaks[1] <= peaks[0] + (1 << 16) && peaks[1] < 64 << 20);
    }
    ASSERT(peak_resident_bytes() - resident < 64 << 20);
}
