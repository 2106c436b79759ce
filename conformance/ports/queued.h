#ifndef CONFORM_QUEUED_H
#define CONFORM_QUEUED_H

#include <stdbool.h>
#include <tensor/port.h>

/* A test double for a real device: the host cannot read its memory, its work waits in a queue until
 * someone asks for it, and it needs dense arrays on 32-byte boundaries. The CPU port does its
 * arithmetic. The option without=elementwise,reduce makes it refuse either or both. */
const tensor_port *queued_port(void);

/* Makes the Nth call from now that can fail do so; 0 for none. Returns what was left of the
 * previous count, which is above 0 if that call never came. */
long queued_fail_after(long calls);

/* ---- For ports that wrap this one. `device` is what its `open` gave. ---- */

/* Counts as a call that can fail. Returns TENSOR_OK, or the failure that is due. */
tensor_status queued_maybe_fail(const tensor_port_call *call);
/* Where the host can read a device address. Any other address is returned as it is. */
void *queued_reveal(const void *address);
/* Whether an event has been reached, or with null whether the queue is empty. It runs no work. */
bool queued_is_done(void *device, const void *event);
/* Changes the alignment that a newly opened device declares and demands. At least 32. */
void queued_set_alignment(void *device, tensor_port_info *info, size_t alignment);

#endif
