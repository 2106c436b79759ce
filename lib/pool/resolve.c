/* Turns pooling options into resolved axes. This is the one place that knows the size rules. */
#include "pool.h"

#include "core/float_mode.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* With these limits a port can add and multiply coordinates freely in 64 bits. */
#define MAX_EXTENT (INT64_C(1) << 60)
#define MAX_CELLS (INT64_C(1) << 62)

#define UNSET                                                                                      \
    {                                                                                              \
        TENSOR_AUTO, TENSOR_AUTO, TENSOR_AUTO                                                      \
    }
#define REFUSE(...) tensor_fail(TENSOR_ERR_ARGUMENT, __VA_ARGS__)

static const tensor_pool_options defaults = {
    .kernel = UNSET,
    .stride = UNSET,
    .dilation = UNSET,
    .pad_begin = UNSET,
    .pad_end = UNSET,
    .output_size = UNSET,
    .divisor = TENSOR_AUTO,
    .p = 2,
    .rescale = 1,
    .output_zero_point = TENSOR_AUTO,
};

static const char *const axis_names[TENSOR_MAX_SPATIAL] = {"depth", "height", "width"};

void tensor_pool_options_init(tensor_pool_options *options, size_t size)
{
    tensor_options_init(options, size, &defaults, sizeof defaults);
}

static bool product_exceeds(int64_t a, int64_t b, int64_t limit)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > limit;
}

/* Of numbers that are not negative. Many processors divide 32 bits several times as fast as 64. */
static int64_t quotient(int64_t a, int64_t b)
{
    return (a | b) >> 32 ? a / b : (uint32_t)a / (uint32_t)b;
}

static int64_t given_or(int64_t value, int64_t otherwise)
{
    return value == TENSOR_AUTO ? otherwise : value;
}

/* ---- Each option alone ---- */

typedef struct list_rule {
    const char *name;
    int64_t least;
    bool required;
    const char *needs; /* What would make it apply. */
} list_rule;

static const list_rule kernel_rule = {"kernel", 1, true, "a fixed window"};
static const list_rule stride_rule = {"stride", 1, false, "a fixed window"};
static const list_rule dilation_rule = {"dilation", 1, false, "a fixed window"};
static const list_rule begin_rule = {"begin padding", 0, false, "TENSOR_PAD_EXPLICIT"};
static const list_rule end_rule = {"end padding", 0, false, "TENSOR_PAD_EXPLICIT"};
static const list_rule size_rule = {"output size", 1, true, "an adaptive window"};

static tensor_status check_entries(const list_rule *rule, const int64_t *values, bool applies,
                                   int rank)
{
#pragma GCC unroll 3
    for (int i = 0; i < TENSOR_MAX_SPATIAL; i++) {
        const int64_t value = values[i];
        const char *axis = i < rank ? axis_names[TENSOR_MAX_SPATIAL - rank + i] : NULL;
        if (value == TENSOR_AUTO) {
            if (axis && applies && rule->required)
                return REFUSE("no %s is given for the %s: the input has %d spatial axes",
                              rule->name, axis, rank);
        } else if (!axis) {
            return REFUSE("%s has an entry for axis %d, but the input has %d spatial axes",
                          rule->name, i, rank);
        } else if (!applies) {
            return REFUSE("%s %" PRId64 " is given for the %s, but needs %s", rule->name, value,
                          axis, rule->needs);
        } else if (value < rule->least || value > MAX_EXTENT) {
            return REFUSE("%s %" PRId64 " for the %s is outside %" PRId64 " to 2^60", rule->name,
                          value, axis, rule->least);
        }
    }
    return TENSOR_OK;
}

/* Most lists are left unset. */
static inline tensor_status check_list(const list_rule *rule, const int64_t *values, bool applies,
                                       int rank)
{
    const bool unset = memcmp(values, defaults.kernel, sizeof defaults.kernel) == 0;
    return unset && !(applies && rule->required) ? TENSOR_OK
                                                 : check_entries(rule, values, applies, rank);
}

static tensor_status check_lists(const tensor_pool_options *o, int rank)
{
    const bool fixed = o->window == TENSOR_WINDOW_FIXED;
    const bool padded = o->padding == TENSOR_PAD_EXPLICIT;
    if (!fixed && o->padding != TENSOR_PAD_VALID)
        return REFUSE("global and adaptive windows take no padding");
    const bool adaptive = o->window == TENSOR_WINDOW_ADAPTIVE;
    tensor_status status;
    if (!(status = check_list(&kernel_rule, o->kernel, fixed, rank)) &&
        !(status = check_list(&stride_rule, o->stride, fixed, rank)) &&
        !(status = check_list(&dilation_rule, o->dilation, fixed, rank)) &&
        !(status = check_list(&begin_rule, o->pad_begin, padded, rank)) &&
        !(status = check_list(&end_rule, o->pad_end, padded, rank)))
        status = check_list(&size_rule, o->output_size, adaptive, rank);
    return status;
}

static bool is_mode(tensor_pool_mode mode)
{
    switch (mode) {
    case TENSOR_POOL_MAX:
    case TENSOR_POOL_AVG:
    case TENSOR_POOL_SUM:
    case TENSOR_POOL_LP: return true;
    }
    return false;
}

/* Rounds to f32 in the default mode, whatever the caller's. */
static tensor_status resolve_rescale(tensor_port_pool *request, double rescale)
{
    const volatile double given = rescale;
    const tensor_float_mode mode = tensor_float_mode_enter();
    const volatile float rounded = (float)given;
    const volatile bool legal = rounded > 0 && isfinite(rounded);
    tensor_float_mode_leave(mode);
    request->rescale = rounded;
    return legal ? TENSOR_OK
                 : REFUSE("rescale is %g, and must be finite and above 0 as an f32", rescale);
}

static tensor_status resolve_average(tensor_port_pool *request, const tensor_pool_options *o)
{
    const int64_t output_zero_point = given_or(o->output_zero_point, o->zero_point);
    if (o->divisor != TENSOR_AUTO && o->divisor < 1)
        return REFUSE("divisor %" PRId64 " is below 1", o->divisor);
    if (output_zero_point != (int32_t)output_zero_point)
        return REFUSE("output zero point %" PRId64 " does not fit any type that can be pooled",
                      output_zero_point);
    request->divisor = given_or(o->divisor, 0);
    request->include_pad = o->include_pad;
    request->zero_point = o->zero_point;
    request->output_zero_point = (int32_t)output_zero_point;
    return o->rescale == 1 ? TENSOR_OK : resolve_rescale(request, o->rescale);
}

static tensor_status resolve_mode(tensor_port_pool *request, const tensor_pool_options *o)
{
    if (!is_mode(o->mode))
        return REFUSE("%d is not a pooling mode", (int)o->mode);
    if ((unsigned)o->window > TENSOR_WINDOW_ADAPTIVE)
        return REFUSE("%d is not a kind of window", (int)o->window);
    if ((unsigned)o->padding > TENSOR_PAD_EXPLICIT)
        return REFUSE("%d is not a kind of padding", (int)o->padding);
    request->mode = o->mode;
    request->window = o->window;
    request->padding = o->padding;
    request->ceil_mode = o->ceil_mode;
    if (o->mode == TENSOR_POOL_AVG)
        return resolve_average(request, o);
    if (o->mode == TENSOR_POOL_LP) {
        if (!isgreaterequal(o->p, 1))
            return REFUSE("p is %g, and must be 1 or more", o->p);
        request->p = o->p;
    }
    return TENSOR_OK;
}

/* ---- The size rules ---- */

static void pad_same(tensor_port_axis *axis, int64_t reach, bool odd_cell_first)
{
    axis->output = quotient(axis->input + axis->stride - 1, axis->stride);
    const int64_t needed = (axis->output - 1) * axis->stride + reach - axis->input;
    const int64_t total = needed > 0 ? needed : 0;
    axis->pad_begin = (total + odd_cell_first) / 2;
    axis->pad_end = total - axis->pad_begin;
}

static tensor_status size_axis(tensor_port_axis *axis, int64_t reach, bool ceil_mode,
                               const char *name)
{
    const int64_t padded = axis->pad_begin + axis->input + axis->pad_end;
    const int64_t room = padded - reach + (ceil_mode ? axis->stride - 1 : 0);
    if (room < 0 && axis->dilation == 1)
        return REFUSE("kernel %" PRId64 " exceeds padded %s %" PRId64, axis->kernel, name, padded);
    if (room < 0)
        return REFUSE("kernel %" PRId64 " with dilation %" PRId64 " reaches %" PRId64
                      ", which exceeds padded %s %" PRId64,
                      axis->kernel, axis->dilation, reach, name, padded);
    axis->output = quotient(room, axis->stride) + 1;
    if (ceil_mode && (axis->output - 1) * axis->stride >= axis->pad_begin + axis->input)
        axis->output--;
    return TENSOR_OK;
}

static tensor_status resolve_fixed(tensor_port_axis *axis, const tensor_pool_options *o, int i,
                                   const char *name)
{
    axis->kernel = o->kernel[i];
    axis->stride = given_or(o->stride[i], axis->kernel);
    axis->dilation = given_or(o->dilation[i], 1);
    axis->pad_begin = given_or(o->pad_begin[i], 0);
    axis->pad_end = given_or(o->pad_end[i], 0);
    if (product_exceeds(axis->kernel - 1, axis->dilation, MAX_EXTENT - 1))
        return REFUSE("kernel %" PRId64 " with dilation %" PRId64 " for the %s reaches past 2^60",
                      axis->kernel, axis->dilation, name);

    const int64_t reach = (axis->kernel - 1) * axis->dilation + 1;
    tensor_status status = TENSOR_OK;
    if (o->padding == TENSOR_PAD_SAME_UPPER || o->padding == TENSOR_PAD_SAME_LOWER)
        pad_same(axis, reach, o->padding == TENSOR_PAD_SAME_LOWER);
    else if ((status = size_axis(axis, reach, o->ceil_mode, name)))
        return status;
    if (axis->pad_begin + axis->input + axis->pad_end > MAX_EXTENT)
        return REFUSE("%s %" PRId64 " with padding %" PRId64 " and %" PRId64 " exceeds 2^60", name,
                      axis->input, axis->pad_begin, axis->pad_end);

    /* Without padding, every window starts in the input. */
    const int64_t empty = axis->pad_begin || axis->pad_end ? tensor_pool_empty_window(axis) : -1;
    if (empty >= 0)
        return REFUSE("window %" PRId64 " holds no input cell: %s %" PRId64 ", kernel %" PRId64
                      ", stride %" PRId64 ", dilation %" PRId64 ", padding %" PRId64
                      " and %" PRId64,
                      empty, name, axis->input, axis->kernel, axis->stride, axis->dilation,
                      axis->pad_begin, axis->pad_end);
    return TENSOR_OK;
}

static tensor_status resolve_axis(tensor_port_axis *axis, const tensor_pool_options *o, int i,
                                  const char *name)
{
    if (axis->input == 0)
        return REFUSE("the %s is 0, so a window holds no input cell", name);
    if (o->window == TENSOR_WINDOW_FIXED)
        return resolve_fixed(axis, o, i, name);
    if (o->window == TENSOR_WINDOW_GLOBAL) {
        axis->kernel = axis->stride = axis->input;
        return TENSOR_OK;
    }
    axis->kernel = 0;
    axis->output = o->output_size[i];
    if (product_exceeds(axis->input, axis->output, MAX_CELLS))
        return REFUSE("%s %" PRId64 " times output size %" PRId64 " exceeds 2^62", name,
                      axis->input, axis->output);
    return TENSOR_OK;
}

static tensor_status resolve_windows(tensor_port_pool *request, const tensor_pool_options *o)
{
    const int unused = TENSOR_MAX_SPATIAL - request->spatial_rank;
    tensor_status status;
    if ((status = resolve_mode(request, o)) || (status = check_lists(o, request->spatial_rank)))
        return status;
    int64_t cells = 1;
    for (int a = unused; a < TENSOR_MAX_SPATIAL; a++) {
        if ((status = resolve_axis(&request->axes[a], o, a - unused, axis_names[a])))
            return status;
        if (product_exceeds(cells, request->axes[a].kernel, MAX_CELLS))
            return REFUSE("kernel %s has more than 2^62 cells",
                          tensor_format_shape(request->spatial_rank, o->kernel).text);
        cells *= request->axes[a].kernel;
    }
    return TENSOR_OK;
}

static tensor_status resolve_unpool(tensor_port_pool *request, const tensor_pool_options *o)
{
    const int rank = request->spatial_rank;
    for (int i = 0; i < rank; i++)
        request->axes[TENSOR_MAX_SPATIAL - rank + i].output = o->output_size[i];
    return check_list(&size_rule, o->output_size, true, rank);
}

tensor_status tensor_pool_resolve(tensor_port_pool *request, tensor_port_pool_pass pass, int ndim,
                                  const int64_t *shape, const tensor_pool_options *o)
{
    tensor_pool_options completed;
    if (!o || o->size != sizeof *o) {
        completed = defaults;
        const tensor_status status = tensor_options_read(&completed, sizeof completed, o);
        if (status)
            return status;
        o = &completed;
    }
    if (ndim < 3 || ndim > 2 + TENSOR_MAX_SPATIAL)
        return REFUSE("the input has shape %s, and needs a batch, channels and 1 to 3 spatial axes",
                      tensor_format_shape(ndim, shape).text);
    if ((unsigned)o->layout > TENSOR_CHANNELS_LAST)
        return REFUSE("%d is not a layout", (int)o->layout);

    /* Member by member, since clearing the arrays too would take a good part of a small call. */
    const bool first = o->layout == TENSOR_CHANNELS_FIRST;
    request->size = sizeof *request;
    request->pass = pass;
    request->mode = TENSOR_POOL_MAX;
    request->layout = o->layout;
    request->window = TENSOR_WINDOW_FIXED;
    request->spatial_rank = ndim - 2;
    request->batch = shape[0];
    request->channels = shape[first ? 1 : ndim - 1];
    request->padding = TENSOR_PAD_VALID;
    request->ceil_mode = request->include_pad = 0;
    request->zero_point = request->output_zero_point = 0;
    request->divisor = 0;
    request->p = 0;
    request->rescale = 1;
#pragma GCC unroll 3
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const int i = a - (TENSOR_MAX_SPATIAL - request->spatial_rank);
        request->axes[a] = (tensor_port_axis){i < 0 ? 1 : shape[1 + first + i], 1, 1, 1, 1, 0, 0};
    }
    return pass == TENSOR_PORT_UNPOOL ? resolve_unpool(request, o) : resolve_windows(request, o);
}

void tensor_pool_output_shape(const tensor_port_pool *request, int64_t *shape)
{
    const int rank = request->spatial_rank;
    const bool first = request->layout == TENSOR_CHANNELS_FIRST;
    shape[0] = request->batch;
    shape[first ? 1 : rank + 1] = request->channels;
    for (int i = 0; i < rank; i++)
        shape[1 + first + i] = request->axes[TENSOR_MAX_SPATIAL - rank + i].output;
}

/* ---- What depends on the type ---- */

/* No window has more input cells than this. */
static int64_t most_cells(const tensor_port_pool *request)
{
    int64_t cells = 1;
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++) {
        const tensor_port_axis *axis = &request->axes[a];
        const int64_t kernel = axis->kernel ? axis->kernel : axis->input / axis->output + 2;
        cells *= kernel < axis->input ? kernel : axis->input;
    }
    return cells;
}

static tensor_status check_float(const tensor_port_pool *request, const char *name)
{
    if (request->pass == TENSOR_PORT_BACKWARD && tensor_dtypes[request->dtype].size == 1)
        return REFUSE("the type is %s, but the gradients take floats of 16 bits or more", name);
    if (request->zero_point)
        return REFUSE("zero point %d is given, but the data is %s", request->zero_point, name);
    if (request->output_zero_point)
        return REFUSE("output zero point %d is given, but the data is %s",
                      request->output_zero_point, name);
    if (request->rescale != 1)
        return REFUSE("rescale %g is given, but the data is %s", request->rescale, name);
    return TENSOR_OK;
}

static tensor_status check_integer(const tensor_port_pool *request, const char *name)
{
    const int bits = 8 * tensor_dtypes[request->dtype].size;
    const int64_t values = INT64_C(1) << bits;
    const int64_t least = tensor_dtype_is_signed(request->dtype) ? -values / 2 : 0;
    if (request->pass == TENSOR_PORT_BACKWARD || request->mode == TENSOR_POOL_LP)
        return REFUSE("the type is %s, but Lp and the gradients take floats only", name);
    if (request->zero_point < least || request->zero_point >= least + values)
        return REFUSE("zero point %d does not fit %s", request->zero_point, name);
    if (request->output_zero_point < least || request->output_zero_point >= least + values)
        return REFUSE("output zero point %d does not fit %s", request->output_zero_point, name);
    /* Bytes have no limit: a sum would need 2^55 of them to pass 64 bits. */
    if (bits > 8 && request->mode != TENSOR_POOL_MAX && most_cells(request) >> (63 - bits))
        return REFUSE("a window of up to %" PRId64 " cells could overflow an exact %s sum: it must "
                      "have fewer than 2^%d",
                      most_cells(request), name, 63 - bits);
    return TENSOR_OK;
}

tensor_status tensor_pool_set_dtype(tensor_port_pool *request, tensor_dtype dtype)
{
    const char *name = tensor_dtypes[dtype].name;
    request->dtype = dtype;
    if (!tensor_dtypes[dtype].poolable)
        return REFUSE("the type is %s, and must be a float, i8, u8, i16 or i32", name);
    return tensor_dtype_is_float(dtype) ? check_float(request, name) : check_integer(request, name);
}
