/* Collectives over MPI. tensor.h gives the conventions.
 *
 * Every rank of a communicator makes the same collective calls in the same order. If ranks differ,
 * or one fails alone, every rank gets an error that names the rank and the cause, no output
 * changes, and the communicator stays usable. A rank whose own call was at fault gets that fault's
 * status; the others get TENSOR_ERR_MISMATCH.
 *
 * Reductions use one fixed order and the default floating-point mode, so their bits depend only on
 * the inputs.
 *
 * In place. A call is in place when `output` and `input` are the same view or, for the gathers and
 * scatters, when the smaller is exactly this rank's rows of the larger. Any other overlap is an
 * error. Rows are slices along dimension 0. A tensor that a rank does not use may be null.
 *
 * Non-blocking calls. Pass `request` to return at once, or null to block. Leave the tensors alone
 * until the request has been waited for; the options need not outlive the call. Errors that need
 * the other ranks are reported by the wait. On a device, the call follows the work that was queued
 * before it, and its result is complete when the wait returns.
 *
 * Progress. Under MPI_THREAD_MULTIPLE, requests advance on their own, on a thread that runs only
 * while some are outstanding. At a lower thread level, or with TENSOR_PROGRESS_CALLER, they advance
 * only inside libtensor's calls. That is a hazard: a rank that posts a request and then blocks
 * elsewhere, as in MPI_Barrier(), stalls the ranks that wait for that request, and the program may
 * deadlock until the timeout. Small calls can hide this. Wait for requests before such a call, or
 * use its non-blocking form and test both.
 *
 * Threads. One thread at a time uses a communicator, and a request belongs to the thread that made
 * it. Different threads may use different communicators under MPI_THREAD_MULTIPLE.
 *
 * Timeouts. After TENSOR_ERR_TIMEOUT the outputs are unspecified, MPI may use the call's buffers
 * until the process exits, and the communicator refuses further calls. Keep wrapped memory alive,
 * and leave through MPI_Abort(): MPI_Finalize() would wait for the missing rank.
 */
#ifndef TENSOR_COMM_H
#define TENSOR_COMM_H

#include <mpi.h>
#include <tensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tensor_comm tensor_comm;
typedef struct tensor_request tensor_request;

#define TENSOR_ANY_SOURCE (-1)
#define TENSOR_ANY_TAG (-1)
#define TENSOR_MAX_TAG 32767
#define TENSOR_NO_GROUP (-1)

typedef enum tensor_transport {
    TENSOR_TRANSPORT_AUTO = 0,    /* Shared memory among the ranks of each host, where it fits. */
    TENSOR_TRANSPORT_MESSAGES = 1 /* MPI messages only. */
} tensor_transport;

/* No choice here changes a result. */
typedef enum tensor_algorithm {
    TENSOR_ALGORITHM_AUTO = 0,     /* By size. */
    TENSOR_ALGORITHM_LATENCY = 1,  /* The fewest steps. */
    TENSOR_ALGORITHM_BANDWIDTH = 2 /* The fewest bytes. */
} tensor_algorithm;

/* Who advances non-blocking calls. */
typedef enum tensor_progress {
    TENSOR_PROGRESS_AUTO = 0,  /* A thread of the library's too, under MPI_THREAD_MULTIPLE. */
    TENSOR_PROGRESS_CALLER = 1 /* Only the caller, inside libtensor's calls. */
} tensor_progress;

/* Whether MPI is given the addresses of CUDA memory. Otherwise data is staged through the host. */
typedef enum tensor_cuda_aware {
    TENSOR_CUDA_AWARE_AUTO = 0, /* If MPI says that it takes them, and is not Open MPI before 5. */
    TENSOR_CUDA_AWARE_OFF = 1,
    TENSOR_CUDA_AWARE_ON = 2
} tensor_cuda_aware;

/* Ranks must give the same options, `device`, `timeout`, `progress` and `cuda_aware` aside. */
typedef struct tensor_comm_options {
    size_t size;
    /* If its port has its own collectives, they serve this communicator, whose tensors must then
     * all be on this device. Default: the host. */
    tensor_device *device;
    /* Seconds without progress before a wait fails; INFINITY for none.
     * Default: TENSOR_TIMEOUT, or else 600. */
    double timeout;
    bool agree;  /* Check that ranks agree. Default: true. Without it, a mismatch is undefined. */
    bool native; /* Hand MPI the reductions that it gets right, in its order. Default: false. */
    tensor_transport transport; /* Default: TENSOR_TRANSPORT ("auto", "messages"), or else auto. */
    tensor_algorithm algorithm;
    int64_t chunk_bytes;      /* The most that one step carries to a peer. Default: TENSOR_AUTO. */
    tensor_progress progress; /* Default: TENSOR_PROGRESS ("auto", "caller"), or else auto. */
    /* Default: TENSOR_CUDA_AWARE ("auto", "off", "on"), or else auto. */
    tensor_cuda_aware cuda_aware;
} tensor_comm_options;

typedef struct tensor_coll_options {
    size_t size;
    double prescale, postscale; /* For the sum and average of floats. Default: 1. */
    /* Rows for each rank, adding up to the input's; one entry per rank. Default: even, with the
     * first ranks taking the remainder. For reduce_scatter every rank gives the same list. For
     * scatter the root's counts, and another rank's must match it if given. For alltoall each rank
     * gives its own. */
    const int64_t *splits;
    /* Where gather (on the root), allgather and alltoall store the rows that came from each rank.
     * Optional. It must stay valid until the call is complete. */
    int64_t *received;
} tensor_coll_options;

/* Where a received tensor came from. */
typedef struct tensor_envelope {
    int source, tag;
} tensor_envelope;

void tensor_comm_options_init(tensor_comm_options *options, size_t size);
void tensor_coll_options_init(tensor_coll_options *options, size_t size);

/* ---- Communicators ---- */

/* Collective. Works on a duplicate of `mpi`, and leaves its error handler as it was. */
tensor_status tensor_comm_new(tensor_comm **comm, MPI_Comm mpi, const tensor_comm_options *options);
/* Collective. Ranks of one color form a group, ordered by key and then by rank, with the parent's
 * options. TENSOR_NO_GROUP gives null. */
tensor_status tensor_comm_split(tensor_comm **group, tensor_comm *comm, int color, int key);
/* Call it on every rank, after waiting for all requests. It never waits for another rank. MPI's
 * communicators are freed later, once every rank has called it and no message is under way. */
void tensor_comm_free(tensor_comm *comm);
int tensor_comm_rank(const tensor_comm *comm);
int tensor_comm_size(const tensor_comm *comm);
tensor_status tensor_comm_set_timeout(tensor_comm *comm, double seconds);
/* What carries the data: "window" (shared memory alone), "messages" or "port". */
const char *tensor_comm_transport(const tensor_comm *comm);

/* ---- Reductions ---- */

tensor_status tensor_reduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, int root,
                            const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_allreduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               tensor_reduction reduction, const tensor_coll_options *options,
                               tensor_request **request);
/* `count` allreduces of any shapes and types, fused, with the bits of separate calls. Null
 * `inputs` reduces every output in place. */
tensor_status tensor_allreduce_group(tensor_comm *comm, int count, tensor_t *const *outputs,
                                     tensor_t *const *inputs, tensor_reduction reduction,
                                     const tensor_coll_options *options, tensor_request **request);
/* Every rank gets the sum or average of all ranks' rows, computed exactly and rounded once. So the
 * bits depend on neither the number of ranks, nor how the rows are dealt out, nor their order.
 *
 * The type must be a float type. Ranks may differ in their row counts, and may have no rows. The
 * output has the input's shape without dimension 0, and must not overlap it. If no rank has a row,
 * the sum is +0 and the average is NaN. Scales and splits are errors. */
tensor_status tensor_allreduce_exact(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                     tensor_reduction reduction, const tensor_coll_options *options,
                                     tensor_request **request);
/* Rank r gets the reduction of ranks 0 to r. */
tensor_status tensor_scan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                          tensor_reduction reduction, const tensor_coll_options *options,
                          tensor_request **request);
/* Rank r gets the reduction of ranks 0 to r - 1. Rank 0's output is left alone. */
tensor_status tensor_exscan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, const tensor_coll_options *options,
                            tensor_request **request);
tensor_status tensor_reduce_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                    tensor_reduction reduction, const tensor_coll_options *options,
                                    tensor_request **request);

/* ---- Moves. Bytes arrive unchanged. ---- */

/* A receiver that the library owns takes its shape from the root. */
tensor_status tensor_broadcast(tensor_comm *comm, tensor_t *tensor, int root,
                               const tensor_coll_options *options, tensor_request **request);
/* Inputs may differ in their row counts. */
tensor_status tensor_gather(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                            const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_allgather(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                             const tensor_coll_options *options, tensor_request **request);
/* In place, each pair of ranks must exchange equal counts. */
tensor_status tensor_alltoall(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              const tensor_coll_options *options, tensor_request **request);
tensor_status tensor_barrier(tensor_comm *comm, tensor_request **request);

/* ---- Point to point. The shape travels with the data. ----
 *
 * A blocking send may wait for its receive. Tensors from one rank with one tag arrive in order.
 * A receiver of the wrong type, or one that cannot take the shape, gets an error and the tensor is
 * dropped. `envelope` is optional, and must stay valid until the call is complete. */

tensor_status tensor_send(tensor_comm *comm, const tensor_t *input, int destination, int tag,
                          tensor_request **request);
tensor_status tensor_recv(tensor_comm *comm, tensor_t *output, int source, int tag,
                          tensor_envelope *envelope, tensor_request **request);
tensor_status tensor_sendrecv(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              int destination, int send_tag, int source, int recv_tag,
                              tensor_envelope *envelope, tensor_request **request);

/* ---- Requests. A test or a wait advances all of this thread's requests. ---- */

/* Does all the work that can be done, and sets `done` once a wait would return at once. The outcome
 * comes from the wait. With no progress thread, a test that has got further with a long call may
 * stay for the peers' next steps, at most about as long as its caller has been away. */
tensor_status tensor_request_test(tensor_request *request, bool *done);
/* Completes and frees the request, and returns its outcome. Call it once for every request. */
tensor_status tensor_request_wait(tensor_request *request);

#ifdef __cplusplus
}
#endif

#endif
