/* A reaper is the parent of one launch, and sees to it that nothing of the launch is left behind.
 * It has no other children, so it can end all that it has without harming the user's. */
#ifndef CONFORM_REAPER_H
#define CONFORM_REAPER_H

#include <sys/types.h>

/* The time that a launcher gets to tidy up, before each sterner signal. */
#define GRACE_SECONDS 2

/* Starts a reaper, which runs `words` with the given standard output and error. It ends them on
 * SIGTERM or when this process ends, and exits with their status as a shell would give it.
 * Returns -1 and sets errno if it cannot start. */
pid_t start_reaper(const char *const *words, int out, int err);

#endif
