/* What a translated instruction calls to reach memory or other threads. */
#include "runtime.h"

#include "../cuda_host/launch.h"

#include <algorithm>

using namespace cuda_host;
using namespace cuda_ptx;

uint64_t ptx_shared_origin;
uint32_t ptx_dynamic_shared;

namespace
{

uint32_t shared_bytes;

void *after_fault(cudaError_t error, const char *reason)
{
    alignas(32) static char harmless[32];
    fault(error, reason);
    return harmless;
}

int64_t combine(ptx_reduction reduction, int64_t a, int64_t b)
{
    switch (reduction) {
    case PTX_add: return a + b;
    case PTX_min: return std::min(a, b);
    case PTX_max: return std::max(a, b);
    case PTX_and: return a & b;
    case PTX_or: return a | b;
    case PTX_xor: break;
    }
    return a ^ b;
}

} // namespace

void cuda_ptx::set_shared(uint32_t static_bytes, uint32_t all_bytes)
{
    ptx_shared_origin = reinterpret_cast<uint64_t>(cuda_host_shared_memory) - PTX_SHARED_START;
    ptx_dynamic_shared = PTX_SHARED_START + static_bytes;
    shared_bytes = all_bytes;
}

/* ---- Memory ---- */

void *ptx_aligned(uint64_t address, uint32_t bytes)
{
    if (address & (bytes - 1))
        return after_fault(cudaErrorMisalignedAddress, "an access is misaligned");
    return reinterpret_cast<void *>(address);
}

void *ptx_global(uint64_t address, uint32_t bytes, ptx_access access, uint32_t site)
{
    if (is_counting)
        count_access(address, bytes, access, site);
    return ptx_aligned(address, bytes);
}

void *ptx_shared(uint32_t address, uint32_t bytes)
{
    if (uint64_t(address - PTX_SHARED_START) + bytes > shared_bytes)
        return after_fault(cudaErrorIllegalAddress, "an access is outside shared memory");
    return ptx_aligned(ptx_shared_origin + address, bytes);
}

bool ptx_is_shared(const void *address)
{
    return reinterpret_cast<uint64_t>(address) - ptx_shared_origin - PTX_SHARED_START <
           shared_bytes;
}

void *ptx_generic(uint64_t address, uint32_t bytes, ptx_access access, uint32_t site)
{
    const void *const pointer = reinterpret_cast<void *>(address);
    if (ptx_is_shared(pointer))
        return ptx_shared(address - ptx_shared_origin, bytes);
    if (is_counting && owner_of(pointer, 1) >= 0)
        count_access(address, bytes, access, site);
    return ptx_aligned(address, bytes);
}

void ptx_copy(uint32_t to, uint64_t from, uint32_t bytes, uint32_t bytes_read, uint32_t site)
{
    if (is_counting && bytes_read)
        count_access(from, bytes, PTX_LOAD, site);
    copy_async(ptx_shared(to, bytes), reinterpret_cast<void *>(from), bytes, bytes_read);
}

void ptx_commit()
{
    __pipeline_commit();
}

void ptx_wait(uint32_t groups_left)
{
    __pipeline_wait_prior(groups_left);
}

/* ---- Threads ---- */

uint32_t ptx_lane()
{
    return thread_number() % WARP;
}

uint32_t ptx_barrier(uint32_t number, bool vote)
{
    if (number)
        fault(cudaErrorLaunchFailure, "the stand-in has only barrier 0");
    return barrier(vote);
}

int64_t ptx_reduce(ptx_reduction reduction, int64_t value, uint32_t mask)
{
    const uint64_t *const offers = exchange(mask, value);
    for (uint32_t left = mask & warp_lanes() & ~(1u << ptx_lane()); left; left &= left - 1)
        value = combine(reduction, value, offers[__builtin_ctz(left)]);
    return value;
}

uint32_t ptx_ballot(bool vote, uint32_t mask)
{
    return ptx_reduce(PTX_or, uint32_t(vote) << ptx_lane(), mask);
}

bool ptx_is_uniform(bool vote, uint32_t mask)
{
    return ptx_reduce(PTX_or, 1 << vote, mask) != 3;
}

uint64_t ptx_shuffle(ptx_shuffle_mode mode, uint32_t a, uint32_t b, uint32_t c, uint32_t mask)
{
    const int lane = ptx_lane(), step = b & 31, segment = c >> 8 & 31;
    const int first = lane & segment, limit = first | (c & 31 & ~segment);
    const int source = mode == PTX_up     ? lane - step
                       : mode == PTX_down ? lane + step
                       : mode == PTX_bfly ? lane ^ step
                                          : first | (step & ~segment);
    const bool in_range = mode == PTX_up ? source >= limit : source <= limit;
    return uint32_t(exchange(mask, a)[in_range ? source : lane]) | uint64_t(in_range) << 32;
}

void ptx_trap()
{
    fault(cudaErrorLaunchFailure, "the kernel trapped");
}
