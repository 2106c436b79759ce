/* Runs a grid, one block at a time. A fiber runs thread after thread until one has to wait, and
 * only then does another fiber take over, so a kernel without barriers never switches.
 *
 * Blocks and threads run in shuffled orders, to upset code that counts on one. An order follows
 * from CUDA_HOST_SEED and the shape of the launch alone, so a case that fails does so again when it
 * is run by itself. */
#include "launch.h"

#include "fiber.h"

#include <algorithm>
#include <errno.h>
#include <map>
#include <stdlib.h>
#include <sys/mman.h>
#include <vector>

dim3 gridDim, blockDim, blockIdx, threadIdx;
uint4 (*cuda_host_shared_memory)[];

namespace cuda_host
{
namespace
{

constexpr unsigned MOST_BLOCK_Z = 64;
constexpr unsigned MOST_GRID_X = INT32_MAX, MOST_GRID_YZ = 65535;
constexpr size_t MOST_SHARED = 48 << 10, MOST_PARAMETERS = 4096;
constexpr size_t SHARED_PAGES = 64 << 10; /* A multiple of any page size. */
/* Blocks are shuffled within waves of so many, and then the waves are, to spare the host's cache.
 */
constexpr uint64_t WAVE = 512;

uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 31 ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 29) * 0x94d049bb133111eb;
    return x ^ x >> 32;
}

/* A shuffle of the numbers below a count, which takes no memory however large a grid is. */
class Order
{
    uint64_t count, key, mask;
    int shift;

  public:
    Order() = default;

    Order(uint64_t length, uint64_t seed) : count(length), key(mix(seed))
    {
        const int bits = 64 - __builtin_clzll((count - 1) | 1);
        mask = ~uint64_t(0) >> (64 - bits);
        shift = bits / 2 + 1;
    }

    /* Each step permutes the numbers within the mask, so repeating them leads back below count. */
    uint64_t operator[](uint64_t x) const
    {
        do {
            x = (x * (key >> 16 | 1) + key) & mask;
            x ^= x >> shift;
            x = (x * (key >> 32 | 1) + (key >> 48)) & mask;
            x ^= x >> shift;
        } while (x >= count);
        return x;
    }
};

/* What a round gathers has two copies, since a thread may be one round ahead of another. */
struct Meeting {
    unsigned arrived, round;
};

/* The lanes of a warp that name the same mask. */
struct Group {
    Meeting meeting = {};
    uint64_t offers[2][WARP];

    Group()
    {
        memset(offers, POISON, sizeof offers);
    }
};

struct Copy {
    void *to;
    const void *from;
    size_t bytes, bytes_read, batch;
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
    uint64_t serial;
    Order order;
    bool stuck;
    Meeting barrier;
    unsigned votes[2];
} block;

/* Never destroyed, since another thread may be in a kernel when the process exits. */
auto *const groups = new std::map<unsigned, Group>[MOST_THREADS / WARP];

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
            self->thread = block.order[block.started++];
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

void run_block(uint64_t seed)
{
    static std::vector<Worker *> waiting, still_waiting;
    memset(block.shared_end - block.shared_bytes, POISON, block.shared_bytes);
    block.started = 0;
    block.serial++;
    block.order = Order(block.threads, seed);
    while (block.started < block.threads) {
        Worker *const worker = idle.back();
        idle.pop_back();
        resume(worker, waiting);
    }
    for (; !waiting.empty(); waiting.swap(still_waiting)) {
        bool moved = false;
        still_waiting.clear();
        const Order order(waiting.size(), seed = mix(seed));
        for (size_t turn = 0; turn < waiting.size(); turn++) {
            Worker *const worker = waiting[order[turn]];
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

void run_grid(const cudaLaunchConfig_t &config, uint64_t seed)
{
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    block.threads = blockDim.x * blockDim.y * blockDim.z;
    if (!make_room(block.threads))
        return fault(cudaErrorMemoryAllocation, "no memory for the threads of a block");
    block.shared_bytes = (config.dynamicSmemBytes + 15) / 16 * 16;
    cuda_host_shared_memory = reinterpret_cast<uint4(*)[]>(block.shared_end - block.shared_bytes);
    for (unsigned warp = 0; warp * WARP < block.threads; warp++)
        groups[warp].clear();
    const uint64_t plane = uint64_t(gridDim.x) * gridDim.y, blocks = plane * gridDim.z;
    seed = mix(mix(seed) + blocks) + config.dynamicSmemBytes;
    const uint64_t waves = (blocks - 1) / WAVE + 1;
    const Order of_waves(waves, ~seed);
    for (uint64_t wave = 0; wave < waves; wave++) {
        const uint64_t first = of_waves[wave] * WAVE, count = std::min(WAVE, blocks - first);
        const Order order(count, seed + first);
        for (uint64_t turn = 0; turn < count; turn++) {
            const uint64_t place = first + order[turn];
            blockIdx = dim3(place % gridDim.x, place % plane / gridDim.x, place / plane);
            run_block(seed + 1 + place);
        }
    }
}

bool read_seed(uint64_t &seed)
{
    const char *const text = getenv("CUDA_HOST_SEED");
    char *end = nullptr;
    errno = 0;
    seed = text ? strtoull(text, &end, 10) : 0;
    return !text || (*text >= '0' && *text <= '9' && !*end && !errno);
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
        uint64_t seed;
        if (!read_seed(seed))
            return refuse(cudaErrorInvalidValue, "CUDA_HOST_SEED is not a whole number");
        return enqueue(config.stream, [=, device = current_device(), run = std::move(thread)] {
            block.kernel = &run;
            block.device = device;
            with_memory_of(device, [&] { run_grid(config, seed); });
        });
    });
}

unsigned thread_number()
{
    return self->thread;
}

uint64_t blocks_started()
{
    return block.serial;
}

unsigned barrier(bool vote)
{
    unsigned &votes = block.votes[block.barrier.round % 2];
    votes = (block.barrier.arrived ? votes : 0) + vote;
    meet(block.barrier, block.threads);
    return votes;
}

unsigned warp_lanes()
{
    const unsigned left = block.threads - self->thread / WARP * WARP;
    return left < WARP ? (1u << left) - 1 : UINT32_MAX;
}

const uint64_t *exchange(unsigned mask, uint64_t offer)
{
    const unsigned lane = self->thread % WARP;
    if (!(mask >> lane & 1))
        fault(cudaErrorLaunchFailure, "a thread is not in the mask that it names");
    Group &group = groups[self->thread / WARP][mask];
    uint64_t *const offers = group.offers[group.meeting.round % 2];
    offers[lane] = offer;
    meet(group.meeting, __builtin_popcount(mask & warp_lanes()));
    return offers;
}

uint64_t shuffle_xor(unsigned mask, uint64_t bits, int distance)
{
    return exchange(mask, bits)[(self->thread ^ distance) % WARP];
}

void copy_async(void *shared, const void *global, size_t bytes, size_t bytes_read)
{
    if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % bytes)
        fault(cudaErrorMisalignedAddress, "a copy to shared memory is misaligned");
    else if (!is_shared(shared, bytes) || bytes_read > bytes ||
             (bytes_read && owner_of(global, bytes_read) != block.device))
        fault(cudaErrorIllegalAddress, "a copy to shared memory is out of bounds");
    else
        self->copies.push_back({shared, global, bytes, bytes_read, self->batches});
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
    barrier(false);
}

void __pipeline_memcpy_async(void *shared, const void *global, size_t bytes)
{
    copy_async(shared, global, bytes, bytes);
}

void __pipeline_commit()
{
    self->batches++;
}

void __pipeline_wait_prior(size_t batches_left)
{
    auto copy = self->copies.begin();
    for (; copy != self->copies.end() && copy->batch + batches_left < self->batches; ++copy) {
        memset(copy->to, 0, copy->bytes);
        if (copy->bytes_read)
            memcpy(copy->to, copy->from, copy->bytes_read);
    }
    self->copies.erase(self->copies.begin(), copy);
}
