/* A signal handler can do little, so it wakes a thread that ends the report. After a crash that may
 * fail, and the crash then takes its usual course either way. */
#include "ending.h"

#include "runner/rank/world.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define MILLISECONDS_FOR_THE_REPORT 10000

static const test_case *_Atomic running;
static struct sigaction earlier[NSIG];
static int asked[2], answered[2];
static pid_t guarded; /* A port may fork. */

void ending_in_case(const test_case *c)
{
    running = c;
}

static bool is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT;
}

/* The same signal again is handled as it was before. */
static void on_signal(int number)
{
    const int saved = errno;
    sigaction(number, &earlier[number], NULL);
    const bool is_heard = getpid() == guarded && write(asked[1], &number, sizeof number) > 0;
    if (is_heard && is_crash(number))
        poll(&(struct pollfd){answered[0], POLLIN, 0}, 1, MILLISECONDS_FOR_THE_REPORT);
    if (!is_heard || is_crash(number))
        raise(number);
    errno = saved;
}

static void *await_signal(void *unused)
{
    int number;
    if (read(asked[0], &number, sizeof number) != sizeof number)
        return unused;
    report *r = report_seize();
    if (r && is_crash(number) && running) {
        outcome o = {.status = STATUS_CRASH, .where.host = world_host(0)};
        snprintf(o.message, sizeof o.message, "ended by %s", signal_words(number));
        report_case(r, running, record_of(&o));
    }
    report_abandon(signal_words(number));
    if (!is_crash(number))
        exit_now(128 + number);
    flush_everything();
    close(answered[1]);
    return unused;
}

void guard_report(void)
{
    if (world_rank() != 0)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pipe2(asked, O_CLOEXEC) == 0 && pipe2(answered, O_CLOEXEC) == 0 &&
                         pthread_create(&thread, NULL, await_signal, NULL) == 0 &&
                         pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    guarded = getpid();
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    for (int number = 1; started && number < NSIG; number++) {
        sigaction(number, NULL, &earlier[number]);
        /* Some MPIs have a use of their own for these two. */
        const bool is_taken =
            (number == SIGUSR1 || number == SIGUSR2) && earlier[number].sa_handler != SIG_DFL;
        if (is_crash(number) || (is_ending_signal(number) && !is_taken))
            sigaction(number, &action, NULL);
    }
}
