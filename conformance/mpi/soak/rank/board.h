/* What a rank shows its supervisor, in memory that they share. */
#ifndef CONFORM_SOAK_BOARD_H
#define CONFORM_SOAK_BOARD_H

#include "mpi/soak/plan/round.h"

#include <stdatomic.h>

typedef struct soak_board {
    atomic_uint calls;        /* That have ended. */
    atomic_uint pulse;        /* Rises while the rank waits, as it does when another has hung. */
    atomic_bool is_blocked;   /* In a call that may wait with no pulse. */
    atomic_bool must_give_up; /* From the supervisor. */
    atomic_bool has_error;
    result result;
    char transport[160], error[120];
} soak_board;

extern soak_board *board;

/* Put it around a call that may block. */
void set_blocked(bool is_blocked);

#endif
