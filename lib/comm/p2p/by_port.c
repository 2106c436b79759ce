/* Point-to-point data through a port's own sendrecv.
 *
 * The two halves of a call enter the port together, since a port may run operations one after the
 * other. A half goes alone only if the other is slow to be accepted, as happens when the peer sends
 * before it receives. */
#include "p2p.h"

/* The request for the halves that are given. */
static tensor_port_collective describe(const tensor_p2p_call *call, const tensor_half *send,
                                       const tensor_half *receive)
{
    tensor_port_collective request = {.size = sizeof request,
                                      .op = TENSOR_PORT_SENDRECV,
                                      .prescale = 1,
                                      .postscale = 1,
                                      .destination = -1,
                                      .source = -1};
    if (send) {
        request.dtype = send->operand.view.dtype;
        request.input = tensor_operand_buffer(&send->operand);
        request.input_count = send->operand.view.numel;
        request.destination = send->peer;
        request.send_tag = send->tag;
    }
    if (receive) {
        request.dtype = receive->operand.view.dtype;
        request.output = tensor_operand_buffer(&receive->operand);
        request.output_count = receive->operand.view.numel;
        request.source = receive->peer;
        request.recv_tag = receive->tag;
    }
    request.dtype = tensor_device_moves_as(call->request.comm->options.device, request.dtype);
    request.in_place = send && receive && call->in_place && !receive->operand.packed.storage &&
                       !send->operand.packed.storage;
    return request;
}

static tensor_status prepare(tensor_p2p_call *call, tensor_half *half)
{
    const tensor_half *send = tensor_operand_exists(&call->send.operand) ? &call->send : NULL;
    const bool receives = half == &call->receive;
    /* A port's buffers coincide or are apart, so a tensor that changes size cannot be in place. */
    const bool apart =
        receives && call->in_place && half->operand.bytes != call->send.operand.bytes;
    tensor_status status = tensor_operand_reserve(&half->operand, apart);
    if (!status && !receives)
        status = tensor_operand_pack(&half->operand);
    const bool paired = send && send->operand.view.dtype == half->operand.view.dtype;
    const tensor_port_collective request =
        receives ? describe(call, paired ? send : NULL, half) : describe(call, half, NULL);
    return status ? status : tensor_offload_check(call->request.comm, &request);
}

static bool is_waiting(const tensor_half *half)
{
    return half->state == TENSOR_HALF_ACCEPTED && !half->offloaded.running;
}

static tensor_status enter(tensor_p2p_call *call, tensor_half *send, tensor_half *receive)
{
    tensor_offloaded *offloaded = receive ? &receive->offloaded : &send->offloaded;
    offloaded->request = describe(call, send, receive);
    /* The receiving half now stands for both. */
    if (send && receive)
        send->state = TENSOR_HALF_DONE;
    call->request.comm->progress++;
    return tensor_offload_start(call->request.comm, offloaded);
}

static bool has_waited_enough(tensor_p2p_call *call)
{
    const double now = tensor_now();
    if (call->unpaired == 0)
        call->unpaired = now;
    return now - call->unpaired > TENSOR_PAIRING_SECONDS;
}

static tensor_status start(tensor_p2p_call *call)
{
    tensor_half *send = &call->send, *receive = &call->receive;
    const bool sends = is_waiting(send), receives = is_waiting(receive);
    if (sends && receives && send->operand.view.dtype == receive->operand.view.dtype)
        return enter(call, send, receive);
    const bool pending = (sends ? receive : send)->state == TENSOR_HALF_PENDING;
    if (!(sends || receives) || (pending && !has_waited_enough(call)))
        return TENSOR_OK;
    if (sends)
        return enter(call, send, NULL);
    /* In place, the input must have left first. */
    return call->in_place && send->state ? TENSOR_OK : enter(call, NULL, receive);
}

static tensor_status poll(tensor_p2p_call *call, tensor_half *half)
{
    if (!half->offloaded.running)
        return TENSOR_OK;
    const tensor_status status = tensor_offload_poll(call->request.comm, &half->offloaded);
    if (status || half->offloaded.running)
        return status;
    if (half == &call->receive && half->operand.packed.storage) {
        tensor_request_note(&call->request, tensor_operand_unpack(&half->operand));
        /* The caller's later work does not follow a side stream's. */
        tensor_request_follow(&call->request, tensor_operand_device(&half->operand), &half->fence);
    }
    half->state = TENSOR_HALF_DONE;
    call->request.comm->progress++;
    return TENSOR_OK;
}

static tensor_status advance(tensor_p2p_call *call)
{
    tensor_status status = start(call);
    if (!status)
        status = poll(call, &call->send);
    return status ? status : poll(call, &call->receive);
}

const tensor_p2p_transport tensor_p2p_by_port = {prepare, advance};
