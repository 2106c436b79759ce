/* Describes what each of MPI's calls sends and receives. The blocking form of a collective is its
 * other form with no request. */
#include "cluster/pmpi-faults.h"

static const payload nothing = {.with = NOBODY};

static payload with_one(int rank, const void *data, int count, MPI_Datatype type)
{
    return (payload){.with = ONE_RANK, .data = data, .count = count, .type = type, .rank = rank};
}

static payload with(partners who, const void *data, int count, MPI_Datatype type)
{
    return (payload){.with = who, .data = data, .count = count, .type = type};
}

static int rank_in(MPI_Comm comm)
{
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

static call describe(call_class class, MPI_Comm comm, MPI_Request *request, payload out, payload in)
{
    call c = {.class = class, .comm = comm, .request = request, .out = out, .in = in};
    c.in_place = out.data == MPI_IN_PLACE;
    if (c.in_place)
        c.out = with(in.with == NOBODY ? NOBODY : out.with, in.data, in.count, in.type);
    if (in.data == MPI_IN_PLACE)
        c.in = nothing;
    return c;
}

static const void *source(const call *c)
{
    return c->in_place ? MPI_IN_PLACE : c->out.data;
}

/* ---- Point to point ---- */

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    call c = describe(P2P, comm, NULL, with_one(to, data, count, type), nothing);
    begin_call(&c);
    return end_call(&c, PMPI_Send(c.out.data, count, type, c.out.rank, tag, comm), NULL);
}

int MPI_Ssend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    call c = describe(P2P, comm, NULL, with_one(to, data, count, type), nothing);
    begin_call(&c);
    return end_call(&c, PMPI_Ssend(c.out.data, count, type, c.out.rank, tag, comm), NULL);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    call c = describe(P2P, comm, request, with_one(to, data, count, type), nothing);
    begin_call(&c);
    return end_call(&c, PMPI_Isend(c.out.data, count, type, c.out.rank, tag, comm, request), NULL);
}

int MPI_Issend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    call c = describe(P2P, comm, request, with_one(to, data, count, type), nothing);
    begin_call(&c);
    return end_call(&c, PMPI_Issend(c.out.data, count, type, c.out.rank, tag, comm, request), NULL);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    MPI_Status own, *kept = status == MPI_STATUS_IGNORE ? &own : status;
    call c = describe(P2P, comm, NULL, nothing, with_one(from, data, count, type));
    begin_call(&c);
    return end_call(&c, PMPI_Recv(data, count, type, from, tag, comm, kept), kept);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    call c = describe(P2P, comm, request, nothing, with_one(from, data, count, type));
    begin_call(&c);
    return end_call(&c, PMPI_Irecv(data, count, type, from, tag, comm, request), NULL);
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                 void *in, int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                 MPI_Status *status)
{
    MPI_Status own, *kept = status == MPI_STATUS_IGNORE ? &own : status;
    call c = describe(P2P, comm, NULL, with_one(to, out, out_count, out_type),
                      with_one(from, in, in_count, in_type));
    begin_call(&c);
    int error = PMPI_Sendrecv(c.out.data, out_count, out_type, c.out.rank, out_tag, in, in_count,
                              in_type, from, in_tag, comm, kept);
    return end_call(&c, error, kept);
}

/* ---- Collectives ---- */

/* Makes the collective that `c` describes. */
#define COLLECTIVE(c, blocking, started, ...)                                                      \
    (!begin_call(c)                                                                                \
         ? MPI_SUCCESS                                                                             \
         : end_call(c, (c)->request ? started(__VA_ARGS__, (c)->request) : blocking(__VA_ARGS__),  \
                    NULL))

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    call c = describe(MOVES, comm, request, with(ALL_RANKS, NULL, 0, MPI_BYTE), nothing);
    return COLLECTIVE(&c, PMPI_Barrier, PMPI_Ibarrier, comm);
}

int MPI_Barrier(MPI_Comm comm)
{
    return MPI_Ibarrier(comm, NULL);
}

int MPI_Ibcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm,
               MPI_Request *request)
{
    bool sends = rank_in(comm) == root;
    call c = describe(MOVES, comm, request, sends ? with(ALL_RANKS, data, count, type) : nothing,
                      sends ? nothing : with_one(root, data, count, type));
    return COLLECTIVE(&c, PMPI_Bcast, PMPI_Ibcast, sends ? (void *)c.out.data : data, count, type,
                      root, comm);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return MPI_Ibcast(data, count, type, root, comm, NULL);
}

int MPI_Iallgather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                   MPI_Datatype in_type, MPI_Comm comm, MPI_Request *request)
{
    call c = describe(MOVES, comm, request, with(ALL_RANKS, out, out_count, out_type),
                      with(EACH_RANK, in, in_count, in_type));
    if (c.in_place) {
        MPI_Aint lower, extent;
        PMPI_Type_get_extent(in_type, &lower, &extent);
        c.out.data = (char *)in + extent * in_count * rank_in(comm);
    }
    return COLLECTIVE(&c, PMPI_Allgather, PMPI_Iallgather, source(&c), out_count, out_type, in,
                      in_count, in_type, comm);
}

int MPI_Allgather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                  MPI_Datatype in_type, MPI_Comm comm)
{
    return MPI_Iallgather(out, out_count, out_type, in, in_count, in_type, comm, NULL);
}

int MPI_Ialltoall(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                  MPI_Datatype in_type, MPI_Comm comm, MPI_Request *request)
{
    call c = describe(MOVES, comm, request, with(EACH_RANK, out, out_count, out_type),
                      with(EACH_RANK, in, in_count, in_type));
    return COLLECTIVE(&c, PMPI_Alltoall, PMPI_Ialltoall, source(&c), out_count, out_type, in,
                      in_count, in_type, comm);
}

int MPI_Alltoall(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                 MPI_Datatype in_type, MPI_Comm comm)
{
    return MPI_Ialltoall(out, out_count, out_type, in, in_count, in_type, comm, NULL);
}

int MPI_Igather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                MPI_Datatype in_type, int root, MPI_Comm comm, MPI_Request *request)
{
    call c = describe(MOVES, comm, request, with_one(root, out, out_count, out_type),
                      rank_in(comm) == root ? with(EACH_RANK, in, in_count, in_type) : nothing);
    if (c.in_place)
        c.out = nothing;
    return COLLECTIVE(&c, PMPI_Gather, PMPI_Igather, source(&c), out_count, out_type, in, in_count,
                      in_type, root, comm);
}

int MPI_Gather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
               MPI_Datatype in_type, int root, MPI_Comm comm)
{
    return MPI_Igather(out, out_count, out_type, in, in_count, in_type, root, comm, NULL);
}

int MPI_Iscatter(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                 MPI_Datatype in_type, int root, MPI_Comm comm, MPI_Request *request)
{
    call c = describe(MOVES, comm, request,
                      rank_in(comm) == root ? with(EACH_RANK, out, out_count, out_type) : nothing,
                      with_one(root, in, in_count, in_type));
    return COLLECTIVE(&c, PMPI_Scatter, PMPI_Iscatter, source(&c), out_count, out_type, in,
                      in_count, in_type, root, comm);
}

int MPI_Scatter(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
                MPI_Datatype in_type, int root, MPI_Comm comm)
{
    return MPI_Iscatter(out, out_count, out_type, in, in_count, in_type, root, comm, NULL);
}

int MPI_Ireduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm, MPI_Request *request)
{
    call c = describe(REDUCTIONS, comm, request, with(ALL_RANKS, out, count, type),
                      rank_in(comm) == root ? with(ALL_RANKS, in, count, type) : nothing);
    return COLLECTIVE(&c, PMPI_Reduce, PMPI_Ireduce, source(&c), in, count, type, op, root, comm);
}

int MPI_Reduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    return MPI_Ireduce(out, in, count, type, op, root, comm, NULL);
}

int MPI_Iallreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    call c = describe(REDUCTIONS, comm, request, with(ALL_RANKS, out, count, type),
                      with(ALL_RANKS, in, count, type));
    return COLLECTIVE(&c, PMPI_Allreduce, PMPI_Iallreduce, source(&c), in, count, type, op, comm);
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return MPI_Iallreduce(out, in, count, type, op, comm, NULL);
}

int MPI_Iscan(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
              MPI_Request *request)
{
    call c = describe(REDUCTIONS, comm, request, with(ALL_RANKS, out, count, type),
                      with(ALL_RANKS, in, count, type));
    return COLLECTIVE(&c, PMPI_Scan, PMPI_Iscan, source(&c), in, count, type, op, comm);
}

int MPI_Scan(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return MPI_Iscan(out, in, count, type, op, comm, NULL);
}

int MPI_Ireduce_scatter_block(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op,
                              MPI_Comm comm, MPI_Request *request)
{
    call c = describe(REDUCTIONS, comm, request, with(EACH_RANK, out, count, type),
                      with(ALL_RANKS, in, count, type));
    return COLLECTIVE(&c, PMPI_Reduce_scatter_block, PMPI_Ireduce_scatter_block, source(&c), in,
                      count, type, op, comm);
}

int MPI_Reduce_scatter_block(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm)
{
    return MPI_Ireduce_scatter_block(out, in, count, type, op, comm, NULL);
}

int MPI_Reduce_local(const void *operand, void *result, int count, MPI_Datatype type, MPI_Op op)
{
    call c = describe(REDUCTIONS, MPI_COMM_SELF, NULL, with(NO_TRAFFIC, operand, count, type),
                      with(NO_TRAFFIC, result, count, type));
    begin_call(&c);
    return end_call(&c, PMPI_Reduce_local(c.out.data, result, count, type, op), NULL);
}
