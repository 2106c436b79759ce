/* Runs a grid, one block at a time. A fiber runs thread after thread until one has to wait, and
 * only then does another fiber take over, so a kernel without barriers never switches. Blocks run
 * last first, and threads forwards and backwards by turns, to upset code that counts on an order.
 */
#include "fiber.h"
#include "machine.h"

#include <cuda_pipeline_primitives.h>
#include <sys/mman.h>
#include <vector>

dim3 gridDim, blockDim, blockIdx, threadIdx;
uint4 shared_memory[];

namespace cuda_host
{
namespace
{

constexpr unsigned WARP = 32, MOST_THREADS = 1024, MOST_BLOCK_Z = 64;
constexpr unsigned MOST_GRID_X = INT32_MAX, MOST_GRID_YZ = 65535;
constexpr size_t MOST_SHARED = 48 << 10, MOST_PARAMETERS = 4096;
constexpr size_t SHARED_PAGES = 64 << 10; /* A multiple of any page size. */

struct Meeting {
    unsigned arrived, round;
};

struct Warp {
    Meeting meeting;
    uint64_t offers[2][WARP]; /* Two sets, since a lane may be one shuffle ahead of another. */
};

struct Copy {
    void *to;
    const void *from;
    size_t bytes, batch;
};

struct Worker {
    Fiber fiber;
    unsigned thread;
    const Meeting *awaited;
    unsigned round;
    std::vector<Copy> copies;
    size_t batches;
};

struct {
    const std::function<void()> *kernel;
    int device;
    char *shared_end;
    size_t shared_bytes;
    unsigned threads, started;
    bool backwards, stuck;
    Meeting barrier;
    Warp warps[MOST_THREADS / WARP];
} block;

Worker workers[MOST_THREADS], *self;
unsigned worker_count;
std::vector<Worker *> idle;

void become(unsigned thread)
{
    const bool flat = blockDim.x == block.threads;
    threadIdx = flat ? dim3(thread, 0, 0)
                     : dim3(thread % blockDim.x, thread / blockDim.x % blockDim.y,
                            thread / blockDim.x / blockDim.y);
}

void work()
{
    for (;; Fiber::yield())
        while (block.started < block.threads) {
            const unsigned turn = block.started++;
            self->thread = block.backwards ? block.threads - 1 - turn : turn;
            become(self->thread);
            (*block.kernel)();
            if (!self->copies.empty())
                fault(cudaErrorLaunchFailure, "a thread ended without waiting for its copies");
        }
}

void meet(Meeting &meeting, unsigned expected)
{
    if (++meeting.arrived == expected) {
        meeting = {0, meeting.round + 1};
    } else if (!block.stuck) {
        self->awaited = &meeting;
        self->round = meeting.round;
        Fiber::yield();
    }
}

void resume(Worker *worker, std::vector<Worker *> &waiting)
{
    self = worker;
    worker->awaited = nullptr;
    become(worker->thread);
    worker->fiber.resume();
    (worker->awaited ? waiting : idle).push_back(worker);
}

void run_block()
{
    static std::vector<Worker *> waiting, still_waiting;
    memset(block.shared_end - block.shared_bytes, POISON, block.shared_bytes);
    block.started = 0;
    while (block.started < block.threads) {
        Worker *const worker = idle.back();
        idle.pop_back();
        resume(worker, waiting);
    }
    for (; !waiting.empty(); waiting.swap(still_waiting)) {
        bool moved = false;
        still_waiting.clear();
        for (Worker *worker : waiting) {
            const bool may_go = block.stuck || worker->awaited->round != worker->round;
            may_go ? resume(worker, still_waiting) : still_waiting.push_back(worker);
            moved |= may_go;
        }
        if (!moved) {
            fault(cudaErrorLaunchFailure, "not every thread reached a barrier or shuffle");
            block.stuck = true;
        }
    }
}

bool make_room(unsigned threads)
{
    if (!block.shared_end) {
        char *const pages = reserve_pages(2 * SHARED_PAGES);
        if (!pages || mprotect(pages, SHARED_PAGES, PROT_READ | PROT_WRITE))
            return false;
        block.shared_end = pages + SHARED_PAGES;
    }
    for (; worker_count < threads; worker_count++) {
        if (!workers[worker_count].fiber.start(work))
            return false;
        idle.push_back(&workers[worker_count]);
    }
    return true;
}

void run_grid(const cudaLaunchConfig_t &config)
{
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    block.threads = blockDim.x * blockDim.y * blockDim.z;
    if (!make_room(block.threads))
        return fault(cudaErrorMemoryAllocation, "no memory for the threads of a block");
    block.shared_bytes = (config.dynamicSmemBytes + 15) / 16 * 16;
    cuda_host_shared_memory = reinterpret_cast<uint4(*)[]>(block.shared_end - block.shared_bytes);
    for (unsigned z = gridDim.z; z--;)
        for (unsigned y = gridDim.y; y--;)
            for (unsigned x = gridDim.x; x--;) {
                blockIdx = dim3(x, y, z);
                block.backwards = !block.backwards;
                run_block();
            }
}

bool within(unsigned extent, unsigned most)
{
    return extent >= 1 && extent <= most;
}

cudaError_t check_limits(const cudaLaunchConfig_t &config, size_t parameter_bytes)
{
    const dim3 grid = config.gridDim, size = config.blockDim;
    if (!within(grid.x, MOST_GRID_X) || !within(grid.y, MOST_GRID_YZ) ||
        !within(grid.z, MOST_GRID_YZ))
        return refuse(cudaErrorInvalidConfiguration, "the grid is beyond the limits");
    if (!within(size.x, MOST_THREADS) || !within(size.y, MOST_THREADS) ||
        !within(size.z, MOST_BLOCK_Z) || size.x * size.y * size.z > MOST_THREADS)
        return refuse(cudaErrorInvalidConfiguration, "the block is beyond the limits");
    if (config.dynamicSmemBytes > MOST_SHARED || parameter_bytes > MOST_PARAMETERS)
        return refuse(cudaErrorInvalidValue, "too much shared memory, or too many parameters");
    return cudaSuccess;
}

bool is_shared(const void *address, size_t bytes)
{
    const uintptr_t to_end =
        reinterpret_cast<uintptr_t>(block.shared_end) - reinterpret_cast<uintptr_t>(address);
    return to_end >= bytes && to_end <= block.shared_bytes;
}

} // namespace

cudaError_t launch(const cudaLaunchConfig_t &config, size_t parameter_bytes,
                   std::function<void()> thread)
{
    return api("cudaLaunchKernel", [&] {
        if (const cudaError_t error = check_limits(config, parameter_bytes))
            return error;
        return enqueue(config.stream, [config, device = current_device(), run = std::move(thread)] {
            block.kernel = &run;
            block.device = device;
            with_memory_of(device, [&] { run_grid(config); });
        });
    });
}

uint64_t shuffle_xor(unsigned mask, uint64_t bits, int distance)
{
    const unsigned lane = self->thread % WARP, partner = (lane ^ distance) % WARP;
    Warp &warp = block.warps[self->thread / WARP];
    if (mask != UINT32_MAX)
        fault(cudaErrorLaunchFailure, "the stand-in shuffles whole warps only");
    uint64_t *const offers = warp.offers[warp.meeting.round % 2];
    offers[lane] = bits;
    meet(warp.meeting, WARP);
    return offers[partner];
}

void misaligned(const void *address)
{
    if (is_shared(address, 1) || owner_of(address, 1) >= 0)
        fault(cudaErrorMisalignedAddress, "a vector access is misaligned");
}

} // namespace cuda_host

using namespace cuda_host;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *)
{
    return api(__func__, [&] {
        attributes->maxThreadsPerBlock = MOST_THREADS;
        return cudaSuccess;
    });
}

void __syncthreads()
{
    meet(block.barrier, block.threads);
}

void __pipeline_memcpy_async(void *shared, const void *global, size_t bytes)
{
    if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % bytes)
        fault(cudaErrorMisalignedAddress, "a copy to shared memory is misaligned");
    else if (!is_shared(shared, bytes) || owner_of(global, bytes) != block.device)
        fault(cudaErrorIllegalAddress, "a copy to shared memory is out of bounds");
    else
        self->copies.push_back({shared, global, bytes, self->batches});
}

void __pipeline_commit()
{
    self->batches++;
}

void __pipeline_wait_prior(size_t batches_left)
{
    auto copy = self->copies.begin();
    for (; copy != self->copies.end() && copy->batch + batches_left < self->batches; ++copy)
        memcpy(copy->to, copy->from, copy->bytes);
    self->copies.erase(self->copies.begin(), copy);
}
