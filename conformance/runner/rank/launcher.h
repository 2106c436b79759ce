/* What the environment says about the launcher that started this process. */
#ifndef CONFORM_LAUNCHER_H
#define CONFORM_LAUNCHER_H

#include <stdbool.h>

/* Whether mpirun or srun started this process. */
bool started_by_launcher(void);

#endif
