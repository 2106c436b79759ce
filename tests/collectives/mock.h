/* A device whose traits a scenario chooses, and which can fail at any call. Its addresses fault if
 * the host uses them, and its work waits in a queue until someone asks whether it is done. */
#ifndef PROGRAMS_MOCK_H
#define PROGRAMS_MOCK_H

#include "harness.h"

typedef struct mock_state {
    /* Read when a device is opened. */
    uint32_t flags;
    size_t alignment;
    int32_t dlpack_type;
    tensor_port port;

    tensor_status reduce_answer;
    int64_t calls_to_failure; /* Counts down. At 0, that call fails. */
    int64_t unpinned;         /* Transfers to or from memory that was not pinned. */
} mock_state;

extern mock_state mock;

/* Restores the usual traits: the library's collectives, and an alignment of 256. */
void mock_reset(void);
tensor_device *mock_open(void);
bool mock_is_device_address(const void *address);
/* The host's way to a device address, or any other address as it is. */
void *mock_reveal(const void *address);
void mock_drain(void);
/* For entries that a scenario adds: TENSOR_OK, or the failure that is due. */
tensor_status mock_attempt(const tensor_port_call *call);

#endif
