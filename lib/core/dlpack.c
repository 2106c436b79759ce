/* DLPack import and export. */
#include "config.h"
#include "core.h"

#include <tensor/dlpack.h>

#ifdef HAVE_DLPACK_DLPACK_H

#include <dlpack/dlpack.h>
#include <stdlib.h>

/* Older headers lack kDLBool, of version 0.8, and kDLFloat8_e4m3fn and kDLFloat8_e5m2, of 1.1. */
enum { BOOL_CODE = 6, F8E4M3_CODE = 10, F8E5M2_CODE = 12 };

/* Headers before version 1.0 lack the versioned form. Its layout is fixed for all of 1.x, so a
 * library that was built with such a header still serves programs that have a newer one. */
#ifndef DLPACK_FLAG_BITMASK_READ_ONLY
#define DLPACK_FLAG_BITMASK_READ_ONLY 1
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif
typedef struct DLManagedTensorVersioned versioned;

static uint8_t dlpack_code(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16:
    case TENSOR_F32:
    case TENSOR_F64: return kDLFloat;
    case TENSOR_BF16: return kDLBfloat;
    case TENSOR_I8:
    case TENSOR_I16:
    case TENSOR_I32:
    case TENSOR_I64: return kDLInt;
    case TENSOR_U8:
    case TENSOR_U16:
    case TENSOR_U32:
    case TENSOR_U64: return kDLUInt;
    case TENSOR_F8E4M3: return F8E4M3_CODE;
    case TENSOR_F8E5M2: return F8E5M2_CODE;
    case TENSOR_BOOL: break;
    }
    return BOOL_CODE;
}

static DLDataType dlpack_type(tensor_dtype dtype)
{
    return (DLDataType){dlpack_code(dtype), 8 * tensor_dtype_size(dtype), 1};
}

/* ---- Import ---- */

static tensor_status find_dtype(DLDataType type, tensor_dtype *dtype)
{
    for (*dtype = 0; type.lanes == 1 && tensor_dtype_is_valid(*dtype); ++*dtype)
        if (dlpack_type(*dtype).code == type.code && dlpack_type(*dtype).bits == type.bits)
            return TENSOR_OK;
    return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                       "no data type matches DLPack's code %d with %d bits and %d lanes", type.code,
                       type.bits, type.lanes);
}

static const char *name_place(int type)
{
    static const char *const names[] = {[kDLCPU] = "host",
                                        [kDLCUDA] = "CUDA",
                                        [kDLCUDAHost] = "pinned CUDA",
                                        [kDLOpenCL] = "OpenCL",
                                        [kDLVulkan] = "Vulkan",
                                        [kDLMetal] = "Metal",
                                        [kDLROCM] = "ROCm",
                                        [kDLROCMHost] = "pinned ROCm",
                                        [kDLCUDAManaged] = "managed CUDA"};
    return (size_t)type < sizeof names / sizeof *names && names[type] ? names[type] : "foreign";
}

/* Pinned memory counts as host memory. Managed memory also counts as that of any CUDA device. */
static tensor_status check_place(DLDevice place, const tensor_device *device)
{
    const int type = (int)place.device_type, own = device->info.dlpack_type;
    const bool host_reaches =
        type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged;
    if (own == kDLCPU ? host_reaches
                      : (own && type == own && place.device_id == device->index) ||
                            (own == kDLCUDA && type == kDLCUDAManaged))
        return TENSOR_OK;
    return tensor_fail(TENSOR_ERR_ARGUMENT,
                       "%s memory, on DLPack device %d of type %d, is not on device %d of port %s",
                       name_place(type), place.device_id, type, device->index, device->port.name);
}

static tensor_status import(tensor_t **tensor, tensor_device *device, const DLTensor *given,
                            void (*release)(void *managed), void *managed)
{
    void *data = given->data ? (char *)given->data + given->byte_offset : NULL;
    tensor_dtype dtype;
    tensor_status status;
    if ((status = tensor_device_resolve(&device)) ||
        (status = check_place(given->device, device)) ||
        (status = find_dtype(given->dtype, &dtype)) ||
        (status =
             tensor_wrap(tensor, device, data, dtype, given->ndim, given->shape, given->strides)))
        return status;
    (*tensor)->storage->release = release;
    (*tensor)->storage->release_context = managed;
    return TENSOR_OK;
}

static void release_import(void *context)
{
    DLManagedTensor *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

static void release_versioned_import(void *context)
{
    versioned *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

tensor_status tensor_from_dlpack(tensor_t **tensor, tensor_device *device, DLManagedTensor *managed)
{
    if (!managed)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the DLPack tensor is null");
    return import(tensor, device, &managed->dl_tensor, release_import, managed);
}

tensor_status tensor_from_dlpack_versioned(tensor_t **tensor, tensor_device *device,
                                           versioned *managed)
{
    if (!managed)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the DLPack tensor is null");
    if (managed->version.major != 1)
        return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                           "the DLPack tensor has version %u.%u, and this library reads 1.x",
                           managed->version.major, managed->version.minor);
    const tensor_status status =
        import(tensor, device, &managed->dl_tensor, release_versioned_import, managed);
    if (!status)
        (*tensor)->storage->read_only = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    return status;
}

/* ---- Export ---- */

/* An exported tensor, in either the plain or the versioned form. */
typedef struct exported {
    DLManagedTensor plain;
    versioned versioned;
    tensor_t view;
} exported;

static void release_export(exported *e)
{
    tensor_storage_unhold(e->view.storage);
    free(e);
}

static void delete_plain(DLManagedTensor *managed)
{
    release_export(managed->manager_ctx);
}

static void delete_versioned(versioned *managed)
{
    release_export(managed->manager_ctx);
}

static tensor_status share(exported **made, const void *result, const tensor_t *tensor)
{
    if (!result || !tensor)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the tensor, or the place for its export, is null");
    tensor_device *device = tensor->storage->device;
    if (!device->info.dlpack_type || (tensor->numel && !tensor_data(tensor)))
        return tensor_fail(TENSOR_ERR_UNSUPPORTED,
                           "port %s has no DLPack device type, or no addresses", device->port.name);
    const tensor_status status = tensor_device_synchronize(device);
    if (status)
        return status;
    exported *e = *made = malloc(sizeof *e);
    if (!e)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for a DLPack tensor");
    e->view = *tensor;
    const DLTensor described = {.data = tensor_data(tensor),
                                .device = {(DLDeviceType)device->info.dlpack_type, device->index},
                                .ndim = tensor->ndim,
                                .dtype = dlpack_type(tensor->dtype),
                                .shape = e->view.shape,
                                .strides = e->view.strides};
    const uint64_t flags = tensor->storage->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    e->plain = (DLManagedTensor){described, e, delete_plain};
    const uint32_t minor = described.dtype.code > BOOL_CODE; /* The least that has the code. */
    e->versioned = (versioned){{1, minor}, e, delete_versioned, flags, described};
    tensor_storage_hold(tensor->storage);
    return TENSOR_OK;
}

tensor_status tensor_to_dlpack(DLManagedTensor **managed, const tensor_t *tensor)
{
    if (tensor && tensor->storage->read_only)
        return tensor_fail(TENSOR_ERR_ARGUMENT,
                           "the tensor is read-only, which only DLPack's versioned form can say");
    exported *made;
    const tensor_status status = share(&made, managed, tensor);
    if (!status)
        *managed = &made->plain;
    return status;
}

tensor_status tensor_to_dlpack_versioned(versioned **managed, const tensor_t *tensor)
{
    exported *made;
    const tensor_status status = share(&made, managed, tensor);
    if (!status)
        *managed = &made->versioned;
    return status;
}

#else

static tensor_status not_built(void)
{
    return tensor_fail(TENSOR_ERR_UNSUPPORTED, "libtensor was built without dlpack/dlpack.h");
}

tensor_status tensor_from_dlpack(tensor_t **tensor, tensor_device *device,
                                 struct DLManagedTensor *managed)
{
    (void)tensor, (void)device, (void)managed;
    return not_built();
}

tensor_status tensor_from_dlpack_versioned(tensor_t **tensor, tensor_device *device,
                                           struct DLManagedTensorVersioned *managed)
{
    (void)tensor, (void)device, (void)managed;
    return not_built();
}

tensor_status tensor_to_dlpack(struct DLManagedTensor **managed, const tensor_t *tensor)
{
    (void)managed, (void)tensor;
    return not_built();
}

tensor_status tensor_to_dlpack_versioned(struct DLManagedTensorVersioned **managed,
                                         const tensor_t *tensor)
{
    (void)managed, (void)tensor;
    return not_built();
}

#endif
