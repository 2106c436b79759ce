/* A communicator's memory: one block, which holds all its scratch space. */
#include "memory.h"

#include "comm/algorithm/algorithms.h"
#include "comm/algorithm/grid.h"
#include "comm/exact/exact.h"
#include "comm/p2p/p2p.h"
#include "comm/wire/relay.h"
#include "comm/wire/segment.h"

#include <stdlib.h>

/* Hands out parts of one block. With a null block it only adds up their sizes. */
typedef struct arena {
    char *block;
    int64_t used;
} arena;

static void *take(arena *from, int64_t count, int64_t size)
{
    const int64_t start = tensor_round_up(from->used, TENSOR_LINE_BYTES);
    from->used = start + count * size;
    return from->block ? from->block + start : NULL;
}

static void lay_out_topology(tensor_topology *topology, int64_t ranks, arena *from)
{
    int **const lists[] = {&topology->host_of,        &topology->place_of,
                           &topology->starts,         &topology->ranks,
                           &topology->ordered.counts, &topology->unordered.counts,
                           &topology->ordered.own,    &topology->unordered.own};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        *lists[i] = take(from, ranks + 1, sizeof(int));
    topology->ordered.subtrees = take(from, ranks, sizeof(tensor_subtree));
    topology->unordered.subtrees = take(from, ranks, sizeof(tensor_subtree));
}

/* All that a call on host tensors needs, so that it allocates nothing. Pages that no call touches
 * cost nothing. */
static void lay_out(tensor_comm *comm, arena *from)
{
    const int64_t ranks = comm->size;
    /* An exact reduction's request contains an ordinary collective's. */
    const int64_t request =
        tensor_max((int64_t)tensor_exact_kind.size, (int64_t)tensor_p2p_kind.size);
    take(from, 1, sizeof *comm);
    comm->blocking = take(from, 1, request);
    comm->spare = take(from, 1, request);
    for (int i = 0; i < TENSOR_CHANNELS; i++) {
        comm->channels[i].out = take(from, ranks, sizeof(tensor_piece));
        comm->channels[i].in = take(from, ranks, sizeof(tensor_piece));
        comm->channels[i].requests = take(from, 2 * ranks, sizeof(MPI_Request));
    }
    for (int side = 0; side < 2; side++) {
        comm->cuts[side] = take(from, ranks + 1, sizeof(int64_t));
        comm->counts[side] = take(from, ranks, sizeof(int64_t));
    }
    comm->sources = take(from, ranks, sizeof(tensor_port_buffer));
    comm->vectors = take(from, ranks, sizeof *comm->vectors);
    comm->grid = take(from, 1, sizeof(tensor_grid));
    lay_out_topology(&comm->topology, ranks, from);
    comm->receiving = take(from, ranks, sizeof *comm->receiving);
    comm->roll = take(from, ranks, sizeof *comm->roll);
    comm->control = take(from, ranks, TENSOR_CONTROL_BYTES);
    tensor_relay relay = {0};
    const int64_t relay_bytes = tensor_relay_size(&relay, comm->size, comm->rounds);
    relay.memory = take(from, 1, relay_bytes);
    comm->relay = take(from, 1, sizeof relay);
    if (comm->relay)
        *comm->relay = relay;
    comm->exact = take(from, 1, sizeof *comm->exact);
    comm->partials = take(from, comm->rounds + 2, comm->partial_bytes);
    /* From three ranks, a host may have several, and then the buffers hold a grid's cells too. */
    comm->buffer_bytes = 2 * TENSOR_CHANNELS *
                         tensor_max(ranks * comm->max_piece, ranks > 2 ? TENSOR_STEP_BYTES : 0);
    comm->buffers = take(from, 1, comm->buffer_bytes);
}

tensor_status tensor_comm_allocate(tensor_comm **made, int own_rank, int size,
                                   const tensor_comm_options *options)
{
    tensor_device *device = options->device;
    tensor_comm plan = {.rank = own_rank, .size = size, .options = *options};
    plan.offloaded = !tensor_device_has(device, TENSOR_PORT_LIBRARY_COLLECTIVES);
    if (plan.offloaded && !(device->port.collective_start && device->port.collective_poll))
        return tensor_fail(TENSOR_ERR_UNSUPPORTED, "port %s has no collectives", device->port.name);
    const tensor_status status = tensor_device_resolve(&plan.host);
    if (status)
        return status;
    while ((INT64_C(1) << plan.rounds) < plan.size)
        plan.rounds++;
    plan.max_piece = tensor_min(plan.options.chunk_bytes, TENSOR_STEP_BYTES / plan.size);
    plan.max_piece = tensor_max(plan.max_piece & -TENSOR_LINE_BYTES, TENSOR_LINE_BYTES);
    /* Enough for a whole piece of 16-bit floats. Data with wider partial results takes shorter. */
    plan.partial_bytes = 2 * tensor_min(plan.max_piece, TENSOR_SCAN_BYTES);

    arena memory = {NULL, 0};
    lay_out(&plan, &memory);
    const size_t bytes = (size_t)tensor_round_up(memory.used, TENSOR_LINE_BYTES);
    tensor_comm *comm = aligned_alloc(TENSOR_LINE_BYTES, bytes);
    plan.context = comm ? malloc(sizeof *plan.context) : NULL;
    if (!plan.context) {
        free(comm);
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a communicator of %zu bytes",
                           bytes);
    }
    plan.cuda_aware = tensor_is_cuda_aware(options);
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    plan.threaded = level == MPI_THREAD_MULTIPLE && plan.options.progress == TENSOR_PROGRESS_AUTO;
    lay_out(&plan, &(arena){(char *)comm, 0});

    *comm = plan;
    *made = comm;
    pthread_mutex_init(&comm->lock, NULL);
    TAILQ_INIT(&comm->collectives);
    TAILQ_INIT(&comm->p2p_calls);
    TAILQ_INIT(&comm->abandoned);
    for (int i = 0; i < TENSOR_CHANNELS; i++) {
        comm->channels[i].comm = comm;
        comm->channels[i].index = i;
    }
    for (int rank = 0; rank < comm->size; rank++) {
        comm->sources[rank] = (tensor_port_buffer){NULL, 0};
        comm->receiving[rank] = NULL;
        comm->roll[rank] = (tensor_attendance){0, false};
    }
    tensor_algorithms_install(comm);
    tensor_device_retain(device);
    return TENSOR_OK;
}

void tensor_comm_release(tensor_comm *comm)
{
    tensor_device *device = comm->options.device;
    tensor_segment_unmap(comm->segment, comm->topology.local_count);
    comm->segment = NULL;
    if (comm->group && device->port.group_destroy) {
        const tensor_port_call call = tensor_device_call(device);
        device->port.group_destroy(&call, comm->group);
    }
    tensor_device_close(device);
    if (comm->failure)
        return;
    tensor_stage_release(&comm->stage);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}
