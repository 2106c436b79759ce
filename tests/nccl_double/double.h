/* A strict double of NCCL, on the CUDA stand-in. Its ranks are processes that share memory, and its
 * functions' names start with "double". Wherever NCCL may forgive a mistake, this does not:
 *
 * - A group of calls is one kernel. A process runs one kernel at a time, in the order of launching,
 *   whatever their communicators and streams.
 * - Nothing is buffered: a send ends only when its receive has taken the data, and a collective
 *   needs every rank. Calls that do not match fail.
 * - A send to oneself needs its receive in the same group.
 * - A launch waits for each partner that it meets for the first time. A blocking communicator waits
 *   inside the call. A non-blocking one is in progress for two polls at least, takes no call
 *   meanwhile, and has nothing on the stream until then.
 * - Ranks may share a GPU only as NCCL allows it.
 * - Aborting a blocking communicator that has work, or using an aborted one, ends the process.
 *
 * Its arithmetic follows NCCL's source: partial results have the data's type, an average multiplies
 * each input by a rounded 1/P, min and max ignore NaN, and 8-bit floats saturate.
 *
 * NCCL_DOUBLE_VERSION sets its version. NCCL_DOUBLE_FAULT="PLACE WHAT" strikes the first
 * communicator on rank 1. PLACE is id (on rank 0), init, launch or kernel. WHAT is fails or stalls.
 */
#ifndef NCCL_DOUBLE_H
#define NCCL_DOUBLE_H

#include "ports/nccl/api.h"

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/queue.h>
#include <tensor/port.h>

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define DECLARE(result, name, parameters) EXPORTED result double##name parameters;
NCCL_FUNCTIONS(DECLARE)
/* For a test that calls the double itself: tensor_cuda_call_stream(), which the stand-in hides. */
EXPORTED void *doubleStreamOf(const tensor_port_call *port_call);

enum { MOST_RANKS = 16, CHUNK_BYTES = 1 << 18 };

typedef enum call_kind {
    SEND,
    RECV,
    BROADCAST,
    REDUCE,
    ALL_REDUCE,
    REDUCE_SCATTER,
    ALL_GATHER
} call_kind;

/* What both sides of a transfer must agree on. A receive has its send's. */
typedef struct signature {
    size_t count;
    call_kind kind;
    nccl_type type;
    nccl_op op;
    int root;
} signature;

/* From one rank to another. */
typedef struct mailbox {
    atomic_bool sender_came, receiver_came, full;
    signature signature;
    char data[CHUNK_BYTES];
} mailbox;

typedef struct shared {
    atomic_int joined;
    struct {
        char host[64];
        int gpu;
    } ranks[MOST_RANKS];
    mailbox mailboxes[]; /* By sender, and then by receiver. */
} shared;

typedef struct call {
    signature signature;
    int peer; /* Of a send or a receive. */
    const char *in;
    char *out;
    nccl_comm *comm;
    cudaStream_t stream;
} call;

typedef struct kernel kernel;

struct nccl_comm {
    int rank, ranks, gpu;
    bool blocking, aborted, stalls;
    nccl_id id;
    shared *shared;
    nccl_result state;
    int polls;         /* Since it was last put in progress. */
    kernel *launching; /* Null if it is the creation that is in progress. */
    nccl_comm *older;
};

static inline mailbox *mailbox_of(const nccl_comm *comm, int from, int to)
{
    return &comm->shared->mailboxes[from * comm->ranks + to];
}

/* ---- interface.c. Everything below needs this lock, which a thread may take again. ---- */

void enter(void);
void leave(void);
/* Returns `result`, with a reason for doubleGetLastError(). */
nccl_result refuse(nccl_result result, const char *reason);
/* Applies NCCL_DOUBLE_FAULT. */
void meet_fault(nccl_comm *comm, const char *place);

/* ---- kernels.c ---- */

/* Takes the calls, which are of one communicator and stream. */
kernel *kernel_new(call *calls, int count);
/* False while a partner has yet to connect. */
bool kernel_launch(kernel *k);
void kernel_free(kernel *k);
void run_kernels(void);
/* Returns whether it had any. */
bool drop_kernels(const nccl_comm *comm);
/* The number of the stream's last kernel that has not ended, or 0. */
long last_kernel_on(cudaStream_t stream);
bool kernel_has_ended(long number);

/* ---- arithmetic.c ---- */

size_t size_of(nccl_type type);
/* `inputs` has each rank's elements. Partial results pass round a ring that ends at `last`. */
void reduce(const signature *s, int ranks, int last, char *const *inputs, char *output);

/* ---- streams.c ---- */

/* The stand-in's own, which know nothing of kernels. */
cudaError_t __real_cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t __real_cudaEventQuery(cudaEvent_t event);
/* Returns when the copy is complete. */
cudaError_t copy_now(int gpu, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind);
/* Zeroed. Ends the process if there is none. */
void *obtain(size_t bytes);

#endif
