#include "launcher.h"

#include <stdlib.h>

bool started_by_launcher(void)
{
    /* Slurm numbers its batch and interactive shells as steps too, from the top of the range. */
    const char *step = getenv("SLURM_STEP_ID");
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_RANK") || getenv("PMIX_RANK") ||
           (step && strtoul(step, NULL, 10) < 0xfffffff0);
}
