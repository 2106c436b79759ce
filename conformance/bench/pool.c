/* The benchmark's pooling rows. Each side's output is judged as a case's is, before it is timed. */
#include "peers.h"
#include "rows.h"
#include "runner/judge/compare.h"
#include "runner/rank/port_under_test.h"

#include <math.h>
#include <stdlib.h>

enum { INPUT, OUTPUT, INDICES, GRAD_OUTPUT, GRAD_INPUT, ROLES };

typedef struct row {
    const char *name;
    pool_problem p;
    tensor_port_pool request; /* The same call on the whole batch. */
    tensor_t *tensors[ROLES];
} row;

/* ---- Tensors ---- */

static tensor_port_array *array_of(row *r, int role)
{
    tensor_port_pool *q = &r->request;
    return (tensor_port_array *[]){&q->input, &q->output, &q->indices, &q->grad_output,
                                   &q->grad_input}[role];
}

/* Which of [N, C, D, H, W] a tensor's dimension is. */
static int dimension(const row *r, int i)
{
    const int rank = r->request.spatial_rank, last = r->request.layout == TENSOR_CHANNELS_LAST;
    return i == 0 ? 0 : i == (last ? rank + 1 : 1) ? 1 : i + last + TENSOR_MAX_SPATIAL - rank;
}

static void make_tensor(row *r, int role)
{
    const tensor_port_pool *q = &r->request;
    tensor_port_array *array = array_of(r, role);
    *array = (tensor_port_array){.dtype = role == INDICES ? TENSOR_I64 : q->dtype,
                                 .ndim = 2 + TENSOR_MAX_SPATIAL,
                                 .shape = {q->batch, q->channels}};
    const bool like_input =
        role == INPUT || role == GRAD_INPUT || (role == INDICES && q->pass == TENSOR_PORT_UNPOOL);
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        array->shape[2 + a] = like_input ? q->axes[a].input : q->axes[a].output;
    int64_t shape[2 + TENSOR_MAX_SPATIAL];
    for (int i = 0; i < 2 + q->spatial_rank; i++)
        shape[i] = array->shape[dimension(r, i)];
    must(tensor_new(&r->tensors[role], port.device, array->dtype, 2 + q->spatial_rank, shape),
         r->name);
    for (int i = 0; i < 2 + q->spatial_rank; i++)
        array->strides[dimension(r, i)] = tensor_strides(r->tensors[role])[i];
    array->data.memory = tensor_data(r->tensors[role]);
}

/* The problem's images, or as many of them as the batch has from `first` on. */
static sample images_from(const row *r, const sample *s, int64_t first)
{
    const int64_t left = r->request.batch - first;
    return sample_rows(s, 0, left < s->shape[0] ? left : s->shape[0]);
}

/* Copies between a tensor's images, from `first` on, and their elements on the host. */
static void exchange(const row *r, int role, int64_t first, const sample *images, void *elements,
                     bool to_tensor)
{
    tensor_t *part, *host;
    must(tensor_slice(&part, r->tensors[role], 0, first, first + images->shape[0], 1), r->name);
    must(tensor_wrap(&host, NULL, elements, images->dtype, images->ndim, images->shape, NULL),
         r->name);
    must(to_tensor ? tensor_copy(part, host) : tensor_copy(host, part), r->name);
    tensor_free(host);
    tensor_free(part);
}

static void fill(const row *r, int role, const sample *s)
{
    if (!s->present)
        return;
    void *elements = allocate(sample_numel(s) * tensor_dtype_size(s->dtype));
    sample_expand(s, elements);
    for (int64_t first = 0; first < r->request.batch; first += s->shape[0]) {
        const sample images = images_from(r, s, first);
        exchange(r, role, first, &images, elements, true);
    }
    free(elements);
}

/* ---- Calling and checking ---- */

static tensor_status call(const void *context)
{
    const row *r = context;
    tensor_t *const *t = r->tensors;
    if (r->p.pass == TENSOR_PORT_FORWARD)
        return tensor_pool(t[OUTPUT], t[INDICES], t[INPUT], &r->p.pool);
    if (r->p.pass == TENSOR_PORT_UNPOOL)
        return tensor_unpool(t[OUTPUT], t[INPUT], t[INDICES], &r->p.pool);
    return tensor_pool_backward(t[GRAD_INPUT], t[GRAD_OUTPUT],
                                r->p.mode == MODE_LP_BACKWARD ? t[INPUT] : NULL, t[INDICES],
                                &r->p.pool);
}

static int result_role(const row *r)
{
    return r->p.pass == TENSOR_PORT_BACKWARD ? GRAD_INPUT : OUTPUT;
}

static void spoil(const void *context)
{
    const row *r = context;
    must(tensor_fill(r->tensors[result_role(r)], -100), r->name);
    if (r->p.expect_indices.present)
        must(tensor_fill(r->tensors[INDICES], -100), r->name);
}

/* Libraries differ in how they round an integer average that lies halfway, as far as f32 shows. */
static bool allows_either_neighbour(const comparison *c, difference *d)
{
    const long double actual = value_of(c->expected->dtype, d->actual);
    return fabsl(actual - *d->exact) <=
           0.5 + ldexp(1, 8 * dtype_table[c->expected->dtype].size - 20);
}

static const char *check_tensor(const row *r, int role, comparison c)
{
    const sample *all = c.expected;
    void *actual = allocate(sample_bytes(all));
    const char *fault = NULL;
    for (int64_t first = 0; first < r->request.batch && !fault; first += all->shape[0]) {
        const sample images = images_from(r, all, first);
        exchange(r, role, first, &images, actual, false);
        c.expected = images.shape[0] < all->shape[0] ? &images : all;
        outcome o = {.reached_port = true};
        if (compare(&c, actual, &o))
            continue;
        const wrong_element *e = &o.element;
        int64_t index = first + e->coordinate[0];
        for (int i = 1; i < e->ndim; i++)
            index = index * all->shape[i] + e->coordinate[i];
        fault = wrong_value(e->dtype, index, e->actual, e->expected);
    }
    free(actual);
    return fault;
}

static const char *check(const void *context, const criteria *by, const tensor_peer_code *code)
{
    const row *r = context;
    comparison c = comparison_of(by, &r->p.base, 0);
    if (c.expected->runs->exact && !by->is_ours)
        c.allows = allows_either_neighbour;
    const char *fault = check_tensor(r, result_role(r), c);
    if (fault || !r->p.expect_indices.present || (code && !code->writes_indices))
        return fault;
    return check_tensor(r, INDICES, (comparison){.expected = &r->p.expect_indices});
}

/* ---- The row ---- */

static floor_part whole(const tensor_t *tensor)
{
    return (floor_part){tensor, tensor ? (int64_t)tensor_nbytes(tensor) : 0};
}

/* Windows may skip some of the input. */
static floor_part in_windows(const row *r)
{
    const tensor_port_pool *q = &r->request;
    const int64_t size = dtype_table[q->dtype].size;
    int64_t bytes = q->batch * q->channels * size;
    for (int a = TENSOR_MAX_SPATIAL - q->spatial_rank; a < TENSOR_MAX_SPATIAL; a++)
        bytes *= floor_cells_read(&q->axes[a], q->input.strides[2 + a] * size);
    return (floor_part){r->tensors[INPUT], bytes};
}

static floor_job floor_of(const row *r)
{
    tensor_t *const *t = r->tensors;
    if (r->p.pass == TENSOR_PORT_FORWARD)
        return (floor_job){.reads = {in_windows(r)},
                           .writes = {whole(t[OUTPUT]), whole(t[INDICES])}};
    return (floor_job){.reads = {whole(t[r->p.pass == TENSOR_PORT_UNPOOL ? INPUT : GRAD_OUTPUT]),
                                 r->p.mode == MODE_LP_BACKWARD ? in_windows(r) : whole(t[INDICES])},
                       .writes = {whole(t[result_role(r)])}};
}

void bench_layer(const run_options *o, const char *name, const layer *l)
{
    row r = {.name = name, .p = layer_problem(l)};
    const bool backward = r.p.pass == TENSOR_PORT_BACKWARD;
    pool_task task;
    pool_task_of(&r.p, &task);
    r.request = task.r;
    r.request.size = sizeof r.request;
    r.request.batch = l->batch;
    r.request.has_indices = l->has_indices;
    for (int role = 0; role < ROLES; role++)
        if (role == INDICES ? l->has_indices : role < INDICES || backward)
            make_tensor(&r, role);
    fill(&r, INPUT, r.p.base.inputs);
    fill(&r, GRAD_OUTPUT, &r.p.grad_output);
    fill(&r, INDICES, &r.p.indices);
    hold_contest(o, &(contest){.name = name,
                               .pass = backward                 ? "gradient"
                                       : l->mode == MODE_UNPOOL ? "unpool"
                                       : l->has_indices         ? "indices"
                                                                : "forward",
                               .kind = layer_kind(l),
                               .pool = &r.request,
                               .windows = &l->resolved,
                               .floor = floor_of(&r),
                               .context = &r,
                               .call = call,
                               .spoil = spoil,
                               .check = check});
    for (int role = 0; role < ROLES; role++)
        tensor_free(r.tensors[role]);
    scratch_reset();
}
