/* The library's communicators over the team: one for each route, shared between cases. */
#include "call.h"

#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"

#define SMALL_CHUNK_BYTES 256

static tensor_comm *shared[ROUTE_COUNT];

static const struct {
    bool messages, chunked, unchecked;
    tensor_algorithm algorithm;
} routes[ROUTE_COUNT] = {
    [ROUTE_MESSAGES] = {.messages = true},
    [ROUTE_LATENCY] = {.algorithm = TENSOR_ALGORITHM_LATENCY},
    [ROUTE_MESSAGES_LATENCY] = {.messages = true, .algorithm = TENSOR_ALGORITHM_LATENCY},
    [ROUTE_BANDWIDTH] = {.algorithm = TENSOR_ALGORITHM_BANDWIDTH},
    [ROUTE_MESSAGES_BANDWIDTH] = {.messages = true, .algorithm = TENSOR_ALGORITHM_BANDWIDTH},
    [ROUTE_CHUNKED] = {.chunked = true},
    [ROUTE_MESSAGES_CHUNKED] = {.messages = true, .chunked = true},
    [ROUTE_UNCHECKED] = {.unchecked = true},
    [ROUTE_MESSAGES_UNCHECKED] = {.messages = true, .unchecked = true},
};

tensor_comm *new_comm(route way, outcome *o)
{
    tensor_comm_options c;
    tensor_comm_options_init(&c, sizeof c);
    c.device = port.device;
    c.agree = !routes[way].unchecked;
    if (routes[way].messages)
        c.transport = TENSOR_TRANSPORT_MESSAGES;
    if (routes[way].algorithm)
        c.algorithm = routes[way].algorithm;
    if (routes[way].chunked)
        c.chunk_bytes = SMALL_CHUNK_BYTES;
    c.timeout = watch_seconds();

    tensor_comm *comm = NULL;
    succeeded(o, RULE_COLL_RESULT, tensor_comm_new(&comm, team_comm(), &c));
    return comm;
}

tensor_comm *shared_comm(route way, outcome *o)
{
    if (!shared[way])
        shared[way] = new_comm(way, o);
    if (shared[way])
        tensor_comm_set_timeout(shared[way], watch_seconds());
    return shared[way];
}

void coll_release(void)
{
    for (int way = 0; way < ROUTE_COUNT; way++) {
        if (shared[way])
            tensor_comm_free(shared[way]);
        shared[way] = NULL;
    }
}
