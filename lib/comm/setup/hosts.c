/* Ranks with one host name and one kernel try to map their leader's segment. If any of them cannot,
 * each of them counts as a host of its own. */
#include "hosts.h"

#include "comm/hash.h"
#include "comm/wire/segment.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct placement {
    uint64_t host, machine;     /* Hashes. Containers are hosts that share a machine's cores. */
    int64_t rank;               /* Set by the receiver. */
    tensor_segment_key segment; /* Each rank offers one, and the leader's is taken. */
    cpu_set_t cores;
} placement;

_Static_assert(sizeof(placement) <= 2 * TENSOR_CHANNELS * TENSOR_LINE_BYTES,
               "the communicator's buffers hold a placement for each rank");

static uint64_t hash_text(uint64_t hash, const char *text, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        hash = tensor_mix(hash, (unsigned char)text[i]);
    return hash;
}

static placement describe_self(const tensor_comm *comm)
{
    placement own = {.segment.file = -1};
    char name[MPI_MAX_PROCESSOR_NAME], boot[64];
    int length = 0;
    MPI_Get_processor_name(name, &length);
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    own.machine = hash_text(0, boot, file < 0 ? 0 : read(file, boot, sizeof boot));
    own.host = hash_text(own.machine, name, length);
    if (file >= 0)
        close(file);
    else
        own.machine = own.host;
    /* If this fails the rank brings no cores, and at worst ranks yield without need. */
    sched_getaffinity(0, sizeof own.cores, &own.cores);
    if (comm->options.transport == TENSOR_TRANSPORT_AUTO)
        tensor_segment_open(&own.segment);
    return own;
}

static void count_cores(const placement *all, int size, const placement *own)
{
    cpu_set_t cores = own->cores;
    int ranks = 0;
    for (const placement *other = all; other < all + size; other++) {
        if (other->machine != own->machine)
            continue;
        CPU_OR(&cores, &cores, &other->cores);
        ranks++;
    }
    if (ranks > CPU_COUNT(&cores))
        tensor_note_oversubscribed();
}

static int by_host_and_rank(const void *left, const void *right)
{
    const placement *a = left, *b = right;
    return a->host != b->host ? (a->host > b->host) - (a->host < b->host)
                              : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Puts each rank's leader in `host_of`, and maps the segment of this rank's. */
static void join_leader(tensor_comm *comm, placement *all)
{
    tensor_topology *topology = &comm->topology;
    const placement *own_leader = all;
    for (int rank = 0; rank < comm->size; rank++)
        all[rank].rank = rank;
    qsort(all, (size_t)comm->size, sizeof *all, by_host_and_rank);
    for (const placement *at = all, *leader = all; at < all + comm->size; at++) {
        leader = at->host == leader->host ? leader : at;
        topology->host_of[at->rank] = (int)leader->rank;
        if (at->rank == comm->rank) {
            own_leader = leader;
            topology->place = (int)(at - leader);
        }
    }
    for (int rank = 0; rank < comm->size; rank++)
        topology->local_count += topology->host_of[rank] == own_leader->rank;
    if (topology->local_count > 1 || comm->size == 1)
        comm->segment =
            tensor_segment_map(&own_leader->segment, topology->place, topology->local_count);
}

/* A rank tells the others this if it has its leader's segment, and otherwise its complement. */
static uint64_t digest_leaders(const tensor_comm *comm)
{
    uint64_t hash = 0;
    for (int rank = 0; rank < comm->size; rank++)
        hash = tensor_mix(hash, (uint64_t)comm->topology.host_of[rank]);
    return hash;
}

static tensor_status disband_failures(tensor_comm *comm, uint64_t *told)
{
    const uint64_t mapped = digest_leaders(comm);
    int *leaders = comm->topology.host_of;
    for (int rank = 0; rank < comm->size; rank++) {
        if (told[rank] != mapped && told[rank] != ~mapped)
            return tensor_damaged(TENSOR_NOBODY, "the list of hosts");
        if (told[rank] != mapped)
            told[leaders[rank]] = ~mapped;
    }
    if (told[leaders[comm->rank]] != mapped) {
        tensor_segment_unmap(comm->segment, comm->topology.local_count);
        comm->segment = NULL;
    }
    for (int rank = 0; rank < comm->size; rank++)
        if (told[leaders[rank]] != mapped)
            leaders[rank] = rank;
    tensor_topology_build(&comm->topology, comm->rank, comm->size);
    return TENSOR_OK;
}

static tensor_status gather(tensor_handshake *handshake, MPI_Comm mpi, void *all, int bytes)
{
    return tensor_handshake_wait(handshake, MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes,
                                                           MPI_BYTE, mpi, &handshake->request));
}

tensor_status tensor_find_hosts(tensor_comm *comm, tensor_handshake *handshake, MPI_Comm mpi)
{
    placement *all = (placement *)comm->buffers;
    uint64_t *told = (uint64_t *)comm->control;
    const placement own = all[comm->rank] = describe_self(comm);
    tensor_status status = gather(handshake, mpi, all, sizeof *all);
    if (!status) {
        count_cores(all, comm->size, &own);
        join_leader(comm, all);
        told[comm->rank] = comm->segment ? digest_leaders(comm) : ~digest_leaders(comm);
        status = gather(handshake, mpi, told, sizeof *told);
    }
    tensor_segment_close(&own.segment);
    /* After a failure MPI may still write to the communicator's memory, so that must stay. */
    if (status) {
        tensor_comm_fail(comm, status);
        return status;
    }
    return tensor_handshake_agree(handshake, mpi, disband_failures(comm, told));
}
