/* A port with collectives of its own: the mock device, with a few operations on MPI's. */
#include "scenarios.h"
#include "support/mock.h"
#include "support/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct operation {
    MPI_Request requests[2];
    int lists[4][MOST_RANKS];
    char *copy; /* Of the input, so that nothing here is in place. */
} operation;

static struct {
    MPI_Comm mpi;
    int groups, starts, in_place, aborts;
    bool refuses, refuses_in_place, stalls;
} port;

static tensor_status group_create(const tensor_port_call *call, const tensor_port_group *setup,
                                  void **group)
{
    int32_t all[MOST_RANKS];
    OK(setup->allgather(setup->context, &setup->rank, all, sizeof *all));
    ASSERT(all[setup->ranks - 1] == setup->ranks - 1);
    ASSERT(setup->allgather(setup->context, all, all, SIZE_MAX) == TENSOR_ERR_ARGUMENT);
    const tensor_status status = queued_maybe_fail(call);
    port.groups += !status;
    *group = &port;
    return status;
}

static void group_destroy(const tensor_port_call *call, void *group)
{
    (void)call;
    ASSERT(group == &port);
    port.groups--;
}

static tensor_status check(const tensor_port_call *call, void *group,
                           const tensor_port_collective *request)
{
    (void)group;
    mock_sees(request->dtype);
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "not today");
    return port.refuses || (port.refuses_in_place && request->in_place) ? TENSOR_ERR_UNSUPPORTED
                                                                        : TENSOR_OK;
}

static char *address_of(tensor_port_buffer buffer)
{
    ASSERT(buffer.offset % MOCK_ALIGNMENT == 0);
    return buffer.memory ? queued_reveal(tensor_port_pointer(buffer)) : NULL;
}

static void list_blocks(int *counts, int *starts, const int64_t *given)
{
    for (int r = 0; r < ranks; r++) {
        counts[r] = (int)given[r];
        starts[r] = r ? starts[r - 1] + counts[r - 1] : 0;
    }
}

static void post(operation *op, const tensor_port_collective *r, char *output)
{
    MPI_Datatype type = r->dtype == TENSOR_F32   ? MPI_FLOAT
                        : r->dtype == TENSOR_F64 ? MPI_DOUBLE
                        : r->dtype == TENSOR_I64 ? MPI_INT64_T
                                                 : MPI_UINT8_T;
    if (r->op == TENSOR_PORT_SENDRECV) {
        if (r->destination >= 0)
            MPI_Issend(op->copy, (int)r->input_count, type, r->destination, 0, port.mpi,
                       &op->requests[0]);
        if (r->source >= 0)
            MPI_Irecv(output, (int)r->output_count, type, r->source, 0, port.mpi, &op->requests[1]);
    } else if (r->op == TENSOR_PORT_ALLTOALL) {
        list_blocks(op->lists[0], op->lists[1], r->input_counts);
        list_blocks(op->lists[2], op->lists[3], r->output_counts);
        MPI_Ialltoallv(op->copy, op->lists[0], op->lists[1], type, output, op->lists[2],
                       op->lists[3], type, port.mpi, op->requests);
    } else if (r->op == TENSOR_PORT_ALLREDUCE) {
        MPI_Iallreduce(op->copy, output, (int)r->input_count, type,
                       r->reduction == TENSOR_MAX ? MPI_MAX : MPI_SUM, port.mpi, op->requests);
    } else if (r->op == TENSOR_PORT_BROADCAST) {
        MPI_Ibcast(output, (int)r->output_count, type, r->root, port.mpi, op->requests);
    } else {
        MPI_Ibarrier(port.mpi, op->requests);
    }
}

static tensor_status start(const tensor_port_call *call, void *group,
                           const tensor_port_collective *request, void **started)
{
    (void)group;
    mock_sees(request->dtype);
    *started = NULL;
    const tensor_status status = queued_maybe_fail(call);
    if (status || port.stalls)
        return status;
    const size_t bytes = (size_t)request->input_count * tensor_dtype_size(request->dtype);
    char *input = address_of(request->input), *output = address_of(request->output);
    operation *op = *started = malloc(sizeof *op + bytes);
    ASSERT(op && (!input || (input == output) == request->in_place));
    ASSERT(!mock.port.synchronize(call));
    op->requests[0] = op->requests[1] = MPI_REQUEST_NULL;
    op->copy = (char *)(op + 1);
    if (input)
        memcpy(op->copy, input, bytes);
    post(op, request, output);
    port.starts++;
    port.in_place += request->in_place;
    return TENSOR_OK;
}

static tensor_status poll(const tensor_port_call *call, void *group, void *started, int32_t *done)
{
    (void)group;
    operation *op = started;
    MPI_Status unused[2];
    if (!op)
        return queued_maybe_fail(call);
    MPI_Testall(2, op->requests, done, unused);
    if (*done)
        free(op);
    return TENSOR_OK;
}

static void stop(const tensor_port_call *call, void *group, void *started)
{
    (void)call, (void)group, (void)started;
    port.aborts++;
}

static tensor_status create(tensor_comm **comm, tensor_device *device)
{
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    options.device = device;
    return tensor_comm_new(comm, MPI_COMM_WORLD, &options);
}

static void succeed(tensor_comm *comm, tensor_device *device)
{
    static const int ops[] = {TENSOR_PORT_BROADCAST, TENSOR_PORT_ALLREDUCE, TENSOR_PORT_ALLTOALL,
                              TENSOR_PORT_SENDRECV,  TENSOR_PORT_BARRIER,   FUSED};
    ASSERT(strcmp(tensor_comm_transport(comm), "port") == 0);
    for (int i = 0; i < COUNT(ops) * LAYOUTS * 2; i++) {
        const plan p = {.op = ops[i / LAYOUTS / 2],
                        .rows = 2,
                        .width = 2,
                        .spread = UNEVEN,
                        .in_place = i % 2,
                        .any_order = true,
                        .layout = (i / 2 + rank) % LAYOUTS,
                        .device = device};
        port.starts = 0;
        trial_run(comm, &p);
        ASSERT(port.starts >= 1 && (p.op != FUSED || port.starts == FUSED_COUNT));
    }
    ASSERT(port.in_place > 0);
    send_between_two(comm, device);
}

/* A packed call stays in place, unless the port would refuse that. */
static void pack_in_place(tensor_comm *comm, tensor_device *device)
{
    for (int i = 0; i < 4; i++) {
        port.refuses_in_place = i < 2;
        port.in_place = 0;
        trial_run(comm, &(plan){.op = TENSOR_PORT_ALLREDUCE,
                                .rows = 3,
                                .width = 2,
                                .in_place = true,
                                .any_order = true,
                                .layout = i % 2 ? STRIDED : OFFSET,
                                .device = device});
        ASSERT(port.in_place == !port.refuses_in_place);
    }
}

static void refuse(tensor_comm *comm, tensor_device *device)
{
    tensor_t *data = vector_on(device, TENSOR_F32, 3, 1),
             *out = vector_on(device, TENSOR_F32, 1, 9);
    REFUSED(tensor_broadcast(comm, vector(1, 1), 0, NULL, NULL),
            "not on the communicator's device");
    port.refuses = rank == 1;
    port.starts = 0;
    FAILS(tensor_allreduce(comm, out, data, TENSOR_SUM, NULL, NULL), TENSOR_ERR_UNSUPPORTED,
          "allreduce: rank 1: port mock: not today");
    FAILS(tensor_allgather(comm, out, data, NULL, NULL), TENSOR_ERR_UNSUPPORTED, "not today");
    for (int sender = 0; sender < 2 && rank < 2; sender++)
        FAILS(rank == sender ? tensor_send(comm, data, !rank, 0, NULL)
                             : tensor_recv(comm, out, !rank, 0, NULL, NULL),
              TENSOR_ERR_UNSUPPORTED, rank + sender ? "not today" : "rank 1: the port refused");
    port.refuses = false;
    ASSERT(port.starts == 0 && is_vector(out, 1, 9));
}

/* The operation fails as it starts, fails when it is polled, or never ends. */
static void break_down(tensor_device *device, int op, int64_t failing_call)
{
    tensor_comm *comm;
    trial t;
    OK(create(&comm, device));
    trial_prepare(&t, comm, &(plan){.op = op, .rows = 1, .width = 1, .device = device});
    meet();
    OK(tensor_comm_set_timeout(comm, failing_call ? 60 : 0.3));
    port.stalls = true;
    port.aborts = 0;
    queued_fail_after(failing_call);
    FAILS(trial_call(&t, NULL), failing_call ? TENSOR_ERR_DEVICE : TENSOR_ERR_TIMEOUT,
          failing_call ? "failing as asked" : "timed out");
    ASSERT(port.aborts == !failing_call);
    FAILS(tensor_barrier(comm, NULL), TENSOR_ERR_COMM, "failed earlier");
    port.stalls = false;
    trial_discard(&t);
    tensor_comm_free(comm);
}

static void reset_with_collectives(void)
{
    mock_reset();
    mock.flags = 0;
    mock.port.event_record = NULL;
    mock.port.group_create = group_create;
    mock.port.group_destroy = group_destroy;
    mock.port.collective_check = check;
    mock.port.collective_start = start;
    mock.port.collective_poll = poll;
    mock.port.collective_abort = stop;
}

void offloading(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &port.mpi);
    reset_with_collectives();
    tensor_device *device = mock_open();
    tensor_comm *comm, *group;

    FAILS(create(&comm, rank == 1 ? NULL : device), TENSOR_ERR_MISMATCH, "its own collectives");
    queued_fail_after(rank == 1);
    FAILS(create(&comm, device), rank == 1 ? TENSOR_ERR_DEVICE : TENSOR_ERR_MISMATCH,
          "rank 1: port mock: failing as asked");
    OK(create(&comm, device));
    OK(tensor_comm_split(&group, comm, 0, 0));
    ASSERT(port.groups == 2);
    succeed(group, device);
    pack_in_place(comm, device);
    refuse(comm, device);
    tensor_comm_free(group);
    tensor_comm_free(comm);

    for (int failing_call = 0; failing_call <= 2; failing_call++) {
        break_down(device, TENSOR_PORT_ALLREDUCE, failing_call);
        break_down(device, TENSOR_PORT_SENDRECV, failing_call);
    }
    ASSERT(port.groups == 0);
    tensor_device_close(device);
    MPI_Comm_free(&port.mpi);
}

/* ---- Ports built against 1.0. The mock checks each type that any of its entries sees. ---- */

static void offload_to_old_port(tensor_comm *comm, tensor_device *device)
{
    static const int moves[] = {TENSOR_PORT_BROADCAST, TENSOR_PORT_ALLTOALL, TENSOR_PORT_SENDRECV};
    static const int reductions[] = {TENSOR_PORT_REDUCE,
                                     TENSOR_PORT_ALLREDUCE,
                                     TENSOR_PORT_SCAN,
                                     TENSOR_PORT_EXSCAN,
                                     FUSED,
                                     TENSOR_PORT_REDUCE_SCATTER};
    plan p = {.rows = 2, .width = 2, .device = device};
    for (int i = 0; i < 2 * LAYOUTS; i++) {
        p.layout = i / 2;
        p.in_place = i % 2;
        for (int which = 0; which < COUNT(moves); which++) {
            p.op = moves[which];
            trial_run(comm, &p);
        }
        port.starts = 0;
        for (int which = 0; which < COUNT(reductions); which++) {
            trial t;
            p.op = reductions[which];
            trial_prepare(&t, comm, &p);
            FAILS(trial_call(&t, NULL), TENSOR_ERR_UNSUPPORTED, "libtensor 1.0, which has no f8e");
            trial_verify_unchanged(&t);
        }
        ASSERT(port.starts == 0);
    }
}

static void use_old_port(bool offloads, bool checks)
{
    if (offloads)
        reset_with_collectives();
    else
        mock_reset();
    mock.port.minor = 0;
    if (!checks) {
        mock.port.reduce_check = NULL;
        mock.port.collective_check = NULL;
    }
    tensor_device *device = mock_open();
    tensor_comm *comm;
    OK(create(&comm, device));
    if (offloads)
        offload_to_old_port(comm, device);
    else
        trial_sweep(comm, device, SHAPE(5), 1);

    /* The port adds only integers for an exact sum. */
    tensor_t *total = vector_on(device, trial_type, 0, 0);
    tensor_t *terms = vector_on(device, trial_type, 2 * 9, rank ? 0 : 1.5), *rows;
    OK(tensor_reshape(&rows, terms, 2, SHAPE(2, 9)));
    OK(tensor_allreduce_exact(comm, total, keep(rows), TENSOR_SUM, NULL, NULL));
    ASSERT(is_vector(total, 9, 3));
    tensor_comm_free(comm);
    tensor_device_close(device);
    free_kept();
}

void old_ports(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &port.mpi);
    for (int i = 0; i < 4; i++) {
        trial_type = i % 3 ? TENSOR_F8E4M3 : TENSOR_F8E5M2;
        use_old_port(i / 2, i % 2);
    }
    trial_type = TENSOR_F32;
    MPI_Comm_free(&port.mpi);
}
