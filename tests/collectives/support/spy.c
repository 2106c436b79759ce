#include "spy.h"

#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

_Thread_local spy_state spy;
const char *spy_placement;

/* The latest receives, while they are tampered with. */
enum { RECEIVES = 64 };
static struct {
    const MPI_Request *request;
    void *buffer;
} receives[RECEIVES];

/* Stands in for the MPI library's own, where it has one. */
int MPIX_Query_cuda_support(void); /* NOLINT(readability-redundant-declaration) */
int MPIX_Query_cuda_support(void)
{
    return spy.cuda_aware;
}

int MPI_Get_library_version(char *version, int *resultlen)
{
    if (!spy.version)
        return PMPI_Get_library_version(version, resultlen);
    *resultlen = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "%s", spy.version);
    return MPI_SUCCESS;
}

static int outcome(int code)
{
    return spy.calls_to_failure > 0 && --spy.calls_to_failure == 0 ? MPI_ERR_OTHER : code;
}

static void *translated(const void *buffer)
{
    return spy.translate ? spy.translate(buffer) : (void *)buffer;
}

static const void *sent(const void *buffer, int count, MPI_Datatype type, int to)
{
    int size;
    PMPI_Type_size(type, &size);
    spy.messages++;
    spy.empty_messages += count == 0;
    spy.bytes += (int64_t)count * size;
    spy.to[to % SPY_PEERS].messages++;
    spy.to[to % SPY_PEERS].bytes += (int64_t)count * size;
    return translated(buffer);
}

static void note_receive(void *buffer, const MPI_Request *request)
{
    if (spy.tamper) {
        receives[spy.receives % RECEIVES].request = request;
        receives[spy.receives % RECEIVES].buffer = buffer;
    }
    spy.receives++;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): MPIs differ in their names. */

int MPI_Get_processor_name(char *name, int *length)
{
    int rank;
    if (!spy_placement)
        return PMPI_Get_processor_name(name, length);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    name[0] = spy_placement[rank];
    name[ *length = 1] = '\0';
    return MPI_SUCCESS;
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return outcome(PMPI_Isend(sent(buffer, count, type, to), count, type, to, tag, comm, request));
}

int MPI_Issend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return outcome(PMPI_Issend(sent(buffer, count, type, to), count, type, to, tag, comm, request));
}

int MPI_Iallgather(const void *from, int count, MPI_Datatype type, void *to, int each,
                   MPI_Datatype to_type, MPI_Comm comm, MPI_Request *request)
{
    note_receive(to, request);
    return PMPI_Iallgather(from, count, type, to, each, to_type, comm, request);
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    note_receive(buffer, request);
    return outcome(PMPI_Irecv(translated(buffer), count, type, from, tag, comm, request));
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status)
{
    const int code = PMPI_Test(request, done, status);
    spy.tests++;
    for (int i = 0; i < RECEIVES && spy.tamper && *done; i++) {
        if (receives[i].request != request)
            continue;
        int length = sizeof(int32_t); /* Only a reply is taken without its length. */
        if (status != MPI_STATUS_IGNORE)
            PMPI_Get_count(status, MPI_BYTE, &length);
        length = spy.tamper(receives[i].buffer, length);
        if (status != MPI_STATUS_IGNORE)
            PMPI_Status_set_elements(status, MPI_BYTE, length);
        receives[i].request = NULL;
    }
    return *done ? outcome(code) : code;
}

int MPI_Iprobe(int from, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    spy.probes++;
    return PMPI_Iprobe(from, tag, comm, found, status);
}

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    spy.reductions++;
    return PMPI_Iallreduce(from, to, count, type, op, comm, request);
}

int MPI_Ireduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm, MPI_Request *request)
{
    spy.reductions++;
    return PMPI_Ireduce(from, to, count, type, op, root, comm, request);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
