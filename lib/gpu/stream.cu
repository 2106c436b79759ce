/* Streams, their events and their scratch memory. */
#include "stream.h"

#include <stdio.h>
#include <stdlib.h>

namespace gpu
{

/* ---- Scratch memory ----
 *
 * A stream keeps its blocks for later work, which its order makes safe. They come from CUDA's
 * stream-ordered allocator, so that replacing one waits for nothing. In a capture, that allocator
 * gives the graph memory of its own, which no other work can touch or free. */

struct Block {
    Block *next;
    void *address;
    size_t bytes;
    bool busy;
};

namespace
{

tensor_status allocate_in_order(Call call, size_t bytes, void **address)
{
    const cudaError_t error = cudaMallocAsync(address, bytes, stream_of(call).native);
    char what[64];
    snprintf(what, sizeof what, "allocating %zu bytes of scratch memory", bytes);
    return check(call, error, what);
}

tensor_status free_in_order(Call call, void *address)
{
    return check(call, cudaFreeAsync(address, stream_of(call).native), "cudaFreeAsync");
}

tensor_status drop_block(Call call, Block **link)
{
    const Block block = **link;
    free(*link);
    *link = block.next;
    return free_in_order(call, block.address);
}

bool drop_idle_blocks(Call call)
{
    bool any = false;
    for (Block **link = &state_of(call).blocks; *link;)
        if ((*link)->busy)
            link = &(*link)->next;
        else
            any |= !drop_block(call, link);
    return any;
}

tensor_status add_block(Call call, size_t bytes, void **memory)
{
    Block *block = static_cast<Block *>(malloc(sizeof *block));
    if (!block)
        return fail(call, TENSOR_ERR_MEMORY, "out of host memory for scratch memory");
    tensor_status status = allocate_in_order(call, bytes, memory);
    if (status == TENSOR_ERR_MEMORY && drop_idle_blocks(call))
        status = allocate_in_order(call, bytes, memory);
    if (status) {
        free(block);
        return status;
    }
    *block = {state_of(call).blocks, *memory, bytes, true};
    state_of(call).blocks = block;
    return TENSOR_OK;
}

/* Takes the smallest block that fits. If none does, a new one replaces an idle one, so whatever
 * call has run once can run again without allocating. */
tensor_status take_scratch(Call call, size_t bytes, void **memory)
{
    if (state_of(call).capturing)
        return allocate_in_order(call, bytes, memory);
    Block *best = nullptr, **outgrown = nullptr;
    for (Block **link = &state_of(call).blocks, *block; (block = *link); link = &block->next) {
        if (block->busy)
            continue;
        if (block->bytes >= bytes)
            best = best && best->bytes <= block->bytes ? best : block;
        else
            outgrown = outgrown && (*outgrown)->bytes >= block->bytes ? outgrown : link;
    }
    if (best) {
        best->busy = true;
        *memory = best->address;
        return TENSOR_OK;
    }
    const tensor_status status = outgrown ? drop_block(call, outgrown) : TENSOR_OK;
    return status ? status : add_block(call, bytes, memory);
}

/* False if the memory is a graph's. */
bool keep_scratch(Call call, const void *memory)
{
    Block *block = state_of(call).blocks;
    while (block && block->address != memory)
        block = block->next;
    if (block)
        block->busy = false;
    return block;
}

tensor_status end_reservation(Call call)
{
    void *const memory = state_of(call).reserved;
    state_of(call).reserved = nullptr;
    return !memory || keep_scratch(call, memory) ? TENSOR_OK : free_in_order(call, memory);
}

} // namespace

tensor_status reserve_scratch(Call call, size_t bytes, void **memory)
{
    *memory = nullptr;
    tensor_status status = end_reservation(call);
    if (!status && !(status = take_scratch(call, bytes, memory)))
        state_of(call).reserved = *memory;
    return status;
}

tensor_status scratch_allocate(Call call, size_t bytes, void **memory)
{
    return on_stream(call, [&] { return take_scratch(call, bytes, memory); });
}

void scratch_release(Call call, void *memory)
{
    pthread_mutex_lock(&state_of(call).lock);
    const bool kept = keep_scratch(call, memory);
    pthread_mutex_unlock(&state_of(call).lock);
    if (!kept)
        on_stream(call, [&] { return free_in_order(call, memory); });
}

bool shed_scratch(Call call)
{
    bool any = false;
    on_stream(call, [&] {
        any = !state_of(call).capturing && drop_idle_blocks(call);
        return TENSOR_OK;
    });
    return any && !synchronize(call);
}

/* ---- Order ----
 *
 * cudaStreamPerThread is another stream in each thread. An event joins them into one, so that
 * threads share scratch memory, and see each other's results, as they do on any other stream. */

tensor_status begin_work(Call call)
{
    StreamState &stream = state_of(call);
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const tensor_status status =
        check(call, cudaStreamIsCapturing(stream.native, &capture), "cudaStreamIsCapturing");
    stream.capturing = capture != cudaStreamCaptureStatusNone;
    if (status || !stream.latest || stream.capturing)
        return status;
    return check(call, cudaStreamWaitEvent(stream.native, stream.latest, 0), "cudaStreamWaitEvent");
}

tensor_status end_work(Call call, tensor_status status)
{
    const StreamState &stream = state_of(call);
    char ignored[TENSOR_MESSAGE_SIZE];
    const tensor_port_call rest = {call->device, call->stream, status ? ignored : call->message};
    tensor_status ended = end_reservation(&rest);
    if (stream.latest && !stream.capturing)
        ended = check(&rest, cudaEventRecord(stream.latest, stream.native), "cudaEventRecord");
    return status ? status : ended;
}

tensor_status wait_check(Call call)
{
    return on_device(call, [&] {
        cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
        const cudaError_t error = cudaStreamIsCapturing(stream_of(call).native, &capture);
        const tensor_status status = check(call, error, "cudaStreamIsCapturing");
        /* The legacy stream cannot be used while any stream that it waits for is captured. */
        if (status ? error != cudaErrorStreamCaptureImplicit
                   : capture == cudaStreamCaptureStatusNone)
            return status;
        return fail(call, TENSOR_ERR_UNSUPPORTED,
                    "this call waits for the stream, so it cannot be made while a CUDA graph is "
                    "being captured");
    });
}

tensor_status synchronize(Call call)
{
    const tensor_status status =
        state_of(call).latest ? on_stream(call, [] { return TENSOR_OK; }) : TENSOR_OK;
    return status
               ? status
               : run(call, "cudaStreamSynchronize", cudaStreamSynchronize, stream_of(call).native);
}

/* ---- Streams ---- */

void stream_destroy(Call call)
{
    StreamState &stream = state_of(call);
    for (Block *block; (block = stream.blocks); free(block)) {
        stream.blocks = block->next;
        on_stream(call, [&] { return free_in_order(call, block->address); });
    }
    if (stream.native)
        synchronize(call);
    if (stream.blas)
        on_device(call, [&] { return blas_close(call); });
    if (stream.latest)
        run(call, "cudaEventDestroy", cudaEventDestroy, stream.latest);
    if (stream.owned && stream.native)
        run(call, "cudaStreamDestroy", cudaStreamDestroy, stream.native);
    pthread_mutex_destroy(&stream.lock);
    free(&stream);
}

namespace
{

template <class Open> tensor_status make_stream(Call call, void *native, void **made, Open open)
{
    StreamState *stream = static_cast<StreamState *>(malloc(sizeof *stream));
    if (!stream)
        return fail(call, TENSOR_ERR_MEMORY, "out of host memory for a stream");
    *stream = {{static_cast<cudaStream_t>(native)},
               !native,
               PTHREAD_MUTEX_INITIALIZER,
               {},
               {},
               {},
               {},
               {}};
    const tensor_status status = on_device(call, [&] { return open(*stream); });
    if (status) {
        char ignored[TENSOR_MESSAGE_SIZE];
        const tensor_port_call undo = {call->device, static_cast<Stream *>(stream), ignored};
        stream_destroy(&undo);
        return status;
    }
    *made = static_cast<Stream *>(stream);
    return TENSOR_OK;
}

tensor_status make_event(Call call, cudaEvent_t *event)
{
    return check(call, cudaEventCreateWithFlags(event, cudaEventDisableTiming),
                 "cudaEventCreateWithFlags");
}

} // namespace

/* A new stream is of the kind that waits for the legacy default stream, so that memory which the
 * application filled there can be wrapped and used at once. */
tensor_status stream_create(Call call, void *native, void **made)
{
    return make_stream(call, native, made, [&](StreamState &stream) {
        if (!native)
            return check(call, cudaStreamCreate(&stream.native), "cudaStreamCreate");
        return stream.native == cudaStreamPerThread ? make_event(call, &stream.latest) : TENSOR_OK;
    });
}

/* With the highest priority, its kernels go ahead of the blocks that a long kernel has yet to run.
 * CUDA brings the number into its range. */
tensor_status side_stream_create(Call call, void **made)
{
    constexpr int HIGHEST_PRIORITY = -100;
    return make_stream(call, nullptr, made, [&](StreamState &stream) {
        return check(
            call,
            cudaStreamCreateWithPriority(&stream.native, cudaStreamNonBlocking, HIGHEST_PRIORITY),
            "cudaStreamCreateWithPriority");
    });
}

/* ---- Events, which a device keeps to use again ---- */

void event_destroy(Call call, void *event)
{
    DeviceState &device = static_cast<DeviceState &>(device_of(call));
    pthread_mutex_lock(&device.lock);
    const bool has_room = device.idle_count < IDLE_EVENTS;
    if (has_room)
        device.idle_events[device.idle_count++] = static_cast<cudaEvent_t>(event);
    pthread_mutex_unlock(&device.lock);
    if (!has_room)
        run(call, "cudaEventDestroy", cudaEventDestroy, static_cast<cudaEvent_t>(event));
}

tensor_status event_record(Call call, void **made)
{
    DeviceState &device = static_cast<DeviceState &>(device_of(call));
    pthread_mutex_lock(&device.lock);
    cudaEvent_t event = device.idle_count ? device.idle_events[--device.idle_count] : nullptr;
    pthread_mutex_unlock(&device.lock);
    const tensor_status status = on_stream(call, [&] {
        const tensor_status had = event ? TENSOR_OK : make_event(call, &event);
        return had ? had
                   : check(call, cudaEventRecord(event, stream_of(call).native), "cudaEventRecord");
    });
    if (!status)
        *made = event;
    else if (event)
        event_destroy(call, event);
    return status;
}

/* An event may be queried whichever device is current. */
tensor_status event_poll(Call call, void *event, int32_t *done)
{
    return relaxed(call, [&] {
        const cudaError_t error = cudaEventQuery(static_cast<cudaEvent_t>(event));
        *done = error == cudaSuccess;
        return error == cudaErrorNotReady ? TENSOR_OK : check(call, error, "cudaEventQuery");
    });
}

} // namespace gpu
