/* Tells host memory from that of any vendor's device, by whether the CPU can read it. Asking the
 * kernel takes longer than a small reduction, so the answers are kept. */
#include "dropin.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BITS = 12, KNOWN_PAGES = 256 };

/* Extensions of Open MPI and MPICH. Null where the MPI library lacks them. */
#pragma weak MPIX_Query_cuda_support
#pragma weak MPIX_Query_hip_support
#pragma weak MPIX_Query_rocm_support
#pragma weak MPIX_Query_ze_support
typedef int query(void);
// NOLINTNEXTLINE(readability-redundant-declaration): only some MPIs declare some of them.
query MPIX_Query_cuda_support, MPIX_Query_hip_support, MPIX_Query_rocm_support,
    MPIX_Query_ze_support;

static bool mpi_takes_devices;

void dropin_memory_start(void)
{
    query *const queries[] = {MPIX_Query_cuda_support, MPIX_Query_hip_support,
                              MPIX_Query_rocm_support, MPIX_Query_ze_support};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++)
        mpi_takes_devices |= queries[i] && queries[i]();
}

/* This futex operation only reads the word, since it wakes and moves no waiter. */
static bool is_readable(uintptr_t address)
{
    const int before = errno;
    const uintptr_t word = address & ~(uintptr_t)3;
    const bool readable =
        syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) >= 0 || errno != EFAULT;
    errno = before;
    return readable;
}

/* A device's memory may get the address of a mapping that is gone. It never gets one in the
 * program's data, in its first heap, or in this thread's stack. */
static bool stays_on_host(uintptr_t address)
{
    static _Thread_local uintptr_t stack_end;
    pthread_attr_t attributes;
    if (!stack_end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *stack;
        size_t bytes;
        pthread_attr_getstack(&attributes, &stack, &bytes);
        pthread_attr_destroy(&attributes);
        stack_end = (uintptr_t)stack + bytes;
    }
    return address < (uintptr_t)sbrk(0) ||
           (address > (uintptr_t)__builtin_frame_address(0) && address < stack_end);
}

bool dropin_is_on_host(const void *data, int side)
{
    static _Thread_local uintptr_t known[2][KNOWN_PAGES];
    const uintptr_t address = (uintptr_t)data, page = address >> PAGE_BITS;
    uintptr_t *entry = &known[side][dropin_hash(page) % KNOWN_PAGES];
    if (*entry == ~page)
        return true;
    if (!is_readable(address))
        return false;
    if (!mpi_takes_devices || stays_on_host(address))
        *entry = ~page;
    return true;
}
