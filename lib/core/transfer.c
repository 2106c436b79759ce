/* Routes a copy between any two tensors: through their port if it can, else through the host. */
#include "core.h"

static tensor_device *device_of(const tensor_t *tensor)
{
    return tensor->storage->device;
}

static bool host_can_read(const tensor_t *tensor)
{
    return tensor_device_has(device_of(tensor), TENSOR_PORT_HOST_MEMORY);
}

/* A bool is never a plain move, since it must come out as 0 or 1. */
static bool is_plain_move(const tensor_t *to, const tensor_t *from)
{
    return to->dtype == from->dtype && to->dtype != TENSOR_BOOL && tensor_is_contiguous(to) &&
           tensor_is_contiguous(from);
}

/* TENSOR_ERR_UNSUPPORTED means that the host must do it. */
static tensor_status copy_on_device(const tensor_t *to, const tensor_t *from)
{
    tensor_device *device = device_of(to);
    if (is_plain_move(to, from) && device->port.copy) {
        const tensor_port_call call = tensor_device_call(device);
        tensor_device_count_work(device, false);
        return tensor_port_result(
            device, device->port.copy(&call, tensor_buffer(to), device_of(from)->state,
                                      tensor_buffer(from), tensor_nbytes(to)));
    }
    if (device != device_of(from) || !tensor_is_aligned(to) || !tensor_is_aligned(from))
        return TENSOR_ERR_UNSUPPORTED;
    return tensor_run_elementwise(&(tensor_port_elementwise){.op = TENSOR_PORT_COPY}, to, from);
}

/* ---- Through the host ---- */

/* A tensor as the host sees it. If the host cannot read the tensor, `view` is a copy. */
typedef struct mirror {
    tensor_t view;
    tensor_storage alias;      /* The storage of `view` when it is not a copy. */
    tensor_t copy;             /* The bytes that `view` spans. */
    tensor_t packed;           /* A dense stand-in on the device, for a strided tensor. */
    tensor_port_buffer remote; /* Where `copy` lies on the device. */
} mirror;

static tensor_status wait_after(tensor_device *device, tensor_status status)
{
    return status ? status : tensor_device_synchronize(device);
}

/* Packing on the device avoids transferring the gaps between elements. An output is packed too, to
 * find out early whether the port can copy it. */
static tensor_status try_packing(mirror *m, const tensor_t *tensor)
{
    tensor_status status =
        tensor_temporary(&m->packed, device_of(tensor), tensor->dtype, tensor->ndim, tensor->shape);
    if (!status)
        status = copy_on_device(&m->packed, tensor);
    if (status != TENSOR_ERR_UNSUPPORTED)
        return status;
    tensor_storage_release(m->packed.storage);
    m->packed.storage = NULL;
    tensor_device_count_work(device_of(tensor), true);
    return TENSOR_OK;
}

static tensor_status mirror_open(mirror *m, const tensor_t *tensor, bool is_output)
{
    tensor_device *host = NULL, *device = device_of(tensor);
    tensor_status status = tensor_device_resolve(&host);
    if (status)
        return status;
    if (host_can_read(tensor)) {
        m->alias = (tensor_storage){.device = host, .memory = tensor->storage->memory};
        m->view = *tensor;
        m->view.storage = &m->alias;
        return tensor_device_synchronize(device);
    }
    if (!tensor_is_contiguous(tensor) && (status = try_packing(m, tensor)))
        return status;
    m->view = m->packed.storage ? m->packed : *tensor;

    int64_t low, high;
    tensor_span(&m->view, &low, &high);
    const int64_t bytes = high - low;
    m->remote = (tensor_port_buffer){m->view.storage->memory, m->view.offset + low};
    if ((status = tensor_temporary(&m->copy, host, TENSOR_U8, 1, &bytes)))
        return status;
    m->view.storage = m->copy.storage;
    m->view.offset = -low;
    if (is_output && tensor_is_contiguous(&m->view))
        return TENSOR_OK;
    return wait_after(device,
                      tensor_device_download(device, m->copy.storage->memory, m->remote, bytes));
}

static tensor_status mirror_write_back(const mirror *m, const tensor_t *tensor)
{
    if (!m->copy.storage)
        return TENSOR_OK;
    tensor_device *device = device_of(tensor);
    tensor_status status = wait_after(
        device, tensor_device_upload(device, m->remote, m->copy.storage->memory, m->copy.numel));
    if (!status && m->packed.storage)
        status = copy_on_device(tensor, &m->packed);
    return status;
}

static void mirror_close(const mirror *m)
{
    tensor_storage_release(m->packed.storage);
    tensor_storage_release(m->copy.storage);
}

static tensor_status copy_on_host(const tensor_t *to, const tensor_t *from)
{
    mirror source = {.copy.storage = NULL}, target = {.copy.storage = NULL};
    tensor_status status;
    if (!(status = tensor_device_may_wait(device_of(to))) &&
        !(status = mirror_open(&source, from, false)) &&
        !(status = mirror_open(&target, to, true)) &&
        !(status = copy_on_device(&target.view, &source.view)))
        status = mirror_write_back(&target, to);
    mirror_close(&source);
    mirror_close(&target);
    return tensor_device_settle(device_of(to), status);
}

/* ---- Choosing the route ---- */

tensor_status tensor_transfer_start(const tensor_t *to, const tensor_t *from,
                                    tensor_device **pending)
{
    tensor_device *target = device_of(to), *source = device_of(from);
    *pending = target;
    if (to->numel == 0)
        return TENSOR_OK;
    tensor_status status;
    const bool downloads = host_can_read(to) && !host_can_read(from);
    if (source != target && ((status = tensor_device_may_wait(downloads ? source : target)) ||
                             (status = tensor_device_synchronize(downloads ? target : source))))
        return status;

    if (is_plain_move(to, from) && host_can_read(to) != host_can_read(from)) {
        *pending = host_can_read(to) ? source : target;
        tensor_device_count_work(*pending, false);
        return host_can_read(to) ? tensor_device_download(source, tensor_data(to),
                                                          tensor_buffer(from), tensor_nbytes(to))
                                 : tensor_device_upload(target, tensor_buffer(to),
                                                        tensor_data(from), tensor_nbytes(to));
    }
    if (source->table == target->table &&
        (status = copy_on_device(to, from)) != TENSOR_ERR_UNSUPPORTED)
        return status;
    if (source == target)
        tensor_device_count_work(target, true);
    return copy_on_host(to, from);
}

tensor_status tensor_transfer(const tensor_t *to, const tensor_t *from)
{
    tensor_device *pending;
    const tensor_status status = tensor_transfer_start(to, from, &pending);
    return device_of(to) == device_of(from) ? status : wait_after(pending, status);
}
