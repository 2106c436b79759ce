/* libtensor's calls, on the port under test and with the data on its device. */
#include "board.h"
#include "carrier.h"
#include "waiting.h"

#include "runner/rank/port_under_test.h"

#include <math.h>
#include <tensor/comm.h>

#define LAST_SECONDS 0.01 /* For a call that is given up. */

typedef struct side {
    tensor_t *room, *view;
} side;

static side input, output_side;

void library_begin(int64_t bytes)
{
    if (!port_has_collectives())
        die("soak needs a port with collectives, and %s has none", port.choice.name);
    if (tensor_new(&input.room, port.device, TENSOR_U8, 1, &bytes) ||
        tensor_new(&output_side.room, port.device, TENSOR_U8, 1, &bytes))
        die("%s; --max-bytes makes the buffers smaller", tensor_last_error());
}

void library_end(void)
{
    tensor_free(input.view);
    tensor_free(input.room);
    tensor_free(output_side.view);
    tensor_free(output_side.room);
}

/* The supervisors judge silence, so the library waits for ever. */
static tensor_status open_comm(group *g)
{
    tensor_comm_options o;
    tensor_comm_options_init(&o, sizeof o);
    o.device = port.device;
    o.timeout = INFINITY;
    o.progress = TENSOR_PROGRESS_CALLER;
    tensor_comm *comm = NULL;
    const tensor_status made = tensor_comm_new(&comm, g->mpi, &o);
    g->own = comm;
    return made;
}

static void close_comm(group *g)
{
    tensor_comm_free(g->own);
}

static tensor_status fit(side *s, const soak_call *c, int64_t count)
{
    tensor_free(s->view);
    s->view = NULL;
    return count ? tensor_view(&s->view, s->room, 0, c->dtype, 1, &count, NULL) : TENSOR_OK;
}

static tensor_status transfer(tensor_t *view, void *bytes, bool to_device)
{
    tensor_t *host = NULL;
    if (!view)
        return TENSOR_OK;
    tensor_status s =
        tensor_wrap(&host, NULL, bytes, tensor_get_dtype(view), 1, tensor_shape(view), NULL);
    s = s ? s : to_device ? tensor_copy(view, host) : tensor_copy(host, view);
    tensor_free(host);
    return s ? s : tensor_device_synchronize(port.device);
}

static tensor_status load(const group *g, const soak_call *c)
{
    tensor_status s = fit(&input, c, input_count(c));
    s = s ? s : fit(&output_side, c, output_count(c));
    return s ? s : transfer(input.view, g->input, true);
}

static tensor_status fetch(const group *g, const soak_call *c)
{
    (void)c;
    return transfer(output_side.view, g->output, false);
}

static tensor_status start(tensor_comm *comm, const soak_call *c, tensor_request **request)
{
    tensor_t *in = input.view, *out = output_side.view;
    switch (c->op) {
    case OP_ALLREDUCE: return tensor_allreduce(comm, out, in, TENSOR_SUM, NULL, request);
    case OP_REDUCE_SCATTER: return tensor_reduce_scatter(comm, out, in, TENSOR_SUM, NULL, request);
    case OP_ALLTOALL: return tensor_alltoall(comm, out, in, NULL, request);
    case OP_ALLGATHER: return tensor_allgather(comm, out, in, NULL, request);
    case OP_LOCAL_SUM: return TENSOR_ERR_UNSUPPORTED;
    /* A broadcast in a pair is a send, and more ports have it. */
    default: return tensor_broadcast(comm, in ? in : out, c->root, NULL, request);
    }
}

/* A port may block in any of its entries. The library's own blocking calls could not give up. */
static tensor_status perform(const group *g, const soak_call *c)
{
    const double since = seconds_now();
    tensor_request *request = NULL;
    board->is_blocked = true;
    tensor_status s = start(g->own, c, &request);
    bool done = false, waits = true;
    while (request && waits && !tensor_request_test(request, &done) && !done)
        waits = wait_a_little(since);
    if (!waits)
        tensor_comm_set_timeout(g->own, LAST_SECONDS);
    s = request ? tensor_request_wait(request) : s;
    s = s ? s : tensor_device_synchronize(port.device);
    board->is_blocked = false;
    return waits ? s : TENSOR_ERR_TIMEOUT;
}

const carrier library_carrier = {open_comm, close_comm, load, perform, fetch};
