#include "reaper.h"

#include "base/util.h"
#include "mpi_environment.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 127 };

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
    allow_any_launch();
    flush_everything();
    execvp(words[0], (char **)words);
    fail_to_run(words[0]);
}

static _Noreturn void reap(const char *const *words, const sigset_t *signals)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t launcher = fork();
    if (launcher < 0)
        fail_to_run(words[0]);
    if (launcher == 0)
        become_launcher(words);
    setpgid(launcher, launcher);

    int how;
    for (bool told = false; waitpid(launcher, &how, WNOHANG) != launcher;) {
        const int number =
            sigtimedwait(signals, NULL, told ? &(struct timespec){GRACE_SECONDS, 0} : NULL);
        if (told ? number < 0 && errno == EAGAIN : number == SIGTERM) {
            kill(-launcher, told ? SIGKILL : SIGTERM);
            told = true;
        }
    }
    end_orphans();
    exit_now(WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how));
}

pid_t start_reaper(const char *const *words, int out, int err)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    fflush(NULL);
    const pid_t runner = getpid(), reaper = fork();
    if (reaper == 0) {
        before_dying = NULL;
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != runner)
            exit_now(CANNOT_RUN);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        reap(words, &signals);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return reaper;
}
