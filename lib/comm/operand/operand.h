/* A call's tensors as runs of bytes, whatever their strides and wherever their memory is. */
#ifndef TENSOR_COMM_OPERAND_H
#define TENSOR_COMM_OPERAND_H

#include "range.h"

/* A device is plain if the host and the port can both use any of its addresses at any time. Any
 * other device is staged: its bytes are copied through pinned host memory. */
static inline bool tensor_device_is_plain(const tensor_device *device)
{
    return tensor_device_has(device, TENSOR_PORT_HOST_MEMORY) && !device->port.synchronize &&
           device->info.alignment == 1;
}

typedef struct tensor_operand {
    tensor_t view; /* Its storage is null if this rank has no such tensor. */
    int64_t bytes;
    bool dense;
    bool cuda_aware;      /* MPI takes CUDA addresses. */
    char *host;           /* The first byte, if the view is dense and its device plain. */
    char *mpi_address;    /* The first byte, if the view is dense and MPI can address it. */
    tensor_t *target;     /* For an output: the caller's tensor. */
    tensor_fit fit;       /* Under way while fit.target is set. */
    tensor_storage *held; /* The caller's storage, once it is held. */
    tensor_t packed;      /* A dense copy for a port's own collectives, if its storage is set. */
} tensor_operand;

static inline bool tensor_operand_exists(const tensor_operand *operand)
{
    return operand->view.storage != NULL;
}

static inline tensor_device *tensor_operand_device(const tensor_operand *operand)
{
    return operand->view.storage->device;
}

/* Whether MPI may be given addresses on a staged operand's device. */
bool tensor_mpi_can_address(const tensor_operand *operand);

/* `tensor` may be null. Every operand that is begun must be ended. */
void tensor_operand_begin(tensor_operand *operand, const tensor_t *tensor, bool cuda_aware);
/* Keeps the storage alive, and at its size, until the end. */
void tensor_operand_hold(tensor_operand *operand);
/* Gives an output this shape. The caller's tensor follows only if the end commits. */
tensor_status tensor_operand_fit(tensor_operand *output, tensor_operand *input, int ndim,
                                 const int64_t *shape);
void tensor_operand_end(tensor_operand *operand, bool commit);

/* Copy a range, in row-major order, to or from dense host memory. On a staged device the copy is
 * only queued, and a strided view passes through `work`: device memory as long as the range. */
tensor_status tensor_operand_load(const tensor_operand *operand, tensor_range range, char *to,
                                  tensor_storage *work);
tensor_status tensor_operand_store(const tensor_operand *operand, tensor_range range,
                                   const char *from, tensor_storage *work);
/* Stores a range that is already in `work`, at `offset`. */
tensor_status tensor_operand_spread(const tensor_operand *operand, tensor_range range,
                                    tensor_storage *work, int64_t offset);

/* For a port's own collectives, which take dense, aligned buffers. `reserve` makes room for a copy
 * if one is needed or `always`; `pack` fills it and `unpack` empties it. */
tensor_status tensor_operand_reserve(tensor_operand *operand, bool always);
tensor_status tensor_operand_pack(const tensor_operand *operand);
tensor_status tensor_operand_unpack(const tensor_operand *operand);
tensor_port_buffer tensor_operand_buffer(const tensor_operand *operand);

#endif
