/* The CPU port as the benchmark's peer. With PEER_IS_IDLE set, it writes nothing. */
#include "ports/peer.h"

#include <stdlib.h>
#include <tensor/tensor.h>

static tensor_status prepare(const tensor_port_call *call, const tensor_port_pool *request,
                             void **job)
{
    (void)call;
    tensor_port_pool *copy = *job = malloc(sizeof *copy);
    if (!copy)
        return TENSOR_ERR_MEMORY;
    *copy = *request;
    return TENSOR_OK;
}

static tensor_status run(const tensor_port_call *call, void *job)
{
    return getenv("PEER_IS_IDLE") ? TENSOR_OK : tensor_port_cpu()->pool(call, job);
}

static void release(const tensor_port_call *call, void *job)
{
    (void)call;
    free(job);
}

const tensor_peer *tensor_peer_entry(void)
{
    static const tensor_peer peer = {.prepare = prepare, .run = run, .release = release};
    return &peer;
}

const tensor_port *tensor_port_entry(void)
{
    return tensor_port_cpu();
}
