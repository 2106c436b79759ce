/* Which ranks share a host, and whether that host has a core for each of them. */
#include "communicator.h"

#include <sched.h>
#include <string.h>

/* Once true, it holds for all communicators, since a small one sees only some of the ranks. */
static atomic_bool oversubscribed;

typedef struct placement {
    uint64_t host;
    uint64_t cores[TENSOR_CONTROL_BYTES / 8 - 1];
} placement;

_Static_assert(sizeof(placement) == TENSOR_CONTROL_BYTES && sizeof(cpu_set_t) >= sizeof(placement),
               "a placement fills a control message, and has the first cores of a set");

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
        oversubscribed = true;
}

bool tensor_is_oversubscribed(void)
{
    return atomic_load_explicit(&oversubscribed, memory_order_relaxed);
}
