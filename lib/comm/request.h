/* Requests: calls in progress, and the code that advances them. */
#ifndef TENSOR_COMM_REQUEST_H
#define TENSOR_COMM_REQUEST_H

#include "communicator.h"

typedef struct tensor_request_kind {
    size_t size;
    bool is_collective; /* Collectives run one at a time, in order. Others run side by side. */
    /* Does what it can without waiting, and sets `done` at the end. An error that it returns ends
     * the communicator. For an error of this request alone, use tensor_request_note(). */
    tensor_status (*advance)(tensor_request *request);
    /* Says who the request is waiting for, as in "rank 3, rank 5". */
    void (*name_missing)(tensor_request *request, char *text, size_t size);
    /* Holds all that MPI may still use, and stops what can be stopped. */
    void (*abandon)(tensor_request *request);
} tensor_request_kind;

/* The first member of every kind of request. */
struct tensor_request {
    const tensor_request_kind *kind;
    tensor_comm *comm;
    const char *name;
    TAILQ_ENTRY(tensor_request) link;
    bool done, abandoned, borrowed;
    uint64_t progress; /* The communicator's, when last seen. */
    double seen_at;
    double idle; /* For how long it has been seen unchanged. */
    tensor_status status;
    char message[TENSOR_MESSAGE_SIZE];
};

/* request.c */

/* Begins a public call, and enters its communicator. `handle` is the caller's, and null for a
 * blocking call. If memory runs out, the request that this gives has failed already, and must be
 * submitted all the same. */
tensor_status tensor_request_new(tensor_request **request, const tensor_request_kind *kind,
                                 const char *name, tensor_comm *comm, tensor_request **handle);
/* Ends a public call, and gives its status. */
tensor_status tensor_request_submit(tensor_request *request, tensor_request **handle);
/* Keeps a request's first failure, with this thread's message. */
void tensor_request_keep(tensor_request *request, tensor_status status);

static inline void tensor_request_note(tensor_request *request, tensor_status status)
{
    if (status)
        tensor_request_keep(request, status);
}

static inline bool tensor_request_blocks(const tensor_request *request)
{
    return request == request->comm->blocking;
}

/* A non-blocking request works on the device's side stream, if it has one. It must first wait for
 * the fence that this then records, which follows the caller's work so far. The host does that
 * waiting, since a stream that waited would hold up the chunks of earlier requests. */
static inline void tensor_request_follow(tensor_request *request, tensor_device *device,
                                         void **fence)
{
    if (device->side_stream && !tensor_request_blocks(request))
        tensor_request_note(request, tensor_fence_record(device, fence));
}

/* Polls a fence, which may be null, and returns whether it is still pending. */
static inline bool tensor_request_awaits(tensor_request *request, tensor_device *device,
                                         void **fence)
{
    if (*fence)
        tensor_request_note(request, tensor_fence_poll(device, fence));
    return *fence != NULL;
}

/* progress.c. Those that advance requests return whether any got further. */

/* A public call holds its communicator's lock between these two. The next five need it. */
void tensor_comm_enter(tensor_comm *comm);
void tensor_comm_leave(tensor_comm *comm);
void tensor_enqueue(tensor_request *request);
/* Fails the communicator and all its requests, with this thread's message. Its memory is then never
 * freed. */
void tensor_comm_fail(tensor_comm *comm, tensor_status status);
/* Advances only what an unfinished request needs, in constant time. */
bool tensor_progress_request(tensor_request *request);
bool tensor_progress_comm(tensor_comm *comm);
/* Advances this thread's requests on all communicators but `own`, which may be null. */
bool tensor_progress_others(tensor_comm *own);
/* For the progress thread. `*any` says whether it has any requests to serve. */
bool tensor_progress_unattended(bool *any);

/* progress_thread.c */

/* Call it after posting a request. If the thread cannot start, requests advance only inside the
 * caller's calls. */
void tensor_progress_thread_start(void);
/* Ends the thread for good. */
void tensor_progress_thread_stop(void);

#endif
