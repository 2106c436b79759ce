/* The reference as a port. */
#include "arithmetic.h"
#include "base/util.h"
#include "device.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* An elementwise operation reuses its results if the data's period is below this. */
#define ANSWERS_KEPT 65536

/* ---- Opening ---- */

typedef struct choice {
    fault_id fault;
    const variant *variant;
    int rank;
    conventions keeps;
} choice;

static bool take_option(choice *c, const tensor_option *option)
{
    if (strcmp(option->key, "fault") == 0) {
        for (c->fault = NO_FAULT; c->fault < FAULT_COUNT; c->fault++)
            if (strcmp(option->value, known_faults[c->fault].name) == 0)
                return true;
    } else if (strcmp(option->key, "variant") == 0) {
        for (c->variant = variants; c->variant->name; c->variant++)
            if (strcmp(option->value, c->variant->name) == 0)
                return true;
    } else if (strcmp(option->key, "profile") == 0) {
        free((void *)c->keeps.accumulators);
        c->keeps = load_profile(option->value);
        return true;
    } else if (strcmp(option->key, "rank") == 0) {
        char *end;
        const long rank = strtol(option->value, &end, 10);
        c->rank = (int)rank;
        return end != option->value && !*end && rank >= 0 && rank <= INT_MAX;
    }
    return false;
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    (void)index;
    choice c = {NO_FAULT, variants, .rank = INT_MAX};
    for (const tensor_option *o = options; o < options + option_count; o++)
        if (!take_option(&c, o)) {
            snprintf(call->message, TENSOR_MESSAGE_SIZE,
                     "%.100s=%.100s is not fault=NAME, variant=NAME, profile=NAME or rank=N; "
                     "`tensor-conform list --faults` has the names",
                     o->key, o->value);
            return TENSOR_ERR_ARGUMENT;
        }
    reference_device *d = *device = allocate(sizeof *d);
    pthread_mutex_init(&d->lock, NULL);
    d->behaviour = c.variant->behaviour;
    d->behaviour.fault = c.fault;
    d->behaviour.rank = c.rank;
    d->behaviour.keeps = c.keeps;
    info->flags = TENSOR_PORT_HOST_MEMORY | TENSOR_PORT_STRIDES |
                  (d->behaviour.flushes ? TENSOR_PORT_FLUSHES_SUBNORMALS : 0);
    for (int i = 0; i < COUNT(declared_dtypes); i++)
        info->accumulators[i] = declared_accumulator(&d->behaviour, declared_dtypes[i]);
    snprintf(info->description, sizeof info->description, "fault %s, variant %s",
             known_faults[c.fault].name, c.variant->name);
    return TENSOR_OK;
}

static void close_device(const tensor_port_call *call)
{
    reference_device *d = call->device;
    pthread_mutex_destroy(&d->lock);
    free((void *)d->behaviour.keeps.accumulators);
    free(d->cached.elements);
    free(d);
}

/* ---- Events. Work is complete when its call returns, unless a fault holds some back. ---- */

static tensor_status event_record(const tensor_port_call *call, void **event)
{
    *event = call->device;
    return TENSOR_OK;
}

static tensor_status event_poll(const tensor_port_call *call, void *event, int32_t *done)
{
    (void)call, (void)event;
    *done = 1;
    return TENSOR_OK;
}

static void event_destroy(const tensor_port_call *call, void *event)
{
    (void)call, (void)event;
}

/* ---- Work ---- */

static tensor_status elementwise(const tensor_port_call *call, const tensor_port_elementwise *r)
{
    const behaviour m = behaviour_in_elementwise(call, r);
    const tensor_port_array *from = r->op == TENSOR_PORT_COPY ? &r->input : &r->output;
    const int64_t length = array_length(from);
    void *elements = read_array(call, from, &m);
    held h;
    hold_elements(&h, from->dtype, elements, length);
    const int64_t period = period_of(&h.sample, 1, 1, ANSWERS_KEPT);
    answer *kept = allocate(smaller(period, length) * sizeof *kept);
    for (int64_t i = 0, at = 0; i < length; i++, at = at + 1 < period ? at + 1 : 0) {
        if (i < period || period == ANSWERS_KEPT)
            kept[at] = reference_elementwise(r, &m, load_bits(from->dtype, elements, i));
        answer a = kept[at];
        a.skipped |= m.fault && skips_element(r, m.fault, i);
        write_element(call, &r->output, &m, i, a);
    }
    free(kept);
    free(elements);
    return accept_request(call, &m);
}

/* The same array, with its dimensions in the layout's order. */
static tensor_port_array in_layout(const tensor_port_pool *r, tensor_port_array a)
{
    const tensor_port_array given = a;
    for (int i = 1; r->layout == TENSOR_CHANNELS_LAST && i < a.ndim; i++) {
        const int from = i + 1 < a.ndim ? i + 1 : 1;
        a.shape[i] = given.shape[from];
        a.strides[i] = given.strides[from];
    }
    return a;
}

/* The number of planes after which a correct result repeats, or else 0. */
static int64_t repeating_planes(const pool_task *task)
{
    const sample *const inputs[] = {&task->input, &task->grad_output, &task->indices};
    const int64_t batch = task->r.batch;
    int64_t images = 1;
    for (int i = 0; batch && i < COUNT(inputs); i++)
        images = period_of(inputs[i], sample_numel(inputs[i]) / batch, images, batch);
    return images < batch ? images * task->r.channels : 0;
}

static void write_planes(const tensor_port_call *call, const pool_task *task, const behaviour *m)
{
    const tensor_port_pool *r = &task->r;
    const tensor_port_array *result = r->pass == TENSOR_PORT_BACKWARD ? &r->grad_input : &r->output;
    const int64_t cells = result_cells(r), period = m->fault ? 0 : repeating_planes(task);
    answer *kept = allocate(larger(period, 1) * cells * sizeof *kept);
    for (int64_t plane = 0; plane < r->batch * r->channels; plane++) {
        answer *answers = kept + (period ? plane % period * cells : 0);
        if (!period || plane < period)
            reference_pool(task, m, plane, 0, cells, answers);
        for (int64_t i = 0; i < cells; i++) {
            answer a = answers[i];
            write_element(call, result, m, plane * cells + i, a);
            a.bits = a.index;
            if (r->pass == TENSOR_PORT_FORWARD && r->has_indices)
                write_element(call, &r->indices, m, plane * cells + i, a);
        }
    }
    free(kept);
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    tensor_port_pool planned = *request, *r = &planned;
    const behaviour m = behaviour_in_pool(call, r);
    const tensor_port_array none = {.ndim = 0};
    const tensor_port_array inputs[] = {
        in_layout(r, r->input), in_layout(r, r->grad_output),
        in_layout(r, r->pass == TENSOR_PORT_FORWARD ? none : r->indices)};
    held h[COUNT(inputs)];
    for (int i = 0; i < COUNT(inputs); i++)
        hold_elements(&h[i], inputs[i].dtype, read_array(call, &inputs[i], &m),
                      array_length(&inputs[i]));
    write_planes(call, &(pool_task){*r, h[0].sample, h[1].sample, h[2].sample}, &m);
    for (int i = 0; i < COUNT(inputs); i++)
        free((void *)h[i].run.values);
    return accept_request(call, &m);
}

const tensor_port *reference_port(void)
{
    static const tensor_port table = {
        .size = sizeof table,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "reference",
        .open = open_device,
        .close = close_device,
        .synchronize = complete_work,
        .event_record = event_record,
        .event_poll = event_poll,
        .event_destroy = event_destroy,
        .elementwise = elementwise,
        .pool = pool,
#ifdef HAVE_MPI
        .group_create = reference_group_create,
        .group_destroy = reference_group_destroy,
        .collective_start = reference_start,
        .collective_poll = reference_poll,
        .collective_abort = reference_abort,
#endif
    };
    return &table;
}
