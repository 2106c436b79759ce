#include "process.h"

#include "base/files.h"
#include "base/util.h"
#include "mpi_environment.h"
#include "reaper.h"
#include "runner/rank/python.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_MILLISECONDS 20

static volatile sig_atomic_t interrupted;
static pid_t reaper; /* Of the launch that is running, or 0. */

int interruption(void)
{
    return interrupted;
}

static void note_signal(int number)
{
    interrupted = number;
}

static void end_launch(void)
{
    if (reaper > 0 && kill(reaper, SIGTERM) == 0)
        waitpid(reaper, NULL, 0);
}

static void prepare_once(void)
{
    static bool prepared;
    if (prepared)
        return;
    prepared = true;
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (int number = 1; number < NSIG; number++)
        if (is_ending_signal(number))
            sigaction(number, &action, NULL);
    before_dying = end_launch;
}

/* The launcher is a shell command. Everything else reaches it as arguments, never as code.
 */
static pid_t start_launcher(const run_options *o, const launch_request *request, int out, int err)
{
    const char **words = allocate((o->argc + 14) * sizeof *words), **next = words;
    char *script = format_text("%s \"$@\"", o->launcher ? o->launcher : "exec " MPIEXEC);
    char ranks[16];
    snprintf(ranks, sizeof ranks, "%d", request->ranks ? request->ranks : 1);
    if (o->launcher || request->ranks) {
        const char *const start[] = {"/bin/sh", "-c", script, "sh", "-n", ranks};
        memcpy(next, start, sizeof start);
        next += COUNT(start) - (request->ranks == LAUNCHER_DECIDES ? 2 : 0);
    }
    *next++ = program_path();
    *next++ = o->argv[1];
    *next++ = "--worker";
    *next++ = request->share;
    if (o->command == COMMAND_RUN) { /* It may have come from a report that only this host has. */
        *next++ = "--edition";
        *next++ = edition_names[o->selection.edition];
    }
    memcpy(next, o->argv + 2, (o->argc - 2) * sizeof *next);
    const pid_t started = fork_reaper(out, err);
    if (started == 0) {
        allow_any_launch();
        hand_down_path();
        /* The benchmark measures one host. */
        if (request->ranks != LAUNCHER_DECIDES && o->command != COMMAND_BENCH)
            spread_over_hosts(script, request->ranks ? request->ranks : 1);
        reap(words);
    }
    free(script);
    free(words);
    return started;
}

typedef struct channel {
    char *text;
    size_t length;
} channel;

static void start(const run_options *o, const launch_request *request, struct pollfd *ends)
{
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC) ||
        (reaper = start_launcher(o, request, out[1], err[1])) < 0)
        die("cannot start a process: %s", strerror(errno));
    close(out[1]);
    close(err[1]);
    ends[0] = (struct pollfd){out[0], POLLIN, 0};
    ends[1] = (struct pollfd){err[0], POLLIN, 0};
}

/* Reads what is there, and hands over each whole line. Returns the gravest news. */
static launch_news drain(struct pollfd *end, channel *c, const launch_request *request)
{
    enum { CHUNK = 65536 };
    c->text = reallocate(c->text, c->length + CHUNK + 1);
    const ssize_t got = read(end->fd, c->text + c->length, CHUNK);
    if (got > 0) {
        c->length += got;
    } else {
        close(end->fd);
        end->fd = -1;
    }
    if (c->length && (got <= 0 || c->length > 4 * CHUNK))
        c->text[c->length++] = '\n';

    launch_news gravest = LAUNCH_GOES_ON;
    char *line = c->text;
    for (char *stop; (stop = memchr(line, '\n', c->text + c->length - line)); line = stop + 1) {
        *stop = '\0';
        const launch_news news = request->on_line(line, request->context);
        gravest = news > gravest ? news : gravest;
    }
    c->length -= line - c->text;
    memmove(c->text, line, c->length);
    return gravest;
}

int launch(const run_options *o, const launch_request *request)
{
    prepare_once();
    struct pollfd ends[2];
    channel channels[2] = {{0}};
    start(o, request, ends);

    int how = 0;
    bool ended = false, told_to_end = false;
    launch_news state = LAUNCH_GOES_ON;
    for (double deadline = seconds_awake() + request->patience;;) {
        const bool silent = ends[0].fd < 0 && ends[1].fd < 0;
        const int ready = poll(ends, 2, ended ? 0 : silent ? 1 : POLL_MILLISECONDS);
        launch_news news = interrupted ? LAUNCH_MUST_END : LAUNCH_GOES_ON;
        for (int i = 0; ready > 0 && i < 2; i++) {
            const launch_news told =
                ends[i].revents ? drain(&ends[i], &channels[i], request) : news;
            news = told > news ? told : news;
        }
        if (ended && ready <= 0)
            break;
        if (!ended && waitpid(reaper, &how, WNOHANG) == reaper) {
            ended = true;
            reaper = 0;
        }
        const double now = seconds_awake();
        if (news > state)
            deadline = now + (news == LAUNCH_IS_ENDING ? GRACE_SECONDS : 0);
        state = news > state ? news : state;
        if (ready > 0 && state == LAUNCH_GOES_ON)
            deadline = now + request->patience;
        if (!ended && !told_to_end && now >= deadline)
            told_to_end = kill(reaper, SIGTERM) == 0;
    }
    for (int i = 0; i < 2; i++) {
        if (ends[i].fd >= 0)
            close(ends[i].fd);
        free(channels[i].text);
    }
    return WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
}
