#include "queued.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>

#define DEFAULT_ALIGNMENT 32
/* A handle is an address with bits set that make it fault. */
#define HIDDEN ((uintptr_t)0x5a << 48)

typedef enum job_kind { JOB_MOVE, JOB_ELEMENTWISE, JOB_POOL, JOB_REDUCE } job_kind;

typedef struct job {
    struct job *next;
    job_kind kind;
    union {
        struct {
            void *to;
            const void *from;
            size_t bytes;
        } move;
        tensor_port_elementwise elementwise;
        tensor_port_pool pool;
        tensor_port_reduce reduce;
    };
    tensor_port_buffer sources[];
} job;

typedef struct queue {
    pthread_mutex_t lock;
    job *first, **last;
    uintptr_t queued, finished;
    size_t alignment;
    void *cpu;
    bool has_elementwise, has_reduce;
} queue;

static void *toggle(void *handle)
{
    return (void *)((uintptr_t)handle ^ HIDDEN); /* NOLINT(performance-no-int-to-ptr) */
}

void *queued_reveal(const void *address)
{
    return ((uintptr_t)address & HIDDEN) == HIDDEN ? toggle((void *)address) : (void *)address;
}

static tensor_status complain(const tensor_port_call *call, tensor_status status, const char *text)
{
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "%s", text);
    return status;
}

static _Atomic long calls_until_failure;

long queued_fail_after(long calls)
{
    return atomic_exchange(&calls_until_failure, calls);
}

tensor_status queued_maybe_fail(const tensor_port_call *call)
{
    return --calls_until_failure ? TENSOR_OK
                                 : complain(call, TENSOR_ERR_DEVICE, "failing as asked");
}

/* ---- The queue ---- */

static tensor_status enqueue(const tensor_port_call *call, const job *request,
                             const tensor_port_buffer *sources, int source_count)
{
    queue *q = call->device;
    if (queued_maybe_fail(call))
        return TENSOR_ERR_DEVICE;
    job *j = malloc(sizeof *j + source_count * sizeof *sources);
    if (!j)
        return complain(call, TENSOR_ERR_MEMORY, "out of memory for the queue");
    *j = *request;
    for (int i = 0; i < source_count; i++)
        j->sources[i] = (tensor_port_buffer){toggle(sources[i].memory), sources[i].offset};
    pthread_mutex_lock(&q->lock);
    *q->last = j;
    q->last = &j->next;
    q->queued++;
    pthread_mutex_unlock(&q->lock);
    return TENSOR_OK;
}

static tensor_status run_job(const tensor_port_call *call, job *j)
{
    const tensor_port *cpu = tensor_port_cpu();
    const tensor_port_call inner = {((queue *)call->device)->cpu, NULL, call->message};
    switch (j->kind) {
    case JOB_ELEMENTWISE: return cpu->elementwise(&inner, &j->elementwise);
    case JOB_POOL: return cpu->pool(&inner, &j->pool);
    case JOB_REDUCE: j->reduce.sources = j->sources; return cpu->reduce(&inner, &j->reduce);
    case JOB_MOVE: memcpy(j->move.to, j->move.from, j->move.bytes); break;
    }
    return TENSOR_OK;
}

/* Runs up to `count` jobs, and sets how many have run in all. */
static tensor_status advance(const tensor_port_call *call, size_t count, uintptr_t *finished)
{
    queue *q = call->device;
    tensor_status status = TENSOR_OK;
    pthread_mutex_lock(&q->lock);
    for (job *j; count-- && (j = q->first); q->finished++) {
        status = status ? status : run_job(call, j);
        if (!(q->first = j->next))
            q->last = &q->first;
        free(j);
    }
    *finished = q->finished;
    pthread_mutex_unlock(&q->lock);
    return status;
}

static tensor_status synchronize(const tensor_port_call *call)
{
    uintptr_t finished;
    const tensor_status status = advance(call, SIZE_MAX, &finished);
    return status ? status : queued_maybe_fail(call);
}

static tensor_status event_record(const tensor_port_call *call, void **event)
{
    queue *q = call->device;
    if (queued_maybe_fail(call))
        return TENSOR_ERR_DEVICE;
    pthread_mutex_lock(&q->lock);
    *event = (void *)(q->queued + 1); /* NOLINT(performance-no-int-to-ptr) */
    pthread_mutex_unlock(&q->lock);
    return TENSOR_OK;
}

/* Each poll runs one job. */
static tensor_status event_poll(const tensor_port_call *call, void *event, int32_t *done)
{
    uintptr_t finished;
    const tensor_status status = advance(call, 1, &finished);
    *done = finished + 1 >= (uintptr_t)event;
    return status ? status : queued_maybe_fail(call);
}

bool queued_is_done(void *device, const void *event)
{
    queue *q = device;
    pthread_mutex_lock(&q->lock);
    const bool done = event ? q->finished + 1 >= (uintptr_t)event : !q->first;
    pthread_mutex_unlock(&q->lock);
    return done;
}

/* ---- The device and its memory ---- */

void queued_set_alignment(void *device, tensor_port_info *info, size_t alignment)
{
    ((queue *)device)->alignment = info->alignment = alignment;
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    const char *without = "";
    for (const tensor_option *o = options; option_count--; o++) {
        if (strcmp(o->key, "without") != 0)
            return complain(call, TENSOR_ERR_ARGUMENT, "the only option is without");
        without = o->value;
    }
    queue *q = calloc(1, sizeof *q);
    if (!q)
        return complain(call, TENSOR_ERR_MEMORY, "out of memory for the device");
    tensor_port_info inner = *info;
    const tensor_status status = tensor_port_cpu()->open(call, 0, NULL, 0, &inner, &q->cpu);
    if (status) {
        free(q);
        return status;
    }
    pthread_mutex_init(&q->lock, NULL);
    q->last = &q->first;
    q->has_elementwise = !strstr(without, "elementwise");
    q->has_reduce = !strstr(without, "reduce");
    info->flags = TENSOR_PORT_LIBRARY_COLLECTIVES;
    queued_set_alignment(q, info, DEFAULT_ALIGNMENT);
    snprintf(info->description, sizeof info->description, "a test double on the CPU, device %d",
             index);
    *device = q;
    return TENSOR_OK;
}

static void close_device(const tensor_port_call *call)
{
    queue *q = call->device;
    synchronize(call);
    if (tensor_port_cpu()->close)
        tensor_port_cpu()->close(&(tensor_port_call){q->cpu, NULL, call->message});
    pthread_mutex_destroy(&q->lock);
    free(q);
}

static tensor_status device_count(const tensor_port_call *call, int32_t *count)
{
    (void)call;
    *count = 2;
    return TENSOR_OK;
}

static tensor_status pinned_allocate(const tensor_port_call *call, size_t bytes, void **address)
{
    if (queued_maybe_fail(call))
        return TENSOR_ERR_DEVICE;
    return posix_memalign(address, ((queue *)call->device)->alignment, bytes)
               ? complain(call, TENSOR_ERR_MEMORY, "out of memory")
               : TENSOR_OK;
}

static void pinned_release(const tensor_port_call *call, void *address)
{
    (void)call;
    free(address);
}

static tensor_status allocate(const tensor_port_call *call, size_t bytes, void **memory)
{
    void *address = NULL;
    const tensor_status status = pinned_allocate(call, bytes, &address);
    *memory = toggle(address);
    return status;
}

static void release(const tensor_port_call *call, void *memory)
{
    pinned_release(call, toggle(memory));
}

static tensor_status wrap(const tensor_port_call *call, void *address, size_t bytes, void **memory)
{
    (void)bytes;
    *memory = address;
    return queued_maybe_fail(call);
}

static void *address_of(const tensor_port_call *call, void *memory)
{
    (void)call;
    return memory;
}

static void *reveal(tensor_port_buffer buffer)
{
    return (char *)toggle(buffer.memory) + buffer.offset;
}

static tensor_status move(const tensor_port_call *call, void *to, const void *from, size_t bytes)
{
    return enqueue(call, &(job){.kind = JOB_MOVE, .move = {to, from, bytes}}, NULL, 0);
}

static tensor_status upload(const tensor_port_call *call, tensor_port_buffer to, const void *from,
                            size_t bytes)
{
    return move(call, reveal(to), from, bytes);
}

static tensor_status download(const tensor_port_call *call, void *to, tensor_port_buffer from,
                              size_t bytes)
{
    return move(call, to, reveal(from), bytes);
}

static tensor_status copy(const tensor_port_call *call, tensor_port_buffer to, void *from_device,
                          tensor_port_buffer from, size_t bytes)
{
    (void)from_device;
    return move(call, reveal(to), reveal(from), bytes);
}

/* ---- Computing. Each request is held to what the port declared. ---- */

static bool is_aligned(const tensor_port_call *call, tensor_port_buffer buffer)
{
    return (uintptr_t)reveal(buffer) % ((queue *)call->device)->alignment == 0;
}

/* Dense in some order of its dimensions: the strides then multiply up to the span. */
static bool is_dense(const tensor_port_array *array)
{
    int64_t span = 1, count = 1;
    for (int i = 0; i < array->ndim; i++) {
        span += array->strides[i] * (array->shape[i] - 1);
        count *= array->shape[i];
    }
    return span == count;
}

static tensor_status admit(const tensor_port_call *call, tensor_port_array *const *arrays,
                           int count, bool any_strides)
{
    for (int i = 0; i < count; i++) {
        if (!arrays[i]->data.memory)
            continue;
        if (!is_aligned(call, arrays[i]->data) || !(any_strides || is_dense(arrays[i])))
            return complain(call, TENSOR_ERR_DEVICE, "given an array that was not packed for it");
        arrays[i]->data.memory = toggle(arrays[i]->data.memory);
    }
    return TENSOR_OK;
}

static tensor_status offered(const tensor_port_call *call, bool has)
{
    return has ? TENSOR_OK : complain(call, TENSOR_ERR_UNSUPPORTED, "opened without this");
}

static tensor_status elementwise_check(const tensor_port_call *call,
                                       const tensor_port_elementwise *request)
{
    (void)request;
    return offered(call, ((queue *)call->device)->has_elementwise);
}

static tensor_status elementwise(const tensor_port_call *call,
                                 const tensor_port_elementwise *request)
{
    job j = {.kind = JOB_ELEMENTWISE, .elementwise = *request};
    tensor_port_array *const arrays[] = {&j.elementwise.output, &j.elementwise.input};
    const tensor_status status = admit(call, arrays, 2, request->op == TENSOR_PORT_COPY);
    return status ? status : enqueue(call, &j, NULL, 0);
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    job j = {.kind = JOB_POOL, .pool = *request};
    tensor_port_array *const arrays[] = {&j.pool.input, &j.pool.output, &j.pool.indices,
                                         &j.pool.grad_output, &j.pool.grad_input};
    const tensor_status status = admit(call, arrays, 5, false);
    return status ? status : enqueue(call, &j, NULL, 0);
}

static tensor_status reduce_check(const tensor_port_call *call, const tensor_port_reduce *request)
{
    (void)request;
    return offered(call, ((queue *)call->device)->has_reduce);
}

static tensor_status reduce(const tensor_port_call *call, const tensor_port_reduce *request)
{
    for (int i = -1; i < request->source_count; i++)
        if (!is_aligned(call, i < 0 ? request->output : request->sources[i]))
            return complain(call, TENSOR_ERR_DEVICE, "given a vector that was not aligned for it");
    job j = {.kind = JOB_REDUCE, .reduce = *request};
    j.reduce.output.memory = toggle(request->output.memory);
    return enqueue(call, &j, request->sources, request->source_count);
}

const tensor_port *queued_port(void)
{
    static const tensor_port table = {
        .size = sizeof table,
        .major = TENSOR_PORT_MAJOR,
        .minor = TENSOR_PORT_MINOR,
        .name = "queued",
        .device_count = device_count,
        .open = open_device,
        .close = close_device,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
        .copy = copy,
        .wrap = wrap,
        .address = address_of,
        .pinned_allocate = pinned_allocate,
        .pinned_release = pinned_release,
        .synchronize = synchronize,
        .event_record = event_record,
        .event_poll = event_poll,
        .elementwise_check = elementwise_check,
        .elementwise = elementwise,
        .pool = pool,
        .reduce_check = reduce_check,
        .reduce = reduce,
    };
    return &table;
}
