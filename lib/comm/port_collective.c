/* Calls to a port's own collectives, which serve both collectives and point-to-point calls. */
#include "communicator.h"

tensor_status tensor_offload_check(const tensor_comm *comm, const tensor_port_collective *request)
{
    const tensor_device *device = comm->options.device;
    if (!tensor_device_knows(device, request->dtype))
        return tensor_device_predates(device, tensor_dtype_name(request->dtype));
    const tensor_status status = tensor_device_may_wait(device);
    if (status || !device->port.collective_check)
        return status;
    const tensor_port_call call = tensor_device_call(device);
    return tensor_port_answer(device, device->port.collective_check(&call, comm->group, request));
}

tensor_status tensor_offload_start(const tensor_comm *comm, tensor_offloaded *offloaded)
{
    tensor_device *device = comm->options.device;
    const tensor_port_call call = tensor_device_call(device);
    const tensor_status status = device->port.collective_start(
        &call, comm->group, &offloaded->request, &offloaded->operation);
    offloaded->running = !status;
    tensor_device_count_work(device, false);
    return tensor_port_result(device, status);
}

tensor_status tensor_offload_poll(const tensor_comm *comm, tensor_offloaded *offloaded)
{
    const tensor_device *device = comm->options.device;
    const tensor_port_call call = tensor_device_call(device);
    int32_t done = 0;
    const tensor_status status =
        device->port.collective_poll(&call, comm->group, offloaded->operation, &done);
    offloaded->running = !status && !done;
    return tensor_port_result(device, status);
}

void tensor_offload_abort(const tensor_comm *comm, const tensor_offloaded *offloaded)
{
    const tensor_device *device = comm->options.device;
    const tensor_port_call call = tensor_device_call(device);
    if (offloaded->running && device->port.collective_abort)
        device->port.collective_abort(&call, comm->group, offloaded->operation);
}
