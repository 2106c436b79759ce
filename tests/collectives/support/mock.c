#include "mock.h"

#include <stdio.h>

enum { MOST_PINNED = 512 };

mock_state mock;

static struct {
    char *start;
    size_t bytes;
} pinned[MOST_PINNED];

static tensor_status open_mock(const tensor_port_call *call, int32_t index,
                               const tensor_option *options, int32_t count, tensor_port_info *info,
                               void **device)
{
    ASSERT(!queued_port()->open(call, index, options, count, info, device));
    queued_set_alignment(*device, info, MOCK_ALIGNMENT);
    info->flags = mock.flags;
    info->dlpack_type = mock.dlpack_type;
    return TENSOR_OK;
}

/* ---- Memory is freed only when no work is queued, and transfers should use pinned memory ---- */

static void release(const tensor_port_call *call, void *memory)
{
    ASSERT(queued_is_done(call->device, NULL));
    queued_port()->release(call, memory);
}

/* The entry that holds this address, or with null a free one. -1 if there is none. */
static int pinned_at(const void *memory)
{
    for (int i = 0; i < MOST_PINNED; i++)
        if ((uintptr_t)memory - (uintptr_t)pinned[i].start < pinned[i].bytes + !memory)
            return i;
    return -1;
}

static tensor_status pinned_allocate(const tensor_port_call *call, size_t bytes, void **memory)
{
    const tensor_status status = queued_port()->pinned_allocate(call, bytes, memory);
    const int place = pinned_at(NULL);
    if (status)
        return status;
    ASSERT(place >= 0);
    pinned[place].start = *memory;
    pinned[place].bytes = bytes;
    return TENSOR_OK;
}

static void pinned_release(const tensor_port_call *call, void *memory)
{
    const int place = pinned_at(memory);
    ASSERT(queued_is_done(call->device, NULL) && place >= 0);
    pinned[place].start = NULL;
    pinned[place].bytes = 0;
    queued_port()->pinned_release(call, memory);
}

static tensor_status upload(const tensor_port_call *call, tensor_port_buffer to, const void *from,
                            size_t bytes)
{
    mock.unpinned += pinned_at(from) < 0;
    return queued_port()->upload(call, to, from, bytes);
}

static tensor_status download(const tensor_port_call *call, void *to, tensor_port_buffer from,
                              size_t bytes)
{
    mock.unpinned += pinned_at(to) < 0;
    return queued_port()->download(call, to, from, bytes);
}

/* ---- Waits never fail, since a failure there may be reported by a later call ---- */

static tensor_status synchronize(const tensor_port_call *call)
{
    const long countdown = queued_fail_after(0);
    ASSERT(!queued_port()->synchronize(call));
    queued_fail_after(countdown);
    return TENSOR_OK;
}

/* It answers before it runs a job, so that an event stays pending for as long as it may. */
static tensor_status event_poll(const tensor_port_call *call, void *event, int32_t *done)
{
    const long countdown = queued_fail_after(0);
    *done = queued_is_done(call->device, event);
    ASSERT(*done || !queued_port()->event_poll(call, event, &(int32_t){0}));
    queued_fail_after(countdown);
    return TENSOR_OK;
}

/* ---- Computing ---- */

void mock_sees(tensor_dtype dtype)
{
    CHECK(mock.port.minor || dtype <= TENSOR_BOOL, "a port of 1.0 is told of type %d", dtype);
}

static tensor_status elementwise(const tensor_port_call *call,
                                 const tensor_port_elementwise *request)
{
    mock_sees(request->output.dtype);
    mock_sees(request->input.dtype);
    return queued_port()->elementwise(call, request);
}

static tensor_status reduce_check(const tensor_port_call *call, const tensor_port_reduce *request)
{
    ASSERT(request->count > 0);
    mock_sees(request->dtype);
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "as asked");
    return request->dtype == TENSOR_F32 ? mock.reduce_answer : TENSOR_OK;
}

static tensor_status reduce(const tensor_port_call *call, const tensor_port_reduce *request)
{
    ASSERT(!reduce_check(call, request));
    return queued_port()->reduce(call, request);
}

void mock_reset(void)
{
    mock = (mock_state){.flags = TENSOR_PORT_LIBRARY_COLLECTIVES, .port = *queued_port()};
    mock.port.name = "mock";
    mock.port.open = open_mock;
    mock.port.release = release;
    mock.port.pinned_allocate = pinned_allocate;
    mock.port.pinned_release = pinned_release;
    mock.port.upload = upload;
    mock.port.download = download;
    mock.port.synchronize = synchronize;
    mock.port.event_poll = event_poll;
    mock.port.elementwise = elementwise;
    mock.port.reduce_check = reduce_check;
    mock.port.reduce = reduce;
    /* The collectives must do without these optional entries. */
    mock.port.copy = NULL;
    mock.port.wrap = NULL;
    mock.port.elementwise_check = NULL;
}

tensor_device *mock_open(void)
{
    tensor_device *device;
    OK(tensor_device_open(&device, &mock.port, NULL));
    return device;
}
