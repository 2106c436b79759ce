/* The stand-in's streams and events. A job runs only when something that is waited for needs it. */
#include "streams.h"

#include <algorithm>
#include <map>
#include <set>

using namespace cuda_host;

struct CUevent_st {
    int device;
    Mark mark;                      /* With no queue until it is recorded. */
    std::weak_ptr<Capture> capture; /* The one in which it was recorded, while that lasts. */
};

namespace cuda_host
{
namespace
{

using Shared = std::shared_ptr<Queue>;

/* Never destroyed: as with CUDA, what a program leaves at exit is not a leak. */
auto &queues = *new std::vector<Shared>;
auto &created = *new std::map<cudaStream_t, Shared>;
auto &defaults = *new std::map<std::pair<int, long>, Shared>; /* By device and thread, or 0. */
auto &events = *new std::set<cudaEvent_t>;

/* Unlike its id, a thread's number is never used again. */
long thread_number()
{
    static long count;
    static thread_local long number;
    return number ? number : number = ++count;
}

Shared new_queue(decltype(Queue::kind) kind)
{
    return queues.emplace_back(new Queue{current_device(), kind, {}, 0, nullptr});
}

Mark end_of(const Shared &queue)
{
    return {queue, queue->finished + queue->jobs.size()};
}

bool is_reached(const Mark &mark)
{
    return !mark.queue || mark.queue->finished >= mark.count;
}

/* Runs the queue's first job, or else one that it waits for. */
void run_next(Queue &queue, bool waits)
{
    Job &job = queue.jobs.front();
    for (const Mark &mark : job.after)
        if (!is_reached(mark))
            return run_next(*mark.queue, waits);
    if (job.on_host) {
        if (!job.running.valid())
            job.running = std::async(std::launch::async, job.work);
        if (!waits && job.running.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
            return;
        job.running.wait();
    } else if (job.work && !has_faulted()) {
        job.work();
    }
    queue.jobs.pop_front();
    queue.finished++;
}

void reach(const Mark &mark)
{
    while (!is_reached(mark))
        run_next(*mark.queue, true);
}

/* Each query runs one job, so the first finds earlier work unfinished. */
cudaError_t query(const Mark &mark)
{
    if (!is_reached(mark))
        run_next(*mark.queue, false);
    return is_reached(mark) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t push(const Shared &queue, Job job)
{
    if (queue->capture) {
        if (queue->capture->invalidated)
            return refuse(cudaErrorStreamCaptureInvalidated, "the capture has failed");
        if (job.work)
            queue->capture->graph->nodes.push_back(std::move(job.work));
        return cudaSuccess;
    }
    if (const cudaError_t error = check_ties(*queue, true))
        return error;
    for (const Shared &other : queues)
        if (are_tied(*queue, *other) && !other->jobs.empty())
            job.after.push_back(end_of(other));
    queue->jobs.push_back(std::move(job));
    return cudaSuccess;
}

cudaError_t find_own_queue(cudaStream_t stream, Shared *queue)
{
    if (const cudaError_t error = find_queue(stream, queue))
        return error;
    return (*queue)->device == current_device()
               ? cudaSuccess
               : refuse(cudaErrorInvalidResourceHandle, "the stream is not the current device's");
}

cudaError_t check_event(cudaEvent_t event)
{
    return events.count(event) ? cudaSuccess
                               : refuse(cudaErrorInvalidResourceHandle, "no such event");
}

cudaError_t create(cudaStream_t *stream, unsigned flags)
{
    const Shared queue =
        new_queue(flags & cudaStreamNonBlocking ? Queue::NON_BLOCKING : Queue::BLOCKING);
    created[ *stream = reinterpret_cast<cudaStream_t>(queue.get())] = queue;
    count_objects(1);
    return cudaSuccess;
}

} // namespace

const std::vector<Shared> &all_queues()
{
    return queues;
}

cudaError_t find_queue(cudaStream_t stream, Shared *queue)
{
    const bool per_thread = stream == cudaStreamPerThread;
    if (per_thread || !stream || stream == cudaStreamLegacy) {
        Shared &known = defaults[{current_device(), per_thread ? thread_number() : 0}];
        *queue = known = known ? known : new_queue(per_thread ? Queue::BLOCKING : Queue::LEGACY);
        return cudaSuccess;
    }
    const auto found = created.find(stream);
    if (found == created.end())
        return refuse(cudaErrorInvalidResourceHandle, "no such stream");
    *queue = found->second;
    return cudaSuccess;
}

bool are_tied(const Queue &a, const Queue &b)
{
    return a.device == b.device && a.kind != b.kind && a.kind != Queue::NON_BLOCKING &&
           b.kind != Queue::NON_BLOCKING;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> job)
{
    Shared queue;
    const cudaError_t error = find_own_queue(stream, &queue);
    return error ? error : push(queue, {std::move(job), {}});
}

void drain_streams()
{
    for (const Shared &queue : queues)
        reach(end_of(queue));
}

size_t pending_jobs(cudaStream_t stream)
{
    Shared queue;
    return find_queue(stream, &queue) ? 0 : queue->jobs.size();
}

} // namespace cuda_host

/* ---- Streams ---- */

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return api(__func__, [&] { return create(stream, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return api(__func__, [&] { return create(stream, flags); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int)
{
    return api(__func__, [&] { return create(stream, flags); });
}

/* Work that nobody waits for is never done. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return api(__func__, [&] {
        const auto found = created.find(stream);
        if (found == created.end())
            return refuse(cudaErrorInvalidResourceHandle, "no such stream");
        queues.erase(std::find(queues.begin(), queues.end(), found->second));
        created.erase(found);
        count_objects(-1);
        return cudaSuccess;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return api(__func__, [&] {
        Shared queue;
        cudaError_t error = find_queue(stream, &queue);
        if (!error && queue->capture)
            return invalidate(*queue->capture, cudaErrorStreamCaptureUnsupported,
                              "a stream that is being captured cannot be waited for");
        if (error || (error = check_unsafe_call()) ||
            (queue->kind == Queue::LEGACY && (error = push(queue, {}))))
            return error;
        reach(end_of(queue));
        return cudaSuccess;
    });
}

/* The stand-in does not follow a capture from one stream to another. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned)
{
    return api(__func__, [&] {
        Shared queue;
        cudaError_t error;
        if ((error = find_queue(stream, &queue)) || (error = check_event(event)))
            return error;
        const std::shared_ptr<Capture> recorded_in = event->capture.lock();
        if (recorded_in != queue->capture && (recorded_in || event->mark.queue))
            return invalidate(recorded_in ? *recorded_in : *queue->capture,
                              cudaErrorStreamCaptureIsolation,
                              "a wait cannot cross the edge of a capture");
        return push(queue, {nullptr, {event->mark}});
    });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    return api(__func__, [&] {
        Shared queue;
        const cudaError_t error = find_own_queue(stream, &queue);
        return error ? error : push(queue, {[=] { function(data); }, {}, true});
    });
}

/* ---- Events ---- */

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    return api(__func__, [&] {
        events.insert(*event = new CUevent_st{current_device(), {}, {}});
        count_objects(1);
        return cudaSuccess;
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return api(__func__, [&] {
        if (const cudaError_t error = check_event(event))
            return error;
        events.erase(event);
        delete event;
        count_objects(-1);
        return cudaSuccess;
    });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return api(__func__, [&] {
        Shared queue;
        cudaError_t error = check_event(event);
        if (!error && event->device != current_device())
            return refuse(cudaErrorInvalidResourceHandle, "the event is not the current device's");
        if (error || (error = find_own_queue(stream, &queue)) || (error = push(queue, {})))
            return error;
        event->mark = queue->capture ? Mark{} : end_of(queue);
        event->capture = queue->capture;
        return cudaSuccess;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return api(__func__, [&] {
        if (const cudaError_t error = check_event(event))
            return error;
        if (const std::shared_ptr<Capture> capture = event->capture.lock())
            return invalidate(*capture, cudaErrorCapturedEvent, "the event is part of a capture");
        const cudaError_t error = check_unsafe_call();
        return error ? error : query(event->mark);
    });
}
