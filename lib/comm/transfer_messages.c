/* A transfer's data as messages: chunks on two carriers in turn, so that one is staged while the
 * other travels. Each byte is sent once, and a half needs at most two chunks of scratch memory. */
#include "transfer.h"

static int64_t chunk_bytes(const tensor_transfer_call *call, const tensor_half *half)
{
    const bool enclosed = half == &call->receive && half->letter.number == TENSOR_ENCLOSED;
    return enclosed ? half->operand.bytes
                    : tensor_min(call->request.comm->options.chunk_bytes, half->operand.bytes);
}

static tensor_range range_of(const tensor_transfer_call *call, const tensor_half *half,
                             const tensor_carrier *carrier)
{
    return tensor_cut((tensor_range){0, half->operand.bytes}, carrier->chunk,
                      chunk_bytes(call, half));
}

static tensor_status prepare(tensor_transfer_call *call, tensor_half *half)
{
    tensor_device *device = tensor_operand_device(&half->operand);
    const int64_t bytes = chunk_bytes(call, half);
    const bool receives = half == &call->receive;
    bool direct = half->operand.reach && !(receives && call->in_place);
    if (receives && half->letter.number == TENSOR_ENCLOSED) {
        half->carriers[0].state = TENSOR_CARRIER_LOADED;
        half->carriers[0].data = half->letter.data;
        direct = tensor_device_is_plain(device);
    }
    /* MPI must not write a device's memory ahead of the work that is queued on it. */
    if (direct || !bytes)
        return receives ? tensor_device_synchronize(device) : TENSOR_OK;
    return tensor_stage_reserve(&half->stage, device, TENSOR_TRACKS * bytes, bytes);
}

static void fence(tensor_transfer_call *call, const tensor_half *half, tensor_carrier *carrier)
{
    tensor_request_note(&call->request, tensor_fence_record(tensor_operand_device(&half->operand),
                                                            &carrier->fence));
}

static bool is_fenced(tensor_transfer_call *call, const tensor_half *half, tensor_carrier *carrier)
{
    if (carrier->fence)
        tensor_request_note(&call->request, tensor_fence_poll(tensor_operand_device(&half->operand),
                                                              &carrier->fence));
    return carrier->fence != NULL;
}

static char *place_of(const tensor_transfer_call *call, const tensor_half *half, int index,
                      tensor_range range)
{
    return half->stage.host ? (char *)half->stage.host->memory + index * chunk_bytes(call, half)
                            : half->operand.reach + range.start;
}

/* Sends are synchronous, so that a transfer's number is free again when they are complete. After a
 * failure of the device the chunks are empty, which tells the receiver. */
static int carry_out(tensor_transfer_call *call, tensor_half *half, int index)
{
    tensor_comm *comm = call->request.comm;
    tensor_carrier *carrier = &half->carriers[index];
    const tensor_range range = range_of(call, half, carrier);
    const tensor_status before = call->request.status;
    if (carrier->state == TENSOR_CARRIER_FREE) {
        carrier->data = place_of(call, half, index, range);
        if (half->stage.host) {
            const tensor_status status =
                tensor_operand_load(&half->operand, range, carrier->data, half->stage.work);
            tensor_request_note(&call->request, status);
            half->spoilt |= status != TENSOR_OK;
        }
        fence(call, half, carrier);
        carrier->state = TENSOR_CARRIER_LOADED;
    }
    const bool waiting = is_fenced(call, half, carrier);
    half->spoilt |= call->request.status != before;
    if (waiting)
        return MPI_SUCCESS;
    if (carrier->state == TENSOR_CARRIER_LOADED) {
        carrier->state = TENSOR_CARRIER_MOVING;
        return tensor_send_bytes(comm->context, comm->mpi, carrier->data,
                                 half->spoilt ? 0 : range.bytes, half->peer,
                                 tensor_transfer_tag(half, 1 + index), true, &carrier->request);
    }
    int sent = 0;
    const int code = MPI_Test(&carrier->request, &sent, MPI_STATUS_IGNORE);
    if (sent) {
        carrier->state = TENSOR_CARRIER_FREE;
        carrier->chunk += TENSOR_TRACKS;
        comm->progress++;
    }
    return code;
}

/* In place, bytes may be overwritten only when they have left. */
static bool has_left(const tensor_transfer_call *call, tensor_range range)
{
    const tensor_half *send = &call->send;
    for (int i = 0; i < TENSOR_TRACKS && call->in_place && send->state; i++) {
        const tensor_range next = range_of(call, send, &send->carriers[i]);
        if (next.bytes && next.start < range.start + range.bytes)
            return false;
    }
    return true;
}

static int carry_in(tensor_transfer_call *call, tensor_half *half, int index)
{
    tensor_comm *comm = call->request.comm;
    tensor_carrier *carrier = &half->carriers[index];
    const tensor_range range = range_of(call, half, carrier);
    if (carrier->state == TENSOR_CARRIER_FREE) {
        if (is_fenced(call, half, carrier) || !range.bytes)
            return MPI_SUCCESS;
        carrier->data = place_of(call, half, index, range);
        carrier->state = TENSOR_CARRIER_MOVING;
        return tensor_receive_bytes(comm->context, comm->mpi, carrier->data, range.bytes,
                                    half->peer, tensor_transfer_tag(half, 1 + index),
                                    &carrier->request);
    }
    if (carrier->state == TENSOR_CARRIER_MOVING) {
        int arrived = 0, length = 0;
        MPI_Status envelope;
        const int code = MPI_Test(&carrier->request, &arrived, &envelope);
        if (code || !arrived)
            return code;
        MPI_Get_count(&envelope, MPI_BYTE, &length);
        if (length != range.bytes)
            tensor_request_keep(&call->request,
                                length ? tensor_damaged(half->peer, "a piece")
                                       : tensor_fail(TENSOR_ERR_MISMATCH,
                                                     "rank %d: its device failed", half->peer));
        carrier->state = TENSOR_CARRIER_LOADED;
    }
    if (!has_left(call, range))
        return MPI_SUCCESS;
    const bool landed = half->operand.reach && carrier->data == half->operand.reach + range.start;
    if (!landed && !call->request.status) {
        tensor_request_note(&call->request, tensor_operand_store(&half->operand, range,
                                                                 carrier->data, half->stage.work));
        fence(call, half, carrier);
    }
    carrier->state = TENSOR_CARRIER_FREE;
    carrier->chunk += TENSOR_TRACKS;
    comm->progress++;
    return MPI_SUCCESS;
}

static int carry(tensor_transfer_call *call, tensor_half *half)
{
    int code = MPI_SUCCESS;
    bool busy = false;
    if (half->state != TENSOR_HALF_ACCEPTED)
        return code;
    for (int i = 0; i < TENSOR_TRACKS && !code; i++) {
        const tensor_carrier *carrier = &half->carriers[i];
        if (range_of(call, half, carrier).bytes || carrier->fence)
            code = half == &call->send ? carry_out(call, half, i) : carry_in(call, half, i);
        busy |= range_of(call, half, carrier).bytes || carrier->fence;
    }
    tensor_comm *comm = call->request.comm;
    comm->backlog = tensor_max(comm->backlog, half->operand.bytes - half->carriers[0].chunk *
                                                                        chunk_bytes(call, half));
    if (!busy)
        half->state = TENSOR_HALF_DONE;
    return code;
}

static tensor_status advance(tensor_transfer_call *call)
{
    const int code = carry(call, &call->receive);
    return tensor_mpi_status(code ? code : carry(call, &call->send));
}

const tensor_carriage tensor_by_messages = {prepare, advance};
