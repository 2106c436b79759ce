/* The public call. A small blocking one takes the fast path, with the words and the vote that the
 * full path would send. */
#include "comm/coll/fast_path.h"
#include "core/float_mode.h"
#include "exact.h"

/* If the fast path gives up, the full path adds these values again. */
enum { FAST_VALUES = 256 };

static bool suits_fast_path(const tensor_t *output, const tensor_t *input, const char *out,
                            const char *in, tensor_reduction reduction)
{
    if (!in || !out || output->storage->read_only || output->dtype != input->dtype ||
        !tensor_reduction_applies(&tensor_ops[TENSOR_OP_EXACT], reduction, input->dtype) ||
        output->numel > TENSOR_EXACT_NARROW || input->numel > FAST_VALUES ||
        !tensor_has_shape(output, input->ndim - 1, input->shape + 1))
        return false;
    const int64_t size = (int64_t)tensor_dtype_size(input->dtype);
    const int64_t apart = (int64_t)((uintptr_t)out - (uintptr_t)in);
    return apart >= input->numel * size || -apart >= output->numel * size;
}

static bool try_fast_path(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                          tensor_reduction reduction, const tensor_coll_options *options)
{
    if (!fast_path_is_open(comm, options))
        return false;
    const char *in = fast_path_address(comm, input);
    char *out = fast_path_address(comm, output);
    if (!suits_fast_path(output, input, out, in, reduction))
        return false;

    const tensor_dtype dtype = input->dtype;
    const tensor_float_mode mode = tensor_float_mode_enter();
    tensor_sums sums;
    tensor_sums_begin(&sums, comm, tensor_whole_layout(comm, dtype), output->numel);
    tensor_sums_add(&sums, tensor_widen(comm, in, dtype, input->numel), input->shape[0]);
    tensor_sums_seal(&sums, false);

    const int64_t *all = comm->exact->opening;
    const uint64_t terms =
        tensor_hash_shape(tensor_hash_choices(TENSOR_OP_EXACT, dtype, reduction, 0),
                          &tensor_ops[TENSOR_OP_EXACT], input->ndim, input->shape);
    const bool done =
        tensor_try_fast_sum(comm, comm->exact->opening, comm->exact->words, sums.words, terms);
    if (done) {
        tensor_sums_round(&sums, all, dtype, reduction);
        tensor_narrow_values(comm, out, dtype, sums.columns);
    }
    tensor_float_mode_leave(mode);
    return done;
}

tensor_status tensor_allreduce_exact(tensor_comm *comm, tensor_t *output, const tensor_t *input,
                                     tensor_reduction reduction, const tensor_coll_options *options,
                                     tensor_request **request)
{
    if (!request && try_fast_path(comm, output, input, reduction, options))
        return TENSOR_OK;
    const tensor_op *op = &tensor_ops[TENSOR_OP_EXACT];
    tensor_request *made;
    const tensor_status status =
        tensor_request_new(&made, &tensor_exact_kind, op->name, comm, request);
    if (status)
        return status;
    tensor_exact_call *exact = (tensor_exact_call *)made;
    const tensor_arguments arguments = {TENSOR_OP_EXACT, 1, &output, &input, reduction, 0, options};
    exact->inner.op = op;
    tensor_call_note(&exact->inner, tensor_check_call(&exact->inner, &arguments));
    tensor_exact_ready(exact);
    return tensor_request_submit(made, request);
}
