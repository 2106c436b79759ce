#include "mpi_environment.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
        {"SLURM_KILL_BAD_EXIT", "1"},
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        setenv(settings[i][0], settings[i][1], 0);
}

static void set_text(const char *name, char *value)
{
    setenv(name, value, 1);
    free(value);
}

/* A policy that starts with a colon has only modifiers, and chooses no mapping. */
static void map_by_node(const char *variable)
{
    const char *policy = getenv(variable);
    if (!policy || *policy == ':')
        set_text(variable, format_text("node%s", policy ? policy : ""));
}

/* Open MPI refuses these together with a mapping policy. Its other options override one. */
static bool has_own_mapping(const char *launcher)
{
    static const char *const options[] = {"rankfile", "rf",      "byslot",  "bycore",
                                          "bynode",   "cpu-set", "cpu-list"};
    bool has = getenv("OMPI_MCA_orte_rankfile") || getenv("OMPI_MCA_rmaps_rank_file_path");
    char *words = format_text("%s", launcher);
    for (char *rest = words, *word; (word = strtok_r(NULL, " \t=", &rest));)
        has |= *word == '-' && find_word(word + strspn(word, "-"), options, COUNT(options)) >= 0;
    free(words);
    return has;
}

/* Hydra has no variable for this, but reads default options from a file. */
static void spread_by_hydra(void)
{
    static const char options[] = "-ppn 1\n";
    char *users = format_text("%s/.mpiexec.hydra.conf", getenv("HOME") ? getenv("HOME") : "");
    const bool has_own = getenv("HYDRA_CONFIG_FILE") || access(users, F_OK) == 0;
    free(users);
    const int file = has_own ? -1 : memfd_create("hydra.conf", MFD_CLOEXEC);
    if (file >= 0 && write(file, options, strlen(options)) > 0)
        set_text("HYDRA_CONFIG_FILE", format_text("/proc/%d/fd/%d", (int)getpid(), file));
}

/* srun warns of every step that has fewer tasks than the job has nodes. Other launchers read the
 * same variables to learn the allocation. */
static void fit_nodes_to_ranks(const char *launcher, int ranks)
{
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    if (!strstr(launcher, "srun") || !nodes || strtol(nodes, NULL, 10) <= ranks)
        return;
    set_text("SLURM_JOB_NUM_NODES", format_text("%d", ranks));
    set_text("SLURM_NNODES", format_text("%d", ranks));
}

/* With each launcher, an option on its command line wins over these. */
void spread_over_hosts(const char *launcher, int ranks)
{
    if (!has_own_mapping(launcher)) {
        map_by_node("OMPI_MCA_rmaps_base_mapping_policy");
        map_by_node("PRTE_MCA_rmaps_default_mapping_policy");
    }
    spread_by_hydra();
    if (!getenv("I_MPI_PERHOST")) {
        setenv("I_MPI_PERHOST", "1", 0);
        setenv("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "0", 0);
    }
    setenv("SLURM_DISTRIBUTION", "cyclic", 0);
    fit_nodes_to_ranks(launcher, ranks);
}
