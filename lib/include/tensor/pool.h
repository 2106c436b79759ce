/* Pooling over 1, 2 or 3 spatial axes. tensor.h gives the conventions.
 *
 * The tensors of a call are on one device and of one type, except for indices, which are i64.
 * They may have any strides. An output may overlap no other tensor of the call.
 *
 * The type is a float, i8, u8, i16 or i32. Integers have no Lp.
 */
#ifndef TENSOR_POOL_H
#define TENSOR_POOL_H

#include <tensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each list has one entry per spatial axis, outermost first, and starts as TENSOR_AUTO. An entry
 * that does not apply to the window, the padding or the tensor's rank must stay so. */
typedef struct tensor_pool_options {
    size_t size;
    tensor_pool_mode mode;  /* Default: max. */
    tensor_layout layout;   /* Default: channels first. */
    tensor_window window;   /* Default: fixed. */
    tensor_padding padding; /* Default: valid. */

    int64_t kernel[TENSOR_MAX_SPATIAL];      /* Required for a fixed window. */
    int64_t stride[TENSOR_MAX_SPATIAL];      /* Default: the kernel. */
    int64_t dilation[TENSOR_MAX_SPATIAL];    /* Default: 1. */
    int64_t pad_begin[TENSOR_MAX_SPATIAL];   /* With TENSOR_PAD_EXPLICIT. Default: 0. */
    int64_t pad_end[TENSOR_MAX_SPATIAL];     /* Likewise. */
    int64_t output_size[TENSOR_MAX_SPATIAL]; /* Required for an adaptive window and for unpool. */

    bool ceil_mode;     /* Round the output size up. */
    bool include_pad;   /* An average counts declared padding. */
    int32_t zero_point; /* Of an integer average. Default: 0. */
    int64_t divisor;    /* Of an average, in place of the cell count. Default: TENSOR_AUTO. */
    double p;           /* Of Lp: from 1 to INFINITY, the largest magnitude. Default: 2. */

    /* An integer average can requantise. Its result is
     *     round((sum - zero_point * input cells) * rescale / divisor) + output_zero_point
     * computed exactly, with halves to even, and saturated. Both zero points must fit the type.
     * Once rounded, the rescale must be finite and above 0. Other modes ignore all three. */
    double rescale; /* The input's scale over the output's. Rounded to f32. Default: 1. */
    int64_t output_zero_point; /* Default: TENSOR_AUTO, which means zero_point. */
} tensor_pool_options;

void tensor_pool_options_init(tensor_pool_options *options, size_t size);

/* The shape that tensor_pool() would give, in `ndim` entries. */
tensor_status tensor_pool_shape(int64_t *output_shape, int ndim, const int64_t *input_shape,
                                const tensor_pool_options *options);

/* `indices` is optional, and for max only: the position of each result in its (batch, channel)
 * plane, row-major in either layout. */
tensor_status tensor_pool(tensor_t *output, tensor_t *indices, const tensor_t *input,
                          const tensor_pool_options *options);

/* The gradient of tensor_pool(), for floats of 16 bits or more. Max needs the forward call's
 * `indices`, and Lp its `input`. Without `input`, `grad_input` must already have the input's shape.
 */
tensor_status tensor_pool_backward(tensor_t *grad_input, const tensor_t *grad_output,
                                   const tensor_t *input, const tensor_t *indices,
                                   const tensor_pool_options *options);

/* Writes each value at its index and 0 elsewhere. Reads only `layout` and `output_size`. */
tensor_status tensor_unpool(tensor_t *output, const tensor_t *values, const tensor_t *indices,
                            const tensor_pool_options *options);

#ifdef __cplusplus
}
#endif

#endif
