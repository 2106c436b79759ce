/* Pooling in case files. */
#include "pool.h"

#include "runner/cases/case_file.h"
#include "runner/cases/case_writer.h"

#include <string.h>

/* ---- Reading ---- */

static void take_axes(reader *r, const char *key, int64_t *values)
{
    const json_t *list = take(r, key);
    if (list)
        read_integers(r, key, list, 1, TENSOR_MAX_SPATIAL, values);
}

/* The library takes a missing entry as its default, so a short list would pass unnoticed. */
static void check_lengths(const reader *r, const json_t *begin, const json_t *end)
{
    const size_t axes = json_array_size(json_object_get(r->object, "kernel"));
    const json_t *const lists[] = {json_object_get(r->object, "stride"),
                                   json_object_get(r->object, "dilation"), begin, end};
    static const char *const keys[] = {"stride", "dilation", "padding", "padding"};
    for (int i = 0; axes && i < COUNT(lists); i++)
        if (json_is_array(lists[i]) && json_array_size(lists[i]) < axes)
            reject(r, keys[i], "it has %zu entries, and the kernel has %zu",
                   json_array_size(lists[i]), axes);
}

static void take_window(reader *r, tensor_pool_options *o)
{
    take_axes(r, "kernel", o->kernel);
    take_axes(r, "stride", o->stride);
    take_axes(r, "dilation", o->dilation);
    json_t *padding = json_object_get(r->object, "padding"), *begin = NULL, *end = NULL;
    if (json_is_object(padding)) {
        json_error_t error;
        take(r, "padding");
        if (json_unpack_ex(padding, &error, JSON_STRICT, "{so so}", "begin", &begin, "end", &end))
            reject(r, "padding", "explicit padding has \"begin\" and \"end\": %s", error.text);
        o->padding = TENSOR_PAD_EXPLICIT;
        read_integers(r, "padding", begin, 1, TENSOR_MAX_SPATIAL, o->pad_begin);
        read_integers(r, "padding", end, 1, TENSOR_MAX_SPATIAL, o->pad_end);
    } else {
        o->padding = take_word(r, "padding", padding_names, COUNT(padding_names), TENSOR_PAD_VALID);
    }
    check_lengths(r, begin, end);
    o->window = take_flag(r, "global")             ? TENSOR_WINDOW_GLOBAL
                : o->output_size[0] != TENSOR_AUTO ? TENSOR_WINDOW_ADAPTIVE
                                                   : TENSOR_WINDOW_FIXED;
}

extents take_extents(reader *r, const char *key)
{
    extents e = {.cells = 1};
    e.rank = read_integers(r, key, take_required(r, key), 1, TENSOR_MAX_SPATIAL, e.sizes);
    for (int i = 0; i < e.rank; i++)
        e.cells *= e.sizes[i];
    return e;
}

void read_window_options(reader *r, tensor_pool_options *o)
{
    take_axes(r, "output_size", o->output_size);
    take_window(r, o);
    o->ceil_mode = take_flag(r, "ceil");
    o->include_pad = take_flag(r, "include_pad");
    o->divisor = take_integer(r, "divisor", TENSOR_I64, TENSOR_AUTO);
    o->zero_point = (int32_t)take_integer(r, "zero_point", TENSOR_I32, 0);
    o->p = take_real(r, "p", 2);
}

void read_pool_options(reader *r, pool_problem *p)
{
    tensor_pool_options *o = &p->pool;
    set_pool_mode(p, take_word(r, "mode", mode_names, MODE_COUNT, -1));
    o->layout = take_word(r, "layout", layout_names, COUNT(layout_names), TENSOR_CHANNELS_FIRST);
    if (p->pass == TENSOR_PORT_UNPOOL)
        take_axes(r, "output_size", o->output_size);
    else
        read_window_options(r, o);
}

/* A call that should be refused and is not will allocate its result. */
static void charge_pooled_result(reader *r, const pool_problem *p)
{
    int64_t shape[TENSOR_MAX_DIMS];
    const sample *input = p->base.inputs;
    tensor_pool_options o = p->pool;
    if (p->pass == TENSOR_PORT_UNPOOL)
        o.window = TENSOR_WINDOW_ADAPTIVE;
    if (tensor_pool_shape(shape, input->ndim, input->shape, &o) == TENSOR_OK)
        charge_bytes(r, "expect_error", p->base.dtype, input->ndim, shape);
}

static void read_call(reader *r, pool_problem *p)
{
    read_pool_options(r, p);
    const tensor_pool_mode mode = p->pool.mode;
    const bool backward = p->pass == TENSOR_PORT_BACKWARD, unpool = p->pass == TENSOR_PORT_UNPOOL;
    if (!p->base.expect_error && !unpool && p->pool.window == TENSOR_WINDOW_FIXED)
        take_required(r, "kernel");
    if (p->pass != TENSOR_PORT_FORWARD)
        p->indices = take_tensor(r, "indices", TENSOR_I64, unpool);
    if (backward)
        p->grad_output = take_tensor(r, "grad_output", p->base.dtype, true);
    const bool needs_data =
        mode == TENSOR_POOL_LP || (mode == TENSOR_POOL_MAX && !p->indices.present);
    *p->base.inputs =
        read_tensor(r, "input", take_required(r, "input"), p->base.dtype, backward && !needs_data);
    *p->base.expect = take_tensor(r, "expect", p->base.dtype, !p->base.expect_error);
    if (p->base.expect_error)
        charge_pooled_result(r, p);
    else if (backward && (p->base.expect->ndim != p->base.inputs->ndim ||
                          memcmp(p->base.expect->shape, p->base.inputs->shape,
                                 sizeof p->base.inputs->shape) != 0))
        reject(r, "expect", "a gradient has the shape of the input");

    const json_t *indices = p->pass == TENSOR_PORT_FORWARD ? take(r, "expect_indices") : NULL;
    if (indices && (mode != TENSOR_POOL_MAX || !p->base.expect->present))
        reject(r, "expect_indices", "it goes with mode max and an \"expect\"");
    if (indices)
        p->expect_indices = read_data(r, "expect_indices", indices, TENSOR_I64,
                                      p->base.expect->ndim, p->base.expect->shape);
}

problem *pool_read(reader *r, int op)
{
    (void)op;
    pool_problem p = pool_problem_new(MODE_MAX, take_dtype(r, "dtype", -1));
    read_common_keys(r, &p.base);
    read_call(r, &p);
    reject_rest(r, mode_names[p.mode]);
    return scratch_copy(&p, sizeof p);
}

/* ---- Writing ---- */

static void put_axes(json_t *entry, const char *key, int rank, const int64_t *values)
{
    put(entry, values[0] != TENSOR_AUTO, key, integer_list(rank, values));
}

static void put_options(json_t *entry, const pool_problem *p)
{
    const tensor_pool_options *o = &p->pool;
    const int rank = p->base.inputs->ndim - 2;
    put(entry, true, "mode", json_string(mode_names[p->mode]));
    put(entry, true, "layout", json_string(layout_names[o->layout]));
    put_axes(entry, "kernel", rank, o->kernel);
    put_axes(entry, "stride", rank, o->stride);
    put_axes(entry, "dilation", rank, o->dilation);
    put_axes(entry, "output_size", rank, o->output_size);
    put(entry, o->padding != TENSOR_PAD_VALID, "padding",
        o->padding != TENSOR_PAD_EXPLICIT
            ? json_string(padding_names[o->padding])
            : json_pack("{so so}", "begin", integer_list(rank, o->pad_begin), "end",
                        integer_list(rank, o->pad_end)));
    put(entry, o->window == TENSOR_WINDOW_GLOBAL, "global", json_true());
    put(entry, o->ceil_mode, "ceil", json_true());
    put(entry, o->include_pad, "include_pad", json_true());
    put(entry, o->divisor != TENSOR_AUTO, "divisor", json_integer(o->divisor));
    put(entry, o->zero_point, "zero_point", json_integer(o->zero_point));
    put(entry, o->mode == TENSOR_POOL_LP, "p", json_real(o->p));
}

void pool_write(json_t *entry, const problem *base)
{
    const pool_problem *p = as_pool(base);
    put_common_keys(entry, "pool", base);
    put_options(entry, p);
    put_tensor(entry, "input", base->inputs);
    put_tensor(entry, "grad_output", &p->grad_output);
    put_tensor(entry, "indices", &p->indices);
    put_tensor(entry, "expect", base->expect);
    if (p->expect_indices.present)
        put(entry, true, "expect_indices", data_json(&p->expect_indices));
}
