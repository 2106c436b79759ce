/* Shows which of the CPU port's kernels run. Coverage cannot, since it merges the instances of a
 * template. */
#ifndef TESTS_WATCHERS_H
#define TESTS_WATCHERS_H

#include "cpu/ops/ops.h"

/* Gives the byte that is set to '+' when the kernel of that name runs. */
typedef char *mark_for_kernel(const char *name);

/* Gives the device copies of its tables, in which a watcher stands in for each kernel. A process
 * has one set of copies. */
void watch_kernels(tensor_cpu *cpu, mark_for_kernel *mark_for);

#endif
