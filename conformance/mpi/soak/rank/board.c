#include "board.h"

#include <dlfcn.h>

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
