#include "mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No address with this bit is mapped. */
#define HIDDEN ((uintptr_t)1 << 55)

enum { MOST_JOBS = 4096, MOST_SOURCES = 16, MOST_PINNED = 512 };

typedef struct job {
    enum { MOVE, ELEMENTWISE, REDUCE } kind;
    void *to;
    const void *from;
    size_t bytes;
    tensor_port_elementwise elementwise;
    tensor_port_reduce reduce;
    tensor_port_buffer sources[MOST_SOURCES];
} job;

mock_state mock;

static job queue[MOST_JOBS];
static uintptr_t queued, completed;
static struct {
    char *start;
    size_t bytes;
} pinned[MOST_PINNED];
static char unheard[TENSOR_MESSAGE_SIZE];
static tensor_port_call cpu = {.message = unheard};

bool mock_is_device_address(const void *address)
{
    return ((uintptr_t)address & HIDDEN) != 0;
}

void *mock_reveal(const void *address)
{
    return (char *)address - ((uintptr_t)address & HIDDEN);
}

static tensor_port_buffer revealed(tensor_port_buffer buffer, size_t alignment)
{
    ASSERT(mock_is_device_address(buffer.memory));
    ASSERT(((uintptr_t)buffer.memory + (uintptr_t)buffer.offset) % alignment == 0);
    return (tensor_port_buffer){mock_reveal(buffer.memory), buffer.offset};
}

static void run_next(void)
{
    const job *next = &queue[completed++ % MOST_JOBS];
    if (next->kind == MOVE)
        memcpy(next->to, next->from, next->bytes);
    else if (next->kind == ELEMENTWISE)
        ASSERT(!tensor_port_cpu()->elementwise(&cpu, &next->elementwise));
    else
        ASSERT(!tensor_port_cpu()->reduce(&cpu, &next->reduce));
}

void mock_drain(void)
{
    while (completed < queued)
        run_next();
}

tensor_status mock_attempt(const tensor_port_call *call)
{
    if (mock.calls_to_failure <= 0 || --mock.calls_to_failure > 0)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "as planned");
    return TENSOR_ERR_DEVICE;
}

static tensor_status enqueue(const tensor_port_call *call, const job *next)
{
    const tensor_status status = mock_attempt(call);
    if (status)
        return status;
    if (queued - completed == MOST_JOBS)
        run_next();
    job *place = &queue[queued++ % MOST_JOBS];
    *place = *next;
    place->reduce.sources = place->sources;
    return TENSOR_OK;
}

static tensor_status open_mock(const tensor_port_call *call, int32_t index,
                               const tensor_option *options, int32_t count, tensor_port_info *info,
                               void **device)
{
    (void)call;
    *device = NULL;
    if (!cpu.device)
        ASSERT(!tensor_port_cpu()->open(&cpu, index, options, count, info, &cpu.device));
    info->flags = mock.flags;
    info->alignment = mock.alignment;
    info->dlpack_type = mock.dlpack_type;
    return TENSOR_OK;
}

static tensor_status allocate(const tensor_port_call *call, size_t bytes, void **memory)
{
    const tensor_status status = mock_attempt(call);
    if (status)
        return status;
    char *real = aligned_alloc(256, (bytes + 255) / 256 * 256);
    ASSERT(real);
    *memory = real + HIDDEN;
    return TENSOR_OK;
}

static void release(const tensor_port_call *call, void *memory)
{
    (void)call;
    ASSERT(completed == queued);
    free(mock_reveal(memory));
}

static void *address(const tensor_port_call *call, void *memory)
{
    (void)call;
    return memory;
}

static int pinned_at(const void *memory)
{
    for (int i = 0; i < MOST_PINNED; i++)
        if ((uintptr_t)memory - (uintptr_t)pinned[i].start < pinned[i].bytes + !memory)
            return i;
    return -1;
}

static tensor_status pinned_allocate(const tensor_port_call *call, size_t bytes, void **memory)
{
    const tensor_status status = mock_attempt(call);
    const int place = pinned_at(NULL);
    if (status)
        return status;
    ASSERT(place >= 0);
    *memory = pinned[place].start = malloc(bytes);
    pinned[place].bytes = bytes;
    return TENSOR_OK;
}

static void pinned_release(const tensor_port_call *call, void *memory)
{
    (void)call;
    const int place = pinned_at(memory);
    ASSERT(completed == queued && place >= 0);
    pinned[place].start = NULL;
    pinned[place].bytes = 0;
    free(memory);
}

static tensor_status upload(const tensor_port_call *call, tensor_port_buffer to, const void *from,
                            size_t bytes)
{
    mock.unpinned += pinned_at(from) < 0;
    return enqueue(
        call, &(job){.to = tensor_port_pointer(revealed(to, 1)), .from = from, .bytes = bytes});
}

static tensor_status download(const tensor_port_call *call, void *to, tensor_port_buffer from,
                              size_t bytes)
{
    mock.unpinned += pinned_at(to) < 0;
    return enqueue(
        call, &(job){.to = to, .from = tensor_port_pointer(revealed(from, 1)), .bytes = bytes});
}

static tensor_status synchronize(const tensor_port_call *call)
{
    (void)call;
    mock_drain();
    return TENSOR_OK;
}

static tensor_status event_record(const tensor_port_call *call, void **event)
{
    const tensor_status status = mock_attempt(call);
    if (!status)
        *event = (char *)queue + queued;
    return status;
}

/* Each poll does one job, so that an event stays pending for as long as it may. */
static tensor_status event_poll(const tensor_port_call *call, void *event, int32_t *done)
{
    (void)call;
    *done = completed >= (uintptr_t)event - (uintptr_t)queue;
    if (!*done)
        run_next();
    return TENSOR_OK;
}

static tensor_status elementwise(const tensor_port_call *call,
                                 const tensor_port_elementwise *request)
{
    job next = {.kind = ELEMENTWISE, .elementwise = *request};
    next.elementwise.output.data = revealed(request->output.data, mock.alignment);
    next.elementwise.input.data = revealed(request->input.data, mock.alignment);
    return enqueue(call, &next);
}

static tensor_status reduce_check(const tensor_port_call *call, const tensor_port_reduce *request)
{
    ASSERT(request->count > 0);
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "as asked");
    return request->dtype == TENSOR_F32 ? mock.reduce_answer : TENSOR_OK;
}

static tensor_status reduce(const tensor_port_call *call, const tensor_port_reduce *request)
{
    job next = {.kind = REDUCE, .reduce = *request};
    ASSERT(!reduce_check(call, request) && request->source_count <= MOST_SOURCES);
    next.reduce.output = revealed(request->output, mock.alignment);
    for (int i = 0; i < request->source_count; i++)
        next.sources[i] = revealed(request->sources[i], mock.alignment);
    return enqueue(call, &next);
}

void mock_reset(void)
{
    mock = (mock_state){.flags = TENSOR_PORT_LIBRARY_COLLECTIVES,
                        .alignment = 256,
                        .port = {.size = sizeof(tensor_port),
                                 .major = TENSOR_PORT_MAJOR,
                                 .name = "mock",
                                 .open = open_mock,
                                 .allocate = allocate,
                                 .release = release,
                                 .upload = upload,
                                 .download = download,
                                 .address = address,
                                 .pinned_allocate = pinned_allocate,
                                 .pinned_release = pinned_release,
                                 .synchronize = synchronize,
                                 .event_record = event_record,
                                 .event_poll = event_poll,
                                 .elementwise = elementwise,
                                 .reduce_check = reduce_check,
                                 .reduce = reduce}};
}

tensor_device *mock_open(void)
{
    tensor_device *device;
    OK(tensor_device_open(&device, &mock.port, NULL));
    return device;
}
