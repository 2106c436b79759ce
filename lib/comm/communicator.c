/* What a communicator says of itself. comm/setup makes and frees it. */
#include "communicator.h"

int tensor_comm_rank(const tensor_comm *comm)
{
    return comm->rank;
}

int tensor_comm_size(const tensor_comm *comm)
{
    return comm->size;
}

const char *tensor_comm_transport(const tensor_comm *comm)
{
    if (comm->offloaded)
        return "port";
    /* "window" is the released name for shared memory. */
    return tensor_on_one_host(comm) ? "window" : "messages";
}

tensor_status tensor_comm_check_device(const tensor_comm *comm, const tensor_t *tensor)
{
    const tensor_device *device = tensor->storage->device;
    if (comm->offloaded && device != comm->options.device)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "a tensor is not on the communicator's device, of port %s",
                           comm->options.device->port.name);
    if (!comm->offloaded && !tensor_device_has(device, TENSOR_PORT_LIBRARY_COLLECTIVES))
        return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                           "port %s does not use the library's collectives, and the communicator "
                           "was not made with its device",
                           device->port.name);
    return tensor_device_may_wait(device);
}
