/* The order of events in a collective call.
 *
 * A call opens with a vote. Its messages follow the same pattern for every operation, so ranks that
 * disagree still meet. The first chunk travels with the vote if the wire allows, and is used only
 * if the vote passes. A small call is then a single step.
 *
 * All checks and allocations come before the vote, so only a device can fail after it. Its rank
 * still takes part in the remaining steps, and a closing vote tells the others. */
#include "algorithm.h"
#include "comm/wire/wire.h"
#include "core/float_mode.h"

#include <stdlib.h>

static void open_call(tensor_call *call, tensor_channel *channel, uint64_t basis);

static void cast_vote(const tensor_call *call, tensor_channel *channel)
{
    const int32_t failed = call->request.status ? channel->comm->rank : TENSOR_NOBODY;
    channel->vote = (tensor_vote){.failed = failed};
}

void tensor_vote_begin(tensor_call *call, tensor_channel *channel, bool multicast)
{
    tensor_step_begin(channel, tensor_wire_for_votes(channel->comm), multicast,
                      TENSOR_CONTROL_BYTES);
    channel->is_control = true;
    cast_vote(call, channel);
}

void tensor_step_run(tensor_call *call, tensor_channel *channel, tensor_continuation *then)
{
    channel->call = call;
    channel->then = then;
    channel->receives = 0;
    channel->absent = TENSOR_NOBODY;
    channel->state = TENSOR_CHANNEL_STAGING;
    if (call->staged)
        tensor_call_note(call, tensor_fence_record(call->staged, &channel->fence));
}

/* ---- The chunks ---- */

static void step_done(tensor_call *call, tensor_channel *channel);

/* Whether the first chunk's first step is the opening vote's too. */
static bool travels_with_vote(const tensor_call *call)
{
    return call->ready && !call->native &&
           call->wire == tensor_wire_for_votes(tensor_call_comm(call));
}

static void run_chunk(tensor_call *call, tensor_channel *channel, int64_t chunk)
{
    if (chunk >= call->chunks)
        return;
    channel->chunk = chunk;
    channel->phase = 0;
    call->algorithm->begin(call, channel);
    tensor_step_run(call, channel, step_done);
}

static void step_done(tensor_call *call, tensor_channel *channel)
{
    if (call->algorithm->next(call, channel))
        tensor_step_run(call, channel, step_done);
    else
        run_chunk(call, channel, channel->chunk + call->channels);
}

static void run_chunks(tensor_call *call, bool voted)
{
    tensor_channel *channels = tensor_call_comm(call)->channels;
    call->running = true;
    call->channels = tensor_plan_channels(call, call->fallible || !voted);
    if (voted && travels_with_vote(call))
        step_done(call, channels);
    else
        run_chunk(call, channels, 0);
    for (int i = 1; i < call->channels; i++)
        run_chunk(call, &channels[i], i);
}

/* ---- The votes ---- */

static bool has_failed(const tensor_vote *vote)
{
    return vote->failed != TENSOR_NOBODY || (vote->flags & TENSOR_VOTE_MISMATCH);
}

static void shapes_told(tensor_call *call, tensor_channel *channel)
{
    call->damage = tensor_learn_shapes(call, channel);
    if (!call->damage)
        open_call(call, channel, (uint64_t)call->largest);
}

/* Whether a vote that has not failed could have come from ranks that follow the protocol. */
static bool is_possible(const tensor_call *call, uint32_t flags)
{
    if (call->told)
        return !(flags & TENSOR_VOTE_UNSURE) && (flags & TENSOR_VOTE_LARGEST);
    return !(flags & TENSOR_VOTE_UNSURE) || (!call->op->reduces && call->part_count);
}

static bool is_whole(tensor_call *call, const tensor_channel *channel)
{
    if (channel->absent != TENSOR_NOBODY)
        call->damage = tensor_damaged(channel->absent, "a piece");
    return !call->damage;
}

static void opened(tensor_call *call, tensor_channel *channel)
{
    const uint32_t flags = channel->vote.flags;
    if (has_failed(&channel->vote)) {
        tensor_diagnose(call, channel);
    } else if (!is_possible(call, flags)) {
        call->damage = tensor_damaged(TENSOR_NOBODY, "a vote");
    } else if (flags & TENSOR_VOTE_UNSURE) {
        tensor_tell_shapes(call, channel);
        channel->wire = tensor_plan_shapes_wire(call);
        tensor_step_run(call, channel, shapes_told);
    } else if (is_whole(call, channel)) {
        call->fallible = flags & TENSOR_VOTE_FALLIBLE;
        call->all_in_place = flags & TENSOR_VOTE_IN_PLACE;
        if (call->native && !(flags & TENSOR_VOTE_NOT_NATIVE))
            tensor_plan_native(call);
        run_chunks(call, true);
    }
}

/* Even with `agree` off, a move needs the vote to test its guess, and the library's barrier is
 * nothing but a vote. Ranks may fail between the parts of an exact reduction. */
static bool needs_vote(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const bool ports_barrier = comm->offloaded && call->signature.op == TENSOR_PORT_BARRIER;
    return comm->options.agree || call->native || call->terms != &call->signature ||
           !(call->op->reduces || ports_barrier);
}

static void open_call(tensor_call *call, tensor_channel *channel, uint64_t basis)
{
    const tensor_comm *comm = channel->comm;
    if (call->ready && !call->request.status)
        tensor_call_note(call, tensor_plan(call));
    call->ready = call->ready && !call->request.status;
    call->native = comm->native && comm->native->suits(call) ? comm->native : NULL;

    if (!needs_vote(call)) {
        call->fallible = false;
        if (call->ready)
            run_chunks(call, false);
        return;
    }

    if (travels_with_vote(call)) {
        channel->chunk = channel->phase = 0;
        call->algorithm->begin(call, channel);
        cast_vote(call, channel);
    } else {
        tensor_vote_begin(call, channel, true);
    }
    channel->vote.signature = comm->options.agree ? tensor_hash_signature(call) : 0;
    channel->vote.value = basis;
    channel->vote.flags =
        (call->ready ? 0 : TENSOR_VOTE_UNSURE) | (call->fallible ? TENSOR_VOTE_FALLIBLE : 0);
    if (call->told && call->own_largest == call->largest)
        channel->vote.flags |= TENSOR_VOTE_LARGEST;
    if (call->native)
        channel->vote.flags |= call->native->vote(call);
    tensor_step_run(call, channel, opened);
}

static void closed(tensor_call *call, tensor_channel *channel)
{
    if (has_failed(&channel->vote))
        tensor_diagnose(call, channel);
}

/* ---- The request ---- */

static void hold(tensor_call *call)
{
    for (int i = 0; i < call->part_count; i++) {
        tensor_operand_hold(&call->parts[i].in);
        tensor_operand_hold(&call->parts[i].out);
    }
}

void tensor_call_ready(tensor_call *call)
{
    call->started = call->running = call->ready = call->told = call->offloaded.running = false;
    call->terms = &call->signature;
    call->damage = TENSOR_OK;
    call->fence = NULL;
    call->odd_float_mode = false;
    if (tensor_request_blocks(&call->request))
        return;
    call->odd_float_mode = !tensor_float_mode_is_default(tensor_float_mode_get());
    hold(call);
}

static void end(tensor_call *call)
{
    tensor_comm *comm = tensor_call_comm(call);
    const bool succeeded = !call->request.status;
    if (call->received && succeeded && call->op->gathers && tensor_gets(call, comm->rank))
        for (int rank = 0; rank < comm->size; rank++)
            call->received[rank] = tensor_rows(&call->out_blocks, rank);
    for (int i = 0; i < call->part_count; i++) {
        tensor_operand_end(&call->parts[i].in, false);
        tensor_operand_end(&call->parts[i].out, succeeded);
    }
    if (call->allocated)
        free(call->allocated);
    comm->progress++;
    call->request.done = true;
}

/* Follows the last chunk. The call is over only once the device has caught up, for which the
 * closing vote waits as any step does. */
static void close_call(tensor_call *call, tensor_channel *channel)
{
    call->running = false;
    if (call->staged)
        tensor_call_note(call, tensor_device_settle(call->staged, TENSOR_OK));
    if (call->fallible) {
        tensor_vote_begin(call, channel, true);
        tensor_step_run(call, channel, closed);
    } else if (call->staged) {
        tensor_call_note(call, tensor_fence_record(call->staged, &call->fence));
    }
}

static tensor_status advance_channel(tensor_call *call, tensor_channel *channel)
{
    if (channel->state == TENSOR_CHANNEL_STAGING) {
        if (tensor_request_awaits(&call->request, call->staged, &channel->fence))
            return TENSOR_OK;
        /* Staging may have failed since the vote was cast. */
        if (call->request.status)
            channel->vote.failed = channel->comm->rank;
        channel->state = TENSOR_CHANNEL_MOVING;
        channel->comm->progress++;
        const tensor_status status = channel->wire->start(channel);
        if (status)
            return status;
    }
    bool done = false;
    const tensor_status status = channel->wire->poll(channel, &done);
    if (!done)
        return status;
    channel->state = TENSOR_CHANNEL_IDLE;
    channel->comm->progress++;
    /* Until the opening vote has passed, ranks may rightly expect other pieces than they get. */
    if (channel->then == opened || is_whole(call, channel))
        channel->then(call, channel);
    return call->damage;
}

static bool is_idle(const tensor_comm *comm)
{
    for (int i = 0; i < TENSOR_CHANNELS; i++)
        if (comm->channels[i].state != TENSOR_CHANNEL_IDLE)
            return false;
    return true;
}

static tensor_status advance(tensor_request *request)
{
    tensor_call *call = (tensor_call *)request;
    tensor_comm *comm = request->comm;
    if (tensor_request_awaits(request, call->staged, &call->fence))
        return TENSOR_OK;
    if (!call->started) {
        call->started = true;
        open_call(call, comm->channels, request->status ? 0 : tensor_guess_shapes(call));
    }
    for (tensor_channel *channel = comm->channels; channel < comm->channels + TENSOR_CHANNELS;
         channel++) {
        const tensor_status status =
            channel->state == TENSOR_CHANNEL_IDLE ? TENSOR_OK : advance_channel(call, channel);
        if (status)
            return status;
    }
    if (call->running && call->wire)
        comm->backlog =
            tensor_max(comm->backlog, (call->chunks - comm->channels->chunk) * call->piece_bytes *
                                          (call->algorithm->partitions ? comm->size : 1));
    if (is_idle(comm) && call->running)
        close_call(call, comm->channels);
    if (is_idle(comm) && !call->fence)
        end(call);
    return TENSOR_OK;
}

static void name_missing(tensor_request *request, char *text, size_t size)
{
    tensor_name_missing(request->comm, text, size);
}

static void abandon(tensor_request *request)
{
    tensor_call *call = (tensor_call *)request;
    hold(call);
    tensor_offload_abort(request->comm, &call->offloaded);
}

const tensor_request_kind tensor_collective_kind = {
    .size = sizeof(tensor_call),
    .is_collective = true,
    .advance = advance,
    .name_missing = name_missing,
    .abandon = abandon,
};
