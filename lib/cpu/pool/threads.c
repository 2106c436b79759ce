/* Shares a pooling request's items among OpenMP threads, each with its own scratch. */
#include "core/float_mode.h"
#include "pool.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

/* Less work than this does not pay for waking a thread. */
enum { BYTES_PER_THREAD = 32768 };

enum { STACK_SCRATCH = 16384 }; /* So that a small call need not allocate. */

/* A forked child has none of its parent's threads, but GNU OpenMP would wait for them. Any part of
 * the program may have started them, so every fork is watched, from the moment of loading. */
static atomic_bool lost_threads;

#ifdef _OPENMP
static atomic_bool had_threads;

static void before_fork(void)
{
    /* A directory has two links, and one more for each directory in it. */
    struct stat tasks;
    had_threads = stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3;
}

static void in_child(void)
{
    lost_threads = lost_threads || had_threads;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, in_child);
}
#endif

static int thread_count(const tensor_cpu *cpu, const tensor_port_pool *request, int64_t items)
{
    if (cpu->threads == 1)
        return 1;
    double bytes = (double)request->batch * request->channels * tensor_cpu_size(request->dtype);
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        bytes *= tensor_cpu_max(request->axes[a].input, request->axes[a].output);
    const int64_t threads = tensor_cpu_min(lost_threads ? 1 : cpu->threads, items);
    return bytes >= threads * BYTES_PER_THREAD ? threads : bytes / BYTES_PER_THREAD + 1;
}

tensor_status tensor_cpu_share(const tensor_port_call *call, const tensor_port_pool *request,
                               tensor_cpu_worker worker, const void *context, int64_t items,
                               int64_t scratch_bytes)
{
    const int threads = thread_count(call->device, request, items);
    const int64_t align = TENSOR_CPU_WIDEST_VECTOR;
    _Alignas(TENSOR_CPU_WIDEST_VECTOR) char small[STACK_SCRATCH];
    const bool is_small = scratch_bytes == 0 || (threads == 1 && scratch_bytes <= STACK_SCRATCH);
    char *memory = NULL;
    if (!is_small && scratch_bytes < INT64_MAX / 2 / threads)
        memory = malloc(threads * scratch_bytes + align);
    if (!is_small && !memory) {
        snprintf(call->message, TENSOR_MESSAGE_SIZE,
                 "out of memory for %" PRId64 " bytes of pooling scratch per thread",
                 scratch_bytes);
        return TENSOR_ERR_MEMORY;
    }
    char *const scratch = memory ? memory + (0 - (uintptr_t)memory) % align : small;
    if (threads == 1) {
        worker(context, scratch, 0, items);
    } else {
        const int64_t each = items / threads, extra = items % threads;
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static)
#endif
        for (int t = 0; t < threads; t++) {
            const int64_t first = t * each + tensor_cpu_min(t, extra);
            const tensor_float_mode mode = tensor_float_mode_enter();
            worker(context, scratch + t * scratch_bytes, first, first + each + (t < extra));
            tensor_float_mode_leave(mode);
        }
    }
    free(memory);
    return TENSOR_OK;
}
