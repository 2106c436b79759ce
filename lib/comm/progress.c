/* Advancing requests: each communicator's queues, and the list of communicators that have any.
 *
 * A communicator's lock covers its queues and all that its requests share. The list's lock is taken
 * second. Whoever goes through the list only tries each communicator's, so nobody waits there for
 * another thread's work. */
#include "core/float_mode.h"
#include "request.h"

#include <stdio.h>

/* What the progress thread sees of the caller. */
enum { AWAY, JUST_LEFT, INSIDE };

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, tensor_comm) busy = TAILQ_HEAD_INITIALIZER(busy);
static atomic_long busy_count;
/* Its address stands for the thread. */
static _Thread_local char this_thread;
/* Keeps in reach the memory that MPI may use until the process exits. */
static _Atomic(tensor_comm *) failed_comms;

void tensor_comm_enter(tensor_comm *comm)
{
    atomic_store_explicit(&comm->caller, INSIDE, memory_order_relaxed);
    pthread_mutex_lock(&comm->lock);
}

void tensor_comm_leave(tensor_comm *comm)
{
    atomic_store_explicit(&comm->caller, JUST_LEFT, memory_order_relaxed);
    pthread_mutex_unlock(&comm->lock);
}

/* ---- Queues ---- */

static struct tensor_queue *queue_of(const tensor_request *request)
{
    tensor_comm *comm = request->comm;
    return request->kind->is_collective ? &comm->collectives : &comm->p2p_calls;
}

static void set_busy(tensor_comm *comm, bool is_busy)
{
    if (comm->is_busy == is_busy)
        return;
    pthread_mutex_lock(&list_lock);
    if (is_busy)
        TAILQ_INSERT_TAIL(&busy, comm, link);
    else
        TAILQ_REMOVE(&busy, comm, link);
    comm->is_busy = is_busy;
    busy_count += is_busy ? 1 : -1;
    pthread_mutex_unlock(&list_lock);
}

void tensor_enqueue(tensor_request *request)
{
    tensor_comm *comm = request->comm;
    TAILQ_INSERT_TAIL(queue_of(request), request, link);
    comm->queued++;
    if (tensor_request_blocks(request))
        return;
    atomic_store_explicit(&comm->owner, &this_thread, memory_order_relaxed);
    set_busy(comm, true);
}

static void dequeue(tensor_request *request)
{
    TAILQ_REMOVE(queue_of(request), request, link);
    request->comm->queued--;
}

static void abandon_all(tensor_comm *comm, struct tensor_queue *queue)
{
    for (tensor_request *request; (request = TAILQ_FIRST(queue));) {
        request->kind->abandon(request);
        request->status = comm->failure;
        snprintf(request->message, sizeof request->message, "%s", comm->cause);
        request->done = request->abandoned = true;
        dequeue(request);
        TAILQ_INSERT_TAIL(&comm->abandoned, request, link);
    }
}

void tensor_comm_fail(tensor_comm *comm, tensor_status status)
{
    snprintf(comm->cause, sizeof comm->cause, "%s", tensor_last_error());
    comm->failure = status;
    comm->fast_path_bytes = 0;
    abandon_all(comm, &comm->collectives);
    abandon_all(comm, &comm->p2p_calls);
    set_busy(comm, false);
    comm->next_failed = atomic_exchange(&failed_comms, comm);
}

/* ---- One communicator ---- */

static void advance(tensor_request *request)
{
    const bool aside = !tensor_request_blocks(request);
    if (aside)
        tensor_set_aside(true);
    const tensor_status status = request->kind->advance(request);
    if (status)
        tensor_comm_fail(request->comm, status);
    else if (request->done)
        dequeue(request);
    if (aside)
        tensor_set_aside(false);
}

/* Collectives run one at a time, so those behind the first cost nothing. */
static void advance_collectives(tensor_comm *comm)
{
    for (tensor_request *first; (first = TAILQ_FIRST(&comm->collectives));) {
        advance(first);
        if (!first->done)
            break;
    }
}

/* Advances one request, and the collectives before it; or with null, all of them. A port's
 * arithmetic runs in here, and so does MPI's for `native`. */
static bool progress(tensor_comm *comm, tensor_request *only)
{
    const uint64_t before = comm->progress;
    const tensor_float_mode mode = tensor_float_mode_enter();
    if (only && queue_of(only) == &comm->p2p_calls)
        advance(only);
    else
        advance_collectives(comm);
    tensor_request *next = only ? NULL : TAILQ_FIRST(&comm->p2p_calls);
    for (tensor_request *request; (request = next) && !comm->failure;) {
        next = TAILQ_NEXT(request, link);
        advance(request);
    }
    tensor_float_mode_leave(mode);
    return comm->progress != before;
}

bool tensor_progress_request(tensor_request *request)
{
    const bool moved = progress(request->comm, request);
    set_busy(request->comm, request->comm->is_busy && request->comm->queued);
    return moved;
}

bool tensor_progress_comm(tensor_comm *comm)
{
    const bool moved = progress(comm, NULL);
    set_busy(comm, comm->is_busy && comm->queued);
    return moved;
}

/* ---- Many communicators ---- */

/* Advances each busy communicator that `wanted` picks and no other thread is using. */
static bool progress_where(bool (*wanted)(tensor_comm *comm, void *context), void *context)
{
    bool moved = false;
    pthread_mutex_lock(&list_lock);
    for (tensor_comm *comm = TAILQ_FIRST(&busy), *next; comm; comm = next) {
        next = TAILQ_NEXT(comm, link);
        if (!wanted(comm, context) || pthread_mutex_trylock(&comm->lock))
            continue;
        pthread_mutex_unlock(&list_lock);
        if (progress(comm, NULL))
            moved = true;
        else
            tensor_listen(comm);
        pthread_mutex_lock(&list_lock);
        /* A failure has taken it off the list. Otherwise its lock has kept it there. */
        next = comm->is_busy ? TAILQ_NEXT(comm, link) : TAILQ_FIRST(&busy);
        if (comm->is_busy && !comm->queued) {
            TAILQ_REMOVE(&busy, comm, link);
            comm->is_busy = false;
            busy_count--;
        }
        pthread_mutex_unlock(&comm->lock);
    }
    pthread_mutex_unlock(&list_lock);
    return moved;
}

static bool is_another_of_mine(tensor_comm *comm, void *own)
{
    return comm != own && atomic_load_explicit(&comm->owner, memory_order_relaxed) == &this_thread;
}

bool tensor_progress_others(tensor_comm *own)
{
    return busy_count > (own && own->is_busy) && progress_where(is_another_of_mine, own);
}

/* A caller that has only just left is likely to come back, and should not find the lock taken. */
static bool is_unattended(tensor_comm *comm, void *any)
{
    int seen = JUST_LEFT;
    *(bool *)any |= comm->threaded;
    return comm->threaded && !atomic_compare_exchange_strong(&comm->caller, &seen, AWAY) &&
           seen == AWAY;
}

bool tensor_progress_unattended(bool *any)
{
    *any = false;
    return progress_where(is_unattended, any);
}
