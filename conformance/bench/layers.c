#include "layers.h"

#include "kernels/pool/planes.h"

/* A tensor repeats this many planes, so that the slow reference need compute only those. It is
 * prime, so that no block of channels repeats the one before it. */
#define PLANES 31

const layer layers[] = {
    {"pool", "resnet50_stem", MODE_MAX, false, 8, 64, {112, 112}, 3, 2, 1, 0},
    {"pool", "vgg16", MODE_MAX, false, 8, 256, {56, 56}, 2, 2, 0, 0},
    {"pool", "inception", MODE_AVG, false, 8, 288, {35, 35}, 3, 1, 1, 0},
    {"pool", "densenet", MODE_AVG, false, 8, 128, {56, 56}, 2, 2, 0, 0},
    {"pool", "resnet50_head", MODE_AVG, false, 8, 2048, {7, 7}, 0, 0, 0, 0},
    {"pool", "yolo_spp", MODE_MAX, false, 1, 512, {20, 20}, 13, 1, 6, 0},
    {"pool", "rgb_image", MODE_AVG, false, 8, 3, {224, 224}, 2, 2, 0, 0},

    {"more", "resnet50_stem", MODE_MAX, true, 8, 64, {112, 112}, 3, 2, 1, 0},
    {"more", "vgg16", MODE_MAX, true, 8, 256, {56, 56}, 2, 2, 0, 0},
    {"more", "resnet50_stem", MODE_MAX_BACKWARD, true, 8, 64, {112, 112}, 3, 2, 1, 0},
    {"more", "vgg16", MODE_MAX_BACKWARD, true, 8, 256, {56, 56}, 2, 2, 0, 0},
    {"more", "inception", MODE_AVG_BACKWARD, false, 8, 288, {35, 35}, 3, 1, 1, 0},
    {"more", "densenet", MODE_AVG_BACKWARD, false, 8, 128, {56, 56}, 2, 2, 0, 0},
    {"more", "resnet50_head", MODE_AVG_BACKWARD, false, 8, 2048, {7, 7}, 0, 0, 0, 0},
    {"more", "audio_1d", MODE_MAX, false, 8, 128, {4000}, 4, 4, 0, 0},
    {"more", "video_3d", MODE_MAX, false, 2, 64, {16, 56, 56}, 3, 2, 1, 0},
    {"more", "video_3d", MODE_AVG, false, 2, 64, {16, 56, 56}, 2, 2, 0, 0},
    {"more", "adaptive", MODE_AVG, false, 8, 512, {20, 20}, 0, 0, 0, 7},
    {"more", "densenet", MODE_LP, false, 8, 128, {56, 56}, 2, 2, 0, 0},
    {"more", "alexnet", MODE_MAX, false, 8, 96, {55, 55}, 3, 2, 0, 0},
    {"more", "googlenet", MODE_MAX, false, 8, 480, {14, 14}, 3, 1, 1, 0},
    {"more", "yolo_sppf", MODE_MAX, false, 4, 256, {40, 40}, 5, 1, 2, 0},
    {"more", "inception_aux", MODE_AVG, false, 8, 768, {17, 17}, 5, 3, 0, 0},
    {"more", "squeeze_excite", MODE_AVG, false, 8, 96, {56, 56}, 0, 0, 0, 0},
    {"more", "lenet", MODE_MAX, false, 64, 20, {24, 24}, 2, 2, 0, 0},
    {0},
};

/* The layer's options, and the shape of one image of PLANES channels. */
static pool_problem outline(const layer *l, tensor_dtype dtype, extents *input)
{
    pool_problem p = pool_problem_new(l->mode, dtype);
    tensor_pool_options *o = &p.pool;
    o->window = l->kernel   ? TENSOR_WINDOW_FIXED
                : l->output ? TENSOR_WINDOW_ADAPTIVE
                            : TENSOR_WINDOW_GLOBAL;
    o->padding = l->kernel ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    *input = (extents){l->extents[2] ? 3 : l->extents[1] ? 2 : 1, {0}, 1};
    for (int i = 0; i < input->rank; i++) {
        input->cells *= input->sizes[i] = l->extents[i];
        if (l->output) {
            o->output_size[i] = l->output;
        } else if (l->kernel) {
            o->kernel[i] = l->kernel;
            o->stride[i] = l->stride;
            o->pad_begin[i] = o->pad_end[i] = l->pad;
        }
    }
    *p.base.inputs = bare_planes(PLANES, dtype, input);
    return p;
}

static sample randomised(sample s, uint64_t stream)
{
    const double scale = is_float(s.dtype) ? 4 : 128;
    void *values = sample_allocate(&s);
    for (int64_t i = 0; i < s.runs->count; i++)
        store_bits(s.dtype, values, i,
                   bits_of(s.dtype, (int64_t)hash_mix(2 * i + stream) * 0x1p-63 * scale));
    return s;
}

static const double *unrounded(pool_task task, const extents *input, const extents *pooled)
{
    const sample integers = task.input;
    task.r.dtype = TENSOR_F64;
    task.input = bare_planes(PLANES, TENSOR_F64, input);
    double *values = sample_allocate(&task.input);
    for (int64_t i = 0; i < integers.runs->count; i++)
        values[i] = (double)sample_value(&integers, i);
    sample result = bare_planes(PLANES, TENSOR_F64, pooled);
    answer_pool(&task, &result, false);
    return result.runs->values;
}

pool_problem layer_problem(const layer *l, tensor_dtype dtype, tensor_layout layout, int64_t batch)
{
    extents input;
    pool_problem p = outline(l, dtype, &input);
    *p.base.inputs = randomised(*p.base.inputs, 0);
    pool_task task;
    pool_task_of(&p, &task);
    const extents pooled = pooled_extents(&task.r);
    const bool backward = p.pass == TENSOR_PORT_BACKWARD;

    sample indices = {0};
    if (l->has_indices) {
        indices = bare_planes(PLANES, TENSOR_I64, &pooled);
        task.r.pass = TENSOR_PORT_FORWARD;
        answer_pool(&task, &indices, true);
        task.r.pass = p.pass;
    }
    if (backward) {
        task.grad_output = randomised(bare_planes(PLANES, dtype, &pooled), 1);
        task.indices = indices;
    }
    sample result = bare_planes(PLANES, dtype, backward ? &input : &pooled);
    answer_pool(&task, &result, false);
    if (!is_float(dtype) && l->mode == MODE_AVG)
        result.runs->exact = unrounded(task, &input, &pooled);

    const replication to = replication_new(layout, batch, l->channels, PLANES);
    p.pool.layout = layout;
    *p.base.inputs = replicate(&to, p.base.inputs, &input);
    p.grad_output = replicate(&to, &task.grad_output, &pooled);
    *(backward ? &p.indices : &p.expect_indices) = replicate(&to, &indices, &pooled);
    *p.base.expect = replicate(&to, &result, backward ? &input : &pooled);
    return p;
}
