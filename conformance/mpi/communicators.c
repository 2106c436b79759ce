/* The library's communicators over the team: a few for each route, shared between cases. */
#include "call.h"

#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"

#define SMALL_CHUNK_BYTES 256

static tensor_comm *shared[ROUTE_COUNT][MOST_COMMUNICATORS];

static const struct {
    bool messages, chunked, unchecked, background;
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
    [ROUTE_BACKGROUND] = {.background = true},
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
    if (!routes[way].background)
        c.progress = TENSOR_PROGRESS_CALLER;
    c.timeout = watch_seconds();

    tensor_comm *comm = NULL;
    succeeded(o, RULE_COLL_RESULT, tensor_comm_new(&comm, team_comm(), &c));
    /* A rank without one leaves the case, so the others must not wait for it. */
    if (!team_agrees(comm != NULL) && comm) {
        tensor_comm_free(comm);
        return NULL;
    }
    if (comm)
        team_uses(tensor_comm_transport(comm));
    return comm;
}

tensor_comm *shared_comm(route way, int number, outcome *o)
{
    tensor_comm **comm = &shared[way][number];
    if (!*comm)
        *comm = new_comm(way, o);
    if (!*comm)
        return NULL;
    tensor_comm_set_timeout(*comm, watch_seconds());
    team_uses(tensor_comm_transport(*comm));
    return *comm;
}

void coll_release(void)
{
    for (int way = 0; way < ROUTE_COUNT; way++)
        for (tensor_comm **comm = shared[way]; comm < shared[way] + MOST_COMMUNICATORS; comm++) {
            if (*comm)
                tensor_comm_free(*comm);
            *comm = NULL;
        }
}
