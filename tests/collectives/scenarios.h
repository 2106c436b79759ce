/* The scenarios of comm-test, and the parts that one borrows from another. */
#ifndef PROGRAMS_SCENARIOS_H
#define PROGRAMS_SCENARIOS_H

#include "support/harness.h"

/* Sends and receives between ranks 0 and 1, with tensors on this device. */
void send_between_two(tensor_comm *comm, tensor_device *device);

/* Collective. Waits until only so many communicators hold MPI's, and returns how many do. */
int64_t settle_contexts(int64_t expected);

/* The scenarios. */
void sweep(void), stress(void), native(void), threads(void), requests(void), splits(void);
void mismatches(void), bad_arguments(void), bad_options(void), p2p(void), many_sends(void);
void timeouts(void), absentees(void), mpi_errors(void), cut_link(void), transport(void),
    crash(void);
void late_messages(void), exhaustion(void), create_late(void), roll_calls(void), damage(void);
void progress(void), progress_thread(void), fused(void), float_modes(void), read_only(void);
void place(void), placements(void), partial_results(void), many_hosts(void), host_traffic(void),
    damaged_hosts(void);
void traffic(void), scratch(void), allocations(void), devices(void), offloading(void);
void type(void), scans(void), old_ports(void);
void exact(void), exact_failures(void), limbs(void);

#endif
