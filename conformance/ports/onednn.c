/* oneDNN's pooling, as a port and as the benchmark's peer. It corrects nothing: a request that
 * oneDNN's arguments cannot express is unsupported, and any other goes straight to the library. */
#include "peer.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
#include <omp.h>
#endif

enum { MOST_ARGUMENTS = 3, MOST_THREADS = 1024 };

typedef struct device {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
} device;

/* One pass, ready to run. */
typedef struct pass {
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
    int argument_count;
} pass;

/* A backward pass needs the forward pass's description, and for max its workspace. */
typedef struct job {
    dnnl_memory_desc_t source, result; /* Of the forward pass, or of a copy. */
    pass forward, backward;
    dnnl_memory_t workspace;
    const pass *chosen;
    dnnl_primitive_attr_t attributes;
    bool is_peer;
} job;

static tensor_status fail(const tensor_port_call *call, tensor_status status, const char *cause)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s", cause);
    return status;
}

static tensor_status outcome(const tensor_port_call *call, dnnl_status_t status)
{
    if (status == dnnl_success)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "oneDNN answers %s", dnnl_status2str(status));
    return status == dnnl_unimplemented || status == dnnl_invalid_arguments ? TENSOR_ERR_UNSUPPORTED
                                                                            : TENSOR_ERR_DEVICE;
}

/* ---- The device ---- */

/* The cap holds for the whole process, and oneDNN takes it only before its first use. */
static tensor_status cap_isa(const tensor_port_call *call, const char *name)
{
    static const struct {
        const char *name;
        dnnl_cpu_isa_t isa;
    } caps[] = {{"baseline", dnnl_cpu_isa_sse41},
                {"avx2", dnnl_cpu_isa_avx2},
                {"avx512", dnnl_cpu_isa_default},
                {"neon", dnnl_cpu_isa_default}};
    static dnnl_cpu_isa_t current = dnnl_cpu_isa_default;
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++)
        if (strcmp(name, caps[i].name) == 0) {
            if (caps[i].isa != current && dnnl_set_max_cpu_isa(caps[i].isa) != dnnl_success)
                return fail(call, TENSOR_ERR_ARGUMENT, "oneDNN did not take the cap on its isa");
            current = caps[i].isa;
            return TENSOR_OK;
        }
    return fail(call, TENSOR_ERR_ARGUMENT, "isa must be baseline, neon, avx2 or avx512");
}

static tensor_status set_threads(const tensor_port_call *call, const char *text)
{
    char *end;
    const long threads = strtol(text, &end, 10);
    if (*end || threads < 1 || threads > MOST_THREADS)
        return fail(call, TENSOR_ERR_ARGUMENT, "threads must be a number from 1 to 1024");
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
    omp_set_num_threads((int)threads);
#elif DNNL_CPU_RUNTIME != DNNL_RUNTIME_SEQ
#error "this oneDNN has a threading runtime whose thread count the adapter cannot set"
#endif
    return TENSOR_OK;
}

/* The options and their defaults are the CPU port's, so that one setting caps both sides. */
static tensor_status apply_options(const tensor_port_call *call, const tensor_option *options,
                                   int32_t count)
{
    const char *isa = getenv("TENSOR_ISA"), *threads = getenv("TENSOR_THREADS");
    for (int32_t i = 0; i < count; i++) {
        if (strcmp(options[i].key, "isa") == 0)
            isa = options[i].value;
        else if (strcmp(options[i].key, "threads") == 0)
            threads = options[i].value;
        else
            return fail(call, TENSOR_ERR_ARGUMENT, "the options are isa and threads");
    }
    const tensor_status status = isa && *isa ? cap_isa(call, isa) : TENSOR_OK;
    return status ? status : set_threads(call, threads && *threads ? threads : "1");
}

static void destroy_device(device *d)
{
    dnnl_stream_destroy(d->stream);
    dnnl_engine_destroy(d->engine);
    free(d);
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **opened)
{
    const tensor_status status = apply_options(call, options, option_count);
    if (status)
        return status;
    device *d = calloc(1, sizeof *d);
    if (!d)
        return fail(call, TENSOR_ERR_MEMORY, "out of memory");
    if (dnnl_engine_create(&d->engine, dnnl_cpu, index) ||
        dnnl_stream_create(&d->stream, d->engine, dnnl_stream_default_flags)) {
        destroy_device(d);
        return fail(call, TENSOR_ERR_DEVICE, "oneDNN cannot make a CPU engine and stream");
    }
    const dnnl_version_t *version = dnnl_version();
    info->flags = TENSOR_PORT_HOST_MEMORY;
    snprintf(info->description, sizeof info->description, "oneDNN %d.%d.%d, %s", version->major,
             version->minor, version->patch, dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
    *opened = d;
    return TENSOR_OK;
}

static void close_device(const tensor_port_call *call)
{
    destroy_device(call->device);
}

/* ---- From a request to primitives ---- */

static dnnl_data_type_t data_type(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F16: return dnnl_f16;
    case TENSOR_BF16: return dnnl_bf16;
    case TENSOR_F32: return dnnl_f32;
    case TENSOR_F64: return dnnl_f64;
    case TENSOR_F8E4M3: return dnnl_f8_e4m3;
    case TENSOR_F8E5M2: return dnnl_f8_e5m2;
    case TENSOR_I8: return dnnl_s8;
    case TENSOR_U8: return dnnl_u8;
    case TENSOR_I32: return dnnl_s32;
    case TENSOR_I16:
    case TENSOR_U16:
    case TENSOR_U32:
    case TENSOR_I64:
    case TENSOR_U64:
    case TENSOR_BOOL: break;
    }
    return dnnl_data_type_undef;
}

/* How far ceil mode's last window passes the declared padding. */
static int64_t overhang(const tensor_port_axis *a)
{
    const int64_t end = (a->output - 1) * a->stride + (a->kernel - 1) * a->dilation + 1;
    const int64_t padded = a->pad_begin + a->input + a->pad_end;
    return end > padded ? end - padded : 0;
}

/* Why oneDNN's arguments cannot express a request, or null. */
static const char *inexpressible(const tensor_port_pool *request)
{
    if (request->pass == TENSOR_PORT_UNPOOL ||
        (request->mode != TENSOR_POOL_MAX && request->mode != TENSOR_POOL_AVG))
        return "oneDNN pools only by max and average";
    if (data_type(request->dtype) == dnnl_data_type_undef)
        return "oneDNN does not pool this type";
    if (request->window == TENSOR_WINDOW_ADAPTIVE)
        return "oneDNN has no adaptive windows";
    if (request->divisor)
        return "oneDNN takes no divisor";
    if (request->dtype == TENSOR_I32 &&
        (request->zero_point || request->output_zero_point || request->rescale != 1))
        return "oneDNN's post-ops work in f32, which cannot hold an i32";
    for (const tensor_port_axis *a = request->axes; a < request->axes + TENSOR_MAX_SPATIAL; a++) {
        if (request->include_pad && overhang(a))
            return "oneDNN has no ceil mode, and would count the overhang as padding";
        if (request->include_pad && request->zero_point && (a->pad_begin || a->pad_end))
            return "oneDNN pads with 0, and not with the zero point";
    }
    return NULL;
}

static dnnl_status_t describe_memory(dnnl_memory_desc_t *memory, const tensor_port_pool *request,
                                     bool pooled)
{
    static const dnnl_format_tag_t formats[][TENSOR_MAX_SPATIAL] = {
        {dnnl_ncw, dnnl_nchw, dnnl_ncdhw}, {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc}};
    const int rank = request->spatial_rank;
    dnnl_dims_t dims = {request->batch, request->channels};
    for (int i = 0; i < rank; i++) {
        const tensor_port_axis *axis = &request->axes[TENSOR_MAX_SPATIAL - rank + i];
        dims[2 + i] = pooled ? axis->output : axis->input;
    }
    return dnnl_memory_desc_create_with_tag(memory, 2 + rank, dims, data_type(request->dtype),
                                            formats[request->layout][rank - 1]);
}

static dnnl_status_t append_linear(dnnl_post_ops_t steps, float factor, float term)
{
    return factor == 1 && term == 0
               ? dnnl_success
               : dnnl_post_ops_append_eltwise(steps, dnnl_eltwise_linear, factor, term);
}

/* Post-ops act on the average while it is in f32. A peer may round a half either way, so it takes
 * the one step that a user would. */
static dnnl_status_t append_requantising(dnnl_post_ops_t steps, const tensor_port_pool *request,
                                         bool is_peer)
{
    const float before = (float)request->zero_point, after = (float)request->output_zero_point;
    if (is_peer)
        return append_linear(steps, request->rescale, after - before * request->rescale);
    dnnl_status_t status;
    if ((status = append_linear(steps, 1, -before)) ||
        (status = append_linear(steps, request->rescale, 0)) ||
        (after != 0 && (status = dnnl_post_ops_append_eltwise(steps, dnnl_eltwise_round, 0, 0))))
        return status;
    return append_linear(steps, 1, after);
}

static dnnl_status_t make_attributes(job *j, const tensor_port_pool *request)
{
    dnnl_post_ops_t steps = NULL;
    dnnl_status_t status;
    if (!(status = dnnl_primitive_attr_create(&j->attributes)) &&
        !(status = dnnl_post_ops_create(&steps)) &&
        !(status = append_requantising(steps, request, j->is_peer)))
        status = dnnl_primitive_attr_set_post_ops(j->attributes, steps);
    dnnl_post_ops_destroy(steps);
    return status;
}

static dnnl_status_t describe(job *j, const device *d, const tensor_port_pool *request)
{
    dnnl_dims_t kernel, stride, gaps, before, after;
    for (int i = 0; i < request->spatial_rank; i++) {
        const tensor_port_axis *a = &request->axes[TENSOR_MAX_SPATIAL - request->spatial_rank + i];
        kernel[i] = a->kernel;
        stride[i] = a->stride;
        gaps[i] = a->dilation - 1;
        before[i] = a->pad_begin;
        after[i] = a->pad_end + overhang(a);
    }
    const bool backward = request->pass == TENSOR_PORT_BACKWARD;
    const dnnl_alg_kind_t algorithm = request->mode == TENSOR_POOL_MAX ? dnnl_pooling_max
                                      : request->include_pad ? dnnl_pooling_avg_include_padding
                                                             : dnnl_pooling_avg_exclude_padding;
    dnnl_status_t status;
    if ((status = make_attributes(j, request)) ||
        (status = describe_memory(&j->source, request, false)) ||
        (status = describe_memory(&j->result, request, true)) ||
        (status = dnnl_pooling_forward_primitive_desc_create(
             &j->forward.description, d->engine,
             backward || request->has_indices ? dnnl_forward_training : dnnl_forward_inference,
             algorithm, j->source, j->result, stride, kernel, gaps, before, after, j->attributes)))
        return status;
    j->chosen = backward ? &j->backward : &j->forward;
    return !backward ? status
                     : dnnl_pooling_backward_primitive_desc_create(
                           &j->backward.description, d->engine, algorithm, j->source, j->result,
                           stride, kernel, gaps, before, after, j->forward.description, NULL);
}

static dnnl_status_t bind(pass *p, const device *d, int role, const_dnnl_memory_desc_t memory,
                          const tensor_port_array *array)
{
    dnnl_exec_arg_t *argument = &p->arguments[p->argument_count++];
    argument->arg = role;
    return dnnl_memory_create(&argument->memory, memory, d->engine,
                              tensor_port_pointer(array->data));
}

static dnnl_status_t build(job *j, const device *d, const tensor_port_pool *request, bool backward)
{
    pass *p = backward ? &j->backward : &j->forward;
    dnnl_status_t status;
    if ((status = dnnl_primitive_create(&p->primitive, p->description)) ||
        (status = bind(p, d, backward ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, j->source,
                       backward ? &request->grad_input : &request->input)) ||
        (status = bind(p, d, backward ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, j->result,
                       backward ? &request->grad_output : &request->output)))
        return status;
    if (j->workspace)
        p->arguments[p->argument_count++] = (dnnl_exec_arg_t){DNNL_ARG_WORKSPACE, j->workspace};
    return status;
}

static dnnl_status_t execute(const pass *p, const device *d)
{
    const dnnl_status_t status =
        dnnl_primitive_execute(p->primitive, d->stream, p->argument_count, p->arguments);
    return status ? status : dnnl_stream_wait(d->stream);
}

/* With indices, a backward pass first runs the forward one, to fill the workspace. */
static dnnl_status_t make_ready(job *j, const device *d, const tensor_port_pool *request)
{
    const bool backward = request->pass == TENSOR_PORT_BACKWARD;
    dnnl_status_t status = dnnl_success;
    if (request->has_indices)
        status = dnnl_memory_create(
            &j->workspace,
            dnnl_primitive_desc_query_md(j->forward.description, dnnl_query_workspace_md, 0),
            d->engine, DNNL_MEMORY_ALLOCATE);
    if (!status && backward && request->has_indices && !(status = build(j, d, request, false)))
        status = execute(&j->forward, d);
    return status ? status : build(j, d, request, backward);
}

static void clear(job *j)
{
    const pass *passes[] = {&j->forward, &j->backward};
    for (int i = 0; i < 2; i++) {
        dnnl_memory_destroy(passes[i]->arguments[0].memory);
        dnnl_memory_destroy(passes[i]->arguments[1].memory);
        dnnl_primitive_destroy(passes[i]->primitive);
        dnnl_primitive_desc_destroy(passes[i]->description);
    }
    dnnl_primitive_attr_destroy(j->attributes);
    dnnl_memory_destroy(j->workspace);
    dnnl_memory_desc_destroy(j->source);
    dnnl_memory_desc_destroy(j->result);
}

static tensor_status begin(const tensor_port_call *call, job *j, const tensor_port_pool *request)
{
    const char *reason = inexpressible(request);
    return reason ? fail(call, TENSOR_ERR_UNSUPPORTED, reason)
                  : outcome(call, describe(j, call->device, request));
}

/* ---- The port ---- */

static tensor_status check_pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    if (request->has_indices)
        return fail(call, TENSOR_ERR_UNSUPPORTED, "oneDNN keeps indices in a form of its own");
    job j = {0};
    const tensor_status status = begin(call, &j, request);
    clear(&j);
    return status;
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    job j = {0};
    tensor_status status = begin(call, &j, request);
    if (!status && !(status = outcome(call, make_ready(&j, call->device, request))))
        status = outcome(call, execute(j.chosen, call->device));
    clear(&j);
    return status;
}

const tensor_port *tensor_port_entry(void)
{
    static const tensor_port port = {
        .size = sizeof port,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "onednn",
        .open = open_device,
        .close = close_device,
        .pool_check = check_pool,
        .pool = pool,
    };
    return &port;
}

/* ---- The peer ---- */

static void release(const tensor_port_call *call, void *prepared)
{
    (void)call;
    clear(prepared);
    free(prepared);
}

static const char *implementation(const job *j)
{
    const char *name = "";
    dnnl_primitive_desc_query(j->chosen->description, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

static tensor_status refuse_reference(const tensor_port_call *call, const job *j)
{
    const char *name = implementation(j);
    return strncmp(name, "ref", 3) == 0 ? fail(call, TENSOR_ERR_UNSUPPORTED, name) : TENSOR_OK;
}

static tensor_status prepare(const tensor_port_call *call, const tensor_port_pool *request,
                             void **prepared)
{
    job *j = calloc(1, sizeof *j);
    if (!j)
        return fail(call, TENSOR_ERR_MEMORY, "out of memory");
    j->is_peer = true;
    tensor_status status = begin(call, j, request);
    if (!status && !(status = refuse_reference(call, j)))
        status = outcome(call, make_ready(j, call->device, request));
    if (status)
        release(call, j);
    else
        *prepared = j;
    return status;
}

static dnnl_status_t describe_array(dnnl_memory_desc_t *memory, const tensor_port_array *a)
{
    dnnl_dims_t shape = {0}, strides = {0};
    memcpy(shape, a->shape, a->ndim * sizeof *shape);
    memcpy(strides, a->strides, a->ndim * sizeof *strides);
    return dnnl_memory_desc_create_with_strides(memory, a->ndim, shape, data_type(a->dtype),
                                                strides);
}

static dnnl_status_t build_reorder(job *j, const device *d, const tensor_port_elementwise *request)
{
    pass *p = &j->forward;
    j->chosen = p;
    dnnl_status_t status;
    if ((status = describe_array(&j->source, &request->input)) ||
        (status = describe_array(&j->result, &request->output)) ||
        (status = dnnl_reorder_primitive_desc_create(&p->description, j->source, d->engine,
                                                     j->result, d->engine, NULL)) ||
        (status = dnnl_primitive_create(&p->primitive, p->description)) ||
        (status = bind(p, d, DNNL_ARG_FROM, j->source, &request->input)))
        return status;
    return bind(p, d, DNNL_ARG_TO, j->result, &request->output);
}

static tensor_status prepare_copy(const tensor_port_call *call,
                                  const tensor_port_elementwise *request, void **prepared)
{
    job *j = calloc(1, sizeof *j);
    if (!j)
        return fail(call, TENSOR_ERR_MEMORY, "out of memory");
    tensor_status status = outcome(call, build_reorder(j, call->device, request));
    /* The reference reorder has the name of the plain ones. */
    if (!status && !strstr(implementation(j), "jit"))
        status = fail(call, TENSOR_ERR_UNSUPPORTED, implementation(j));
    if (status)
        release(call, j);
    else
        *prepared = j;
    return status;
}

static tensor_status report(const tensor_port_call *call, void *prepared, tensor_peer_code *code)
{
    (void)call;
    const char *name = implementation(prepared);
    snprintf(code->implementation, sizeof code->implementation, "%s", name);
    snprintf(code->grade, sizeof code->grade, "%s", strstr(name, "jit") ? "jit" : "plain");
    return TENSOR_OK;
}

static tensor_status run(const tensor_port_call *call, void *prepared)
{
    return outcome(call, execute(((const job *)prepared)->chosen, call->device));
}

const tensor_peer *tensor_peer_entry(void)
{
    static const tensor_peer peer = {prepare, run, release, prepare_copy, report, NULL};
    return &peer;
}
