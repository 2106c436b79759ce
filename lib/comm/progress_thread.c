/* The progress thread: one for the process, which advances requests while their callers are away.
 *
 * It starts with the first request and ends shortly after the last, so that a burst of short
 * requests shares one start. Nobody wakes it, which keeps system calls out of posting. */
#include "core/float_mode.h"
#include "request.h"

#include <math.h>
#include <signal.h>

/* How many looks in a row must find no request before the thread ends. */
enum { EMPTY_LOOKS = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static bool running, requested, stopped;

/* A start that was requested since the last look may be for a request that the look missed. */
static bool should_end(int *empty_looks)
{
    pthread_mutex_lock(&lock);
    *empty_looks = requested ? 0 : *empty_looks;
    requested = false;
    const bool ends = stopped || *empty_looks >= EMPTY_LOOKS;
    if (ends) {
        running = false;
        pthread_cond_broadcast(&ended);
    }
    pthread_mutex_unlock(&lock);
    return ends;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "tensor-progress");
    tensor_float_mode_set(TENSOR_DEFAULT_FLOAT_MODE); /* It starts in its first caller's. */
    double moved_at = tensor_now() - TENSOR_SPIN_SECONDS;
    for (int empty_looks = 0; !should_end(&empty_looks);) {
        bool any;
        const bool moved = tensor_progress_unattended(&any);
        const double now = tensor_now(), idle = now - moved_at;
        empty_looks = any ? 0 : empty_looks + 1;
        /* It spins only just after making progress, when a peer's next step is near. */
        if (moved)
            moved_at = now;
        else if (any && idle < TENSOR_SPIN_SECONDS)
            tensor_backoff(idle, false);
        else
            tensor_sleep(any && idle >= TENSOR_SLEEP_SECONDS ? TENSOR_LONG_NAP_SECONDS
                                                             : fmin(idle / 4, TENSOR_NAP_SECONDS));
    }
    return unused;
}

/* The program's signals are not for this thread. Its own faults still reach their handlers. */
static bool start(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, callers;
    pthread_t thread;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    const bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void tensor_progress_thread_start(void)
{
    pthread_mutex_lock(&lock);
    requested = true;
    running = running || (!stopped && start());
    pthread_mutex_unlock(&lock);
}

void tensor_progress_thread_stop(void)
{
    pthread_mutex_lock(&lock);
    stopped = true;
    while (running)
        pthread_cond_wait(&ended, &lock);
    pthread_mutex_unlock(&lock);
}
