/* The public point-to-point calls, and the checks on their arguments. */
#include "p2p.h"

/* One half's arguments. */
typedef struct half_arguments {
    bool present;
    const tensor_t *tensor;
    int peer, tag;
} half_arguments;

static const half_arguments NOBODY = {false, NULL, -1, 0};

static tensor_status check_half(const tensor_comm *comm, const half_arguments *half, bool receives)
{
    const int least = receives ? -1 : 0;
    if (!half->present)
        return TENSOR_OK;
    if (!half->tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the %s is null", receives ? "output" : "input");
    if (half->peer < least || half->peer >= comm->size)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "%s %d is outside 0 to %d",
                           receives ? "source" : "destination", half->peer, comm->size - 1);
    if (half->tag < least || half->tag > TENSOR_MAX_TAG)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "tag %d is outside 0 to %d", half->tag,
                           TENSOR_MAX_TAG);
    return tensor_comm_check_device(comm, half->tensor);
}

static tensor_status check(const tensor_comm *comm, const half_arguments *to,
                           const half_arguments *from, bool *in_place)
{
    tensor_status status = check_half(comm, to, false);
    if (!status)
        status = check_half(comm, from, true);
    if (status || !to->present || !from->present)
        return status;
    *in_place = to->tensor == from->tensor || tensor_overlap(to->tensor, from->tensor);
    if (*in_place && !tensor_same_view(to->tensor, from->tensor))
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the output overlaps the input, but the call is not in place");
    return TENSOR_OK;
}

static void begin_half(const tensor_comm *comm, tensor_half *half, const half_arguments *given)
{
    tensor_operand_begin(&half->operand, given->tensor, comm->cuda_aware);
    half->state = given->present ? TENSOR_HALF_PENDING : TENSOR_HALF_DONE;
    half->peer = given->peer;
    half->tag = given->tag;
    half->header.number = TENSOR_EAGER;
    half->header_request = half->reply_request = MPI_REQUEST_NULL;
    half->fence = NULL;
    half->stage = (tensor_stage){NULL, NULL};
    half->device_failed = half->offloaded.running = false;
    for (int i = 0; i < TENSOR_CHANNELS; i++)
        half->channels[i] = (tensor_p2p_channel){.chunk = i};
}

/* A call with bad arguments does nothing. One that runs out of memory still meets its peers, so
 * that they do not wait for it. */
static tensor_status submit(const char *name, tensor_comm *comm, half_arguments to,
                            half_arguments from, tensor_envelope *envelope, tensor_request **handle)
{
    bool in_place = false;
    tensor_request *request;
    if (handle)
        *handle = NULL;
    tensor_status status = comm ? tensor_explain(check(comm, &to, &from, &in_place), name) : 0;
    if (!status)
        status = tensor_request_new(&request, &tensor_p2p_kind, name, comm, handle);
    if (status)
        return status;

    tensor_p2p_call *call = (tensor_p2p_call *)request;
    call->started = call->has_header = false;
    call->in_place = in_place;
    call->unpaired = 0;
    call->envelope = envelope;
    begin_half(request->comm, &call->send, &to);
    begin_half(request->comm, &call->receive, &from);
    call->receive.operand.target = (tensor_t *)from.tensor;
    if (!tensor_request_blocks(request))
        tensor_p2p_hold(call);
    return tensor_request_submit(request, handle);
}

tensor_status tensor_send(tensor_comm *comm, const tensor_t *input, int destination, int tag,
                          tensor_request **request)
{
    return submit("send", comm, (half_arguments){true, input, destination, tag}, NOBODY, NULL,
                  request);
}

tensor_status tensor_recv(tensor_comm *comm, tensor_t *output, int source, int tag,
                          tensor_envelope *envelope, tensor_request **request)
{
    return submit("recv", comm, NOBODY, (half_arguments){true, output, source, tag}, envelope,
                  request);
}

tensor_status tensor_sendrecv(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              int destination, int send_tag, int source, int recv_tag,
                              tensor_envelope *envelope, tensor_request **request)
{
    return submit("sendrecv", comm, (half_arguments){true, input, destination, send_tag},
                  (half_arguments){true, output, source, recv_tag}, envelope, request);
}
