/* Point-to-point data as MPI messages. Chunks alternate between two channels, so that one is staged
 * while the other travels. Each byte is sent once, and a half needs at most two chunks of scratch
 * memory. */
#include "p2p.h"

static int64_t chunk_bytes(const tensor_p2p_call *call, const tensor_half *half)
{
    const bool eager = half == &call->receive && half->header.number == TENSOR_EAGER;
    return eager ? half->operand.bytes
                 : tensor_min(call->request.comm->options.chunk_bytes, half->operand.bytes);
}

static tensor_range range_of(const tensor_p2p_call *call, const tensor_half *half,
                             const tensor_p2p_channel *channel)
{
    return tensor_cut((tensor_range){0, half->operand.bytes}, channel->chunk,
                      chunk_bytes(call, half));
}

static tensor_status prepare(tensor_p2p_call *call, tensor_half *half)
{
    tensor_device *device = tensor_operand_device(&half->operand);
    const int64_t bytes = chunk_bytes(call, half);
    const bool receives = half == &call->receive;
    bool direct = half->operand.mpi_address && !(receives && call->in_place);
    if (receives && half->header.number == TENSOR_EAGER) {
        half->channels[0].state = TENSOR_P2P_LOADED;
        half->channels[0].data = half->header.data;
        direct = tensor_device_is_plain(device);
    }
    if (direct || !bytes)
        return TENSOR_OK;
    return tensor_stage_reserve(&half->stage, device, TENSOR_CHANNELS * bytes, bytes);
}

static void fence(tensor_p2p_call *call, const tensor_half *half, tensor_p2p_channel *channel)
{
    tensor_request_note(&call->request, tensor_fence_record(tensor_operand_device(&half->operand),
                                                            &channel->fence));
}

static char *place_of(const tensor_p2p_call *call, const tensor_half *half, int index,
                      tensor_range range)
{
    return half->stage.host ? (char *)half->stage.host->memory + index * chunk_bytes(call, half)
                            : half->operand.mpi_address + range.start;
}

/* Sends are synchronous, so that their number and its tags can be reused once they complete. After
 * the device has failed, the chunks are empty, which tells the receiver. */
static int send_chunk(tensor_p2p_call *call, tensor_half *half, int index)
{
    tensor_comm *comm = call->request.comm;
    tensor_p2p_channel *channel = &half->channels[index];
    const tensor_range range = range_of(call, half, channel);
    const tensor_status before = call->request.status;
    if (channel->state == TENSOR_P2P_FREE) {
        channel->data = place_of(call, half, index, range);
        if (half->stage.host) {
            const tensor_status status =
                tensor_operand_load(&half->operand, range, channel->data, half->stage.work);
            tensor_request_note(&call->request, status);
            half->device_failed |= status != TENSOR_OK;
        }
        fence(call, half, channel);
        channel->state = TENSOR_P2P_LOADED;
    }
    const bool waiting = tensor_p2p_awaits(call, half, &channel->fence);
    half->device_failed |= call->request.status != before;
    if (waiting)
        return MPI_SUCCESS;
    if (channel->state == TENSOR_P2P_LOADED) {
        channel->state = TENSOR_P2P_MOVING;
        return tensor_send_bytes(comm->context, comm->mpi, channel->data,
                                 half->device_failed ? 0 : range.bytes, half->peer,
                                 tensor_p2p_tag(half, 1 + index), true, &channel->request);
    }
    int sent = 0;
    const int code = MPI_Test(&channel->request, &sent, MPI_STATUS_IGNORE);
    if (sent) {
        channel->state = TENSOR_P2P_FREE;
        channel->chunk += TENSOR_CHANNELS;
        comm->progress++;
    }
    return code;
}

/* In place, bytes may be overwritten only when they have left. */
static bool has_left(const tensor_p2p_call *call, tensor_range range)
{
    const tensor_half *send = &call->send;
    for (int i = 0; i < TENSOR_CHANNELS && call->in_place && send->state; i++) {
        const tensor_range next = range_of(call, send, &send->channels[i]);
        if (next.bytes && next.start < range.start + range.bytes)
            return false;
    }
    return true;
}

static int receive_chunk(tensor_p2p_call *call, tensor_half *half, int index)
{
    tensor_comm *comm = call->request.comm;
    tensor_p2p_channel *channel = &half->channels[index];
    const tensor_range range = range_of(call, half, channel);
    if (channel->state == TENSOR_P2P_FREE) {
        if (tensor_p2p_awaits(call, half, &channel->fence) || !range.bytes)
            return MPI_SUCCESS;
        channel->data = place_of(call, half, index, range);
        channel->state = TENSOR_P2P_MOVING;
        return tensor_receive_bytes(comm->context, comm->mpi, channel->data, range.bytes,
                                    half->peer, tensor_p2p_tag(half, 1 + index), &channel->request);
    }
    if (channel->state == TENSOR_P2P_MOVING) {
        int arrived = 0, length = 0;
        MPI_Status envelope;
        const int code = MPI_Test(&channel->request, &arrived, &envelope);
        if (code || !arrived)
            return code;
        MPI_Get_count(&envelope, MPI_BYTE, &length);
        if (length != range.bytes)
            tensor_request_keep(&call->request,
                                length ? tensor_damaged(half->peer, "a piece")
                                       : tensor_fail(TENSOR_ERR_MISMATCH,
                                                     "rank %d: its device failed", half->peer));
        channel->state = TENSOR_P2P_LOADED;
    }
    if (!has_left(call, range))
        return MPI_SUCCESS;
    const bool landed =
        half->operand.mpi_address && channel->data == half->operand.mpi_address + range.start;
    if (!landed && !call->request.status) {
        tensor_request_note(&call->request, tensor_operand_store(&half->operand, range,
                                                                 channel->data, half->stage.work));
        fence(call, half, channel);
    }
    channel->state = TENSOR_P2P_FREE;
    channel->chunk += TENSOR_CHANNELS;
    comm->progress++;
    return MPI_SUCCESS;
}

static int advance_half(tensor_p2p_call *call, tensor_half *half)
{
    int code = MPI_SUCCESS;
    bool busy = false;
    if (half->state != TENSOR_HALF_ACCEPTED)
        return code;
    for (int i = 0; i < TENSOR_CHANNELS && !code; i++) {
        const tensor_p2p_channel *channel = &half->channels[i];
        if (range_of(call, half, channel).bytes || channel->fence)
            code = half == &call->send ? send_chunk(call, half, i) : receive_chunk(call, half, i);
        busy |= range_of(call, half, channel).bytes || channel->fence;
    }
    tensor_comm *comm = call->request.comm;
    comm->backlog = tensor_max(comm->backlog, half->operand.bytes - half->channels[0].chunk *
                                                                        chunk_bytes(call, half));
    if (!busy)
        half->state = TENSOR_HALF_DONE;
    return code;
}

static tensor_status advance(tensor_p2p_call *call)
{
    const int code = advance_half(call, &call->receive);
    return tensor_mpi_status(code ? code : advance_half(call, &call->send));
}

const tensor_p2p_transport tensor_p2p_by_messages = {prepare, advance};
