/* What `tensor-conform bench --vs NAME` needs from another library. A peer lives in the same shared
 * object as that library's port, and runs on a device that the port has opened with the benchmark's
 * own port options. */
#ifndef CONFORM_PEER_H
#define CONFORM_PEER_H

#include <tensor/port.h>

/* What a job runs. It starts as zeros. */
typedef struct tensor_peer_code {
    char implementation[64]; /* The library's own name for it. */
    char grade[16];          /* Such as "jit" or "plain". The summary keeps grades apart. */
    int32_t writes_indices;  /* In libtensor's form, so that they can be checked. */
} tensor_peer_code;

typedef struct tensor_peer {
    /* Does all the set-up for one request, whose arrays are dense and hold device addresses as
     * their memory. TENSOR_ERR_UNSUPPORTED means that the library has no code for it, or only its
     * reference code.
     *
     * The peer may keep the positions of maxima in a form of its own, and leave `indices` alone.
     * For that, a backward request also has the forward pass's `input`, and an `output` to use. */
    tensor_status (*prepare)(const tensor_port_call *call, const tensor_port_pool *request,
                             void **job);
    /* The library's bare call, which is complete when this returns. */
    tensor_status (*run)(const tensor_port_call *call, void *job);
    void (*release)(const tensor_port_call *call, void *job);

    /* The rest may be null. */

    /* As prepare(), for a copy with any positive strides. */
    tensor_status (*prepare_copy)(const tensor_port_call *call,
                                  const tensor_port_elementwise *request, void **job);
    /* Follows the run that is checked. If the library returns its results in memory of its own,
     * this copies them to the request's arrays. */
    tensor_status (*report)(const tensor_port_call *call, void *job, tensor_peer_code *code);
    const char *profile; /* The conventions that its results are judged by. */
} tensor_peer;

__attribute__((visibility("default"))) const tensor_peer *tensor_peer_entry(void);

#endif
