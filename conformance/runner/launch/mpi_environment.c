#include "mpi_environment.h"

#include <stdlib.h>

/* Variables rather than flags, since each MPI refuses the others' flags. MPICH needs none. */
void allow_any_launch(void)
{
    static const char *const settings[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
        /* Containers usually forbid one process to read another's memory. */
        {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
        /* Otherwise each failed job takes two seconds to end. */
        {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        setenv(settings[i][0], settings[i][1], 0);
}
