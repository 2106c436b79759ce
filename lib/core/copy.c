/* The public copies, blocking and asynchronous. */
#include "core.h"

#include <sched.h>
#include <stdlib.h>

struct tensor_event {
    tensor_storage *to, *from; /* Held until the wait. */
    tensor_device *device;
    void *fence;
    tensor_status status; /* A failure found while polling, kept for the wait to report. */
};

/* Sets `needed` to false if the two are the same view. */
static tensor_status check_copy(const tensor_t *to, const tensor_t *from, bool *needed)
{
    if (!to || !from)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the %s of the copy is null",
                           to ? "source" : "destination");
    if (!tensor_has_shape(to, from->ndim, from->shape))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "cannot copy shape %s into shape %s",
                           tensor_format_shape(from->ndim, from->shape).text,
                           tensor_format_shape(to->ndim, to->shape).text);
    *needed = !tensor_same_view(to, from);
    if (*needed && tensor_overlap(to, from))
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the source and destination of the copy overlap");
    return tensor_check_writable(to, "the destination");
}

tensor_status tensor_copy(tensor_t *to, const tensor_t *from)
{
    bool needed = false;
    const tensor_status status = check_copy(to, from, &needed);
    return status || !needed ? status : tensor_transfer(to, from);
}

tensor_status tensor_copy_async(tensor_t *to, const tensor_t *from, tensor_event **event)
{
    if (!event)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "there is nowhere to put the event");
    bool needed = false;
    tensor_status status = check_copy(to, from, &needed);
    if (status || (status = tensor_device_may_wait(to->storage->device)))
        return status;
    tensor_event *made = malloc(sizeof *made);
    if (!made)
        return tensor_fail(TENSOR_ERR_MEMORY, "out of memory for an event");
    *made = (tensor_event){to->storage, from->storage, to->storage->device, NULL, TENSOR_OK};

    if (needed && (status = tensor_transfer_start(to, from, &made->device))) {
        free(made);
        return status;
    }
    /* The copy has started, so if no event can be recorded, wait for it here. */
    if (tensor_fence_record(made->device, &made->fence)) {
        made->fence = NULL;
        made->status = tensor_device_synchronize(made->device);
    }
    tensor_storage_hold(made->to);
    tensor_storage_hold(made->from);
    *event = made;
    return TENSOR_OK;
}

tensor_status tensor_event_test(tensor_event *event, bool *done)
{
    if (!event || !done)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the event or its flag is null");
    if (event->fence)
        event->status = tensor_fence_poll(event->device, &event->fence);
    *done = !event->fence;
    return event->status;
}

tensor_status tensor_event_wait(tensor_event *event)
{
    if (!event)
        return tensor_fail(TENSOR_ERR_ARGUMENT, "the event is null");
    while (event->fence) {
        event->status = tensor_fence_poll(event->device, &event->fence);
        if (event->fence)
            sched_yield();
    }
    const tensor_status status = event->status;
    tensor_storage_unhold(event->to);
    tensor_storage_unhold(event->from);
    free(event);
    return status;
}
