/* NCCL's functions: the life of a communicator, and the rules for making calls. */
#include "double.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const char *_Atomic last_reason = "";
static nccl_comm *newest; /* None is freed, so that a use after an abort is always seen. */

static _Thread_local struct {
    int depth, count;
    call *calls;
    nccl_result error;
} group;

void enter(void)
{
    pthread_mutex_lock(&lock);
}

void leave(void)
{
    pthread_mutex_unlock(&lock);
}

nccl_result refuse(nccl_result result, const char *reason)
{
    last_reason = reason;
    return result;
}

/* For what crashes or hangs in NCCL. */
static void forbid(bool happens, const char *what)
{
    if (!happens)
        return;
    fprintf(stderr, "the NCCL double: %s\n", what);
    abort();
}

static bool is_asked(const char *place, const char *what)
{
    char name[32];
    const char *fault = getenv("NCCL_DOUBLE_FAULT");
    snprintf(name, sizeof name, "%s %s", place, what);
    return fault && strcmp(fault, name) == 0;
}

void meet_fault(nccl_comm *comm, const char *place)
{
    if (comm->rank != 1 || comm->older)
        return;
    if (is_asked(place, "fails"))
        comm->state = refuse(NCCL_SYSTEM_ERROR, "failing as asked");
    comm->stalls |= is_asked(place, "stalls");
}

static int number_in(const char *variable, int otherwise)
{
    const char *value = getenv(variable);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static int own_version(void)
{
    return number_in("NCCL_DOUBLE_VERSION", NCCL_WITH_SHARED_GPUS);
}

nccl_result doubleGetVersion(int *version)
{
    *version = own_version();
    return NCCL_SUCCESS;
}

const char *doubleGetErrorString(nccl_result result)
{
    return result == NCCL_INVALID_ARGUMENT ? "invalid argument"
           : result == NCCL_INVALID_USAGE  ? "invalid usage"
                                           : "system error";
}

const char *doubleGetLastError(nccl_comm *comm)
{
    (void)comm;
    return last_reason;
}

/* ---- Communicators ---- */

static size_t shared_bytes(const nccl_comm *comm)
{
    return sizeof(shared) + sizeof(mailbox) * comm->ranks * comm->ranks;
}

nccl_result doubleGetUniqueId(nccl_id *id)
{
    static atomic_int made;
    const int number = made++;
    *id = (nccl_id){0};
    snprintf(id->bytes, sizeof id->bytes, "/nccl-double-%ld-%ld-%d", (long)time(NULL),
             (long)getpid(), number);
    return !number && is_asked("id", "fails") ? refuse(NCCL_SYSTEM_ERROR, "failing as asked")
                                              : NCCL_SUCCESS;
}

static nccl_result end_creation(const nccl_comm *comm)
{
    const shared *s = comm->shared;
    const bool may_share =
        own_version() >= NCCL_WITH_SHARED_GPUS && number_in("NCCL_MULTI_RANK_GPU_ENABLE", 0);
    if (s->joined < comm->ranks)
        return NCCL_IN_PROGRESS;
    shm_unlink(comm->id.bytes);
    for (int a = 0; a < comm->ranks && !may_share; a++)
        for (int b = 0; b < a; b++)
            if (s->ranks[a].gpu == s->ranks[b].gpu && !strcmp(s->ranks[a].host, s->ranks[b].host))
                return refuse(NCCL_INVALID_USAGE, "ranks share a GPU");
    return NCCL_SUCCESS;
}

static nccl_result poll_state(nccl_comm *comm)
{
    enter();
    forbid(comm->aborted, "a communicator is used after its abort");
    run_kernels();
    if (comm->state == NCCL_IN_PROGRESS && !comm->stalls && ++comm->polls > 2) {
        if (!comm->launching) {
            comm->state = end_creation(comm);
        } else if (kernel_launch(comm->launching)) {
            comm->launching = NULL;
            comm->state = NCCL_SUCCESS;
        }
    }
    const nccl_result state = comm->state;
    leave();
    return state;
}

static nccl_result begin(nccl_comm *comm, kernel *launching)
{
    enter();
    comm->state = NCCL_IN_PROGRESS;
    comm->polls = 0;
    comm->launching = launching;
    meet_fault(comm, launching ? "launch" : "init");
    leave();
    nccl_result result = NCCL_IN_PROGRESS;
    while (comm->blocking && (result = poll_state(comm)) == NCCL_IN_PROGRESS)
        sched_yield();
    return result;
}

static bool attach(nccl_comm *comm)
{
    const int file = shm_open(comm->id.bytes, O_RDWR | O_CREAT, 0600);
    if (file < 0)
        return false;
    comm->shared =
        ftruncate(file, (off_t)shared_bytes(comm))
            ? MAP_FAILED
            : mmap(NULL, shared_bytes(comm), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return comm->shared != MAP_FAILED;
}

nccl_result doubleCommInitRankConfig(nccl_comm **made, int ranks, nccl_id id, int rank,
                                     nccl_config *config)
{
    if (ranks > MOST_RANKS || rank < 0 || rank >= ranks || config->magic != NCCL_CONFIG_MAGIC)
        return refuse(NCCL_INVALID_ARGUMENT, "a bad rank or configuration, or over 16 ranks");
    nccl_comm *comm = obtain(sizeof *comm);
    *comm = (nccl_comm){rank, ranks, .id = id,
                        .blocking = number_in("NCCL_COMM_BLOCKING", config->blocking)};
    if (cudaGetDevice(&comm->gpu) || !attach(comm)) {
        free(comm);
        return refuse(NCCL_SYSTEM_ERROR, "no GPU, or no shared memory");
    }
    const char *host = getenv("NCCL_HOSTID");
    snprintf(comm->shared->ranks[rank].host, sizeof comm->shared->ranks->host, "%s",
             host ? host : "");
    comm->shared->ranks[rank].gpu = comm->gpu;
    comm->shared->joined++;
    enter();
    comm->older = newest;
    *made = newest = comm;
    leave();
    return begin(comm, NULL);
}

nccl_result doubleCommGetAsyncError(nccl_comm *comm, nccl_result *state)
{
    *state = poll_state(comm);
    return NCCL_SUCCESS;
}

nccl_result doubleCommAbort(nccl_comm *comm)
{
    enter();
    forbid(comm->aborted, "a communicator is used after its abort");
    const bool had_work = drop_kernels(comm) || comm->state == NCCL_IN_PROGRESS;
    forbid(had_work && comm->blocking, "only a non-blocking communicator can be aborted safely");
    if (comm->launching)
        kernel_free(comm->launching);
    comm->aborted = true;
    shm_unlink(comm->id.bytes);
    munmap(comm->shared, shared_bytes(comm));
    leave();
    return NCCL_SUCCESS;
}

/* ---- Groups of calls ---- */

nccl_result doubleGroupStart(void)
{
    group.depth++;
    return NCCL_SUCCESS;
}

static nccl_result check_group(void)
{
    int unmatched = 0;
    for (const call *c = group.calls; c < group.calls + group.count; c++) {
        forbid(c->comm != group.calls->comm || c->stream != group.calls->stream,
               "it has no groups of several communicators or streams");
        if (c->peer == c->comm->rank)
            unmatched += c->signature.kind == SEND ? 1 : -1;
    }
    if (!unmatched)
        return NCCL_SUCCESS;
    return group.calls->comm->state =
               refuse(NCCL_INVALID_USAGE, "a send to oneself and its receive are not in one group");
}

nccl_result doubleGroupEnd(void)
{
    if (!group.depth)
        return refuse(NCCL_INVALID_USAGE, "no group has started");
    if (--group.depth)
        return NCCL_SUCCESS;
    nccl_result result = group.error ? group.error : check_group();
    if (!result && group.count)
        result = begin(group.calls->comm, kernel_new(group.calls, group.count));
    else
        free(group.calls);
    memset(&group, 0, sizeof group);
    return result;
}

static bool overlaps_wrongly(const call *c)
{
    const signature *s = &c->signature;
    const uintptr_t block = s->count * size_of(s->type), in = (uintptr_t)c->in,
                    out = (uintptr_t)c->out;
    const uintptr_t ins = s->kind == REDUCE_SCATTER ? c->comm->ranks : 1;
    const uintptr_t outs = s->kind == ALL_GATHER ? c->comm->ranks : 1;
    const uintptr_t own = c->comm->rank * block;
    return in && out && in < out + outs * block && out < in + ins * block &&
           in + (ins > 1 ? own : 0) != out + (outs > 1 ? own : 0);
}

static nccl_result check_call(const call *c)
{
    const signature *s = &c->signature;
    const int other = s->kind == SEND || s->kind == RECV ? c->peer : s->root;
    forbid(c->comm->aborted, "a communicator is used after its abort");
    if (c->comm->state == NCCL_IN_PROGRESS)
        return refuse(NCCL_INVALID_ARGUMENT, "the communicator is still in progress");
    if (other < 0 || other >= c->comm->ranks || s->op > NCCL_AVG ||
        s->type >= (own_version() >= NCCL_WITH_F8 ? NCCL_NO_TYPE : NCCL_F8E4M3))
        return refuse(NCCL_INVALID_ARGUMENT, "a bad rank, operation or type");
    return overlaps_wrongly(c) ? refuse(NCCL_INVALID_ARGUMENT, "buffers overlap, but not in place")
                               : c->comm->state;
}

static nccl_result add(call c)
{
    doubleGroupStart();
    const nccl_result checked = check_call(&c);
    if (checked) {
        group.error = checked;
    } else if (c.signature.count) {
        call *calls = obtain((group.count + 1) * sizeof c);
        for (int i = 0; i < group.count; i++)
            calls[i] = group.calls[i];
        free(group.calls);
        group.calls = calls;
        group.calls[group.count++] = c;
    }
    const nccl_result ended = doubleGroupEnd();
    return checked ? checked : ended;
}

nccl_result doubleSend(const void *in, size_t count, nccl_type type, int peer, nccl_comm *comm,
                       void *stream)
{
    return add((call){{count, SEND, type, NCCL_SUM, 0}, peer, in, NULL, comm, stream});
}

nccl_result doubleRecv(void *out, size_t count, nccl_type type, int peer, nccl_comm *comm,
                       void *stream)
{
    return add((call){{count, RECV, type, NCCL_SUM, 0}, peer, NULL, out, comm, stream});
}

nccl_result doubleBroadcast(const void *in, void *out, size_t count, nccl_type type, int root,
                            nccl_comm *comm, void *stream)
{
    return add((call){{count, BROADCAST, type, NCCL_SUM, root}, -1, in, out, comm, stream});
}

nccl_result doubleReduce(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                         int root, nccl_comm *comm, void *stream)
{
    return add((call){{count, REDUCE, type, op, root}, -1, in, out, comm, stream});
}

nccl_result doubleAllReduce(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                            nccl_comm *comm, void *stream)
{
    return add((call){{count, ALL_REDUCE, type, op, 0}, -1, in, out, comm, stream});
}

nccl_result doubleReduceScatter(const void *in, void *out, size_t count, nccl_type type, nccl_op op,
                                nccl_comm *comm, void *stream)
{
    return add((call){{count, REDUCE_SCATTER, type, op, 0}, -1, in, out, comm, stream});
}

nccl_result doubleAllGather(const void *in, void *out, size_t count, nccl_type type,
                            nccl_comm *comm, void *stream)
{
    return add((call){{count, ALL_GATHER, type, NCCL_SUM, 0}, -1, in, out, comm, stream});
}
