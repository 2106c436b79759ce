#include "board.h"

#include "base/util.h"

#include <dlfcn.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

#define SPIN_SECONDS 30e-6
#define LONG_YIELD_SECONDS 1e-3
/* On a core of one's own, long yields are thousands of yields apart. */
#define FEW_YIELDS 16

soak_board *board;

/* On a crowded host, Open MPI yields in every test that finds nothing, which would undo
 * wait_a_little(). So it gets to do so only where it does the waiting. */
void set_blocked(bool is_blocked)
{
    static bool (*set_yielding)(bool), is_known, yields;
    if (!is_known) {
        set_yielding = (bool (*)(bool))dlsym(RTLD_DEFAULT, "opal_progress_set_yield_when_idle");
        yields = set_yielding && set_yielding(false);
        is_known = true;
    }
    if (yields)
        set_yielding(is_blocked);
    board->is_blocked = is_blocked;
}

/* Yielding costs nothing on a core of one's own. Beside a busy process it costs a whole time slice,
 * and a short sleep comes back sooner. The sleeping goes on for longer each time that it proves
 * right. */
static void rest(double since)
{
    static double crowded_until, crowded_for;
    static int64_t short_yields = FEW_YIELDS;
    const double now = seconds_now();
    if (now < crowded_until) {
        if (now - since > SPIN_SECONDS)
            usleep((useconds_t)(1e6 * fmin((now - since) / 16, LONG_YIELD_SECONDS)));
        return;
    }
    sched_yield();
    const double after = seconds_now();
    if (after - now < LONG_YIELD_SECONDS) {
        short_yields++;
        return;
    }
    crowded_for = short_yields < FEW_YIELDS ? fmin(4 * (crowded_for + LONG_YIELD_SECONDS), 1) : 0;
    crowded_until = after + crowded_for;
    short_yields = 0;
}

bool wait_a_little(double since)
{
    board->pulse++;
    rest(since);
    return !board->must_give_up;
}
