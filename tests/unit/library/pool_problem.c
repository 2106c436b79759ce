#include "pool_problem.h"

#include <stdlib.h>

#define PICK(state, ...)                                                                           \
    (SHAPE(__VA_ARGS__)[draw(state, 0, sizeof(SHAPE(__VA_ARGS__)) / sizeof(int64_t) - 1)])

const char *const isa_names[4] = {"baseline", "neon", "avx2", "avx512"};

int64_t draw(uint64_t *state, int64_t low, int64_t high)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    const uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15u;
    return low + (int64_t)((mixed >> 24) % (uint64_t)(high - low + 1));
}

static int64_t product(const int64_t *shape, int ndim)
{
    int64_t count = 1;
    for (int i = 0; i < ndim; i++)
        count *= shape[i];
    return count;
}

bool resolve_problem(problem *p)
{
    if (tensor_pool_shape(p->output_shape, p->ndim, p->input_shape, &p->options))
        return false;
    p->inputs = product(p->input_shape, p->ndim);
    p->outputs = product(p->output_shape, p->ndim);
    return true;
}

static void draw_axis(problem *p, uint64_t *state, int a, bool like_the_last)
{
    tensor_pool_options *o = &p->options;
    const int64_t extent = p->input_shape[2 + a];
    if (o->window == TENSOR_WINDOW_ADAPTIVE)
        o->output_size[a] = draw(state, 1, PICK(state, 3, extent, extent + 3));
    if (o->window != TENSOR_WINDOW_FIXED)
        return;
    o->kernel[a] = like_the_last ? o->kernel[a - 1] : PICK(state, 1, 2, 2, 3, 3, 4, 5, 7, 13, 40);
    o->stride[a] = like_the_last ? o->stride[a - 1] : PICK(state, 1, 1, 2, 2, 3, o->kernel[a]);
    o->dilation[a] = PICK(state, 1, 1, 1, 1, 1, 1, 2, 3, 6);
    if (o->padding == TENSOR_PAD_EXPLICIT) {
        o->pad_begin[a] = draw(state, 0, o->kernel[a] - 1);
        o->pad_end[a] = draw(state, 0, o->kernel[a] - 1);
    }
}

static void draw_options(problem *p, uint64_t *state, tensor_pool_mode mode)
{
    tensor_pool_options *o = &p->options;
    tensor_pool_options_init(o, sizeof *o);
    o->mode = mode;
    o->window = PICK(state, 0, 0, 0, 0, 0, 0, TENSOR_WINDOW_GLOBAL, TENSOR_WINDOW_ADAPTIVE);
    if (o->window == TENSOR_WINDOW_FIXED) {
        o->padding = draw(state, TENSOR_PAD_VALID, TENSOR_PAD_EXPLICIT);
        o->ceil_mode = draw(state, 0, 3) == 0;
    }
    for (int a = 0; a < p->ndim - 2; a++)
        draw_axis(p, state, a, a > 0 && draw(state, 0, 1));
    if (mode == TENSOR_POOL_LP)
        o->p = PICK(state, 2, 4, 4, 5, 6) / 2.0;
    if (mode != TENSOR_POOL_AVG)
        return;
    o->include_pad = draw(state, 0, 2) == 0;
    if (draw(state, 0, 5) == 0)
        o->divisor = PICK(state, 1, 2, 6, 4096, 5000, INT64_C(1) << 33, INT64_MAX);
    if (!tensor_dtype_is_float(p->dtype) && draw(state, 0, 1))
        o->zero_point = draw(state, -128, 127) + (p->dtype == TENSOR_U8 ? 128 : 0);
}

problem draw_problem(uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype, int64_t cells)
{
    uint64_t state = seed;
    for (;;) {
        problem p = {seed, dtype, PICK(&state, 3, 4, 4, 5), {draw(&state, 1, 3)}, .inputs = 0};
        p.input_shape[1] = PICK(&state, 1, 2, 3, 5, 8, 17, 33, 70, 150, 290);
        for (int i = 2; i < p.ndim; i++)
            p.input_shape[i] = draw(&state, 1, PICK(&state, 4, 9, 24, 80, 300, cells / 8));
        draw_options(&p, &state, mode);
        if (product(p.input_shape, p.ndim) <= cells && resolve_problem(&p) && p.outputs <= cells)
            return p;
    }
}

double *draw_values(uint64_t seed, tensor_dtype dtype, int64_t count, bool fractions)
{
    const int64_t most = dtype == TENSOR_I32 ? INT32_MAX : dtype == TENSOR_I8 ? INT8_MAX : 7;
    double *values = calloc(count, sizeof *values);
    cr_assert_not_null(values);
    for (int64_t i = 0; i < count; i++) {
        values[i] = dtype == TENSOR_U8 ? draw(&seed, 0, UINT8_MAX) : draw(&seed, -most - 1, most);
        if (fractions && tensor_dtype_is_float(dtype))
            values[i] += draw(&seed, 0, 999999) / 1e6;
    }
    return values;
}

/* ---- Tensors in a setting ---- */

/* A tensor in the setting's layout, and a view of it with channels first. */
typedef struct placed {
    tensor_t *tensor, *canonical;
    int ndim;
    const int64_t *shape;
} placed;

static placed place(const problem *p, setting *how, tensor_dtype dtype, const int64_t *shape)
{
    const bool last = how->layout == TENSOR_CHANNELS_LAST;
    int64_t own_shape[5], own_strides[5], strides[5], span = 1, start = 0;
    for (int i = p->ndim - 1; i >= 0; i--) {
        const int dim = !last || i == 0 ? i : i == p->ndim - 1 ? 1 : i + 1;
        const int64_t twist = how->strides_seed ? draw(&how->strides_seed, 0, 7) : 0;
        span += twist == 5 ? 3 : twist == 6 ? span : 0;
        own_shape[i] = shape[dim];
        own_strides[i] = strides[dim] = twist == 7 ? -span : span;
        start += twist == 7 ? (shape[dim] - 1) * span : 0;
        span *= shape[dim];
    }
    placed t = {.ndim = p->ndim, .shape = shape};
    tensor_t *base;
    start *= tensor_dtype_size(dtype);
    assert_ok(tensor_new(&base, how->device, dtype, 1, &span));
    assert_ok(tensor_fill(base, 99));
    assert_ok(tensor_view(&t.tensor, base, start, dtype, p->ndim, own_shape, own_strides));
    assert_ok(tensor_view(&t.canonical, base, start, dtype, p->ndim, shape, strides));
    tensor_free(base);
    return t;
}

static void exchange(const placed *t, const double *values, bool into_tensor)
{
    tensor_t *plain;
    assert_ok(tensor_wrap(&plain, NULL, (double *)values, TENSOR_F64, t->ndim, t->shape, NULL));
    assert_ok(into_tensor ? tensor_copy(t->canonical, plain) : tensor_copy(plain, t->canonical));
    tensor_free(plain);
}

static placed filled(const problem *p, setting *how, tensor_dtype dtype, const int64_t *shape,
                     const double *values)
{
    const placed t = place(p, how, dtype, shape);
    exchange(&t, values, true);
    return t;
}

/* Frees the tensors of a call, and returns the values of the first. */
static double *conclude(placed result, placed second, placed third)
{
    double *values = calloc(tensor_numel(result.tensor), sizeof *values);
    cr_assert_not_null(values);
    exchange(&result, values, false);
    const placed all[] = {result, second, third};
    for (int i = 0; i < 3; i++) {
        tensor_free(all[i].tensor);
        tensor_free(all[i].canonical);
    }
    return values;
}

double *run_forward(const problem *p, setting how, const double *input, double *indices)
{
    tensor_pool_options options = p->options;
    options.layout = how.layout;
    const placed x = filled(p, &how, p->dtype, p->input_shape, input);
    const placed y = place(p, &how, p->dtype, p->output_shape);
    const placed at = indices ? place(p, &how, TENSOR_I64, p->output_shape) : (placed){0};
    assert_ok(tensor_pool(y.tensor, at.tensor, x.tensor, &options));
    if (indices)
        exchange(&at, indices, false);
    return conclude(y, x, at);
}

double *run_backward(const problem *p, setting how, const double *gradient, const double *input)
{
    tensor_pool_options options = p->options;
    options.layout = how.layout;
    const placed x = filled(p, &how, p->dtype, p->input_shape, input);
    const placed dy = filled(p, &how, p->dtype, p->output_shape, gradient);
    const placed dx = place(p, &how, p->dtype, p->input_shape);
    tensor_t *values = NULL, *indices = NULL;
    if (options.mode == TENSOR_POOL_MAX) {
        tensor_device *owner = tensor_get_device(x.tensor);
        assert_ok(tensor_new(&values, owner, tensor_get_dtype(x.tensor), 0, NULL));
        assert_ok(tensor_new(&indices, owner, TENSOR_I64, 0, NULL));
        assert_ok(tensor_pool(values, indices, x.tensor, &options));
    }
    assert_ok(tensor_pool_backward(dx.tensor, dy.tensor, x.tensor, indices, &options));
    tensor_free(values);
    tensor_free(indices);
    return conclude(dx, dy, x);
}

double *run_unpool(const problem *p, setting how, const double *values, const double *indices)
{
    tensor_pool_options options;
    tensor_pool_options_init(&options, sizeof options);
    options.layout = how.layout;
    memcpy(options.output_size, p->input_shape + 2, (p->ndim - 2) * sizeof(int64_t));
    const placed y = filled(p, &how, p->dtype, p->output_shape, values);
    const placed at = filled(p, &how, TENSOR_I64, p->output_shape, indices);
    const placed x = place(p, &how, p->dtype, p->input_shape);
    assert_ok(tensor_unpool(x.tensor, y.tensor, at.tensor, &options));
    return conclude(x, y, at);
}

tensor_device *open_cpu(const char *isa, const char *threads)
{
    return open_port(tensor_port_cpu(), isa, threads);
}

tensor_device *open_port(const tensor_port *port, const char *isa, const char *threads)
{
    tensor_device *device;
    tensor_device_options options;
    tensor_device_options_init(&options, sizeof options);
    options.options = (const tensor_option[]){{"isa", isa}, {"threads", threads}};
    options.option_count = 2;
    assert_ok(tensor_device_open(&device, port, &options));
    if (strncmp(tensor_device_info(device)->description, isa, strlen(isa)) == 0)
        return device;
    tensor_device_close(device);
    return NULL;
}

tensor_dtype pool_dtype(uint64_t turn, bool floats_only)
{
    tensor_dtype dtypes[TENSOR_DTYPE_COUNT];
    int count = 0;
    for (tensor_dtype dtype = 0; tensor_dtype_is_valid(dtype); dtype++)
        if (tensor_dtypes[dtype].poolable && (!floats_only || tensor_dtype_is_float(dtype)))
            dtypes[count++] = dtype;
    return count ? dtypes[turn % count] : TENSOR_F32;
}
