/* How a rank passes the time while it waits.
 *
 * Where ranks outnumber cores, the rank that is awaited may need this very core, so a wait yields
 * at once. Elsewhere a yield could only lose the core to some other program for a whole time slice,
 * so a wait first spins for longer than a step should take. */
#include "communicator.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

/* Once true, it holds for all communicators, since a small one sees only some of the ranks. */
static atomic_bool crowded;

typedef struct placement {
    uint64_t host;
    uint64_t cores[TENSOR_CONTROL_BYTES / 8 - 1];
} placement;

_Static_assert(sizeof(placement) == TENSOR_CONTROL_BYTES && sizeof(cpu_set_t) >= sizeof(placement),
               "a seat is a note, and has the first cores of a set");

double tensor_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double tensor_lap(double *last)
{
    const double before = *last;
    *last = tensor_now();
    return fmin(*last - before, TENSOR_LONGEST_LAP_SECONDS);
}

void tensor_sleep(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

void tensor_backoff(double idle, bool may_sleep)
{
    if (may_sleep && idle >= TENSOR_SLEEP_SECONDS)
        tensor_sleep(0.0001);
    else if (idle >= TENSOR_SPIN_SECONDS || atomic_load_explicit(&crowded, memory_order_relaxed))
        sched_yield();
}

void tensor_topology_write(const tensor_comm *comm)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int length = 0;
    cpu_set_t allowed;
    placement own = {0};
    MPI_Get_processor_name(name, &length);
    for (int i = 0; i < length; i++)
        own.host = own.host * 257 + (unsigned char)name[i];
    /* If this fails the rank brings no cores, and at worst ranks yield without need. */
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    memcpy(own.cores, &allowed, sizeof own.cores);
    ((placement *)comm->control)[comm->rank] = own;
}

void tensor_topology_read(const tensor_comm *comm)
{
    const placement *placements = (const placement *)comm->control;
    placement all = placements[comm->rank];
    int spare_cores = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        if (placements[rank].host != all.host)
            continue;
        spare_cores--;
        for (size_t i = 0; i < sizeof all.cores / sizeof *all.cores; i++)
            all.cores[i] |= placements[rank].cores[i];
    }
    for (size_t i = 0; i < sizeof all.cores / sizeof *all.cores; i++)
        spare_cores += __builtin_popcountll(all.cores[i]);
    if (spare_cores < 0)
        crowded = true;
}
