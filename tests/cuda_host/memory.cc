/* The stand-in's memory. Each allocation has its own pages, between two that always fault. */
#include "../../lib/core/float_mode.h"
#include "machine.h"

#include <algorithm>
#include <map>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef CUDA_HOST_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)0)
#endif

namespace cuda_host
{
namespace
{

constexpr size_t ALIGNMENT = 256; /* What cudaMalloc() promises. */
constexpr size_t MOST_POISON = 64 << 20;
/* Scratch memory is kept for long, and hiding much of it after every job would take most of a run.
 */
constexpr size_t MOST_HIDDEN_SCRATCH = 64 << 10;
constexpr int HOST = -1;
/* Hiding costs a system call for each allocation, which a long run of like calls cannot afford. So
 * after so many jobs in a row, a device's memory stays open until any is allocated or freed. */
constexpr int STEADY_JOBS = 1024;
int steady_jobs, steady_device = HOST;

bool is_steady(int device)
{
    return device == steady_device && steady_jobs == STEADY_JOBS;
}

struct Allocation {
    int device; /* HOST for pinned memory. */
    size_t bytes;
    char *pages;
    size_t page_bytes;
    bool stays_open = false;

    void expose(bool open) const
    {
        if (device != HOST && !stays_open && !is_steady(device) &&
            mprotect(pages, page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE))
            fault(cudaErrorUnknown, "mprotect failed");
    }
};

std::map<uintptr_t, Allocation> allocations;
size_t capacity = size_t(64) << 30, used;
const size_t page = sysconf(_SC_PAGESIZE);

void expose_device(int device, bool open)
{
    for (const auto &entry : allocations)
        if (entry.second.device == device)
            entry.second.expose(open);
}

void end_steady_run()
{
    const bool was_open = is_steady(steady_device);
    steady_jobs = 0;
    if (was_open)
        expose_device(steady_device, false);
}

size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

const Allocation *holder_of(const void *address, size_t bytes)
{
    const uintptr_t start = reinterpret_cast<uintptr_t>(address);
    auto found = allocations.upper_bound(start);
    if (found == allocations.begin())
        return nullptr;
    --found;
    return start - found->first + bytes <= found->second.bytes ? &found->second : nullptr;
}

cudaError_t allocate(void **address, size_t bytes, int device)
{
    end_steady_run();
    const size_t page_bytes = round_up(bytes, page);
    char *const all = bytes <= capacity - used ? reserve_pages(page_bytes + 2 * page) : nullptr;
    if (!all)
        return refuse(cudaErrorMemoryAllocation, "out of memory");
    const Allocation made = {device, bytes, all + page, page_bytes};
    if (mprotect(made.pages, page_bytes, PROT_READ | PROT_WRITE)) {
        munmap(all, page_bytes + 2 * page);
        return refuse(cudaErrorMemoryAllocation, "out of memory");
    }
#ifdef MADV_HUGEPAGE
    madvise(made.pages, page_bytes, MADV_HUGEPAGE); /* Hiding takes time for each page. */
#endif
    char *const start = made.pages + page_bytes - round_up(bytes, ALIGNMENT);
    memset(start, POISON, std::min(bytes, MOST_POISON));
    ASAN_POISON_MEMORY_REGION(made.pages, start - made.pages);
    ASAN_POISON_MEMORY_REGION(start + bytes, round_up(bytes, ALIGNMENT) - bytes);
    made.expose(false);
    allocations[reinterpret_cast<uintptr_t>(start)] = made;
    used += bytes;
    count_objects(1);
    *address = start;
    return cudaSuccess;
}

cudaError_t release(void *address, bool pinned)
{
    const auto found = allocations.find(reinterpret_cast<uintptr_t>(address));
    if (found == allocations.end() || (found->second.device == HOST) != pinned)
        return refuse(cudaErrorInvalidValue, "not an allocation of this kind");
    end_steady_run();
    const Allocation &gone = found->second;
    ASAN_UNPOISON_MEMORY_REGION(gone.pages, gone.page_bytes);
    munmap(gone.pages - page, gone.page_bytes + 2 * page);
    used -= gone.bytes;
    allocations.erase(found);
    count_objects(-1);
    return cudaSuccess;
}

/* The first byte tells whose memory it is, so that running off the end is never taken for host. */
bool lies_on(int device, const void *address, size_t bytes)
{
    const Allocation *holder = holder_of(address, 1);
    return holder ? holder->device == device && holder == holder_of(address, bytes)
                  : device == HOST;
}

cudaError_t copy(void *to, int to_device, const void *from, int from_device, size_t bytes,
                 cudaStream_t stream)
{
    const auto is_valid = [=] {
        return lies_on(to_device, to, bytes) && lies_on(from_device, from, bytes);
    };
    if (!is_valid())
        return refuse(cudaErrorInvalidValue, "a side of the copy is not where it is said to be");
    return enqueue(stream, [=] {
        if (!is_valid())
            return fault(cudaErrorIllegalAddress, "memory was freed while a copy was queued");
        const Allocation *const sides[] = {holder_of(to, bytes), holder_of(from, bytes)};
        const auto expose = [&](bool open) {
            for (const Allocation *side : sides)
                if (side)
                    side->expose(open);
        };
        expose(true);
        memcpy(to, from, bytes);
        expose(false);
    });
}

cudaError_t allocate_now(void **address, size_t bytes, int device)
{
    const cudaError_t error = check_unsafe_call();
    return error ? error : allocate(address, bytes, device);
}

cudaError_t release_now(void *address, bool pinned)
{
    const cudaError_t error = check_unsafe_call();
    return error ? error : release(address, pinned);
}

/* A graph's memory holds nothing before its allocation or after its release, in any launch. */
cudaError_t enqueue_poison(cudaStream_t stream, void *address)
{
    return enqueue(stream, [address] {
        const Allocation &holder = *holder_of(address, 1);
        holder.expose(true);
        memset(address, POISON, std::min(holder.bytes, MOST_POISON));
        holder.expose(false);
    });
}

cudaError_t allocate_in_order(void **address, size_t bytes, cudaStream_t stream)
{
    const auto graphs = graph_memory(stream);
    cudaError_t error = graphs ? allocate(address, bytes, current_device())
                               : allocate_now(address, bytes, current_device());
    if (!error && bytes > MOST_HIDDEN_SCRATCH) {
        Allocation &made = allocations[reinterpret_cast<uintptr_t>(*address)];
        made.expose(true);
        made.stays_open = true;
    }
    if (error || !graphs)
        return error;
    graphs->emplace_back(*address, [](void *memory) { release(memory, false); });
    return enqueue_poison(stream, *address);
}

cudaError_t release_in_order(void *address, cudaStream_t stream)
{
    const auto graphs = graph_memory(stream);
    if (!graphs) {
        const cudaError_t error = check_unsafe_call();
        return error ? error : enqueue(stream, [address] {
            if (release(address, false))
                fault(cudaErrorInvalidValue, "memory was freed twice");
        });
    }
    for (const auto &memory : *graphs)
        if (memory.get() == address)
            return enqueue_poison(stream, address);
    return refuse(cudaErrorInvalidValue, "a graph can free only what a graph has allocated");
}

} // namespace

char *reserve_pages(size_t bytes)
{
    void *pages =
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? nullptr : static_cast<char *>(pages);
}

int owner_of(const void *address, size_t bytes)
{
    const Allocation *holder = holder_of(address, bytes);
    return holder ? holder->device : HOST;
}

void with_memory_of(int device, const std::function<void()> &work)
{
    const tensor_float_mode hosts = tensor_float_mode_enter(); /* A GPU knows nothing of it. */
    if (device != steady_device)
        end_steady_run();
    steady_device = device;
    expose_device(device, true);
    work();
    steady_jobs += steady_jobs < STEADY_JOBS;
    tensor_float_mode_leave(hosts);
    expose_device(device, false);
}

void set_capacity(size_t bytes)
{
    capacity = std::max(bytes, used);
}

} // namespace cuda_host

using namespace cuda_host;

cudaError_t cudaMalloc(void **address, size_t bytes)
{
    return api(
        __func__, [&] { return allocate_now(address, bytes, current_device()); },
        cudaErrorMemoryAllocation);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned)
{
    return api(
        __func__, [&] { return allocate_now(address, bytes, HOST); }, cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void *address)
{
    return api(__func__, [&] { return release_now(address, false); });
}

cudaError_t cudaFreeHost(void *address)
{
    return api(__func__, [&] { return release_now(address, true); });
}

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream)
{
    return api(
        __func__, [&] { return allocate_in_order(address, bytes, stream); },
        cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream)
{
    return api(__func__, [&] { return release_in_order(address, stream); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address)
{
    return api(__func__, [&] {
        const Allocation *holder = holder_of(address, 1);
        *attributes = {cudaMemoryTypeUnregistered, HOST};
        if (holder)
            *attributes = {holder->device == HOST ? cudaMemoryTypeHost : cudaMemoryTypeDevice,
                           holder->device};
        return cudaSuccess;
    });
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return api(__func__, [&] {
        return copy(to, kind == cudaMemcpyDeviceToHost ? HOST : current_device(), from,
                    kind == cudaMemcpyHostToDevice ? HOST : current_device(), bytes, stream);
    });
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream)
{
    return api(__func__, [&] { return copy(to, to_device, from, from_device, bytes, stream); });
}
