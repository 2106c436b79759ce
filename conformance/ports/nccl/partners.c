/* The adapter's own small messages, over MPI. No tensor's data travels here. */
#include "adapter.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { TAG_ALL, TAG_FROM_SENDER, TAG_FROM_RECEIVER, TAG_FAILED };

static bool has_one_peer(const nccl_partners *p)
{
    return p->role == ROLE_SEND || p->role == ROLE_RECEIVE;
}

bool partners_init(nccl_partners *p, const nccl_group *g, nccl_role role, int peer)
{
    *p = (nccl_partners){.group = g, .role = role, .peer = peer};
    const int count = has_one_peer(p) ? 1 : g->ranks - 1;
    p->numbers = calloc(count + 2, sizeof *p->numbers); /* With room for leave_to_mpi(). */
    p->requests = calloc(2 * count + 1, sizeof *p->requests);
    if (!p->numbers || !p->requests)
        return false;
    p->count = count;
    for (int i = 0; i < 2 * count; i++)
        p->requests[i] = MPI_REQUEST_NULL;
    return true;
}

int partners_tell(nccl_partners *p, int64_t number)
{
    static const int outgoing[] = {
        [ROLE_SEND] = TAG_FROM_SENDER, [ROLE_RECEIVE] = TAG_FROM_RECEIVER};
    static const int incoming[] = {
        [ROLE_SEND] = TAG_FROM_RECEIVER, [ROLE_RECEIVE] = TAG_FROM_SENDER};
    const nccl_group *g = p->group;
    int code = MPI_SUCCESS;
    p->numbers[p->count] = number;
    for (int i = 0; !code && i < p->count; i++) {
        const int peer = has_one_peer(p) ? p->peer : i + (i >= g->rank);
        code = MPI_Irecv(&p->numbers[i], 1, MPI_INT64_T, peer, incoming[p->role], g->mpi,
                         &p->requests[i]);
        if (!code)
            code = MPI_Isend(&p->numbers[p->count], 1, MPI_INT64_T, peer, outgoing[p->role], g->mpi,
                             &p->requests[p->count + i]);
    }
    return code;
}

int partners_poll(nccl_partners *p, int64_t *largest)
{
    *largest = -1;
    for (int i = 0; i < 2 * p->count; i++) {
        int complete = 0;
        const int code = MPI_Test(&p->requests[i], &complete, MPI_STATUS_IGNORE);
        if (code || !complete)
            return code;
    }
    for (int i = 0; i <= p->count; i++)
        *largest = p->numbers[i] > *largest ? p->numbers[i] : *largest;
    return MPI_SUCCESS;
}

/* MPI may use the numbers until the process ends. The list keeps them in a leak checker's reach. */
static void leave_to_mpi(nccl_partners *p)
{
    static atomic_intptr_t last;
    p->numbers[p->count + 1] = atomic_exchange(&last, (intptr_t)p->numbers);
    p->numbers = NULL;
}

void partners_release(nccl_partners *p)
{
    bool pending = false;
    for (int i = 0; i < 2 * p->count; i++) {
        if (p->requests[i] == MPI_REQUEST_NULL)
            continue;
        if (i < p->count)
            MPI_Cancel(&p->requests[i]);
        MPI_Request_free(&p->requests[i]);
        pending = true;
    }
    if (pending)
        leave_to_mpi(p);
    free(p->numbers);
    free(p->requests);
}

/* If this fails too, the other ranks still time out. */
void announce_failure(const nccl_group *g)
{
    for (int peer = 0; peer < g->ranks; peer++) {
        MPI_Request request;
        if (peer != g->rank && !MPI_Isend(NULL, 0, MPI_BYTE, peer, TAG_FAILED, g->mpi, &request))
            MPI_Request_free(&request);
    }
}

int failed_rank(const nccl_group *g)
{
    int found = 0;
    MPI_Status status;
    if (MPI_Iprobe(MPI_ANY_SOURCE, TAG_FAILED, g->mpi, &found, &status) || !found)
        return -1;
    MPI_Recv(NULL, 0, MPI_BYTE, status.MPI_SOURCE, TAG_FAILED, g->mpi, MPI_STATUS_IGNORE);
    return status.MPI_SOURCE;
}
