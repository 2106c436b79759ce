/* Tensor cases of several calls: shapes, views, resizing and refusals, on the port's device. */
#include "tensor_ops.h"

#include "runner/judge/compare.h"
#include "runner/rank/port_under_test.h"

#define GROWN_ROWS 500
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
#define VALUES(...) ((const int32_t[]){__VA_ARGS__})

/* A 3x4 tensor of 0 to 11, and up to two more that the scenario makes. */
typedef struct stage {
    tensor_t *base, *view, *other;
    rule rule;
    outcome *o;
} stage;

static const int32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static bool ok(const stage *s, tensor_status result)
{
    return succeeded(s->o, s->rule, result);
}

static bool check(const stage *s, bool holds, const char *complaint)
{
    return holds || fail(s->o, s->rule, "%s", complaint);
}

static bool holds(const stage *s, const tensor_t *tensor, const int32_t *values)
{
    const sample expected = sample_new(TENSOR_I32, tensor_ndim(tensor), tensor_shape(tensor),
                                       values, tensor_numel(tensor));
    tensor_t *host = NULL;
    const bool same = ok(s, tensor_new(&host, NULL, TENSOR_I32, expected.ndim, expected.shape)) &&
                      ok(s, tensor_copy(host, tensor)) &&
                      compare_bits(&expected, tensor_data(host), s->rule, NULL, s->o);
    tensor_free(host);
    return same;
}

static bool refuses(const stage *s, tensor_status result, const char *part)
{
    return refused(s->o, s->rule, result, part);
}

static bool limits_of_shapes(stage *s)
{
    const int64_t big = INT64_C(1) << 40;
    tensor_t *none = NULL;
    return ok(s, tensor_new(&s->view, port.device, TENSOR_I32, 0, NULL)) &&
           check(s, tensor_numel(s->view) == 1, "a scalar does not have one element") &&
           ok(s,
              tensor_new(&s->other, port.device, TENSOR_I32, 8, SHAPE(2, 1, big, 1, 0, 1, 1, 3))) &&
           check(s, tensor_nbytes(s->other) == 0, "an extent of 0 does not make a tensor empty") &&
           refuses(s,
                   tensor_new(&none, port.device, TENSOR_I32, 9, SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1)),
                   "9") &&
           refuses(s, tensor_new(&none, port.device, TENSOR_I32, 1, SHAPE(-1)), "-1") &&
           refuses(s, tensor_new(&none, port.device, TENSOR_I32, 2, SHAPE(big, big)), "overflow");
}

static bool slice(stage *s)
{
    return ok(s, tensor_slice(&s->view, s->base, 1, 3, -1, -2)) &&
           check(s, tensor_numel(s->view) == 6 && tensor_nbytes(s->view) == 24,
                 "the size is not the view's") &&
           holds(s, s->view, VALUES(3, 1, 7, 5, 11, 9));
}

static bool transpose_and_reshape(stage *s)
{
    tensor_t *none = NULL;
    return ok(s, tensor_transpose(&s->view, s->base, 0, 1)) &&
           ok(s, tensor_reshape(&s->other, s->view, 3, SHAPE(2, 2, 3))) &&
           holds(s, s->other, VALUES(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11)) &&
           refuses(s, tensor_reshape(&none, s->view, 1, SHAPE(12)), "copy");
}

static bool grow(stage *s)
{
    return ok(s, tensor_slice(&s->view, s->base, 0, 1, 2, 1)) &&
           ok(s, tensor_resize(s->base, 3, SHAPE(GROWN_ROWS, 3, 4), NULL)) &&
           holds(s, s->view, VALUES(4, 5, 6, 7)) &&
           ok(s, tensor_slice(&s->other, s->base, 0, 0, 1, 1)) && holds(s, s->other, counting);
}

static bool shrink(stage *s)
{
    const void *before = tensor_data(s->base);
    return ok(s, tensor_resize(s->base, 2, SHAPE(2, 3), SHAPE(1, 4))) &&
           check(s, tensor_data(s->base) == before, "the storage was not reused") &&
           holds(s, s->base, VALUES(0, 4, 8, 1, 5, 9));
}

static bool resize_in_flight(stage *s)
{
    tensor_event *event;
    if (!ok(s, tensor_new_pinned(&s->other, port.device, TENSOR_I32, 2, SHAPE(3, 4))) ||
        !ok(s, tensor_copy_async(s->other, s->base, &event)))
        return false;
    refuses(s, tensor_resize(s->base, 1, SHAPE(100), NULL), "in flight");
    return ok(s, tensor_event_wait(event)) && holds(s, s->other, counting) &&
           ok(s, tensor_resize(s->base, 1, SHAPE(100), NULL));
}

static bool interleaved_copy(stage *s)
{
    return ok(s, tensor_slice(&s->view, s->base, 1, 0, 4, 2)) &&
           ok(s, tensor_slice(&s->other, s->base, 1, 1, 4, 2)) &&
           ok(s, tensor_copy(s->view, s->other)) &&
           holds(s, s->base, VALUES(1, 1, 3, 3, 5, 5, 7, 7, 9, 9, 11, 11));
}

static bool overlapping_copy(stage *s)
{
    return ok(s, tensor_slice(&s->view, s->base, 0, 0, 2, 1)) &&
           ok(s, tensor_slice(&s->other, s->base, 0, 1, 3, 1)) &&
           refuses(s, tensor_copy(s->view, s->other), "overlap") &&
           refuses(s, tensor_copy(s->view, s->base), "shape") && holds(s, s->base, counting);
}

static bool bad_arithmetic(stage *s)
{
    return refuses(s, tensor_divide(s->base, 0), "0") &&
           refuses(s, tensor_scale(s->base, 2), "i32") && holds(s, s->base, counting);
}

typedef struct scenario {
    const char *name;
    bool (*play)(stage *s);
    rule rule;
    rule_set also;
} scenario;

static const scenario scenarios[] = {
    {"tensor.new.i32.limits", limits_of_shapes, RULE_TENSOR_SHAPE, CITE(TENSOR_SIZE)},
    {"tensor.view.i32.3x4.slice", slice, RULE_TENSOR_SIZE, CITE(TENSOR_COPY)},
    {"tensor.view.i32.3x4.transpose-and-reshape", transpose_and_reshape, RULE_TENSOR_SHAPE,
     CITE(TENSOR_COPY)},
    {"tensor.resize.i32.3x4.grow", grow, RULE_TENSOR_RESIZE, 0},
    {"tensor.resize.i32.3x4.shrink", shrink, RULE_TENSOR_RESIZE, 0},
    {"tensor.resize.i32.3x4.in-flight", resize_in_flight, RULE_TENSOR_ASYNC_COPY,
     CITE(TENSOR_RESIZE)},
    {"tensor.copy.i32.3x4.interleaved", interleaved_copy, RULE_TENSOR_COPY, 0},
    {"tensor.copy.i32.3x4.overlapping", overlapping_copy, RULE_TENSOR_ERROR, CITE(TENSOR_COPY)},
    {"tensor.divide.i32.3x4.refusals", bad_arithmetic, RULE_TENSOR_ERROR,
     CITE(TENSOR_DIVIDE) | CITE(TENSOR_SCALE)},
};

/* These are about the library, so they never count as reaching the port. */
static void play(const test_case *c, outcome *o)
{
    const scenario *row = c->row;
    stage s = {.rule = row->rule, .o = o};
    tensor_t *host = NULL;
    o->rules = row->also | (rule_set)1 << row->rule;
    if (ok(&s, tensor_wrap(&host, NULL, (void *)counting, TENSOR_I32, 2, SHAPE(3, 4), NULL)) &&
        ok(&s, tensor_new(&s.base, port.device, TENSOR_I32, 2, SHAPE(3, 4))) &&
        ok(&s, tensor_copy(s.base, host)))
        row->play(&s);
    tensor_free(host);
    tensor_free(s.base);
    tensor_free(s.view);
    tensor_free(s.other);
}

void offer_tensor_scenarios(case_list *list)
{
    for (const scenario *row = scenarios; row < scenarios + COUNT(scenarios); row++)
        offer_case(
            list,
            (test_case){.name = row->name,
                        .bytes = (row->play == grow ? GROWN_ROWS : 10) * (int64_t)sizeof counting,
                        .run = play,
                        .row = row},
            sizeof *row);
}
