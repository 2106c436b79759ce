#include "reaper.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NANOSECONDS_BETWEEN_LOOKS 100000000

enum { CANNOT_RUN = 127, RUNNING = -1 };

/* As a subreaper, the reaper inherits whatever its launch leaves behind. */
static void end_orphans(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
    for (bool found = true; found;) {
        FILE *children = fopen(path, "r");
        char word[16];
        found = false;
        while (children && fscanf(children, "%15s", word) == 1) {
            const pid_t child = (pid_t)strtol(word, NULL, 10);
            found |= kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child;
        }
        if (children)
            fclose(children);
    }
}

static _Noreturn void fail_to_run(const char *program)
{
    fprintf(stderr, "cannot run %s: %s\n", program, strerror(errno));
    exit_now(CANNOT_RUN);
}

static _Noreturn void become_launcher(const char *const *words)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    flush_everything();
    execvp(words[0], (char **)words);
    fail_to_run(words[0]);
}

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* Returns whether any child is left. Sets `how` when the launcher has ended. */
static bool collect_children(pid_t launcher, int *how)
{
    pid_t child;
    for (int status; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        if (child == launcher)
            *how = status;
    return child == 0;
}

/* The launcher may be a shell, which goes at once, while the srun that it started needs time to
 * cancel its step. So the grace lasts until all have gone. */
static void ask_to_end(pid_t launcher, int *how)
{
    const sigset_t signals = awaited_signals();
    kill(-launcher, SIGTERM);
    for (const double end = seconds_now() + GRACE_SECONDS;
         collect_children(launcher, how) && seconds_now() < end;)
        sigtimedwait(&signals, NULL, &(struct timespec){0, NANOSECONDS_BETWEEN_LOOKS});
    if (*how == RUNNING && kill(-launcher, SIGKILL) == 0)
        waitpid(launcher, how, 0);
}

void reap(const char *const *words)
{
    const sigset_t signals = awaited_signals();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t launcher = fork();
    if (launcher < 0)
        fail_to_run(words[0]);
    if (launcher == 0)
        become_launcher(words);
    setpgid(launcher, launcher);

    int how = RUNNING;
    while (collect_children(launcher, &how) && how == RUNNING)
        if (sigwaitinfo(&signals, NULL) == SIGTERM) {
            ask_to_end(launcher, &how);
            break;
        }
    end_orphans();
    exit_now(WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how));
}

pid_t fork_reaper(int out, int err)
{
    const sigset_t signals = awaited_signals();
    sigset_t before;
    sigprocmask(SIG_BLOCK, &signals, &before);
    fflush(NULL);
    const pid_t runner = getpid(), reaper = fork();
    if (reaper != 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return reaper;
    }
    before_dying = NULL;
    last_words = NULL;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != runner)
        exit_now(CANNOT_RUN);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    return 0;
}
