#include "launcher.h"

#include "base/util.h"
#include "world.h"

#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A launcher may end the job when any task fails, so the others let one have its say first. */
#define SECONDS_FOR_THE_SPEAKER 2

#ifdef OPEN_MPI
#define USUAL_PLUGIN "pmix"
#else
#define USUAL_PLUGIN "pmi2"
#endif

/* The value of a variable, or -1 if that is not a number that an int can count to. */
static long number_in(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    if (!text)
        return -1;
    char *end;
    const long number = strtol(text, &end, 10);
    return number >= 0 && number < INT_MAX && end != text && !*end ? number : -1;
}

static bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

/* ---- Which launcher ---- */

/* Slurm numbers its batch and interactive shells as steps too, from the top of the range. */
static bool is_slurm_step(void)
{
    return number_in("SLURM_STEP_ID") >= 0;
}

static bool is_pmi_of_its_own(void)
{
    return !is_slurm_step() ||
           !(getenv("PMI_JOBID") || number_in("PMI_SIZE") == number_in("SLURM_STEP_NUM_TASKS"));
}

static bool is_pmix_of_its_own(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return !is_slurm_step() || (job && !starts_with(job, "slurm."));
}

typedef struct known_launcher {
    const char *name;
    const char *mark;      /* A variable that it always sets. */
    bool (*confirm)(void); /* If something else may have set that. */
    const char *rank[2];   /* The first of these that is set counts. */
    const char *size[2];   /* Likewise. Some give only the number of tasks on this host. */
} known_launcher;

/* Launchers nest, and a task inherits the variables of them all: mpirun starts its daemons with
 * srun. The first that is present is the innermost. */
static const known_launcher launchers[] = {
    {"Open MPI's mpirun",
     "OMPI_COMM_WORLD_SIZE",
     NULL,
     {"OMPI_COMM_WORLD_RANK"},
     {"OMPI_COMM_WORLD_SIZE"}},
    {"Hydra's mpiexec",
     "MPI_LOCALNRANKS",
     NULL,
     {"PMI_RANK", "PMI_ID"},
     {"PMI_SIZE", "MPI_LOCALNRANKS"}},
    {"mpirun_rsh", "MV2_COMM_WORLD_SIZE", NULL, {"MV2_COMM_WORLD_RANK"}, {"MV2_COMM_WORLD_SIZE"}},
    {"jsrun", "JSM_NAMESPACE_SIZE", NULL, {"JSM_NAMESPACE_RANK"}, {"JSM_NAMESPACE_SIZE"}},
    {"flux", "FLUX_TASK_RANK", NULL, {"FLUX_TASK_RANK"}, {"FLUX_JOB_SIZE"}},
    {"PALS's mpiexec", "PALS_LOCAL_SIZE", NULL, {"PALS_RANKID"}, {"PMI_SIZE", "PALS_LOCAL_SIZE"}},
    {"a PMI launcher", "PMI_RANK", is_pmi_of_its_own, {"PMI_RANK"}, {"PMI_SIZE"}},
    {"a PMIx launcher", "PMIX_RANK", is_pmix_of_its_own, {"PMIX_RANK"}, {NULL}},
    {"srun",
     "SLURM_STEP_ID",
     is_slurm_step,
     {"SLURM_PROCID"},
     {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
};

/* This process's place in a launch. */
typedef struct task {
    const char *launcher; /* Null if there is none. */
    bool by_srun;
    int rank;
    int told, count; /* Of tasks: what every task is told, and the fewest that there can be. */
} task;

static int first_number(const char *const names[2], int otherwise)
{
    for (int i = 0; i < 2; i++)
        if (number_in(names[i]) >= 0)
            return (int)number_in(names[i]);
    return otherwise;
}

static task this_task(void)
{
    for (const known_launcher *l = launchers; l < launchers + COUNT(launchers); l++) {
        if (!getenv(l->mark) || (l->confirm && !l->confirm()))
            continue;
        const int rank = first_number(l->rank, 0), told = first_number(l->size, 1);
        return (task){l->name, l->confirm == is_slurm_step, rank, told,
                      (int)larger(told, rank + 1)};
    }
    return (task){.told = 1, .count = 1};
}

bool started_by_launcher(void)
{
    return this_task().launcher;
}

int task_rank(void)
{
    return this_task().rank;
}

bool started_by_srun(void)
{
    return this_task().by_srun;
}

bool is_on_launchers_host(void)
{
    const char *daemon = getenv("OMPI_MCA_orte_local_daemon_uri");
    const char *launcher = getenv("OMPI_MCA_orte_hnp_uri");
    return daemon && launcher && strcmp(daemon, launcher) == 0;
}

bool is_first_task(void)
{
    const task t = this_task();
    return t.launcher && t.rank == 0;
}

/* Whether srun started this very process, rather than a shell or a script that runs it. */
static bool is_sruns_child(void)
{
    return number_in("SLURM_TASK_PID") == getpid();
}

/* ---- Refusing ---- */

/* Call it before die(). Every task comes to the same refusal, and only one is to print it. */
static void leave_to_speaker(const task *t, int speaker)
{
    if (t->rank == speaker)
        return;
    sleep(SECONDS_FOR_THE_SPEAKER);
    own_errors = fopen("/dev/null", "we");
}

static const char *likely_cause(const task *t)
{
    if (!mpi_version())
        return "start one task, or configure the suite with MPI";
    if (t->by_srun)
        return "srun probably lacks the right MPI plug-in: try srun --mpi=" USUAL_PLUGIN
               ", or another that srun --mpi=list shows (from a shell that srun started, give that "
               "command as --launcher)";
    return "it is probably the launcher of another MPI: use the one that came with this MPI";
}

void check_world_size(int size)
{
    const task t = this_task();
    if (t.count <= size)
        return;
    /* If the launcher gives no count, only the tasks beyond the world know that they are. */
    leave_to_speaker(&t, t.told > size ? 0 : size);
    if (!mpi_version())
        die("%s started %d tasks, but the suite was built without MPI, so each would run alone; %s",
            t.launcher, t.count, likely_cause(&t));
    die("%s started %s%d tasks, but %s made a world of %d; %s", t.launcher,
        t.told < t.count ? "at least " : "", t.count, mpi_version(), size, likely_cause(&t));
}

/* Whether the launcher offers what this kind of MPI usually starts with. */
static bool seems_to_fit(const task *t)
{
#ifdef OPEN_MPI
    return !t->launcher || getenv("PMIX_RANK");
#else
    return t->by_srun ? getenv("PMI_RANK") || getenv("PMIX_RANK") : !getenv("OMPI_COMM_WORLD_SIZE");
#endif
}

void check_failed_start(void)
{
    const task t = this_task();
    if (seems_to_fit(&t))
        return;
    leave_to_speaker(&t, 0);
    die("MPI failed to start; %s", likely_cause(&t));
}

/* ---- Launching from inside a launch ---- */

/* A step that a shell of srun --pty starts inherits the variable, but not the terminal. */
static bool has_sruns_terminal(void)
{
    const int terminal = getenv("SLURM_PTY_PORT") ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    return terminal >= 0 && close(terminal) == 0;
}

static void unset_all(const char *const *starts, int count)
{
    for (char **entry = environ; *entry;) {
        bool matches = false;
        for (int i = 0; i < count; i++)
            matches |= starts_with(*entry, starts[i]) && strchr(*entry, '=');
        char *name = matches ? format_text("%.*s", (int)strcspn(*entry, "="), *entry) : NULL;
        entry = name && unsetenv(name) == 0 ? environ : entry + 1;
        free(name);
    }
}

/* Makes the variables describe the whole allocation again, as they do in a batch script. */
static void leave_slurm_step(void)
{
    static const char *const of_step[] = {
        "SLURM_STEP",      "SLURM_PROCID=",   "SLURM_LOCALID=",     "SLURM_GTIDS=",
        "SLURM_TASK_PID=", "SLURM_PTY_",      "SLURM_SRUN_COMM_",   "SLURM_PMI",
        "SLURM_CPU_BIND",  "SLURM_MEM_BIND_", "SLURM_DISTRIBUTION="};
    static const char *const of_shape[] = {"SLURM_NTASKS=", "SLURM_NPROCS="};
    const char *nodes = getenv("SLURM_JOB_NUM_NODES"), *cpus = getenv("SLURM_JOB_CPUS_PER_NODE");
    if (nodes && cpus && number_in("SLURM_STEP_NUM_NODES") < number_in("SLURM_JOB_NUM_NODES")) {
        setenv("SLURM_NNODES", nodes, 1);
        setenv("SLURM_TASKS_PER_NODE", cpus, 1);
        unset_all(of_shape, COUNT(of_shape));
    }
    unset_all(of_step, COUNT(of_step));
    setenv("SLURM_OVERLAP", "1", 0); /* The shell's own step holds the CPUs. */
}

static void forget_launchers(void)
{
    static const char *const of_task[] = {
        "PMI_RANK=",       "PMI_SIZE=",    "PMI_ID=",         "PMI_FD=",
        "PMI_PORT=",       "PMI_JOBID=",   "PMIX_RANK=",      "PMIX_ID=",
        "PMIX_NAMESPACE=", "PMIX_SERVER_", "PMIX_DSTORE_",    "PMIX_GDS_MODULE=",
        "PMIX_HOSTNAME=",  "MPI_LOCAL",    "MV2_COMM_WORLD_", "JSM_NAMESPACE_",
        "FLUX_TASK_",      "PALS_RANKID=", "PALS_LOCAL_"};
    static const char *const of_open_mpi[] = {"OMPI_COMM_WORLD_",
                                              "OMPI_UNIVERSE_SIZE=", "OMPI_MCA_ess",
                                              "OMPI_MCA_pmix=", "OMPI_MCA_orte_"};
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        unset_all(of_open_mpi, COUNT(of_open_mpi));
    if (is_slurm_step())
        leave_slurm_step();
    unset_all(of_task, COUNT(of_task));
}

void leave_outer_launch(const run_options *o)
{
    const task t = this_task();
    if (!t.launcher || o->worker || o->in_process)
        return;
    const bool has_terminal = t.by_srun && has_sruns_terminal();
    /* An interactive shell gives each command a process group, and a wrapper script does not. */
    if (!o->launcher && !(has_terminal && getpgrp() != getsid(0)))
        return;
    /* srun starts a shell for each task, and people type into the first. */
    const bool in_shell = has_terminal || (t.by_srun && !is_sruns_child());
    if (t.count > 1 && !(in_shell && t.rank == 0)) {
        leave_to_speaker(&t, in_shell || t.told == 1);
        die("%s started %d tasks, and with --launcher each would launch a run of its own; leave "
            "out --launcher, or start only one",
            t.launcher, t.count);
    }
    forget_launchers();
}

/* ---- Hosts ---- */

/* From "n1:4", or from a line of a host file, such as "n1 slots=4". */
static void add_host(json_t *hosts, const char *entry)
{
    entry += strspn(entry, " \t'\"");
    char *name = format_text("%.*s", (int)strcspn(entry, ":, \t\r\n#'\""), entry);
    if (*name)
        json_object_set_new_nocheck(hosts, name, json_null());
    free(name);
}

static void add_host_file(json_t *hosts, const char *path)
{
    struct stat info;
    FILE *file = path && stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
    for (char line[1024]; file && fgets(line, sizeof line, file);)
        add_host(hosts, line);
    if (file)
        fclose(file);
}

static void add_hosts_of_command(json_t *hosts, char *command)
{
    static const char *const lists[] = {"H", "host", "hosts"};
    static const char *const files[] = {"f", "hostfile", "machinefile"};
    const char *option = "";
    for (char *word; (word = strtok_r(NULL, " \t=", &command));) {
        if (find_word(option, files, COUNT(files)) >= 0)
            add_host_file(hosts, word);
        for (const char *entry = word; entry && find_word(option, lists, COUNT(lists)) >= 0;
             entry = strchr(entry + 1, ','))
            add_host(hosts, entry + (*entry == ','));
        option = *word == '-' ? word + strspn(word, "-") : "";
    }
}

int hosts_on_offer(const char *launcher)
{
    json_t *hosts = json_object();
    char *command = format_text("%s", launcher ? launcher : "");
    if (strstr(command, "mpirun") || strstr(command, "mpiexec"))
        add_hosts_of_command(hosts, command);
    if (!json_object_size(hosts))
        add_host_file(hosts, getenv("PBS_NODEFILE"));
    const int count = (int)json_object_size(hosts);
    json_decref(hosts);
    free(command);
    return count ? count : (int)larger(number_in("SLURM_JOB_NUM_NODES"), 0);
}
