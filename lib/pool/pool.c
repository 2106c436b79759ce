/* The public pooling calls: how their tensors must relate to each other. */
#include "pool.h"

#include <string.h>

#define REFUSE(...) tensor_fail(TENSOR_ERR_ARGUMENT, __VA_ARGS__)

static const char *const role_names[TENSOR_ROLE_COUNT] = {"input", "output", "indices",
                                                          "grad_output", "grad_input"};

typedef struct pool_call {
    const tensor_t *tensors[TENSOR_ROLE_COUNT];
    tensor_port_pool request;
    tensor_fit fits[2]; /* For the output or the input's gradient, and for the indices. */
    int64_t pooled_shape[2 + TENSOR_MAX_SPATIAL];
    int ndim;
} pool_call;

/* Clearing the whole struct would take a good part of a small call. */
static void start(pool_call *call, const tensor_t *const tensors[TENSOR_ROLE_COUNT])
{
    memcpy(call->tensors, tensors, sizeof call->tensors);
    call->fits[0].target = call->fits[1].target = NULL;
}

static tensor_status finish(pool_call *call, tensor_status status, const char *name)
{
    tensor_fit_end(&call->fits[0], !status);
    tensor_fit_end(&call->fits[1], !status);
    return tensor_explain(status, name);
}

static tensor_status require(const pool_call *call, int role)
{
    return call->tensors[role] ? TENSOR_OK : REFUSE("%s is null", role_names[role]);
}

/* Resolves the request from the tensor in role `lead`. The others must match its type and
 * device. */
static tensor_status begin(pool_call *call, tensor_port_pool_pass pass, int lead,
                           const tensor_pool_options *options)
{
    const tensor_t *model = call->tensors[lead];
    tensor_status status;
    if ((status = tensor_pool_resolve(&call->request, pass, model->ndim, model->shape, options)) ||
        (status = tensor_pool_set_dtype(&call->request, model->dtype)))
        return status;
    call->ndim = model->ndim;
    tensor_pool_output_shape(&call->request, call->pooled_shape);

#pragma GCC unroll 5
    for (int role = 0; role < TENSOR_ROLE_COUNT; role++) {
        const tensor_t *tensor = call->tensors[role];
        const tensor_dtype dtype = role == TENSOR_ROLE_INDICES ? TENSOR_I64 : model->dtype;
        if (tensor && tensor->dtype != dtype)
            return REFUSE("the type of %s is %s, and must be %s", role_names[role],
                          tensor_dtype_name(tensor->dtype), tensor_dtype_name(dtype));
        if (tensor && tensor->storage->device != model->storage->device)
            return REFUSE("%s and %s are on different devices", role_names[role], role_names[lead]);
    }
    if (call->tensors[TENSOR_ROLE_INDICES] && call->request.mode != TENSOR_POOL_MAX)
        return REFUSE("only max pooling has indices");
    return TENSOR_OK;
}

static tensor_status check_shape(const pool_call *call, int role, const int64_t *shape)
{
    const tensor_t *tensor = call->tensors[role];
    if (!tensor || tensor_has_shape(tensor, call->ndim, shape))
        return TENSOR_OK;
    return REFUSE("the shape of %s is %s, and must be %s", role_names[role],
                  tensor_format_shape(tensor->ndim, tensor->shape).text,
                  tensor_format_shape(call->ndim, shape).text);
}

/* Fits an output, and lets the fitted view take its role. An output that changes shape may not even
 * share storage with another tensor, since growing would overwrite all of it. */
static tensor_status fit_output(pool_call *call, int role, tensor_t *output, const int64_t *shape)
{
    tensor_fit *const fit = &call->fits[role == TENSOR_ROLE_INDICES];
    const tensor_status status = tensor_fit_begin(fit, output, role_names[role], call->ndim, shape);
    if (status)
        return status;
    const bool grows = fit->view.storage != output->storage;
#pragma GCC unroll 5
    for (int other = 0; other < TENSOR_ROLE_COUNT; other++) {
        const tensor_t *tensor = call->tensors[other];
        if (other != role && tensor &&
            (grows ? tensor->storage == output->storage : tensor_overlap(&fit->view, tensor)))
            return REFUSE("%s and %s overlap", role_names[role], role_names[other]);
    }
    call->tensors[role] = &fit->view;
    return TENSOR_OK;
}

tensor_status tensor_pool_shape(int64_t *output_shape, int ndim, const int64_t *input_shape,
                                const tensor_pool_options *options)
{
    tensor_t checked = {0};
    tensor_port_pool request;
    tensor_status status;
    if (!output_shape)
        status = REFUSE("there is nowhere to put the shape");
    else if (!(status = tensor_set_geometry(&checked, TENSOR_U8, ndim, input_shape, NULL)) &&
             !(status =
                   tensor_pool_resolve(&request, TENSOR_PORT_FORWARD, ndim, input_shape, options)))
        tensor_pool_output_shape(&request, output_shape);
    return tensor_explain(status, "pool");
}

tensor_status tensor_pool(tensor_t *output, tensor_t *indices, const tensor_t *input,
                          const tensor_pool_options *options)
{
    pool_call call;
    start(&call, (const tensor_t *[]){input, output, indices, NULL, NULL});
    tensor_status status;
    if (!(status = require(&call, TENSOR_ROLE_INPUT)) &&
        !(status = require(&call, TENSOR_ROLE_OUTPUT)) &&
        !(status = begin(&call, TENSOR_PORT_FORWARD, TENSOR_ROLE_INPUT, options)))
        status = fit_output(&call, TENSOR_ROLE_OUTPUT, output, call.pooled_shape);
    if (!status && indices)
        status = fit_output(&call, TENSOR_ROLE_INDICES, indices, call.pooled_shape);
    if (!status)
        status = tensor_pool_dispatch(&call.request, call.tensors);
    return finish(&call, status, "pool");
}

static tensor_status run_backward(pool_call *call)
{
    const tensor_pool_mode mode = call->request.mode;
    const tensor_t *input = call->tensors[TENSOR_ROLE_INPUT];
    const tensor_t *indices = call->tensors[TENSOR_ROLE_INDICES];
    if (mode == TENSOR_POOL_MAX && !indices)
        return REFUSE("max needs the indices of the forward call");
    if (mode != TENSOR_POOL_LP)
        call->tensors[TENSOR_ROLE_INPUT] = NULL;
    else if (!input)
        return REFUSE("Lp needs the input");
    return tensor_pool_dispatch(&call->request, call->tensors);
}

tensor_status tensor_pool_backward(tensor_t *grad_input, const tensor_t *grad_output,
                                   const tensor_t *input, const tensor_t *indices,
                                   const tensor_pool_options *options)
{
    pool_call call;
    start(&call, (const tensor_t *[]){input, NULL, indices, grad_output, grad_input});
    const int lead = input ? TENSOR_ROLE_INPUT : TENSOR_ROLE_GRAD_INPUT;
    tensor_status status;
    if (!(status = require(&call, TENSOR_ROLE_GRAD_INPUT)) &&
        !(status = require(&call, TENSOR_ROLE_GRAD_OUTPUT)) &&
        !(status = begin(&call, TENSOR_PORT_BACKWARD, lead, options)) &&
        !(status = check_shape(&call, TENSOR_ROLE_GRAD_OUTPUT, call.pooled_shape)) &&
        !(status = check_shape(&call, TENSOR_ROLE_INDICES, call.pooled_shape)) &&
        !(status =
              fit_output(&call, TENSOR_ROLE_GRAD_INPUT, grad_input, call.tensors[lead]->shape)))
        status = run_backward(&call);
    return finish(&call, status, "pool backward");
}

tensor_status tensor_unpool(tensor_t *output, const tensor_t *values, const tensor_t *indices,
                            const tensor_pool_options *options)
{
    pool_call call;
    start(&call, (const tensor_t *[]){values, output, indices, NULL, NULL});
    tensor_status status;
    if (!(status = require(&call, TENSOR_ROLE_INPUT)) &&
        !(status = require(&call, TENSOR_ROLE_OUTPUT)) &&
        !(status = require(&call, TENSOR_ROLE_INDICES)) &&
        !(status = begin(&call, TENSOR_PORT_UNPOOL, TENSOR_ROLE_INPUT, options)) &&
        !(status = check_shape(&call, TENSOR_ROLE_INDICES, values->shape)) &&
        !(status = fit_output(&call, TENSOR_ROLE_OUTPUT, output, call.pooled_shape)))
        status = values->numel ? tensor_pool_dispatch(&call.request, call.tensors)
                               : tensor_fill(&call.fits[0].view, 0);
    return finish(&call, status, "unpool");
}
