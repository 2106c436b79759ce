/* A reaper is the parent of one launch, and sees to it that nothing of the launch is left behind.
 * It has no other children, so it can end all that it has without harming the user's. */
#ifndef CONFORM_REAPER_H
#define CONFORM_REAPER_H

#include <sys/types.h>

/* The time that a launcher gets to tidy up, before each sterner signal. */
#define GRACE_SECONDS 2

/* Forks a reaper, with the given standard output and error. Returns its pid, 0 in the reaper, or -1
 * with errno set. */
pid_t fork_reaper(int out, int err);
/* In the reaper: runs `words`, and ends them on SIGTERM or when the runner ends. Exits with their
 * status as a shell would give it. */
_Noreturn void reap(const char *const *words);

#endif
