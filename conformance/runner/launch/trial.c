#include "trial.h"

#include "process.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MICROSECONDS_BETWEEN_LOOKS 2000

static char *temporary_name(void)
{
    const char *directory = getenv("TMPDIR");
    return format_text("%s/tensor-conform-XXXXXX", directory && *directory ? directory : "/tmp");
}

char *temporary_directory(void)
{
    char *path = temporary_name();
    if (mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

char *temporary_file(void)
{
    char *path = temporary_name();
    const int descriptor = mkstemp(path);
    if (descriptor >= 0) {
        close(descriptor);
        return path;
    }
    free(path);
    return NULL;
}

static pid_t start(const char *command, const char *path, bool is_silent)
{
    char *script = format_text("exec env %s --no-rerun --log /dev/null --json \"$0\" >/dev/null%s",
                               command, is_silent ? " 2>&1" : "");
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl("/bin/sh", "sh", "-c", script, path, (char *)NULL);
        _exit(EXIT_TROUBLE);
    }
    free(script);
    return child;
}

/* Tests the whole lines that have been added to the file. */
static bool read_on(FILE *file, trial_test *test, void *context)
{
    bool accepted = false;
    char *text = NULL;
    size_t size = 0;
    clearerr(file);
    for (ssize_t length; !accepted && (length = getline(&text, &size, file)) > 0;) {
        if (text[length - 1] != '\n') {
            fseek(file, -length, SEEK_CUR);
            break;
        }
        json_t *line = json_loads(text, 0, NULL);
        record r;
        accepted = record_from_json(line, &r) && test(&r, context);
        json_decref(line);
    }
    free(text);
    return accepted;
}

static bool run_child(const char *command, bool is_silent, double deadline, trial_test *test,
                      void *context)
{
    char *path = temporary_file();
    FILE *file = path ? fopen(path, "re") : NULL;
    const pid_t child = file ? start(command, path, is_silent) : -1;
    bool accepted = false, told = false;
    for (bool running = child > 0; running; usleep(MICROSECONDS_BETWEEN_LOOKS)) {
        running = waitpid(child, NULL, WNOHANG) == 0;
        accepted = accepted || (!told && read_on(file, test, context));
        if (running && !told && (accepted || interruption() || seconds_now() > deadline))
            told = kill(child, SIGTERM) == 0;
    }
    if (file)
        fclose(file);
    if (path)
        unlink(path);
    free(path);
    return accepted;
}

bool run_trial(const char *command, double deadline, trial_test *test, void *context)
{
    return run_child(command, true, deadline, test, context);
}

static bool add_record(const record *r, void *all)
{
    results_put(all, r);
    return false;
}

void gather_results(const char *command, results *all)
{
    run_child(command, false, INFINITY, add_record, all);
}
