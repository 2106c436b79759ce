/* Requests: their memory, testing and waiting for them, and giving up on them. */
#include "request.h"
#include "core/float_mode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void tensor_request_keep(tensor_request *request, tensor_status status)
{
    if (request->status)
        return;
    request->status = status;
    snprintf(request->message, sizeof request->message, "%s", tensor_last_error());
}

/* ---- Waiting ---- */

/* Advances all of this thread's requests. It holds the lock of `comm`. */
static bool progress(tensor_comm *comm)
{
    const bool moved = tensor_progress_comm(comm);
    return tensor_progress_others(comm) || moved;
}

static void time_out(tensor_request *request)
{
    tensor_comm *comm = request->comm;
    char missing[TENSOR_MESSAGE_SIZE];
    request->kind->name_missing(request, missing, sizeof missing);
    tensor_set_error("timed out after %g s waiting for %s%s", comm->options.timeout, missing,
                     comm->threaded ? ""
                                    : " (with no progress thread, which needs MPI_THREAD_MULTIPLE, "
                                      "non-blocking requests stall while their rank is outside "
                                      "libtensor, as in a blocking MPI call)");
    tensor_comm_fail(comm, TENSOR_ERR_TIMEOUT);
}

/* Counts `lap` more seconds towards a request's timeout. Returns for how long its communicator has
 * made no progress. */
static double watch(tensor_request *request, double lap)
{
    tensor_comm *comm = request->comm;
    request->idle = request->progress == comm->progress ? request->idle + lap : 0;
    request->progress = comm->progress;
    tensor_listen(comm);
    if (request->idle >= comm->options.timeout)
        time_out(request);
    else
        tensor_foresee_timeout(comm, request->idle);
    return request->idle;
}

/* Follows a fruitless poll, and returns how many spins it counts for. Where ranks outnumber cores,
 * a rank that awaits only shared memory yields, and looks there again before it probes MPI. In a
 * test of its own requests, MPI decides whether to yield. */
static unsigned spin(const tensor_request *request)
{
    if (!request->kind->is_collective || request->comm->tested_mpi || !tensor_is_oversubscribed())
        return 1;
    tensor_backoff(0, false);
    return TENSOR_SPINS_PER_YIELD;
}

/* MPI may do the arithmetic of `native` in any of its calls, even a probe. So the whole of a wait
 * or a test is in the default floating-point mode. */
static tensor_status finish(tensor_request *request)
{
    tensor_comm *comm = request->comm;
    const tensor_float_mode mode = tensor_float_mode_enter();
    /* With many requests queued, poll this one alone first: a short one finishes in less time than
     * one poll of them all. */
    for (int64_t polls = tensor_min(comm->queued - 1, TENSOR_SPINS); polls > 0 && !request->done;)
        polls -= !tensor_progress_request(request);
    for (unsigned spins = 0, steps = 0; !request->done;) {
        comm->tested_mpi = false;
        if (progress(comm)) {
            spins = 0;
            if (++steps % TENSOR_STEPS_PER_PROBE == 0)
                tensor_listen(comm);
        } else if (spins < TENSOR_SPINS) {
            spins += spin(request);
        } else if (!request->done) {
            tensor_backoff(watch(request, tensor_lap(&request->seen_at)), true);
        }
    }
    tensor_float_mode_leave(mode);
    return request->status ? tensor_fail(request->status, "%s: %s", request->name, request->message)
                           : TENSOR_OK;
}

/* Does all that can be done, and returns whether there was anything.
 *
 * A long call needs both ranks at work at once. If each only tested now and then, every test would
 * make a single step. So after some progress, a test waits for the peer's next step. It waits no
 * longer in all than its caller was away, nor than the remaining bytes should take. */
static bool work(tensor_request *request)
{
    tensor_comm *comm = request->comm;
    comm->backlog = 0;
    if (!progress(comm))
        return false;
    double moved_at = tensor_now(), patience = moved_at - comm->left_at;
    for (;;) {
        comm->backlog = 0;
        const double idle = tensor_now() - moved_at;
        if (progress(comm)) {
            patience -= idle > TENSOR_SPIN_SECONDS ? idle : 0;
            moved_at = tensor_now();
        } else if (request->done || comm->threaded ||
                   idle >= fmin(fmax(patience, TENSOR_SPIN_SECONDS),
                                (double)comm->backlog * TENSOR_SECONDS_PER_BYTE)) {
            return true;
        } else {
            tensor_listen(comm);
            tensor_backoff(idle, false);
        }
    }
}

/* ---- The public calls ---- */

tensor_status tensor_request_new(tensor_request **request, const tensor_request_kind *kind,
                                 const char *name, tensor_comm *comm, tensor_request **handle)
{
    if (handle)
        *handle = NULL;
    if (!comm)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "%s: the communicator is null", name);
    tensor_comm_enter(comm);
    if (comm->failure) {
        tensor_comm_leave(comm);
        return tensor_fail(TENSOR_ERR_COMM, "%s: the communicator failed earlier: %s", name,
                           comm->cause);
    }

    /* Without memory, the spare keeps one call from blocking. Further calls block until the other
     * ranks have heard of the failure. */
    tensor_request *made = handle ? malloc(kind->size) : NULL;
    const bool short_of_memory = handle && !made;
    if (short_of_memory) {
        made = comm->spare;
        comm->spare = NULL;
    }
    if (!made)
        made = comm->blocking;
    made->kind = kind;
    made->comm = comm;
    made->name = name;
    made->done = made->abandoned = false;
    made->borrowed = short_of_memory;
    made->progress = comm->progress - 1;
    made->seen_at = 0;
    made->status = TENSOR_OK;
    if (short_of_memory)
        tensor_request_keep(made, tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a request"));
    *request = made;
    return TENSOR_OK;
}

tensor_status tensor_request_submit(tensor_request *request, tensor_request **handle)
{
    tensor_comm *comm = request->comm;
    tensor_status status = TENSOR_OK;
    tensor_enqueue(request);
    if (tensor_request_blocks(request)) {
        status = finish(request);
    } else {
        const tensor_float_mode mode = tensor_float_mode_enter();
        comm->outstanding++;
        tensor_progress_request(request);
        if (!comm->threaded)
            comm->left_at = tensor_now();
        else if (!request->done)
            tensor_progress_thread_start();
        *handle = request;
        tensor_float_mode_leave(mode);
    }
    tensor_comm_leave(comm);
    return status;
}

tensor_status tensor_request_test(tensor_request *request, bool *done)
{
    if (!request || !done)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "request_test: %s is null",
                           request ? "done" : "the request");
    tensor_comm *comm = request->comm;
    tensor_comm_enter(comm);
    const tensor_float_mode mode = tensor_float_mode_enter();
    /* A caller that tests in a loop is waiting, so it yields too, but it never sleeps. */
    if (!work(request) && !request->done) {
        const double before = request->seen_at;
        request->seen_at = tensor_now();
        tensor_backoff(watch(request, request->seen_at - before), false);
    }
    *done = request->done;
    comm->left_at = tensor_now();
    tensor_float_mode_leave(mode);
    tensor_comm_leave(comm);
    return TENSOR_OK;
}

tensor_status tensor_request_wait(tensor_request *request)
{
    if (!request)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "request_wait: the request is null");
    tensor_comm *comm = request->comm;
    tensor_comm_enter(comm);
    const tensor_status status = finish(request);
    comm->outstanding--;
    if (request->borrowed && !request->abandoned)
        comm->spare = request;
    else if (!request->abandoned)
        free(request);
    tensor_comm_leave(comm);
    return status;
}
