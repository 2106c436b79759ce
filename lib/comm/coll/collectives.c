/* The public collectives. Each is a row of the table, and a call that names it. */
#include "fast_path.h"

/* Two rows collide if port.h gains an operation and TENSOR_OP_FUSED does not move up. */
#pragma GCC diagnostic error "-Woverride-init"

const tensor_op tensor_ops[TENSOR_OP_COUNT] = {
    [TENSOR_PORT_BROADCAST] = {.name = "broadcast", .flow = TENSOR_FLOW_ROOT_TO_OTHERS},
    [TENSOR_PORT_REDUCE] = {"reduce", TENSOR_FLOW_TO_ROOT, .reduces = true},
    [TENSOR_PORT_ALLREDUCE] = {"allreduce", TENSOR_FLOW_ALL, .reduces = true},
    [TENSOR_PORT_SCAN] = {"scan", TENSOR_FLOW_UPWARDS, .reduces = true},
    [TENSOR_PORT_EXSCAN] = {"exscan", TENSOR_FLOW_STRICTLY_UPWARDS, .reduces = true},
    [TENSOR_PORT_GATHER] = {"gather", TENSOR_FLOW_TO_ROOT, .gathers = true},
    [TENSOR_PORT_ALLGATHER] = {"allgather", TENSOR_FLOW_ALL, .gathers = true},
    [TENSOR_PORT_SCATTER] = {"scatter", TENSOR_FLOW_FROM_ROOT, .scatters = true},
    [TENSOR_PORT_REDUCE_SCATTER] = {"reduce_scatter", TENSOR_FLOW_ALL, .reduces = true,
                                    .scatters = true},
    [TENSOR_PORT_ALLTOALL] = {"alltoall", TENSOR_FLOW_ALL, .scatters = true, .gathers = true},
    [TENSOR_PORT_BARRIER] = {.name = "barrier", .flow = TENSOR_FLOW_NONE},
    [TENSOR_OP_FUSED] = {"allreduce_group", TENSOR_FLOW_ALL, .reduces = true},
    [TENSOR_OP_SPLIT] = {.name = "comm_split", .flow = TENSOR_FLOW_NONE},
    [TENSOR_OP_EXACT] = {"allreduce_exact", TENSOR_FLOW_ALL, .reduces = true, .is_exact = true},
};

/* `verdict` is a failure that this rank has met already, with the current message. */
static tensor_status submit(tensor_comm *comm, const tensor_arguments *arguments,
                            tensor_status verdict, tensor_request **handle)
{
    const tensor_op *op = &tensor_ops[arguments->op];
    tensor_request *request;
    const tensor_status status =
        tensor_request_new(&request, &tensor_collective_kind, op->name, comm, handle);
    if (status)
        return status;
    tensor_call *call = (tensor_call *)request;
    call->op = op;
    tensor_call_note(call, verdict);
    tensor_call_note(call, tensor_check_call(call, arguments));
    tensor_call_ready(call);
    if (call->staged)
        tensor_request_follow(request, call->staged, &call->fence);
    return tensor_request_submit(request, handle);
}

TENSOR_INLINE tensor_status single(tensor_comm *comm, int op, tensor_t *output,
                                   const tensor_t *input, tensor_reduction reduction, int root,
                                   const tensor_coll_options *options, tensor_request **request)
{
    if (!request && tensor_try_fast_path(comm, op, output, input, reduction, root, options))
        return TENSOR_OK;
    const tensor_arguments arguments = {op, 1, &output, &input, reduction, root, options};
    return submit(comm, &arguments, TENSOR_OK, request);
}

tensor_status tensor_reduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, int root,
                            const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_REDUCE, output, input, reduction, root, options, request);
}

tensor_status tensor_allreduce(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               tensor_reduction reduction, const tensor_coll_options *options,
                               tensor_request **request)
{
    return single(comm, TENSOR_PORT_ALLREDUCE, output, input, reduction, 0, options, request);
}

tensor_status tensor_allreduce_group(tensor_comm *comm, int count, tensor_t *const *outputs,
                                     tensor_t *const *inputs, tensor_reduction reduction,
                                     const tensor_coll_options *options, tensor_request **request)
{
    const tensor_arguments arguments = {.op = TENSOR_OP_FUSED,
                                        .count = count,
                                        .outputs = outputs,
                                        .inputs =
                                            (const tensor_t *const *)(inputs ? inputs : outputs),
                                        .reduction = reduction,
                                        .options = options};
    return submit(comm, &arguments, TENSOR_OK, request);
}

tensor_status tensor_scan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                          tensor_reduction reduction, const tensor_coll_options *options,
                          tensor_request **request)
{
    return single(comm, TENSOR_PORT_SCAN, output, input, reduction, 0, options, request);
}

tensor_status tensor_exscan(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                            tensor_reduction reduction, const tensor_coll_options *options,
                            tensor_request **request)
{
    return single(comm, TENSOR_PORT_EXSCAN, output, input, reduction, 0, options, request);
}

tensor_status tensor_reduce_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                    tensor_reduction reduction, const tensor_coll_options *options,
                                    tensor_request **request)
{
    return single(comm, TENSOR_PORT_REDUCE_SCATTER, output, input, reduction, 0, options, request);
}

tensor_status tensor_broadcast(tensor_comm *comm, tensor_t *tensor, int root,
                               const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_BROADCAST, tensor, tensor, 0, root, options, request);
}

tensor_status tensor_gather(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                            const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_GATHER, output, input, 0, root, options, request);
}

tensor_status tensor_allgather(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                               const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_ALLGATHER, output, input, 0, 0, options, request);
}

tensor_status tensor_scatter(tensor_comm *comm, tensor_t *output, const tensor_t *input, int root,
                             const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_SCATTER, output, input, 0, root, options, request);
}

tensor_status tensor_alltoall(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                              const tensor_coll_options *options, tensor_request **request)
{
    return single(comm, TENSOR_PORT_ALLTOALL, output, input, 0, 0, options, request);
}

tensor_status tensor_barrier(tensor_comm *comm, tensor_request **request)
{
    return submit(comm, &(tensor_arguments){.op = TENSOR_PORT_BARRIER}, TENSOR_OK, request);
}

tensor_status tensor_split_barrier(tensor_comm *comm, tensor_status status)
{
    return submit(comm, &(tensor_arguments){.op = TENSOR_OP_SPLIT}, status, NULL);
}
