/* When NCCL is called.
 *
 * NCCL runs a rank's calls one after another, and each blocks until its partners run theirs. So all
 * ranks must make their calls in one order, even on different communicators. libtensor promises
 * less: ranks may start their sends, their receives and each group's collectives in any order.
 *
 * The ranks of a step therefore agree on its place first, by Skeen's algorithm. Each proposes the
 * next time of its logical clock, and the latest wins. A process runs one step at a time, the
 * earliest, once no open proposal could come before it. */
#include "adapter.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef enum stage {
    QUEUED,    /* Behind the caller's stream, or an earlier step with the same partners. */
    READY,     /* Until its partners are too. Only then may it propose, and hold up other steps. */
    PROPOSED,  /* Its time can only rise. */
    AGREED,    /* Its time is final. */
    LAUNCHING, /* NCCL has yet to put it on the stream, so an event there would come too soon. */
    RUNNING,
    FINISHED, /* Until its partners are too, since an abort drops data that is still on its way. */
    DONE
} stage;

typedef struct step {
    nccl_group *group;
    const tensor_port_collective *request;
    stage stage;
    int64_t time;
    cudaEvent_t event;
    nccl_partners partners;
    TAILQ_ENTRY(step) link;
} step;

struct nccl_operation {
    int count;
    step steps[2];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, step) steps = TAILQ_HEAD_INITIALIZER(steps); /* In the order of starting. */
static int64_t latest_time;

/* ---- Failure ---- */

/* The lock keeps other threads out of NCCL, as an abort needs. */
static void abort_group(nccl_group *g, tensor_status failure)
{
    if (g->comm)
        (void)nccl.CommAbort(g->comm); /* The failure that led here is the one to report. */
    g->comm = NULL;
    g->failure = failure;
}

static void note(nccl_group *g, tensor_status status)
{
    if (!status)
        return;
    announce_failure(g);
    abort_group(g, status);
}

static tensor_status check_mpi(const step *s, int code)
{
    return code ? adapter_fail(&s->group->call, TENSOR_ERR_DEVICE, "ordering calls", "MPI failed")
                : TENSOR_OK;
}

/* ---- A step's stages ---- */

/* No two processes have a time in common. */
static int64_t next_time(void)
{
    int process, processes;
    MPI_Comm_rank(MPI_COMM_WORLD, &process);
    MPI_Comm_size(MPI_COMM_WORLD, &processes);
    return latest_time = (latest_time / processes + 1) * processes + process;
}

/* Messages between partners are matched by their order alone. */
static bool follows_another(const step *s)
{
    for (const step *other = TAILQ_FIRST(&steps); other != s; other = TAILQ_NEXT(other, link))
        if (other->group == s->group && other->partners.role == s->partners.role &&
            other->partners.peer == s->partners.peer && other->stage != DONE)
            return true;
    return false;
}

static tensor_status tell(step *s, stage next)
{
    s->stage = next;
    return check_mpi(s, partners_tell(&s->partners, s->time));
}

static tensor_status tell_after_event(step *s, stage next)
{
    const cudaError_t error = cudaEventQuery(s->event);
    if (error == cudaErrorNotReady)
        return TENSOR_OK;
    return error ? adapter_check(&s->group->call, error, "cudaEventQuery") : tell(s, next);
}

static tensor_status hear(step *s)
{
    int64_t time;
    const int code = partners_poll(&s->partners, &time);
    if (code || time < 0)
        return check_mpi(s, code);
    if (s->stage == READY) {
        s->time = next_time();
        return tell(s, PROPOSED);
    }
    s->stage = s->stage == PROPOSED ? AGREED : DONE;
    s->time = time;
    latest_time = time > latest_time ? time : latest_time;
    return TENSOR_OK;
}

static const char *name_of(const step *s)
{
    return s->request ? "an NCCL operation" : "creating an NCCL communicator";
}

static tensor_status watch(step *s)
{
    const nccl_group *g = s->group;
    nccl_result state = NCCL_SUCCESS;
    tensor_status status;
    if ((status = nccl_check(&g->call, nccl.CommGetAsyncError(g->comm, &state), name_of(s))) ||
        (status = nccl_check(&g->call, state, name_of(s))) || state == NCCL_IN_PROGRESS)
        return status;
    if (s->stage == RUNNING)
        return tell_after_event(s, FINISHED);
    s->stage = RUNNING;
    if ((status = adapter_enter(&g->call)))
        return status;
    return adapter_check(&g->call, cudaEventRecord(s->event, g->stream), "cudaEventRecord");
}

static tensor_status advance(step *s)
{
    switch (s->stage) {
    case QUEUED: return follows_another(s) ? TENSOR_OK : tell_after_event(s, READY);
    case READY:
    case PROPOSED:
    case FINISHED: return hear(s);
    case LAUNCHING:
    case RUNNING: return watch(s);
    case AGREED:
    case DONE: break;
    }
    return TENSOR_OK;
}

/* ---- Taking turns ---- */

/* The step to launch now, if any. */
static step *next_step(void)
{
    step *first = NULL, *s;
    for (s = TAILQ_FIRST(&steps); s; s = TAILQ_NEXT(s, link)) {
        if (s->group->failure)
            continue;
        if (s->stage == LAUNCHING || s->stage == RUNNING)
            return NULL;
        if ((s->stage == PROPOSED || s->stage == AGREED) &&
            (!first || s->time < first->time || (s->time == first->time && s->stage == PROPOSED)))
            first = s;
    }
    return first && first->stage == AGREED ? first : NULL;
}

/* Only a send to oneself and its receive share a time, and they must share an NCCL group. */
static nccl_result issue_all_at(int64_t time)
{
    nccl_result result = nccl.GroupStart();
    if (result)
        return result;
    step *s;
    for (s = TAILQ_FIRST(&steps); s; s = TAILQ_NEXT(s, link)) {
        if (s->stage == AGREED && s->time == time && !result) {
            s->stage = LAUNCHING;
            result = nccl_issue(s->group, s->partners.role, s->request);
        }
    }
    const nccl_result ended = nccl.GroupEnd();
    return result ? result : ended;
}

static tensor_status launch(step *s)
{
    nccl_group *g = s->group;
    const tensor_status status = adapter_enter(&g->call);
    if (status)
        return status;
    if (s->request)
        return nccl_check(&g->call, issue_all_at(s->time), name_of(s));
    s->stage = LAUNCHING;
    nccl_config config = NCCL_CONFIG(false);
    return nccl_check(
        &g->call, nccl.CommInitRankConfig(&g->comm, g->ranks, g->id, g->rank, &config), name_of(s));
}

static void advance_all(void)
{
    step *s;
    for (s = TAILQ_FIRST(&steps); s; s = TAILQ_NEXT(s, link)) {
        if (!s->group->failure)
            note(s->group, advance(s));
    }
    if ((s = next_step()))
        note(s->group, launch(s));
}

/* ---- Operations ---- */

static tensor_status add_step(const tensor_port_call *call, nccl_operation *operation, step s,
                              nccl_role role, int peer)
{
    step *added = &operation->steps[operation->count++];
    *added = s;
    TAILQ_INSERT_TAIL(&steps, added, link);
    if (!partners_init(&added->partners, s.group, role, peer))
        return adapter_fail(call, TENSOR_ERR_MEMORY, "an operation", "out of host memory");
    cudaError_t error = cudaEventCreateWithFlags(&added->event, cudaEventDisableTiming);
    if (!error)
        error = cudaEventRecord(added->event, tensor_cuda_call_stream(call));
    return adapter_check(call, error, "recording an event");
}

static void end(nccl_operation *operation)
{
    for (step *s = operation->steps; s < operation->steps + operation->count; s++) {
        TAILQ_REMOVE(&steps, s, link);
        partners_release(&s->partners);
        if (s->event)
            (void)cudaEventDestroy(s->event);
    }
    free(operation);
}

tensor_status operation_start(const tensor_port_call *call, nccl_group *g,
                              const tensor_port_collective *request, nccl_operation **made)
{
    const step s = {.group = g, .request = request};
    const bool is_sendrecv = request && request->op == TENSOR_PORT_SENDRECV;
    nccl_operation *operation = calloc(1, sizeof *operation);
    if (!operation)
        return adapter_fail(call, TENSOR_ERR_MEMORY, "an operation", "out of host memory");
    pthread_mutex_lock(&lock);
    tensor_status status = adapter_enter(call);
    if (!status && !is_sendrecv)
        status = add_step(call, operation, s, request ? ROLE_COLLECTIVE : ROLE_JOIN, -1);
    if (!status && is_sendrecv && request->destination >= 0)
        status = add_step(call, operation, s, ROLE_SEND, request->destination);
    if (!status && is_sendrecv && request->source >= 0)
        status = add_step(call, operation, s, ROLE_RECEIVE, request->source);
    if (status) {
        memcpy(g->message, call->message, sizeof g->message);
        note(g, status);
        end(operation);
    } else {
        *made = operation;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

tensor_status operation_poll(const tensor_port_call *call, nccl_operation *operation, int32_t *done)
{
    nccl_group *g = operation->steps[0].group;
    pthread_mutex_lock(&lock);
    advance_all();
    *done = true;
    for (int i = 0; i < operation->count; i++)
        *done &= operation->steps[i].stage == DONE;
    const int failed = *done || g->failure ? -1 : failed_rank(g);
    if (failed >= 0) {
        snprintf(g->message, sizeof g->message, "NCCL failed on rank %d", failed);
        abort_group(g, TENSOR_ERR_DEVICE);
    }
    const tensor_status status = *done ? TENSOR_OK : g->failure;
    if (status)
        memcpy(call->message, g->message, sizeof g->message);
    if (status || *done)
        end(operation);
    pthread_mutex_unlock(&lock);
    return status;
}

void operation_abort(nccl_operation *operation)
{
    pthread_mutex_lock(&lock);
    abort_group(operation->steps[0].group, TENSOR_ERR_DEVICE);
    end(operation);
    pthread_mutex_unlock(&lock);
}

void communicator_end(nccl_group *g)
{
    pthread_mutex_lock(&lock);
    abort_group(g, g->failure);
    pthread_mutex_unlock(&lock);
}
