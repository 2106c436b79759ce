/* The clock, and how a waiting rank backs off.
 *
 * If ranks outnumber cores, the awaited rank may need this core, so a wait yields at once.
 * Otherwise a yield could only lose the core to another program for a whole time slice, so a wait
 * first spins for longer than a step should take. */
#include "communicator.h"

#include <math.h>
#include <sched.h>
#include <time.h>

static atomic_bool oversubscribed;

void tensor_note_oversubscribed(void)
{
    oversubscribed = true;
}

bool tensor_is_oversubscribed(void)
{
    return atomic_load_explicit(&oversubscribed, memory_order_relaxed);
}

double tensor_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double tensor_lap(double *last)
{
    const double before = *last;
    *last = tensor_now();
    return fmin(*last - before, TENSOR_LONGEST_LAP_SECONDS);
}

void tensor_sleep(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

void tensor_backoff(double idle, bool may_sleep)
{
    if (may_sleep && idle >= TENSOR_SLEEP_SECONDS)
        tensor_sleep(0.0001);
    else if (idle >= TENSOR_SPIN_SECONDS || tensor_is_oversubscribed())
        sched_yield();
}
