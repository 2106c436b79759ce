/* The stand-in's graphs, and the calls that a capture forbids. A graph is a list of jobs. */
#include "streams.h"

#include <utility>

using namespace cuda_host;

struct CUgraph_st {
    std::shared_ptr<Graph> graph;
};

struct CUgraphExec_st {
    std::shared_ptr<Graph> graph;
};

namespace cuda_host
{

static thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

cudaError_t invalidate(Capture &capture, cudaError_t error, const char *reason)
{
    capture.invalidated = true;
    return refuse(error, reason);
}

cudaError_t check_ties(const Queue &queue, bool invalidates)
{
    for (const auto &other : all_queues())
        if (queue.kind == Queue::LEGACY && are_tied(queue, *other) && other->capture) {
            other->capture->invalidated |= invalidates;
            return refuse(cudaErrorStreamCaptureImplicit,
                          "the legacy stream would wait for a stream that is being captured");
        }
    return cudaSuccess;
}

cudaError_t check_unsafe_call()
{
    for (const auto &queue : all_queues()) {
        Capture *const capture = queue->capture.get();
        if (!capture || thread_mode == cudaStreamCaptureModeRelaxed)
            continue;
        if (capture->thread == std::this_thread::get_id()
                ? capture->mode != cudaStreamCaptureModeRelaxed
                : capture->mode == cudaStreamCaptureModeGlobal &&
                      thread_mode == cudaStreamCaptureModeGlobal)
            return invalidate(*capture, cudaErrorStreamCaptureUnsupported,
                              "the call is unsafe while a stream is being captured");
    }
    return cudaSuccess;
}

std::vector<std::shared_ptr<void>> *graph_memory(cudaStream_t stream)
{
    std::shared_ptr<Queue> queue;
    return !find_queue(stream, &queue) && queue->capture ? &queue->capture->graph->memory : nullptr;
}

} // namespace cuda_host

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode)
{
    return api(__func__, [&] {
        std::swap(*mode, thread_mode);
        return cudaSuccess;
    });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode)
{
    return api(__func__, [&] {
        std::shared_ptr<Queue> queue;
        if (const cudaError_t error = find_queue(stream, &queue))
            return error;
        if (queue->kind == Queue::LEGACY)
            return refuse(cudaErrorStreamCaptureUnsupported,
                          "the legacy stream cannot be captured");
        if (queue->capture)
            return refuse(cudaErrorIllegalState, "the stream is being captured already");
        const auto graph = std::make_shared<Graph>();
        queue->capture =
            std::make_shared<Capture>(Capture{mode, std::this_thread::get_id(), false, graph});
        return cudaSuccess;
    });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status)
{
    return api(__func__, [&] {
        std::shared_ptr<Queue> queue;
        cudaError_t error;
        if ((error = find_queue(stream, &queue)) || (error = check_ties(*queue, false)))
            return error;
        *status = !queue->capture               ? cudaStreamCaptureStatusNone
                  : queue->capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                                : cudaStreamCaptureStatusActive;
        return cudaSuccess;
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return api(__func__, [&] {
        std::shared_ptr<Queue> queue;
        *graph = nullptr;
        if (const cudaError_t error = find_queue(stream, &queue))
            return error;
        const std::shared_ptr<Capture> capture = std::move(queue->capture);
        if (!capture)
            return refuse(cudaErrorIllegalState, "the stream is not being captured");
        if (capture->mode != cudaStreamCaptureModeRelaxed &&
            capture->thread != std::this_thread::get_id())
            return refuse(cudaErrorStreamCaptureWrongThread, "another thread began the capture");
        if (capture->invalidated)
            return refuse(cudaErrorStreamCaptureInvalidated, "the capture has failed");
        *graph = new CUgraph_st{capture->graph};
        count_objects(1);
        return cudaSuccess;
    });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long)
{
    return api(__func__, [&] {
        if (std::exchange(graph->graph->instantiated, true) && !graph->graph->memory.empty())
            return refuse(cudaErrorInvalidValue,
                          "a graph that allocates has one instance at a time");
        *executable = new CUgraphExec_st{graph->graph};
        count_objects(1);
        return cudaSuccess;
    });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    return api(__func__, [&] {
        return enqueue(stream, [graph = executable->graph] {
            for (const auto &node : graph->nodes)
                if (!has_faulted())
                    node();
        });
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return api(__func__, [&] {
        delete graph;
        count_objects(-1);
        return cudaSuccess;
    });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    return api(__func__, [&] {
        executable->graph->instantiated = false;
        delete executable;
        count_objects(-1);
        return cudaSuccess;
    });
}
