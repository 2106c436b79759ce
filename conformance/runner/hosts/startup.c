/* A rank that waits for the others has reached its launcher, and either polls, as Open MPI does, or
 * sleeps on a socket or a lock. */
#include "startup.h"

#include "base/util.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MICROSECONDS_WATCHED 500000

/* The rest of the line that starts so, in one of the process's files. "" if there is none. */
static const char *line_in(pid_t pid, const char *name, const char *start)
{
    static char line[256];
    snprintf(line, sizeof line, "/proc/%d/%s", (int)pid, name);
    FILE *file = fopen(line, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, start, strlen(start)) == 0;
    if (file)
        fclose(file);
    return found ? line + strlen(start) : "";
}

static char state_of(pid_t pid)
{
    return *line_in(pid, "status", "State:\t");
}

static long times_asleep(pid_t pid)
{
    return strtol(line_in(pid, "status", "voluntary_ctxt_switches:"), NULL, 10);
}

/* -1 if they cannot be counted. */
static int sockets_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *directory = opendir(path);
    if (!directory)
        return -1;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[8] = "";
        count += strtol(entry->d_name, NULL, 10) > STDERR_FILENO &&
                 readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0 &&
                 strcmp(target, "socket:") == 0;
    }
    closedir(directory);
    return count;
}

/* Whether no other rank could end the system call that it sleeps in. */
static bool sleeps_alone(pid_t pid)
{
    static const long calls[] = {
#ifdef SYS_pause
        SYS_pause,
#endif
        SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_ioctl, SYS_openat};
    const char *line = line_in(pid, "syscall", "");
    for (int i = 0; *line && i < COUNT(calls); i++)
        if (strtol(line, NULL, 10) == calls[i])
            return true;
    return false;
}

const char *start_obstacle(pid_t child)
{
    if (state_of(child) == 'T' || state_of(child) == 't')
        return "is stopped";
    if (getenv("PMIX_RANK") && sockets_of(child) == 0)
        return "has not connected to its launcher";
    const long before = times_asleep(child);
    usleep(MICROSECONDS_WATCHED);
    if (times_asleep(child) != before)
        return NULL;
    return state_of(child) == 'D' ? "is blocked in the kernel, as by a device or a file system"
           : sleeps_alone(child)  ? "is blocked, and not by another rank"
                                  : NULL;
}
