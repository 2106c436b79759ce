/* The arithmetic. One rank has every rank's piece of an element before it reduces that element, so
 * the order is always the reference order, and nothing is rounded on the way between ranks. */
#include "algorithm.h"

int64_t tensor_partial_ratio(const tensor_call *call, const tensor_part *part)
{
    return tensor_elements(
        part->dtype, (int64_t)tensor_port_partial_size(part->dtype, call->signature.reduction));
}

tensor_port_reduce tensor_combine_request(const tensor_call *call, const tensor_part *part,
                                          int64_t bytes)
{
    tensor_port_reduce request = tensor_reduce_request(tensor_call_comm(call), part->dtype,
                                                       call->signature.reduction, bytes);
    request.prescale = call->signature.prescale;
    request.postscale = call->signature.postscale;
    return request;
}

static bool needs_partials(const tensor_call *call)
{
    return call->algorithm->partitions && tensor_op_is_scan(call->op);
}

static tensor_status choose_reducer(const tensor_call *call, tensor_part *part)
{
    tensor_device *device = tensor_operand_device(&part->in);
    tensor_device *host = tensor_call_comm(call)->host;
    part->reducer = device->port.reduce && tensor_device_knows(device, part->dtype) ? device : host;
    if (part->reducer == host || !device->port.reduce_check || !part->in.bytes)
        return TENSOR_OK;

    const tensor_port_call port_call = tensor_device_call(device);
    tensor_port_reduce request =
        tensor_combine_request(call, part, tensor_min(call->piece_bytes, part->in.bytes));
    const int forms = needs_partials(call) || call->algorithm->condenses ? 4 : 1;
    tensor_status status = TENSOR_OK;
    for (int form = 0; form < forms && !status; form++) {
        request.widen = !(form & 1);
        request.finish = !(form & 2);
        status = device->port.reduce_check(&port_call, &request);
    }
    if (status != TENSOR_ERR_UNSUPPORTED)
        return status ? tensor_port_result(device, status) : TENSOR_OK;
    part->reducer = host;
    return TENSOR_OK;
}

tensor_status tensor_choose_reducers(const tensor_call *call)
{
    tensor_status status = TENSOR_OK;
    for (int i = 0; i < call->part_count && call->op->reduces && !status; i++)
        status = choose_reducer(call, &call->parts[i]);
    return status;
}

void tensor_combine_run(tensor_call *call, const tensor_part *part,
                        const tensor_port_reduce *request)
{
    tensor_device *device = tensor_operand_device(&part->in);
    const tensor_port_call port_call = tensor_device_call(part->reducer);
    const tensor_status status = part->reducer->port.reduce(&port_call, request);
    if (status)
        tensor_call_note(call, tensor_port_result(part->reducer, status));
    if (!device->is_host)
        tensor_device_count_work(device, part->reducer != device);
}

/* A staged device's work memory holds a vector for each source, then the result, then a scan's
 * partial results. */

static int64_t vector_bytes(const tensor_call *call)
{
    return call->piece_bytes * (needs_partials(call) ? tensor_partial_ratio(call, &call->only) : 1);
}

static int64_t work_stride(const tensor_call *call)
{
    return tensor_round_up(vector_bytes(call), (int64_t)call->staged->info.alignment);
}

int64_t tensor_work_bytes(const tensor_call *call)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const int64_t partials = needs_partials(call) ? comm->rounds + 2 : 0;
    return call->op->reduces ? work_stride(call) * (comm->size + 1 + partials) : call->piece_bytes;
}

static tensor_port_buffer work_vector(const tensor_call *call, int64_t index)
{
    return (tensor_port_buffer){tensor_call_comm(call)->stage.work->memory,
                                index * work_stride(call)};
}

/* Puts a rank's piece where the reducer can read it. */
static tensor_port_buffer source(tensor_call *call, const tensor_part *part, int rank, char *data,
                                 int64_t bytes)
{
    if (part->reducer != call->staged)
        return (tensor_port_buffer){data, 0};
    const tensor_port_buffer place = work_vector(call, rank);
    tensor_call_note(call, tensor_device_upload(call->staged, place, data, (size_t)bytes));
    return place;
}

static void reduce_to_host(tensor_call *call, const tensor_part *part, tensor_port_reduce *request,
                           char *to, int64_t bytes)
{
    const bool staged = part->reducer == call->staged;
    request->output =
        staged ? work_vector(call, tensor_call_comm(call)->size) : (tensor_port_buffer){to, 0};
    tensor_combine_run(call, part, request);
    if (staged)
        tensor_call_note(call,
                         tensor_device_download(call->staged, to, request->output, (size_t)bytes));
}

/* `spare` is host memory for the result, should the output be out of the reducer's reach. */
static void reduce_to_output(tensor_call *call, const tensor_part *part,
                             tensor_port_reduce *request, tensor_range range, char *spare)
{
    const tensor_comm *comm = tensor_call_comm(call);
    const tensor_operand *output = &part->out;
    if (part->reducer != call->staged) {
        reduce_to_host(call, part, request, output->host ? output->host + range.start : spare, 0);
        if (!output->host)
            tensor_call_note(call, tensor_operand_store(output, range, spare, comm->stage.work));
        return;
    }
    tensor_t rest = output->view;
    rest.offset += range.start;
    const bool direct = output->dense && tensor_is_aligned(&rest);
    request->output = direct ? tensor_buffer(&rest) : work_vector(call, comm->size);
    tensor_combine_run(call, part, request);
    if (!direct)
        tensor_call_note(
            call, tensor_operand_spread(output, range, comm->stage.work, request->output.offset));
}

void tensor_combine(tensor_call *call, const tensor_channel *channel, int count, int64_t skip,
                    tensor_range range, char *to)
{
    const tensor_comm *comm = channel->comm;
    for (const tensor_part *part = tensor_first_part(call, range);
         tensor_part_is_in(call, part, range); part++) {
        const tensor_range own = tensor_part_range(part, range);
        if (!own.bytes)
            continue;
        const int64_t at = part->extent.start + own.start - range.start;
        tensor_port_reduce request = tensor_combine_request(call, part, own.bytes);
        request.source_count = count;
        for (int rank = 0; rank < count; rank++)
            comm->sources[rank] =
                source(call, part, rank, channel->in[rank].data + skip + at, own.bytes);
        if (to)
            reduce_to_host(call, part, &request, to + at, own.bytes);
        else
            reduce_to_output(call, part, &request, own,
                             tensor_step_receive_buffer(call, channel, comm->rank) + at);
    }
}

/* ---- Prefixes ----
 *
 * The reference order for c ranks is B1 + (B2 + (B3 + ...)), where each B is a full tree over as
 * many ranks as one of the bits of c. A stack keeps those trees from one prefix to the next, so P
 * prefixes cost O(P log P) vector operations instead of O(P^2). */

static tensor_port_buffer partial(const tensor_call *call, int level)
{
    const tensor_comm *comm = tensor_call_comm(call);
    if (call->only.reducer == call->staged)
        return work_vector(call, comm->size + 1 + level);
    return (tensor_port_buffer){comm->partials, vector_bytes(call) * level};
}

static void add_partials(tensor_call *call, tensor_port_reduce *request, int to, int left,
                         int right)
{
    const tensor_port_buffer sources[] = {partial(call, left), partial(call, right)};
    tensor_port_reduce sum = *request;
    sum.sources = sources;
    sum.source_count = 2;
    sum.widen = sum.finish = 0;
    sum.output = partial(call, to);
    tensor_combine_run(call, &call->only, &sum);
}

void tensor_combine_prefixes(tensor_call *call, tensor_channel *channel, tensor_range range)
{
    const tensor_part *part = &call->only;
    const int behind = call->op->flow == TENSOR_FLOW_STRICTLY_UPWARDS;
    tensor_port_buffer operand;
    tensor_port_reduce request = tensor_combine_request(call, part, range.bytes);
    request.sources = &operand;
    request.source_count = 1;

    for (int rank = 0, depth = 0; rank + behind < channel->comm->size; rank++) {
        operand = source(call, part, rank, channel->in[rank].data, range.bytes);
        request.output = partial(call, depth++);
        request.widen = 1;
        request.finish = 0;
        tensor_combine_run(call, part, &request);
        for (int count = rank + 1; count % 2 == 0; count /= 2, depth--)
            add_partials(call, &request, depth - 2, depth - 2, depth - 1);

        /* Fold the stack from the right, into the place above it. */
        int sum = depth - 1;
        for (int level = depth - 2; level >= 0; level--, sum = depth)
            add_partials(call, &request, depth, level, sum);
        char *space = tensor_step_send_buffer(call, channel, rank + behind);
        operand = partial(call, sum);
        request.widen = 0;
        request.finish = 1;
        reduce_to_host(call, part, &request, space, range.bytes);
        channel->out[rank + behind] = (tensor_piece){space, range};
    }
}
