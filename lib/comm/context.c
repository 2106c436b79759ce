#include "request.h"

#include <stdlib.h>

/* A message that has not come after so many tallies may never come. */
enum { MOST_TALLIES = 64 };
enum { IN_FLIGHT, KEEPERS };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, tensor_context) lists[] = {TAILQ_HEAD_INITIALIZER(lists[0]),
                                               TAILQ_HEAD_INITIALIZER(lists[1]),
                                               TAILQ_HEAD_INITIALIZER(lists[2])}; /* By state. */
static int64_t count;

bool tensor_mpi_is_running(void)
{
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

tensor_status tensor_mpi_status(int code)
{
    if (code == MPI_SUCCESS)
        return TENSOR_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return tensor_fail(TENSOR_ERR_COMM, "MPI failed: %s", text);
}

/* ---- Messages ---- */

int tensor_send_bytes(tensor_context *context, MPI_Comm mpi, const void *data, int64_t bytes,
                      int to, int tag, bool synchronous, MPI_Request *request)
{
    context->in_flight++;
    return (synchronous ? MPI_Issend : MPI_Isend)(data, (int)bytes, MPI_BYTE, to, tag, mpi,
                                                  request);
}

/* A receive that never completes ends in a failure, and then the count no longer matters. */
int tensor_receive_bytes(tensor_context *context, MPI_Comm mpi, void *data, int64_t bytes, int from,
                         int tag, MPI_Request *request)
{
    context->in_flight--;
    return MPI_Irecv(data, (int)bytes, MPI_BYTE, from, tag, mpi, request);
}

int tensor_drop_message(tensor_context *context, MPI_Comm mpi, int tag)
{
    int found = 0, bytes = 0;
    MPI_Status envelope;
    if (MPI_Iprobe(MPI_ANY_SOURCE, tag, mpi, &found, &envelope) || !found)
        return -1;
    MPI_Get_count(&envelope, MPI_BYTE, &bytes);
    void *data = bytes ? malloc((size_t)bytes) : NULL;
    const bool dropped =
        (data || !bytes) && MPI_Recv(data, bytes, MPI_BYTE, envelope.MPI_SOURCE, envelope.MPI_TAG,
                                     mpi, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    free(data);
    context->in_flight -= dropped;
    return dropped ? envelope.MPI_SOURCE : -1;
}

/* ---- Closing. These run under the lock. ---- */

static void move(tensor_context *context, int state)
{
    TAILQ_REMOVE(&lists[context->state], context, link);
    context->state = state;
    TAILQ_INSERT_TAIL(&lists[state], context, link);
}

/* Uses `headers`, since after a failure the ranks may be at different collectives on `mpi`. */
static void start_tally(tensor_context *context, bool keep)
{
    context->tally[IN_FLIGHT] = context->in_flight;
    context->tally[KEEPERS] = keep || ++context->tallies == MOST_TALLIES;
    const int code = MPI_Iallreduce(MPI_IN_PLACE, context->tally, 2, MPI_INT64_T, MPI_SUM,
                                    context->headers, &context->request);
    move(context, code ? TENSOR_CONTEXT_KEPT : TENSOR_CONTEXT_CLOSING);
}

/* Returns whether the context's tally has completed. */
static bool advance(tensor_context *context)
{
    int done = 0;
    const int code = MPI_Testall(1, &context->request, &done, (MPI_Status[1]){{0}});
    if (!code && !done)
        return false;
    if (code || context->tally[KEEPERS]) {
        move(context, TENSOR_CONTEXT_KEPT);
    } else if (context->tally[IN_FLIGHT]) {
        /* Sends that nobody received, or the rest of a roll call. */
        while (tensor_drop_message(context, context->mpi, MPI_ANY_TAG) >= 0 ||
               tensor_drop_message(context, context->headers, MPI_ANY_TAG) >= 0)
            continue;
        start_tally(context, false);
    } else {
        TAILQ_REMOVE(&lists[TENSOR_CONTEXT_CLOSING], context, link);
        MPI_Comm_free(&context->mpi);
        MPI_Comm_free(&context->headers);
        free(context);
        count--;
    }
    return true;
}

/* Goes once through the closing contexts, oldest first. Returns whether any got further. */
static bool sweep(bool stop_at_a_wait)
{
    tensor_context *context, *next;
    int64_t left = count;
    bool moved = false;
    for (context = TAILQ_FIRST(&lists[TENSOR_CONTEXT_CLOSING]); context && left--; context = next) {
        next = TAILQ_NEXT(context, link);
        if (advance(context))
            moved = true;
        else if (stop_at_a_wait)
            break;
    }
    return moved;
}

/* MPI_Finalize() begins with this, and must find no request under way. Other ranks' tallies wait
 * for the contexts that this rank never closed, which the program may yet use. */
static int finalize(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    tensor_progress_thread_stop();
    pthread_mutex_lock(&lock);
    while (!TAILQ_EMPTY(&lists[TENSOR_CONTEXT_OPEN]))
        start_tally(TAILQ_FIRST(&lists[TENSOR_CONTEXT_OPEN]), true);
    const double start = tensor_now();
    for (tensor_context *oldest; (oldest = TAILQ_FIRST(&lists[TENSOR_CONTEXT_CLOSING]));) {
        const double waited = tensor_now() - start;
        if (waited >= oldest->timeout)
            move(oldest, TENSOR_CONTEXT_KEPT);
        else if (!sweep(false))
            tensor_backoff(waited, true);
    }
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

/* ---- The interface ---- */

void tensor_context_open(tensor_context *context)
{
    static bool hooked;
    int key;
    pthread_mutex_lock(&lock);
    if (!hooked && MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finalize, &key, NULL) == 0) {
        hooked = MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS;
        MPI_Comm_free_keyval(&key);
    }
    context->state = TENSOR_CONTEXT_OPEN;
    context->in_flight = context->tallies = 0;
    TAILQ_INSERT_TAIL(&lists[TENSOR_CONTEXT_OPEN], context, link);
    count++;
    pthread_mutex_unlock(&lock);
}

void tensor_context_close(tensor_context *context, bool keep)
{
    pthread_mutex_lock(&lock);
    if (context->state == TENSOR_CONTEXT_OPEN && tensor_mpi_is_running()) {
        start_tally(context, keep);
        sweep(true);
    }
    pthread_mutex_unlock(&lock);
}

int64_t tensor_contexts_sweep(void)
{
    pthread_mutex_lock(&lock);
    sweep(false);
    const int64_t left = count;
    pthread_mutex_unlock(&lock);
    return left;
}
