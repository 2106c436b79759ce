/* Makes one rank's part of a collective under guard, and judges it. */
#include "call.h"

#include "base/hash.h"
#include "runner/judge/compare.h"
#include "runner/poison.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Ranks compare this much of a result with each other. The rest is judged by its bound alone. */
#define IDENTICAL_BYTES (INT64_C(1) << 24)

/* ---- Communicators over the team: a few for each route, shared between cases ---- */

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

/* ---- Preparing ---- */

static void open_whole(coll_call *c, const sample *contents, outcome *o)
{
    buffer_open(&c->output, "tensor", port.device, contents, c->p.base.memory, true, o);
    c->from = c->to = c->output.tensor;
}

static tensor_t *take_own_rows(coll_call *c, outcome *o)
{
    const tensor_status result =
        tensor_slice(&c->part, c->output.tensor, 0, c->first_row, c->first_row + c->row_count, 1);
    if (!c->p.base.expect_error)
        succeeded(o, RULE_COLL_SPLIT, result);
    return c->part;
}

/* The output, poisoned but for this rank's rows. */
static void open_joined(coll_call *c, outcome *o)
{
    const coll_problem *p = &c->p;
    const sample *mine = &p->base.inputs[c->rank];
    sample *parts = scratch(p->base.ranks * sizeof *parts);
    for (int r = 0; r < p->base.ranks; r++) {
        const sample *other = &p->base.inputs[r];
        const bool fits =
            other->ndim == mine->ndim &&
            memcmp(other->shape + 1, mine->shape + 1, (mine->ndim - 1) * sizeof(int64_t)) == 0;
        parts[r] = r == c->rank ? *mine : fits ? sample_poison(other) : sample_rows(mine, 0, 0);
        c->first_row += r < c->rank ? parts[r].shape[0] : 0;
    }
    c->row_count = mine->shape[0];
    sample whole = sample_join(parts, p->base.ranks);
    whole.strides = p->base.expect[c->rank].strides;
    open_whole(c, &whole, o);
    c->from = take_own_rows(c, o);
}

static void open_in_place(coll_call *c, outcome *o)
{
    const coll_problem *p = &c->p;
    const sample *mine = &p->base.inputs[c->rank];
    if (mine->ndim && joins_rows(p->op)) {
        open_joined(c, o);
        return;
    }
    open_whole(c, mine, o);
    if (mine->ndim && splits_rows(p->op) && p->op != OP_ALLTOALL) {
        c->first_row = split_start(p, c->rank, c->rank);
        c->row_count = split_count(p, c->rank, c->rank);
        c->to = take_own_rows(c, o);
    }
}

void call_prepare(coll_call *c, const coll_problem *p, int rank, outcome *o)
{
    *c = (coll_call){
        .p = *p, .rank = rank, .received = scratch(p->base.ranks * sizeof *c->received)};
    const sample *mine = &p->base.inputs[rank], *expected = &p->base.expect[rank];
    const bool gets = rank_gets(p, rank);
    /* A refused broadcast may be about the receiver's own shape. */
    const bool gives =
        mine->present && (rank_gives(p, rank) || (p->op == OP_BROADCAST && p->base.expect_error));
    if (p->in_place && gives && (gets || reduces(p->op))) {
        open_in_place(c, o);
        return;
    }
    if (gives)
        buffer_open(&c->input, "input", port.device, mine, p->base.memory, false, o);
    /* A rank that gets nothing still offers an output, to show that it is left alone. */
    if (gets || (gives && !is_point_to_point(p->op)))
        buffer_open_output(&c->output, "output", port.device, p->base.dtype,
                           gets || expected->present ? expected : mine, p->base.memory, o);
    c->from = c->input.tensor;
    c->to = c->output.tensor;
}

/* ---- Calling ---- */

/* The send never blocks, since its receiver may be sending too. */
static tensor_status send_and_receive(coll_call *c, tensor_comm *comm, tensor_request **request)
{
    const coll_problem *p = &c->p;
    const int destination = p->destinations[c->rank], source = source_of(p, c->rank);
    if (p->op == OP_SENDRECV && destination >= 0 && source >= 0)
        return tensor_sendrecv(comm, c->to, c->from, destination, p->tag, source, p->tag,
                               &c->envelope, request);
    const tensor_status result =
        destination < 0 ? TENSOR_OK
                        : tensor_send(comm, c->from, destination, p->tag, &c->second_request);
    if (result || source < 0)
        return result;
    return tensor_recv(comm, c->to, TENSOR_ANY_SOURCE, c->rank % 2 ? p->tag : TENSOR_ANY_TAG,
                       &c->envelope, request);
}

static tensor_status dispatch(coll_call *c, tensor_comm *comm, const tensor_coll_options *o,
                              tensor_request **r)
{
    const coll_problem *p = &c->p;
    switch (p->op) {
    case OP_REDUCE: return tensor_reduce(comm, c->to, c->from, p->reduction, p->root, o, r);
    case OP_ALLREDUCE: return tensor_allreduce(comm, c->to, c->from, p->reduction, o, r);
    case OP_ALLREDUCE_EXACT:
        return tensor_allreduce_exact(comm, c->to, c->from, p->reduction, o, r);
    case OP_SCAN: return tensor_scan(comm, c->to, c->from, p->reduction, o, r);
    case OP_EXSCAN: return tensor_exscan(comm, c->to, c->from, p->reduction, o, r);
    case OP_REDUCE_SCATTER: return tensor_reduce_scatter(comm, c->to, c->from, p->reduction, o, r);
    case OP_BROADCAST: return tensor_broadcast(comm, c->to, p->root, o, r);
    case OP_GATHER: return tensor_gather(comm, c->to, c->from, p->root, o, r);
    case OP_ALLGATHER: return tensor_allgather(comm, c->to, c->from, o, r);
    case OP_SCATTER: return tensor_scatter(comm, c->to, c->from, p->root, o, r);
    case OP_ALLTOALL: return tensor_alltoall(comm, c->to, c->from, o, r);
    case OP_BARRIER: return tensor_barrier(comm, r);
    case OP_SENDRECV:
    case OP_SEND: return send_and_receive(c, comm, r);
    case OP_COUNT: break;
    }
    return TENSOR_ERR_ARGUMENT;
}

static void post(coll_call *c, tensor_comm *comm)
{
    const coll_problem *p = &c->p;
    tensor_coll_options o;
    tensor_coll_options_init(&o, sizeof o);
    o.prescale = p->prescale;
    o.postscale = p->postscale;
    o.splits = p->splits ? p->splits[c->rank] : NULL;
    o.received = joins_rows(p->op) || p->op == OP_ALLTOALL ? c->received : NULL;
    c->result = dispatch(c, comm, &o, p->nonblocking ? &c->request : NULL);
}

void call_start(coll_call *c, tensor_comm *comm)
{
    port_work_begin();
    post(c, comm);
}

static void wait_for(coll_call *c, tensor_request **request)
{
    const tensor_status result = *request ? tensor_request_wait(*request) : TENSOR_OK;
    c->result = c->result ? c->result : result;
    *request = NULL;
}

/* ---- Judging ---- */

/* The output is some rows of the input, whose other rows must be as they were. */
static const void *read_own_rows(coll_call *c, outcome *o)
{
    const sample *whole = &c->output.contents, *expected = &c->p.base.expect[c->rank];
    const char *now = buffer_read(&c->output, whole, o);
    if (!now || !check_shape("output", c->part, expected, o))
        return NULL;
    const int64_t pitch = sample_row_size(whole) * (int64_t)tensor_dtype_size(whole->dtype);
    const int64_t end = c->first_row + c->row_count;
    const sample before = sample_rows(whole, 0, c->first_row),
                 after = sample_rows(whole, end, whole->shape[0] - end);
    compare_unchanged("input, before this rank's rows,", &before, now, RULE_MEMORY_INPUTS, o);
    compare_unchanged("input, after this rank's rows,", &after, now + end * pitch,
                      RULE_MEMORY_INPUTS, o);
    return now + c->first_row * pitch;
}

static void check_metadata(const coll_call *c, outcome *o)
{
    const coll_problem *p = &c->p;
    if (p->destinations &&
        (c->envelope.source != source_of(p, c->rank) || c->envelope.tag != p->tag))
        fail(o, RULE_COLL_RESULT, "the envelope says rank %d and tag %d", c->envelope.source,
             c->envelope.tag);
    for (int r = 0; (joins_rows(p->op) || p->op == OP_ALLTOALL) && r < p->base.ranks; r++)
        if (c->received[r] !=
            (joins_rows(p->op) ? p->base.inputs[r].shape[0] : split_count(p, r, c->rank)))
            fail(o, RULE_COLL_SPLIT, "%" PRId64 " rows are said to have come from rank %d",
                 c->received[r], r);
}

void check_names_rank(rule broken, int rank, outcome *o)
{
    char part[32];
    const int length = snprintf(part, sizeof part, "rank %d", rank);
    for (const char *at = tensor_last_error(); (at = strstr(at, part)); at++)
        if (!isdigit((unsigned char)at[length]))
            return;
    fail(o, broken, "the error should name rank %d, and is: %s", rank, tensor_last_error());
}

/* The library counts what it asks of a port's own collectives and of its `reduce`. Besides those,
 * the library's collectives are the work of `cpu`, and moving data is that of a port's transfers.
 * An exact reduction only moves a port's data. */
static bool is_uncounted_work(const coll_problem *p, const sample *expected)
{
    const bool has_data = expected->present && sample_numel(expected);
    if (strcmp(port.choice.name, "cpu") == 0)
        return has_data || p->op == OP_BARRIER;
    return has_data && (!reduces(p->op) || p->op == OP_ALLREDUCE_EXACT) &&
           !(port.info->flags & TENSOR_PORT_HOST_MEMORY);
}

/* The rank that a row of this rank's result is a copy from, or -1. */
static int origin_of(const coll_problem *p, int rank, int64_t row)
{
    if (reduces(p->op))
        return -1;
    if (p->destinations)
        return source_of(p, rank);
    if (p->op == OP_BROADCAST || p->op == OP_SCATTER)
        return p->root;
    for (int from = 0; from < p->base.ranks; from++) {
        row -= joins_rows(p->op) ? p->base.inputs[from].shape[0] : split_count(p, from, rank);
        if (row < 0)
            return from;
    }
    return -1;
}

static void check_result(const coll_call *c, const void *values, outcome *o)
{
    const bool is_first = o->status == STATUS_PASS;
    if (compare_result(&port.criteria, &c->p.base, c->rank, values, o))
        check_metadata(c, o);
    else if (is_first)
        o->source = 1 + origin_of(&c->p, c->rank, o->element.coordinate[0]);
}

/* Returns the result's elements, if there are any to be had. */
static const void *judge(coll_call *c, outcome *o)
{
    const coll_problem *p = &c->p;
    const sample *expected = &p->base.expect[c->rank];
    if (p->base.expect_error) {
        if (refused(o, problem_rule(&p->base), c->result, p->base.expect_message) && p->expect_rank)
            check_names_rank(RULE_COLL_AGREE, p->expect_rank - 1, o);
        buffer_check_unchanged(&c->output, RULE_COLL_AGREE, o);
        return NULL;
    }
    if (!succeeded(o, problem_rule(&p->base), c->result))
        return NULL;
    o->reached_port |= is_uncounted_work(p, expected);
    if (!expected->present) {
        buffer_check_unchanged(&c->output, RULE_COLL_RESULT, o);
        return NULL;
    }
    c->output.complete = true;
    const void *values =
        c->part && c->to == c->part ? read_own_rows(c, o) : buffer_read(&c->output, expected, o);
    if (values && !rank_gets(p, c->rank))
        compare_bits(expected, values, RULE_COLL_RESULT, "this rank gets no result", o);
    else if (values)
        check_result(c, values, o);
    return values;
}

/* Every rank takes part, whatever has become of its call. */
static void check_identical(const coll_call *c, const void *values, outcome *o)
{
    const coll_problem *p = &c->p;
    const int64_t size = dtype_table[p->base.dtype].size, numel = sample_numel(p->base.inputs);
    const int64_t count = numel < IDENTICAL_BYTES / size ? numel : IDENTICAL_BYTES / size;
    const bool usable = values && sample_numel(&p->base.expect[c->rank]) == numel;
    if (team_agrees(usable ? hash_bytes(values, count * size) : 0))
        return;
    char *first = scratch(count * size + 1), *valid = first + count * size;
    if (usable)
        memcpy(first, values, count * size);
    *valid = usable;
    team_broadcast(first, count * size + 1, 0);
    const sample same = count == numel ? sample_new(p->base.dtype, p->base.inputs->ndim,
                                                    p->base.inputs->shape, first, count)
                                       : sample_new(p->base.dtype, 1, &count, first, count);
    if (usable && *valid)
        compare_bits(&same, values, RULE_COLL_IDENTICAL, "this rank got other bits than rank 0", o);
}

void call_finish(coll_call *c, bool whole_team, outcome *o)
{
    wait_for(c, &c->request);
    wait_for(c, &c->second_request);
    port_work_end(o);
    const void *values = judge(c, o);
    if (whole_team && c->p.op == OP_ALLREDUCE && is_float(c->p.base.dtype) &&
        !c->p.base.expect_error)
        check_identical(c, values, o);
    /* MPI may still be using the buffers of a call that timed out. */
    if (o->stranded)
        return;
    buffer_check_unchanged(&c->input, RULE_MEMORY_INPUTS, o);
    tensor_free(c->part);
    buffer_close(&c->input);
    buffer_close(&c->output);
}

void run_call(const coll_problem *p, tensor_comm *comm, int rank, bool whole_team, outcome *o)
{
    coll_call c;
    call_prepare(&c, p, rank, o);
    call_start(&c, comm);
    call_finish(&c, whole_team, o);
}

/* ---- The family's three steps ---- */

void coll_prepare(void *call, const problem *base, const sequence *s, int place, outcome *o)
{
    coll_call *c = call;
    const coll_problem *p = as_collective(base);
    tensor_comm *comm = p->own_communicator
                            ? new_comm(p->route, o)
                            : shared_comm(p->route, s->pace == PACE_QUEUED ? 0 : place, o);
    if (!comm)
        return;
    call_prepare(c, p, team_rank(), o);
    c->comm = comm;
    c->sequence = *s;
    c->p.nonblocking |= s->pace == PACE_COMMUNICATORS;
}

/* A request, and the text of an error, belong to the thread that made the call. */
void coll_start(void *call, outcome *o)
{
    coll_call *c = call;
    if (!c->comm)
        return;
    post(c, c->comm);
    if (c->sequence.pace == PACE_THREADS) {
        wait_for(c, &c->request);
        wait_for(c, &c->second_request);
    }
    if (!c->p.base.expect_error)
        succeeded(o, problem_rule(&c->p.base), c->result);
}

void coll_finish(void *call, outcome *o)
{
    coll_call *c = call;
    const coll_problem *p = &c->p;
    tensor_comm *comm = c->comm;
    if (!comm)
        return;
    /* Comparing bits would bring the ranks of a sequence into step, and so hide their races. */
    call_finish(c, !c->sequence.rounds, o);
    if (p->own_communicator && !o->stranded)
        tensor_comm_free(comm);
    if (!p->base.expect_error || o->stranded)
        return;

    /* After a refusal the communicator must still work, if the port can do this at all. */
    const coll_row row =
        settled((coll_row){.op = OP_ALLGATHER, .dtype = TENSOR_F32, .rows = 3}, p->base.ranks);
    const coll_problem next = row_problem(&row, p->base.ranks, team_rank());
    outcome after = {0};
    run_call(&next, comm, team_rank(), true, &after);
    o->stranded = after.stranded;
    if (after.status == STATUS_FAIL && after.element.count && o->status == STATUS_PASS) {
        /* A wrong value is the second call's own, with its own diagnosis. */
        after.rules |= o->rules;
        after.call = after.calls = 2;
        next.base.family->name(&next.base, after.call_name, sizeof after.call_name);
        *o = after;
    } else if (after.status != STATUS_PASS && after.status != STATUS_UNSUPPORTED) {
        fail(o, RULE_COLL_AGREE, "in the call after the refused one: %s", after.message);
    }
}
