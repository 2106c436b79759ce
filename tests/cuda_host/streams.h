/* What streams and their capture share. Everything here needs the lock that api() takes. */
#ifndef CUDA_HOST_STREAMS_H
#define CUDA_HOST_STREAMS_H

#include "machine.h"

#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <vector>

namespace cuda_host
{

struct Queue;

/* The point at which a queue has run `count` jobs. */
struct Mark {
    std::shared_ptr<Queue> queue;
    size_t count;
};

struct Job {
    std::function<void()> work;
    std::vector<Mark> after;
    bool on_host = false; /* It gets a thread, so that a poll never waits for it. */
    std::future<void> running = {};
};

struct Graph {
    std::vector<std::function<void()>> nodes;
    std::vector<std::shared_ptr<void>> memory;
    bool instantiated;
};

struct Capture {
    cudaStreamCaptureMode mode;
    std::thread::id thread;
    bool invalidated;
    std::shared_ptr<Graph> graph;
};

struct Queue {
    int device;
    enum { LEGACY, BLOCKING, NON_BLOCKING } kind;
    std::deque<Job> jobs;
    size_t finished;
    std::shared_ptr<Capture> capture;
};

const std::vector<std::shared_ptr<Queue>> &all_queues();
/* Null and cudaStreamLegacy are the current device's legacy stream. */
cudaError_t find_queue(cudaStream_t stream, std::shared_ptr<Queue> *queue);
/* Whether one of the two is the legacy stream, and so waits for the other. */
bool are_tied(const Queue &a, const Queue &b);

/* Returns `error`, and ruins the capture. */
cudaError_t invalidate(Capture &capture, cudaError_t error, const char *reason);
/* Refuses any use of the legacy stream while a stream that is tied to it is captured. */
cudaError_t check_ties(const Queue &queue, bool invalidates);

} // namespace cuda_host

#endif
