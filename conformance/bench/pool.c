/* The benchmark's pooling rows. Each side's output is judged as a case's is, before it is timed. */
#include "bench.h"

#include "floor.h"
#include "layers.h"
#include "ports/peer.h"
#include "runner/judge/bound.h"
#include "runner/judge/compare.h"
#include "runner/rank/port_under_test.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A larger batch repeats these images, so that checking it takes little memory. */
#define DISTINCT_IMAGES 9

enum { INPUT, OUTPUT, INDICES, GRAD_OUTPUT, GRAD_INPUT, ROLES };

typedef struct row {
    char name[96];
    pool_problem p;
    tensor_port_pool request; /* The same call on the whole batch. */
    tensor_t *tensors[ROLES];
    floor_job floor;
    void *peer_job;
} row;

static struct {
    const char *name;
    const tensor_peer *table;
    const tensor_port *port;
    tensor_port_call call;
} peer;

static void must(tensor_status status, const row *r)
{
    if (status)
        die("%s: %s", r->name, tensor_last_error());
}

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
    for (int a = 0; a < TENSOR_MAX_SPATIAL; a++)
        array->shape[2 + a] =
            role == INPUT || role == GRAD_INPUT ? q->axes[a].input : q->axes[a].output;
    int64_t shape[2 + TENSOR_MAX_SPATIAL];
    for (int i = 0; i < 2 + q->spatial_rank; i++)
        shape[i] = array->shape[dimension(r, i)];
    must(tensor_new(&r->tensors[role], port.device, array->dtype, 2 + q->spatial_rank, shape), r);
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
    must(tensor_slice(&part, r->tensors[role], 0, first, first + images->shape[0], 1), r);
    must(tensor_wrap(&host, NULL, elements, images->dtype, images->ndim, images->shape, NULL), r);
    must(to_tensor ? tensor_copy(part, host) : tensor_copy(host, part), r);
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

/* ---- The three sides ---- */

static tensor_status call_ours(const row *r)
{
    tensor_t *const *t = r->tensors;
    const tensor_status status =
        r->request.pass == TENSOR_PORT_BACKWARD
            ? tensor_pool_backward(t[GRAD_INPUT], t[GRAD_OUTPUT], NULL, t[INDICES], &r->p.pool)
            : tensor_pool(t[OUTPUT], t[INDICES], t[INPUT], &r->p.pool);
    return status ? status : tensor_device_synchronize(port.device);
}

static void run_ours(void *context)
{
    must(call_ours(context), context);
}

static void run_peer(void *context)
{
    const row *r = context;
    if (peer.table->run(&peer.call, r->peer_job))
        die("%s: %s: %s", r->name, peer.name, peer.call.message);
}

static void run_floor(void *context)
{
    const row *r = context;
    must(floor_run(&r->floor, port.device), r);
}

/* ---- Checking and timing a row ---- */

/* Libraries differ in how they round an integer average that lies halfway. */
static bool allows_either_neighbour(const comparison *c, difference *d)
{
    return fabsl(value_of(c->expected->dtype, d->actual) - *d->exact) <= 0.5;
}

/* Then spoils the tensor, so that the next side must write it. */
static void check(const row *r, const char *who, int role, comparison c)
{
    const sample *all = c.expected;
    void *actual = allocate(sample_numel(all) * tensor_dtype_size(all->dtype));
    for (int64_t first = 0; first < r->request.batch; first += all->shape[0]) {
        const sample images = images_from(r, all, first);
        exchange(r, role, first, &images, actual, false);
        c.expected = images.shape[0] < all->shape[0] ? &images : all;
        outcome o = {0};
        if (compare(&c, actual, &o))
            continue;
        const wrong_element *e = &o.element;
        int64_t index = first + e->coordinate[0];
        for (int i = 1; i < e->ndim; i++)
            index = index * all->shape[i] + e->coordinate[i];
        die("%s: %s gives %.9Lg for element %" PRId64 ", which should be %.9Lg", r->name, who,
            value_of(e->dtype, e->actual), index, value_of(e->dtype, e->expected));
    }
    free(actual);
    must(tensor_fill(r->tensors[role], -100), r);
    must(tensor_device_synchronize(port.device), r);
}

static void check_result(const row *r, const char *who, const criteria *by)
{
    comparison c = comparison_of(by, &r->p.base, 0);
    if (c.expected->runs->exact && !by->is_ours)
        c.allows = allows_either_neighbour;
    check(r, who, r->p.pass == TENSOR_PORT_BACKWARD ? GRAD_INPUT : OUTPUT, c);
}

static void check_peer(row *r)
{
    const tensor_status status = peer.table->prepare(&peer.call, &r->request, &r->peer_job);
    if (status && status != TENSOR_ERR_UNSUPPORTED)
        die("%s: %s: %s", r->name, peer.name, peer.call.message);
    if (!r->peer_job)
        return;
    /* A peer may add up a gradient in the data's own type, as oneDNN does with bf16. */
    tensor_port_info info = numerics_of_the_rules;
    if (r->p.pass == TENSOR_PORT_BACKWARD)
        memcpy(info.accumulators, declared_dtypes, sizeof info.accumulators);
    run_peer(r);
    check_result(r, peer.name, &(criteria){.info = &info, .edition = port.criteria.edition});
}

/* Fills the inputs and checks both sides. False if the port does not support the row. */
static bool verify(row *r)
{
    fill(r, INPUT, r->p.base.inputs);
    fill(r, GRAD_OUTPUT, &r->p.grad_output);
    fill(r, INDICES, &r->p.indices);
    const tensor_status status = call_ours(r);
    if (status == TENSOR_ERR_UNSUPPORTED)
        return false;
    must(status, r);
    check_result(r, port.choice.name, &port.criteria);
    if (r->p.expect_indices.present)
        check(r, port.choice.name, INDICES, (comparison){.expected = &r->p.expect_indices});
    if (peer.table)
        check_peer(r);
    return true;
}

static void measure(const run_options *o, row *r, int64_t batch)
{
    const bool backward = r->p.pass == TENSOR_PORT_BACKWARD;
    pool_task task;
    pool_task_of(&r->p, &task);
    r->request = task.r;
    r->request.batch = batch;
    r->request.size = sizeof r->request;
    r->request.has_indices = r->p.indices.present || r->p.expect_indices.present;
    for (int role = 0; role < ROLES; role++)
        if (role == INDICES ? r->request.has_indices : role < INDICES || backward)
            make_tensor(r, role);
    r->floor.reads[0] = r->tensors[backward ? GRAD_OUTPUT : INPUT];
    r->floor.writes[0] = r->tensors[backward ? GRAD_INPUT : OUTPUT];
    (backward ? r->floor.reads : r->floor.writes)[1] = r->tensors[INDICES];
    must(floor_prepare(&r->floor, port.device), r);
    const bool supported = verify(r);
    scratch_reset();
    if (supported)
        bench_measure(o, &(bench_row){.name = r->name,
                                      .sides = {[OURS].call = run_ours,
                                                [PEER].call = r->peer_job ? run_peer : NULL,
                                                [FLOOR].call = run_floor},
                                      .context = r});
    if (r->peer_job)
        peer.table->release(&peer.call, r->peer_job);
    for (int role = 0; role < ROLES; role++)
        tensor_free(r->tensors[role]);
    tensor_free(r->floor.halves[0]);
    tensor_free(r->floor.halves[1]);
}

static void open_peer(const run_options *o)
{
    static char message[TENSOR_MESSAGE_SIZE];
    const tensor_peer *(*entry)(void) =
        (const tensor_peer *(*)(void))dlsym(port_library(o->vs), "tensor_peer_entry");
    if (!entry)
        die("%s is not a peer: it does not define tensor_peer_entry", o->vs);
    tensor_port_info info = {.size = sizeof info};
    peer.name = o->vs;
    peer.table = entry();
    peer.port = port_find(o->vs);
    peer.call.message = message;
    if (peer.port->open(&peer.call, port.index, o->port.options, o->port.option_count, &info,
                        &peer.call.device))
        die("cannot open %s: %s", o->vs, message);
    if ((info.flags ^ port.info->flags) & TENSOR_PORT_HOST_MEMORY)
        die("%s cannot reach the memory of %s", o->vs, o->port.name);
}

void bench_pool(const run_options *o)
{
    static const tensor_dtype dtypes[] = {TENSOR_F32, TENSOR_BF16, TENSOR_F16, TENSOR_I8};
    for (const layer *l = layers; l->name; l++)
        for (int i = 0; i < 2 * COUNT(dtypes); i++) {
            const tensor_dtype dtype = dtypes[i / 2];
            const tensor_layout layout = i % 2 ? TENSOR_CHANNELS_FIRST : TENSOR_CHANNELS_LAST;
            row r = {0};
            snprintf(r.name, sizeof r.name, "%s.%s%s.%s.%s.%s", l->prefix, mode_names[l->mode],
                     l->mode == MODE_MAX && l->has_indices ? "_indices" : "",
                     tensor_dtype_name(dtype), layout_names[layout], l->name);
            if (!selects_name(&o->selection, r.name) ||
                (!is_float(dtype) && l->mode != MODE_MAX && l->mode != MODE_AVG))
                continue;
            if (!peer.table && o->vs && strcmp(o->vs, "mpi") != 0)
                open_peer(o);
            const int64_t batch = o->batch ? o->batch : l->batch;
            r.p =
                layer_problem(l, dtype, layout, batch < DISTINCT_IMAGES ? batch : DISTINCT_IMAGES);
            measure(o, &r, batch);
        }
    if (peer.table && peer.port->close)
        peer.port->close(&peer.call);
}
