#include "waiting.h"

#include "base/util.h"
#include "board.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define SPIN_SECONDS 30e-6
#define LONGEST_SLEEP 1e-3
#define LONG_ABSENCE 1e-3
/* A core is crowded if long absences take more than this share of the waiting. */
#define CROWDED_SHARE 0.2

static double empty_look; /* When the latest look that found nothing began. */
static double rest_ended, slept, crowded_until;

/* For how long this thread has been ready to run, with no core to run on. That is the second
 * number in the file. */
static double seconds_in_run_queue(void)
{
    static int file = -1;
    char text[80] = "", *second;
    if (file < 0)
        file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (pread(file, text, sizeof text - 1, 0) < 0)
        return 0;
    strtod(text, &second);
    return 1e-9 * strtod(second, NULL);
}

/* Takes the seconds of a look and of the yield after it. The kernel may ignore a yield, and take
 * the core during a look instead. The sleeping goes on for longer each time that it proves right.
 */
static void watch_for_crowding(double look, double yield)
{
    static double queued, present = INFINITY, crowded_for;
    double absence = yield;
    if (look > LONG_ABSENCE) {
        const double before = queued;
        queued = seconds_in_run_queue();
        absence += fmin(look, queued - before);
    }
    if (absence < LONG_ABSENCE) {
        present += look + yield;
        return;
    }
    const bool is_crowded = absence > CROWDED_SHARE * (absence + present);
    crowded_for = is_crowded ? fmin(4 * (crowded_for + LONG_ABSENCE), 1) : 0;
    crowded_until = rest_ended + crowded_for;
    present = 0;
}

/* Yielding costs nothing on a core of one's own. On a crowded one it can cost this rank or its
 * partner a whole time slice, and a short sleep comes back sooner. */
bool wait_a_little(double since)
{
    const double now = seconds_now();
    board->pulse++;
    empty_look = fmax(since, rest_ended);
    if (now >= crowded_until) {
        sched_yield();
        rest_ended = seconds_now();
        watch_for_crowding(now - empty_look, rest_ended - now);
    } else {
        if (now - since > SPIN_SECONDS)
            usleep((useconds_t)(1e6 * fmin((now - since) / 16, LONGEST_SLEEP)));
        rest_ended = seconds_now();
        slept += rest_ended - now;
    }
    return !board->must_give_up;
}

double seconds_overlooked(void)
{
    static double asked, was_away;
    const double away = slept + seconds_in_run_queue(), now = seconds_now();
    const double overlooked = fmin(now - fmax(asked, empty_look), away - was_away);
    asked = now;
    was_away = away;
    return overlooked;
}
