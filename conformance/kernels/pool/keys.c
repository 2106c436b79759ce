/* Pooling in case files. */
#include "pool.h"

#include "runner/cases/case_file.h"
#include "runner/cases/case_writer.h"

#include <string.h>

/* ---- Reading ---- */

/* The spatial axes of the case's input, for a value that is given once for all of them. */
static int axes_of_input(const reader *r, const char *key)
{
    const int ndim =
        written_ndim(take_required(&(reader){r->file, r->name, .object = r->object}, "input"));
    if (ndim < 3 || ndim > 2 + TENSOR_MAX_SPATIAL)
        reject(r, key,
               "it applies to each spatial axis, but the input has %d dimensions; it needs a "
               "batch, channels and 1 to %d spatial axes",
               ndim, TENSOR_MAX_SPATIAL);
    return ndim - 2;
}

static void read_axes(const reader *r, const char *key, const json_t *given, int64_t *values)
{
    if (!json_is_number(given))
        read_integers(r, key, given, 1, TENSOR_MAX_SPATIAL, values);
    for (int i = 0; json_is_number(given) && i < axes_of_input(r, key); i++)
        values[i] = (int64_t)read_element(r, key, given, TENSOR_I64);
}

static void take_axes(reader *r, const char *key, int64_t *values)
{
    const json_t *given = take(r, key);
    if (given)
        read_axes(r, key, given, values);
}

/* ONNX lists all beginnings and then all ends. Others list pairs, from the first axis or the last.
 */
static void read_flat_padding(const reader *r, const json_t *list, int axes, tensor_pool_options *o)
{
    int64_t pads[2 * TENSOR_MAX_SPATIAL];
    read_integers(r, "padding", list, 2 * axes, 2 * axes, pads);
    for (int64_t i = 0, back = axes - 1; i < axes; i++, back--) {
        const int64_t begin = o->pad_begin[i] = pads[i], end = o->pad_end[i] = pads[axes + i];
        if (begin != pads[2 * i] || end != pads[2 * i + 1] || begin != pads[2 * back] ||
            end != pads[2 * back + 1])
            reject(r, "padding",
                   "ONNX and PyTorch order a list of %d differently: write {\"begin\": [...], "
                   "\"end\": [...]}",
                   2 * axes);
    }
}

/* A number for all axes, or a list with a number or a pair for each. */
static void read_padding_list(const reader *r, const json_t *given, tensor_pool_options *o)
{
    const int axes = axes_of_input(r, "padding"), count = (int)json_array_size(given);
    if (count == 2 * axes && !json_is_array(json_array_get(given, 0)))
        read_flat_padding(r, given, axes, o);
    else if (json_is_array(given) && count != axes)
        reject(r, "padding", "it has %d entries, and the input has %d spatial axes", count, axes);
    else
        for (int i = 0; i < axes; i++) {
            const json_t *entry = count ? json_array_get(given, i) : given;
            int64_t pair[2];
            if (json_is_array(entry))
                read_integers(r, "padding", entry, 2, 2, pair);
            else
                pair[0] = pair[1] = (int64_t)read_element(r, "padding", entry, TENSOR_I64);
            o->pad_begin[i] = pair[0];
            o->pad_end[i] = pair[1];
        }
    /* Zeros are the frameworks' default, also for windows that take no padding. */
    for (int i = 0; i < axes; i++)
        if (o->pad_begin[i] || o->pad_end[i])
            o->padding = TENSOR_PAD_EXPLICIT;
    for (int i = 0; i < axes && o->padding != TENSOR_PAD_EXPLICIT; i++)
        o->pad_begin[i] = o->pad_end[i] = TENSOR_AUTO;
}

static tensor_layout take_layout(reader *r)
{
    static const char *const words[] = {
        "channels_first", "channels_last", "NCL",   "NLC",  "NCW", "NWC",
        "NCHW",           "NHWC",          "NCDHW", "NDHWC"};
    const int found = take_word(r, "layout", words, COUNT(words), 0);
    const json_t *input = json_object_get(r->object, "input");
    if (found >= COUNT(layout_names) && input && (int)strlen(words[found]) != written_ndim(input))
        reject(r, "layout", "%s has %zu dimensions, and the input has %d", words[found],
               strlen(words[found]), written_ndim(input));
    return found % 2 ? TENSOR_CHANNELS_LAST : TENSOR_CHANNELS_FIRST;
}

/* The library takes a missing entry as its default, so a short list would pass unnoticed. */
static void check_lengths(const reader *r, const json_t *begin, const json_t *end)
{
    const json_t *kernel = json_object_get(r->object, "kernel");
    const size_t axes =
        json_is_number(kernel) ? (size_t)axes_of_input(r, "kernel") : json_array_size(kernel);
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
        read_axes(r, "padding", begin, o->pad_begin);
        read_axes(r, "padding", end, o->pad_end);
    } else if (json_is_array(padding) || json_is_number(padding)) {
        read_padding_list(r, take(r, "padding"), o);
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
    o->rescale = take_real(r, "rescale", 1);
    o->output_zero_point = take_integer(r, "output_zero_point", TENSOR_I64, TENSOR_AUTO);
    o->p = take_real(r, "p", 2);
}

void read_pool_options(reader *r, pool_problem *p)
{
    tensor_pool_options *o = &p->pool;
    set_pool_mode(p, take_word(r, "mode", mode_names, MODE_COUNT, -1));
    o->layout = take_layout(r);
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

/* Nested lists state their shape only in passing, so a mismatch is the file's and not the port's.
 */
static void check_nested_result(const reader *r, const pool_problem *p)
{
    const sample *input = p->base.inputs, *expect = p->base.expect;
    int64_t shape[TENSOR_MAX_DIMS];
    if (tensor_pool_shape(shape, input->ndim, input->shape, &p->pool) != TENSOR_OK)
        reject(r, "expect", "the call has no result: %s", tensor_last_error());
    char found[200] = "", wanted[200] = "";
    append_extents(found, sizeof found, expect->ndim, expect->shape);
    append_extents(wanted, sizeof wanted, input->ndim, shape);
    if (strcmp(found, wanted) != 0)
        reject(r, "expect",
               "it has shape %s, and the call gives %s; the input's first axis is the batch", found,
               wanted);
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
    else if (!backward && !unpool && json_is_array(json_object_get(r->object, "expect")))
        check_nested_result(r, p);

    const json_t *indices = p->pass == TENSOR_PORT_FORWARD ? take(r, "expect_indices") : NULL;
    if (indices && (mode != TENSOR_POOL_MAX || !p->base.expect->present))
        reject(r, "expect_indices", "it goes with mode max and an \"expect\"");
    if (!indices)
        return;
    const sample *expect = p->base.expect;
    p->expect_indices =
        json_is_object(indices)
            ? read_tensor(r, "expect_indices", indices, TENSOR_I64, false)
            : read_data(r, "expect_indices", indices, TENSOR_I64, expect->ndim, expect->shape);
    if (p->expect_indices.ndim != expect->ndim ||
        memcmp(p->expect_indices.shape, expect->shape, sizeof expect->shape) != 0)
        reject(r, "expect_indices", "the indices have the shape of \"expect\"");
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

/* A refused call may have more or fewer entries than its input has axes. */
static json_t *axes_json(const int64_t *values)
{
    int count = TENSOR_MAX_SPATIAL;
    while (count > 1 && values[count - 1] == TENSOR_AUTO)
        count--;
    return integer_list(count, values);
}

static void put_axes(json_t *entry, const char *key, const int64_t *values)
{
    put(entry, values[0] != TENSOR_AUTO, key, axes_json(values));
}

/* A flat list where that will do. */
static void put_indices(json_t *entry, const sample *s)
{
    json_t *tensor = tensor_json(s), *data = json_object_get(tensor, "data");
    put(entry, s->present, "expect_indices",
        json_incref(json_is_array(data) && !s->strides ? data : tensor));
    json_decref(tensor);
}

static void put_options(json_t *entry, const pool_problem *p)
{
    const tensor_pool_options *o = &p->pool;
    put(entry, true, "mode", json_string(mode_names[p->mode]));
    put(entry, true, "layout", json_string(layout_names[o->layout]));
    put_axes(entry, "kernel", o->kernel);
    put_axes(entry, "stride", o->stride);
    put_axes(entry, "dilation", o->dilation);
    put_axes(entry, "output_size", o->output_size);
    put(entry, o->padding != TENSOR_PAD_VALID, "padding",
        o->padding != TENSOR_PAD_EXPLICIT
            ? json_string(padding_names[o->padding])
            : json_pack("{so so}", "begin", axes_json(o->pad_begin), "end", axes_json(o->pad_end)));
    put(entry, o->window == TENSOR_WINDOW_GLOBAL, "global", json_true());
    put(entry, o->ceil_mode, "ceil", json_true());
    put(entry, o->include_pad, "include_pad", json_true());
    put(entry, o->divisor != TENSOR_AUTO, "divisor", json_integer(o->divisor));
    put(entry, o->zero_point, "zero_point", json_integer(o->zero_point));
    put(entry, o->rescale != 1, "rescale", real_json(o->rescale));
    put(entry, o->output_zero_point != TENSOR_AUTO, "output_zero_point",
        json_integer(o->output_zero_point));
    put(entry, o->mode == TENSOR_POOL_LP || o->p != 2, "p", real_json(o->p));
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
    put_indices(entry, &p->expect_indices);
}
