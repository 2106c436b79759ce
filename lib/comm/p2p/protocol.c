/* The headers and replies by which a send and a receive meet, before any long data moves. */
#include "p2p.h"

#include <stdio.h>
#include <string.h>

static const tensor_p2p_transport *transport_of(const tensor_comm *comm)
{
    return comm->offloaded ? &tensor_p2p_by_port : &tensor_p2p_by_messages;
}

static uint64_t checksum_of(const tensor_p2p_header *header)
{
    const size_t first = offsetof(tensor_p2p_header, failed);
    return tensor_checksum(0, (const char *)header + first,
                           offsetof(tensor_p2p_header, data) - first);
}

/* ---- Sending ---- */

static tensor_status take_number(tensor_comm *comm, int32_t *number)
{
    for (int word = 0; word < TENSOR_LARGE_SENDS / 64; word++) {
        if (~comm->numbers[word]) {
            const int bit = __builtin_ctzll(~comm->numbers[word]);
            comm->numbers[word] |= UINT64_C(1) << bit;
            *number = word * 64 + bit;
            return TENSOR_OK;
        }
    }
    return tensor_fail(TENSOR_ERR_MEMORY, "%d large sends are in flight already",
                       TENSOR_LARGE_SENDS);
}

/* Returns how many bytes of data, or of an error, the header holds. */
static int64_t write_header(tensor_p2p_call *call)
{
    tensor_request *request = &call->request;
    tensor_comm *comm = request->comm;
    tensor_p2p_header *header = &call->send.header;
    const tensor_operand *input = &call->send.operand;
    const bool eager = !input->bytes || (input->bytes <= TENSOR_EAGER_BYTES && !comm->offloaded &&
                                         tensor_device_is_plain(tensor_operand_device(input)));
    header->dtype = input->view.dtype;
    header->ndim = input->view.ndim;
    memcpy(header->shape, input->view.shape, sizeof header->shape);

    if (!request->status && (!eager || comm->offloaded))
        tensor_request_note(request, transport_of(comm)->prepare(call, &call->send));
    if (!request->status && input->bytes)
        tensor_request_note(
            request,
            eager ? tensor_operand_load(input, (tensor_range){0, input->bytes}, header->data, NULL)
                  : take_number(comm, &header->number));
    header->failed = request->status != TENSOR_OK;
    header->checksum = checksum_of(header);
    if (!header->failed)
        return eager ? input->bytes : 0;
    tensor_peer_error_write(&header->error, request->status, request->message);
    return sizeof header->error;
}

static int start_sending(tensor_p2p_call *call)
{
    const tensor_comm *comm = call->request.comm;
    tensor_half *half = &call->send;
    const int64_t length = (int64_t)offsetof(tensor_p2p_header, data) + write_header(call);
    const int code = tensor_send_bytes(comm->context, comm->headers, &half->header, length,
                                       half->peer, half->tag, false, &half->header_request);
    if (code || half->header.number == TENSOR_EAGER) {
        half->state = TENSOR_HALF_DONE;
        return code;
    }
    return tensor_receive_bytes(comm->context, comm->mpi, &half->reply, sizeof half->reply,
                                half->peer, tensor_p2p_tag(half, 0), &half->reply_request);
}

/* A receiver that drops the tensor does not fail the send, unless its port refused the call. */
static tensor_status await_reply(tensor_p2p_call *call)
{
    tensor_half *half = &call->send;
    int replied = 0;
    const int code = MPI_Test(&half->reply_request, &replied, MPI_STATUS_IGNORE);
    if (code || !replied)
        return tensor_mpi_status(code);
    if (!tensor_status_name(half->reply))
        return tensor_damaged(half->peer, "a reply");
    call->request.comm->progress++;
    half->state = half->reply ? TENSOR_HALF_DONE : TENSOR_HALF_ACCEPTED;
    if (half->reply == TENSOR_ERR_UNSUPPORTED)
        tensor_request_keep(&call->request, tensor_fail(TENSOR_ERR_UNSUPPORTED,
                                                        "rank %d: the port refused", half->peer));
    return TENSOR_OK;
}

/* ---- Receiving ---- */

static tensor_status fit_output(tensor_p2p_call *call)
{
    tensor_operand *output = &call->receive.operand, *input = &call->send.operand;
    const tensor_p2p_header *header = &call->receive.header;
    if (header->failed)
        return tensor_peer_error_read(&header->error, call->receive.peer);
    if (header->dtype != (int32_t)output->view.dtype)
        return tensor_fail(TENSOR_ERR_MISMATCH, "rank %d sent type %s, the output has %s",
                           call->receive.peer, tensor_dtype_name(header->dtype),
                           tensor_dtype_name(output->view.dtype));
    /* In place, each byte must leave before it is overwritten, so both must be in one order. */
    if (call->in_place && !input->dense &&
        !tensor_has_shape(&output->view, header->ndim, header->shape))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "a strided tensor cannot take shape %s in place",
                           tensor_format_shape(header->ndim, header->shape).text);
    const tensor_status status = tensor_operand_fit(output, input, header->ndim, header->shape);
    if (!status && !call->in_place && input->bytes && tensor_overlap(&input->view, &output->view))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the resized output overlaps the input");
    return status;
}

/* Whether write_header() could have made this header, with this length. */
static bool is_possible(const tensor_comm *comm, const tensor_p2p_header *header, int64_t length)
{
    const int64_t payload = length - (int64_t)offsetof(tensor_p2p_header, data);
    if (payload < 0 || header->checksum != checksum_of(header) || header->number < TENSOR_EAGER ||
        header->number >= TENSOR_LARGE_SENDS)
        return false;
    if (header->failed)
        return payload == sizeof header->error;
    tensor_t sent = {0};
    if (tensor_set_geometry(&sent, header->dtype, header->ndim, header->shape, NULL))
        return false;
    if (header->number != TENSOR_EAGER)
        return payload == 0 && sent.numel;
    return payload == (int64_t)tensor_nbytes(&sent) && !(comm->offloaded && payload);
}

static tensor_status take_header(tensor_p2p_call *call)
{
    tensor_half *half = &call->receive;
    int arrived = 0, length = 0;
    MPI_Status envelope;
    const int code =
        call->has_header ? MPI_SUCCESS : MPI_Test(&half->header_request, &arrived, &envelope);
    if (code || !arrived)
        return tensor_mpi_status(code);
    MPI_Get_count(&envelope, MPI_BYTE, &length);
    if (!is_possible(call->request.comm, &half->header, length))
        return tensor_damaged(envelope.MPI_SOURCE, "a tensor's description");
    call->has_header = true;
    half->peer = envelope.MPI_SOURCE;
    half->tag = envelope.MPI_TAG;
    return TENSOR_OK;
}

/* A port may match operations by their order alone, so it has one at a time from each rank. They go
 * in the order of their calls. Otherwise each rank of a ring could accept another call's data, and
 * wait in place for a send that its neighbour has not accepted. */
static tensor_status check_turn(tensor_p2p_call *call, bool *must_queue)
{
    const tensor_comm *comm = call->request.comm;
    const tensor_half *own = &call->receive;
    const tensor_p2p_call *latest = comm->receiving[own->peer];
    *must_queue = latest && latest->receive.state == TENSOR_HALF_ACCEPTED;
    for (tensor_request *earlier = TAILQ_FIRST(&comm->p2p_calls);
         comm->offloaded && !*must_queue && earlier && earlier != &call->request;
         earlier = TAILQ_NEXT(earlier, link)) {
        tensor_p2p_call *other = (tensor_p2p_call *)earlier;
        if (!other->started || other->receive.state != TENSOR_HALF_PENDING)
            continue;
        const tensor_status status = take_header(other);
        if (status)
            return status;
        /* MPI has matched an earlier receive of the same tag, even if it has yet to complete. */
        *must_queue = other->receive.peer == own->peer &&
                      (other->has_header || other->receive.tag == own->tag);
    }
    return TENSOR_OK;
}

static tensor_status await_header(tensor_p2p_call *call)
{
    tensor_request *request = &call->request;
    tensor_comm *comm = request->comm;
    tensor_half *half = &call->receive;
    bool must_queue = true;
    tensor_status status = take_header(call);
    if (!status && call->has_header)
        status = check_turn(call, &must_queue);
    if (status || must_queue)
        return status;

    comm->progress++;
    if (!request->status)
        tensor_request_note(request, fit_output(call));
    if (!request->status)
        tensor_request_note(request, transport_of(comm)->prepare(call, half));
    half->reply = request->status;
    half->state = request->status || !half->operand.bytes ? TENSOR_HALF_DONE : TENSOR_HALF_ACCEPTED;
    if (half->header.number == TENSOR_EAGER)
        return TENSOR_OK;
    if (comm->offloaded)
        comm->receiving[half->peer] = call;
    return tensor_mpi_status(
        tensor_send_bytes(comm->context, comm->mpi, &half->reply, sizeof half->reply, half->peer,
                          tensor_p2p_tag(half, 0), false, &half->reply_request));
}

/* ---- The request ---- */

static void follow_caller(tensor_p2p_call *call, tensor_half *half)
{
    if (!half->state)
        return;
    tensor_device *device = tensor_operand_device(&half->operand);
    /* MPI must not write a device's memory ahead of the work that is queued on it. */
    if (half == &call->receive && !call->request.comm->offloaded &&
        tensor_mpi_can_address(&half->operand))
        tensor_request_note(&call->request, tensor_fence_record(device, &half->fence));
    else
        tensor_request_follow(&call->request, device, &half->fence);
}

static int post(tensor_p2p_call *call)
{
    const tensor_comm *comm = call->request.comm;
    tensor_half *half = &call->receive;
    int code = MPI_SUCCESS;
    call->started = true;
    if (half->state)
        code = tensor_receive_bytes(
            comm->context, comm->headers, &half->header, sizeof half->header,
            half->peer == TENSOR_ANY_SOURCE ? MPI_ANY_SOURCE : half->peer,
            half->tag == TENSOR_ANY_TAG ? MPI_ANY_TAG : half->tag, &half->header_request);
    return code || !call->send.state ? code : start_sending(call);
}

/* This happens inside the public call, and on the caller's stream. */
static int start(tensor_p2p_call *call)
{
    const bool aside = tensor_set_aside(false);
    const int code = post(call);
    follow_caller(call, &call->send);
    follow_caller(call, &call->receive);
    tensor_set_aside(aside);
    return code;
}

static bool awaits_device(tensor_p2p_call *call)
{
    const tensor_status before = call->request.status;
    const bool awaits = tensor_p2p_awaits(call, &call->send, &call->send.fence) ||
                        tensor_p2p_awaits(call, &call->receive, &call->receive.fence);
    call->send.device_failed |= call->request.status != before;
    return awaits;
}

static void end(tensor_p2p_call *call)
{
    tensor_comm *comm = call->request.comm;
    const int32_t number = call->send.header.number;
    if (number != TENSOR_EAGER)
        comm->numbers[number / 64] &= ~(UINT64_C(1) << number % 64);
    if (call->has_header && comm->receiving[call->receive.peer] == call)
        comm->receiving[call->receive.peer] = NULL;
    if (call->envelope && !call->request.status)
        *call->envelope = (tensor_envelope){call->receive.peer, call->receive.tag};
    tensor_stage_release(&call->send.stage);
    tensor_stage_release(&call->receive.stage);
    tensor_operand_end(&call->send.operand, false);
    tensor_operand_end(&call->receive.operand, !call->request.status);
    comm->progress++;
    call->request.done = true;
}

static tensor_status advance(tensor_request *request)
{
    tensor_p2p_call *call = (tensor_p2p_call *)request;
    tensor_half *send = &call->send, *receive = &call->receive;
    const bool starts = !call->started;
    tensor_status status = starts ? tensor_mpi_status(start(call)) : TENSOR_OK;
    if (starts && request->comm->queued > TENSOR_POLLED_POSTS)
        return status;
    if (!status && receive->state == TENSOR_HALF_PENDING)
        status = await_header(call);
    if (!status && send->state == TENSOR_HALF_PENDING)
        status = await_reply(call);
    if (!status && !awaits_device(call))
        status = transport_of(request->comm)->advance(call);
    if (status)
        return status;
    if (send->state || receive->state || send->fence || receive->fence)
        return TENSOR_OK;

    int sent = 0, replied = 0;
    int code = MPI_Test(&send->header_request, &sent, MPI_STATUS_IGNORE);
    if (!code)
        code = MPI_Test(&receive->reply_request, &replied, MPI_STATUS_IGNORE);
    if (!code && sent && replied)
        end(call);
    return tensor_mpi_status(code);
}

static void name_missing(tensor_request *request, char *text, size_t size)
{
    const tensor_p2p_call *call = (const tensor_p2p_call *)request;
    const tensor_half *send = &call->send, *receive = &call->receive;
    const int peer = receive->state || send->peer < 0 ? receive->peer : send->peer;
    if (peer == TENSOR_ANY_SOURCE)
        snprintf(text, size, "any rank");
    else if (send->state && send->peer != peer)
        snprintf(text, size, "rank %d, rank %d", peer, send->peer);
    else
        snprintf(text, size, "rank %d", peer);
}

static void abandon(tensor_request *request)
{
    tensor_p2p_call *call = (tensor_p2p_call *)request;
    tensor_p2p_hold(call);
    tensor_offload_abort(request->comm, &call->send.offloaded);
    tensor_offload_abort(request->comm, &call->receive.offloaded);
}

const tensor_request_kind tensor_p2p_kind = {
    .size = sizeof(tensor_p2p_call),
    .advance = advance,
    .name_missing = name_missing,
    .abandon = abandon,
};
