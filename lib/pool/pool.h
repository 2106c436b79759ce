/* Between the public pooling calls and a port: resolve, check, dispatch. */
#ifndef TENSOR_POOL_INTERNAL_H
#define TENSOR_POOL_INTERNAL_H

#include "core/core.h"

#include <tensor/pool.h>

/* The tensors of one request, in the order of the arrays in tensor_port_pool. */
enum {
    TENSOR_ROLE_INPUT,
    TENSOR_ROLE_OUTPUT,
    TENSOR_ROLE_INDICES,
    TENSOR_ROLE_GRAD_OUTPUT,
    TENSOR_ROLE_GRAD_INPUT,
    TENSOR_ROLE_COUNT
};

/* resolve.c */

/* Checks options against the input's shape, and fills in all of a request but its type and arrays.
 */
tensor_status tensor_pool_resolve(tensor_port_pool *request, tensor_port_pool_pass pass, int ndim,
                                  const int64_t *shape, const tensor_pool_options *options);
/* Checks what depends on the type, and sets it. */
tensor_status tensor_pool_set_dtype(tensor_port_pool *request, tensor_dtype dtype);
/* The shape on the output side of the request, in its layout. */
void tensor_pool_output_shape(const tensor_port_pool *request, int64_t *shape);

/* empty_window.c */

/* The first window of a fixed axis that holds no input cell, or -1. Takes logarithmic time. */
int64_t tensor_pool_empty_window(const tensor_port_axis *axis);

/* indices.c */

/* Refuses an index outside its plane (unpool) or its window (backward). */
tensor_status tensor_pool_check_indices(const tensor_port_pool *request, const tensor_t *indices);

/* dispatch.c */

/* A tensor of the request as [N, C, D, H, W]. */
tensor_port_array tensor_pool_array(const tensor_port_pool *request, const tensor_t *tensor);
/* Checks any indices that are read, and hands the request to the port, packing what it cannot take.
 * Unused roles are null. */
tensor_status tensor_pool_dispatch(tensor_port_pool *request,
                                   const tensor_t *const tensors[TENSOR_ROLE_COUNT]);

#endif
