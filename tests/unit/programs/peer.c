/* The CPU port as the benchmark's peer. With PEER_IS_IDLE set, it writes nothing, and with
 * PEER_SKIPS_INDICES no indices. With PEER_FAILS=N, the Nth call of its entries fails. */
#include "ports/peer.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tensor/tensor.h>

/* The request that is not used has a size of 0. */
typedef struct work {
    tensor_port_pool pool;
    tensor_port_elementwise copy;
} work;

static bool fails(const tensor_port_call *call, const char *entry)
{
    static long calls;
    const char *nth = getenv("PEER_FAILS");
    if (!nth || ++calls != strtol(nth, NULL, 10))
        return false;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "in %s", entry);
    return true;
}

static tensor_status keep(work asked, void **job)
{
    work *kept = *job = malloc(sizeof *kept);
    if (!kept)
        return TENSOR_ERR_MEMORY;
    *kept = asked;
    return TENSOR_OK;
}

static tensor_status prepare(const tensor_port_call *call, const tensor_port_pool *request,
                             void **job)
{
    if (fails(call, "prepare"))
        return TENSOR_ERR_MEMORY;
    work asked = {.pool = *request};
    asked.pool.has_indices &= !getenv("PEER_SKIPS_INDICES");
    return keep(asked, job);
}

static tensor_status prepare_copy(const tensor_port_call *call,
                                  const tensor_port_elementwise *request, void **job)
{
    (void)call;
    return keep((work){.copy = *request}, job);
}

static tensor_status run(const tensor_port_call *call, void *job)
{
    const work *w = job;
    if (fails(call, "run"))
        return TENSOR_ERR_DEVICE;
    if (getenv("PEER_IS_IDLE"))
        return TENSOR_OK;
    return w->pool.size ? tensor_port_cpu()->pool(call, &w->pool)
                        : tensor_port_cpu()->elementwise(call, &w->copy);
}

static tensor_status report(const tensor_port_call *call, void *job, tensor_peer_code *code)
{
    (void)job;
    if (fails(call, "report"))
        return TENSOR_ERR_DEVICE;
    *code = (tensor_peer_code){"the CPU port", "tuned", .writes_indices = true};
    return TENSOR_OK;
}

static void release(const tensor_port_call *call, void *job)
{
    (void)call;
    free(job);
}

const tensor_peer *tensor_peer_entry(void)
{
    static const tensor_peer peer = {prepare, run, release, prepare_copy, report, NULL};
    return &peer;
}

const tensor_port *tensor_port_entry(void)
{
    return tensor_port_cpu();
}
