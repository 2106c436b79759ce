/* The course of one call.
 *
 * Until a communicator has an engine, its ranks vote through MPI on each call. Afterwards the vote
 * is libtensor's own agreement check: a rank that would pass the call on makes a barrier in its
 * place. If the ranks differ, the check fails on all of them with nothing changed, and they vote
 * through MPI to learn why. */
#include "dropin.h"

#include <limits.h>
#include <string.h>

/* A small served call may never enter MPI, so one in this many lets it advance other messages. */
enum { CALLS_PER_PROBE = 16 };

static int pass_on(const dropin_call *call, dropin_reason reason)
{
    dropin_count(call->kind, reason);
    return DROPIN_PASS;
}

static int fail(const dropin_call *call, int code)
{
    dropin_count(call->kind, DROPIN_FAILED);
    return code;
}

static tensor_status reduce_scatter(const dropin_engine *engine, const dropin_call *call,
                                    const dropin_operands *operands)
{
    tensor_coll_options options;
    if (operands->uneven) {
        tensor_coll_options_init(&options, sizeof options);
        options.splits = engine->splits;
        for (int rank = 0; rank < engine->ranks; rank++)
            engine->splits[rank] = dropin_count_for(call, rank);
    }
    return tensor_reduce_scatter(engine->comm, operands->out.tensor, operands->in.tensor,
                                 operands->arithmetic.reduction, operands->uneven ? &options : NULL,
                                 NULL);
}

static tensor_status run(const dropin_engine *engine, const dropin_call *call,
                         const dropin_operands *operands)
{
    tensor_comm *comm = engine->comm;
    tensor_t *out = operands->out.tensor, *in = operands->in.tensor;
    const tensor_reduction reduction = operands->arithmetic.reduction;
    switch (call->kind) {
    case DROPIN_ALLREDUCE: return tensor_allreduce(comm, out, in, reduction, NULL, NULL);
    case DROPIN_REDUCE: return tensor_reduce(comm, out, in, reduction, call->root, NULL, NULL);
    case DROPIN_SCAN: return tensor_scan(comm, out, in, reduction, NULL, NULL);
    case DROPIN_EXSCAN: return tensor_exscan(comm, out, in, reduction, NULL, NULL);
    default: return reduce_scatter(engine, call, operands);
    }
}

static int with_engine(dropin_engine *engine, const dropin_call *call)
{
    dropin_operands operands;
    dropin_reason reason = dropin_examine(&operands, call, engine->rank, engine->ranks);
    if (!reason)
        reason = dropin_bind(&operands, engine->sides);
    const tensor_status status =
        reason ? tensor_barrier(engine->comm, NULL) : run(engine, call, &operands);
    if (status == TENSOR_ERR_TIMEOUT || status == TENSOR_ERR_COMM) {
        /* MPI may still use the copies, so they stay. */
        dropin_engine_break(call->comm);
        /* A timeout ends with advice on libtensor's requests, of which the program has none. */
        const char *cause = tensor_last_error(), *advice = strstr(cause, " (with no progress");
        const int length = (int)(advice ? (size_t)(advice - cause) : strlen(cause));
        return fail(call, dropin_raise(call, MPI_ERR_OTHER, "%.*s", length, cause));
    }
    if (!reason)
        dropin_unbind(&operands, !status);
    if (status) {
        const int code = dropin_vote(call, engine->rank, &reason);
        if (code)
            return fail(call, code);
    }
    if (reason)
        return pass_on(call, reason);
    if (status)
        return fail(call, dropin_raise(call, dropin_class_of(status), "%s", tensor_last_error()));
    if (++engine->calls % CALLS_PER_PROBE == 0) {
        int found;
        PMPI_Iprobe(engine->rank ? 0 : 1, SHRT_MAX, call->comm, &found, MPI_STATUS_IGNORE);
    }
    dropin_count(call->kind, DROPIN_SERVED);
    return MPI_SUCCESS;
}

/* Gives the communicator an engine if all ranks would serve the call, and otherwise says why not.
 */
static int first_use(dropin_engine **engine, const dropin_call *call, dropin_reason *reason)
{
    int between_groups = 0, rank = 0, ranks = 0;
    PMPI_Comm_test_inter(call->comm, &between_groups);
    PMPI_Comm_rank(call->comm, &rank);
    PMPI_Comm_size(call->comm, &ranks);
    if (between_groups || ranks == 1) {
        *reason = between_groups ? DROPIN_INTERCOMM : DROPIN_ONE_RANK;
        return MPI_SUCCESS;
    }
    dropin_operands operands;
    *reason = dropin_examine(&operands, call, rank, ranks);
    const int code = dropin_vote(call, rank, reason);
    return code || *reason ? code : dropin_engine_attach(engine, call, rank, ranks);
}

int dropin_serve(const dropin_call *call)
{
    if (call->comm == MPI_COMM_NULL || !dropin_is_running())
        return DROPIN_PASS;
    dropin_engine *engine;
    dropin_reason reason = DROPIN_SERVED;
    int code = dropin_engine_find(&engine, call->comm);
    if (!code && !engine)
        code = first_use(&engine, call, &reason);
    if (code)
        return fail(call, code);
    if (!engine)
        return pass_on(call, reason);
    if (engine->comm)
        return with_engine(engine, call);
    if (engine->reason != DROPIN_FAILED)
        return pass_on(call, engine->reason);
    return fail(call, dropin_raise(call, MPI_ERR_OTHER, "the communicator failed earlier"));
}
