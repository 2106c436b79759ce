#include "supervisor.h"

#include "world.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_NANOSECONDS 100000000

typedef struct board {
    atomic_int rank, world_size, ranks, index, status, stage;
    atomic_uint starts, waits; /* How often each of the two clocks has been set back. */
    _Atomic double allowed;
    atomic_bool waiting, paused, finished, died;
} board;

static const char *unwatched_port;
static board unwatched;
static board *shared = &unwatched;
static void (*before_leaving)(int number), (*each_tick)(void), (*when_late)(start_stage stage);

const char *casualty_words(const casualty *c)
{
    static char text[sizeof c->host + sizeof c->message + 32];
    if (c->was_waiting)
        return c->message;
    snprintf(text, sizeof text, "on %s, rank %d %s", c->host, c->rank, c->message);
    return text;
}

void watch_ticks(void (*on_tick)(void))
{
    each_tick = on_tick;
}

void watch_late_start(void (*on_waiting)(start_stage stage))
{
    when_late = on_waiting;
}

void watch_stage(start_stage stage)
{
    shared->stage = stage;
}

void watch_signals(void (*on_signal)(int number))
{
    before_leaving = on_signal;
}

void watch_case(int ranks, int index, double seconds)
{
    shared->starts++;
    shared->allowed = seconds;
    shared->rank = world_size() > 1 ? world_rank() : task_rank();
    shared->world_size = world_size();
    shared->ranks = ranks;
    shared->index = index;
}

void watch_again(void)
{
    shared->starts++;
}

double watch_seconds(void)
{
    return shared->allowed;
}

void watch_waiting(bool waiting)
{
    shared->waits++;
    shared->waiting = waiting;
}

void watch_paused(bool paused)
{
    shared->paused = paused;
}

void watch_finish(int status)
{
    shared->status = status;
    shared->finished = true;
}

static void refuse_early_exit(void)
{
    if (!shared->finished)
        die("port %s or MPI called exit() before the run had ended", unwatched_port);
}

void watch_exit(const char *port_name)
{
    unwatched_port = port_name;
    if (atexit(refuse_early_exit))
        die("cannot register an exit handler");
}

static void note_death(void)
{
    shared->died = true;
}

/* The time that the rank has spent on its case, and on its latest wait for others. */
typedef struct clocks {
    unsigned starts, waits;
    double read_at, working, waiting;
} clocks;

/* Later than the library's own timeout, which frees the ranks that wait for a hung one. */
static bool is_overdue(clocks *c)
{
    const double now = seconds_awake(), limit = 1.25 * shared->allowed + 0.5;
    const unsigned starts = shared->starts, waits = shared->waits;
    if (!shared->paused)
        *(shared->waiting && shared->stage == NOT_STARTING ? &c->waiting : &c->working) +=
            now - c->read_at;
    *c = (clocks){starts, waits, now, starts == c->starts ? c->working : 0,
                  waits == c->waits ? c->waiting : 0};
    return c->working > limit || c->waiting > 2 * limit + 2;
}

static void stop(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static _Noreturn void leave_by(int signal)
{
    if (before_leaving)
        before_leaving(signal);
    exit_now(128 + signal);
}

/* A launcher that ends a job signals both processes, and the child may go first. */
static bool told_to_end(const sigset_t *signals, int how)
{
    if (!WIFSIGNALED(how) || !sigismember(signals, WTERMSIG(how)))
        return false;
    sigset_t endings = *signals;
    sigdelset(&endings, SIGCHLD);
    return sigtimedwait(&endings, NULL, &(struct timespec){0, TICK_NANOSECONDS}) > 0;
}

void describe_wait_status(char *text, size_t size, int how)
{
    if (WIFSIGNALED(how))
        snprintf(text, size, "ended by %s", signal_words(WTERMSIG(how)));
    else
        snprintf(text, size, "exited with status %d", WEXITSTATUS(how));
}

/* Waits for one tick, unless a signal ends the supervisor. */
static void await_tick(pid_t child, const sigset_t *signals)
{
    const int signal = sigtimedwait(signals, NULL, &(struct timespec){0, TICK_NANOSECONDS});
    if (signal > 0 && signal != SIGCHLD) {
        stop(child);
        leave_by(signal);
    }
    if (each_tick)
        each_tick();
}

/* Every rank's time runs out at once. One that is stuck speaks first, and the launcher then ends
 * the others. Failing that, rank 0 speaks for them. */
static void describe_late_start(pid_t child, const sigset_t *signals, casualty *f)
{
    const char *obstacle = start_obstacle(child);
    f->was_waiting = !obstacle;
    if (!f->was_waiting) {
        snprintf(f->message, sizeof f->message, "%s, and has not started MPI after %g seconds",
                 obstacle, (double)shared->allowed);
        return;
    }
    if (when_late)
        when_late(shared->stage);
    for (const double end = seconds_now() + SECONDS_FOR_THE_CULPRIT * (shared->rank ? 2 : 1);
         seconds_now() < end;)
        await_tick(child, signals);
    snprintf(f->message, sizeof f->message, "MPI has not started after %g seconds: %s",
             (double)shared->allowed, START_UNEXPLAINED);
}

static void describe_hang(casualty *f)
{
    f->was_waiting = shared->waiting;
    snprintf(f->message, sizeof f->message, "%s after %g seconds",
             f->was_waiting ? "still waiting for another rank" : "still running",
             (double)shared->allowed);
}

/* Returns when the child has crashed or hung. */
static void supervise(pid_t child, const sigset_t *signals, casualty *f)
{
    clocks c = {.read_at = seconds_awake()};
    for (int how;;) {
        await_tick(child, signals);
        if (waitpid(child, &how, WNOHANG) == child) {
            if (told_to_end(signals, how))
                leave_by(WTERMSIG(how));
            if (shared->finished && WIFEXITED(how))
                exit_now(WEXITSTATUS(how) ? WEXITSTATUS(how) : shared->status);
            f->status = STATUS_CRASH;
            describe_wait_status(f->message, sizeof f->message, how);
            return;
        }
        if (is_overdue(&c)) {
            f->status = STATUS_TIMEOUT;
            if (shared->stage == NOT_STARTING)
                describe_hang(f);
            else
                describe_late_start(child, signals, f);
            stop(child);
            return;
        }
    }
}

pid_t fork_supervised(sigset_t *signals)
{
    sigset_t before;
    sigemptyset(signals);
    for (int number = 1; number < NSIG; number++)
        if (number == SIGCHLD || is_ending_signal(number))
            sigaddset(signals, number);
    sigprocmask(SIG_BLOCK, signals, &before);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    fflush(NULL);
    const pid_t child = fork();
    if (child < 0)
        die("cannot start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    return child;
}

void watch_start(double seconds, void (*on_casualty)(const casualty *c, void *context),
                 void *context)
{
    board *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        die("cannot share memory with a supervisor: %s", strerror(errno));
    shared = page;
    watch_case(0, NO_CASE, seconds);
    sigset_t signals;
    const pid_t child = fork_supervised(&signals);
    if (child == 0) {
        before_dying = note_death;
        return;
    }

    casualty f = {0};
    supervise(child, &signals, &f);
    snprintf(f.host, sizeof f.host, "%s", world_host(world_rank()));
    f.rank = shared->rank;
    f.world_size = shared->world_size;
    f.ranks = shared->ranks;
    f.index = shared->index;
    if (f.status == STATUS_CRASH && shared->stage == IN_MPI_INIT)
        check_failed_start();
    on_casualty(shared->died ? NULL : &f, context);
    exit_now(shared->died || f.index == NO_CASE ? EXIT_TROUBLE : EXIT_FAILURES);
}
