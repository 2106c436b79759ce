#include "against_cpu.h"

#include <stdlib.h>

static double tolerance(tensor_dtype dtype)
{
    switch (dtype) {
    case TENSOR_F8E4M3: return 0x1p-3;
    case TENSOR_F8E5M2: return 0x1p-2;
    case TENSOR_F16: return 0x1p-9;
    case TENSOR_BF16: return 0x1p-6;
    case TENSOR_F32: return 0x1p-11;
    case TENSOR_F64: return 0x1p-40;
    case TENSOR_ANY_INTEGER:
    case TENSOR_BOOL: break;
    }
    return 0;
}

void assert_agree(const problem *p, double *actual, double *expected, int64_t count, bool rounds)
{
    const double allowed = rounds ? tolerance(p->dtype) : 0;
    const double least_normal = p->dtype == TENSOR_F8E4M3 ? 0x1p-6 : 0x1p-14;
    for (int64_t i = 0; i < count; i++)
        if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i])) &&
            !(fabs(actual[i] - expected[i]) <= allowed * fmax(fabs(expected[i]), least_normal)))
            cr_assert_fail("problem %ld, %s, mode %d, element %ld: %.17g, not %.17g", (long)p->seed,
                           tensor_dtype_name(p->dtype), p->options.mode, (long)i, actual[i],
                           expected[i]);
    free(actual);
    free(expected);
}

static void compare_forward(const problem *p, setting gpu, bool with_indices)
{
    const setting cpu = {NULL, gpu.layout, 0};
    const bool rounds = p->options.mode == TENSOR_POOL_AVG || p->options.mode == TENSOR_POOL_LP;
    double *x = draw_values(p->seed, p->dtype, p->inputs, p->options.mode == TENSOR_POOL_MAX);
    double *ours = with_indices ? calloc(p->outputs, sizeof *ours) : NULL;
    double *theirs = with_indices ? calloc(p->outputs, sizeof *theirs) : NULL;
    double *y = run_forward(p, cpu, x, theirs);
    double *actual = run_forward(p, gpu, x, ours);
    if (with_indices) {
        assert_agree(p, run_unpool(p, gpu, y, theirs), run_unpool(p, cpu, y, theirs), p->inputs,
                     false);
        assert_agree(p, ours, theirs, p->outputs, false);
    }
    assert_agree(p, actual, y, p->outputs, rounds);
    free(x);
}

static void compare_backward(const problem *p, setting gpu)
{
    double *x = draw_values(p->seed, p->dtype, p->inputs, false);
    double *g = draw_values(~p->seed, p->dtype, p->outputs, false);
    for (int64_t i = 0; i < p->outputs; i++)
        g[i] = fabs(g[i]); /* No cancellation, so that errors are relative. */
    assert_agree(p, run_backward(p, gpu, g, x), run_backward(p, (setting){0}, g, x), p->inputs,
                 true);
    free(x);
    free(g);
}

void compare_passes(const problem *p, setting gpu)
{
    compare_forward(p, gpu, false);
    if (p->options.mode == TENSOR_POOL_MAX)
        compare_forward(p, gpu, true);
    if (tensor_dtype_is_float(p->dtype) && tensor_dtype_size(p->dtype) > 1)
        compare_backward(p, gpu);
}

problem problem_from(const layer *l, uint64_t seed, tensor_pool_mode mode, tensor_dtype dtype)
{
    problem p = {.seed = seed, .dtype = dtype, .ndim = l->shape[4] ? 5 : 4};
    memcpy(p.input_shape, l->shape, sizeof l->shape);
    tensor_pool_options *o = &p.options;
    tensor_pool_options_init(o, sizeof *o);
    o->mode = mode;
    o->window = l->kernel ? TENSOR_WINDOW_FIXED : TENSOR_WINDOW_GLOBAL + (l->output > 0);
    o->padding = l->kernel ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    o->include_pad = l->kernel && mode == TENSOR_POOL_AVG && seed % 3 == 0;
    for (int a = 0; a < p.ndim - 2; a++)
        if (l->kernel) {
            const bool pooled = l->shape[2 + a] > 1;
            o->kernel[a] = pooled ? l->kernel : 1;
            o->stride[a] = pooled ? l->stride : 1;
            o->pad_begin[a] = o->pad_end[a] = pooled ? l->pad : 0;
        } else if (l->output) {
            o->output_size[a] = l->output;
        }
    cr_assert(resolve_problem(&p));
    return p;
}
