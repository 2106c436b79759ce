/* What the runner makes of the launcher that started it, and what it asks of one that it starts.
 * Variables stand in for the launchers here. tests/slurm tries real ones. */
#include "unit/support.h"

#include "base/util.h"
#include "runner/rank/launcher.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN CONFORM " run 'tensor.copy.f32.*' --tier smoke "
#define STEP_OF(tasks) "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=" #tasks " "

TestSuite(launchers, .timeout = TEST_TIMEOUT);

/* Whether this process, with these variables, would accept a world of this size. */
static bool accepts(const char *variables, int size)
{
    const pid_t child = fork();
    if (child == 0) {
        clearenv();
        for (char *rest = strdup(variables), *word; (word = strtok_r(NULL, " ", &rest));)
            putenv(word);
        close(STDERR_FILENO);
        check_world_size(size);
        exit_now(0);
    }
    int how;
    cr_assert(waitpid(child, &how, 0) == child && WIFEXITED(how));
    return WEXITSTATUS(how) == 0;
}

Test(launchers, the_innermost_says_how_large_the_world_must_be)
{
    static const struct {
        const char *variables;
        int size;
    } launches[] = {
        {STEP_OF(4) "SLURM_NTASKS=8", 4},
        {"SLURM_STEP_ID=0 SLURM_NTASKS=3", 3},
        {"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0", 4},
        {"PMI_RANK=0 PMI_SIZE=4", 4},
        {"PMI_ID=0 MPI_LOCALNRANKS=2", 2},
        {"PMIX_RANK=1", 2},
        {"MV2_COMM_WORLD_SIZE=4", 4},
        {"JSM_NAMESPACE_SIZE=4 PMIX_RANK=0", 4},
        {"FLUX_TASK_RANK=0 FLUX_JOB_SIZE=4", 4},
        {"PALS_RANKID=0 PALS_LOCAL_SIZE=4 PMIX_RANK=0", 4},
        /* A batch script, and salloc's shell on a node */
        {"SLURM_NTASKS=8 SLURM_PROCID=0", 1},
        {"SLURM_NTASKS=8 SLURM_STEP_ID=4294967290", 1},
        /* Launchers whose daemons are a step */
        {STEP_OF(8) "SLURM_PROCID=7 OMPI_COMM_WORLD_SIZE=2", 2},
        {STEP_OF(8) "PMI_JOBID=1.0 MPI_LOCALNRANKS=1 PMI_RANK=0 PMI_SIZE=2", 2},
        {STEP_OF(8) "PMIX_RANK=0 PMIX_NAMESPACE=prterun-1", 1},
        {STEP_OF(1) "PMI_RANK=0 PMI_SIZE=4", 4},
        /* Steps from a shell that had a plug-in */
        {STEP_OF(4) "PMI_JOBID=1.0 PMI_RANK=0 PMI_SIZE=1", 4},
        {STEP_OF(4) "PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.1.0", 4},
    };
    for (int i = 0; i < COUNT(launches); i++) {
        const char *variables = launches[i].variables;
        const int size = launches[i].size;
        cr_assert(accepts(variables, size), "%s", variables);
        cr_assert(size == 1 || !accepts(variables, size - 1), "%s", variables);
    }
}

Test(launchers, worlds_of_one_are_refused_once_and_leave_no_old_pass)
{
    const command c = shell(
        "echo pass | tee run.jsonl run.xml >run.html; for rank in 0 1; do "
        "{ JSM_NAMESPACE_SIZE=2 JSM_NAMESPACE_RANK=$rank " RUN
        "--json run.jsonl --junit run.xml --html run.html; echo $? >>statuses; } & done; wait");
    const char *refusal = strstr(c.output, "jsrun started 2 tasks, but ");
    cr_assert(refusal && !strstr(refusal, "\ntensor-conform:"), "%s", c.output);
    cr_assert_str_eq(shell("cat statuses run.*").output, "2\n2\n");
}

Test(launchers, every_command_that_joins_a_world_checks_it)
{
    const char *const commands[] = {"probe", "bench --quick", "run --tier smoke --in-process"};
    for (int i = 0; i < COUNT(commands); i++) {
        const command c = shell("JSM_NAMESPACE_SIZE=2 " CONFORM " %s", commands[i]);
        assert_exit(c, 2);
        assert_contains(c.output, "started 2 tasks");
    }
}

/* The launcher notes its variables, and the options that Hydra would read. */
static const char *launched_with(const char *variables)
{
    write_file("srun", "env >seen; cat \"$HYDRA_CONFIG_FILE\" >>seen; shift 2; exec \"$@\"");
    assert_exit(shell("HOME=. %s " RUN "--launcher 'sh srun'; exit $?", variables), 0);
    return shell("echo; cat seen").output;
}

Test(launchers, an_explicit_one_wins_in_a_shell_of_srun)
{
    const char *seen = launched_with(
        STEP_OF(2) "SLURM_PROCID=0 SLURM_STEP_NUM_NODES=1 SLURM_NTASKS=2 SLURM_JOB_NUM_NODES=3 "
                   "SLURM_JOB_CPUS_PER_NODE='4(x3)' SLURM_CPU_BIND=mask_cpu:0x1 PMIX_RANK=0 "
                   "SLURM_DISTRIBUTION=block PMIX_MCA_gds=hash");
    const char *const kept[] = {"\nSLURM_OVERLAP=1\n", "\nSLURM_TASKS_PER_NODE=4(x3)\n",
                                "\nSLURM_DISTRIBUTION=cyclic\n", "\nPMIX_MCA_gds=hash\n"};
    const char *const stale[] = {"\nSLURM_STEP", "\nSLURM_NTASKS", "\nSLURM_CPU_B", "\nPMIX_RANK"};
    for (int i = 0; i < COUNT(kept); i++) {
        assert_contains(seen, kept[i]);
        cr_assert_null(strstr(seen, stale[i]), "%s", stale[i]);
    }
}

Test(launchers, several_tasks_may_not_each_launch_a_run)
{
    const command c = shell("OMPI_COMM_WORLD_SIZE=4 " RUN "--launcher mpirun");
    assert_exit(c, 2);
    assert_contains(c.output, "leave out --launcher");
}

Test(launchers, ranks_are_spread_unless_the_user_chose_a_mapping)
{
    const char *seen = launched_with("");
    assert_contains(seen, "\nOMPI_MCA_rmaps_base_mapping_policy=node\n");
    assert_contains(seen, "\nPRTE_MCA_rmaps_default_mapping_policy=node:oversubscribe\n");
    assert_contains(seen, "\n-ppn 1\n");
    cr_assert_null(strstr(launched_with("OMPI_MCA_orte_rankfile=ranks"), "policy=node"));
    write_file("own", "-ppn 4\n");
    seen = launched_with("OMPI_MCA_rmaps_base_mapping_policy=core SLURM_DISTRIBUTION=block "
                         "HYDRA_CONFIG_FILE=own");
    assert_contains(seen, "\nOMPI_MCA_rmaps_base_mapping_policy=core\n");
    assert_contains(seen, "\nSLURM_DISTRIBUTION=block\n");
    assert_contains(seen, "\n-ppn 4\n");
}

/* As srun does, this one needs a moment to end what it has started on other hosts. */
Test(launchers, one_that_is_ended_gets_time_to_tidy_up)
{
    write_file("launch",
               "trap 'sleep 0.2; touch tidied; exit' TERM; touch started; sleep 60 & wait");
    assert_exit(shell(RUN "--launcher 'sh launch' & until [ -e started ] || ! kill -0 $!; do "
                          "sleep 0.02; done; kill $!; wait $!"),
                143);
    assert_exit(shell("test -e tidied"), 0);
}

Test(launchers, hosts_are_counted_from_the_command_or_the_allocation)
{
    write_file("hosts", "# rack 1\nn1 slots=2\n\n  n2:2\nn1\n");
    unsetenv("PBS_NODEFILE");
    unsetenv("SLURM_JOB_NUM_NODES");
    cr_assert_eq(hosts_on_offer(NULL), 0);
    cr_assert_eq(hosts_on_offer("mpirun -x A=b -H 'n1:4,n2:4,n3,n1' --bind-to none"), 3);
    cr_assert_eq(hosts_on_offer("mpiexec --hostfile=hosts"), 2);
    setenv("SLURM_JOB_NUM_NODES", "5", 1);
    cr_assert_eq(hosts_on_offer("srun -f hosts"), 5);
    setenv("PBS_NODEFILE", "hosts", 1);
    cr_assert_eq(hosts_on_offer(NULL), 2);
}
