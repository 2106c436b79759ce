/* The library's collectives on a device that the host cannot read. */
#include "scenarios.h"
#include "support/mock.h"
#include "support/spy.h"
#include "support/trial.h"

#include <stdlib.h>

static int64_t device_addresses;

static tensor_device_stats stats_of(const tensor_device *device)
{
    tensor_device_stats stats;
    tensor_device_get_stats(device, &stats, sizeof stats);
    return stats;
}

static tensor_comm *open_chunked(tensor_transport kind, tensor_algorithm algorithm)
{
    tensor_comm_options options = options_for(kind);
    options.algorithm = algorithm;
    options.chunk_bytes = 256;
    return open_comm(&options);
}

/* Rank 2 stays on the host, since ranks need not have devices alike. */
static void sweep_device(tensor_transport kind, tensor_algorithm algorithm)
{
    tensor_device *device = mock_open();
    tensor_comm *comm = open_chunked(kind, algorithm);
    trial_sweep(comm, rank == 2 ? NULL : device, SHAPE(0, 70), 2);
    tensor_comm_free(comm);
    tensor_device_close(device);
}

/* Who reduces, and whether every transfer is pinned. Between hosts they go to shared memory. */
static void count_work(bool by_port)
{
    tensor_device *device = mock_open();
    tensor_comm *comm = open_comm(NULL);
    tensor_t *data = vector_on(device, TENSOR_F32, 300000, 1);
    const tensor_device_stats before = stats_of(device);
    mock.unpinned = 0;
    OK(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL));
    const tensor_device_stats after = stats_of(device);
    ASSERT((mock.unpinned == 0 || spy_placement) && is_vector(data, 300000, ranks));
    ASSERT((after.port_requests > before.port_requests) == by_port);
    ASSERT((after.host_requests > before.host_requests) == !by_port);
    tensor_comm_free(comm);
    tensor_device_close(device);
}

static void *count_address(const void *buffer)
{
    device_addresses += queued_reveal(buffer) != buffer;
    return queued_reveal(buffer);
}

static void give_addresses_to_mpi(int32_t dlpack_type, bool aware)
{
    mock_reset();
    mock.dlpack_type = dlpack_type;
    spy =
        (spy_state){.cuda_aware = aware, .version = "Open MPI v5.0.8", .translate = count_address};
    device_addresses = 0;
    sweep_device(TENSOR_TRANSPORT_MESSAGES, TENSOR_ALGORITHM_BANDWIDTH);
    ASSERT((device_addresses > 0) == (dlpack_type == 2 && aware && rank != 2));
    spy = (spy_state){0};
}

/* Open MPI 4 claims support whenever it was built with it. */
static void choose_whether_to_trust_mpi(void)
{
    static const struct {
        const char *version, *variable;
        bool claims, given;
    } rows[] = {
        {"Open MPI v4.1.4, package: Debian", "auto", true, false},
        {"Open MPI v10.0.0", "", true, true},
        {"MPICH Version:\t4.0.2", "", true, true},
        {"Open MPI v4.1.4", "on", false, true},
        {"Open MPI v5.0.8", "off", true, false},
    };
    mock_reset();
    mock.dlpack_type = 2;
    tensor_device *device = mock_open();
    for (int i = 0; i < COUNT(rows); i++) {
        spy = (spy_state){
            .cuda_aware = rows[i].claims, .version = rows[i].version, .translate = count_address};
        setenv("TENSOR_CUDA_AWARE", rows[i].variable, 1);
        tensor_comm *comm = open_comm(NULL);
        tensor_t *data = vector_on(device, TENSOR_F32, 100, 1),
                 *got = vector_on(device, TENSOR_F32, 100, 2);
        device_addresses = 0;
        OK(tensor_sendrecv(comm, got, data, rank, 0, rank, 0, NULL, NULL));
        ASSERT(is_vector(got, 100, 1) && (device_addresses > 0) == rows[i].given);
        tensor_comm_free(comm);
    }
    unsetenv("TENSOR_CUDA_AWARE");
    spy = (spy_state){0};
    tensor_device_close(device);
}

/* Rank 1's device fails at its `nth` call. Returns false if it makes no such call. */
static bool fail_nth(tensor_comm *comm, const plan *p, int64_t nth)
{
    trial t;
    trial_prepare(&t, comm, p);
    queued_fail_after(rank == 1 ? nth : 0);
    const tensor_status status = trial_call(&t, NULL);
    int failed = queued_fail_after(0) <= 0 && rank == 1;
    PMPI_Bcast(&failed, 1, MPI_INT, 1, MPI_COMM_WORLD);

    /* Around a ring, the others either hear of it or get the right data. */
    if (failed && (p->op != TENSOR_PORT_SENDRECV || rank == 1 || status)) {
        FAILS(status, rank == 1 ? TENSOR_ERR_DEVICE : TENSOR_ERR_MISMATCH,
              rank == 1 || p->op != TENSOR_PORT_SENDRECV ? "port mock: failing as asked"
                                                         : "rank 1: ");
        trial_discard(&t);
    } else {
        OK(status);
        trial_verify(&t);
    }
    return failed;
}

static void fail_everywhere(tensor_transport kind, tensor_algorithm algorithm)
{
    static const int ops[] = {TENSOR_PORT_SCAN, TENSOR_PORT_ALLTOALL, TENSOR_PORT_SENDRECV, FUSED};
    tensor_device *device = mock_open();
    tensor_comm *comm = open_chunked(kind, algorithm);
    for (int i = 0; i < COUNT(ops); i++) {
        const plan p = {
            .op = ops[i], .rows = 75, .width = 2, .layout = i % LAYOUTS, .device = device};
        int64_t nth = 1;
        while (fail_nth(comm, &p, nth))
            nth++;
        ASSERT(nth > 4);
    }
    tensor_comm_free(comm);
    tensor_device_close(device);
}

static void refuse_devices(void)
{
    tensor_device *device = mock_open(), *plain;
    tensor_comm *comm = open_comm(NULL), *none;
    tensor_t *data = vector_on(device, TENSOR_F32, 4, 1), *host = vector(4, 1);
    REFUSED(tensor_allreduce(comm, data, host, TENSOR_SUM, NULL, NULL), "different devices");
    REFUSED(tensor_allreduce(comm, host, data, TENSOR_SUM, NULL, NULL), "different devices");
    mock.reduce_answer = TENSOR_ERR_DEVICE;
    FAILS(tensor_allreduce(comm, data, data, TENSOR_SUM, NULL, NULL), TENSOR_ERR_DEVICE,
          "mock: as asked");
    tensor_device_close(device);

    /* Another handle on the CPU port mixes with the host. */
    OK(tensor_device_open(&plain, tensor_port_cpu(), NULL));
    OK(tensor_allreduce(comm, host, vector_on(plain, TENSOR_F32, 4, 2), TENSOR_SUM, NULL, NULL));
    ASSERT(is_vector(host, 4, 2 * ranks) && stats_of(plain).host_requests == 0);
    tensor_device_close(plain);

    mock.flags = 0;
    tensor_comm_options options = options_for(TENSOR_TRANSPORT_AUTO);
    options.device = device = mock_open();
    FAILS(tensor_comm_new(&none, MPI_COMM_WORLD, &options), TENSOR_ERR_UNSUPPORTED,
          "port mock has no collectives");
    FAILS(tensor_broadcast(comm, rank ? host : vector_on(device, TENSOR_F32, 4, 1), 0, NULL, NULL),
          TENSOR_ERR_UNSUPPORTED, "rank 0: port mock does not use the library's collectives");
    tensor_device_close(device);
    tensor_comm_free(comm);
}

static void send_on_device(void)
{
    tensor_device *device = mock_open();
    tensor_comm *comm = open_comm(NULL);
    send_between_two(comm, device);
    tensor_comm_free(comm);
    tensor_device_close(device);
}

void devices(void)
{
    mock_reset();
    sweep_device(TENSOR_TRANSPORT_AUTO, TENSOR_ALGORITHM_BANDWIDTH);
    sweep_device(TENSOR_TRANSPORT_MESSAGES, TENSOR_ALGORITHM_LATENCY);
    count_work(true);
    send_on_device();
    fail_everywhere(TENSOR_TRANSPORT_AUTO, TENSOR_ALGORITHM_LATENCY);
    fail_everywhere(TENSOR_TRANSPORT_MESSAGES, TENSOR_ALGORITHM_BANDWIDTH);

    mock.reduce_answer = TENSOR_ERR_UNSUPPORTED;
    sweep_device(TENSOR_TRANSPORT_AUTO, TENSOR_ALGORITHM_LATENCY);
    sweep_device(TENSOR_TRANSPORT_MESSAGES, TENSOR_ALGORITHM_BANDWIDTH);
    count_work(false);

    /* Memory and nothing else. */
    mock.port.reduce = NULL;
    mock.port.elementwise = NULL;
    mock.port.event_record = NULL;
    sweep_device(TENSOR_TRANSPORT_AUTO, TENSOR_ALGORITHM_AUTO);
    count_work(false);

    give_addresses_to_mpi(2, true);
    give_addresses_to_mpi(2, false);
    give_addresses_to_mpi(10, true);
    choose_whether_to_trust_mpi();
    mock_reset();
    refuse_devices();
}
