/* The queued port, with traits that a scenario chooses and with checks on how the library uses it.
 * queued_fail_after() makes it fail at any call that allocates memory or queues work. */
#ifndef PROGRAMS_MOCK_H
#define PROGRAMS_MOCK_H

#include "harness.h"
#include "ports/queued.h"

typedef struct mock_state {
    /* Read when a device is opened. */
    uint32_t flags;
    int32_t dlpack_type;
    tensor_port port;

    tensor_status reduce_answer; /* For reductions of f32. */
    int64_t unpinned;            /* Transfers to or from memory that was not pinned. */
} mock_state;

/* Above a cache line, so that the library must pad the pieces that it gives the device. */
enum { MOCK_ALIGNMENT = 256 };

extern mock_state mock;

/* Restores the usual traits, among them the library's collectives. */
void mock_reset(void);
tensor_device *mock_open(void);
/* Fails if the port is of minor version 0, and 1.0 did not have the type. */
void mock_sees(tensor_dtype dtype);

#endif
