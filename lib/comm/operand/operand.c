#include "operand.h"

enum { DLPACK_CUDA = 2 };

bool tensor_mpi_can_address(const tensor_operand *operand)
{
    const tensor_device *device = tensor_operand_device(operand);
    return operand->cuda_aware && device->info.dlpack_type == DLPACK_CUDA && device->port.address;
}

static void describe(tensor_operand *operand, const tensor_t *view)
{
    const tensor_storage *storage = view->storage;
    operand->view = *view;
    operand->bytes = view->numel * (int64_t)tensor_dtype_size(view->dtype);
    operand->dense = tensor_is_contiguous(view);
    operand->host = operand->mpi_address = NULL;
    if (!operand->dense || !operand->bytes)
        return;
    if (tensor_device_is_plain(storage->device))
        operand->mpi_address = operand->host = tensor_port_pointer(tensor_buffer(view));
    else if (tensor_mpi_can_address(operand))
        operand->mpi_address = tensor_storage_address(storage) + view->offset;
}

void tensor_operand_begin(tensor_operand *operand, const tensor_t *tensor, bool cuda_aware)
{
    operand->cuda_aware = cuda_aware;
    operand->target = operand->fit.target = NULL;
    operand->view.storage = operand->held = operand->packed.storage = NULL;
    operand->host = operand->mpi_address = NULL;
    operand->bytes = 0;
    if (tensor)
        describe(operand, tensor);
}

void tensor_operand_hold(tensor_operand *operand)
{
    if (operand->held || !tensor_operand_exists(operand))
        return;
    operand->held = operand->fit.target ? operand->target->storage : operand->view.storage;
    tensor_storage_hold(operand->held);
}

tensor_status tensor_operand_fit(tensor_operand *output, tensor_operand *input, int ndim,
                                 const int64_t *shape)
{
    if (tensor_has_shape(&output->view, ndim, shape))
        return tensor_check_writable(&output->view, "output");

    /* The call's own holds must not stand in the way of its resizing. */
    const int holds = output->held ? 1 + (input->held == output->held) : 0;
    for (int i = 0; i < holds; i++)
        tensor_storage_unhold(output->held);
    const tensor_status status =
        tensor_fit_begin(&output->fit, output->target, "output", ndim, shape);
    for (int i = 0; i < holds; i++)
        tensor_storage_hold(output->held);

    if (status)
        return status;
    describe(output, &output->fit.view);
    /* No second resize may begin until this one has ended. */
    tensor_operand_hold(output);
    return TENSOR_OK;
}

void tensor_operand_end(tensor_operand *operand, bool commit)
{
    if (operand->packed.storage)
        tensor_storage_release(operand->packed.storage);
    if (operand->fit.target)
        tensor_fit_end(&operand->fit, commit);
    if (operand->held)
        tensor_storage_unhold(operand->held);
}

/* ---- Ranges of strided views ---- */

/* The same elements as unsigned integers, which a copy leaves bit for bit as they are. */
static tensor_t as_bits(const tensor_t *view)
{
    tensor_t bits = *view;
    bits.dtype = tensor_dtype_unsigned(view->dtype);
    return bits;
}

/* The largest box of at most `count` elements that starts at element `first`. */
static tensor_t box_at(const tensor_t *view, int64_t first, int64_t count)
{
    tensor_t box = as_bits(view);
    int64_t inner = 1;
    bool whole = true;
    for (int dim = view->ndim - 1; dim >= 0; dim--) {
        const int64_t extent = view->shape[dim], index = first % extent;
        const int64_t taken = whole ? tensor_min(extent - index, count / inner) : 1;
        box = tensor_narrow(&box, dim, index, taken);
        inner *= taken;
        whole = whole && taken == extent;
        first /= extent;
    }
    return box;
}

static tensor_status copy_boxes(const tensor_t *view, tensor_range range, tensor_storage *dense,
                                int64_t offset, bool to_view)
{
    tensor_status status = TENSOR_OK;
    for (int64_t done = 0; done < range.bytes && !status;) {
        const tensor_t box = box_at(view, tensor_elements(view->dtype, range.start + done),
                                    tensor_elements(view->dtype, range.bytes - done));
        tensor_t flat = {.storage = dense, .offset = offset + done};
        /* Part of a valid tensor, so its geometry is valid. */
        (void)tensor_set_geometry(&flat, box.dtype, box.ndim, box.shape, NULL);
        status = to_view ? tensor_transfer(&box, &flat) : tensor_transfer(&flat, &box);
        done += (int64_t)tensor_nbytes(&box);
    }
    return status;
}

static tensor_status copy_on_host(const tensor_operand *operand, tensor_range range, char *dense,
                                  bool to_view)
{
    tensor_storage storage = {
        .device = tensor_operand_device(operand), .memory = dense, .bytes = (size_t)range.bytes};
    return copy_boxes(&operand->view, range, &storage, 0, to_view);
}

static tensor_port_buffer place_of(const tensor_operand *operand, tensor_range range)
{
    return (tensor_port_buffer){operand->view.storage->memory, operand->view.offset + range.start};
}

tensor_status tensor_operand_load(const tensor_operand *operand, tensor_range range, char *to,
                                  tensor_storage *work)
{
    tensor_device *device = tensor_operand_device(operand);
    if (operand->dense)
        return tensor_device_download(device, to, place_of(operand, range), (size_t)range.bytes);
    if (tensor_device_is_plain(device))
        return copy_on_host(operand, range, to, false);
    const tensor_status status = copy_boxes(&operand->view, range, work, 0, false);
    return status ? status
                  : tensor_device_download(device, to, (tensor_port_buffer){work->memory, 0},
                                           (size_t)range.bytes);
}

tensor_status tensor_operand_store(const tensor_operand *operand, tensor_range range,
                                   const char *from, tensor_storage *work)
{
    tensor_device *device = tensor_operand_device(operand);
    if (operand->dense)
        return tensor_device_upload(device, place_of(operand, range), from, (size_t)range.bytes);
    if (tensor_device_is_plain(device))
        return copy_on_host(operand, range, (char *)from, true);
    const tensor_status status = tensor_device_upload(device, (tensor_port_buffer){work->memory, 0},
                                                      from, (size_t)range.bytes);
    return status ? status : tensor_operand_spread(operand, range, work, 0);
}

tensor_status tensor_operand_spread(const tensor_operand *operand, tensor_range range,
                                    tensor_storage *work, int64_t offset)
{
    return copy_boxes(&operand->view, range, work, offset, true);
}

/* ---- Whole tensors for a port's own collectives ---- */

tensor_status tensor_operand_reserve(tensor_operand *operand, bool always)
{
    const tensor_t *view = &operand->view;
    if (!operand->bytes || (!always && operand->dense && tensor_is_aligned(view)))
        return TENSOR_OK;
    tensor_t packed;
    const tensor_status status = tensor_temporary(&packed, tensor_operand_device(operand),
                                                  as_bits(view).dtype, view->ndim, view->shape);
    if (!status)
        operand->packed = packed;
    return status;
}

tensor_status tensor_operand_pack(const tensor_operand *operand)
{
    if (!operand->packed.storage)
        return TENSOR_OK;
    const tensor_t bits = as_bits(&operand->view);
    return tensor_transfer(&operand->packed, &bits);
}

tensor_status tensor_operand_unpack(const tensor_operand *operand)
{
    if (!operand->packed.storage)
        return TENSOR_OK;
    const tensor_t bits = as_bits(&operand->view);
    return tensor_transfer(&bits, &operand->packed);
}

tensor_port_buffer tensor_operand_buffer(const tensor_operand *operand)
{
    if (!tensor_operand_exists(operand))
        return (tensor_port_buffer){NULL, 0};
    return tensor_buffer(operand->packed.storage ? &operand->packed : &operand->view);
}
