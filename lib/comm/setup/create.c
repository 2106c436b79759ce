/* Making, splitting and freeing communicators. */
#include "comm/coll/call.h"
#include "handshake.h"
#include "hosts.h"
#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>

/* A communicator in the making. */
typedef struct draft {
    MPI_Comm mpi, headers;
    int rank, size;
    tensor_comm_options options;
    tensor_handshake *handshake;
    tensor_comm *comm; /* Null if this rank has failed. */
} draft;

/* The status of a call that makes an MPI communicator. No MPI error class names the usual cause, so
 * the message does. */
static tensor_status creation_status(int code)
{
    if (!tensor_mpi_status(code))
        return TENSOR_OK;
    return tensor_fail(TENSOR_ERR_COMM,
                       "MPI gave no further communicator, as happens when too many are in use and "
                       "its supply is exhausted; libtensor holds %" PRId64 " here. %s",
                       2 * tensor_contexts_sweep(), tensor_last_error());
}

/* This cannot time out, so every rank must be known to have arrived. MPI_Comm_idup() would not do:
 * in Open MPI, one that was given up blocks every later communicator, and one that fails is fatal.
 */
static tensor_status duplicate(MPI_Comm from, MPI_Comm *to)
{
    MPI_Errhandler callers;
    MPI_Comm copy;
    MPI_Comm_get_errhandler(from, &callers);
    MPI_Comm_set_errhandler(from, MPI_ERRORS_RETURN);
    const int code = MPI_Comm_dup(from, &copy);
    MPI_Comm_set_errhandler(from, callers);
    MPI_Errhandler_free(&callers);
    *to = code ? MPI_COMM_NULL : copy;
    return creation_status(code);
}

static tensor_status compare(const tensor_comm *comm, const tensor_settings *first)
{
    if (comm->offloaded != first->offloaded)
        return tensor_fail(TENSOR_ERR_MISMATCH,
                           "of rank %d and rank 0, only one has a port with its own collectives",
                           comm->rank);
    return tensor_comm_options_compare(comm, first->options);
}

/* Fails on every rank if any has failed, or has other options than rank 0. */
static tensor_status exchange_settings(draft *made, tensor_status status)
{
    tensor_handshake *handshake = made->handshake;
    tensor_settings *first = &handshake->settings;
    const tensor_comm *comm = made->comm;
    tensor_peer_error kept;

    *first = (tensor_settings){.present = comm != NULL, .offloaded = comm && comm->offloaded};
    if (comm)
        tensor_comm_options_list(&comm->options, first->options);
    tensor_peer_error_write(&kept, status, tensor_last_error());
    const tensor_status outcome = tensor_handshake_wait(
        handshake, MPI_Ibcast(first, sizeof *first, MPI_BYTE, 0, made->mpi, &handshake->request));
    if (outcome)
        return outcome;
    tensor_set_error("%s", kept.message);
    if (comm && first->present)
        status = compare(comm, first);
    return tensor_handshake_agree(handshake, made->mpi, status);
}

static tensor_status allgather_for_port(void *context, const void *mine, void *all, size_t bytes)
{
    const draft *made = context;
    tensor_handshake *handshake = made->handshake;
    if (!handshake->settled || bytes > INT32_MAX)
        return handshake->settled ? TENSOR_ERR_ARGUMENT : TENSOR_ERR_COMM;
    const int count = (int)bytes;
    return tensor_handshake_wait(handshake,
                                 MPI_Iallgather(mine, count, MPI_BYTE, all, count, MPI_BYTE,
                                                made->headers, &handshake->request));
}

static tensor_status create_group(draft *made)
{
    const tensor_device *device = made->options.device;
    const tensor_port_group setup = {sizeof setup, made->rank, made->size, allgather_for_port,
                                     made};
    const tensor_port_call call = tensor_device_call(device);
    void *group = NULL;
    const tensor_status status =
        tensor_port_answer(device, device->port.group_create(&call, &setup, &group));
    if (!status)
        made->comm->group = group;
    if (!made->handshake->settled)
        return status ? status : tensor_fail(TENSOR_ERR_COMM, "the port's allgather failed");
    return tensor_handshake_agree(made->handshake, made->mpi, status);
}

/* Builds on `made->mpi`, which it takes over. A rank that has failed, as `status` and the message
 * say, still takes part. */
static tensor_status set_up(draft *made, tensor_status status)
{
    MPI_Comm_rank(made->mpi, &made->rank);
    MPI_Comm_size(made->mpi, &made->size);
    made->headers = MPI_COMM_NULL;
    if (!status)
        status = tensor_comm_allocate(&made->comm, made->rank, made->size, &made->options);
    status = exchange_settings(made, status);
    if (!status)
        status = tensor_find_hosts(made->comm, made->handshake, made->mpi);
    if (!status)
        status = duplicate(made->mpi, &made->headers);
    if (!status && made->comm->offloaded && made->options.device->port.group_create)
        status = create_group(made);

    tensor_comm *comm = made->comm;
    if (!status) {
        comm->context->mpi = comm->mpi = made->mpi;
        comm->context->headers = comm->headers = made->headers;
        comm->context->timeout = comm->options.timeout;
        tensor_context_open(comm->context);
        comm->fast_path_bytes = tensor_plan_fast_path(comm);
        return TENSOR_OK;
    }
    if (comm) {
        free(comm->context);
        tensor_comm_release(comm);
    }
    made->comm = NULL;
    if (made->handshake->settled) {
        MPI_Comm_free(&made->mpi);
        if (made->headers != MPI_COMM_NULL)
            MPI_Comm_free(&made->headers);
    }
    return status;
}

static tensor_status check_mpi(MPI_Comm mpi)
{
    int between_groups = 0;
    if (!tensor_mpi_is_running())
        return tensor_fail(TENSOR_ERR_ARGUMENT, "MPI is not initialised, or has been finalised");
    if (mpi == MPI_COMM_NULL)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the MPI communicator is null");
    MPI_Comm_test_inter(mpi, &between_groups);
    return between_groups ? tensor_fail(TENSOR_ERR_ARGUMENT, "an intercommunicator will not do")
                          : TENSOR_OK;
}

/* `own` is this rank's failure so far, which the others will hear of. */
static tensor_status create(draft *made, MPI_Comm mpi, const tensor_peer_error *own)
{
    tensor_status status = tensor_handshake_barrier(made->handshake, mpi);
    if (status)
        return status;
    tensor_contexts_sweep();
    if ((status = duplicate(mpi, &made->mpi)))
        return status;
    status = set_up(made, tensor_fail((tensor_status)own->status, "%s", own->message));
    /* A rank that was at fault gives the message that the others have heard. */
    if (status && status != TENSOR_ERR_MISMATCH && made->handshake->settled &&
        !made->handshake->heard)
        tensor_set_error("rank %d: %s", made->rank, tensor_last_error());
    return status;
}

tensor_status tensor_comm_new(tensor_comm **comm, MPI_Comm mpi, const tensor_comm_options *options)
{
    draft made = {0};
    tensor_status status = check_mpi(mpi);
    if (!status) {
        status = tensor_comm_options_read(&made.options, options);
        if (!comm)
            status = tensor_fail(TENSOR_ERR_ARGUMENT, "the result pointer is null");
        const tensor_status begun = tensor_handshake_begin(&made.handshake, made.options.timeout);
        tensor_peer_error own;
        tensor_peer_error_write(&own, begun ? begun : status, tensor_last_error());
        status = create(&made, mpi, &own);
        tensor_handshake_end(made.handshake);
    }
    if (comm)
        *comm = made.comm;
    return tensor_explain(status, "comm_new");
}

static tensor_status check_split(tensor_comm **group, int color)
{
    if (!group)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the result pointer is null");
    *group = NULL;
    if (color < 0 && color != TENSOR_NO_GROUP)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "color %d is negative", color);
    return TENSOR_OK;
}

tensor_status tensor_comm_split(tensor_comm **group, tensor_comm *comm, int color, int key)
{
    /* MPI's split cannot time out, so every rank must have arrived before any enters it. That takes
     * two barriers, since the first can complete with the vote of a rank that has timed out
     * since. */
    tensor_status status = tensor_split_barrier(comm, check_split(group, color));
    if (status || (status = tensor_split_barrier(comm, TENSOR_OK)))
        return status;

    draft made = {.options = comm->options};
    tensor_contexts_sweep();
    status = creation_status(MPI_Comm_split(
        comm->mpi, color == TENSOR_NO_GROUP ? MPI_UNDEFINED : color, key, &made.mpi));
    bool at_fault = status;
    if (!status && color != TENSOR_NO_GROUP) {
        status = set_up(&made, tensor_handshake_begin(&made.handshake, made.options.timeout));
        at_fault = status && !made.handshake->heard;
        tensor_handshake_end(made.handshake);
    }

    /* A failure in one group fails all groups. Only the ranks at fault report it. */
    const tensor_status heard = tensor_split_barrier(comm, at_fault ? status : TENSOR_OK);
    status = heard ? heard : status;
    if (status)
        tensor_comm_free(made.comm);
    else
        *group = made.comm;
    return status;
}

void tensor_comm_free(tensor_comm *comm)
{
    if (!comm)
        return;
    tensor_comm_enter(comm);
    if (!comm->failure && comm->outstanding)
        tensor_comm_fail(comm, tensor_fail(TENSOR_ERR_COMM, "the communicator was freed"));
    tensor_comm_leave(comm);
    tensor_context_close(comm->context, comm->failure);
    tensor_comm_release(comm);
}
