/* What carries a soak's data: the MPI library itself, or a port behind libtensor. */
#ifndef CONFORM_SOAK_CARRIER_H
#define CONFORM_SOAK_CARRIER_H

#include "payload.h"

#include <mpi.h>

/* Some ranks, and their buffers on the host. */
typedef struct group {
    MPI_Comm mpi;
    int rank, ranks;
    void *input, *output;
    const layout *world; /* Null in a pair. */
    int epoch;           /* In which it was made. */
    bool is_broken;      /* A call has failed, and may still be under way. */
    void *own;           /* The carrier's. */
} group;

/* Only `perform` is timed. It returns TENSOR_ERR_TIMEOUT if it has given up.
 * The entries before it and `fetch` may be null. */
typedef struct carrier {
    tensor_status (*open)(group *g);
    void (*close)(group *g);
    tensor_status (*load)(const group *g, const soak_call *c);
    tensor_status (*perform)(const group *g, const soak_call *c);
    tensor_status (*fetch)(const group *g, const soak_call *c);
} carrier;

extern const carrier direct_carrier, library_carrier;

/* ---- direct.c ---- */

/* Why a call of this file has failed since this was last asked, or null if none has. */
const char *take_mpi_error(void);
/* A barrier, which gives up likewise. */
tensor_status line_up(const group *g);
/* Sends a note of the suite's own to `receiver` from the other rank of a pair. If that is given up,
 * MPI may still use the memory. */
tensor_status hand_over(const group *g, void *note, int bytes, int receiver);

/* ---- library.c ---- */

/* Takes room on the port's device for calls of up to so many bytes. Dies if there is none. */
void library_begin(int64_t bytes);
void library_end(void);

#endif
