/* The course of a collective call.
 *
 * It opens with a vote, in the same pattern whatever the call, so that ranks that differ still
 * meet. The first chunk travels with the vote where the wire allows, and is used only if the vote
 * passes: a small call is then a single step. Everything that can be refused or run out is done
 * before the vote. Only a device can fail after it; its rank then keeps its place in the remaining
 * steps, and a closing vote tells the others. */
#include "call.h"
#include "core/float_mode.h"

#include <stdlib.h>

static void open_call(tensor_call *call, tensor_track *track, uint64_t basis);

static const tensor_wire *voting_wire(const tensor_comm *comm)
{
    return comm->window ? &tensor_wire_window : &tensor_wire_relay;
}

static void cast_vote(const tensor_call *call, tensor_track *track)
{
    const int32_t failed = call->request.status ? track->comm->rank : TENSOR_NOBODY;
    track->vote = (tensor_vote){.failed = failed};
}

void tensor_vote_begin(tensor_call *call, tensor_track *track, bool shared)
{
    tensor_step_begin(track, voting_wire(track->comm), shared, TENSOR_NOTE_BYTES);
    track->steers = true;
    cast_vote(call, track);
}

void tensor_step_run(tensor_call *call, tensor_track *track, tensor_sequel *then)
{
    track->call = call;
    track->then = then;
    track->receives = 0;
    track->absent = TENSOR_NOBODY;
    track->state = TENSOR_TRACK_STAGING;
    if (call->staged)
        tensor_call_note(call, tensor_fence_record(call->staged, &track->fence));
}

/* ---- The chunks ---- */

static void step_done(tensor_call *call, tensor_track *track);

/* Whether the first chunk's first step is the opening vote's too. */
static bool travels_with_vote(const tensor_call *call)
{
    return call->ready && !call->offers_native && call->wire == voting_wire(tensor_call_comm(call));
}

static void run_chunk(tensor_call *call, tensor_track *track, int64_t chunk)
{
    if (chunk >= call->chunks)
        return;
    track->chunk = chunk;
    track->phase = 0;
    call->algorithm->begin(call, track);
    tensor_step_run(call, track, step_done);
}

static void step_done(tensor_call *call, tensor_track *track)
{
    if (call->algorithm->next(call, track))
        tensor_step_run(call, track, step_done);
    else
        run_chunk(call, track, track->chunk + call->tracks);
}

static void run_chunks(tensor_call *call, bool voted)
{
    tensor_track *tracks = tensor_call_comm(call)->tracks;
    call->running = true;
    call->tracks = tensor_plan_tracks(call, call->fallible || !voted);
    if (voted && travels_with_vote(call))
        step_done(call, tracks);
    else
        run_chunk(call, tracks, 0);
    for (int i = 1; i < call->tracks; i++)
        run_chunk(call, &tracks[i], i);
}

/* ---- The votes ---- */

static bool is_disputed(const tensor_vote *vote)
{
    return vote->failed != TENSOR_NOBODY || (vote->flags & TENSOR_VOTE_MISMATCH);
}

static void shapes_told(tensor_call *call, tensor_track *track)
{
    call->damage = tensor_learn_shapes(call, track);
    if (!call->damage)
        open_call(call, track, (uint64_t)call->largest);
}

/* Whether ranks that follow the protocol could have cast the vote, given that it is not disputed.
 */
static bool is_possible(const tensor_call *call, uint32_t flags)
{
    if (call->told)
        return !(flags & TENSOR_VOTE_UNSURE) && (flags & TENSOR_VOTE_LARGEST);
    return !(flags & TENSOR_VOTE_UNSURE) || (!call->op->reduces && call->part_count);
}

static bool is_whole(tensor_call *call, const tensor_track *track)
{
    if (track->absent != TENSOR_NOBODY)
        call->damage = tensor_damaged(track->absent, "a piece");
    return !call->damage;
}

static void opened(tensor_call *call, tensor_track *track)
{
    const uint32_t flags = track->vote.flags;
    if (is_disputed(&track->vote)) {
        tensor_dispute(call, track);
    } else if (!is_possible(call, flags)) {
        call->damage = tensor_damaged(TENSOR_NOBODY, "a vote");
    } else if (flags & TENSOR_VOTE_UNSURE) {
        tensor_tell_shapes(call, track);
        tensor_step_run(call, track, shapes_told);
    } else if (is_whole(call, track)) {
        call->fallible = flags & TENSOR_VOTE_FALLIBLE;
        if (call->offers_native && !(flags & TENSOR_VOTE_NOT_NATIVE))
            (void)tensor_plan(call, true);
        run_chunks(call, true);
    }
}

/* Without the agreement, a vote still tests a move's guess, and is itself the library's barrier. */
static bool needs_vote(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const bool ports_barrier = comm->offloaded && call->terms.op == TENSOR_PORT_BARRIER;
    return comm->options.agree || call->offers_native || !(call->op->reduces || ports_barrier);
}

static void open_call(tensor_call *call, tensor_track *track, uint64_t basis)
{
    const tensor_comm *comm = track->comm;
    if (call->ready && !call->request.status)
        tensor_call_note(call, tensor_plan(call, false));
    call->ready = call->ready && !call->request.status;
    call->offers_native = comm->options.native && tensor_native_applies(call);

    if (!needs_vote(call)) {
        call->fallible = false;
        if (call->ready)
            run_chunks(call, false);
        return;
    }

    if (travels_with_vote(call)) {
        track->chunk = track->phase = 0;
        call->algorithm->begin(call, track);
        cast_vote(call, track);
    } else {
        tensor_vote_begin(call, track, true);
    }
    track->vote.terms = comm->options.agree ? tensor_hash_terms(call) : 0;
    track->vote.value = basis;
    track->vote.flags =
        (call->ready ? 0 : TENSOR_VOTE_UNSURE) | (call->fallible ? TENSOR_VOTE_FALLIBLE : 0);
    if (call->told && call->own_largest == call->largest)
        track->vote.flags |= TENSOR_VOTE_LARGEST;
    if (call->offers_native && !tensor_native_can_reach(call))
        track->vote.flags |= TENSOR_VOTE_NOT_NATIVE;
    tensor_step_run(call, track, opened);
}

static void closed(tensor_call *call, tensor_track *track)
{
    if (is_disputed(&track->vote))
        tensor_dispute(call, track);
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
    call->damage = TENSOR_OK;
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
    if (call->received && succeeded && call->op->joins && tensor_gets(call, comm->rank))
        for (int rank = 0; rank < comm->size; rank++)
            call->received[rank] = tensor_rows(&call->joined, rank);
    for (int i = 0; i < call->part_count; i++) {
        tensor_operand_end(&call->parts[i].in, false);
        tensor_operand_end(&call->parts[i].out, succeeded);
    }
    if (call->allocated)
        free(call->allocated);
    comm->progress++;
    call->request.done = true;
}

/* Follows the last chunk. The stage is free for another call only once the device has caught up. */
static void close_call(tensor_call *call, tensor_track *track)
{
    call->running = false;
    if (call->staged)
        tensor_call_note(call, tensor_device_synchronize(call->staged));
    if (call->fallible) {
        tensor_vote_begin(call, track, true);
        tensor_step_run(call, track, closed);
    }
}

static tensor_status advance_track(tensor_call *call, tensor_track *track)
{
    if (track->state == TENSOR_TRACK_STAGING) {
        if (track->fence)
            tensor_call_note(call, tensor_fence_poll(call->staged, &track->fence));
        if (track->fence)
            return TENSOR_OK;
        /* Staging may have failed since the vote was cast. */
        if (call->request.status)
            track->vote.failed = track->comm->rank;
        track->state = TENSOR_TRACK_MOVING;
        track->comm->progress++;
        const tensor_status status = track->wire->start(track);
        if (status)
            return status;
    }
    bool done = false;
    const tensor_status status = track->wire->poll(track, &done);
    if (!done)
        return status;
    track->state = TENSOR_TRACK_IDLE;
    track->comm->progress++;
    /* Until the opening vote has passed, ranks may rightly expect other pieces than they get. */
    if (track->then == opened || is_whole(call, track))
        track->then(call, track);
    return call->damage;
}

static bool is_idle(const tensor_comm *comm)
{
    for (int i = 0; i < TENSOR_TRACKS; i++)
        if (comm->tracks[i].state != TENSOR_TRACK_IDLE)
            return false;
    return true;
}

static tensor_status advance(tensor_request *request)
{
    tensor_call *call = (tensor_call *)request;
    tensor_comm *comm = request->comm;
    if (!call->started) {
        call->started = true;
        open_call(call, comm->tracks, request->status ? 0 : tensor_guess_shapes(call));
    }
    for (tensor_track *track = comm->tracks; track < comm->tracks + TENSOR_TRACKS; track++) {
        const tensor_status status =
            track->state == TENSOR_TRACK_IDLE ? TENSOR_OK : advance_track(call, track);
        if (status)
            return status;
    }
    if (call->running && call->wire)
        comm->backlog =
            tensor_max(comm->backlog, (call->chunks - comm->tracks->chunk) * call->lane *
                                          (call->algorithm == &tensor_owners ? comm->size : 1));
    if (is_idle(comm) && call->running)
        close_call(call, comm->tracks);
    if (is_idle(comm))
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

const tensor_request_kind tensor_collective_kind = {sizeof(tensor_call), advance, name_missing,
                                                    abandon};
