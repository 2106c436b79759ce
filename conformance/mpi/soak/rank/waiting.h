/* How a rank waits for a call to end, on a core that it may share with its partner or others. */
#ifndef CONFORM_SOAK_WAITING_H
#define CONFORM_SOAK_WAITING_H

#include <stdbool.h>

/* Call it between two looks at something that began at `since`. Returns false if the
 * rank must give that up. */
bool wait_a_little(double since);

/* Ask before and after a call. The second answer is how long the call may have been over while the
 * rank could not look, because it rested or waited for a core. Sleep in MPI or a port is not that.
 */
double seconds_overlooked(void);

#endif
