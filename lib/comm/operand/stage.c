#include "stage.h"

static void drop(tensor_storage **storage)
{
    tensor_storage_release(*storage);
    *storage = NULL;
}

static tensor_status reserve(tensor_storage **storage, tensor_device *device,
                             tensor_device *pinned_for, int64_t bytes)
{
    const tensor_storage *old = *storage;
    if (old && old->device == device && old->pinned_for == pinned_for &&
        old->bytes >= (size_t)bytes)
        return TENSOR_OK;
    drop(storage);
    if (!bytes || (device->is_host && !pinned_for))
        return tensor_storage_new(storage, device, pinned_for, (size_t)bytes);
    return tensor_storage_borrow(storage, pinned_for ? pinned_for : device, pinned_for != NULL,
                                 (size_t)bytes);
}

tensor_status tensor_stage_reserve(tensor_stage *stage, tensor_device *device, int64_t host_bytes,
                                   int64_t work_bytes)
{
    const bool staged = !tensor_device_is_plain(device);
    tensor_device *host = NULL;
    tensor_status status = tensor_device_resolve(&host);
    if (!status)
        status = reserve(&stage->host, host, staged ? device : NULL, host_bytes);
    if (!status && staged)
        status = reserve(&stage->work, device, NULL, work_bytes);
    return status;
}

void tensor_stage_release(tensor_stage *stage)
{
    drop(&stage->host);
    drop(&stage->work);
}
